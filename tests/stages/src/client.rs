//! An MCP client for every revision, which will send anything.

use crate::config::{AUDIENCE, ISSUER, merge};
use crate::gateway::Gateway;
use crate::message_schema::assert_valid_message;
use crate::response::McpResponse;
use crate::revisions::MODERN;
use serde_json::{Value, json};
use std::cell::Cell;
use toolgate_simulator::{BackendResponse, ClientRequest, Headers};

/// A client of one gateway.
#[derive(Clone)]
pub struct Client<'a> {
    gateway: &'a Gateway,
    /// The MCP revision that it speaks.
    pub version: &'static str,
    /// The verified claims of its token. `None` sends no token.
    pub claims: Option<Value>,
    /// The capabilities that it declares.
    pub capabilities: Value,
    /// The `Mcp-Session-Id` that it sends.
    pub session_id: Option<String>,
    header_overrides: Vec<(String, Option<Vec<u8>>)>,
    next_id: Cell<u64>,
}

impl Gateway {
    /// A 2026-07-28 client with no token.
    pub fn create_client(&self) -> Client<'_> {
        Client {
            gateway: self,
            version: MODERN,
            claims: None,
            capabilities: json!({}),
            session_id: None,
            header_overrides: Vec::new(),
            next_id: Cell::new(1),
        }
    }

    /// A 2026-07-28 client with a valid token for `alice`, with `claims` merged in.
    pub fn create_caller(&self, claims: Value) -> Client<'_> {
        let expires_at = self.simulator().now_ms() / 1000 + 365 * 24 * 3600;
        let defaults = json!({"iss": ISSUER, "aud": AUDIENCE, "sub": "alice", "exp": expires_at});
        Client { claims: Some(merge(defaults, claims)), ..self.create_client() }
    }
}

