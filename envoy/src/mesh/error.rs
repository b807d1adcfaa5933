//! The reasons why a config cannot be rendered for a mesh.

use crate::gateway::RenderError;

/// The reason why a valid config cannot be rendered as mesh manifests.
#[derive(Debug, thiserror::Error)]
pub enum MeshError {
    /// The config cannot be rendered for any Envoy.
    #[error(transparent)]
    Render(#[from] RenderError),
    /// A resource exceeds the size that Kubernetes stores.
    #[error(
        "{kind} {name} would be {bytes} bytes, and Kubernetes stores about {limit}; {remediation}, \
         or serve the catalog with `toolgate xds`, which has no such limit"
    )]
    TooLarge {
        /// The resource's kind.
        kind: String,
        /// The resource's name.
        name: String,
        /// The size of the resource as JSON.
        bytes: usize,
        /// The largest size that is rendered.
        limit: usize,
        /// How to make the resource smaller.
        remediation: &'static str,
    },
    /// Two resources of this kind would have this name.
    #[error(
        "two {0} resources would be named {1}; give profiles and hosts names that differ in more than punctuation"
    )]
    DuplicateName(String, String),
    /// The config has these errors once its clusters and hosts are the mesh's.
    #[error("the config does not load after it is adapted to the mesh: {0}")]
    InvalidAdaptedConfig(String),
    /// This cluster name is not in Istio's format.
    #[error(
        "Istio cannot route to the cluster `{0}`; name it like outbound|8080||orders.shop.svc.cluster.local"
    )]
    ForeignCluster(String),
    /// These backends have an IP address or a short name where Istio needs a full DNS name.
    #[error(
        "Istio needs a full DNS name, such as orders.shop.svc.cluster.local, for each of these:\n  {}", .0.join("\n  ")
    )]
    UnqualifiedHosts(Vec<String>),
    /// Two backends at this host and port need different cluster settings.
    #[error(
        "Istio has one cluster for {0}:{1}, but two backends there differ in TLS, protocol or replicas"
    )]
    SharedCluster(String, u16),
    /// Two profiles have different keys for this issuer.
    #[error("Istio finds keys by issuer, but profiles give {0} different keys")]
    ConflictingJwks(String),
    /// `auth.claimsKey` is not the key that Istio uses.
    #[error("Istio leaves claims under `payload`; remove `auth.claimsKey`")]
    ClaimsKey,
    /// The mesh cannot run the `paired` layout.
    #[error(
        "Envoy Gateway gives each module a VM of its own, so it cannot run the paired layout; use split or fused"
    )]
    Paired,
    /// This profile is selected by route name, which the mesh does not preserve.
    #[error(
        "Envoy Gateway makes up route names, so choose profile `{0}` by `match.hosts` or by its path"
    )]
    RouteNames(String),
    /// The mesh cannot fetch a module from this URL.
    #[error("Envoy Gateway pulls modules from oci://, http:// or https://, not from {0}")]
    ModuleUrl(String),
    /// The mesh or the layout cannot add the rate-limit filter, for this reason.
    #[error(
        "`fleetQuotas` needs a filter after toolgate's, which {0}; or count on each proxy with `quotas` alone"
    )]
    FleetQuotas(&'static str),
}
