//! The serde types of `toolMetadata`.

use super::parameter::ParameterSpec;
use crate::read::{Deferred, OneOrMany};
use alloc::collections::BTreeMap;
use alloc::string::String;
use alloc::vec::Vec;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

/// A tool's argument mapping, safety flags, runtime limits and search hints.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename = "$allow_informational_keys", rename_all = "camelCase", default)]
#[schemars(rename = "Metadata")]
pub struct Metadata {
    /// Argument mapping and search hints.
    pub routing: Routing,
    /// The side effects of a call.
    pub safety: SafetySpec,
    /// Timeouts, caching, retries and quotas.
    pub runtime: Runtime,
    /// The tool's version and status.
    pub lifecycle: Lifecycle,
    /// A mock result.
    pub sandbox: Sandbox,
    /// Hints for rendering the result.
    pub ui: Option<Ui>,
    /// Tools that a search returns together with this one.
    pub related_tools: Vec<String>,
    /// Hints about the agents that should use the tool.
    pub orchestration: Orchestration,
    /// A stable identifier. It takes precedence over `routing.endpointId` and the tool's
    /// `endpointId`.
    pub endpoint_id: Option<String>,
    /// If true, the gateway neither lists nor executes the tool.
    pub private_version_target: bool,
    /// An alternative key for `runtime.allowPrivateTargetHost`.
    pub allow_private_target_host: Option<bool>,
    /// An alternative key for `safety.read_only`.
    #[serde(rename = "read_only", alias = "readOnly")]
    pub read_only: Option<bool>,
    /// An alternative key for `safety.idempotent`.
    pub idempotent: Option<bool>,
    /// An alternative key for `safety.destructive`.
    pub destructive: Option<bool>,
    /// An alternative key for `safety.humanApprovalRequired`.
    #[serde(alias = "human_approval_required")]
    pub human_approval_required: Option<bool>,
    /// An alternative key for `safety.approvalConfigured`.
    pub approval_configured: Option<bool>,
}

/// How arguments are mapped to a request, and how search finds the tool.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename = "$allow_informational_keys", rename_all = "camelCase", default)]
#[schemars(rename = "Routing")]
pub struct Routing {
    /// The business area.
    pub domain: Option<String>,
    /// The API or catalog group.
    pub semantic_namespace: Option<String>,
    /// A summary for search.
    pub semantic_description: Option<String>,
    /// Terms and aliases for search.
    pub semantic_keywords: Vec<String>,
    /// Multiplies the search score. Defaults to 1.
    pub semantic_weight: Option<f64>,
    /// The classification of the tool's data.
    pub sensitivity_tier: Option<Tier>,
    /// The kind of API that the tool was generated from.
    pub source_protocol: Option<SourceProtocol>,
    /// A stable identifier. It takes precedence over the tool's `endpointId`.
    pub endpoint_id: Option<String>,
    /// The part of the request that each argument is sent in, by argument name.
    #[schemars(with = "Deferred<BTreeMap<String, ParameterSpec>>")]
    pub parameters: Option<BTreeMap<String, Value>>,
    /// How arguments that are not in `parameters` are sent.
    pub unmapped_arguments: Option<UnmappedArguments>,
    /// Whether an argument that is mapped to `body` is the entire body or one field.
    pub body_mapping_mode: Option<BodyMappingMode>,
    /// Every property of `inputSchema` must be in `parameters`.
    pub require_complete_parameter_mappings: bool,
    /// Whether path placeholders are mapped automatically.
    pub parameter_inference: Option<ParameterInference>,
    /// The media type of the request body. Defaults to JSON.
    pub content_type: Option<String>,
    /// Response headers to include in the result, such as `Link`.
    pub response_headers: Vec<String>,
}

/// How an argument that has no entry in `parameters` is sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum UnmappedArguments {
    /// An argument named `body` is the entire body. The others are query parameters for GET and
    /// HEAD, and body fields for other methods.
    MethodDefault,
    /// As a query parameter.
    Query,
    /// As a field of the body.
    Body,
    /// It is rejected. The input schema must set `additionalProperties: false`.
    Reject,
}

/// How the arguments that are mapped to `body` form the request body.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum BodyMappingMode {
    /// The one argument that is mapped to `body` is the entire body.
    LegacyWhole,
    /// Each argument is a field of the body, except that one named `body` is the entire body.
    Fields,
}

/// Whether path placeholders are mapped automatically.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum ParameterInference {
    /// Every placeholder needs an entry in `parameters`.
    None,
    /// A placeholder that has no mapping is filled by the argument of the same name.
    PathTemplate,
}

/// The classification of a tool's data, from the least sensitive to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Tier {
    /// The lowest tier.
    Public,
    /// Above `public`.
    Internal,
    /// Above `internal`.
    Confidential,
    /// The highest tier.
    Restricted,
}

impl Tier {
    /// Every tier, in ascending order.
    pub const ALL: [Tier; 4] = [Tier::Public, Tier::Internal, Tier::Confidential, Tier::Restricted];

    /// Returns the name that a config uses for this tier.
    pub fn as_str(self) -> &'static str {
        match self {
            Tier::Public => "public",
            Tier::Internal => "internal",
            Tier::Confidential => "confidential",
            Tier::Restricted => "restricted",
        }
    }
}

/// The kind of API that a tool was generated from. It is used in search and telemetry.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum SourceProtocol {
    /// An OpenAPI document.
    Openapi,
    /// Another HTTP API.
    Http,
    /// An MCP server.
    Mcp,
    /// A LightAPI description.
    Lightapi,
}

