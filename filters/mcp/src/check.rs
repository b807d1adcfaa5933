//! Compiles a config's schemas and masks, and reports those that fail to compile.

use crate::compiled::CompiledSchemas;
use toolgate_config::plan::McpPlan;
use toolgate_config::{Config, Problem};
use toolgate_protocol::wire;
use toolgate_stage::Host;
use toolgate_validate::Report;

/// The sorted fingerprints of the tools in the last config that compiled on this proxy.
const COMPILED_TOOLS_KEY: &str = concat!("toolgate/compiled/", env!("CARGO_PKG_VERSION"));

/// Compiles every tool, and returns the problems.
pub fn check(config: &Config) -> Vec<Problem> {
    check_tools_except(&McpPlan::from_config(config), &[])
}

/// Compiles only the tools that a push changes, because a schema takes half a millisecond in wasm.
pub fn check_changed_tools(plan: &McpPlan, host: &dyn Host) -> Vec<Problem> {
    let compiled_fingerprints: Option<Vec<u64>> =
        host.get_shared_data(COMPILED_TOOLS_KEY).and_then(|(bytes, _)| wire::unpack(&bytes));
    let problems = check_tools_except(plan, &compiled_fingerprints.unwrap_or_default());
    if problems.is_empty() {
        let tools = plan.profiles.iter().flat_map(|profile| &profile.tools);
        let mut fingerprints: Vec<u64> = tools.map(|tool| tool.fingerprint).collect();
        fingerprints.sort_unstable();
        host.set_shared_data(COMPILED_TOOLS_KEY, &wire::pack(&fingerprints, Vec::new()), None);
    }
    problems
}

/// Compiles each tool whose fingerprint is not in the sorted slice `compiled_fingerprints`.
fn check_tools_except(plan: &McpPlan, compiled_fingerprints: &[u64]) -> Vec<Problem> {
    let report = Report::default();
    for profile in &plan.profiles {
        profile.visit_tools(&report.root(), |tool, path| {
            if compiled_fingerprints.binary_search(&tool.fingerprint).is_err() {
                CompiledSchemas::new(tool, path);
            }
        });
    }
    report.into_problems()
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;
    use toolgate_stage::InMemoryHost;

    fn load_plan(max_length: i32) -> McpPlan {
        let schema = json!({"type": "object", "properties": {"q": {"maxLength": max_length}}});
        let tool = json!({"name": "find", "serviceId": "a", "path": "/", "inputSchema": schema});
        McpPlan::load(&json!({"mcp-router": {"tools": [tool]}})).unwrap().plan
    }

    #[test]
    fn an_invalid_tool_is_rejected_each_time_that_it_is_pushed() {
        let host = InMemoryHost::default();
        let problems =
            [1, -1, -1, 2].map(|length| check_changed_tools(&load_plan(length), &host).len());
        assert_eq!(problems, [0, 1, 1, 0]);
    }

    #[test]
    fn a_tool_that_has_compiled_is_not_compiled_again() {
        let host = InMemoryHost::default();
        let invalid_plan = load_plan(-1);
        let fingerprints = vec![invalid_plan.profiles[0].tools[0].fingerprint];
        host.set_shared_data(COMPILED_TOOLS_KEY, &wire::pack(&fingerprints, Vec::new()), None);
        assert_eq!(check_changed_tools(&invalid_plan, &host).len(), 0);
        assert_eq!(check_tools_except(&invalid_plan, &[]).len(), 1);
    }
}