impl Client<'_> {
    /// Returns a copy that speaks `version`.
    pub fn with_version(&self, version: &'static str) -> Self {
        Client { version, ..self.clone() }
    }

    /// Returns a copy that declares `capabilities`.
    pub fn with_capabilities(&self, capabilities: Value) -> Self {
        Client { capabilities, ..self.clone() }
    }

    /// Returns a copy that sends this header in place of its default. Pseudo-headers work too.
    /// A second call with the same `name` repeats the header.
    pub fn with_header(&self, name: &str, value: impl AsRef<[u8]>) -> Self {
        let mut client = self.clone();
        client.header_overrides.push((name.into(), Some(value.as_ref().into())));
        client
    }

    /// Returns a copy that omits one of its default headers.
    pub fn without_header(&self, name: &str) -> Self {
        let mut client = self.clone();
        client.header_overrides.push((name.into(), None));
        client
    }

    /// A JSON-RPC request with the next id. Null `params` are omitted where the revision allows.
    pub fn build_message(&self, method: &str, mut params: Value) -> Value {
        if self.version == MODERN {
            let meta = json!({"_meta": {
                "io.modelcontextprotocol/protocolVersion": MODERN,
                "io.modelcontextprotocol/clientCapabilities": self.capabilities,
            }});
            params = if params.is_null() { meta } else { merge(meta, params) };
        }
        let id = self.next_id.replace(self.next_id.get() + 1);
        let mut message = json!({"jsonrpc": "2.0", "id": id, "method": method});
        if !params.is_null() {
            message["params"] = params;
        }
        message
    }

    /// The HTTP request that carries `message`.
    pub fn build_request(&self, message: &Value) -> ClientRequest {
        let method = message["method"].as_str();
        let is_modern = self.version == MODERN;
        let sends_version =
            is_modern || (method != Some("initialize") && self.version >= "2025-06-18");
        let tool_name = message["params"]["name"].as_str().filter(|_| method == Some("tools/call"));
        let defaults = [
            (":method", Some("POST")),
            (":path", Some("/mcp")),
            (":authority", Some("gateway.test")),
            (":scheme", Some("http")),
            ("content-type", Some("application/json")),
            ("accept", Some("application/json, text/event-stream")),
            ("authorization", self.claims.as_ref().map(|_| "Bearer caller-token")),
            ("mcp-protocol-version", sends_version.then_some(self.version)),
            ("mcp-method", method.filter(|_| is_modern)),
            ("mcp-name", tool_name.filter(|_| is_modern)),
            ("mcp-session-id", self.session_id.as_deref()),
        ];
        let mut headers = Headers::default();
        for (name, value) in defaults {
            let is_overridden = self.header_overrides.iter().any(|(other, _)| other == name);
            if let Some(value) = value
                && !is_overridden
            {
                headers.push(name, value);
            }
        }
        for (name, value) in &self.header_overrides {
            if let Some(value) = value {
                headers.push(name, value);
            }
        }
        ClientRequest {
            headers,
            body: message.to_string().into(),
            claims: self.claims.as_ref().and_then(Value::as_object).cloned(),
            ..ClientRequest::default()
        }
    }

    /// The HTTP request for a `tools/call` with these `params`.
    pub fn build_call(&self, params: Value) -> ClientRequest {
        self.build_request(&self.build_message("tools/call", params))
    }

    /// Sends a request to its end, and asserts that the response is valid in the client's revision.
    pub fn send_request(&self, request: ClientRequest) -> McpResponse {
        // `serde_json` rejects some valid calls, such as one with a number beyond a double's range.
        let message: Value =
            serde_json::from_slice(&request.body).unwrap_or(json!({"method": "tools/call"}));
        let backend = &self.gateway.backend;
        let transcript =
            self.gateway.simulator().send(request, &mut |request| backend.handle_request(request));
        let response = McpResponse::new(transcript);
        if response.message.get("jsonrpc").is_some() {
            let method = message["method"].as_str().unwrap_or_default();
            assert_valid_message(&response.message, method, self.version);
        }
        response
    }

    /// Posts `body` as it is, with the headers of a call to the tool `name`.
    pub fn post_body(&self, name: &str, body: impl Into<Vec<u8>>) -> McpResponse {
        let request = self.build_call(json!({"name": name}));
        self.send_request(ClientRequest { body: body.into(), ..request })
    }

    /// Sends a request that has no body.
    pub fn send_bodiless_request(&self, method: &str, path: &str) -> McpResponse {
        let client = self.with_header(":method", method).with_header(":path", path);
        let request = client.without_header("content-type").build_request(&Value::Null);
        self.send_request(ClientRequest { body: Vec::new(), ..request })
    }

    /// Posts `message`, and asserts that a result has its id.
    #[track_caller]
    pub fn post_message(&self, message: &Value) -> McpResponse {
        let response = self.send_request(self.build_request(message));
        if response.message.get("result").is_some() {
            assert_eq!(response.message["id"], message["id"]);
        }
        response
    }

    /// Sends a JSON-RPC request.
    #[track_caller]
    pub fn call_method(&self, method: &str, params: Value) -> McpResponse {
        self.post_message(&self.build_message(method, params))
    }

    /// Sends a JSON-RPC notification.
    pub fn send_notification(&self, method: &str, params: Value) -> McpResponse {
        let mut message = self.build_message(method, params);
        message.as_object_mut().unwrap().shift_remove("id");
        self.post_message(&message)
    }

    /// Sends `initialize`, and keeps the session id if the gateway issues one.
    pub fn initialize(&mut self) -> McpResponse {
        let client_info = json!({"name": "toolgate-tests", "version": "1"});
        let params = json!({
            "protocolVersion": self.version,
            "capabilities": self.capabilities,
            "clientInfo": client_info,
        });
        let response = self.call_method("initialize", params);
        self.session_id = response.headers.get("mcp-session-id").map(String::from);
        response
    }

    /// Calls a tool.
    #[track_caller]
    pub fn call_tool(&self, name: &str, arguments: Value) -> McpResponse {
        self.call_method("tools/call", json!({"name": name, "arguments": arguments}))
    }

    /// Calls a tool with no arguments, after setting the backend's response to this JSON text.
    #[track_caller]
    pub fn call_tool_returning(&self, name: &str, body: impl Into<Vec<u8>>) -> McpResponse {
        self.gateway.backend.set_response(BackendResponse::from_content(
            200,
            "application/json",
            body,
        ));
        self.call_tool(name, json!({}))
    }

    /// Calls a tool with `arguments` sent exactly as written.
    pub fn call_tool_with_text(&self, name: &str, arguments: &str) -> McpResponse {
        let mut request = self.build_call(json!({"name": name, "arguments": "<arguments>"}));
        request.body =
            String::from_utf8(request.body).unwrap().replace("\"<arguments>\"", arguments).into();
        self.send_request(request)
    }

    /// Returns the entries on the first page of `tools/list`.
    #[track_caller]
    pub fn list_tools(&self) -> Vec<Value> {
        self.call_method("tools/list", Value::Null).expect_result()["tools"]
            .as_array()
            .unwrap()
            .clone()
    }

    /// Returns the entry of the tool `name` on the first page of `tools/list`.
    #[track_caller]
    pub fn get_listed_tool(&self, name: &str) -> Value {
        self.list_tools().into_iter().find(|tool| tool["name"] == name).expect(name)
    }

    /// Whether the tool `name` is on the first page of `tools/list`.
    #[track_caller]
    pub fn is_tool_listed(&self, name: &str) -> bool {
        self.list_tools().iter().any(|tool| tool["name"] == name)
    }

    /// Returns the names on the first page of `tools/list`.
    #[track_caller]
    pub fn list_tool_names(&self) -> Vec<String> {
        self.list_tools().iter().map(|tool| tool["name"].as_str().unwrap().into()).collect()
    }
}
