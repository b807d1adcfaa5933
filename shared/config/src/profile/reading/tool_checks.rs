//! Checks each tool against the `quotas`, `sandbox` and `auth` sections of its profile.

use crate::auth::Auth;
use crate::operations::{Quota, SandboxSpec};
use crate::tool_entry::ToolEntry;
use std::collections::BTreeMap;
use toolgate_validate::target::Target;
use toolgate_validate::{DiagnosticPath, Tool};

/// `at` is the tool's path in the document.
pub(super) fn check_tool(
    entry: &ToolEntry,
    auth: &Auth,
    quotas: &BTreeMap<String, Quota>,
    sandbox: &SandboxSpec,
    at: &DiagnosticPath,
) {
    let tool = &entry.tool;
    if let Some(limit) = &tool.metadata.runtime.rate_limit
        && !quotas.contains_key(&limit.key)
    {
        at.join_keys(&["toolMetadata", "runtime", "rateLimit"]).report_notice(
            format_args!("no quota is named `{}`, so this proxy counts nothing", limit.key),
            "add it to `quotas`",
        );
    }
    if tool.is_served() {
        check_mock(tool, sandbox, at);
    }
    if auth.jwt.is_some() {
        return;
    }
    if !tool.scopes.is_empty() {
        at.join_key("scopes")
            .report_error("`scopes` needs callers with tokens", "configure `auth.issuer`");
    }
    if entry.destination.as_ref().is_some_and(|it| it.credential.needs_caller_token()) {
        at.report_error(
            "the backend's credential needs the caller's token",
            "configure `auth.issuer`",
        );
    }
}

/// A mock is served only if the tool defines it and the `sandbox` section covers the tool.
fn check_mock(tool: &Tool, sandbox: &SandboxSpec, at: &DiagnosticPath) {
    let is_covered = is_covered_by_sandbox(tool, sandbox);
    let has_mock = tool.metadata.sandbox.enabled;
    if is_covered && !has_mock {
        at.report_notice(
            "the `sandbox` section covers this tool, but it has no mock, so its backend is called",
            "give it `toolMetadata.sandbox: {enabled: true, mockResponse: ...}`",
        );
    } else if has_mock && !is_covered {
        at.join_keys(&["toolMetadata", "sandbox"]).report_notice(
            "this tool has a mock, but no `sandbox` section covers it, so its backend is called",
            format_args!("to serve the mock, add `sandbox: {{tools: [{}]}}`", tool.name),
        );
    }
}

/// Whether `sandbox` requests the mock of `tool` for at least one caller.
fn is_covered_by_sandbox(tool: &Tool, sandbox: &SandboxSpec) -> bool {
    let has_matching_tag = match tool.backend.as_ref().map(|backend| &backend.target) {
        Some(Target::Service { env_tag: Some(tag), .. }) => sandbox.env_tags.contains(tag),
        _ => false,
    };
    has_matching_tag
        || !sandbox.principals.is_empty()
        || sandbox.tools.iter().any(|name| name == "*" || *name == tool.name)
}

/// Reports a name in `sandbox.tools` that no tool has. `at` is the profile's path in the document.
pub(super) fn check_sandbox_tool_names(
    sandbox: &SandboxSpec,
    entries: &[ToolEntry],
    at: &DiagnosticPath,
) {
    // After an error, a tool may be missing only because it did not load.
    if at.error_count() > 0 {
        return;
    }
    for name in &sandbox.tools {
        let is_served = |entry: &ToolEntry| entry.tool.name == *name && entry.tool.is_served();
        if name != "*" && !entries.iter().any(is_served) {
            at.join_keys(&["sandbox", "tools"]).report_error(
                format_args!("no tool is named `{name}`"),
                "correct the name, or the real backend is called",
            );
        }
    }
}
