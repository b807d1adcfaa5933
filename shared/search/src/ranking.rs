//! Runs one search: excludes the tools that the caller cannot use, scores the rest, and selects the
//! best.

#[cfg(test)]
mod tests;

use crate::bm25::Query;
use crate::context::{ExclusionReason, SearchContext, ToolAccess};
use crate::index::{Index, IndexedTool};
use crate::score::{self, ScoreComponents};
use std::cmp::Ordering;

/// The tools in a selected tool's `relatedTools` get at least this fraction of its score.
const RELATED_SCORE_FACTOR: f64 = 0.5;

/// The result of one search.
pub struct Ranking {
    /// The selected tools, best first.
    pub selected: Vec<RankedTool>,
    /// By tool index. The elements of selected tools are meaningless.
    exclusion_reasons: Vec<ExclusionReason>,
}

impl Ranking {
    /// Returns the index of every tool that was not selected, with the reason.
    pub fn iter_excluded(&self) -> impl Iterator<Item = (usize, ExclusionReason)> {
        let reasons = self.exclusion_reasons.iter().copied().enumerate();
        reasons
            .filter(|(index, _)| self.selected.iter().all(|selected| selected.tool_index != *index))
    }
}

/// One tool in the results of a search.
#[derive(Clone, Debug)]
pub struct RankedTool {
    /// The tool's index in the slice that was passed to [`Index::new`].
    pub tool_index: usize,
    /// The total score. Higher is better.
    pub score: f64,
    /// The inputs of the tool's score.
    pub components: ScoreComponents,
    /// The index of the best-scoring skill that contains the tool.
    pub skill_index: Option<usize>,
    /// If `score` derives from another tool's `relatedTools`, the index of that tool.
    pub related_to: Option<usize>,
    /// The caller has exhausted its quota for the tool.
    pub is_over_quota: bool,
}

impl RankedTool {
    /// Returns the score rounded to three decimal places.
    pub fn rounded_score(&self) -> f64 {
        (self.score * 1000.0).round() / 1000.0
    }

    /// Returns the name, as shown in results, of the largest contribution to the score.
    pub fn match_reason(&self) -> &'static str {
        let skill_score = self.components.weighted_skill_relevance();
        let text_score = self.components.weighted_tool_relevance() + self.components.routing;
        if self.related_to.is_some() {
            "related_tool"
        } else if self.components.external > skill_score.max(text_score) * self.components.weight {
            "semantic_match"
        } else if skill_score > text_score {
            "skill_match"
        } else {
            "text_match"
        }
    }
}

impl Index {
    /// Returns the `limit` best tools for `query_text` among those that the caller can use.
    pub fn rank_tools(&self, query_text: &str, context: &SearchContext, limit: usize) -> Ranking {
        let is_assigned = |name| {
            context.agents.is_none_or(|agents| self.settings.is_skill_assigned(name, agents))
        };
        let is_skill_assigned: Vec<bool> =
            self.settings.skills.iter().map(|skill| is_assigned(&skill.name)).collect();
        let mut exclusion_reasons = Vec::with_capacity(self.tools.len());
        let mut is_eligible = Vec::with_capacity(self.tools.len());
        for (tool_index, tool) in self.tools.iter().enumerate() {
            let reason = self.find_exclusion_reason(tool_index, tool, context, &is_skill_assigned);
            let reason = reason.unwrap_or(ExclusionReason::NoMatch);
            exclusion_reasons.push(reason);
            is_eligible.push(reason == ExclusionReason::NoMatch);
        }

        let query = Query::new(query_text);
        let relevance = self.tool_corpus.score_query(&query, &is_eligible);
        let scorer = Scorer {
            index: self,
            context,
            routing_scores: self.compute_routing_scores(&query, &relevance),
            tool_scores: relevance.scores,
            skill_scores: self.skill_corpus.score_query(&query, &is_skill_assigned).scores,
            is_skill_assigned,
            is_informational: score::is_informational(query_text),
        };
        let mut selected = Vec::new();
        for (tool_index, reason) in exclusion_reasons.iter_mut().enumerate() {
            if *reason == ExclusionReason::NoMatch
                && let Some(candidate) = scorer.score_tool(tool_index)
                && candidate.components.is_match()
                && candidate.score > 0.0
            {
                *reason = ExclusionReason::BelowLimit;
                self.insert_candidate(candidate, &mut selected, limit);
            }
        }
        self.add_related_tools(&scorer, &is_eligible, &mut selected, limit);
        Ranking { selected, exclusion_reasons }
    }

