//! Quotas and concurrency limits on one proxy.

use toolgate_stage_tests::rules::{build_cel_entry, build_role_entry};
use toolgate_stage_tests::*;

fn build_config() -> Value {
    let mut entries = json!({"free": build_cel_entry("true")});
    let mut tools = Vec::new();
    let costs = [
        ("cheap", "reads", 1),
        ("costly", "reads", 3),
        ("staff", "reads", 1),
        ("pooled", "pool", 1),
        ("short", "short", 1),
    ];
    for (name, key, cost_units) in costs {
        entries[name] = build_cel_entry("true");
        let fields = json!({
            "inputSchema": build_schema(json!({"n": "integer"})),
            "runtime": {"rateLimit": {"key": key, "costUnits": cost_units}},
        });
        tools.push(build_tool(name, fields));
    }
    entries["staff"] = build_role_entry("staff");
    let quotas = json!({
        "reads": {"perCaller": 4, "windowSeconds": 600},
        "pool": {"perCaller": 2, "overall": 3, "windowSeconds": 600},
        "short": {"perCaller": 1, "windowSeconds": 2},
    });
    merge(build_policy_config(entries, tools), json!({"quotas": quotas}))
}

fn call_as(gateway: &Gateway, subject: &str, name: &str) -> McpResponse {
    gateway.create_caller(json!({"sub": subject})).call_tool(name, json!({}))
}

/// Makes each call in order. A row has the caller, the tool, and whether it is within its quota.
#[track_caller]
fn assert_calls(gateway: &Gateway, rows: &[(&str, &str, bool)]) {
    check_rows(rows, |&(subject, name, is_within_quota)| {
        let response = call_as(gateway, subject, name);
        if is_within_quota {
            response.expect_backend_request();
        } else {
            response.expect_rejection(200, code::OVER_QUOTA, "quota_exceeded");
        }
    });
}

#[test]
fn tools_with_one_key_share_a_quota_by_their_cost() {
    let rows = [
        ("alice", "costly", true),
        ("alice", "costly", false),
        ("alice", "cheap", true),
        ("alice", "cheap", false),
        ("alice", "free", true),
        ("bob", "costly", true),
    ];
    assert_calls(&Gateway::new(&build_config()), &rows);
}

#[test]
fn a_rejection_states_when_the_window_ends() {
    check_rows(LATEST_REVISIONS, |version| {
        let gateway = Gateway::new(&build_config());
        let call =
            || gateway.create_caller(json!({})).with_version(version).call_tool("short", json!({}));
        call().expect_content();
        check_rows(
            [(500, 1500, "2"), (1499, 1, "1")],
            |(elapsed_ms, remaining_ms, retry_after)| {
                gateway.simulator().advance_clock(elapsed_ms);
                let response = call();
                response.expect_rejection(200, code::OVER_QUOTA, "quota_exceeded");
                assert_eq!(response.message["error"]["data"]["retryAfterMs"], remaining_ms);
                assert_eq!(response.headers.get("retry-after"), Some(retry_after));
            },
        );
        gateway.simulator().advance_clock(1);
        call().expect_backend_request();
    });
}

#[test]
fn a_pushed_shorter_window_starts_at_once() {
    let gateway = Gateway::new(&build_config());
    let rows = [("alice", "costly", true), ("alice", "costly", false)];
    assert_calls(&gateway, &rows);
    gateway
        .push_config(&merge(build_config(), json!({"quotas": {"reads": {"windowSeconds": 60}}})));
    assert_calls(&gateway, &rows);
}

#[test]
fn a_call_over_the_quota_of_its_caller_is_not_charged_to_the_overall_quota() {
    let rows = [
        ("alice", "pooled", true),
        ("alice", "pooled", true),
        ("alice", "pooled", false),
        ("alice", "pooled", false),
        ("alice", "pooled", false),
        ("bob", "pooled", true),
        ("bob", "pooled", false),
    ];
    assert_calls(&Gateway::new(&build_config()), &rows);
}

#[test]
fn a_denied_or_invalid_call_is_not_charged() {
    let gateway = Gateway::new(&build_config());
    let client = gateway.create_caller(json!({}));
    for _ in 0..3 {
        client.call_tool("staff", json!({})).assert_denied("rule_denied");
        client.call_tool("costly", json!({"n": "one"})).expect_invalid_arguments();
    }
    assert_calls(&gateway, &[("alice", "costly", true), ("alice", "cheap", true)]);
}

#[test]
fn a_push_does_not_reset_a_quota() {
    let gateway = Gateway::new(&build_config());
    assert_calls(&gateway, &[("alice", "costly", true)]);
    gateway.push_config(&merge(build_config(), json!({"quotas": {"unused": {"overall": 1}}})));
    assert_calls(&gateway, &[("alice", "costly", false)]);
}

#[test]
fn concurrent_calls_are_limited_for_each_caller_and_overall() {
    let limits = json!({"maxConcurrentRequestsPerPrincipal": 1, "maxConcurrentRequests": 2});
    let mut config = build_config();
    config["mcp-router"]["protocols"] = json!({"stateless": limits});
    let gateway = Gateway::new(&config);
    let backend = &mut |_: &BackendRequest| BackendResponse::new(500, "");
    let mut start_call = |subject| {
        let client = gateway.create_caller(json!({"sub": subject}));
        let stream = gateway.simulator().start(client.build_call(json!({"name": "free"})), backend);
        assert!(stream.get_backend_request().is_some());
        stream
    };
    let assert_limited = |subject| {
        call_as(&gateway, subject, "free").expect_rejection(
            200,
            code::OVER_QUOTA,
            "too_many_calls",
        );
    };

    let failing = start_call("alice");
    assert_limited("alice");
    let disconnecting = start_call("bob");
    assert_limited("carol");

    failing.finish(backend);
    disconnecting.disconnect(backend);
    for subject in ["alice", "alice", "bob", "carol"] {
        call_as(&gateway, subject, "free").expect_backend_request();
    }
}
