//! Tests of the light-gateway importer.

use super::*;

fn import_files(files: &[(&str, &str)]) -> Result<Imported, Error> {
    let files = files.iter().map(|&(stem, text)| SourceFile {
        stem: stem.into(),
        document: toolgate_config::parse_document(text).unwrap(),
    });
    convert_files(files.collect(), |_| Vec::new())
}

/// Imports `values` together with a router section that declares the tool `a` at `/a`.
fn import_values(values: &str) -> Value {
    import_files(&[
        ("mcp-router", "tools: [{name: a, serviceId: s, path: /a}]"),
        ("values", values),
    ])
    .unwrap()
    .document
}

fn import_entry_of_a(values: &str) -> Value {
    import_values(values)["rule"]["endpointRules"]["/a@get"].clone()
}

fn build_deny_entry() -> Value {
    json!({"req-acc": [{"expression": "false"}]})
}

#[test]
fn portal_values_expand_the_templates_in_section_files() {
    let metadata = json!({"routing": {"sensitivityTier": "Internal-Only"}}).to_string();
    let schema = json!({"type": "object", "properties": {"body": {}}}).to_string();
    let tool = json!({"name": "a", "serviceId": "s", "method": "post", "path": "/a/{id}", "envTag": "", "inputSchema": schema,
        "toolMetadata": metadata, "readOnly": false, "sensitivityTier": "INTERNAL_ONLY", "routingDomain": "Sales"});
    let values = json!({"server.port": 1, "db.password": "secret", "mcp-router.tools": json!([tool]).to_string(),
        "direct-registry.directUrls": {"s|dev": "http://a,http://b", "other": "http://c"}});
    let router = "path: ${mcp-router.path:/tools}\nmaxSessions: ${mcp-router.maxSessions:5}\ntools: ${mcp-router.tools:[]}";
    let document =
        import_files(&[("values", &values.to_string()), ("mcp-router", router)]).unwrap().document;
    let routing = json!({"sensitivityTier": "internal", "domain": "Sales", "semanticWeight": 1.0, "unmappedArguments": "body", "parameters": {"id": "path"}});
    let tool = json!({"name": "a", "serviceId": "s", "method": "post", "path": "/a/{id}",
        "inputSchema": {"type": "object", "properties": {"body": {}, "id": {"type": "string"}}},
        "toolMetadata": {"routing": routing, "safety": {"read_only": false}}});
    assert_eq!(
        document,
        json!({"backends": {"s|dev": {"url": ["http://a", "http://b"]}}, "mcp-router": {"path": "/tools", "tools": [tool]}})
    );
}

#[test]
fn section_file_takes_precedence_over_values_file() {
    let files =
        [("access-control", "defaultDeny: true"), ("values", "access-control.defaultDeny: false")];
    assert_eq!(import_files(&files).unwrap().document["access-control"]["defaultDeny"], true);
}

#[test]
fn invalid_and_contradictory_tools_are_omitted() {
    let tools = "tools:
      - {name: flags, serviceId: s, path: /a, readOnly: true, toolMetadata: {safety: {read_only: false}}}
      - {name: text, serviceId: s, path: /b, toolMetadata: '{\"safety\": '}
      - {name: private, targetHost: 'http://10.0.0.1', path: /c}
      - {name: kept, serviceId: s, path: /d, sensitivityTier: Top-Secret}";
    let document = import_files(&[("mcp-router", tools)]).unwrap().document;
    let [kept] = document["mcp-router"]["tools"].as_array().unwrap().as_slice() else {
        panic!("{document}")
    };
    assert_eq!(kept["toolMetadata"]["routing"]["sensitivityTier"], "restricted");
}

#[test]
fn undefined_id_does_not_become_a_built_in_rule() {
    assert_eq!(
        import_entry_of_a("rule.endpointRules: {/a@get: {req-acc: roles}}"),
        build_deny_entry()
    );
}

#[test]
fn invalid_entry_denies_every_call() {
    let allow_by_default = "access-control.defaultDeny: false\nrule.ruleBodies: {log: {ruleType: req-acc, expression: 'false', accessControlEffect: telemetry}}";
    for entry in
        ["{req-ac: [log]}", "{permission: {col: {role: {clerk: '*'}}}}", "{req-acc: [log]}"]
    {
        assert_eq!(
            import_entry_of_a(&format!(
                "{allow_by_default}\nrule.endpointRules: {{/a@get: {entry}}}"
            )),
            build_deny_entry(),
            "{entry}"
        );
    }
}

#[test]
fn filters_are_applied_and_grant_no_more_than_before() {
    let document =
        import_values("rule.endpointRules: {/a@get: {permission: {row: {group: {all: '*'}}}}}");
    assert_eq!(
        document["rule"]["endpointRules"]["/a@get"],
        json!({"permission": {"row": {"group": {"all": []}}}, "res-fil": ["rows"]})
    );
    assert_eq!(document["access-control"]["claimMappings"]["groups"][0], "scp");
}

