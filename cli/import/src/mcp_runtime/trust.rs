//! Builds the `trust` section for one server.

use super::resources::Server;
use crate::json::{self, JsonExt, Object, without_empty_members};
use crate::note::Note;
use serde_json::{Value, json};

const SUBJECT_KEYS: [&str; 3] = ["humanID", "agentID", "teamID"];
/// The keys that both grants and sessions support.
const COMMON_KEYS: [&str; 5] = ["name", "namespace", "subject", "expiresAt", "policyVersion"];
const GRANT_KEYS: [&str; 4] = ["maxTrust", "allowedSideEffects", "toolRules", "disabled"];
const SESSION_KEYS: [&str; 2] = ["consentedTrust", "revoked"];

#[derive(Clone, Copy)]
enum AccessKind {
    Grant,
    Session,
}

/// Returns the `trust` section for `server`, and adds a note for each change in behavior.
pub fn build_trust_section(server: &Server, notes: &mut Vec<Note>) -> Value {
    let policy = convert_policy(server, notes);
    let session_settings = convert_session_settings(server, notes);
    let grants: Vec<Value> = server
        .grants
        .iter()
        .map(|grant| convert_access(grant, AccessKind::Grant, server, notes))
        .collect();
    let sessions: Vec<Value> = server
        .sessions
        .iter()
        .map(|session| convert_access(session, AccessKind::Session, server, notes))
        .collect();
    let tools: Vec<Object> = server
        .spec
        .get_array("tools")
        .iter()
        .map(|tool| select_members(tool, &["name", "requiredTrust", "sideEffect", "riskLevel"]))
        .collect();
    without_empty_members(json!({
        "policy": policy,
        "session": session_settings,
        "tools": tools,
        "grants": grants,
        "sessions": sessions,
        "delegated": server.spec.get_or_null("delegated"),
    }))
}

fn build_note(server: &Server, location: &str, message: &str) -> Note {
    Note::review(format!("{}: {location}", server.name), message)
}

fn convert_policy(server: &Server, notes: &mut Vec<Note>) -> Value {
    let mut policy = without_unset_members(server.spec.get_or_null("policy"));
    json::remove_value(&mut policy, &["enforceOn"]);
    let mut add_note = |message| notes.push(build_note(server, "policy", message));
    if policy.is_null() {
        add_note("there is none, so every call now needs a grant");
    } else if policy.get_text("mode") == Some("observe") {
        add_note("`observe` is kept: decisions are recorded, and every call is allowed");
    } else if policy.get_text("defaultDecision") == Some("allow") {
        add_note("`defaultDecision: allow` is kept, but undeclared tools are denied");
    }
    json::set_if_absent(&mut policy, &["mode"], "allow-list");
    json::set_if_absent(&mut policy, &["defaultDecision"], "deny");
    policy
}

fn convert_session_settings(server: &Server, notes: &mut Vec<Note>) -> Object {
    let keys = ["required", "headerName", "maxLifetime", "idleTimeout"];
    let mut settings = select_members(server.spec.get_or_null("session"), &keys);
    if let Some(header_name) = server.spec.get_or_null("auth").get_text("sessionIDHeader") {
        settings.entry("headerName").or_insert_with(|| header_name.into());
    }
    if !server.sessions.is_empty() && !settings.contains_key("required") {
        let message = "calls now need a session, since omitting one would raise a caller's trust";
        notes.push(build_note(server, "session", message));
    }
    settings
}

/// Converts a grant or a session. An unknown key may be a restriction, so a resource that has one
/// is changed to allow nothing. A grant still keeps its deny rules.
fn convert_access(
    source: &Value,
    kind: AccessKind,
    server: &Server,
    notes: &mut Vec<Note>,
) -> Value {
    // Only a rendered policy has a `server` key, and its subjects are already scoped.
    let team = server.spec.get_text("teamID").filter(|_| server.spec.get("server").is_none());
    let resource = normalize_access(source, team);
    let supported_keys = match kind {
        AccessKind::Grant => [&COMMON_KEYS[..], &GRANT_KEYS].concat(),
        AccessKind::Session => [&COMMON_KEYS[..], &SESSION_KEYS].concat(),
    };
    let mut converted = Value::from(select_members(&resource, &supported_keys));
    let unknown_keys = find_unknown_keys(&resource, &supported_keys);
    if !unknown_keys.is_empty() {
        match kind {
            AccessKind::Grant => {
                json::set_value(&mut converted, &["allowedSideEffects"], json!([]))
            }
            AccessKind::Session => json::set_value(&mut converted, &["revoked"], true),
        }
        let message =
            format!("it now allows nothing: `{}` cannot be converted", unknown_keys.join("`, `"));
        notes.push(build_note(server, source.get_text("name").unwrap_or_default(), &message));
    }
    converted
}

/// Returns a grant or session with an explicit `subject`, scoped to the server's `team`.
fn normalize_access(source: &Value, team: Option<&str>) -> Value {
    let mut subject = match source.get("subject") {
        Some(subject) => without_unset_members(subject),
        None => select_members(source, &SUBJECT_KEYS).into(),
    };
    let is_deny_rule = |rule: &&Value| {
        rule.get_text("decision").is_some_and(|decision| decision.eq_ignore_ascii_case("deny"))
    };
    let deny_rules: Vec<Value> =
        source.get_array("toolRules").iter().filter(is_deny_rule).cloned().collect();
    let mut resource = source.clone();
    // mcp-runtime's operator restricts a subject without a team to the server's team.
    if let Some(team) = team {
        if !json::is_empty(&subject) {
            json::set_if_absent(&mut subject, &["teamID"], team);
        } else if !deny_rules.is_empty() {
            // An empty subject may match no caller or the entire team, so only its denials apply.
            json::set_value(&mut subject, &["teamID"], team);
            json::set_value(&mut resource, &["toolRules"], deny_rules);
            json::set_value(&mut resource, &["allowedSideEffects"], json!([]));
        }
    }
    json::set_value(&mut resource, &["subject"], subject);
    if let Some(Value::Array(rules)) = resource.get_mut("toolRules") {
        for rule in rules {
            *rule = without_unset_members(rule);
        }
    }
    resource
}

/// Returns the keys of `resource` that are not supported and cannot be safely ignored.
fn find_unknown_keys<'a>(resource: &'a Value, supported_keys: &[&str]) -> Vec<&'a str> {
    // A backend's credential belongs in `backends`, and prompts and resources are not served.
    let is_ignorable = |key: &str| {
        key.starts_with("upstreamToken")
            || key == "primitiveRules" && !resource.get_array("toolRules").is_empty()
    };
    resource
        .as_object()
        .into_iter()
        .flat_map(Object::keys)
        .map(String::as_str)
        .filter(|key| {
            !supported_keys.contains(key) && !SUBJECT_KEYS.contains(key) && !is_ignorable(key)
        })
        .collect()
}

/// Returns the members of `source` that are set and whose key is in `keys`.
fn select_members(source: &Value, keys: &[&str]) -> Object {
    let mut members = without_unset_members(source).as_object().cloned().unwrap_or_default();
    members.retain(|key, _| keys.contains(&key.as_str()));
    members
}

/// Removes the members that are null or an empty string, which is how Go encodes an unset string.
fn without_unset_members(source: &Value) -> Value {
    let mut value = source.clone();
    if let Value::Object(members) = &mut value {
        members.retain(|_, member| !member.is_null() && member != "");
    }
    value
}
