//! A string claim is one value, unless `splitClaims` names it.

use crate::support::*;
use toolgate_stage_tests::*;

fn build_config(entry: Value, settings: Value) -> Value {
    merge(build_orders_config(entry), json!({"access-control": settings}))
}

fn build_admin_entry() -> Value {
    json!({"req-acc": ["roles"], "permission": {"roles": "Admin"}})
}

#[test]
fn a_role_is_split_only_if_its_claim_is_named() {
    for role in ["Junior Admin", "Junior,Admin", "Junior\tAdmin", r#"["Admin"]"#] {
        let call = |split_claims: Value| {
            let config = build_config(build_admin_entry(), json!({"splitClaims": split_claims}));
            call_orders(&config, json!({"role": role}), &json!({}))
        };
        call(json!([])).assert_denied("rule_denied");
        call(json!(["roles"])).assert_denied("rule_denied");
        assert!(call(json!(["role"])).is_success() && call(json!("/role")).is_success(), "{role}");
    }
}

#[test]
fn scope_and_scp_are_always_split() {
    for claim in ["scope", "scp"] {
        let config = build_config(build_admin_entry(), json!({"claimMappings": {"roles": claim}}));
        assert!(call_orders(&config, json!({claim: "read Admin"}), &json!({})).is_success());
    }
}

#[test]
fn visibility_reads_a_string_claim_as_one_value() {
    let entry = merge(build_cel_entry("true"), json!({"visibility": {"groups": "finance"}}));
    let claims = json!({"groups": "former finance"});
    call_orders(&build_config(entry.clone(), json!({})), claims.clone(), &json!({}))
        .assert_denied("not_visible");
    let config = build_config(entry, json!({"splitClaims": "groups"}));
    assert!(call_orders(&config, claims, &json!({})).is_success());
}

#[test]
fn a_tier_is_one_value() {
    let tool = build_tool("orders", json!({"routing": {"sensitivityTier": "restricted"}}));
    let config = build_policy_config(json!({"orders": build_cel_entry("true")}), [tool]);
    let config = merge(config, json!({"access-control": {"sensitivity": {}}}));
    let claims = json!({"clearance": "not restricted"});
    call_orders(&config, claims.clone(), &json!({})).assert_denied("tier_too_high");
    let config = merge(config, json!({"access-control": {"splitClaims": "clearance"}}));
    assert!(call_orders(&config, claims, &json!({})).is_success());
}

#[test]
fn row_entries_and_list_operands_read_a_string_claim_as_one_value() {
    let grants = json!({"clerk": build_row_grant("city", "in", json!("@cities")), "Admin": "*"});
    let entry = build_filter_entry_with(json!({"row": {"role": grants}}), json!({}));
    let rows = json!([{"id": 1, "city": "New York"}, {"id": 2, "city": "York"}]);
    let get_ids = |settings: Value, claims: Value| {
        get_row_ids(&call_orders(&build_config(entry.clone(), settings), claims, &rows))
    };
    let clerk = json!({"role": "clerk", "cities": "New York"});
    assert_eq!(get_ids(json!({}), clerk.clone()), [1]);
    assert_eq!(get_ids(json!({"splitClaims": "cities"}), clerk), [2]);
    assert_eq!(get_ids(json!({}), json!({"role": "Junior Admin"})), [0; 0]);
}

#[test]
fn a_claim_that_is_not_split_never_reveals_more_rows() {
    let grants = json!({"clerk": build_row_grant("city", "not in", json!("@cities"))});
    let entry = build_filter_entry_with(json!({"row": {"role": grants}}), json!({}));
    let config = build_config(entry, json!({"defaultInclude": true}));
    let rows = json!([{"id": 1, "city": "Oslo"}, {"id": 2, "city": "Oslo Rome"}, {"id": 3, "city": "Bern"}]);
    let get_ids = |role: &str| {
        get_row_ids(&call_orders(&config, json!({"role": role, "cities": "Oslo Rome"}), &rows))
    };
    assert_eq!(get_ids("clerk"), [3]);
    assert_eq!(get_ids("clerk auditor"), [0; 0]);
    assert_eq!(get_ids("auditor"), [1, 2, 3]);
}
