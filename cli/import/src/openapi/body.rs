//! Selects the media type of a request body, and converts the body to tool arguments.

use super::arguments::{Argument, Requirement};
use super::document::ConversionError;
use super::parameter;
use super::schema::{Translator, is_annotation};
use crate::json::{self, JsonExt, Object};
use serde_json::{Value, json};
use toolgate_validate::header::strip_media_parameters;
use toolgate_validate::mapping::Location;

const JSON_MEDIA_TYPE: &str = "application/json";
const BYTES_MEDIA_TYPE: &str = "application/octet-stream";

/// The category of a media type. The variants are in order of preference.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum BodyFormat {
    Json,
    OtherJson,
    Form,
    Multipart,
    Any,
    Text,
    Bytes,
    Unsupported,
}

impl BodyFormat {
    /// Classifies a media type, ignoring its parameters.
    pub fn from_media_type(media_type: &str) -> BodyFormat {
        let essence = strip_media_parameters(media_type).to_ascii_lowercase();
        let text_suffixes = [
            "xml",
            "yaml",
            "json",
            "jsonl",
            "json-seq",
            "jwt",
            "graphql",
            "sql",
            "javascript",
            "sdp",
        ];
        match essence.as_str() {
            JSON_MEDIA_TYPE => BodyFormat::Json,
            "application/x-www-form-urlencoded" => BodyFormat::Form,
            "multipart/form-data" => BodyFormat::Multipart,
            "*/*" | "application/*" | "" => BodyFormat::Any,
            other if other.ends_with("+json") || other.ends_with("/json") => BodyFormat::OtherJson,
            other if other.starts_with("multipart/") => BodyFormat::Unsupported,
            other
                if other.starts_with("text/")
                    || text_suffixes.iter().any(|suffix| other.ends_with(suffix)) =>
            {
                BodyFormat::Text
            }
            _ => BodyFormat::Bytes,
        }
    }
}

/// A request body as tool arguments.
#[derive(Default)]
pub struct Body {
    pub arguments: Vec<Argument>,
    /// The media type to send, or `None` for `application/json`.
    pub content_type: Option<String>,
}

/// Converts an OpenAPI `requestBody`, using the most preferred of its media types.
pub fn convert_body(body: &Value, translator: &mut Translator) -> Result<Body, ConversionError> {
    let Some((media_type, media)) = body
        .iter_members("content")
        .min_by_key(|(media_type, _)| BodyFormat::from_media_type(media_type))
    else {
        return Ok(Body::default());
    };
    let mut schema = translator.flatten_schema(media.get_or_null("schema"))?;
    let format = match BodyFormat::from_media_type(media_type) {
        BodyFormat::Any if is_file(&schema) => BodyFormat::Bytes,
        BodyFormat::Any => BodyFormat::Json,
        BodyFormat::Unsupported => {
            return Err(ConversionError::UnsupportedMediaType(media_type.clone()));
        }
        format => format,
    };
    let content_type = match format {
        BodyFormat::Form | BodyFormat::Multipart => strip_media_parameters(media_type),
        _ if !media_type.contains('*') && !media_type.is_empty() => media_type,
        BodyFormat::Text => "text/plain",
        BodyFormat::Bytes => BYTES_MEDIA_TYPE,
        _ => JSON_MEDIA_TYPE,
    };
    if format == BodyFormat::Multipart {
        convert_file_fields(&mut schema, media.get_or_null("encoding"), translator)?;
    }
    let to_single_argument = |mut schema: Value| {
        if let Some(description) = body.get_text("description") {
            json::set_if_absent(&mut schema, &["description"], description);
        }
        let requirement =
            if body.is_true("required") { Requirement::Required } else { Requirement::Optional };
        vec![Argument {
            location: Location::Body,
            wire_name: None,
            schema,
            requirement,
            style: None,
        }]
    };
    let arguments = match format {
        BodyFormat::Text | BodyFormat::Bytes => {
            to_single_argument(convert_raw_body(&schema, format, content_type, translator)?)
        }
        _ => {
            let mut translated = translator.translate_schema(&schema)?;
            let encoding = if format < BodyFormat::Form {
                &Value::Null
            } else {
                media.get_or_null("encoding")
            };
            match split_into_fields(&translated, body.is_true("required"), encoding, format) {
                Some(fields) => {
                    json::remove_value(&mut translated, &["properties"]);
                    translator.require_no_masks(&translated)?;
                    fields
                }
                None => to_single_argument(translated),
            }
        }
    };
    Ok(Body {
        arguments,
        content_type: (content_type != JSON_MEDIA_TYPE).then(|| content_type.into()),
    })
}

