//! Adds the likely fix to Envoy's NACK messages.

use super::snapshot::Snapshot;
use crate::telemetry;

/// The only text that Envoy reports when a module is missing or a filter rejects its config.
const PLUGIN_FAILED: &str = "Unable to create Wasm";

/// Returns Envoy's NACK `message` for the snapshot `rejected`, with advice where there is any.
pub fn explain(message: String, rejected: &Snapshot) -> String {
    if !message.contains(PLUGIN_FAILED) {
        return telemetry::explain_rejection(message);
    }
    let needs = match rejected.variables.join(", ").as_str() {
        "" => String::new(),
        names => format!(". This config needs {names} in the proxy's environment"),
    };
    format!("{}; the proxy's log says why{needs}", message.trim_end())
}
