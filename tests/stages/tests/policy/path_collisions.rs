//! A path argument cannot turn one tool's path into that of a tool with a different policy.

use toolgate_stage_tests::rules::{build_cel_entry, build_role_entry};
use toolgate_stage_tests::*;

/// A tool with one untyped argument for each placeholder of `path`, and with `fields` merged in.
fn build_path_tool(name: &str, path: &str, fields: Value) -> Value {
    let mut tool = build_tool(name, json!({"path": path}));
    for piece in path.split('{').skip(1) {
        let (argument, _) = piece.split_once('}').unwrap();
        tool["inputSchema"]["type"] = "object".into();
        tool["inputSchema"]["properties"][argument] = json!({});
        tool["toolMetadata"]["routing"]["parameters"][argument] = "path".into();
    }
    merge(tool, fields)
}

fn build_style_fields(argument: &str, style: &str) -> Value {
    json!({"toolMetadata": {"routing": {"parameters": {argument: {"in": "path", "style": style}}}}})
}

fn create_gateway() -> Gateway {
    let none = json!({});
    let prefixed = json!({"serviceId": "prefixed"});
    let label = build_style_fields("type", "label");
    let rows = [
        ("invoice", "/invoices/{id}", "clerk", &none),
        ("void", "/invoices/{id}:void", "admin", &none),
        ("audit", "/invoices/{id}/audit", "admin", &none),
        ("export", "/invoices/export", "admin", &none),
        ("explicit", "/invoices/plain", "admin", &json!({"protocol": "http"})),
        ("versioned", "/invoices/{id}{v}", "clerk", &build_style_fields("v", "matrix")),
        ("file", "/files/{name}.{type}", "clerk", &none),
        ("labelled", "/files/secret{type}", "clerk", &label),
        ("secret", "/files/secret.json", "admin", &none),
        ("section", "/repos/{repo}/{part}", "clerk", &none),
        ("secrets", "/repos/{repo}/secrets", "admin", &none),
        ("report", "/t/{tenant}/report", "clerk", &none),
        ("action", "/t/admin/{action}", "admin", &none),
        ("based", "/based/{id}", "clerk", &prefixed),
        ("all", "/v1/based/all", "admin", &prefixed),
        ("batch", "/jobs/batch-{id}", "clerk", &none),
        ("sheet", "/jobs/{id}.csv", "admin", &none),
        ("pet", "/pets/{id}", "clerk", &none),
        ("typed_pet", "/pets/{id}{type}", "admin", &label),
        ("aliased", "/v1/aliased/{id}", "clerk", &none),
        ("other_name", "/aliased/all", "admin", &prefixed),
        ("stock", "/stock/{id}", "clerk", &none),
    ];
    let mut entries = json!({"till": build_cel_entry("toolName != 'till_close'")});
    let mut tools = vec![
        build_path_tool("till", "/tills/{id}", json!({})),
        build_path_tool("till_close", "/tills/close", json!({"endpoint": "/tills/{id}@get"})),
    ];
    for (name, path, role, fields) in rows {
        entries[name] = build_role_entry(role);
        tools.push(build_path_tool(name, path, fields.clone()));
    }
    // These share the entry of `stock`, and each but the first has a further restriction.
    let restrictions = [
        ("same", json!({})),
        ("scoped", json!({"scopes": ["export"]})),
        ("destructive", json!({"safety": {"destructive": true}})),
        ("approved", json!({"safety": {"humanApprovalRequired": true}})),
        ("retired", json!({"lifecycle": {"status": "retired"}})),
        ("counted", json!({"runtime": {"rateLimit": {"key": "exports"}}})),
        ("secret", json!({"sensitivityTier": "restricted"})),
    ];
    for (name, restriction) in restrictions {
        let fields = json!({"path": format!("/stock/{name}"), "endpoint": "/stock/{id}@get"});
        tools.push(build_tool(&format!("stock_{name}"), merge(fields, restriction)));
    }
    let mut config = build_policy_config(entries, tools);
    config["access-control"] = json!({"sensitivity": {"defaultTier": "internal"}});
    config["backends"]["prefixed"] =
        json!({"url": "http://127.0.0.1:9001/v1", "host": "other.example"});
    Gateway::new(&config)
}

#[test]
fn a_path_argument_cannot_form_the_path_of_another_tool() {
    let gateway = create_gateway();
    let clerk = gateway.create_caller(json!({"role": "clerk"}));
    let rows = [
        ("invoice", json!({"id": "export"})),
        ("invoice", json!({"id": "Export"})),
        ("invoice", json!({"id": ["export"]})),
        ("invoice", json!({"id": "7:void"})),
        ("invoice", json!({"id": "7/audit"})),
        ("invoice", json!({"id": "export/"})),
        ("invoice", json!({"id": "plain"})),
        ("section", json!({"repo": "acme/web", "part": "secrets"})),
        ("report", json!({"tenant": "admin"})),
        ("based", json!({"id": "all"})),
        ("file", json!({"name": "secret", "type": "json"})),
        ("labelled", json!({"type": "json"})),
        ("batch", json!({"id": "7.csv"})),
        ("pet", json!({"id": "7.json"})),
        ("till", json!({"id": "close"})),
        ("versioned", json!({"id": "export", "v": 1})),
        ("aliased", json!({"id": "all"})),
        ("stock", json!({"id": "scoped"})),
        ("stock", json!({"id": "destructive"})),
        ("stock", json!({"id": "approved"})),
        ("stock", json!({"id": "retired"})),
        ("stock", json!({"id": "counted"})),
        ("stock", json!({"id": "secret"})),
    ];
    check_rows(rows, |(name, arguments)| {
        clerk.call_tool(name, arguments).assert_denied("other_endpoint");
    });
}

#[test]
fn a_path_argument_that_matches_no_stricter_tool_is_sent() {
    let gateway = create_gateway();
    let clerk = gateway.create_caller(json!({"role": "clerk"}));
    let rows = [
        ("invoice", json!({"id": "exports"})),
        ("invoice", json!({"id": "7:view"})),
        ("invoice", json!({"id": "2026/7"})),
        ("section", json!({"repo": "acme/web", "part": "issues"})),
        ("report", json!({"tenant": "acme"})),
        ("based", json!({"id": "7"})),
        ("file", json!({"name": "public", "type": "json"})),
        ("labelled", json!({"type": "xml"})),
        ("batch", json!({"id": "7"})),
        ("pet", json!({"id": "77"})),
        ("till", json!({"id": "7"})),
        ("versioned", json!({"id": "7", "v": 1})),
        ("stock", json!({"id": "same"})),
    ];
    check_rows(rows, |(name, arguments)| {
        clerk.call_tool(name, arguments).expect_backend_request();
    });
}

#[test]
fn a_tool_does_not_collide_with_a_less_specific_one() {
    let gateway = create_gateway();
    let admin = gateway.create_caller(json!({"role": "admin"}));
    let rows = [
        ("export", json!({})),
        ("void", json!({"id": "7"})),
        ("typed_pet", json!({"id": "7", "type": "json"})),
    ];
    check_rows(rows, |(name, arguments)| {
        admin.call_tool(name, arguments).expect_backend_request();
    });
}
