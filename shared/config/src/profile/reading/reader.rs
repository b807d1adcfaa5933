//! The steps that read one profile's sections. Each filter calls those that it needs.

use super::{tool_checks, tools};
use crate::access::Access;
use crate::auth::Auth;
use crate::backends;
use crate::endpoint::{Endpoint, RouterSpec};
use crate::operations::{CacheLimits, Quota, SandboxSpec};
use crate::profile::Selector;
use crate::search::Search;
use crate::sections::{get_non_null, read_section, visit_entries};
use crate::tool_entry::ToolEntry;
use crate::trust::Trust;
use serde_json::Value;
use std::collections::BTreeMap;
use std::sync::Arc;
use toolgate_validate::{DiagnosticPath, Report, Tool, read_settings};

/// The sections that profiles inherit from the top level.
#[derive(Clone, Default)]
pub(super) struct InheritedSections {
    auth: Option<Arc<Auth>>,
    backends: backends::Table,
}

impl InheritedSections {
    /// Returns a copy in which the settings in `sections` take precedence.
    pub(super) fn override_with(&self, sections: &Value, at: &DiagnosticPath) -> InheritedSections {
        let auth = match get_non_null(sections, "auth") {
            Some(raw_auth) => {
                Some(Arc::new(Auth::read(raw_auth, &at.join_key("auth")).unwrap_or_default()))
            }
            None => self.auth.clone(),
        };
        InheritedSections { auth, backends: self.backends.merge_sections(sections, at) }
    }
}

/// The part of a profile that every filter reads: its `match` and `mcp-router` sections.
pub(crate) struct ProfileCore {
    pub name: String,
    /// The keys from the document's root to the profile.
    pub location: Vec<String>,
    pub selector: Selector,
    pub endpoint: Arc<Endpoint>,
    /// Sorted by tool name.
    pub entries: Vec<ToolEntry>,
}

/// The `trust`, `quotas`, `access-control` and `rule` sections.
pub(crate) struct PolicySections {
    pub trust: Option<Arc<Trust>>,
    pub quotas: BTreeMap<String, Quota>,
    pub access: Arc<Access>,
}

/// The sections whose absence means the documented defaults.
pub(crate) struct FeatureSections {
    pub search: Arc<Search>,
    pub cache: CacheLimits,
    pub sandbox: SandboxSpec,
}

/// Every section of a profile besides its [`ProfileCore`].
pub(crate) struct AllSections {
    pub auth: Arc<Auth>,
    pub policy: PolicySections,
    pub features: FeatureSections,
}

/// Reads one profile. Some checks are skipped after an earlier error, so a filter must call the
/// steps in the order in which they are declared.
pub(crate) struct ProfileReader<'a> {
    pub core: ProfileCore,
    /// The value of `mcp-router.enabled`.
    pub(super) is_enabled: bool,
    sections: &'a Value,
    inherited: &'a InheritedSections,
    path: &'a DiagnosticPath<'a>,
}

