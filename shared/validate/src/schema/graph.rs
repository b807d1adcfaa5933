//! Traverses a JSON Schema as a graph, whose edges are nested subschemas and local references.

use alloc::collections::BTreeSet;
use alloc::vec::Vec;
use percent_encoding::percent_decode_str;
use serde_json::Value;

pub(super) const REFERENCE_KEYWORDS: [&str; 3] = ["$ref", "$dynamicRef", "$recursiveRef"];
pub(super) const COMPOSITION_KEYWORDS: [&str; 3] = ["allOf", "anyOf", "oneOf"];

/// How a keyword's value contains subschemas.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum SubschemaLayout {
    /// One subschema, or an array of subschemas.
    SingleOrList,
    /// An object whose values are subschemas.
    Map,
}

/// Returns `None` for a keyword whose value contains no subschema.
pub(crate) fn get_subschema_layout(keyword: &str) -> Option<SubschemaLayout> {
    match keyword {
        "properties" | "patternProperties" | "$defs" | "definitions" | "dependentSchemas"
        | "dependencies" => Some(SubschemaLayout::Map),
        "items"
        | "prefixItems"
        | "additionalItems"
        | "unevaluatedItems"
        | "contains"
        | "additionalProperties"
        | "unevaluatedProperties"
        | "propertyNames"
        | "allOf"
        | "anyOf"
        | "oneOf"
        | "not"
        | "if"
        | "then"
        | "else"
        | "contentSchema" => Some(SubschemaLayout::SingleOrList),
        _ => None,
    }
}

/// Returns the subschemas in `value`, which is the value of `keyword`.
pub(super) fn iter_subschemas<'a>(
    keyword: &str,
    value: &'a Value,
) -> impl Iterator<Item = &'a Value> + use<'a> {
    let (list, map_values) = match (get_subschema_layout(keyword), value) {
        (Some(SubschemaLayout::Map), Value::Object(subschemas)) => {
            (&[][..], Some(subschemas.values()))
        }
        (Some(SubschemaLayout::SingleOrList), Value::Array(subschemas)) => {
            (subschemas.as_slice(), None)
        }
        (Some(SubschemaLayout::SingleOrList), subschema) => {
            (core::slice::from_ref(subschema), None)
        }
        _ => (&[][..], None),
    };
    list.iter().chain(map_values.into_iter().flatten())
}

fn iter_keywords(schema: &Value) -> impl Iterator<Item = (&str, &Value)> {
    schema.as_object().into_iter().flatten().map(|(keyword, value)| (keyword.as_str(), value))
}

/// A view of a JSON Schema for traversing its subschemas. Every traversal terminates on cycles.
#[derive(Clone, Copy)]
pub struct SchemaGraph<'a> {
    /// The root schema, against which references are resolved.
    pub root: &'a Value,
}

impl<'a> SchemaGraph<'a> {
    /// Returns the subschema that a local `reference` names, by JSON pointer or by anchor.
    pub fn resolve_reference(&self, reference: &str) -> Option<&'a Value> {
        let fragment = percent_decode_str(reference.strip_prefix('#')?).decode_utf8().ok()?;
        match fragment.chars().next() {
            None | Some('/') => self.root.pointer(&fragment),
            Some(_) => find_anchor(self.root, &fragment),
        }
    }

    /// Returns the direct subschemas and reference targets that apply to the same value as
    /// `schema`.
    pub(super) fn collect_in_place_subschemas(&self, schema: &'a Value) -> Vec<&'a Value> {
        let mut subschemas = Vec::new();
        for (keyword, value) in iter_keywords(schema) {
            match keyword {
                "allOf" | "anyOf" | "oneOf" | "not" | "if" | "then" | "else"
                | "dependentSchemas" | "dependencies" => {
                    subschemas.extend(iter_subschemas(keyword, value))
                }
                _ if REFERENCE_KEYWORDS.contains(&keyword) => subschemas
                    .extend(value.as_str().and_then(|reference| self.resolve_reference(reference))),
                _ => {}
            }
        }
        subschemas
    }

    /// Returns `schemas`, and every subschema that may apply to the same value through references,
    /// composition and conditionals. Subschemas under `not` are excluded.
    pub fn collect_applicable(
        &self,
        schemas: impl IntoIterator<Item = &'a Value>,
    ) -> Vec<&'a Value> {
        let mut pending: Vec<&Value> = schemas.into_iter().collect();
        let mut visited = BTreeSet::new();
        let mut subschemas = Vec::new();
        while let Some(schema) = pending.pop() {
            if schema.is_object() && visited.insert(core::ptr::from_ref(schema)) {
                let negated = schema.get("not").map(core::ptr::from_ref);
                let others = self.collect_in_place_subschemas(schema).into_iter();
                pending.extend(others.filter(|other| Some(core::ptr::from_ref(*other)) != negated));
                subschemas.push(schema);
            }
        }
        subschemas
    }

    /// Returns the subschemas that apply, through `properties`, to the member `name` of a value
    /// that `schemas` apply to.
    pub fn collect_property_schemas(&self, schemas: &[&'a Value], name: &str) -> Vec<&'a Value> {
        self.collect_applicable(
            schemas.iter().filter_map(|schema| schema.get("properties")?.get(name)),
        )
    }

    /// Returns the subschemas that `schema` contains or references directly.
    fn iter_successors(self, schema: &'a Value) -> impl Iterator<Item = &'a Value> {
        iter_keywords(schema).flat_map(move |(keyword, value)| {
            let reference = value.as_str().filter(|_| REFERENCE_KEYWORDS.contains(&keyword));
            iter_subschemas(keyword, value)
                .chain(reference.and_then(|reference| self.resolve_reference(reference)))
        })
    }

    /// Calls `visit` once for each subschema that is reachable from `start_schemas`, including
    /// those.
    pub fn visit_reachable(&self, start_schemas: &[&'a Value], mut visit: impl FnMut(&'a Value)) {
        let mut pending = start_schemas.to_vec();
        let mut visited = BTreeSet::new();
        while let Some(schema) = pending.pop() {
            if !schema.is_object() || !visited.insert(core::ptr::from_ref(schema)) {
                continue;
            }
            visit(schema);
            pending.extend(self.iter_successors(schema));
        }
    }
}

fn find_anchor<'a>(schema: &'a Value, name: &str) -> Option<&'a Value> {
    iter_keywords(schema).find_map(|(keyword, value)| match (keyword, value.as_str()) {
        ("$anchor" | "$dynamicAnchor", Some(anchor)) if anchor == name => Some(schema),
        ("$id", Some(id)) if id.strip_prefix('#') == Some(name) => Some(schema),
        _ => iter_subschemas(keyword, value).find_map(|child| find_anchor(child, name)),
    })
}
