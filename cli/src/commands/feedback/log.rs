//! Reads audit records from access logs.

use std::{
    fs::File,
    io::{self, BufRead, BufReader},
    path::{Path, PathBuf},
};

use chrono::DateTime;
use serde::Deserialize;

use crate::format::format_count;

/// The timestamp of a record that must sort after all others.
const END_OF_TIME: i64 = i64::MAX;

/// A log that cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum LogError {
    #[error("{}: {}", .0.display(), .1)]
    Read(PathBuf, io::Error),
    #[error(
        "the log contains no search or call of profile `{0}`; `toolgate run` writes them as JSON lines with --json"
    )]
    NoRecords(String),
}

/// The fields with which a record identifies a tool.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct ToolReference {
    pub tool: Option<String>,
    pub endpoint_id: Option<String>,
}

/// One audit record: a search, a call, or an agent's rating on a call.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Record {
    time: Option<String>,
    profile: Option<String>,
    /// Milliseconds since the Unix epoch. A record without `time` inherits the previous record's
    /// timestamp. In a file that contains only ratings, such a record sorts last instead.
    #[serde(skip)]
    pub timestamp_ms: i64,
    pub caller: Option<String>,
    pub correlation_id: Option<String>,
    #[serde(flatten)]
    pub tool_reference: ToolReference,
    pub outcome: Option<String>,
    pub cache: Option<String>,
    pub attempts: Option<u32>,
    /// The tools that a search returned. Other records lack this field.
    pub offered: Option<Vec<ToolReference>>,
    pub query: Option<String>,
    /// An agent's rating: whether its user accepted the result.
    pub accepted: Option<bool>,
}

/// Returns the searches, calls and ratings of `profile` in `files`, oldest first.
pub fn read_records(files: &[PathBuf], profile: &str) -> Result<Vec<Record>, LogError> {
    let mut records = Vec::new();
    for file in files {
        read_log_file(file, profile, &mut records)
            .map_err(|error| LogError::Read(file.clone(), error))?;
    }
    records.sort_by_key(|record| record.timestamp_ms);
    if records.is_empty() { Err(LogError::NoRecords(profile.into())) } else { Ok(records) }
}

fn read_log_file(file: &Path, profile: &str, records: &mut Vec<Record>) -> io::Result<()> {
    let mut skipped_count = 0;
    let timestamps = records.iter().map(|record| record.timestamp_ms);
    let mut last_timestamp_ms = timestamps.filter(|&ms| ms < END_OF_TIME).max().unwrap_or(0);
    let mut has_calls = false;
    for line in BufReader::new(File::open(file)?).split(b'\n') {
        let line = line?;
        // A log collector may prefix each line with a timestamp or a source name.
        let json = line.iter().position(|byte| *byte == b'{').and_then(|start| line.get(start..));
        let Some(mut record) = json.and_then(|json| serde_json::from_slice::<Record>(json).ok())
        else {
            if !line.trim_ascii().is_empty() {
                skipped_count += 1;
            }
            continue;
        };
        let time = record.time.take().and_then(|time| DateTime::parse_from_rfc3339(&time).ok());
        if let Some(time) = time {
            last_timestamp_ms = time.timestamp_millis();
        }
        has_calls |= record.outcome.is_some();
        let is_untimed_rating = time.is_none() && !has_calls && record.accepted.is_some();
        record.timestamp_ms = if is_untimed_rating { END_OF_TIME } else { last_timestamp_ms };
        let mentions_tool = record.offered.is_some()
            || record.tool_reference.tool.is_some()
            || record.tool_reference.endpoint_id.is_some();
        if mentions_tool && record.profile.take().is_none_or(|name| name == profile) {
            records.push(record);
        }
    }
    if skipped_count > 0 {
        eprintln!(
            "note: {}: skipped {} with no audit record",
            file.display(),
            format_count(skipped_count, "line")
        );
    }
    Ok(())
}
