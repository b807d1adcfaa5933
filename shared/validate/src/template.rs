//! Path templates, such as `/orders/{id}.json?view=full`.

use crate::name::is_valid_name;
use alloc::string::String;
use alloc::vec::Vec;
use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};

/// The characters that a template may contain literally, but that a request must percent-encode.
const ENCODED_CHARACTERS: &AsciiSet =
    &CONTROLS.add(b' ').add(b'"').add(b'<').add(b'>').add(b'`').add(b'\\');

/// One part of a [`PathTemplate`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TemplatePart {
    /// Literal text, already percent-encoded.
    Literal(String),
    /// The name of a `{placeholder}`.
    Placeholder(String),
}

/// A validated request path with `{placeholder}`s, and an optional fixed query.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PathTemplate {
    /// The literal parts and placeholders of the path, in order.
    pub parts: Vec<TemplatePart>,
    /// The percent-encoded fixed query, without the `?`. It is empty if there is none.
    pub query: String,
}

/// Why a text is not a valid [`PathTemplate`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum TemplateError {
    /// The path does not start with `/`.
    #[error("the path does not start with `/`")]
    NotAbsolute,
    /// The template has a control character or a `#`.
    #[error("the path has a control character or a `#`")]
    InvalidCharacter,
    /// A `%` is not followed by two hex digits.
    #[error("the path has a `%` that is not followed by two hex digits")]
    InvalidEscape,
    /// The path has a `.` or `..` segment.
    #[error("the path has a `.` or `..` segment")]
    DotSegment,
    /// A `{` or `}` has no counterpart.
    #[error("the path has an unmatched brace")]
    UnbalancedBrace,
    /// This placeholder name is empty or has an invalid character.
    #[error("malformed placeholder `{{{0}}}`")]
    InvalidPlaceholder(String),
    /// This placeholder occurs twice.
    #[error("duplicate placeholder `{{{0}}}`")]
    DuplicatePlaceholder(String),
    /// The path has a percent-encoded brace.
    #[error("the path has a percent-encoded placeholder")]
    EncodedPlaceholder,
    /// A segment uses the `:name` syntax of other routers for this placeholder.
    #[error("`:{0}` is not a placeholder")]
    ColonPlaceholder(String),
    /// The fixed query has a brace.
    #[error("the fixed query has a placeholder")]
    PlaceholderInQuery,
}

impl TemplateError {
    /// Returns advice on how to correct the template.
    pub fn suggest_fix(&self) -> String {
        match self {
            Self::NotAbsolute => "start it with `/`; the host belongs in `backends`".into(),
            Self::InvalidCharacter | Self::InvalidEscape => "percent-encode that character".into(),
            Self::DotSegment => "write the normalized path".into(),
            Self::UnbalancedBrace | Self::EncodedPlaceholder => {
                "write placeholders as `{name}`".into()
            }
            Self::InvalidPlaceholder(_) => "a placeholder's name has only A-Za-z0-9_.-".into(),
            Self::DuplicatePlaceholder(_) => "give each placeholder a distinct name".into(),
            Self::ColonPlaceholder(name) => alloc::format!("write `{{{name}}}`"),
            Self::PlaceholderInQuery => "remove it, and map the argument to `query`".into(),
        }
    }
}

impl PathTemplate {
    /// Parses and validates `source`, the value of a tool's `path`.
    pub fn parse(source: &str) -> Result<Self, TemplateError> {
        let (path, query) = source.split_once('?').unwrap_or((source, ""));
        check_characters(source)?;
        if query.contains(['{', '}']) {
            return Err(TemplateError::PlaceholderInQuery);
        }
        check_segments(path)?;
        let encode = |text| utf8_percent_encode(text, ENCODED_CHARACTERS).collect::<String>();
        let mut template = PathTemplate { parts: Vec::new(), query: encode(query) };
        let mut rest = path;
        while !rest.is_empty() {
            let (text, after_brace) = match rest.split_once('{') {
                Some((text, after_brace)) => (text, Some(after_brace)),
                None => (rest, None),
            };
            if text.contains('}') {
                return Err(TemplateError::UnbalancedBrace);
            }
            template.parts.push(TemplatePart::Literal(encode(text)));
            let Some(after_brace) = after_brace else { break };
            let (name, remainder) =
                after_brace.split_once('}').ok_or(TemplateError::UnbalancedBrace)?;
            if !is_valid_name(name) {
                return Err(TemplateError::InvalidPlaceholder(name.into()));
            }
            if template.placeholders().any(|existing| existing == name) {
                return Err(TemplateError::DuplicatePlaceholder(name.into()));
            }
            template.parts.push(TemplatePart::Placeholder(name.into()));
            rest = remainder;
        }
        Ok(template)
    }

    /// Returns the names of the placeholders, in order.
    pub fn placeholders(&self) -> impl Iterator<Item = &str> {
        self.parts.iter().filter_map(|part| match part {
            TemplatePart::Placeholder(name) => Some(name.as_str()),
            TemplatePart::Literal(_) => None,
        })
    }

    /// Returns the percent-decoded path segments, with each placeholder as `{name}`. The first
    /// segment is empty, and trailing slashes are ignored.
    pub fn decode_segments(&self) -> Vec<String> {
        let parts = self.parts.iter().map(|part| match part {
            TemplatePart::Literal(text) => text.clone(),
            TemplatePart::Placeholder(name) => alloc::format!("{{{name}}}"),
        });
        let path: String = parts.collect();
        path.trim_end_matches('/')
            .split('/')
            .map(|segment| percent_decode_str(segment).decode_utf8_lossy().into())
            .collect()
    }

    /// Returns the decoded parameter names of the fixed query.
    pub fn query_names(&self) -> impl Iterator<Item = String> {
        url::form_urlencoded::parse(self.query.as_bytes()).map(|(name, _)| name.into_owned())
    }
}

/// Returns true if a server could read a segment of `path` as `.` or `..`, which allows path
/// traversal.
///
/// The path is percent-decoded first and `\` counts as `/`, because some servers do so before
/// routing. A `;` ends a segment, as it does in servlet containers.
pub fn has_dot_segment(path: &str) -> bool {
    if !path.contains(['.', '%']) {
        return false;
    }
    let decoded = percent_decode_str(path).decode_utf8_lossy();
    decoded.split(['/', '\\']).any(|segment| matches!(segment.split(';').next(), Some("." | "..")))
}

fn check_characters(source: &str) -> Result<(), TemplateError> {
    if !source.starts_with('/') {
        return Err(TemplateError::NotAbsolute);
    }
    if source.chars().any(|c| c.is_control() || c == '#') {
        return Err(TemplateError::InvalidCharacter);
    }
    let is_escape = |after: &str| after.bytes().take(2).filter(u8::is_ascii_hexdigit).count() == 2;
    if source.split('%').skip(1).all(is_escape) {
        Ok(())
    } else {
        Err(TemplateError::InvalidEscape)
    }
}

fn check_segments(path: &str) -> Result<(), TemplateError> {
    let lowercase = path.to_ascii_lowercase();
    if ["%7b", "%7d", "%257b"].iter().any(|brace| lowercase.contains(brace)) {
        return Err(TemplateError::EncodedPlaceholder);
    }
    if has_dot_segment(path) {
        return Err(TemplateError::DotSegment);
    }
    match path
        .split('/')
        .find_map(|segment| segment.strip_prefix(':').filter(|name| !name.is_empty()))
    {
        Some(name) => Err(TemplateError::ColonPlaceholder(name.into())),
        None => Ok(()),
    }
}
