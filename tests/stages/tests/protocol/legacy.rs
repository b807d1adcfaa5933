//! The three 2025 revisions: the handshake, the version header and notifications.

use toolgate_stage_tests::*;

const LEGACY_REVISIONS: [&str; 3] = ["2025-03-26", "2025-06-18", LEGACY];

fn create_gateway(settings: Value) -> Gateway {
    Gateway::new(&build_open_config_with([build_tool("stock", json!({}))], settings))
}

fn negotiate_version(gateway: &Gateway, requested: &str) -> Value {
    let params = json!({
        "protocolVersion": requested,
        "capabilities": {},
        "clientInfo": {"name": "c", "version": "1"},
    });
    let response = gateway.create_client().with_version(LEGACY).call_method("initialize", params);
    response.expect_result()["protocolVersion"].clone()
}

#[test]
fn a_client_of_each_revision_initializes_lists_and_calls() {
    check_rows(LEGACY_REVISIONS, |version| {
        let gateway = create_gateway(json!({}));
        let mut client = gateway.create_client().with_version(version);
        let response = client.initialize();
        let result = response.expect_result();
        assert_eq!(result["protocolVersion"], version);
        assert_eq!(result["capabilities"]["tools"], json!({}));
        assert_eq!(result["serverInfo"]["name"], "toolgate");
        assert_eq!(client.send_notification("notifications/initialized", Value::Null).status, 202);
        assert_eq!(client.list_tool_names(), ["stock"]);
        assert!(gateway.backend.take_requests().is_empty());
        assert_eq!(client.call_tool("stock", json!({})).expect_text(), r#"{"ok":true}"#);
    });
}

#[test]
fn initialize_offers_the_newest_legacy_version_for_an_unsupported_one() {
    let gateway = create_gateway(json!({}));
    check_rows(["1999-01-01", "2031-01-01", "", MODERN], |requested| {
        assert_eq!(negotiate_version(&gateway, requested), LEGACY);
    });
}

#[test]
fn a_catalog_of_rest_tools_needs_no_session() {
    let gateway = create_gateway(json!({}));
    let mut client = gateway.create_client().with_version(LEGACY);
    client.call_tool("stock", json!({})).expect_content();
    client.initialize().expect_result();
    assert_eq!(client.session_id, None);
}

#[test]
fn ping_gets_an_empty_result() {
    let gateway = create_gateway(json!({}));
    check_rows(LEGACY_REVISIONS, |version| {
        let client = gateway.create_client().with_version(version);
        assert_eq!(*client.call_method("ping", Value::Null).expect_result(), json!({}));
    });
}

#[test]
fn a_notification_gets_202_and_no_body() {
    let gateway = create_gateway(json!({}));
    let client = gateway.create_client().with_version(LEGACY);
    let methods =
        ["notifications/initialized", "notifications/cancelled", "notifications/unheard-of"];
    check_rows(methods, |method| {
        let response = client.send_notification(method, json!({"requestId": 1}));
        assert_eq!((response.status, response.body.as_str()), (202, ""));
        response.assert_not_sent();
    });
}

#[test]
fn a_client_response_gets_202_and_no_body() {
    let gateway = create_gateway(json!({}));
    let client = gateway.create_client().with_version(LEGACY);
    let messages = [
        json!({"jsonrpc": "2.0", "id": 5, "result": {}}),
        json!({"jsonrpc": "2.0", "id": 5, "error": {"code": -1, "message": "no"}}),
    ];
    check_rows(messages, |message| {
        let response = client.post_message(&message);
        assert_eq!((response.status, response.body.as_str()), (202, ""));
    });
}

#[test]
fn an_unknown_method_is_an_error_with_status_200() {
    let gateway = create_gateway(json!({}));
    let client = gateway.create_client().with_version(LEGACY);
    let methods =
        ["resources/list", "resources/read", "prompts/get", "Tools/Call", "call_tool", ""];
    check_rows(methods, |method| {
        let response = client.call_method(method, json!({"name": "stock"}));
        response.expect_rejection(200, code::UNKNOWN_METHOD, "unknown_method");
    });
}

#[test]
fn an_unknown_version_header_is_rejected() {
    let gateway = create_gateway(json!({}));
    let client = gateway.create_client().with_version(LEGACY);
    check_rows(["1999-01-01", "2031-01-01", "latest"], |version| {
        let response =
            client.with_header("mcp-protocol-version", version).call_tool("stock", json!({}));
        response.expect_rejection(400, code::UNSUPPORTED_VERSION, "unsupported_version");
        assert_eq!(response.message["error"]["data"]["requested"], version);
    });
}

#[test]
fn meta_without_a_version_does_not_make_a_request_modern() {
    let gateway = create_gateway(json!({}));
    let params = json!({"name": "stock", "_meta": {"progressToken": 1}});
    gateway.create_client().with_version(LEGACY).call_method("tools/call", params).expect_content();
}

#[test]
fn the_mirrored_headers_of_a_legacy_request_are_ignored() {
    let gateway = create_gateway(json!({}));
    let client = gateway.create_client().with_version(LEGACY);
    let client = client.with_header("mcp-method", "tools/call").with_header("mcp-name", "stock");
    let response = client.call_method("ping", Value::Null);
    assert_eq!(*response.expect_result(), json!({}));
    response.assert_not_sent();
}

#[test]
fn the_legacy_versions_can_be_restricted() {
    let gateway = create_gateway(json!({"protocols": {"legacy": {"versions": ["2025-06-18"]}}}));
    let call =
        |version| gateway.create_client().with_version(version).call_tool("stock", json!({}));
    assert_eq!(negotiate_version(&gateway, LEGACY), "2025-06-18");
    call(LEGACY).expect_rejection(400, code::UNSUPPORTED_VERSION, "unsupported_version");
    call("2025-06-18").expect_content();
}
