//! An HTTP response read as MCP, with assertions on it.

use serde_json::Value;
use std::fmt;
use toolgate_json::Json;
use toolgate_simulator::{BackendRequest, Headers, HttpResponse, Transcript};

/// JSON-RPC error codes, spelled out so that a change to the product's constants fails a test.
#[expect(missing_docs, reason = "each name is the error's name in docs/protocol.md")]
pub mod code {
    pub const PARSE: i64 = -32700;
    pub const INVALID_REQUEST: i64 = -32600;
    pub const UNKNOWN_METHOD: i64 = -32601;
    pub const INVALID_PARAMS: i64 = -32602;
    pub const INTERNAL: i64 = -32603;
    pub const HEADER_MISMATCH: i64 = -32020;
    pub const UNSUPPORTED_VERSION: i64 = -32022;
    pub const DENIED: i64 = -31001;
    pub const OVER_QUOTA: i64 = -31002;
    pub const UNAVAILABLE: i64 = -31003;
}

/// What the client received. Each `expect_` method asserts that the response is of that kind.
pub struct McpResponse {
    /// The HTTP status, or 0 if the filters did not answer.
    pub status: u16,
    /// The HTTP headers.
    pub headers: Headers,
    /// The HTTP body.
    pub body: String,
    /// The JSON-RPC response, or null if there is none.
    pub message: Value,
    /// The notifications and requests that preceded the response.
    pub server_messages: Vec<Value>,
    /// The backend request, callouts, audit record and metrics.
    pub transcript: Transcript,
}

impl McpResponse {
    /// Parses the response in `transcript`, and asserts that each message is JSON with unique keys.
    pub fn new(mut transcript: Transcript) -> McpResponse {
        let HttpResponse { headers, body } = transcript.response.take().unwrap_or_default();
        let body = String::from_utf8(body).unwrap();
        let texts: Vec<&str> = match headers.media_type().as_str() {
            "application/json" => vec![&body],
            "text/event-stream" => {
                body.lines().filter_map(|line| line.strip_prefix("data: ")).collect()
            }
            _ => Vec::new(),
        };
        let mut message = Value::Null;
        let mut server_messages = Vec::new();
        for text in texts {
            assert!(
                Json::parse_unique_keys(text, 256).is_ok(),
                "invalid JSON or a duplicate key: {text}"
            );
            // A number beyond the range of a double does not parse. Tests of those read `body`.
            let parsed: Value = serde_json::from_str(text).unwrap_or_default();
            if parsed.get("method").is_some() {
                server_messages.push(parsed);
            } else {
                message = parsed;
            }
        }
        McpResponse {
            status: headers.status(),
            headers,
            body,
            message,
            server_messages,
            transcript,
        }
    }

    /// The headers and the body, for assertions on what the client must not receive.
    pub fn get_raw_text(&self) -> String {
        format!("{}\n{}", String::from_utf8_lossy(&self.headers.encode()), self.body)
    }

    /// Whether this is a tool result without `isError`.
    pub fn is_success(&self) -> bool {
        let result = &self.message["result"];
        self.status == 200 && result["content"].is_array() && result["isError"] != true
    }

    /// The JSON-RPC result.
    #[track_caller]
    pub fn expect_result(&self) -> &Value {
        assert!(self.status == 200 && self.message["result"].is_object(), "{self:?}");
        &self.message["result"]
    }

    /// The names in a `tools/list` result.
    #[track_caller]
    pub fn expect_tool_names(&self) -> Vec<&str> {
        let tools = self.expect_result()["tools"].as_array().unwrap();
        tools.iter().map(|tool| tool["name"].as_str().unwrap()).collect()
    }

    /// The content blocks of a successful call.
    #[track_caller]
    pub fn expect_content(&self) -> &[Value] {
        assert!(self.is_success(), "{self:?}");
        self.message["result"]["content"].as_array().unwrap()
    }

