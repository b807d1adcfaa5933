//! BM25 over documents with weighted fields.
//!
//! Scores are normalized to approximate a count of matching terms: a term that occurs once, in a
//! single document of average length, scores 1.

use crate::text::{self, Analyzer, Compounds};
use std::collections::{BTreeMap, HashMap};
use std::ops::Bound;

/// BM25's term frequency saturation parameter.
const K1: f32 = 1.5;
/// BM25's length normalization parameter.
const B: f32 = 0.75;
/// The weight of a prefix match, such as between `crypto` and `cryptocurrency`.
const PREFIX_MATCH_WEIGHT: f32 = 0.5;
const MIN_PREFIX_CHARS: usize = 4;
/// The most prefix matches that are scored for one query term.
const MAX_PREFIX_MATCHES: usize = 32;

/// One text of a document.
pub struct Field<'a> {
    /// How much each term of `text` adds to the term frequency and to the document's length.
    pub weight: f32,
    pub text: &'a str,
}

/// The occurrences of one term in one document.
struct Posting {
    document: u32,
    /// The weighted term frequency. [`CorpusBuilder::build`] saturates and normalizes it.
    frequency: f32,
}

/// A tokenized query.
pub struct Query {
    pub term_counts: BTreeMap<String, u32>,
}

impl Query {
    pub fn new(text: &str) -> Query {
        let mut term_counts = BTreeMap::new();
        text::visit_words(text, Compounds::Include, &mut |word| {
            if let Some(term) = text::to_term(word) {
                *term_counts.entry(term).or_default() += 1;
            }
        });
        Query { term_counts }
    }
}

#[derive(Default)]
pub struct CorpusBuilder {
    postings_by_term: HashMap<String, Vec<Posting>>,
    document_lengths: Vec<f32>,
}

impl CorpusBuilder {
    /// Adds a document. Documents are numbered from 0 in the order in which they are added.
    pub fn add_document(&mut self, fields: &[Field], analyzer: &mut Analyzer) {
        let document = self.document_lengths.len() as u32;
        let mut length = 0.0;
        for field in fields {
            analyzer.visit_terms(field.text, |term| {
                length += field.weight;
                self.add_occurrence(term, Posting { document, frequency: field.weight });
            });
        }
        self.document_lengths.push(length);
    }

    fn add_occurrence(&mut self, term: &str, posting: Posting) {
        // `entry` would allocate the key for every occurrence.
        let Some(postings) = self.postings_by_term.get_mut(term) else {
            self.postings_by_term.insert(term.into(), vec![posting]);
            return;
        };
        match postings.last_mut() {
            Some(last) if last.document == posting.document => last.frequency += posting.frequency,
            _ => postings.push(posting),
        }
    }

    pub fn build(mut self) -> Corpus {
        let lengths = &self.document_lengths;
        let average_length = lengths.iter().sum::<f32>() / lengths.len() as f32;
        for Posting { document, frequency } in self.postings_by_term.values_mut().flatten() {
            let length = lengths.get(*document as usize).unwrap_or(&average_length);
            *frequency = *frequency * (K1 + 1.0)
                / (*frequency + K1 * (1.0 - B + B * length / average_length));
        }
        let entries = self.postings_by_term.into_iter();
        Corpus {
            postings_by_term: entries.map(|(term, postings)| (term, postings.into())).collect(),
        }
    }
}

/// An inverted index.
pub struct Corpus {
    postings_by_term: BTreeMap<String, Box<[Posting]>>,
}

/// The result of scoring one query against a [`Corpus`].
pub struct Relevance<'a> {
    /// The score of each document.
    pub scores: Vec<f32>,
    /// The normalized inverse document frequency, from 0 to 1, of each query term in the corpus.
    pub term_weights: BTreeMap<&'a str, f32>,
}

#[derive(Clone, Copy)]
struct Accumulator {
    score: f32,
    /// The last query term that matched the document, so that each term is counted only once.
    last_term_index: usize,
}

