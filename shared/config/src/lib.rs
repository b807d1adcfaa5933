//! Parses and validates the toolgate configuration document.
//!
//! [`parse_document`] converts YAML or JSON text to a value tree, [`normalize_document`] expands flat keys, and
//! [`Config::load`] validates the tree and returns all its settings, for the commands and the
//! renderer. A filter loads only its own [`plan`]. JSON Schemas and CEL expressions are compiled
//! later, by the filters that link those engines.

#![warn(missing_docs)]

pub mod access;
pub mod auth;
pub mod backends;
mod document;
pub mod endpoint;
mod filter_kind;
pub mod filter_state;
mod flat_keys;
pub mod headers;
mod loading;
pub mod operations;
pub mod plan;
pub mod profile;
pub mod search;
mod sections;
pub mod span_keys;
mod text;
mod tool_entry;
pub mod trust;

pub use document::{Document, PairRole};
pub use filter_kind::FilterKind;
pub use flat_keys::normalize_document;
pub use profile::Profile;
pub use text::{SyntaxError, TextPosition, build_yaml_options, parse_document};
pub use tool_entry::ToolEntry;
pub use toolgate_validate::{Problem, ProblemCode, Severity};

use backends::Cluster;
use operations::{FleetQuotas, Telemetry};
use profile::{AllSections, ProfileReader};
use serde_json::Value;
use std::collections::{BTreeMap, BTreeSet};

/// The environment variable that contains the encryption keys for session ids, approvals and cached
/// data.
pub const SECRET_VARIABLE: &str = "TOOLGATE_SECRET";

/// A validated configuration.
#[derive(Debug)]
pub struct Config {
    /// The MCP endpoints, each with its tools, policy and backends.
    pub profiles: Vec<Profile>,
    /// The `telemetry` section.
    pub telemetry: Telemetry,
    /// The `fleetQuotas` section, if present.
    pub fleet_quotas: Option<FleetQuotas>,
    /// This plugin's role in the `paired` layout. `None` in other layouts.
    pub pair: Option<PairRole>,
    /// The hex SHA-256 digest of the document's canonical form.
    pub digest: String,
    /// The problems that did not prevent loading.
    pub notices: Vec<Problem>,
}

impl Config {
    /// Returns the value that [`Config::digest`] has for `document`.
    pub fn compute_digest(document: &Value) -> String {
        loading::compute_digest(document)
    }

    /// Validates a normalized `document`. With [`FilterKind::Policy`], it has to meet only the policy
    /// filter's requirements, so `backends` may be absent. With any other `filter`, it has to be
    /// complete.
    ///
    /// The error contains every problem, including notices.
    pub fn load(document: &Value, filter: FilterKind) -> Result<Config, Vec<Problem>> {
        match Self::load_partial(document, filter) {
            (config, true) => Ok(config),
            (config, false) => Err(config.notices),
        }
    }

    /// Like [`Config::load`], but returns the valid parts of the document even if it has errors,
    /// and whether it is free of errors. `notices` then includes the errors.
    ///
    /// The result is for diagnostics only, and must not serve requests.
    pub fn load_partial(document: &Value, filter: FilterKind) -> (Config, bool) {
        let read_sections: fn(&mut ProfileReader) -> AllSections = match filter {
            FilterKind::Policy => AllSections::read_with_optional_backends,
            FilterKind::Fused | FilterKind::Mcp | FilterKind::Router => AllSections::read_complete,
        };
        let loaded = loading::load_document(document, read_sections);
        let config = Config {
            profiles: loaded.profiles.into_iter().map(Profile::from_parts).collect(),
            telemetry: loaded.telemetry,
            fleet_quotas: loaded.fleet_quotas,
            pair: loaded.pair,
            digest: loaded.digest,
            notices: loaded.problems,
        };
        (config, !loaded.has_errors)
    }

    /// Returns the index in `profiles` of the profile `name`.
    pub fn find_profile_index(&self, name: &str) -> Option<usize> {
        self.profiles.iter().position(|profile| profile.name == name)
    }

    /// Returns every Envoy cluster that the filters may route to, by name. The value is its
    /// definition if toolgate creates the cluster, and `None` if it must already exist.
    pub fn collect_clusters(&self) -> BTreeMap<&str, Option<&Cluster>> {
        let destinations = self.profiles.iter().flat_map(Profile::iter_destinations);
        let upstreams = destinations.flat_map(|destination| {
            [Some(&destination.upstream), destination.credential.token_upstream()]
        });
        upstreams
            .flatten()
            .map(|upstream| (upstream.cluster.as_str(), upstream.definition.as_ref()))
            .collect()
    }

    /// Returns the names of the environment variables that the filters read.
    pub fn collect_environment_variables(&self) -> BTreeSet<&str> {
        let destinations = self.profiles.iter().flat_map(Profile::iter_destinations);
        destinations
            .filter_map(|destination| destination.credential.secret_variable())
            .chain([SECRET_VARIABLE])
            .collect()
    }

    /// Returns true if the filters reject this config when [`SECRET_VARIABLE`] is unset.
    pub fn needs_secret(&self) -> bool {
        self.profiles.iter().any(Profile::needs_secret)
    }
}

/// Encodes `bytes` as lowercase hexadecimal.
pub fn encode_hex(bytes: &[u8]) -> String {
    base16ct::lower::encode_string(bytes)
}
