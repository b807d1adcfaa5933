//! Checks and analyzes a tool's JSON Schemas at load time, without a JSON Schema engine.

mod graph;
mod header_parameter;
mod input;
mod keywords;
mod limits;
mod structure;

pub use graph::SchemaGraph;
pub(crate) use graph::{SubschemaLayout, get_subschema_layout};
pub use header_parameter::{HeaderParameter, HeaderParameterType};
pub use input::InputSchema;
pub use keywords::{MASK_KEYWORDS, is_masked};
pub use limits::SchemaLimits;

use crate::problem::DiagnosticPath;
use alloc::string::{String, ToString};
use keywords::{HEADER_KEYWORD, strip_header_prefix};
use serde_json::{Value, json};

/// A supported version of JSON Schema.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    /// Draft 7.
    Draft7,
    /// Draft 2019-09.
    Draft2019,
    /// Draft 2020-12, the default.
    Draft2020,
}

impl Dialect {
    /// Returns the dialect that the `$schema` value `uri` names, if it is supported.
    pub fn from_uri(uri: &str) -> Option<Dialect> {
        let (_scheme, path) = uri.trim_end_matches('#').split_once("://json-schema.org/")?;
        match path {
            "draft-07/schema" => Some(Dialect::Draft7),
            "draft/2019-09/schema" => Some(Dialect::Draft2019),
            "draft/2020-12/schema" => Some(Dialect::Draft2020),
            _ => None,
        }
    }
}

/// A schema that passed the structural checks. It is stored as text, which needs about a tenth of
/// the memory of a value tree.
#[derive(Clone, Debug)]
pub struct Schema {
    /// The schema as configured, in compact JSON.
    pub text: String,
    /// The dialect that `$schema` selects.
    pub dialect: Dialect,
    /// The root has `type: object`.
    pub is_object: bool,
    /// The schema uses one of [`MASK_KEYWORDS`].
    pub has_masks: bool,
    /// The text that clients receive, if it differs from `text`.
    advertised_text: Option<String>,
}

impl Schema {
    /// Returns the schema that clients receive: without mask keywords, and in a form that every
    /// client accepts.
    pub fn advertised_text(&self) -> &str {
        self.advertised_text.as_deref().unwrap_or(&self.text)
    }

    /// Parses [`Schema::text`] into a value tree.
    pub fn to_value(&self) -> Value {
        serde_json::from_str(&self.text).unwrap_or(Value::Bool(false))
    }

    /// Checks the schema `root`. Returns `None` if errors were reported.
    pub(crate) fn from_value(
        root: &Value,
        limits: &SchemaLimits,
        path: &DiagnosticPath,
    ) -> Option<Schema> {
        if !root.is_object() {
            path.report_error(
                "the schema is not a mapping",
                "write a JSON Schema object, or valid JSON in a string",
            );
            return None;
        }
        let text = root.to_string();
        if text.len() > limits.max_schema_bytes {
            let quantity = format_args!("{} bytes", text.len());
            structure::report_limit("maxSchemaBytes", limits.max_schema_bytes, quantity, path);
            return None;
        }
        let dialect = match root.get("$schema") {
            None => Some(Dialect::Draft2020),
            Some(uri) => uri.as_str().and_then(Dialect::from_uri),
        };
        if dialect.is_none() {
            path.join_key("$schema").report_error(
                "unsupported JSON Schema dialect in `$schema`",
                "use 2020-12, 2019-09 or draft-07",
            );
        }
        let features = structure::check_structure(root, limits, path)?;
        let has_boolean_property = root
            .get("properties")
            .and_then(Value::as_object)
            .is_some_and(|properties| properties.values().any(Value::is_boolean));
        let needs_rewrite =
            features.has_masks || features.has_header_parameters || has_boolean_property;
        Some(Schema {
            advertised_text: needs_rewrite.then(|| build_advertised_text(root.clone())),
            is_object: root.get("type").is_some_and(|type_name| type_name == "object"),
            has_masks: features.has_masks,
            dialect: dialect?,
            text,
        })
    }
}

fn build_advertised_text(mut root: Value) -> String {
    rewrite_gateway_keywords(&mut root);
    // One official MCP client rejects the entire tool list if a top-level property is a boolean.
    if let Some(Value::Object(properties)) = root.get_mut("properties") {
        for property in properties.values_mut() {
            match property {
                Value::Bool(true) => *property = json!({}),
                Value::Bool(false) => *property = json!({"not": {}}),
                _ => {}
            }
        }
    }
    root.to_string()
}

/// Removes the mask keywords, and the optional prefix of each `x-mcp-header`, from `schema` and its
/// subschemas.
fn rewrite_gateway_keywords(schema: &mut Value) {
    let Some(keywords) = schema.as_object_mut() else { return };
    keywords.retain(|keyword, _| !MASK_KEYWORDS.contains(&keyword.as_str()));
    for (keyword, value) in keywords {
        match (get_subschema_layout(keyword), value) {
            (None, Value::String(name)) if keyword == HEADER_KEYWORD => {
                *name = strip_header_prefix(name).into();
            }
            (None, _) => {}
            (Some(SubschemaLayout::Map), Value::Object(subschemas)) => {
                for subschema in subschemas.values_mut() {
                    rewrite_gateway_keywords(subschema);
                }
            }
            (Some(_), Value::Array(subschemas)) => {
                for subschema in subschemas {
                    rewrite_gateway_keywords(subschema);
                }
            }
            (Some(_), subschema) => rewrite_gateway_keywords(subschema),
        }
    }
}
