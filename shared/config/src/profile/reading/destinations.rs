//! Gives each tool its destination.

use crate::backends::{Destination, Table};
use crate::endpoint::Endpoint;
use crate::tool_entry::ToolEntry;
use std::collections::BTreeMap;
use std::sync::Arc;
use toolgate_validate::DiagnosticPath;
use toolgate_validate::spec::BackendProtocol;
use toolgate_validate::target::Target;

/// Sets the destination of each served tool in `entries`.
pub(super) fn resolve_destinations(
    backends: &Table,
    entries: &mut [ToolEntry],
    endpoint: &Endpoint,
    at: &DiagnosticPath,
) {
    let mut by_key = BTreeMap::<String, (Arc<Destination>, Option<BackendProtocol>)>::new();
    // A REST tool's destination depends on its target alone, which many tools share.
    let mut by_target = BTreeMap::<Target, Arc<Destination>>::new();
    for entry in entries.iter_mut().filter(|entry| entry.tool.is_served()) {
        let rest = entry.tool.backend.as_ref().filter(|_| entry.tool.mcp_binding().is_none());
        if let Some(destination) = rest.and_then(|rest| by_target.get(&rest.target)) {
            entry.destination = Some(destination.clone());
            continue;
        }
        entry.destination = entry.with_path(at, |at| {
                let destination = backends.build_destination(&entry.tool, endpoint, at)?;
                let protocol = entry.tool.mcp_binding().map(|binding| binding.protocol);
                let (first, first_protocol) = by_key.entry(destination.key.clone()).or_insert_with(|| (destination.clone(), protocol));
                if protocol.is_some() && (*first_protocol != protocol || first.credential != destination.credential) {
                    at.report_error(
                        "another tool of this MCP backend has a different protocol, credential mode or resource",
                        "make backendMcpProtocol, backendCredentialMode and backendResource agree",
                    );
                }
                Some(if *first == destination { first.clone() } else { destination })
            });
        let target = rest.filter(|_| at.error_count() == 0).map(|rest| rest.target.clone());
        by_target.extend(target.zip(entry.destination.clone()));
    }
}
