//! Once a write has been sent, no response suggests that it was not.

use crate::mcp_server::*;
use toolgate_stage::{Direction, MemoryReservation};
use toolgate_stage_tests::rules::{build_condition, build_filter_entry};
use toolgate_stage_tests::*;

const RAN: &str = "ran, and only its result is missing";
const MAY_HAVE_RUN: &str = "was sent and may have run";

/// The POST `pay`, the GET `read` and the MCP tool `remote`, each with row and column filters.
fn create_filtered_gateway() -> Gateway {
    let entry = build_filter_entry(json!({
        "row": {"role": {"clerk": [build_condition("region", "=", "eu")]}},
        "col": {"role": {"clerk": "!iban"}},
    }));
    let tools = [build_tool("pay", json!({"method": "POST"})), build_mcp_tool("remote", json!({}))];
    let mut config =
        build_policy_config(json!({"pay": entry, "read": entry, "remote": entry}), tools);
    config["mcp-router"]["maxResponseBodyBytes"] = json!(2048);
    Gateway::new(&config)
}

fn call_as_clerk(gateway: &Gateway, tool: &str) -> McpResponse {
    gateway.create_caller(json!({"role": "clerk"})).call_tool(tool, json!({}))
}

#[test]
fn a_write_that_answers_with_nothing_succeeds_under_filters() {
    let gateway = create_filtered_gateway();
    for response in [BackendResponse::new(204, ""), BackendResponse::new(201, "\n")] {
        gateway.backend.set_response(response);
        assert_eq!(call_as_clerk(&gateway, "pay").expect_text(), "success");
    }
    serve_mcp(&gateway, |request| {
        BackendResponse::json(&build_result(request, json!({"content": []})))
    });
    assert_eq!(call_as_clerk(&gateway, "remote").expect_text(), "success");
}

#[test]
fn a_write_whose_result_is_missing_says_that_it_ran() {
    let large = json!({"region": "eu", "note": "x".repeat(3000)}).to_string();
    let rows = [
        (BackendResponse::json(&json!({"region": "us"})), "filter_denied"),
        (BackendResponse::from_content(200, "text/plain", "paid"), "filter_failed"),
        (BackendResponse::new(201, large.clone()), "response_too_large"),
        (BackendResponse::chunked(200, vec![large.into()]), "response_too_large"),
        (BackendResponse::new(303, ""), "backend_status"),
        (BackendResponse::new(200, "x").with_header("content-encoding", "gzip"), "bad_encoding"),
    ];
    let gateway = create_filtered_gateway();
    check_rows(rows, |(response, reason)| {
        gateway.backend.set_response(response);
        let write = call_as_clerk(&gateway, "pay");
        let text = write.expect_failure(reason);
        assert_contains(text, RAN);
        assert_excludes(text, "denied");
        assert_excludes(text, "failed");
        assert_excludes(call_as_clerk(&gateway, "read").expect_failure(reason), RAN);
    });
}

#[test]
fn an_mcp_write_whose_result_is_withheld_says_that_it_ran() {
    let gateway = create_filtered_gateway();
    serve_mcp(&gateway, |request| {
        BackendResponse::from_events(&[build_text_result(request, "paid")])
    });
    assert_contains(call_as_clerk(&gateway, "remote").expect_failure("filter_failed"), RAN);
}

#[test]
fn a_write_whose_result_does_not_match_its_schema_says_that_it_ran() {
    let fields = json!({"method": "POST", "outputSchema": {"type": "object", "required": ["id"]}});
    let gateway = Gateway::new(&build_open_config([build_tool("pay", fields)]));
    let response = gateway.create_client().call_tool("pay", json!({}));
    assert_contains(response.expect_failure("output_mismatch"), RAN);
}

#[test]
fn a_write_with_an_unknown_effect_says_that_it_may_have_run() {
    let reset = "upstream_reset_before_response_started{connection_termination}";
    let rows = [
        (BackendResponse::from_envoy(504, "response_timeout"), "backend_timeout"),
        (BackendResponse::from_envoy(503, reset), "backend_unreachable"),
        (BackendResponse::new(502, ""), "backend_status"),
        (BackendResponse::new(302, ""), "backend_status"),
    ];
    let gateway = create_filtered_gateway();
    check_rows(rows, |(response, reason)| {
        gateway.backend.set_response(response);
        assert_contains(call_as_clerk(&gateway, "pay").expect_failure(reason), MAY_HAVE_RUN);
    });
}

