//! The masking keywords of an `outputSchema` apply to the result.

use toolgate_stage_tests::*;

fn build_customer_schema() -> Value {
    build_schema(json!({
        "name": "string",
        "ssn": {"type": "string", "pattern": "^[0-9-]+$", "x-mask": true},
        "salary": {"type": "integer", "minimum": 1, "x-sensitive": true},
        "card": {"type": "string", "x-mask-pattern": r"\d{4} "},
    }))
}

fn build_customer() -> Value {
    json!({"name": "Ada", "ssn": "078-05-1120", "salary": 98765, "card": "4111 2222"})
}

fn build_masked_customer() -> Value {
    json!({"name": "Ada", "ssn": "******", "salary": "******", "card": "******2222"})
}

fn create_gateway(fields: Value) -> Gateway {
    Gateway::new(&build_open_config([build_tool("t", fields)]))
}

#[test]
fn a_masked_result_matches_the_listed_schema() {
    let gateway = create_gateway(json!({"outputSchema": build_customer_schema()}));
    gateway.backend.set_response(BackendResponse::json(&build_customer()));
    for version in [LEGACY, MODERN] {
        let client = gateway.create_client().with_version(version);
        let response = client.call_tool("t", json!({}));
        assert_eq!(*response.expect_structured(), build_masked_customer());
        let listed_schema = &client.list_tools()[0]["outputSchema"];
        assert!(
            jsonschema::is_valid(listed_schema, response.expect_structured()),
            "{listed_schema}"
        );
        assert_eq!(listed_schema["properties"]["name"], json!({"type": "string"}));
    }
}

#[test]
fn the_rows_of_an_array_are_masked_however_the_schema_describes_it() {
    let array_schema = json!({"type": "array", "items": build_customer_schema()});
    let schemas = [
        build_schema(json!({"items": array_schema})),
        json!({"items": build_customer_schema()}),
        json!({"type": "array", "items": {"$ref": "#/$defs/c"}, "$defs": {"c": build_customer_schema()}}),
        array_schema,
        build_customer_schema(),
    ];
    check_rows(schemas, |schema| {
        let gateway = create_gateway(json!({"outputSchema": schema}));
        gateway
            .backend
            .set_response(BackendResponse::json(&Value::from(vec![build_customer(); 200])));
        let response = gateway.create_client().with_version(LEGACY).call_tool("t", json!({}));
        assert_eq!(
            *response.expect_structured(),
            json!({"items": vec![build_masked_customer(); 200]})
        );
    });
}

#[test]
fn the_listed_schema_drops_constraints_that_other_subschemas_put_on_a_masked_value() {
    let constrained = build_schema(json!({"ssn": {"pattern": "^[0-9-]+$"}}));
    let masked = build_schema(json!({"ssn": {"x-mask": true}}));
    let schemas = [
        json!({"type": "object", "allOf": [constrained, masked]}),
        merge(constrained, json!({"$ref": "#/$defs/masked", "$defs": {"masked": masked}})),
        build_schema(json!({"ssn": {"allOf": [{"x-mask": true}, {"minLength": 11}]}})),
        build_schema(json!({"cards": {"uniqueItems": true, "items": {"x-mask": true}}})),
    ];
    check_rows(schemas, |schema| {
        let gateway = create_gateway(json!({"outputSchema": schema}));
        let body = json!({"ssn": "078-05-1120", "cards": ["1", "2"]});
        gateway.backend.set_response(BackendResponse::json(&body));
        let client = gateway.create_client();
        let response = client.call_tool("t", json!({}));
        let listed_schema = &client.list_tools()[0]["outputSchema"];
        assert_contains(&response.body, "******");
        assert!(jsonschema::is_valid(listed_schema, response.expect_structured()));
    });
}

#[test]
fn the_text_of_an_mcp_result_is_rebuilt_from_the_masked_value() {
    let gateway = create_gateway(json!({
        "apiType": "mcp", "path": "/mcp", "method": "call", "outputSchema": build_customer_schema(),
        "backendMcpProtocol": "stateless", "backendCredentialMode": "anonymous",
    }));
    let result = json!({
        "content": [{"type": "text", "text": "The SSN is 078-05-1120"}],
        "structuredContent": build_customer(),
        "_meta": {"copy": "078-05-1120"},
    });
    gateway
        .backend
        .set_response(BackendResponse::json(&json!({"jsonrpc": "2.0", "id": 1, "result": result})));
    let response = gateway.create_client().call_tool("t", json!({}));
    assert_eq!(*response.expect_structured(), build_masked_customer());
    assert_excludes(&response.body, "078-05");
}

#[test]
fn the_backends_value_is_validated_before_it_is_masked() {
    let gateway = create_gateway(json!({"outputSchema": build_customer_schema()}));
    gateway.backend.set_response(BackendResponse::json(&json!({"ssn": "not a number"})));
    let response = gateway.create_client().call_tool("t", json!({}));
    assert_contains(response.expect_failure("output_mismatch"), "/ssn: pattern");
    assert_excludes(&response.body, "not a number");
}

#[test]
fn a_backends_error_text_is_withheld_from_a_tool_with_masks() {
    let gateway = create_gateway(json!({"outputSchema": build_customer_schema()}));
    gateway.backend.set_response(BackendResponse::new(409, build_customer().to_string()));
    let response = gateway.create_client().call_tool("t", json!({}));
    assert_contains(response.expect_failure("backend_status"), "409");
    assert_excludes(&response.body, "078-05");

    let gateway = create_gateway(json!({
        "apiType": "mcp", "path": "/mcp", "method": "call", "outputSchema": build_customer_schema(),
        "backendMcpProtocol": "stateless", "backendCredentialMode": "anonymous",
    }));
    let log = json!({"level": "emergency", "data": "078-05-1120"});
    let result = json!({"isError": true, "content": [{"type": "text", "text": "078-05-1120"}]});
    gateway.backend.set_response(BackendResponse::from_events(&[
        json!({"jsonrpc": "2.0", "method": "notifications/message", "params": log}),
        json!({"jsonrpc": "2.0", "id": 1, "result": result}),
    ]));
    let response = gateway.create_client().with_version(LEGACY).call_tool("t", json!({}));
    response.expect_failure("backend_error");
    assert_excludes(&response.body, "078-05");
}

#[test]
fn a_misspelled_mask_keyword_is_a_load_error() {
    let rows = [("x-masked", "x-mask"), ("X_Mask", "x-mask"), ("x-sensitve", "x-sensitive")];
    check_rows(rows, |(keyword, intended)| {
        let schema = build_schema(json!({"ssn": {keyword: true}}));
        let config = build_open_config([build_tool("t", json!({"outputSchema": schema}))]);
        assert_contains(&get_load_errors(&config), &format!("write `{intended}`"));
    });
}
