//! Manifests for Envoy Gateway: its native policies where they suffice, and one `EnvoyPatchPolicy`
//! for the rest.

use std::path::Path;

use serde_json::{Value, json};
use toolgate_config::{Profile, auth::Jwks, headers::RESOURCE_METADATA_PREFIX};

use super::{
    error::MeshError,
    manifests::Manifests,
    target::{ANY_HOST, MeshTarget},
    unsupported,
};
use crate::{
    clusters, filters,
    gateway::Gateway,
    json::{build_type_url, merge_objects},
    jwt,
    layout::{Layout, Plugin, encode_for_control_plane},
    routes,
    tls::DEFAULT_CA_BUNDLE,
    xds::Kind,
};

const GROUP: &str = "gateway.envoyproxy.io";
const POLICIES: &str = "gateway.envoyproxy.io/v1alpha1";
const GATEWAY_API: &str = "gateway.networking.k8s.io";

/// Renders the manifests for the `Gateway` listener named `listener`.
pub fn render(
    gateway: &Gateway,
    site: &MeshTarget,
    listener: &str,
) -> Result<Manifests, MeshError> {
    if site.layout == Layout::Paired {
        return Err(MeshError::Paired);
    }
    if gateway.config.fleet_quotas.is_some() {
        return Err(MeshError::FleetQuotas(
            "Envoy Gateway cannot add; use `toolgate xds` or Istio",
        ));
    }
    let plugins = site.layout.build_plugins(&gateway.document);
    let fallback_response = json!({"directResponse": {"statusCode": 503, "body": {"type": "Inline", "inline": routes::NO_FILTERS}}});
    let mut resources = vec![
        site.build_resource(POLICIES, "EnvoyProxy", "", render_proxy_spec(gateway, site)),
        site.build_resource(
            POLICIES,
            "ClientTrafficPolicy",
            "",
            render_buffer_policy(gateway, site, listener),
        ),
        site.build_resource(POLICIES, "HTTPRouteFilter", "", fallback_response),
    ];
    for profile in &gateway.config.profiles {
        let version = format!("{GATEWAY_API}/v1");
        resources.push(site.build_resource(
            &version,
            "HTTPRoute",
            &profile.name,
            render_route(profile, site, listener)?,
        ));
        let security = render_security_policy(gateway, profile, site)?;
        resources.extend(
            security
                .map(|spec| site.build_resource(POLICIES, "SecurityPolicy", &profile.name, spec)),
        );
    }
    resources.push(site.build_resource(
        POLICIES,
        "EnvoyExtensionPolicy",
        "",
        render_extension_policy(gateway, site, &plugins)?,
    ));
    resources.push(site.build_resource(
        POLICIES,
        "EnvoyPatchPolicy",
        "",
        render_patch_policy(gateway, site, listener, &plugins)?,
    ));
    let remediation = match site.layout {
        Layout::Split => "use --layout fused, which holds the catalog once",
        _ => "split the catalog over several gateways",
    };
    Manifests { resources, notices: Vec::from_iter(unsupported::build_notice(gateway)) }
        .validate(remediation)
}

fn build_target_reference(kind: &str, name: &str) -> Value {
    json!({"group": GATEWAY_API, "kind": kind, "name": name})
}

/// Renders the `EnvoyProxy` spec. It moves authorization and rate limits before the wasm filters,
/// whose local responses would otherwise bypass them.
fn render_proxy_spec(gateway: &Gateway, site: &MeshTarget) -> Value {
    let order = ["rbac", "local_ratelimit", "ratelimit"]
        .map(|name| json!({"name": format!("envoy.filters.http.{name}"), "before": "envoy.filters.http.wasm"}));
    let variables = gateway.config.collect_environment_variables().into_iter().map(|name| {
        let optional = name == toolgate_config::SECRET_VARIABLE && !gateway.config.needs_secret();
        json!({"name": name, "valueFrom": {"secretKeyRef": {"name": site.name, "key": name, "optional": optional}}})
    });
    let deployment = json!({"envoyDeployment": {"container": {"env": Vec::from_iter(variables)}}});
    json!({"filterOrder": order, "provider": {"type": "Kubernetes", "kubernetes": deployment}})
}

fn render_buffer_policy(gateway: &Gateway, site: &MeshTarget, listener: &str) -> Value {
    let bytes = gateway.get_buffer_bytes().to_string();
    json!({
        "targetRefs": [merge_objects(build_target_reference("Gateway", &site.gateway), json!({"sectionName": listener}))],
        "connection": {"bufferLimit": bytes},
        "http2": {"initialStreamWindowSize": bytes},
    })
}

