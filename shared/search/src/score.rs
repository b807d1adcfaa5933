//! The formula that combines the components of a tool's score.

use crate::text::{self, Compounds};

const TOOL_RELEVANCE_WEIGHT: f64 = 1.5;
const SKILL_RELEVANCE_WEIGHT: f64 = 0.75;
const MIN_SEMANTIC_WEIGHT: f64 = 0.1;

const READ_INTENT_WORDS: [&str; 15] = [
    "describe", "explain", "fetch", "find", "get", "how", "list", "lookup", "read", "search",
    "show", "what", "when", "where", "who",
];
const WRITE_INTENT_WORDS: [&str; 13] = [
    "add", "approve", "cancel", "change", "create", "delete", "modify", "record", "remove", "send",
    "submit", "update", "write",
];

/// The inputs of one tool's score for one query.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct ScoreComponents {
    /// The BM25 relevance of the best-scoring skill that contains the tool.
    pub skill: f64,
    /// The BM25 relevance of the tool's name, descriptions and arguments.
    pub tool: f64,
    /// Twice the relevance of the tool's labels and semantic keywords.
    pub routing: f64,
    /// The `priority` of the best-scoring skill.
    pub priority: f64,
    /// The tool's `semanticWeight`, which multiplies the four components above.
    pub weight: f64,
    /// The score from an external semantic search.
    pub external: f64,
    /// Negative for a deprecated tool, and positive otherwise.
    pub lifecycle: f64,
    /// A bonus for a read-only or idempotent tool, if the query asks for information.
    pub bonus: f64,
}

impl ScoreComponents {
    /// Returns true if the query matches. `priority`, `lifecycle` and `bonus` alone are no match.
    pub(crate) fn is_match(&self) -> bool {
        self.skill + self.tool + self.routing + self.external.max(0.0) > 0.0
    }

    pub(crate) fn compute_score(&self) -> f64 {
        let skill_score = self.weighted_skill_relevance() + self.priority.max(0.0) / 10.0;
        let base_score = skill_score + self.weighted_tool_relevance() + self.routing;
        base_score * self.weight.max(MIN_SEMANTIC_WEIGHT)
            + self.external.max(0.0)
            + self.lifecycle
            + self.bonus
    }

    pub(crate) fn weighted_skill_relevance(&self) -> f64 {
        SKILL_RELEVANCE_WEIGHT * self.skill
    }

    pub(crate) fn weighted_tool_relevance(&self) -> f64 {
        TOOL_RELEVANCE_WEIGHT * self.tool
    }
}

/// Returns false only if `query` has a word that implies a write and none that implies a read.
pub(crate) fn is_informational(query: &str) -> bool {
    let mut has_read_intent = false;
    let mut has_write_intent = false;
    text::visit_words(query, Compounds::Exclude, &mut |word| {
        has_read_intent |= READ_INTENT_WORDS.contains(&word);
        has_write_intent |= WRITE_INTENT_WORDS.contains(&word);
    });
    has_read_intent || !has_write_intent
}

/// Orders the values of `costTier`, cheapest first. An unset or unknown tier ranks as `medium`.
pub(crate) fn rank_cost_tier(tier: Option<&str>) -> u8 {
    match tier.map(str::to_ascii_lowercase).as_deref() {
        Some("free" | "none" | "low") => 0,
        Some("high") => 2,
        Some("premium" | "expensive") => 3,
        _ => 1,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// An active, read-only, idempotent tool that does not match.
    const BASE: ScoreComponents = ScoreComponents {
        skill: 0.0,
        tool: 0.0,
        routing: 0.0,
        priority: 0.0,
        weight: 1.0,
        external: 0.0,
        lifecycle: 0.25,
        bonus: 0.5,
    };

    fn assert_score(components: ScoreComponents, expected: f64) {
        let actual = components.compute_score();
        assert!((actual - expected).abs() < 1e-9, "expected {expected}, got {actual}");
    }

    #[test]
    fn formula_gives_the_reference_scores() {
        assert_score(
            ScoreComponents {
                skill: 1.0,
                tool: 2.0,
                routing: 2.0,
                priority: 3.0,
                weight: 1.5,
                external: 0.8,
                ..BASE
            },
            10.625,
        );
        assert_score(
            ScoreComponents {
                skill: 2.0,
                tool: 1.0,
                routing: 4.0,
                priority: 5.0,
                weight: 2.0,
                external: 0.3,
                ..BASE
            },
            16.05,
        );
    }

    #[test]
    fn negative_inputs_are_clamped() {
        assert_score(
            ScoreComponents { tool: 2.0, priority: -9.0, weight: -1.0, external: -4.0, ..BASE },
            1.05,
        );
    }

    #[test]
    fn priority_alone_is_no_match() {
        assert!(!ScoreComponents { priority: 9.0, ..BASE }.is_match());
    }

    #[test]
    fn query_is_informational_unless_it_has_only_write_intent() {
        let queries = ["How do I cancel it?", "open orders", "Cancel it", "cancel_order"];
        assert_eq!(queries.map(is_informational), [true, true, false, false]);
    }
}
