//! Token lists: several values written as one string or as an array.

use serde_json::Value;
use std::borrow::Cow;

/// Returns the elements of the JSON array in `text`, or else `text` split at commas and whitespace.
pub(super) fn split_tokens(text: &str) -> Vec<Cow<'_, str>> {
    if text.trim_start().starts_with('[')
        && let Ok(Value::Array(items)) = serde_json::from_str(text)
    {
        let tokens = items.iter().filter_map(format_scalar);
        return tokens.map(|token| Cow::Owned(token.into_owned())).collect();
    }
    text.split(|c: char| c == ',' || c.is_whitespace())
        .filter(|token| !token.is_empty())
        .map(Cow::Borrowed)
        .collect()
}

/// Returns the tokens of a string, the scalar elements of an array unsplit, or a scalar as text.
///
/// A string is a JSON array, or is split at commas and whitespace.
pub fn parse_tokens(value: &Value) -> Vec<Cow<'_, str>> {
    match value {
        Value::String(text) => split_tokens(text),
        Value::Array(items) => items.iter().filter_map(format_scalar).collect(),
        scalar => format_scalar(scalar).into_iter().collect(),
    }
}

/// Formats `7.0` as `7`, because Envoy passes every numeric claim as a double.
pub(super) fn format_scalar(value: &Value) -> Option<Cow<'_, str>> {
    match value {
        Value::String(text) => Some(Cow::Borrowed(text)),
        Value::Number(number) if number.is_f64() => Some(number.as_f64()?.to_string().into()),
        Value::Number(number) => Some(number.to_string().into()),
        Value::Bool(flag) => Some(flag.to_string().into()),
        _ => None,
    }
}
