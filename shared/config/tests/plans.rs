//! Which documents each filter accepts, and what its plan contains.
#![allow(clippy::unwrap_used, clippy::indexing_slicing)]

use serde_json::{Value, json};
use std::sync::Arc;
use toolgate_config::plan::{FusedPlan, McpPlan, PolicyPlan, RouterPlan};
use toolgate_config::{Config, FilterKind, Problem, Severity};

fn build_document() -> Value {
    json!({
        "auth": "none",
        "access-control": {"enabled": false},
        "backends": {"orders": {"cluster": "orders"}},
        "mcp-router": {"tools": [{"name": "list", "serviceId": "orders", "path": "/orders"}]},
    })
}

fn build_document_without(section: &str) -> Value {
    let mut document = build_document();
    document.as_object_mut().unwrap().shift_remove(section);
    document
}

fn list_errors<T>(result: Result<T, Vec<Problem>>) -> Vec<String> {
    let problems = result.err().unwrap_or_default().into_iter();
    problems.filter(|it| it.severity == Severity::Error).map(|it| it.message).collect()
}

#[test]
fn only_a_filter_with_the_policy_stage_requires_auth() {
    let document = build_document_without("auth");
    assert!(McpPlan::load(&document).unwrap().plan.profiles[0].auth.is_none());
    assert!(RouterPlan::load(&document).is_ok());
    assert_eq!(list_errors(PolicyPlan::load(&document)), ["`auth` is missing"]);
    assert_eq!(list_errors(FusedPlan::load(&document)), ["`auth` is missing"]);
}

#[test]
fn only_a_filter_with_the_router_stage_requires_backends() {
    let document = build_document_without("backends");
    assert!(McpPlan::load(&document).is_ok());
    let policy = PolicyPlan::load(&document).unwrap().plan;
    assert!(policy.profiles[0].entries[0].destination.is_none());
    assert_eq!(list_errors(RouterPlan::load(&document)), ["no backend is named `orders`"]);
    assert_eq!(list_errors(FusedPlan::load(&document)), ["no backend is named `orders`"]);
}

#[test]
fn every_filter_rejects_an_invalid_section_that_it_is_given() {
    let invalid_sections = json!({
        "auth": {"isuer": "a"},
        "backends": {"orders": {}},
        "access-control": {"skipPathPrefixes": [""]},
        "trust": {"schemaVersion": "v9"},
        "quotas": {"daily": {}},
        "search": {"limit": 0},
        "cache": {"maxEntries": "many"},
        "sandbox": {"tools": ["unknown"]},
    });
    for (name, section) in invalid_sections.as_object().unwrap() {
        let mut document = build_document();
        document[name] = section.clone();
        let expected = list_errors(Config::load(&document, FilterKind::Fused));
        assert!(!expected.is_empty(), "{name}");
        assert_eq!(list_errors(McpPlan::load(&document)), expected);
        assert_eq!(list_errors(PolicyPlan::load(&document)), expected);
        assert_eq!(list_errors(RouterPlan::load(&document)), expected);
    }
}

#[test]
fn the_fused_plans_share_each_tool() {
    let plan = FusedPlan::load(&build_document()).unwrap().plan;
    let tool = &plan.mcp.profiles[0].tools[0];
    assert!(Arc::ptr_eq(tool, &plan.policy.profiles[0].entries[0].tool));
    assert!(Arc::ptr_eq(tool, &plan.router.profiles[0].tools[0].tool));
}
