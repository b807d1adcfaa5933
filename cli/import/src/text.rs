//! Formats text for output: YAML documents, and untrusted strings for a terminal.

use serde_json::Value;

/// Serializes `document` as YAML. Long lines are not folded, so that changing a word changes one
/// line of a diff.
pub fn to_yaml(document: &Value) -> Result<String, serde_saphyr::ser::Error> {
    let options =
        serde_saphyr::ser_options! { folded_wrap_chars: usize::MAX, compact_list_indent: false };
    serde_saphyr::to_string_with_options(document, options)
}

/// Returns true for a character that a model reads but a person cannot see, or that controls a
/// terminal.
pub fn is_invisible(c: char) -> bool {
    c.is_control() && !c.is_ascii_whitespace()
        || matches!(c, '\u{200b}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{206f}' | '\u{feff}' | '\u{e0000}'..='\u{e0fff}')
}

/// Escapes the invisible and control characters in `text`, so that it prints safely on one line.
pub fn escape_invisible(text: &str) -> String {
    let mut escaped = String::new();
    for c in text.chars() {
        if is_invisible(c) || c.is_control() {
            escaped.extend(c.escape_default());
        } else {
            escaped.push(c);
        }
    }
    escaped
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn any_string_round_trips_through_yaml() {
        let pieces = [
            "\n", "\r\n", " ", "\t", ": ", " #", "- ", "a", "no", "~", "null", "1", "e3", "0x",
            ".", "'", "\"", "\\", "|", ">", "!", "*", "&", "<<", "=", "---", "...", "é", "\u{85}",
            "\u{2028}", "\u{feff}", "\0", "{", "[", "%", "@", "?", "_",
        ];
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..5000 {
            let text: String =
                (0..random.usize(..5)).map(|_| random.choice(pieces).unwrap()).collect();
            let document =
                json!({"a": [{&text: text, "b": [text, [text]]}], "z": 9007199254740993_u64});
            let yaml = to_yaml(&document).unwrap();
            assert_eq!(toolgate_config::parse_document(&yaml).ok(), Some(document), "{yaml}");
        }
    }

    #[test]
    fn invisible_characters_are_escaped() {
        assert_eq!(escape_invisible("é\u{1b}[2J\n\u{e0041}"), r"é\u{1b}[2J\n\u{e0041}");
    }
}
