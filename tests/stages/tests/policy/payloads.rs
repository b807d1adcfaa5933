//! Where a filter finds its rows. A payload that cannot be filtered is withheld.

use flate2::Compression;
use flate2::read::GzEncoder;
use std::io::Read;
use toolgate_stage_tests::rules::*;
use toolgate_stage_tests::*;

const JSON: &str = "application/json";
const SECRET: &str = "s3cret";
/// A row that the caller may see, without its `iban`.
const OWN: &str = r#"{"id":1,"region":"eu","iban":"s3cret"}"#;
/// A row that the caller may not see.
const FOREIGN: &str = r#"{"id":2,"region":"us","note":"s3cret"}"#;

fn build_visible_row() -> Value {
    json!({"id": 1, "region": "eu"})
}

fn create_gateway() -> Gateway {
    let rows = json!({"row": {"role": {"clerk": [build_condition("region", "=", "eu")]}}});
    let columns = json!({"col": {"role": {"clerk": "!iban"}}});
    let both = build_filter_entry(merge(rows.clone(), columns.clone()));
    let entries = json!({
        "both": both,
        "rows": build_filter_entry(rows),
        "columns": build_filter_entry(columns),
        "cel": merge(build_cel_entry("true"), json!({"res-fil": ["always"]})),
        "order": merge(both.clone(), json!({"payloadShape": "object"})),
        "page": merge(both.clone(), json!({"rowsAt": "/data", "keepEnvelope": ["next"]})),
        "deep_page": merge(both.clone(), json!({"rowsAt": "/result/rows"})),
        "typed": both,
        "linked": both,
    });
    let row_schema = json!({
        "type": "object",
        "properties": {},
        "required": ["absent"],
        "additionalProperties": false,
    });
    let schema = build_schema(json!({"items": {"items": row_schema}}));
    let tools = [
        build_tool("typed", json!({"outputSchema": schema})),
        build_tool("linked", json!({"routing": {"responseHeaders": ["Link"]}})),
    ];
    let mut config = build_policy_config(entries, tools);
    config["rule"]["ruleBodies"] = json!({"always": build_cel_row_filter("always", "true")});
    Gateway::new(&config)
}

/// Calls a tool as a clerk, and asserts that the client does not receive `SECRET`.
fn call_tool(version: &'static str, name: &str, backend_response: BackendResponse) -> McpResponse {
    let gateway = create_gateway();
    gateway.backend.set_response(backend_response);
    let clerk = gateway.create_caller(json!({"role": "clerk"})).with_version(version);
    let response = clerk.call_tool(name, json!({}));
    assert_excludes(&response.get_raw_text(), SECRET);
    response
}

fn build_response(body: impl Into<Vec<u8>>) -> BackendResponse {
    BackendResponse::from_content(200, JSON, body)
}

fn filter_body(name: &str, body: impl Into<Vec<u8>>) -> McpResponse {
    call_tool(MODERN, name, build_response(body))
}

