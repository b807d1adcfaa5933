//! Records the end of a request in metrics, span attributes and the audit record.

use crate::methods::RequestInfo;
use crate::profile::McpProfile;
use crate::response::truncate_message;
use toolgate_config::operations::SPAN_NAME;
use toolgate_config::span_keys;
use toolgate_protocol::{OutcomeLabel, Reason};
use toolgate_stage::Context;
use toolgate_validate::Tool;

/// How a request ended.
#[derive(Clone, Copy)]
pub struct RequestStatus {
    label: OutcomeLabel,
    reason: Option<Reason>,
}

impl From<OutcomeLabel> for RequestStatus {
    fn from(label: OutcomeLabel) -> Self {
        RequestStatus { label, reason: None }
    }
}

impl From<Reason> for RequestStatus {
    fn from(reason: Reason) -> Self {
        RequestStatus { label: reason.label(), reason: Some(reason) }
    }
}

pub fn record_request(
    profile: &McpProfile,
    request: &RequestInfo,
    status: RequestStatus,
    started_at_ms: u64,
    cx: &mut Context,
) {
    if profile.telemetry.records_metrics {
        record_metrics(profile, request, status.label, started_at_ms, cx);
    }
    let audit = &mut cx.actions.audit;
    audit.extend_from(&profile.metrics.audit_fields).add_string("method", request.method.as_str());
    if let Some(prepared) = &request.tool {
        audit.extend_from(&prepared.metrics.audit_fields);
    }
    audit.add_string("outcome", status.label.as_str());
    audit.add_optional_string("reason", status.reason.map(Reason::as_str));
    let correlation_id = cx.host.request_headers().get("x-correlation-id");
    audit.add_optional_string("correlationId", correlation_id.map(truncate_message));
    if profile.telemetry.records_span_attributes {
        record_span(request, status, cx);
    }
}

fn record_metrics(
    profile: &McpProfile,
    request: &RequestInfo,
    outcome: OutcomeLabel,
    started_at_ms: u64,
    cx: &mut Context,
) {
    let Some(prepared) = &request.tool else {
        let counter =
            profile.metrics.get_request_counter(&profile.name, request.method.as_str(), outcome);
        return cx.actions.increment_counter(&counter);
    };
    let counter = prepared.metrics.get_call_counter(&profile.name, &prepared.tool.name, outcome);
    cx.actions.increment_counter(&counter);
    let duration_ms = cx.host.now_ms().saturating_sub(started_at_ms);
    cx.actions.measurements.push((prepared.metrics.duration.clone(), duration_ms));
}

fn record_span(request: &RequestInfo, status: RequestStatus, cx: &mut Context) {
    let method = request.method.as_str();
    let error = match status.label {
        OutcomeLabel::Ok | OutcomeLabel::InputRequired => None,
        label => Some(status.reason.map_or(label.as_str(), Reason::as_str)),
    };
    let mut name = method.to_owned();
    let mut attributes = vec![
        (span_keys::METHOD, Some(method)),
        (span_keys::VERSION, Some(request.revision.as_str())),
        (span_keys::ERROR, error),
    ];
    if let Some(prepared) = &request.tool {
        name.extend([" ", &prepared.tool.name]);
        attributes.extend(list_tool_attributes(&prepared.tool));
    }
    cx.actions.span.push((SPAN_NAME, name));
    cx.actions
        .span
        .extend(attributes.into_iter().filter_map(|(key, value)| Some((key, value?.into()))));
}

fn list_tool_attributes(tool: &Tool) -> [(&'static str, Option<&str>); 10] {
    let routing = &tool.metadata.routing;
    let format_flag = |is_set| Some(if is_set { "true" } else { "false" });
    [
        (span_keys::OPERATION, Some("execute_tool")),
        (span_keys::TOOL, Some(&tool.name)),
        (span_keys::ENDPOINT_ID, tool.endpoint_id.as_deref()),
        (span_keys::ENDPOINT, Some(&tool.endpoint)),
        (span_keys::DOMAIN, routing.domain.as_deref()),
        (span_keys::NAMESPACE, routing.semantic_namespace.as_deref()),
        (span_keys::SOURCE_PROTOCOL, routing.source_protocol.map(|protocol| protocol.as_str())),
        (span_keys::READ_ONLY, format_flag(tool.safety.is_read_only())),
        (span_keys::IDEMPOTENT, format_flag(tool.safety.is_idempotent())),
        (span_keys::COST_TIER, tool.metadata.runtime.cost_tier.as_deref()),
    ]
}
