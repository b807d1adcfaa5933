//! The filters of a layout, built from a config document.

use serde_json::Value;
use std::rc::Rc;
use toolgate_config::plan::{FusedPlan, LoadedPlan};
use toolgate_config::{Config, FilterKind, Problem, SECRET_VARIABLE};
use toolgate_protocol::{Keys, KeysError};
use toolgate_stage::{BuildContext, FilterBuilder, Host, StageFactories};

/// How the stages are distributed over filters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// One filter runs all three stages.
    Fused,
    /// Each stage is a filter with its own part of the config, and every message between two
    /// stages passes through the wire format.
    Split,
}

/// Why a filter rejected a config.
#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    /// The config has errors. The list includes its notices.
    #[error("{}", .0.iter().map(Problem::to_string).collect::<Vec<_>>().join("\n"))]
    Problems(Vec<Problem>),
    /// `TOOLGATE_SECRET` is missing or invalid.
    #[error(transparent)]
    Keys(#[from] KeysError),
}

/// One filter with its compiled config.
#[derive(Clone)]
pub(crate) struct Filter {
    pub kind: FilterKind,
    pub source: ConfigSource,
    pub records_audit: bool,
    pub factories: Rc<StageFactories>,
}

/// What a filter is built from, which a restart needs again.
#[derive(Clone)]
pub(crate) enum ConfigSource {
    /// The normalized sections that the filter reads.
    Document(Rc<Value>),
    /// A complete config, for the fused filter.
    Config(Rc<Config>),
}

pub(crate) type Environment = dyn Fn(&str) -> Option<String>;

impl Layout {
    pub(crate) fn list_filter_kinds(self) -> &'static [FilterKind] {
        match self {
            Layout::Fused => &[FilterKind::Fused],
            Layout::Split => &[FilterKind::Mcp, FilterKind::Policy, FilterKind::Router],
        }
    }
}

impl Filter {
    pub fn load(
        kind: FilterKind,
        document: &Value,
        environment: &Environment,
        host: &dyn Host,
    ) -> Result<Filter, LoadError> {
        let document =
            toolgate_config::normalize_document(document.clone()).map_err(LoadError::Problems)?;
        let source = ConfigSource::Document(Rc::new(kind.select_sections(&document)));
        Filter::build(kind, source, false, environment, host)
    }

    pub fn build(
        kind: FilterKind,
        source: ConfigSource,
        is_validated: bool,
        environment: &Environment,
        host: &dyn Host,
    ) -> Result<Filter, LoadError> {
        let FilterBuilder { plugin, build_factories } = match &source {
            ConfigSource::Document(document) => {
                load_filter(kind, document).map_err(LoadError::Problems)?
            }
            ConfigSource::Config(config) => create_fused_builder(FusedPlan::from_config(config)),
        };
        let keys = Keys::parse(environment(SECRET_VARIABLE).as_deref(), plugin.needs_secret)?;
        let build = BuildContext { keys: &keys, get_variable: environment, host, is_validated };
        let factories = Rc::new(build_factories(&build).map_err(LoadError::Problems)?);
        Ok(Filter { kind, source, records_audit: plugin.records_audit, factories })
    }
}

fn load_filter(kind: FilterKind, document: &Value) -> Result<FilterBuilder, Vec<Problem>> {
    match kind {
        FilterKind::Fused => FusedPlan::load(document).map(create_fused_builder),
        FilterKind::Mcp => toolgate_mcp::load_filter(document),
        FilterKind::Policy => toolgate_policy::load_filter(document),
        FilterKind::Router => toolgate_router::load_filter(document),
    }
}

fn create_fused_builder(loaded: LoadedPlan<FusedPlan>) -> FilterBuilder {
    FilterBuilder::new(loaded, |plan, build| {
        Ok(StageFactories {
            frontend: Some(toolgate_mcp::build_factory(plan.mcp, build)?),
            interceptor: Some(toolgate_policy::build_factory(plan.policy, build)?),
            backend: Some(toolgate_router::build_factory(plan.router, build)?),
        })
    })
}
