//! Definitions that several conversion steps share.

use crate::json;
use serde_json::{Value, json};
use toolgate_validate::parse_embedded_json;

/// The name of the section with the access control settings.
pub const ACCESS_CONTROL: &str = "access-control";

/// Returns an inline rule that denies every caller.
pub fn build_deny_rule() -> Value {
    json!({"expression": "false"})
}

/// Parses `value` in place if it is JSON embedded in a string, and returns its members or items.
pub fn parse_children_mut(value: &mut Value) -> Vec<&mut Value> {
    *value = parse_embedded_json(value).into_owned();
    json::children_mut(value)
}