impl SourceProtocol {
    /// Returns the name that a config uses for this protocol.
    pub fn as_str(self) -> &'static str {
        match self {
            SourceProtocol::Openapi => "openapi",
            SourceProtocol::Http => "http",
            SourceProtocol::Mcp => "mcp",
            SourceProtocol::Lightapi => "lightapi",
        }
    }
}

/// The side effects of a tool's calls.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct SafetySpec {
    /// A call has no side effects.
    #[serde(rename = "read_only", alias = "readOnly")]
    pub read_only: Option<bool>,
    /// Repeating a call has no further effect.
    pub idempotent: Option<bool>,
    /// A call's effect cannot be undone. The tool needs a rule or grant that names it explicitly.
    pub destructive: Option<bool>,
    /// A user must approve each call.
    #[serde(alias = "human_approval_required")]
    pub human_approval_required: Option<bool>,
    /// Another component obtains the approval, so the gateway does not ask for it.
    pub approval_configured: Option<bool>,
}

/// A tool's timeout, caching, retries and quota.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct Runtime {
    /// The timeout of each attempt. Defaults to 30 s, or 300 s for an MCP backend.
    pub timeout_ms: Option<u32>,
    /// How long a result is cached. Needs `read_only` and `idempotent`.
    pub cache_ttl_seconds: u32,
    /// Which callers share a cached result.
    pub cache_scope: CacheScope,
    /// When a failed call is retried.
    #[serde(alias = "retryPolicy", alias = "retry_policy")]
    pub retry: RetrySpec,
    /// The quota that calls count against.
    pub rate_limit: Option<RateLimit>,
    /// The relative cost of a call, such as `low` or `high`. Search prefers the cheaper tool in a
    /// tie.
    pub cost_tier: Option<String>,
    /// The typical latency of a call. Search prefers the faster tool in a tie.
    pub estimated_latency_ms: Option<u64>,
    /// Allows `targetHost` to be a private or loopback address.
    pub allow_private_target_host: Option<bool>,
}

/// Which callers share a cached result.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum CacheScope {
    /// Only the caller whose request produced it.
    #[default]
    Principal,
    /// All callers of one tenant. The backend must return the same result to each of them.
    Shared,
}

/// When a failed call is retried. The tool must be idempotent.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct RetrySpec {
    /// Enables retries.
    pub enabled: bool,
    /// The maximum number of attempts, including the first: 2 to 5.
    #[serde(alias = "max_attempts")]
    pub max_attempts: u32,
    /// The failures to retry: `timeout`, `connect`, or HTTP status codes.
    #[serde(alias = "retry_on", alias = "events")]
    pub retry_on: Vec<String>,
    /// HTTP status codes to retry, in addition to those in `retryOn`.
    #[serde(alias = "retry_status_codes", alias = "statusCodes", alias = "status_codes")]
    pub retry_status_codes: Vec<u32>,
    /// Retry if an attempt times out.
    #[serde(alias = "retry_on_timeout")]
    pub retry_on_timeout: bool,
    /// Retry if the connection fails.
    #[serde(alias = "retry_on_connect")]
    pub retry_on_connect: bool,
    /// The longest delay between attempts, in milliseconds. At most 1000.
    #[serde(alias = "backoff_ms", alias = "backoffMillis", alias = "backoff_millis")]
    #[serde(alias = "delayMs", alias = "delay_ms")]
    pub backoff_ms: u32,
}

/// The quota that a tool's calls count against.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct RateLimit {
    /// A key of `quotas`.
    pub key: String,
    /// The quota units that one call consumes. Defaults to 1.
    pub cost_units: Option<u32>,
}

/// A tool's version and status.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename = "$allow_informational_keys", default)]
#[schemars(rename = "Lifecycle")]
pub struct Lifecycle {
    /// The tool's version, as free text.
    pub version: Option<String>,
    /// Whether the tool is active, deprecated or retired.
    pub status: Option<Status>,
}

/// The lifecycle status of a tool.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    /// The tool is listed and callable.
    Active,
    /// The tool is listed and callable, but ranks lower in search.
    Deprecated,
    /// The tool is not listed, and calls are rejected.
    Retired,
}

impl Status {
    /// Returns the name that a config uses for this status.
    pub fn as_str(self) -> &'static str {
        match self {
            Status::Active => "active",
            Status::Deprecated => "deprecated",
            Status::Retired => "retired",
        }
    }
}

/// A mock result. It is returned only for the calls that the top-level `sandbox` section selects.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct Sandbox {
    /// Allows the mock result to be returned.
    pub enabled: bool,
    /// The only mode is `mock`.
    pub mode: Option<SandboxMode>,
    /// The result to return instead of calling the backend.
    pub mock_response: Option<Value>,
}

/// How a sandboxed call is answered.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum SandboxMode {
    /// Return `mockResponse`.
    Mock,
}

/// Hints for a client that renders results with its own UI components.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct Ui {
    /// The name of a component that the client provides.
    pub component: Option<String>,
    /// The layout of the result, for that component.
    pub result_shape: Option<String>,
}

/// Hints about the agents that should use a tool.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct Orchestration {
    /// Search returns the tool only to callers that have all of these skills.
    pub required_skills: OneOrMany,
    /// The agent that should call the tool: a key of `search.agents`.
    pub preferred_agent_id: Option<String>,
}
