//! Each profile as the mcp stage serves it. Whatever is costly is built on first use, so that a
//! config push does not stall a worker.

use crate::compiled::CompiledSchemas;
use crate::listing::Listing;
use crate::metrics::{ProfileMetrics, ToolMetrics};
use std::cell::OnceCell;
use std::rc::Rc;
use std::sync::Arc;
use toolgate_config::auth::Auth;
use toolgate_config::endpoint::Endpoint;
use toolgate_config::plan::{McpProfilePlan, McpTelemetry};
use toolgate_config::profile::Selector;
use toolgate_config::search::Search;
use toolgate_protocol::Revision;
use toolgate_search::Index;
use toolgate_stage::{Host, verify_credentials};
use toolgate_validate::{Report, Tool};

pub struct McpProfile {
    pub name: String,
    /// It is defined by the config's top-level sections, not under `profiles`.
    pub is_top_level: bool,
    pub selector: Selector,
    pub endpoint: Arc<Endpoint>,
    /// `None` if this filter's config has no `auth` section.
    pub auth: Option<Arc<Auth>>,
    pub search: Arc<Search>,
    pub telemetry: McpTelemetry,
    pub has_sessions: bool,
    pub metrics: ProfileMetrics,
    /// Sorted by name. It includes tools that run outside the gateway.
    pub tools: Vec<Arc<Tool>>,
    /// One for each of `tools`.
    prepared_tools: Vec<OnceCell<Rc<PreparedTool>>>,
    legacy_listing: OnceCell<Listing>,
    stateless_listing: OnceCell<Listing>,
    search_index: OnceCell<Index>,
}

/// A tool that has been called at least once.
pub struct PreparedTool {
    pub tool: Arc<Tool>,
    /// `None` if a schema cannot be compiled.
    pub schemas: Option<CompiledSchemas>,
    pub metrics: ToolMetrics,
}

impl McpProfile {
    pub fn new(plan: McpProfilePlan, telemetry: McpTelemetry, config_digest: &str) -> McpProfile {
        McpProfile {
            is_top_level: plan.is_top_level(),
            metrics: ProfileMetrics::new(&plan.name, config_digest),
            name: plan.name,
            selector: plan.selector,
            endpoint: plan.endpoint,
            auth: plan.auth,
            search: plan.search,
            telemetry,
            has_sessions: plan.has_sessions,
            prepared_tools: vec![OnceCell::new(); plan.tools.len()],
            tools: plan.tools,
            legacy_listing: OnceCell::new(),
            stateless_listing: OnceCell::new(),
            search_index: OnceCell::new(),
        }
    }

    /// Whether the current request lacks the credentials that `auth` requires.
    pub fn rejects_credentials(&self, host: &dyn Host) -> bool {
        self.auth.as_ref().is_some_and(|auth| verify_credentials(auth, host).is_err())
    }

    /// Returns the index in `tools` of a tool that the gateway serves.
    pub fn find_tool_index(&self, name: &str) -> Option<usize> {
        let index = self.tools.binary_search_by(|tool| tool.name.as_str().cmp(name)).ok()?;
        self.tools.get(index)?.is_served().then_some(index)
    }

    pub fn prepare_tool(&self, name: &str) -> Option<Rc<PreparedTool>> {
        let index = self.find_tool_index(name)?;
        let tool = self.tools.get(index)?;
        let prepared = self.prepared_tools.get(index)?.get_or_init(|| {
            let schemas = CompiledSchemas::new(tool, &Report::default().root());
            Rc::new(PreparedTool {
                tool: tool.clone(),
                schemas,
                metrics: ToolMetrics::new(&self.name, tool),
            })
        });
        Some(prepared.clone())
    }

    pub fn get_listing(&self, revision: Revision) -> &Listing {
        let listing =
            if revision.is_stateless() { &self.stateless_listing } else { &self.legacy_listing };
        listing.get_or_init(|| Listing::new(&self.tools, revision.is_stateless()))
    }

    pub fn get_search_index(&self) -> &Index {
        self.search_index.get_or_init(|| {
            let tools: Vec<&Tool> = self.tools.iter().map(Arc::as_ref).collect();
            Index::new(&tools, &self.search)
        })
    }
}
