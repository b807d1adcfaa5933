//! Settings that apply to a mesh's whole proxy, and that manifests therefore cannot contain.

use crate::gateway::Gateway;

/// Builds a notice that lists the enabled settings that are not rendered, if there are any.
pub fn build_notice(gateway: &Gateway) -> Option<String> {
    let telemetry = &gateway.config.telemetry;
    let unsupported = [
        (telemetry.metrics, "metric labels"),
        (telemetry.audit, "the access log that writes audit records"),
        (telemetry.tracing.is_some(), "the tracer and span attributes of `telemetry.tracing`"),
    ];
    let unsupported = Vec::from_iter(
        unsupported.into_iter().filter_map(|(is_enabled, feature)| is_enabled.then_some(feature)),
    );
    let notice = format!(
        "these are settings of the whole proxy, and are not rendered: {}; see docs/operations.md#on-a-mesh",
        unsupported.join(", ")
    );
    (!unsupported.is_empty()).then_some(notice)
}
