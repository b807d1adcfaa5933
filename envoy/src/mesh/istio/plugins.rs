//! The resources that load the modules.

use std::path::Path;

use serde_json::{Value, json};

use super::options::Options;
use crate::{
    clusters, filters,
    gateway::{Gateway, RenderError},
    json::{build_extension, merge_objects},
    listener,
    mesh::target::MeshTarget,
    quotas, routes,
    services::Service,
    tls::DEFAULT_CA_BUNDLE,
};

const EXTENSIONS: &str = "extensions.istio.io/v1alpha1";

/// Renders the reader and the holder of the `paired` layout. Their phase, `STATS`, follows
/// `AuthorizationPolicy`, so they cannot bypass it.
pub fn render_paired(gateway: &Gateway, site: &MeshTarget, options: &Options) -> Vec<Value> {
    let variables = gateway
        .config
        .collect_environment_variables()
        .into_iter()
        .map(|name| json!({"name": name, "valueFrom": "HOST"}));
    let vm = json!({"env": Vec::from_iter(variables)});
    let ports = Vec::from_iter(options.ports.iter().map(|port| json!({"number": port})));
    // A higher priority runs first.
    let plugins = site.layout.build_plugins(&gateway.document).into_iter().zip([2, 1]).map(|(plugin, priority)| {
        let placement = merge_objects(
            json!({"selector": {"matchLabels": options.selector}, "phase": "STATS", "priority": priority}),
            json!({"match": (!ports.is_empty()).then(|| json!([{"ports": ports}]))}),
        );
        let url = site.get_module_url(&plugin);
        let module = json!({"url": url, "failStrategy": "FAIL_RELOAD", "vmConfig": vm, "pluginConfig": plugin.config});
        if options.traffic_extension {
            site.build_resource(EXTENSIONS, "TrafficExtension", plugin.get_role(), merge_objects(placement, json!({"wasm": module})))
        } else {
            site.build_resource(EXTENSIONS, "WasmPlugin", plugin.get_role(), merge_objects(placement, module))
        }
    });
    plugins.collect()
}

/// Renders one `EnvoyFilter` for the filter chain, and one for each filter's config, so that each
/// config is updated and size-limited separately.
pub fn render_envoy_filters(
    gateway: &Gateway,
    site: &MeshTarget,
    options: &Options,
) -> Result<Vec<Value>, RenderError> {
    let mut resources = Vec::new();
    let mut chain = Vec::new();
    let before_router = json!({"filterChain": {"filter": {
        "name": listener::MANAGER,
        "subFilter": {"name": "envoy.filters.http.router"},
    }}});
    for plugin in site.layout.build_plugins(&gateway.document) {
        let url = site.get_module_url(&plugin);
        let code = match url.strip_prefix("file://") {
            Some(file) => json!({"local": {"filename": file}}),
            // Istio's agent downloads the module, and gives Envoy a local file.
            None => json!({"remote": {"http_uri": {"uri": url, "timeout": "30s"}}}),
        };
        let filter = filters::render_wasm(gateway, site.layout, &plugin, code);
        chain.extend(build_listener_patches(
            options,
            "HTTP_FILTER",
            &before_router,
            "INSERT_BEFORE",
            &filters::render_ecds_reference(&filter),
        ));
        let config = build_patch("EXTENSION_CONFIG", Value::Null, "ADD", filter);
        resources.push(build_envoy_filter(
            site,
            options,
            &format!("config-{}", plugin.get_role()),
            vec![config],
        ));
    }
    chain.extend(build_buffer_patches(gateway, options));
    if let Some(filter) = quotas::render_filter(gateway) {
        chain.extend(build_listener_patches(
            options,
            "HTTP_FILTER",
            &before_router,
            "INSERT_BEFORE",
            &filter,
        ));
    }
    let server = Service::find_rate_limiter(gateway).and_then(Service::into_definition).into_iter();
    for cluster in clusters::render_all(gateway, server, Path::new(DEFAULT_CA_BUNDLE))? {
        chain.push(build_patch("CLUSTER", Value::Null, "ADD", cluster));
    }
    for route in routes::dispatch::render_by_filter_state(gateway).into_iter().rev() {
        chain.push(build_patch("HTTP_ROUTE", Value::Null, "INSERT_FIRST", route));
    }
    resources.push(build_envoy_filter(site, options, "chain", chain));
    Ok(resources)
}

/// A request is buffered up to the listener's limit over HTTP/1.1, and the stream's window over HTTP/2.
fn build_buffer_patches(gateway: &Gateway, options: &Options) -> Vec<Value> {
    let bytes = gateway.get_buffer_bytes();
    let limit = json!({"per_connection_buffer_limit_bytes": bytes});
    let window = json!({"http2_protocol_options": listener::render_http2_window(bytes)});
    let window = build_extension(listener::MANAGER, listener::MANAGER_MESSAGE, window);
    let manager = json!({"filterChain": {"filter": {"name": listener::MANAGER}}});
    [
        build_listener_patches(options, "LISTENER", &json!({}), "MERGE", &limit),
        build_listener_patches(options, "NETWORK_FILTER", &manager, "MERGE", &window),
    ]
    .concat()
}

/// Builds an `EnvoyFilter` that applies `patches` to the gateway's pods. `part` ends its name.
pub fn build_envoy_filter(
    site: &MeshTarget,
    options: &Options,
    part: &str,
    patches: Vec<Value>,
) -> Value {
    let spec = json!({"workloadSelector": {"labels": options.selector}, "configPatches": patches});
    site.build_resource("networking.istio.io/v1alpha3", "EnvoyFilter", part, spec)
}

/// Builds one entry of an `EnvoyFilter`'s `configPatches`, in the gateway context.
pub fn build_patch(apply_to: &str, matched: Value, operation: &str, value: Value) -> Value {
    let matched = merge_objects(json!({"context": "GATEWAY"}), matched);
    json!({"applyTo": apply_to, "match": matched, "patch": {"operation": operation, "value": value}})
}

/// Builds the same patch for each configured port, or one patch for all ports if none is
/// configured.
fn build_listener_patches(
    options: &Options,
    apply_to: &str,
    within: &Value,
    operation: &str,
    value: &Value,
) -> Vec<Value> {
    let ports = options.ports.iter().map(Some).chain(options.ports.is_empty().then_some(None));
    let listeners = ports.map(|port| merge_objects(within.clone(), json!({"portNumber": port})));
    listeners
        .map(|listener| {
            build_patch(apply_to, json!({"listener": listener}), operation, value.clone())
        })
        .collect()
}
