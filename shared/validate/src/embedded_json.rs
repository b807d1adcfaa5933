//! Settings written as JSON inside a string.

use crate::problem::DiagnosticPath;
use alloc::borrow::Cow;
use alloc::string::String;
use alloc::vec::Vec;
use serde::de::{self, Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

/// Parses JSON text, and fails if an object repeats a key. `serde_json` alone keeps the last value.
pub fn parse_json_with_unique_keys(text: &str) -> serde_json::Result<Value> {
    serde_json::from_str(text).map(|UniqueKeys(value)| value)
}

/// Returns the object or array that the string `value` contains as JSON, or else `value` itself.
///
/// A string whose JSON repeats a key stays a string, so no caller acts on one of the two values.
/// Use [`decode_embedded_json`] to report that as an error.
pub fn parse_embedded_json(value: &Value) -> Cow<'_, Value> {
    match get_json_text(value).map(parse_json_with_unique_keys) {
        Some(Ok(parsed)) => Cow::Owned(parsed),
        _ => Cow::Borrowed(value),
    }
}

/// Like [`parse_embedded_json`], but reports a repeated key at `path`, and then continues with its last value
/// so that other problems are found too.
pub fn decode_embedded_json<'a>(value: &'a Value, path: &DiagnosticPath) -> Cow<'a, Value> {
    let Some(text) = get_json_text(value) else { return Cow::Borrowed(value) };
    let error = match parse_json_with_unique_keys(text) {
        Ok(parsed) => return Cow::Owned(parsed),
        Err(error) => error,
    };
    let Ok(parsed) = serde_json::from_str(text) else { return Cow::Borrowed(value) };
    path.report_error(
        format_args!("the JSON in this string has a {error}"),
        "write each key once, with the value that should apply",
    );
    Cow::Owned(parsed)
}

fn get_json_text(value: &Value) -> Option<&str> {
    value.as_str().filter(|text| text.trim_start().starts_with(['{', '[']))
}

struct UniqueKeys(Value);

impl<'de> Deserialize<'de> for UniqueKeys {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(UniqueKeysVisitor).map(UniqueKeys)
    }
}

struct UniqueKeysVisitor;

macro_rules! visit_scalars {
    ($($method:ident: $type:ty),*) => {
        $(fn $method<E>(self, value: $type) -> Result<Value, E> { Ok(value.into()) })*
    };
}

impl<'de> Visitor<'de> for UniqueKeysVisitor {
    type Value = Value;

    fn expecting(&self, f: &mut core::fmt::Formatter) -> core::fmt::Result {
        f.write_str("JSON")
    }

    visit_scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64, visit_str: &str);

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let mut items = Vec::new();
        while let Some(UniqueKeys(item)) = access.next_element()? {
            items.push(item);
        }
        Ok(Value::Array(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let mut members = Map::new();
        while let Some(key) = access.next_key::<String>()? {
            match members.entry(key) {
                serde_json::map::Entry::Vacant(entry) => {
                    entry.insert(access.next_value::<UniqueKeys>()?.0);
                }
                serde_json::map::Entry::Occupied(entry) => {
                    return Err(de::Error::custom(format_args!("duplicate key `{}`", entry.key())));
                }
            }
        }
        Ok(Value::Object(members))
    }
}
