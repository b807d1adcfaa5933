//! The routes that carry an approved call to its backend.

use std::{cmp::Reverse, collections::BTreeSet};

use serde_json::{Value, json};
use toolgate_config::Profile;
use toolgate_config::backends::Upstream;
use toolgate_config::filter_state;
use toolgate_config::headers::{BACKOFF_HEADER, CLUSTER_HEADER, HOST_HEADER};

use crate::{
    gateway::Gateway,
    json::{build_extension, merge_objects},
    quotas,
};

/// The name of every dispatch route.
pub const ROUTE_NAME: &str = "toolgate.dispatch";

/// The parts of a retry policy that headers cannot request, so that each combination needs a route.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct RetryVariant {
    /// Whether the route is for calls in a backend session, whose retries must reach the same replica.
    is_in_session: bool,
    /// The longest delay before a retry. 0 is none.
    backoff_ms: u32,
}

/// Lists the headers that the router stage sets for Envoy, and that no backend needs.
pub fn list_private_headers() -> impl Iterator<Item = &'static str> {
    [CLUSTER_HEADER, HOST_HEADER, BACKOFF_HEADER].into_iter().chain(quotas::HEADERS)
}

/// Renders dispatch routes that match filter state, which no client can set.
pub fn render_by_filter_state(gateway: &Gateway) -> Vec<Value> {
    let key = [filter_state::PREFIX, filter_state::DISPATCH].concat();
    let state = json!({"key": key, "string_match": {"exact": filter_state::DISPATCH_VALUE}});
    let matched = json!({"filter_state": [state]});
    let action = json!({"cluster_header": CLUSTER_HEADER, "host_rewrite_header": HOST_HEADER});
    let extra_fields = json!({
        // Envoy removes headers before it rewrites the host, so the backend gets its own name twice.
        "request_headers_to_remove": Vec::from_iter(list_private_headers().filter(|name| *name != HOST_HEADER)),
        "request_body_buffer_limit": gateway.get_buffer_bytes(),
    });
    let routes = list_retry_variants(gateway, |_| true).into_iter().map(|variant| {
        merge_objects(
            render_route(gateway, matched.clone(), &[], action.clone(), variant),
            extra_fields.clone(),
        )
    });
    routes.collect()
}

/// Renders a dispatch route for each backend that matches headers, as an Istio `VirtualService`
/// can.
pub fn render_by_header(gateway: &Gateway) -> Vec<Value> {
    let routes = list_backends(&gateway.config.profiles).into_iter().flat_map(|(cluster, host)| {
        let headers = [(CLUSTER_HEADER, cluster), (HOST_HEADER, host)];
        let action = json!({"cluster": cluster, "host_rewrite_literal": host});
        list_retry_variants(gateway, move |destination| destination.cluster == cluster)
            .into_iter()
            .map(move |variant| {
                render_route(gateway, Value::Null, &headers, action.clone(), variant)
            })
    });
    routes.collect()
}

/// Lists the cluster name and `Host` header of each backend of these profiles.
pub fn list_backends<'a>(
    profiles: impl IntoIterator<Item = &'a Profile>,
) -> BTreeSet<(&'a str, &'a str)> {
    let destinations = profiles.into_iter().flat_map(Profile::iter_destinations);
    destinations
        .map(|destination| {
            (destination.upstream.cluster.as_str(), destination.upstream.authority.as_str())
        })
        .collect()
}

/// Whether any tool waits between the attempts of a call.
pub fn has_backoff(gateway: &Gateway) -> bool {
    list_retry_variants(gateway, |_| true).iter().any(|variant| variant.backoff_ms > 0)
}

/// The variants that the tools of the selected backends need, in route order. The last matches any call.
fn list_retry_variants(
    gateway: &Gateway,
    is_selected: impl Fn(&Upstream) -> bool,
) -> Vec<RetryVariant> {
    let mut variants = BTreeSet::from([RetryVariant::default()]);
    for entry in gateway.config.profiles.iter().flat_map(|profile| &profile.entries) {
        let Some(destination) = &entry.destination else { continue };
        let retry = entry.tool.backend.as_ref().and_then(|backend| backend.retry.as_ref());
        if let Some(retry) = retry
            && is_selected(&destination.upstream)
        {
            let backoff_ms = retry.backoff_ms;
            variants.insert(RetryVariant { is_in_session: false, backoff_ms });
            variants
                .insert(RetryVariant { is_in_session: destination.upstream.is_sticky, backoff_ms });
        }
    }
    let mut variants = Vec::from_iter(variants);
    variants.sort_by_key(|variant| (Reverse(variant.is_in_session), variant.backoff_ms == 0));
    variants
}

fn render_retry_policy(variant: RetryVariant) -> Value {
    // Envoy waits a whole number of milliseconds below the interval, so 1 is no wait.
    let interval = format!("{:.3}s", f64::from(variant.backoff_ms.max(1)) / 1000.0);
    let policy = json!({"retry_back_off": {"base_interval": interval, "max_interval": interval}});
    if variant.is_in_session {
        return policy;
    }
    let previous_hosts = build_extension(
        "envoy.retry_host_predicates.previous_hosts",
        "retry.host.previous_hosts.v3.PreviousHostsPredicate",
        json!({}),
    );
    merge_objects(
        policy,
        json!({"retry_host_predicate": [previous_hosts], "host_selection_retry_max_attempts": 8}),
    )
}

fn render_route(
    gateway: &Gateway,
    matched: Value,
    headers: &[(&str, &str)],
    action: Value,
    variant: RetryVariant,
) -> Value {
    let backoff = (variant.backoff_ms > 0).then(|| variant.backoff_ms.to_string());
    let headers = headers.iter().copied().chain(backoff.as_deref().map(|ms| (BACKOFF_HEADER, ms)));
    let mut headers = Vec::from_iter(
        headers.map(|(name, value)| json!({"name": name, "string_match": {"exact": value}})),
    );
    if variant.is_in_session {
        headers.push(json!({"name": "mcp-session-id", "present_match": true}));
    }
    let headers = json!({"headers": (!headers.is_empty()).then_some(headers)});
    let limits = json!({
        // The filter sets each call's timeout, which may be longer than a stream may otherwise idle.
        "idle_timeout": "0s",
        // With no triggers of its own, this also overrides a virtual host's policy.
        "retry_policy": render_retry_policy(variant),
    });
    let route = json!({
        "name": ROUTE_NAME,
        "match": merge_objects(merge_objects(json!({"prefix": "/"}), matched), headers),
        "route": merge_objects(action, limits),
        "request_headers_to_remove": Vec::from_iter(list_private_headers()),
    });
    merge_objects(route, json!({"typed_per_filter_config": quotas::render_descriptors(gateway)}))
}
