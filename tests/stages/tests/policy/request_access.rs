//! `req-acc`: the order of its steps, how rules combine, and what a denial reveals.

use crate::support::CLAIMS;
use toolgate_stage_tests::rules::*;
use toolgate_stage_tests::*;

const ROLE_ACTION: &str = "RoleBasedAccessControlAction";

fn build_rule_bodies() -> Value {
    let role_actions = json!([{"actionClassName": ROLE_ACTION}]);
    let mut bodies = json!({
        "by-role": {"actions": role_actions},
        "prefixed": {
            "actions": [{"actionRef": format!("com.networknt.rule.{ROLE_ACTION}")}],
            "hostId": "h",
            "author": "a",
            "unknown": 1,
        },
        "yes": {"expression": "true", "conditionLanguage": "cel"},
        "no": {"expression": "false"},
        "verified-role": {"actions": role_actions, "expression": format!("{CLAIMS}.verified")},
        "log": {"expression": "true", "accessControlEffect": "telemetry"},
        "failing-log": {"expression": "false", "accessControlEffect": "none"},
        "role-in-text": {"expression": "toolArguments.role == 'x' || 'permission.roles' == ''"},
    });
    for (id, fields) in bodies.as_object_mut().unwrap() {
        *fields = build_rule_body(id, "req-acc", fields.take());
    }
    bodies
}

fn build_config(entries: Value, tools: impl IntoIterator<Item = Value>) -> Value {
    let mut config = build_policy_config(entries, tools);
    config["rule"]["ruleBodies"] = build_rule_bodies();
    config["access-control"] = json!({"accessRuleLogic": "any"});
    config
}

/// A gateway whose one tool `t` has `entry`.
fn create_gateway(entry: Value) -> Gateway {
    Gateway::new(&build_config(json!({"t": entry}), []))
}

fn build_clerk_entry(rules: Value) -> Value {
    json!({"req-acc": rules, "permission": {"roles": "clerk"}})
}

fn call_as(gateway: &Gateway, claims: Value) -> McpResponse {
    gateway.create_caller(claims).call_tool("t", json!({}))
}

