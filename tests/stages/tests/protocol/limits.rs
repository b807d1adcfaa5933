//! The size and depth limits are exact. The Envoy suite tests them against Envoy's own buffers.

use toolgate_stage_tests::*;

fn create_gateway(settings: Value) -> Gateway {
    let tool = build_tool("store", json!({"method": "POST"}));
    Gateway::new(&build_open_config_with([tool], settings))
}

fn send_call_of_size(client: &Client, size: usize) -> McpResponse {
    let request = client.build_call(json!({"name": "store", "arguments": {"text": "@"}}));
    let body = String::from_utf8(request.body).unwrap();
    client.post_body("store", body.replace('@', &"x".repeat(size - body.len() + 1)))
}

fn build_response_of_size(size: usize) -> BackendResponse {
    BackendResponse::json(&json!({"a": "x".repeat(size - r#"{"a":""}"#.len())}))
}

#[test]
fn nesting_of_100000_levels_is_rejected_in_any_member() {
    let gateway = create_gateway(json!({}));
    let client = gateway.create_client();
    check_rows([("[", "", "]"), (r#"{"a":"#, "1", "}")], |(open, value, close)| {
        let nested = open.repeat(100_000) + value + &close.repeat(100_000);
        check_rows(["arguments", "unread"], |member| {
            let message =
                client.build_message("tools/call", json!({"name": "store", member: {"a": "@"}}));
            let response = client.post_body("store", message.to_string().replace("\"@\"", &nested));
            response.expect_rejection(400, code::INVALID_REQUEST, "too_deep");
        });
    });
}

#[test]
fn unclosed_nesting_of_100000_levels_is_rejected() {
    let response =
        create_gateway(json!({})).create_client().post_body("store", "[".repeat(100_000));
    response.expect_rejection(400, code::INVALID_REQUEST, "too_deep");
}

#[test]
fn nesting_within_the_default_depth_is_forwarded() {
    let arguments = format!(r#"{{"a":{}{}}}"#, "[".repeat(125), "]".repeat(125));
    let gateway = create_gateway(json!({}));
    let response = gateway.create_client().call_tool_with_text("store", &arguments);
    assert_eq!(response.expect_backend_request().body, arguments.as_bytes());
}

#[test]
fn brackets_inside_a_string_do_not_count_as_nesting() {
    let arguments = json!({"a": format!("\\\"{}", "[{".repeat(500))});
    create_gateway(json!({})).create_client().call_tool("store", arguments).expect_content();
}

#[test]
fn a_response_nested_beyond_the_limit_is_a_failure() {
    let gateway = create_gateway(json!({}));
    let body = "[".repeat(100_000) + &"]".repeat(100_000);
    gateway.backend.set_response(BackendResponse::from_content(200, "application/json", body));
    let response = gateway.create_client().call_tool("store", json!({}));
    assert_contains(response.expect_failure("response_too_deep"), "maxJsonDepth");
}

#[test]
fn the_request_size_limit_can_be_lowered() {
    let gateway = create_gateway(json!({"maxRequestBodyBytes": 1000}));
    let client = gateway.create_client();
    send_call_of_size(&client, 1000).expect_content();
    let response = send_call_of_size(&client, 1001);
    let message = response.expect_rejection(413, code::INVALID_REQUEST, "request_too_large");
    assert_contains(message, "1000");
}

#[test]
fn the_depth_limit_can_be_lowered() {
    let gateway = create_gateway(json!({"maxJsonDepth": 5}));
    let client = gateway.create_client();
    client.call_tool("store", json!({"a": [[]]})).expect_content();
    let response = client.call_tool("store", json!({"a": [[[]]]}));
    response.expect_rejection(400, code::INVALID_REQUEST, "too_deep");
}

#[test]
fn the_response_size_limit_can_be_lowered() {
    let gateway = create_gateway(json!({"maxResponseBodyBytes": 2048}));
    let client = gateway.create_client();
    gateway.backend.queue_responses([2048, 2049].map(build_response_of_size));
    client.call_tool("store", json!({})).expect_content();
    let response = client.call_tool("store", json!({}));
    assert_contains(response.expect_failure("response_too_large"), "2048");
    assert_excludes(&response.body, "xxx");
}
