//! Builders of `endpointRules` entries, and assertions on filtered results.

pub use toolgate_stage_tests::rules::build_cel_entry;

use toolgate_stage_tests::rules::{build_condition, build_filter_entry};
use toolgate_stage_tests::*;

/// An entry that applies the `row` and `col` blocks of `permission`, with `settings` merged in.
pub fn build_filter_entry_with(permission: Value, settings: Value) -> Value {
    merge(build_filter_entry(permission), settings)
}

/// An entry that allows every caller, and returns the rows for which `expression` is true.
pub fn build_row_expression_entry(expression: &str) -> Value {
    let action = json!({"actionClassName": "ResponseCelRowFilterAction", "actionValues": {"rowExpression": expression}});
    merge(build_cel_entry("true"), json!({"res-fil": [{"actions": [action]}]}))
}

/// A row grant with one test.
pub fn build_row_grant(column: &str, operator: &str, operand: Value) -> Value {
    json!([build_condition(column, operator, operand)])
}

/// A config whose one tool, `orders`, is governed by `entry`.
pub fn build_orders_config(entry: Value) -> Value {
    build_policy_config(json!({"orders": entry}), [])
}

/// Calls `orders` as a caller with `claims`. The backend answers with `payload`.
pub fn call_orders(config: &Value, claims: Value, payload: &Value) -> McpResponse {
    let gateway = Gateway::new(config);
    gateway.backend.set_response(BackendResponse::json(payload));
    gateway.create_caller(claims).call_tool("orders", json!({}))
}

/// Returns the `id` of each row in a successful result that was an array.
#[track_caller]
pub fn get_row_ids(response: &McpResponse) -> Vec<u64> {
    let rows = response.expect_structured()["items"].as_array().unwrap();
    rows.iter().map(|row| row["id"].as_u64().unwrap()).collect()
}

/// Asserts that `text` contains each of `fragments`.
#[track_caller]
pub fn assert_contains_all(text: &str, fragments: &[&str]) {
    for fragment in fragments {
        assert_contains(text, fragment);
    }
}

/// Asserts that the result was withheld, and returns the cause in the audit record.
#[track_caller]
pub fn expect_filter_cause<'a>(response: &'a McpResponse, reason: &str) -> &'a str {
    response.expect_failure(reason);
    response.transcript.audit["filterCause"].as_str().unwrap()
}

/// The CEL variable that holds the claims of the caller.
pub const CLAIMS: &str = "auditInfo.subject_claims.ClaimsMap";
