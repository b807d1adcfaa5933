//! Every kind of successful backend response becomes a valid MCP result.

use crate::create_single_tool_gateway;
use base64::prelude::*;
use flate2::Compression;
use flate2::read::{GzEncoder, ZlibEncoder};
use std::io::Read;
use toolgate_stage_tests::*;

const JSON: &str = "application/json";
const OBJECT: &[u8] = br#"{"a":1}"#;

fn call_tool(version: &'static str, backend_response: BackendResponse) -> McpResponse {
    let gateway = create_single_tool_gateway(json!({}));
    gateway.backend.set_response(backend_response);
    gateway.create_client().with_version(version).call_tool("t", json!({}))
}

fn convert_body(content_type: &str, body: impl Into<Vec<u8>>) -> McpResponse {
    call_tool(MODERN, BackendResponse::from_content(200, content_type, body))
}

fn convert_encoded_body(encoding: &str, body: Vec<u8>) -> McpResponse {
    let response = BackendResponse::from_content(200, JSON, body);
    call_tool(MODERN, response.with_header("content-encoding", encoding))
}

fn read_bytes(mut reader: impl Read) -> Vec<u8> {
    let mut bytes = Vec::new();
    reader.read_to_end(&mut bytes).unwrap();
    bytes
}

fn compress_gzip(bytes: &[u8]) -> Vec<u8> {
    read_bytes(GzEncoder::new(bytes, Compression::fast()))
}

fn list_all_bytes() -> Vec<u8> {
    (0..=255).collect()
}

#[track_caller]
fn assert_text_only(response: &McpResponse, expected: &str) {
    assert_eq!(response.expect_text(), expected);
    assert_eq!(response.expect_result().get("structuredContent"), None);
}

#[test]
fn an_empty_body_becomes_the_text_success() {
    let rows = [
        (204, BackendResponse::from_content(204, JSON, "")),
        (200, BackendResponse::new(200, "")),
        (201, BackendResponse::from_content(201, "image/png", "")),
        (202, BackendResponse::chunked(202, Vec::new())),
    ];
    check_rows(rows, |(_, response)| {
        check_rows(LATEST_REVISIONS, |version| {
            assert_text_only(&call_tool(version, response.clone()), "success");
        });
    });
}

#[test]
fn a_json_object_is_structured_content_whatever_its_content_type() {
    let object = json!({"a": [1, null], "q\"\\": "é😀\u{2028}\n\0"});
    let body = format!("\r\n {}\n", format!("{object:#}").replace("  ", "\t"));
    let mut rows = vec![("none", BackendResponse::new(200, body.clone()))];
    for content_type in [JSON, "application/hal+json", "text/plain", "text/html"] {
        rows.push((content_type, BackendResponse::from_content(201, content_type, body.clone())));
    }
    check_rows(rows, |(_, response)| {
        check_rows(LATEST_REVISIONS, |version| {
            assert_eq!(*call_tool(version, response.clone()).expect_structured(), object);
        });
    });
}

#[test]
fn a_json_array_is_wrapped_as_items() {
    check_rows([json!([]), json!([{"a": 1}, 2])], |array| {
        check_rows(LATEST_REVISIONS, |version| {
            assert_eq!(*call_tool(version, BackendResponse::json(&array)).expect_rows(), array);
        });
    });
}

#[test]
fn a_number_keeps_every_digit() {
    let body = r#"{"id":9007199254740993123456789,"price":19.90,"tiny":1e-400}"#;
    let response = convert_body(JSON, body);
    assert_eq!(response.expect_text(), body);
    assert_contains(&response.body, body);
}

#[test]
fn any_other_text_is_one_text_block() {
    let bodies = [
        "plain é",
        "7",
        r#""a""#,
        "null",
        r#"{"a":"#,
        r#"{"a":1} x"#,
        r#"{"a":1},"isError":true"#,
        "{\"a\":1}\n{\"a\":2}",
        "[1,]",
        "\x01\x7f",
    ];
    check_rows(bodies, |body| {
        check_rows([JSON, "text/plain"], |content_type| {
            assert_text_only(&convert_body(content_type, body), body);
        });
    });
}

#[test]
fn json_after_a_byte_order_mark_is_structured_content() {
    assert_eq!(*convert_body(JSON, "\u{feff}{\"a\":1}").expect_structured(), json!({"a": 1}));
}

#[test]
fn text_is_decoded_with_its_declared_charset() {
    let rows: [(&str, &[u8], &str); _] = [
        ("ISO-8859-1", b"bl\xe5b\xe6r", "blåbær"),
        ("\"windows-1252\"", b"5 \x80", "5 €"),
        ("utf-16le", b"\xe9\x00\x3d\xd8\x00\xde", "é😀"),
        ("Shift_JIS", b"\x93\x8c\x8b\x9e", "東京"),
    ];
    check_rows(rows, |(charset, body, text)| {
        assert_text_only(&convert_body(&format!("Text/Plain; Charset={charset}"), body), text);
    });
}

