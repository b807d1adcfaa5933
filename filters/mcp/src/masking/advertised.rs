//! The `outputSchema` that clients see. They validate results against it, so it must accept the
//! mask wherever a value is replaced.

use serde_json::Value;
use std::borrow::Cow;
use std::collections::BTreeSet;
use toolgate_validate::schema::{Schema, SchemaGraph, is_masked};

/// The keywords that stay true of a masked value, or that other subschemas may refer to.
const KEPT_KEYWORDS: [&str; 7] =
    ["title", "description", "$schema", "$id", "$anchor", "$defs", "definitions"];
/// Masking keeps containers, and turns every other value into a string.
const KEPT_TYPES: [&str; 3] = ["string", "object", "array"];

/// Returns `schema` as JSON, without the constraints that a masked value would violate.
pub fn advertise_output_schema(schema: &Schema) -> Cow<'_, str> {
    if !schema.has_masks {
        return schema.advertised_text().into();
    }
    let mut advertised = serde_json::from_str(schema.advertised_text()).unwrap_or_default();
    let declared = schema.to_value();
    remove_masked_constraints(&declared, &find_masked_properties(&declared), &mut advertised);
    advertised.to_string().into()
}

/// Returns the entries of `properties` that describe a member which any subschema masks.
fn find_masked_properties(root: &Value) -> BTreeSet<*const Value> {
    let graph = SchemaGraph { root };
    let mut masked = BTreeSet::new();
    graph.visit_reachable(&[root], |node| {
        let schemas = graph.collect_applicable([node]);
        let property_maps =
            || schemas.iter().filter_map(|schema| schema.get("properties")?.as_object());
        for name in property_maps().flat_map(|properties| properties.keys()) {
            if graph.collect_property_schemas(&schemas, name).into_iter().any(is_masked) {
                let entries = property_maps().filter_map(|properties| properties.get(name));
                masked.extend(entries.map(std::ptr::from_ref));
            }
        }
    });
    masked
}

/// `advertised` has the structure of `declared`, but no masking keywords.
fn remove_masked_constraints(
    declared: &Value,
    masked_properties: &BTreeSet<*const Value>,
    advertised: &mut Value,
) {
    match advertised {
        Value::Object(members) => {
            if is_masked(declared) || masked_properties.contains(&std::ptr::from_ref(declared)) {
                members.retain(|keyword, value| match keyword.as_str() {
                    "type" => KEPT_TYPES.iter().any(|kept| value == kept),
                    keyword => KEPT_KEYWORDS.contains(&keyword),
                });
            }
            // Masking can make two elements equal.
            members.retain(|keyword, value| keyword != "uniqueItems" || !value.is_boolean());
            for (key, value) in members {
                let declared = declared.get(key).unwrap_or(&Value::Null);
                remove_masked_constraints(declared, masked_properties, value);
            }
        }
        Value::Array(items) => {
            for (index, item) in items.iter_mut().enumerate() {
                let declared = declared.get(index).unwrap_or(&Value::Null);
                remove_masked_constraints(declared, masked_properties, item);
            }
        }
        _ => {}
    }
}
