//! A tool that cannot work is rejected at load, by a message that names the tool and the cause.

use toolgate_stage_tests::*;

fn build_subject(fields: Value) -> Value {
    build_tool("subject", merge(json!({"path": "/at"}), fields))
}

fn build_id_schema() -> Value {
    build_schema(json!({"id": "string"}))
}

/// The fields of a GET tool that has one string argument for each of `parameters`.
fn build_mapped_fields(path: &str, parameters: Value) -> Value {
    let names = parameters.as_object().unwrap().keys();
    let schema = build_schema(names.map(|name| (name, "string")).collect());
    json!({"path": path, "inputSchema": schema, "routing": {"parameters": parameters}})
}

fn get_tool_errors(fields: Value) -> String {
    get_load_errors(&build_open_config([build_subject(fields)]))
}

#[track_caller]
fn assert_tool_loads(fields: Value) {
    get_load_notices(&build_open_config([build_subject(fields)]));
}

/// Asserts that `tool` rejects the config with errors that name it and `cause`, and no other tool.
#[track_caller]
fn assert_tool_rejected(tool: Value, cause: &str) {
    let errors = get_load_errors(&build_open_config([build_tool("bystander", json!({})), tool]));
    assert_contains(&errors, "`subject`");
    assert_contains(&errors, cause);
    assert_excludes(&errors, "bystander");
}

#[test]
fn a_missing_field_is_named() {
    check_rows(["path", "serviceId"], |key| {
        let mut tool = build_subject(json!({}));
        tool.as_object_mut().unwrap().shift_remove(key);
        assert_tool_rejected(tool, key);
    });
}

#[test]
fn an_invalid_field_is_named() {
    let rows = [
        (json!({"path": "at"}), "start with"),
        (json!({"path": "/a/../b"}), "path"),
        (json!({"method": "FETCH"}), "FETCH"),
        (json!({"apiType": "soap"}), "soap"),
        (json!({"serviceId": "apy"}), "apy"),
        (json!({"protocol": "https"}), "protocol"),
        (json!({"inputShema": build_id_schema()}), "inputSchema"),
        (json!({"safety": {"destructiv": true}}), "destructive"),
        (json!({"routing": {"paramters": {}}}), "parameters"),
        (json!({"safety": {"destructive": "perhaps"}}), "destructive"),
        (json!({"routing": {"semanticWeight": "heavy"}}), "semanticWeight"),
        (json!({"routing": {"sensitivityTier": "secretish"}}), "secretish"),
        (json!({"routing": {"sourceProtocol": "agent"}}), "agent"),
        (json!({"safety": {"read_only": true, "destructive": true}}), "destructive"),
        (
            json!({"safety": {"destructive": false}, "toolMetadata": {"destructive": true}}),
            "destructive",
        ),
        (json!({"backendMcpProtocol": "legacy"}), "backendMcpProtocol"),
        (json!({"sessionIndependent": true}), "sessionIndependent"),
        (json!({"backendCredentialMode": "anonymous"}), "backendCredentialMode"),
        (json!({"backendResource": "https://a.example"}), "backendResource"),
        (json!({"executionPlacement": "workflow"}), "workflowBinding"),
        (json!({"targetHost": "ftp://files.example.com"}), "targetHost"),
        (json!({"targetHost": "api.example.com"}), "targetHost"),
        (json!({"targetHost": "https://user:pw@api.example.com"}), "targetHost"),
    ];
    check_rows(rows, |(fields, cause)| assert_tool_rejected(build_subject(fields), cause));
}

#[test]
fn an_invalid_placeholder_or_parameter_is_named() {
    let rows = [
        ("/doc", json!({"id": "path"}), "{id}"),
        ("/doc/{id}", json!({"id": "query"}), "{id}"),
        ("/doc/{id}/{id}", json!({"id": "path"}), "{id}"),
        ("/doc/{id", json!({"id": "path"}), "{"),
        ("/doc/id}", json!({"id": "path"}), "}"),
        ("/doc/{i+d}", json!({"i+d": "path"}), "placeholder"),
        ("/doc/%7Bid%7D", json!({"id": "path"}), "encoded"),
        ("/doc/:id", json!({"id": "path"}), "{id}"),
        ("/doc?id={id}", json!({"id": "path"}), "query"),
        ("/doc", json!({"id": "matrix"}), "matrix"),
        ("/doc", json!({"id": {"in": "query", "style": "matrix"}}), "style"),
        ("/doc", json!({"a": {"in": "header", "name": "X-A"}, "x-a": "header"}), "x-a"),
        ("/doc", json!({"a b": "header"}), "a b"),
        ("/doc", json!({"$id": "cookie"}), "$id"),
        ("/doc", json!({"id": "body"}), "GET"),
    ];
    check_rows(rows, |(path, parameters, cause)| {
        assert_tool_rejected(build_subject(build_mapped_fields(path, parameters)), cause);
    });
}