impl<'a> ProfileReader<'a> {
    /// Reads the `mcp-router` section of `sections`, whose path in the document is `path`.
    pub(super) fn new(
        name: &str,
        location: Vec<String>,
        selector: Selector,
        sections: &'a Value,
        inherited: &'a InheritedSections,
        path: &'a DiagnosticPath<'a>,
    ) -> ProfileReader<'a> {
        let spec: RouterSpec = read_section(sections, "mcp-router", path).unwrap_or_default();
        let endpoint = Arc::new(spec.build_endpoint(&path.join_key("mcp-router")));
        let entries = tools::read_tools(sections, &spec.schema, path);
        let core = ProfileCore { name: name.into(), location, selector, endpoint, entries };
        ProfileReader { core, is_enabled: spec.enabled, sections, inherited, path }
    }

    /// Returns the profile's own or inherited `auth` section, if there is one.
    pub fn get_auth(&self) -> Option<Arc<Auth>> {
        self.inherited.auth.clone()
    }

    /// Like [`Self::get_auth`], but a missing section is an error, and yields a placeholder.
    pub fn require_auth(&self) -> Arc<Auth> {
        if let Some(auth) = self.get_auth() {
            return auth;
        }
        self.path.report_error(
            "`auth` is missing",
            "add `auth: {issuer, audience, jwks}`, or `auth: none` to allow anonymous callers",
        );
        Arc::default()
    }

    /// Whether the profile has or inherits an entry of `backends`.
    pub fn has_backends(&self) -> bool {
        !self.inherited.backends.is_empty()
    }

    /// Sets the destination of each served tool. A tool without one is an error.
    pub fn resolve_destinations(&mut self) {
        super::destinations::resolve_destinations(
            &self.inherited.backends,
            &mut self.core.entries,
            &self.core.endpoint,
            self.path,
        );
    }

    /// Sets the destinations that can be resolved, and reports nothing about the others.
    fn resolve_destinations_silently(&mut self) {
        let discarded_report = Report::default();
        let path = discarded_report.root();
        super::destinations::resolve_destinations(
            &self.inherited.backends,
            &mut self.core.entries,
            &self.core.endpoint,
            &path,
        );
    }

    /// Reads the policy, and binds each tool to its rules.
    pub fn read_policy(&mut self) -> PolicySections {
        let trust = self.read_trust().map(Arc::new);
        let quotas = self.read_quotas();
        let access = Arc::new(Access::read(self.sections, &mut self.core.entries, self.path));
        PolicySections { trust, quotas, access }
    }

    /// Reports the problems of the policy sections that are present, for a filter that does not
    /// enforce them. Filters that are given the same invalid policy thus all keep their old config.
    pub fn check_policy(&mut self) {
        self.read_trust();
        self.read_quotas();
        if Access::is_configured(self.sections) {
            Access::read(self.sections, &mut self.core.entries, self.path);
        }
    }

    /// Reads the `search`, `cache` and `sandbox` sections, and checks `search` against the tools.
    pub fn read_features(&self) -> FeatureSections {
        let search: Search = read_section(self.sections, "search", self.path).unwrap_or_default();
        let cache = read_section(self.sections, "cache", self.path).unwrap_or_default();
        let sandbox = read_section(self.sections, "sandbox", self.path).unwrap_or_default();
        search.check_settings(&self.list_tools(), &self.path.join_key("search"));
        for entry in &self.core.entries {
            entry.with_path(self.path, |tool_path| search.check_tool(&entry.tool, tool_path));
        }
        FeatureSections { search: Arc::new(search), cache, sandbox }
    }

    /// Reports each name in `sandbox.tools` that no served tool has.
    pub fn check_sandbox(&self, sandbox: &SandboxSpec) {
        tool_checks::check_sandbox_tool_names(sandbox, &self.core.entries, self.path);
    }

    fn read_trust(&self) -> Option<Trust> {
        let section = get_non_null(self.sections, "trust")?;
        Trust::from_value(section, &self.list_tools(), &self.path.join_key("trust"))
    }

    fn read_quotas(&self) -> BTreeMap<String, Quota> {
        let mut quotas = BTreeMap::new();
        visit_entries(self.sections, "quotas", self.path, |key, raw_quota, path| {
            if let Some(quota) = read_settings::<Quota>(raw_quota, path) {
                quota.check_settings(path);
                quotas.insert(key.to_owned(), quota);
            }
        });
        quotas
    }

    fn list_tools(&self) -> Vec<&Tool> {
        self.core.entries.iter().map(|entry| &*entry.tool).collect()
    }
}

impl AllSections {
    /// Requires every section that any filter needs, and checks the sections against each other.
    pub fn read_complete(reader: &mut ProfileReader) -> AllSections {
        let auth = reader.require_auth();
        reader.resolve_destinations();
        let policy = reader.read_policy();
        let features = reader.read_features();
        for entry in &reader.core.entries {
            entry.with_path(reader.path, |tool_path| {
                tool_checks::check_tool(entry, &auth, &policy.quotas, &features.sandbox, tool_path);
            });
        }
        reader.check_sandbox(&features.sandbox);
        AllSections { auth, policy, features }
    }

    /// Requires what the policy filter needs. It works without `backends`, but compares the paths
    /// of the tools whose destinations it can resolve.
    pub fn read_with_optional_backends(reader: &mut ProfileReader) -> AllSections {
        let auth = reader.require_auth();
        if reader.has_backends() {
            reader.resolve_destinations();
        } else {
            reader.resolve_destinations_silently();
        }
        let policy = reader.read_policy();
        let features = reader.read_features();
        reader.check_sandbox(&features.sandbox);
        AllSections { auth, policy, features }
    }
}
