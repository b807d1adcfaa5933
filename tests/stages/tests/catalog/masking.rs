//! A masked argument is replaced before it is sent to the backend.

use crate::create_single_tool_gateway;
use toolgate_stage_tests::*;

const MASK: &str = "******";

fn create_gateway() -> Gateway {
    let secret = json!({"type": "string", "x-mask": true});
    let properties = json!({
        "plain": {},
        "off": {"x-mask": false},
        "masked": {"x-mask": true},
        "sensitive": {"x-sensitive": true},
        "pattern": {"type": "string", "x-mask": true, "x-mask-pattern": "[0-9]{4}"},
        "sensitive_pattern": {"type": "string", "x-sensitive": true, "x-mask-pattern": "[0-9]{4}"},
        "bounded": {"x-mask-pattern": r"\b\d{4}\b|\bø\w+\b"},
        "tagged": {"x-mask-pattern": r"\d{4}|\<pin\>\d+\<\/pin\>"},
        "referenced": {"$ref": "#/$defs/secret"},
        "all_of": {"allOf": [secret]},
        "any_of": {"anyOf": [{"type": "null"}, build_schema(json!({"pin": secret}))]},
        "list": {"type": "array", "items": build_schema(json!({"pin": secret, "name": "string"}))},
        "tuple": {"type": "array", "prefixItems": [{"type": "string"}, secret]},
        "keyed": {"type": "object", "patternProperties": {"^key_": secret}},
        "accented": {"type": "object", "patternProperties": {r"^\w+_ssn$": secret}},
        "lookahead": {"type": "object", "patternProperties": {"^(?!public_)": secret}},
        "additional": {
            "type": "object",
            "properties": {"name": {"type": "string"}},
            "additionalProperties": secret,
        },
        "tree": {"$ref": "#/$defs/tree"},
        "pin": {"type": "string", "pattern": "^[0-9]{4}$", "x-mask": true},
        "x-mask": {"type": "string"},
    });
    let mut schema = build_schema(properties);
    let tree = build_schema(json!({"pin": secret, "next": {"$ref": "#/$defs/tree"}}));
    schema["$defs"] = json!({"secret": secret, "tree": tree});
    create_single_tool_gateway(json!({"method": "POST", "inputSchema": schema}))
}

#[test]
fn the_backend_receives_the_masked_value() {
    let gateway = create_gateway();
    let rows = [
        ("plain", json!("a"), json!("a")),
        ("off", json!("a"), json!("a")),
        ("masked", json!("a"), json!(MASK)),
        ("masked", json!(1234), json!(MASK)),
        ("masked", json!(true), json!(MASK)),
        (
            "masked",
            json!({"a": [1, "b"], "c": {"d": 2}}),
            json!({"a": [MASK, MASK], "c": {"d": MASK}}),
        ),
        ("sensitive", json!("a"), json!(MASK)),
        ("pattern", json!("card 1234-5678 ok"), json!("card ******-****** ok")),
        ("pattern", json!("no digits"), json!(MASK)),
        ("sensitive_pattern", json!("card 1234"), json!(MASK)),
        ("bounded", json!("号1234是 1234 a1234 øké"), json!("号******是 ****** a1234 ******")),
        ("tagged", json!("1234 <pin>56</pin>"), json!("****** ******")),
        ("referenced", json!("a"), json!(MASK)),
        ("all_of", json!("a"), json!(MASK)),
        ("any_of", json!({"pin": "a"}), json!({"pin": MASK})),
        ("list", json!([{"pin": "a", "name": "b"}]), json!([{"pin": MASK, "name": "b"}])),
        ("tuple", json!(["a", "b"]), json!(["a", MASK])),
        ("keyed", json!({"key_1": "a", "other": "b"}), json!({"key_1": MASK, "other": "b"})),
        ("accented", json!({"josé_ssn": "a"}), json!({"josé_ssn": MASK})),
        (
            "lookahead",
            json!({"public_1": "a", "other": "b"}),
            json!({"public_1": "a", "other": MASK}),
        ),
        ("additional", json!({"name": "a", "other": "b"}), json!({"name": "a", "other": MASK})),
        ("tree", json!({"next": {"next": {"pin": "a"}}}), json!({"next": {"next": {"pin": MASK}}})),
        ("pin", json!("1234"), json!(MASK)),
    ];
    check_rows(rows, |(name, value, expected)| {
        let response = gateway.create_client().call_tool("t", json!({name: value}));
        assert_eq!(response.expect_backend_request().parse_json(), json!({name: expected}));
    });
}

#[test]
fn an_argument_with_an_escaped_key_is_masked() {
    let response =
        create_gateway().create_client().call_tool_with_text("t", r#"{"m\u0061sked":"a"}"#);
    assert_eq!(response.expect_backend_request().parse_json(), json!({"masked": MASK}));
}

#[test]
fn masking_applies_in_every_location() {
    let secret = json!({"type": "string", "x-mask": true});
    let gateway = create_single_tool_gateway(json!({
        "inputSchema": build_schema(json!({"q": secret, "h": secret, "c": secret})),
        "routing": {"parameters": {"q": "query", "h": "header", "c": "cookie"}},
    }));
    let arguments = json!({"q": "s3cret", "h": "s3cret", "c": "s3cret"});
    let response = gateway.create_client().call_tool("t", arguments);
    let request = response.expect_backend_request();
    assert_eq!(request.headers.get("h"), Some(MASK));
    assert_excludes(&String::from_utf8_lossy(&request.headers.encode()), "s3cret");
    assert!(request.body.is_empty());
}

#[test]
fn the_mask_keywords_are_not_listed_but_a_property_with_such_a_name_is() {
    let mut tool = create_gateway().create_client().get_listed_tool("t");
    let properties = tool["inputSchema"]["properties"].as_object_mut().unwrap();
    assert_eq!(properties.shift_remove("x-mask"), Some(json!({"type": "string"})));
    assert_excludes(&tool.to_string(), "x-mask");
    assert_excludes(&tool.to_string(), "x-sensitive");
}
