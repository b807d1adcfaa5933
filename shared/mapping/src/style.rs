//! OpenAPI's parameter serialization styles.

use crate::error::{MAX_FORM_BYTES, MAX_HEAD_BYTES, MAX_NAME_BYTES, SerializationError};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use std::borrow::Cow;
use toolgate_json::{Json, Kind};
use toolgate_validate::mapping::{Location, MappingError, Parameter, Style};
use url::form_urlencoded::byte_serialize;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
/// The most bracket pairs in a `deepObject` name. Each repeats the name before it, so depth multiplies size.
const MAX_DEEP_LEVELS: usize = 16;

/// Percent-encodes everything but the unreserved characters of RFC 3986.
pub fn percent_encode(text: &str) -> Cow<'_, str> {
    utf8_percent_encode(text, RESERVED).into()
}

#[derive(Clone, Copy, PartialEq)]
pub enum Escaping {
    None,
    Url,
    /// As in a URL, but a space is `+`.
    Form,
}

impl Escaping {
    fn apply(self, text: &str) -> Cow<'_, str> {
        match self {
            Escaping::None => text.into(),
            Escaping::Url => percent_encode(text),
            Escaping::Form => byte_serialize(text.as_bytes()).collect(),
        }
    }
}

/// A value split one level deep, as a style needs it. Anything nested deeper stays JSON text.
enum Components<'a> {
    Scalar(Cow<'a, str>),
    List(Vec<Cow<'a, str>>),
    Map(Vec<(Cow<'a, str>, Cow<'a, str>)>),
}

impl<'a> Components<'a> {
    fn from_value(parameter: &Parameter, value: Json<'a>) -> Components<'a> {
        match value.kind() {
            _ if parameter.style == Style::Json => Components::Scalar(value.to_compact_text()),
            Kind::Array if parameter.is_styled || parameter.location != Location::Cookie => {
                Components::List(
                    value.collect_elements().into_iter().map(Json::to_unquoted_text).collect(),
                )
            }
            Kind::Object if parameter.is_styled => Components::Map(
                value
                    .collect_members()
                    .into_iter()
                    .filter(|(_, value)| !value.is_kind(Kind::Null))
                    .map(|(key, value)| (key, value.to_unquoted_text()))
                    .collect(),
            ),
            _ => Components::Scalar(value.to_unquoted_text()),
        }
    }

    /// Escapes the items and joins them with `delimiter`. `equals` goes between a key and its value.
    fn join(
        &self,
        escaping: Escaping,
        delimiter: &str,
        equals: &str,
    ) -> Result<String, SerializationError> {
        let escape = |text: &str| {
            let escaped = escaping.apply(text);
            // A dot is never escaped, and a label's items have always been ambiguous.
            if delimiter != "." && escaped.contains(delimiter) {
                Err(SerializationError::ContainsDelimiter)
            } else {
                Ok(escaped.into_owned())
            }
        };
        let items: Result<Vec<String>, SerializationError> = match self {
            Components::Scalar(text) => return Ok(escaping.apply(text).into_owned()),
            Components::List(items) => items.iter().map(|item| escape(item)).collect(),
            Components::Map(members) => members
                .iter()
                .map(|(key, value)| Ok([escape(key)?, escape(value)?].join(equals)))
                .collect(),
        };
        Ok(items?.join(delimiter))
    }
}

/// Serializes a path or header parameter.
pub fn serialize_parameter(
    parameter: &Parameter,
    value: Json,
    escaping: Escaping,
) -> Result<String, SerializationError> {
    let components = Components::from_value(parameter, value);
    let equals = if parameter.explode { "=" } else { "," };
    match (parameter.style, parameter.explode) {
        (Style::Label, explode) => {
            Ok(format!(".{}", components.join(escaping, if explode { "." } else { "," }, equals)?))
        }
        (Style::Matrix, _) => {
            let mut pairs = FormSerializer::new(escaping, ";");
            pairs.add_parameter(parameter, value, &|_| true)?;
            Ok(if pairs.text.is_empty() { pairs.text } else { format!(";{}", pairs.text) })
        }
        _ => components.join(escaping, ",", equals),
    }
}

/// Serializes `name=value` pairs: a query, a form, cookies, or matrix parameters.
pub struct FormSerializer {
    pub text: String,
    escaping: Escaping,
    separator: &'static str,
}

impl FormSerializer {
    pub fn new(escaping: Escaping, separator: &'static str) -> FormSerializer {
        FormSerializer { text: String::new(), escaping, separator }
    }

    /// `is_name_available` says whether a name may be used.
    pub fn add_parameter(
        &mut self,
        parameter: &Parameter,
        value: Json,
        is_name_available: &dyn Fn(&str) -> bool,
    ) -> Result<(), SerializationError> {
        let name = parameter.name.as_str();
        let escaping = self.escaping;
        let check_name = |name: &str| {
            if is_name_available(name) { Ok(()) } else { Err(MappingError::NameConflict) }
        };
        check_name(name)?;
        if parameter.style == Style::DeepObject {
            return self.add_deep_object(name, value, MAX_DEEP_LEVELS);
        }
        match (Components::from_value(parameter, value), parameter.explode) {
            (Components::Scalar(text), _) => self.push_pair(name, &escaping.apply(&text)),
            (Components::List(items), true) => {
                items.iter().try_for_each(|item| self.push_pair(name, &escaping.apply(item)))
            }
            (Components::Map(members), true) => members.iter().try_for_each(|(key, value)| {
                check_name(key)?;
                self.push_pair(key, &escaping.apply(value))
            }),
            (components, false) => {
                let delimiter = match parameter.style {
                    Style::SpaceDelimited => escaping.apply(" "),
                    Style::PipeDelimited => escaping.apply("|"),
                    Style::TabDelimited => escaping.apply("\t"),
                    _ => ",".into(),
                };
                self.push_pair(name, &components.join(escaping, &delimiter, &delimiter)?)
            }
        }
    }

    fn add_deep_object(
        &mut self,
        name: &str,
        value: Json,
        remaining_levels: usize,
    ) -> Result<(), SerializationError> {
        let children = match value.kind() {
            _ if name.len() > MAX_NAME_BYTES => return Err(SerializationError::NameTooLong),
            Kind::Null => return Ok(()),
            Kind::Object if remaining_levels > 0 => value.collect_members(),
            Kind::Array if remaining_levels > 0 => value
                .collect_elements()
                .into_iter()
                .enumerate()
                .map(|(index, item)| (index.to_string().into(), item))
                .collect(),
            _ => return self.push_pair(name, &self.escaping.apply(&value.to_unquoted_text())),
        };
        for (key, child) in children {
            if key.contains(['[', ']']) {
                return Err(SerializationError::ContainsDelimiter);
            }
            self.add_deep_object(&format!("{name}[{key}]"), child, remaining_levels - 1)?;
        }
        Ok(())
    }

    fn push_pair(&mut self, name: &str, escaped: &str) -> Result<(), SerializationError> {
        if !self.text.is_empty() {
            self.text.push_str(self.separator);
        }
        self.text.extend([&self.escaping.apply(name), "=", escaped]);
        match self.escaping {
            Escaping::Form if self.text.len() > MAX_FORM_BYTES => {
                Err(SerializationError::FormTooLarge)
            }
            Escaping::Url | Escaping::None if self.text.len() > MAX_HEAD_BYTES => {
                Err(SerializationError::HeadTooLarge)
            }
            _ => Ok(()),
        }
    }
}
