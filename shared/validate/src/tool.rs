//! The validated model of one tool.

pub use crate::name::{is_valid_name, is_valid_scope};

use crate::embedded_json::{decode_embedded_json, parse_embedded_json};
use crate::fingerprint::compute_fingerprint;
use crate::mapping::Mapping;
use crate::problem::DiagnosticPath;
use crate::read::read_settings;
use crate::retry::RetryPolicy;
use crate::safety::Safety;
use crate::schema::{InputSchema, Schema, SchemaGraph, SchemaLimits};
use crate::spec::{
    ApiType, BackendProtocol, CredentialMode, Metadata, Method, Placement, Status, ToolSpec,
};
use crate::target::Target;
use crate::template::{PathTemplate, TemplatePart};
use alloc::borrow::Cow;
use alloc::format;
use alloc::string::{String, ToString};
use alloc::sync::Arc;
use alloc::vec::Vec;
use serde_json::Value;

const DEFAULT_HTTP_TIMEOUT_MS: u32 = 30_000;
const DEFAULT_MCP_TIMEOUT_MS: u32 = 300_000;
const MAX_NAME_LENGTH: usize = 128;
/// The longest tool name that all major model providers accept.
const MAX_PORTABLE_NAME_LENGTH: usize = 64;
/// Keys that belong under `toolMetadata`. At the top level of a tool they would be ignored, so they
/// are errors there.
const METADATA_KEYS: [&str; 10] = [
    "routing",
    "safety",
    "runtime",
    "lifecycle",
    "parameters",
    "read_only",
    "idempotent",
    "humanApprovalRequired",
    "retry",
    "timeoutMs",
];

/// A tool that has passed every check. Create one with [`Tool::from_value`].
#[derive(Clone, Debug)]
pub struct Tool {
    /// The name that clients call, unique within a profile.
    pub name: String,
    /// A display name.
    pub title: Option<String>,
    /// The description that the model receives.
    pub description: String,
    /// A digest of the settings that affect requests and policy. Filters compare it to detect that
    /// they have different versions of the tool during an update.
    pub fingerprint: u64,
    /// The key of the tool's entry in `rule.endpointRules`.
    pub endpoint: String,
    /// `endpoint` is not configured, and was derived from the path and method.
    pub is_endpoint_derived: bool,
    /// A stable identifier for audit records and feedback.
    pub endpoint_id: Option<String>,
    /// The OAuth scopes that the caller's token must all have.
    pub scopes: Vec<String>,
    /// The schema of the arguments. It is `{"type": "object"}` if none is configured.
    pub input: InputSchema,
    /// The schema of `structuredContent`.
    pub output: Option<Schema>,
    /// The component that executes the tool.
    pub placement: Placement,
    /// How the gateway calls the tool. `None` if another component executes it.
    pub backend: Option<Arc<Backend>>,
    /// The merged safety flags.
    pub safety: Safety,
    /// The typed value of `toolMetadata`.
    pub metadata: Metadata,
    /// `toolMetadata` as JSON text, including informational keys, for policy rules.
    pub metadata_text: String,
}

/// How the gateway sends a tool's calls to its backend.
#[derive(Clone, Debug)]
pub struct Backend {
    /// The service or URL that receives the calls.
    pub target: Target,
    /// The protocol, and how a call is translated to it.
    pub api: Api,
    /// The timeout of each attempt, in milliseconds.
    pub timeout_ms: u32,
    /// The retry policy. `None` if calls are never retried.
    pub retry: Option<RetryPolicy>,
    /// How long a result is cached. 0 disables caching.
    pub cache_ttl_seconds: u32,
}

/// The protocol of a tool's backend.
#[derive(Clone, Debug)]
pub enum Api {
    /// A REST API.
    Http(Mapping),
    /// An MCP server.
    Mcp(McpBinding),
}

