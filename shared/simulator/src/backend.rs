//! What a simulated backend receives and what it answers.

use serde_json::Value;
use toolgate_config::headers::{CLUSTER_HEADER, HOST_HEADER};
use toolgate_protocol::Headers;

/// Answers each routed request and each callout.
pub type BackendScript<'a> = &'a mut dyn FnMut(&BackendRequest) -> BackendResponse;

/// A request that the filters sent.
#[derive(Clone, Debug)]
pub struct BackendRequest {
    /// The Envoy cluster that receives the request.
    pub cluster: String,
    /// The `Host` that the backend receives.
    pub authority: String,
    /// The headers as the filters set them, including those that Envoy consumes.
    pub headers: Headers,
    /// The body.
    pub body: Vec<u8>,
    /// True for a callout, and false for a call that goes through Envoy's router.
    pub is_callout: bool,
}

impl BackendRequest {
    pub(crate) fn from_dispatch(headers: Headers, body: Vec<u8>) -> BackendRequest {
        let cluster = headers.get(CLUSTER_HEADER).unwrap_or_default().into();
        let authority = headers.get(HOST_HEADER).unwrap_or_default().into();
        BackendRequest { cluster, authority, headers, body, is_callout: false }
    }

    pub(crate) fn from_callout(cluster: String, headers: Headers, body: Vec<u8>) -> BackendRequest {
        let authority = headers.get(":authority").unwrap_or_default().into();
        BackendRequest { cluster, authority, headers, body, is_callout: true }
    }

    /// The HTTP method.
    pub fn method(&self) -> &str {
        self.headers.get(":method").unwrap_or_default()
    }

    /// The path with its query.
    pub fn target(&self) -> &str {
        self.headers.get(":path").unwrap_or_default()
    }

    /// Parses the body as JSON. Returns null if it is not JSON.
    pub fn parse_json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }
}

/// A scripted response.
#[derive(Clone, Debug)]
pub struct BackendResponse {
    /// The headers, `:status` included.
    pub headers: Headers,
    /// The body, in the chunks that the filters receive.
    pub chunks: Vec<Vec<u8>>,
    /// Envoy's `response.code_details`: `via_upstream` unless Envoy generated the response.
    pub details: String,
}

impl BackendResponse {
    /// A response with a `content-length` and no `content-type`.
    pub fn new(status: u16, body: impl Into<Vec<u8>>) -> BackendResponse {
        let body = body.into();
        let length = body.len().to_string();
        Self::unframed(status, vec![body]).with_header("content-length", &length)
    }

    /// A response with a `content-length` and a `content-type`.
    pub fn from_content(
        status: u16,
        content_type: &str,
        body: impl Into<Vec<u8>>,
    ) -> BackendResponse {
        Self::new(status, body).with_header("content-type", content_type)
    }

    /// A 200 response with a JSON body.
    pub fn json(value: &Value) -> BackendResponse {
        Self::from_content(200, "application/json", value.to_string())
    }

    /// A response with `transfer-encoding: chunked`.
    pub fn chunked(status: u16, chunks: Vec<Vec<u8>>) -> BackendResponse {
        Self::unframed(status, chunks).with_header("transfer-encoding", "chunked")
    }

    /// A 200 event stream with one event for each message.
    pub fn from_events(messages: &[Value]) -> BackendResponse {
        let chunks = messages.iter().map(|message| format!("data: {message}\n\n").into_bytes());
        Self::chunked(200, chunks.collect()).with_header("content-type", Headers::EVENT_STREAM)
    }

    /// A response whose body ends only when the connection closes.
    pub fn unframed(status: u16, mut chunks: Vec<Vec<u8>>) -> BackendResponse {
        chunks.retain(|chunk| !chunk.is_empty());
        let headers = Headers::from_iter([(":status", status.to_string().as_str())]);
        BackendResponse { headers, chunks, details: "via_upstream".into() }
    }

    /// A response that Envoy generates, such as 504 with the details `response_timeout`.
    pub fn from_envoy(status: u16, details: &str) -> BackendResponse {
        BackendResponse { details: details.into(), ..Self::new(status, details) }
    }

    /// Appends a header. `name` must be in lower case.
    pub fn with_header(mut self, name: &str, value: &str) -> BackendResponse {
        self.headers.push(name, value);
        self
    }
}
