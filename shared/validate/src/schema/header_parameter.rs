//! The arguments that have an `x-mcp-header` keyword.

use super::graph::SchemaGraph;
use super::keywords::{HEADER_KEYWORD, HEADER_PREFIX, is_masked, strip_header_prefix};
use crate::header;
use crate::problem::DiagnosticPath;
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use serde_json::Value;

/// The largest integer below which a JavaScript number represents every integer exactly: 2^53 - 1.
const MAX_SAFE_INTEGER: f64 = 9_007_199_254_740_991.0;

/// An argument that clients of MCP 2026-07-28 repeat in an `Mcp-Param-*` request header.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HeaderParameter {
    /// The lowercase header name, including the `mcp-param-` prefix.
    pub header: String,
    /// The keys that lead from the arguments object to the value.
    pub path: Vec<String>,
    /// The value's JSON Schema type.
    pub kind: HeaderParameterType,
}

/// The JSON Schema types that `x-mcp-header` allows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HeaderParameterType {
    /// `type: string`
    String,
    /// `type: boolean`
    Boolean,
    /// `type: integer`, with bounds within ±(2^53 - 1).
    Integer,
}

impl HeaderParameter {
    /// Returns this parameter's value in `arguments`. `get_member` looks up one key in an object, so
    /// that any JSON representation can be used.
    pub fn get_value<T>(
        &self,
        arguments: T,
        get_member: impl Fn(T, &str) -> Option<T>,
    ) -> Option<T> {
        self.path.iter().try_fold(arguments, |object, key| get_member(object, key))
    }
}

/// Returns the valid header parameters of an input schema, and reports the invalid ones.
pub(super) fn collect_header_parameters(
    graph: SchemaGraph,
    path: &DiagnosticPath,
) -> Vec<HeaderParameter> {
    let mut declared_count = 0;
    graph.visit_reachable(&[graph.root], |schema| {
        declared_count += usize::from(schema.get(HEADER_KEYWORD).is_some());
    });
    let mut collector = Collector { graph, parameters: Vec::new(), visited_count: 0 };
    collector.visit_properties(graph.root, &graph.collect_applicable([graph.root]), &[], path);
    if collector.visited_count < declared_count {
        path.report_error(
            "an `x-mcp-header` is not reached through `properties` alone",
            "move it to a property at a fixed path",
        );
    }
    collector.parameters
}

struct Collector<'a> {
    graph: SchemaGraph<'a>,
    parameters: Vec<HeaderParameter>,
    /// The number of `x-mcp-header` keywords visited, including invalid ones.
    visited_count: usize,
}

impl<'a> Collector<'a> {
    /// `applicable` contains every subschema that applies to the same value as `schema`, and
    /// `value_keys` leads from the arguments object to that value.
    fn visit_properties(
        &mut self,
        schema: &'a Value,
        applicable: &[&'a Value],
        value_keys: &[String],
        path: &DiagnosticPath,
    ) {
        let Some(Value::Object(properties)) = schema.get("properties") else { return };
        let properties_path = path.join_key("properties");
        for (name, property) in properties {
            let path = properties_path.join_key(name);
            let property_keys = [value_keys, core::slice::from_ref(name)].concat();
            let mut property_schemas = self.graph.collect_property_schemas(applicable, name);
            // A mask on an object also applies to its members.
            property_schemas.extend(applicable.iter().copied().filter(|schema| is_masked(schema)));
            if let Some(header_name) = property.get(HEADER_KEYWORD) {
                self.visited_count += 1;
                if property_schemas.iter().any(|schema| is_masked(schema)) {
                    path.report_error(
                        "a masked property has an `x-mcp-header`",
                        "remove one of the two",
                    );
                }
                let header_name = header_name.as_str().unwrap_or_default();
                self.add_parameter(
                    header_name,
                    property,
                    &property_keys,
                    &path.join_key(HEADER_KEYWORD),
                );
            }
            self.visit_properties(property, &property_schemas, &property_keys, &path);
        }
    }

    fn add_parameter(
        &mut self,
        header_name: &str,
        property: &Value,
        value_keys: &[String],
        path: &DiagnosticPath,
    ) {
        let name = strip_header_prefix(header_name);
        if let Err(error) = header::check_argument_header(name) {
            path.report_error(
                format_args!("`x-mcp-header` `{header_name}` {error}"),
                "choose another name",
            );
            return;
        }
        let header = format!("{HEADER_PREFIX}{}", name.to_ascii_lowercase());
        if self.parameters.iter().any(|parameter| parameter.header == header) {
            path.report_error(
                format_args!("`x-mcp-header` `{name}` is used twice"),
                "give each property a distinct header name",
            );
            return;
        }
        let Some(kind) = get_parameter_type(property) else {
            path.report_error(
                "`x-mcp-header` is on a property whose type cannot be sent in a header",
                "make it a string, a boolean, or an integer with `minimum` and `maximum` within ±(2^53-1)",
            );
            return;
        };
        self.parameters.push(HeaderParameter { header, path: value_keys.to_vec(), kind });
    }
}

fn get_parameter_type(property: &Value) -> Option<HeaderParameterType> {
    let has_safe_bound = |keyword| {
        let bound = property.get(keyword).and_then(Value::as_f64);
        bound.is_some_and(|bound| (-MAX_SAFE_INTEGER..=MAX_SAFE_INTEGER).contains(&bound))
    };
    match property.get("type")?.as_str()? {
        "string" => Some(HeaderParameterType::String),
        "boolean" => Some(HeaderParameterType::Boolean),
        "integer" if has_safe_bound("minimum") && has_safe_bound("maximum") => {
            Some(HeaderParameterType::Integer)
        }
        _ => None,
    }
}
