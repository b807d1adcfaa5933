//! Trust levels, grants and consent sessions: each step of the decision, with its reason.

use toolgate_stage_tests::rules::build_role_entry;
use toolgate_stage_tests::*;

const PAST: &str = "2020-01-01T00:00:00Z";
const FUTURE: &str = "2999-01-01T00:00:00+01:00";
const SESSION_HEADER: &str = "x-mcp-agent-session";

/// The expected outcome of a call.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Decision {
    Allowed,
    /// A denial with HTTP 200 and this reason.
    Denied(&'static str),
    /// A denial with HTTP 401 and this reason.
    Challenged(&'static str),
}
use Decision::{Allowed, Challenged, Denied};

/// A grant of everything to the agent `name`, with `fields` merged in.
fn build_grant(name: &str, fields: Value) -> Value {
    let mut grant = json!({
        "name": name,
        "subject": {"agentID": name},
        "maxTrust": "high",
        "allowedSideEffects": ["read", "write", "destructive"],
    });
    grant.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    grant
}

/// A session of the agent `full` with high trust, with `fields` merged in.
fn build_session(name: &str, fields: Value) -> Value {
    merge(json!({"name": name, "subject": {"agentID": "full"}, "consentedTrust": "high"}), fields)
}

fn build_grants() -> Value {
    let deny = json!([{"name": "list", "decision": "deny"}]);
    let require = |tool, trust| json!([{"name": tool, "requiredTrust": trust}]);
    json!([
        build_grant("full", json!({"expiresAt": FUTURE})),
        build_grant("empty-subject", json!({"subject": {}})),
        build_grant("teamed", json!({"subject": {"agentID": "teamed", "teamID": "finance"}})),
        build_grant("human", json!({"subject": {"humanID": "hanna"}})),
        build_grant("denied", json!({})),
        build_grant("denied", json!({"name": "deny-list", "toolRules": deny})),
        build_grant("stale-deny", json!({})),
        build_grant("stale-deny", json!({"name": "stale-1", "toolRules": deny, "expiresAt": PAST})),
        build_grant("stale-deny", json!({"name": "stale-2", "toolRules": deny, "disabled": true})),
        build_grant("narrow", json!({"toolRules": [{"name": "list"}]})),
        build_grant("expired", json!({"expiresAt": PAST})),
        build_grant("invalid-expiry", json!({"expiresAt": "next week"})),
        build_grant("disabled", json!({"disabled": true})),
        build_grant("writer", json!({"allowedSideEffects": ["write"]})),
        build_grant("reader", json!({"allowedSideEffects": ["read"]})),
        build_grant("no-effects", json!({"allowedSideEffects": []})),
        {
            "name": "unset-trust",
            "subject": {"agentID": "unset-trust"},
            "allowedSideEffects": ["read", "write", "destructive"],
        },
        build_grant("raised", json!({"maxTrust": "medium", "toolRules": require("list", "high")})),
        build_grant("lowered", json!({"maxTrust": "low", "toolRules": require("report", "low")})),
        build_grant("two", json!({"maxTrust": "low"})),
        build_grant("two", json!({"name": "two-reads", "allowedSideEffects": ["read"]})),
    ])
}

/// The config, with `overrides` merged into its `trust` section.
fn build_config(overrides: Value) -> Value {
    let names = ["list", "report", "update", "void", "no_effect", "undeclared"];
    let mut tools = Vec::from(names.map(|name| build_tool(name, json!({}))));
    tools.extend([
        build_tool("flagged_read", json!({"safety": {"read_only": true}})),
        build_tool("flagged_destructive", json!({"safety": {"destructive": true}})),
        build_tool("only_idempotent", json!({"safety": {"idempotent": true}})),
    ]);
    let trust = json!({
        "tools": [
            {"name": "list", "sideEffect": "read"},
            {"name": "report", "sideEffect": "read", "requiredTrust": "medium"},
            {"name": "update", "sideEffect": "write"},
            {"name": "void", "sideEffect": "destructive", "requiredTrust": "high"},
            {"name": "no_effect", "requiredTrust": "low"},
        ],
        "grants": build_grants(),
        "sessions": [
            build_session("high", json!({"expiresAt": FUTURE})),
            build_session("medium", json!({"consentedTrust": "medium"})),
            {"name": "unset", "subject": {"agentID": "full"}},
            build_session("revoked", json!({"revoked": true})),
            build_session("expired", json!({"expiresAt": PAST})),
            build_session("above-grant", json!({"subject": {"agentID": "unset-trust"}})),
            build_session("ungranted", json!({"subject": {"agentID": "stranger"}})),
        ],
        "session": {"required": false},
    });
    json!({"mcp-router": {"tools": tools}, "trust": merge(trust, overrides)})
}

fn create_gateway(overrides: Value) -> Gateway {
    Gateway::new(&build_config(overrides))
}

fn create_agent<'a>(gateway: &'a Gateway, agent_id: &str) -> Client<'a> {
    gateway.create_caller(json!({"agent_id": agent_id}))
}

