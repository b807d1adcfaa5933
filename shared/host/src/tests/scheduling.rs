//! Callouts and timers.

use super::fake_abi::with_state;
use super::gateway::*;
use super::proxy::build_envoy_response;
use serde_json::json;

#[test]
fn a_call_is_held_until_its_handshake_ends() {
    for_each_encoding(23, |gateway, encoding| {
        let stream = gateway.send_request(Request::call_tool("remote", "a"), encoding);
        gateway.assert_not_sent(stream);
        gateway.serve_callouts();
        let request = gateway.expect_backend_request(stream);
        assert_eq!(request.headers.get("mcp-session-id"), Some("backend-session"));
        assert_eq!(parse_json(request)["params"]["arguments"], json!({"text": "a"}));
        assert!(!request.trailers.has("x-checksum"));
    });
}

#[test]
fn a_callout_that_is_reset_or_refused_fails_the_call() {
    for_each_layout(|gateway| {
        for is_refused in [false, true] {
            with_state(|state| state.refuses_callouts = is_refused);
            let stream = gateway.send_request(Request::call_tool("remote", "a"), ONE_FRAME);
            while let Some(callout) = take_callout() {
                gateway.proxy.finish_callout(&callout, None);
            }
            let text = gateway.expect_failure(stream);
            assert!(text.starts_with("Tool remote failed"), "{text}");
            gateway.assert_not_sent(stream);
        }
    });
}

#[test]
fn a_disconnect_during_a_handshake_sends_no_call_and_closes_the_backends_session() {
    for_each_layout(|gateway| {
        let stream = gateway.send_request(Request::call_tool("remote", "a"), ONE_FRAME);
        gateway.disconnect_client(stream);
        assert!(gateway.serve_callouts().contains(&"DELETE".into()));
        gateway.assert_not_sent(stream);
        assert_eq!(gateway.proxy.count_live_filters(), 0);
    });
}

#[test]
fn a_call_that_envoy_has_answered_is_not_sent_after_its_handshake() {
    for_each_layout(|gateway| {
        let stream = gateway.send_request(Request::call_tool("remote", "a"), ONE_FRAME);
        gateway.proxy.send_local_response(stream, build_envoy_response("408"));
        gateway.serve_callouts();
        gateway.assert_rejected(stream, 200, "filter_missing");
    });
}

#[test]
fn a_timer_ends_a_cancelled_call() {
    for_each_layout(|gateway| {
        let session_id = gateway.open_session();
        let mut post = |message| {
            let request = Request::post_message(message).with_header("mcp-session-id", &session_id);
            let stream = gateway.send_request(request, ONE_FRAME);
            gateway.serve_callouts();
            stream
        };
        let params = json!({"name": "remote", "arguments": {}});
        let call =
            post(json!({"jsonrpc": "2.0", "id": 7, "method": "tools/call", "params": params}));
        let other_call =
            post(json!({"jsonrpc": "2.0", "id": 8, "method": "tools/call", "params": params}));
        post(
            json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 7}}),
        );
        assert!(!gateway.proxy.streams[call].is_ended);

        gateway.proxy.advance_clock(1000);
        let text = gateway.expect_failure(call);
        assert!(text.contains("cancelled"), "{text}");
        assert!(!gateway.proxy.streams[other_call].is_ended);

        gateway.disconnect_client(other_call);
        gateway.proxy.advance_clock(1000);
        gateway.serve_callouts();
        assert_eq!(gateway.proxy.count_live_filters(), 0);
        assert!(with_state(|state| state.ticks.values().all(|tick| tick.period_ms >= 1000)));
    });
}

#[test]
fn a_request_with_no_body_can_wait_for_a_callout() {
    for_each_layout(|gateway| {
        let session_id = gateway.open_session();
        let request = Request::new("DELETE", "/mcp", "").with_header("mcp-session-id", &session_id);
        let stream = gateway.send_request(request, ONE_FRAME);
        assert_eq!(gateway.serve_callouts(), ["DELETE"]);
        assert_eq!(gateway.expect_response(stream).headers.status(), 204);
    });
}
