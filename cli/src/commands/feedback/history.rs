//! Attributes each call to the search that led to it. Audit records do not link the two, so the
//! link is inferred from the caller, the correlation id and the order of the records.

use std::collections::HashMap;

use super::{catalog::Catalog, log::Record, unrated_calls::UnratedCalls};

/// A call is attributed only to a search that is at most this many milliseconds older.
const ATTRIBUTION_WINDOW_MS: i64 = 10 * 60 * 1000;
/// The number of most recent searches in a sequence that are considered for a call.
const MAX_LOOKBACK: usize = 16;

/// One logged search.
pub struct Search {
    /// The query text, if it was logged.
    pub query: Option<String>,
    /// The keys of the returned tools, in rank order.
    pub offered: Vec<String>,
    /// The keys of the tools whose calls are attributed to this search.
    pub called: Vec<String>,
    timestamp_ms: i64,
}

/// One logged tool call.
pub struct Call {
    /// The key of the called tool.
    pub key: String,
    /// The audit record's `outcome`, such as `ok` or `denied`.
    pub outcome: String,
    /// The index in [`History::searches`] of the search that led to this call.
    pub search_index: Option<usize>,
    /// The agent's rating: whether its user accepted the result.
    pub accepted: Option<bool>,
    /// Whether the result came from the cache.
    pub is_cached: bool,
    /// Whether the backend request took more than one attempt.
    pub is_retried: bool,
}

/// One caller's most recent consecutive searches, with no call between them.
#[derive(Default)]
struct SearchSequence {
    search_indexes: Vec<usize>,
    /// Set by a call. The next search starts a new sequence.
    is_closed: bool,
}

impl SearchSequence {
    fn push(&mut self, search_index: usize) {
        if self.is_closed {
            self.search_indexes.clear();
            self.is_closed = false;
        }
        self.search_indexes.push(search_index);
    }
}

/// The searches and calls of a log, linked to each other.
#[derive(Default)]
pub struct History {
    /// All searches, oldest first.
    pub searches: Vec<Search>,
    /// All calls, oldest first.
    pub calls: Vec<Call>,
    /// The number of ratings that match no call.
    pub unmatched_rating_count: usize,
    unrated_calls: UnratedCalls,
    sequences_by_caller: HashMap<Option<String>, SearchSequence>,
    /// Keyed by caller and correlation id.
    sequences_by_correlation: HashMap<(Option<String>, String), SearchSequence>,
}

impl History {
    /// Builds the history from `records`, which must be sorted oldest first.
    pub fn new(records: Vec<Record>, catalog: &Catalog) -> History {
        let mut history = History::default();
        for record in records {
            if let Some(offered) = &record.offered {
                let keys = offered.iter().filter_map(|tool| catalog.resolve_key(tool)).collect();
                history.add_search(keys, record);
                continue;
            }
            let Some(key) = catalog.resolve_key(&record.tool_reference) else { continue };
            match record.outcome.as_deref() {
                // An `input_required` call is logged again when it completes, and an
                // `unauthenticated` call has no caller.
                Some("input_required" | "unauthenticated") => {}
                Some(_) => history.add_call(catalog.is_pinned(&key), key, record),
                None if record.accepted.is_some() => history.add_rating(key, record),
                None => {}
            }
        }
        history
    }

    fn add_search(&mut self, offered: Vec<String>, record: Record) {
        let Record { caller, correlation_id, query, timestamp_ms, .. } = record;
        let index = self.searches.len();
        if let Some(id) = correlation_id {
            self.sequences_by_correlation.entry((caller.clone(), id)).or_default().push(index);
        }
        self.sequences_by_caller.entry(caller).or_default().push(index);
        self.searches.push(Search { query, offered, called: Vec::new(), timestamp_ms });
    }

    fn add_call(&mut self, is_pinned: bool, key: String, record: Record) {
        let search_index = self.attribute_call(&key, is_pinned, &record);
        self.unrated_calls.add_call(self.calls.len(), &key, &record);
        if let Some(search) = search_index.and_then(|index| self.searches.get_mut(index))
            && !search.called.contains(&key)
        {
            search.called.push(key.clone());
        }
        self.calls.push(Call {
            key,
            search_index,
            outcome: record.outcome.unwrap_or_default(),
            accepted: record.accepted,
            is_cached: record.cache.as_deref() == Some("hit"),
            is_retried: record.attempts > Some(1),
        });
    }

    /// Assigns `rating` to the most recent matching call that has none yet.
    fn add_rating(&mut self, key: String, rating: Record) {
        while let Some(index) = self.unrated_calls.pop_latest(&key, &rating) {
            if let Some(call) = self.calls.get_mut(index)
                && call.accepted.is_none()
            {
                call.accepted = rating.accepted;
                return;
            }
        }
        self.unmatched_rating_count += 1;
    }

    /// Returns the index of the search that led to `call`, and closes the caller's sequence.
    ///
    /// That is the most recent search in the sequence that offered the tool. If none did, the call
    /// counts as a miss of the last search, unless that search already led to another tool. A
    /// pinned tool needs no search, so its call is never a miss and does not close the sequence.
    fn attribute_call(&mut self, key: &String, is_pinned: bool, call: &Record) -> Option<usize> {
        let caller_sequence = self.sequences_by_caller.get_mut(&call.caller)?;
        caller_sequence.is_closed |= !is_pinned;
        let correlation = call.correlation_id.clone().map(|id| (call.caller.clone(), id));
        let sequence = correlation
            .and_then(|correlation| self.sequences_by_correlation.get_mut(&correlation))
            .unwrap_or(caller_sequence);
        sequence.is_closed |= !is_pinned;

        let recent_searches: Vec<(usize, &Search)> = sequence
            .search_indexes
            .iter()
            .rev()
            .take(MAX_LOOKBACK)
            .filter_map(|&index| Some((index, self.searches.get(index)?)))
            .filter(|(_, search)| call.timestamp_ms - search.timestamp_ms <= ATTRIBUTION_WINDOW_MS)
            .collect();
        for (index, search) in &recent_searches {
            if search.offered.contains(key) {
                return Some(*index);
            }
        }
        let (last_index, last_search) = recent_searches.first()?;
        let led_elsewhere = !last_search.called.is_empty() && !last_search.called.contains(key);
        if is_pinned || led_elsewhere { None } else { Some(*last_index) }
    }
}
