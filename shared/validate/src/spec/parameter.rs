//! The entries of `toolMetadata.routing.parameters`.

use alloc::string::String;
use schemars::JsonSchema;
use serde::Deserialize;

/// The mapping of one argument: a location alone, or an object with more settings.
#[derive(JsonSchema)]
#[serde(untagged)]
pub enum ParameterSpec {
    /// The location, with the defaults of all other settings.
    Short(Location),
    /// The location and the serialization settings.
    Long(LongParameter),
}

/// The long form of an argument's mapping, with the keys of an OpenAPI parameter.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LongParameter {
    /// The part of the request that the argument is sent in.
    #[serde(rename = "in")]
    pub location: Location,
    /// The name in the request, if it differs from the argument's name.
    pub name: Option<String>,
    /// The serialization style. Defaults to `simple` in the path and in headers, else to `form`.
    pub style: Option<Style>,
    /// Serialize each array element or object member separately. Defaults to true for `form` only.
    pub explode: Option<bool>,
}

/// The part of an HTTP request that an argument is sent in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Location {
    /// A placeholder in the path.
    Path,
    /// A query parameter.
    Query,
    /// A request header.
    Header,
    /// A cookie.
    Cookie,
    /// The request body, or one of its fields.
    Body,
}

impl Location {
    /// Returns the name that a config uses for this location.
    pub fn as_str(self) -> &'static str {
        match self {
            Location::Path => "path",
            Location::Query => "query",
            Location::Header => "header",
            Location::Cookie => "cookie",
            Location::Body => "body",
        }
    }

    pub(crate) fn allowed_styles(self) -> &'static [Style] {
        use Style::*;
        match self {
            Location::Path => &[Simple, Label, Matrix, Json],
            Location::Header => &[Simple, Json],
            Location::Cookie => &[Form, Json],
            Location::Query | Location::Body => {
                &[Form, SpaceDelimited, PipeDelimited, TabDelimited, DeepObject, Json]
            }
        }
    }

    pub(crate) fn default_style(self) -> Style {
        if matches!(self, Location::Path | Location::Header) { Style::Simple } else { Style::Form }
    }
}

/// An OpenAPI serialization style for arrays and objects.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Style {
    /// Comma-separated values: `a,b`.
    Simple,
    /// Prefixed with a dot: `.a,b`.
    Label,
    /// Prefixed with a semicolon and the name: `;id=a,b`.
    Matrix,
    /// Name and value pairs: `id=a&id=b`, or `id=a,b` without `explode`.
    Form,
    /// Space-separated values.
    SpaceDelimited,
    /// Values separated by `|`.
    PipeDelimited,
    /// Tab-separated values, which Swagger calls `tsv`.
    TabDelimited,
    /// Object members in brackets: `filter[status]=open`.
    DeepObject,
    /// The value as JSON text, whatever its type.
    Json,
}
