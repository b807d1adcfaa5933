//! The headers of a backend request that come from the client, its claims and its arguments.

use toolgate_stage_tests::*;

const IDENTITY_HEADERS: [&str; 3] = ["x-user-id", "x-host-id", "x-tenant-id"];

fn create_gateway() -> Gateway {
    let fields = json!({
        "inputSchema": build_schema(json!({"X-Shop": {}, "tag": {}, "sid": {}, "theme": {}})),
        "routing": {"parameters": {
            "X-Shop": "header",
            "tag": {"in": "header", "name": "X-Tag"},
            "sid": "cookie",
            "theme": "cookie",
        }},
    });
    let mut config = build_policy_config(json!({}), [build_tool("t", fields)]);
    config["access-control"] = json!({"defaultDeny": false});
    Gateway::new(&config)
}

#[test]
fn language_and_tracing_headers_are_forwarded() {
    let gateway = create_gateway();
    let headers = [
        ("accept-language", "nb"),
        ("traceparent", "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"),
        ("tracestate", "a=1"),
        ("x-correlation-id", "c-1"),
    ];
    check_rows(LATEST_REVISIONS, |version| {
        let mut client = gateway.create_caller(json!({})).with_version(version);
        for (name, value) in headers {
            client = client.with_header(name, value);
        }
        let response = client.call_tool("t", json!({}));
        check_rows(headers, |(name, value)| {
            assert_eq!(response.expect_backend_request().headers.get(name), Some(value));
        });
    });
}

#[test]
fn identity_headers_come_from_verified_claims() {
    let gateway = create_gateway();
    let claims = json!({"sub": "bob", "host_id": "h-1", "tenant_id": "t-1"});
    check_rows(LATEST_REVISIONS, |version| {
        let mut client = gateway.create_caller(claims.clone()).with_version(version);
        for name in IDENTITY_HEADERS {
            client = client.with_header(name, "forged");
        }
        let response = client.call_tool("t", json!({}));
        let headers = &response.expect_backend_request().headers;
        assert_eq!(IDENTITY_HEADERS.map(|name| headers.get(name)), ["bob", "h-1", "t-1"].map(Some));
    });
}

#[test]
fn a_claim_with_a_line_break_is_not_sent_as_a_header() {
    let gateway = create_gateway();
    let client = gateway.create_caller(json!({"sub": "bob\r\nx-evil: 1"}));
    let response = client.call_tool("t", json!({}));
    let headers = response.expect_backend_request().headers.encode();
    assert_excludes(&String::from_utf8_lossy(&headers), "x-evil");
}

#[test]
fn mapped_arguments_become_headers_and_one_cookie() {
    let gateway = create_gateway();
    let client = gateway.create_caller(json!({}));
    let client = client.with_header("x-shop", "forged").with_header("cookie", "sid=forged");
    let arguments = json!({"X-Shop": "north 1", "tag": ["a", 2], "sid": "a b;c=é", "theme": true});
    let response = client.call_tool("t", arguments);
    let request = response.expect_backend_request();
    assert_eq!(request.target(), "/t");
    assert_eq!(request.headers.get("x-shop"), Some("north 1"));
    assert_eq!(request.headers.get("x-tag"), Some("a,2"));
    assert_eq!(request.headers.get("cookie"), Some("sid=a%20b%3Bc%3D%C3%A9; theme=true"));
}

#[test]
fn a_null_header_or_cookie_is_omitted() {
    let arguments = json!({"X-Shop": null, "tag": null, "sid": null, "theme": null});
    let response = create_gateway().create_caller(json!({})).call_tool("t", arguments);
    let headers = &response.expect_backend_request().headers;
    assert_eq!(["x-shop", "x-tag", "cookie"].map(|name| headers.get(name)), [None; 3]);
}

#[test]
fn a_header_value_with_a_control_character_is_rejected() {
    let gateway = create_gateway();
    let values = [json!("a\r\nx-evil: 1"), json!("a\nb"), json!("a\0b"), json!(["a", "b\r"])];
    check_rows(values, |value| {
        let response = gateway.create_caller(json!({})).call_tool("t", json!({"X-Shop": value}));
        let message = response.expect_rejection(200, code::INVALID_PARAMS, "unsendable_argument");
        assert_contains(message, "`X-Shop`");
    });
}
