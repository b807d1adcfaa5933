//! Resolves the errors that remain after conversion, always by denying access. An invalid tool is
//! omitted, an invalid rule allows no caller, and an invalid entry denies every call. An invalid
//! setting fails the import.

use super::common::build_deny_rule;
use crate::Error;
use crate::json::{self, JsonExt};
use crate::note::{Note, format_problem};
use crate::validation::{self, CompileCheck};
use serde_json::{Value, json};
use std::collections::BTreeSet;
use toolgate_config::access::is_requirement_key;
use toolgate_config::{Config, Problem, ProblemCode, Severity};

/// Validates and edits `document` repeatedly, until it has no errors or no edit can resolve them.
pub fn repair_document(
    document: &mut Value,
    compile_check: CompileCheck,
    notes: &mut Vec<Note>,
) -> Result<(), Error> {
    loop {
        let previous = document.clone();
        let (config, problems) = validation::load_partial(document, compile_check);
        let (ignorable, mut errors): (Vec<_>, Vec<_>) =
            problems.iter().partition(|problem| is_ignorable(problem));
        errors.retain(|problem| problem.severity == Severity::Error);
        remove_ignorable_keys(document, &ignorable, notes);
        if *document != previous {
            continue;
        }
        if errors.is_empty() {
            deny_unauthorized_endpoints(document, &config, notes);
        } else {
            deny_invalid_items(document, &errors, notes);
        }
        if *document != previous {
            continue;
        }
        if errors.is_empty() {
            return Ok(());
        }
        return Err(Error::AmbiguousAccess(errors.into_iter().map(Note::from_problem).collect()));
    }
}

fn remove_ignorable_keys(document: &mut Value, problems: &[&Problem], notes: &mut Vec<Note>) {
    for problem in problems {
        let is_removed = json::remove_value(document, &problem.path).is_some();
        if is_removed && problem.severity == Severity::Error {
            let message =
                format!("left out, as light-gateway ignored it: {}", format_problem(problem));
            notes.push(Note { message, ..Note::from_problem(problem) });
        }
    }
}

/// Denies each entry that has `req-acc` rules of which none authorizes. With `defaultDeny: false`,
/// such an entry would allow every call.
fn deny_unauthorized_endpoints(document: &mut Value, config: &Config, notes: &mut Vec<Note>) {
    let entries = document.get_or_null("rule").get_or_null("endpointRules").clone();
    for profile in config.profiles.iter().filter(|profile| !profile.access.settings.default_deny) {
        for rules in &profile.access.endpoints {
            let has_request_rules =
                !entries.get_or_null(&rules.key).get_array("req-acc").is_empty();
            if has_request_rules && rules.access_rule_indexes.is_empty() {
                deny_endpoint(
                    document,
                    &rules.key,
                    "none of its `req-acc` rules authorizes",
                    notes,
                );
            }
        }
    }
}

/// Returns true for a key that has no effect. An unknown key in the `rule` section is more likely a
/// misspelled restriction, so it is not ignored.
fn is_ignorable(problem: &Problem) -> bool {
    // The only error at such a key is that no rule reads it.
    if let [section, _, _, block, key] = problem.path.as_slice()
        && section == "rule"
        && block == "permission"
    {
        return is_requirement_key(key);
    }
    let is_setting =
        problem.path.len() > 1 && problem.path.first().is_some_and(|section| section != "rule");
    is_setting && matches!(problem.code, ProblemCode::UnknownKey | ProblemCode::NoEffect)
}

/// Disables each rule, entry and tool that has an error.
fn deny_invalid_items(document: &mut Value, errors: &[&Problem], notes: &mut Vec<Note>) {
    let mut invalid_tools = BTreeSet::new();
    let mut seen_items = BTreeSet::new();
    for problem in errors.iter().filter(|problem| seen_items.insert(problem.path.get(..3))) {
        let path: Vec<&str> = problem.path.iter().map(String::as_str).collect();
        match path.as_slice() {
            ["rule", "ruleBodies", id, ..] => {
                let rule_type = document
                    .get_or_null("rule")
                    .get_or_null("ruleBodies")
                    .get_or_null(id)
                    .get_text("ruleType")
                    .unwrap_or("req-acc")
                    .to_owned();
                json::set_value(
                    document,
                    &["rule", "ruleBodies", id],
                    json!({"ruleType": rule_type, "expression": "false"}),
                );
                notes.push(Note::skipped(
                    format!("rule.ruleBodies.{id}"),
                    format_args!("it now allows no caller: {}", format_problem(problem)),
                ));
            }
            ["rule", "endpointRules", key, ..] => {
                deny_endpoint(document, key, &format_problem(problem), notes)
            }
            _ => {
                if let Some(index) = validation::get_tool_index(problem) {
                    invalid_tools.insert(index);
                    notes.push(Note::skipped(
                        Note::from_problem(problem).location,
                        format_problem(problem),
                    ));
                }
            }
        }
    }
    for index in invalid_tools.iter().rev() {
        json::remove_value(document, &["mcp-router", "tools", &index.to_string()]);
    }
}

/// Replaces an entry with one that denies every call. Removing it would leave the decision to
/// `defaultDeny`.
fn deny_endpoint(document: &mut Value, key: &str, reason: &str, notes: &mut Vec<Note>) {
    json::set_value(
        document,
        &["rule", "endpointRules", key],
        json!({"req-acc": [build_deny_rule()]}),
    );
    notes.push(Note::skipped(
        format!("rule.endpointRules.{key}"),
        format_args!("it now denies every call: {reason}"),
    ));
}
