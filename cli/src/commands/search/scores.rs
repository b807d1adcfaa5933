//! The `--scores` flag: scores from an external semantic search.

use std::{collections::HashMap, path::Path};

use serde::Deserialize;
use serde_json::{Value, json};
use toolgate_validate::Tool;

use super::input::{InvalidFile, read_input};
use crate::Result;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ScoreRow {
    endpoint_id: Option<String>,
    name: Option<String>,
    /// If set, the row applies only to this query.
    query: Option<String>,
    combined_score: Option<f64>,
    semantic_score: Option<f64>,
    vector_score: Option<f64>,
}

/// External scores for the indexed tools.
pub struct Scores {
    tool_count: usize,
    /// Pairs of tool index and score, by query. The `None` key applies to every query.
    by_query: HashMap<Option<String>, Vec<(usize, f64)>>,
}

impl Scores {
    /// Reads `file` and matches its rows to `tools` by `endpointId` or name.
    pub fn read_file(file: &Path, tools: &[&Tool]) -> Result<Scores> {
        let mut indexes_by_key = HashMap::<&str, Vec<usize>>::new();
        for (index, tool) in tools.iter().enumerate() {
            for key in tool.endpoint_id.iter().chain([&tool.name]) {
                indexes_by_key.entry(key).or_default().push(index);
            }
        }
        let mut by_query = HashMap::<_, Vec<_>>::new();
        for row in normalize_rows(read_input(file)?) {
            let row = ScoreRow::deserialize(row).map_err(|error| InvalidFile::new(file, error))?;
            let keys = || row.endpoint_id.iter().chain(&row.name);
            let score = row.combined_score.or(row.semantic_score).or(row.vector_score);
            let (key, score) = keys().next().zip(score).ok_or_else(|| {
                let message = "each row needs an endpointId or name, and a combinedScore, semanticScore or vectorScore";
                InvalidFile::new(file, message)
            })?;
            match keys().find_map(|key| indexes_by_key.get(&**key)) {
                Some(indexes) => {
                    let query = row.query.as_ref().map(|query| query.trim().to_owned());
                    by_query
                        .entry(query)
                        .or_default()
                        .extend(indexes.iter().map(|index| (*index, score)));
                }
                None => eprintln!(
                    "note: {}: no tool has the endpointId or name {key:?}",
                    file.display()
                ),
            }
        }
        Ok(Scores { tool_count: tools.len(), by_query })
    }

    /// Returns the score of each tool for `query`, by tool index. The default is 0.
    pub fn get_for_query(&self, query: &str) -> Vec<f64> {
        let mut scores = vec![0.0; self.tool_count];
        let keys = [None, Some(query.trim().to_owned())];
        for &(index, score) in keys.iter().filter_map(|key| self.by_query.get(key)).flatten() {
            if let Some(slot) = scores.get_mut(index) {
                *slot = score;
            }
        }
        scores
    }
}

/// Converts `document` to a list of rows. It may be such a list, a single row, or a mapping from
/// each tool to its row or score.
fn normalize_rows(document: Value) -> Vec<Value> {
    let to_row = |(key, value): (String, Value)| match value {
        Value::Object(mut row) => {
            row.insert("endpointId".into(), key.into());
            row.into()
        }
        score => json!({"endpointId": key, "combinedScore": score}),
    };
    match document {
        Value::Array(rows) => rows,
        Value::Object(by_tool) => by_tool.into_iter().map(to_row).collect(),
        other => vec![other],
    }
}