    /// Returns why the caller cannot use the tool, whatever the query.
    #[inline]
    fn find_exclusion_reason(
        &self,
        tool_index: usize,
        tool: &IndexedTool,
        context: &SearchContext,
        is_skill_assigned: &[bool],
    ) -> Option<ExclusionReason> {
        if tool.is_retired {
            return Some(ExclusionReason::Retired);
        }
        match context.tool_access.get(tool_index) {
            None => return Some(ExclusionReason::Denied),
            Some(ToolAccess::Denied(reason)) => return Some(*reason),
            Some(ToolAccess::Allowed | ToolAccess::OverQuota) => {}
        }
        let is_assigned = |skill_index: &usize| is_skill_assigned.get(*skill_index) == Some(&true);
        let requires_assignment = context.agents.is_some() && !self.settings.agents.is_empty();
        if requires_assignment && !tool.skills.iter().any(is_assigned) {
            Some(ExclusionReason::NotAssigned)
        } else if !tool.required_skills.iter().all(is_assigned) {
            Some(ExclusionReason::MissingSkill)
        } else if tool.needs_approval && !context.can_approve {
            Some(ExclusionReason::NoApproval)
        } else {
            None
        }
    }

    /// Adds the eligible `relatedTools` of each selected tool, or raises their scores.
    fn add_related_tools(
        &self,
        scorer: &Scorer,
        is_eligible: &[bool],
        selected: &mut Vec<RankedTool>,
        limit: usize,
    ) {
        for parent in selected.clone() {
            let Some(parent_tool) = self.tools.get(parent.tool_index) else { continue };
            let score = parent.score * RELATED_SCORE_FACTOR;
            for &tool_index in &parent_tool.related_tools {
                if is_eligible.get(tool_index) == Some(&true)
                    && selected
                        .iter()
                        .all(|other| other.tool_index != tool_index || other.score < score)
                    && let Some(related) = scorer.score_tool(tool_index)
                {
                    selected.retain(|other| other.tool_index != tool_index);
                    let candidate =
                        RankedTool { score, related_to: Some(parent.tool_index), ..related };
                    self.insert_candidate(candidate, selected, limit);
                }
            }
        }
    }

    /// Inserts `candidate` into the sorted list `selected`, and keeps the best `limit` elements.
    /// Most candidates rank below the last element, and cost only one comparison.
    #[inline]
    fn insert_candidate(
        &self,
        candidate: RankedTool,
        selected: &mut Vec<RankedTool>,
        limit: usize,
    ) {
        let ranks_higher = |other: &RankedTool| self.compare_candidates(other, &candidate).is_lt();
        if selected.len() < limit || !selected.last().is_none_or(ranks_higher) {
            selected.insert(selected.partition_point(ranks_higher), candidate);
            selected.truncate(limit);
        }
    }

    /// Orders the better candidate first: by quota, then score, cost, skill and name.
    #[inline]
    fn compare_candidates(&self, left: &RankedTool, right: &RankedTool) -> Ordering {
        let get_tie_break_key = |candidate: &RankedTool| {
            let tool = self.tools.get(candidate.tool_index)?;
            Some((tool.cost_rank, candidate.skill_index.unwrap_or(usize::MAX), tool.name_rank))
        };
        left.is_over_quota
            .cmp(&right.is_over_quota)
            .then(right.score.total_cmp(&left.score))
            .then_with(|| get_tie_break_key(left).cmp(&get_tie_break_key(right)))
    }
}

/// Computes the scores of tools for one query and one caller.
struct Scorer<'a> {
    index: &'a Index,
    context: &'a SearchContext<'a>,
    is_skill_assigned: Vec<bool>,
    tool_scores: Vec<f32>,
    routing_scores: Vec<f32>,
    skill_scores: Vec<f32>,
    is_informational: bool,
}

impl Scorer<'_> {
    /// Scores one tool, using whichever of its assigned skills gives the best result.
    #[inline]
    fn score_tool(&self, tool_index: usize) -> Option<RankedTool> {
        let tool = self.index.tools.get(tool_index)?;
        let mut best = ScoreComponents {
            tool: f64::from(*self.tool_scores.get(tool_index)?),
            routing: f64::from(*self.routing_scores.get(tool_index)?),
            weight: tool.weight,
            external: self.context.external_scores.get(tool_index).copied().unwrap_or(0.0),
            lifecycle: tool.lifecycle_score.into(),
            bonus: if self.is_informational { tool.safety_bonus.into() } else { 0.0 },
            ..ScoreComponents::default()
        };
        let mut best_skill_index = None;
        for &skill_index in &tool.skills {
            if self.is_skill_assigned.get(skill_index) != Some(&true) {
                continue;
            }
            let with_skill = ScoreComponents {
                skill: f64::from(*self.skill_scores.get(skill_index)?),
                priority: self.index.settings.skills.get(skill_index)?.priority.into(),
                ..best
            };
            let get_sort_key = |parts: &ScoreComponents| (parts.is_match(), parts.compute_score());
            if best_skill_index.is_none() || get_sort_key(&with_skill) > get_sort_key(&best) {
                best_skill_index = Some(skill_index);
                best = with_skill;
            }
        }
        Some(RankedTool {
            tool_index,
            score: best.compute_score(),
            components: best,
            skill_index: best_skill_index,
            related_to: None,
            is_over_quota: self.context.tool_access.get(tool_index) == Some(&ToolAccess::OverQuota),
        })
    }
}
