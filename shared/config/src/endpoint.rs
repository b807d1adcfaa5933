//! The `mcp-router` section, except for its tools.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use std::ops::RangeInclusive;
use toolgate_protocol::Revision;
use toolgate_validate::schema::{Dialect, SchemaLimits};
use toolgate_validate::spec::ToolSpec;
use toolgate_validate::target::BaseUrl;
use toolgate_validate::template::PathTemplate;
use toolgate_validate::{Deferred, DiagnosticPath};

/// The supported stateless MCP version.
pub const STATELESS_VERSION: &str = Revision::July2026.as_str();
const MIN_RESPONSE_BYTES: usize = 2048;
/// Envoy traps a VM that exceeds 1 GiB. JSON escaping can make a body six times as large, and the
/// VM contains several copies of it.
const MAX_BODY_BYTES: usize = 32 << 20;
const MAX_JSON_DEPTH: usize = 512;

/// The MCP endpoint and its tools.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct RouterSpec {
    /// If false, the endpoint is not served.
    pub enabled: bool,
    /// The URL path of the endpoint. Defaults to `/mcp`.
    pub path: String,
    /// The tools that the endpoint offers.
    pub tools: Deferred<Vec<ToolSpec>>,
    /// Usage instructions that clients receive when they connect.
    pub instructions: Option<String>,
    /// The maximum size of a client's request body. At most 32 MiB.
    pub max_request_body_bytes: usize,
    /// The maximum size of a backend's response body. From 2048 bytes to 32 MiB.
    pub max_response_body_bytes: usize,
    /// The maximum nesting depth of JSON in requests and responses. At most 512.
    pub max_json_depth: usize,
    /// The allowed values of the `Origin` header, matched exactly. A request without it is allowed.
    pub origin_allowlist: Vec<String>,
    /// The age at which a session id expires.
    pub session_ttl_seconds: u32,
    /// Limits on each input and output schema.
    pub schema: SchemaLimits,
    /// The MCP versions that clients may use.
    pub protocols: Protocols,
    /// Has no effect.
    pub max_sessions: Option<usize>,
    /// The maximum number of MCP backend sessions that one caller keeps on one proxy. A further
    /// `initialize` closes the oldest.
    pub max_sessions_per_client: usize,
    /// Has no effect.
    pub workflow: Option<Value>,
}

impl Default for RouterSpec {
    fn default() -> Self {
        RouterSpec {
            enabled: true,
            path: "/mcp".into(),
            tools: Deferred::default(),
            instructions: None,
            max_request_body_bytes: 1 << 20,
            max_response_body_bytes: 4 << 20,
            max_json_depth: 128,
            origin_allowlist: Vec::new(),
            session_ttl_seconds: 8 * 3600,
            schema: SchemaLimits::default(),
            protocols: Protocols::default(),
            max_sessions: None,
            max_sessions_per_client: 100,
            workflow: None,
        }
    }
}

/// The MCP versions that clients may use.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Protocols {
    /// The session-based versions.
    pub legacy: Legacy,
    /// The stateless version.
    pub stateless: Stateless,
}

/// The session-based MCP versions, which start with `initialize`.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Legacy {
    /// The only accepted value is `true`.
    pub enabled: bool,
    /// The versions to accept. Defaults to all supported ones.
    pub versions: Vec<String>,
}

impl Default for Legacy {
    fn default() -> Self {
        Legacy {
            enabled: true,
            versions: Revision::iter_legacy().map(|it| it.as_str().into()).collect(),
        }
    }
}

/// MCP 2026-07-28. The page size and the concurrency limits apply to session-based clients too.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct Stateless {
    /// If false, requests that use this version are rejected.
    pub enabled: bool,
    /// The versions to accept. Only 2026-07-28 is supported.
    pub versions: Vec<String>,
    /// How long a client may cache the result of `server/discover`.
    pub discover_ttl_ms: u64,
    /// How long a client may cache the result of `tools/list`.
    pub tools_list_ttl_ms: u64,
    /// The only accepted value is `private`.
    pub discover_cache_scope: Option<PrivateScope>,
    /// The only accepted value is `private`.
    pub tools_list_cache_scope: Option<PrivateScope>,
    /// The maximum number of tools on one page of `tools/list`.
    pub max_tools_list_items: usize,
    /// The maximum number of tool calls in flight on one proxy.
    pub max_concurrent_requests: Option<usize>,
    /// The maximum number of tool calls in flight for one caller on one proxy.
    pub max_concurrent_requests_per_principal: Option<usize>,
    /// The maximum number of tool calls in flight to one backend on one proxy.
    pub max_concurrent_backend_calls_per_target: Option<usize>,
    /// Has no effect.
    pub max_discover_cache_entries: Option<usize>,
    /// Has no effect.
    pub max_tools_list_cache_entries: Option<usize>,
    /// Has no effect.
    pub max_subscriptions: Option<usize>,
    /// Has no effect.
    pub max_subscriptions_per_principal: Option<usize>,
    /// Has no effect.
    pub max_subscription_duration_ms: Option<usize>,
    /// Has no effect: toolgate translates between all client and backend protocol versions.
    pub stateless_to_legacy_bridge: Option<Bridge>,
}

