//! Checks that an entry's rules use the restrictions in its `permission` block.

use super::claims::is_standard_dimension;
use super::rules::{Action, Rule};
use super::tokens::parse_tokens;
use serde_json::{Map, Value};
use toolgate_validate::{DiagnosticPath, find_closest_match};

/// Whether the key `name` of `permission` appears to restrict who may call, as `roles`, `Groups`,
/// `allowed_users` and `requiredScopes` do.
pub fn is_requirement_key(name: &str) -> bool {
    let letters = name.replace(['_', '-'], "").to_ascii_lowercase();
    let prefixes = ["allowed", "allow", "required", "require", "denied", "deny"];
    let noun = prefixes.iter().find_map(|it| letters.strip_prefix(it)).unwrap_or(&letters);
    is_standard_dimension(noun) || matches!(noun, "scope" | "scopes")
}

fn has_action(rules: &[&Rule], is_match: fn(&Action) -> bool) -> bool {
    rules.iter().any(|rule| rule.actions.iter().any(is_match))
}

/// Returns the requirement keys of `permission` that no built-in action of `rules` reads.
pub(super) fn check_requirements(
    permission: &Map<String, Value>,
    rules: &[&Rule],
    at: &DiagnosticPath,
) -> Vec<String> {
    let checks_roles = has_action(rules, |action| matches!(action, Action::Roles));
    if checks_roles && permission.get("roles").is_none_or(|roles| parse_tokens(roles).is_empty()) {
        at.report_notice(
            "the role check has no `roles`, so it denies every caller",
            "add `permission.roles`",
        );
    }
    let mut unenforced_keys = Vec::new();
    for (key, value) in permission {
        let is_enforced = checks_roles && key == "roles";
        if is_requirement_key(key) && !value.is_null() && !is_enforced {
            unenforced_keys.push(key.clone());
        }
    }
    unenforced_keys
}

/// Reports a `row` or `col` block that no rule applies, and a rule that has no block to apply.
pub(super) fn check_filter_blocks(
    permission: &Map<String, Value>,
    rules: &[&Rule],
    at: &DiagnosticPath,
) {
    let filters_rows = has_action(rules, |action| matches!(action, Action::Rows));
    let filters_columns = has_action(rules, |action| matches!(action, Action::Columns));
    check_filter_block(permission, "row", "rows", filters_rows, at);
    check_filter_block(permission, "col", "columns", filters_columns, at);
}

/// `rule_id` is the built-in rule that applies the block `key`.
fn check_filter_block(
    permission: &Map<String, Value>,
    key: &str,
    rule_id: &str,
    is_applied: bool,
    at: &DiagnosticPath,
) {
    let is_misspelled = |other: &&String| {
        other.eq_ignore_ascii_case(rule_id)
            || find_closest_match(other, [key]).is_some() && *other != "role"
    };
    match permission.get(key) {
        Some(Value::Null) if is_applied => {
            at.join_key(key)
                .report_error(format_args!("`{key}` is empty"), "add its entries, or remove it");
        }
        Some(block) if !block.is_null() => {
            if !is_applied {
                at.join_key(key).report_error(
                    format_args!("`{key}` has no rule to apply it"),
                    format_args!("add `{rule_id}` to `res-fil`"),
                );
            }
        }
        _ => {
            if let Some(other) = permission.keys().filter(|it| *it != key).find(is_misspelled) {
                at.join_key(other).report_error(
                    format_args!("`{other}` would filter nothing"),
                    format_args!("did you mean `{key}`?"),
                );
            } else if is_applied && key == "col" {
                at.report_notice(
                    "the column filter has no `col`, so every call fails",
                    "add `col`",
                );
            }
        }
    }
}
