//! A profile: one MCP endpoint with its catalog, policy and backends.

mod reading;

pub(crate) use reading::{AllSections, ProfileParts, ProfileReader, read_profiles};

use crate::access::{Access, AccessSpec, RulesSpec};
use crate::auth::{Auth, AuthSetting};
use crate::backends::{BackendSpec, Destination, Targets};
use crate::endpoint::{Endpoint, RouterSpec};
use crate::operations::{CacheLimits, Quota, SandboxSpec};
use crate::search::Search;
use crate::tool_entry::{ToolEntry, has_sessions, needs_secret};
use crate::trust::{Trust, TrustSpec};
use schemars::JsonSchema;
use serde::Deserialize;
use std::collections::BTreeMap;
use std::sync::Arc;
use toolgate_validate::{Deferred, DiagnosticPath, OneOrMany, Tool};

/// The name of the profile that the top-level sections define.
pub const DEFAULT_PROFILE_NAME: &str = "default";

/// An additional MCP endpoint. `auth`, `backends` and `targets` default to the top-level ones.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case", default, deny_unknown_fields)]
pub struct ProfileSpec {
    /// Which requests the profile serves.
    #[serde(rename = "match")]
    pub selector: Selector,
    /// How callers authenticate.
    pub auth: Deferred<AuthSetting>,
    /// The services behind the tools, by name.
    pub backends: Deferred<BTreeMap<String, BackendSpec>>,
    /// The addresses that tools may call.
    pub targets: Deferred<Targets>,
    /// The MCP endpoint and its tools.
    pub mcp_router: Deferred<RouterSpec>,
    /// The settings of the access rules.
    pub access_control: Deferred<AccessSpec>,
    /// The access rules and response filters.
    pub rule: Deferred<RulesSpec>,
    /// The grants and consent sessions of agents.
    pub trust: Deferred<TrustSpec>,
    /// The settings of tool search.
    pub search: Deferred<Search>,
    /// The rate limits, by name.
    pub quotas: Deferred<BTreeMap<String, Quota>>,
    /// The limits of the result cache.
    pub cache: Deferred<CacheLimits>,
    /// Which callers receive mocks.
    pub sandbox: Deferred<SandboxSpec>,
}

/// Which requests for the profile's path it serves. Route metadata (`toolgate: {profile: NAME}`)
/// comes first, then `routes`, then `hosts`; with neither list, it serves any host.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Selector {
    /// Names of Envoy routes.
    pub routes: OneOrMany,
    /// Host names, without a port.
    pub hosts: OneOrMany,
}

/// A validated profile.
#[derive(Debug)]
pub struct Profile {
    /// The key in `profiles`, or `default`.
    pub name: String,
    /// The keys from the document's root to its sections. Empty for the top-level profile.
    pub location: Vec<String>,
    /// Which requests the profile serves.
    pub selector: Selector,
    /// The `mcp-router` section, without its tools.
    pub endpoint: Arc<Endpoint>,
    /// The tools, sorted by name.
    pub entries: Vec<ToolEntry>,
    /// How callers authenticate.
    pub auth: Arc<Auth>,
    /// The `access-control` and `rule` sections.
    pub access: Arc<Access>,
    /// The grants and consent sessions of agents.
    pub trust: Option<Arc<Trust>>,
    /// The settings of tool search.
    pub search: Arc<Search>,
    /// The rate limits, by name.
    pub quotas: BTreeMap<String, Quota>,
    /// The limits of the result cache.
    pub cache: CacheLimits,
    /// Which callers receive mocks.
    pub sandbox: SandboxSpec,
}

impl Profile {
    pub(crate) fn from_parts(parts: ProfileParts<AllSections>) -> Profile {
        let ProfileParts { core, sections } = parts;
        Profile {
            name: core.name,
            location: core.location,
            selector: core.selector,
            endpoint: core.endpoint,
            entries: core.entries,
            auth: sections.auth,
            access: sections.policy.access,
            trust: sections.policy.trust,
            quotas: sections.policy.quotas,
            search: sections.features.search,
            cache: sections.features.cache,
            sandbox: sections.features.sandbox,
        }
    }

    /// Returns the index in `entries` of a tool that the gateway serves.
    pub fn find_tool_index(&self, name: &str) -> Option<usize> {
        let index =
            self.entries.binary_search_by(|entry| entry.tool.name.as_str().cmp(name)).ok()?;
        self.entries.get(index)?.tool.is_served().then_some(index)
    }

    /// Iterates over the destination of each served tool.
    pub fn iter_destinations(&self) -> impl Iterator<Item = &Destination> {
        self.entries.iter().filter_map(|entry| entry.destination.as_deref())
    }

    /// Whether legacy clients get a session id: only MCP backends need one.
    pub fn has_sessions(&self) -> bool {
        has_sessions(&self.entries)
    }

    /// Whether the profile needs `TOOLGATE_SECRET`.
    pub fn needs_secret(&self) -> bool {
        needs_secret(&self.entries)
    }

    /// Iterates over the tools that the gateway serves.
    pub fn iter_served_tools(&self) -> impl Iterator<Item = &Tool> {
        self.entries.iter().map(|entry| &*entry.tool).filter(|tool| tool.is_served())
    }
}

/// Calls `visit` with the path of the profile whose keys below `root` are `location`.
pub(crate) fn with_profile_path<R>(
    location: &[String],
    root: &DiagnosticPath,
    visit: impl FnOnce(&DiagnosticPath) -> R,
) -> R {
    let keys: Vec<&str> = location.iter().map(String::as_str).collect();
    visit(&root.join_keys(&keys))
}
