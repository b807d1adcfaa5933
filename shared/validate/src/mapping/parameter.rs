//! The location and serialization of one argument in a request.

use crate::header;
use crate::problem::DiagnosticPath;
use crate::read::read_settings;
use crate::spec::{Location, LongParameter, Style};
use alloc::string::String;
use serde_json::Value;

/// The validated mapping of one argument.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Parameter {
    /// The part of the request that the argument is sent in.
    pub location: Location,
    /// The name in the request. A header's name is lowercase.
    pub name: String,
    /// The OpenAPI serialization style.
    pub style: Style,
    /// OpenAPI's `explode`: each array element or object member is serialized separately.
    pub explode: bool,
    /// True if an object is serialized with `style`, as in OpenAPI, and false if as JSON text.
    pub is_styled: bool,
    /// The config sets `name` explicitly.
    pub(super) is_renamed: bool,
}

impl Parameter {
    /// Returns the parameter that the short form `name: location` configures.
    pub fn with_defaults(location: Location, name: &str) -> Parameter {
        let style = location.default_style();
        Parameter {
            location,
            name: name.into(),
            style,
            explode: style == Style::Form,
            is_styled: false,
            is_renamed: false,
        }
    }

    /// Returns a copy with another `name`. The members of a body argument inherit its style this way.
    pub fn with_name(&self, name: &str) -> Parameter {
        Parameter { name: name.into(), ..*self }
    }

    pub(super) fn is_sent_as(&self, location: Location, name: &str) -> bool {
        self.location == location && self.name == name
    }

    /// Parses `value`, which is the entry for `argument` in `parameters`, in its short or long form.
    pub(super) fn from_value(
        argument: &str,
        value: &Value,
        path: &DiagnosticPath,
    ) -> Option<Parameter> {
        let mut parameter = if value.is_object() {
            Self::from_long_form(argument, read_settings(value, path)?, path)
        } else {
            Self::with_defaults(read_settings(value, path)?, argument)
        };
        let name_result = match parameter.location {
            Location::Header => header::check_argument_header(&parameter.name),
            Location::Cookie => header::check_cookie_name(&parameter.name),
            _ => Ok(()),
        };
        if let Err(error) = name_result {
            let location = parameter.location.as_str();
            path.report_error(
                format_args!("{location} `{}` {error}", parameter.name),
                format_args!("choose another with `{{in: {location}, name: ...}}`"),
            );
        }
        if parameter.location == Location::Header {
            parameter.name.make_ascii_lowercase();
        }
        Some(parameter)
    }

    fn from_long_form(argument: &str, spec: LongParameter, path: &DiagnosticPath) -> Parameter {
        let LongParameter { location, name, style, explode } = spec;
        // By default, an object in a form field is sent as JSON text.
        let is_styled = location != Location::Body || style.is_some() || explode.is_some();
        let style = style.unwrap_or(location.default_style());
        if !location.allowed_styles().contains(&style) {
            path.join_key("style").report_error(
                format_args!("style {style:?} does not apply to the {}", location.as_str()),
                format_args!("use one of {:?}", location.allowed_styles()),
            );
        }
        Parameter {
            location,
            is_renamed: name.is_some(),
            name: name.unwrap_or_else(|| argument.into()),
            style,
            explode: explode.unwrap_or(style == Style::Form),
            is_styled,
        }
    }
}
