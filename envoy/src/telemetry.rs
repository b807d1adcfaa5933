//! The Envoy settings that turn the filters' metrics and filter state into labels, spans and audit
//! records.

use std::borrow::Cow;

use serde_json::{Value, json};
use toolgate_config::filter_state::{self, MCP_AUDIT, POLICY_AUDIT, ROUTER_AUDIT};
use toolgate_config::operations::{SPAN_ATTRIBUTES, SPAN_NAME, Tracing};
use toolgate_validate::parse_embedded_json;

use crate::{
    gateway::Gateway,
    json::{build_any, build_extension, merge_objects},
    layout::Layout,
    proxy::Proxy,
    services::Service,
};

/// Every label that a filter writes into a metric's name.
const LABELS: [&str; 6] = ["profile", "tool", "method", "outcome", "result", "filter"];

/// Renders a bootstrap's `stats_config`. Envoy tries each regex only on names that start with its
/// literal prefix.
pub fn render_stats_config() -> Value {
    let tags = LABELS.map(|label| {
        json!({"tag_name": label, "regex": format!(r"^wasmcustom\.(?:.*;\.;)?({label}=\.=(.*?);\.;)")})
    });
    json!({"stats_tags": tags})
}

/// Renders a connection manager's `tracing`. It has no provider if the config names no collector.
pub fn render_tracing(gateway: &Gateway) -> Option<Value> {
    let settings = gateway.config.telemetry.tracing.as_ref()?;
    let provider = Service::find_collector(gateway).map(|collector| {
        let name = settings.service_name.as_deref().unwrap_or("toolgate");
        let tracer = json!({"grpc_service": collector.render_grpc_service(), "service_name": name});
        let tracer = build_any("envoy.config.trace.v3.OpenTelemetryConfig", tracer);
        json!({"name": "envoy.tracers.opentelemetry", "typed_config": tracer})
    });
    let sampling = settings.sample_percent.map(|percent| json!({"value": percent}));
    // `http.url` would otherwise contain a call's arguments, and any key sent in a query.
    let without_path = json!({"max_path_tag_length": 0});
    let optional = json!({"provider": provider, "random_sampling": sampling});
    Some(merge_objects(merge_objects(without_path, optional), render_span_attributes(settings)))
}

fn render_span_attributes(settings: &Tracing) -> Value {
    if !settings.has_attributes() {
        return Value::Null;
    }
    let tags =
        SPAN_ATTRIBUTES.map(|(tag, key)| json!({"tag": tag, "value": format_filter_state(key)}));
    json!({"custom_tags": tags, "operation": format_filter_state(SPAN_NAME)})
}

/// Replaces an older Envoy's NACK message about span attributes, which is a dump of the whole
/// listener, with the fix. Other messages are returned unchanged.
pub fn explain_rejection(message: String) -> String {
    if message.contains("TracingValidationError.CustomTags") {
        return "this Envoy cannot set span attributes; upgrade it, or set `telemetry.tracing.attributes: false`".into();
    }
    message
}

fn format_filter_state(key: &str) -> String {
    format!("%FILTER_STATE({}{key}:PLAIN)%", filter_state::PREFIX)
}

/// Renders a connection manager's `access_log`, unless the config or the command line disables it.
pub fn render_access_logs(gateway: &Gateway, proxy: &Proxy) -> Option<[Value; 1]> {
    let is_logged = proxy.access_log && gateway.config.telemetry.audit;
    is_logged.then(|| [render_access_log(gateway, proxy.layout)])
}

/// Returns the config document for this proxy's filters. Without an access log, it disables audit
/// records.
pub fn build_filter_document<'a>(gateway: &'a Gateway, proxy: &Proxy) -> Cow<'a, Value> {
    if proxy.access_log {
        return Cow::Borrowed(&gateway.document);
    }
    let configured =
        gateway.document.get("telemetry").map(|section| parse_embedded_json(section).into_owned());
    let settings = merge_objects(
        merge_objects(json!({}), configured.unwrap_or_default()),
        json!({"audit": false}),
    );
    Cow::Owned(merge_objects(gateway.document.clone(), json!({"telemetry": settings})))
}

/// Renders an access log of one JSON line for each request, which includes the audit fields in
/// filter state.
fn render_access_log(gateway: &Gateway, layout: Layout) -> Value {
    let keys: &[&str] = if layout == Layout::Split {
        &[MCP_AUDIT, POLICY_AUDIT, ROUTER_AUDIT]
    } else {
        &[MCP_AUDIT]
    };
    let members = keys.iter().map(|key| format_filter_state(key));
    let trace = gateway.config.telemetry.tracing.as_ref().map(|_| r#""traceId":"%TRACE_ID%","#);
    let line = [
        r#"{"time":"%START_TIME%","#,
        &String::from_iter(members),
        trace.unwrap_or_default(),
        r#""status":%RESPONSE_CODE%,"durationMs":%DURATION%,"cluster":"%UPSTREAM_CLUSTER%","#,
        r#""attempts":%UPSTREAM_REQUEST_ATTEMPT_COUNT%,"flags":"%RESPONSE_FLAGS%"}"#,
        "\n",
    ];
    let format =
        json!({"text_format_source": {"inline_string": line.concat()}, "omit_empty_values": true});
    build_extension(
        "envoy.access_loggers.stdout",
        "access_loggers.stream.v3.StdoutAccessLog",
        json!({"log_format": format}),
    )
}
