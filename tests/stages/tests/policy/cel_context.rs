//! The variables and functions that a CEL rule can use.

use crate::support::CLAIMS;
use toolgate_stage_tests::rules::{build_cel_entry, build_rule_body};
use toolgate_stage_tests::*;

const CREDENTIAL_HEADERS: [&str; 4] = ["proxy-authorization", "cookie", "set-cookie", "x-api-key"];
const IDENTITY_HEADERS: [&str; 3] = ["x-user-id", "x-tenant-id", "x-host-id"];

fn create_gateway(expression: &str) -> Gateway {
    Gateway::new(&build_policy_config(json!({"orders": build_cel_entry(expression)}), []))
}

/// Calls the tool `orders`, with claims of each JSON type and with forged headers.
fn call_with_full_context(gateway: &Gateway, version: &'static str) -> McpResponse {
    let claims = json!({"org": {"units": ["a"]}, "staff": true, "none": null, "level": 3});
    let mut client = gateway.create_caller(claims).with_version(version);
    client = client.with_header("x-correlation-id", "c-1").with_header("accept-language", "nb");
    for name in CREDENTIAL_HEADERS.into_iter().chain(IDENTITY_HEADERS) {
        client = client.with_header(name, "forged");
    }
    client.call_tool("orders", json!({}))
}

#[track_caller]
fn assert_true_in_context(config: &Value) {
    let gateway = Gateway::new(config);
    check_rows(LATEST_REVISIONS, |version| {
        call_with_full_context(&gateway, version).expect_backend_request();
    });
}

#[test]
fn the_context_has_the_documented_variables_and_functions() {
    let no_credentials = CREDENTIAL_HEADERS.map(|name| format!("!('{name}' in headers)"));
    let expressions = [
        format!("{CLAIMS}.sub == 'alice' && {CLAIMS}.org.units[0] == 'a'"),
        format!("{CLAIMS}.staff && {CLAIMS}.none == null"),
        format!("{CLAIMS}.level == 3 && {CLAIMS}.level + 1 == 4 && {CLAIMS}.level < 3.5"),
        format!("{CLAIMS}.uid == 'alice'"),
        "correlationId == 'c-1' && auditInfo.correlationId == 'c-1'".into(),
        "headers['accept-language'] == 'nb'".into(),
        format!("!('authorization' in headers) && {}", no_credentials.join(" && ")),
        "headers['x-user-id'] == 'alice'".into(),
        "!('x-tenant-id' in headers) && !('x-host-id' in headers)".into(),
        "endpoint == '/orders@get' && toolName == 'orders'".into(),
        "toolMetadata.routing.domain == 'Billing' && toolMetadata.safety.read_only".into(),
        "containsIgnoreCase(toolName, 'RDER') && toolName.contains_ignore_case('ORD')".into(),
        format!("{CLAIMS}.org.units.exists(unit, unit == 'a') && has({CLAIMS}.org)"),
        "size(permission) == 0".into(),
    ];
    check_rows(expressions, |expression| {
        let metadata = json!({"routing": {"domain": "Billing"}, "safety": {"read_only": true}});
        let entries = json!({"orders": build_cel_entry(&expression)});
        assert_true_in_context(&build_policy_config(entries, [build_tool("orders", metadata)]));
    });
}

#[test]
fn a_rule_can_read_the_permission_block() {
    let mut entry = build_cel_entry("permission.ceiling == 7 && roles == 'clerk'");
    entry["permission"] = json!({"roles": "clerk", "ceiling": 7, "toolName": "shadow"});
    assert_true_in_context(&build_policy_config(json!({"orders": entry}), []));
}

#[test]
fn the_standard_profile_adds_permission_keys_the_context_map_and_matches() {
    let expressions = [
        "ceiling == 7 && toolName == 'orders'",
        "context.toolName == 'orders'",
        "toolName.matches('^ord.r')",
    ];
    check_rows(expressions, |expression| {
        let entry = json!({"req-acc": ["id"], "permission": {"ceiling": 7, "toolName": "shadow"}});
        let fields = json!({"expression": expression, "conditionSecurityProfile": "standard"});
        let mut config = build_policy_config(json!({"orders": entry}), []);
        config["rule"]["ruleBodies"] = json!({"id": build_rule_body("id", "req-acc", fields)});
        assert_true_in_context(&config);
    });
}

