//! A backend's response reaches the client only through the stages, however it is framed.

use super::fake_abi::with_state;
use super::gateway::*;
use super::proxy::{BUFFER_LIMIT, Frame, build_envoy_response};
use proxy_wasm::types::MapType;
use serde_json::{Value, json};
use toolgate_config::filter_state;
use toolgate_stage::{Direction, MemoryReservation};

const NO_LENGTH: Encoding = Encoding { chunk_size: 4096, has_length: false, has_trailers: false };

fn format_event(message: Value) -> String {
    format!("data: {message}\n\n")
}

fn build_mcp_result(id: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "result": {"content": [], "structuredContent": {"a": 1}}})
}

#[test]
fn a_rest_response_is_wrapped() {
    for_each_encoding(3, |gateway, encoding| {
        let stream = gateway.start_call("save");
        gateway.send_response(stream, "200", r#"{"saved":true}"#, encoding);
        assert_eq!(gateway.expect_result(stream), json!({"saved": true}));
        assert_eq!(gateway.proxy.count_live_filters(), 0);
    });
}

#[test]
fn a_response_that_arrives_in_one_read_is_filtered() {
    for_each_encoding(3, |gateway, encoding| {
        let stream = gateway.start_call("report");
        let body = r#"{"id":1,"secret":2}"#;
        let frames = gateway.prepare_response(stream, "200", "application/json", body, encoding);
        gateway.proxy.read_frames(stream, Direction::Response, frames);
        gateway.proxy.run_event_loop();
        assert_eq!(gateway.expect_result(stream), json!({"id": 1}));
    });
}

#[test]
fn a_response_over_envoys_buffer_limit_is_filtered() {
    let text = "x".repeat(3 * BUFFER_LIMIT);
    for_each_encoding(4096, |gateway, encoding| {
        // Other layouts pause a body of unknown length, so their dispatch routes raise the limit.
        if !encoding.has_length && gateway.layout != PAIRED_LAYOUT {
            return;
        }
        let stream = gateway.start_call("report");
        gateway.send_response(
            stream,
            "200",
            &json!({"text": text, "secret": 2}).to_string(),
            encoding,
        );
        assert_eq!(gateway.expect_result(stream), json!({"text": text}));
    });
}

#[test]
fn a_response_with_no_body_is_a_result() {
    for_each_encoding(1, |gateway, encoding| {
        let stream = gateway.start_call("save");
        gateway.send_response(stream, "204", "", encoding);
        gateway.expect_result(stream);
    });
}

#[test]
fn a_response_over_the_size_limit_is_replaced() {
    let body = json!({"text": "x".repeat(2 * MAX_RESPONSE_BYTES)}).to_string();
    for_each_encoding(4096, |gateway, encoding| {
        let stream = gateway.start_call("save");
        gateway.send_response(stream, "200", &body, encoding);
        let text = gateway.expect_failure(stream);
        assert!(text.contains("ran") && text.contains(&MAX_RESPONSE_BYTES.to_string()), "{text}");
    });
}

#[test]
fn an_error_status_becomes_a_failed_result() {
    for_each_encoding(3, |gateway, encoding| {
        let stream = gateway.start_call("save");
        gateway.send_response(stream, "409", r#"{"message":"already saved"}"#, encoding);
        let text = gateway.expect_failure(stream);
        assert!(text.contains("409") && text.contains("already saved"), "{text}");
    });
}

#[test]
fn envoys_own_response_to_a_dispatched_call_is_replaced() {
    for_each_layout(|gateway| {
        let stream = gateway.start_call("save");
        with_state(|state| {
            let properties = &mut state.streams[stream].properties;
            properties.insert("response\0code_details".into(), b"response_timeout".into());
        });
        gateway.proxy.send_local_response(stream, build_envoy_response("504"));
        let text = gateway.expect_failure(stream);
        assert!(text.contains("may have run"), "{text}");
    });
}

#[test]
fn a_response_that_does_not_fit_in_memory_says_that_the_call_ran() {
    let mut other_responses = MemoryReservation::new(Direction::Response);
    other_responses.resize(256 << 20).unwrap();
    for_each_layout(|gateway| {
        let stream = gateway.start_call("save");
        gateway.send_response(
            stream,
            "200",
            &json!({"text": "x".repeat(100_000)}).to_string(),
            NO_LENGTH,
        );
        let text = gateway.expect_failure(stream);
        assert!(text.contains("ran") && text.contains("no memory"), "{text}");
    });
}

#[test]
fn a_response_whose_headers_cannot_be_replaced_says_that_the_call_may_have_run() {
    for_each_layout(|gateway| {
        let stream = gateway.start_call("save");
        with_state(|state| state.refused_header_map = Some(MapType::HttpResponseHeaders));
        gateway.send_response(stream, "200", "{}", ONE_FRAME);
        let response = gateway.expect_response(stream);
        assert_eq!(response.headers.status(), 502);
        assert!(get_text(response).contains("may have run"));
    });
}

#[test]
fn an_mcp_backends_result_is_relayed() {
    for_each_encoding(7, |gateway, encoding| {
        let stream = gateway.start_call("remote");
        let result = build_mcp_result(gateway.get_backend_call_id(stream));
        gateway.send_response(stream, "200", &result.to_string(), encoding);
        assert_eq!(gateway.expect_result(stream), json!({"a": 1}));
    });
}

#[test]
fn an_mcp_backends_400_is_held_until_its_body_is_known() {
    for_each_encoding(7, |gateway, encoding| {
        let stream = gateway.start_call("remote");
        let error = json!({"code": -32602, "message": "no such argument"});
        let body =
            json!({"jsonrpc": "2.0", "id": gateway.get_backend_call_id(stream), "error": error});
        let mut frames = gateway.prepare_response(
            stream,
            "400",
            "application/json",
            &body.to_string(),
            encoding,
        );
        gateway.send_frames(stream, Direction::Response, frames.drain(..1));
        assert!(gateway.proxy.streams[stream].client_response.is_none());
        gateway.send_frames(stream, Direction::Response, frames);
        let text = gateway.expect_failure(stream);
        assert!(text.contains("no such argument"), "{text}");
    });
}

#[test]
fn an_mcp_backends_400_with_no_body_or_a_large_one_fails_the_call() {
    for_each_encoding(4096, |gateway, encoding| {
        for byte_count in [0, 3 * BUFFER_LIMIT] {
            let stream = gateway.start_call("remote");
            gateway.send_response(stream, "400", &"x".repeat(byte_count), encoding);
            let text = gateway.expect_failure(stream);
            assert!(text.contains("400"), "{text}");
        }
    });
}

#[test]
fn each_event_of_a_stream_is_relayed_when_it_is_complete() {
    for_each_encoding(7, |gateway, encoding| {
        let stream = gateway.start_call("remote");
        let request = parse_json(gateway.expect_backend_request(stream));
        let params =
            json!({"progressToken": request["params"]["_meta"]["progressToken"], "progress": 1});
        let progress = format_event(
            json!({"jsonrpc": "2.0", "method": "notifications/progress", "params": params}),
        );
        let body = progress.clone() + &format_event(build_mcp_result(request["id"].clone()));
        let frames = gateway.prepare_response(stream, "200", "text/event-stream", &body, encoding);

        let mut sent_bytes = 0;
        for frame in frames {
            if let Frame::Data { bytes, .. } = &frame {
                sent_bytes += bytes.len();
            }
            gateway.send_frames(stream, Direction::Response, [frame]);
            let text = get_text(gateway.proxy.streams[stream].client_response.as_ref().unwrap());
            assert_eq!(
                text.contains("notifications/progress"),
                sent_bytes >= progress.len(),
                "{text}"
            );
            assert_eq!(text.contains(r#"{"a":1}"#), sent_bytes == body.len(), "{text}");
        }
        assert!(gateway.expect_response(stream).headers.has_media_type("text/event-stream"));
    });
}

#[test]
fn a_stream_that_ends_with_no_result_gets_a_failure_or_a_reset() {
    for_each_layout(|gateway| {
        for has_trailers in [false, true] {
            let stream = gateway.start_call("remote");
            let encoding = Encoding { has_trailers, ..NO_LENGTH };
            let frames =
                gateway.prepare_response(stream, "200", "text/event-stream", ":\n\n", encoding);
            gateway.send_frames(stream, Direction::Response, frames);
            let stream = &gateway.proxy.streams[stream];
            let response = stream.client_response.as_ref().unwrap();
            assert!(stream.is_ended);
            // A trailers callback cannot write to a body that is being streamed.
            assert_eq!(response.is_complete, !has_trailers);
            assert_eq!(get_text(response).contains(r#""isError":true"#), !has_trailers);
        }
    });
}

#[test]
fn a_disconnect_after_any_frame_frees_the_response() {
    for_each_layout(|gateway| {
        for frame_count in 0..=4 {
            let stream = gateway.start_call("report");
            let encoding = Encoding { chunk_size: 1, has_length: false, has_trailers: true };
            let mut frames =
                gateway.prepare_response(stream, "200", "application/json", "{}", encoding);
            frames.truncate(frame_count);
            gateway.proxy.read_frames(stream, Direction::Response, frames);
            gateway.disconnect_client(stream);
            assert_eq!(gateway.proxy.count_live_filters(), 0);
        }
    });
}

#[test]
fn the_audit_record_has_the_outcome_of_a_finished_and_of_an_interrupted_call() {
    for_each_layout(|gateway| {
        let finished = gateway.start_call("save");
        gateway.send_response(finished, "200", "{}", ONE_FRAME);
        let interrupted = gateway.start_call("save");
        gateway.disconnect_client(interrupted);
        for (stream, outcome) in [(finished, "ok"), (interrupted, "interrupted")] {
            let record = with_state(|state| {
                state.streams[stream].properties[filter_state::MCP_AUDIT].clone()
            });
            let record = String::from_utf8(record).unwrap();
            assert!(record.contains(&format!(r#""outcome":"{outcome}""#)), "{record}");
        }
    });
}
