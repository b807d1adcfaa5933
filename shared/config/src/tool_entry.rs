//! One tool of a profile, with its destination and its policy.

use crate::backends::Destination;
use std::sync::Arc;
use toolgate_validate::{DiagnosticPath, Tool};

/// The keys from a profile's sections to its list of tools.
pub(crate) const TOOLS_PATH: &[&str] = &["mcp-router", "tools"];

/// A tool, with what the other sections say about it.
#[derive(Debug)]
pub struct ToolEntry {
    /// The tool's definition.
    pub tool: Arc<Tool>,
    /// Its index in `mcp-router.tools`.
    pub index: usize,
    /// `None` if the tool is not served, or if the config was loaded without its backend.
    pub destination: Option<Arc<Destination>>,
    /// The entry of `endpointRules` that governs the tool.
    pub policy: Binding,
}

impl ToolEntry {
    /// Calls `report` with this tool's path in the document.
    pub fn with_path<R>(
        &self,
        profile_path: &DiagnosticPath,
        report: impl FnOnce(&DiagnosticPath) -> R,
    ) -> R {
        report(
            &profile_path.join_keys(TOOLS_PATH).join_index(self.index).with_tool(&self.tool.name),
        )
    }
}

/// How a tool relates to the entries of `endpointRules`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Binding {
    /// No entry covers the tool, so `defaultDeny` decides.
    None,
    /// The tool is exempt by `skipPathPrefixes`.
    Skipped,
    /// The entry at this index of `Access::endpoints` has the tool's key.
    Exact(usize),
    /// The entry at this index of `Access::endpoints` covers the tool by `inherit: true`.
    Inherited(usize),
}

impl Binding {
    pub(crate) fn get_entry_index(self) -> Option<usize> {
        match self {
            Binding::Exact(index) | Binding::Inherited(index) => Some(index),
            Binding::None | Binding::Skipped => None,
        }
    }
}

/// Whether one of `entries` is a served MCP tool, whose backend may need a session.
pub(crate) fn has_sessions(entries: &[ToolEntry]) -> bool {
    entries.iter().any(|entry| entry.tool.is_served() && entry.tool.mcp_binding().is_some())
}

/// Whether one of `entries` needs encrypted state: a session id, an approval, a cached result or a
/// backend token.
pub(crate) fn needs_secret(entries: &[ToolEntry]) -> bool {
    let has_encrypted_state = |entry: &ToolEntry| {
        entry.tool.safety.needs_confirmation
            || entry.tool.backend.as_ref().is_some_and(|backend| backend.cache_ttl_seconds > 0)
            || entry.destination.as_ref().is_some_and(|it| it.credential.token_upstream().is_some())
    };
    has_sessions(entries)
        || entries.iter().filter(|entry| entry.tool.is_served()).any(has_encrypted_state)
}
