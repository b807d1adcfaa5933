//! Arguments are validated against all of JSON Schema before any backend receives them.

use crate::create_single_tool_gateway;
use toolgate_stage_tests::*;

fn create_gateway(input_schema: Value) -> Gateway {
    create_single_tool_gateway(json!({"method": "POST", "inputSchema": input_schema}))
}

/// A schema with the string argument `id`, and with `keywords` at its root.
fn build_id_schema(keywords: Value) -> Value {
    merge(build_schema(json!({"id": "string"})), keywords)
}

fn build_order_schema() -> Value {
    let size = json!({"type": "integer", "default": 5});
    build_id_schema(json!({"properties": {"size": size}, "required": ["id"]}))
}

#[test]
fn each_keyword_is_enforced() {
    let children = json!({"type": "array", "items": {"$ref": "#/$defs/node"}});
    let definitions = json!({"$defs": {"node": build_schema(json!({"children": children}))}});
    // The schema of the argument `v`, a valid value and an invalid value.
    let rows = [
        (json!({"type": "integer"}), json!(1), json!("1")),
        (json!({"type": ["integer", "null"]}), json!(null), json!(1.5)),
        (json!({"enum": ["a", 1]}), json!(1), json!("b")),
        (json!({"const": {"a": [1]}}), json!({"a": [1.0]}), json!({"a": [2]})),
        (json!({"minimum": 1}), json!(1), json!(0)),
        (json!({"exclusiveMaximum": 1}), json!(0.5), json!(1)),
        (json!({"maximum": 1_u64 << 53}), json!(1_u64 << 53), json!((1_u64 << 53) + 1)),
        (json!({"multipleOf": 0.01}), json!(19.99), json!(0.001)),
        (json!({"maxLength": 2}), json!("😀😀"), json!("abc")),
        (json!({"pattern": r"^[a-z]+\d$"}), json!("ab1"), json!("ab1\n2")),
        (json!({"pattern": r"^\<[a-z]+\>$"}), json!("<a>"), json!("a")),
        (json!({"pattern": r"^[\w-\.]+$"}), json!("a-b.c"), json!("a,b")),
        (json!({"pattern": "^{[0-9]{2}}$"}), json!("{12}"), json!("12")),
        (json!({"pattern": r"^a\B"}), json!("ab"), json!("aé")),
        (json!({"pattern": r"\b\d+\b"}), json!("号7是"), json!("a7b")),
        (json!({"items": {"type": "string"}}), json!(["a"]), json!(["a", 1])),
        (
            json!({"prefixItems": [{"type": "string"}], "items": false}),
            json!(["a"]),
            json!(["a", "b"]),
        ),
        (json!({"uniqueItems": true}), json!([1, "1"]), json!([1, 1.0])),
        (json!({"contains": {"const": 1}, "minContains": 2}), json!([1, 2, 1]), json!([1, 2])),
        (json!({"required": ["a"]}), json!({"a": null}), json!({})),
        (
            json!({"properties": {"a": {}}, "additionalProperties": false}),
            json!({"a": 1}),
            json!({"b": 1}),
        ),
        (
            json!({"patternProperties": {"^n": {"type": "number"}}}),
            json!({"n1": 1}),
            json!({"n1": "1"}),
        ),
        (json!({"propertyNames": {"maxLength": 1}}), json!({"a": 1}), json!({"ab": 1})),
        (json!({"dependentRequired": {"a": ["b"]}}), json!({"a": 1, "b": 1}), json!({"a": 1})),
        (
            json!({"allOf": [{"properties": {"a": {}}}], "unevaluatedProperties": false}),
            json!({"a": 1}),
            json!({"b": 1}),
        ),
        (json!({"oneOf": [{"minimum": 1}, {"maximum": 5}]}), json!(9), json!(3)),
        (json!({"anyOf": [{"type": "string"}, {"type": "null"}]}), json!(null), json!(1)),
        (json!({"not": {"const": 1}}), json!(2), json!(1)),
        (
            json!({"if": {"type": "string"}, "then": {"minLength": 2}, "else": {"minimum": 5}}),
            json!("ab"),
            json!(4),
        ),
        (
            json!({"$ref": "#/$defs/node"}),
            json!({"children": [{"children": []}]}),
            json!({"children": [{"children": 1}]}),
        ),
    ];
    check_rows(rows, |(schema, valid, invalid)| {
        let gateway =
            create_gateway(merge(build_schema(json!({"v": schema})), definitions.clone()));
        let client = gateway.create_client();
        let response = client.call_tool("t", json!({"v": invalid}));
        assert_contains(response.expect_invalid_arguments(), "/v");
        let response = client.call_tool("t", json!({"v": valid}));
        assert_eq!(response.expect_backend_request().parse_json(), json!({"v": valid}));
    });
}

#[test]
fn a_declared_older_dialect_is_applied() {
    let dialects =
        ["http://json-schema.org/draft-07/schema#", "https://json-schema.org/draft/2019-09/schema"];
    check_rows(dialects, |dialect| {
        let tuple = json!({"items": [{"type": "string"}], "additionalItems": false});
        let gateway =
            create_gateway(merge(build_schema(json!({"v": tuple})), json!({"$schema": dialect})));
        let client = gateway.create_client();
        client.call_tool("t", json!({"v": ["a", "b"]})).expect_invalid_arguments();
        client.call_tool("t", json!({"v": ["a"]})).expect_content();
    });
}

