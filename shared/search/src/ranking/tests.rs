use crate::{ExclusionReason, Index, Ranking, SearchContext, ToolAccess};
use serde_json::{Value, json};
use toolgate_config::search::Search;
use toolgate_validate::{Report, Tool, read_settings};

struct Catalog {
    tools: Vec<Tool>,
    index: Index,
    tool_access: Vec<ToolAccess>,
    agents: Option<Vec<String>>,
    external_scores: Vec<f64>,
}

/// Each element of `tools` is a name, a description and a `toolMetadata` value.
fn build_catalog(tools: &[(&str, &str, Value)], settings: Value) -> Catalog {
    let parse_tool = |(name, description, metadata): &(&str, &str, Value)| {
        let spec = json!({"name": name, "description": description, "toolMetadata": metadata,
            "inputSchema": metadata.get("x-input"), "executionPlacement": "runner"});
        Tool::from_value(&spec, &Default::default(), &Report::default().root()).unwrap()
    };
    let tools: Vec<Tool> = tools.iter().map(parse_tool).collect();
    let settings: Search = read_settings(&settings, &Report::default().root()).unwrap();
    let index = Index::new(&tools.iter().collect::<Vec<_>>(), &settings);
    let tool_access = vec![ToolAccess::Allowed; tools.len()];
    Catalog { tools, index, tool_access, agents: None, external_scores: Vec::new() }
}

impl Catalog {
    fn rank_tools(&self, query: &str, limit: usize) -> Ranking {
        let context = SearchContext {
            tool_access: &self.tool_access,
            agents: self.agents.as_deref(),
            can_approve: false,
            external_scores: &self.external_scores,
        };
        self.index.rank_tools(query, &context, limit)
    }

    fn search_names(&self, query: &str) -> Vec<&str> {
        self.rank_tools(query, 12)
            .selected
            .iter()
            .map(|ranked| &*self.tools[ranked.tool_index].name)
            .collect()
    }
}

#[test]
fn name_outweighs_description_and_description_outweighs_argument() {
    let input = json!({"type": "object", "properties": {
        "invoice": {},
        "nested": {"x-searchable": true, "items": {"properties": {"zebra": {}, "again": {"$ref": "#", "x-searchable": true}}}},
        "not_searchable": {"properties": {"giraffe": {}}},
    }});
    let tools = [
        ("alpha", "one two", json!({"x-input": input})),
        ("beta", "one invoice", json!({})),
        ("invoice", "one two", json!({})),
    ];
    let catalog = build_catalog(&tools, json!({}));
    assert_eq!(catalog.search_names("invoices")[..2], ["invoice", "beta"]);
    assert_eq!(catalog.search_names("zebra"), ["alpha"]);
    assert!(catalog.search_names("giraffe").is_empty() && catalog.search_names("").is_empty());
}

#[test]
fn keyword_scores_only_when_the_query_has_all_its_terms() {
    let keywords = json!({"routing": {"semanticKeywords": ["purchase order"]}});
    let catalog = build_catalog(&[("alpha", "", keywords)], json!({}));
    let get_routing_score = |query| catalog.rank_tools(query, 1).selected[0].components.routing;
    assert_eq!([get_routing_score("orders"), get_routing_score("orders to purchase")], [0.0, 4.0]);
}

#[test]
fn ties_are_broken_by_cost_then_latency_then_skill_then_name() {
    let build_runtime = |cost, ms| json!({"runtime": {"costTier": cost, "estimatedLatencyMs": ms}});
    let tools = [
        ("k1", "", build_runtime("premium", json!(1))),
        ("k3", "", build_runtime("unknown", json!(null))),
        ("k2", "", build_runtime("medium", json!(null))),
        ("k4", "", build_runtime("medium", json!(null))),
        ("k5", "", build_runtime("medium", json!(900))),
        ("k6", "", build_runtime("medium", json!(5))),
        ("k7", "", build_runtime("free", json!(null))),
    ];
    let catalog = build_catalog(&tools, json!({"skills": [{"name": "first", "tools": "k4"}]}));
    assert_eq!(catalog.search_names("k"), ["k7", "k6", "k5", "k4", "k2", "k3", "k1"]);
}

#[test]
fn read_only_tools_rank_first_only_for_informational_queries() {
    let read_only = json!({"safety": {"read_only": true, "idempotent": true}});
    let catalog =
        build_catalog(&[("one", "order", json!({})), ("two", "order", read_only)], json!({}));
    assert_eq!(catalog.search_names("show order"), ["two", "one"]);
    assert_eq!(catalog.search_names("cancel order"), ["one", "two"]);
}

#[test]
fn allowed_related_tool_is_added_and_over_quota_tool_ranks_last() {
    let tools = [
        ("refund", "refund", json!({"relatedTools": ["lookup", "secret", "absent", "refund"]})),
        ("lookup", "", json!({})),
        ("secret", "", json!({})),
    ];
    let mut catalog = build_catalog(&tools, json!({}));
    catalog.tool_access[2] = ToolAccess::Denied(ExclusionReason::Denied);
    assert_eq!(catalog.search_names("refund"), ["refund", "lookup"]);
    assert_eq!(catalog.rank_tools("refund", 2).selected[1].match_reason(), "related_tool");
    catalog.tool_access[0] = ToolAccess::OverQuota;
    assert_eq!(catalog.search_names("refund lookup"), ["lookup", "refund"]);
}

#[test]
fn skill_text_or_external_score_is_a_match_but_priority_is_not() {
    let tools = [("one", "", json!({})), ("two", "", json!({})), ("three", "", json!({}))];
    let skills = json!([
        {"name": "urgent", "priority": 90, "tools": ["one", "two"]},
        {"name": "returns", "tags": "money", "tools": "one"},
    ]);
    let mut catalog = build_catalog(&tools, json!({"skills": skills}));
    catalog.external_scores = vec![0.0, 0.0, 0.5];
    let chosen = catalog.rank_tools("money", 12).selected;
    let actual: Vec<_> = chosen
        .iter()
        .map(|ranked| (ranked.tool_index, ranked.match_reason(), ranked.skill_index))
        .collect();
    assert_eq!(actual, [(0, "skill_match", Some(1)), (2, "semantic_match", None)]);
}

#[test]
fn every_excluded_tool_has_a_reason() {
    let tools = [
        ("my_best", "order order", json!({})),
        ("my_next", "order", json!({})),
        ("my_old", "order", json!({"lifecycle": {"status": "retired"}})),
        ("my_risky", "order", json!({"safety": {"humanApprovalRequired": true}})),
        ("my_expert", "order", json!({"orchestration": {"requiredSkills": "theirs"}})),
        ("my_other", "", json!({})),
        ("their_own", "order", json!({})),
        ("my_denied", "order", json!({})),
    ];
    let skills = json!([{"name": "mine", "tools": "my_*"}, {"name": "theirs", "tools": "their_*"}]);
    let mut catalog = build_catalog(&tools, json!({"skills": skills, "agents": {"bot": "mine"}}));
    catalog.tool_access.pop();
    catalog.agents = Some(vec!["bot".into()]);
    let reasons: Vec<_> =
        catalog.rank_tools("order", 1).iter_excluded().map(|(_, reason)| reason).collect();
    use ExclusionReason::*;
    let expected = [BelowLimit, Retired, NoApproval, MissingSkill, NoMatch, NotAssigned, Denied];
    assert_eq!(reasons, expected);
    catalog.agents = Some(Vec::new());
    assert!(catalog.search_names("order").is_empty());
}