/// The settings of a tool that is forwarded to an MCP server.
#[derive(Clone, Debug)]
pub struct McpBinding {
    /// The path and query of the backend's MCP endpoint.
    pub path: String,
    /// The tool's name at the backend.
    pub name: String,
    /// The MCP protocol versions that the backend implements.
    pub protocol: BackendProtocol,
    /// The backend keeps no session state that a client relies on between calls.
    pub session_independent: bool,
    /// The value of `backendCredentialMode`.
    pub credential_mode: Option<CredentialMode>,
    /// The value of `backendResource`: the audience of the backend's token.
    pub resource: Option<String>,
}

impl Tool {
    /// Validates `definition`, one element of `mcp-router.tools`, and reports its problems below
    /// `path`. Returns `None` if any of them is an error.
    pub fn from_value(
        definition: &Value,
        limits: &SchemaLimits,
        path: &DiagnosticPath,
    ) -> Option<Tool> {
        let initial_error_count = path.error_count();
        let definition = &*decode_embedded_json(definition, path);
        let path = match definition.get("name") {
            Some(Value::String(name)) => path.with_tool(name),
            _ => *path,
        };
        let spec: ToolSpec = read_settings(&remove_misplaced_keys(definition, &path), &path)?;
        check_name(&spec.name, &path.join_key("name"));
        let get_setting =
            |key| definition.get(key).filter(|value| !value.is_null() && *value != "");
        let get_schema =
            |key| get_setting(key).map(|value| decode_embedded_json(value, &path.join_key(key)));
        let declared_input = get_schema("inputSchema");
        let has_input_schema = declared_input.is_some();
        let input_tree =
            declared_input.unwrap_or_else(|| Cow::Owned(serde_json::json!({"type": "object"})));
        let input = InputSchema::from_value(&input_tree, limits, &path.join_key("inputSchema"));
        let output = get_schema("outputSchema")
            .and_then(|tree| Schema::from_value(&tree, limits, &path.join_key("outputSchema")));
        let safety = Safety::from_spec(&spec, &path);
        let backend = match spec.execution_placement {
            Placement::Gateway => {
                let graph = SchemaGraph { root: &input_tree };
                Backend::from_spec(&spec, has_input_schema, input.as_ref(), graph, &safety, &path)
            }
            Placement::Workflow if spec.workflow_binding.is_none() => {
                path.join_key("executionPlacement")
                    .report_error("a workflow tool has no `workflowBinding`", "add it");
                None
            }
            _ => None,
        };
        let scopes = read_scopes(&spec, &path.join_key("scopes"));
        let metadata = &spec.tool_metadata;
        if metadata.sandbox.enabled && metadata.sandbox.mock_response.is_none() {
            path.join_keys(&["toolMetadata", "sandbox"])
                .report_error("the sandbox has no `mockResponse`", "add one");
        }
        if path.error_count() > initial_error_count {
            return None;
        }
        Some(Tool {
            fingerprint: compute_fingerprint(definition),
            endpoint: get_endpoint_key(&spec),
            is_endpoint_derived: spec.endpoint.as_deref().is_none_or(str::is_empty),
            endpoint_id: metadata
                .endpoint_id
                .clone()
                .or(metadata.routing.endpoint_id.clone())
                .or(spec.endpoint_id),
            metadata_text: get_setting("toolMetadata")
                .map_or_else(|| "{}".into(), |value| parse_embedded_json(value).to_string()),
            input: input?,
            placement: spec.execution_placement,
            name: spec.name,
            title: spec.title,
            description: spec.description,
            metadata: spec.tool_metadata,
            scopes,
            output,
            backend: backend.map(Arc::new),
            safety,
        })
    }

    /// Returns true if the gateway lists and executes the tool. It treats any other tool as
    /// unknown.
    pub fn is_served(&self) -> bool {
        self.backend.is_some() && !self.metadata.private_version_target
    }

    /// Returns true if a call may have side effects: the tool sets `read_only: false` or
    /// `destructive`, or it is neither `read_only` nor a GET or HEAD.
    pub fn is_write(&self) -> bool {
        let has_safe_method = match self.backend.as_ref().map(|backend| &backend.api) {
            Some(Api::Http(mapping)) => matches!(mapping.method, Method::Get | Method::Head),
            _ => false,
        };
        let is_declared_write =
            self.safety.read_only == Some(false) || self.safety.is_destructive();
        is_declared_write || !(has_safe_method || self.safety.is_read_only())
    }

