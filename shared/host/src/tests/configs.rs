//! Loading a config, and draining the one that it replaces.

use super::fake_abi::with_state;
use super::gateway::*;
use super::proxy::Proxy;
use crate::Module;
use serde_json::json;
use toolgate_stage::Direction;

#[test]
fn a_rejected_config_publishes_its_reason() {
    let rows: [(&'static Module, &[u8], &str); 5] = [
        (&FUSED, b"\xff", "the config is not UTF-8"),
        (&FUSED, b"{}", "the config is empty"),
        (&POLICY, b"pair: holder", "`pair` is only for the fused module"),
        (&ROUTER, b"pair: reader", "`pair` is only for the fused module"),
        (&FUSED, b"auth: none\nmcp-routr: {}", "mcp-routr"),
    ];
    for (module, text, expected_reason) in rows {
        assert!(!Proxy::new(true).push_plugins(vec![(module, text.into())]));
        let reason = read_rejection();
        assert!(reason.contains(expected_reason), "{reason}");
    }
}

#[test]
fn a_config_is_counted_once_however_many_workers_load_it() {
    let mut gateway = Gateway::new(PAIRED_LAYOUT);
    assert!(gateway.push_config(&build_config()));
    let load_count: u64 = with_state(|state| {
        let counters =
            state.metrics.iter().filter(|(name, _)| name.ends_with("config_loads_total"));
        counters.map(|(_, count)| count).sum()
    });
    assert_eq!(load_count, 1);
}

#[test]
fn a_request_in_flight_finishes_under_its_own_config() {
    for_each_layout(|gateway| {
        let (old_stream, mut frames) =
            gateway.open_stream(Request::call_tool("save", "a"), ONE_FRAME);
        gateway.send_frames(old_stream, Direction::Request, frames.drain(..1));
        let mut config = build_config();
        config["rule"]["endpointRules"]["/save@post"]["permission"] = json!({"roles": "manager"});
        assert!(gateway.push_config(&config));

        let new_stream = gateway.send_request(Request::call_tool("save", "a"), ONE_FRAME);
        gateway.assert_rejected(new_stream, 200, "rule_denied");
        gateway.send_frames(old_stream, Direction::Request, frames);
        gateway.send_response(old_stream, "200", "{}", ONE_FRAME);
        gateway.expect_result(old_stream);
        assert_eq!(gateway.proxy.count_roots(), gateway.layout.len());
    });
}

#[test]
fn a_replaced_config_is_kept_until_its_callouts_end() {
    for_each_layout(|gateway| {
        let stream = gateway.send_request(Request::call_tool("remote", "a"), ONE_FRAME);
        gateway.disconnect_client(stream);
        assert!(gateway.push_config(&build_config()));
        assert_eq!(gateway.proxy.count_roots(), gateway.layout.len() + 1);
        assert!(gateway.serve_callouts().contains(&"DELETE".into()));
        assert_eq!(gateway.proxy.count_roots(), gateway.layout.len());
    });
}

#[test]
fn config_pushes_leak_no_queue_and_no_tick() {
    for_each_layout(|gateway| {
        for _ in 0..4 {
            let stream = gateway.start_call("remote");
            gateway.disconnect_client(stream);
            gateway.serve_callouts();
            assert!(gateway.push_config(&build_config()));
        }
        with_state(|state| {
            assert_eq!(Vec::from_iter(state.queues.iter().map(|queue| queue.item_count)), [0]);
            assert!(state.ticks.is_empty());
        });
    });
}