/// A client whose token has no `sub` and no other identity claim.
fn create_unidentified_caller(gateway: &Gateway) -> Client<'_> {
    let mut client = gateway.create_caller(json!({}));
    client.claims.as_mut().unwrap().as_object_mut().unwrap().shift_remove("sub");
    client
}

/// Calls the tool `name`, asserts the decision, and returns the audit record.
#[track_caller]
fn assert_decision(client: &Client, name: &str, expected: Decision) -> Value {
    let response = client.call_tool(name, json!({}));
    match expected {
        Allowed => _ = response.expect_backend_request(),
        Denied(reason) => response.assert_denied(reason),
        Challenged(reason) => _ = response.expect_rejection(401, code::DENIED, reason),
    }
    response.transcript.audit
}

#[test]
fn grants_decide_calls_and_lists() {
    let gateway = create_gateway(json!({}));
    let rows = [
        ("full", "list", Allowed),
        ("full", "void", Allowed),
        ("stranger", "list", Denied("no_matching_grant")),
        ("teamed", "list", Denied("no_matching_grant")),
        ("FULL", "list", Denied("no_matching_grant")),
        ("denied", "list", Denied("tool_denied")),
        ("denied", "update", Allowed),
        ("stale-deny", "list", Allowed),
        ("narrow", "list", Allowed),
        ("narrow", "update", Denied("tool_not_granted")),
        ("narrow", "undeclared", Denied("tool_not_granted")),
        ("disabled", "list", Denied("tool_not_granted")),
        ("expired", "list", Denied("grant_expired")),
        ("invalid-expiry", "list", Denied("grant_expired")),
        ("full", "undeclared", Denied("tool_side_effect_unknown")),
        ("full", "no_effect", Denied("tool_side_effect_unknown")),
        ("full", "only_idempotent", Denied("tool_side_effect_unknown")),
        ("reader", "flagged_read", Allowed),
        ("reader", "flagged_destructive", Denied("side_effect_not_allowed")),
        ("full", "flagged_destructive", Allowed),
        ("writer", "update", Allowed),
        ("writer", "list", Denied("side_effect_not_allowed")),
        ("no-effects", "list", Denied("side_effect_not_allowed")),
        ("unset-trust", "list", Allowed),
        ("unset-trust", "report", Denied("trust_too_low")),
        ("raised", "list", Denied("trust_too_low")),
        ("lowered", "report", Denied("trust_too_low")),
        ("two", "report", Allowed),
        ("two", "void", Denied("trust_too_low")),
    ];
    check_rows(rows, |(agent_id, name, expected)| {
        let client = create_agent(&gateway, agent_id);
        assert_decision(&client, name, expected);
        assert_eq!(client.is_tool_listed(name), expected == Allowed);
    });
}

#[test]
fn each_id_in_a_subject_must_equal_that_of_the_caller() {
    let gateway = create_gateway(json!({}));
    let rows = [
        (json!({"agent_id": "teamed", "team_id": "finance"}), Allowed),
        (json!({"agent_id": "teamed", "team_id": "sales"}), Denied("no_matching_grant")),
        (json!({"azp": "full"}), Allowed),
        (json!({"sub": "hanna"}), Allowed),
        (json!({"sub": "full"}), Denied("no_matching_grant")),
    ];
    check_rows(rows, |(claims, expected)| {
        assert_decision(&gateway.create_caller(claims), "list", expected);
    });
    assert_decision(&create_unidentified_caller(&gateway), "list", Challenged("missing_identity"));
}

