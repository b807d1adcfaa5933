//! The operational sections: `quotas`, `fleetQuotas`, `cache`, `sandbox` and `telemetry`.

use crate::backends::read_url;
use crate::span_keys;
use schemars::JsonSchema;
use serde::Deserialize;
use toolgate_validate::DiagnosticPath;
use toolgate_validate::target::BaseUrl;

/// A limit on the cost units that calls consume in a time window, counted on each proxy.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct Quota {
    /// The length of the window. It starts with the first call, and the count resets when it ends.
    pub window_seconds: u32,
    /// The units that one caller may consume in a window.
    pub per_caller: Option<u64>,
    /// The units that all callers together may consume in a window.
    pub overall: Option<u64>,
}

impl Default for Quota {
    fn default() -> Self {
        Quota { window_seconds: 60, per_caller: None, overall: None }
    }
}

impl Quota {
    /// Reports the problems of this quota below `path`.
    pub(crate) fn check_settings(&self, path: &DiagnosticPath) {
        if self.window_seconds == 0 {
            path.join_key("windowSeconds")
                .report_error("`windowSeconds` is 0", "write a positive number");
        }
        if self.per_caller.is_none() && self.overall.is_none() {
            path.report_error("the quota has no limit", "add `perCaller`, `overall` or both");
        }
    }
}

/// A server that implements Envoy's global rate-limit protocol, and counts quotas across all
/// proxies.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct FleetQuotas {
    /// The server's gRPC address. Either this or `cluster` is required.
    pub url: Option<String>,
    /// The name of an existing Envoy cluster for the server.
    pub cluster: Option<String>,
    /// The rate-limit domain. Defaults to `toolgate`.
    pub domain: Option<String>,
}

/// The size limits of a profile's result cache, on each proxy.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct CacheLimits {
    /// The maximum number of cached results.
    pub max_entries: usize,
    /// The maximum total size of the cached results.
    pub max_bytes: usize,
}

impl Default for CacheLimits {
    fn default() -> Self {
        CacheLimits { max_entries: 4096, max_bytes: 64 << 20 }
    }
}

/// The calls that receive a tool's `mockResponse`: those that match any of these lists.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct SandboxSpec {
    /// Tool names, or `*` for all tools.
    pub tools: Vec<String>,
    /// Values of a tool's `envTag`.
    pub env_tags: Vec<String>,
    /// Callers, by the `sub` of their token or their SPIFFE id.
    pub principals: Vec<String>,
}

/// Metrics, audit records and tracing.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct Telemetry {
    /// Record the `toolgate_*` metrics. Defaults to true.
    pub metrics: bool,
    /// Produce an audit record of each request for Envoy's access log. Defaults to true.
    pub audit: bool,
    /// Include the text of search queries in audit records.
    pub log_queries: bool,
    /// Enables tracing.
    pub tracing: Option<Tracing>,
}

impl Default for Telemetry {
    fn default() -> Self {
        Telemetry { metrics: true, audit: true, log_queries: false, tracing: None }
    }
}

/// The filter state key that contains a span's name.
pub const SPAN_NAME: &str = "toolgate.span.name";

/// The name of each span attribute, and the filter state key (without the `wasm.` prefix) under
/// which the mcp filter stores its value.
pub const SPAN_ATTRIBUTES: [(&str, &str); 14] = [
    ("mcp.method.name", span_keys::METHOD),
    ("mcp.protocol.version", span_keys::VERSION),
    ("gen_ai.operation.name", span_keys::OPERATION),
    ("gen_ai.tool.name", span_keys::TOOL),
    ("error.type", span_keys::ERROR),
    ("mcp.tool.name", span_keys::TOOL),
    ("mcp.tool.endpoint_id", span_keys::ENDPOINT_ID),
    ("mcp.tool.endpoint", span_keys::ENDPOINT),
    ("mcp.tool.domain", span_keys::DOMAIN),
    ("mcp.tool.namespace", span_keys::NAMESPACE),
    ("mcp.tool.source_protocol", span_keys::SOURCE_PROTOCOL),
    ("mcp.tool.read_only", span_keys::READ_ONLY),
    ("mcp.tool.idempotent", span_keys::IDEMPOTENT),
    ("mcp.tool.cost_tier", span_keys::COST_TIER),
];

/// Tracing with Envoy's OpenTelemetry tracer.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct Tracing {
    /// The collector's OTLP/gRPC address. With neither this nor `cluster`, the mesh's tracer is used.
    pub url: Option<String>,
    /// The name of an existing Envoy cluster for the collector.
    pub cluster: Option<String>,
    /// The service name of the spans. Defaults to `toolgate`.
    pub service_name: Option<String>,
    /// The percentage of requests to trace. Defaults to 100.
    pub sample_percent: Option<f64>,
    /// Name each span after its call and add the MCP attributes. Defaults to true; Envoy 1.36 needs false.
    pub attributes: Option<bool>,
}

impl Tracing {
    /// Returns true unless `attributes` is set to false.
    pub fn has_attributes(&self) -> bool {
        self.attributes != Some(false)
    }
}

/// Checks the settings of the trace collector and of the rate-limit server. `path` is the root.
pub(crate) fn check_services(
    telemetry: &Telemetry,
    fleet: Option<&FleetQuotas>,
    path: &DiagnosticPath,
) {
    if let Some(tracing) = &telemetry.tracing {
        let path = path.join_keys(&["telemetry", "tracing"]);
        if let Some(url) = &tracing.url {
            read_url(url, BaseUrl::parse, &path.join_key("url"));
        }
        if let Some(percent) = tracing.sample_percent
            && !(0.0..=100.0).contains(&percent)
        {
            path.join_key("samplePercent").report_error(
                format_args!("`samplePercent` is out of range: {percent} is not between 0 and 100"),
                "write 0 to 100",
            );
        }
    }
    if let Some(fleet) = fleet {
        let path = path.join_key("fleetQuotas");
        if let Some(url) = &fleet.url {
            read_url(url, BaseUrl::parse, &path.join_key("url"));
        }
        if fleet.url.is_none() && fleet.cluster.is_none() {
            path.report_error("the rate-limit server has no address", "add `url` or `cluster`");
        }
    }
}
