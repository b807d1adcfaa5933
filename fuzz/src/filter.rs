//! Compares the response filter with the reference filter. The input is one byte that selects a
//! policy, one byte of the caller's roles, and then the backend's response body.

use crate::random_policy::{MAX_DEPTH, RandomPolicy};
use crate::tree::{self, ParseResult};
use fastrand::Rng;
use serde_json::Value;

thread_local! {
    static POLICIES: Vec<RandomPolicy> =
        (0..256).map(|seed| RandomPolicy::new(&mut Rng::with_seed(seed))).collect();
}

pub fn check_input(input: &[u8]) {
    let [policy_index, role_bits, body @ ..] = input else { return };
    // The router handles an empty body and invalid UTF-8 before the filter sees them.
    if body.trim_ascii().is_empty() || str::from_utf8(body).is_err() {
        return;
    }
    let tree = match tree::parse_body(body, MAX_DEPTH) {
        ParseResult::Valid(tree) => Some(tree),
        ParseResult::Invalid => None,
        ParseResult::NumberOutOfRange => return,
    };
    POLICIES.with(|policies| {
        let policy = &policies[usize::from(*policy_index)];
        let reference = policy.create_reference(*role_bits);
        let actual = policy.call_tool(&reference.claims, body);
        // The reference cannot represent a duplicate key, and compares only integers.
        if tree
            .as_ref()
            .is_none_or(|tree| !tree.has_duplicate_keys() && has_only_integers(&tree.value))
        {
            let expected = tree.and_then(|tree| reference.filter_payload(&tree.value));
            assert_eq!(actual, expected, "{}\n{}", policy.entry, reference.claims);
        }
    });
}

fn has_only_integers(value: &Value) -> bool {
    match value {
        Value::Number(number) => number.is_i64(),
        Value::Array(items) => items.iter().all(has_only_integers),
        Value::Object(members) => members.values().all(has_only_integers),
        _ => true,
    }
}