    /// The one text block of a successful call.
    #[track_caller]
    pub fn expect_text(&self) -> &str {
        let [block] = self.expect_content() else { panic!("expected one block: {self:?}") };
        assert_eq!(block["type"], "text");
        block["text"].as_str().unwrap()
    }

    /// The `structuredContent` of a successful call, which its text block must repeat.
    #[track_caller]
    pub fn expect_structured(&self) -> &Value {
        let from_text: Value = serde_json::from_str(self.expect_text()).unwrap();
        let structured = &self.message["result"]["structuredContent"];
        assert_eq!(*structured, from_text);
        structured
    }

    /// The text of an `isError` result whose audit record has `reason`.
    #[track_caller]
    pub fn expect_failure(&self, reason: &str) -> &str {
        let result = self.expect_result();
        assert!(result["isError"] == true && result.get("structuredContent").is_none(), "{self:?}");
        assert_eq!(self.transcript.audit["reason"], reason, "{self:?}");
        result["content"][0]["text"].as_str().unwrap()
    }

    /// The message of a JSON-RPC error with this HTTP status, code and reason.
    #[track_caller]
    pub fn expect_error(&self, status: u16, code: i64, reason: &str) -> &str {
        let error = &self.message["error"];
        let actual = (self.status, error["code"].as_i64(), error["data"]["reason"].as_str());
        assert_eq!(actual, (status, Some(code), Some(reason)), "{self:?}");
        error["message"].as_str().unwrap()
    }

    /// The request that a successful call sent through Envoy's router.
    #[track_caller]
    pub fn expect_backend_request(&self) -> &BackendRequest {
        assert!(self.is_success(), "{self:?}");
        self.transcript.backend_request.as_ref().expect("the call reached no backend")
    }

    /// The message of a JSON-RPC error for a request that reached no backend.
    #[track_caller]
    pub fn expect_rejection(&self, status: u16, code: i64, reason: &str) -> &str {
        self.assert_not_sent();
        self.expect_error(status, code, reason)
    }

    /// The text of the `invalid_arguments` result of a call that reached no backend.
    #[track_caller]
    pub fn expect_invalid_arguments(&self) -> &str {
        self.assert_not_sent();
        self.expect_failure("invalid_arguments")
    }

    /// The rows of a successful call whose backend answered with an array.
    #[track_caller]
    pub fn expect_rows(&self) -> &Value {
        let structured = self.expect_structured();
        assert!(structured.as_object().unwrap().keys().eq(["items"]), "{self:?}");
        &structured["items"]
    }

    /// Asserts that the call reached its backend if `is_allowed`, or else that a rule denied it.
    #[track_caller]
    pub fn assert_rule_decision(&self, is_allowed: bool) {
        if is_allowed {
            self.expect_backend_request();
        } else {
            self.assert_denied("rule_denied");
        }
    }

    /// Asserts that a response filter could not process the result, and withheld it.
    #[track_caller]
    pub fn assert_filter_failed(&self) {
        assert_eq!(self.expect_failure("filter_failed"), "Access control response filter failed");
    }

    /// Asserts that a response filter withheld the result because the caller may not see it.
    #[track_caller]
    pub fn assert_filter_denied(&self) {
        assert_eq!(self.expect_failure("filter_denied"), "Access denied by response filter");
    }

    /// Asserts a policy denial with `reason`, and that nothing was sent to a backend.
    #[track_caller]
    pub fn assert_denied(&self, reason: &str) {
        self.expect_error(200, code::DENIED, reason);
        self.assert_not_sent();
    }

    /// Asserts that the request caused no backend request and no callout.
    #[track_caller]
    pub fn assert_not_sent(&self) {
        let Transcript { backend_request, callouts, .. } = &self.transcript;
        assert!(
            backend_request.is_none() && callouts.is_empty(),
            "{backend_request:?} {callouts:?}"
        );
    }
}

impl fmt::Debug for McpResponse {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "<{} {:.600}>", self.status, self.body)
    }
}
