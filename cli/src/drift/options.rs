//! The settings of a drift comparison.

use std::{collections::BTreeMap, path::PathBuf, time::Duration};

use toolgate_import::Overlay;
use toolgate_validate::target::BaseUrl;

/// How to connect to the servers, and which differences to ignore.
#[derive(Default)]
pub struct Options {
    /// The overlay that the catalog was imported with. Its edits are not drift.
    pub overlay: Overlay,
    /// Whether to ignore tools that only the server has.
    pub ignore_added: bool,
    /// URLs that replace the configured addresses, by backend name.
    pub urls: BTreeMap<String, BaseUrl>,
    /// Environment variables whose bearer token replaces the configured credential, by backend name.
    pub tokens: BTreeMap<String, String>,
    /// The resolved path of each file name in the config.
    pub files: BTreeMap<String, PathBuf>,
    /// The timeout for each server.
    pub timeout: Duration,
}
