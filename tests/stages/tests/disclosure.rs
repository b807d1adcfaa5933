//! With `search.progressive`, a client searches for tools and calls them through `call_tool`.

use toolgate_stage_tests::rules::build_role_entry;
use toolgate_stage_tests::*;

fn build_refund_schema() -> Value {
    let region = json!({"type": "string", "x-mcp-header": "Region"});
    merge(build_schema(json!({"id": "string", "region": region})), json!({"required": ["id"]}))
}

fn build_refund_call() -> Value {
    json!({"name": "refund_order", "arguments": {"id": "7", "region": "eu"}})
}

fn create_gateway(overrides: Value) -> Gateway {
    let refund = json!({
        "path": "/refund",
        "method": "POST",
        "inputSchema": build_refund_schema(),
        "endpointId": "api:refund",
        "toolMetadata": {
            "ui": {"component": "Receipt"},
            "relatedTools": ["whoami", "secret_orders"],
        },
    });
    let safety = json!({"destructive": true, "humanApprovalRequired": true});
    let mut tools = vec![
        build_tool("refund_order", refund),
        build_tool("purge", json!({"method": "POST", "safety": safety})),
        build_tool("whoami", json!({})),
        build_tool("export", json!({"runtime": {"rateLimit": {"key": "exports"}}})),
        build_tool("download", json!({"description": "A slower way to export things"})),
    ];
    tools.extend(build_report_tools(20));
    let mut entries = json!({"secret_orders": build_role_entry("manager")});
    for tool in &tools {
        entries[tool["name"].as_str().unwrap()] = build_role_entry("clerk");
    }
    let mut config = build_policy_config(entries, tools);
    config["search"] = json!({"progressive": true, "pinned": ["whoami", "secret_orders"]});
    config["quotas"] = json!({"exports": {"perCaller": 1}});
    Gateway::new(&merge(config, overrides))
}

fn build_report_tools(count: usize) -> impl Iterator<Item = Value> {
    (0..count).map(|index| build_tool(&format!("report_{index}"), json!({})))
}

fn create_clerk(gateway: &Gateway) -> Client<'_> {
    gateway.create_caller(json!({"role": "clerk"}))
}

fn search_tools(client: &Client, query: &str) -> Value {
    let response = client.call_tool("search_tools", json!({"query": query}));
    response.assert_not_sent();
    response.expect_structured().clone()
}

fn get_names(found: &Value) -> Vec<&str> {
    found["tools"].as_array().unwrap().iter().map(|tool| tool["name"].as_str().unwrap()).collect()
}

#[test]
fn a_client_lists_searches_and_calls() {
    let gateway = create_gateway(json!({}));
    check_rows(LATEST_REVISIONS, |version| {
        let clerk = create_clerk(&gateway).with_version(version);
        assert_eq!(clerk.list_tool_names(), ["search_tools", "call_tool", "whoami"]);
        assert_eq!(clerk.get_listed_tool("call_tool")["annotations"]["destructiveHint"], true);

        let found = search_tools(&clerk, "refunding an order");
        assert_eq!(get_names(&found), ["refund_order", "whoami"]);
        assert_eq!(found["tools"][0]["inputSchema"], build_refund_schema());
        assert_eq!(found["tools"][0]["ui"], json!({"component": "Receipt"}));
        assert_eq!(found["tools"][1]["reason"], "related_tool");

        let response = clerk.call_tool("call_tool", build_refund_call());
        assert_eq!(
            response.expect_backend_request().parse_json(),
            build_refund_call()["arguments"]
        );
    });
}

#[test]
fn a_search_returns_only_tools_that_the_caller_may_see() {
    let gateway = create_gateway(json!({}));
    let query = "secret orders refund";
    assert_excludes(&search_tools(&create_clerk(&gateway), query).to_string(), "secret");
    let manager = gateway.create_caller(json!({"role": "manager"}));
    assert_eq!(get_names(&search_tools(&manager, query)), ["secret_orders"]);
    let anonymous = gateway.create_client().call_tool("search_tools", json!({"query": "refund"}));
    anonymous.expect_rejection(401, code::DENIED, "missing_token");
}

