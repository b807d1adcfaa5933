//! A request is examined whole before any of it reaches a backend.

use super::fake_abi::with_state;
use super::gateway::*;
use super::proxy::BUFFER_LIMIT;
use proxy_wasm::types::MapType;
use serde_json::json;
use toolgate_config::filter_state;
use toolgate_stage::{Direction, MemoryReservation};

#[test]
fn a_request_for_another_path_and_its_response_pass_unmodified() {
    for_each_encoding(3, |gateway, encoding| {
        let stream = gateway.send_request(Request::new("POST", "/other", "question"), encoding);
        gateway.send_response(stream, "418", "answer", encoding);

        let request = gateway.expect_backend_request(stream);
        assert_eq!(request.headers.get(":path"), Some("/other"));
        assert_eq!(get_text(request), "question");
        assert_eq!(request.trailers.has("x-checksum"), encoding.has_trailers);
        let response = gateway.expect_response(stream);
        assert_eq!(response.headers.status(), 418);
        assert_eq!(get_text(response), "answer");
        assert_eq!(response.trailers.has("x-backend"), encoding.has_trailers);
    });
}

#[test]
fn an_allowed_call_is_rewritten_and_loses_its_trailers() {
    for_each_encoding(23, |gateway, encoding| {
        for (name, path, body) in
            [("save", "/save", r#"{"text":"é"}"#), ("report", "/report?text=%C3%A9", "")]
        {
            let stream = gateway.send_request(Request::call_tool(name, "é"), encoding);
            let request = gateway.expect_backend_request(stream);
            assert_eq!(request.headers.get(":path"), Some(path));
            assert_eq!(get_text(request), body);
            assert!(!request.trailers.has("x-checksum"));
        }
    });
}

#[test]
fn a_request_that_arrives_in_one_read_is_rewritten() {
    for_each_encoding(23, |gateway, encoding| {
        let (stream, frames) = gateway.open_stream(Request::call_tool("save", "a"), encoding);
        gateway.proxy.read_frames(stream, Direction::Request, frames);
        gateway.proxy.run_event_loop();
        assert_eq!(parse_json(gateway.expect_backend_request(stream)), json!({"text": "a"}));
    });
}

#[test]
fn interleaved_requests_keep_their_own_bodies() {
    for_each_layout(|gateway| {
        let encoding = Encoding { chunk_size: 40, ..ONE_FRAME };
        let (first, first_frames) = gateway.open_stream(Request::call_tool("save", "1"), encoding);
        let (second, second_frames) =
            gateway.open_stream(Request::call_tool("save", "2"), encoding);
        for (first_frame, second_frame) in first_frames.into_iter().zip(second_frames) {
            gateway.proxy.read_frames(first, Direction::Request, vec![first_frame]);
            gateway.proxy.read_frames(second, Direction::Request, vec![second_frame]);
        }
        gateway.proxy.run_event_loop();
        assert_eq!(parse_json(gateway.expect_backend_request(first)), json!({"text": "1"}));
        assert_eq!(parse_json(gateway.expect_backend_request(second)), json!({"text": "2"}));
    });
}

#[test]
fn a_denied_call_reaches_no_backend() {
    for_each_encoding(23, |gateway, encoding| {
        let request = Request { role: "guest", ..Request::call_tool("save", "a") };
        let stream = gateway.send_request(request, encoding);
        gateway.assert_rejected(stream, 200, "rule_denied");
        assert_eq!(gateway.proxy.count_live_filters(), 0);
    });
}

#[test]
fn a_post_with_no_body_is_a_parse_error() {
    for_each_encoding(1, |gateway, encoding| {
        let stream = gateway.send_request(Request::new("POST", "/mcp", ""), encoding);
        gateway.assert_rejected(stream, 400, "parse_error");
    });
}

#[test]
fn the_size_limit_is_exact() {
    let padding_bytes = MAX_REQUEST_BYTES - Request::call_tool("save", "").body.len();
    for_each_encoding(1000, |gateway, encoding| {
        let stream =
            gateway.send_request(Request::call_tool("save", &"x".repeat(padding_bytes)), encoding);
        gateway.expect_backend_request(stream);
        let stream = gateway
            .send_request(Request::call_tool("save", &"x".repeat(padding_bytes + 1)), encoding);
        gateway.assert_rejected(stream, 413, "request_too_large");
    });
}

#[test]
fn only_a_pair_reads_a_request_over_envoys_buffer_limit() {
    for_each_layout(|gateway| {
        let mut config = build_config();
        config["mcp-router"]["maxRequestBodyBytes"] = (4 * BUFFER_LIMIT).into();
        assert!(gateway.push_config(&config));
        let text = "x".repeat(2 * BUFFER_LIMIT);
        let encoding = Encoding { chunk_size: 4096, ..ONE_FRAME };
        let stream = gateway.send_request(Request::call_tool("save", &text), encoding);
        if gateway.layout == PAIRED_LAYOUT {
            assert_eq!(parse_json(gateway.expect_backend_request(stream)), json!({"text": text}));
        } else {
            let response = gateway.expect_response(stream);
            assert_eq!(response.headers.status(), 413);
            assert_eq!(get_text(response), "from Envoy");
            gateway.assert_not_sent(stream);
        }
    });
}

#[test]
fn a_pair_with_no_memory_left_rejects_a_large_request() {
    let mut gateway = Gateway::new(PAIRED_LAYOUT);
    let mut config = build_config();
    config["mcp-router"]["maxRequestBodyBytes"] = (1 << 20).into();
    assert!(gateway.push_config(&config));
    let mut other_uploads = MemoryReservation::new(Direction::Request);
    other_uploads.resize(128 << 20).unwrap();
    let stream = gateway.send_request(Request::call_tool("save", &"x".repeat(100_000)), ONE_FRAME);
    gateway.assert_rejected(stream, 503, "gateway_busy");
}

#[test]
fn a_chain_with_a_missing_or_misordered_filter_denies() {
    use Filter::*;
    let layouts: [Layout; 6] = [
        &[Mcp],
        &[Mcp, Policy],
        &[Mcp, Router],
        &[Mcp, Router, Policy],
        &[Reader],
        &[Holder, Reader],
    ];
    for layout in layouts {
        println!("{layout:?}");
        let mut gateway = Gateway::new(layout);
        let stream = gateway.send_request(Request::call_tool("save", "a"), ONE_FRAME);
        // A reader with no holder is answered before it has read the request's id.
        let status = if layout.contains(&Reader) { 503 } else { 200 };
        gateway.assert_rejected(stream, status, "filter_missing");
        assert_eq!(gateway.proxy.count_live_filters(), 0);
    }
}

#[test]
fn a_chain_with_no_mcp_stage_leaves_the_request_to_its_route() {
    for layout in [&[Filter::Policy, Filter::Router][..], &[Filter::Holder]] {
        let mut gateway = Gateway::new(layout);
        let stream = gateway.send_request(Request::call_tool("save", "a"), ONE_FRAME);
        assert_eq!(gateway.expect_response(stream).headers.status(), 404);
        gateway.assert_not_sent(stream);
    }
}

#[test]
fn a_handoff_of_another_wire_version_is_not_dispatched() {
    let mut gateway = Gateway::new(&[Filter::Policy, Filter::Router]);
    let (stream, frames) = gateway.open_stream(Request::call_tool("save", "a"), ONE_FRAME);
    with_state(|state| state.streams[stream].properties.insert(filter_state::CALL.into(), vec![0]));
    gateway.send_frames(stream, Direction::Request, frames);
    assert_eq!(get_text(gateway.expect_response(stream)), "toolgate: the mcp filter is missing\n");
    gateway.assert_not_sent(stream);
}

#[test]
fn either_filter_of_a_pair_rejects_the_cluster_header() {
    for layout in [PAIRED_LAYOUT, &[Filter::Reader], &[Filter::Holder]] {
        for path in ["/mcp", "/other"] {
            let mut gateway = Gateway::new(layout);
            let request = Request::new("POST", path, "{}").with_header("x-toolgate-cluster", "api");
            let stream = gateway.send_request(request, ONE_FRAME);
            assert_eq!(gateway.expect_response(stream).headers.status(), 403);
            gateway.assert_not_sent(stream);
        }
    }
}

#[test]
fn a_request_whose_headers_cannot_be_replaced_is_not_sent() {
    for_each_layout(|gateway| {
        with_state(|state| state.refused_header_map = Some(MapType::HttpRequestHeaders));
        let stream = gateway.send_request(Request::call_tool("save", "a"), ONE_FRAME);
        gateway.expect_response(stream);
        gateway.assert_not_sent(stream);
    });
}

#[test]
fn a_disconnect_after_any_frame_frees_the_request() {
    for_each_encoding(100, |gateway, encoding| {
        for frame_count in 1.. {
            let (stream, mut frames) =
                gateway.open_stream(Request::call_tool("save", "a"), encoding);
            let is_whole = frame_count == frames.len();
            frames.truncate(frame_count);
            // In a pair, this disconnect precedes the deferred callback that releases the request.
            gateway.proxy.read_frames(stream, Direction::Request, frames);
            gateway.disconnect_client(stream);
            assert_eq!(gateway.proxy.count_live_filters(), 0);
            if !is_whole || gateway.layout == PAIRED_LAYOUT {
                gateway.assert_not_sent(stream);
            }
            if is_whole {
                break;
            }
        }
    });
}
