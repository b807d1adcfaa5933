//! What each filter needs from a config document.
//!
//! A split filter loads its own plan: [`McpPlan`], [`PolicyPlan`] or [`RouterPlan`]. The sections
//! that it does not use may be absent. If they are present, they are validated and then dropped. The
//! fused filter loads a [`FusedPlan`], whose three plans share their tools.

mod mcp;
mod policy;
mod router;

pub use mcp::{McpPlan, McpProfilePlan, McpTelemetry};
pub use policy::{PolicyEntry, PolicyPlan, PolicyProfilePlan};
pub use router::{RoutedTool, RouterPlan, RouterProfilePlan};

use crate::endpoint::Endpoint;
use crate::loading::{LoadedDocument, load_document};
use crate::operations::Telemetry;
use crate::profile::ProfileReader;
use crate::tool_entry::{self, ToolEntry};
use crate::{Config, FilterKind, PairRole, Problem};
use serde_json::Value;

/// A filter's plan, with the other settings of its document.
#[derive(Debug)]
pub struct LoadedPlan<Plan> {
    /// The settings for the host adapter.
    pub plugin: PluginSettings,
    /// The settings for the filter's stages.
    pub plan: Plan,
}

/// The settings that the host adapter needs, whichever stages it runs.
#[derive(Debug)]
pub struct PluginSettings {
    /// The hex SHA-256 digest of the document's canonical form.
    pub digest: String,
    /// This plugin's role in the `paired` layout. `None` in other layouts.
    pub pair: Option<PairRole>,
    /// The value of `telemetry.audit`.
    pub records_audit: bool,
    /// Whether the config must be rejected if [`crate::SECRET_VARIABLE`] is unset.
    pub needs_secret: bool,
    /// The largest `maxResponseBodyBytes` of any profile, or 0 if there is no profile.
    pub max_response_bytes: usize,
}

/// The plans of all three stages.
#[derive(Debug)]
pub struct FusedPlan {
    /// The mcp stage's plan.
    pub mcp: McpPlan,
    /// The policy stage's plan.
    pub policy: PolicyPlan,
    /// The router stage's plan.
    pub router: RouterPlan,
}

impl FusedPlan {
    /// Validates the normalized `document`. The error contains every problem, including notices.
    pub fn load(document: &Value) -> Result<LoadedPlan<FusedPlan>, Vec<Problem>> {
        Ok(FusedPlan::from_config(&Config::load(document, FilterKind::Fused)?))
    }

    /// Returns plans that share the tools and the policy of `config`, which must be free of errors.
    pub fn from_config(config: &Config) -> LoadedPlan<FusedPlan> {
        let mut plugin = PluginSettings::new(&config.digest, config.pair, &config.telemetry);
        for profile in &config.profiles {
            plugin.add_profile(&profile.endpoint, &profile.entries);
        }
        let plan = FusedPlan {
            mcp: McpPlan::from_config(config),
            policy: PolicyPlan::from_config(config),
            router: RouterPlan::from_config(config),
        };
        LoadedPlan { plugin, plan }
    }
}

impl PluginSettings {
    fn new(digest: &str, pair: Option<PairRole>, telemetry: &Telemetry) -> PluginSettings {
        PluginSettings {
            digest: digest.into(),
            pair,
            records_audit: telemetry.audit,
            needs_secret: false,
            max_response_bytes: 0,
        }
    }

    fn add_profile(&mut self, endpoint: &Endpoint, entries: &[ToolEntry]) {
        self.needs_secret |= tool_entry::needs_secret(entries);
        self.max_response_bytes = self.max_response_bytes.max(endpoint.max_response_bytes);
    }
}

/// Loads `document` for a split filter. `read_profile` reads each profile, and `build_plan` combines
/// the results if there were no errors.
fn load_plan<ProfilePlan, Plan>(
    document: &Value,
    read_profile: fn(&mut ProfileReader) -> ProfilePlan,
    build_plan: impl FnOnce(LoadedDocument<ProfilePlan>) -> Plan,
) -> Result<LoadedPlan<Plan>, Vec<Problem>> {
    let loaded = load_document(document, read_profile);
    if loaded.has_errors {
        return Err(loaded.problems);
    }
    let mut plugin = PluginSettings::new(&loaded.digest, loaded.pair, &loaded.telemetry);
    for profile in &loaded.profiles {
        plugin.add_profile(&profile.core.endpoint, &profile.core.entries);
    }
    Ok(LoadedPlan { plugin, plan: build_plan(loaded) })
}