#[test]
fn the_limit_is_clamped_to_3_to_12_and_only_matches_are_returned() {
    let gateway = create_gateway(json!({}));
    let rows = [
        (r#"{"query":"reports"}"#, 12),
        (r#"{"query":"reports","limit":-1}"#, 3),
        (r#"{"query":"reports","limit":5}"#, 5),
        (r#"{"query":"reports","limit":1000000000000000000000000000000}"#, 12),
        (r#"{"query":"zebra"}"#, 0),
    ];
    check_rows(rows, |(arguments, tool_count)| {
        let response = create_clerk(&gateway).call_tool_with_text("search_tools", arguments);
        assert_eq!(get_names(response.expect_structured()).len(), tool_count);
    });
}

#[test]
fn an_invalid_argument_is_named() {
    let gateway = create_gateway(json!({}));
    let rows = [
        ("search_tools", json!({}), "/query: required"),
        ("search_tools", json!({"query": "x", "limit": "5"}), "/limit: type"),
        ("search_tools", json!({"query": "x".repeat(5000)}), "/query: longer"),
        ("call_tool", json!({"name": "whoami", "arguments": "{}"}), "/arguments: type"),
        ("call_tool", json!({"name": "refund_order", "id": "7"}), "/id: additionalProperties"),
        ("call_tool", json!({"name": "refund_order", "arguments": {"id": 7}}), "/id: type"),
    ];
    check_rows(rows, |(name, arguments, violation)| {
        let response = create_clerk(&gateway).call_tool(name, arguments);
        assert_contains(response.expect_invalid_arguments(), violation);
    });
}

#[test]
fn call_tool_is_rejected_as_a_direct_call_is() {
    let gateway = create_gateway(json!({}));
    let clerk = create_clerk(&gateway);
    let rows = [
        (json!({"name": "secret_orders", "arguments": {"bad": 1}}), code::DENIED, "rule_denied"),
        (json!({"name": "purge"}), code::DENIED, "approval_unavailable"),
        (json!({"name": "absent"}), code::INVALID_PARAMS, "unknown_tool"),
        (json!({"name": "call_tool"}), code::INVALID_PARAMS, "unknown_tool"),
        (json!({"name": "search_tools"}), code::INVALID_PARAMS, "unknown_tool"),
    ];
    check_rows(rows, |(arguments, code, reason)| {
        clerk.call_tool("call_tool", arguments).expect_rejection(200, code, reason);
    });
    let response =
        clerk.with_header("mcp-param-region", "us").call_tool("call_tool", build_refund_call());
    response.expect_rejection(400, code::HEADER_MISMATCH, "header_mismatch");
}

#[test]
fn approval_applies_to_the_tool_inside_call_tool() {
    let gateway = create_gateway(json!({}));
    assert!(get_names(&search_tools(&create_clerk(&gateway), "purge")).is_empty());
    let clerk = create_clerk(&gateway).with_capabilities(json!({"elicitation": {"form": {}}}));
    assert_eq!(search_tools(&clerk, "purge")["tools"][0]["needsApproval"], true);

    let response = clerk.call_tool("call_tool", json!({"name": "purge"}));
    response.assert_not_sent();
    let result = response.expect_result();
    let message = &result["inputRequests"]["toolgate_approval"]["params"]["message"];
    assert_contains(message.as_str().unwrap(), "purge");

    let params = json!({
        "name": "call_tool",
        "arguments": {"name": "purge"},
        "requestState": result["requestState"],
        "inputResponses": {"toolgate_approval": {"action": "accept", "content": {"confirm": true}}},
    });
    assert_eq!(clerk.call_method("tools/call", params).expect_backend_request().target(), "/purge");
}

#[test]
fn a_tool_whose_quota_is_exhausted_is_ranked_last() {
    let gateway = create_gateway(json!({}));
    let clerk = create_clerk(&gateway);
    assert_eq!(get_names(&search_tools(&clerk, "export")), ["export", "download"]);
    clerk.call_tool("call_tool", json!({"name": "export"})).expect_content();
    let found = search_tools(&clerk, "export");
    assert_eq!(get_names(&found), ["download", "export"]);
    assert_eq!(found["tools"][1]["quotaSpent"], true);
}

#[test]
fn skills_are_assigned_by_the_client_id_claim() {
    let skill = json!({
        "name": "returns",
        "tags": ["unhappy"],
        "instructions": "Apologise",
        "tools": ["refund_order"],
    });
    let gateway =
        create_gateway(json!({"search": {"skills": [skill], "agents": {"support": ["returns"]}}}));
    let create_agent = |id| gateway.create_caller(json!({"role": "clerk", "client_id": id}));
    let found = search_tools(&create_agent("support"), "unhappy reports");
    assert_eq!(get_names(&found), ["refund_order"]);
    assert_eq!(found["skills"], json!([{"name": "returns", "instructions": "Apologise"}]));
    assert!(get_names(&search_tools(&create_agent("sales"), "unhappy refund")).is_empty());
}

#[test]
fn progressive_disclosure_is_disabled_by_default() {
    let gateway =
        Gateway::new(&build_open_config(["b", "a"].map(|name| build_tool(name, json!({})))));
    let client = gateway.create_client();
    assert_eq!(client.list_tool_names(), ["a", "b"]);
    let response = client.call_tool("search_tools", json!({"query": "a"}));
    response.expect_rejection(200, code::INVALID_PARAMS, "unknown_tool");
}

#[test]
fn the_audit_record_has_the_ranking_and_by_default_not_the_query() {
    check_rows([json!({}), json!({"telemetry": {"logQueries": true}})], |overrides| {
        let logs_queries = overrides.get("telemetry").is_some();
        let gateway = create_gateway(overrides);
        let response =
            create_clerk(&gateway).call_tool("search_tools", json!({"query": "refund hushhush"}));
        let audit = response.transcript.audit;
        let offered = audit["offered"].as_array().unwrap().iter().map(|offer| &offer["tool"]);
        assert_eq!(Vec::from_iter(offered), ["refund_order", "whoami"]);
        assert_eq!(audit.to_string().contains("hushhush"), logs_queries);
    });
}
