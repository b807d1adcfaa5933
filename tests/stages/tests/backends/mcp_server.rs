//! A scripted legacy MCP server, and tools that it serves.

use toolgate_stage_tests::*;

/// A tool on the legacy MCP server `api`.
pub fn build_mcp_tool(name: &str, fields: Value) -> Value {
    let defaults = json!({
        "apiType": "mcp", "path": "/mcp", "method": "call", "endpoint": format!("{name}@call"),
    });
    build_tool(name, merge(defaults, fields))
}

/// Answers handshakes with a new session id each, and each `tools/call` with `answer_call`.
pub fn serve_mcp(
    gateway: &Gateway,
    answer_call: impl Fn(&BackendRequest) -> BackendResponse + 'static,
) {
    let mut session_count = 0;
    gateway.backend.set_handler(move |request| match request.parse_json()["method"].as_str() {
        Some("initialize") => {
            session_count += 1;
            let result = json!({"protocolVersion": LEGACY, "capabilities": {}});
            BackendResponse::json(&build_result(request, result))
                .with_header("mcp-session-id", &format!("{session_count:036}"))
        }
        Some("tools/call") => answer_call(request),
        _ => BackendResponse::new(202, ""),
    });
}

/// The JSON-RPC response to `request`.
pub fn build_result(request: &BackendRequest, result: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": request.parse_json()["id"], "result": result})
}

/// The JSON-RPC error for `request`.
pub fn build_error(request: &BackendRequest, error: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": request.parse_json()["id"], "error": error})
}

/// A tool result with one text block.
pub fn build_text_result(request: &BackendRequest, text: &str) -> Value {
    build_result(request, json!({"content": [{"type": "text", "text": text}]}))
}

/// Returns a legacy copy of `client` that has a session.
pub fn open_session<'a>(client: &Client<'a>) -> Client<'a> {
    let mut client = client.with_version(LEGACY);
    client.initialize().expect_result();
    assert!(client.session_id.is_some());
    client
}
