//! Formats a ranking as JSON or as text.

use std::{
    collections::BTreeMap,
    io::{self, Write},
};

use serde_json::{Value, json};
use toolgate_config::{Config, Profile};
use toolgate_import::escape_invisible;
use toolgate_search::{ExclusionReason, RankedTool, Ranking, ScoreComponents};
use toolgate_validate::Tool;

use super::placement::{self, Placements};

/// The number of hidden tools that the text output names for each reason, unless `--all` is set.
const MAX_PRINTED_HIDDEN_TOOLS: usize = 8;

/// The context needed to print rankings.
pub struct Report<'a> {
    pub config: &'a Config,
    pub profile: &'a Profile,
    /// The indexed tools. A ranking refers to them by index.
    pub tools: &'a [&'a Tool],
    pub placements: &'a Placements,
    /// Whether to list every hidden tool (`--all`).
    pub show_all: bool,
}

/// Returns the named components of a score, rounded to four decimals.
fn list_score_parts(parts: &ScoreComponents) -> [(&'static str, f64); 8] {
    let ScoreComponents { skill, tool, routing, priority, weight, external, lifecycle, bonus } =
        *parts;
    let named_parts = [
        ("skill", skill),
        ("tool", tool),
        ("routing", routing),
        ("priority", priority),
        ("weight", weight),
        ("external", external),
        ("lifecycle", lifecycle),
        ("bonus", bonus),
    ];
    named_parts.map(|(name, value)| (name, (value * 1e4).round() / 1e4))
}

fn remove_nulls(mut object: Value) -> Value {
    if let Value::Object(members) = &mut object {
        members.retain(|_, value| !value.is_null());
    }
    object
}

impl Report<'_> {
    /// Returns the `--json` output for one query.
    pub fn to_json(&self, query: &str, ranking: &Ranking) -> Value {
        let hidden = self
            .iter_hidden(ranking)
            .filter(|(_, reason)| self.show_all || *reason != ExclusionReason::NoMatch);
        let hidden = hidden.map(|(tool, reason)| {
            remove_nulls(json!({
                "name": tool.name,
                "reason": reason.as_str(),
                "tier": tool.safety.tier.map(|tier| tier.as_str()),
                "destructive": tool.safety.is_destructive().then_some(true),
                "approvalRequired": tool.safety.approval_required.then_some(true),
            }))
        });
        json!({
            "query": query,
            "tools": Value::from_iter(self.iter_chosen(ranking).map(|(choice, tool)| self.choice_to_json(choice, tool))),
            "hidden": Value::from_iter(hidden),
            "configDigest": self.config.digest,
        })
    }

    fn choice_to_json(&self, choice: &RankedTool, tool: &Tool) -> Value {
        let metadata: Value = serde_json::from_str(&tool.metadata_text).unwrap_or_default();
        let schema = placement::get_input_schema(tool);
        remove_nulls(json!({
            "name": tool.name,
            "score": choice.rounded_score(),
            "reason": choice.match_reason(),
            "parts": Value::from_iter(list_score_parts(&choice.components)),
            "skill": self.get_skill_name(choice),
            "relatedTo": self.get_related_tool_name(choice),
            "endpointId": tool.endpoint_id,
            "placement": placement::get_placement_name(tool.placement),
            "runner": self.placements.get_runner_id(tool),
            "schemaDigest": placement::compute_schema_digest(&schema),
            "description": tool.description,
            "inputSchema": schema,
            "ui": metadata.get("ui"),
            "orchestration": metadata.get("orchestration"),
        }))
    }

    /// Writes the chosen tools with their scores, then the hidden tools grouped by reason.
    pub fn write_text(
        &self,
        query: &str,
        ranking: &Ranking,
        out: &mut impl Write,
    ) -> io::Result<()> {
        writeln!(out, "{}", escape_invisible(query))?;
        let width = self.iter_chosen(ranking).map(|(_, tool)| tool.name.len()).max().unwrap_or(0);
        for (choice, tool) in self.iter_chosen(ranking) {
            let name = &tool.name;
            let placement = placement::get_placement_name(tool.placement);
            let score = choice.rounded_score();
            let reason = choice.match_reason();
            let details = self.format_details(choice, tool);
            writeln!(out, "{score:>8.3}  {name:<width$}  {placement}  {reason}: {details}")?;
        }
        if ranking.selected.is_empty() {
            writeln!(out, "  no tool is chosen")?;
        }
        let mut by_reason = BTreeMap::<_, Vec<&str>>::new();
        for (tool, reason) in self.iter_hidden(ranking) {
            by_reason.entry(reason.as_str()).or_default().push(&tool.name);
        }
        for (reason, mut names) in by_reason {
            let mut suffix = String::new();
            if !self.show_all && names.len() > MAX_PRINTED_HIDDEN_TOOLS {
                suffix = format!(" and {} more", names.len() - MAX_PRINTED_HIDDEN_TOOLS);
                names.truncate(MAX_PRINTED_HIDDEN_TOOLS);
            }
            writeln!(out, "  hidden, {reason}: {}{suffix}", names.join(", "))?;
        }
        Ok(())
    }

    /// Lists the score components that have an effect, and the tool's skill, relation and runner.
    fn format_details(&self, choice: &RankedTool, tool: &Tool) -> String {
        let mut details = Vec::new();
        for (name, value) in list_score_parts(&choice.components) {
            let neutral_value = if name == "weight" { 1.0 } else { 0.0 };
            if value != neutral_value {
                details.push(format!("{name} {value:.2}"));
            }
        }
        if let Some(skill) = self.get_skill_name(choice) {
            details.push(format!("in skill {skill}"));
        }
        if let Some(related_tool) = self.get_related_tool_name(choice) {
            details.push(format!("related to {related_tool}"));
        }
        if let Some(runner) = self.placements.get_runner_id(tool) {
            details.push(format!("on runner {runner}"));
        }
        details.join(", ")
    }

    fn iter_chosen<'a>(
        &self,
        ranking: &'a Ranking,
    ) -> impl Iterator<Item = (&'a RankedTool, &Tool)> {
        ranking
            .selected
            .iter()
            .filter_map(|choice| Some((choice, *self.tools.get(choice.tool_index)?)))
    }

    fn iter_hidden(&self, ranking: &Ranking) -> impl Iterator<Item = (&Tool, ExclusionReason)> {
        ranking.iter_excluded().filter_map(|(tool, reason)| Some((*self.tools.get(tool)?, reason)))
    }

    fn get_skill_name(&self, choice: &RankedTool) -> Option<&str> {
        Some(&self.profile.search.skills.get(choice.skill_index?)?.name)
    }

    fn get_related_tool_name(&self, choice: &RankedTool) -> Option<&str> {
        Some(&self.tools.get(choice.related_to?)?.name)
    }
}
