//! From a config to the factories that create each request's stages.

use crate::host::Host;
use crate::roles::{Backend, Frontend, Interceptor};
use std::rc::Rc;
use toolgate_config::Problem;
use toolgate_config::plan::{LoadedPlan, PluginSettings};
use toolgate_protocol::{HttpResponse, Keys};

/// What a [`StageFactory`] is built from, besides its plan.
pub struct BuildContext<'a> {
    /// The keys of `TOOLGATE_SECRET`.
    pub keys: &'a Keys,
    /// Returns the value of one of the proxy's environment variables.
    pub get_variable: &'a dyn Fn(&str) -> Option<String>,
    /// The host, for shared data.
    pub host: &'a dyn Host,
    /// This exact config has passed every check on this proxy, so schemas and expressions may be
    /// compiled on first use.
    pub is_validated: bool,
}

/// The mcp stage's compiled config. A stage keeps its profile alive through a config update.
pub trait FrontendFactory {
    /// Creates the stage for the profile that the request's path, host and route select.
    fn create_stage(&self, host: &dyn Host) -> FrontendSelection;
}

/// Whether a request is for an MCP endpoint.
pub enum FrontendSelection {
    /// It is, and this stage handles it.
    Stage(Box<dyn Frontend>),
    /// It is, but no single profile serves it. This is the response.
    Ambiguous(HttpResponse),
    /// It is not.
    NotMcp,
}

/// The compiled config of the policy stage or of the router stage.
pub trait StageFactory<Role: ?Sized> {
    /// Creates the stage for one request. Returns `None` if the config has no such profile.
    fn create_stage(&self, profile_name: &str) -> Option<Box<Role>>;
}

/// The stages of one filter: one of the three, or all of them.
#[derive(Default)]
pub struct StageFactories {
    /// The mcp stage.
    pub frontend: Option<Rc<dyn FrontendFactory>>,
    /// The policy stage.
    pub interceptor: Option<Rc<dyn StageFactory<dyn Interceptor>>>,
    /// The router stage.
    pub backend: Option<Rc<dyn StageFactory<dyn Backend>>>,
}

/// A filter whose config is valid, and whose stages have yet to be built. It hides the type of the
/// filter's plan from the host adapter.
pub struct FilterBuilder {
    /// The settings for the host adapter.
    pub plugin: PluginSettings,
    /// Builds the filter's stages from its plan.
    pub build_factories: BuildFactories,
}

/// Builds a filter's stages, or returns the problems for which its config must be rejected.
pub type BuildFactories = Box<dyn FnOnce(&BuildContext) -> Result<StageFactories, Vec<Problem>>>;

impl FilterBuilder {
    /// Returns a builder that passes the plan of `loaded` to `build`.
    pub fn new<Plan: 'static>(
        loaded: LoadedPlan<Plan>,
        build: fn(Plan, &BuildContext) -> Result<StageFactories, Vec<Problem>>,
    ) -> FilterBuilder {
        let LoadedPlan { plugin, plan } = loaded;
        FilterBuilder { plugin, build_factories: Box::new(move |context| build(plan, context)) }
    }
}
