//! The policy stage's plan.

use super::{LoadedPlan, load_plan};
use crate::access::{Access, Binding};
use crate::auth::Auth;
use crate::backends::Destination;
use crate::endpoint::Endpoint;
use crate::operations::Quota;
use crate::profile::{self, AllSections, ProfileReader};
use crate::search::Search;
use crate::tool_entry;
use crate::trust::Trust;
use crate::{Config, Problem, Profile, ToolEntry};
use serde_json::Value;
use std::collections::BTreeMap;
use std::sync::Arc;
use toolgate_validate::{DiagnosticPath, Tool};

/// What the policy stage needs from a config.
#[derive(Debug)]
pub struct PolicyPlan {
    /// The enabled profiles.
    pub profiles: Vec<PolicyProfilePlan>,
}

/// What the policy stage needs from one profile.
#[derive(Debug)]
pub struct PolicyProfilePlan {
    /// The profile's name.
    pub name: String,
    /// The `mcp-router` section, except for its tools.
    pub endpoint: Arc<Endpoint>,
    /// Every tool, sorted by name.
    pub entries: Vec<PolicyEntry>,
    /// The `auth` section.
    pub auth: Arc<Auth>,
    /// The `access-control` and `rule` sections.
    pub access: Arc<Access>,
    /// The `trust` section, if present.
    pub trust: Option<Arc<Trust>>,
    /// The `search` section, for the claims that name a caller's agents.
    pub search: Arc<Search>,
    /// The `quotas` section.
    pub quotas: BTreeMap<String, Quota>,
    /// Whether session-based clients get a session id.
    pub has_sessions: bool,
    /// The keys from the document's root to the profile.
    location: Vec<String>,
}

/// A tool, and the rules that govern it.
#[derive(Debug)]
pub struct PolicyEntry {
    /// The tool's definition.
    pub tool: Arc<Tool>,
    /// The tool's entry in `endpointRules`.
    pub binding: Binding,
    /// The tool's backend, for comparing paths. `None` if the tool is not served, or if the document
    /// has no `backends` and the tool needs an entry there.
    pub destination: Option<Arc<Destination>>,
}

impl PolicyPlan {
    /// Validates the normalized `document`, which needs `auth` but not `backends`. The error contains
    /// every problem, including notices.
    pub fn load(document: &Value) -> Result<LoadedPlan<PolicyPlan>, Vec<Problem>> {
        load_plan(document, PolicyProfilePlan::read_sections, |loaded| PolicyPlan {
            profiles: loaded.profiles.into_iter().map(|parts| parts.sections).collect(),
        })
    }

    /// Returns a plan that shares the tools and the policy of `config`.
    pub fn from_config(config: &Config) -> PolicyPlan {
        PolicyPlan {
            profiles: config.profiles.iter().map(PolicyProfilePlan::from_profile).collect(),
        }
    }
}

impl PolicyProfilePlan {
    /// Returns the index in `entries` of the tool `name`, if the gateway serves it.
    pub fn find_entry_index(&self, name: &str) -> Option<usize> {
        let index =
            self.entries.binary_search_by(|entry| entry.tool.name.as_str().cmp(name)).ok()?;
        self.entries.get(index)?.tool.is_served().then_some(index)
    }

    /// Iterates over the tools that the gateway serves.
    pub fn iter_served_tools(&self) -> impl Iterator<Item = &Tool> {
        self.entries.iter().map(|entry| &*entry.tool).filter(|tool| tool.is_served())
    }

    /// Calls `visit` with the profile's path below `root`, the root of the document.
    pub fn with_path(&self, root: &DiagnosticPath, visit: impl FnOnce(&DiagnosticPath)) {
        profile::with_profile_path(&self.location, root, visit);
    }

    fn read_sections(reader: &mut ProfileReader) -> PolicyProfilePlan {
        let sections = AllSections::read_with_optional_backends(reader);
        let core = &reader.core;
        PolicyProfilePlan {
            name: core.name.clone(),
            endpoint: core.endpoint.clone(),
            entries: core.entries.iter().map(PolicyEntry::new).collect(),
            auth: sections.auth,
            access: sections.policy.access,
            trust: sections.policy.trust,
            search: sections.features.search,
            quotas: sections.policy.quotas,
            has_sessions: tool_entry::has_sessions(&core.entries),
            location: core.location.clone(),
        }
    }

    fn from_profile(profile: &Profile) -> PolicyProfilePlan {
        PolicyProfilePlan {
            name: profile.name.clone(),
            endpoint: profile.endpoint.clone(),
            entries: profile.entries.iter().map(PolicyEntry::new).collect(),
            auth: profile.auth.clone(),
            access: profile.access.clone(),
            trust: profile.trust.clone(),
            search: profile.search.clone(),
            quotas: profile.quotas.clone(),
            has_sessions: profile.has_sessions(),
            location: profile.location.clone(),
        }
    }
}

impl PolicyEntry {
    fn new(entry: &ToolEntry) -> PolicyEntry {
        PolicyEntry {
            tool: entry.tool.clone(),
            binding: entry.policy,
            destination: entry.destination.clone(),
        }
    }
}
