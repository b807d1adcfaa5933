//! Every OpenAPI parameter style, for a scalar, an array and an object.

use crate::create_single_tool_gateway;
use toolgate_stage_tests::*;

/// Calls a tool that sends its argument `v` as the parameter `f`.
fn call_styled_tool(location: &str, style: &str, explode: bool, value: &Value) -> McpResponse {
    let parameter = json!({"in": location, "name": "f", "style": style, "explode": explode});
    let gateway = create_single_tool_gateway(json!({
        "path": if location == "path" { "/at/{f}" } else { "/at" },
        "inputSchema": build_schema(json!({"v": {}})),
        "routing": {"parameters": {"v": parameter}},
    }));
    gateway.create_client().call_tool("t", json!({"v": value}))
}

#[test]
fn a_value_is_serialized_in_its_style() {
    let values = [json!("x"), json!(["x", "y"]), json!({"a": 1, "b": 2})];
    // The last column has the text for each of `values`. It is empty where OpenAPI defines none.
    let rows = [
        ("path", "simple", false, ["x", "x,y", "a,1,b,2"]),
        ("path", "simple", true, ["x", "x,y", "a=1,b=2"]),
        ("path", "label", false, [".x", ".x,y", ".a,1,b,2"]),
        ("path", "label", true, [".x", ".x.y", ".a=1.b=2"]),
        ("path", "matrix", false, [";f=x", ";f=x,y", ";f=a,1,b,2"]),
        ("path", "matrix", true, [";f=x", ";f=x;f=y", ";a=1;b=2"]),
        ("query", "form", false, ["f=x", "f=x,y", "f=a,1,b,2"]),
        ("query", "form", true, ["f=x", "f=x&f=y", "a=1&b=2"]),
        ("query", "spaceDelimited", false, ["", "f=x%20y", "f=a%201%20b%202"]),
        ("query", "pipeDelimited", false, ["", "f=x%7Cy", "f=a%7C1%7Cb%7C2"]),
        ("query", "deepObject", true, ["", "", "f%5Ba%5D=1&f%5Bb%5D=2"]),
        ("header", "simple", false, ["x", "x,y", "a,1,b,2"]),
        ("header", "simple", true, ["x", "x,y", "a=1,b=2"]),
        ("cookie", "form", false, ["f=x", "f=x,y", "f=a,1,b,2"]),
    ];
    check_rows(rows, |(location, style, explode, texts)| {
        let defined = values.iter().zip(texts).filter(|(_, text)| !text.is_empty());
        check_rows(defined, |(value, expected)| {
            let response = call_styled_tool(location, style, explode, value);
            let request = response.expect_backend_request();
            let actual = match location {
                "path" => request.target().strip_prefix("/at/"),
                "query" => request.target().strip_prefix("/at?"),
                "header" => request.headers.get("f"),
                _ => request.headers.get("cookie"),
            };
            assert_eq!(actual, Some(expected));
        });
    });
}

#[test]
fn a_delimiter_inside_a_value_is_encoded() {
    let rows = [
        ("query", "form", false, json!(["x,y", "z&"]), "/at?f=x%2Cy,z%26"),
        ("query", "deepObject", true, json!({"a&": "="}), "/at?f%5Ba%26%5D=%3D"),
        ("path", "matrix", true, json!(["x;f=y", "/"]), "/at/;f=x%3Bf%3Dy;f=%2F"),
    ];
    check_rows(rows, |(location, style, explode, value, target)| {
        let response = call_styled_tool(location, style, explode, &value);
        assert_eq!(response.expect_backend_request().target(), target);
    });
}

#[test]
fn a_label_cannot_form_a_dot_segment() {
    check_rows([json!("."), json!(""), json!([""]), json!(["", ""])], |value| {
        let response = call_styled_tool("path", "label", true, &value);
        response.expect_rejection(200, code::INVALID_PARAMS, "unsendable_argument");
    });
}

#[test]
fn a_key_cannot_add_a_level_to_a_deep_object() {
    let response = call_styled_tool("query", "deepObject", true, &json!({"a][b": 1}));
    response.expect_rejection(200, code::INVALID_PARAMS, "unsendable_argument");
}
