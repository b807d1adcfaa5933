//! Derives the set of a tool's arguments from its input schema.

use super::Schema;
use super::graph::SchemaGraph;
use super::header_parameter::{HeaderParameter, collect_header_parameters};
use super::keywords::HEADER_KEYWORD;
use super::limits::SchemaLimits;
use crate::problem::DiagnosticPath;
use alloc::collections::BTreeSet;
use alloc::string::String;
use alloc::vec::Vec;
use serde_json::{Map, Value};

/// A tool's input schema, and the facts about its arguments that the gateway needs for each call.
#[derive(Clone, Debug)]
pub struct InputSchema {
    /// The schema itself.
    pub schema: Schema,
    /// The names of the arguments that `properties` declares.
    pub properties: BTreeSet<String>,
    /// The regexes of `patternProperties`, which declare further arguments.
    pub name_patterns: Vec<String>,
    /// Undeclared arguments are accepted: the schema allows them explicitly, or has no `properties`.
    pub allows_undeclared_arguments: bool,
    /// The root sets `additionalProperties` or `unevaluatedProperties` to false, and there is no
    /// `patternProperties`.
    pub forbids_additional_properties: bool,
    /// The arguments that have an `x-mcp-header`.
    pub header_parameters: Vec<HeaderParameter>,
}

impl InputSchema {
    /// Checks the input schema `root`. Returns `None` if its structure is invalid.
    pub(crate) fn from_value(
        root: &Value,
        limits: &SchemaLimits,
        path: &DiagnosticPath,
    ) -> Option<InputSchema> {
        let schema = Schema::from_value(root, limits, path)?;
        if !schema.is_object {
            path.join_key("type").report_error(
                "the root of `inputSchema` is not `type: object`",
                "add `type: object`",
            );
        }
        let graph = SchemaGraph { root };
        let root_schemas = graph.collect_applicable([root]);
        let name_patterns: Vec<String> =
            iter_objects(&root_schemas, "patternProperties").flat_map(Map::keys).cloned().collect();
        let properties =
            iter_objects(&root_schemas, "properties").flat_map(Map::keys).cloned().collect();
        let has_properties = iter_objects(&root_schemas, "properties").next().is_some();
        let forbids_additional =
            name_patterns.is_empty() && iter_additional_schemas(root).any(|value| value == false);
        let allows_additional = root_schemas
            .iter()
            .any(|schema| iter_additional_schemas(schema).any(|value| value != false));
        let header_parameters = if schema.text.contains(HEADER_KEYWORD) {
            collect_header_parameters(graph, path)
        } else {
            Vec::new()
        };
        if schema.has_masks {
            check_mask_patterns(graph, path);
        }
        Some(InputSchema {
            schema,
            properties,
            name_patterns,
            allows_undeclared_arguments: !forbids_additional
                && (allows_additional || !has_properties),
            forbids_additional_properties: forbids_additional,
            header_parameters,
        })
    }

    /// Returns false only if the schema certainly rejects `argument`. This crate has no regex engine,
    /// so any `patternProperties` is assumed to match.
    pub(crate) fn may_accept_argument(&self, argument: &str) -> bool {
        self.is_open_ended() || self.properties.contains(argument)
    }

    /// Returns true if the schema may accept arguments that are not in `properties`.
    pub(crate) fn is_open_ended(&self) -> bool {
        self.allows_undeclared_arguments || !self.name_patterns.is_empty()
    }
}

/// Returns the value of `keyword` in each of `schemas` where it is an object.
fn iter_objects<'a>(
    schemas: &[&'a Value],
    keyword: &str,
) -> impl Iterator<Item = &'a Map<String, Value>> {
    schemas.iter().filter_map(move |schema| schema.get(keyword)?.as_object())
}

/// Returns the subschemas that `schema` applies to undeclared properties.
fn iter_additional_schemas(schema: &Value) -> impl Iterator<Item = &Value> {
    ["additionalProperties", "unevaluatedProperties"]
        .into_iter()
        .filter_map(|keyword| schema.get(keyword))
}

/// Reports an error if two different `x-mask-pattern` regexes apply to the same value.
fn check_mask_patterns(graph: SchemaGraph, path: &DiagnosticPath) {
    let has_distinct_patterns = |schemas: &[&Value]| {
        let patterns = schemas.iter().filter_map(|schema| schema.get("x-mask-pattern")?.as_str());
        patterns.collect::<BTreeSet<_>>().len() > 1
    };
    let mut has_conflict = false;
    graph.visit_reachable(&[graph.root], |schema| {
        let applicable = graph.collect_applicable([schema]);
        has_conflict |= has_distinct_patterns(&applicable)
            || iter_objects(&applicable, "properties").flat_map(Map::keys).any(|name| {
                has_distinct_patterns(&graph.collect_property_schemas(&applicable, name))
            });
    });
    if has_conflict {
        path.report_error("one property has two different `x-mask-pattern`s", "keep one");
    }
}