#[test]
fn a_mapping_that_contradicts_the_path_method_or_schema_is_named() {
    let schema = build_id_schema();
    let two_bodies = json!({
        "method": "POST",
        "inputSchema": build_schema(json!({"a": {}, "b": {}})),
        "routing": {"parameters": {"a": "body", "b": "body"}, "bodyMappingMode": "legacyWhole"},
    });
    let beside_whole_body = json!({
        "method": "POST",
        "inputSchema": build_schema(json!({"a": {}, "extra": {}})),
        "routing": {"parameters": {"a": "body"}},
    });
    let masked_path = json!({
        "path": "/doc/{id}",
        "inputSchema": build_schema(json!({"id": {"x-mask": true}})),
        "routing": {"parameters": {"id": "path"}},
    });
    let rows = [
        (json!({"path": "/doc/{id}", "inputSchema": schema}), "{id}"),
        (json!({"path": "/doc/{}"}), "placeholder"),
        (json!({"routing": {"unmappedArguments": "body"}}), "unmappedArguments"),
        (
            json!({"inputSchema": schema, "routing": {"unmappedArguments": "reject"}}),
            "additionalProperties",
        ),
        (
            json!({"inputSchema": schema, "routing": {"requireCompleteParameterMappings": true}}),
            "`id`",
        ),
        (two_bodies, "body"),
        (beside_whole_body, "extra"),
        (masked_path, "mask"),
    ];
    check_rows(rows, |(fields, cause)| assert_tool_rejected(build_subject(fields), cause));
}

#[test]
fn an_invalid_schema_is_named() {
    let draft_3 = json!({"$schema": "http://json-schema.org/draft-03/schema#"});
    let deep = (0..70).fold(json!({}), |child, _| build_schema(json!({"a": child})));
    let mirrored_twice = build_schema(json!({
        "id": {"type": "string", "x-mcp-header": "id"},
        "ID": {"type": "string", "x-mcp-header": "ID"},
    }));
    let rows = [
        ("inputSchema", json!({"type": "array"}), "object"),
        ("inputSchema", json!("{oops"), "inputSchema"),
        ("outputSchema", json!({"type": "strnig"}), "outputSchema"),
        ("inputSchema", merge(build_id_schema(), draft_3), "dialect"),
        ("inputSchema", deep, "maxDepth"),
        ("inputSchema", mirrored_twice, "x-mcp-header"),
    ];
    check_rows(rows, |(key, schema, cause)| {
        assert_tool_rejected(build_subject(json!({key: schema})), cause);
    });
}

#[test]
fn an_invalid_keyword_in_an_argument_schema_is_named() {
    let branches: Value = (0..257).map(|number| json!({"const": number})).collect();
    let masks = ["a", "b"].map(|regex| json!({"x-mask": true, "x-mask-pattern": regex}));
    let rows = [
        (json!({"type": "strnig"}), "strnig"),
        (json!({"pattern": "("}), "pattern"),
        (json!({"$ref": "https://schemas.invalid/a.json"}), "$ref"),
        (json!({"$ref": "#/$defs/gone"}), "gone"),
        (json!({"$ref": "#/properties/id"}), "$ref"),
        (json!({"anyOf": branches}), "256"),
        (json!({"x-mask": true, "x-mask-pattern": "("}), "x-mask-pattern"),
        (json!({"allOf": masks}), "pattern"),
        (json!({"x-tokenize": true}), "x-tokenize"),
        (json!({"type": "object", "x-mcp-header": "Id"}), "x-mcp-header"),
        (json!({"type": "number", "x-mcp-header": "Id"}), "x-mcp-header"),
        (json!({"type": "integer", "x-mcp-header": "Id"}), "maximum"),
        (json!({"type": "string", "x-mcp-header": "I d"}), "x-mcp-header"),
        (json!({"type": "string", "x-mcp-header": "Id", "x-mask": true}), "mask"),
        (json!({"items": {"type": "string", "x-mcp-header": "Id"}}), "x-mcp-header"),
    ];
    check_rows(rows, |(schema, cause)| {
        let fields = json!({"inputSchema": build_schema(json!({"id": schema}))});
        assert_tool_rejected(build_subject(fields), cause);
    });
}

#[test]
fn a_protected_header_cannot_be_mapped() {
    let headers = "Host content-length transfer-encoding connection keep-alive te trailer upgrade
        proxy-authorization proxy-authenticate Authorization cookie accept-encoding mcp-session-id
        mcp-protocol-version mcp-method mcp-name Mcp-Param-A set-cookie www-authenticate x-user-id
        x-host-id x-tenant-id forwarded x-forwarded-for x-envoy-retry-on x-toolgate-cluster :path
        :authority";
    check_rows(headers.split_whitespace(), |name| {
        for parameters in [json!({name: "header"}), json!({"a": {"in": "header", "name": name}})] {
            let errors = get_tool_errors(build_mapped_fields("/at", parameters));
            assert_contains(&errors.to_lowercase(), &format!("`{}`", name.to_lowercase()));
        }
    });
}

