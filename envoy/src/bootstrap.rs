//! Envoy's bootstrap file.

use std::{net::SocketAddr, path::PathBuf};

use serde_json::{Value, json};
use toolgate_config::backends::Cluster;
use toolgate_validate::target::BaseUrl;

use crate::{
    clusters, filters,
    json::{build_socket_address, merge_objects},
    resources::Resources,
    routes, telemetry, tls,
};

const XDS_CLUSTER: &str = "toolgate_xds";

/// The PEM files for mutual TLS between a proxy and an `https` xDS server.
pub struct ClientFiles {
    /// The certificate authority that verifies the server.
    pub ca: PathBuf,
    /// The proxy's certificate chain.
    pub certificate: PathBuf,
    /// The proxy's private key.
    pub key: PathBuf,
}

/// Renders a bootstrap that contains every resource. `admin` is the address of Envoy's admin
/// interface, if any.
pub fn render_static(resources: Resources, admin: Option<SocketAddr>) -> Value {
    let Resources { clusters, listener, routes, filters } = resources;
    let listener = listener.render(json!({"route_config": routes::render_table(routes)}), filters);
    add_common_fields(
        admin,
        json!({"static_resources": {"listeners": [listener], "clusters": clusters}}),
    )
}

/// Renders a bootstrap that fetches every resource from the xDS server at `server`. `admin` is the
/// address of Envoy's admin interface, if any.
pub fn render_dynamic(
    server: &BaseUrl,
    files: Option<&ClientFiles>,
    admin: Option<SocketAddr>,
) -> Value {
    let trusted = files.map(|files| tls::render_file_source(&files.ca));
    let identity = files.map(|files| {
        tls::render_identity(
            tls::render_file_source(&files.certificate),
            tls::render_file_source(&files.key),
        )
    });
    let cluster = Cluster { http2: true, ..clusters::define_from_url(server) };
    let cluster = clusters::render(
        XDS_CLUSTER,
        &cluster,
        trusted.unwrap_or_default(),
        identity.unwrap_or_default(),
    );
    let reconnect = json!({"retry_back_off": {"base_interval": "0.250s", "max_interval": "2s"}});
    let ads = json!({
        "api_type": "GRPC",
        "transport_api_version": "V3",
        "set_node_on_first_message_only": true,
        "grpc_services": [{"envoy_grpc": {"cluster_name": XDS_CLUSTER, "retry_policy": reconnect}}],
    });
    // Without TCP keepalive, a proxy never detects that the server's machine is down.
    let probes = json!({"tcp_keepalive": {"keepalive_time": 30, "keepalive_interval": 10, "keepalive_probes": 3}});
    let bootstrap = json!({
        "node": {"id": "toolgate", "cluster": "toolgate"},
        "dynamic_resources": {"ads_config": ads, "cds_config": filters::render_ads_source(), "lds_config": filters::render_ads_source()},
        "static_resources": {"clusters": [merge_objects(cluster, json!({"upstream_connection_options": probes}))]},
    });
    add_common_fields(admin, bootstrap)
}

fn add_common_fields(admin: Option<SocketAddr>, bootstrap: Value) -> Value {
    let admin =
        admin.map(|admin| json!({"address": build_socket_address(admin.ip(), admin.port())}));
    let common = json!({"admin": admin, "stats_config": telemetry::render_stats_config()});
    merge_objects(merge_objects(json!({}), common), bootstrap)
}
