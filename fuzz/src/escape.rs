//! Compares the JSON escaper with `serde_json`. The input is a one-byte count, then text to repeat.

use toolgate_json::{Json, to_json_string};

/// Long enough to span several of the escaper's batches.
const MAX_TEXT_BYTES: usize = 4096;

pub fn check_input(input: &[u8]) {
    let [count, bytes @ ..] = input else { return };
    let count = usize::from(*count).min(MAX_TEXT_BYTES / input.len()) + 1;
    let text = String::from_utf8_lossy(bytes).repeat(count);
    let actual = to_json_string(&text);
    assert_eq!(actual, serde_json::to_string(&text).unwrap());
    assert_eq!(Json::parse(&actual, 0).unwrap().decode_string().unwrap(), text);
}
