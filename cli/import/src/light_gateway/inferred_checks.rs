//! Makes light-gateway's implicit role and group checks explicit.
//!
//! light-gateway infers from a rule's id and expression that it checks roles or groups, and
//! performs that check before it evaluates the rule. toolgate evaluates only what the rule states.

use super::claims::get_group_claims;
use super::conditions::CLAIMS_VARIABLE;
use crate::json::{self, JsonExt};
use crate::note::Note;
use serde_json::{Value, json};
use std::collections::BTreeMap;
use toolgate_config::access::parse_tokens;
use toolgate_validate::parse_embedded_json;

const ROLE_ACTION: &str = "RoleBasedAccessControlAction";
/// The `permission` key for a copy of `groups` as a list, since CEL cannot split a string.
const GROUP_LIST_KEY: &str = "groupList";

/// The check that light-gateway infers for one rule.
#[derive(Clone, Copy, PartialEq)]
enum InferredCheck {
    Roles,
    Groups,
    /// The rule has the role action, so it already performs the check.
    Explicit,
    /// The rule's result does not depend on claims alone.
    Unknown,
}

/// The inferred check of each authorizing rule, by rule id.
pub struct InferredChecks(BTreeMap<String, InferredCheck>);

impl InferredChecks {
    /// Infers the checks from `document`, whose rules must not have been converted yet.
    pub fn new(document: &Value) -> InferredChecks {
        let rule_bodies = document.get_or_null("rule").iter_members("ruleBodies");
        InferredChecks(
            rule_bodies
                .filter_map(|(id, rule)| {
                    Some((id.clone(), infer_check(id, &parse_embedded_json(rule))?))
                })
                .collect(),
        )
    }

    /// Adds each inferred check to its rule in `document`, whose rules and entries must have been
    /// converted. An entry to which light-gateway applied no check gets an unchanged copy of the
    /// rule.
    pub fn make_explicit(
        &self,
        document: &mut Value,
        requires_all_rules: bool,
        notes: &mut Vec<Note>,
    ) {
        let rule_bodies = document.get_or_null("rule").get_or_null("ruleBodies").clone();
        let mut unchecked_copies = BTreeMap::new();
        let entries = document.pointer_mut("/rule/endpointRules").map(json::children_mut);
        for entry in entries.into_iter().flatten() {
            let has_check = |check| {
                entry.get_array("req-acc").iter().any(|id| self.get_check(id) == Some(check))
            };
            let is_checked = entry.get_or_null("visibility").is_null()
                && (requires_all_rules || !has_check(InferredCheck::Unknown));
            if is_checked && has_check(InferredCheck::Groups) {
                let groups =
                    json!(parse_tokens(entry.get_or_null("permission").get_or_null("groups")));
                json::set_value(entry, &["permission", GROUP_LIST_KEY], groups);
            }
            let ids = entry.get_mut("req-acc").filter(|_| !is_checked).map(json::children_mut);
            for id in ids.into_iter().flatten() {
                if let (Some(InferredCheck::Roles | InferredCheck::Groups), Some(name)) =
                    (self.get_check(id), id.as_str())
                {
                    let mut copy_id = format!("{name}-unchecked");
                    while rule_bodies.get(&copy_id).is_some() {
                        copy_id.push('_');
                    }
                    unchecked_copies.insert(copy_id.clone(), rule_bodies.get_or_null(name).clone());
                    *id = copy_id.into();
                }
            }
        }
        let group_test = build_group_test(&get_group_claims(document));
        for (id, check) in &self.0 {
            let path = ["rule", "ruleBodies", id];
            let Some(rule) = document.pointer_mut(&json::build_pointer(&path)) else { continue };
            let message = match check {
                InferredCheck::Roles => {
                    let action = json!({"actionClassName": ROLE_ACTION});
                    let actions = list_actions(rule).into_iter().chain([action]).collect::<Value>();
                    json::set_value(rule, &["actions"], actions);
                    "light-gateway treated it as a role rule, so it now checks `permission.roles` too"
                }
                InferredCheck::Groups => {
                    let has_no_expression =
                        rule.get("expression").or(rule.get("conditionLanguage")).is_none();
                    let expression = json::scalar_to_string(rule.get_or_null("expression"))
                        .unwrap_or(has_no_expression.to_string());
                    json::set_value(
                        rule,
                        &["expression"],
                        format!("{group_test} && ({expression}\n)"),
                    );
                    "light-gateway treated it as a group rule, so it now checks `permission.groupList` too, a copy of `groups`"
                }
                InferredCheck::Explicit | InferredCheck::Unknown => continue,
            };
            notes.push(Note::review(path.join("."), message));
        }
        for (id, rule) in unchecked_copies {
            json::set_value(document, &["rule", "ruleBodies", &id], rule);
        }
    }

    fn get_check(&self, id: &Value) -> Option<InferredCheck> {
        self.0.get(id.as_str()?).copied()
    }
}

/// Returns `None` if `rule` does not authorize requests.
fn infer_check(id: &str, rule: &Value) -> Option<InferredCheck> {
    let field_equals =
        |key, word: &str| rule.get_text(key).is_some_and(|text| text.eq_ignore_ascii_case(word));
    let is_passive = field_equals("accessControlEffect", "telemetry")
        || field_equals("accessControlEffect", "none");
    if !field_equals("ruleType", "req-acc") || is_passive {
        return None;
    }
    let id_contains =
        |word| id.contains(word) || rule.get_text("ruleId").is_some_and(|id| id.contains(word));
    let mentions = |text| rule.get_text("expression").is_some_and(|source| source.contains(text));
    let is_role_action = |action: &Value| {
        let name = action.get_text("actionClassName").or(action.get_text("actionRef"));
        name.is_some_and(|name| name.ends_with(ROLE_ACTION))
    };
    Some(if list_actions(rule).iter().any(is_role_action) {
        InferredCheck::Explicit
    } else if id_contains("role") || mentions("permission.roles") {
        InferredCheck::Roles
    } else if id_contains("group") || id_contains("scp") || mentions("permission.groups") {
        InferredCheck::Groups
    } else {
        InferredCheck::Unknown
    })
}

/// Returns a rule's actions. A value that is not a list becomes one item, which the loader
/// validates.
fn list_actions(rule: &Value) -> Vec<Value> {
    match parse_embedded_json(rule.get_or_null("actions")).into_owned() {
        Value::Array(actions) => actions,
        Value::Null => Vec::new(),
        other => vec![other],
    }
}

/// Returns a CEL expression that is true if one of `claims` contains one of the entry's groups.
fn build_group_test(claims: &[String]) -> String {
    let claim_value = format!("{CLAIMS_VARIABLE}[claim]");
    let is_in_string =
        format!("[' ', ','].exists(gap, (gap + {claim_value} + gap).contains(gap + group + gap))");
    let has_group = format!(
        "type({claim_value}) == string ? {is_in_string} : type({claim_value}) == list && group in {claim_value}"
    );
    format!(
        "{}.exists(claim, claim in {CLAIMS_VARIABLE} && permission.{GROUP_LIST_KEY}.exists(group, {has_group}))",
        json!(claims)
    )
}
