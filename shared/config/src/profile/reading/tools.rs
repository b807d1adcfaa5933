//! Reads `mcp-router.tools`.

use crate::access::Binding;
use crate::sections::get_non_null;
use crate::tool_entry::{TOOLS_PATH, ToolEntry};
use serde_json::Value;
use std::collections::BTreeSet;
use toolgate_validate::schema::SchemaLimits;
use toolgate_validate::{DiagnosticPath, Tool, decode_embedded_json, parse_embedded_json};

/// Returns the valid tools, sorted by name. Their backends and rules are not resolved yet.
pub(super) fn read_tools(
    sections: &Value,
    limits: &SchemaLimits,
    profile_path: &DiagnosticPath,
) -> Vec<ToolEntry> {
    let at = profile_path.join_keys(TOOLS_PATH);
    let router = get_non_null(sections, "mcp-router").map(parse_embedded_json);
    let Some(raw_tools) = router.as_ref().and_then(|router| get_non_null(router, "tools")) else {
        return Vec::new();
    };
    let raw_tools = decode_embedded_json(raw_tools, &at);
    let Some(raw_tools) = raw_tools.as_array() else {
        at.report_error(
            "`tools` is not a list",
            "write a list of tools, or valid JSON in a string",
        );
        return Vec::new();
    };
    let mut names = BTreeSet::new();
    let mut entries = Vec::with_capacity(raw_tools.len());
    for (position, raw_tool) in raw_tools.iter().enumerate() {
        let at = at.join_index(position);
        let raw_tool = decode_embedded_json(raw_tool, &at);
        if let Some(name) = raw_tool.get("name").and_then(Value::as_str)
            && !names.insert(name.to_owned())
        {
            at.with_tool(name).join_key("name").report_error(
                format_args!("duplicate tool name `{name}`"),
                "rename one; `endpointName` keeps its name at an MCP backend",
            );
        }
        if let Some(tool) = Tool::from_value(&raw_tool, limits, &at) {
            entries.push(ToolEntry {
                tool: tool.into(),
                index: position,
                destination: None,
                policy: Binding::None,
            });
        }
    }
    entries.sort_unstable_by(|a, b| a.tool.name.cmp(&b.tool.name));
    entries
}
