//! The clusters that toolgate creates.

use std::{collections::BTreeMap, net::IpAddr, path::Path};

use serde_json::{Value, json};
use toolgate_config::backends::Cluster;
use toolgate_config::headers::AFFINITY_HEADER;
use toolgate_validate::{spec::Scheme, target::BaseUrl};

use crate::{
    gateway::{Gateway, RenderError},
    json::{build_any, build_extension, build_socket_address, merge_objects},
    private_address_filter, tls,
};

const PROTOCOL_OPTIONS: &str = "envoy.extensions.upstreams.http.v3.HttpProtocolOptions";
/// The number of consecutive connection failures, resets or timeouts that ejects a replica.
pub const EJECTION_THRESHOLD: u32 = 3;
/// How long a replica is ejected for the first time.
pub const BASE_EJECTION_TIME: &str = "10s";
/// The largest share of a backend's replicas that is ejected at once.
pub const MAX_EJECTION_PERCENT: u32 = 50;
const CONNECT_TIMEOUT: &str = "5s";

/// Lists the backend and token endpoint clusters that toolgate creates, each with its name.
pub fn list_defined(gateway: &Gateway) -> impl Iterator<Item = (String, Cluster)> {
    gateway
        .config
        .collect_clusters()
        .into_iter()
        .filter_map(|(name, cluster)| Some((name.to_owned(), cluster?.clone())))
}

/// Renders each distinct cluster. `system_ca` is the proxy's bundle of public certificate
/// authorities.
pub fn render_all(
    gateway: &Gateway,
    clusters: impl Iterator<Item = (String, Cluster)>,
    system_ca: &Path,
) -> Result<Vec<Value>, RenderError> {
    let rendered = BTreeMap::from_iter(clusters).into_iter().map(|(name, cluster)| {
        let trusted = match &cluster.ca {
            Some(ca) => json!({"inline_string": gateway.get_file(ca)?.text}),
            None => tls::render_file_source(system_ca),
        };
        Ok(render(&name, &cluster, trusted, Value::Null))
    });
    rendered.collect()
}

/// Defines a cluster with default settings for one trusted URL.
pub fn define_from_url(url: &BaseUrl) -> Cluster {
    Cluster {
        scheme: url.scheme,
        addresses: vec![(url.host.clone(), url.port)],
        server_name: url.host.clone(),
        ca: None,
        http2: false,
        is_guarded: false,
        is_sticky: false,
        max_calls: None,
    }
}

/// Renders one cluster. For `https`, `trusted` is the data source of its certificate authorities,
/// and `client_identity` is the proxy's certificate or null.
pub fn render(name: &str, cluster: &Cluster, trusted: Value, client_identity: Value) -> Value {
    let endpoint = |(host, port): &(String, u16)| json!({"endpoint": {"address": build_socket_address(host, *port)}});
    let endpoints = Vec::from_iter(cluster.addresses.iter().map(endpoint));
    let max_calls = cluster.max_calls.unwrap_or(Cluster::DEFAULT_MAX_CALLS).min(u32::MAX as usize);
    // Envoy's default for retries in flight, 3, would drop most of them.
    let limits = ["max_pending_requests", "max_requests", "max_retries"];
    let limits = Value::from_iter(limits.map(|limit| (limit, max_calls)));
    // At a limit on connections, a call would be queued instead of being rejected.
    let limits = merge_objects(limits, json!({"max_connections": u32::MAX}));
    let required = json!({
        "name": name,
        "type": if uses_dns(cluster) { "STRICT_DNS" } else { "STATIC" },
        "connect_timeout": CONNECT_TIMEOUT,
        "load_assignment": {"cluster_name": name, "endpoints": [{"lb_endpoints": endpoints}]},
        "circuit_breakers": {"thresholds": [limits]},
    });
    let render_tls =
        || tls::render_upstream(&cluster.server_name, trusted, cluster.http2, client_identity);
    let optional = json!({
        "dns_lookup_family": uses_dns(cluster).then_some("V4_PREFERRED"),
        "load_balancing_policy": cluster.is_sticky.then(render_affinity_policy),
        "typed_extension_protocol_options": render_protocol_options(cluster),
        "transport_socket": (cluster.scheme == Scheme::Https).then(render_tls),
    });
    merge_objects(merge_objects(required, optional), render_ejection(cluster))
}

/// The cluster fields that take an unreachable replica out of rotation. An HTTP status never does,
/// since a caller's arguments can cause one.
fn render_ejection(cluster: &Cluster) -> Value {
    // At Envoy's default of 50%, calls return to the dead replicas once they are the majority.
    let balancer = json!({"healthy_panic_threshold": {"value": 1}});
    if cluster.is_health_checked() {
        let health_check = json!({
            "timeout": CONNECT_TIMEOUT,
            "interval": "1s",
            "no_traffic_interval": "1s",
            "unhealthy_threshold": 1,
            "healthy_threshold": 1,
            "tcp_health_check": {},
        });
        return json!({"health_checks": [health_check], "common_lb_config": balancer});
    }
    if cluster.is_sticky || (cluster.addresses.len() == 1 && !uses_dns(cluster)) {
        return Value::Null;
    }
    let outlier_detection = json!({
        "split_external_local_origin_errors": true,
        "consecutive_local_origin_failure": EJECTION_THRESHOLD,
        "enforcing_consecutive_5xx": 0,
        "enforcing_success_rate": 0,
        "enforcing_local_origin_success_rate": 0,
        "interval": "2s",
        "base_ejection_time": BASE_EJECTION_TIME,
        "max_ejection_time": "30s",
        "max_ejection_percent": MAX_EJECTION_PERCENT,
    });
    json!({"outlier_detection": outlier_detection})
}

/// Whether Envoy must reject private addresses at run time. An IP literal was already checked when
/// the config was loaded.
pub fn needs_address_filter(cluster: &Cluster) -> bool {
    cluster.is_guarded && uses_dns(cluster)
}

/// Renders a cluster's `typed_extension_protocol_options`, if it needs HTTP/2 or the private
/// address filter.
pub fn render_protocol_options(cluster: &Cluster) -> Option<Value> {
    let protocol = if cluster.http2 { "http2_protocol_options" } else { "http_protocol_options" };
    let codec = build_extension(
        "envoy.filters.http.upstream_codec",
        "filters.http.upstream_codec.v3.UpstreamCodec",
        json!({}),
    );
    let options = merge_objects(
        json!({"explicit_http_config": {protocol: {}}}),
        json!({"http_filters": needs_address_filter(cluster).then(|| [private_address_filter::render_filters().as_slice(), &[codec]].concat())}),
    );
    (cluster.http2 || needs_address_filter(cluster))
        .then(|| json!({PROTOCOL_OPTIONS: build_any(PROTOCOL_OPTIONS, options)}))
}

fn uses_dns(cluster: &Cluster) -> bool {
    cluster.addresses.iter().any(|(host, _)| host.parse::<IpAddr>().is_err())
}

/// Renders a load balancing policy that hashes the affinity header. Unlike a route's hash policy,
/// it also applies to callouts, so a session's handshake and calls reach one replica.
fn render_affinity_policy() -> Value {
    let hashing = json!({"hash_policy": [{"header": {"header_name": AFFINITY_HEADER}}]});
    let settings = json!({"table_size": 5003, "consistent_hashing_lb_config": hashing});
    let policy = build_extension(
        "envoy.load_balancing_policies.maglev",
        "load_balancing_policies.maglev.v3.Maglev",
        settings,
    );
    json!({"policies": [{"typed_extension_config": policy}]})
}
