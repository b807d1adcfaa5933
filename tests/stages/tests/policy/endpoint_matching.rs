//! Which entry of `endpointRules` applies to a tool.

use toolgate_stage_tests::rules::build_role_entry;
use toolgate_stage_tests::*;

/// A tool's fields, with the argument `id` for the placeholder in `path`.
fn build_template_fields(path: &str) -> Value {
    json!({
        "path": path,
        "inputSchema": build_schema(json!({"id": "string"})),
        "routing": {"parameters": {"id": "path"}},
    })
}

/// A config with the one tool `subject`, and with `entries` by their endpoint keys.
fn build_config(entries: Value, fields: Value) -> Value {
    json!({
        "mcp-router": {"tools": [build_tool("subject", fields)]},
        "rule": {"endpointRules": entries},
    })
}

#[test]
fn exactly_one_entry_applies_and_entries_are_not_merged() {
    let build_inherited = |role| merge(build_role_entry(role), json!({"inherit": true}));
    let entries = json!({
        "/invoices@get": build_inherited("parent"),
        "/invoices/{number}@get": build_inherited("template"),
        "/invoices/summary@get": build_role_entry("exact"),
        "/invoices@post": build_role_entry("writer"),
        "/reports@GET": build_role_entry("upper"),
        "billing.audit@call": build_role_entry("keyed"),
        "/users/a@b@get": build_role_entry("at-sign"),
        "/docs@get": build_inherited("docs"),
        "/docs/drafts@get": build_inherited("drafts"),
    });
    // A tool's fields, and the one role that may call it.
    let rows = [
        (json!({"path": "/invoices"}), Some("parent")),
        (json!({"path": "/invoices", "method": "POST"}), Some("writer")),
        (json!({"path": "/invoices/summary"}), Some("exact")),
        (build_template_fields("/invoices/{id}"), Some("template")),
        (json!({"path": "/invoices/export"}), Some("template")),
        (build_template_fields("/invoices/{id}/bank"), Some("template")),
        (json!({"path": "/reports"}), Some("upper")),
        (json!({"path": "/anywhere", "endpoint": "billing.audit"}), Some("keyed")),
        (json!({"path": "/elsewhere", "endpoint": "/users/a@b@get"}), Some("at-sign")),
        (json!({"path": "/docs/drafts/latest"}), Some("drafts")),
        (json!({"path": "/invoices-old"}), None),
        (json!({"path": "/invoices", "method": "PUT"}), None),
    ];
    check_rows(rows, |(fields, role)| {
        let gateway = Gateway::new(&build_config(entries.clone(), fields));
        let call = |claims| gateway.create_caller(claims).call_tool("subject", json!({"id": "7"}));
        let other_roles: Vec<_> = entries
            .as_object()
            .unwrap()
            .values()
            .map(|entry| entry["permission"]["roles"].as_str())
            .filter(|other| *other != role)
            .collect();
        if role.is_some() {
            call(json!({"roles": other_roles})).assert_denied("rule_denied");
            call(json!({"role": role})).expect_backend_request();
        } else {
            call(json!({"roles": other_roles})).assert_denied("no_rule");
            call(json!({"role": null})).assert_denied("no_rule");
        }
    });
}

#[test]
fn an_entry_that_would_be_inherited_must_say_so() {
    let rows = [
        ("/invoices@get", build_template_fields("/invoices/{id}/bank")),
        ("/invoices/{id}@get", json!({"path": "/invoices/export"})),
    ];
    check_rows(rows, |(key, fields)| {
        let errors =
            get_load_errors(&build_config(json!({key: build_role_entry("clerk")}), fields));
        assert_contains(&errors, "subject");
        assert_contains(&errors, "inherit");
    });
}

#[test]
fn keys_that_differ_only_in_placeholder_names_are_equal() {
    let fields = build_template_fields("/invoices/{id}");
    let renamed = json!({"/invoices/{number}@get": build_role_entry("a")});
    get_load_notices(&build_config(renamed, fields.clone()));
    let duplicated = json!({
        "/invoices/{a}@get": build_role_entry("a"),
        "/invoices/{b}@get": build_role_entry("b"),
    });
    assert_contains(&get_load_errors(&build_config(duplicated, fields)), "/invoices/");
}
