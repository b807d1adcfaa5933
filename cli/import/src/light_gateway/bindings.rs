//! Keeps each tool under the `endpointRules` entry that applied to it in light-gateway, which
//! matches policy keys differently from toolgate.

use crate::json::{self, JsonExt};
use crate::note::Note;
use serde_json::Value;
use std::collections::BTreeMap;
use toolgate_config::access::EndpointKey;

/// Returns a tool's policy key: its `endpoint`, or else `PATH@METHOD`.
pub fn get_policy_key(tool: &Value) -> String {
    if let Some(endpoint) = tool.get_text("endpoint") {
        return endpoint.into();
    }
    let default_method = if is_mcp(tool) { "call" } else { "get" };
    let method = tool.get_text("method").or(tool.get_text("apiMethod")).unwrap_or(default_method);
    format!("{}@{}", tool.get_text("path").unwrap_or_default(), method.to_ascii_lowercase())
}

fn is_mcp(tool: &Value) -> bool {
    tool.get_text("apiType").is_some_and(|api_type| api_type.eq_ignore_ascii_case("mcp"))
}

/// Splits a policy key into its path and its lowercase method.
fn split_policy_key(key: &str) -> (&str, String) {
    let (path, method) = key.rsplit_once('@').unwrap_or((key, "call"));
    (path, method.to_ascii_lowercase())
}

/// Returns the key of the entry that light-gateway applies to `key`: an exact match, or else the
/// longest parent path or matching template.
fn find_source_entry<'a>(entries: &'a Value, key: &str) -> Option<&'a String> {
    let (path, method) = split_policy_key(key);
    let is_match = |other: &&String| {
        let (pattern, other_method) = split_policy_key(other);
        let is_parent = path.strip_prefix(pattern).is_some_and(|rest| rest.starts_with('/'));
        let is_template = iter_segments(pattern).count() == iter_segments(path).count()
            && iter_segments(pattern)
                .zip(iter_segments(path))
                .all(|(expected, actual)| expected == actual || is_placeholder(expected));
        other_method == method && (is_parent || is_template)
    };
    entries.as_object()?.keys().filter(is_match).max_by_key(|other| (*other == key, other.len()))
}

fn is_placeholder(segment: &str) -> bool {
    segment.starts_with('{') && segment.ends_with('}')
}

fn iter_segments(path: &str) -> impl Iterator<Item = &str> {
    path.split('/').filter(|segment| !segment.is_empty())
}

/// A tool with the entry that light-gateway applied to it.
struct Binding<'tool, 'entry> {
    tool: &'tool mut Value,
    key: String,
    source_entry: Option<&'entry String>,
    /// Whether toolgate also resolves `key` to `source_entry`.
    is_direct: bool,
}

/// Changes policy keys and copies entries, so that each tool keeps the rules that it had.
pub fn preserve_rule_bindings(document: &mut Value, notes: &mut Vec<Note>) {
    let entries = document.get_or_null("rule").get_or_null("endpointRules").clone();
    let raw_keys = entries.as_object().into_iter().flat_map(|entries| entries.keys());
    let entry_keys: BTreeMap<_, _> = raw_keys.map(|key| (EndpointKey::new(key), key)).collect();
    // toolgate treats keys that differ only in their placeholders' names as equal.
    let find_equivalent_entry = |key: &str| entry_keys.get(&EndpointKey::new(key)).copied();

    let tools = document.pointer_mut("/mcp-router/tools").and_then(Value::as_array_mut);
    let mut tools: Vec<_> = tools.into_iter().flatten().filter(|tool| tool.is_object()).collect();
    assign_mcp_policy_keys(&mut tools, &entries, notes);
    let mut bindings = Vec::new();
    for tool in tools {
        let key = get_policy_key(tool);
        let source_entry = find_source_entry(&entries, &key);
        let is_direct = source_entry.is_some() && source_entry == find_equivalent_entry(&key);
        bindings.push(Binding { tool, key, source_entry, is_direct });
    }
    // A key can refer to only one entry, so tools that are bound directly take precedence.
    bindings.sort_by_key(|binding| !binding.is_direct);

    let mut entries_by_key = BTreeMap::new();
    let mut copies = BTreeMap::new();
    for Binding { tool, mut key, source_entry, .. } in bindings {
        loop {
            let bound_entry = entries_by_key
                .entry(EndpointKey::new(&key))
                .or_insert(source_entry.or(find_equivalent_entry(&key)));
            if *bound_entry == source_entry {
                break;
            }
            key = assign_unique_key(tool, &key, notes);
        }
        if let Some(source_entry) = source_entry
            && EndpointKey::new(source_entry) != EndpointKey::new(&key)
        {
            // The copy replaces an equivalent entry, which applied to no tool with this key.
            let target_key = find_equivalent_entry(&key).unwrap_or(&key).clone();
            copies.entry(EndpointKey::new(&key)).or_insert((target_key, source_entry));
        }
    }
    for (key, source_entry) in copies.into_values() {
        let message = format!(
            "it inherited its policy from `{source_entry}`, and now has a copy: check that it should"
        );
        notes.push(Note::review(format!("rule.endpointRules.{key}"), message));
        let copy = entries.get_or_null(source_entry).clone();
        json::set_value(document, &["rule", "endpointRules", &key], copy);
    }
    assign_shared_policy_keys(document, notes);
}

