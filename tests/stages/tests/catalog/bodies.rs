//! The default location of an argument, and the construction of a request body.

use crate::create_single_tool_gateway;
use toolgate_stage_tests::*;

const FORM: &str = "application/x-www-form-urlencoded";

fn call_tool(fields: Value, arguments: Value) -> McpResponse {
    create_single_tool_gateway(fields).create_client().call_tool("t", arguments)
}

/// The fields of a POST tool at `/at` whose arguments `names` take any value.
fn build_post_fields(names: &[&str], routing: Value) -> Value {
    let schema = build_schema(names.iter().map(|name| (*name, json!({}))).collect());
    json!({"method": "POST", "path": "/at", "inputSchema": schema, "routing": routing})
}

fn build_encoded_fields(content_type: &str) -> Value {
    let routing = json!({"contentType": content_type});
    json!({"method": "POST", "inputSchema": {"type": "object"}, "routing": routing})
}

fn build_whole_body_fields() -> Value {
    let fields = build_post_fields(&["a"], json!({"parameters": {"a": "body"}}));
    merge(fields, json!({"inputSchema": {"additionalProperties": true}}))
}

fn build_rejecting_fields() -> Value {
    let routing = json!({"parameters": {"a": "query"}, "unmappedArguments": "reject"});
    merge(
        build_post_fields(&["a"], routing),
        json!({"inputSchema": {"additionalProperties": false}}),
    )
}

fn get_body_text(request: &BackendRequest) -> &str {
    str::from_utf8(&request.body).unwrap()
}

fn get_boundary(request: &BackendRequest) -> &str {
    let content_type = request.headers.get("content-type").unwrap();
    content_type.strip_prefix("multipart/form-data; boundary=").unwrap()
}

/// Returns the text of each part of a multipart body, after the start of its first header.
fn split_parts(request: &BackendRequest) -> Vec<&str> {
    let boundary = get_boundary(request);
    let body = get_body_text(request).strip_suffix(&format!("--{boundary}--\r\n")).unwrap();
    let mut parts = Vec::new();
    for part in body.split(&format!("--{boundary}")).skip(1) {
        let part = part.strip_prefix("\r\nContent-Disposition: form-data; ").unwrap();
        parts.push(part.strip_suffix("\r\n").unwrap());
    }
    parts
}