#[test]
fn invalid_text_is_a_failure_and_is_not_repaired() {
    check_rows(["text/plain", "text/plain; charset=utf-8", JSON], |content_type| {
        let response = convert_body(content_type, b"{\"name\":\"bl\xe5b\xe6r\"}");
        assert_excludes(response.expect_failure("invalid_text"), "\u{fffd}");
    });
}

#[test]
fn an_image_or_audio_body_becomes_a_block_of_that_type() {
    check_rows([("image/png", "image"), ("audio/wav", "audio")], |(content_type, block_type)| {
        check_rows(LATEST_REVISIONS, |version| {
            let response = call_tool(
                version,
                BackendResponse::from_content(200, content_type, list_all_bytes()),
            );
            let data = BASE64_STANDARD.encode(list_all_bytes());
            let block = json!({"type": block_type, "mimeType": content_type, "data": data});
            assert_eq!(response.expect_content(), [block]);
        });
    });
}

#[test]
fn any_other_binary_body_becomes_an_embedded_resource() {
    check_rows(["application/pdf", "application/octet-stream"], |content_type| {
        let block = json!({
            "type": "resource",
            "resource": {
                "uri": "toolgate://tools/t/result",
                "mimeType": content_type,
                "blob": BASE64_STANDARD.encode(list_all_bytes()),
            },
        });
        assert_eq!(convert_body(content_type, list_all_bytes()).expect_content(), [block]);
    });
}

#[test]
fn a_compressed_body_is_decoded() {
    let zlib = read_bytes(ZlibEncoder::new(OBJECT, Compression::fast()));
    check_rows([("gzip", compress_gzip(OBJECT)), ("deflate", zlib)], |(encoding, body)| {
        let response = convert_encoded_body(encoding, body);
        assert_eq!(*response.expect_structured(), json!({"a": 1}));
        assert_eq!(response.headers.get("content-encoding"), None);
    });
}

#[test]
fn a_body_that_cannot_be_decoded_is_a_failure() {
    // 64 MiB when decoded. Concatenated gzip members are one valid gzip stream.
    let oversized = compress_gzip(&vec![b' '; 1 << 20]).repeat(64);
    let mut truncated = compress_gzip(OBJECT);
    truncated.truncate(truncated.len() - 9);
    let rows = [
        ("gzip", "response_too_large", oversized),
        ("gzip", "bad_encoding", truncated),
        ("gzip", "bad_encoding", compress_gzip(b"").repeat(10_001)),
        ("gzip", "bad_encoding", OBJECT.into()),
        ("compress", "unsupported_encoding", OBJECT.into()),
    ];
    check_rows(rows, |(encoding, reason, body)| {
        let response = convert_encoded_body(encoding, body);
        assert_contains(&response.expect_failure(reason).to_lowercase(), "tool t ");
    });
}

#[test]
fn concatenated_gzip_members_are_one_body() {
    let body = [compress_gzip(br#"{"a":"#), compress_gzip(b""), compress_gzip(b"1}")].concat();
    assert_eq!(*convert_encoded_body("gzip", body).expect_structured(), json!({"a": 1}));
}

#[test]
fn text_that_would_exceed_64_mib_when_escaped_is_too_large() {
    let mut config = build_open_config([build_tool("t", json!({}))]);
    config["mcp-router"]["maxResponseBodyBytes"] = json!(32 << 20);
    let gateway = Gateway::new(&config);
    gateway.backend.set_response(BackendResponse::from_content(
        200,
        "text/plain",
        vec![1; 11 << 20],
    ));
    let response = gateway.create_client().call_tool("t", json!({}));
    assert_contains(response.expect_failure("response_too_large"), "64 MiB");
}

#[test]
fn a_body_may_be_split_at_any_byte() {
    let chunks = r#"{"a":"é😀\n"}"#.bytes().map(|byte| vec![byte]).collect();
    let response = call_tool(MODERN, BackendResponse::chunked(200, chunks));
    assert_eq!(*response.expect_structured(), json!({"a": "é😀\n"}));
}

#[test]
fn only_the_configured_response_headers_appear_in_the_result() {
    let routing = json!({"responseHeaders": ["Link", "Location"]});
    let gateway = create_single_tool_gateway(json!({"routing": routing}));
    check_rows([OBJECT, b""], |body| {
        gateway.backend.set_response(
            BackendResponse::from_content(201, JSON, body)
                .with_header("link", "</orders?page=2>")
                .with_header("location", "/orders/7")
                .with_header("etag", "unlisted"),
        );
        let response = gateway.create_client().call_tool("t", json!({}));
        let shown = &response.expect_content()[1]["text"];
        assert_eq!(shown, "link: </orders?page=2>\nlocation: /orders/7");
        assert_excludes(&response.get_raw_text(), "unlisted");
        assert_eq!(response.headers.get("location"), None);
    });
}
