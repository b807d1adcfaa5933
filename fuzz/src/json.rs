//! Compares the JSON scanner with `serde_json`. The input is a one-byte depth limit, then the text.

use crate::against_serde::{MAX_DEPTH, compare_parsers};
use crate::tree::{self, ParseResult};
use serde_json::Value;
use toolgate_json::{Decimal, Json, Kind, decode_utf8};

pub fn check_input(input: &[u8]) {
    let [depth, bytes @ ..] = input else { return };
    assert_eq!(decode_utf8(bytes), std::str::from_utf8(bytes).ok());
    let Some(text) = decode_utf8(bytes) else { return };
    compare_parsers(text);
    let depth = usize::from(*depth).min(MAX_DEPTH);
    let actual = Json::parse(text, depth);
    let with_unique_keys = Json::parse_unique_keys(text, depth);
    match tree::parse_json(bytes, depth) {
        ParseResult::Valid(tree) => {
            assert_eq!(with_unique_keys.is_err(), tree.has_duplicate_keys());
            assert_eq!(convert_to_value(actual.unwrap()), tree.value);
            if let Ok(json) = with_unique_keys {
                assert_eq!(
                    serde_json::from_str::<Value>(&json.to_canonical_text()).unwrap(),
                    tree.value
                );
            }
        }
        ParseResult::Invalid => assert!(actual.is_err() && with_unique_keys.is_err()),
        ParseResult::NumberOutOfRange => {}
    }
    if let Ok(json) = actual {
        for [left, right] in json.collect_elements().array_windows() {
            check_number_order(*left, *right);
        }
    }
}

/// Converts `json` with the accessors that the filters use.
fn convert_to_value(json: Json) -> Value {
    match json.kind() {
        Kind::Object => json
            .collect_members()
            .into_iter()
            .map(|(key, it)| (key, convert_to_value(it)))
            .collect(),
        Kind::Array => json.collect_elements().into_iter().map(convert_to_value).collect(),
        Kind::String => json.decode_string().into(),
        _ => serde_json::from_str(json.as_str()).unwrap(),
    }
}

/// Rounding to a double can make two numbers equal, but cannot reverse their order.
fn check_number_order(left: Json, right: Json) {
    let parse_float = |json: Json<'_>| json.as_str().parse::<f64>().ok();
    let Some(left_decimal) = Decimal::parse(left.as_str()) else { return };
    let Some(right_decimal) = Decimal::parse(right.as_str()) else { return };
    let exact_order = left_decimal.compare(&right_decimal);
    let rounded_order = parse_float(left).partial_cmp(&parse_float(right)).unwrap();
    assert!(rounded_order.is_eq() || rounded_order == exact_order);
    assert_eq!(exact_order, right_decimal.compare(&left_decimal).reverse());
    if let Some(integer) = left_decimal.to_integer_string() {
        assert_eq!(integer.parse().ok(), parse_float(left));
        assert!(Decimal::parse(&integer).unwrap().compare(&left_decimal).is_eq());
    }
}
