//! A `VirtualService` for each host.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use toolgate_config::{
    Profile,
    headers::{CLUSTER_HEADER, HOST_HEADER},
};

use crate::{
    gateway::Gateway,
    json::merge_objects,
    layout::Layout,
    mesh::{
        error::MeshError,
        target::{ANY_HOST, MeshTarget},
    },
    routes::{self, dispatch},
};

/// The API version of `VirtualService`, `ServiceEntry` and `DestinationRule`.
pub const NETWORKING: &str = "networking.istio.io/v1";

/// Renders a `VirtualService` for each host, with the endpoints' paths and, in `paired`, the
/// dispatch routes.
pub fn render_virtual_services(
    gateway: &Gateway,
    site: &MeshTarget,
) -> Result<Vec<Value>, MeshError> {
    let profiles = routes::sort_by_precedence(gateway);
    let hosts = BTreeSet::from_iter(profiles.iter().flat_map(|profile| site.get_hosts(profile)));
    let services = hosts.iter().map(|host| {
        let mut served = profiles.clone();
        served.retain(|profile| site.get_hosts(profile).iter().any(|profile_host| profile_host == host || profile_host == ANY_HOST));
        let mut http = Vec::new();
        if site.layout == Layout::Paired {
            for (cluster, authority) in dispatch::list_backends(served.iter().copied()) {
                http.push(render_dispatch_route(gateway, cluster, authority)?);
            }
        }
        http.extend(served.iter().map(|profile| {
            json!({
                "name": routes::get_name(profile),
                "match": Vec::from_iter(routes::list_paths(profile).iter().map(|path| json!({"uri": {"exact": path}}))),
                "directResponse": {"status": 503, "body": {"string": routes::NO_FILTERS}},
            })
        }));
        let spec = json!({"hosts": [host], "gateways": [site.gateway], "http": http});
        Ok(site.build_resource(NETWORKING, "VirtualService", host, spec))
    });
    services.collect()
}

/// Istio's default policy would repeat calls that are not idempotent, so the filter requests each tool's
/// own with headers. Only a policy with attempts makes Istio send a retry to another replica.
fn render_retries(gateway: &Gateway, cluster: &str) -> Value {
    let can_change_replica = gateway
        .config
        .profiles
        .iter()
        .flat_map(Profile::iter_destinations)
        .filter(|destination| destination.upstream.cluster == cluster)
        .all(|destination| destination.upstream.has_failover && !destination.upstream.is_sticky);
    if can_change_replica {
        json!({"attempts": 1, "retryOn": "connect-failure"})
    } else {
        json!({"attempts": 0})
    }
}

fn render_dispatch_route(
    gateway: &Gateway,
    cluster: &str,
    authority: &str,
) -> Result<Value, MeshError> {
    let foreign = || MeshError::ForeignCluster(cluster.into());
    let ["outbound", port, subset, host] = *Vec::from_iter(cluster.split('|')) else {
        return Err(foreign());
    };
    let destination =
        json!({"host": host, "port": {"number": port.parse::<u16>().map_err(|_| foreign())?}});
    Ok(json!({
        "name": dispatch::ROUTE_NAME,
        "match": [{"headers": {CLUSTER_HEADER: {"exact": cluster}, HOST_HEADER: {"exact": authority}}}],
        "route": [{"destination": merge_objects(destination, json!({"subset": (!subset.is_empty()).then_some(subset)}))}],
        "rewrite": {"authority": authority},
        "headers": {"request": {"remove": Vec::from_iter(dispatch::list_private_headers())}},
        "retries": render_retries(gateway, cluster),
    }))
}
