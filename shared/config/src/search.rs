//! The `search` section.

use crate::access::{Access, ClaimSource, Dimension};
use schemars::JsonSchema;
use serde::Deserialize;
use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use toolgate_validate::{DiagnosticPath, OneOrMany, Tool, find_closest_match};

/// The name of the built-in tool that searches the catalog, with `search.progressive`.
pub const SEARCH_TOOL: &str = "search_tools";
/// The name of the built-in tool that calls a tool from the search results.
pub const CALL_TOOL: &str = "call_tool";
/// The allowed range for the number of results of one search.
pub const RESULT_LIMIT_RANGE: RangeInclusive<usize> = 3..=12;
/// The key of `agents` that matches every caller.
pub const WILDCARD_AGENT: &str = "*";

/// How agents find tools in a large catalog.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct Search {
    /// List only `search_tools`, `call_tool` and the pinned tools.
    pub progressive: bool,
    /// Tools that are listed even with `progressive`.
    pub pinned: OneOrMany,
    /// The number of results if the client sets no limit: 3 to 12.
    pub limit: usize,
    /// Groups of tools, with text that a query can match. In a tie, the earlier skill ranks first.
    pub skills: Vec<Skill>,
    /// The skills assigned to each agent, or to all with `*`. If set, a search covers only the
    /// caller's skills.
    pub agents: BTreeMap<String, OneOrMany>,
    /// The claims that identify the caller's agent. Defaults to `client_id`, `cid` and `azp`.
    pub agent_claim: OneOrMany,
}

/// A named group of tools, with text that a query can match.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct Skill {
    /// A unique name.
    pub name: String,
    /// What the skill is for.
    pub description: String,
    /// Text that a search returns together with the skill's tools.
    pub instructions: String,
    /// Further terms that a query can match.
    pub tags: OneOrMany,
    /// Categories that a query can match.
    pub categories: OneOrMany,
    /// One tenth of this value is added to the score of each of the skill's matching tools.
    pub priority: i32,
    /// Tool names. A trailing `*` matches any suffix.
    pub tools: OneOrMany,
}

impl Default for Search {
    fn default() -> Self {
        Search {
            progressive: false,
            pinned: OneOrMany::default(),
            limit: *RESULT_LIMIT_RANGE.end(),
            skills: Vec::new(),
            agents: BTreeMap::new(),
            agent_claim: OneOrMany(["client_id", "cid", "azp"].map(String::from).into()),
        }
    }
}

impl Skill {
    /// Returns true if an element of `tools` matches `tool_name`.
    pub fn contains_tool(&self, tool_name: &str) -> bool {
        self.tools.0.iter().any(|pattern| matches_pattern(pattern, tool_name))
    }
}

fn matches_pattern(pattern: &str, name: &str) -> bool {
    match pattern.strip_suffix('*') {
        Some(prefix) => name.starts_with(prefix),
        None => name == pattern,
    }
}

impl Search {
    /// Returns the claims that name the caller's agent.
    pub fn get_agent_dimension(&self, access: &Access) -> Dimension {
        let names = self.agent_claim.0.iter();
        Dimension { claims: names.map(|name| ClaimSource::new(name, &access.settings)).collect() }
    }

    /// Returns true if `skill` is assigned to one of the caller's `agents` or to `*`. Without any
    /// configured `agents`, every skill is assigned.
    pub fn is_skill_assigned(&self, skill: &str, agents: &[String]) -> bool {
        if self.agents.is_empty() {
            return true;
        }
        agents
            .iter()
            .map(String::as_str)
            .chain([WILDCARD_AGENT])
            .filter_map(|agent| self.agents.get(agent))
            .any(|skills| skills.0.iter().any(|name| name == skill))
    }

