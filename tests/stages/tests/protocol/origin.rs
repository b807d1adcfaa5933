//! The `Origin` check, and CORS for the origins that pass it.

use toolgate_stage_tests::*;

const APP: &str = "https://app.example.com";
const UNLISTED: &str = "https://evil.example";
const ALLOW_ORIGIN: &str = "access-control-allow-origin";
const MCP_HEADERS: &str =
    "authorization,content-type,mcp-protocol-version,mcp-method,mcp-name,mcp-param-shop";

fn create_gateway() -> Gateway {
    let tools = [build_tool("stock", json!({}))];
    Gateway::new(&build_open_config_with(tools, json!({"originAllowlist": [APP]})))
}

fn send_preflight(origin: &str) -> McpResponse {
    create_gateway()
        .create_client()
        .with_version("2025-03-26")
        .with_header("origin", origin)
        .with_header("access-control-request-method", "POST")
        .with_header("access-control-request-headers", MCP_HEADERS)
        .send_bodiless_request("OPTIONS", "/mcp")
}

#[track_caller]
fn assert_origin_rejected(response: &McpResponse) {
    response.expect_rejection(403, code::DENIED, "origin_not_allowed");
    assert_eq!(response.headers.get(ALLOW_ORIGIN), None);
}

#[test]
fn an_unlisted_origin_gets_403() {
    let gateway = create_gateway();
    let origins: [&[u8]; _] = [
        UNLISTED.as_bytes(),
        b"https://app.example.com.evil.example",
        b"https://app.example.com:8443",
        b"http://app.example.com",
        b"https://sub.app.example.com",
        b"null",
        b"https://app.example.com\xff",
    ];
    check_rows(origins, |origin| {
        check_rows(LATEST_REVISIONS, |version| {
            let client =
                gateway.create_client().with_version(version).with_header("origin", origin);
            assert_origin_rejected(&client.call_tool("stock", json!({})));
        });
    });
}

#[test]
fn a_listed_origin_followed_by_a_second_origin_gets_403() {
    let gateway = create_gateway();
    let client = gateway.create_client().with_header("origin", APP).with_header("origin", UNLISTED);
    assert_origin_rejected(&client.call_tool("stock", json!({})));
}

#[test]
fn a_request_without_an_origin_is_served() {
    let response = create_gateway().create_client().call_tool("stock", json!({}));
    response.expect_content();
    assert_eq!(response.headers.get(ALLOW_ORIGIN), None);
}

#[test]
fn every_response_to_a_listed_origin_has_cors_headers() {
    let gateway = create_gateway();
    let client = gateway.create_client().with_header("origin", APP);
    let rows = [
        ("tools/call", json!({"name": "stock"})),
        ("tools/call", json!({"name": "missing"})),
        ("tools/list", Value::Null),
    ];
    check_rows(rows, |(method, params)| {
        let response = client.call_method(method, params);
        assert_eq!((response.status, response.headers.get(ALLOW_ORIGIN)), (200, Some(APP)));
        assert_contains(&response.headers.get("vary").unwrap().to_lowercase(), "origin");
    });
}

#[test]
fn a_preflight_from_a_listed_origin_allows_the_mcp_headers() {
    let response = send_preflight(APP);
    assert_eq!((response.status, response.headers.get(ALLOW_ORIGIN)), (204, Some(APP)));
    assert_contains(response.headers.get("access-control-allow-methods").unwrap(), "POST");
    assert_eq!(response.headers.get("access-control-allow-headers"), Some(MCP_HEADERS));
    response.assert_not_sent();
}

#[test]
fn a_preflight_from_an_unlisted_origin_gets_403() {
    assert_origin_rejected(&send_preflight(UNLISTED));
}

#[test]
fn by_default_even_an_origin_that_matches_the_host_gets_403() {
    let gateway = Gateway::new(&build_open_config([build_tool("stock", json!({}))]));
    let client = gateway.create_client().with_header("origin", "http://gateway.test");
    assert_origin_rejected(&client.call_tool("stock", json!({})));
}
