//! A serde deserializer that reads typed settings from a JSON value and reports every error, not
//! only the first.
//!
//! It is lenient about the forms that hand-written YAML and API portals produce: `null` for an
//! unset key, quoted numbers and booleans, JSON inside a string, a single item in place of a list,
//! and enum values in any letter case.

use crate::embedded_json::decode_embedded_json;
use crate::problem::DiagnosticPath;
use crate::restriction::find_intended_setting;
use crate::suggest::{find_closest_match, normalize_name};
use alloc::borrow::Cow;
use alloc::format;
use alloc::string::{String, ToString};
use alloc::vec::Vec;
use core::cell::Cell;
use core::fmt::Display;
use core::marker::PhantomData;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::{self, DeserializeOwned, DeserializeSeed, IntoDeserializer, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value};

/// A struct with the attribute `#[serde(rename = "$allow_informational_keys")]` gets a notice instead
/// of an error for an unknown key, unless the key looks like a misspelling or a restriction. API
/// portals add such keys. The struct's name is the only option that serde passes to a deserializer.
const ALLOW_INFORMATIONAL_KEYS: &str = "$allow_informational_keys";

/// Deserializes `value` as a `T`, and reports every problem below `path`.
///
/// Returns `None` if a value has the wrong type or a required key is missing. An unknown key is
/// also an error, but the other keys are still returned, so that later checks run.
pub fn read_settings<T: DeserializeOwned>(value: &Value, path: &DiagnosticPath) -> Option<T> {
    let has_type_error = Cell::new(false);
    let result = T::deserialize(SettingsDeserializer {
        value,
        path: *path,
        has_type_error: &has_type_error,
    });
    match result {
        Ok(_) if has_type_error.get() => None,
        Ok(settings) => Some(settings),
        Err(error) => {
            error.report_at(path);
            None
        }
    }
}

/// A field that [`read_settings`] skips, because the code that checks its parent reads it separately. `T`
/// only describes the field in the config's JSON Schema.
pub struct Deferred<T>(PhantomData<T>);

impl<T> Default for Deferred<T> {
    fn default() -> Self {
        Deferred(PhantomData)
    }
}

impl<'de, T> Deserialize<'de> for Deferred<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        de::IgnoredAny::deserialize(deserializer).map(|_| Deferred::default())
    }
}

impl<T: JsonSchema> JsonSchema for Deferred<T> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        T::schema_name()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        generator.subschema_for::<T>()
    }
}

/// One string, or a list of strings.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[schemars(extend("type" = ["array", "string"]))]
pub struct OneOrMany(pub Vec<String>);

#[derive(Debug, thiserror::Error)]
enum ReadError {
    #[error("`{0}` is missing")]
    Missing(&'static str),
    #[error("{0}")]
    Invalid(String),
    #[error("already reported")]
    Reported,
}

impl ReadError {
    /// Reports this error at `path`, unless it was already reported at a more specific path.
    fn report_at(self, path: &DiagnosticPath) -> ReadError {
        match &self {
            ReadError::Missing(key) => path.report_error(&self, format_args!("add `{key}`")),
            ReadError::Invalid(_) => path.report_error(&self, "correct the value"),
            ReadError::Reported => {}
        }
        ReadError::Reported
    }
}

impl de::Error for ReadError {
    fn custom<T: Display>(message: T) -> Self {
        ReadError::Invalid(message.to_string())
    }

    fn missing_field(field: &'static str) -> Self {
        ReadError::Missing(field)
    }
}

#[derive(Clone, Copy)]
struct SettingsDeserializer<'a> {
    value: &'a Value,
    path: DiagnosticPath<'a>,
    has_type_error: &'a Cell<bool>,
}

impl SettingsDeserializer<'_> {
    /// Returns `parsed`. If that is `None`, reports a type error and returns `placeholder`, so that
    /// deserialization continues and finds further errors.
    fn unwrap_or_report<T>(&self, parsed: Option<T>, expected: &dyn Display, placeholder: T) -> T {
        parsed.unwrap_or_else(|| {
            let actual = match self.value {
                Value::Array(_) => "a list".into(),
                Value::Object(_) => "a mapping".into(),
                scalar => scalar.to_string().chars().take(60).collect::<String>(),
            };
            self.has_type_error.set(true);
            self.path.report_error(
                format_args!("expected {expected}, found {actual}"),
                format_args!("write {expected}"),
            );
            placeholder
        })
    }

    /// Converts a scalar, which may be quoted as a string.
    fn parse_scalar<T>(&self, convert: fn(&Value) -> Option<T>) -> Option<T> {
        match self.value {
            Value::String(text) => convert(&serde_json::from_str(&text.to_ascii_lowercase()).ok()?),
            other => convert(other),
        }
    }

    fn create_child<'b>(
        &self,
        value: &'b Value,
        path: DiagnosticPath<'b>,
    ) -> SettingsDeserializer<'b>
    where
        Self: 'b,
    {
        SettingsDeserializer { value, path, has_type_error: self.has_type_error }
    }

    fn visit_members<'de, V: Visitor<'de>>(
        self,
        should_visit: &dyn Fn(&str, &Value) -> bool,
        visitor: V,
    ) -> Result<V::Value, ReadError> {
        let value = decode_embedded_json(self.value, &self.path);
        let empty = Map::new();
        let members = self.unwrap_or_report(value.as_object(), &"a mapping", &empty);
        let members: Vec<_> =
            members.iter().filter(|(key, value)| should_visit(key, value)).collect();
        let access = MemberAccess { parent: self, remaining: members.into_iter(), current: None };
        visitor.visit_map(access).map_err(|error| {
            // A non-object is already reported as a type error, so its missing keys are not reported.
            if value.is_object() { error.report_at(&self.path) } else { ReadError::Reported }
        })
    }

    fn report_unknown_key(
        &self,
        key: &str,
        value: &Value,
        known_keys: &[&str],
        allows_informational_keys: bool,
    ) {
        if let Some(suggestion) = find_closest_match(key, known_keys.iter().copied()) {
            self.path.report_unknown_key(key, format_args!("did you mean `{suggestion}`?"));
        } else if !allows_informational_keys {
            let known_keys = known_keys.join(", ");
            self.path
                .report_unknown_key(key, format_args!("remove it, or use one of: {known_keys}"));
        } else if let Some(setting) = find_intended_setting(key, value) {
            self.path.report_unknown_key(
                key,
                format_args!(
                    "it looks like a restriction but enforces nothing, so remove it; {setting}"
                ),
            );
        } else {
            let message = format_args!("`{key}` is not a toolgate setting");
            self.path.join_key(key).report_notice(message, "it has no effect");
        }
    }
}

