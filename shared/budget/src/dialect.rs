//! Rewrites regexes written for JavaScript, Java or Python where Rust's syntax differs.

use regex::{Captures, Regex};
use std::sync::LazyLock;

/// Matches an escape sequence, a character class, a counted repetition, or any other `{`.
static TOKEN: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(r"\\[pPxuUb]\{[^}]*\}|\\.|\[(?:\[:[a-z^]+:\]|\\.|[^\]\\])*\]|\{[0-9, ]+\}|\{").ok()
});

/// Inside a character class, matches a shorthand class such as `\w` with its adjacent hyphens, or
/// any other escape sequence.
static CLASS_TOKEN: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"-*\\[dDsSwW]-*|\\.").ok());

/// Rewrites the regex `source` so that Rust parses it as other regex dialects do.
///
/// - `\<` and `\>`, which are word boundaries in Rust, become literals.
/// - A `{` that starts no repetition and the hyphen in `[\w-.]`, which Rust rejects, become literals.
/// - Each `\b` outside a character class is replaced with `word_boundary`.
pub fn normalize_regex(source: &str, word_boundary: &str) -> String {
    let (Some(token_regex), Some(class_token_regex)) = (&*TOKEN, &*CLASS_TOKEN) else {
        return source.into();
    };
    let rewrite_class_token = |token: &Captures| match token.get_match().as_str() {
        angle_bracket @ (r"\<" | r"\>") => angle_bracket.replace('\\', ""),
        // `--` is Rust's set difference operator.
        other if other == r"\-" || other.contains("--") => other.into(),
        other => other.replace('-', r"\-"),
    };
    let rewrite_token = |token: &Captures| match token.get_match().as_str() {
        angle_bracket @ (r"\<" | r"\>") => angle_bracket.replace('\\', ""),
        r"\b" => word_boundary.into(),
        "{" => r"\{".into(),
        class if class.starts_with('[') => {
            class_token_regex.replace_all(class, rewrite_class_token).into()
        }
        other => String::from(other),
    };
    token_regex.replace_all(source, rewrite_token).into()
}

#[cfg(test)]
mod tests {
    use super::normalize_regex;

    #[test]
    fn literals_of_other_dialects_become_rust_literals() {
        for (source, expected) in [
            (r"\<a\>[^\<\>]", "<a>[^<>]"),
            (r"[\w-\.][.-\d][\d\s-()]", r"[\w\-\.][.\-\d][\d\s\-()]"),
            ("^{[0-9]{8}}$", r"^\{[0-9]{8}}$"),
            (r"\ba[\b]", r"Ba[\b]"),
        ] {
            assert_eq!(normalize_regex(source, "B"), expected);
        }
    }

    #[test]
    fn other_syntax_is_unchanged() {
        let source = r"\\<\\b\{\p{L}{1,2}\x{41}\w-[a-z{\-\]][\w--\d][[:alpha:]{]\b{start}";
        assert_eq!(normalize_regex(source, "B"), source);
    }
}