    /// Returns true if `lifecycle.status` is `retired`.
    pub fn is_retired(&self) -> bool {
        self.metadata.lifecycle.status == Some(Status::Retired)
    }

    /// Returns the MCP settings, if the tool's backend is an MCP server.
    pub fn mcp_binding(&self) -> Option<&McpBinding> {
        match &self.backend.as_ref()?.api {
            Api::Mcp(binding) => Some(binding),
            Api::Http(_) => None,
        }
    }
}

impl Backend {
    /// Returns the longest time that a call may take, including all retries and their backoff.
    pub fn total_timeout_ms(&self) -> u64 {
        let timeout_ms = u64::from(self.timeout_ms);
        match &self.retry {
            Some(retry) => {
                u64::from(retry.max_attempts) * (timeout_ms + u64::from(retry.backoff_ms))
            }
            None => timeout_ms,
        }
    }

    /// `input` is `None` if the input schema is invalid. The other settings are still checked.
    fn from_spec(
        spec: &ToolSpec,
        has_input_schema: bool,
        input: Option<&InputSchema>,
        graph: SchemaGraph,
        safety: &Safety,
        tool_path: &DiagnosticPath,
    ) -> Option<Backend> {
        let target = Target::from_spec(spec, tool_path);
        let runtime = &spec.tool_metadata.runtime;
        let runtime_path = tool_path.join_keys(&["toolMetadata", "runtime"]);
        let retry = RetryPolicy::from_spec(&runtime.retry, safety, &runtime_path.join_key("retry"));
        if runtime.timeout_ms == Some(0) {
            runtime_path
                .join_key("timeoutMs")
                .report_error("`timeoutMs` is 0", "write a positive number");
        }
        let is_cacheable = safety.is_read_only() && safety.is_idempotent();
        if runtime.cache_ttl_seconds > 0 && !is_cacheable {
            runtime_path.join_key("cacheTtlSeconds").report_notice(
                "results will not be cached",
                "that needs `read_only` and `idempotent`",
            );
        }
        let template = read_path_template(spec, tool_path)?;
        let api = match spec.api_type {
            ApiType::Mcp => Api::Mcp(McpBinding::from_spec(spec, &template, tool_path)),
            ApiType::Http => {
                check_no_mcp_settings(spec, tool_path);
                let method = match spec.method {
                    Some(Method::Call) if has_input_schema => Method::Post,
                    Some(Method::Call) | None => Method::Get,
                    Some(method) => method,
                };
                let routing = &spec.tool_metadata.routing;
                Api::Http(Mapping::from_spec(method, template, routing, input?, graph, tool_path))
            }
        };
        let default_timeout_ms = match spec.api_type {
            ApiType::Mcp => DEFAULT_MCP_TIMEOUT_MS,
            ApiType::Http => DEFAULT_HTTP_TIMEOUT_MS,
        };
        Some(Backend {
            target: target?,
            api,
            timeout_ms: runtime.timeout_ms.unwrap_or(default_timeout_ms),
            retry,
            cache_ttl_seconds: if is_cacheable { runtime.cache_ttl_seconds } else { 0 },
        })
    }
}

impl McpBinding {
    fn from_spec(
        spec: &ToolSpec,
        template: &PathTemplate,
        tool_path: &DiagnosticPath,
    ) -> McpBinding {
        let mut path = match template.parts.as_slice() {
            [TemplatePart::Literal(text)] => text.clone(),
            _ => {
                tool_path.join_key("path").report_error(
                    "the path of an MCP tool has a placeholder",
                    "write the server's MCP endpoint, such as /mcp",
                );
                String::new()
            }
        };
        if !template.query.is_empty() {
            path = format!("{path}?{}", template.query);
        }
        let endpoint_name = spec.endpoint_name.as_ref().filter(|name| !name.is_empty());
        McpBinding {
            path,
            name: endpoint_name.unwrap_or(&spec.name).clone(),
            protocol: spec.backend_mcp_protocol.unwrap_or_default(),
            session_independent: spec.session_independent.unwrap_or(false),
            credential_mode: spec.backend_credential_mode,
            resource: spec.backend_resource.clone(),
        }
    }
}