/// Also accepts an integral double, because a control plane may convert integers to doubles.
fn to_unsigned_integer(value: &Value) -> Option<u64> {
    if let Some(integer) = value.as_u64() {
        return Some(integer);
    }
    let number = value.as_f64()?;
    let integer = number as u64;
    (integer as f64 == number).then_some(integer)
}

impl<'de> Deserializer<'de> for SettingsDeserializer<'_> {
    type Error = ReadError;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ReadError> {
        self.value.clone().deserialize_any(visitor).map_err(de::Error::custom)
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ReadError> {
        visitor.visit_bool(self.unwrap_or_report(
            self.parse_scalar(Value::as_bool),
            &"true or false",
            false,
        ))
    }

    fn deserialize_u64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ReadError> {
        visitor.visit_u64(self.unwrap_or_report(
            self.parse_scalar(to_unsigned_integer),
            &"an integer, 0 or more",
            1,
        ))
    }

    fn deserialize_u32<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ReadError> {
        self.deserialize_u64(visitor)
    }

    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ReadError> {
        visitor.visit_f64(self.unwrap_or_report(self.parse_scalar(Value::as_f64), &"a number", 1.0))
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ReadError> {
        let text = match self.value {
            Value::String(text) => Some(text.clone()),
            Value::Number(_) => Some(
                to_unsigned_integer(self.value)
                    .map_or_else(|| self.value.to_string(), |integer| integer.to_string()),
            ),
            _ => None,
        };
        visitor.visit_string(self.unwrap_or_report(text, &"a string", String::new()))
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ReadError> {
        if self.value.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &str,
        visitor: V,
    ) -> Result<V::Value, ReadError> {
        visitor.visit_newtype_struct(self)
    }

    /// A value that is not a list is read as a list of one element.
    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ReadError> {
        let value = decode_embedded_json(self.value, &self.path);
        let items = value.as_array().map_or(core::slice::from_ref(&*value), Vec::as_slice);
        visitor.visit_seq(ElementAccess { parent: self, remaining: items.iter().enumerate() })
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ReadError> {
        self.visit_members(&|_, _| true, visitor)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, ReadError> {
        let should_visit = |key: &str, value: &Value| {
            let is_known = fields.contains(&key);
            if !is_known {
                self.report_unknown_key(key, value, fields, name == ALLOW_INFORMATIONAL_KEYS);
            }
            is_known && !value.is_null()
        };
        self.visit_members(&should_visit, visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, ReadError> {
        let normalized = self.value.as_str().map(normalize_name);
        let parsed =
            variants.iter().copied().find(|variant| Some(normalize_name(variant)) == normalized);
        let variant = parsed.unwrap_or_else(|| {
            let first = variants.first().copied().unwrap_or_default();
            self.unwrap_or_report(None, &format!("one of {}", variants.join(", ")), first)
        });
        visitor.visit_enum(variant.into_deserializer())
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ReadError> {
        visitor.visit_unit()
    }

    serde::forward_to_deserialize_any! {
        i8 i16 i32 i64 u8 u16 f32 char str bytes byte_buf unit unit_struct tuple tuple_struct identifier
    }
}

struct ElementAccess<'a> {
    parent: SettingsDeserializer<'a>,
    remaining: core::iter::Enumerate<core::slice::Iter<'a, Value>>,
}

impl<'de> de::SeqAccess<'de> for ElementAccess<'_> {
    type Error = ReadError;

    fn next_element_seed<T: DeserializeSeed<'de>>(
        &mut self,
        seed: T,
    ) -> Result<Option<T::Value>, ReadError> {
        let Some((index, value)) = self.remaining.next() else { return Ok(None) };
        let path = self.parent.path.join_index(index);
        seed.deserialize(self.parent.create_child(value, path))
            .map(Some)
            .map_err(|error| error.report_at(&path))
    }
}

struct MemberAccess<'a> {
    parent: SettingsDeserializer<'a>,
    remaining: alloc::vec::IntoIter<(&'a String, &'a Value)>,
    current: Option<(&'a String, &'a Value)>,
}

impl<'de> de::MapAccess<'de> for MemberAccess<'_> {
    type Error = ReadError;

    fn next_key_seed<K: DeserializeSeed<'de>>(
        &mut self,
        seed: K,
    ) -> Result<Option<K::Value>, ReadError> {
        self.current = self.remaining.next();
        self.current.map(|(key, _)| seed.deserialize(key.as_str().into_deserializer())).transpose()
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, ReadError> {
        let (key, value) = self.current.ok_or(ReadError::Reported)?;
        let path = self.parent.path.join_key(key);
        seed.deserialize(self.parent.create_child(value, path))
            .map_err(|error| error.report_at(&path))
    }
}
