//! Fleet quotas: Envoy's global rate-limit filter, fed by headers that the router stage sets.

use serde_json::{Value, json};
use toolgate_config::headers::quota::{CALLER, COST, PROFILE, QUOTA};

use crate::{
    gateway::Gateway,
    json::{build_any, build_extension},
    services::Service,
};

const FILTER: &str = "toolgate.quotas";

/// The request headers from which rate-limit descriptors are built.
pub const HEADERS: [&str; 4] = [PROFILE, QUOTA, CALLER, COST];
/// Not the default, so that this filter ignores the rate limits of a shared listener's other routes.
const STAGE: u8 = 10;

/// Renders the rate-limit filter, if `fleetQuotas` is set. It must follow the wasm filters.
pub fn render_filter(gateway: &Gateway) -> Option<Value> {
    let domain = gateway.config.fleet_quotas.as_ref()?.domain.as_deref().unwrap_or("toolgate");
    let server = Service::find_rate_limiter(gateway)?.render_grpc_service();
    let settings = json!({
        "domain": domain,
        "stage": STAGE,
        "timeout": "1s",
        "failure_mode_deny": true,
        // The source of the retry hint.
        "enable_x_ratelimit_headers": "DRAFT_VERSION_03",
        "rate_limit_service": {"grpc_service": server, "transport_api_version": "V3"},
    });
    Some(build_extension(FILTER, "filters.http.ratelimit.v3.RateLimit", settings))
}

/// Renders a dispatch route's `typed_per_filter_config`. On any other route a client could set the
/// headers itself, and consume other callers' quotas.
pub fn render_descriptors(gateway: &Gateway) -> Option<Value> {
    gateway.config.fleet_quotas.as_ref()?;
    let limits = [&[PROFILE, QUOTA][..], &[PROFILE, QUOTA, CALLER]].map(|headers| {
        let actions = headers.iter().map(|header| {
            let key = header.trim_start_matches("x-toolgate-");
            json!({"request_headers": {"header_name": header, "descriptor_key": key}})
        });
        json!({"actions": Vec::from_iter(actions), "hits_addend": {"format": format!("%REQ({COST})%")}})
    });
    let message = "envoy.extensions.filters.http.ratelimit.v3.RateLimitPerRoute";
    Some(json!({FILTER: build_any(message, json!({"rate_limits": limits}))}))
}