#[test]
fn settings_keep_their_stricter_meaning() {
    let document = import_values(
        "access-control: {accessRuleLogic: alll, skipPathPrefixes: ['', /x], toolsListAccessControl: {mode: permission}}
rule.ruleBodies: {log: {ruleType: req-acc, expression: 'false', accessControlEffect: none}}",
    );
    let list = json!({"mode": "permission", "unknownRuleFallback": "hidden"});
    assert_eq!(
        document["access-control"],
        json!({"accessRuleLogic": "all", "skipPathPrefixes": ["/x"], "toolsListAccessControl": list})
    );
    assert_eq!(document["rule"]["ruleBodies"]["log"].get("accessControlEffect"), None);
}

#[test]
fn unparsable_policy_fails_the_import() {
    for values in [
        "access-control.defaultDeny: maybe",
        "rule.endpointRules: {/a@get: {permission: {roles: '${who}'}}}",
    ] {
        assert!(
            matches!(import_files(&[("values", values)]), Err(Error::AmbiguousAccess(_))),
            "{values}"
        );
    }
    assert!(matches!(import_files(&[("values", "server.port: 1")]), Err(Error::Unrecognized(_))));
}

#[test]
fn inherited_entry_is_copied_so_that_later_tools_inherit_nothing() {
    let values = "rule.endpointRules: {/@get: {visibility: {roles: all}}, '/{x}@GET': {visibility: {roles: some}}}";
    assert_eq!(import_entry_of_a(values), json!({"visibility": {"roles": "some"}}));
}

#[test]
fn conditions_join_from_the_left_or_by_their_formula() {
    let condition = |id: &str, join: &str| json!({"conditionId": id, "propertyPath": "toolName", "operatorCode": "EQ", "expected": id, "joinCode": join});
    let cel = |rule: &Value| {
        conditions::translate_conditions(rule)
            .unwrap()
            .replace("toolName != null && (toolName in [\"", "")
            .replace("\"])", "")
    };
    let mut rule =
        json!({"conditions": [condition("a", "AND"), condition("b", "or"), condition("c", "AND")]});
    assert_eq!(cel(&rule), "((a) || (b)) && (c)");
    rule["conditionExpression"] = "a OR (b AND c)".into();
    assert_eq!(cel(&rule), "(a) || ( (b) && (c) )");
}

#[test]
fn condition_that_could_become_more_permissive_is_not_translated() {
    let cases = [
        json!({"propertyPath": "headers.authorization", "operatorCode": "NIL"}),
        json!({"propertyPath": "auditInfo.user_id", "operatorCode": "NIL"}),
        json!({"propertyPath": "toolName", "operatorCode": "NIN", "expected": []}),
        json!({"propertyPath": "toolName", "operatorCode": "BEFORE", "expected": "2030-01-01"}),
        json!({"propertyPath": "toolName", "operatorCode": "NEQ", "conditionValues": [{"conditionValue": "endpoint", "expression": true}]}),
    ];
    for condition in cases {
        let values =
            json!({"rule.ruleBodies": {"r": {"ruleType": "req-acc", "conditions": [condition]}}});
        assert_eq!(
            import_values(&values.to_string())["rule"]["ruleBodies"]["r"]["expression"],
            "false"
        );
    }
}

#[test]
fn defaults_that_differ_from_toolgate_are_made_explicit() {
    let document = import_values(
        "access-control.claimMappings: {users: email}
rule.ruleBodies: {a: {ruleType: req-acc, expression: 'false'}, b: {ruleType: req-acc, actions: [{actionClassName: RoleBasedAccessControlAction}]}}
rule.endpointRules: {/a@get: {req-acc: [a, b], visibility: {users: x, tenant: y}, permission: {roles: clerk,
  row: {role: {clerk: [{colName: a, operator: in, colValue: '@regions'}, {colName: b, colValue: '@city'}]}}}}}",
    );
    assert_eq!(document["access-control"]["accessRuleLogic"], "any");
    assert_eq!(
        document["access-control"]["splitClaims"],
        json!(["regions", "role", "roles", "tenant"])
    );
}

#[test]
fn tools_of_two_backends_keep_their_shared_entry() {
    let tools = "tools: [{name: a, serviceId: s, path: /a}, {name: b, serviceId: t, path: /a}]";
    let values = "rule.endpointRules: {/a@get: {visibility: {roles: clerk}}}";
    let document = import_files(&[("mcp-router", tools), ("values", values)]).unwrap().document;
    let tools = document["mcp-router"]["tools"].as_array().unwrap();
    assert_eq!(Vec::from_iter(tools.iter().map(|tool| &tool["endpoint"])), ["/a@get"; 2]);
}

#[test]
fn row_in_a_filter_condition_stays_the_permission_block() {
    let document =
        import_values("rule.ruleBodies: {a: {ruleType: res-fil, expression: 'has(row.role)'}}");
    let expression = &document["rule"]["ruleBodies"]["a"]["expression"];
    assert_eq!(expression, "[permission.row].all(row, has(row.role)\n)");
}
