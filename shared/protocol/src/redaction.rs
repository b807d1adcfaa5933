//! Removes a backend's credential from whatever that backend sends.
//!
//! A backend that echoes a request may encode the secret on the way, so each character also matches
//! its JSON escape (at any level of nesting), its percent-encoding and its HTML entity.

use memchr::memmem::{self, Finder};
use toolgate_json::{Json, Kind, decode_utf8, into_string, write_quoted};

/// What replaces a secret or a masked value.
pub const MASK: &str = "******";
/// JSON inside a JSON string doubles the backslashes of an escape. This allows three levels.
const MAX_BACKSLASHES: usize = 8;
/// The largest `maxJsonDepth` that a config may set.
const MAX_JSON_DEPTH: usize = 512;
/// A shorter secret may be part of an ordinary word, so it matches only as a whole word.
const MIN_SUBSTRING_BYTES: usize = 12;
/// The length of `&#x10FFFF;`.
const MAX_ENTITY_BYTES: usize = 10;

/// The secrets that one call sent to its backend.
#[derive(Clone, Debug, Default)]
pub struct Redactor {
    secrets: Vec<Secret>,
}

#[derive(Clone, Debug)]
struct Secret {
    text: String,
    /// The longest run of ASCII letters and digits in `text`, which encoders leave unchanged.
    anchor: Finder<'static>,
}

impl Redactor {
    /// Adds a secret to remove. An empty one is ignored.
    pub fn add_secret(&mut self, text: &str) {
        if text.is_empty() {
            return;
        }
        let runs = text.split(|character: char| !character.is_ascii_alphanumeric());
        let anchor = Finder::new(runs.max_by_key(|run| run.len()).unwrap_or_default()).into_owned();
        self.secrets.push(Secret { text: text.into(), anchor });
    }

    /// Whether there is no secret to remove.
    pub fn is_empty(&self) -> bool {
        self.secrets.is_empty()
    }

    /// A fast test that is false only if `bytes` contain no secret.
    pub(crate) fn may_match(&self, bytes: &[u8]) -> bool {
        self.secrets.iter().any(|secret| secret.anchor.find(bytes).is_some())
            || has_escaped_alphanumeric(bytes)
    }

    /// Redacts an HTTP body of any type. JSON stays valid.
    pub(crate) fn redact_body(&self, body: &mut Vec<u8>) {
        if !self.may_match(body) {
            return;
        }
        let text = decode_utf8(body).map(|text| text.strip_prefix('\u{feff}').unwrap_or(text));
        let redacted = match text.filter(|text| Json::parse(text, MAX_JSON_DEPTH).is_ok()) {
            Some(json) => Some(self.replace_in_json(json)),
            None => self.replace_secrets(body),
        };
        if let Some(redacted) = redacted {
            *body = redacted;
        }
    }

    pub(crate) fn redact_text(&self, text: &mut String) {
        if let Some(redacted) = self.replace_secrets(text.as_bytes()) {
            *text = into_string(redacted);
        }
    }

    /// Redacts valid JSON, which stays valid.
    pub(crate) fn redact_json(&self, json: &mut String) {
        if self.may_match(json.as_bytes()) {
            *json = into_string(self.replace_in_json(json));
        }
    }

    /// Redacts each key, string and number by itself, so that no match breaks the structure.
    fn replace_in_json(&self, json: &str) -> Vec<u8> {
        let mut output = Vec::with_capacity(json.len());
        let mut rest = json;
        while let Some((token, after)) = split_json_token(rest) {
            let value = Json::new_unchecked(token);
            let is_scalar = token.starts_with(|first: char| matches!(first, '"' | '-' | '0'..='9'));
            let redacted = match value.kind() {
                _ if !is_scalar => None,
                Kind::String => self.replace_secrets(value.to_unquoted_text().as_bytes()),
                _ => self.replace_secrets(token.as_bytes()),
            };
            match redacted {
                Some(redacted) => write_quoted(&into_string(redacted), &mut output),
                None => output.extend_from_slice(token.as_bytes()),
            }
            rest = after;
        }
        output
    }

