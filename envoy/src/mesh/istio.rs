//! Manifests for an Istio ingress gateway.

mod adapt;
mod options;
mod plugins;
mod routing;
mod security;
mod services;

pub use options::Options;

use super::{
    error::MeshError,
    manifests::Manifests,
    target::{ANY_HOST, MeshTarget},
    unsupported,
};
use crate::{gateway::Gateway, layout::Layout, routes::dispatch};

/// Renders the manifests that run this config on the pods that `options` selects.
pub fn render(
    gateway: &Gateway,
    site: &MeshTarget,
    options: &Options,
) -> Result<Manifests, MeshError> {
    if gateway.config.fleet_quotas.is_some() && site.layout == Layout::Paired {
        return Err(MeshError::FleetQuotas("takes an EnvoyFilter; use --layout fused or split"));
    }
    let services = services::Services::collect(&adapt::define_all_clusters(gateway)?)?;
    let gateway = &adapt::adapt_to_mesh(gateway, site)?;

    let mut resources = security::render_resources(gateway, site, options)?;
    resources.extend(services.render_resources(gateway, site, options)?);
    resources.extend(routing::render_virtual_services(gateway, site)?);
    resources.extend(match site.layout {
        Layout::Paired => plugins::render_paired(gateway, site, options),
        Layout::Split | Layout::Fused => plugins::render_envoy_filters(gateway, site, options)?,
    });
    let remediation = "split the catalog over several gateways";
    Manifests { resources, notices: list_notices(gateway, site) }.validate(remediation)
}

fn list_notices(gateway: &Gateway, site: &MeshTarget) -> Vec<String> {
    let profiles = &gateway.config.profiles;
    let mut notices = Vec::new();
    if profiles.iter().any(|profile| site.get_hosts(profile) == [ANY_HOST]) {
        notices.push(
            "the endpoint answers on every host of the gateway; give it one of its own with --host",
        );
    }
    if profiles.iter().any(|profile| profile.has_sessions()) {
        notices.push("an MCP backend with sessions and several replicas needs the affinity settings in docs/istio.md");
    }
    if site.layout == Layout::Paired && dispatch::has_backoff(gateway) {
        notices.push("a VirtualService cannot carry `backoffMs`, so retries use Envoy's own backoff; --layout fused honours it");
    }
    notices.into_iter().map(String::from).chain(unsupported::build_notice(gateway)).collect()
}
