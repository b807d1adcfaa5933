//! Digests of JSON values that do not depend on key order or number format. A control plane may
//! reorder keys and convert every number to a double.

use alloc::string::String;
use alloc::vec::Vec;
use serde_json::{Map, Value};
use sha2::{Digest, Sha256};

/// Returns the SHA-256 digest of the canonical encoding of `value`.
pub fn hash_value(value: &Value) -> [u8; 32] {
    let mut bytes = Vec::new();
    encode_value(value, &mut bytes);
    Sha256::digest(bytes).into()
}

/// Like [`hash_value`], for the object that has `members`.
pub fn hash_object(members: &Map<String, Value>) -> [u8; 32] {
    let mut bytes = Vec::with_capacity(512);
    encode_object(members, &mut bytes);
    Sha256::digest(bytes).into()
}

/// Returns the first eight bytes of `digest` as a big-endian integer, for use as an identifier.
pub fn truncate_to_u64(digest: [u8; 32]) -> u64 {
    let [a, b, c, d, e, f, g, h, ..] = digest;
    u64::from_be_bytes([a, b, c, d, e, f, g, h])
}

/// Appends the canonical encoding of `value` to `output`.
pub(crate) fn encode_value(value: &Value, output: &mut Vec<u8>) {
    match value {
        Value::Null => output.push(b'n'),
        Value::Bool(value) => output.push(if *value { b't' } else { b'f' }),
        Value::Number(number) => {
            output.push(b'#');
            output.extend(number.as_f64().unwrap_or_default().to_be_bytes());
        }
        Value::String(text) => encode_string(text, output),
        Value::Array(items) => {
            output.push(b'[');
            for item in items {
                encode_value(item, output);
            }
            output.push(b']');
        }
        Value::Object(members) => encode_object(members, output),
    }
}

fn encode_object(members: &Map<String, Value>, output: &mut Vec<u8>) {
    let mut members: Vec<_> = members.iter().collect();
    members.sort_unstable_by_key(|(key, _)| *key);
    output.push(b'{');
    for (key, value) in members {
        encode_string(key, output);
        encode_value(value, output);
    }
    output.push(b'}');
}

/// Appends the canonical encoding of the string `text` to `output`.
pub(crate) fn encode_string(text: &str, output: &mut Vec<u8>) {
    output.push(b'"');
    output.extend(text.as_bytes());
    // 0xff never occurs in UTF-8, so it terminates the string without escaping.
    output.push(0xff);
}

#[cfg(test)]
mod tests {
    use super::hash_value;
    use serde_json::json;

    #[test]
    fn digest_ignores_key_order_and_number_format() {
        assert_eq!(
            hash_value(&json!({"a": 1, "b": [2]})),
            hash_value(&json!({"b": [2.0], "a": 1}))
        );
        assert_ne!(hash_value(&json!(["ab", "c"])), hash_value(&json!(["a", "bc"])));
    }
}
