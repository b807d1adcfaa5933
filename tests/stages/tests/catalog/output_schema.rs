//! With an `outputSchema`, a successful result has conforming `structuredContent`.

use toolgate_stage_tests::*;

fn build_array_schema() -> Value {
    json!({"type": "array", "items": {"type": "integer"}})
}

fn create_gateway() -> Gateway {
    let order = build_schema(json!({"id": "integer", "note": "string"}));
    let wrapped = build_schema(json!({"items": build_array_schema()}));
    let schemas = [
        ("order", merge(order, json!({"required": ["id"]}))),
        ("wrapped", merge(wrapped, json!({"required": ["items"]}))),
        ("array", build_array_schema()),
    ];
    let tools = schemas.map(|(name, schema)| build_tool(name, json!({"outputSchema": schema})));
    Gateway::new(&build_open_config(tools))
}

fn call_tool(version: &'static str, name: &str, backend_response: BackendResponse) -> McpResponse {
    let gateway = create_gateway();
    gateway.backend.set_response(backend_response);
    gateway.create_client().with_version(version).call_tool(name, json!({}))
}

#[test]
fn a_conforming_result_is_returned() {
    let order = json!({"id": 1, "more": true});
    check_rows(LATEST_REVISIONS, |version| {
        let response = call_tool(version, "order", BackendResponse::json(&order));
        assert_eq!(*response.expect_structured(), order);
    });
}

#[test]
fn a_mismatch_names_the_field_and_no_value() {
    check_rows([json!(null), json!(424242)], |note| {
        let order = json!({"id": 737373, "note": note});
        let response = call_tool(MODERN, "order", BackendResponse::json(&order));
        assert_contains(response.expect_failure("output_mismatch"), "/note");
        assert_excludes(&response.body, "424242");
        assert_excludes(&response.body, "737373");
    });
}

#[test]
fn a_successful_response_that_is_not_an_object_is_a_mismatch() {
    let rows = [
        ("empty", BackendResponse::new(204, "")),
        ("text", BackendResponse::from_content(200, "text/plain", "fine")),
        ("image", BackendResponse::from_content(200, "image/png", b"\x89PNG")),
        ("array", BackendResponse::json(&json!([1]))),
    ];
    check_rows(rows, |(_, response)| {
        call_tool(MODERN, "order", response).expect_failure("output_mismatch");
    });
}

#[test]
fn an_error_response_is_not_validated() {
    let error =
        BackendResponse::from_content(404, "application/json", r#"{"problem":"no such order"}"#);
    let response = call_tool(MODERN, "order", error);
    assert_contains(response.expect_failure("backend_status"), "no such order");
}

#[test]
fn an_array_may_conform_in_its_items_wrapper() {
    check_rows(LATEST_REVISIONS, |version| {
        let response = call_tool(version, "wrapped", BackendResponse::json(&json!([1, 2])));
        assert_eq!(*response.expect_rows(), json!([1, 2]));
    });
}

#[test]
fn a_modern_client_receives_an_unwrapped_array_if_the_schema_describes_one() {
    let tool = create_gateway().create_client().get_listed_tool("array");
    assert_eq!(tool["outputSchema"], build_array_schema());
    let call = |value| call_tool(MODERN, "array", BackendResponse::json(&value));
    assert_eq!(*call(json!([1, 2])).expect_structured(), json!([1, 2]));
    assert_contains(call(json!([1, "2"])).expect_failure("output_mismatch"), "/1");
}

#[test]
fn a_legacy_client_receives_only_objects() {
    let tool = create_gateway().create_client().with_version(LEGACY).get_listed_tool("array");
    assert!(tool.get("outputSchema").is_none_or(|schema| schema["type"] == "object"), "{tool}");
    let response = call_tool(LEGACY, "array", BackendResponse::json(&json!([1, 2])));
    assert_eq!(*response.expect_rows(), json!([1, 2]));
}
