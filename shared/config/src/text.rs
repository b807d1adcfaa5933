//! Parses YAML or JSON text into a value tree.

use serde_json::Value;
use serde_saphyr::granit_parser::Parser;

/// Why a text is not a valid YAML or JSON document.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct SyntaxError {
    /// The parser's description of the error.
    pub message: String,
    /// The position of the error, if it is known.
    pub position: Option<TextPosition>,
}

/// A position in a text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TextPosition {
    /// The line number, starting at 1.
    pub line: u64,
    /// The column number, starting at 1.
    pub column: u64,
}

/// Returns the parser options: YAML 1.2, in which `no` and `Y` are strings, with limits that allow
/// many thousands of tools.
pub fn build_yaml_options() -> serde_saphyr::Options {
    serde_saphyr::options! {
        strict_booleans: true,
        leading_zero_numbers_as_strings: true,
        with_snippet: false,
        budget: serde_saphyr::budget! {
            max_events: 20_000_000,
            max_nodes: 10_000_000,
            max_aliases: 1_000_000,
            max_merge_keys: 1_000_000,
            max_depth: 200,
            enforce_alias_anchor_ratio: false,
        },
    }
}

/// Parses one YAML or JSON document. A duplicate key is an error, and empty text is an empty
/// mapping.
pub fn parse_document(text: &str) -> Result<Value, SyntaxError> {
    // JSON is valid YAML, but the JSON parser is ten times faster, and parsing blocks Envoy's workers.
    let value = match toolgate_validate::parse_json_with_unique_keys(text) {
        Ok(value) => value,
        Err(_) => parse_yaml(text)?,
    };
    Ok(if value.is_null() { Value::Object(Default::default()) } else { value })
}

/// Rejects custom YAML tags. The parser would ignore them, so an unquoted `!iban`, which is meant to
/// remove that column, would silently lose its meaning.
fn reject_custom_tags(text: &str) -> Result<(), SyntaxError> {
    if !text.contains('!') {
        return Ok(());
    }
    for (event, span) in Parser::new_from_str(text).map_while(Result::ok) {
        if event.tag().is_some_and(|tag| !tag.is_yaml_core_schema()) {
            let start = span.tag_start().unwrap_or(span.start);
            let line = start.line() as u64;
            let column = start.col() as u64 + 1;
            let message = format!(
                "YAML reads a leading `!` as a tag: put the value in quotes, at line {line}"
            );
            return Err(SyntaxError { message, position: Some(TextPosition { line, column }) });
        }
    }
    Ok(())
}

fn parse_yaml(text: &str) -> Result<Value, SyntaxError> {
    reject_custom_tags(text)?;
    serde_saphyr::from_str_with_options(text, build_yaml_options()).map_err(|error| SyntaxError {
        position: error
            .location()
            .map(|location| TextPosition { line: location.line(), column: location.column() }),
        message: error.to_string(),
    })
}
