//! Converts Swagger 2.0 parameters to their OpenAPI 3 form.

use super::masks;
use super::operation::Operation;
use crate::json::{self, JsonExt, Object, scalar_to_string};
use serde_json::{Value, json};

const FORM: &str = "application/x-www-form-urlencoded";
const MULTIPART: &str = "multipart/form-data";

/// Returns the OpenAPI 3 parameters, and the `requestBody` or null.
pub fn upgrade_parameters(
    operation: &Operation,
    swagger_parameters: &[Value],
) -> (Vec<Value>, Value) {
    let operation_consumes = operation.fields.get_array("consumes");
    let consumes = if operation_consumes.is_empty() {
        operation.document.root.get_array("consumes")
    } else {
        operation_consumes
    };
    let consumes: Vec<&str> = consumes.iter().filter_map(Value::as_str).collect();
    let mut parameters = Vec::new();
    let mut fields = Vec::new();
    let mut body = Value::Null;
    for parameter in swagger_parameters {
        match parameter.get_text("in") {
            Some("body") => body = convert_body_parameter(parameter, &consumes),
            Some("formData") => fields.push(parameter),
            _ => {
                let mut upgraded = parameter.clone();
                json::set_if_absent(&mut upgraded, &["schema"], extract_schema(parameter));
                json_patch::merge(&mut upgraded, &convert_collection_format(parameter));
                parameters.push(upgraded);
            }
        }
    }
    (parameters, if fields.is_empty() { body } else { convert_form_fields(&fields, &consumes) })
}

/// Returns a parameter as a schema. Swagger mixes schema keywords with parameter keys, and the
/// translator ignores the latter, except for `required`.
fn extract_schema(parameter: &Value) -> Value {
    let mut schema = parameter.clone();
    json::remove_value(&mut schema, &["required"]);
    schema
}

/// Returns the `style` and `explode` that correspond to a parameter's `collectionFormat`.
fn convert_collection_format(parameter: &Value) -> Value {
    let style = match parameter.get_text("collectionFormat") {
        _ if parameter.get_text("type") != Some("array") => return json!({}),
        Some("multi") => return json!({}),
        Some("ssv") => Some("spaceDelimited"),
        Some("tsv") => Some("tabDelimited"),
        Some("pipes") => Some("pipeDelimited"),
        _ => None,
    };
    json!({"style": style, "explode": false})
}

fn convert_body_parameter(parameter: &Value, consumes: &[&str]) -> Value {
    let types = if consumes.is_empty() { &["*/*"] } else { consumes };
    let content: Object = types
        .iter()
        .map(|media_type| {
            (
                (*media_type).into(),
                json!({"schema": masks::inherit_masks(parameter, parameter.get_or_null("schema"))}),
            )
        })
        .collect();
    json!({"description": parameter.get_or_null("description"), "required": parameter.is_true("required"), "content": content})
}

fn convert_form_fields(fields: &[&Value], consumes: &[&str]) -> Value {
    let get_name = |field: &Value| scalar_to_string(field.get_or_null("name")).unwrap_or_default();
    let has_file = fields.iter().any(|field| {
        [field, field.get_or_null("items")].iter().any(|item| item.get_text("type") == Some("file"))
    });
    let accepts = |media_type: &str| consumes.iter().any(|item| item.starts_with(media_type));
    let media_type =
        if has_file || accepts(MULTIPART) && !accepts(FORM) { MULTIPART } else { FORM };
    let map_fields = |convert: fn(&Value) -> Value| {
        fields.iter().map(|field| (get_name(field), convert(field))).collect::<Object>()
    };
    let required: Vec<String> = fields
        .iter()
        .filter(|field| field.is_true("required"))
        .map(|field| get_name(field))
        .collect();
    let schema =
        json!({"type": "object", "properties": map_fields(extract_schema), "required": required});
    json!({"required": !required.is_empty(), "content": {media_type: {"schema": schema, "encoding": map_fields(convert_collection_format)}}})
}
