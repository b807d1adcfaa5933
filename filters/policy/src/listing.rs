//! Decides which tools `tools/list` returns to a caller. Being listed never authorizes a call.

use crate::authorizer::Authorizer;
use crate::list_cache::ListedTools;
use crate::oauth::check_scopes;
use crate::request::RequestContext;
use crate::rules::{self, RuleDecision};
use toolgate_config::access::{Access, Fallback, ListMode};
use toolgate_config::plan::PolicyEntry;
use toolgate_protocol::ToolFingerprints;
use toolgate_stage::Actions;

/// Returns the tools that both the rules and the trust grants list for the caller.
pub fn list_visible_tools(authorizer: &Authorizer) -> ToolFingerprints {
    let RequestContext { policy, caller, .. } = authorizer.request;
    let listed = policy.list_cache.get_or_insert_with(&policy.plan.access, &caller.claims, || {
        list_tools_by_rules(authorizer)
    });
    let Some(trust) = &authorizer.trust else { return listed.fingerprints.clone() };
    // Trust decisions are never cached, because grants and consent sessions expire.
    let entries = &policy.plan.entries;
    let listed_entries = listed.entry_indexes.iter().filter_map(|it| entries.get(*it as usize));
    let granted_entries = listed_entries.filter(|entry| {
        let decision = trust.evaluate_tool(&entry.tool);
        decision.is_allowed() && authorizer.allows_destructive_tool(entry, Some(&decision))
    });
    granted_entries.map(|entry| entry.tool.fingerprint).collect()
}

/// Returns the keys of `search.agents` that the caller's claims name.
pub fn list_agent_names(request: &RequestContext) -> Vec<String> {
    let profile = &request.policy.plan;
    if profile.search.agents.is_empty() {
        return Vec::new();
    }
    let dimension = profile.search.get_agent_dimension(&profile.access);
    let names = request.caller.get_dimension_values(&dimension).into_iter().map(String::from);
    names.filter(|name| profile.search.agents.contains_key(name)).collect()
}

/// Returns the MCP tools that a session-based client may be able to call, listed or not. Only
/// their backends get an `initialize` handshake.
pub fn list_callable_mcp_tools(authorizer: &Authorizer) -> ToolFingerprints {
    let profile = &authorizer.request.policy.plan;
    let callable_entries = profile.entries.iter().filter(|entry| {
        entry.tool.mcp_binding().is_some()
            && !entry.tool.safety.needs_confirmation
            && check_scopes(
                &entry.tool,
                authorizer.request.caller,
                profile,
                authorizer.request.host,
            )
            .is_ok()
            && authorizer.authorize_tool(entry, None, &mut Actions::default()).is_ok()
    });
    callable_entries.map(|entry| entry.tool.fingerprint).collect()
}

/// Whether a tool is listed if its rules depend on the arguments.
pub fn lists_indeterminate_tools(access: &Access) -> bool {
    let settings = &access.settings.tools_list_access_control;
    match settings.mode {
        ListMode::None => true,
        ListMode::Permission => settings.unknown_rule_fallback == Fallback::Visible,
        ListMode::Cel => false,
    }
}

fn list_tools_by_rules(authorizer: &Authorizer) -> ListedTools {
    let mut discarded_actions = Actions::default();
    let mut entry_indexes = Vec::new();
    let mut fingerprints = Vec::new();
    for (entry, index) in authorizer.request.policy.plan.entries.iter().zip(0..) {
        if is_listed(authorizer, entry, &mut discarded_actions) {
            entry_indexes.push(index);
            fingerprints.push(entry.tool.fingerprint);
        }
    }
    ListedTools { entry_indexes, fingerprints: fingerprints.into_iter().collect() }
}

fn is_listed(authorizer: &Authorizer, entry: &PolicyEntry, actions: &mut Actions) -> bool {
    let access = &authorizer.request.policy.plan.access;
    let mode = access.settings.tools_list_access_control.mode;
    if !entry.tool.is_served() || authorizer.get_denial_reason(entry).is_some() {
        return false;
    }
    if mode == ListMode::None {
        return true;
    }
    if authorizer.trust.is_none() && !authorizer.allows_destructive_tool(entry, None) {
        return false;
    }
    if mode == ListMode::Permission
        && let Some(rules) = access.get_endpoint_rules(entry.binding)
        && let Some(is_visible) = rules::is_visible(&authorizer.request, rules)
    {
        return is_visible;
    }
    let arguments = if mode == ListMode::Cel { Some("{}") } else { None };
    match rules::evaluate_access(&authorizer.request, entry, arguments, actions).decision {
        RuleDecision::Allow => true,
        RuleDecision::Deny(_) => false,
        RuleDecision::Indeterminate => lists_indeterminate_tools(access),
    }
}
