//! Which tools a caller's list has, in each mode. Being listed never authorizes a call.

use crate::support::CLAIMS;
use toolgate_stage_tests::rules::{build_cel_entry, build_role_entry};
use toolgate_stage_tests::*;

/// The config, with `listing` as its `toolsListAccessControl`.
fn build_config(listing: Value) -> Value {
    let build_block_entry =
        |expression, block| merge(build_cel_entry(expression), json!({"visibility": block}));
    let by_claim = format!("{CLAIMS}.region == 'eu'");
    let entries = json!({
        "by_role": build_role_entry("clerk"),
        "by_claim": build_cel_entry(&by_claim),
        "by_arguments": build_cel_entry("toolArguments.amount < 100"),
        "by_both": build_cel_entry(&format!("{by_claim} && toolArguments.amount < 100")),
        "by_header":
            build_cel_entry("'accept-language' in headers && headers['accept-language'] == 'nb'"),
        "shown_only": build_block_entry("false", json!({"roles": "clerk"})),
        "two_dimensions":
            build_block_entry("true", json!({"roles": "clerk auditor", "groups": ["finance"]})),
        "misspelt_block": build_block_entry("true", json!({"rolse": "clerk"})),
        "empty_block": build_block_entry("true", json!({})),
    });
    let config = build_policy_config(entries, [build_tool("no_entry", json!({}))]);
    merge(config, json!({"access-control": {"toolsListAccessControl": listing}}))
}

fn create_gateway(listing: Value) -> Gateway {
    Gateway::new(&build_config(listing))
}

fn create_clerk(gateway: &Gateway) -> Client<'_> {
    gateway.create_caller(json!({"role": "clerk", "region": "eu"}))
}

fn create_guest(gateway: &Gateway) -> Client<'_> {
    gateway.create_caller(json!({"role": "guest", "region": "us"}))
}

fn list_matching_tools(client: &Client, query: &str) -> McpResponse {
    client.with_version(LEGACY).call_method("tools/list", json!({"query": query}))
}

#[test]
fn by_default_a_list_has_every_tool_that_the_claims_do_not_exclude() {
    let gateway = create_gateway(json!({}));
    let rows = [
        (json!({"role": "guest", "region": "us"}), "by_arguments"),
        (json!({"role": "guest", "region": "eu"}), "by_arguments by_both by_claim"),
        (
            json!({"role": "clerk", "region": "eu"}),
            "by_arguments by_both by_claim by_role shown_only",
        ),
        (
            json!({"role": "auditor", "groups": "finance", "region": "us"}),
            "by_arguments two_dimensions",
        ),
        (json!({"role": "guest", "groups": "finance", "region": "us"}), "by_arguments"),
    ];
    check_rows(rows, |(claims, expected)| {
        check_rows(LATEST_REVISIONS, |version| {
            let client = gateway.create_caller(claims.clone()).with_version(version);
            assert_eq!(client.list_tool_names().join(" "), expected);
        });
    });
}

#[test]
fn a_missing_claim_hides_a_tool_and_its_validation_errors() {
    let entry = build_cel_entry(&format!("toolArguments.amount < 5 && {CLAIMS}.level == 'senior'"));
    let schema = merge(build_schema(json!({"amount": "integer"})), json!({"required": ["amount"]}));
    let tool = build_tool("limited", json!({"inputSchema": schema}));
    let gateway = Gateway::new(&build_policy_config(json!({"limited": entry}), [tool]));
    assert!(gateway.create_caller(json!({"level": "senior"})).is_tool_listed("limited"));
    let outsider = gateway.create_caller(json!({}));
    assert!(!outsider.is_tool_listed("limited"));
    outsider.call_tool("limited", json!({})).assert_denied("rule_denied");
}

#[test]
fn a_listed_tool_can_still_be_denied() {
    let gateway = create_gateway(json!({}));
    let clerk = create_clerk(&gateway);
    let rows = [("shown_only", json!({})), ("by_arguments", json!({"amount": 100}))];
    check_rows(rows, |(name, arguments)| {
        assert!(clerk.is_tool_listed(name));
        clerk.call_tool(name, arguments).assert_denied("rule_denied");
    });
}

