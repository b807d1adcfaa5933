//! Merges several config documents, and traces a merged value back to its source document.

use serde_json::{Map, Value};

/// The keys of the lists that are concatenated across files.
const CONCATENATED_LISTS: [&str; 3] = ["tools", "grants", "sessions"];
/// The keys of the maps whose entries are never merged, because combining parts of a rule or
/// backend from two files would produce one that neither file specifies.
const ATOMIC_ENTRY_MAPS: [&str; 3] = ["backends", "endpointRules", "ruleBodies"];

/// The location of a value in a document, as object keys and array indexes.
pub type KeyPath = Vec<String>;

/// Merges `source` into `target`, and returns the paths at which they conflict. At those paths
/// `target` keeps its value.
pub fn merge_document(
    target: &mut Map<String, Value>,
    source: &Map<String, Value>,
) -> Vec<KeyPath> {
    let mut conflicts = Vec::new();
    merge_objects(&[], target, source, &mut conflicts);
    conflicts
}

fn merge_objects(
    parent_path: &[String],
    target: &mut Map<String, Value>,
    source: &Map<String, Value>,
    conflicts: &mut Vec<KeyPath>,
) {
    let has_atomic_entries =
        parent_path.last().is_some_and(|key| ATOMIC_ENTRY_MAPS.contains(&key.as_str()));
    for (key, new) in source {
        let path = || [parent_path, std::slice::from_ref(key)].concat();
        match (target.get_mut(key), new) {
            (None | Some(Value::Null), _) => {
                target.insert(key.clone(), new.clone());
            }
            (Some(_), Value::Null) => {}
            (Some(Value::Array(old)), Value::Array(new))
                if CONCATENATED_LISTS.contains(&key.as_str()) =>
            {
                old.extend_from_slice(new);
            }
            (Some(Value::Object(old)), Value::Object(new)) if !has_atomic_entries => {
                merge_objects(&path(), old, new, conflicts);
            }
            (Some(old), _) if old == new => {}
            (Some(_), _) => conflicts.push(path()),
        }
    }
}

/// Returns the index of the first document that contains the longest prefix of `path`, a path in
/// the merged document. Also returns `path` with its array indexes translated to that document.
pub fn find_source_document<'a>(
    documents: impl Iterator<Item = &'a Value>,
    path: &[String],
) -> Option<(usize, KeyPath)> {
    let mut candidates: Vec<_> = documents.enumerate().collect();
    let mut source_path = path.to_vec();
    let mut is_concatenated = false;
    for segment in &mut source_path {
        let mut children = Vec::new();
        let mut index = segment.parse::<usize>().ok();
        for &(document, value) in &candidates {
            match (value, index) {
                (Value::Array(items), Some(item_index)) if children.is_empty() => {
                    match items.get(item_index) {
                        Some(item) => {
                            *segment = item_index.to_string();
                            children.push((document, item));
                        }
                        None if is_concatenated => index = Some(item_index - items.len()),
                        None => {}
                    }
                }
                _ => children.extend(value.get(segment.as_str()).map(|child| (document, child))),
            }
        }
        if children.is_empty() {
            break;
        }
        candidates = children;
        is_concatenated = CONCATENATED_LISTS.contains(&segment.as_str());
    }
    candidates.first().map(|&(document, _)| (document, source_path))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn parse_path(text: &str) -> KeyPath {
        text.split('/').map(String::from).collect()
    }

    fn merge_pair(mut first: Value, second: Value) -> (Value, Vec<KeyPath>) {
        let conflicts = merge_document(first.as_object_mut().unwrap(), second.as_object().unwrap());
        (first, conflicts)
    }

    #[test]
    fn tool_lists_are_concatenated_and_equal_values_do_not_conflict() {
        let result = merge_pair(
            json!({"r": {"path": "/m", "tools": [1]}}),
            json!({"r": {"path": "/m", "tools": [2]}}),
        );
        assert_eq!(result, (json!({"r": {"path": "/m", "tools": [1, 2]}}), vec![]));
    }

    #[test]
    fn other_lists_scalars_and_atomic_entries_conflict() {
        let (_, conflicts) = merge_pair(
            json!({"origins": ["a"], "on": true, "rule": {"endpointRules": {"k": {"req-acc": ["roles"]}}}}),
            json!({"origins": ["b"], "on": false, "rule": {"endpointRules": {"k": {"permission": {}}, "l": {}}}}),
        );
        assert_eq!(
            conflicts,
            [parse_path("origins"), parse_path("on"), parse_path("rule/endpointRules/k")]
        );
    }

    #[test]
    fn item_of_concatenated_list_is_traced_to_its_source_document() {
        let documents = [
            json!({"tools": [{}, {}]}),
            json!({"auth": {"a": 1}}),
            json!({"tools": [{}, {"name": "x"}]}),
        ];
        assert_eq!(
            find_source_document(documents.iter(), &parse_path("tools/3/path")),
            Some((2, parse_path("tools/1/path")))
        );
        assert_eq!(
            find_source_document(documents.iter(), &parse_path("tools/1")),
            Some((0, parse_path("tools/1")))
        );
        assert_eq!(
            find_source_document(documents.iter(), &parse_path("auth/b")),
            Some((1, parse_path("auth/b")))
        );
    }
}
