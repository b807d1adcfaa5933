//! A config that would enforce less than it says does not load.

use crate::support::*;
use toolgate_stage_tests::*;

#[test]
fn json_in_a_string_may_not_repeat_a_key() {
    let entry = |settings: Value| build_orders_config(merge(build_cel_entry("true"), settings));
    let tool = |fields: Value| build_open_config([build_tool("orders", fields)]);
    let section = |section: Value| merge(build_open_config([]), section);
    let row_action = json!({"actionClassName": "ResponseCelRowFilterAction", "actionValues": r#"{"rowExpression": "false", "rowExpression": "true"}"#});
    let configs = [
        section(json!({"rule": {"endpointRules": r#"{"/a@get": {}, "/a@get": {}}"#}})),
        section(
            json!({"rule": {"endpointRules": r#"{"/a@get": {"inherit": false, "inherit": true}}"#}}),
        ),
        section(
            json!({"rule": {"endpointRules": {"/a@get": r#"{"inherit": false, "inh\u0065rit": true}"#}}}),
        ),
        section(json!({"rule": {"ruleBodies": r#"{"a": {}, "a": {}}"#}})),
        section(json!({"rule": r#"{"endpointRules": {}, "endpointRules": {}}"#})),
        section(json!({"access-control": r#" {"enabled": true, "enabled": false}"#})),
        section(json!({"access-control": {"claimMappings": r#"{"roles": "a", "roles": "b"}"#}})),
        section(json!({"auth": r#"{"issuer": "a", "issuer": "b"}"#})),
        section(json!({"backends": {"api": r#"{"url": "http://a", "url": "http://b"}"#}})),
        section(json!({"trust": {"grants": r#"[{"name": "a", "name": "b"}]"#}})),
        section(json!({"quotas": r#"{"a": {}, "a": {}}"#})),
        section(json!({"profiles": {"a": r#"{"rule": {}, "rule": {}}"#}})),
        section(json!({"mcp-router": {"tools": r#"[{"name": "a", "name": "b"}]"#}})),
        section(json!({"mcp-router": {"tools": [r#"{"name": "a", "name": "b"}"#]}})),
        entry(json!({"req-acc": r#"[{"expression": "false", "expression": "true"}]"#})),
        entry(json!({"res-fil": [{"actions": [row_action]}]})),
        entry(json!({"visibility": r#"{"roles": "a", "roles": "b"}"#})),
        entry(json!({"permission": r#"{"a": 1, "a": 2}"#})),
        entry(
            json!({"res-fil": "columns", "permission": {"col": r#"{"role": {"a": "id"}, "role": {}}"#}}),
        ),
        entry(
            json!({"res-fil": "columns", "permission": {"col": {"role": r#"{"a": "id", "a": "*"}"#}}}),
        ),
        entry(
            json!({"res-fil": "rows", "permission": {"row": {"role": {"a": r#"[{"colName": "a", "colValue": 1, "colValue": 2}]"#}}}}),
        ),
        tool(json!({"inputSchema": r#"{"type": "object", "required": ["a"], "required": []}"#})),
        tool(json!({"outputSchema": r#"{"type": "object", "type": "object"}"#})),
        tool(json!({"toolMetadata": r#"{"safety": {"destructive": true}, "safety": {}}"#})),
        tool(json!({"safety": r#"{"destructive": true, "destructive": false}"#})),
        tool(json!({"routing": {"parameters": r#"{"a": "query", "a": "header"}"#}})),
    ];
    for config in configs {
        let errors = get_load_errors(&config);
        assert_eq!(errors.matches("duplicate key `").count(), 1, "{config}\n{errors}");
    }
}

#[test]
fn a_tool_written_as_json_in_a_string_keeps_its_schema() {
    let tool = build_tool("orders", json!({"inputSchema": build_schema(json!({"id": "integer"}))}));
    let gateway = Gateway::new(&build_open_config([tool.to_string().into()]));
    assert_eq!(gateway.create_client().list_tools()[0]["inputSchema"], tool["inputSchema"]);
}

#[test]
fn a_permission_that_no_rule_reads_is_a_load_error() {
    let telemetry = json!({"actions": [{"actionClassName": "RoleBasedAccessControlAction"}], "accessControlEffect": "none"});
    let rule_lists = [
        json!([]),
        json!([{"expression": "true"}]),
        json!([{"expression": format!("'admin' in {CLAIMS}.roles")}]),
        json!([{"expression": "permission.limit > 1 && toolName != 'permission.roles'"}]),
        json!([{"expression": "['a'].all(roles, roles == 'a')"}]),
        json!([telemetry, {"expression": "true"}]),
    ];
    for rules in rule_lists {
        let entry = json!({"req-acc": rules, "permission": {"roles": "admin", "limit": 2}});
        let errors = get_load_errors(&build_orders_config(entry));
        assert_contains_all(&errors, &["/orders@get.permission.roles", "add `roles` to `req-acc`"]);
    }
    for key in ["role", "Roles", "groups", "users", "allowed_roles", "scopes"] {
        let entry = json!({"req-acc": "roles", "permission": {"roles": "a", key: "b"}});
        let errors = get_load_errors(&build_orders_config(entry));
        assert_contains_all(&errors, &[&format!("reads `permission.{key}`")]);
    }
}

#[test]
fn an_expression_may_be_the_reader_of_a_permission() {
    for reference in
        ["roles", "permission.roles", "permission['roles']", "context.permission.roles"]
    {
        let rule = json!({"expression": format!("{CLAIMS}.role in {reference}"), "conditionSecurityProfile": "standard"});
        let entry =
            json!({"req-acc": [rule], "permission": {"roles": ["admin"], "note": "unread"}});
        assert_eq!(get_load_notices(&build_orders_config(entry)), "");
    }
}

fn build_two_backend_config(key: &str, orders: Value, users: Value) -> Value {
    let users = merge(json!({"serviceId": "other"}), users);
    let tools = [build_tool("orders", orders), build_tool("users", users)];
    let entry = merge(build_cel_entry("true"), json!({"inherit": true}));
    json!({"mcp-router": {"tools": tools}, "rule": {"endpointRules": {key: entry}}})
}

#[test]
fn an_entry_may_not_cover_two_backends_by_accident() {
    let configs = [
        build_two_backend_config("/@get", json!({}), json!({})),
        build_two_backend_config("/{name}@GET", json!({}), json!({})),
        build_two_backend_config("/@get", json!({"endpoint": "/@get"}), json!({})),
        build_two_backend_config(
            "/@get",
            json!({"endpoint": "/@get"}),
            json!({"endpoint": "/users@get"}),
        ),
        build_two_backend_config("/orders@get", json!({}), json!({"path": "/orders"})),
        build_two_backend_config("/orders@get", json!({}), json!({"path": "/orders/all"})),
    ];
    for config in configs {
        let errors = get_load_errors(&config);
        assert_contains_all(&errors, &["a tool of another backend", "`endpoint: users@call`"]);
    }
}

#[test]
fn tools_of_two_backends_share_an_entry_that_each_names() {
    let named = json!({"endpoint": "/@get"});
    let gateway = Gateway::new(&build_two_backend_config("/@get", named.clone(), named));
    assert_eq!(gateway.create_caller(json!({})).list_tool_names(), ["orders", "users"]);
    let one_backend = build_two_backend_config("/@get", json!({}), json!({"serviceId": "api"}));
    assert_eq!(get_load_notices(&one_backend), "");
}

#[test]
fn an_unknown_key_that_reads_like_a_restriction_is_a_load_error() {
    let cases = [
        (json!({"enabled": false}), "status: retired"),
        (json!({"Enabled": "no"}), "status: retired"),
        (json!({"is_active": false}), "status: retired"),
        (json!({"disabled": true}), "status: retired"),
        (json!({"status": "Disabled"}), "status: retired"),
        (json!({"lifecycle": {"hidden": true}}), "status: retired"),
        (json!({"requiredScopes": ["admin"]}), "`scopes: [NAME]`"),
        (json!({"REQUIRED_SCOPES": "admin"}), "`scopes: [NAME]`"),
        (json!({"toolMetadata": {"scopes": ["admin"]}}), "`scopes: [NAME]`"),
        (json!({"metadata": {"safety": {"destructive": true}}}), "`toolMetadata.safety`"),
        (json!({"metadata": r#"{"a": {"safety": {}}}"#}), "`toolMetadata.safety`"),
        (json!({"annotations": {"destructiveHint": true}}), "`toolMetadata.safety`"),
        (json!({"allowedRoles": ["admin"]}), "`permission.roles`"),
        (json!({"routing": {"auth": "admin"}}), "`permission.roles`"),
        (json!({"tier": "Restricted"}), "sensitivityTier"),
        (json!({"rateLimit": 5}), "`quotas`"),
        (json!({"maskFields": ["iban"]}), "`x-mask`"),
    ];
    for (fields, setting) in cases {
        let errors = get_load_errors(&build_open_config([build_tool("orders", fields)]));
        assert_contains_all(&errors, &["unknown key", setting]);
    }
    for rule in [json!({"expression": "true"}), json!({"ruleId": "roles"})] {
        let rule = merge(rule, json!({"groups": "admin"}));
        let errors = get_load_errors(&build_orders_config(json!({"req-acc": [rule]})));
        assert_contains_all(&errors, &["unknown key `groups`"]);
    }
}

#[test]
fn an_informational_key_is_only_a_notice() {
    let fields = json!({"author": "a", "costTier": "low", "ruleOwner": "b", "owner": {"team": "b"}, "active": true, "status": "beta", "example": {"limit": 5}});
    let notices = get_load_notices(&build_open_config([build_tool("orders", fields)]));
    assert_eq!(notices.matches("is not a toolgate setting").count(), 7, "{notices}");
}

#[test]
fn a_mock_that_no_sandbox_section_covers_gets_a_notice() {
    let mock = json!({"toolMetadata": {"sandbox": {"enabled": true, "mockResponse": {}}}, "envTag": "test"});
    let tools = [build_tool("orders", mock), build_tool("users", json!({}))];
    let backends = json!({"backends": {"api|test": {"url": "http://127.0.0.1:9003"}}});
    let config = merge(build_open_config(tools), backends);
    let get_notices =
        |sandbox: Value| get_load_notices(&merge(config.clone(), json!({"sandbox": sandbox})));
    for sandbox in
        [Value::Null, json!({}), json!({"tools": ["users"]}), json!({"envTags": ["dev"]})]
    {
        assert_contains_all(&get_notices(sandbox), &["`sandbox: {tools: [orders]}`"]);
    }
    for sandbox in [json!({"tools": ["orders"]}), json!({"envTags": ["test"]})] {
        assert_eq!(get_notices(sandbox), "");
    }
}
