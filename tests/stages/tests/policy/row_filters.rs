//! Row filters: every operator, and every condition under which a row is dropped.

use toolgate_stage_tests::rules::*;
use toolgate_stage_tests::*;

/// One row for each kind of value in the column `v`.
const CELLS: &str = r#"[
    {"id":"four","v":4}, {"id":"five","v":5}, {"id":"five.0","v":5.0}, {"id":"5e0","v":0.5e1},
    {"id":"ten","v":10}, {"id":"minus","v":-5}, {"id":"text5","v":"5"}, {"id":"eu","v":"eu"},
    {"id":"escaped_eu","v":"\u0065u"}, {"id":"EU","v":"EU"}, {"id":"true","v":true},
    {"id":"null","v":null}, {"id":"array","v":["eu"]}, {"id":"object","v":{"v":"eu"}},
    {"id":"missing"}
]"#;
const ORDERS: &str = r#"[
    {"id":1,"region":"eu","total":10,"owner":"alice"},
    {"id":2,"region":"eu","total":2000,"owner":"bob"},
    {"id":3,"region":"us","total":3000,"owner":"alice"}
]"#;

fn build_config() -> Value {
    let by_role = build_filter_entry(json!({"row": {
        "role": {
            "clerk": [build_condition("region", "=", "@region")],
            "auditor": [build_condition("total", ">=", 1000)],
            "junior": [build_condition("region", "=", "eu"), build_condition("total", "<", 1000)],
            "roamer": [build_condition("region", "in", "@regions")],
            "outsider": [build_condition("region", "!=", "@region")],
            "capped": [build_condition("total", "<=", "@/limits/total")],
            "admin": "*",
            "denied": [],
        },
        "group": {"owners": [build_condition("owner", "=", "@sub")]},
    }}));
    let build_entry = |rule| merge(build_cel_entry("true"), json!({"res-fil": [rule]}));
    let entries = json!({
        "orders": by_role,
        "union": merge(by_role.clone(), json!({"combine": "any"})),
        "no_block": build_entry("rows"),
        "cel_owner": build_entry("own"),
        "cel_flag": build_entry("flag"),
    });
    let mut config = build_policy_config(entries, []);
    config["rule"]["ruleBodies"] = json!({
        "own": build_cel_row_filter("own", "row.owner == auditInfo.subject_claims.ClaimsMap.sub"),
        "flag": build_cel_row_filter("flag", "row.v"),
    });
    config
}

fn create_gateway() -> Gateway {
    Gateway::new(&build_config())
}

/// Returns the `id` of each row of `body` that the tool `name` returns to a caller with `claims`.
fn get_row_ids(gateway: &Gateway, name: &str, claims: Value, body: &str) -> Value {
    let response = gateway.create_caller(claims).call_tool_returning(name, body);
    response.expect_rows().as_array().unwrap().iter().map(|row| row["id"].clone()).collect()
}

fn apply_condition(condition: Value, body: &str) -> Value {
    let entry = build_filter_entry(json!({"row": {"role": {"clerk": [condition]}}}));
    let gateway = Gateway::new(&build_policy_config(json!({"t": entry}), []));
    get_row_ids(&gateway, "t", json!({"role": "clerk"}), body)
}

#[test]
fn each_operator_keeps_the_expected_kinds_of_cell() {
    let rows = [
        (json!({"colName": "v", "colValue": "eu"}), "eu escaped_eu"),
        (build_condition("v", "=", 5), "five five.0 5e0 text5"),
        (build_condition("v", "=", "5"), "five five.0 5e0 text5"),
        (build_condition("v", "=", true), "true"),
        (build_condition("v", "!=", 5), "four ten minus eu escaped_eu EU true"),
        (build_condition("v", "!=", "eu"), "text5 EU true"),
        (build_condition("v", "<", 5), "four minus"),
        (build_condition("v", ">", 5), "ten"),
        (build_condition("v", "<=", "5"), "four five five.0 5e0 minus"),
        (build_condition("v", ">=", 4.5), "five five.0 5e0 ten"),
        (build_condition("v", "in", "4, eu true"), "four eu escaped_eu true"),
        (build_condition("v", "in", ["10", "EU"]), "ten EU"),
        (build_condition("v", "not in", "4 eu"), "five five.0 5e0 ten minus text5 EU true"),
        (build_condition("v", "range", "4,5"), "four five five.0 5e0"),
    ];
    check_rows(rows, |(condition, ids)| {
        assert_eq!(apply_condition(condition, CELLS), Value::from_iter(ids.split(' ')));
    });
}