    /// Checks the section, whose path is `path`, against the profile's `tools`.
    pub(crate) fn check_settings(&self, tools: &[&Tool], path: &DiagnosticPath) {
        if !RESULT_LIMIT_RANGE.contains(&self.limit) {
            let (min, max) = RESULT_LIMIT_RANGE.into_inner();
            path.join_key("limit").report_error(
                format_args!(
                    "`limit` is out of range: {} is not between {min} and {max}",
                    self.limit
                ),
                format_args!("write {min} to {max}"),
            );
        }
        let served_names: Vec<&str> =
            tools.iter().filter(|tool| tool.is_served()).map(|tool| &*tool.name).collect();
        for (index, name) in self.pinned.0.iter().enumerate() {
            check_reference(
                "served tool",
                name,
                &served_names,
                &path.join_key("pinned").join_index(index),
            );
        }
        if !self.progressive && !self.pinned.0.is_empty() {
            path.join_key("pinned")
                .report_notice("`pinned` does nothing", "set `progressive: true`");
        }
        let tool_names: Vec<&str> = tools.iter().map(|tool| &*tool.name).collect();
        self.check_skills(&tool_names, path);
    }

    fn collect_skill_names(&self) -> Vec<&str> {
        self.skills.iter().map(|skill| &*skill.name).collect()
    }

    fn check_skills(&self, tool_names: &[&str], path: &DiagnosticPath) {
        let skill_names = self.collect_skill_names();
        let skills_path = path.join_key("skills");
        for (index, skill) in self.skills.iter().enumerate() {
            let path = skills_path.join_index(index);
            if skill.name.is_empty()
                || skill_names.iter().take(index).any(|name| *name == skill.name)
            {
                path.report_error(
                    "the skill's name is missing or not unique",
                    "give each skill a different `name`",
                );
            }
            for pattern in &skill.tools.0 {
                if !pattern.ends_with('*') {
                    check_reference("tool", pattern, tool_names, &path.join_key("tools"));
                } else if !tool_names.iter().any(|name| matches_pattern(pattern, name)) {
                    path.join_key("tools").report_notice(
                        format_args!("`{pattern}` matches no tool"),
                        "correct or remove it",
                    );
                }
            }
        }
        for (agent, skills) in &self.agents {
            for skill in &skills.0 {
                check_reference(
                    "skill",
                    skill,
                    &skill_names,
                    &path.join_key("agents").join_key(agent),
                );
            }
        }
    }

    /// Checks a tool's name and orchestration hints against this section. A hint is checked only if
    /// the section declares any skills or agents, because another system may define them.
    pub(crate) fn check_tool(&self, tool: &Tool, tool_path: &DiagnosticPath) {
        if self.progressive && [SEARCH_TOOL, CALL_TOOL].contains(&&*tool.name) {
            tool_path
                .join_key("name")
                .report_error("`search.progressive` reserves this name", "rename the tool");
        }
        let hints = &tool.metadata.orchestration;
        let hints_path = tool_path.join_keys(&["toolMetadata", "orchestration"]);
        if !self.skills.is_empty() {
            for skill in &hints.required_skills.0 {
                check_reference(
                    "skill",
                    skill,
                    &self.collect_skill_names(),
                    &hints_path.join_key("requiredSkills"),
                );
            }
        }
        if let Some(agent) = &hints.preferred_agent_id
            && !self.agents.is_empty()
        {
            let path = hints_path.join_key("preferredAgentId");
            let agent_names: Vec<&str> = self.agents.keys().map(String::as_str).collect();
            check_reference("agent", agent, &agent_names, &path);
            for skill in &hints.required_skills.0 {
                if !self.is_skill_assigned(skill, std::slice::from_ref(agent)) {
                    path.report_error(
                        format_args!("agent `{agent}` lacks the required skill `{skill}`"),
                        "assign it in `search.agents`",
                    );
                }
            }
        }
    }
}

/// Reports an error unless `name` is one of `declared_names`. `kind` says what the names refer to.
fn check_reference(kind: &str, name: &str, declared_names: &[&str], path: &DiagnosticPath) {
    if declared_names.contains(&name) {
        return;
    }
    let message = format_args!("no {kind} is named `{name}`");
    match find_closest_match(name, declared_names.iter().copied()) {
        Some(suggestion) => path.report_error(message, format_args!("write `{suggestion}`")),
        None => path.report_error(message, "declare or remove it"),
    }
}
