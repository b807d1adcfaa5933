//! The one-pass response filter equals the reference filter, on seeded policies and payloads.

use crate::random_policy::{COLUMN_NAMES, NUMBERS, RandomPolicy};
use fastrand::Rng;
use serde_json::{Value, json};

fn generate_scalar(rng: &mut Rng) -> Value {
    match rng.u8(..8) {
        0 => Value::Null,
        1 => json!(rng.bool()),
        2..5 => json!(rng.choice(NUMBERS)),
        _ => json!(rng.choice(["eu", "us", "7", "true", "a\"b\\"])),
    }
}

fn generate_value(rng: &mut Rng, depth: u8) -> Value {
    match rng.u8(..if depth == 0 { 1 } else { 8 }) {
        6 => (0..rng.u8(..3)).map(|_| generate_value(rng, depth - 1)).collect(),
        7 => generate_object(rng, depth - 1),
        _ => generate_scalar(rng),
    }
}

fn generate_object(rng: &mut Rng, depth: u8) -> Value {
    let mut names = COLUMN_NAMES.to_vec();
    if rng.u8(..4) == 0 {
        names.extend(["REGION", "É\"X"]);
        rng.shuffle(&mut names);
        names.truncate(rng.usize(..=COLUMN_NAMES.len()));
    }
    names.into_iter().map(|name| (name, generate_value(rng, depth))).collect()
}

fn generate_row(rng: &mut Rng) -> Value {
    if rng.u8(..40) == 0 { generate_scalar(rng) } else { generate_object(rng, 3) }
}

fn generate_payload(rng: &mut Rng) -> Value {
    let rows: Value = (0..rng.u8(..8)).map(|_| generate_row(rng)).collect();
    match rng.u8(..10) {
        0 => generate_row(rng),
        1 => json!({"id": generate_value(rng, 2), "items": rows}),
        2 => json!({"items": rows, "total": 2}),
        3..6 => json!({"items": rows}),
        _ => rows,
    }
}

fn serialize_string(text: &str, rng: &mut Rng) -> String {
    if rng.u8(..12) != 0 {
        return json!(text).to_string();
    }
    let escaped: String = text.chars().map(|c| format!("\\u{:04x}", c as u32)).collect();
    format!("\"{escaped}\"")
}

/// Serializes `value` with random whitespace and unnecessary escapes.
fn serialize_value(value: &Value, rng: &mut Rng) -> String {
    let space = rng.choice(["", "", "", " ", "\n\t"]).unwrap();
    let text = match value {
        Value::String(text) => serialize_string(text, rng),
        Value::Array(items) => {
            let items: Vec<String> = items.iter().map(|item| serialize_value(item, rng)).collect();
            format!("[{}{space}]", items.join(","))
        }
        Value::Object(members) => {
            let members = members.iter().map(|(key, value)| {
                format!(
                    "{space}{}{space}:{}",
                    serialize_string(key, rng),
                    serialize_value(value, rng)
                )
            });
            format!("{{{}{space}}}", members.collect::<Vec<_>>().join(","))
        }
        other => other.to_string(),
    };
    format!("{space}{text}{space}")
}

#[test]
fn the_filter_equals_the_reference() {
    let mut rng = Rng::with_seed(11);
    let mut nonempty_count = 0;
    let mut withheld_count = 0;
    for _ in 0..500 {
        let policy = RandomPolicy::new(&mut rng);
        for _ in 0..12 {
            let reference = policy.create_reference(rng.u8(..));
            let payload = generate_payload(&mut rng);
            let body = serialize_value(&payload, &mut rng);
            let expected = reference.filter_payload(&payload);
            let actual = policy.call_tool(&reference.claims, body.as_bytes());
            assert_eq!(actual, expected, "{}\n{}\n{body}", policy.entry, reference.claims);
            match expected {
                Some(result) => nonempty_count += usize::from(result.to_string().contains("id")),
                None => withheld_count += 1,
            }
        }
    }
    assert!(
        nonempty_count > 1200 && withheld_count > 500,
        "{nonempty_count} results had rows, and {withheld_count} were withheld"
    );
}
