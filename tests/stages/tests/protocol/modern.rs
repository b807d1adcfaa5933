//! The 2026-07-28 revision, which is stateless.

use toolgate_stage_tests::*;

const VERSION_KEY: &str = "io.modelcontextprotocol/protocolVersion";

fn create_gateway(settings: Value) -> Gateway {
    let tools = ["stock", "erase"].map(|name| build_tool(name, json!({})));
    Gateway::new(&build_open_config_with(tools, settings))
}

#[test]
fn discover_returns_versions_capabilities_and_cache_hints() {
    let gateway = create_gateway(json!({}));
    let response = gateway.create_client().call_method("server/discover", Value::Null);
    let result = response.expect_result();
    assert_eq!(result["supportedVersions"][0], MODERN);
    assert_eq!(result["capabilities"]["tools"], json!({}));
    assert_eq!(result["ttlMs"], 30000);
    assert_eq!(result["cacheScope"], "private");
}

#[test]
fn every_result_has_a_type_and_the_server_info() {
    let gateway = create_gateway(json!({}));
    let rows = [
        ("server/discover", Value::Null),
        ("tools/list", Value::Null),
        ("tools/call", json!({"name": "stock"})),
    ];
    check_rows(rows, |(method, params)| {
        let response = gateway.create_client().call_method(method, params);
        let result = response.expect_result();
        assert_eq!(result["resultType"], "complete");
        assert_eq!(result["_meta"]["io.modelcontextprotocol/serverInfo"]["name"], "toolgate");
    });
}

#[test]
fn a_request_without_a_required_meta_key_is_rejected() {
    let gateway = create_gateway(json!({}));
    let client = gateway.create_client();
    check_rows([VERSION_KEY, "io.modelcontextprotocol/clientCapabilities"], |key| {
        let mut message = client.build_message("tools/call", json!({"name": "stock"}));
        message["params"]["_meta"].as_object_mut().unwrap().shift_remove(key);
        let response = client.post_message(&message);
        assert_contains(response.expect_rejection(400, code::INVALID_PARAMS, "missing_meta"), key);
    });
}

#[test]
fn a_modern_version_header_without_params_is_rejected() {
    let message = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/list"});
    let response = create_gateway(json!({})).create_client().post_message(&message);
    response.expect_rejection(400, code::INVALID_PARAMS, "missing_meta");
}

#[test]
fn headers_must_mirror_the_body() {
    let gateway = create_gateway(json!({}));
    // A header's name, and each value with which it is sent.
    let rows: [(&str, &[&[u8]]); _] = [
        ("mcp-protocol-version", &[]),
        ("mcp-protocol-version", &[LEGACY.as_bytes()]),
        ("mcp-method", &[]),
        ("mcp-method", &[b"tools/list"]),
        ("mcp-method", &[b"Tools/Call"]),
        ("mcp-name", &[]),
        ("mcp-name", &[b"erase"]),
        ("mcp-name", &[b"Stock"]),
        ("mcp-name", &[b"stock\xff"]),
        ("mcp-name", &[b"=?base64?not base64?="]),
        ("mcp-name", &[b"=?base64?ZXJhc2U=?="]),
        ("mcp-name", &[b"stock", b"erase"]),
    ];
    check_rows(rows, |(name, values)| {
        let mut client = gateway.create_client().without_header(name);
        for value in values {
            client = client.with_header(name, value);
        }
        let response = client.call_tool("stock", json!({}));
        let message = response.expect_rejection(400, code::HEADER_MISMATCH, "header_mismatch");
        assert_contains(message, name);
        assert_eq!(response.message["id"], 1);
    });
}

#[test]
fn a_base64_name_is_decoded_before_it_is_compared() {
    let gateway = create_gateway(json!({}));
    let client = gateway.create_client().with_header("mcp-name", "=?base64?c3RvY2s=?=");
    client.call_tool("stock", json!({})).expect_content();
}

#[test]
fn an_unsupported_version_error_lists_the_supported_versions() {
    let future = "2031-01-01";
    let gateway = create_gateway(json!({}));
    let client = gateway.create_client().with_header("mcp-protocol-version", future);
    let response =
        client.call_method("tools/call", json!({"name": "stock", "_meta": {VERSION_KEY: future}}));
    response.expect_rejection(400, code::UNSUPPORTED_VERSION, "unsupported_version");
    assert_eq!(response.message["error"]["data"]["requested"], future);
    assert_eq!(response.message["error"]["data"]["supported"][0], MODERN);
}

#[test]
fn an_unknown_or_removed_method_gets_404() {
    let gateway = create_gateway(json!({}));
    let methods = [
        "initialize",
        "ping",
        "logging/setLevel",
        "subscriptions/listen",
        "resources/list",
        "nothing",
    ];
    check_rows(methods, |method| {
        let response = gateway.create_client().call_method(method, Value::Null);
        response.expect_rejection(404, code::UNKNOWN_METHOD, "unknown_method");
    });
}

#[test]
fn session_and_resumption_headers_are_ignored() {
    let gateway = create_gateway(json!({}));
    let client = gateway.create_client().with_header("mcp-session-id", "stale");
    let response = client.with_header("last-event-id", "4").call_tool("stock", json!({}));
    response.expect_content();
    assert_eq!(response.headers.get("mcp-session-id"), None);
}

#[test]
fn cache_hints_are_configurable() {
    let stateless = json!({"discoverTtlMs": 11, "toolsListTtlMs": 22});
    let gateway = create_gateway(json!({"protocols": {"stateless": stateless}}));
    check_rows([("server/discover", 11), ("tools/list", 22)], |(method, ttl_ms)| {
        let response = gateway.create_client().call_method(method, Value::Null);
        assert_eq!(response.expect_result()["ttlMs"], ttl_ms);
    });
}

#[test]
fn with_the_stateless_protocol_disabled_only_legacy_clients_are_served() {
    let gateway = create_gateway(json!({"protocols": {"stateless": {"enabled": false}}}));
    let call =
        |version| gateway.create_client().with_version(version).call_tool("stock", json!({}));
    call(MODERN).expect_rejection(400, code::UNSUPPORTED_VERSION, "unsupported_version");
    call(LEGACY).expect_content();
}
