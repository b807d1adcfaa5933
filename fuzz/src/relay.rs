//! Compares how the stages relay an MCP backend's response with how `serde_json` parses it. The
//! input is the response body.

use crate::gateway::{MAX_DEPTH, load_gateway, post_message};
use crate::tree::{self, ParseResult};
use serde_json::{Value, json};
use toolgate_simulator::{BackendResponse, Layout, Simulator};

const CALL: &str = r#"{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"t"}}"#;

thread_local! {
    static GATEWAY: Simulator = {
        let tool = json!({
            "name": "t", "path": "/mcp", "serviceId": "s", "apiType": "mcp",
            "backendMcpProtocol": "stateless", "backendCredentialMode": "anonymous",
        });
        load_gateway(&tool, Layout::Split).unwrap()
    };
}

pub fn check_input(body: &[u8]) {
    let response_body = relay_response(body);
    let parse_result = tree::parse_json(body, MAX_DEPTH);
    if matches!(parse_result, ParseResult::NumberOutOfRange) {
        return;
    }
    let response: Value = serde_json::from_slice(&response_body).unwrap();
    assert_eq!(response["id"], 1);
    let relayed = &response["result"];
    let is_success = relayed["isError"] == false;
    let ParseResult::Valid(tree) = parse_result else { return assert!(!is_success, "{response}") };
    if tree.has_duplicate_keys() {
        return;
    }
    let message = &tree.value;
    let result = &message["result"];
    let is_result = message["id"].as_f64() == Some(1.0)
        && !message["method"].is_string()
        && message["error"].is_null()
        && result["content"].is_array()
        && [json!(null), json!("complete")].contains(&result["resultType"])
        && [json!(null), json!(false)].contains(&result["isError"]);
    // A double cannot tell whether the id had a very small fraction.
    assert!(is_success == is_result || is_result && message["id"].is_f64(), "{response}");
    if is_success {
        let structured = match &result["structuredContent"] {
            unwrapped @ (Value::Object(_) | Value::Null) => unwrapped.clone(),
            other => json!({"result": other}),
        };
        assert_eq!(
            [&relayed["content"], &relayed["structuredContent"]],
            [&result["content"], &structured]
        );
    }
}

/// Returns the body that a 2025-11-25 client receives when the backend responds with `body`.
fn relay_response(body: &[u8]) -> Vec<u8> {
    let response = BackendResponse::from_content(200, "application/json", body);
    let transcript = GATEWAY.with(|gateway| post_message(gateway, CALL.as_bytes(), &response));
    assert!(transcript.backend_request.is_some());
    transcript.response.unwrap().body
}
