//! The filter state keys, without the `wasm.` prefix, under which the mcp filter stores the values
//! of span attributes. [`crate::operations::SPAN_ATTRIBUTES`] maps the attributes to them.

/// The JSON-RPC method.
pub const METHOD: &str = "toolgate.span.method";
/// The protocol version.
pub const VERSION: &str = "toolgate.span.version";
/// The OpenTelemetry GenAI operation name.
pub const OPERATION: &str = "toolgate.span.operation";
/// The tool's name.
pub const TOOL: &str = "toolgate.span.tool";
/// The reason or outcome of a request that failed.
pub const ERROR: &str = "toolgate.span.error";
/// The tool's `endpointId`.
pub const ENDPOINT_ID: &str = "toolgate.span.endpoint_id";
/// The tool's policy key.
pub const ENDPOINT: &str = "toolgate.span.endpoint";
/// The tool's `routing.domain`.
pub const DOMAIN: &str = "toolgate.span.domain";
/// The tool's `routing.semanticNamespace`.
pub const NAMESPACE: &str = "toolgate.span.namespace";
/// The tool's `routing.sourceProtocol`.
pub const SOURCE_PROTOCOL: &str = "toolgate.span.source_protocol";
/// Whether the tool is read-only.
pub const READ_ONLY: &str = "toolgate.span.read_only";
/// Whether the tool is idempotent.
pub const IDEMPOTENT: &str = "toolgate.span.idempotent";
/// The tool's `runtime.costTier`.
pub const COST_TIER: &str = "toolgate.span.cost_tier";
