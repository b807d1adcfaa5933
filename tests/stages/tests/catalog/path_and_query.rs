//! An argument in the request target remains data, and a number keeps every digit.

use crate::create_single_tool_gateway;
use toolgate_stage_tests::*;

/// Calls a GET tool that has one untyped argument for each of `parameters`.
fn call_mapped_tool(path: &str, parameters: Value, arguments: Value) -> McpResponse {
    let names = parameters.as_object().unwrap().keys();
    let gateway = create_single_tool_gateway(json!({
        "path": path,
        "inputSchema": build_schema(names.map(|name| (name, json!({}))).collect()),
        "routing": {"parameters": parameters},
    }));
    gateway.create_client().call_tool("t", arguments)
}

#[test]
fn a_path_value_is_one_encoded_segment() {
    let rows = [
        (json!("São Paulo"), "S%C3%A3o%20Paulo"),
        (json!("a/b?c#d"), "a%2Fb%3Fc%23d"),
        (json!("AZaz09-._~"), "AZaz09-._~"),
        (json!("group/project"), "group%2Fproject"),
        (json!("v1..v2/.env"), "v1..v2%2F.env"),
        (json!("a%2Fb"), "a%252Fb"),
        (json!("..."), "..."),
        (json!(r"a\b;c=d:e@f+g,h*"), "a%5Cb%3Bc%3Dd%3Ae%40f%2Bg%2Ch%2A"),
        (json!("a\r\nx-evil: 1\0"), "a%0D%0Ax-evil%3A%201%00"),
        (json!("{id}"), "%7Bid%7D"),
        (json!(true), "true"),
        (json!(-1.5), "-1.5"),
        (json!(["a", "b,c", 3]), "a,b%2Cc,3"),
    ];
    check_rows(rows, |(value, segment)| {
        let response = call_mapped_tool("/doc/{id}", json!({"id": "path"}), json!({"id": value}));
        assert_eq!(response.expect_backend_request().target(), format!("/doc/{segment}"));
    });
}

#[test]
fn a_path_value_that_would_change_the_endpoint_is_rejected() {
    let rows = [
        json!({}),
        json!({"id": "."}),
        json!({"id": ".."}),
        json!({"id": ""}),
        json!({"id": null}),
        json!({"id": []}),
        json!({"id": [".."]}),
        json!({"id": [""]}),
        json!({"id": "../../admin/users"}),
        json!({"id": "a/./b"}),
        json!({"id": "a/.."}),
        json!({"id": r"..\admin"}),
        json!({"id": "..;/admin"}),
        json!({"id": "%2e%2e"}),
        json!({"id": "%2E%2e%2fadmin"}),
        json!({"id": ["a/../b", "c"]}),
    ];
    check_rows(rows, |arguments| {
        let response = call_mapped_tool("/doc/{id}", json!({"id": "path"}), arguments);
        let message = response.expect_rejection(200, code::INVALID_PARAMS, "unsendable_argument");
        assert_contains(message, "`id`");
    });
}

#[test]
fn the_literal_text_of_a_path_is_encoded_once() {
    let gateway = create_single_tool_gateway(json!({"path": "/blå bær/a%2Fb"}));
    let response = gateway.create_client().call_tool("t", json!({}));
    assert_eq!(response.expect_backend_request().target(), "/bl%C3%A5%20b%C3%A6r/a%2Fb");
}

#[test]
fn two_values_cannot_form_a_dot_segment() {
    let parameters = json!({"a": "path", "b": "path"});
    let response = call_mapped_tool("/v1/{a}{b}/x", parameters, json!({"a": ".", "b": "."}));
    response.expect_rejection(200, code::INVALID_PARAMS, "unsendable_argument");
}

#[test]
fn a_placeholder_may_be_part_of_a_segment() {
    let parameters = json!({"name": "path", "ext": "path"});
    let arguments = json!({"name": "{ext} b", "ext": "csv"});
    let response = call_mapped_tool("/files/{name}.{ext}/raw", parameters, arguments);
    assert_eq!(response.expect_backend_request().target(), "/files/%7Bext%7D%20b.csv/raw");
}

#[test]
fn a_literal_query_is_kept() {
    let rows =
        [(json!({"id": "7"}), "/find/7?v=2"), (json!({"id": "7", "q": "a"}), "/find/7?v=2&q=a")];
    check_rows(rows, |(arguments, target)| {
        let parameters = json!({"id": "path", "q": "query"});
        let response = call_mapped_tool("/find/{id}?v=2", parameters, arguments);
        assert_eq!(response.expect_backend_request().target(), target);
    });
}

#[test]
fn query_names_and_values_are_encoded() {
    let gateway = create_single_tool_gateway(json!({"path": "/search"}));
    let rows = [
        (json!({}), "/search"),
        (json!({"q": "why? a&b=c+d"}), "/search?q=why%3F%20a%26b%3Dc%2Bd"),
        (json!({"q": "é#%"}), "/search?q=%C3%A9%23%25"),
        (json!({"q": ""}), "/search?q="),
        (json!({"q": null}), "/search"),
        (json!({"a&b=c": 1}), "/search?a%26b%3Dc=1"),
        (json!({"a": false, "b": null, "c": 0}), "/search?a=false&c=0"),
        (json!({"ids": [1, 2]}), "/search?ids=1&ids=2"),
        (json!({"ids": []}), "/search"),
    ];
    check_rows(rows, |(arguments, target)| {
        let response = gateway.create_client().call_tool("t", arguments);
        let request = response.expect_backend_request();
        assert_eq!((request.target(), request.body.len()), (target, 0));
    });
}

#[test]
fn a_number_keeps_every_digit_in_every_location() {
    let rows = [
        ("integer", "31000000", "31000000"),
        ("integer", "9007199254740993", "9007199254740993"),
        ("integer", "-123456789012345678901234567890", "-123456789012345678901234567890"),
        ("integer", "5.0", "5"),
        ("integer", "3.1e7", "31000000"),
        ("integer", "9007199254740993.0", "9007199254740993"),
        ("number", "0.1234567890123456789012345", "0.1234567890123456789012345"),
        ("number", "19.90", "19.90"),
        ("number", "5.0", "5.0"),
    ];
    check_rows(rows, |(schema_type, number, expected)| {
        let names = ["p", "q", "h", "c", "b"];
        let gateway = create_single_tool_gateway(json!({
            "method": "POST",
            "path": "/at/{p}",
            "inputSchema": build_schema(Value::from_iter(names.map(|name| (name, schema_type)))),
            "routing": {"parameters": {"p": "path", "q": "query", "h": "header", "c": "cookie"}},
        }));
        let members = names.map(|name| format!(r#""{name}":{number}"#)).join(",");
        let response = gateway.create_client().call_tool_with_text("t", &format!("{{{members}}}"));
        let request = response.expect_backend_request();
        assert_eq!(request.target(), format!("/at/{expected}?q={expected}"));
        assert_eq!(request.headers.get("h"), Some(expected));
        assert_eq!(request.headers.get("cookie").unwrap(), format!("c={expected}"));
        assert_eq!(request.body, format!(r#"{{"b":{expected}}}"#).as_bytes());
    });
}