    /// Returns `None` if `input` contains no secret.
    fn replace_secrets(&self, input: &[u8]) -> Option<Vec<u8>> {
        if !self.may_match(input) {
            return None;
        }
        let mut output = Vec::new();
        let mut copied_length = 0;
        let mut offset = 0;
        while let Some(rest @ [_, ..]) = input.get(offset..) {
            let lengths = self.secrets.iter().filter_map(|Secret { text, .. }| {
                match_secret(text, rest).filter(|length| {
                    text.len() >= MIN_SUBSTRING_BYTES || is_whole_word(input, offset, *length)
                })
            });
            match lengths.max() {
                Some(length) => {
                    output.extend_from_slice(input.get(copied_length..offset)?);
                    output.extend_from_slice(MASK.as_bytes());
                    offset += length;
                    copied_length = offset;
                }
                None => offset += 1,
            }
        }
        if copied_length == 0 {
            return None;
        }
        output.extend_from_slice(input.get(copied_length..)?);
        Some(output)
    }
}

/// Whether no letter or digit adjoins the `length` bytes of `input` at `offset`. The last character
/// of an escape, such as `\n` or `%3D`, does not count as one.
fn is_whole_word(input: &[u8], offset: usize, length: usize) -> bool {
    let starts_word = match input.get(..offset).unwrap_or_default() {
        [] | [.., b'\\', _] | [.., b'\\', b'u', _, _, _, _] => true,
        [.., b'%', _, _] | [.., b'%', b'2', b'5', _, _] => true,
        [.., previous] => !previous.is_ascii_alphanumeric(),
    };
    starts_word && !input.get(offset + length).is_some_and(u8::is_ascii_alphanumeric)
}

/// Whether a `\u` escape stands for an ASCII letter or digit, which could hide an anchor.
fn has_escaped_alphanumeric(bytes: &[u8]) -> bool {
    if memchr::memchr(b'\\', bytes).is_none() {
        return false;
    }
    memmem::find_iter(bytes, br"\u00").any(|start| {
        let code = bytes.get(start + 4..start + 6).and_then(parse_hex);
        code.and_then(char::from_u32).is_some_and(|character| character.is_ascii_alphanumeric())
    })
}

/// Splits valid JSON after its first string or number, or else after its first byte.
fn split_json_token(json: &str) -> Option<(&str, &str)> {
    let bytes = json.as_bytes();
    let length = match bytes.first()? {
        b'"' => {
            let mut offset = 1;
            loop {
                offset += memchr::memchr2(b'"', b'\\', bytes.get(offset..)?)?;
                if bytes.get(offset) == Some(&b'"') {
                    break offset + 1;
                }
                offset += 2;
            }
        }
        b'-' | b'0'..=b'9' => {
            bytes.iter().take_while(|byte| b"+-.eE0123456789".contains(byte)).count()
        }
        _ => 1,
    };
    json.split_at_checked(length)
}

/// Returns the length of the encoding of `secret` that `input` starts with.
fn match_secret(secret: &str, input: &[u8]) -> Option<usize> {
    let first = input.first()?;
    if secret.as_bytes().first() != Some(first) && !matches!(first, b'\\' | b'%' | b'&' | b'+') {
        return None;
    }
    if input.starts_with(secret.as_bytes()) {
        return Some(secret.len());
    }
    let mut rest = input;
    for character in secret.chars() {
        let mut buffer = [0; 4];
        let literal = character.encode_utf8(&mut buffer).as_bytes();
        let after_escape = match rest {
            [b'\\', ..] => strip_json_escape(character, rest),
            [b'%', ..] => strip_percent_encoding(literal, rest),
            [b'&', entity @ ..] => strip_html_entity(character, entity),
            [b'+', after @ ..] if character == ' ' => Some(after),
            _ => None,
        };
        rest = after_escape.or_else(|| rest.strip_prefix(literal))?;
    }
    Some(input.len() - rest.len())
}

