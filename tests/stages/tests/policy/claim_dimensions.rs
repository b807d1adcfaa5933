//! Which claims supply a caller's roles, groups and other dimensions, and how values are compared.

use toolgate_stage_tests::rules::*;
use toolgate_stage_tests::*;

const DIMENSIONS: [&str; 5] = ["roles", "groups", "positions", "attributes", "users"];

/// Has one tool for each of `DIMENSIONS`, which requires the value `a` in that dimension.
fn create_gateway(access_control: Value) -> Gateway {
    let by_tenant = json!({"row": {"tenant": {"t1": [build_condition("id", "=", 1)]}}});
    let mut entries = json!({
        "admin": build_role_entry("Admin"),
        "deputy": build_role_entry(["Deputy Admin"]),
        "listed_as_text": build_role_entry("x,y  z"),
        "listed_as_json_text": build_role_entry(r#"["x y", "z"]"#),
        "cel": build_cel_entry("auditInfo.subject_claims.ClaimsMap.roles == ['a']"),
        "by_tenant": build_filter_entry(by_tenant),
    });
    for dimension in DIMENSIONS {
        entries[dimension] =
            merge(build_cel_entry("true"), json!({"visibility": {dimension: ["a"]}}));
    }
    let config = merge(build_policy_config(entries, []), json!({"access-control": access_control}));
    let gateway = Gateway::new(&config);
    gateway.backend.set_response(BackendResponse::json(&json!([{"id": 1}, {"id": 2}])));
    gateway
}

fn create_mapped_gateway() -> Gateway {
    create_gateway(json!({
        "claimMappings": {
            "roles": ["/realm_access/roles", "https://example.com/roles"],
            "tenant": ["org_id"],
            "groups": ["scope"],
        },
        "toolsListAccessControl": {
            "claimMappings": {"roles": ["overridden"], "positions": ["title"]},
        },
    }))
}

#[track_caller]
fn assert_decision(gateway: &Gateway, name: &str, claims: Value, is_allowed: bool) {
    let response = gateway.create_caller(claims).call_tool(name, json!({}));
    if DIMENSIONS.contains(&name) && !is_allowed {
        response.assert_denied("not_visible");
    } else {
        response.assert_rule_decision(is_allowed);
    }
}

#[test]
fn each_claim_supplies_only_its_own_dimension() {
    let gateway = create_gateway(json!({}));
    let rows = [
        ("roles", "role roles"),
        ("groups", "grp group groups"),
        ("positions", "pos position positions"),
        ("attributes", "att attribute attributes"),
        ("users", "uid user_id sub"),
    ];
    check_rows(rows, |(dimension, claims)| {
        check_rows(claims.split(' '), |claim| {
            for name in DIMENSIONS {
                assert_decision(&gateway, name, json!({claim: "a"}), name == dimension);
            }
        });
    });
}

#[test]
fn values_are_compared_whole_and_case_sensitively() {
    let gateway = create_gateway(json!({"splitClaims": ["role"]}));
    let rows = [
        ("admin", json!({"role": "user Admin"}), true),
        ("admin", json!({"role": "user,Admin"}), true),
        ("admin", json!({"role": r#"["user", "Admin"]"#}), true),
        ("admin", json!({"roles": ["user", "Admin"]}), true),
        ("admin", json!({"role": "user", "roles": ["Admin"]}), true),
        ("admin", json!({"role": "Admin", "nothing": null, "deep": {"a": [null, 1.5]}}), true),
        ("admin", json!({"role": "admin"}), false),
        ("admin", json!({"role": "Administrator"}), false),
        ("admin", json!({"role": ""}), false),
        ("admin", json!({"role": null}), false),
        ("admin", json!({"role": {"Admin": true}}), false),
        ("admin", json!({"Role": "Admin"}), false),
        ("admin", json!({"roles": ["Deputy Admin"]}), false),
        ("admin", json!({"role": r#"["Deputy Admin"]"#}), false),
        ("admin", json!({"scope": "Admin"}), false),
        ("deputy", json!({"roles": ["Deputy Admin"]}), true),
        ("deputy", json!({"roles": ["Deputy", "Admin"]}), false),
        ("listed_as_text", json!({"role": "y"}), true),
        ("listed_as_json_text", json!({"roles": ["x y"]}), true),
        ("listed_as_json_text", json!({"role": "x"}), false),
        ("users", json!({"sub": "b a"}), false),
        ("users", json!({"sub": "b,a"}), false),
        ("groups", json!({"scp": "a"}), false),
        ("groups", json!({"scope": "a"}), false),
    ];
    check_rows(rows, |(name, claims, is_allowed)| {
        assert_decision(&gateway, name, claims, is_allowed);
    });
}

#[test]
fn any_other_dimension_reads_the_claim_of_its_name() {
    let gateway = create_gateway(json!({}));
    let response = gateway.create_caller(json!({"tenant": "t1"})).call_tool("by_tenant", json!({}));
    assert_eq!(*response.expect_rows(), json!([{"id": 1}]));
}

#[test]
fn a_claim_mapping_replaces_the_default_claims_except_in_cel() {
    let gateway = create_mapped_gateway();
    let rows = [
        ("admin", json!({"realm_access": {"roles": ["Admin"]}}), true),
        ("admin", json!({"https://example.com/roles": ["Admin"]}), true),
        ("admin", json!({"role": "Admin"}), false),
        ("admin", json!({"overridden": "Admin"}), false),
        ("roles", json!({"realm_access": {"roles": ["a"]}}), true),
        ("groups", json!({"scope": "b a"}), true),
        ("positions", json!({"title": "a"}), true),
        ("cel", json!({"realm_access": {"roles": ["a"]}}), false),
        ("cel", json!({"roles": ["a"]}), true),
    ];
    check_rows(rows, |(name, claims, is_allowed)| {
        assert_decision(&gateway, name, claims, is_allowed);
    });
}

#[test]
fn a_claim_mapping_applies_to_filters() {
    let gateway = create_mapped_gateway();
    let call = |claims| gateway.create_caller(claims).call_tool("by_tenant", json!({}));
    assert_eq!(*call(json!({"org_id": "t1"})).expect_rows(), json!([{"id": 1}]));
    assert_eq!(*call(json!({"tenant": "t1"})).expect_rows(), json!([]));
}

#[test]
fn a_row_condition_reads_the_mapped_claim() {
    let rows = json!({"row": {"role": {"clerk": [build_condition("team", "=", "@group")]}}});
    let mut config = build_policy_config(json!({"teams": build_filter_entry(rows)}), []);
    config["access-control"] = json!({"claimMappings": {"group": ["org_group"]}});
    let gateway = Gateway::new(&config);
    gateway
        .backend
        .set_response(BackendResponse::json(&json!([{"team": "own"}, {"team": "other"}])));
    let clerk =
        gateway.create_caller(json!({"role": "clerk", "org_group": "own", "group": "other"}));
    assert_eq!(*clerk.call_tool("teams", json!({})).expect_rows(), json!([{"team": "own"}]));
}
