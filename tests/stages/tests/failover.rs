//! A call with no retry policy may be retried only after a failed connection, and only if its
//! backend can have another replica.

use toolgate_stage_tests::*;

#[test]
fn only_a_backend_with_replicas_gets_connection_retries() {
    let cases = [
        (json!({"url": "http://127.0.0.1:9001"}), false),
        (json!({"url": ["http://127.0.0.1:9001", "http://127.0.0.1:9002"]}), true),
        (json!({"url": "http://orders.test"}), true),
        // Its routes may have a retry policy of their own, which any retry budget would enable.
        (json!({"cluster": "orders", "url": "http://orders.test"}), false),
    ];
    for (backend, has_failover) in cases {
        let config = build_open_config([build_tool("pay", json!({"method": "POST"}))]);
        let gateway = Gateway::new(&merge(config, json!({"backends": {"api": backend}})));
        assert!(gateway.create_client().call_tool("pay", json!({})).is_success());
        let headers = gateway.backend.take_single_request().headers;
        let actual = (headers.get("x-envoy-retry-on"), headers.get("x-envoy-max-retries"));
        let expected =
            if has_failover { (Some("connect-failure"), Some("3")) } else { (None, Some("0")) };
        assert_eq!(actual, expected, "{backend}");
    }
}
