//! Converts the `rule` and `access-control` sections, and rewrites each construct that would allow
//! more in toolgate than it did in light-gateway.

use super::common::{ACCESS_CONTROL, build_deny_rule, parse_children_mut};
use super::inferred_checks::InferredChecks;
use super::{claims, conditions};
use crate::json::{self, JsonExt};
use crate::note::Note;
use serde_json::{Value, json};
use toolgate_config::access::parse_tokens;
use toolgate_validate::parse_embedded_json;

const PHASES: [&str; 2] = ["req-acc", "res-fil"];

/// Converts the settings, the rule bodies and the `endpointRules` entries.
pub fn convert_rules(document: &mut Value, notes: &mut Vec<Note>) {
    convert_settings(document, notes);
    let requires_all_rules = document
        .get_or_null(ACCESS_CONTROL)
        .get_text("accessRuleLogic")
        .is_some_and(|logic| logic.eq_ignore_ascii_case("all"));
    let inferred_checks = InferredChecks::new(document);
    convert_members(document, "ruleBodies", notes, |rule, warnings| {
        convert_rule_body(rule, requires_all_rules, warnings)
    });
    if let Some(Value::Object(bodies)) = document.pointer_mut("/rule/ruleBodies") {
        bodies.retain(|id, rule| match rule.get_text("ruleType") {
            Some(rule_type) if !PHASES.contains(&rule_type.to_ascii_lowercase().as_str()) => {
                let message = format!("{rule_type} rules do not apply to tools");
                notes.push(Note::skipped(format!("rule.ruleBodies.{id}"), message));
                false
            }
            _ => true,
        });
    }
    let bodies = document.get_or_null("rule").get_or_null("ruleBodies").clone();
    convert_members(document, "endpointRules", notes, |entry, warnings| {
        convert_entry(entry, &bodies, warnings)
    });
    inferred_checks.make_explicit(document, requires_all_rules, notes);
    claims::convert_claims(document, notes);
    set_default_rule_logic(document);
}

/// light-gateway defaults to `any`. toolgate requires the setting if an entry has several rules.
fn set_default_rule_logic(document: &mut Value) {
    let entries = document.get_or_null("rule").iter_members("endpointRules");
    let has_several_rules =
        entries.map(|(_, entry)| entry.get_array("req-acc").len()).max() > Some(1);
    if has_several_rules
        && document.get_or_null(ACCESS_CONTROL).get_text("accessRuleLogic").is_none()
    {
        json::set_value(document, &[ACCESS_CONTROL, "accessRuleLogic"], "any");
    }
}

/// In light-gateway, `row` in a rule's `expression` is always `permission.row`. In toolgate it is a
/// row of the result if the rule is a `res-fil` rule with no actions.
fn bind_row_to_permission(rule: &mut Value, warnings: &mut Vec<String>) {
    let is_filter = rule
        .get_text("ruleType")
        .is_some_and(|rule_type| rule_type.eq_ignore_ascii_case("res-fil"));
    let Some(source) = rule.get_text("expression") else { return };
    let mut paths = source.split(|c: char| !c.is_alphanumeric() && !"_.'\"".contains(c));
    let reads_row = paths.any(|path| path.split('.').next() == Some("row"));
    if is_filter && reads_row && json::is_empty(&parse_embedded_json(rule.get_or_null("actions"))) {
        json::set_value(rule, &["expression"], format!("[permission.row].all(row, {source}\n)"));
        warnings.push("`row` is still `permission.row`, and not a row of the result".into());
    }
}

/// Calls `convert` on each member of `rule.TABLE`, and adds its warnings to `notes`.
fn convert_members(
    document: &mut Value,
    table: &str,
    notes: &mut Vec<Note>,
    convert: impl Fn(&mut Value, &mut Vec<String>),
) {
    let members = document.pointer_mut(&format!("/rule/{table}")).and_then(Value::as_object_mut);
    for (key, member) in members.into_iter().flatten() {
        let mut warnings = Vec::new();
        *member = parse_embedded_json(member).into_owned();
        if member.is_object() {
            convert(member, &mut warnings);
        }
        notes.extend(
            warnings.iter().map(|warning| Note::review(format!("rule.{table}.{key}"), warning)),
        );
    }
}

