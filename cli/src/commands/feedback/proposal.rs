//! Proposes the keywords and weights that would have improved the logged searches.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use serde_json::{Map, Value, json};
use toolgate_search::iter_content_words;
use toolgate_validate::Tool;

use super::{catalog::Catalog, history::History};

/// The maximum number of phrases added to one tool per run. The most recent are kept.
const MAX_PHRASES: usize = 100;
const MAX_PHRASE_WORDS: usize = 40;
/// The relative weight change per unit of `ln(1 + successes) - ln(1 + failures)`.
const WEIGHT_STEP: f64 = 0.1;
/// Repeated feedback never lowers a weight below this value.
const MIN_WEIGHT: f64 = 0.5;
/// Repeated feedback never raises a weight above this value.
const MAX_WEIGHT: f64 = 2.0;

/// The indexes of the searches that led to one tool, by the result of the call.
#[derive(Default)]
struct SearchResults {
    succeeded: BTreeSet<usize>,
    failed: BTreeSet<usize>,
}

/// Returns a JSON merge patch for each tool that needs one, keyed by `endpointId` or name.
///
/// The patches replace the previous run's overlay, so they repeat the keywords and weights that the
/// catalog already has.
pub fn build_patches(
    history: &History,
    catalog: &Catalog,
    min_searches: usize,
) -> Map<String, Value> {
    let mut results_by_tool = BTreeMap::<&str, SearchResults>::new();
    for call in &history.calls {
        let Some(tool) = catalog.find_tool(&call.key) else { continue };
        let results = results_by_tool.entry(&tool.name).or_default();
        match (call.outcome.as_str(), call.accepted) {
            (_, Some(false)) | ("tool_error" | "backend_error", _) => {
                results.failed.extend(call.search_index)
            }
            ("ok", _) => results.succeeded.extend(call.search_index),
            // A denial, an exhausted quota or an invalid argument says nothing about relevance.
            _ => {}
        }
    }
    let mut patches = Map::new();
    for (key, tool) in catalog.list_tools_by_key() {
        let results = results_by_tool.remove(tool.name.as_str()).unwrap_or_default();
        let queries = results
            .succeeded
            .iter()
            .filter_map(|&index| history.searches.get(index)?.query.as_deref());
        let mut routing = Map::new();
        if let Some(keywords) = propose_keywords(tool, queries, min_searches) {
            routing.insert("semanticKeywords".into(), keywords.into());
        }
        if let Some(weight) = propose_weight(tool, &results) {
            routing.insert("semanticWeight".into(), weight.into());
        }
        if !routing.is_empty() {
            patches.insert(key.into(), json!({"toolMetadata": {"routing": routing}}));
        }
    }
    patches
}

/// Returns the tool's existing keywords, since a merge patch replaces the list, followed by phrases
/// from `queries`. Returns `None` if the only keyword is the domain, which an import adds anyway.
fn propose_keywords<'a>(
    tool: &Tool,
    queries: impl Iterator<Item = &'a str>,
    min_searches: usize,
) -> Option<Vec<String>> {
    let phrases: Vec<Vec<String>> = queries.map(extract_topic_words).collect();
    let mut search_counts = HashMap::<&String, usize>::new();
    for word in phrases.iter().flat_map(BTreeSet::from_iter) {
        *search_counts.entry(word).or_default() += 1;
    }
    let routing = &tool.metadata.routing;
    let existing = &routing.semantic_keywords;
    let mut seen: HashSet<String> = existing.iter().map(|keyword| keyword.to_lowercase()).collect();
    let new_phrases = phrases
        .iter()
        .rev()
        .map(|words| {
            let frequent_words =
                words.iter().filter(|word| search_counts.get(word) >= Some(&min_searches));
            frequent_words.map(String::as_str).collect::<Vec<_>>().join(" ")
        })
        .filter(|phrase| !phrase.is_empty() && seen.insert(phrase.clone()))
        .take(MAX_PHRASES);
    let keywords: Vec<String> = existing.iter().cloned().chain(new_phrases).collect();
    if keywords.iter().all(|keyword| Some(keyword) == routing.domain.as_ref()) {
        return None;
    }
    Some(keywords)
}

/// Returns the words of `query` without stop words, email addresses, URLs and numbers.
fn extract_topic_words(query: &str) -> Vec<String> {
    query
        .split_whitespace()
        .filter(|token| !token.contains('@') && !token.contains("://"))
        .flat_map(iter_content_words)
        .filter(|word| !word.contains(char::is_numeric))
        .take(MAX_PHRASE_WORDS)
        .map(str::to_lowercase)
        .collect()
}

/// Returns the tool's new weight, or `None` if it stays at the default of 1.
fn propose_weight(tool: &Tool, results: &SearchResults) -> Option<f64> {
    let old_weight = tool.metadata.routing.semantic_weight.unwrap_or(1.0);
    let success_count = results.succeeded.len();
    let failure_count = results.failed.difference(&results.succeeded).count();
    let new_weight = if success_count == failure_count {
        old_weight
    } else {
        let balance = (success_count as f64).ln_1p() - (failure_count as f64).ln_1p();
        let rounded = (old_weight * (1.0 + WEIGHT_STEP * balance) * 100.0).round() / 100.0;
        rounded.max(MIN_WEIGHT.min(old_weight)).min(MAX_WEIGHT.max(old_weight))
    };
    if old_weight == 1.0 && new_weight == 1.0 { None } else { Some(new_weight) }
}

#[cfg(test)]
mod tests {
    #[test]
    fn topic_words_exclude_addresses_and_numbers() {
        let query =
            "Refund the order o-1042 of ann@example.com, see https://shop.example/x: Kärcher";
        assert_eq!(super::extract_topic_words(query), ["refund", "order", "see", "kärcher"]);
    }
}
