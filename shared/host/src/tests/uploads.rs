//! A request's body must keep arriving.

use super::fake_abi::with_state;
use super::gateway::*;
use toolgate_stage::{BodyError, Direction, MemoryReservation};

const SWEEP_MS: u64 = 1000;
const SMALL_CHUNKS: Encoding = Encoding { chunk_size: 10, ..ONE_FRAME };

#[test]
fn a_stalled_upload_times_out_with_or_without_data() {
    for_each_layout(|gateway| {
        for frame_count in [1, 3] {
            let (stream, frames) =
                gateway.open_stream(Request::call_tool("save", "a"), SMALL_CHUNKS);
            gateway.send_frames(stream, Direction::Request, frames.into_iter().take(frame_count));
            gateway.proxy.advance_clock(BodyError::IDLE_TIMEOUT_MS - 1);
            assert!(!gateway.proxy.streams[stream].is_ended);
            gateway.proxy.advance_clock(SWEEP_MS + 1);
            gateway.assert_rejected(stream, 408, "request_timeout");
            assert_eq!(gateway.proxy.count_live_filters(), 0);
        }
    });
}

#[test]
fn data_restarts_the_idle_timeout() {
    for_each_layout(|gateway| {
        let encoding = Encoding { chunk_size: 100, ..ONE_FRAME };
        let (stream, frames) = gateway.open_stream(Request::call_tool("save", "a"), encoding);
        for frame in frames {
            gateway.send_frames(stream, Direction::Request, [frame]);
            gateway.proxy.advance_clock(BodyError::IDLE_TIMEOUT_MS - 1);
        }
        // No timeout applies once the body is complete.
        gateway.proxy.advance_clock(BodyError::TOTAL_TIMEOUT_MS);
        gateway.send_response(stream, "200", "{}", ONE_FRAME);
        gateway.expect_result(stream);
    });
}

#[test]
fn data_does_not_restart_the_total_timeout() {
    const PAUSE_MS: u64 = 10_000;
    for_each_layout(|gateway| {
        let (stream, frames) = gateway.open_stream(Request::call_tool("save", "a"), SMALL_CHUNKS);
        for frame in frames.into_iter().take((BodyError::TOTAL_TIMEOUT_MS / PAUSE_MS) as usize) {
            gateway.send_frames(stream, Direction::Request, [frame]);
            gateway.proxy.advance_clock(PAUSE_MS);
        }
        assert!(!gateway.proxy.streams[stream].is_ended);
        gateway.proxy.advance_clock(SWEEP_MS);
        gateway.assert_rejected(stream, 408, "request_timeout");
    });
}

#[test]
fn a_timeout_releases_the_memory_of_every_stalled_upload() {
    let can_reserve_all = || MemoryReservation::new(Direction::Request).resize(128 << 20).is_ok();
    let mut gateway = Gateway::new(PAIRED_LAYOUT);
    for _ in 0..50 {
        let (stream, frames) = gateway.open_stream(Request::call_tool("save", "a"), SMALL_CHUNKS);
        gateway.send_frames(stream, Direction::Request, frames.into_iter().take(3));
    }
    assert!(!can_reserve_all());
    gateway.proxy.advance_clock(BodyError::IDLE_TIMEOUT_MS + SWEEP_MS);
    assert!(can_reserve_all());
}

#[test]
fn an_upload_times_out_under_a_config_that_has_been_replaced() {
    for_each_layout(|gateway| {
        let (stream, frames) = gateway.open_stream(Request::call_tool("save", "a"), SMALL_CHUNKS);
        gateway.send_frames(stream, Direction::Request, frames.into_iter().take(3));
        assert!(gateway.push_config(&build_config()));
        gateway.proxy.advance_clock(BodyError::IDLE_TIMEOUT_MS + SWEEP_MS);
        gateway.assert_rejected(stream, 408, "request_timeout");
    });
}

#[test]
fn reading_a_body_needs_no_clock_tick_or_queue() {
    let count_calls = || with_state(|state| state.scheduling_call_count);
    for_each_layout(|gateway| {
        // The first upload starts the tick.
        gateway.start_call("save");
        gateway.proxy.advance_clock(5 * SWEEP_MS);
        let (stream, mut frames) =
            gateway.open_stream(Request::call_tool("save", "a"), SMALL_CHUNKS);
        frames.pop();
        let initial_count = count_calls();
        gateway.send_frames(stream, Direction::Request, frames);
        // The mcp stage reads the clock once, for the request's duration.
        assert_eq!(count_calls() - initial_count, 1);
    });
}
