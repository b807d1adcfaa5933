//! Tests of the mcp-runtime importer.

use super::*;
use sha2::{Digest, Sha256};

fn import_yaml(text: &str) -> Result<Value, Error> {
    convert_documents(input::parse_documents(text).unwrap(), &Options::default(), |_| Vec::new())
        .map(|imported| imported.document)
}

fn build_server_manifest(name: &str, namespace: &str, extra_fields: &str) -> String {
    format!(
        "---\nkind: MCPServer\nmetadata: {{name: {name}, namespace: '{namespace}'}}\nspec: {{tools: [{{name: t, sideEffect: read}}], {extra_fields}}}\n"
    )
}

fn build_grant_manifest(server: &str, namespace: &str, extra_fields: &str) -> String {
    let spec = format!(
        "serverRef: {{name: {server}}}, subject: {{agentID: bot}}, allowedSideEffects: [read], {extra_fields}"
    );
    format!(
        "---\nkind: MCPAccessGrant\nmetadata: {{name: g, namespace: '{namespace}'}}\nspec: {{{spec}}}\n"
    )
}

#[test]
fn grant_applies_only_to_its_own_server() {
    let document = import_yaml(
        &[
            build_server_manifest("a", "x", ""),
            build_server_manifest("b", "x", ""),
            build_grant_manifest("b", "x", ""),
            build_grant_manifest("a", "y", ""),
        ]
        .concat(),
    )
    .unwrap();
    assert_eq!(document["profiles"]["a"]["trust"].get("grants"), None);
    assert_eq!(
        document["profiles"]["b"]["trust"]["grants"][0]["subject"],
        json!({"agentID": "bot"})
    );
    assert_eq!(document["profiles"]["b"]["mcp-router"]["path"], "/b/mcp");
}

#[test]
fn grant_that_matches_two_servers_is_an_error() {
    assert!(matches!(
        import_yaml(
            &[
                build_server_manifest("a", "x", ""),
                build_server_manifest("a", "y", ""),
                build_grant_manifest("a", "", "")
            ]
            .concat()
        ),
        Err(Error::AmbiguousAccess(_))
    ));
}

#[test]
fn grant_with_unknown_key_allows_nothing_and_keeps_its_denials() {
    let document = import_yaml(
        &[
            build_server_manifest("a", "", "teamID: ops"),
            build_grant_manifest("a", "", "hours: 9-5, toolRules: [{name: t, decision: deny}]"),
        ]
        .concat(),
    )
    .unwrap();
    let expected = json!({"name": "g", "subject": {"agentID": "bot", "teamID": "ops"}, "allowedSideEffects": [], "toolRules": [{"name": "t", "decision": "deny"}]});
    assert_eq!(document["trust"]["grants"], json!([expected]));
}

#[test]
fn identity_headers_are_not_trusted_and_missing_policy_denies() {
    let document =
        import_yaml(&build_server_manifest("a", "", "auth: {mode: header, humanIDHeader: X-User}"))
            .unwrap();
    assert_eq!((document.get("auth"), document["trust"].get("auth")), (None, None));
    assert_eq!(
        document["trust"]["policy"],
        json!({"mode": "allow-list", "defaultDecision": "deny"})
    );
}

#[test]
fn unknown_enum_value_is_an_error() {
    assert!(matches!(
        import_yaml(
            &[build_server_manifest("a", "", ""), build_grant_manifest("a", "", "maxTrust: total")]
                .concat()
        ),
        Err(Error::AmbiguousAccess(_))
    ));
}

#[test]
fn rendered_policy_converts_unless_it_was_edited() {
    let mut policy = json!({
        "schema_version": "v1", "revision": "", "server": {"name": "a"},
        "auth": {"mode": "oauth", "issuer_url": "https://id.example.com", "audience": "gateway"},
        "policy": {"default_decision": "deny"}, "tools": [{"name": "t", "side_effect": "write", "required_trust": ""}],
        "sessions": [{"name": "s", "human_id": "ann", "consented_trust": "low"}],
    });
    policy["revision"] =
        format!("sha256:{}", toolgate_config::encode_hex(&Sha256::digest(policy.to_string())))
            .into();
    let config_map = |policy: &Value| {
        json!({"kind": "ConfigMap", "data": {"policy.json": policy.to_string()}}).to_string()
    };
    let document = import_yaml(&config_map(&policy)).unwrap();
    assert_eq!(
        document["auth"],
        json!({"issuer": "https://id.example.com", "audience": "gateway"})
    );
    assert_eq!(
        document["trust"]["sessions"],
        json!([{"name": "s", "consentedTrust": "low", "subject": {"humanID": "ann"}}])
    );
    policy["sessions"][0]["consented_trust"] = "high".into();
    assert!(matches!(import_yaml(&config_map(&policy)), Err(Error::AmbiguousAccess(_))));
}

#[test]
fn empty_subject_applies_only_its_denials_to_the_server_team() {
    let rules = "toolRules: [{name: t, decision: allow}, {name: u, decision: deny}]";
    let grant = build_grant_manifest("a", "", rules).replace("{agentID: bot}", "{}");
    let document = import_yaml(&(build_server_manifest("a", "", "teamID: ops") + &grant)).unwrap();
    let expected = json!({"name": "g", "subject": {"teamID": "ops"}, "allowedSideEffects": [], "toolRules": [{"name": "u", "decision": "deny"}]});
    assert_eq!(document["trust"]["grants"], json!([expected]));
}