fn read_path_template(spec: &ToolSpec, tool_path: &DiagnosticPath) -> Option<PathTemplate> {
    let Some(source) = &spec.path else {
        tool_path.report_error("`path` is missing", "add `path`");
        return None;
    };
    PathTemplate::parse(source)
        .inspect_err(|error| tool_path.join_key("path").report_error(error, error.suggest_fix()))
        .ok()
}

/// Returns the tool's scopes. Each configured string may contain several, separated by whitespace.
fn read_scopes(spec: &ToolSpec, path: &DiagnosticPath) -> Vec<String> {
    let scopes: Vec<String> =
        spec.scopes.0.iter().flat_map(|text| text.split_whitespace()).map(Into::into).collect();
    if let Some(scope) = scopes.iter().find(|scope| !is_valid_scope(scope)) {
        path.report_error(
            format_args!("{scope:?} is not an OAuth scope"),
            "use printable ASCII with no quotes",
        );
    }
    scopes
}

/// Returns the configured `endpoint`, or else `<path>@<lowercase method>`.
fn get_endpoint_key(spec: &ToolSpec) -> String {
    if let Some(key) = &spec.endpoint
        && !key.is_empty()
    {
        return key.clone();
    }
    let default_method = if spec.api_type == ApiType::Mcp { Method::Call } else { Method::Get };
    let method = spec.method.unwrap_or(default_method).as_str().to_ascii_lowercase();
    format!("{}@{method}", spec.path.as_ref().unwrap_or(&spec.name))
}

fn check_name(name: &str, path: &DiagnosticPath) {
    if name.is_empty() {
        path.report_error("`name` is missing", "add `name`");
    } else if !is_valid_name(name) || name.len() > MAX_NAME_LENGTH {
        path.report_error(
            format_args!("{name:?} is not a valid tool name"),
            format_args!("use 1 to {MAX_NAME_LENGTH} of A-Za-z0-9._-"),
        );
    } else if name.contains('.') || name.len() > MAX_PORTABLE_NAME_LENGTH {
        path.report_notice(
            "some model providers reject this name",
            format_args!("use at most {MAX_PORTABLE_NAME_LENGTH} characters, and no dots"),
        );
    }
}

/// Reports each key that belongs under `toolMetadata`, and returns `definition` without those keys,
/// so that they are not also reported as unknown.
fn remove_misplaced_keys<'a>(definition: &'a Value, tool_path: &DiagnosticPath) -> Cow<'a, Value> {
    let mut remaining = Cow::Borrowed(definition);
    for key in METADATA_KEYS {
        if definition.get(key).is_none() {
            continue;
        }
        tool_path.join_key(key).report_error(
            format_args!("`{key}` is not valid at the top level of a tool"),
            "move it under `toolMetadata`",
        );
        if let Value::Object(members) = remaining.to_mut() {
            members.shift_remove(key);
        }
    }
    remaining
}

fn check_no_mcp_settings(spec: &ToolSpec, tool_path: &DiagnosticPath) {
    for (key, is_set) in [
        ("backendMcpProtocol", spec.backend_mcp_protocol.is_some()),
        ("sessionIndependent", spec.session_independent.is_some()),
        ("backendCredentialMode", spec.backend_credential_mode.is_some()),
        ("backendResource", spec.backend_resource.is_some()),
    ] {
        if is_set {
            tool_path.join_key(key).report_error(
                format_args!("`{key}` is only for MCP tools"),
                "set `apiType: mcp`, or remove it; a REST backend's credential goes in `backends`",
            );
        }
    }
}