/// Loading a config opens no connection, so no host in these tables is contacted.
#[test]
fn a_private_target_host_must_be_allowed_explicitly() {
    let hosts = "localhost LOCALHOST. a.localhost 0.0.0.0 10.1.2.3 100.64.0.1 127.0.0.1 127.1
        2130706433 0x7f.0.0.1 169.254.1.1 172.31.0.1 192.168.0.1 198.19.0.1 224.0.0.1 255.0.0.1
        [::] [::1] [fd00::1] [fe80::1] [ff02::1] [::ffff:127.0.0.1] [::ffff:a01:203]";
    check_rows(hosts.split_whitespace(), |host| {
        let url = format!("http://{host}:8080");
        assert_contains(&get_tool_errors(json!({"targetHost": url})), "allowPrivateTargetHost");
        assert_tool_loads(json!({"targetHost": url, "runtime": {"allowPrivateTargetHost": true}}));
    });
}

#[test]
fn a_public_target_host_loads() {
    let hosts = ["api.example.com", "localhost.example.com", "203.0.113.7", "[2001:db8::1]"];
    check_rows(hosts, |host| assert_tool_loads(json!({"targetHost": format!("https://{host}")})));
}

#[test]
fn a_tool_name_must_be_valid_in_mcp() {
    check_rows(["", "a b", "é", "a/b", &"x".repeat(129)], |name| {
        assert_contains(&get_tool_errors(json!({"name": name})), ".name: ");
    });
}

#[test]
fn a_duplicate_tool_name_is_rejected() {
    let tools = [json!({"path": "/a"}), json!({"path": "/b", "serviceId": "other"})];
    let config = build_open_config(tools.map(|fields| build_tool("twin", fields)));
    assert_contains(&get_load_errors(&config), "twin");
}

#[test]
fn a_tagged_tool_does_not_fall_back_if_its_service_has_tagged_backends() {
    let mut config = build_open_config([build_subject(json!({"envTag": "prod"}))]);
    config["backends"] = json!({"api|test": {"url": "http://127.0.0.1:9"}});
    assert_contains(&get_load_errors(&config), "prod");
}

#[test]
fn mcp_tools_cannot_share_a_default_policy_key_under_access_control() {
    let fields = json!({"path": "/mcp", "method": "CALL", "apiType": "mcp"});
    let tools = ["read", "write"].map(|name| build_tool(name, fields.clone()));
    assert_contains(&get_load_errors(&json!({"mcp-router": {"tools": tools}})), "endpoint");
    get_load_notices(&build_open_config(tools));
}

#[test]
fn an_invalid_setting_is_named() {
    let draft_4 = "http://json-schema.org/draft-04/schema#";
    let rows = [
        (json!({"maxRequestBodyBytes": 0}), "maxRequestBodyBytes"),
        (json!({"maxResponseBodyBytes": 2047}), "2048"),
        (json!({"maxJsonDepth": -1}), "maxJsonDepth"),
        (json!({"maxJsonDeph": 9}), "maxJsonDepth"),
        (json!({"path": "mcp"}), "path"),
        (json!({"schema": {"allowExternalRefs": true}}), "allowExternalRefs"),
        (json!({"schema": {"defaultDialect": draft_4}}), "defaultDialect"),
        (json!({"schema": {"maxSchemaBytes": 10}}), "maxSchemaBytes"),
        (json!({"schema": {"maxSubschemas": 1}}), "maxSubschemas"),
        (json!({"protocols": {"legacy": {"enabled": false}}}), "legacy"),
        (json!({"protocols": {"legacy": {"versions": ["2020-01-01"]}}}), "versions"),
        (json!({"protocols": {"stateless": {"toolsListCacheScope": "public"}}}), "private"),
        (
            json!({"protocols": {"stateless": {"statelessToLegacyBridge": "allow"}}}),
            "statelessToLegacyBridge",
        ),
    ];
    check_rows(rows, |(settings, cause)| {
        let schema = build_schema(json!({"a": "string", "b": "string"}));
        let tool = build_tool("t", json!({"inputSchema": schema}));
        assert_contains(&get_load_errors(&build_open_config_with([tool], settings)), cause);
    });
}

#[test]
fn an_ignored_setting_or_an_unportable_name_gets_a_notice() {
    let rows = [
        ("t", json!({"maxSessions": 5}), "maxSessions"),
        ("t", json!({"schema": {"maxConcurrentValidations": 5}}), "maxConcurrentValidations"),
        ("t", json!({"protocols": {"stateless": {"maxSubscriptions": 5}}}), "maxSubscriptions"),
        ("with.dot", json!({}), "with.dot"),
        (&"x".repeat(65), json!({}), "64"),
    ];
    check_rows(rows, |(name, settings, cause)| {
        let config = build_open_config_with([build_tool(name, json!({}))], settings);
        assert_contains(&get_load_notices(&config), cause);
    });
}

#[test]
fn the_informational_keys_of_a_portal_are_accepted() {
    assert_tool_loads(json!({
        "productId": "p",
        "routingDomain": "d",
        "semanticWeight": 1,
        "apiType": "openapi",
    }));
}
