//! Checks an entry's column grants against the `outputSchema` of a tool that it governs.

use crate::access::{ColumnGrant, EndpointRules, RowLocation, matches_removed_column};
use serde_json::Value;
use std::collections::BTreeSet;
use toolgate_validate::schema::SchemaGraph;
use toolgate_validate::{DiagnosticPath, Tool, find_closest_match};

pub(super) fn check_column_grants(rules: &EndpointRules, tool: &Tool, at: &DiagnosticPath) {
    let (Some(column_grants), Some(output)) = (&rules.column_grants, &tool.output) else { return };
    let schema = output.to_value();
    let at = at.join_key("outputSchema");
    let grants: Vec<&ColumnGrant> = column_grants.iter().map(|entry| &entry.grant).collect();
    if let Some(name) = find_removed_required_property(&grants, &rules.row_location, &schema) {
        at.report_notice(
            format_args!("a column filter removes `{name}`, which `outputSchema` requires"),
            "make it optional, or those calls fail",
        );
    }
    check_removed_names(&grants, &schema, &at);
}

fn find_removed_required_property<'a>(
    grants: &[&ColumnGrant],
    row_location: &RowLocation,
    schema: &'a Value,
) -> Option<&'a str> {
    let rows_pointer = match row_location {
        RowLocation::Envelope { path, .. } => {
            path.iter().map(|segment| format!("/properties/{segment}")).collect()
        }
        _ => String::from("/properties/items"),
    };
    let row_schema = [format!("{rows_pointer}/items"), "/items".into(), String::new()]
        .iter()
        .find_map(|pointer| schema.pointer(pointer))?;
    let subschemas = SchemaGraph { root: schema }.collect_applicable([row_schema]);
    let required_lists = subschemas.into_iter().filter_map(|it| it.get("required")?.as_array());
    let mut required_names = required_lists.flatten().filter_map(Value::as_str);
    required_names.find(|name| grants.iter().any(|grant| !grant.includes_column(name)))
}

/// A misspelled name in a removal list leaves the intended field in the result.
fn check_removed_names(grants: &[&ColumnGrant], schema: &Value, at: &DiagnosticPath) {
    let mut properties = BTreeSet::new();
    SchemaGraph { root: schema }.visit_reachable(&[schema], |node| {
        if let Some(declared) = node.get("properties").and_then(Value::as_object) {
            properties.extend(declared.keys().map(String::as_str));
        }
    });
    for grant in grants {
        for name in grant.get_removed_names() {
            if properties.iter().any(|property| matches_removed_column(name, property)) {
                continue;
            }
            let remaining = properties.iter().copied().filter(|it| grant.includes_nested_field(it));
            if let Some(similar) = find_closest_match(name, remaining) {
                at.report_notice(
                    format_args!("a column filter removes `{name}`, but leaves `{similar}`"),
                    "if that is the intended field, correct the list",
                );
            }
        }
    }
}
