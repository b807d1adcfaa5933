//! Column filters, and their order relative to row filters.

use toolgate_stage_tests::rules::*;
use toolgate_stage_tests::*;

fn build_account() -> Value {
    json!({"id": 1, "name": "a", "iban": "NO93", "address": {"city": "Oslo"}})
}

fn build_config() -> Value {
    let columns = json!({"col": {
        "role": {
            "clerk": "id,name address",
            "teller": ["id", "iban"],
            "auditor": "!iban",
            "analyst": "!name,address",
            "admin": "*",
            "nested": "!customer.iban",
        },
        "group": {"contractors": r#"["id"]"#},
    }});
    let rows = json!({"row": {"role": {"clerk": [build_condition("iban", "=", "NO93")]}}});
    let columns_only = build_filter_entry(columns.clone());
    let both = build_filter_entry(merge(rows, columns));
    let entries = json!({
        "accounts": columns_only,
        "union": merge(columns_only.clone(), json!({"combine": "any"})),
        "columns_listed_first": merge(both.clone(), json!({"res-fil": ["columns", "rows"]})),
        "by_body": merge(both, json!({"res-fil": ["trim"]})),
        "typed": columns_only,
        "no_block": merge(build_cel_entry("true"), json!({"res-fil": ["columns"]})),
    });
    let mut schema = build_schema(json!({"id": "integer", "iban": "integer"}));
    schema["required"] = json!(["id"]);
    let mut config =
        build_policy_config(entries, [build_tool("typed", json!({"outputSchema": schema}))]);
    let actions = json!({"actions": [
        {"actionClassName": "com.networknt.rule.ResponseRowFilterAction"},
        {"actionClassName": "ResponseColumnFilterAction"},
    ]});
    config["rule"]["ruleBodies"] = json!({"trim": build_rule_body("trim", "res-fil", actions)});
    config
}

fn create_gateway() -> Gateway {
    Gateway::new(&build_config())
}

#[test]
fn callers_receive_different_columns_of_one_response() {
    let gateway = create_gateway();
    let account = build_account();
    let rows = [
        ("accounts", json!({"role": "clerk"}), "id name address"),
        ("accounts", json!({"role": "teller"}), "id iban"),
        ("accounts", json!({"role": "auditor"}), "id name address"),
        ("accounts", json!({"role": "analyst"}), "id iban"),
        ("accounts", json!({"role": "admin"}), "id name iban address"),
        ("accounts", json!({"roles": ["clerk", "teller"]}), "id"),
        ("accounts", json!({"roles": ["auditor", "analyst"]}), "id"),
        ("accounts", json!({"roles": ["teller", "auditor"]}), "id"),
        ("accounts", json!({"role": "clerk", "group": "contractors"}), "id"),
        ("accounts", json!({"roles": ["clerk", "stranger"]}), "id name address"),
        ("union", json!({"role": "clerk", "group": "contractors"}), "id name address"),
        ("union", json!({"roles": ["clerk", "teller"]}), "id name iban address"),
        ("union", json!({"roles": ["auditor", "analyst"]}), "id name iban address"),
        ("union", json!({"roles": ["auditor", "clerk"]}), "id name address"),
    ];
    check_rows(rows, |(name, claims, columns)| {
        let expected: Value = columns.split(' ').map(|key| (key, account[key].clone())).collect();
        let client = gateway.create_caller(claims);
        let response = client.call_tool_returning(name, account.to_string());
        assert_eq!(*response.expect_structured(), expected);
        let response = client.call_tool_returning(name, json!([account, account]).to_string());
        assert_eq!(*response.expect_rows(), json!([expected, expected]));
    });
}

#[test]
fn a_caller_who_matches_no_entry_is_denied() {
    let gateway = create_gateway();
    check_rows([json!({}), json!({"role": "stranger"})], |claims| {
        let client = gateway.create_caller(claims);
        check_rows([build_account(), json!([build_account()])], |payload| {
            client.call_tool_returning("accounts", payload.to_string()).assert_filter_denied();
        });
    });
}

#[test]
fn a_removal_list_applies_at_every_depth() {
    let gateway = create_gateway();
    let auditor = gateway.create_caller(json!({"role": "auditor"}));
    let rows = [
        (r#"{"iban":1}"#, json!({})),
        (r#"{"iban":1,"a":2}"#, json!({"a": 2})),
        (r#"{ "a" : 2 , "iban" : {"b":[1,"}"]} }"#, json!({"a": 2})),
        (r#"{"\u0069ban":1,"a":2}"#, json!({"a": 2})),
        (
            r#"{"data":[{"iban":1,"a":[[{"iban":2}]]}],"b":{"iban":3}}"#,
            json!({"data": [{"a": [[{}]]}], "b": {}}),
        ),
        (r#"{"a":{"iban":1,"iban":2}}"#, json!({"a": {}})),
        (r#"{"a":"iban","IBAN":1,"iban2":2}"#, json!({"a": "iban", "iban2": 2})),
    ];
    check_rows(rows, |(body, expected)| {
        assert_eq!(*auditor.call_tool_returning("accounts", body).expect_structured(), expected);
    });
}

#[test]
fn a_dotted_path_in_a_removal_list_removes_its_last_segment() {
    let gateway = create_gateway();
    let client = gateway.create_caller(json!({"role": "nested"}));
    let response =
        client.call_tool_returning("accounts", r#"[{"customer":{"name":"n","iban":"secret"}}]"#);
    assert_eq!(*response.expect_rows(), json!([{"customer": {"name": "n"}}]));
}

#[test]
fn a_column_rule_without_a_col_block_withholds_the_result() {
    let gateway = create_gateway();
    let admin = gateway.create_caller(json!({"role": "admin"}));
    admin.call_tool("no_block", json!({})).assert_filter_failed();
}

#[test]
fn a_retained_number_keeps_every_digit() {
    let gateway = create_gateway();
    let clerk = gateway.create_caller(json!({"role": "clerk"}));
    let response = clerk
        .call_tool_returning("accounts", r#"{"id":9007199254740993123,"iban":1,"name":19.90}"#);
    assert_eq!(response.expect_text(), r#"{"id":9007199254740993123,"name":19.90}"#);
}

#[test]
fn a_row_condition_may_use_a_column_that_is_then_removed() {
    let gateway = create_gateway();
    let clerk = gateway.create_caller(json!({"role": "clerk"}));
    check_rows(["columns_listed_first", "by_body"], |name| {
        let response =
            clerk.call_tool_returning(name, r#"[{"id":1,"iban":"NO93"},{"id":2,"iban":"SE45"}]"#);
        assert_eq!(*response.expect_rows(), json!([{"id": 1}]));
    });
}

#[test]
fn the_output_schema_is_applied_after_filtering() {
    let gateway = create_gateway();
    let call = |role| {
        let client = gateway.create_caller(json!({"role": role}));
        client.call_tool_returning("typed", r#"{"id":1,"iban":"not an integer"}"#)
    };
    assert_eq!(*call("auditor").expect_structured(), json!({"id": 1}));
    assert_contains(call("admin").expect_failure("output_mismatch"), "/iban");
}

#[test]
fn default_include_gives_an_unmatched_caller_every_column() {
    let gateway =
        Gateway::new(&merge(build_config(), json!({"access-control": {"defaultInclude": true}})));
    let call = |role| {
        let client = gateway.create_caller(json!({"role": role}));
        client.call_tool_returning("accounts", build_account().to_string())
    };
    assert_eq!(*call("stranger").expect_structured(), build_account());
    assert_eq!(call("auditor").expect_structured().get("iban"), None);
}
