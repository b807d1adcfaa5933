//! `x-mcp-header`: a modern client repeats an argument in a header, and the two must be equal.

use base64::prelude::*;
use toolgate_stage_tests::*;

const SHOP: &str = "mcp-param-shop";

fn create_gateway() -> Gateway {
    let schema = build_schema(json!({
        "shop": {"type": "string", "x-mcp-header": "Shop"},
        "fresh": {"type": "boolean", "x-mcp-header": "Fresh"},
        "aisle": {
            "type": "integer",
            "minimum": -1000,
            "maximum": 1000,
            "x-mcp-header": "Mcp-Param-Aisle",
        },
        "address": build_schema(json!({"city": {"type": "string", "x-mcp-header": "City"}})),
    }));
    let tool = build_tool("stock", json!({"method": "POST", "inputSchema": schema}));
    Gateway::new(&build_open_config([tool]))
}

fn encode_value(text: &str) -> String {
    format!("=?base64?{}?=", BASE64_STANDARD.encode(text))
}

fn call_with_headers(gateway: &Gateway, arguments: Value, headers: &[(&str, &str)]) -> McpResponse {
    let mut client = gateway.create_client();
    for (name, value) in headers {
        client = client.with_header(name, value);
    }
    client.call_tool("stock", arguments)
}

#[test]
fn a_header_that_equals_its_argument_is_accepted_and_not_forwarded() {
    let gateway = create_gateway();
    let rows: [(Value, &[(&str, &str)]); _] = [
        (json!({}), &[]),
        (json!({"shop": "north"}), &[(SHOP, "north")]),
        (json!({"shop": ""}), &[(SHOP, "")]),
        (json!({"shop": "a, b"}), &[(SHOP, "a, b")]),
        (json!({"shop": "São Paulo"}), &[(SHOP, &encode_value("São Paulo"))]),
        (json!({"shop": " padded\n"}), &[(SHOP, &encode_value(" padded\n"))]),
        (json!({"shop": encode_value("x")}), &[(SHOP, &encode_value(&encode_value("x")))]),
        (json!({"fresh": false}), &[("mcp-param-fresh", "false")]),
        (json!({"aisle": -7}), &[("mcp-param-aisle", "-7")]),
        (json!({"aisle": 7.0}), &[("mcp-param-aisle", "7")]),
        (json!({"address": {"city": "Oslo"}}), &[("mcp-param-city", "Oslo")]),
        (json!({}), &[("mcp-param-unknown", "x")]),
    ];
    check_rows(rows, |(arguments, headers)| {
        let response = call_with_headers(&gateway, arguments, headers);
        let forwarded = &response.expect_backend_request().headers;
        assert!(!forwarded.iter().any(|(name, _)| name.starts_with(b"mcp-")));
    });
}

#[test]
fn a_missing_extra_or_different_header_is_rejected() {
    let gateway = create_gateway();
    let rows: [(Value, &[(&str, &str)]); _] = [
        (json!({"shop": "north"}), &[]),
        (json!({}), &[(SHOP, "north")]),
        (json!({"shop": "north"}), &[(SHOP, "south")]),
        (json!({"shop": "north"}), &[(SHOP, "North")]),
        (json!({"shop": "north"}), &[("shop", "north")]),
        (json!({"shop": "north"}), &[(SHOP, "north"), (SHOP, "north")]),
        (json!({"shop": "north"}), &[(SHOP, "=?base64?!!!?=")]),
        (json!({"shop": encode_value("x")}), &[(SHOP, &encode_value("x"))]),
        (json!({"fresh": true}), &[("mcp-param-fresh", "True")]),
        (json!({"aisle": 7}), &[("mcp-param-aisle", "8")]),
        (json!({"address": {"city": "Oslo"}}), &[("mcp-param-city", "Bergen")]),
    ];
    check_rows(rows, |(arguments, headers)| {
        let response = call_with_headers(&gateway, arguments, headers);
        response.expect_rejection(400, code::HEADER_MISMATCH, "header_mismatch");
    });
}

#[test]
fn the_headers_of_a_legacy_client_are_not_compared() {
    let gateway = create_gateway();
    let client = gateway.create_client().with_version(LEGACY).with_header(SHOP, "south");
    let response = client.call_tool("stock", json!({"shop": "north"}));
    assert_eq!(response.expect_backend_request().parse_json(), json!({"shop": "north"}));
}

#[test]
fn the_list_advertises_the_header_name_without_its_prefix() {
    let tool = create_gateway().create_client().get_listed_tool("stock");
    let properties = &tool["inputSchema"]["properties"];
    assert_eq!(properties["shop"]["x-mcp-header"], "Shop");
    assert_eq!(properties["aisle"]["x-mcp-header"], "Aisle");
}
