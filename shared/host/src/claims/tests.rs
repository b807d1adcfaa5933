use super::*;
use serde_json::json;

/// Encodes a length-delimited field.
fn encode_field(number: u8, bytes: &[u8]) -> Vec<u8> {
    let mut field = vec![number << 3 | 2];
    prost::encode_length_delimiter(bytes.len(), &mut field).unwrap();
    field.extend(bytes);
    field
}

fn encode_entry(key: &[u8], value: &[u8]) -> Vec<u8> {
    encode_field(1, &[encode_field(1, key), encode_field(2, value)].concat())
}

fn encode_value(value: &Value) -> Vec<u8> {
    match value {
        Value::Null => vec![0x08, 0],
        Value::Number(number) => [&[0x11][..], &number.as_f64().unwrap().to_le_bytes()].concat(),
        Value::String(text) => encode_field(3, text.as_bytes()),
        Value::Bool(flag) => vec![0x20, u8::from(*flag)],
        Value::Object(members) => {
            let entries = members
                .iter()
                .flat_map(|(key, member)| encode_entry(key.as_bytes(), &encode_value(member)));
            encode_field(5, &Vec::from_iter(entries))
        }
        Value::Array(items) => {
            let fields = items.iter().flat_map(|item| encode_field(1, &encode_value(item)));
            encode_field(6, &Vec::from_iter(fields))
        }
    }
}

/// Encodes a `Metadata` in which another filter uses the same key before `jwt_authn` does.
pub fn encode_metadata(claims: &Value) -> Vec<u8> {
    let encode_payload = |value: &Value| encode_entry(b"payload", &encode_value(value));
    let other_filter = encode_entry(b"other", &encode_payload(&json!({"sub": "mallory"})));
    [other_filter, encode_entry(JWT_FILTER, &encode_payload(claims))].concat()
}

fn round_trip_claims(claims: &Value) -> Value {
    decode_claims(&encode_metadata(claims), "payload").unwrap().into()
}

#[test]
fn claims_keep_their_types() {
    let claims = json!({
        "sub": "é".repeat(200), "empty": "", "exp": 1_798_761_600, "score": -0.5, "none": null,
        "flags": [true, false], "nested": {"list": [[], {}]},
    });
    assert_eq!(round_trip_claims(&claims), claims);
    assert_eq!(decode_claims(&encode_metadata(&claims), "another_key"), None);
}

#[test]
fn an_integer_that_may_have_been_rounded_is_null() {
    let limit = 1_i64 << 53;
    let decoded = round_trip_claims(&json!({"ids": [limit - 1, limit, -limit]}));
    assert_eq!(decoded, json!({"ids": [limit - 1, null, null]}));
}

#[test]
fn a_value_past_the_depth_limit_is_null() {
    let nest = |depth, core| json!({"deep": (0..depth).fold(core, |inner, _| json!([inner]))});
    assert_eq!(round_trip_claims(&nest(MAX_DEPTH - 2, json!(1))), nest(MAX_DEPTH - 2, json!(1)));
    assert_eq!(round_trip_claims(&nest(MAX_DEPTH - 1, json!(1))), nest(MAX_DEPTH - 1, Value::Null));
}

#[test]
fn truncated_metadata_has_no_claims() {
    let metadata = encode_metadata(&json!({"sub": "alice", "roles": ["clerk"], "exp": 1}));
    for length in 0..metadata.len() {
        assert_eq!(decode_claims(&metadata[..length], "payload"), None, "{length} bytes");
    }
}
