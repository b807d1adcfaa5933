//! Everything that one request caused.

use crate::backend::BackendRequest;
use serde_json::Value;
use toolgate_protocol::HttpResponse;

/// The observable effects of one request.
#[derive(Debug, Default)]
pub struct Transcript {
    /// The response to the client. `None` if the request is not for an MCP endpoint, or the client
    /// disconnected before the response began.
    pub response: Option<HttpResponse>,
    /// Whether the filters read the request's body.
    pub is_body_read: bool,
    /// The call that went through Envoy's router.
    pub backend_request: Option<BackendRequest>,
    /// The callouts, in the order in which they were sent.
    pub callouts: Vec<BackendRequest>,
    /// The audit record, as a JSON object.
    pub audit: Value,
    /// Each metric's name, with its labels as Envoy receives them, and the recorded value.
    pub metrics: Vec<(String, u64)>,
    /// The filter state that Envoy's tracer reads, by name.
    pub span: Vec<(&'static str, String)>,
    /// Each decision's topic and description, as `toolgate explain` prints them.
    pub explanation: Vec<(&'static str, String)>,
}
