//! Destructive, retired and sensitive tools.

use toolgate_stage_tests::rules::{build_cel_entry, build_role_entry};
use toolgate_stage_tests::*;

const TIERS: [&str; 4] = ["public", "internal", "confidential", "restricted"];

fn build_config() -> Value {
    let destructive = json!({"safety": {"destructive": true}});
    let mut tools = vec![
        build_tool("ruled", destructive.clone()),
        build_tool("unruled", destructive.clone()),
        build_tool("top_level_flag", json!({"toolMetadata": {"destructive": true}})),
        build_tool("entry_without_rules", destructive.clone()),
        build_tool("inheriting", merge(destructive, json!({"path": "/parent/purge"}))),
        build_tool("retired", json!({"lifecycle": {"status": "retired"}})),
        build_tool("deprecated", json!({"lifecycle": {"status": "deprecated"}})),
    ];
    tools.extend(TIERS.map(|tier| build_tool(tier, json!({"routing": {"sensitivityTier": tier}}))));
    let entries = json!({
        "ruled": build_role_entry("admin"),
        "entry_without_rules": {"visibility": {"roles": "admin"}},
        "parent": merge(build_role_entry("admin"), json!({"inherit": true})),
        "retired": build_cel_entry("true"),
    });
    merge(build_policy_config(entries, tools), json!({"access-control": {"defaultDeny": false}}))
}

#[test]
fn a_destructive_tool_without_its_own_rule_is_unlisted_and_denied() {
    let gateway = Gateway::new(&build_config());
    let admin = gateway.create_caller(json!({"role": "admin"}));
    check_rows(["unruled", "top_level_flag", "entry_without_rules", "inheriting"], |name| {
        admin.call_tool(name, json!({})).assert_denied("destructive_needs_rule");
        assert!(!admin.is_tool_listed(name));
    });
}

#[test]
fn a_destructive_tool_with_its_own_rule_follows_that_rule() {
    let gateway = Gateway::new(&build_config());
    check_rows([("admin", true), ("guest", false)], |(role, is_allowed)| {
        let client = gateway.create_caller(json!({"role": role}));
        client.call_tool("ruled", json!({})).assert_rule_decision(is_allowed);
    });
}

#[test]
fn a_retired_tool_is_unlisted_and_denied_but_a_deprecated_one_is_not() {
    let gateway = Gateway::new(&build_config());
    let client = gateway.create_caller(json!({}));
    assert!(!client.is_tool_listed("retired"));
    client.call_tool("retired", json!({})).assert_denied("tool_retired");
    assert!(client.is_tool_listed("deprecated"));
    client.call_tool("deprecated", json!({})).expect_backend_request();
}

#[test]
fn tiers_restrict_nothing_without_the_sensitivity_setting() {
    let gateway = Gateway::new(&build_config());
    gateway.create_caller(json!({})).call_tool("restricted", json!({})).expect_backend_request();
}

#[test]
fn a_tool_above_the_tier_of_the_caller_is_unlisted_and_denied() {
    let mut config = build_config();
    config["access-control"]["sensitivity"] = json!({"claim": "level", "defaultTier": "public"});
    let gateway = Gateway::new(&config);
    let rows = [
        (json!({"level": "public"}), 1),
        (json!({"level": "internal"}), 2),
        (json!({"level": "confidential"}), 3),
        (json!({"level": "restricted"}), 4),
        (json!({}), 1),
        (json!({"level": "cosmic"}), 1),
        (json!({"clearance": "restricted"}), 1),
    ];
    check_rows(rows, |(claims, allowed_count)| {
        let client = gateway.create_caller(claims);
        for (index, tier) in TIERS.into_iter().enumerate() {
            let response = client.call_tool(tier, json!({}));
            if index < allowed_count {
                response.expect_backend_request();
            } else {
                response.assert_denied("tier_too_high");
            }
            assert_eq!(client.is_tool_listed(tier), index < allowed_count, "{tier}");
        }
    });
}
