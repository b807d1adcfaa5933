//! Detects an endpoint key that covers tools of several backends.
//!
//! An entry does not name its backend, so a rule written for one could allow calls to another.

use super::{Access, Binding, EndpointKey};
use crate::tool_entry::ToolEntry;
use std::collections::BTreeMap;
use toolgate_validate::DiagnosticPath;
use toolgate_validate::target::Target;

pub(super) fn check_shared_keys(access: &Access, entries: &[ToolEntry], at: &DiagnosticPath) {
    let mut groups: BTreeMap<EndpointKey, Vec<&ToolEntry>> = BTreeMap::new();
    for entry in entries {
        if entry.tool.is_served() && !entry.tool.is_retired() && entry.policy != Binding::Skipped {
            groups.entry(EndpointKey::new(get_policy_key(access, entry))).or_default().push(entry);
        }
    }
    for group in groups.values() {
        for entry in group.iter().filter(|entry| !names_policy_key(access, entry)) {
            if let Some(other) = group.iter().find(|other| get_target(other) != get_target(entry)) {
                entry.with_path(at, |at| report_shared_key(access, entry, other, at));
            }
        }
    }
}

fn get_policy_key<'a>(access: &'a Access, entry: &'a ToolEntry) -> &'a str {
    access.get_endpoint_rules(entry.policy).map_or(&entry.tool.endpoint, |rules| &rules.key)
}

fn get_target(entry: &ToolEntry) -> Option<&Target> {
    entry.tool.backend.as_ref().map(|backend| &backend.target)
}

/// Whether the tool's `endpoint` setting is exactly the key of its entry.
fn names_policy_key(access: &Access, entry: &ToolEntry) -> bool {
    entry.policy != Binding::None
        && !entry.tool.is_endpoint_derived
        && entry.tool.endpoint == get_policy_key(access, entry)
}

fn report_shared_key(access: &Access, entry: &ToolEntry, other: &ToolEntry, at: &DiagnosticPath) {
    let key = get_policy_key(access, entry);
    let message = format_args!(
        "`{}`, a tool of another backend, is also under `{key}`, so they share one policy",
        other.tool.name
    );
    let fix = format_args!(
        "write `endpoint: {}@call` on this tool and give that key its own entry, or write `endpoint: {key:?}` on each tool that should share the entry",
        entry.tool.name
    );
    match entry.policy {
        // Without an entry, the key grants nothing yet.
        Binding::None => at.report_notice(message, fix),
        // `endpoint` is the entry's key, with other placeholder names or letter case.
        Binding::Exact(_) if !entry.tool.is_endpoint_derived => at.report_notice(message, fix),
        _ => at.report_error(message, fix),
    }
}
