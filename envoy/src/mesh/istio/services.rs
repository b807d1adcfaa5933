//! The resources that make Istio create a cluster for each backend that is configured by URL.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::IpAddr,
};

use serde_json::{Value, json};
use toolgate_config::{
    Profile,
    backends::{Cluster, Upstream},
};
use toolgate_validate::spec::Scheme;

use super::{options::Options, plugins, routing::NETWORKING};
use crate::{
    clusters,
    gateway::Gateway,
    json::merge_objects,
    mesh::{error::MeshError, target::MeshTarget},
};

const CLUSTER_DOMAIN_SUFFIX: &str = ".svc.cluster.local";

/// Cluster definitions by host and then port, which is how Istio identifies clusters.
pub struct Services(BTreeMap<String, BTreeMap<u16, Cluster>>);

impl Services {
    /// Collects the clusters that the config defines, and merges those with the same host and port.
    pub fn collect(gateway: &Gateway) -> Result<Self, MeshError> {
        let unqualified = list_unqualified_hosts(gateway);
        if !unqualified.is_empty() {
            return Err(MeshError::UnqualifiedHosts(Vec::from_iter(unqualified)));
        }
        let mut hosts = BTreeMap::<String, BTreeMap<u16, Cluster>>::new();
        for (_, cluster) in clusters::list_defined(gateway) {
            let Some((host, port)) = cluster.addresses.first().cloned() else { continue };
            let known = hosts
                .entry(host.clone())
                .or_default()
                .entry(port)
                .or_insert_with(|| cluster.clone());
            known.is_guarded |= cluster.is_guarded;
            known.is_sticky |= cluster.is_sticky;
            known.max_calls = known.max_calls.into_iter().chain(cluster.max_calls).min();
            let Cluster { is_guarded, is_sticky, max_calls, .. } = *known;
            if *known != (Cluster { is_guarded, is_sticky, max_calls, ..cluster }) {
                return Err(MeshError::SharedCluster(host, port));
            }
        }
        Ok(Self(hosts))
    }

    /// Renders the `ServiceEntry`, `DestinationRule`, `Secret` and `EnvoyFilter` resources that the
    /// clusters need.
    pub fn render_resources(
        &self,
        gateway: &Gateway,
        site: &MeshTarget,
        options: &Options,
    ) -> Result<Vec<Value>, MeshError> {
        let mut resources = Vec::new();
        let mut address_filters = Vec::new();
        for (host, ports) in &self.0 {
            let mut policies = Vec::new();
            for (&port, cluster) in ports {
                let part = format!("{host}-{port}");
                if !host.ends_with(CLUSTER_DOMAIN_SUFFIX) {
                    resources.push(site.build_resource(
                        NETWORKING,
                        "ServiceEntry",
                        &part,
                        render_service_entry(host, port, cluster),
                    ));
                }
                if let Some(ca) = &cluster.ca {
                    let data = json!({"stringData": {"ca.crt": gateway.get_file(ca)?.text}});
                    resources.push(merge_objects(
                        site.build_resource("v1", "Secret", &part, Value::Null),
                        data,
                    ));
                }
                policies.extend(render_port_policy(port, cluster, &site.build_name(&part)));
                if clusters::needs_address_filter(cluster) {
                    let matched = json!({"cluster": {"service": host, "portNumber": port}});
                    let address_filter = json!({"typed_extension_protocol_options": clusters::render_protocol_options(cluster)});
                    address_filters.push(plugins::build_patch(
                        "CLUSTER",
                        matched,
                        "MERGE",
                        address_filter,
                    ));
                }
            }
            if !policies.is_empty() {
                let spec = json!({"host": host, "exportTo": ["."], "trafficPolicy": {"portLevelSettings": policies}});
                resources.push(site.build_resource(NETWORKING, "DestinationRule", host, spec));
            }
        }
        // The address filter is applied before the clusters that it protects.
        if !address_filters.is_empty() {
            resources
                .insert(0, plugins::build_envoy_filter(site, options, "guard", address_filters));
        }
        Ok(resources)
    }
}

/// Describes each backend and token endpoint whose host is an IP address or a single label.
fn list_unqualified_hosts(gateway: &Gateway) -> BTreeSet<String> {
    let bad_host = |upstream: &Upstream| {
        let (host, _) = upstream.definition.as_ref()?.addresses.first()?;
        (host.parse::<IpAddr>().is_ok() || !host.contains('.')).then(|| host.clone())
    };
    let mut found = BTreeSet::new();
    for destination in gateway.config.profiles.iter().flat_map(Profile::iter_destinations) {
        // An MCP destination's key ends in its path.
        let key =
            destination.key.split_once(" /").map_or(&*destination.key, |(backend, _)| backend);
        found.extend(
            bad_host(&destination.upstream).map(|host| format!("backend `{key}`, at {host}")),
        );
        let token = destination.credential.token_upstream().and_then(bad_host);
        found.extend(token.map(|host| format!("the `tokenUrl` of backend `{key}`, at {host}")));
    }
    found
}

/// Renders a `ServiceEntry` spec. The port is declared as HTTP even for `https`, because the proxy
/// originates TLS itself.
fn render_service_entry(host: &str, port: u16, cluster: &Cluster) -> Value {
    let replica =
        |(address, port): &(String, u16)| json!({"address": address, "ports": {"http": port}});
    let replicas = (cluster.addresses.len() > 1)
        .then(|| Vec::from_iter(cluster.addresses.iter().map(replica)));
    let spec = json!({
        "hosts": [host],
        "exportTo": ["."],
        "location": "MESH_EXTERNAL",
        "resolution": "DNS",
        "ports": [{"number": port, "name": "http", "protocol": if cluster.http2 { "HTTP2" } else { "HTTP" }}],
    });
    merge_objects(spec, json!({"endpoints": replicas}))
}

fn render_port_policy(port: u16, cluster: &Cluster, ca_secret: &str) -> Option<Value> {
    let tls = (cluster.scheme == Scheme::Https).then(|| {
        let verified = json!({"mode": "SIMPLE", "sni": cluster.server_name, "subjectAltNames": [cluster.server_name]});
        merge_objects(verified, json!({"credentialName": cluster.ca.as_ref().map(|_| ca_secret)}))
    });
    let pool = cluster.max_calls.map(|calls| json!({"http": {"http2MaxRequests": calls}}));
    // A `DestinationRule` has no active health checks, which a backend with sessions would need.
    let ejection = (cluster.addresses.len() > 1 && !cluster.is_sticky).then(|| {
        json!({
            "splitExternalLocalOriginErrors": true,
            "consecutiveLocalOriginFailures": clusters::EJECTION_THRESHOLD,
            "consecutive5xxErrors": 0,
            "baseEjectionTime": clusters::BASE_EJECTION_TIME,
            "maxEjectionPercent": clusters::MAX_EJECTION_PERCENT,
        })
    });
    (tls.is_some() || pool.is_some() || ejection.is_some()).then(|| {
        let settings = json!({"tls": tls, "connectionPool": pool, "outlierDetection": ejection});
        merge_objects(json!({"port": {"number": port}}), settings)
    })
}
