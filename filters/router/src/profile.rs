//! Each profile as the router stage uses it, with the secrets that its backends need.

use crate::cache::Cache;
use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::sync::Arc;
use toolgate_config::backends::Destination;
use toolgate_config::endpoint::Endpoint;
use toolgate_config::operations::SandboxSpec;
use toolgate_config::plan::{RoutedTool, RouterProfilePlan};
use toolgate_protocol::digest::Key;
use toolgate_protocol::{Keys, Revision};
use toolgate_stage::BuildContext;
use toolgate_validate::tool::Backend;
use toolgate_validate::{Report, Tool, header};

/// One profile's settings and tools.
pub struct RouterProfile {
    pub settings: Rc<ProfileSettings>,
    /// Sorted by tool name.
    targets: Vec<ToolTarget>,
}

/// What the tools of one profile share.
pub struct ProfileSettings {
    pub name: String,
    pub endpoint: Arc<Endpoint>,
    pub sandbox: SandboxSpec,
    pub has_fleet_quotas: bool,
    pub keys: Keys,
    pub cache: Cache,
    /// The backends that recently issued no session id, by destination id.
    pub sessionless_backends: RefCell<BTreeMap<u64, SessionlessBackend>>,
    pub recent_sessions: RefCell<RecentSessions>,
    /// By the name of their environment variable.
    secrets: BTreeMap<String, String>,
}

/// The client sessions that this worker has served in the current interval. Only a session's first
/// call in an interval updates the shared registry.
#[derive(Default)]
pub struct RecentSessions {
    interval_index: u64,
    ids: BTreeSet<Key>,
}

impl RecentSessions {
    const INTERVAL_MS: u64 = 10_000;

    /// Returns true if `id` is new in the interval of `now_ms`.
    pub fn insert(&mut self, id: Key, now_ms: u64) -> bool {
        let interval_index = now_ms / Self::INTERVAL_MS;
        if interval_index != self.interval_index {
            *self = RecentSessions { interval_index, ids: BTreeSet::new() };
        }
        self.ids.insert(id)
    }
}

/// A legacy backend that needs no handshake for each call.
pub struct SessionlessBackend {
    pub revision: Revision,
    pub expires_at: u64,
}

/// One tool, and where its calls go. A clone shares everything.
#[derive(Clone)]
pub struct ToolTarget {
    pub profile: Rc<ProfileSettings>,
    pub tool: Arc<Tool>,
    pub backend: Arc<Backend>,
    pub destination: Arc<Destination>,
}

impl RouterProfile {
    /// Reports each secret that the environment lacks.
    pub fn new(
        plan: RouterProfilePlan,
        has_fleet_quotas: bool,
        records_metrics: bool,
        build: &BuildContext,
        report: &Report,
    ) -> RouterProfile {
        let settings = Rc::new(ProfileSettings {
            cache: Cache::new(&plan.name, &plan.cache, build.keys, records_metrics),
            name: plan.name,
            endpoint: plan.endpoint,
            sandbox: plan.sandbox,
            has_fleet_quotas,
            keys: build.keys.clone(),
            sessionless_backends: RefCell::default(),
            recent_sessions: RefCell::default(),
            secrets: read_secrets(&plan.tools, build, report),
        });
        let targets = plan.tools.into_iter().map(|RoutedTool { tool, backend, destination }| {
            ToolTarget { profile: settings.clone(), tool, backend, destination }
        });
        RouterProfile { targets: targets.collect(), settings }
    }

    pub fn find_target(&self, tool_name: &str) -> Option<&ToolTarget> {
        let index = self
            .targets
            .binary_search_by(|target| target.tool.name.as_str().cmp(tool_name))
            .ok()?;
        self.targets.get(index)
    }

    pub fn iter_mcp_targets(&self) -> impl Iterator<Item = &ToolTarget> {
        self.targets.iter().filter(|target| target.tool.mcp_binding().is_some())
    }
}

impl ProfileSettings {
    pub fn get_secret(&self, variable: &str) -> &str {
        self.secrets.get(variable).map_or("", String::as_str)
    }
}

fn read_secrets(
    tools: &[RoutedTool],
    build: &BuildContext,
    report: &Report,
) -> BTreeMap<String, String> {
    let mut secrets = BTreeMap::new();
    for RoutedTool { destination, .. } in tools {
        let Some(variable) = destination.credential.secret_variable() else { continue };
        if secrets.contains_key(variable) {
            continue;
        }
        // A secret that came from a file often ends in a line break.
        let secret = (build.get_variable)(variable).unwrap_or_default().trim().to_owned();
        if secret.is_empty() || !header::is_valid_value(&secret) {
            report.root().join_key("backends").report_error(
                format_args!(
                    "the credential of `{}` needs {variable}, which is unset or not one line",
                    destination.key
                ),
                "set it in the proxy's environment",
            );
        }
        secrets.insert(variable.to_owned(), secret);
    }
    secrets
}
