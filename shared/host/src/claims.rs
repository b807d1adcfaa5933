//! Decodes verified claims from the dynamic metadata that `jwt_authn` sets. Reading one claim as a
//! property loses its type, and fails on a null, so the serialized `Metadata` message is read
//! instead. It is scanned in place, because generated protobuf types would copy every other
//! filter's metadata on each request.

use prost::decode_length_delimiter as decode_varint;
use serde_json::Value;
use toolgate_stage::Claims;

const JWT_FILTER: &[u8] = b"envoy.filters.http.jwt_authn";
const MAX_DEPTH: usize = 32;
/// 2^53, from which a double no longer distinguishes adjacent integers.
const FIRST_INEXACT_INTEGER: f64 = 9_007_199_254_740_992.0;

// Protobuf wire types.
const VARINT: usize = 0;
const FIXED_64: usize = 1;
const LENGTH_DELIMITED: usize = 2;

// Field numbers of `google.protobuf.Value`.
const NUMBER_VALUE: usize = 2;
const STRING_VALUE: usize = 3;
const BOOL_VALUE: usize = 4;
const STRUCT_VALUE: usize = 5;
const LIST_VALUE: usize = 6;

/// Returns the object that `jwt_authn` stored under `key` in `metadata`, which is a serialized
/// `envoy.config.core.v3.Metadata`.
pub fn decode_claims(metadata: &[u8], key: &str) -> Option<Claims> {
    let (_, providers) = iterate_map(metadata).find(|(name, _)| *name == JWT_FILTER)?;
    let (_, payload) = iterate_map(providers).find(|(name, _)| *name == key.as_bytes())?;
    match decode_value(payload, MAX_DEPTH) {
        Value::Object(claims) => Some(claims),
        _ => None,
    }
}

/// Yields the number and the bytes of each field of `message`, up to the first malformed one.
fn iterate_fields(mut message: &[u8]) -> impl Iterator<Item = (usize, &[u8])> {
    std::iter::from_fn(move || {
        // Decoding an empty buffer would allocate an error.
        if message.is_empty() {
            return None;
        }
        let tag = decode_varint(&mut message).ok()?;
        let length = match tag & 7 {
            LENGTH_DELIMITED => decode_varint(&mut message).ok()?,
            VARINT => message.iter().position(|byte| *byte < 0x80)? + 1,
            FIXED_64 => 8,
            _ => return None,
        };
        Some((tag >> 3, message.split_off(..length)?))
    })
}

/// Yields the key and the value of each entry of the map in field 1 of a `Metadata` or a `Struct`.
fn iterate_map(message: &[u8]) -> impl Iterator<Item = (&[u8], &[u8])> {
    iterate_fields(message).filter(|(number, _)| *number == 1).map(|(_, entry)| {
        let mut key: &[u8] = &[];
        let mut value: &[u8] = &[];
        for (number, bytes) in iterate_fields(entry) {
            if number == 1 {
                key = bytes;
            } else {
                value = bytes;
            }
        }
        (key, value)
    })
}

/// Decodes a `google.protobuf.Value`. One that is malformed or nested too deeply becomes null.
fn decode_value(message: &[u8], remaining_depth: usize) -> Value {
    let decode_text = |bytes| std::str::from_utf8(bytes).ok().map(String::from);
    match iterate_fields(message).next().filter(|_| remaining_depth > 0) {
        Some((NUMBER_VALUE, bytes)) => bytes
            .first_chunk()
            .map_or(Value::Null, |bytes| convert_number(f64::from_le_bytes(*bytes))),
        Some((STRING_VALUE, bytes)) => decode_text(bytes).into(),
        Some((BOOL_VALUE, bytes)) => (bytes != [0]).into(),
        Some((STRUCT_VALUE, bytes)) => {
            let mut members = Claims::with_capacity(iterate_fields(bytes).count());
            for (key, item) in iterate_map(bytes) {
                if let Some(key) = decode_text(key) {
                    members.insert(key, decode_value(item, remaining_depth - 1));
                }
            }
            Value::Object(members)
        }
        Some((LIST_VALUE, bytes)) => {
            iterate_fields(bytes).map(|(_, item)| decode_value(item, remaining_depth - 1)).collect()
        }
        _ => Value::Null,
    }
}

/// Converts a double to a JSON integer where it is one. An integer of 2^53 or more becomes null,
/// because Envoy may have rounded it to another user's id.
fn convert_number(number: f64) -> Value {
    if number.abs() >= FIRST_INEXACT_INTEGER {
        Value::Null
    } else if number.fract() == 0.0 {
        (number as i64).into()
    } else {
        number.into()
    }
}

#[cfg(test)]
pub mod tests;
