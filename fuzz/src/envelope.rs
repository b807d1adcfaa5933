//! Compares how the stages parse a JSON-RPC message with `serde_json`. The input is a request body.

use crate::gateway::{MAX_DEPTH, load_gateway, post_message};
use crate::tree::{self, ParseResult};
use serde_json::{Value, json};
use toolgate_simulator::{BackendResponse, Layout, Simulator, Transcript};

const PARSE_ERROR_REASONS: [&str; 3] = ["parse_error", "too_deep", "duplicate_key"];

thread_local! {
    static GATEWAY: Simulator = {
        let tool = json!({
            "name": "t", "path": "/t", "method": "POST", "serviceId": "s",
            "inputSchema": {"type": "object", "additionalProperties": true},
        });
        load_gateway(&tool, Layout::Split).unwrap()
    };
}

pub fn check_input(body: &[u8]) {
    let Transcript { backend_request, response, .. } =
        GATEWAY.with(|gateway| post_message(gateway, body, &BackendResponse::new(204, "")));
    let response_body = String::from_utf8(response.unwrap().body).unwrap();
    let parse_result = tree::parse_body(body, MAX_DEPTH);
    if matches!(parse_result, ParseResult::NumberOutOfRange) {
        return;
    }
    let response: Value = if response_body.is_empty() {
        Value::Null
    } else {
        serde_json::from_str(&response_body).unwrap()
    };
    let reason = response["error"]["data"]["reason"].as_str().unwrap_or_default();
    let assert_rejected = |reasons: &[&str]| {
        assert!(
            reasons.contains(&reason) && backend_request.is_none(),
            "{backend_request:?} {response}"
        )
    };
    let ParseResult::Valid(tree) = parse_result else {
        return assert_rejected(&PARSE_ERROR_REASONS);
    };
    let message = &tree.value;
    let id = message.get("id");
    match message {
        _ if tree.has_duplicate_keys() => return assert_rejected(&["duplicate_key"]),
        Value::Array(_) => return assert_rejected(&["batch_not_supported"]),
        // A double cannot tell whether the id had a very small fraction.
        _ if id.is_some_and(|id| id.is_f64() && id.as_f64().unwrap().fract() == 0.0) => return,
        _ if !is_well_formed(message) => assert_rejected(&["invalid_request"]),
        _ => assert!(!PARSE_ERROR_REASONS.contains(&reason), "{response}"),
    }
    if is_well_formed(message) && id.is_some() && message.get("method").is_some() {
        assert!(reason != "invalid_request" && !response.is_null(), "{response}");
    }
    if !response.is_null() {
        assert_eq!(response.get("id"), id.filter(|id| is_valid_id(id)));
    }
    if let Some(request) = backend_request {
        let params = &message["params"];
        assert_eq!(message["method"], "tools/call");
        assert_eq!(params["name"], "t");
        let has_arguments =
            params["arguments"].as_object().is_some_and(|members| !members.is_empty());
        let expected = if has_arguments { params["arguments"].clone() } else { Value::Null };
        assert_eq!(request.parse_json(), expected);
    }
}

fn is_valid_id(id: &Value) -> bool {
    id.is_string() || id.is_i64() || id.is_u64()
}

fn is_well_formed(message: &Value) -> bool {
    let has_content = match ["method", "result", "error"].map(|key| message.get(key)) {
        [Some(method), None, None] => method.is_string(),
        [None, Some(_), None] => message.get("id").is_some(),
        [None, None, Some(_)] => true,
        _ => false,
    };
    has_content && message["jsonrpc"] == "2.0" && message.get("id").is_none_or(is_valid_id)
}
