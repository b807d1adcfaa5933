//! Extracts the headers and the output schema from an operation's 2xx responses.

use super::body::BodyFormat;
use super::document::{ConversionError, Version};
use super::operation::Operation;
use super::schema::Translator;
use crate::json::JsonExt;
use serde_json::{Value, json};
use toolgate_validate::header;

fn iter_success_responses<'a>(operation: &Operation<'a>) -> impl Iterator<Item = &'a Value> {
    let responses =
        operation.fields.iter_members("responses").filter(|(status, _)| status.starts_with('2'));
    responses
        .map(|(_, response)| operation.document.follow_references(response).unwrap_or(&Value::Null))
}

/// Returns the declared response headers that may be shown to a model.
pub fn list_visible_headers<'a>(operation: &Operation<'a>) -> Vec<&'a str> {
    let mut names: Vec<&str> = Vec::new();
    for (name, _) in
        iter_success_responses(operation).flat_map(|response| response.iter_members("headers"))
    {
        if header::check_response_header(name).is_ok()
            && !names.iter().any(|seen| seen.eq_ignore_ascii_case(name))
        {
            names.push(name);
        }
    }
    names
}

/// Returns the schema of `structuredContent`. Returns `None` unless all 2xx responses have the same
/// JSON schema, and it describes an object or an array.
pub fn build_output_schema(
    operation: &Operation,
    translator: &mut Translator,
) -> Result<Option<Value>, ConversionError> {
    let mut schemas =
        iter_success_responses(operation).map(|response| get_json_schema(operation, response));
    let Some(source_schema) = schemas.next().flatten() else { return Ok(None) };
    if schemas.any(|other| other != Some(source_schema)) {
        return Ok(None);
    }
    let schema = translator.translate_schema(&translator.flatten_schema(source_schema)?)?;
    let root = match schema.get_text("type") {
        Some("array") => {
            json!({"type": "object", "properties": {"items": schema}, "required": ["items"]})
        }
        Some("object") => schema,
        _ => return Ok(None),
    };
    translator.link_definitions(root).map(Some)
}

/// Returns the schema of the first JSON media type of `response`.
fn get_json_schema<'a>(operation: &Operation, response: &'a Value) -> Option<&'a Value> {
    if operation.document.version == Version::Swagger {
        return response.get("schema");
    }
    let (_, media) = response.iter_members("content").find(|(media_type, _)| {
        let format = BodyFormat::from_media_type(media_type);
        matches!(format, BodyFormat::Json | BodyFormat::OtherJson | BodyFormat::Any)
    })?;
    media.get("schema")
}
