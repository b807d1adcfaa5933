//! A client's request, as the mcp stage parsed it and as the policy stage authorized it.

use crate::http::HttpRequest;
use crate::outcome::ToolFingerprints;
use crate::revision::Revision;
use crate::session::Session;
use serde::{Deserialize, Serialize};

/// What one filter passes to the next in the request phase.
#[derive(Debug, Serialize, Deserialize)]
pub enum Handoff {
    /// From the mcp filter to the policy filter.
    Parsed(Box<Call>),
    /// From the policy filter to the router filter.
    Authorized(Box<AuthorizedCall>),
}

/// A parsed request that has not been authorized. Its JSON fields are valid and repeat no key.
#[derive(Debug, Serialize, Deserialize)]
pub struct Call {
    /// The name of the profile that serves the request.
    pub profile: String,
    /// The client's revision of MCP.
    pub revision: Revision,
    /// A legacy client's `Mcp-Session-Id`.
    pub session_id: Option<String>,
    /// What the client asks for.
    pub operation: Operation,
}

/// A kind of catalog item.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ItemKind {
    /// An entry of `mcp-router.tools`.
    Tool,
}

/// What a client asks for.
#[derive(Debug, Serialize, Deserialize)]
pub enum Operation {
    /// The mcp stage has the response, and needs only to know that the caller is authenticated.
    LocalResponse,
    /// The OAuth protected-resource metadata.
    ResourceMetadata,
    /// The catalog items of one kind that the caller may see.
    List(ItemKind),
    /// A `tools/call`.
    CallTool(ToolCall),
    /// A legacy client's message about its session.
    Session(SessionOperation),
}

/// A legacy client's message about its session.
#[derive(Debug, Serialize, Deserialize)]
pub enum SessionOperation {
    /// Opens a session.
    Initialize {
        /// The client capabilities that can be relayed, as JSON.
        capabilities: String,
    },
    /// Ends the session.
    Close,
    /// Cancels a call in progress.
    Cancel {
        /// The call's JSON-RPC id, as JSON.
        request_id: String,
    },
    /// Answers a request that a backend sent during a call.
    ClientResponse {
        /// The id under which the gateway relayed that request.
        id: String,
        /// `result` or `error`.
        member_name: String,
        /// The value of that member, as JSON.
        member_json: String,
    },
}

/// The parameters of a `tools/call`.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct ToolCall {
    /// The tool's name.
    pub name: String,
    /// The tool's fingerprint in the mcp stage's config. `None` if that has no such tool.
    pub fingerprint: Option<u64>,
    /// The mcp stage has an error for this call, which it sends only if the caller may use the tool.
    pub has_validation_error: bool,
    /// A JSON object, as the client sent it.
    pub arguments: String,
    /// The arguments after masking and integer normalization, if that changed them.
    pub rewritten_arguments: Option<String>,
    /// The request's id, as JSON.
    pub id: String,
    /// The request's `_meta`, as JSON.
    pub meta: Option<String>,
    /// The request's `inputResponses`, as JSON.
    pub input_responses: Option<String>,
    /// The request's `requestState`.
    pub request_state: Option<String>,
}

impl ToolCall {
    /// The arguments that may leave the gateway.
    pub fn outbound_arguments(&self) -> &str {
        self.rewritten_arguments.as_deref().unwrap_or(&self.arguments)
    }
}

/// A request that the policy stage has authorized.
#[derive(Debug, Serialize, Deserialize)]
pub struct AuthorizedCall {
    /// The name of the profile that serves the request.
    pub profile: String,
    /// The client's revision of MCP.
    pub revision: Revision,
    /// The caller, and what policy requires of the response.
    pub authorization: AuthorizationContext,
    /// What the router stage is to do.
    pub operation: AuthorizedOperation,
}

/// The operations that need a backend.
#[derive(Debug, Serialize, Deserialize)]
pub enum AuthorizedOperation {
    /// A `tools/call`.
    CallTool {
        /// The call's parameters.
        call: Box<ToolCall>,
        /// For a REST tool, the exact request that was authorized.
        request: Option<HttpRequest>,
    },
    /// A legacy client's message about its session.
    Session {
        /// The message.
        operation: SessionOperation,
        /// For `initialize`, the tools that the caller may use. Only their backends get a handshake.
        authorized_tools: ToolFingerprints,
    },
}

/// What the policy stage established about a request.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct AuthorizationContext {
    /// Identifies the caller uniquely. Empty for an anonymous caller.
    pub principal: String,
    /// The caller's name, as an operator would write it.
    pub subject: String,
    /// The ids that backends receive as headers.
    pub identity: Identity,
    /// The `aud` of the caller's verified token.
    pub audiences: Vec<String>,
    /// The caller's verified session.
    pub session: Option<Session>,
    /// The policy stage must see the backend's content before the client does.
    pub requires_response_policy: bool,
    /// The policy stage would drop a backend's request for input, so none should be invited.
    pub blocks_input_requests: bool,
}

/// Ids from verified claims.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Identity {
    /// Sent as `x-user-id`.
    pub user: Option<String>,
    /// Sent as `x-host-id`.
    pub host: Option<String>,
    /// Sent as `x-tenant-id`.
    pub tenant: Option<String>,
}

impl Identity {
    /// The headers of the user, the host and the tenant.
    pub const HEADER_NAMES: [&str; 3] = ["x-user-id", "x-host-id", "x-tenant-id"];

    /// Iterates over the name and value of each header that is present.
    pub fn iter_headers(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let headers = Self::HEADER_NAMES.into_iter().zip([&self.user, &self.host, &self.tenant]);
        headers.filter_map(|(name, value)| Some((name, value.as_deref()?)))
    }
}
