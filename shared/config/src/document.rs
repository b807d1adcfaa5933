//! The top-level keys of the configuration document.

use crate::access::{AccessSpec, RulesSpec};
use crate::auth::AuthSetting;
use crate::backends::{BackendSpec, Targets};
use crate::endpoint::RouterSpec;
use crate::operations::{CacheLimits, FleetQuotas, Quota, SandboxSpec, Telemetry};
use crate::profile::ProfileSpec;
use crate::search::Search;
use crate::trust::TrustSpec;
use schemars::JsonSchema;
use serde::Deserialize;
use std::collections::BTreeMap;
use toolgate_validate::Deferred;

/// A toolgate configuration.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case", default, deny_unknown_fields)]
pub struct Document {
    /// How callers are authenticated. It is required: write `none` to allow anonymous callers.
    pub auth: Deferred<AuthSetting>,
    /// The addresses and credentials of services, by `serviceId` or `serviceId|envTag`.
    pub backends: Deferred<BTreeMap<String, BackendSpec>>,
    /// How services and URLs map to Envoy clusters, and which hosts a tool may name.
    pub targets: Deferred<Targets>,
    /// The MCP endpoint and its tools.
    pub mcp_router: Deferred<RouterSpec>,
    /// The settings of policy enforcement.
    pub access_control: Deferred<AccessSpec>,
    /// The access rules and response filters of each endpoint.
    pub rule: Deferred<RulesSpec>,
    /// Grants and consent sessions.
    pub trust: Deferred<TrustSpec>,
    /// Tool search.
    pub search: Deferred<Search>,
    /// Quotas, by the `rateLimit.key` that tools refer to.
    pub quotas: Deferred<BTreeMap<String, Quota>>,
    /// The size limits of the result cache.
    pub cache: Deferred<CacheLimits>,
    /// The calls that receive a mock result.
    pub sandbox: Deferred<SandboxSpec>,
    /// Further MCP endpoints, each with separate tools and policy.
    pub profiles: Deferred<BTreeMap<String, ProfileSpec>>,
    /// Metrics, audit records and tracing.
    pub telemetry: Deferred<Telemetry>,
    /// A rate-limit server that counts quotas across all proxies.
    #[serde(rename = "fleetQuotas")]
    pub fleet_quotas: Deferred<FleetQuotas>,
    /// The plugin's role. It is set only in the plugin configs of the `paired` layout.
    pub pair: Option<PairRole>,
    /// The location of this JSON Schema, for editors.
    #[serde(rename = "$schema")]
    pub schema: Deferred<String>,
}

impl Document {
    /// The names of the top-level sections. In a config directory, a file with one of these names
    /// contains that section.
    pub const SECTIONS: [&str; 14] = [
        "auth",
        "backends",
        "targets",
        "mcp-router",
        "access-control",
        "rule",
        "trust",
        "search",
        "quotas",
        "cache",
        "sandbox",
        "profiles",
        "telemetry",
        "fleetQuotas",
    ];
}

/// The role of one of the two plugins of the `paired` layout.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum PairRole {
    /// The first plugin. It runs the stages.
    Reader,
    /// The second plugin. It pauses the request headers until the reader has processed the body.
    Holder,
}