#[test]
fn a_write_that_was_declined_or_never_connected_is_a_plain_failure() {
    let refused =
        "upstream_reset_before_response_started{remote_connection_failure|Connection_refused}";
    let rows = [
        (BackendResponse::new(409, ""), "backend_status"),
        (BackendResponse::new(307, ""), "backend_status"),
        (BackendResponse::from_envoy(503, refused), "backend_unreachable"),
    ];
    let gateway = create_filtered_gateway();
    check_rows(rows, |(response, reason)| {
        gateway.backend.set_response(response);
        assert_contains(call_as_clerk(&gateway, "pay").expect_failure(reason), "Tool pay failed");
    });
}

#[test]
fn a_response_that_meets_the_memory_limit_has_a_retry_hint_only_for_a_read() {
    let tools = [build_tool("pay", json!({"method": "POST"})), build_tool("read", json!({}))];
    let gateway = Gateway::new(&build_open_config(tools));
    gateway.backend.set_response(BackendResponse::new(200, "x".repeat(100_000)));
    let mut other_responses = MemoryReservation::new(Direction::Response);
    other_responses.resize(256 << 20).unwrap();

    let read = gateway.create_client().call_tool("read", json!({}));
    read.expect_error(200, code::OVER_QUOTA, "gateway_busy");
    assert_eq!(read.message["error"]["data"]["retryAfterMs"], 1000);

    let write = gateway.create_client().call_tool("pay", json!({}));
    assert_contains(write.expect_failure("gateway_busy"), RAN);
    assert_excludes(&write.get_raw_text().to_lowercase(), "retry");
}

#[test]
fn a_stream_that_closes_before_its_result_says_that_the_call_may_still_be_running() {
    let tool = build_mcp_tool("t", json!({"safety": {"read_only": true}}));
    let gateway = Gateway::new(&build_open_config([tool]));
    serve_mcp(&gateway, |_| {
        BackendResponse::from_content(200, "text/event-stream", "id: 1\nretry: 100\ndata:\n\n")
    });
    let response = open_session(&gateway.create_client()).call_tool("t", json!({}));
    assert_contains(response.expect_failure("no_result"), "may still be running");
}

#[test]
fn an_mcp_error_from_the_tools_own_code_says_that_a_write_may_have_run() {
    check_rows([(-32603, true), (-32000, true), (-32602, false)], |(code, may_have_run)| {
        let gateway = create_filtered_gateway();
        serve_mcp(&gateway, move |request| {
            BackendResponse::json(&build_error(request, json!({"code": code, "message": "no"})))
        });
        let response = call_as_clerk(&gateway, "remote");
        assert_eq!(response.expect_failure("backend_error").contains(MAY_HAVE_RUN), may_have_run);
    });
}

#[test]
fn an_mcp_tools_own_error_under_a_filter_is_a_backend_error_without_its_text() {
    let gateway = create_filtered_gateway();
    serve_mcp(&gateway, |request| {
        let result = json!({"isError": true, "content": [{"type": "text", "text": "IBAN DE02"}]});
        BackendResponse::json(&build_result(request, result))
    });
    let response = call_as_clerk(&gateway, "remote");
    assert_contains(response.expect_failure("backend_error"), "reported an error");
    assert_excludes(&response.body, "DE02");
}

#[test]
fn a_conflict_is_inconclusive_only_if_the_write_may_have_been_repeated() {
    let retry = json!({"enabled": true, "maxAttempts": 2, "retryOn": ["timeout"]});
    let fields = json!({
        "method": "POST",
        "inputSchema": build_schema(json!({"idempotencyKey": "string"})),
        "safety": {"idempotent": true, "destructive": true},
        "runtime": {"retry": retry},
    });
    let gateway = Gateway::new(&build_open_config([build_tool("pay", fields)]));
    gateway.backend.set_response(BackendResponse::new(409, ""));
    check_rows(
        [(json!({"idempotencyKey": "k"}), true), (json!({}), false)],
        |(arguments, expected)| {
            let response = gateway.create_client().call_tool("pay", arguments);
            assert_eq!(response.expect_failure("backend_status").contains(MAY_HAVE_RUN), expected);
        },
    );
}
