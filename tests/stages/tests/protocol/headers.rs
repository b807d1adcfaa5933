//! The HTTP method, the media types, and header values that are not UTF-8.

use toolgate_stage_tests::*;

fn create_gateway() -> Gateway {
    Gateway::new(&build_open_config([build_tool("echo", json!({"method": "POST"}))]))
}

#[test]
fn a_client_that_does_not_accept_json_gets_406() {
    let gateway = create_gateway();
    check_rows(["text/html", "text/event-stream;q=1, image/png"], |accept| {
        check_rows(LATEST_REVISIONS, |version| {
            let client = gateway.create_client().with_version(version);
            let response = client.with_header("accept", accept).call_tool("echo", json!({}));
            response.expect_rejection(406, code::INVALID_REQUEST, "not_acceptable");
        });
    });
}

#[test]
fn media_types_are_parsed_as_http_defines_them() {
    let gateway = create_gateway();
    let rows = [
        ("accept", "text/event-stream,application/json"),
        ("accept", "Application/JSON;q=0.9, Text/Event-Stream;q=0.8"),
        ("accept", "*/*"),
        ("content-type", "Application/JSON; charset=UTF-8"),
    ];
    check_rows(rows, |(name, value)| {
        let client = gateway.create_client().with_header(name, value);
        client.call_tool("echo", json!({})).expect_content();
    });
}

#[test]
fn other_http_methods_get_405() {
    let gateway = create_gateway();
    let client = gateway.create_client().with_version("2025-03-26");
    check_rows(["GET", "PUT", "PATCH", "HEAD", "DELETE"], |method| {
        let response =
            client.with_header("accept", "text/event-stream").send_bodiless_request(method, "/mcp");
        response.expect_rejection(405, code::INVALID_REQUEST, "method_not_allowed");
        assert_contains(response.headers.get("allow").unwrap(), "POST");
    });
}