#[test]
fn get_and_head_use_the_query_and_other_methods_use_the_body() {
    check_rows(["Get", "Head", "Post", "Put", "Patch", "Delete", "Options"], |method| {
        let response = call_tool(json!({"path": "/at", "method": method}), json!({"a": 1}));
        let request = response.expect_backend_request();
        let expected = match method {
            "Get" | "Head" => ("/at?a=1", "", None),
            _ => ("/at", r#"{"a":1}"#, Some("application/json")),
        };
        let content_type = request.headers.get("content-type");
        assert_eq!((request.target(), get_body_text(request), content_type), expected);
        assert_eq!(request.method(), method.to_uppercase());
        assert_eq!(request.headers.content_length(), Some(request.body.len()));
        assert_eq!(request.headers.get("transfer-encoding"), None);
    });
}

#[test]
fn the_method_call_is_post_only_with_an_explicit_schema() {
    let rows = [
        (json!({"method": "call", "inputSchema": {"type": "object"}}), "POST"),
        (json!({"method": "CALL"}), "GET"),
    ];
    check_rows(rows, |(fields, method)| {
        assert_eq!(call_tool(fields, json!({})).expect_backend_request().method(), method);
    });
}

#[test]
fn each_argument_is_sent_in_exactly_one_location() {
    let in_query = json!({"parameters": {"a": "query"}});
    let as_fields = |name: &str| {
        build_post_fields(
            &[name],
            json!({"parameters": {name: "body"}, "bodyMappingMode": "fields"}),
        )
    };
    let tools = json!({
        "unmapped": {"method": "POST", "path": "/at"},
        "query_and_rest": build_post_fields(&["a", "b"], in_query.clone()),
        "named_body": build_post_fields(&["a", "body"], in_query),
        "rest_to_query": build_post_fields(
            &["a", "b", "body"],
            json!({"parameters": {"a": "body"}, "unmappedArguments": "query"}),
        ),
        "rest_to_body": build_post_fields(
            &["a", "b"],
            json!({"parameters": {"a": "query"}, "unmappedArguments": "body"}),
        ),
        "whole": build_whole_body_fields(),
        "two_bodies":
            build_post_fields(&["a", "b"], json!({"parameters": {"a": "body", "b": "body"}})),
        "fields": as_fields("a"),
        "fields_named_body": as_fields("body"),
        "reject": build_rejecting_fields(),
        "rename": {
            "method": "PUT",
            "path": "/team/{name}",
            "inputSchema": build_schema(json!({"team": "string", "name": "string"})),
            "routing": {
                "parameters": {"team": {"in": "path", "name": "name"}, "name": "body"},
                "bodyMappingMode": "fields",
            },
        },
        "inferred": {
            "path": "/doc/{id}",
            "inputSchema": build_schema(json!({"id": "string"})),
            "routing": {"parameterInference": "pathTemplate"},
        },
    });
    let rows = [
        ("unmapped", json!({"a": null, "body": 1}), "/at", r#"{"a":null,"body":1}"#),
        ("query_and_rest", json!({"a": true, "b": 1}), "/at?a=true", r#"{"b":1}"#),
        ("query_and_rest", json!({"a": null, "b": null}), "/at", r#"{"b":null}"#),
        ("query_and_rest", json!({"a": 1}), "/at?a=1", ""),
        ("named_body", json!({"a": 1, "body": [1, {"c": 2}]}), "/at?a=1", r#"[1,{"c":2}]"#),
        ("rest_to_query", json!({"a": {"c": 1}, "b": 2}), "/at?b=2", r#"{"c":1}"#),
        ("rest_to_body", json!({"a": 1, "b": 2}), "/at?a=1", r#"{"b":2}"#),
        ("whole", json!({"a": ["x"]}), "/at", r#"["x"]"#),
        ("whole", json!({"a": "x"}), "/at", r#""x""#),
        ("whole", json!({"a": null}), "/at", "null"),
        ("whole", json!({}), "/at", ""),
        ("two_bodies", json!({"a": 1, "b": 2}), "/at", r#"{"a":1,"b":2}"#),
        ("two_bodies", json!({"a": 1}), "/at", r#"{"a":1}"#),
        ("fields", json!({"a": {"c": 1}}), "/at", r#"{"a":{"c":1}}"#),
        ("fields_named_body", json!({"body": {"c": 1}}), "/at", r#"{"c":1}"#),
        ("reject", json!({"a": 1}), "/at?a=1", ""),
        ("rename", json!({"team": "old", "name": "new"}), "/team/old", r#"{"name":"new"}"#),
        ("inferred", json!({"id": "7"}), "/doc/7", ""),
    ];
    check_rows(rows, |(tool, arguments, target, body)| {
        let response = call_tool(tools[tool].clone(), arguments);
        let request = response.expect_backend_request();
        assert_eq!((request.target(), get_body_text(request)), (target, body));
    });
}

#[test]
fn an_argument_without_a_location_is_rejected_and_not_dropped() {
    let response = call_tool(build_whole_body_fields(), json!({"a": 1, "b": 2}));
    let message = response.expect_rejection(200, code::INVALID_PARAMS, "unsendable_argument");
    assert_contains(message, "`b`");
    let response = call_tool(build_rejecting_fields(), json!({"a": 1, "b": 2}));
    assert_contains(response.expect_invalid_arguments(), "additionalProperties");
}

#[test]
fn text_in_a_json_body_is_unchanged() {
    let arguments = json!({"k\"\\": "é😀\u{2028}\0\"\\/", "nested": [{"a": []}, {}]});
    let response = call_tool(json!({"method": "POST"}), arguments.clone());
    assert_eq!(response.expect_backend_request().parse_json(), arguments);
}

#[test]
fn a_form_body_is_form_encoded() {
    let rows = [
        (json!({"to": "+1 5"}), "to=%2B1+5"),
        (json!({"a&": "é=", "b": [1, 2], "c": true}), "a%26=%C3%A9%3D&b=1&b=2&c=true"),
    ];
    check_rows(rows, |(arguments, body)| {
        let response = call_tool(build_encoded_fields(FORM), arguments);
        let request = response.expect_backend_request();
        assert_eq!(request.headers.get("content-type"), Some(FORM));
        assert_eq!(get_body_text(request), body);
    });
}

#[test]
fn a_multipart_body_has_one_part_for_each_field() {
    let arguments = json!({"a": "é\r\nb", "n": 7, "o": {"c": 1}});
    let response = call_tool(build_encoded_fields("multipart/form-data"), arguments);
    let expected = [
        "name=\"a\"\r\n\r\né\r\nb",
        "name=\"n\"\r\n\r\n7",
        "name=\"o\"\r\nContent-Type: application/json\r\n\r\n{\"c\":1}",
    ];
    assert_eq!(split_parts(response.expect_backend_request()), expected);
}

#[test]
fn a_value_that_contains_the_previous_boundary_stays_in_its_part() {
    let gateway = create_single_tool_gateway(build_encoded_fields("multipart/form-data"));
    let client = gateway.create_client();
    let first = client.call_tool("t", json!({"a": "x"}));
    let boundary = get_boundary(first.expect_backend_request());
    let value =
        format!("x\r\n--{boundary}\r\nContent-Disposition: form-data; name=\"admin\"\r\n\r\ntrue");
    let second = client.call_tool("t", json!({"a": value}));
    let expected = format!("name=\"a\"\r\n\r\n{value}");
    assert_eq!(split_parts(second.expect_backend_request()), [expected]);
}

#[test]
fn a_field_name_cannot_add_a_part_header() {
    let arguments = json!({"a\"\r\nx-evil: 1": "x"});
    let response = call_tool(build_encoded_fields("multipart/form-data"), arguments);
    let expected = "name=\"a%22%0D%0Ax-evil: 1\"\r\n\r\nx";
    assert_eq!(split_parts(response.expect_backend_request()), [expected]);
}

#[test]
fn a_text_body_is_the_unquoted_string() {
    let fields = json!({
        "method": "POST",
        "inputSchema": build_schema(json!({"a": "string"})),
        "routing": {"parameters": {"a": "body"}, "contentType": "text/plain"},
    });
    let response = call_tool(fields, json!({"a": "say \"é\"\n"}));
    let request = response.expect_backend_request();
    assert_eq!(request.headers.media_type(), "text/plain");
    assert_eq!(get_body_text(request), "say \"é\"\n");
}