#[test]
fn an_evaluation_error_or_a_non_boolean_value_denies() {
    let expressions = [
        format!("{CLAIMS}.absent != 'x'"),
        format!("{CLAIMS}.sub"),
        format!("{CLAIMS}.sub > 1"),
        format!("1 / ({CLAIMS}.level - 3) == 0"),
        format!("9223372036854775807 + {CLAIMS}.level > 0"),
        format!("{CLAIMS}.org.units[5] == 'a'"),
    ];
    check_rows(expressions, |expression| {
        call_with_full_context(&create_gateway(&expression), MODERN).assert_denied("rule_denied");
    });
}

#[test]
fn a_rule_compares_arguments_with_claims() {
    let gateway =
        create_gateway(&format!("'limit' in {CLAIMS} && toolArguments.amount <= {CLAIMS}.limit"));
    let client = gateway.create_caller(json!({"limit": 100}));
    let rows = [
        (r#"{"amount":100}"#, true),
        (r#"{"amount":99.5}"#, true),
        (r#"{"amount":100.01}"#, false),
        (r#"{"amount":1000000000000000000000000000000}"#, false),
        (r#"{"am\u006funt":101}"#, false),
        (r#"{"amount":"1"}"#, false),
        ("{}", false),
    ];
    check_rows(rows, |(arguments, is_allowed)| {
        client.call_tool_with_text("orders", arguments).assert_rule_decision(is_allowed);
    });
    let without_limit = gateway.create_caller(json!({}));
    without_limit.call_tool("orders", json!({"amount": 1})).assert_denied("rule_denied");
    client.call_tool_with_text("orders", r#"{"amount":1e400}"#).expect_invalid_arguments();
}

#[test]
fn adjacent_large_integers_are_not_equal() {
    let gateway = create_gateway("toolArguments.id == 9007199254740993");
    check_rows([(9007199254740993_u64, true), (9007199254740992, false)], |(id, is_allowed)| {
        let response = gateway.create_caller(json!({})).call_tool("orders", json!({"id": id}));
        response.assert_rule_decision(is_allowed);
    });
}

#[test]
fn a_modern_request_exposes_only_the_forwarded_headers() {
    let gateway = create_gateway("'x-shop' in headers");
    check_rows([(LEGACY, true), (MODERN, false)], |(version, is_allowed)| {
        let client = gateway.create_caller(json!({})).with_version(version);
        let response = client.with_header("x-shop", "north").call_tool("orders", json!({}));
        response.assert_rule_decision(is_allowed);
    });
}

#[test]
fn arguments_are_unmasked_in_an_access_rule_and_masked_in_a_filter() {
    let entry = json!({
        "req-acc": [{"expression": "toolArguments.pin == '1234'"}],
        "res-fil": [{"expression": "toolArguments.pin == '******' && statusCode == 200"}],
    });
    let schema = build_schema(json!({"pin": {"type": "string", "x-mask": true}}));
    let tool = build_tool("orders", json!({"inputSchema": schema}));
    let gateway = Gateway::new(&build_policy_config(json!({"orders": entry}), [tool]));
    let call = |pin| gateway.create_caller(json!({})).call_tool("orders", json!({"pin": pin}));
    assert_excludes(call("1234").expect_backend_request().target(), "1234");
    call("0000").assert_denied("rule_denied");
}

#[test]
fn a_false_filter_expression_withholds_the_result() {
    let mut entry = build_cel_entry("true");
    entry["res-fil"] = json!([{"expression": "statusCode != 200"}]);
    let gateway = Gateway::new(&build_policy_config(json!({"orders": entry}), []));
    gateway.create_caller(json!({})).call_tool("orders", json!({})).assert_filter_failed();
}
