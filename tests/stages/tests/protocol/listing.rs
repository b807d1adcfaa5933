//! `tools/list`: the members of an entry, the legacy text filter, and paging.

use toolgate_stage_tests::*;

const LISTED: [&str; 4] = ["burn", "order", "placed", "zebra"];

fn build_input_schema() -> Value {
    let properties =
        json!({"id": "string", "cols": {"type": "array", "items": {"type": "string"}}});
    merge(build_schema(properties), json!({"required": ["id"]}))
}

fn create_gateway() -> Gateway {
    let order = json!({
        "path": "/internal/orders",
        "description": "One \"order\",\nby id: é",
        "endpointId": "ep-4711",
        "inputSchema": build_input_schema(),
        "outputSchema": build_schema(json!({"total": "number"})),
        "routing": {
            "domain": "Commerce",
            "semanticNamespace": "shopfront",
            "semanticDescription": "Looks up purchases",
            "semanticKeywords": ["Basket", "receipt"],
            "sourceProtocol": "openapi",
            "sensitivityTier": "confidential",
        },
        "safety": {"read_only": true, "idempotent": true},
        "lifecycle": {"version": "9.8.7", "status": "deprecated"},
    });
    let burn = json!({
        "method": "DELETE",
        "safety": {"destructive": true},
        "toolMetadata": {"endpointId": "ep-0815"},
    });
    Gateway::new(&build_open_config([
        build_tool("zebra", json!({"description": "Counts Striped animals"})),
        build_tool("order", order),
        build_tool("burn", burn),
        build_tool("retired", json!({"lifecycle": {"status": "retired"}})),
        build_tool("private", json!({"toolMetadata": {"privateVersionTarget": true}})),
        build_tool("elsewhere", json!({"executionPlacement": "runner"})),
        build_tool("placed", json!({"executionPlacement": "gateway"})),
    ]))
}

#[test]
fn tools_are_sorted_by_name_and_listed_without_a_backend_request() {
    let gateway = create_gateway();
    check_rows(LATEST_REVISIONS, |version| {
        let client = gateway.create_client().with_version(version);
        let response = client.call_method("tools/list", Value::Null);
        assert_eq!(response.expect_tool_names(), LISTED);
        assert_eq!(response.expect_result().get("nextCursor"), None);
        response.assert_not_sent();
    });
}

#[test]
fn an_entry_has_only_its_name_description_schemas_and_annotations() {
    let gateway = create_gateway();
    let order = json!({
        "name": "order",
        "description": "One \"order\",\nby id: é",
        "inputSchema": build_input_schema(),
        "outputSchema": build_schema(json!({"total": "number"})),
        "annotations": {"readOnlyHint": true, "idempotentHint": true},
    });
    let zebra = json!({
        "name": "zebra",
        "description": "Counts Striped animals",
        "inputSchema": {"type": "object"},
    });
    check_rows(LATEST_REVISIONS, |version| {
        let client = gateway.create_client().with_version(version);
        assert_eq!(client.get_listed_tool("order"), order);
        assert_eq!(client.get_listed_tool("burn")["annotations"], json!({"destructiveHint": true}));
        assert_eq!(client.get_listed_tool("zebra"), zebra);
    });
}

#[test]
fn a_modern_list_has_private_cache_scope() {
    let response = create_gateway().create_client().call_method("tools/list", Value::Null);
    assert_eq!(response.expect_result()["ttlMs"], 30000);
    assert_eq!(response.expect_result()["cacheScope"], "private");
}

#[test]
fn an_unlisted_tool_cannot_be_called() {
    let gateway = create_gateway();
    let rows = [
        ("retired", code::DENIED, "tool_retired"),
        ("private", code::INVALID_PARAMS, "unknown_tool"),
        ("elsewhere", code::INVALID_PARAMS, "unknown_tool"),
    ];
    check_rows(rows, |(name, code, reason)| {
        gateway.create_client().call_tool(name, json!({})).expect_rejection(200, code, reason);
    });
}

