//! Seeded differential tests against `serde_json`.
//!
//! `cargo test` runs them natively. The crate in `../wasm-test` includes this file, so that
//! `make test-wasm` runs the same tests with wasm's SIMD instructions and 32-bit `usize`.
#![allow(clippy::unwrap_used, clippy::indexing_slicing, clippy::panic)]

mod reference;

use fastrand::Rng;
use serde_json::{Value, json};
use toolgate_json::{Cursor, Decimal, Error, Json, KeyPrefix, to_json_string};

/// Declares each function as a native `#[test]`, and exports it as `test_<name>` on wasm.
macro_rules! portable_tests {
    ($($name:ident),* $(,)?) => {
        mod portable {$(
            #[cfg_attr(not(target_family = "wasm"), test)]
            #[cfg_attr(target_family = "wasm", unsafe(export_name = concat!("test_", stringify!($name))))]
            extern "C-unwind" fn $name() {
                super::$name();
            }
        )*}
    };
}

// A test that is missing from this list is reported as dead code.
portable_tests![
    escaping_matches_serde,
    mutated_documents_are_accepted_exactly_when_serde_accepts_them,
    key_prefix_matches_exactly_when_starts_with_does,
    duplicate_key_is_detected_after_decoding,
    nesting_is_rejected_one_level_past_the_limit,
    decimals_compare_like_integers,
];

fn generate_text(rng: &mut Rng, max_length: usize) -> String {
    let alphabets: [&[char]; 4] = [
        &['a', ' ', '"', '\\', '\n', 'é', '😀', '\u{1}', '\t', 'u'],
        // Without a character that needs `\u00XX`, control characters stay on the SIMD path.
        &['a', '"', '\u{8}', '\t', '\n', '\u{c}', '\r', 'é'],
        &['\\', '"'],
        &['x', 'y', '"'],
    ];
    let alphabet = rng.choice(alphabets).unwrap();
    (0..rng.usize(..max_length)).map(|_| *rng.choice(alphabet).unwrap()).collect()
}

fn generate_value(rng: &mut Rng, max_depth: usize) -> Value {
    match rng.u8(..if max_depth == 0 { 5 } else { 7 }) {
        0 => Value::Null,
        1 => json!(rng.bool()),
        2 => json!(rng.i64(..) >> rng.u8(..64)),
        3 => json!(rng.f64() * 10_f64.powi(rng.i32(-30..30))),
        4 => json!(generate_text(rng, 60)),
        5 => (0..rng.usize(..5)).map(|_| generate_value(rng, max_depth - 1)).collect(),
        _ => Value::Object(
            (0..rng.usize(..5))
                .map(|_| (generate_text(rng, 8), generate_value(rng, max_depth - 1)))
                .collect(),
        ),
    }
}

/// Applies up to two random insertions, replacements or deletions to `document`.
fn mutate_document(rng: &mut Rng, document: &str) -> String {
    #[rustfmt::skip]
    const FRAGMENTS: [&str; 20] = [
        "\"", "\\", "\\u", "\\ud83d", "\\ude00", "\\ud83d\\ude00", "\\u00e9",
        ",", ":", "{", "}", "[", "]", "0", "-", ".", " ", "\n", "\0", "t",
    ];
    let mut chars: Vec<char> = document.chars().collect();
    for _ in 0..rng.u8(..3) {
        let start = rng.usize(..=chars.len());
        let end = (start + rng.usize(..2)).min(chars.len());
        let replacement = if rng.u8(..4) == 0 { "" } else { rng.choice(FRAGMENTS).unwrap() };
        chars.splice(start..end, replacement.chars());
    }
    String::from_iter(chars)
}

fn escaping_matches_serde() {
    let mut rng = Rng::with_seed(1);
    for iteration in 0..3000 {
        let text = generate_text(&mut rng, if iteration % 10 == 0 { 5000 } else { 300 });
        assert_eq!(to_json_string(&text), serde_json::to_string(&text).unwrap());
    }
}

fn mutated_documents_are_accepted_exactly_when_serde_accepts_them() {
    let mut rng = Rng::with_seed(2);
    let mut accepted_count = 0;
    let mut rejected_count = 0;
    for _ in 0..60_000 {
        let value = generate_value(&mut rng, 3);
        let document = if rng.bool() { value.to_string() } else { format!("{value:#}") };
        if reference::compare_parsers(&mutate_document(&mut rng, &document)) {
            accepted_count += 1;
        } else {
            rejected_count += 1;
        }
    }
    assert!(accepted_count > 10_000 && rejected_count > 10_000);
}

fn key_prefix_matches_exactly_when_starts_with_does() {
    let mut rng = Rng::with_seed(4);
    for _ in 0..20_000 {
        let prefix = to_json_string(&generate_text(&mut rng, 24)) + ":";
        let document = mutate_document(&mut rng, &format!("{prefix}1"));
        let is_match = document.starts_with(&prefix);
        let mut cursor = Cursor::new(&document, 1);
        assert_eq!(
            cursor.skip_prefix(&KeyPrefix::new(&prefix)),
            is_match,
            "{prefix} in {document}"
        );
        assert_eq!(cursor.position(), if is_match { prefix.len() } else { 0 });
    }
}

fn duplicate_key_is_detected_after_decoding() {
    let many_members: String = (0..100).map(|index| format!("\"k{index}\":1,")).collect();
    let large_object = format!("{{{many_members}\"k7\":2}}");
    for text in [r#"{"a":1,"a":2}"#, r#"[{"x":{"a":1,"\u0061":2}}]"#, &large_object] {
        assert_eq!(Json::parse_unique_keys(text, 8), Err(Error::DuplicateKey));
    }
    assert!(Json::parse_unique_keys(r#"{"a":{"a":1},"b":[{"a":1},{"a":1}]}"#, 8).is_ok());
}

fn nesting_is_rejected_one_level_past_the_limit() {
    for (depth, expected) in
        [(128, None), (129, Some(Error::TooDeep)), (100_000, Some(Error::TooDeep))]
    {
        let text = "[".repeat(depth) + &"]".repeat(depth);
        assert_eq!(Json::parse(&text, 128).err(), expected);
        assert_eq!(Json::parse_unique_keys(&text, 128).err(), expected);
    }
}

/// Formats `number` in one of four equivalent notations.
fn format_number(rng: &mut Rng, number: i128) -> String {
    let sign = if number < 0 { "-" } else { "" };
    let digits = number.abs().to_string();
    match rng.u8(..4) {
        0 => number.to_string(),
        1 => format!("{number}.000"),
        2 => format!("{number}00e-2"),
        _ => format!("{sign}0.00{digits}e{}", digits.len() + 2),
    }
}

fn decimals_compare_like_integers() {
    let mut rng = Rng::with_seed(3);
    for _ in 0..20_000 {
        let left = rng.i128(..) >> rng.u8(2..128);
        let right =
            if rng.bool() { left + rng.i128(-1..2) } else { rng.i128(..) >> rng.u8(2..128) };
        let left_text = format_number(&mut rng, left);
        let right_text = format_number(&mut rng, right);
        let left_decimal = Decimal::parse(&left_text).unwrap();
        let right_decimal = Decimal::parse(&right_text).unwrap();
        assert_eq!(left_decimal.compare(&right_decimal), left.cmp(&right));
        assert_eq!(left_decimal.to_integer_string(), Some(left.to_string()));
    }
    assert_eq!(Decimal::parse("1.0000000000000000001").unwrap().to_integer_string(), None);
    for text in ["", ".", "1.2.3", "1e", "NaN", "0x1"] {
        assert!(Decimal::parse(text).is_none(), "{text}");
    }
}