#[test]
fn a_named_session_must_be_valid_and_limits_the_trust_level() {
    let gateway = create_gateway(json!({}));
    let rows = [
        ("full", "high", "void", Allowed),
        ("full", "medium", "report", Allowed),
        ("full", "medium", "void", Denied("trust_too_low")),
        ("full", "unset", "list", Allowed),
        ("full", "unset", "report", Denied("trust_too_low")),
        ("unset-trust", "above-grant", "report", Denied("trust_too_low")),
        ("full", "revoked", "list", Challenged("session_revoked")),
        ("full", "expired", "list", Challenged("session_expired")),
        ("full", "unknown", "list", Challenged("session_not_found")),
        ("reader", "high", "list", Challenged("session_not_found")),
        ("stranger", "ungranted", "list", Denied("no_matching_grant")),
    ];
    check_rows(rows, |(agent_id, session, name, expected)| {
        let client = create_agent(&gateway, agent_id).with_header(SESSION_HEADER, session);
        assert_decision(&client, name, expected);
    });
}

#[test]
fn a_list_depends_on_the_session_also_when_it_is_cached() {
    let gateway = create_gateway(json!({}));
    let use_session = |name| create_agent(&gateway, "full").with_header(SESSION_HEADER, name);
    for _ in 0..2 {
        assert!(use_session("high").is_tool_listed("void"));
        assert!(!use_session("medium").is_tool_listed("void"));
        assert!(use_session("revoked").list_tools().is_empty());
    }
}

#[test]
fn identity_headers_are_ignored_by_default() {
    let gateway = create_gateway(json!({}));
    let rows = [
        (gateway.create_caller(json!({})), Denied("no_matching_grant")),
        (create_unidentified_caller(&gateway), Challenged("missing_identity")),
    ];
    for (client, expected) in rows {
        let client =
            client.with_header("x-mcp-agent-id", "full").with_header("x-mcp-human-id", "hanna");
        assert_decision(&client, "list", expected);
    }
}

#[test]
fn identity_headers_are_used_with_trust_headers() {
    let config = build_config(json!({"auth": {"trustHeaders": true}}));
    let gateway = Gateway::new(&merge(config, json!({"auth": "none"})));
    let client = gateway.create_client();
    assert_decision(&client.with_header("x-mcp-agent-id", "full"), "list", Allowed);
    assert_decision(&client, "list", Challenged("missing_identity"));
}

#[test]
fn the_audit_record_has_every_input_of_the_decision() {
    let gateway = create_gateway(json!({"policy": {"policyVersion": "v41"}}));
    let client = create_agent(&gateway, "full").with_header(SESSION_HEADER, "medium");
    let audit = assert_decision(&client, "void", Denied("trust_too_low"));
    let fields = [
        ("trustReason", "trust_too_low"),
        ("policyVersion", "v41"),
        ("sideEffect", "destructive"),
        ("grant", "full"),
        ("consentSession", "medium"),
        ("consentedTrust", "medium"),
        ("effectiveTrust", "medium"),
        ("riskLevel", "high"),
        ("requiredTrust", "high"),
        ("adminTrust", "high"),
    ];
    check_rows(fields, |(key, value)| assert_eq!(audit[key], value));
}

#[test]
fn a_session_is_required_by_default_if_the_policy_has_sessions() {
    let mut config = build_config(json!({}));
    config["trust"]["session"] = json!({});
    let gateway = Gateway::new(&config);
    let client = create_agent(&gateway, "full");
    assert_decision(&client, "list", Challenged("missing_session"));
    assert_decision(&client.with_header(SESSION_HEADER, "high"), "list", Allowed);
    client.call_method("server/discover", Value::Null).expect_result();
}

#[test]
fn default_allow_applies_only_to_a_call_that_no_grant_covers() {
    let gateway = create_gateway(json!({"policy": {"defaultDecision": "allow"}}));
    let rows = [
        ("stranger", "list", Allowed),
        ("narrow", "update", Allowed),
        ("expired", "list", Allowed),
        ("stranger", "undeclared", Denied("tool_side_effect_unknown")),
        ("denied", "list", Denied("tool_denied")),
        ("writer", "list", Denied("side_effect_not_allowed")),
        ("stranger", "flagged_destructive", Denied("destructive_needs_rule")),
    ];
    check_rows(rows, |(agent_id, name, expected)| {
        assert_decision(&create_agent(&gateway, agent_id), name, expected);
    });
}

