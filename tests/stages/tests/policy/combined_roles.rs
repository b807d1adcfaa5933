//! The rows of one role never combine with the columns of another.

use crate::support::*;
use toolgate_stage_tests::*;

fn get_rows(permission: Value, combine: &str, claims: Value) -> Value {
    let config =
        build_orders_config(build_filter_entry_with(permission, json!({"combine": combine})));
    let rows = json!([{"region": "eu", "iban": "NO93"}, {"region": "us", "iban": "SE45"}]);
    call_orders(&config, claims, &rows).expect_structured()["items"].clone()
}

fn build_eu_grant() -> Value {
    build_row_grant("region", "=", json!("eu"))
}

#[test]
fn each_row_has_the_columns_of_the_roles_that_grant_it() {
    let permission = json!({
        "row": {"role": {"a": build_eu_grant(), "b": "*"}},
        "col": {"role": {"a": "*", "b": "!iban"}},
    });
    let claims = json!({"roles": ["a", "b"]});
    assert_eq!(
        get_rows(permission.clone(), "any", claims.clone()),
        json!([{"region": "eu", "iban": "NO93"}, {"region": "us"}])
    );
    assert_eq!(get_rows(permission, "all", claims), json!([{"region": "eu"}, {"region": "us"}]));
}

#[test]
fn a_role_with_no_column_entry_adds_no_rows() {
    let permission =
        json!({"row": {"role": {"a": build_eu_grant(), "b": "*"}}, "col": {"role": {"a": "*"}}});
    for combine in ["any", "all"] {
        let rows = get_rows(permission.clone(), combine, json!({"roles": ["a", "b"]}));
        assert_eq!(rows, json!([{"region": "eu", "iban": "NO93"}]));
    }
    let notices =
        get_load_notices(&build_orders_config(build_filter_entry_with(permission, json!({}))));
    assert_contains_all(&notices, &["add `b` to `col`"]);
}

#[test]
fn a_role_with_no_row_entry_adds_no_columns() {
    let permission =
        json!({"row": {"role": {"a": "*"}}, "col": {"role": {"a": "!iban", "b": "*"}}});
    for combine in ["any", "all"] {
        let rows = get_rows(permission.clone(), combine, json!({"roles": ["a", "b"]}));
        assert_eq!(rows, json!([{"region": "eu"}, {"region": "us"}]));
    }
}

#[test]
fn a_role_and_a_group_that_are_both_in_both_blocks_do_not_mix() {
    let permission = json!({
        "row": {"role": {"a": build_eu_grant()}, "group": {"a": "*"}},
        "col": {"role": {"a": "*"}, "group": {"a": "!iban"}},
    });
    let rows = get_rows(permission, "any", json!({"role": "a", "groups": ["a"]}));
    assert_eq!(rows, json!([{"region": "eu", "iban": "NO93"}, {"region": "us"}]));
}

#[test]
fn rows_by_group_combine_with_columns_by_role() {
    let permission =
        json!({"row": {"group": {"eu": build_eu_grant()}}, "col": {"role": {"a": "iban"}}});
    for combine in ["any", "all"] {
        let rows = get_rows(permission.clone(), combine, json!({"role": "a", "groups": ["eu"]}));
        assert_eq!(rows, json!([{"iban": "NO93"}]));
    }
}

#[test]
fn too_many_different_column_lists_withhold_the_result() {
    let roles: Vec<String> = (0..65).map(|index| format!("r{index}")).collect();
    let lists: Value = roles.iter().map(|role| (role.clone(), role.clone())).collect();
    let entry = build_filter_entry_with(json!({"col": {"role": lists}}), json!({"combine": "any"}));
    let config = build_orders_config(entry);
    let row = json!({"r0": 0, "r63": 63, "r64": 64});
    let at_limit = call_orders(&config, json!({"roles": roles[..64]}), &row);
    assert_eq!(*at_limit.expect_structured(), json!({"r0": 0, "r63": 63}));
    let over_limit = call_orders(&config, json!({"roles": roles}), &row);
    assert_contains_all(expect_filter_cause(&over_limit, "filter_failed"), &["limit of 64"]);
}
