//! All three stages as one wasm module.

use toolgate_host::{FilterBuilder, FilterKind, FusedPlan, Module, StageFactories};

toolgate_host::module!(Module {
    kind: FilterKind::Fused,
    load_filter: |document| Ok(FilterBuilder::new(FusedPlan::load(document)?, |plan, build| {
        Ok(StageFactories {
            frontend: Some(toolgate_mcp::build_factory(plan.mcp, build)?),
            interceptor: Some(toolgate_policy::build_factory(plan.policy, build)?),
            backend: Some(toolgate_router::build_factory(plan.router, build)?),
        })
    })),
});
