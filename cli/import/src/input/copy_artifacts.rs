//! Detects Markdown code fences and non-breaking spaces that were copied into YAML from a web page
//! or a chat. The parser reports them as unrelated errors, or accepts them.

use serde_json::Value;
use toolgate_config::{SyntaxError, TextPosition};

const NON_BREAKING_SPACES: [char; 3] = ['\u{a0}', '\u{2007}', '\u{202f}'];

/// Parses one YAML or JSON document. If parsing fails because of a Markdown code fence or a
/// non-breaking space, the error says so. Both remain valid inside a string.
pub fn parse_document(text: &str) -> Result<Value, SyntaxError> {
    let parsed = toolgate_config::parse_document(text);
    let artifact = match &parsed {
        Err(error) => find_copy_artifact(text, error.position.map(|position| position.line)),
        Ok(value)
            if value.is_string()
                || text.contains(NON_BREAKING_SPACES) && has_key_with_leading_nbsp(value) =>
        {
            find_copy_artifact(text, None)
        }
        Ok(_) => None,
    };
    artifact.map_or(parsed, Err)
}

/// Returns an error for the first artifact in `text`. If the parser failed at `error_line`, a
/// non-breaking space counts only within one line of it.
pub fn find_copy_artifact(text: &str, error_line: Option<u64>) -> Option<SyntaxError> {
    for (line, number) in text.lines().zip(1_u64..) {
        let is_near_error = error_line.is_none_or(|error_line| error_line.abs_diff(number) <= 1);
        let problem = if line.starts_with("```") {
            "is a Markdown code fence: keep only what is between the fences"
        } else if is_near_error && has_non_breaking_space(line) {
            "has a non-breaking space, which YAML does not treat as whitespace: replace each with a regular space"
        } else {
            continue;
        };
        let message = format!("line {number} {problem}");
        return Some(SyntaxError {
            message,
            position: Some(TextPosition { line: number, column: 1 }),
        });
    }
    None
}

/// Returns true if a non-breaking space is in the indentation or follows a key's colon.
fn has_non_breaking_space(line: &str) -> bool {
    let after_key = line.split_once(':').map_or("", |(_, value)| value);
    line.trim_start_matches([' ', '-']).starts_with(NON_BREAKING_SPACES)
        || after_key.starts_with(NON_BREAKING_SPACES)
}

fn has_key_with_leading_nbsp(value: &Value) -> bool {
    match value {
        Value::Object(members) => members.iter().any(|(key, member)| {
            key.trim_start_matches('-').starts_with(NON_BREAKING_SPACES)
                || has_key_with_leading_nbsp(member)
        }),
        Value::Array(items) => items.iter().any(has_key_with_leading_nbsp),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn fences_and_non_breaking_spaces_are_valid_in_a_description() {
        let text = "a: |\n  ```\n  \u{a0}b:\u{a0}c\n  ```\nd: 1\ne: 2\n";
        assert!(super::parse_document(text).is_ok());
        let error = super::parse_document(&format!("{text}e: 3")).unwrap_err();
        assert!(error.message.contains("duplicate"), "{error}");
    }
}
