//! The router stage's plan.

use super::{LoadedPlan, load_plan};
use crate::backends::Destination;
use crate::endpoint::Endpoint;
use crate::operations::{CacheLimits, SandboxSpec};
use crate::profile::ProfileReader;
use crate::tool_entry;
use crate::{Config, Problem, Profile, ToolEntry};
use serde_json::Value;
use std::sync::Arc;
use toolgate_validate::Tool;
use toolgate_validate::tool::Backend;

/// What the router stage needs from a config.
#[derive(Debug)]
pub struct RouterPlan {
    /// The enabled profiles.
    pub profiles: Vec<RouterProfilePlan>,
    /// Whether the document has a `fleetQuotas` section.
    pub has_fleet_quotas: bool,
    /// The value of `telemetry.metrics`.
    pub records_metrics: bool,
}

/// What the router stage needs from one profile.
#[derive(Debug)]
pub struct RouterProfilePlan {
    /// The profile's name.
    pub name: String,
    /// The `mcp-router` section, except for its tools.
    pub endpoint: Arc<Endpoint>,
    /// The tools that the gateway serves, sorted by name.
    pub tools: Vec<RoutedTool>,
    /// The `cache` section.
    pub cache: CacheLimits,
    /// The `sandbox` section.
    pub sandbox: SandboxSpec,
    /// Whether session-based clients get a session id.
    pub has_sessions: bool,
}

/// A tool that the gateway serves, and where its calls go.
#[derive(Debug)]
pub struct RoutedTool {
    /// The tool's definition.
    pub tool: Arc<Tool>,
    /// How a call becomes a request.
    pub backend: Arc<Backend>,
    /// The address and the credential of that request.
    pub destination: Arc<Destination>,
}

impl RouterPlan {
    /// Validates the normalized `document`, which needs a backend for each served tool, but no
    /// `auth`. The error contains every problem, including notices.
    pub fn load(document: &Value) -> Result<LoadedPlan<RouterPlan>, Vec<Problem>> {
        load_plan(document, RouterProfilePlan::read_sections, |loaded| RouterPlan {
            profiles: loaded.profiles.into_iter().map(|parts| parts.sections).collect(),
            has_fleet_quotas: loaded.fleet_quotas.is_some(),
            records_metrics: loaded.telemetry.metrics,
        })
    }

    /// Returns a plan that shares the tools of `config`, which must be free of errors.
    pub fn from_config(config: &Config) -> RouterPlan {
        RouterPlan {
            profiles: config.profiles.iter().map(RouterProfilePlan::from_profile).collect(),
            has_fleet_quotas: config.fleet_quotas.is_some(),
            records_metrics: config.telemetry.metrics,
        }
    }
}

impl RouterProfilePlan {
    fn read_sections(reader: &mut ProfileReader) -> RouterProfilePlan {
        reader.resolve_destinations();
        reader.check_policy();
        let features = reader.read_features();
        reader.check_sandbox(&features.sandbox);
        let core = &reader.core;
        RouterProfilePlan {
            name: core.name.clone(),
            endpoint: core.endpoint.clone(),
            tools: core.entries.iter().filter_map(RoutedTool::from_entry).collect(),
            cache: features.cache,
            sandbox: features.sandbox,
            has_sessions: tool_entry::has_sessions(&core.entries),
        }
    }

    fn from_profile(profile: &Profile) -> RouterProfilePlan {
        RouterProfilePlan {
            name: profile.name.clone(),
            endpoint: profile.endpoint.clone(),
            tools: profile.entries.iter().filter_map(RoutedTool::from_entry).collect(),
            cache: profile.cache.clone(),
            sandbox: profile.sandbox.clone(),
            has_sessions: profile.has_sessions(),
        }
    }
}

impl RoutedTool {
    /// Returns `None` if the tool is not served, and so has no destination.
    fn from_entry(entry: &ToolEntry) -> Option<RoutedTool> {
        Some(RoutedTool {
            tool: entry.tool.clone(),
            backend: entry.tool.backend.clone()?,
            destination: entry.destination.clone()?,
        })
    }
}
