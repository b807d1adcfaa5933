//! A mock must be enabled by both the tool and the deployment, and is subject to policy.

use toolgate_stage_tests::rules::{build_filter_entry, build_role_entry};
use toolgate_stage_tests::*;

fn build_mock() -> Value {
    json!({"id": 1, "iban": "mock"})
}

fn create_gateway(sandbox: Value) -> Gateway {
    let build_mocked_tool = |name, fields| {
        let sandbox = json!({"enabled": true, "mode": "mock", "mockResponse": build_mock()});
        build_tool(name, merge(json!({"toolMetadata": {"sandbox": sandbox}}), fields))
    };
    let tools = [
        build_mocked_tool("order", json!({"inputSchema": build_schema(json!({"id": "integer"}))})),
        build_mocked_tool("staged", json!({"serviceId": "shop", "envTag": "test"})),
        build_mocked_tool("disabled", json!({"toolMetadata": {"sandbox": {"enabled": false}}})),
        build_mocked_tool("filtered", json!({})),
    ];
    let clerk = build_role_entry("clerk");
    let filtered = build_filter_entry(json!({"col": {"role": {"clerk": "!iban"}}}));
    let entries = json!({"order": clerk, "staged": clerk, "disabled": clerk, "filtered": filtered});
    let mut config = build_policy_config(entries, tools);
    config["backends"] = json!({"shop|test": {"url": "http://127.0.0.1:9001"}});
    config["sandbox"] = sandbox;
    Gateway::new(&config)
}

#[track_caller]
fn assert_mocked(response: &McpResponse, expected: Value) {
    let result = response.expect_result();
    assert_eq!(result["structuredContent"], expected);
    assert_eq!(result["_meta"]["toolgate/mock"], true);
    assert_contains(response.expect_content()[1]["text"].as_str().unwrap(), "sandbox mock");
    assert_eq!(response.transcript.audit["mock"], true);
    response.assert_not_sent();
}

#[test]
fn the_sandbox_section_selects_calls_by_tool_tag_or_principal() {
    let rows: [(Value, &[&str]); _] = [
        (json!({}), &[]),
        (json!({"tools": ["order"]}), &["order"]),
        (json!({"envTags": ["test"]}), &["staged"]),
        (json!({"principals": ["alice"]}), &["order", "staged"]),
        (json!({"principals": ["bob"], "envTags": ["prod"]}), &[]),
    ];
    check_rows(rows, |(sandbox, mocked)| {
        let gateway = create_gateway(sandbox);
        check_rows(["order", "staged", "disabled"], |name| {
            let response =
                gateway.create_caller(json!({"role": "clerk"})).call_tool(name, json!({}));
            if mocked.contains(&name) {
                assert_mocked(&response, build_mock());
            } else {
                assert_eq!(response.expect_backend_request().target(), format!("/{name}"));
                assert_excludes(&response.body, "mock");
            }
        });
    });
}

#[test]
fn a_mocked_call_is_validated_authorized_and_filtered() {
    let gateway = create_gateway(json!({"tools": ["*"]}));
    let clerk = gateway.create_caller(json!({"role": "clerk"}));
    let guest = gateway.create_caller(json!({"role": "guest"}));
    assert_mocked(&clerk.call_tool("order", json!({})), build_mock());
    clerk.call_tool("order", json!({"id": "one"})).expect_invalid_arguments();
    guest.call_tool("order", json!({})).assert_denied("rule_denied");
    let filtered = clerk.call_tool("filtered", json!({}));
    assert_mocked(&filtered, json!({"id": 1}));
    assert_excludes(&filtered.get_raw_text(), "iban");
}