#[test]
fn observe_mode_records_a_denial_and_allows_the_call() {
    let gateway = create_gateway(json!({"policy": {"mode": "observe"}}));
    let audit = assert_decision(&create_agent(&gateway, "denied"), "list", Allowed);
    assert_eq!([&audit["tool"], &audit["trustReason"]], ["list", "tool_denied"]);
}

#[test]
fn a_call_must_be_allowed_by_both_a_rule_and_a_grant() {
    let mut config = build_config(json!({}));
    config["rule"] = json!({"endpointRules": {"/list@get": build_role_entry("clerk")}});
    let gateway = Gateway::new(&config);
    let rows = [
        ("full", "clerk", Allowed),
        ("full", "guest", Denied("rule_denied")),
        ("stranger", "clerk", Denied("no_matching_grant")),
    ];
    check_rows(rows, |(agent_id, role, expected)| {
        let client = gateway.create_caller(json!({"agent_id": agent_id, "role": role}));
        assert_decision(&client, "list", expected);
    });
}

#[test]
fn a_revocation_applies_to_the_next_call() {
    let gateway = create_gateway(json!({}));
    let client = create_agent(&gateway, "full").with_header(SESSION_HEADER, "high");
    assert_decision(&client, "list", Allowed);
    let revoked = build_session("high", json!({"revoked": true}));
    gateway.push_config(&build_config(json!({"sessions": [revoked]})));
    assert_decision(&client, "list", Challenged("session_revoked"));
    let disabled = build_grant("full", json!({"disabled": true}));
    gateway.push_config(&build_config(json!({"grants": [disabled]})));
    assert_decision(&client, "list", Denied("tool_not_granted"));
}

#[test]
fn a_grant_expires_without_a_push_also_for_a_cached_list() {
    // Three seconds after `START_TIME_MS`.
    let grant = build_grant("full", json!({"expiresAt": "2027-01-01T00:00:03.000000+00:00"}));
    let gateway = create_gateway(json!({"grants": [grant]}));
    let client = create_agent(&gateway, "full");
    gateway.simulator().advance_clock(2999);
    assert_decision(&client, "list", Allowed);
    assert!(client.is_tool_listed("list"));
    gateway.simulator().advance_clock(1);
    assert_decision(&client, "list", Denied("grant_expired"));
    assert!(client.list_tools().is_empty());
}

#[test]
fn delegated_mode_has_its_own_decision_order() {
    let rules = json!([
        {"name": "list"},
        {"name": "undeclared"},
        {"name": "void"},
        {"name": "report", "decision": "deny"},
    ]);
    let delegated = json!({"maxSideEffect": "write", "toolRules": rules});
    let gateway = create_gateway(json!({"grants": [], "sessions": [], "delegated": delegated}));
    let rows = [
        ("list", Allowed),
        ("report", Denied("tool_denied")),
        ("undeclared", Denied("tool_side_effect_unknown")),
        ("void", Denied("side_effect_not_allowed")),
        ("update", Denied("tool_not_allowed")),
    ];
    check_rows(rows, |(name, expected)| {
        assert_decision(&gateway.create_caller(json!({})), name, expected);
    });
}

#[test]
fn an_invalid_trust_section_is_a_load_error() {
    let twins = ["a", "b"].map(|agent_id| build_grant(agent_id, json!({"name": "twin"})));
    let session = build_session("twin", json!({}));
    let rows = [
        (json!({"grants": [build_grant("a", json!({"maxTrust": "total"}))]}), "total"),
        (json!({"grants": [build_grant("a", json!({"allowedSideEffects": ["erase"]}))]}), "erase"),
        (json!({"grants": twins}), "twin"),
        (json!({"sessions": [session, session]}), "twin"),
        (json!({"policy": {"mode": "audit"}}), "audit"),
        (json!({"revision": "0".repeat(64)}), "revision"),
        (json!({"auth": {"mode": "header"}}), "trustHeaders"),
    ];
    check_rows(rows, |(overrides, cause)| {
        assert_contains(&get_load_errors(&build_config(overrides)), cause);
    });
}

#[test]
fn a_limit_that_is_not_enforced_gets_a_notice() {
    let config = build_config(json!({"session": {"idleTimeout": "1h"}}));
    assert_contains(&get_load_notices(&config), "idleTimeout");
}
