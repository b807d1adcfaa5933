//! The simulator reports everything that a request causes, in both layouts.

use toolgate_stage_tests::*;

#[test]
fn a_filtered_call_yields_the_response_the_backend_request_and_the_audit_record() {
    let entry = json!({
        "req-acc": ["roles"],
        "res-fil": ["columns"],
        "permission": {"roles": "clerk", "col": {"role": {"clerk": "!iban"}}},
    });
    let config = build_policy_config(json!({"orders": entry}), []);
    for layout in [Layout::Split, Layout::Fused] {
        let gateway = Gateway::with_layout(&config, &[], layout);
        gateway.backend.set_response(BackendResponse::json(&json!([{"id": 1, "iban": "DE02"}])));

        let response =
            gateway.create_caller(json!({"role": "clerk"})).call_tool("orders", json!({}));

        assert_eq!(*response.expect_structured(), json!({"items": [{"id": 1}]}));
        assert_eq!(gateway.backend.take_single_request().target(), "/orders");
        assert_eq!(response.transcript.audit["caller"], "alice");
        assert_eq!(response.transcript.audit["outcome"], "ok");
        gateway
            .create_caller(json!({"role": "guest"}))
            .call_tool("orders", json!({}))
            .assert_denied("rule_denied");
    }
}
