//! Binds each tool to the entry of `endpointRules` that governs it.

mod key;
mod output_schema;
mod shared_keys;

pub use key::EndpointKey;

use super::{Access, ListMode};
use crate::tool_entry::{Binding, ToolEntry};
use std::collections::{BTreeMap, BTreeSet};
use toolgate_validate::{DiagnosticPath, Tool};

pub(super) fn bind_tools(access: &Access, entries: &mut [ToolEntry], at: &DiagnosticPath) {
    let rules_path = at.join_keys(&["rule", "endpointRules"]);
    let indexes_by_key = index_entries(access, &rules_path);
    let mut used_indexes = BTreeSet::new();
    let mut derived_mcp_keys = BTreeSet::new();
    let prefixes = &access.settings.skip_path_prefixes;
    for entry in entries.iter_mut().filter(|entry| entry.tool.is_served()) {
        let tool = &entry.tool;
        entry.policy = entry.with_path(at, |at| {
            if tool.mcp_binding().is_some()
                && tool.is_endpoint_derived
                && !derived_mcp_keys.insert(tool.endpoint.clone())
            {
                at.report_error(
                    format_args!("another MCP tool also has the policy key `{}`", tool.endpoint),
                    format_args!("give each its own, such as `endpoint: {}@call`", tool.name),
                );
            }
            if prefixes.iter().any(|prefix| is_exempt(tool, prefix)) {
                return Binding::Skipped;
            }
            let binding = find_binding(access, &indexes_by_key, tool, at);
            check_binding(access, binding, tool, at);
            binding
        });
        used_indexes.extend(entry.policy.get_entry_index());
    }
    // After an error, an entry may be unused only because its tool did not load.
    if at.error_count() == 0 {
        for (index, rules) in access.endpoints.iter().enumerate() {
            if !used_indexes.contains(&index) {
                rules_path.join_key(&rules.key).report_notice(
                    "no tool uses this entry",
                    "a tool's key is `<path>@<method>`, or its `endpoint`",
                );
            }
        }
    }
    shared_keys::check_shared_keys(access, entries, at);
    check_settings(access, entries, &at.join_key("access-control"));
}

fn index_entries(access: &Access, at: &DiagnosticPath) -> BTreeMap<EndpointKey, usize> {
    let mut indexes_by_key = BTreeMap::new();
    for (index, rules) in access.endpoints.iter().enumerate() {
        if let Some(previous) = indexes_by_key.insert(EndpointKey::new(&rules.key), index)
            && let Some(duplicate) = access.endpoints.get(previous)
        {
            at.join_key(&rules.key).report_error(
                format_args!("this is the same endpoint as `{}`", duplicate.key),
                "merge the two",
            );
        }
    }
    indexes_by_key
}

fn is_exempt(tool: &Tool, prefix: &str) -> bool {
    !tool.safety.is_destructive()
        && (tool.name.starts_with(prefix) || tool.endpoint.starts_with(prefix))
}

fn find_binding(
    access: &Access,
    indexes_by_key: &BTreeMap<EndpointKey, usize>,
    tool: &Tool,
    at: &DiagnosticPath,
) -> Binding {
    let key = EndpointKey::new(&tool.endpoint);
    if let Some(index) = indexes_by_key.get(&key) {
        return Binding::Exact(*index);
    }
    let covering = indexes_by_key.iter().filter(|(other, _)| other.covers(&key));
    let Some((_, &index)) = covering.max_by_key(|(other, _)| other.path.len()) else {
        return Binding::None;
    };
    if let Some(rules) = access.endpoints.get(index)
        && !rules.inherit
    {
        at.report_error(
            format_args!(
                "`{}` has no entry of its own, and would inherit access from `{}`",
                tool.endpoint, rules.key
            ),
            "give it an entry in `endpointRules`, or set `inherit: true` on that one",
        );
    }
    Binding::Inherited(index)
}

fn check_binding(access: &Access, binding: Binding, tool: &Tool, at: &DiagnosticPath) {
    let rules = access.get_endpoint_rules(binding);
    let has_rule = rules.is_some_and(|rules| !rules.access_rule_indexes.is_empty());
    let fix = format_args!("give `{}` a `req-acc` in rule.endpointRules", tool.endpoint);
    if !has_rule && access.settings.default_deny && !tool.is_retired() {
        at.report_notice("no rule allows any caller to use this tool", fix);
    } else if tool.safety.is_destructive() && !(has_rule && matches!(binding, Binding::Exact(_))) {
        at.report_notice("a destructive tool needs a rule or grant of its own", fix);
    }
    if let Some(rules) = rules {
        output_schema::check_column_grants(rules, tool, at);
    }
}

fn check_settings(access: &Access, entries: &[ToolEntry], at: &DiagnosticPath) {
    let tools: Vec<&Tool> =
        entries.iter().map(|entry| &*entry.tool).filter(|tool| tool.is_served()).collect();
    let prefixes_path = at.join_key("skipPathPrefixes");
    for (index, prefix) in access.settings.skip_path_prefixes.iter().enumerate() {
        let exempt_tools = tools.iter().filter(|tool| is_exempt(tool, prefix));
        let exempt_names: Vec<&str> = exempt_tools.map(|tool| tool.name.as_str()).collect();
        if prefix.trim().is_empty() {
            prefixes_path
                .join_index(index)
                .report_error("an empty prefix exempts every tool", "remove it");
        } else if !exempt_names.is_empty() {
            prefixes_path.join_index(index).report_notice(
                format_args!("`{prefix}` exempts {}", exempt_names.join(", ")),
                "these skip every rule and filter",
            );
        }
    }
    let list_settings = &access.settings.tools_list_access_control;
    if list_settings.mode == ListMode::Cel && tools.len() > list_settings.max_cel_evaluations {
        at.join_keys(&["toolsListAccessControl", "maxCelEvaluations"]).report_error(
            format_args!(
                "the catalog has {} tools, more than maxCelEvaluations ({})",
                tools.len(),
                list_settings.max_cel_evaluations
            ),
            "raise it, or use `mode: permission`",
        );
    }
}
