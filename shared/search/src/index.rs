//! The search index: everything about a catalog that does not depend on the query or the caller.

use crate::bm25::{Corpus, CorpusBuilder, Query, Relevance};
use crate::text::{self, Analyzer, Compounds};
use crate::{fields, score};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use toolgate_config::search::{Search, Skill};
use toolgate_validate::Tool;
use toolgate_validate::spec::Status;

/// The weight of a keyword or label match, relative to the weights of its terms.
const ROUTING_WEIGHT: f32 = 2.0;
/// Added to the score of a tool, or subtracted if the tool is deprecated.
const LIFECYCLE_SCORE: f32 = 0.25;
/// Added for an informational query if a tool is read-only, and again if it is idempotent.
const SAFETY_BONUS: f32 = 0.25;

/// A search index over one catalog's tools and skills. Query it with [`Index::rank_tools`].
pub struct Index {
    pub(crate) settings: Search,
    pub(crate) tools: Vec<IndexedTool>,
    pub(crate) tool_corpus: Corpus,
    pub(crate) skill_corpus: Corpus,
    /// Maps the sorted terms of each semantic keyword, and each single term of a label, to the
    /// indexes of the tools that have it.
    tools_by_keyword: BTreeMap<Vec<String>, Vec<u32>>,
}

/// The ranking inputs of a tool, other than its text.
pub(crate) struct IndexedTool {
    /// The tool's `semanticWeight`.
    pub weight: f64,
    pub lifecycle_score: f32,
    pub safety_bonus: f32,
    pub is_retired: bool,
    pub needs_approval: bool,
    /// The rank by cost tier and then by latency. Tools that tie on both have the same rank.
    pub cost_rank: u32,
    /// The rank in the sort order of the names.
    pub name_rank: u32,
    /// The indexes of the skills that contain the tool.
    pub skills: Box<[usize]>,
    /// The indexes of the skills in the tool's `requiredSkills`.
    pub required_skills: Box<[usize]>,
    /// The indexes of the tools in the tool's `relatedTools`.
    pub related_tools: Box<[usize]>,
}

impl Index {
    /// Builds the index. Search inputs and results identify each tool by its index in `tools`.
    pub fn new(tools: &[&Tool], settings: &Search) -> Index {
        let mut analyzer = Analyzer::default();
        let mut tool_corpus = CorpusBuilder::default();
        let mut tools_by_keyword = BTreeMap::<_, Vec<u32>>::new();
        for (tool, tool_index) in tools.iter().zip(0..) {
            let input_schema = tool.input.schema.to_value();
            tool_corpus
                .add_document(&fields::collect_tool_fields(tool, &input_schema), &mut analyzer);
            let mut add_keyword =
                |terms| tools_by_keyword.entry(terms).or_default().push(tool_index);
            for label in fields::iter_labels(tool) {
                analyzer.visit_terms(label, |term| add_keyword(vec![term.to_owned()]));
            }
            for keyword in &tool.metadata.routing.semantic_keywords {
                add_keyword(collect_sorted_terms(keyword));
            }
        }
        let mut skill_corpus = CorpusBuilder::default();
        for skill in &settings.skills {
            skill_corpus.add_document(&fields::collect_skill_fields(skill), &mut analyzer);
        }
        Index {
            settings: settings.clone(),
            tools: build_indexed_tools(tools, &settings.skills),
            tool_corpus: tool_corpus.build(),
            skill_corpus: skill_corpus.build(),
            tools_by_keyword,
        }
    }

    /// Returns each tool's score for its keywords and labels. A keyword of several terms counts
    /// only if the query has all of them.
    pub(crate) fn compute_routing_scores(&self, query: &Query, relevance: &Relevance) -> Vec<f32> {
        let mut scores = vec![0.0; self.tools.len()];
        for first_term in query.term_counts.keys() {
            let keywords = self
                .tools_by_keyword
                .range(vec![first_term.clone()]..)
                .take_while(|(terms, _)| terms.first() == Some(first_term));
            for (terms, tool_indexes) in keywords {
                let weights = terms.iter().map(|term| relevance.term_weights.get(term.as_str()));
                let Some(total_weight) = weights.sum::<Option<f32>>() else { continue };
                for tool_index in tool_indexes {
                    if let Some(score) = scores.get_mut(*tool_index as usize) {
                        *score += ROUTING_WEIGHT * total_weight;
                    }
                }
            }
        }
        scores
    }
}

fn collect_sorted_terms(keyword: &str) -> Vec<String> {
    let mut terms = BTreeSet::new();
    text::visit_words(keyword, Compounds::Exclude, &mut |word| terms.extend(text::to_term(word)));
    terms.into_iter().collect()
}

fn build_indexed_tools(tools: &[&Tool], skills: &[Skill]) -> Vec<IndexedTool> {
    let indexes_by_name: HashMap<&str, usize> =
        tools.iter().map(|tool| &*tool.name).zip(0..).collect();
    let cost_ranks = compute_dense_ranks(tools.iter().map(|tool| {
        let runtime = &tool.metadata.runtime;
        let latency_ms = runtime.estimated_latency_ms.unwrap_or(u64::MAX);
        (score::rank_cost_tier(runtime.cost_tier.as_deref()), latency_ms)
    }));
    let name_ranks = compute_dense_ranks(tools.iter().map(|tool| &tool.name));
    let mut indexed_tools = Vec::with_capacity(tools.len());
    for ((tool, cost_rank), name_rank) in tools.iter().zip(cost_ranks).zip(name_ranks) {
        let metadata = &tool.metadata;
        let safety = &tool.safety;
        let required_skills = &metadata.orchestration.required_skills.0;
        let is_deprecated = metadata.lifecycle.status == Some(Status::Deprecated);
        indexed_tools.push(IndexedTool {
            weight: metadata.routing.semantic_weight.unwrap_or(1.0),
            lifecycle_score: if is_deprecated { -LIFECYCLE_SCORE } else { LIFECYCLE_SCORE },
            safety_bonus: SAFETY_BONUS
                * (f32::from(safety.is_read_only()) + f32::from(safety.is_idempotent())),
            is_retired: tool.is_retired(),
            needs_approval: safety.needs_confirmation,
            cost_rank,
            name_rank,
            skills: find_skill_indexes(skills, &|skill| skill.contains_tool(&tool.name)),
            required_skills: find_skill_indexes(skills, &|skill| {
                required_skills.contains(&skill.name)
            }),
            related_tools: metadata
                .related_tools
                .iter()
                .filter_map(|name| indexes_by_name.get(name.as_str()).copied())
                .collect(),
        });
    }
    indexed_tools
}

fn find_skill_indexes(skills: &[Skill], predicate: &dyn Fn(&Skill) -> bool) -> Box<[usize]> {
    skills
        .iter()
        .enumerate()
        .filter(|(_, skill)| predicate(skill))
        .map(|(index, _)| index)
        .collect()
}

/// Returns, for each key, the number of distinct keys that are smaller.
fn compute_dense_ranks<K: Ord>(keys: impl Iterator<Item = K> + Clone) -> Vec<u32> {
    let mut ranks_by_key = BTreeMap::new();
    for key in keys.clone() {
        ranks_by_key.insert(key, 0);
    }
    for (rank, index) in ranks_by_key.values_mut().zip(0..) {
        *rank = index;
    }
    keys.filter_map(|key| ranks_by_key.get(&key).copied()).collect()
}
