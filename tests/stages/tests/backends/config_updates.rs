//! In the split layout, filters take an edit one by one. Only an edit that changes a request or
//! its policy fails calls in the meantime.

use toolgate_stage_tests::config::complete_config;
use toolgate_stage_tests::*;

/// Pushes `edit` of a tool to one filter only, and calls the tool.
fn call_during_update(edit: &Value, filter_index: usize) -> (McpResponse, Vec<String>) {
    let schema = build_schema(json!({"description": {"type": "string", "description": "Old"}}));
    let tool = build_tool("t", json!({"inputSchema": schema}));
    let gateway = Gateway::with_layout(&build_open_config([tool.clone()]), &[], Layout::Split);
    let edited = complete_config(&build_open_config([merge(tool, edit.clone())]));
    gateway.simulator_mut().push_config_to(filter_index, &edited).unwrap();
    let client = gateway.create_client();
    (client.call_tool("t", json!({})), client.list_tool_names())
}

#[test]
fn an_edit_of_text_or_timeouts_fails_no_call() {
    let edits = [
        json!({"description": "New", "title": "New"}),
        json!({"inputSchema": {"properties": {"description": {"description": "New", "examples": ["a"]}}}}),
        json!({"toolMetadata": {"routing": {"semanticKeywords": ["new"], "domain": "new"}}}),
        json!({"toolMetadata": {"runtime": {"timeoutMs": 5}, "lifecycle": {"version": "2"}}}),
    ];
    check_rows(edits, |edit| {
        for filter_index in 0..3 {
            let (response, listed) = call_during_update(&edit, filter_index);
            assert!(response.is_success(), "{response:?}");
            assert_eq!(listed, ["t"]);
        }
    });
}

#[test]
fn an_edit_of_the_request_or_its_policy_denies_until_every_filter_has_it() {
    let edits = [
        json!({"path": "/other"}),
        json!({"serviceId": "other"}),
        json!({"endpoint": "/other@get"}),
        json!({"inputSchema": {"properties": {"description": {"x-mask": true}}}}),
        json!({"inputSchema": {"properties": {"title": {"type": "string"}}}}),
        json!({"inputSchema": {"properties": {"description": {"const": {"title": "a"}}}}}),
        json!({"toolMetadata": {"routing": {"sensitivityTier": "restricted"}}}),
        json!({"toolMetadata": {"lifecycle": {"status": "retired"}}}),
    ];
    check_rows(edits, |edit| {
        for filter_index in 0..3 {
            let (response, _) = call_during_update(&edit, filter_index);
            response.expect_rejection(200, code::UNAVAILABLE, "config_mismatch");
        }
    });
}
