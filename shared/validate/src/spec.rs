//! The serde types of a tool definition, before validation. Their doc comments become the
//! descriptions in `docs/config.schema.json`.

mod metadata;
mod parameter;

pub use metadata::*;
pub use parameter::*;

use crate::read::{Deferred, OneOrMany};
use alloc::string::String;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

/// The definition of one tool.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename = "$allow_informational_keys", rename_all = "camelCase", default)]
#[schemars(rename = "Tool")]
pub struct ToolSpec {
    /// A unique name: 1 to 128 characters of `A-Za-z0-9._-`.
    pub name: String,
    /// The tool's name at an MCP backend. Defaults to `name`.
    pub endpoint_name: Option<String>,
    /// A display name.
    pub title: Option<String>,
    /// The description that the model receives.
    pub description: String,
    /// The backend's protocol. Defaults to `http`.
    pub api_type: ApiType,
    /// A key of `backends`. This or `targetHost` is required.
    pub service_id: Option<String>,
    /// Selects the backend `serviceId|envTag`.
    pub env_tag: Option<String>,
    /// Must match the scheme of the backend's URL.
    pub protocol: Option<Scheme>,
    /// An absolute base URL, used instead of a `backends` entry.
    pub target_host: Option<String>,
    /// The request path. It starts with `/`, and may contain `{placeholders}` and a fixed query.
    pub path: Option<String>,
    /// The HTTP method. Defaults to GET.
    #[serde(alias = "apiMethod")]
    pub method: Option<Method>,
    /// The key of the tool's entry in `rule.endpointRules`. Defaults to `<path>@<lowercase
    /// method>`.
    pub endpoint: Option<String>,
    /// A stable identifier for audit records and feedback.
    pub endpoint_id: Option<String>,
    /// OAuth scopes that the caller's token must all have.
    pub scopes: OneOrMany,
    /// JSON Schema of the arguments; its root is `type: object`.
    pub input_schema: Deferred<Value>,
    /// JSON Schema of `structuredContent`.
    pub output_schema: Deferred<Value>,
    /// The MCP protocol versions that the backend implements. Defaults to `legacy`.
    pub backend_mcp_protocol: Option<BackendProtocol>,
    /// The MCP backend keeps no session state that a client relies on between calls.
    pub session_independent: Option<bool>,
    /// How the gateway authenticates to the MCP backend.
    pub backend_credential_mode: Option<CredentialMode>,
    /// The resource that a token for the backend names as its audience.
    pub backend_resource: Option<String>,
    /// The component that executes the tool. Defaults to `gateway`.
    pub execution_placement: Placement,
    /// Required for `executionPlacement: workflow`.
    pub workflow_binding: Option<Value>,
    /// Argument mapping, safety flags, runtime limits and search hints.
    pub tool_metadata: Metadata,
    /// An alternative key for `toolMetadata.safety.read_only`, which API portals use.
    pub read_only: Option<bool>,
    /// An alternative key for `toolMetadata.safety.destructive`, which API portals use.
    pub destructive: Option<bool>,
    /// An alternative key for `toolMetadata.routing.sensitivityTier`, which API portals use.
    pub sensitivity_tier: Option<Tier>,
    /// Informational.
    pub product_id: Deferred<Value>,
    /// Informational.
    pub routing_domain: Deferred<Value>,
    /// Informational.
    pub semantic_namespace: Deferred<Value>,
    /// Informational.
    pub source_protocol: Deferred<Value>,
    /// Informational.
    pub semantic_weight: Deferred<Value>,
}

/// The protocol of a tool's backend.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ApiType {
    /// A REST API.
    #[default]
    #[serde(alias = "rest", alias = "openapi")]
    Http,
    /// An MCP server.
    Mcp,
}

/// A URL scheme.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Scheme {
    /// Plaintext HTTP.
    Http,
    /// HTTP over TLS.
    Https,
}

impl Scheme {
    /// Returns the scheme as it appears in a URL.
    pub fn as_str(self) -> &'static str {
        match self {
            Scheme::Http => "http",
            Scheme::Https => "https",
        }
    }
}

/// The HTTP method of a tool's requests.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
pub enum Method {
    /// HTTP GET.
    Get,
    /// HTTP POST.
    Post,
    /// HTTP PUT.
    Put,
    /// HTTP PATCH.
    Patch,
    /// HTTP DELETE.
    Delete,
    /// HTTP HEAD.
    Head,
    /// HTTP OPTIONS.
    Options,
    /// POST if the tool has an `inputSchema`, else GET.
    Call,
}

impl Method {
    /// Returns the method's name in uppercase.
    pub fn as_str(self) -> &'static str {
        match self {
            Method::Get => "GET",
            Method::Post => "POST",
            Method::Put => "PUT",
            Method::Patch => "PATCH",
            Method::Delete => "DELETE",
            Method::Head => "HEAD",
            Method::Options => "OPTIONS",
            Method::Call => "CALL",
        }
    }

    /// Returns true if a request with this method may have a body.
    pub fn allows_body(self) -> bool {
        !matches!(self, Method::Get | Method::Head)
    }
}

/// The MCP protocol versions that a backend implements.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum BackendProtocol {
    /// The session-based versions up to 2025-11-25, which start with `initialize`.
    #[default]
    Legacy,
    /// The stateless version 2026-07-28.
    Stateless,
}

/// How the gateway authenticates to a backend.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum CredentialMode {
    /// No credential.
    #[serde(alias = "caller-compat")]
    Anonymous,
    /// A secret from the proxy's environment.
    Static,
    /// The gateway's own token, by OAuth client credentials.
    Service,
    /// A token exchanged for the caller's (RFC 8693).
    Exchange,
    /// The caller's own token, if its audience includes the backend.
    Caller,
}

/// The component that executes a tool. The gateway lists and executes only `gateway` tools.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Placement {
    /// The gateway sends the call to a backend.
    #[default]
    #[serde(alias = "backend")]
    Gateway,
    /// An agent's runner executes the tool.
    Runner,
    /// A workflow service executes the tool.
    Workflow,
    /// A dedicated service outside the gateway executes the tool.
    FixedService,
}