fn strip_json_escape(character: char, input: &[u8]) -> Option<&[u8]> {
    let backslash_count =
        input.iter().take(MAX_BACKSLASHES).take_while(|byte| **byte == b'\\').count();
    let escape = input.get(backslash_count..)?;
    match (character, escape) {
        (_, [b'u', digits @ ..])
            if digits.get(..4).and_then(parse_hex) == Some(character.into()) =>
        {
            digits.get(4..)
        }
        ('\\', _) => Some(escape),
        ('/', [b'/', rest @ ..])
        | ('"', [b'"', rest @ ..])
        | ('\'', [b'\'', rest @ ..])
        | ('\t', [b't', rest @ ..]) => Some(rest),
        _ => None,
    }
}

/// A URL inside a query parameter is encoded twice, so `%252F` matches `/` too.
fn strip_percent_encoding<'a>(literal: &[u8], mut input: &'a [u8]) -> Option<&'a [u8]> {
    for byte in literal {
        let strip_digits = |digits: &'a [u8]| {
            let (digits, rest) = digits.split_at_checked(2)?;
            (parse_hex(digits)? == u32::from(*byte)).then_some(rest)
        };
        let digits = input.strip_prefix(b"%")?;
        input =
            digits.strip_prefix(b"25").and_then(strip_digits).or_else(|| strip_digits(digits))?;
    }
    Some(input)
}

/// `entity` is the text after the ampersand.
fn strip_html_entity(character: char, entity: &[u8]) -> Option<&[u8]> {
    let name_length = entity.iter().take(MAX_ENTITY_BYTES).position(|byte| *byte == b';')?;
    let code = match entity.get(..name_length)? {
        b"amp" => '&'.into(),
        b"lt" => '<'.into(),
        b"gt" => '>'.into(),
        b"quot" => '"'.into(),
        b"apos" => '\''.into(),
        [b'#', b'x' | b'X', digits @ ..] => parse_hex(digits)?,
        [b'#', digits @ ..] => decode_utf8(digits)?.parse().ok()?,
        _ => return None,
    };
    entity.get(name_length + 1..).filter(|_| code == u32::from(character))
}

fn parse_hex(digits: &[u8]) -> Option<u32> {
    u32::from_str_radix(decode_utf8(digits)?, 16).ok()
}

#[cfg(test)]
mod tests {
    use super::Redactor;

    fn redact(secret: &str, body: &str) -> String {
        let mut redactor = Redactor::default();
        redactor.add_secret(secret);
        let mut body = body.as_bytes().to_vec();
        redactor.redact_body(&mut body);
        String::from_utf8(body).unwrap()
    }

    #[test]
    fn a_secret_is_removed_in_every_common_encoding() {
        for encoded in [
            "k3y/+ é&=",
            r"k3y\/\u002B \u00e9\u0026=",
            r"k3y\\\/+ \\u00e9&=",
            r"\u006b\u0033\u0079/+ é&=",
            "k3y%2F%2B%20%C3%A9%26%3D",
            "k3y%2f%2b+%c3%a9%26%3d",
            "k3y%252F%252B%2520%25C3%25A9%2526%253D",
            "k3y&#x2F;&#43; é&amp;=",
        ] {
            assert_eq!(redact("k3y/+ é&=", &format!("<{encoded}> {encoded}")), "<******> ******");
        }
    }

    #[test]
    fn a_short_secret_matches_only_as_a_whole_word() {
        assert_eq!(redact("secret", "secretary topsecret secret."), "secretary topsecret ******.");
        assert_eq!(redact("secret", r"k%3Dsecret \nsecret"), r"k%3D****** \n******");
        assert_eq!(redact("secret-value", "asecret-values"), "a******s");
    }

    #[test]
    fn json_stays_valid_and_other_values_keep_their_bytes() {
        for (secret, body, expected) in [
            ("nkey", r#"["\nkey", "nkey\u0021"]"#, r#"["\nkey", "******!"]"#),
            ("1234", r#"{"1234": -1234.0, "a": 1.50}"#, r#"{"******": "-******.0", "a": 1.50}"#),
            ("true", r#"[true, "true"]"#, r#"[true, "******"]"#),
            (r#"a"b\c"#, r#"["{\"k\":\"a\\\"b\\\\c\"}"]"#, r#"["{\"k\":\"******\"}"]"#),
        ] {
            assert_eq!(redact(secret, body), expected);
        }
    }
}
