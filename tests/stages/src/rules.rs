//! Builders of `endpointRules` entries and rule bodies.

use crate::config::merge;
use serde_json::{Value, json};

/// An entry that allows callers with one of `roles`: a string or a list.
pub fn build_role_entry(roles: impl Into<Value>) -> Value {
    json!({"req-acc": ["roles"], "permission": {"roles": roles.into()}})
}

/// An entry with one inline CEL rule.
pub fn build_cel_entry(expression: &str) -> Value {
    json!({"req-acc": [{"expression": expression}]})
}

/// An entry that allows every caller, and applies the built-in filters to the response.
/// `permission` has `row`, `col` or both.
pub fn build_filter_entry(permission: Value) -> Value {
    let mut rules = Vec::new();
    for (key, rule) in [("row", "rows"), ("col", "columns")] {
        if permission.get(key).is_some() {
            rules.push(rule);
        }
    }
    merge(build_cel_entry("true"), json!({"res-fil": rules, "permission": permission}))
}

/// One condition of a row filter.
pub fn build_condition(column: &str, operator: &str, value: impl Into<Value>) -> Value {
    json!({"colName": column, "operator": operator, "colValue": value.into()})
}

/// A rule body as light-gateway's `rule.yml` has it, with `fields` merged in.
pub fn build_rule_body(id: &str, rule_type: &str, fields: Value) -> Value {
    merge(json!({"ruleId": id, "ruleName": "name", "ruleType": rule_type, "common": "Y"}), fields)
}

/// The body of a `res-fil` rule that keeps the rows for which `expression` is true.
pub fn build_cel_row_filter(id: &str, expression: &str) -> Value {
    let action = json!({
        "actionClassName": "ResponseCelRowFilterAction",
        "actionValues": {"rowExpression": expression},
    });
    build_rule_body(id, "res-fil", json!({"actions": [action]}))
}
