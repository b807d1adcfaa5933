//! Converts flat keys such as `mcp-router.tools` to nested mappings.

use crate::document::Document;
use serde_json::{Map, Value};
use toolgate_validate::{DiagnosticPath, Problem, Report};

/// Expands flat keys such as `mcp-router.tools`, and removes `x-` keys, which may contain YAML
/// anchors. Returns an error if a setting is given under both its flat and its nested key.
pub fn normalize_document(document: Value) -> Result<Value, Vec<Problem>> {
    let report = Report::default();
    let document = expand_flat_keys(document, &report.root());
    if report.has_errors() { Err(report.into_problems()) } else { Ok(document) }
}

fn expand_flat_keys(document: Value, path: &DiagnosticPath) -> Value {
    let Value::Object(members) = document else { return document };
    let mut sections = Value::Object(Map::new());
    for (key, mut value) in members {
        if key.starts_with("x-") {
            continue;
        }
        for segment in split_flat_key(&key).into_iter().rev() {
            value = Value::from_iter([(segment, value)]);
        }
        if !try_merge(&mut sections, value) {
            path.join_key(&key).report_error(format_args!("`{key}` is set twice"), "keep one");
        }
    }
    if let Some(Value::Object(profiles)) = sections.get_mut("profiles") {
        for (name, profile) in profiles {
            *profile = expand_flat_keys(profile.take(), &path.join_key("profiles").join_key(name));
        }
    }
    sections
}

/// Splits a flat key at its dots, except inside a user-chosen name, which may contain dots.
fn split_flat_key(key: &str) -> Vec<&str> {
    match key.split_once('.') {
        Some((section @ ("backends" | "quotas" | "profiles"), name)) => vec![section, name],
        Some(("rule", _)) => key.splitn(3, '.').collect(),
        Some((section, _)) if Document::SECTIONS.contains(&section) => key.split('.').collect(),
        _ => vec![key],
    }
}

/// Merges `source` into `target` recursively. Returns false if both set the same key to a value that
/// is neither null nor a mapping.
fn try_merge(target: &mut Value, source: Value) -> bool {
    match (target, source) {
        (Value::Object(target), Value::Object(source)) => source
            .into_iter()
            .all(|(key, value)| try_merge(target.entry(key).or_insert(Value::Null), value)),
        (target @ Value::Null, source) => {
            *target = source;
            true
        }
        (_, source) => source.is_null(),
    }
}
