//! Fills a path template, so that no argument can change the structure of the path.

use crate::argument::MappedArgument;
use crate::error::{ArgumentError, MAX_HEAD_BYTES, SerializationError};
use crate::style::{Escaping, serialize_parameter};
use percent_encoding::percent_decode;
use std::borrow::Cow;
use toolgate_json::Kind;
use toolgate_validate::mapping::Mapping;
use toolgate_validate::template::TemplatePart;

/// Each proxy or framework on the way to a backend may percent-decode the path once.
const MAX_DECODE_PASSES: usize = 4;

/// The fixed text that the tool's path starts with, which decides whether the backend's base path
/// goes before it.
pub fn get_leading_text(mapping: &Mapping) -> &str {
    match mapping.path.parts.first() {
        Some(TemplatePart::Literal(text)) => text,
        _ => "",
    }
}

pub fn build_path(
    mapping: &Mapping,
    arguments: &[MappedArgument],
) -> Result<String, ArgumentError> {
    let mut path = String::with_capacity(128);
    // The whole segment of each value is checked, because `{a}{b}` can produce `..` too.
    let mut segment_starts = Vec::new();
    for piece in &mapping.path.parts {
        match piece {
            TemplatePart::Literal(text) => path.push_str(text),
            TemplatePart::Placeholder(placeholder) => {
                let argument = find_argument(mapping, arguments, placeholder)?;
                let text = serialize_path_argument(argument)
                    .map_err(|cause| ArgumentError::new(argument.name, cause))?;
                segment_starts.push((argument.name, path.rfind('/').map_or(0, |slash| slash + 1)));
                path.push_str(&text);
            }
        }
    }
    for (name, start) in segment_starts {
        let segment = path.get(start..).and_then(|rest| rest.split('/').next()).unwrap_or_default();
        if has_dot_segment(segment) {
            return Err(ArgumentError::new(name, SerializationError::ChangesPath));
        }
    }
    Ok(path)
}

fn find_argument<'a, 'b>(
    mapping: &Mapping,
    arguments: &'a [MappedArgument<'b>],
    placeholder: &str,
) -> Result<&'a MappedArgument<'b>, ArgumentError> {
    let found = arguments.iter().find(|argument| {
        argument.parameter.name == placeholder && !argument.value.is_kind(Kind::Null)
    });
    found.ok_or_else(|| {
        let name = mapping.find_path_parameter(placeholder).map_or(placeholder, |(name, _)| name);
        ArgumentError::new(name, SerializationError::Missing)
    })
}

fn serialize_path_argument(argument: &MappedArgument) -> Result<String, SerializationError> {
    let text = serialize_parameter(&argument.parameter, argument.value, Escaping::Url)?;
    if text.is_empty() || argument.value.as_str() == "\"\"" {
        return Err(SerializationError::ChangesPath);
    }
    if text.len() >= MAX_HEAD_BYTES {
        return Err(SerializationError::HeadTooLarge);
    }
    Ok(text)
}

/// Whether a server could read `.` or `..` as a segment in `segment`, after it has percent-decoded
/// the text, split it at `/` or `\`, and dropped `;` parameters.
fn has_dot_segment(segment: &str) -> bool {
    let mut text = Cow::Borrowed(segment.as_bytes());
    for _ in 0..MAX_DECODE_PASSES {
        match Cow::from(percent_decode(&text)) {
            Cow::Borrowed(_) => break,
            Cow::Owned(decoded) => text = Cow::Owned(decoded),
        }
    }
    // A server stops reading the path at a decoded `?`, `#` or NUL.
    let is_terminator = |byte: &u8| matches!(byte, b';' | b'?' | b'#' | 0);
    let mut segments = text.split(|byte| matches!(byte, b'/' | b'\\'));
    segments.any(|segment| matches!(segment.split(is_terminator).next(), Some(b"." | b"..")))
}

#[cfg(test)]
mod tests {
    use super::has_dot_segment;

    #[test]
    fn a_dot_segment_is_found_in_any_encoding_and_position() {
        for segment in [
            ".",
            "..",
            "%2e.",
            "%2E%2e;id=7",
            "..%2Fa",
            "a%2F.",
            "a%5C..%5Cb",
            "%252e%252e%252fa",
            "..%3Bx%2Fa",
            "..%3F",
        ] {
            assert!(has_dot_segment(segment), "{segment}");
        }
        for segment in ["", "...", "%2e..", "group%2Fproject", ".env", "v1..v2", ";id=.."] {
            assert!(!has_dot_segment(segment), "{segment}");
        }
    }
}
