//! The definition of a wasm module.

use toolgate_config::filter_state;
use toolgate_config::{FilterKind, Problem};
use toolgate_stage::FilterBuilder;

/// Validates a normalized config document for a module's stages.
pub type LoadFilter = fn(&serde_json::Value) -> Result<FilterBuilder, Vec<Problem>>;

/// The stages that a wasm module contains.
pub struct Module {
    /// One of the three stages, or all of them.
    pub kind: FilterKind,
    /// Called on each worker for each config.
    pub load_filter: LoadFilter,
}

impl Module {
    /// The value of the `filter` label of the module's metrics.
    pub(crate) fn name(&self) -> &'static str {
        match self.kind {
            FilterKind::Fused => "fused",
            FilterKind::Mcp => "mcp",
            FilterKind::Policy => "policy",
            FilterKind::Router => "router",
        }
    }

    /// Whether the module reads the client's request, and not another filter's message.
    pub(crate) fn is_first_in_chain(&self) -> bool {
        matches!(self.kind, FilterKind::Fused | FilterKind::Mcp)
    }

    /// The filter state that holds the module's part of the audit record.
    pub(crate) fn audit_key(&self) -> &'static str {
        match self.kind {
            FilterKind::Fused | FilterKind::Mcp => filter_state::MCP_AUDIT,
            FilterKind::Policy => filter_state::POLICY_AUDIT,
            FilterKind::Router => filter_state::ROUTER_AUDIT,
        }
    }
}
