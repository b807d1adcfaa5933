//! Rules that once passed, or filtered, other than as they read.

use crate::support::*;
use toolgate_stage_tests::*;

#[test]
fn comparing_a_list_or_map_with_a_scalar_fails_the_rule() {
    let expressions = [
        "CLAIMS.role != 'support'",
        "'support' != CLAIMS.roles",
        "!(CLAIMS.role == 'support')",
        "CLAIMS.role == 'support' ? false : true",
        "!(CLAIMS.role in ['support', 'intern'])",
        "!('support' in [CLAIMS.role])",
        "['support'].all(denied, CLAIMS.role != denied)",
        "CLAIMS.org != 7",
        "CLAIMS.org != true",
    ];
    for expression in expressions {
        let config = build_orders_config(build_cel_entry(&expression.replace("CLAIMS", CLAIMS)));
        let gateway = Gateway::new(&config);
        let caller = gateway.create_caller(json!({"roles": ["support"], "org": {"id": 7}}));
        caller.call_tool("orders", json!({})).assert_denied("rule_denied");
        assert_eq!(caller.list_tool_names(), [""; 0], "{expression}");
    }
}

#[test]
fn a_list_may_be_compared_with_a_list_or_null() {
    let expression = "CLAIMS.role != null && CLAIMS.role != ['admin'] && !('admin' in CLAIMS.role) \
        && CLAIMS.sub != 7 && (CLAIMS.role == 'support' || 'support' in CLAIMS.role)";
    let config = build_orders_config(build_cel_entry(&expression.replace("CLAIMS", CLAIMS)));
    assert!(call_orders(&config, json!({"roles": ["support"]}), &json!({})).is_success());
}

#[test]
fn a_row_whose_cell_is_a_list_does_not_pass_an_inequality() {
    let config = build_orders_config(build_row_expression_entry("row.region != 'us'"));
    let rows = json!([{"id": 1, "region": "eu"}, {"id": 2, "region": ["us"]}]);
    assert_eq!(get_row_ids(&call_orders(&config, json!({}), &rows)), [1]);
}

fn build_refund_config(entry_logic: Value, section_logic: Value) -> Value {
    let entry = json!({
        "req-acc": ["roles", {"expression": "toolArguments.amount <= 100"}],
        "accessRuleLogic": entry_logic,
        "permission": {"roles": "clerk"},
    });
    merge(build_orders_config(entry), json!({"access-control": {"accessRuleLogic": section_logic}}))
}

#[test]
fn two_rules_require_access_rule_logic() {
    let errors = get_load_errors(&build_refund_config(Value::Null, Value::Null));
    assert_contains_all(&errors, &["/orders@get.req-acc", "`accessRuleLogic: all`"]);
    let telemetry = json!({"expression": "true", "accessControlEffect": "telemetry"});
    let entry = json!({"req-acc": [telemetry, {"expression": "true"}]});
    assert_eq!(get_load_notices(&build_orders_config(entry)), "");
}

#[test]
fn the_logic_of_an_entry_overrides_that_of_the_section() {
    let cases = [
        (json!("all"), Value::Null, false),
        (Value::Null, json!("all"), false),
        (json!("ALL"), json!("any"), false),
        (json!("any"), json!("all"), true),
    ];
    for (entry_logic, section_logic, is_one_enough) in cases {
        let gateway = Gateway::new(&build_refund_config(entry_logic, section_logic));
        let call = |role: &str, amount: u32| {
            gateway
                .create_caller(json!({"role": role}))
                .call_tool("orders", json!({"amount": amount}))
        };
        assert!(call("clerk", 100).is_success());
        for response in [call("guest", 100), call("clerk", 101)] {
            if is_one_enough {
                assert!(response.is_success());
            } else {
                response.assert_denied("rule_denied");
            }
        }
    }
}

#[test]
fn a_filter_expression_that_reads_row_is_a_row_filter() {
    let rows = json!([{"id": 1}, {"id": 2}]);
    let bodies = json!({"rule": {"ruleBodies": {"first": {"ruleType": "res-fil", "expression": "row.id == 1"}}}});
    let rules = [
        json!({"expression": "row.id == 1"}),
        json!({"expression": "statusCode == 200 && row['id'] < 2"}),
        json!({"expression": "row == {'id': 1}"}),
        json!("first"),
    ];
    for rule in rules {
        let entry = merge(build_cel_entry("true"), json!({"res-fil": [rule]}));
        let config = merge(build_orders_config(entry), bodies.clone());
        assert_eq!(get_row_ids(&call_orders(&config, json!({}), &rows)), [1]);
    }
}

#[test]
fn in_any_other_condition_row_is_the_permission_block() {
    let rule = |expression: &str| json!([{"expression": expression, "actions": [{"actionClassName": "ResponseRowFilterAction"}]}]);
    let permission = json!({"row": {"role": {"clerk": "*"}}});
    let entry = build_filter_entry_with(
        permission.clone(),
        json!({"res-fil": rule("'clerk' in row.role")}),
    );
    let response =
        call_orders(&build_orders_config(entry), json!({"role": "clerk"}), &json!([{"id": 1}]));
    assert_eq!(get_row_ids(&response), [1]);

    let entry = build_filter_entry_with(permission, json!({"res-fil": rule("row.id == 1")}));
    for entry in [entry, build_cel_entry("row.id == 1")] {
        assert_contains_all(
            &get_load_errors(&build_orders_config(entry)),
            &["`row.id`", "no `actions`"],
        );
    }
}

#[test]
fn a_list_that_depends_on_the_request_is_not_cached() {
    for expression in ["headers['x-correlation-id']", "correlationId", "auditInfo.correlationId"] {
        let entry = build_cel_entry(&format!("{expression} == 'a'"));
        let gateway = Gateway::new(&build_orders_config(entry));
        let caller = gateway.create_caller(json!({}));
        assert_eq!(caller.with_header("x-correlation-id", "a").list_tool_names(), ["orders"]);
        assert_eq!(caller.with_header("x-correlation-id", "b").list_tool_names(), [""; 0]);
    }
}
