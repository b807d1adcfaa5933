//! Normalizes tools from the form in which light-gateway's portal publishes them.

use super::bindings::get_policy_key;
use crate::json::{self, JsonExt};
use crate::note::Note;
use serde_json::{Value, json};
use std::collections::BTreeSet;
use toolgate_validate::spec::Tier;
use toolgate_validate::template::PathTemplate;
use toolgate_validate::{parse_embedded_json, parse_json_with_unique_keys};

/// A top-level field of a portal tool, with the `toolMetadata` member that it corresponds to.
struct FlatField {
    name: &'static str,
    group: &'static str,
    key: &'static str,
}

const SEARCH_FIELDS: [FlatField; 4] = [
    FlatField { name: "routingDomain", group: "routing", key: "domain" },
    FlatField { name: "semanticNamespace", group: "routing", key: "semanticNamespace" },
    FlatField { name: "sourceProtocol", group: "routing", key: "sourceProtocol" },
    FlatField { name: "semanticWeight", group: "routing", key: "semanticWeight" },
];
const SECURITY_FIELDS: [FlatField; 3] = [
    FlatField { name: "sensitivityTier", group: "routing", key: "sensitivityTier" },
    FlatField { name: "readOnly", group: "safety", key: "read_only" },
    FlatField { name: "destructive", group: "safety", key: "destructive" },
];
const TIER_PATH: [&str; 3] = ["toolMetadata", "routing", "sensitivityTier"];

/// Normalizes every tool of `mcp-router`, and adds a note for each `targetHost`.
pub fn convert_tools(document: &mut Value, notes: &mut Vec<Note>) {
    let mut hosts = BTreeSet::new();
    let tools = document.pointer_mut("/mcp-router/tools").and_then(Value::as_array_mut);
    for tool in tools.into_iter().flatten() {
        *tool = parse_embedded_json(tool).into_owned();
        let Value::Object(fields) = tool else { continue };
        fields.retain(|_, value| !value.is_null() && value != "");
        for key in ["inputSchema", "outputSchema", "toolMetadata"] {
            fields.entry(key).and_modify(parse_nested_json);
        }
        // Metadata that is not valid JSON may contain safety flags, so the loader must reject it.
        if fields.get_or_null("toolMetadata").is_string() {
            continue;
        }
        let mut warnings = Vec::new();
        convert_metadata(tool, &mut warnings);
        map_placeholders(tool, &mut warnings);
        if let Some(host) = tool.get_text("targetHost") {
            hosts.insert(host.to_owned());
        }
        let location = format!("tool `{}`", tool.get_text("name").unwrap_or_default());
        notes.extend(warnings.iter().map(|warning| Note::review(&location, warning)));
    }
    for host in hosts {
        notes.push(Note::review(
            host,
            "tools call this `targetHost`: approve it in `targets.allow`",
        ));
    }
}

/// Parses JSON that is embedded in a string, repeatedly, since a portal may encode it several
/// times.
fn parse_nested_json(value: &mut Value) {
    while let Some(inner) = value.as_str().and_then(|text| parse_json_with_unique_keys(text).ok()) {
        *value = inner;
    }
}

/// Moves the portal's flat fields into `toolMetadata`, and sets light-gateway's defaults.
fn convert_metadata(tool: &mut Value, warnings: &mut Vec<String>) {
    if let Some(metadata) = tool.get_mut("toolMetadata") {
        for group in json::children_mut(metadata) {
            *group = parse_embedded_json(group).into_owned();
        }
    }
    let is_malformed = ["routing", "safety"].iter().any(|name| {
        let group = tool.get_or_null("toolMetadata").get_or_null(name);
        !group.is_object() && !group.is_null()
    });
    if is_malformed {
        return;
    }
    normalize_tiers(tool, warnings);
    for field in &SEARCH_FIELDS {
        copy_to_metadata(tool, field);
        json::remove_value(tool, &[field.name]);
    }
    for field in &SECURITY_FIELDS {
        // A field that conflicts with `toolMetadata` stays, so that the loader rejects the tool.
        if !has_conflict(tool, field) {
            copy_to_metadata(tool, field);
            json::remove_value(tool, &[field.name]);
        }
    }
    json::set_if_absent(tool, &TIER_PATH, "internal");
    json::set_if_absent(tool, &["toolMetadata", "routing", "semanticWeight"], 1.0);
}