/// Returns one argument per property of `schema`, or `None` if splitting the body would lose a
/// constraint.
fn split_into_fields(
    schema: &Value,
    is_required: bool,
    encoding: &Value,
    format: BodyFormat,
) -> Option<Vec<Argument>> {
    let properties = schema.get_or_null("properties").as_object()?;
    let required = schema.get_array("required");
    let survives_split = |(keyword, value): (&String, &Value)| match keyword.as_str() {
        "properties" => {
            !properties.is_empty() || schema.get_or_null("additionalProperties") == false
        }
        "required" => required
            .iter()
            .all(|name| name.as_str().is_some_and(|name| properties.contains_key(name))),
        "type" => value == "object" || *value == json!(["object", "null"]),
        "additionalProperties" | "unevaluatedProperties" => value == false,
        other => is_annotation(other),
    };
    let get_style = |name: &str, property: &Value| {
        let field_encoding = encoding.get_or_null(name);
        let is_json = field_encoding.get_text("contentType").is_some_and(|media_type| {
            BodyFormat::from_media_type(media_type) <= BodyFormat::OtherJson
        });
        match field_encoding.get("style").or(field_encoding.get("explode")) {
            Some(_) => parameter::get_style_mapping(
                Location::Body,
                field_encoding,
                property.get_text("type"),
            ),
            None if is_json
                && format == BodyFormat::Form
                && property.get_text("type") != Some("string") =>
            {
                Some(json!({"style": "json"}))
            }
            None => None,
        }
    };
    let arguments = properties.iter().map(|(name, property)| Argument {
        location: Location::Body,
        wire_name: Some(name.clone()),
        schema: property.clone(),
        requirement: match (required.iter().any(|item| item == name), is_required) {
            (false, _) => Requirement::Optional,
            (true, true) => Requirement::Required,
            (true, false) => Requirement::RequiredWithBody,
        },
        style: get_style(name, property),
    });
    let arguments: Vec<Argument> = arguments.collect();
    // No body is sent if no field is given, so a required body that may be `{}` cannot be split.
    let can_split =
        schema.as_object()?.iter().all(survives_split) && !(is_required && required.is_empty());
    // Only a separate field can have a style, and a wrong encoding is worse than a lost constraint.
    let has_style = arguments.iter().any(|argument| argument.style.is_some());
    if can_split || has_style { Some(arguments) } else { None }
}

fn is_file(schema: &Value) -> bool {
    let is_unencoded =
        schema.get("contentMediaType").is_some() && schema.get("contentEncoding").is_none();
    schema.get_text("type") == Some("file")
        || schema.get_text("format") == Some("binary")
        || is_unencoded
}

/// Returns the schema of a file argument. The model supplies base64, which the gateway decodes.
fn build_file_schema(source_schema: &Value, media_type: Option<&str>) -> Value {
    let media_type = media_type
        .or(source_schema.get_text("contentMediaType"))
        .filter(|media_type| !media_type.contains(['*', ',']));
    json::without_empty_members(json!({
        "type": "string",
        "format": "binary",
        "contentEncoding": "base64",
        "contentMediaType": media_type,
        "description": source_schema.get_text("description"),
    }))
}

/// Replaces the schema of each file field of a multipart body, including those in `oneOf` and
/// `anyOf` branches.
fn convert_file_fields(
    schema: &mut Value,
    encoding: &Value,
    translator: &Translator,
) -> Result<(), ConversionError> {
    let properties: Option<&mut Object> =
        schema.get_mut("properties").and_then(Value::as_object_mut);
    for (name, property) in properties.into_iter().flatten() {
        let mut flattened = translator.flatten_schema(property)?;
        let media_type = encoding.get_or_null(name).get_text("contentType");
        let item = translator.flatten_schema(flattened.get_or_null("items"))?;
        if is_file(&item) {
            translator.require_no_masks(&item)?;
            json::set_value(&mut flattened, &["items"], build_file_schema(&item, media_type));
            *property = flattened;
        } else if is_file(&flattened) {
            translator.require_no_masks(&flattened)?;
            *property = build_file_schema(&flattened, media_type);
        }
    }
    for keyword in ["oneOf", "anyOf"] {
        for branch in schema.get_mut(keyword).map(json::children_mut).unwrap_or_default() {
            *branch = translator.flatten_schema(branch)?;
            if branch.get("oneOf").or(branch.get("anyOf")).is_none() {
                convert_file_fields(branch, encoding, translator)?;
            }
        }
    }
    Ok(())
}

/// Returns the schema of a text or binary body, which the model supplies as one string.
fn convert_raw_body(
    schema: &Value,
    format: BodyFormat,
    media_type: &str,
    translator: &mut Translator,
) -> Result<Value, ConversionError> {
    let is_string = schema.get_text("type") == Some("string") && !is_file(schema);
    if is_string {
        return translator.translate_schema(schema);
    }
    translator.require_no_masks(schema)?;
    if schema.get("properties").is_some() || schema.get("items").is_some() {
        translator.add_warning(format!(
            "{media_type} cannot be built from fields: the model must write the entire body"
        ));
    }
    match format {
        BodyFormat::Bytes => Ok(build_file_schema(schema, None)),
        _ => Ok(json::without_empty_members(
            json!({"type": "string", "contentMediaType": media_type, "description": schema.get_text("description")}),
        )),
    }
}