#[test]
fn a_role_rule_allows_only_the_listed_roles_in_every_notation() {
    let entries = [
        build_role_entry("clerk auditor"),
        build_clerk_entry(json!(["by-role"])),
        build_clerk_entry(json!(["prefixed"])),
        build_clerk_entry(json!([{"ruleId": "by-role"}])),
        build_clerk_entry(json!({"ruleId": "by-role"})),
        build_clerk_entry(json!("no, by-role")),
        build_clerk_entry(json!(r#"["no", "by-role"]"#)),
    ];
    check_rows(entries, |entry| {
        let gateway = create_gateway(entry);
        call_as(&gateway, json!({"role": "clerk"})).expect_backend_request();
        call_as(&gateway, json!({"role": "guest"})).assert_denied("rule_denied");
        call_as(&gateway, json!({})).assert_denied("rule_denied");
    });
}

#[test]
fn a_role_rule_without_roles_denies() {
    let gateway = create_gateway(json!({"req-acc": ["by-role"]}));
    call_as(&gateway, json!({"role": "clerk"})).assert_denied("rule_denied");
}

#[test]
fn a_rule_requires_both_its_expression_and_its_actions() {
    let gateway = create_gateway(build_clerk_entry(json!(["verified-role"])));
    let rows = [("clerk", true, true), ("clerk", false, false), ("guest", true, false)];
    check_rows(rows, |(role, is_verified, is_allowed)| {
        let claims = json!({"role": role, "verified": is_verified});
        call_as(&gateway, claims).assert_rule_decision(is_allowed);
    });
}

#[test]
fn a_rule_that_mentions_roles_in_its_text_is_still_evaluated() {
    let gateway = create_gateway(json!({"req-acc": ["role-in-text"]}));
    let guest = gateway.create_caller(json!({"role": "guest"}));
    guest.call_tool("t", json!({"role": "x"})).expect_backend_request();
}

#[test]
fn a_rule_evaluates_the_integer_that_the_backend_receives() {
    let entry = build_cel_entry(&format!("toolArguments.id == int({CLAIMS}.account)"));
    let tool = build_tool("t", json!({"inputSchema": build_schema(json!({"id": "integer"}))}));
    let gateway = Gateway::new(&build_config(json!({"t": entry}), [tool]));
    let client = gateway.create_caller(json!({"account": "1234567890123456768"}));
    let rows = [("1234567890123456800.0", false), ("1234567890123456768.0", true)];
    check_rows(rows, |(number, is_allowed)| {
        let response = client.call_tool_with_text("t", &format!(r#"{{"id":{number}}}"#));
        response.assert_rule_decision(is_allowed);
    });
}

#[test]
fn a_visibility_block_can_deny_a_call_but_cannot_allow_one() {
    let call = |rule, group| {
        let entry = json!({"req-acc": [rule], "visibility": {"groups": "finance"}});
        call_as(&create_gateway(entry), json!({"groups": [group]}))
    };
    call("yes", "finance").expect_backend_request();
    call("yes", "sales").assert_denied("not_visible");
    call("no", "finance").assert_denied("rule_denied");
}

#[test]
fn a_denial_is_the_same_whatever_else_is_wrong_with_the_call() {
    let mirrored = json!({"type": "string", "x-mcp-header": "Box"});
    let schema = build_schema(json!({"box": mirrored, "combination": "integer"}));
    let fields = json!({
        "path": "/vault/{box}",
        "inputSchema": merge(schema, json!({"required": ["box"]})),
        "routing": {"parameters": {"box": "path"}},
    });
    let entries = json!({"t": build_role_entry("clerk")});
    let gateway = Gateway::new(&build_config(entries, [build_tool("t", fields)]));
    check_rows(LATEST_REVISIONS, |version| {
        let guest = gateway.create_caller(json!({"role": "guest"})).with_version(version);
        let valid = guest.with_header("mcp-param-box", "a").call_tool("t", json!({"box": "a"}));
        valid.assert_denied("rule_denied");
        for part in ["vault", "box", "clerk", "@get"] {
            assert_excludes(&valid.get_raw_text(), part);
        }
        let rows = [
            (json!({"box": "a"}), None),
            (json!({"box": ".."}), Some("..")),
            (json!({}), None),
            (json!({"box": "a", "combination": "x"}), None),
            (json!({"box": "a", "extra": 1}), None),
        ];
        check_rows(rows, |(arguments, header)| {
            let client =
                header.map_or(guest.clone(), |value| guest.with_header("mcp-param-box", value));
            let response = client.call_tool("t", arguments);
            response.assert_denied("rule_denied");
            assert_eq!(response.message["error"], valid.message["error"]);
        });
    });
}

#[test]
fn rules_do_not_apply_to_the_handshake() {
    let gateway = create_gateway(build_role_entry("clerk"));
    let guest = gateway.create_caller(json!({"role": "guest"}));
    guest.call_method("server/discover", Value::Null).expect_result();
    let mut guest = guest.with_version(LEGACY);
    guest.initialize().expect_result();
    assert_eq!(*guest.call_method("ping", Value::Null).expect_result(), json!({}));
}

#[test]
fn the_settings_apply_equally_to_calls_and_lists() {
    let filtered = build_filter_entry(json!({"col": {"role": {"clerk": "id"}}}));
    let entries = json!({
        "no_rules": {"permission": {"note": "unused"}},
        "empty_rules": {"req-acc": []},
        "log_only": {"req-acc": ["log"]},
        "yes_no": {"req-acc": ["yes", "no"]},
        "no_yes": {"req-acc": ["no", "yes"]},
        "no_no": {"req-acc": ["no", "no"]},
        "error_yes": {"req-acc": [{"expression": format!("{CLAIMS}.absent == 1")}, "yes"]},
        "log_no": {"req-acc": ["log", "no"]},
        "failing_log_yes": {"req-acc": ["failing-log", "yes"]},
        "public_notes": merge(filtered, json!({"req-acc": ["no"]})),
    });
    let tools =
        [build_tool("no_entry", json!({})), build_tool("health", json!({"path": "/health/live"}))];
    let config = build_config(entries, tools);
    let any = ["yes_no", "no_yes", "error_yes", "failing_log_yes"].as_slice();
    let unruled = ["no_entry", "no_rules", "empty_rules", "log_only", "health"].as_slice();
    let all = [any, unruled, &["no_no", "log_no", "public_notes"]].concat();
    let rows = [
        (json!({}), any.to_vec()),
        (json!({"accessRuleLogic": "ALL"}), vec!["failing_log_yes"]),
        (json!({"defaultDeny": false}), [any, unruled].concat()),
        (
            json!({"skipPathPrefixes": ["public_", "/health"]}),
            [any, &["public_notes", "health"]].concat(),
        ),
        (json!({"enabled": false}), all.clone()),
    ];
    check_rows(rows, |(settings, mut allowed)| {
        let gateway = Gateway::new(&merge(config.clone(), json!({"access-control": settings})));
        let clerk = gateway.create_caller(json!({"role": "clerk"}));
        let payload = json!({"id": 1, "unfiltered": true});
        check_rows(&all, |name| {
            let response = clerk.call_tool_returning(name, payload.to_string());
            if allowed.contains(name) {
                assert_eq!(*response.expect_structured(), payload);
            } else {
                response.assert_denied(if unruled.contains(name) {
                    "no_rule"
                } else {
                    "rule_denied"
                });
            }
        });
        allowed.sort_unstable();
        assert_eq!(clerk.list_tool_names(), allowed);
    });
}

#[test]
fn without_any_policy_every_call_is_denied() {
    check_rows([json!({}), json!({"auth": "none"})], |auth| {
        let config = json!({"mcp-router": {"tools": [build_tool("t", json!({}))]}});
        let gateway = Gateway::new(&merge(config, auth));
        call_as(&gateway, json!({"role": "admin"})).assert_denied("no_rule");
        assert!(gateway.create_caller(json!({"role": "admin"})).list_tools().is_empty());
    });
}

#[test]
fn with_auth_none_the_claims_of_a_token_are_ignored() {
    let entries = json!({
        "staff": build_role_entry("clerk"),
        "anyone": build_cel_entry(&format!("size({CLAIMS}) == 0")),
    });
    let gateway = Gateway::new(&merge(build_policy_config(entries, []), json!({"auth": "none"})));
    let clerk = gateway.create_caller(json!({"role": "clerk"}));
    clerk.call_tool("staff", json!({})).assert_denied("rule_denied");
    clerk.call_tool("anyone", json!({})).expect_backend_request();
}