fn convert_settings(document: &mut Value, notes: &mut Vec<Note>) {
    let settings = document.get_or_null(ACCESS_CONTROL).clone();
    let mut add_note = |key: &str, message: &str| {
        notes.push(Note::review(format!("{ACCESS_CONTROL}.{key}"), message))
    };
    if settings.get_bool("enabled") == Some(false) {
        add_note(
            "enabled",
            "it is false, as in the source, so no rule is enforced; remove it to enforce them",
        );
    }
    if settings
        .get_text("accessRuleLogic")
        .is_some_and(|logic| !["any", "all"].contains(&logic.to_ascii_lowercase().as_str()))
    {
        json::set_value(document, &[ACCESS_CONTROL, "accessRuleLogic"], "all");
        add_note("accessRuleLogic", "it is neither `any` nor `all`, and becomes `all`");
    }
    if let Some(prefixes) = settings.get("skipPathPrefixes") {
        let (empty, non_empty): (Vec<_>, Vec<_>) =
            parse_tokens(prefixes).into_iter().partition(|prefix| prefix.trim().is_empty());
        json::set_value(document, &[ACCESS_CONTROL, "skipPathPrefixes"], non_empty);
        if !empty.is_empty() {
            add_note("skipPathPrefixes", "an empty prefix, which exempted every tool, is removed");
        }
    }
    if settings
        .get_or_null("toolsListAccessControl")
        .get_text("mode")
        .is_some_and(|mode| !mode.eq_ignore_ascii_case("none"))
    {
        json::set_if_absent(
            document,
            &[ACCESS_CONTROL, "toolsListAccessControl", "unknownRuleFallback"],
            "hidden",
        );
    }
}

fn convert_rule_body(rule: &mut Value, requires_all_rules: bool, warnings: &mut Vec<String>) {
    let is_cel = rule
        .get_text("conditionLanguage")
        .is_some_and(|language| language.eq_ignore_ascii_case("cel"));
    let Value::Object(fields) = rule else { return };
    fields.retain(|_, value| !value.is_null());
    fields
        .entry("conditions")
        .and_modify(|conditions| *conditions = parse_embedded_json(conditions).into_owned());
    if !rule.get_array("conditions").is_empty() && !is_cel {
        let (cel, warning) = match conditions::translate_conditions(rule) {
            Ok(cel) => (cel, "`conditions` became `expression`".to_owned()),
            Err(error) => (
                "false".into(),
                format!("it now allows no caller, since {error}: write its `expression`"),
            ),
        };
        if cel.contains(".matches(") {
            json::set_value(rule, &["conditionSecurityProfile"], "standard");
        }
        let cel = rule
            .get_text("expression")
            .map_or(cel.clone(), |expression| format!("({expression}\n) && ({cel})"));
        json::set_value(rule, &["expression"], cel);
        json::set_value(rule, &["conditionLanguage"], "cel");
        warnings.push(warning);
    }
    if rule.get_or_null("conditions").is_array() {
        json::remove_value(rule, &["conditions"]);
        json::remove_value(rule, &["conditionExpression"]);
    }
    if rule
        .get_text("conditionLanguage")
        .is_some_and(|language| language.eq_ignore_ascii_case("native"))
    {
        json::remove_value(rule, &["conditionLanguage"]);
    }
    bind_row_to_permission(rule, warnings);
    let is_passive = rule.get_text("accessControlEffect").is_some_and(|effect| {
        ["telemetry", "none"].contains(&effect.to_ascii_lowercase().as_str())
    });
    if is_passive
        && requires_all_rules
        && (rule.get_text("expression").is_some() || !rule.get_array("actions").is_empty())
    {
        json::remove_value(rule, &["accessControlEffect"]);
        warnings.push("under `all` this rule could deny a call, so it is still enforced".into());
    }
}

