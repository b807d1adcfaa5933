//! Statistics for each tool, and the searches that led to no call.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::Value;
use toolgate_import::escape_invisible;

use super::{
    catalog::Catalog,
    history::{Call, History},
};

/// The number of unused searches in the text report. The JSON report has all of them.
const MAX_PRINTED_UNUSED_SEARCHES: usize = 20;

/// The report. Its serialized form is the output of `--json`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report<'a> {
    searches: usize,
    calls: usize,
    tools: Vec<ToolStatistics<'a>>,
    /// The searches that led to no call, most frequent first.
    #[serde(rename = "ledNowhere")]
    unused_searches: Vec<UnusedSearch<'a>>,
    /// The proposed overlay.
    pub overlay: Value,
}

/// The statistics of one tool. A rate is `None` if its denominator is zero.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ToolStatistics<'a> {
    endpoint_id: &'a str,
    /// `None` if the tool is no longer in the catalog.
    name: Option<&'a str>,
    offered: usize,
    calls: usize,
    /// The mean rank in the searches that both offered the tool and led to a call of it.
    mean_rank: Option<f64>,
    /// The number of searches that led to a call of the tool without offering it.
    missed: usize,
    success_rate: Option<f64>,
    denial_rate: Option<f64>,
    validation_failure_rate: Option<f64>,
    acceptance_rate: Option<f64>,
    over_quota: usize,
    cache_hits: usize,
    retried: usize,
}

/// A query and its result list, with the number of times that they led to no call.
#[derive(Serialize)]
struct UnusedSearch<'a> {
    query: Option<&'a str>,
    searches: usize,
    offered: &'a [String],
}

#[derive(Default)]
struct Counters<'a> {
    offered: usize,
    /// The tool's 1-based rank in each search that led to it, or `None` if it was not offered.
    ranks: Vec<Option<usize>>,
    calls: Vec<&'a Call>,
}

/// Returns `part / total` rounded to three decimals, or `None` if `total` is zero.
fn compute_ratio(part: usize, total: usize) -> Option<f64> {
    (total > 0).then(|| (part as f64 / total as f64 * 1000.0).round() / 1000.0)
}

impl<'a> Report<'a> {
    /// Computes the report. Its `overlay` is initially null.
    pub fn new(history: &'a History, catalog: &Catalog<'a>) -> Report<'a> {
        let mut counters = BTreeMap::<&str, Counters>::new();
        let mut unused_counts = BTreeMap::new();
        for search in &history.searches {
            for key in &search.offered {
                counters.entry(key).or_default().offered += 1;
            }
            for key in &search.called {
                let index = search.offered.iter().position(|offered| offered == key);
                counters.entry(key).or_default().ranks.push(index.map(|index| index + 1));
            }
            if search.called.is_empty() {
                let key = (search.query.as_deref(), search.offered.as_slice());
                *unused_counts.entry(key).or_default() += 1;
            }
        }
        for call in &history.calls {
            counters.entry(&call.key).or_default().calls.push(call);
        }
        let mut unused_searches: Vec<_> = unused_counts
            .into_iter()
            .map(|((query, offered), searches)| UnusedSearch { query, searches, offered })
            .collect();
        unused_searches.sort_by_key(|search| std::cmp::Reverse(search.searches));
        Report {
            searches: history.searches.len(),
            calls: history.calls.len(),
            tools: counters
                .into_iter()
                .map(|(key, counters)| ToolStatistics::new(key, &counters, catalog))
                .collect(),
            unused_searches,
            overlay: Value::Null,
        }
    }

    /// Formats the report as lines of text.
    pub fn format_lines(&self) -> Vec<String> {
        let unused_count: usize = self.unused_searches.iter().map(|search| search.searches).sum();
        let mut lines = vec![
            format!(
                "Searches: {}. Without a call: {unused_count}. Calls: {}.",
                self.searches, self.calls
            ),
            String::new(),
            " offered   calls    rank  missed success  denied invalid accepted  tool".into(),
        ];
        lines.extend(self.tools.iter().map(ToolStatistics::format_row));
        if unused_count > 0 {
            lines.extend([String::new(), "searches offered  query that led to no call".into()]);
        }
        lines.extend(self.unused_searches.iter().take(MAX_PRINTED_UNUSED_SEARCHES).map(|search| {
            let query =
                search.query.map_or_else(|| "(not logged)".into(), |query| format!("{query:?}"));
            format!("{:>8}{:>8}  {query}", search.searches, search.offered.len())
        }));
        lines
    }
}

impl<'a> ToolStatistics<'a> {
    fn new(key: &'a str, counters: &Counters, catalog: &Catalog<'a>) -> ToolStatistics<'a> {
        let Counters { offered, ranks, calls } = counters;
        let count_calls =
            |predicate: &dyn Fn(&Call) -> bool| calls.iter().filter(|call| predicate(call)).count();
        let count_outcome = |outcome: &str| count_calls(&|call| call.outcome == outcome);
        let offered_ranks: Vec<usize> = ranks.iter().flatten().copied().collect();
        let rating_count = count_calls(&|call| call.accepted.is_some());
        ToolStatistics {
            endpoint_id: key,
            name: catalog.find_tool(key).map(|tool| &*tool.name),
            offered: *offered,
            calls: calls.len(),
            mean_rank: compute_ratio(offered_ranks.iter().sum(), offered_ranks.len()),
            missed: ranks.len() - offered_ranks.len(),
            success_rate: compute_ratio(count_outcome("ok"), calls.len()),
            denial_rate: compute_ratio(count_outcome("denied"), calls.len()),
            validation_failure_rate: compute_ratio(count_outcome("invalid"), calls.len()),
            acceptance_rate: compute_ratio(
                count_calls(&|call| call.accepted == Some(true)),
                rating_count,
            ),
            over_quota: count_outcome("over_quota"),
            cache_hits: count_calls(&|call| call.is_cached),
            retried: count_calls(&|call| call.is_retried),
        }
    }

    fn format_row(&self) -> String {
        let ToolStatistics { offered, calls, missed, .. } = self;
        let rank = self.mean_rank.map_or_else(|| "-".into(), |rank| format!("{rank:.1}"));
        let success = format_percentage(self.success_rate);
        let denied = format_percentage(self.denial_rate);
        let invalid = format_percentage(self.validation_failure_rate);
        let accepted = format_percentage(self.acceptance_rate);
        let tool = escape_invisible(self.endpoint_id);
        format!(
            "{offered:>8}{calls:>8}{rank:>8}{missed:>8}{success:>8}{denied:>8}{invalid:>8}{accepted:>9}  {tool}"
        )
    }
}

fn format_percentage(rate: Option<f64>) -> String {
    match rate {
        Some(rate) => format!("{:.0}%", rate * 100.0),
        None => "-".into(),
    }
}