impl Default for Stateless {
    fn default() -> Self {
        Stateless {
            enabled: true,
            versions: vec![STATELESS_VERSION.into()],
            discover_ttl_ms: 30_000,
            tools_list_ttl_ms: 30_000,
            discover_cache_scope: None,
            tools_list_cache_scope: None,
            max_tools_list_items: 1024,
            max_concurrent_requests: None,
            max_concurrent_requests_per_principal: None,
            max_concurrent_backend_calls_per_target: None,
            max_discover_cache_entries: None,
            max_tools_list_cache_entries: None,
            max_subscriptions: None,
            max_subscriptions_per_principal: None,
            max_subscription_duration_ms: None,
            stateless_to_legacy_bridge: None,
        }
    }
}

/// The cache scope of a result that depends on the caller.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum PrivateScope {
    /// A cached result must not be shared between callers.
    Private,
}

/// The accepted values of `statelessToLegacyBridge`.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Bridge {
    /// Has no effect.
    Reject,
}

/// The validated settings of one MCP endpoint.
#[derive(Clone, Debug)]
pub struct Endpoint {
    /// The URL path of the endpoint.
    pub path: String,
    /// Usage instructions that clients receive when they connect.
    pub instructions: Option<String>,
    /// The value of `maxRequestBodyBytes`.
    pub max_request_bytes: usize,
    /// The value of `maxResponseBodyBytes`.
    pub max_response_bytes: usize,
    /// The value of `maxJsonDepth`.
    pub max_json_depth: usize,
    /// The allowed values of the `Origin` header, in the form that browsers send.
    pub allowed_origins: Vec<String>,
    /// The age at which a session id expires.
    pub session_ttl_seconds: u32,
    /// The maximum number of MCP backend sessions that one caller keeps on one proxy.
    pub max_sessions_per_client: usize,
    /// The accepted session-based MCP versions, newest first.
    pub legacy_versions: Vec<Revision>,
    /// The settings of `protocols.stateless`.
    pub stateless: Stateless,
}

impl RouterSpec {
    /// Validates the section, reports its problems below `path`, and returns the endpoint's settings.
    pub(crate) fn build_endpoint(&self, path: &DiagnosticPath) -> Endpoint {
        if !is_literal_path(&self.path) {
            path.join_key("path").report_error(
                "`path` is not an absolute path without placeholders or a query",
                "write it like /mcp",
            );
        }
        self.check_limits(path);
        check_schema_limits(&self.schema, &path.join_key("schema"));
        check_stateless_limits(
            &self.protocols.stateless,
            &path.join_keys(&["protocols", "stateless"]),
        );
        check_protocol_versions(&self.protocols, &path.join_key("protocols"));
        check_schema_options(&self.schema, &path.join_key("schema"));
        let configured_versions = &self.protocols.legacy.versions;
        Endpoint {
            path: self.path.clone(),
            instructions: self.instructions.clone(),
            max_request_bytes: self.max_request_body_bytes,
            max_response_bytes: self.max_response_body_bytes,
            max_json_depth: self.max_json_depth,
            allowed_origins: normalize_origins(
                &self.origin_allowlist,
                &path.join_key("originAllowlist"),
            ),
            session_ttl_seconds: self.session_ttl_seconds,
            max_sessions_per_client: self.max_sessions_per_client,
            legacy_versions: Revision::iter_legacy()
                .filter(|supported| {
                    configured_versions.iter().any(|version| version == supported.as_str())
                })
                .collect(),
            stateless: self.protocols.stateless.clone(),
        }
    }

    fn check_limits(&self, path: &DiagnosticPath) {
        check_range(path, "maxRequestBodyBytes", self.max_request_body_bytes, 1..=MAX_BODY_BYTES);
        let response_range = MIN_RESPONSE_BYTES..=MAX_BODY_BYTES;
        check_range(path, "maxResponseBodyBytes", self.max_response_body_bytes, response_range);
        check_range(path, "maxJsonDepth", self.max_json_depth, 1..=MAX_JSON_DEPTH);
        check_positive(path, "sessionTtlSeconds", self.session_ttl_seconds as usize);
        check_ignored_limit(path, "maxSessions", self.max_sessions);
        check_positive(path, "maxSessionsPerClient", self.max_sessions_per_client);
        if self.workflow.is_some() {
            path.report_no_effect("workflow", "toolgate does not execute workflows");
        }
    }
}

fn is_literal_path(path: &str) -> bool {
    PathTemplate::parse(path).is_ok_and(|template| template.placeholders().count() == 0)
        && path.bytes().all(|byte| byte.is_ascii_graphic() && !b"?\"".contains(&byte))
}

