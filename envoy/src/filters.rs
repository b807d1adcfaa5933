//! The HTTP filters, each as a name and a `typed_config`.

use std::path::Path;

use serde_json::{Value, json};
use toolgate_config::headers::CLUSTER_HEADER;

use crate::{
    gateway::Gateway,
    json::{build_any, build_extension, merge_objects},
    layout::{Layout, Plugin},
};

/// The config message of Envoy's wasm filter, under `envoy.extensions`.
pub const WASM: &str = "filters.http.wasm.v3.Wasm";
/// The config message of Envoy's RBAC filter, under `envoy.extensions`.
pub const RBAC: &str = "filters.http.rbac.v3.RBAC";

/// Renders the `code` source of a plugin whose module is a file in `directory`.
pub fn render_local_code(directory: &Path, plugin: &Plugin) -> Value {
    json!({"local": {"filename": directory.join(plugin.module).with_extension("wasm").to_string_lossy()}})
}

/// Renders the plugin settings of `split` and `fused` that a mesh's wasm resources cannot express.
pub fn render_unpaired_settings() -> Value {
    json!({
        "allow_on_headers_stop_iteration": true,
        "failure_policy": "FAIL_RELOAD",
        "reload_config": {"backoff": {"base_interval": "0.010s"}},
    })
}

/// Renders the HTTP filter that runs `plugin` from the source `code`.
pub fn render_wasm(gateway: &Gateway, layout: Layout, plugin: &Plugin, code: Value) -> Value {
    let variables = Vec::from_iter(gateway.config.collect_environment_variables());
    let vm = json!({
        // A blank id makes the reader and the holder share a VM.
        "vm_id": if layout == Layout::Paired { "" } else { plugin.name },
        "runtime": "envoy.wasm.runtime.v8",
        "code": code,
        "environment_variables": {"host_env_keys": variables},
        // Envoy reuses a running VM, with its old environment, unless this changes.
        "configuration": build_string_value(variables.join(",")),
    });
    let settings = if layout == Layout::Paired {
        json!({"failure_policy": "FAIL_RELOAD"})
    } else {
        render_unpaired_settings()
    };
    let config = merge_objects(
        merge_objects(json!({"name": plugin.name}), settings),
        json!({"vm_config": vm}),
    );
    let config = merge_objects(
        config,
        json!({"configuration": build_string_value(plugin.config.to_string())}),
    );
    build_extension(plugin.name, WASM, json!({"config": config}))
}

/// Renders a filter that denies requests that have the cluster header. The `paired` layout's
/// dispatch routes match that header, so they stay closed even if the plugins are missing.
pub fn render_dispatch_header_denial() -> Value {
    let policy = json!({
        "permissions": [{"any": true}],
        "principals": [{"header": {"name": CLUSTER_HEADER, "present_match": true}}],
    });
    let rules = json!({"action": "DENY", "policies": {"dispatch-header": policy}});
    build_extension("envoy.filters.http.rbac", RBAC, json!({"rules": rules}))
}

/// Renders Envoy's router filter.
pub fn render_router() -> Value {
    let settings = json!({"dynamic_stats": false, "suppress_envoy_headers": true});
    build_extension("envoy.filters.http.router", "filters.http.router.v3.Router", settings)
}

/// Renders the `http_filters` entry for a filter whose config is delivered by ECDS.
pub fn render_ecds_reference(filter: &Value) -> Value {
    let discovery = json!({"config_source": render_ads_source(), "type_urls": [filter.pointer("/typed_config/@type")]});
    json!({"name": filter.get("name"), "config_discovery": discovery})
}

/// Renders the ADS config source. It has no timeout, so a proxy never serves without its config.
pub fn render_ads_source() -> Value {
    json!({"ads": {}, "resource_api_version": "V3", "initial_fetch_timeout": "0s"})
}

fn build_string_value(value: String) -> Value {
    build_any("google.protobuf.StringValue", json!({"value": value}))
}
