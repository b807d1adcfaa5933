//! Text and data that a backend wrote.
//!
//! All of it travels inside a [`BackendContent`]. Creating one removes the backend's credential,
//! and [`BackendContent::release`] is the only function that hands the content to the code that
//! writes to a client. A new channel from backends to clients therefore cannot skip either the
//! redaction or the response policy.

use crate::error::{Failure, RpcError};
use crate::redaction::Redactor;
use serde::{Deserialize, Serialize};
use std::ops::Range;
use toolgate_json::{Json, decode_utf8};

/// Content from a backend, with its credential removed.
#[derive(Debug, Serialize, Deserialize)]
pub struct BackendContent<T> {
    content: T,
    is_policy_pending: bool,
}

/// Content from which secrets can be removed.
pub trait Redact {
    /// Replaces the secrets of `redactor` in every field that a backend wrote.
    fn redact(&mut self, redactor: &Redactor);
}

impl<T: Redact> BackendContent<T> {
    /// Redacts `content`. If `requires_policy` is true, it cannot be released until
    /// [`BackendContent::apply_policy`] has run.
    pub fn new(mut content: T, redactor: &Redactor, requires_policy: bool) -> Self {
        if !redactor.is_empty() {
            content.redact(redactor);
        }
        BackendContent { content, is_policy_pending: requires_policy }
    }

    /// Prepares cached content for another call, which has its own `requires_policy`.
    pub fn reuse_for_call(self, requires_policy: bool) -> Self {
        BackendContent { is_policy_pending: requires_policy, ..self }
    }

    /// Replaces the content with what `policy` makes of it.
    pub fn apply_policy<E>(self, policy: impl FnOnce(T) -> Result<T, E>) -> Result<Self, E> {
        Ok(BackendContent { content: policy(self.content)?, is_policy_pending: false })
    }

    /// Returns the content for the client, or `None` if the policy stage should have seen it and
    /// has not.
    pub fn release(self) -> Option<T> {
        if self.is_policy_pending { None } else { Some(self.content) }
    }
}

/// A backend's final answer to a call.
#[derive(Debug, Serialize, Deserialize)]
pub enum Content {
    /// A REST backend's successful response.
    Payload(Payload),
    /// An MCP backend's result.
    Result(ToolResult),
    /// An MCP backend's request for input.
    InputRequired(InputRequired),
    /// A failure that the backend explained.
    Failure {
        /// The gateway's description.
        failure: Failure,
        /// The backend's explanation.
        detail: String,
    },
    /// A JSON-RPC error that the client can act on.
    Error {
        /// The error, whose message and data come from the backend.
        error: RpcError,
        /// What the client gets if policy withholds the error.
        fallback: Failure,
    },
}

impl Redact for Content {
    fn redact(&mut self, redactor: &Redactor) {
        match self {
            Content::Payload(payload) => {
                redactor.redact_body(&mut payload.bytes);
                redactor.redact_text(&mut payload.media_type);
                redactor.redact_text(&mut payload.shown_headers);
            }
            Content::Result(result) => result.redact(redactor),
            Content::InputRequired(InputRequired { requests, state }) => {
                if let Some(requests) = requests {
                    redactor.redact_json(requests);
                }
                if let Some(state) = state {
                    redactor.redact_text(state);
                }
            }
            Content::Failure { failure: _, detail } => redactor.redact_text(detail),
            Content::Error { error, fallback: _ } => {
                redactor.redact_text(&mut error.message);
                for (_, json) in &mut error.data {
                    redactor.redact_json(json);
                }
            }
        }
    }
}

/// A JSON-RPC notification or request that a backend sends before its result.
#[derive(Debug, Serialize, Deserialize)]
pub struct ServerMessage {
    /// The method, which is one of those that the gateway relays.
    pub method: String,
    /// For a request, the id that the gateway issued for it.
    pub id: Option<String>,
    /// The parameters, as JSON.
    pub params: Option<String>,
}

impl Redact for ServerMessage {
    fn redact(&mut self, redactor: &Redactor) {
        if let Some(params) = &mut self.params {
            redactor.redact_json(params);
        }
    }
}

/// A REST backend's successful response: decompressed, and in UTF-8 if it declared a charset.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Payload {
    /// The content type in lower case and without parameters. May be empty.
    pub media_type: String,
    /// The body.
    #[serde(with = "serde_bytes")]
    pub bytes: Vec<u8>,
    /// Lines of `name: value` for the model. May be empty.
    pub shown_headers: String,
    /// The body is known to be one JSON object or array.
    pub is_valid_json: bool,
    /// Only the end of the connection marked the end of the body, so it may be truncated.
    pub is_unframed: bool,
    /// The body is a sandbox mock.
    pub is_mock: bool,
}

impl Payload {
    /// The body without a byte order mark, if it is UTF-8.
    pub fn text(&self) -> Option<&str> {
        decode_utf8(&self.bytes).map(|text| text.strip_prefix('\u{feff}').unwrap_or(text))
    }

    /// Whether `media_type` declares JSON.
    pub fn is_json_type(media_type: &str) -> bool {
        media_type.ends_with("/json") || media_type.ends_with("+json")
    }

    /// Whether `media_type` declares text of any kind.
    pub fn is_text_type(media_type: &str) -> bool {
        let suffixes = ["json", "xml", "yaml", "javascript", "urlencoded", "graphql", "csv"];
        media_type.starts_with("text/")
            || suffixes.iter().any(|suffix| media_type.ends_with(suffix))
    }
}

/// An MCP backend's result, as byte ranges of the message that carried it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ToolResult {
    /// The JSON-RPC message. Only the ranges below are sent to the client.
    #[serde(with = "serde_bytes")]
    pub message: Vec<u8>,
    /// The range of `content`.
    pub content: Range<usize>,
    /// The range of `structuredContent`.
    pub structured: Option<Range<usize>>,
    /// The range of `_meta`.
    pub meta: Option<Range<usize>>,
    /// The result's `isError`.
    pub is_error: bool,
}

impl ToolResult {
    /// The JSON value in `range`.
    pub fn get_json(&self, range: &Range<usize>) -> Json<'_> {
        Json::new_unchecked(self.message.get(range.clone()).and_then(decode_utf8).unwrap_or("null"))
    }

    fn redact(&mut self, redactor: &Redactor) {
        if !redactor.may_match(&self.message) {
            return;
        }
        let mut message = Vec::with_capacity(self.message.len());
        let mut append_redacted = |range: &Range<usize>| {
            let mut json = self.get_json(range).as_str().to_owned();
            redactor.redact_json(&mut json);
            message.extend_from_slice(json.as_bytes());
            message.len() - json.len()..message.len()
        };
        let content = append_redacted(&self.content);
        let structured = self.structured.as_ref().map(&mut append_redacted);
        let meta = self.meta.as_ref().map(&mut append_redacted);
        *self = ToolResult { message, content, structured, meta, is_error: self.is_error };
    }
}

/// An `input_required` result.
#[derive(Debug, Serialize, Deserialize)]
pub struct InputRequired {
    /// The `inputRequests`, as JSON.
    pub requests: Option<String>,
    /// The `requestState`.
    pub state: Option<String>,
}
