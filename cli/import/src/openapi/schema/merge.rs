//! Merges `allOf` and `$ref` into one schema, so that all of an object's properties are in one map.

use super::keywords::is_annotation;
use crate::json::{JsonExt, Object};
use crate::openapi::document::{ConversionError, Document, Version};
use crate::openapi::masks::is_mask;
use serde_json::{Value, json};

/// Returns `schema` and every schema that it includes through `$ref` and `allOf`, outermost first
/// and without duplicates.
pub fn collect_members<'a>(
    document: Document<'a>,
    schema: &'a Value,
) -> Result<Vec<&'a Value>, ConversionError> {
    let mut pending = vec![schema];
    let mut found = Vec::<&Value>::new();
    while let Some(schema) = pending.pop() {
        if found.iter().any(|seen| std::ptr::eq(*seen, schema)) {
            continue;
        }
        pending.extend(schema.get_array("allOf").iter().rev());
        if let Some(reference) = schema.get_text("$ref") {
            pending.push(document.resolve_reference(reference)?);
        }
        found.push(schema);
    }
    Ok(found)
}

/// Merges the members of `schema` into one object. Constraints that conflict stay in an `allOf`.
pub fn flatten_schema(document: Document, schema: &Value) -> Result<Value, ConversionError> {
    document.follow_references(schema)?;
    if schema.is_boolean() {
        return Ok(schema.clone());
    }
    let members = collect_members(document, schema)?;
    let is_member = |branch: &Value| {
        document
            .follow_references(branch)
            .is_ok_and(|target| members.iter().any(|member| std::ptr::eq(*member, target)))
    };
    let mut merged = Object::new();
    let mut conflicting = Vec::new();
    for member in members.iter().filter_map(|member| member.as_object()) {
        let ignores_siblings = member.contains_key("$ref") && document.version != Version::V31;
        let mut constraints = Object::new();
        for (keyword, value) in member {
            match keyword.as_str() {
                "$ref" | "allOf" => {}
                _ if is_annotation(keyword) || keyword.ends_with("nullable") => {
                    merged.entry(keyword).or_insert_with(|| value.clone());
                }
                _ if is_mask(keyword) => {
                    constraints.insert(keyword.clone(), value.clone());
                }
                _ if ignores_siblings => {}
                // A base schema that lists its subtypes would make validation recurse forever.
                "oneOf" | "anyOf" if member.get_array(keyword).iter().any(is_member) => {}
                "properties" => add_properties(&mut merged, member),
                "required" => {
                    let names =
                        [merged.get_array("required"), member.get_array("required")].concat();
                    merged.insert(keyword.clone(), names.into());
                }
                // Documents intend these for the merged object, not for one member's properties.
                "additionalProperties" | "unevaluatedProperties" => {
                    merged.entry(keyword).or_insert_with(|| value.clone());
                }
                _ if keyword.starts_with("x-") => {
                    merged.insert(keyword.clone(), value.clone());
                }
                _ => {
                    constraints.insert(keyword.clone(), value.clone());
                }
            }
        }
        if constraints
            .iter()
            .any(|(keyword, value)| merged.get(keyword).is_some_and(|other| other != value))
        {
            conflicting.push(Value::Object(constraints));
        } else {
            merged.extend(constraints);
        }
    }
    if !conflicting.is_empty() {
        merged.insert("allOf".into(), conflicting.into());
    }
    Ok(merged.into())
}

fn add_properties(merged: &mut Object, member: &Object) {
    let Value::Object(properties) = merged.entry("properties").or_insert_with(|| json!({})) else {
        return;
    };
    for (name, schema) in member.iter_members("properties") {
        match properties.get_mut(name) {
            Some(existing) if existing != schema => {
                *existing = json!({"allOf": [existing, schema]})
            }
            Some(_) => {}
            None => {
                properties.insert(name.clone(), schema.clone());
            }
        }
    }
}
