//! The encoding of a request body.

use crate::header;
use crate::problem::DiagnosticPath;
use crate::schema::{InputSchema, SchemaGraph};
use crate::spec::Routing;
use alloc::collections::BTreeMap;
use alloc::string::String;
use alloc::vec::Vec;
use serde_json::Value;

/// How arguments are serialized into a request body. It follows from the media type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BodyFormat {
    /// A media type that ends in `/json` or `+json`.
    Json,
    /// `application/x-www-form-urlencoded`.
    Form,
    /// `multipart/form-data`.
    Multipart,
    /// Any other media type. The body is the text or bytes of one argument.
    Raw,
}

/// The validated encoding of a tool's request body.
#[derive(Clone, Debug)]
pub struct Body {
    /// How arguments are serialized.
    pub format: BodyFormat,
    /// The value of the `Content-Type` header, without a multipart boundary.
    pub content_type: String,
    /// The values that are sent as files, by argument name. If one argument is the entire multipart
    /// body, the keys are the names of its members.
    pub uploads: BTreeMap<String, Upload>,
}

/// An argument that is sent as a file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Upload {
    /// The schema's `contentMediaType`, or `application/octet-stream`.
    pub media_type: String,
    /// The argument is base64 text, and the backend receives the decoded bytes.
    pub is_base64: bool,
}

impl Body {
    pub(super) fn from_spec(
        routing: &Routing,
        body_argument: Option<&str>,
        input: &InputSchema,
        graph: SchemaGraph,
        routing_path: &DiagnosticPath,
    ) -> Body {
        let content_type = match routing.content_type.as_deref().map_or("json", str::trim) {
            "json" => "application/json",
            "form" => "application/x-www-form-urlencoded",
            "multipart" => "multipart/form-data",
            "text" => "text/plain; charset=utf-8",
            other => other,
        };
        if !is_media_type(content_type) {
            routing_path.join_key("contentType").report_error(
                format_args!("`contentType` {content_type:?} is not a media type"),
                "write one such as application/json, application/x-www-form-urlencoded or text/plain",
            );
        }
        let format =
            match header::strip_media_parameters(content_type).to_ascii_lowercase().as_str() {
                "application/x-www-form-urlencoded" => BodyFormat::Form,
                "multipart/form-data" => BodyFormat::Multipart,
                json if json.ends_with("/json") || json.ends_with("+json") => BodyFormat::Json,
                _ => BodyFormat::Raw,
            };
        let uploads = match format {
            BodyFormat::Json | BodyFormat::Form => BTreeMap::new(),
            BodyFormat::Raw => collect_uploads(graph, None),
            BodyFormat::Multipart => collect_uploads(
                graph,
                body_argument.filter(|name| input.properties.contains(*name)),
            ),
        };
        Body { format, content_type: content_type.into(), uploads }
    }
}

fn is_media_type(text: &str) -> bool {
    let Some((main_type, subtype)) = header::strip_media_parameters(text).split_once('/') else {
        return false;
    };
    header::is_valid_value(text) && header::is_token(main_type) && header::is_token(subtype)
}

/// Returns the file properties of `parent_argument`, or of the root schema if that is `None`.
fn collect_uploads(graph: SchemaGraph, parent_argument: Option<&str>) -> BTreeMap<String, Upload> {
    let mut parent_schemas = graph.collect_applicable([graph.root]);
    if let Some(name) = parent_argument {
        parent_schemas = graph.collect_property_schemas(&parent_schemas, name);
    }
    let mut uploads = BTreeMap::new();
    for schema in &parent_schemas {
        let Some(Value::Object(properties)) = schema.get("properties") else { continue };
        for name in properties.keys() {
            if let Some(upload) =
                detect_upload(graph, graph.collect_property_schemas(&parent_schemas, name))
            {
                uploads.insert(name.clone(), upload);
            }
        }
    }
    uploads
}

/// Returns the upload settings if `schemas` describe a file or an array of files.
fn detect_upload<'a>(graph: SchemaGraph<'a>, mut schemas: Vec<&'a Value>) -> Option<Upload> {
    let item_schemas =
        graph.collect_applicable(schemas.iter().filter_map(|schema| schema.get("items")));
    schemas.extend(item_schemas);
    let get_keyword = |name: &str| schemas.iter().find_map(|schema| schema.get(name)?.as_str());
    let media_type = get_keyword("contentMediaType").filter(|text| is_media_type(text));
    if media_type.is_none() && get_keyword("format") != Some("binary") {
        return None;
    }
    Some(Upload {
        media_type: media_type.unwrap_or("application/octet-stream").into(),
        is_base64: get_keyword("contentEncoding") == Some("base64"),
    })
}
