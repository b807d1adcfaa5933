//! A policy that would not do what it appears to do is rejected at load, with its cause.

use toolgate_stage_tests::rules::*;
use toolgate_stage_tests::*;

fn get_entry_errors(entry: Value) -> String {
    get_load_errors(&build_policy_config(json!({"orders": entry}), []))
}

#[test]
fn an_invalid_setting_is_named() {
    let rows = [
        (json!({"accessRuleLogic": "al"}), "accessRuleLogic"),
        (json!({"defaultDenny": false}), "defaultDeny"),
        (json!({"skipPathPrefixes": [""]}), "prefix"),
        (json!({"toolsListAccessControl": {"mode": "some"}}), "some"),
        (
            json!({"toolsListAccessControl": {"mode": "cel", "maxCelEvaluations": 1}}),
            "maxCelEvaluations",
        ),
    ];
    check_rows(rows, |(settings, cause)| {
        let entry = build_role_entry("clerk");
        let mut config = build_policy_config(json!({"orders": entry, "users": entry}), []);
        config["access-control"] = settings;
        assert_contains(&get_load_errors(&config), cause);
    });
}

#[test]
fn an_invalid_entry_is_named() {
    let row = json!({"row": {"role": {"clerk": [build_condition("region", "=", "eu")]}}});
    let row_entry = build_filter_entry(row.clone());
    let build_columns = |list| json!({"col": {"role": {"clerk": list}}});
    let rows = [
        (merge(build_role_entry("clerk"), json!({"res-filter": ["rows"]})), "res-fil"),
        (json!({"req-acc": ["by-rank"]}), "by-rank"),
        (json!({"req-acc": [["roles"]]}), "req-acc"),
        (json!({"req-acc": ["rows"]}), "res-fil"),
        (merge(build_cel_entry("true"), json!({"permission": row})), "res-fil"),
        (merge(row_entry.clone(), json!({"permission": build_columns("id")})), "col"),
        (build_filter_entry(build_columns("")), "col"),
        (build_filter_entry(build_columns("!")), "col"),
        (merge(row_entry.clone(), json!({"rowsAt": "data"})), "rowsAt"),
        (merge(row_entry, json!({"combine": "some"})), "combine"),
    ];
    check_rows(rows, |(entry, cause)| assert_contains(&get_entry_errors(entry), cause));
}

#[test]
fn an_invalid_rule_body_is_named() {
    let build_action = |name| json!({"actions": [{"actionClassName": name}]});
    let always = json!({"expression": "true"});
    let role_action = build_action("RoleBasedAccessControlAction");
    let conditions = json!({"conditions": [{"propertyPath": "a", "operatorCode": "EQ"}]});
    let admin = json!({"expression": "true", "conditionSecurityProfile": "internal-admin"});
    let body = json!({"expression": "responseBody != ''", "conditionSecurityProfile": "standard"});
    // The phase that lists the rule, the rule's type, its other fields, and the cause.
    let rows = [
        ("res-fil", "req-acc", always.clone(), "req-acc"),
        ("req-acc", "req-acc", build_action("ResponseRowFilterAction"), "mine.actions"),
        ("req-acc", "req-acc", build_action("GrantAllAction"), "GrantAllAction"),
        ("req-acc", "req-tra", always.clone(), "req-tra"),
        ("req-acc", "req-acc", conditions, "conditions"),
        ("req-acc", "req-acc", json!({}), "expression"),
        (
            "req-acc",
            "req-acc",
            merge(role_action, json!({"conditionLanguage": "cel"})),
            "expression",
        ),
        ("req-acc", "req-acc", merge(always, json!({"conditionLanguage": "rego"})), "rego"),
        ("req-acc", "req-acc", admin, "internal-admin"),
        ("res-fil", "res-fil", build_action("ResponseCelRowFilterAction"), "rowExpression"),
        ("res-fil", "res-fil", body, "responseBody"),
    ];
    check_rows(rows, |(phase, rule_type, fields, cause)| {
        let entry = merge(build_cel_entry("true"), json!({phase: ["mine"]}));
        let mut config = build_policy_config(json!({"orders": entry}), []);
        config["rule"]["ruleBodies"] = json!({"mine": build_rule_body("mine", rule_type, fields)});
        assert_contains(&get_load_errors(&config), cause);
    });
}

#[test]
fn an_invalid_expression_is_named() {
    let rows = [
        ("toolName ==", "expression"),
        ("claimz.sub == 'a'", "claimz"),
        ("toolName.shout()", "shout"),
        ("context.toolName == 'a'", "context"),
        ("ceiling == 7", "ceiling"),
        ("toolName.matches('a')", "matches"),
        ("statusCode == 200", "statusCode"),
    ];
    check_rows(rows, |(expression, cause)| {
        let entry = merge(build_cel_entry(expression), json!({"permission": {"ceiling": 7}}));
        assert_contains(&get_entry_errors(entry), cause);
    });
}

#[test]
fn an_invalid_row_condition_is_named() {
    let rows = [
        (json!("region"), "row"),
        (json!([build_condition("region", "like", "eu")]), "like"),
        (json!([{"colValue": "eu"}]), "colName"),
        (json!([{"colName": "region"}]), "colValue"),
        (json!([build_condition("total", "range", "5")]), "range"),
    ];
    check_rows(rows, |(conditions, cause)| {
        let entry = build_filter_entry(json!({"row": {"role": {"clerk": conditions}}}));
        assert_contains(&get_entry_errors(entry), cause);
    });
}

#[test]
fn a_notice_lists_the_tools_that_a_prefix_exempts() {
    let tools = ["orders", "orders_purge"].map(|name| build_tool(name, json!({})));
    let mut config = build_policy_config(json!({}), tools);
    config["access-control"] = json!({"skipPathPrefixes": ["orders"]});
    assert_contains(&get_load_notices(&config), "orders_purge");
}

#[test]
fn a_filter_that_removes_a_required_property_gets_a_notice() {
    let schema = merge(build_schema(json!({"iban": "string"})), json!({"required": ["iban"]}));
    let entry = build_filter_entry(json!({"col": {"role": {"clerk": "!iban"}}}));
    let tool = build_tool("orders", json!({"outputSchema": schema}));
    assert_contains(
        &get_load_notices(&build_policy_config(json!({"orders": entry}), [tool])),
        "iban",
    );
}
