//! The listener. Replacing it drains connections, so it contains nothing that an ordinary config
//! edit changes.

use serde_json::{Value, json};

use crate::{
    filters,
    gateway::{Gateway, RenderError},
    json::{build_extension, build_socket_address, merge_objects},
    layout::Layout,
    proxy::Proxy,
    telemetry, tls,
};

/// The filter name of Envoy's HTTP connection manager.
pub const MANAGER: &str = "envoy.filters.network.http_connection_manager";
/// The config message of the HTTP connection manager, under `envoy.extensions`.
pub const MANAGER_MESSAGE: &str =
    "filters.network.http_connection_manager.v3.HttpConnectionManager";
/// The limits of Istio's `EDGE` profile, the smallest that the paired layout meets.
const EDGE_BUFFER: usize = 32 << 10;
const EDGE_WINDOW: usize = 64 << 10;
/// How long a client may take to send a request's headers, or to finish the TLS handshake.
const REQUEST_HEADERS_TIMEOUT: &str = "30s";

/// A listener that lacks only its routes and filters.
#[derive(Debug)]
pub struct Listener {
    fields: Value,
    chain: Value,
    manager: Value,
}

impl Listener {
    /// Builds the listener of `proxy` for this config.
    pub fn new(gateway: &Gateway, proxy: &Proxy) -> Result<Self, RenderError> {
        let (buffer, window) = match proxy.layout {
            Layout::Paired => (EDGE_BUFFER, EDGE_WINDOW),
            Layout::Split | Layout::Fused => {
                (gateway.get_buffer_bytes(), gateway.get_buffer_bytes())
            }
        };
        let manager = json!({
            "stat_prefix": "toolgate",
            // Envoy samples by request id.
            "generate_request_id": gateway.config.telemetry.tracing.is_some(),
            "http2_protocol_options": render_http2_window(window),
            // Envoy has no default for this. The filters time out a stalled body.
            "request_headers_timeout": REQUEST_HEADERS_TIMEOUT,
        });
        Ok(Self {
            fields: json!({
                "name": "toolgate",
                "address": build_socket_address(proxy.listen.ip(), proxy.listen.port()),
                "per_connection_buffer_limit_bytes": buffer,
            }),
            chain: match tls::render_downstream(gateway)? {
                Some(tls) => merge_objects(
                    tls,
                    json!({"transport_socket_connect_timeout": REQUEST_HEADERS_TIMEOUT}),
                ),
                None => json!({}),
            },
            manager: merge_objects(
                manager,
                json!({
                    "access_log": telemetry::render_access_logs(gateway, proxy),
                    "tracing": telemetry::render_tracing(gateway),
                }),
            ),
        })
    }

    /// Whether clients connect with TLS.
    pub fn uses_tls(&self) -> bool {
        self.chain.get("transport_socket").is_some()
    }

    /// Renders the listener, with Envoy's router after `http_filters`. `routes` is the connection
    /// manager's `rds` or `route_config` field.
    pub fn render(self, routes: Value, mut http_filters: Vec<Value>) -> Value {
        http_filters.push(filters::render_router());
        let manager = merge_objects(
            merge_objects(self.manager, routes),
            json!({"http_filters": http_filters}),
        );
        let manager = build_extension(MANAGER, MANAGER_MESSAGE, manager);
        merge_objects(
            self.fields,
            json!({"filter_chains": [merge_objects(self.chain, json!({"filters": [manager]}))]}),
        )
    }
}

/// Renders `http2_protocol_options` with a stream window of `bytes`, which is also a stream's
/// buffer limit.
pub fn render_http2_window(bytes: usize) -> Value {
    json!({"initial_stream_window_size": bytes})
}