#[test]
fn callers_receive_different_rows_of_one_response() {
    let gateway = create_gateway();
    let orders: Value = ORDERS.parse().unwrap();
    let rows: [(Value, &[usize]); _] = [
        (json!({"role": "clerk", "region": "eu"}), &[1, 2]),
        (json!({"role": "clerk", "region": "us"}), &[3]),
        (json!({"role": "clerk", "region": "mars"}), &[]),
        (json!({"role": "clerk", "region": "eu us"}), &[]),
        (json!({"role": "clerk", "region": "*"}), &[]),
        (json!({"role": "clerk"}), &[]),
        (json!({"role": "clerk", "region": null}), &[]),
        (json!({"role": "outsider"}), &[]),
        (json!({"role": "outsider", "region": null}), &[]),
        (json!({"role": "auditor"}), &[2, 3]),
        (json!({"role": "junior"}), &[1]),
        (json!({"role": "roamer", "regions": ["us", "mars"]}), &[3]),
        (json!({"role": "capped", "limits": {"total": 2000}}), &[1, 2]),
        (json!({"role": "capped", "limits": {"total": "plenty"}}), &[]),
        (json!({"roles": ["clerk", "auditor"], "region": "eu"}), &[2]),
        (json!({"role": "auditor", "groups": ["owners"]}), &[3]),
        (json!({"roles": ["auditor", "stranger"]}), &[2, 3]),
        (json!({"role": "stranger"}), &[]),
        (json!({"role": "denied"}), &[]),
        (json!({"roles": ["denied", "auditor"]}), &[]),
        (json!({}), &[]),
        (json!({"role": "admin"}), &[1, 2, 3]),
        (json!({"roles": ["junior", "admin"]}), &[1, 2, 3]),
    ];
    check_rows(rows, |(claims, ids)| {
        let expected: Value = ids.iter().map(|id| orders[id - 1].clone()).collect();
        let response = gateway.create_caller(claims).call_tool_returning("orders", ORDERS);
        assert_eq!(*response.expect_rows(), expected);
    });
}

#[test]
fn with_combine_any_a_caller_receives_the_union_of_its_entries() {
    let gateway = create_gateway();
    let rows = [
        (json!({"role": "junior"}), json!([1])),
        (json!({"roles": ["junior", "clerk"], "region": "us"}), json!([1, 3])),
        (json!({"role": "stranger"}), json!([])),
    ];
    check_rows(rows, |(claims, ids)| {
        assert_eq!(get_row_ids(&gateway, "union", claims, ORDERS), ids)
    });
}

#[test]
fn integers_are_compared_exactly() {
    let id = 9007199254740993_u64;
    let body = json!([{"id": id - 1}, {"id": id}, {"id": id + 1}]).to_string();
    assert_eq!(apply_condition(build_condition("id", "=", id), &body), json!([id]));
}

#[test]
fn a_row_rule_without_a_row_block_keeps_every_row() {
    assert_eq!(get_row_ids(&create_gateway(), "no_block", json!({}), ORDERS), json!([1, 2, 3]));
}

#[test]
fn keys_are_unescaped_before_comparison_and_an_ambiguous_row_is_dropped() {
    let gateway = create_gateway();
    let clerk = gateway.create_caller(json!({"role": "clerk", "region": "eu"}));
    let rows = [
        (r#"[{"r\u0065gion":"eu"}]"#, true),
        (r#"[{ "a" : "}\"{" , "region" : "eu" }]"#, true),
        (r#"[{"region":"us","region":"eu"}]"#, false),
        (r#"[{"region":"eu","region":"us"}]"#, false),
        (r#"[{"region":"eu","r\u0065gion":"us"}]"#, false),
        (r#"[{"Region":"eu"}]"#, false),
        (r#"[{"inner":{"region":"eu"}}]"#, false),
        (r#"[{"note":"\",\"region\":\"eu","region":"us"}]"#, false),
    ];
    check_rows(rows, |(body, is_kept)| {
        let expected = if is_kept { body.parse().unwrap() } else { json!([]) };
        assert_eq!(*clerk.call_tool_returning("orders", body).expect_rows(), expected);
    });
}

#[test]
fn a_single_object_is_returned_or_denied() {
    let gateway = create_gateway();
    let order = ORDERS.parse::<Value>().unwrap()[0].take();
    let call = |role| {
        let client = gateway.create_caller(json!({"role": role}));
        client.call_tool_returning("orders", order.to_string())
    };
    assert_eq!(*call("junior").expect_structured(), order);
    call("auditor").assert_filter_denied();
}

#[test]
fn a_cel_filter_keeps_the_rows_for_which_it_is_true() {
    let gateway = create_gateway();
    let body = ORDERS.replace(']', r#",{"id":4}]"#);
    check_rows([("alice", json!([1, 3])), ("bob", json!([2]))], |(subject, ids)| {
        assert_eq!(get_row_ids(&gateway, "cel_owner", json!({"sub": subject}), &body), ids);
    });
}

#[test]
fn a_cel_filter_drops_a_row_for_which_it_fails_or_is_not_boolean() {
    assert_eq!(get_row_ids(&create_gateway(), "cel_flag", json!({}), CELLS), json!(["true"]));
}

#[test]
fn a_cel_filter_drops_an_ambiguous_row() {
    let body = r#"[{"owner":"bob","owner":"alice"},{"owner":"alice","owner":"bob"}]"#;
    assert_eq!(get_row_ids(&create_gateway(), "cel_owner", json!({}), body), json!([]));
}

#[test]
fn default_include_gives_every_row_only_to_a_caller_who_matches_no_entry() {
    let gateway =
        Gateway::new(&merge(build_config(), json!({"access-control": {"defaultInclude": true}})));
    let rows = [
        (json!({"role": "stranger"}), json!([1, 2, 3])),
        (json!({}), json!([1, 2, 3])),
        (json!({"role": "junior"}), json!([1])),
        (json!({"role": "clerk"}), json!([])),
    ];
    check_rows(rows, |(claims, ids)| {
        assert_eq!(get_row_ids(&gateway, "orders", claims, ORDERS), ids)
    });
}
