//! Each error is reported at its path, and each accepted form gives the same config.
#![allow(clippy::unwrap_used, clippy::indexing_slicing)]

use serde_json::{Value, json};
use toolgate_config::{Config, FilterKind, Severity, normalize_document, parse_document};

/// A config with one tool, whose defaults the YAML text `fields` overrides.
fn build_document(fields: &str) -> Value {
    let mut tool = json!({"name": "t", "serviceId": "s", "path": "/t"});
    tool.as_object_mut()
        .unwrap()
        .extend(parse_document(fields).unwrap().as_object().unwrap().clone());
    json!({"auth": "none", "backends": {"s": {"url": "http://s"}}, "mcp-router": {"tools": [tool]}})
}

/// Returns each error as its path and text.
fn get_errors(document: &Value) -> Vec<String> {
    let problems = Config::load(document, FilterKind::Fused).err().unwrap_or_default();
    problems
        .iter()
        .filter(|problem| problem.severity == Severity::Error)
        .map(ToString::to_string)
        .collect()
}

fn build_mapped_tool(path: &str, parameters: &str) -> String {
    format!("{{path: '{path}', toolMetadata: {{routing: {{parameters: {parameters}}}}}}}")
}

fn build_tool_with_property(schema: &str) -> String {
    format!("inputSchema: {{type: object, properties: {{a: {schema}}}}}")
}

#[test]
fn each_invalid_tool_setting_gives_exactly_one_error() {
    let cases = [
        (
            build_mapped_tool("/a/{id}", "{}"),
            "path: tool `t`: placeholder `{id}` has no path mapping",
        ),
        (
            build_mapped_tool("/a", "{id: path}"),
            "parameters.id: tool `t`: `id` is mapped to the path",
        ),
        (build_mapped_tool("/a/{id}", "{id: query}"), "is mapped to query, not to the path"),
        (build_mapped_tool("/{id}/{id}", "{id: path}"), "duplicate placeholder"),
        (build_mapped_tool("/a/{i d}", "{}"), "malformed placeholder"),
        (build_mapped_tool("/a/{id", "{}"), "unmatched brace"),
        (build_mapped_tool("/a/%7Bid%7D", "{}"), "percent-encoded placeholder"),
        (build_mapped_tool("/a/:id", "{}"), "write `{id}`"),
        (build_mapped_tool("/a?x={id}", "{}"), "fixed query has a placeholder"),
        (build_mapped_tool("/a/%2e%2e/b", "{}"), "`..` segment"),
        (build_mapped_tool("/a?x=1", "{x: query}"), "used twice"),
        (build_mapped_tool("/a", "{x: nowhere}"), "expected one of path, query"),
        (build_mapped_tool("/a", "{x: {in: path, style: form}}"), "does not apply to the path"),
        (build_mapped_tool("/a", "{x: body}"), "which GET does not take"),
        (build_mapped_tool("/a", "{X_User_Id: header}"), "only the gateway may set"),
        (build_mapped_tool("/a", "{x-envoy-retry-on: header}"), "only the gateway may set"),
        (build_mapped_tool("/a", "{':path': header}"), "not a valid name"),
        (build_mapped_tool("/a", "{$a: cookie}"), "cookies reserve"),
        ("metod: GET".into(), "did you mean `method`?"),
        ("safety: {destructive: true}".into(), "is not valid at the top level"),
        (
            "toolMetadata: {safety: {destructive: maybe}}".into(),
            "safety.destructive: tool `t`: expected true or false",
        ),
        (
            "toolMetadata: {safety: {read_only: true}, destructive: true}".into(),
            "contradictory flags",
        ),
        ("toolMetadata: {safety: {idempotent: true}, idempotent: false}".into(), "set twice"),
        ("toolMetadata: {requiresApproval: true}".into(), "unknown key `requiresApproval`"),
        ("sessionIndependent: true".into(), "only for MCP tools"),
        ("serviceId: z".into(), "no backend is named `z`"),
        ("protocol: https".into(), "differs from the URL"),
        ("targetHost: 'http://u:p@example.com'".into(), "user name or password"),
        ("inputSchema: {type: array}".into(), "not `type: object`"),
        (build_tool_with_property("{$ref: 'http://example.com/a'}"), "is external"),
        (build_tool_with_property("{$ref: '#/$defs/b'}"), "does not resolve"),
        (build_tool_with_property("{$ref: '#/properties/a'}"), "forms a cycle"),
        (build_tool_with_property("{x-tokenize: true}"), "would be sent unmasked"),
        (
            build_tool_with_property("{type: integer, x-mcp-header: A}"),
            "cannot be sent in a header",
        ),
        (
            build_tool_with_property("{type: string, x-mcp-header: A, x-mask: true}"),
            "masked property",
        ),
        (
            build_tool_with_property("{items: {type: string, x-mcp-header: A}}"),
            "through `properties` alone",
        ),
        (
            build_tool_with_property("{allOf: [{x-mask-pattern: a}, {x-mask-pattern: b}]}"),
            "two different",
        ),
    ];
    assert_eq!(get_errors(&build_document("{}")), [""; 0]);
    for (tool, expected) in cases {
        let errors = get_errors(&build_document(&tool));
        assert!(errors.len() == 1 && errors[0].contains(expected), "{tool}: {errors:?}");
    }
}

