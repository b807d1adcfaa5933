//! Line diffs of a tool's title, description and schemas.

use serde_json::Value;
use similar::TextDiff;
use toolgate_import::to_yaml;
use toolgate_validate::{Tool, schema::MASK_KEYWORDS};

const CONTEXT_LINES: usize = 3;

/// Returns the description and input schema of a tool that only the server has, as added lines.
pub fn diff_added_tool(live: &Value) -> String {
    let mut diff = diff_field("description", "", get_text(live, "description"));
    diff += &diff_field("inputSchema", "", &format_schema(live.get("inputSchema")));
    diff
}

/// Returns the diff from `declared` to `live`, or `None` if they are equivalent. The title and the
/// output schema are compared only if the catalog declares them.
pub fn diff_tool(declared: &Tool, live: &Value) -> Option<String> {
    let diff_schema = |key: &str, declared_schema: Value| {
        diff_field(key, &format_schema(Some(&declared_schema)), &format_schema(live.get(key)))
    };
    let mut diff = String::new();
    if let Some(title) = &declared.title {
        diff += &diff_field("title", title, get_text(live, "title"));
    }
    diff += &diff_field("description", &declared.description, get_text(live, "description"));
    diff += &diff_schema("inputSchema", declared.input.schema.to_value());
    if let Some(output) = &declared.output {
        diff += &diff_schema("outputSchema", output.to_value());
    }
    if diff.is_empty() { None } else { Some(diff) }
}

/// Returns `name` followed by the hunks from `old` to `new`, or an empty string if they are equal.
fn diff_field(name: &str, old: &str, new: &str) -> String {
    let old_lines: Vec<_> = old.trim().lines().collect();
    let new_lines: Vec<_> = new.trim().lines().collect();
    if old_lines == new_lines {
        return String::new();
    }
    let diff = TextDiff::from_slices(&old_lines, &new_lines);
    let hunks = diff.grouped_ops(CONTEXT_LINES).into_iter().map(|hunk| {
        let lines = hunk.iter().flat_map(|operation| diff.iter_changes(operation));
        lines.map(|line| format!("{}{}\n", line.tag(), line.value())).collect::<String>()
    });
    format!("{name}\n{}", hunks.collect::<Vec<_>>().join(" ...\n"))
}

fn get_text<'a>(tool: &'a Value, key: &str) -> &'a str {
    tool.get(key).and_then(Value::as_str).unwrap_or_default()
}

/// Formats a schema as normalized YAML. An absent or null schema is an empty string.
fn format_schema(schema: Option<&Value>) -> String {
    let Some(mut schema) = schema.filter(|schema| !schema.is_null()).cloned() else {
        return String::new();
    };
    normalize_schema(&mut schema);
    schema.sort_all_objects();
    to_yaml(&schema).unwrap_or_else(|_| format!("{schema:#}"))
}

/// Removes the differences that do not affect a server: mask keywords, the order of `required`,
/// and `1.0` versus `1`.
fn normalize_schema(value: &mut Value) {
    match value {
        Value::Object(members) => {
            // An object under a mask keyword is the schema of a property with that name.
            members
                .retain(|key, member| member.is_object() || !MASK_KEYWORDS.contains(&key.as_str()));
            if let Some(Value::Array(names)) = members.get_mut("required") {
                names.sort_by_key(Value::to_string);
            }
            for member in members.values_mut() {
                normalize_schema(member);
            }
        }
        Value::Array(items) => {
            for item in items {
                normalize_schema(item);
            }
        }
        Value::Number(number) if number.is_f64() => {
            if let Some(integer) =
                number.as_f64().and_then(|float| float.to_string().parse::<i64>().ok())
            {
                *number = integer.into();
            }
        }
        _ => {}
    }
}
