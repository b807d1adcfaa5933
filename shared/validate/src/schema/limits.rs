//! The `mcp-router.schema` section.

use alloc::string::String;
use schemars::JsonSchema;
use serde::Deserialize;

/// Limits on each input and output schema.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct SchemaLimits {
    /// The maximum size of a schema as compact JSON, in bytes.
    pub max_schema_bytes: usize,
    /// The maximum nesting depth of subschemas.
    pub max_depth: usize,
    /// The maximum number of subschemas.
    pub max_subschemas: usize,
    /// The maximum number of branches in one `allOf`, `anyOf` or `oneOf`.
    pub max_composition_branches: usize,
    /// The maximum number of subschemas that apply to one value through references and composition.
    pub max_schema_graph_visits: usize,
    /// The only accepted value is the URI of draft 2020-12.
    pub default_dialect: Option<String>,
    /// The only accepted value is `false`.
    pub allow_external_refs: bool,
    /// Has no effect.
    pub max_concurrent_validations: Option<usize>,
    /// Has no effect.
    pub validation_watchdog_ms: Option<usize>,
}

impl Default for SchemaLimits {
    fn default() -> Self {
        SchemaLimits {
            max_schema_bytes: 1 << 20,
            max_depth: 64,
            max_subschemas: 4096,
            max_composition_branches: 256,
            max_schema_graph_visits: 4096,
            default_dialect: None,
            allow_external_refs: false,
            max_concurrent_validations: None,
            validation_watchdog_ms: None,
        }
    }
}