#[test]
fn a_legacy_filter_matches_one_case_insensitive_substring() {
    let gateway = create_gateway();
    let client = gateway.create_client().with_version(LEGACY);
    let rows: [(&str, &[&str]); _] = [
        ("zeb", &["zebra"]),
        ("  STRIPED ANIM ", &["zebra"]),
        ("animals striped", &[]),
        ("É", &["order"]),
        ("ep-4711", &["order"]),
        ("ep-", &["burn", "order"]),
        ("commerce", &["order"]),
        ("shopfront", &["order"]),
        ("purchases", &["order"]),
        ("basket", &["order"]),
        ("receipt", &["order"]),
        ("openapi", &["order"]),
        ("confidential", &["order"]),
        ("9.8.7", &["order"]),
        ("deprecated", &["order"]),
        ("basket receipt", &[]),
        ("/internal", &[]),
        ("retired", &[]),
        ("", &LISTED),
        ("  ", &LISTED),
    ];
    check_rows(rows, |(text, expected)| {
        check_rows(["query", "intent"], |key| {
            let response = client.call_method("tools/list", json!({key: text}));
            assert_eq!(response.expect_tool_names(), expected);
        });
    });
}

#[test]
fn query_takes_precedence_over_intent() {
    let gateway = create_gateway();
    let client = gateway.create_client().with_version(LEGACY);
    let response = client.call_method("tools/list", json!({"query": "zebra", "intent": "burn"}));
    assert_eq!(response.expect_tool_names(), ["zebra"]);
}

#[test]
fn a_modern_request_with_a_filter_is_rejected() {
    let gateway = create_gateway();
    check_rows(["query", "intent"], |key| {
        let response = gateway.create_client().call_method("tools/list", json!({key: "zebra"}));
        response.expect_rejection(400, code::INVALID_PARAMS, "invalid_params");
    });
}

#[test]
fn a_cursor_that_the_gateway_did_not_issue_is_rejected() {
    let gateway = create_gateway();
    let cursors = json!(["", "1", "made-up", "-1", "9".repeat(40), 7]);
    check_rows(cursors.as_array().unwrap(), |cursor| {
        check_rows(LATEST_REVISIONS, |version| {
            let client = gateway.create_client().with_version(version);
            let response = client.call_method("tools/list", json!({"cursor": cursor}));
            response.expect_rejection(200, code::INVALID_PARAMS, "invalid_cursor");
        });
    });
}

#[test]
fn a_long_list_is_paged_and_not_truncated() {
    let rows: [(usize, &[usize]); _] = [(5, &[2, 2, 1]), (4, &[2, 2]), (2, &[2]), (0, &[0])];
    check_rows(rows, |(tool_count, page_sizes)| {
        let names: Vec<_> = (0..tool_count).map(|index| format!("t{index}")).collect();
        let tools = names.iter().map(|name| build_tool(name, json!({})));
        let settings = json!({"protocols": {"stateless": {"maxToolsListItems": 2}}});
        let gateway = Gateway::new(&build_open_config_with(tools, settings));
        let mut params = json!({});
        let mut pages = Vec::new();
        for page_size in page_sizes {
            let page = gateway.create_client().call_method("tools/list", params);
            assert_eq!(page.expect_tool_names().len(), *page_size);
            params = json!({"cursor": page.expect_result()["nextCursor"]});
            pages.push(page);
        }
        assert_eq!(params["cursor"], Value::Null);
        assert_eq!(
            pages.iter().flat_map(McpResponse::expect_tool_names).collect::<Vec<_>>(),
            names
        );
    });
}

#[test]
fn a_catalog_of_1000_tools_is_listed_and_routed() {
    let fields = json!({"inputSchema": build_input_schema()});
    let tools = (0..1000).map(|index| build_tool(&format!("t{index}"), fields.clone()));
    let gateway = Gateway::new(&build_open_config(tools));
    let client = gateway.create_client();
    assert_eq!(client.list_tools().len(), 1000);
    let response = client.call_tool("t777", json!({"id": "a"}));
    assert_eq!(response.expect_backend_request().target(), "/t777?id=a");
}
