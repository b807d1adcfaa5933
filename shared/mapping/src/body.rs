//! JSON, form, multipart and raw request bodies.

use crate::argument::MappedArgument;
use crate::error::{ArgumentError, MAX_NAME_BYTES, MAX_PART_COUNT, SerializationError};
use crate::style::{Escaping, FormSerializer};
use base64::Engine;
use base64::engine::general_purpose::STANDARD_PAD_INDIFFERENT as BASE64;
use std::borrow::Cow;
use std::collections::BTreeSet;
use toolgate_json::{Json, Kind, ObjectWriter};
use toolgate_validate::mapping::{BodyFormat, Mapping, Parameter, Style, Upload};

pub struct Body<'a> {
    pub content_type: Cow<'a, str>,
    pub bytes: Vec<u8>,
}

/// Returns `None` if no argument goes in the body.
pub fn build_body<'a>(
    mapping: &'a Mapping,
    arguments: &[MappedArgument],
    generate_random: &dyn Fn() -> u128,
) -> Result<Option<Body<'a>>, ArgumentError> {
    let format = mapping.body.format;
    let whole_body =
        arguments.iter().find(|argument| mapping.body_argument.as_deref() == Some(argument.name));
    let conflicting = match whole_body {
        Some(whole_body) => arguments.iter().find(|argument| argument.name != whole_body.name),
        None => arguments.first().filter(|_| format == BodyFormat::Raw),
    };
    if let Some(argument) = conflicting {
        return Err(ArgumentError::new(argument.name, SerializationError::ConflictsWithBody));
    }
    match whole_body {
        Some(argument) => build_from_one_argument(mapping, argument, generate_random),
        None if arguments.is_empty() => Ok(None),
        None => build_from_fields(mapping, arguments, generate_random).map(Some),
    }
}

fn build_from_one_argument<'a>(
    mapping: &'a Mapping,
    argument: &MappedArgument,
    generate_random: &dyn Fn() -> u128,
) -> Result<Option<Body<'a>>, ArgumentError> {
    let bytes = match mapping.body.format {
        BodyFormat::Json => argument.value.as_str().into(),
        _ if argument.value.is_kind(Kind::Null) => return Ok(None),
        BodyFormat::Raw => decode_upload(argument.value, mapping.body.uploads.get(argument.name))
            .map_err(|cause| ArgumentError::new(argument.name, cause))?,
        _ if !argument.value.is_kind(Kind::Object) => {
            return Err(ArgumentError::new(argument.name, SerializationError::NotAnObject));
        }
        BodyFormat::Form | BodyFormat::Multipart => {
            let members = argument.value.collect_members();
            let fields = members.iter().map(|(name, value)| MappedArgument {
                name,
                parameter: Cow::Owned(argument.parameter.with_name(name)),
                value: *value,
            });
            return build_from_fields(mapping, &fields.collect::<Vec<_>>(), generate_random)
                .map(Some);
        }
    };
    Ok(Some(Body { content_type: mapping.body.content_type.as_str().into(), bytes }))
}

fn build_from_fields<'a>(
    mapping: &'a Mapping,
    fields: &[MappedArgument],
    generate_random: &dyn Fn() -> u128,
) -> Result<Body<'a>, ArgumentError> {
    let bytes = match mapping.body.format {
        BodyFormat::Multipart => {
            return build_multipart(mapping, fields, &format!("{:032x}", generate_random()));
        }
        BodyFormat::Form => build_form(mapping, fields)?,
        BodyFormat::Json | BodyFormat::Raw => build_json_object(fields),
    };
    Ok(Body { content_type: mapping.body.content_type.as_str().into(), bytes })
}

fn build_json_object(fields: &[MappedArgument]) -> Vec<u8> {
    let lengths = fields.iter().map(|field| field.name.len() + field.value.as_str().len() + 4);
    let mut bytes = Vec::with_capacity(lengths.sum::<usize>() + 2);
    let mut object = ObjectWriter::new(&mut bytes);
    for field in fields {
        object.write_json(&field.parameter.name, field.value.as_str());
    }
    drop(object);
    bytes
}

fn build_form(mapping: &Mapping, fields: &[MappedArgument]) -> Result<Vec<u8>, ArgumentError> {
    let mut form = FormSerializer::new(Escaping::Form, "&");
    let field_names: BTreeSet<&str> =
        fields.iter().map(|field| field.parameter.name.as_str()).collect();
    for field in fields.iter().filter(|field| !field.value.is_kind(Kind::Null)) {
        let Parameter { name, location, .. } = &*field.parameter;
        let is_name_available = |key: &str| {
            key == name || !(field_names.contains(key) || mapping.is_name_in_use(*location, key))
        };
        form.add_parameter(&field.parameter, field.value, &is_name_available)
            .map_err(|cause| ArgumentError::new(field.name, cause))?;
    }
    Ok(form.text.into())
}

fn decode_upload(value: Json, upload: Option<&Upload>) -> Result<Vec<u8>, SerializationError> {
    let mut text = value.to_unquoted_text().into_owned();
    if !upload.is_some_and(|upload| upload.is_base64) {
        return Ok(text.into());
    }
    text.retain(|character| !character.is_ascii_whitespace());
    BASE64.decode(text).map_err(|_| SerializationError::InvalidBase64)
}

/// `boundary` is random, so no value can contain it.
fn build_multipart<'a>(
    mapping: &Mapping,
    fields: &[MappedArgument],
    boundary: &str,
) -> Result<Body<'a>, ArgumentError> {
    let mut bytes = Vec::new();
    let mut part_count = 0;
    for field in fields.iter().filter(|field| !field.value.is_kind(Kind::Null)) {
        let upload = mapping.body.uploads.get(field.name);
        let is_json = field.parameter.style == Style::Json;
        let name = escape_part_name(&field.parameter.name);
        let items = if field.value.is_kind(Kind::Array) && field.parameter.explode {
            field.value.collect_elements()
        } else {
            vec![field.value]
        };
        part_count += items.len();
        if part_count > MAX_PART_COUNT {
            return Err(ArgumentError::new(field.name, SerializationError::TooManyParts));
        }
        if name.len() > MAX_NAME_BYTES {
            return Err(ArgumentError::new(field.name, SerializationError::NameTooLong));
        }
        for item in items {
            let attributes = match upload {
                Some(upload) => {
                    format!("; filename=\"{name}\"\r\nContent-Type: {}", upload.media_type)
                }
                None if is_json || item.kind().is_container() => {
                    "\r\nContent-Type: application/json".into()
                }
                None => String::new(),
            };
            let disposition =
                format!("Content-Disposition: form-data; name=\"{name}\"{attributes}");
            bytes.extend(format!("--{boundary}\r\n{disposition}\r\n\r\n").bytes());
            if is_json {
                bytes.extend(item.as_str().bytes());
            } else {
                bytes.extend(
                    decode_upload(item, upload)
                        .map_err(|cause| ArgumentError::new(field.name, cause))?,
                );
            }
            bytes.extend(b"\r\n");
        }
    }
    bytes.extend(format!("--{boundary}--\r\n").bytes());
    Ok(Body { content_type: format!("multipart/form-data; boundary={boundary}").into(), bytes })
}

fn escape_part_name(name: &str) -> String {
    name.replace('"', "%22").replace('\r', "%0D").replace('\n', "%0A").replace('\\', "%5C")
}
