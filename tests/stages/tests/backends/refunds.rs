//! A call that no backend receives uses neither quota nor its approval.

use toolgate_stage_tests::*;

/// A tool with a quota of one call, and a credential in the query parameter `key`.
fn create_gateway(needs_approval: bool) -> Gateway {
    let fields = json!({
        "path": "/orders/{id}",
        "inputSchema": {"type": "object", "properties": {"id": {}}, "additionalProperties": true},
        "routing": {"parameters": {"id": "path"}, "unmappedArguments": "query"},
        "runtime": {"rateLimit": {"key": "q"}},
        "safety": {"humanApprovalRequired": needs_approval},
    });
    let credential = json!({"mode": "static", "env": "API_KEY", "query": "key"});
    let sections = json!({
        "quotas": {"q": {"perCaller": 1, "overall": 1, "windowSeconds": 60}},
        "backends": {"api": {"url": "http://127.0.0.1:9001", "credential": credential}},
    });
    let config = merge(build_open_config([build_tool("t", fields)]), sections);
    Gateway::with_environment(&config, &[("API_KEY", "the-api-key")])
}

fn create_connection_failure() -> BackendResponse {
    BackendResponse::from_envoy(
        503,
        "upstream_reset_before_response_started{remote_connection_failure}",
    )
}

#[test]
fn a_call_that_cannot_be_sent_uses_no_quota() {
    let gateway = create_gateway(false);
    let client = gateway.create_client();
    for arguments in [json!({"id": ""}), json!({"id": "../a"}), json!({"id": 1, "key": "mine"})] {
        client.call_tool("t", arguments).expect_rejection(
            200,
            code::INVALID_PARAMS,
            "unsendable_argument",
        );
    }
    gateway.backend.queue_responses([create_connection_failure()]);
    client.call_tool("t", json!({"id": 1})).expect_failure("backend_unreachable");

    assert!(client.call_tool("t", json!({"id": 1})).is_success());
    client.call_tool("t", json!({"id": 1})).expect_rejection(
        200,
        code::OVER_QUOTA,
        "quota_exceeded",
    );
}

#[test]
fn a_call_that_reaches_its_backend_uses_quota_even_if_it_fails() {
    check_rows(
        [BackendResponse::new(400, ""), BackendResponse::from_envoy(504, "response_timeout")],
        |response| {
            let gateway = create_gateway(false);
            gateway.backend.set_response(response);
            let client = gateway.create_client();
            client.call_tool("t", json!({"id": 1}));
            gateway.backend.take_single_request();
            client.call_tool("t", json!({"id": 1})).expect_rejection(
                200,
                code::OVER_QUOTA,
                "quota_exceeded",
            );
        },
    );
}

#[test]
fn the_user_is_not_asked_to_approve_a_call_that_cannot_be_built() {
    let gateway = create_gateway(true);
    let client = gateway.create_client().with_capabilities(json!({"elicitation": {}}));
    client.call_tool("t", json!({"id": ""})).expect_rejection(
        200,
        code::INVALID_PARAMS,
        "unsendable_argument",
    );
}

#[test]
fn an_approval_survives_a_call_that_was_not_sent_and_is_then_used_once() {
    let gateway = create_gateway(true);
    let client = gateway.create_client().with_capabilities(json!({"elicitation": {}}));
    let state = client.call_tool("t", json!({"id": 1})).expect_result()["requestState"].clone();
    let confirmation = json!({
        "name": "t", "arguments": {"id": 1}, "requestState": state,
        "inputResponses": {"toolgate_approval": {"action": "accept", "content": {"confirm": true}}},
    });
    let confirm = || client.call_method("tools/call", confirmation.clone());
    gateway.backend.queue_responses([create_connection_failure()]);

    confirm().expect_failure("backend_unreachable");
    assert!(confirm().is_success());
    confirm().assert_denied("approval_reused");
}