/// Converts one entry of `endpointRules`. `bodies` is the converted `ruleBodies` table.
fn convert_entry(entry: &mut Value, bodies: &Value, warnings: &mut Vec<String>) {
    for key in ["req-tra", "res-tra"] {
        if json::remove_value(entry, &[key]).is_some() {
            warnings.push(format!("`{key}` is left out: it does not apply to tools"));
        }
    }
    for member in json::children_mut(entry) {
        *member = parse_embedded_json(member).into_owned();
    }
    resolve_rule_ids(entry, bodies, warnings);
    add_missing_filter_rules(entry, bodies, warnings);
    remove_wildcard_grants(entry, warnings);
}

/// Normalizes each phase to a list of rule ids. An undefined id becomes a rule that always denies,
/// because it failed in light-gateway but might name a built-in rule in toolgate.
fn resolve_rule_ids(entry: &mut Value, bodies: &Value, warnings: &mut Vec<String>) {
    for phase in PHASES {
        let Some(rules) = entry.get_mut(phase).filter(|rules| !rules.is_null()) else { continue };
        let items: Vec<Value> = match rules.take() {
            Value::Array(items) => items,
            text @ Value::String(_) => parse_tokens(&text).into_iter().map(Value::from).collect(),
            item => vec![item],
        };
        let resolve_id = |item: Value| match item.get("ruleId").unwrap_or(&item).as_str() {
            Some(id) if bodies.get(id).is_some() => id.into(),
            _ => {
                warnings.push(format!(
                    "{item} in `{phase}` is not a defined rule, and becomes one that always denies"
                ));
                build_deny_rule()
            }
        };
        *rules = items.into_iter().map(resolve_id).collect();
    }
}

/// Adds the built-in filter rule for each `permission` block that no `res-fil` rule applies.
fn add_missing_filter_rules(entry: &mut Value, bodies: &Value, warnings: &mut Vec<String>) {
    for (block, rule, action) in [
        ("row", "rows", "ResponseRowFilterAction"),
        ("col", "columns", "ResponseColumnFilterAction"),
    ] {
        let has_action = |id: &Value| {
            let body = bodies.get_or_null(id.as_str().unwrap_or_default());
            body.get_or_null("actions").to_string().contains(action)
        };
        let Some(grants) = entry.get_or_null("permission").get(block) else { continue };
        if entry.get_array("res-fil").iter().any(has_action) {
            continue;
        }
        if json::is_empty(grants) {
            json::remove_value(entry, &["permission", block]);
        } else if bodies.get(rule).is_none() {
            let rules = [entry.get_array("res-fil"), &[rule.into()]].concat();
            json::set_value(entry, &["res-fil"], rules);
            warnings.push(format!(
                "no rule applied `{block}`, so results went unfiltered; `{rule}` now does"
            ));
        }
    }
}

/// Replaces each `*` grant with an empty one. In light-gateway `*` is a malformed row condition or
/// a literal column name, whereas in toolgate it grants every row or column.
fn remove_wildcard_grants(entry: &mut Value, warnings: &mut Vec<String>) {
    for (block, empty_grant) in [("row", json!([])), ("col", json!(""))] {
        let Some(dimensions) = entry.pointer_mut(&format!("/permission/{block}")) else { continue };
        for grant in parse_children_mut(dimensions).into_iter().flat_map(parse_children_mut) {
            if parse_tokens(grant) == ["*"] {
                *grant = empty_grant.clone();
                warnings.push(format!(
                    "`*` in `{block}` granted nothing in light-gateway and would grant everything in toolgate, so it is removed"
                ));
            }
        }
    }
}