#[test]
fn a_text_filter_matches_no_hidden_tool() {
    let gateway = create_gateway(json!({}));
    let for_clerk = list_matching_tools(&create_clerk(&gateway), "by_role");
    assert_eq!(for_clerk.expect_tool_names(), ["by_role"]);
    assert!(list_matching_tools(&create_guest(&gateway), "by_role").expect_tool_names().is_empty());
}

#[test]
fn a_cached_list_is_not_served_for_other_claims_headers_or_queries() {
    check_rows([2000, 1, 0], |capacity| {
        let gateway = create_gateway(json!({"maxCacheEntries": capacity}));
        let clerk = create_clerk(&gateway).with_version(LEGACY);
        let guest = create_guest(&gateway).with_version(LEGACY);
        for _ in 0..2 {
            assert!(clerk.is_tool_listed("by_role"));
            assert_eq!(guest.list_tool_names(), ["by_arguments"]);
            let names = guest.with_header("accept-language", "nb").list_tool_names();
            assert_eq!(names, ["by_arguments", "by_header"]);
            assert_eq!(list_matching_tools(&clerk, "claim").expect_tool_names(), ["by_claim"]);
        }
    });
}

#[test]
fn a_push_invalidates_cached_lists() {
    let gateway = create_gateway(json!({}));
    let clerk = create_clerk(&gateway);
    assert!(clerk.is_tool_listed("by_role"));
    let mut config = build_config(json!({}));
    config["rule"]["endpointRules"]["/by_role@get"] = build_role_entry("auditor");
    gateway.push_config(&config);
    assert!(!clerk.is_tool_listed("by_role"));
}

#[test]
fn the_hidden_fallback_omits_a_tool_whose_rule_depends_on_arguments() {
    let gateway = create_gateway(json!({"unknownRuleFallback": "hidden"}));
    let clerk = create_clerk(&gateway);
    assert_eq!(clerk.list_tool_names(), ["by_claim", "by_role", "shown_only"]);
    clerk.call_tool("by_arguments", json!({"amount": 1})).expect_backend_request();
}

#[test]
fn mode_none_lists_every_tool_and_still_denies_calls() {
    let gateway = create_gateway(json!({"mode": "none"}));
    let guest = create_guest(&gateway);
    let expected = "by_arguments by_both by_claim by_header by_role empty_block misspelt_block \
        no_entry shown_only two_dimensions";
    assert_eq!(guest.list_tool_names().join(" "), expected);
    let rows = [
        ("by_role", "rule_denied"),
        ("two_dimensions", "not_visible"),
        ("empty_block", "not_visible"),
        ("no_entry", "no_rule"),
    ];
    check_rows(rows, |(name, reason)| guest.call_tool(name, json!({})).assert_denied(reason));
}

#[test]
fn mode_cel_evaluates_the_rules_with_no_arguments() {
    let gateway = create_gateway(json!({"mode": "cel"}));
    assert_eq!(create_clerk(&gateway).list_tool_names(), ["by_claim", "by_role"]);
    let client =
        gateway.create_caller(json!({"role": "clerk", "region": "eu", "groups": "finance"}));
    assert_eq!(client.list_tool_names(), ["by_claim", "by_role", "two_dimensions"]);
}

#[test]
fn a_page_has_only_visible_tools_whoever_received_its_cursor() {
    let roles = ["clerk guest", "clerk"];
    let entries = (0..8).map(|index| (format!("t{index}"), build_role_entry(roles[index % 2])));
    let mut config = build_policy_config(entries.collect(), []);
    config["mcp-router"]["protocols"] = json!({"stateless": {"maxToolsListItems": 2}});
    let gateway = Gateway::new(&config);
    let guest = create_guest(&gateway);
    let get_next_page = |page: &McpResponse| {
        guest.call_method("tools/list", json!({"cursor": page.expect_result()["nextCursor"]}))
    };

    let first = guest.call_method("tools/list", Value::Null);
    let second = get_next_page(&first);
    assert_eq!(first.expect_tool_names(), ["t0", "t2"]);
    assert_eq!(second.expect_tool_names(), ["t4", "t6"]);
    assert_eq!(second.expect_result().get("nextCursor"), None);

    let clerk_page = create_clerk(&gateway).call_method("tools/list", Value::Null);
    assert_eq!(get_next_page(&clerk_page).expect_tool_names(), ["t2", "t4"]);
}
