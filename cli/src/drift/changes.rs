//! Classifies the differences between declared tools and a server's tool list.

use std::fmt;

use serde_json::{Value, json};
use toolgate_import::{build_endpoint_id, escape_invisible, mcp, sanitize_name};
use toolgate_validate::Tool;

use super::{diff, options::Options};

/// One tool that differs between the catalog and its server.
#[derive(Debug, PartialEq)]
pub struct Change {
    kind: ChangeKind,
    tool: String,
    /// Lines that start with `-` are from the catalog, and those with `+` from the server.
    diff: String,
}

#[derive(Debug, PartialEq)]
enum ChangeKind {
    Added,
    Removed,
    Changed,
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let kind = match self.kind {
            ChangeKind::Added => "added",
            ChangeKind::Removed => "removed",
            ChangeKind::Changed => "changed",
        };
        write!(f, "{kind}: {}", escape_invisible(&self.tool))?;
        for line in self.diff.lines() {
            write!(f, "\n    {}", escape_invisible(line))?;
        }
        Ok(())
    }
}

/// Compares the `declared` tools of `service` with the `listed` tools of its server, and returns
/// the changes sorted by tool name.
pub fn find_changes(
    service: &str,
    declared: &[&Tool],
    listed: &[Value],
    options: &Options,
) -> Vec<Change> {
    let overlay = &options.overlay;
    let mut changes = Vec::new();
    for live_tool in listed {
        let name = get_listed_name(live_tool).unwrap_or_default();
        let endpoint_id = build_endpoint_id(service, name);
        let sanitized_name = sanitize_name(name);
        let imported = to_imported_form(live_tool);
        let matching_tools: Vec<_> =
            declared.iter().filter(|tool| get_remote_name(tool) == Some(name)).collect();
        if matching_tools.is_empty()
            && !options.ignore_added
            && let Some(added) = overlay.apply(imported.clone(), &[&endpoint_id, &sanitized_name])
        {
            let diff = diff::diff_added_tool(&added);
            changes.push(Change { kind: ChangeKind::Added, tool: name.into(), diff });
        }
        for tool in matching_tools.into_iter().filter(|tool| !tool.is_retired()) {
            // A name that the overlay assigned may be the original name of another tool. The policy
            // key, `NAME@call`, still has the name that this tool was imported with.
            let imported_name = match tool.endpoint.strip_suffix("@call") {
                Some(original_name) if overlay.assigns_name(&tool.name) => original_name,
                _ => &tool.name,
            };
            let declared_id = tool.endpoint_id.as_deref().unwrap_or(&endpoint_id);
            let keys = [&endpoint_id, &sanitized_name, imported_name, declared_id];
            let patched = overlay.apply(imported.clone(), &keys);
            if let Some(diff) = diff::diff_tool(tool, patched.as_ref().unwrap_or(&imported)) {
                changes.push(Change { kind: ChangeKind::Changed, tool: tool.name.clone(), diff });
            }
        }
    }
    for tool in declared {
        let is_listed = listed.iter().any(|live| get_listed_name(live) == get_remote_name(tool));
        if !is_listed && !tool.is_retired() {
            let tool = tool.name.clone();
            changes.push(Change { kind: ChangeKind::Removed, tool, diff: String::new() });
        }
    }
    changes.sort_by(|a, b| a.tool.cmp(&b.tool));
    changes.dedup();
    changes
}

fn get_listed_name(live_tool: &Value) -> Option<&str> {
    live_tool.get("name")?.as_str()
}

/// Returns the name that a declared tool has on its MCP server.
fn get_remote_name(tool: &Tool) -> Option<&str> {
    Some(&tool.mcp_binding()?.name)
}

/// Returns the compared fields of a listed tool, as `import mcp` would write them.
fn to_imported_form(live_tool: &Value) -> Value {
    let title = live_tool.get("title").and_then(Value::as_str).map(str::trim);
    json!({
        "title": title.filter(|title| !title.is_empty()),
        "description": live_tool.get("description"),
        "inputSchema": mcp::get_input_schema(live_tool),
        "outputSchema": live_tool.get("outputSchema"),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use toolgate_import::Overlay;
    use toolgate_validate::Report;

    fn format_changes(mut declared: Value, listed: Value, overlay: Value) -> Vec<String> {
        let binding = json!({"name": "ours", "endpointName": "a", "apiType": "mcp", "serviceId": "s", "path": "/"});
        declared.as_object_mut().unwrap().extend(binding.as_object().unwrap().clone());
        let tool =
            Tool::from_value(&declared, &Default::default(), &Report::default().root()).unwrap();
        let options = Options {
            overlay: Overlay::from_document(&json!({"tools": overlay})).unwrap(),
            ..Options::default()
        };
        find_changes("s", &[&tool], listed.as_array().unwrap(), &options)
            .iter()
            .map(ToString::to_string)
            .collect()
    }

    #[test]
    fn key_order_number_format_and_masks_are_not_drift() {
        let declared = json!({"type": "object", "required": ["a", "b"], "properties": {"a": {"maximum": 1, "x-mask": true}}});
        let live = json!({"properties": {"a": {"maximum": 1.0}}, "required": ["b", "a"]});
        let listed =
            json!([{"name": "a", "inputSchema": live, "outputSchema": {"type": "object"}}]);
        assert_eq!(format_changes(json!({"inputSchema": declared}), listed, json!({})), [""; 0]);
    }

    #[test]
    fn changed_description_is_shown_with_invisible_characters_escaped() {
        let listed = json!([{"name": "a", "description": "Adds\u{e0041}"}]);
        let expected = "changed: ours\n    description\n    -Adds\n    +Adds\\u{e0041}";
        assert_eq!(format_changes(json!({"description": "Adds"}), listed, json!({})), [expected]);
    }

    #[test]
    fn overlay_edits_and_removals_are_not_drift() {
        let listed = json!([{"name": "a", "description": "Theirs"}, {"name": "b"}]);
        let declared = json!({"description": "Ours"});
        assert_eq!(format_changes(declared.clone(), listed.clone(), json!({})).len(), 2);
        assert_eq!(
            format_changes(declared, listed, json!({"ours": {"description": "Ours"}, "s:b": null})),
            [""; 0]
        );
    }

    #[test]
    fn missing_tool_is_drift_unless_retired() {
        assert_eq!(format_changes(json!({}), json!([]), json!({})), ["removed: ours"]);
        let retired = json!({"toolMetadata": {"lifecycle": {"status": "retired"}}});
        assert_eq!(format_changes(retired, json!([]), json!({})), [""; 0]);
    }
}
