//! Detects a document's OpenAPI version, and resolves its references.

use crate::json::{JsonExt, scalar_to_string};
use percent_encoding::percent_decode_str;
use serde_json::Value;

const MAX_REFERENCE_CHAIN: usize = 32;

/// The OpenAPI versions that need different handling.
#[derive(Clone, Copy, PartialEq)]
pub enum Version {
    Swagger,
    V30,
    /// 3.1 and later, whose schemas are JSON Schema.
    V31,
}

/// A parsed OpenAPI or Swagger document.
#[derive(Clone, Copy)]
pub struct Document<'a> {
    pub root: &'a Value,
    pub version: Version,
}

/// The reason why an operation cannot be converted to a tool.
#[derive(Clone, Debug, thiserror::Error)]
pub enum ConversionError {
    #[error("`$ref` {0} has no target")]
    DanglingReference(String),
    #[error("`$ref` {0} is not a readable file in or below the document's directory")]
    ExternalReference(String),
    #[error("`$ref` {0} is circular")]
    CircularReference(String),
    #[error("a parameter has no `name` or `in`")]
    UnnamedParameter,
    #[error("parameter `{name}` is in `{location}`, which is not a supported location")]
    UnsupportedLocation { name: String, location: String },
    #[error("its path has a `#` where a segment should be")]
    FragmentInPath,
    #[error("a {0} body cannot be sent")]
    UnsupportedMediaType(String),
    #[error("it needs a body, which {0} does not take")]
    BodyNotAllowed(String),
    #[error("its schema is too large, and truncating it would remove masks")]
    MaskInTruncatedSchema,
    #[error("it has a mask where the gateway cannot apply one, so a value would be sent unmasked")]
    UnsupportedMask,
}

impl<'a> Document<'a> {
    /// Returns `None` unless `root` declares Swagger 2 or OpenAPI 3.
    pub fn new(root: &'a Value) -> Option<Self> {
        let version_text = scalar_to_string(root.get_or_null("openapi"))
            .or_else(|| scalar_to_string(root.get_or_null("swagger")))?;
        let mut numbers = version_text.trim().split('.');
        let version = match (numbers.next()?, numbers.next().unwrap_or("0")) {
            ("2", _) => Version::Swagger,
            ("3", "0") => Version::V30,
            ("3", _) => Version::V31,
            _ => return None,
        };
        Some(Document { root, version })
    }

    /// Returns the value that a `$ref` points to, by JSON pointer or by `$anchor`.
    pub fn resolve_reference(self, reference: &str) -> Result<&'a Value, ConversionError> {
        let fragment = reference
            .strip_prefix('#')
            .ok_or_else(|| ConversionError::ExternalReference(reference.into()))?;
        let found = self.root.pointer(&percent_decode_str(fragment).decode_utf8_lossy());
        let find_anchor = || {
            let mut schemas = self
                .root
                .get_or_null("components")
                .iter_members("schemas")
                .map(|(_, schema)| schema);
            schemas.find(|schema| schema.get_text("$anchor") == Some(fragment))
        };
        found
            .or_else(find_anchor)
            .ok_or_else(|| ConversionError::DanglingReference(reference.into()))
    }

    /// Returns the end of the chain of references that starts at `value`, or `value` if it has no
    /// `$ref`.
    pub fn follow_references<'b>(self, mut value: &'b Value) -> Result<&'b Value, ConversionError>
    where
        'a: 'b,
    {
        for _ in 0..MAX_REFERENCE_CHAIN {
            match value.get_text("$ref") {
                Some(reference) => value = self.resolve_reference(reference)?,
                None => return Ok(value),
            }
        }
        Err(ConversionError::CircularReference(value.get_text("$ref").unwrap_or_default().into()))
    }
}
