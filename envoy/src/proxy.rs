//! The settings that belong to a proxy and not to the config that it serves.

use std::{net::SocketAddr, path::PathBuf};

use crate::layout::Layout;

/// The deployment settings of one Envoy. Paths are those of the proxy's file system.
#[derive(Clone, Debug)]
pub struct Proxy {
    /// How the stages are divided among filters.
    pub layout: Layout,
    /// The address to which clients connect.
    pub listen: SocketAddr,
    /// The directory of the `.wasm` files.
    pub modules: PathBuf,
    /// The bundle of public certificate authorities.
    pub system_ca: PathBuf,
    /// Whether Envoy writes audit records to its standard output.
    pub access_log: bool,
}