#[test]
fn the_text_and_the_structured_content_are_built_from_the_filtered_payload() {
    let array = format!("[{OWN},{FOREIGN}]");
    let indented = format!("{:#}", array.parse::<Value>().unwrap());
    let utf16: Vec<_> =
        format!("\u{feff}{array}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let mut gzip = Vec::new();
    GzEncoder::new(array.as_bytes(), Compression::fast()).read_to_end(&mut gzip).unwrap();
    let with_headers = build_response(format!("[{OWN}]")).with_header("x-total", SECRET);
    let rows = [
        ("array", build_response(array)),
        ("items", build_response(format!(r#"{{"items":[{FOREIGN},{OWN}]}}"#))),
        ("text", BackendResponse::from_content(200, "text/plain", indented)),
        ("UTF-16", BackendResponse::from_content(200, "application/json; charset=utf-16", utf16)),
        ("gzip", build_response(gzip).with_header("content-encoding", "gzip")),
        ("chunks", BackendResponse::chunked(200, ["[", OWN, "]"].map(Vec::from).into())),
        ("headers", with_headers.with_header("etag", SECRET)),
    ];
    check_rows(rows, |(_, backend_response)| {
        check_rows(LATEST_REVISIONS, |version| {
            let response = call_tool(version, "both", backend_response.clone());
            assert_eq!(*response.expect_rows(), json!([build_visible_row()]));
        });
    });
}

#[test]
fn a_payload_that_cannot_be_filtered_is_withheld() {
    let rows = [
        ("text", BackendResponse::from_content(200, "text/plain", format!("iban: {SECRET}"))),
        ("image", BackendResponse::from_content(200, "image/png", b"\x89PNG")),
        ("binary", BackendResponse::from_content(200, "application/pdf", b"%PDF\xff")),
        ("empty", BackendResponse::new(204, "")),
        ("string", BackendResponse::json(&json!(SECRET))),
        ("number", build_response("7")),
        ("JSON in a string", BackendResponse::json(&json!(format!("[{OWN}]")))),
        ("truncated", build_response(format!("[{OWN},{FOREIGN}"))),
        ("JSON lines", build_response(format!("{OWN}\n{FOREIGN}"))),
        ("items and more", build_response(format!(r#"{{"items":[{OWN}],"total":"{SECRET}"}}"#))),
    ];
    check_rows(rows, |(_, backend_response)| {
        check_rows(["rows", "columns", "cel"], |name| {
            call_tool(MODERN, name, backend_response.clone()).assert_filter_failed();
        });
    });
}

#[test]
fn an_error_body_is_withheld() {
    check_rows([400, 404, 422, 500], |status| {
        check_rows([FOREIGN, r#"{"region":"eu","note":"s3cret"}"#], |body| {
            let response =
                call_tool(MODERN, "both", BackendResponse::from_content(status, JSON, body));
            response.expect_failure("backend_status");
        });
    });
}

#[test]
fn an_element_that_is_not_an_object_is_never_returned() {
    let body = format!(r#"{{"items":[{},"{SECRET}",[{FOREIGN}]]}}"#, build_visible_row());
    assert_eq!(*filter_body("rows", body.clone()).expect_rows(), json!([build_visible_row()]));
    filter_body("columns", body).assert_filter_failed();
}

#[test]
fn a_payload_with_a_second_items_key_is_withheld() {
    filter_body("rows", format!(r#"{{"items":[],"\u0069tems":[{FOREIGN}]}}"#))
        .assert_filter_failed();
}

#[test]
fn an_array_with_no_remaining_rows_is_a_successful_result() {
    check_rows(["[]".into(), format!("[{FOREIGN}]")], |body| {
        assert_eq!(*filter_body("both", body).expect_rows(), json!([]));
    });
}

#[test]
fn with_payload_shape_object_an_object_with_items_is_one_row() {
    let own = merge(OWN.parse().unwrap(), json!({"items": [{"sku": "a"}]}));
    let expected = merge(build_visible_row(), json!({"items": [{"sku": "a"}]}));
    assert_eq!(*filter_body("order", own.to_string()).expect_structured(), expected);
    let foreign =
        merge(FOREIGN.parse().unwrap(), json!({"items": [OWN.parse::<Value>().unwrap()]}));
    filter_body("order", foreign.to_string()).assert_filter_denied();
}

#[test]
fn a_page_keeps_only_its_rows_and_the_listed_envelope_keys() {
    let page =
        format!(r#"{{"total":2,"data":[{OWN},{FOREIGN}],"next":"p2","included":[{FOREIGN}]}}"#);
    let expected = json!({"data": [build_visible_row()], "next": "p2"});
    assert_eq!(*filter_body("page", page).expect_structured(), expected);
    let page = format!(r#"{{"result":{{"count":2,"rows":[{OWN},{FOREIGN}]}},"total":2}}"#);
    let expected = json!({"result": {"rows": [build_visible_row()]}});
    assert_eq!(*filter_body("deep_page", page).expect_structured(), expected);
}

#[test]
fn a_page_with_no_array_at_rows_at_is_withheld() {
    let bodies = [
        format!(r#"{{"rows":[{FOREIGN}]}}"#),
        format!(r#"{{"data":"{SECRET}"}}"#),
        format!("[{FOREIGN}]"),
    ];
    check_rows(bodies, |body| filter_body("page", body).assert_filter_failed());
}

#[test]
fn an_output_schema_violation_reveals_nothing_that_was_filtered() {
    let response = filter_body("typed", format!("[{FOREIGN},{FOREIGN},{OWN}]"));
    let text = response.expect_failure("output_mismatch");
    assert_contains(text, "/items/0");
    for part in ["iban", "note", "/items/1", "/items/2"] {
        assert_excludes(text, part);
    }
}

#[test]
fn a_configured_response_header_is_omitted_from_a_filtered_result() {
    let backend_response = build_response(format!("[{OWN},{FOREIGN}]"));
    let response =
        call_tool(MODERN, "linked", backend_response.with_header("link", "</orders/s3cret>"));
    assert_eq!(*response.expect_rows(), json!([build_visible_row()]));
}

#[test]
fn an_event_stream_from_a_rest_backend_is_withheld() {
    let result = json!({"content": [], "structuredContent": FOREIGN.parse::<Value>().unwrap()});
    let event = format!("data: {}\n\n", json!({"jsonrpc": "2.0", "id": 1, "result": result}));
    let backend_response = BackendResponse::from_content(200, "text/event-stream", event);
    call_tool(MODERN, "both", backend_response).assert_filter_failed();
}

#[test]
fn a_row_nested_100000_levels_deep_is_withheld() {
    let nested = r#"{"a":"#.repeat(100_000) + r#"{"iban":"s3cret"}"# + &"}".repeat(100_000);
    filter_body("both", format!(r#"{{"region":"eu","a":{nested}}}"#)).assert_filter_failed();
}
