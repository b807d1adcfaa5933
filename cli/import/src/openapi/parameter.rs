//! Converts path, query, header and cookie parameters to tool arguments.

use super::arguments::{Argument, Requirement};
use super::document::ConversionError;
use super::masks;
use super::schema::Translator;
use crate::json::{self, JsonExt, scalar_to_string};
use serde_json::{Value, json};
use toolgate_validate::header;
use toolgate_validate::mapping::Location;

/// The header parameters that the OpenAPI specification requires tools to ignore.
const IGNORED_HEADERS: [&str; 3] = ["accept", "content-type", "authorization"];

/// Returns the arguments for `parameters`, and a string argument for each undeclared placeholder in
/// `path`.
pub fn convert_parameters(
    path: &str,
    parameters: &[Value],
    translator: &mut Translator,
) -> Result<Vec<Argument>, ConversionError> {
    let placeholders: Vec<&str> =
        path.split('{').skip(1).filter_map(|rest| Some(rest.split_once('}')?.0)).collect();
    let fixed_query = path.split_once('?').map_or("", |(_, query)| query);
    let mut arguments = Vec::new();
    for parameter in parameters {
        let name = scalar_to_string(parameter.get_or_null("name")).unwrap_or_default();
        let location = match parameter.get_text("in").unwrap_or_default() {
            _ if name.is_empty() => continue,
            "path" if !placeholders.contains(&name.as_str()) => {
                translator.add_warning(format!(
                    "path parameter `{name}` is not in the path, and is left out"
                ));
                continue;
            }
            "query" if fixed_query.split('&').any(|pair| pair.split('=').next() == Some(&name)) => {
                continue;
            }
            "header" if IGNORED_HEADERS.contains(&name.to_ascii_lowercase().as_str()) => continue,
            "header"
                if header::check_argument_header(&name) == Err(header::NameError::Protected) =>
            {
                translator.add_warning(format!(
                    "header `{name}` is left out: only the gateway may set it"
                ));
                continue;
            }
            "path" => Location::Path,
            "query" => Location::Query,
            "header" => Location::Header,
            "cookie" => Location::Cookie,
            other => {
                return Err(ConversionError::UnsupportedLocation { name, location: other.into() });
            }
        };
        arguments.push(convert_parameter(name, location, parameter, translator)?);
    }
    for name in placeholders {
        if !arguments.iter().any(|argument| {
            argument.location == Location::Path && argument.wire_name.as_deref() == Some(name)
        }) {
            translator.add_warning(format!(
                "placeholder `{name}` is not declared, and is taken to be a string"
            ));
            arguments.push(convert_parameter(
                name.into(),
                Location::Path,
                &json!({"schema": {"type": "string"}}),
                translator,
            )?);
        }
    }
    Ok(arguments)
}

fn convert_parameter(
    name: String,
    location: Location,
    parameter: &Value,
    translator: &mut Translator,
) -> Result<Argument, ConversionError> {
    let content = parameter.iter_members("content").next();
    let source_schema = content.map_or(parameter, |(_, media)| media).get_or_null("schema");
    let source_schema = &masks::inherit_masks(parameter, source_schema);
    let mut schema = translator.translate_schema(source_schema)?;
    if let Some(description) = parameter.get_text("description") {
        json::set_value(&mut schema, &["description"], description);
    }
    if parameter.is_true("deprecated") {
        json::set_value(&mut schema, &["deprecated"], true);
    }
    let flattened = translator.flatten_schema(source_schema)?;
    // The default styles do not define an encoding for an array of objects. Most APIs expect JSON.
    let is_object_array = !parameter.is_true("explode")
        && parameter.get_text("style").is_none_or(|style| style == "form")
        && translator.flatten_schema(flattened.get_or_null("items"))?.get_text("type")
            == Some("object");
    let style = match content {
        _ if is_object_array => Some(json!({"style": "json"})),
        Some((media_type, _)) if media_type.contains("json") => Some(json!({"style": "json"})),
        _ => get_style_mapping(location, parameter, flattened.get_text("type")),
    };
    let requirement = if location == Location::Path || parameter.is_true("required") {
        Requirement::Required
    } else {
        Requirement::Optional
    };
    Ok(Argument { location, wire_name: Some(name), schema, requirement, style })
}

/// Returns the `style` and `explode` of a parameter, or `None` if the short mapping form encodes a
/// value of `value_type` in the same way.
pub fn get_style_mapping(
    location: Location,
    parameter: &Value,
    value_type: Option<&str>,
) -> Option<Value> {
    let default_style =
        if matches!(location, Location::Path | Location::Header) { "simple" } else { "form" };
    let declared_style = parameter.get_text("style").unwrap_or(default_style);
    let explode = parameter
        .get_bool("explode")
        .unwrap_or(declared_style == "form" && default_style == "form");
    // Documents confuse `simple` and `form`, which both join values with commas.
    let style = if ["simple", "form", "cookie"].contains(&declared_style) {
        default_style
    } else {
        declared_style
    };
    let is_default_encoding = match value_type {
        Some("string" | "integer" | "number" | "boolean") => !["label", "matrix"].contains(&style),
        Some("array") => style == default_style && (explode || default_style == "simple"),
        _ => false,
    };
    (!is_default_encoding).then(|| json!({"style": style, "explode": explode}))
}