/// Converts each origin to the form that browsers send in the `Origin` header.
fn normalize_origins(allowlist: &[String], path: &DiagnosticPath) -> Vec<String> {
    let mut origins = Vec::new();
    for (index, origin) in allowlist.iter().enumerate() {
        match BaseUrl::parse(origin) {
            Ok(url) if url.path == "/" && !url.host.contains('*') => origins.push(url.origin()),
            // Another scheme, such as that of a browser extension.
            _ if origin.contains("://") && !origin.starts_with("http") => {
                origins.push(origin.clone())
            }
            _ => path.join_index(index).report_error(
                format_args!("{origin:?} is not an origin"),
                "write it like https://app.example.com",
            ),
        }
    }
    origins
}

fn check_range(path: &DiagnosticPath, key: &str, value: usize, range: RangeInclusive<usize>) {
    let (min, max) = range.into_inner();
    if value < min {
        path.join_key(key).report_error(
            format_args!("`{key}` is too small: {value} is below the minimum of {min}"),
            format_args!("write {min} or more"),
        );
    } else if value > max {
        path.join_key(key).report_error(
            format_args!("`{key}` is too large: {value} exceeds the maximum of {max}"),
            format_args!("write {max} or less"),
        );
    }
}

fn check_positive(path: &DiagnosticPath, key: &str, value: usize) {
    check_range(path, key, value, 1..=usize::MAX);
}

/// Checks a light-gateway limit that toolgate accepts but does not need.
fn check_ignored_limit(path: &DiagnosticPath, key: &str, value: Option<usize>) {
    if let Some(value) = value {
        check_positive(path, key, value);
        path.report_no_effect(key, "toolgate has no resource that it would limit");
    }
}

fn check_schema_limits(limits: &SchemaLimits, path: &DiagnosticPath) {
    check_positive(path, "maxSchemaBytes", limits.max_schema_bytes);
    check_positive(path, "maxDepth", limits.max_depth);
    check_positive(path, "maxSubschemas", limits.max_subschemas);
    check_positive(path, "maxCompositionBranches", limits.max_composition_branches);
    check_positive(path, "maxSchemaGraphVisits", limits.max_schema_graph_visits);
    check_ignored_limit(path, "maxConcurrentValidations", limits.max_concurrent_validations);
    check_ignored_limit(path, "validationWatchdogMs", limits.validation_watchdog_ms);
}

fn check_schema_options(options: &SchemaLimits, path: &DiagnosticPath) {
    if let Some(uri) = &options.default_dialect
        && Dialect::from_uri(uri) != Some(Dialect::Draft2020)
    {
        path.join_key("defaultDialect").report_error(
            "the default dialect is 2020-12",
            "set `$schema` in each schema that uses another dialect",
        );
    }
    if options.allow_external_refs {
        path.join_key("allowExternalRefs")
            .report_error("external references are never fetched", "remove the key");
    }
}

fn check_stateless_limits(limits: &Stateless, path: &DiagnosticPath) {
    check_positive(path, "maxToolsListItems", limits.max_tools_list_items);
    for (key, value) in [
        ("maxConcurrentRequests", limits.max_concurrent_requests),
        ("maxConcurrentRequestsPerPrincipal", limits.max_concurrent_requests_per_principal),
        ("maxConcurrentBackendCallsPerTarget", limits.max_concurrent_backend_calls_per_target),
    ] {
        if let Some(value) = value {
            check_positive(path, key, value);
        }
    }
    for (key, value) in [
        ("maxDiscoverCacheEntries", limits.max_discover_cache_entries),
        ("maxToolsListCacheEntries", limits.max_tools_list_cache_entries),
        ("maxSubscriptions", limits.max_subscriptions),
        ("maxSubscriptionsPerPrincipal", limits.max_subscriptions_per_principal),
        ("maxSubscriptionDurationMs", limits.max_subscription_duration_ms),
    ] {
        check_ignored_limit(path, key, value);
    }
    if limits.stateless_to_legacy_bridge.is_some() {
        path.report_no_effect(
            "statelessToLegacyBridge",
            "toolgate translates between all client and backend protocol versions",
        );
    }
}

fn check_protocol_versions(protocols: &Protocols, path: &DiagnosticPath) {
    if !protocols.legacy.enabled {
        path.join_keys(&["legacy", "enabled"])
            .report_error("the legacy protocol cannot be turned off", "remove the key");
    }
    let legacy_versions: Vec<&str> = Revision::iter_legacy().map(Revision::as_str).collect();
    check_version_list(&protocols.legacy.versions, &legacy_versions, &path.join_key("legacy"));
    check_version_list(
        &protocols.stateless.versions,
        &[STATELESS_VERSION],
        &path.join_key("stateless"),
    );
}

fn check_version_list(versions: &[String], supported: &[&str], path: &DiagnosticPath) {
    if versions.is_empty() || versions.iter().any(|version| !supported.contains(&version.as_str()))
    {
        path.join_key("versions").report_error(
            "unsupported protocol versions",
            format_args!("list some of {}", supported.join(", ")),
        );
    }
}
