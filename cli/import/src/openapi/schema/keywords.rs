//! Translates individual schema keywords. An unknown keyword, or one with an invalid value, is
//! omitted.

use crate::json::{JsonExt, Object, scalar_to_string};
use serde_json::{Value, json};
use std::collections::BTreeSet;

/// How a keyword contains subschemas.
#[derive(Clone, Copy, PartialEq)]
pub enum SubschemaKind {
    Single,
    List,
    Map,
}

/// Returns how `keyword` contains subschemas, or `None` if it contains none.
pub fn get_subschema_kind(keyword: &str) -> Option<SubschemaKind> {
    match keyword {
        "items"
        | "additionalProperties"
        | "unevaluatedProperties"
        | "unevaluatedItems"
        | "contains"
        | "propertyNames"
        | "not"
        | "if"
        | "then"
        | "else" => Some(SubschemaKind::Single),
        "allOf" | "anyOf" | "oneOf" | "prefixItems" => Some(SubschemaKind::List),
        "properties" | "patternProperties" | "dependentSchemas" => Some(SubschemaKind::Map),
        _ => None,
    }
}

/// Returns true if `keyword` documents a value without constraining it.
pub fn is_annotation(keyword: &str) -> bool {
    ["title", "description", "default", "example", "examples", "deprecated"].contains(&keyword)
}

/// Returns the 2020-12 name and value of a keyword of `schema` that contains no subschema, or
/// `None` to omit it.
pub fn translate_keyword(
    keyword: &str,
    value: &Value,
    schema: &Object,
    warnings: &mut BTreeSet<String>,
) -> Option<(String, Value)> {
    let parse_number = || match value {
        Value::String(text) => text.trim().parse::<serde_json::Number>().ok(),
        other => other.as_number().cloned(),
    };
    let value = match keyword {
        "type" => translate_type(value)?,
        "minimum" if schema.is_true("exclusiveMinimum") => {
            return Some(("exclusiveMinimum".into(), parse_number()?.into()));
        }
        "maximum" if schema.is_true("exclusiveMaximum") => {
            return Some(("exclusiveMaximum".into(), parse_number()?.into()));
        }
        "minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum" => parse_number()?.into(),
        "multipleOf" => parse_number().filter(|number| number.as_f64() > Some(0.0))?.into(),
        "minLength" | "maxLength" | "minItems" | "maxItems" | "minProperties" | "maxProperties"
        | "minContains" | "maxContains" => {
            (parse_number()?.as_f64().filter(|count| *count >= 0.0)? as u64).into()
        }
        "uniqueItems" | "deprecated" | "x-mask" if schema.is_true(keyword) => true.into(),
        "$ref" | "title" | "description" | "format" | "contentEncoding" | "contentMediaType"
        | "x-mask-pattern" => schema.get_text(keyword)?.into(),
        "pattern" => value.as_str()?.into(),
        "enum" => translate_enum(value.as_array()?, schema)?,
        "const" | "default" | "x-tokenize" => value.clone(),
        "dependentRequired" if value.as_object()?.values().all(Value::is_array) => value.clone(),
        // Only scalar examples are kept. An example object would use more tokens than its schema.
        "example" => return scalar_to_string(value).map(|_| ("examples".into(), json!([value]))),
        "examples" if value.as_array()?.iter().all(|item| scalar_to_string(item).is_some()) => {
            value.clone()
        }
        "x-sensitive" if value == true => {
            warnings.insert("`x-sensitive` is left out: here it would send ****** to the API; `x-mask` asks for that".into());
            return None;
        }
        _ => return None,
    };
    Some((keyword.into(), value))
}

fn translate_type(source: &Value) -> Option<Value> {
    let normalize_type = |name: &Value| {
        let name = if name.is_null() { "null".into() } else { name.as_str()?.to_ascii_lowercase() };
        let known = ["string", "integer", "number", "boolean", "array", "object", "null"];
        if name == "file" { Some("string") } else { known.into_iter().find(|known| *known == name) }
    };
    match source {
        Value::Array(names) if !names.is_empty() => {
            let types: Vec<&str> = names.iter().map(normalize_type).collect::<Option<_>>()?;
            Some(deduplicate(types.into_iter().map(Value::from)).into())
        }
        Value::String(_) => normalize_type(source).map(Value::from),
        _ => None,
    }
}

/// Converts the values of an `enum` to the schema's type. YAML documents often leave strings
/// unquoted, and quote numbers.
fn translate_enum(source: &[Value], schema: &Object) -> Option<Value> {
    let coerce = |value: &Value| match (schema.get_text("type"), value) {
        (Some("string"), _) => scalar_to_string(value).map(Value::from),
        (Some("integer" | "number" | "boolean"), Value::String(text)) => {
            serde_json::from_str(text).ok()
        }
        _ => None,
    };
    let values =
        deduplicate(source.iter().map(|value| coerce(value).unwrap_or_else(|| value.clone())));
    (!values.is_empty()).then(|| values.into())
}

fn deduplicate(values: impl IntoIterator<Item = Value>) -> Vec<Value> {
    let mut seen = BTreeSet::new();
    values.into_iter().filter(|value| seen.insert(value.to_string())).collect()
}

/// Returns the required properties that are not `excluded`, including those that have `required:
/// true` as in JSON Schema draft 3.
pub fn list_required(schema: &Object, excluded: &[String]) -> Vec<Value> {
    let marked = schema
        .iter_members("properties")
        .filter(|(_, property)| property.is_true("required"))
        .map(|(name, _)| name.clone());
    let names = schema.get_array("required").iter().filter_map(scalar_to_string).chain(marked);
    deduplicate(names.filter(|name| !excluded.contains(name)).map(Value::from))
}

/// Returns `schema` extended to accept null.
pub fn make_nullable(mut schema: Object) -> Value {
    if ["$ref", "allOf", "anyOf", "oneOf", "not", "const"]
        .iter()
        .any(|keyword| schema.contains_key(*keyword))
    {
        let (mut outer, inner): (Object, Object) =
            schema.into_iter().partition(|(keyword, _)| is_annotation(keyword));
        outer.insert("anyOf".into(), json!([inner, {"type": "null"}]));
        return outer.into();
    }
    for (keyword, null) in [("type", json!("null")), ("enum", Value::Null)] {
        if let Some(value) = schema.get_mut(keyword) {
            let existing = value.as_array().cloned().unwrap_or_else(|| vec![value.clone()]);
            *value = deduplicate(existing.into_iter().chain([null])).into();
        }
    }
    schema.into()
}