/// Rewrites tier names such as `Internal-Only`. An unknown tier becomes `restricted`.
fn normalize_tiers(tool: &mut Value, warnings: &mut Vec<String>) {
    for pointer in [json::build_pointer(&TIER_PATH), "/sensitivityTier".into()] {
        let Some(Value::String(value)) = tool.pointer_mut(&pointer) else { continue };
        let name = value.to_ascii_lowercase().replace(|c: char| !c.is_ascii_alphabetic(), "");
        let tier =
            Tier::ALL.into_iter().find(|tier| tier.as_str() == name.trim_end_matches("only"));
        if tier.is_none() {
            warnings.push(format!("tier `{value}` is unknown, and becomes `restricted`"));
        }
        *value = tier.unwrap_or(Tier::Restricted).as_str().into();
    }
}

fn get_metadata_value<'a>(tool: &'a Value, field: &FlatField) -> Option<&'a Value> {
    let group = tool.get_or_null("toolMetadata").get_or_null(field.group);
    group.get(field.key).or(group.get(field.name))
}

fn has_conflict(tool: &Value, field: &FlatField) -> bool {
    match (tool.get(field.name), get_metadata_value(tool, field)) {
        (Some(flat), Some(nested)) => {
            json::scalar_to_string(flat) != json::scalar_to_string(nested)
        }
        _ => false,
    }
}

/// Copies a flat field into `toolMetadata`, unless that already has a value for it.
fn copy_to_metadata(tool: &mut Value, field: &FlatField) {
    if get_metadata_value(tool, field).is_none()
        && let Some(value) = tool.get(field.name).cloned()
    {
        json::set_value(tool, &["toolMetadata", field.group, field.key], value);
    }
}

/// Normalizes the path's placeholders, and maps each unmapped one to the argument with the same
/// name.
fn map_placeholders(tool: &mut Value, warnings: &mut Vec<String>) {
    let Some(raw_path) = tool.get_text("path") else { return };
    let segments = raw_path.split('/').map(|segment| {
        segment.strip_prefix(':').map_or(segment.into(), |name| format!("{{{name}}}"))
    });
    let path = segments.collect::<Vec<_>>().join("/").replace("%7B", "{").replace("%7D", "}");
    let Ok(template) = PathTemplate::parse(&path) else { return };
    if path != raw_path {
        // The policy key must not change with the path.
        let key = get_policy_key(tool);
        json::set_value(tool, &["endpoint"], key);
        json::set_value(tool, &["path"], path);
    }
    json::remove_value(tool, &["toolMetadata", "pathParams"]);
    let Some(routing) = tool.pointer_mut("/toolMetadata/routing").and_then(Value::as_object_mut)
    else {
        return;
    };
    routing.entry("parameters").and_modify(parse_nested_json);
    let routing = routing.clone();
    let is_mapped = |name: &str| {
        routing
            .iter_members("parameters")
            .any(|(argument, mapping)| argument == name || mapping.get_text("name") == Some(name))
    };
    for name in template
        .placeholders()
        .filter(|name| !is_mapped(name) && !routing.get_or_null("parameters").is_string())
    {
        warnings.push(format!(
            "placeholder `{{{name}}}` had no mapping, and now takes the argument `{name}`"
        ));
        // Once a tool has any mapping, an argument named `body` becomes the entire body, not a
        // field.
        if json::is_empty(routing.get_or_null("parameters"))
            && tool.pointer("/inputSchema/properties/body").is_some()
        {
            let is_read = ["GET", "HEAD"]
                .contains(&tool.get_text("method").unwrap_or("GET").to_uppercase().as_str());
            json::set_if_absent(
                tool,
                &["toolMetadata", "routing", "unmappedArguments"],
                if is_read { "query" } else { "body" },
            );
        }
        json::set_value(tool, &["toolMetadata", "routing", "parameters", name], "path");
        if tool.pointer("/inputSchema/properties").is_some() {
            json::set_if_absent(
                tool,
                &["inputSchema", "properties", name],
                json!({"type": "string"}),
            );
        }
    }
}