/// The loader rejects a key that covers tools of several backends, unless each tool names it.
fn assign_shared_policy_keys(document: &mut Value, notes: &mut Vec<Note>) {
    let tools = document.pointer_mut("/mcp-router/tools").and_then(Value::as_array_mut);
    let mut groups: BTreeMap<EndpointKey, Vec<&mut Value>> = BTreeMap::new();
    for tool in tools.into_iter().flatten().filter(|tool| tool.is_object()) {
        groups.entry(EndpointKey::new(&get_policy_key(tool))).or_default().push(tool);
    }
    let get_backend = |tool: &Value| {
        ["serviceId", "envTag", "protocol", "targetHost"].map(|key| tool.get_or_null(key).clone())
    };
    for group in groups.into_values() {
        if group.array_windows().all(|[a, b]| get_backend(a) == get_backend(b)) {
            continue;
        }
        for tool in group.into_iter().filter(|tool| tool.get_text("endpoint").is_none()) {
            let key = get_policy_key(tool);
            notes.push(Note::review(
                format!("tool `{}`", tool.get_text("name").unwrap_or_default()),
                format_args!(
                    "it shares `{key}` with a tool of another backend: check that it should"
                ),
            ));
            json::set_value(tool, &["endpoint"], key);
        }
    }
}

/// Sets the tool's `endpoint` to `key` with the tool's name added, and returns the new key.
fn assign_unique_key(tool: &mut Value, key: &str, notes: &mut Vec<Note>) -> String {
    let (path, method) = split_policy_key(key);
    let name = tool.get_text("name").unwrap_or_default();
    let unique_key = format!("{path}#{name}@{method}");
    let message =
        format!("`{key}` would put it under another policy, so its `endpoint` is `{unique_key}`");
    notes.push(Note::review(format!("tool `{name}`"), message));
    json::set_value(tool, &["endpoint"], unique_key.as_str());
    unique_key
}

/// Sets `endpoint` on each MCP tool, because the loader rejects MCP tools that share a key
/// implicitly.
fn assign_mcp_policy_keys(tools: &mut [&mut Value], entries: &Value, notes: &mut Vec<Note>) {
    let mut assigned_keys = Vec::new();
    for tool in tools.iter_mut().filter(|tool| is_mcp(tool) && tool.get_text("endpoint").is_none())
    {
        let mut key = get_policy_key(tool);
        // Some light-gateway versions used `@get` for a tool without a method.
        let legacy_key = format!("{}@get", split_policy_key(&key).0);
        if tool.get_text("method").is_none()
            && find_source_entry(entries, &key).is_none()
            && find_source_entry(entries, &legacy_key).is_some()
        {
            key = legacy_key;
        }
        json::set_value(tool, &["endpoint"], key.as_str());
        assigned_keys.push(key);
    }
    assigned_keys.sort();
    for keys in assigned_keys.chunk_by(|a, b| a == b) {
        if let [key, _, ..] = keys {
            notes.push(Note::review(
                key,
                format_args!(
                    "{} MCP tools share this policy key: give each its own `endpoint`",
                    keys.len()
                ),
            ));
        }
    }
}
