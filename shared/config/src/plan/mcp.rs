//! The mcp stage's plan.

use super::{LoadedPlan, load_plan};
use crate::auth::Auth;
use crate::endpoint::Endpoint;
use crate::operations::{Telemetry, Tracing};
use crate::profile::{self, ProfileReader, Selector};
use crate::search::Search;
use crate::tool_entry::{self, TOOLS_PATH};
use crate::{Config, Problem, Profile};
use serde_json::Value;
use std::sync::Arc;
use toolgate_validate::{DiagnosticPath, Tool};

/// What the mcp stage needs from a config.
#[derive(Debug)]
pub struct McpPlan {
    /// The enabled profiles.
    pub profiles: Vec<McpProfilePlan>,
    /// What is recorded about each request.
    pub telemetry: McpTelemetry,
    /// The document's digest, for audit records.
    pub digest: String,
}

/// The switches of the `telemetry` section that apply to the mcp stage.
#[derive(Clone, Copy, Debug)]
pub struct McpTelemetry {
    /// The value of `telemetry.metrics`.
    pub records_metrics: bool,
    /// The value of `telemetry.logQueries`.
    pub logs_queries: bool,
    /// Whether tracing is enabled, with its `attributes`.
    pub records_span_attributes: bool,
}

/// What the mcp stage needs from one profile.
#[derive(Debug)]
pub struct McpProfilePlan {
    /// The profile's name.
    pub name: String,
    /// The `match` section.
    pub selector: Selector,
    /// The `mcp-router` section, except for its tools.
    pub endpoint: Arc<Endpoint>,
    /// The `auth` section. Without one, only the policy stage checks credentials.
    pub auth: Option<Arc<Auth>>,
    /// The `search` section.
    pub search: Arc<Search>,
    /// Whether session-based clients get a session id.
    pub has_sessions: bool,
    /// Every tool, including those that run outside the gateway, sorted by name.
    pub tools: Vec<Arc<Tool>>,
    /// For each of `tools`, its index in `mcp-router.tools`.
    source_indexes: Vec<usize>,
    /// The keys from the document's root to the profile.
    location: Vec<String>,
}

impl McpPlan {
    /// Validates the normalized `document`, which needs only `mcp-router`. The error contains every
    /// problem, including notices.
    pub fn load(document: &Value) -> Result<LoadedPlan<McpPlan>, Vec<Problem>> {
        load_plan(document, McpProfilePlan::read_sections, |loaded| McpPlan {
            profiles: loaded.profiles.into_iter().map(|parts| parts.sections).collect(),
            telemetry: McpTelemetry::new(&loaded.telemetry),
            digest: loaded.digest,
        })
    }

    /// Returns a plan that shares the tools of `config`.
    pub fn from_config(config: &Config) -> McpPlan {
        McpPlan {
            profiles: config.profiles.iter().map(McpProfilePlan::from_profile).collect(),
            telemetry: McpTelemetry::new(&config.telemetry),
            digest: config.digest.clone(),
        }
    }
}

impl McpTelemetry {
    fn new(telemetry: &Telemetry) -> McpTelemetry {
        McpTelemetry {
            records_metrics: telemetry.metrics,
            logs_queries: telemetry.log_queries,
            records_span_attributes: telemetry
                .tracing
                .as_ref()
                .is_some_and(Tracing::has_attributes),
        }
    }
}

impl McpProfilePlan {
    /// Whether the document's top-level sections define the profile, and not an entry of `profiles`.
    pub fn is_top_level(&self) -> bool {
        self.location.is_empty()
    }

    /// Calls `visit` with each tool and its path below `root`, the root of the document.
    pub fn visit_tools(
        &self,
        root: &DiagnosticPath,
        mut visit: impl FnMut(&Tool, &DiagnosticPath),
    ) {
        profile::with_profile_path(&self.location, root, |profile_path| {
            let tools_path = profile_path.join_keys(TOOLS_PATH);
            for (tool, &index) in self.tools.iter().zip(&self.source_indexes) {
                visit(tool, &tools_path.join_index(index).with_tool(&tool.name));
            }
        });
    }

    fn read_sections(reader: &mut ProfileReader) -> McpProfilePlan {
        let auth = reader.get_auth();
        if reader.has_backends() {
            reader.resolve_destinations();
        }
        reader.check_policy();
        let features = reader.read_features();
        reader.check_sandbox(&features.sandbox);
        let core = &reader.core;
        McpProfilePlan {
            name: core.name.clone(),
            selector: core.selector.clone(),
            endpoint: core.endpoint.clone(),
            auth,
            search: features.search,
            has_sessions: tool_entry::has_sessions(&core.entries),
            tools: core.entries.iter().map(|entry| entry.tool.clone()).collect(),
            source_indexes: core.entries.iter().map(|entry| entry.index).collect(),
            location: core.location.clone(),
        }
    }

    fn from_profile(profile: &Profile) -> McpProfilePlan {
        McpProfilePlan {
            name: profile.name.clone(),
            selector: profile.selector.clone(),
            endpoint: profile.endpoint.clone(),
            auth: Some(profile.auth.clone()),
            search: profile.search.clone(),
            has_sessions: profile.has_sessions(),
            tools: profile.entries.iter().map(|entry| entry.tool.clone()).collect(),
            source_indexes: profile.entries.iter().map(|entry| entry.index).collect(),
            location: profile.location.clone(),
        }
    }
}
