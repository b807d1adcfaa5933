//! OAuth challenges and scopes. The Envoy suite tests the verification of tokens.

use toolgate_stage_tests::config::{AUDIENCE, ISSUER, build_auth};
use toolgate_stage_tests::rules::{build_cel_entry, build_role_entry};
use toolgate_stage_tests::*;

const APP: &str = "https://app.example.com";
const METADATA_PATH: &str = "/.well-known/oauth-protected-resource/mcp";

fn create_gateway() -> Gateway {
    let open = build_cel_entry("true");
    let entries =
        json!({"open": open, "read": open, "write": open, "hidden": build_role_entry("admin")});
    let tools = [
        build_tool("read", json!({"scopes": ["orders:read"]})),
        build_tool("write", json!({"scopes": ["orders:read", "orders:write"]})),
        build_tool("hidden", json!({"scopes": ["orders:audit"]})),
    ];
    let mut config = build_policy_config(entries, tools);
    config["mcp-router"]["originAllowlist"] = json!([APP]);
    config["auth"] = build_auth();
    config["auth"]["scopeHierarchy"] =
        json!({"orders:all": ["orders:manage"], "orders:manage": ["orders:read", "orders:write"]});
    Gateway::new(&config)
}

/// A `WWW-Authenticate` value with `parameters` before the URL of the metadata.
fn build_challenge(parameters: &str) -> String {
    format!(r#"Bearer {parameters}resource_metadata="https://mcp.example.com{METADATA_PATH}""#)
}

#[test]
fn every_method_needs_a_token() {
    let gateway = create_gateway();
    let client = gateway.create_client().with_version(LEGACY);
    check_rows(["initialize", "ping", "tools/list", "tools/call", "nothing"], |method| {
        let response = client.call_method(method, json!({"name": "open"}));
        response.expect_rejection(401, code::DENIED, "missing_token");
        let challenge = response.headers.get("www-authenticate").unwrap();
        assert!(challenge.starts_with("Bearer "), "{challenge}");
        assert_contains(challenge, build_challenge("").strip_prefix("Bearer ").unwrap());
        assert_excludes(challenge, "error=");
    });
}

#[test]
fn a_caller_without_a_token_cannot_tell_which_tools_exist() {
    let gateway = create_gateway();
    check_rows(LATEST_REVISIONS, |version| {
        let call = |name| gateway.create_client().with_version(version).call_tool(name, json!({}));
        call("hidden").expect_rejection(401, code::DENIED, "missing_token");
        assert_eq!(call("hidden").get_raw_text(), call("absent").get_raw_text());
    });
}

#[test]
fn the_metadata_names_the_resource_the_issuer_and_the_scopes() {
    let gateway = create_gateway();
    let client = gateway.create_client().with_header("origin", APP);
    let response = client.send_bodiless_request("GET", METADATA_PATH);
    assert_eq!(response.headers.get("access-control-allow-origin"), Some("*"));
    let metadata: Value = serde_json::from_str(&response.body).unwrap();
    assert_eq!(response.status, 200);
    assert_eq!(metadata["resource"], AUDIENCE);
    assert_eq!(metadata["authorization_servers"], json!([ISSUER]));
    assert_contains(&metadata["scopes_supported"].to_string(), r#""orders:read","orders:write""#);
}

#[test]
fn a_token_with_every_required_scope_is_allowed() {
    let gateway = create_gateway();
    let rows = [
        json!({"scope": "orders:write profile orders:read"}),
        json!({"scope": ["orders:read", "orders:write"]}),
        json!({"scp": ["orders:read", "orders:write"]}),
        json!({"scope": "orders:manage"}),
        json!({"scope": "orders:all"}),
    ];
    check_rows(rows, |claims| {
        gateway.create_caller(claims).call_tool("write", json!({})).expect_backend_request();
    });
}

#[test]
fn insufficient_scope_gets_403_with_every_required_scope() {
    let gateway = create_gateway();
    let scopes = json!([
        null,
        "orders:read",
        "orders",
        "Orders:Read orders:write",
        "orders:read,orders:write",
    ]);
    let expected =
        build_challenge(r#"error="insufficient_scope", scope="orders:read orders:write", "#);
    check_rows(scopes.as_array().unwrap(), |scope| {
        check_rows(LATEST_REVISIONS, |version| {
            let client = gateway.create_caller(json!({"scope": scope})).with_version(version);
            let response = client.call_tool("write", json!({}));
            response.expect_rejection(403, code::DENIED, "insufficient_scope");
            assert_eq!(response.headers.get("www-authenticate").unwrap(), expected);
        });
    });
}

#[test]
fn a_tool_that_needs_only_more_scope_is_listed() {
    let names = create_gateway().create_caller(json!({})).list_tool_names();
    assert_eq!(names, ["open", "read", "write"]);
}

#[test]
fn a_caller_whom_a_rule_denies_is_not_told_the_required_scope() {
    let response = create_gateway().create_caller(json!({})).call_tool("hidden", json!({}));
    response.assert_denied("rule_denied");
    assert_excludes(&response.get_raw_text(), "orders:audit");
}