fn render_route(profile: &Profile, site: &MeshTarget, listener: &str) -> Result<Value, MeshError> {
    if !profile.selector.routes.0.is_empty() {
        return Err(MeshError::RouteNames(profile.name.clone()));
    }
    // Filters run only on these routes, so the metadata's short path needs one too.
    let root_metadata_path = profile.auth.jwt.as_ref().map(|_| RESOURCE_METADATA_PREFIX.to_owned());
    let paths = routes::list_paths(profile).into_iter().chain(root_metadata_path);
    let filter = json!({"group": GROUP, "kind": "HTTPRouteFilter", "name": site.build_name("")});
    let rule = json!({
        "matches": Vec::from_iter(paths.map(|path| json!({"path": {"type": "Exact", "value": path}}))),
        "filters": [{"type": "ExtensionRef", "extensionRef": filter}],
    });
    let hosts = Some(site.get_hosts(profile)).filter(|hosts| *hosts != [ANY_HOST]);
    let parents = json!({"parentRefs": [{"name": site.gateway, "sectionName": listener}]});
    Ok(merge_objects(parents, json!({"hostnames": hosts, "rules": [rule]})))
}

fn render_security_policy(
    gateway: &Gateway,
    profile: &Profile,
    site: &MeshTarget,
) -> Result<Option<Value>, MeshError> {
    let Some(verifier) = &profile.auth.jwt else { return Ok(None) };
    let keys = match &verifier.jwks {
        Some(Jwks::File(name)) => {
            json!({"localJWKS": {"type": "Inline", "inline": gateway.get_file(name)?.text}})
        }
        Some(Jwks::Url(url)) => {
            json!({"remoteJWKS": {"uri": jwt::format_url(url), "cacheDuration": jwt::KEY_CACHE_DURATION}})
        }
        None => return Ok(None),
    };
    let headers =
        jwt::PREFIXES.map(|prefix| json!({"name": "authorization", "valuePrefix": prefix}));
    // Envoy Gateway leaves the claims under the provider's name.
    let provider = json!({"name": verifier.claims_key, "issuer": verifier.issuer, "extractFrom": {"headers": headers}});
    let route = build_target_reference("HTTPRoute", &site.build_name(&profile.name));
    Ok(Some(
        json!({"targetRefs": [route], "jwt": {"optional": true, "providers": [merge_objects(provider, keys)]}}),
    ))
}

fn render_extension_policy(
    gateway: &Gateway,
    site: &MeshTarget,
    plugins: &[Plugin],
) -> Result<Value, MeshError> {
    let modules = plugins.iter().map(|plugin| {
        let url = site.get_module_url(plugin);
        let code = match url.split_once("://") {
            Some(("oci", image)) => json!({"type": "Image", "image": {"url": image}}),
            Some(("http" | "https", _)) => json!({"type": "HTTP", "http": {"url": url}}),
            _ => return Err(MeshError::ModuleUrl(url)),
        };
        Ok(json!({
            "name": plugin.name,
            "code": code,
            "failOpen": false,
            "env": {"hostKeys": gateway.config.collect_environment_variables()},
            "config": encode_for_control_plane(plugin.config.clone()),
        }))
    });
    let routes = gateway
        .config
        .profiles
        .iter()
        .map(|profile| build_target_reference("HTTPRoute", &site.build_name(&profile.name)));
    Ok(
        json!({"targetRefs": Vec::from_iter(routes), "wasm": modules.collect::<Result<Vec<_>, _>>()?}),
    )
}

fn render_patch_policy(
    gateway: &Gateway,
    site: &MeshTarget,
    listener: &str,
    plugins: &[Plugin],
) -> Result<Value, MeshError> {
    let add = |kind: Kind, name: &Value, operation| json!({"type": build_type_url(kind.message_name()), "name": name, "operation": merge_objects(json!({"op": "add"}), operation)});
    let mut patches = Vec::new();
    for cluster in clusters::render_all(
        gateway,
        clusters::list_defined(gateway),
        Path::new(DEFAULT_CA_BUNDLE),
    )? {
        patches.push(add(
            Kind::Cluster,
            cluster.get("name").unwrap_or(&Value::Null),
            json!({"path": "", "value": cluster}),
        ));
    }
    // The listener and its route table have the same name.
    let name = json!(format!("{}/{}/{listener}", site.namespace, site.gateway));
    for plugin in plugins {
        let config = format!(
            "$..http_filters[?(@.typed_config.config.name == '{}')].typed_config.config",
            plugin.name
        );
        for (field, value) in filters::render_unpaired_settings().as_object().into_iter().flatten()
        {
            patches.push(add(
                Kind::Listener,
                &name,
                json!({"jsonPath": config, "path": format!("/{field}"), "value": value}),
            ));
        }
    }
    for route in routes::dispatch::render_by_filter_state(gateway).into_iter().rev() {
        let first = json!({"jsonPath": "$.virtual_hosts[*]", "path": "/routes/0", "value": route});
        patches.push(add(Kind::Routes, &name, first));
    }
    Ok(
        json!({"targetRef": build_target_reference("Gateway", &site.gateway), "type": "JSONPatch", "jsonPatches": patches}),
    )
}
