//! Distributes a call's arguments over the path, query, headers, cookies and body.

use crate::argument::MappedArgument;
use crate::body::build_body;
use crate::error::{ArgumentError, MAX_HEAD_BYTES, MAX_HEADER_COUNT, SerializationError};
use crate::path::build_path;
use crate::style::{Escaping, FormSerializer, percent_encode, serialize_parameter};
use std::borrow::Cow;
use std::cell::LazyCell;
use std::collections::BTreeSet;
use toolgate_json::{Json, Kind};
use toolgate_protocol::{Headers, HttpRequest};
use toolgate_validate::mapping::{Location, Mapping, Parameter};
use toolgate_validate::{Tool, header};

/// Builds the request of `tool`, whose mapping is `mapping`, from a JSON object of `arguments`.
/// `generate_random` returns the random number from which a multipart boundary is made.
pub fn build_request(
    tool: &Tool,
    mapping: &Mapping,
    arguments: Json,
    generate_random: &dyn Fn() -> u128,
) -> Result<HttpRequest, ArgumentError> {
    let members = arguments.collect_members();
    let argument_names =
        LazyCell::new(|| members.iter().map(|(name, _)| &**name).collect::<BTreeSet<_>>());
    let mut headers = Headers::default();
    let mut query = FormSerializer::new(Escaping::Url, "&");
    let mut cookies = FormSerializer::new(Escaping::Url, "; ");
    let mut path_arguments = Vec::new();
    let mut body_arguments = Vec::new();
    query.text.push_str(&mapping.path.query);
    for (name, value) in &members {
        let location =
            mapping.locate_argument(name).map_err(|cause| ArgumentError::new(name, cause))?;
        let parameter = match mapping.parameters.get(&**name) {
            Some(parameter) => Cow::Borrowed(parameter),
            None => Cow::Owned(Parameter::with_defaults(location, name)),
        };
        // The keys of an exploded object become names, and must not impersonate another parameter.
        let is_name_available = |key: &str| {
            key == parameter.name
                || !(mapping.is_name_in_use(location, key)
                    || argument_names.contains(key)
                    || is_declared_query_argument(tool, mapping, key))
        };
        let result = match location {
            Location::Path => {
                path_arguments.push(MappedArgument { name, parameter, value: *value });
                continue;
            }
            Location::Body => {
                body_arguments.push(MappedArgument { name, parameter, value: *value });
                continue;
            }
            _ if value.is_kind(Kind::Null) => continue,
            Location::Query => query.add_parameter(&parameter, *value, &is_name_available),
            Location::Cookie => cookies.add_parameter(&parameter, *value, &is_name_available),
            Location::Header => add_header(&parameter, *value, &mut headers),
        };
        result.map_err(|cause| ArgumentError::new(name, cause))?;
        let head_bytes = query.text.len() + cookies.text.len() + headers.byte_count();
        if head_bytes > MAX_HEAD_BYTES || headers.iter().count() > MAX_HEADER_COUNT {
            return Err(ArgumentError::new(name, SerializationError::HeadTooLarge));
        }
    }
    let mut target = build_path(mapping, &path_arguments)?;
    if !query.text.is_empty() {
        target.extend(["?", &query.text]);
    }
    if !cookies.text.is_empty() {
        headers.push("cookie", cookies.text);
    }
    let Some(body) = build_body(mapping, &body_arguments, generate_random)? else {
        return Ok(HttpRequest { target, headers, body: Vec::new() });
    };
    headers.push("content-type", &*body.content_type);
    Ok(HttpRequest { target, headers, body: body.bytes })
}

/// Whether an argument put the parameter `name` into the query of `request`.
pub fn has_query_argument(request: &HttpRequest, mapping: &Mapping, name: &str) -> bool {
    let query = request.target.split_once('?').map_or("", |(_, query)| query);
    let from_arguments = query.strip_prefix(&mapping.path.query).unwrap_or(query);
    let encoded_name = percent_encode(name);
    from_arguments.split('&').any(|pair| pair.split('=').next() == Some(&encoded_name))
}

/// Whether `name` is a query argument with a schema of its own, which a rule may read.
fn is_declared_query_argument(tool: &Tool, mapping: &Mapping, name: &str) -> bool {
    tool.input.properties.contains(name) && mapping.locate_argument(name) == Ok(Location::Query)
}

fn add_header(
    parameter: &Parameter,
    value: Json,
    headers: &mut Headers,
) -> Result<(), SerializationError> {
    let text = serialize_parameter(parameter, value, Escaping::None)?;
    if !header::is_valid_value(&text) {
        return Err(SerializationError::ControlCharacter);
    }
    headers.push(&parameter.name, text);
    Ok(())
}