impl Corpus {
    /// Scores every document for `query`.
    ///
    /// Document frequencies count only the documents for which `is_visible` is true, so a caller
    /// cannot infer the terms of other documents from the scores.
    pub fn score_query<'a>(&self, query: &'a Query, is_visible: &[bool]) -> Relevance<'a> {
        let visible_count = is_visible.iter().filter(|visible| **visible).count().max(1) as f32;
        let compute_idf =
            |document_count: f32| ((visible_count + 1.0) / (document_count + 0.5)).ln();
        let compute_term_weight = |postings: &[Posting]| {
            let document_count = postings
                .iter()
                .filter(|posting| is_visible.get(posting.document as usize) == Some(&true))
                .count();
            let ratio = compute_idf(document_count.max(1) as f32) / compute_idf(1.0);
            // Queries are sentences with many common words, so the exponent 1.5 favors rare terms
            // more than standard BM25 does.
            ratio * ratio.sqrt()
        };
        let mut accumulators =
            vec![Accumulator { score: 0.0, last_term_index: usize::MAX }; is_visible.len()];
        let mut term_weights = BTreeMap::new();
        for (term_index, (term, count)) in query.term_counts.iter().enumerate() {
            let mut add_postings = |postings: &[Posting], weight: f32| {
                let weight = weight * (1.0 + (*count as f32).ln());
                for posting in postings {
                    if let Some(accumulator) = accumulators.get_mut(posting.document as usize)
                        && accumulator.last_term_index != term_index
                    {
                        accumulator.score += weight * posting.frequency;
                        accumulator.last_term_index = term_index;
                    }
                }
            };
            let mut exact_weight = 1.0;
            if let Some(postings) = self.postings_by_term.get(term) {
                exact_weight = compute_term_weight(postings);
                add_postings(postings, exact_weight);
                term_weights.insert(term.as_str(), exact_weight);
            }
            for postings in self.find_prefix_matches(term) {
                let weight = compute_term_weight(postings).min(exact_weight);
                add_postings(postings, PREFIX_MATCH_WEIGHT * weight);
            }
        }
        let scores = accumulators.into_iter().map(|accumulator| accumulator.score).collect();
        Relevance { scores, term_weights }
    }

    /// Returns the postings of the terms that are a prefix of `term`, then of those that `term` is
    /// a prefix of. Short terms and terms with digits have no prefix matches.
    fn find_prefix_matches(&self, term: &str) -> impl Iterator<Item = &[Posting]> {
        let shorter_terms = term
            .char_indices()
            .skip(MIN_PREFIX_CHARS)
            .filter_map(move |(end, _)| self.postings_by_term.get(term.get(..end)?));
        let longer_terms = self
            .postings_by_term
            .range::<str, _>((Bound::Excluded(term), Bound::Unbounded))
            .take_while(move |(other, _)| other.starts_with(term))
            .map(|(_, postings)| postings);
        let is_eligible = term.chars().count() >= MIN_PREFIX_CHARS
            && !term.contains(|c: char| c.is_ascii_digit());
        let max_count = if is_eligible { MAX_PREFIX_MATCHES } else { 0 };
        shorter_terms.chain(longer_terms).take(max_count).map(|postings| &**postings)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn score_documents(documents: &[&str], query: &str, is_visible: &[bool]) -> Vec<f32> {
        let mut builder = CorpusBuilder::default();
        for text in documents {
            builder.add_document(&[Field { weight: 1.0, text }], &mut Analyzer::default());
        }
        builder.build().score_query(&Query::new(query), is_visible).scores
    }

    #[test]
    fn unique_term_scores_one_and_prefix_match_scores_half() {
        let documents = ["red cryptocurrency", "red crypto", "red wine"];
        assert_eq!(score_documents(&documents, "crypto", &[true; 3]), [0.5, 1.0, 0.0]);
        let common_term_scores = score_documents(&documents, "red", &[true; 3]);
        assert!(common_term_scores.iter().all(|score| (0.01..0.1).contains(score)));
    }

    #[test]
    fn hidden_documents_do_not_affect_document_frequency() {
        let score_with_hidden = |hidden| {
            score_documents(&["red wine", "white wine", hidden], "red", &[true, true, false])
        };
        assert_eq!(score_with_hidden("red secret")[0], score_with_hidden("blue secret")[0]);
    }
}
