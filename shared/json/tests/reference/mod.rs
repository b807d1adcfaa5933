//! Parses one text with both this crate and `serde_json`. The fuzzer also includes this file.

use serde_json::Value;
use toolgate_json::Json;

/// The deepest nesting that `serde_json` accepts.
pub const MAX_DEPTH: usize = 127;

/// Returns whether the parsers accept `text`, and panics if they disagree.
pub fn compare_parsers(text: &str) -> bool {
    match (Json::parse(text, MAX_DEPTH), serde_json::from_str::<Value>(text)) {
        (Ok(actual), Ok(expected)) => {
            assert_eq!(serde_json::from_str::<Value>(&actual.to_compact_text()).unwrap(), expected);
            assert_eq!(actual.decode_string().as_deref(), expected.as_str());
            true
        }
        (Err(_), Err(_)) => false,
        (Ok(_), Err(error)) if is_out_of_range(&error) => true,
        (actual, expected) => panic!("{text:?}: got {actual:?}, but serde_json gives {expected:?}"),
    }
}

/// Returns true if `serde_json` rejected a valid JSON number because it overflows an `f64`.
pub fn is_out_of_range(error: &serde_json::Error) -> bool {
    error.to_string().contains("out of range")
}