#[test]
fn a_private_host_is_rejected_in_every_notation() {
    let private_hosts = [
        "localhost.",
        "a.localhost",
        "127.1",
        "0x7f000001",
        "2130706433",
        "100.64.0.1",
        "[::ffff:10.0.0.1]",
        "[fd00::1]",
        "[::]",
    ];
    for host in private_hosts {
        assert!(
            get_errors(&build_document(&format!("targetHost: 'http://{host}'")))
                .concat()
                .contains("private or loopback"),
            "{host}"
        );
    }
    for host in ["example.com", "100.128.0.1", "172.32.0.1", "[2001:db8::1]"] {
        assert_eq!(get_errors(&build_document(&format!("targetHost: 'http://{host}'"))), [""; 0]);
    }
}

#[test]
fn every_problem_is_reported_in_one_pass() {
    let mut document = build_document(
        "{method: FETCH, description: [], toolMetadata: {runtime: {timeoutMs: soon}}}",
    );
    document["mcp-router"]["maxJsonDepth"] = json!(0);
    document["rule"] = json!({"endpointRules": {"/t@get": {"req-acc": ["rolse"]}}});
    assert_eq!(get_errors(&document).len(), 5, "{:?}", get_errors(&document));
}

#[test]
fn a_schema_that_doubles_at_each_level_is_rejected() {
    let build_level = |n: usize| {
        (n.to_string(), json!({"allOf": vec![json!({"$ref": format!("#/$defs/{}", n + 1)}); 2]}))
    };
    let definitions: Value = (0..25).map(build_level).chain([("25".into(), json!({}))]).collect();
    let tool =
        json!({"inputSchema": {"type": "object", "$ref": "#/$defs/0", "$defs": definitions}});
    assert!(get_errors(&build_document(&tool.to_string()))[0].contains("maxSchemaGraphVisits"));
}

#[test]
fn equivalent_source_texts_give_the_same_config() {
    let clean = "auth: none\nbackends:\n  s: {url: 'http://s'}\nmcp-router:\n  tools:\n    - {name: t, serviceId: s, path: /t}\n";
    let get_digest = |text: &str| {
        Config::load(&normalize_document(parse_document(text).unwrap()).unwrap(), FilterKind::Fused)
            .unwrap()
            .digest
    };
    let forms = [
        format!("\u{feff}{}", clean.replace('\n', "\r\n")),
        format!("---\n\n# note\n{clean}\n\n"),
        clean.replace("mcp-router:\n  tools:", "mcp-router.tools:"),
        format!("x-base: &base {{serviceId: s}}\n{}", clean.replace("serviceId: s", "<<: *base")),
        format!("\u{feff}{}", build_document("{}")),
    ];
    for form in forms {
        assert_eq!(get_digest(&form), get_digest(clean), "{form}");
    }
    for tagged in ["a: !iban ssn", "a: ! iban", "a: [!iban]"] {
        assert!(
            parse_document(tagged).is_err_and(|error| error.message.contains("in quotes")),
            "{tagged}"
        );
    }
    assert!(
        parse_document(r#"{"auth": "none", "auth": {}}"#)
            .is_err_and(|error| error.position.is_some())
    );
}

#[test]
fn a_misspelled_field_in_a_response_filter_is_reported() {
    let get_severity = |permission: Value, fragment: &str| {
        let owner = "{properties: {email: {}, phone: {}}}";
        let mut config = build_document(&format!(
            "outputSchema: {{type: object, properties: {{owner: {owner}}}}}"
        ));
        let filter = if permission.get("col").is_some() { "columns" } else { "rows" };
        let entry = json!({"res-fil": [filter], "permission": permission});
        config["rule"] = json!({"endpointRules": {"/t@get": entry}});
        let problems = Config::load_partial(&config, FilterKind::Fused).0.notices;
        problems
            .iter()
            .find(|problem| problem.to_string().contains(fragment))
            .map(|problem| problem.severity)
    };
    let get_removal_severity =
        |names| get_severity(json!({"col": {"role": {"a": names}}}), "but leaves");
    assert_eq!(
        ["!Email", "!phome", "!email", "!Email,email", "!ssn"].map(get_removal_severity),
        [None, Some(Severity::Notice), None, None, None]
    );
    let test = json!([{"colName": "owner.email", "colValue": "a"}]);
    assert_eq!(
        get_severity(json!({"row": {"role": {"a": test}}}), "not a path"),
        Some(Severity::Notice)
    );
}