#[test]
fn a_missing_required_argument_is_named() {
    let gateway = create_gateway(build_order_schema());
    check_rows([json!({"name": "t"}), json!({"name": "t", "arguments": {}})], |params| {
        check_rows(LATEST_REVISIONS, |version| {
            let client = gateway.create_client().with_version(version);
            let response = client.call_method("tools/call", params.clone());
            let text = response.expect_invalid_arguments();
            assert_contains(text, "required");
            assert_contains(&text.replace("valid", ""), "id");
        });
    });
}

#[test]
fn a_failure_names_at_most_three_violations_and_no_value() {
    let names = ["alpha", "bravo", "charlie", "delta", "echo"];
    let build_object = |value| Value::from_iter(names.map(|name| (name, value)));
    let gateway = create_gateway(build_schema(build_object("integer")));
    let response = gateway.create_client().call_tool("t", build_object("s3cret"));
    let text = response.expect_invalid_arguments();
    assert_eq!(names.iter().filter(|name| text.contains(&format!("/{name}: type"))).count(), 3);
    assert_excludes(text, "s3cret");
}

#[test]
fn defaults_are_not_inserted() {
    let gateway = create_gateway(build_order_schema());
    let response = gateway.create_client().call_tool("t", json!({"id": "a"}));
    assert_eq!(response.expect_backend_request().parse_json(), json!({"id": "a"}));
}

#[test]
fn an_undeclared_argument_is_rejected() {
    let schemas = [
        build_order_schema(),
        build_id_schema(json!({"patternProperties": {"^x_": {}}})),
        build_id_schema(json!({"patternProperties": {"^(?!is_)": {}}})),
        build_id_schema(json!({"allOf": [{"properties": {"more": {"type": "string"}}}]})),
    ];
    check_rows(schemas, |schema| {
        let arguments = json!({"id": "a", "is_admin": true});
        let response = create_gateway(schema).create_client().call_tool("t", arguments);
        assert_contains(response.expect_invalid_arguments(), "is_admin");
    });
}

#[test]
fn a_pattern_property_declares_only_the_names_that_it_validates() {
    let schema = build_id_schema(json!({"patternProperties": {r"^\w+$": {"type": "string"}}}));
    let response = create_gateway(schema).create_client().call_tool("t", json!({"é": 1}));
    assert_contains(response.expect_invalid_arguments(), "additionalProperties");
}

#[test]
fn an_additional_argument_is_forwarded_if_the_schema_allows_it() {
    let composed = json!({"allOf": [{"properties": {"more": {"type": "string"}}}]});
    let rows = [
        (build_id_schema(json!({"additionalProperties": true})), json!({"more": "a"})),
        (build_id_schema(json!({"additionalProperties": {"type": "integer"}})), json!({"more": 1})),
        (build_id_schema(json!({"patternProperties": {"^x_": {}}})), json!({"x_more": 1})),
        (build_id_schema(json!({"patternProperties": {"^(?!is_)": {}}})), json!({"more": 1})),
        (build_id_schema(composed), json!({"more": "a"})),
        (json!({"type": "object"}), json!({"more": 1})),
    ];
    check_rows(rows, |(schema, additional)| {
        let arguments = merge(json!({"id": "a"}), additional);
        let response = create_gateway(schema).create_client().call_tool("t", arguments.clone());
        assert_eq!(response.expect_backend_request().parse_json(), arguments);
    });
}

#[test]
fn a_number_too_large_for_a_double_is_rejected() {
    let schemas = [
        json!({"type": "integer"}),
        json!({"multipleOf": 0.01}),
        json!({"maximum": 1_u64 << 53}),
        json!({"enum": ["a", 1]}),
    ];
    check_rows(schemas, |schema| {
        let gateway = create_gateway(build_schema(json!({"v": schema})));
        check_rows(["1e999999999", "-1e999999999", &"9".repeat(5000)], |number| {
            let arguments = format!(r#"{{"v":{number}}}"#);
            let response = gateway.create_client().call_tool_with_text("t", &arguments);
            assert_contains(response.expect_invalid_arguments(), "out of range");
        });
    });
}

#[test]
fn a_number_too_small_for_a_double_is_rejected_or_forwarded_unchanged() {
    let arguments = r#"{"v":1e-999999999}"#;
    let rows = [
        (json!({"type": "integer"}), false),
        // The validator rounds the number to zero, which is a multiple of any number.
        (json!({"multipleOf": 0.01}), true),
        (json!({"maximum": 1_u64 << 53}), true),
        (json!({"enum": ["a", 1]}), false),
    ];
    check_rows(rows, |(schema, is_valid)| {
        let gateway = create_gateway(build_schema(json!({"v": schema})));
        let response = gateway.create_client().call_tool_with_text("t", arguments);
        if is_valid {
            assert_eq!(response.expect_backend_request().body, arguments.as_bytes());
        } else {
            response.expect_invalid_arguments();
        }
    });
}
