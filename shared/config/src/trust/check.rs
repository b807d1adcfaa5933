//! Consistency checks of the `trust` section.

use super::spec::{Decision, IdentityMode, Mode, Subject, TrustSpec};
use serde_json::Value;
use sha2::{Digest, Sha256};
use std::collections::BTreeSet;
use toolgate_validate::{DiagnosticPath, Tool};

/// Checks the top-level settings of `spec`, which was deserialized from `section`.
pub(super) fn check_settings(spec: &TrustSpec, section: &Value, path: &DiagnosticPath) {
    if spec.schema_version.as_ref().is_some_and(|version| version != "v1") {
        path.report_error("unknown schema version", "write `v1`");
    }
    if let Some(revision) = &spec.revision {
        let digest = compute_revision(section);
        if revision.trim_start_matches("sha256:") != digest {
            path.join_key("revision").report_error(
                "`revision` is not the digest of this section",
                format_args!("remove it, or write {digest}"),
            );
        }
    }
    if spec.auth.mode == Some(IdentityMode::Header) && !spec.auth.trust_headers {
        path.join_keys(&["auth", "mode"]).report_error(
            "`mode: header` trusts identity headers that any client can send",
            "remove it to use verified claims, or add `trustHeaders: true`",
        );
    }
    for (key, limit) in
        [("maxLifetime", &spec.session.max_lifetime), ("idleTimeout", &spec.session.idle_timeout)]
    {
        if limit.is_some() {
            path.join_key("session").join_key(key).report_notice(
                format_args!("`{key}` is not enforced"),
                "give each session `expiresAt`",
            );
        }
    }
    let denies_by_default = spec.policy.mode == Mode::AllowList
        && spec.policy.default_decision != Some(Decision::Allow);
    let allows_delegation = denies_by_default && spec.grants.is_empty() && spec.sessions.is_empty();
    if spec.delegated.is_some() && !allows_delegation {
        path.join_key("delegated").report_error(
            "`delegated` takes no grants or sessions, and needs `allow-list` with `deny`",
            "remove the conflicting settings",
        );
    }
}

/// Returns the hex SHA-256 of `section` as compact JSON with sorted keys, excluding its metadata.
fn compute_revision(section: &Value) -> String {
    let mut content = section.clone();
    if let Value::Object(members) = &mut content {
        members
            .retain(|key, _| !["revision", "generated_at", "generatedAt"].contains(&key.as_str()));
    }
    content.sort_all_objects();
    base16ct::lower::encode_string(&Sha256::digest(content.to_string()))
}

/// Checks that the names in each list are unique, and that tool names refer to `tools`, which must
/// be sorted by name.
pub(super) fn check_names(spec: &TrustSpec, tools: &[&Tool], path: &DiagnosticPath) {
    check_tool_names(
        spec.tools.iter().map(|tool| &*tool.name).collect(),
        tools,
        &path.join_key("tools"),
    );
    let grant_names = spec.grants.iter().map(|grant| (&*grant.namespace, &*grant.name));
    check_unique_names(grant_names, &path.join_key("grants"));
    let session_names = spec.sessions.iter().map(|session| (&*session.namespace, &*session.name));
    check_unique_names(session_names, &path.join_key("sessions"));
    for (index, grant) in spec.grants.iter().enumerate() {
        let names = grant.tool_rules.iter().map(|rule| &*rule.name).collect();
        check_tool_names(
            names,
            tools,
            &path.join_key("grants").join_index(index).join_key("toolRules"),
        );
    }
}

fn check_tool_names(names: Vec<&str>, tools: &[&Tool], list_path: &DiagnosticPath) {
    for (index, name) in names.iter().enumerate() {
        if tools.binary_search_by(|tool| tool.name.as_str().cmp(name)).is_err() {
            list_path.join_index(index).report_notice(
                format_args!("no tool is named `{name}`"),
                "correct the name, or remove it",
            );
        }
    }
    check_unique_names(names.into_iter().map(|name| ("", name)), list_path);
}

/// `qualified_names` yields the namespace and the name of each list element.
fn check_unique_names<'a>(
    qualified_names: impl Iterator<Item = (&'a str, &'a str)>,
    list_path: &DiagnosticPath,
) {
    let mut seen = BTreeSet::new();
    for (index, (namespace, name)) in qualified_names.enumerate() {
        if name.is_empty() {
            list_path.join_index(index).report_error("`name` is missing", "add `name`");
        } else if !seen.insert((namespace, name)) {
            list_path
                .join_index(index)
                .report_error(format_args!("duplicate name `{name}`"), "keep one");
        }
    }
}

/// Reports a notice if `subject` has no id.
pub(super) fn check_subject(subject: &Subject, item_path: &DiagnosticPath) {
    let ids = [&subject.human, &subject.agent, &subject.team];
    if ids.iter().all(|id| id.as_deref().is_none_or(str::is_empty)) {
        item_path.report_notice(
            "the subject is empty, so it matches nobody",
            "add `humanID`, `agentID` or `teamID`",
        );
    }
}
