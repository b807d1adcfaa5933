//! The Envoy resources for one config, outside a mesh.

use serde_json::{Value, json};

use crate::{
    clusters, filters,
    gateway::{Gateway, RenderError},
    json::merge_objects,
    jwt,
    layout::Layout,
    listener::{self, Listener},
    proxy::Proxy,
    quotas, routes,
    services::Service,
    telemetry,
};

/// The clusters, listener, routes and HTTP filters that serve one config.
#[derive(Debug)]
pub struct Resources {
    pub(crate) clusters: Vec<Value>,
    pub(crate) listener: Listener,
    pub(crate) routes: Vec<Value>,
    /// In order, without the router.
    pub(crate) filters: Vec<Value>,
}

impl Resources {
    /// Renders the resources of a standalone Envoy, which verifies tokens and exports traces
    /// itself.
    pub fn new(gateway: &Gateway, proxy: &Proxy) -> Result<Self, RenderError> {
        if gateway.config.telemetry.tracing.is_some() && Service::find_collector(gateway).is_none()
        {
            return Err(RenderError::NoCollector);
        }
        let mut profiles = gateway.config.profiles.iter();
        match profiles
            .find(|profile| profile.auth.jwt.as_ref().is_some_and(|jwt| jwt.jwks.is_none()))
        {
            Some(unverified) => Err(RenderError::NoKeys(unverified.name.clone())),
            None => Self::render(gateway, proxy),
        }
    }

    /// Renders the fragments to add to an existing listener, which may already verify tokens.
    pub fn render_pieces(gateway: &Gateway, proxy: &Proxy) -> Result<Value, RenderError> {
        let Self { clusters, routes, filters, .. } = Self::render(gateway, proxy)?;
        let buffer = (proxy.layout != Layout::Paired).then(|| gateway.get_buffer_bytes());
        let pieces = json!({
            "per_connection_buffer_limit_bytes": buffer,
            "http2_protocol_options": buffer.map(listener::render_http2_window),
            "access_log": telemetry::render_access_logs(gateway, proxy),
            "tracing": telemetry::render_tracing(gateway),
            "stats_config": telemetry::render_stats_config(),
            "http_filters": filters,
            "routes": routes,
            "clusters": clusters,
        });
        Ok(merge_objects(json!({}), pieces))
    }

    /// Whether clients connect with TLS.
    pub fn uses_tls(&self) -> bool {
        self.listener.uses_tls()
    }

    fn render(gateway: &Gateway, proxy: &Proxy) -> Result<Self, RenderError> {
        let layout = proxy.layout;
        let mut filters = Vec::from_iter(jwt::render_filter(gateway, layout)?);
        if layout == Layout::Paired {
            filters.push(filters::render_dispatch_header_denial());
        }
        for plugin in layout.build_plugins(&telemetry::build_filter_document(gateway, proxy)) {
            filters.push(filters::render_wasm(
                gateway,
                layout,
                &plugin,
                filters::render_local_code(&proxy.modules, &plugin),
            ));
        }
        filters.extend(quotas::render_filter(gateway));
        let clusters = clusters::list_defined(gateway)
            .chain(jwt::list_jwks_clusters(gateway))
            .chain(Service::list_all(gateway).filter_map(Service::into_definition));
        Ok(Self {
            clusters: clusters::render_all(gateway, clusters, &proxy.system_ca)?,
            listener: Listener::new(gateway, proxy)?,
            routes: routes::render_all(gateway, layout),
            filters,
        })
    }
}
