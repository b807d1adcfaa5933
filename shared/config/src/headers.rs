//! The internal headers, and the one path, that the filters and the rendered Envoy config share.

/// Selects the Envoy cluster on the dispatch route. A client must not send it.
pub const CLUSTER_HEADER: &str = "x-toolgate-cluster";
/// The backend's `Host`. A filter cannot set `:authority`, because that would also select another
/// virtual host.
pub const HOST_HEADER: &str = "x-toolgate-host";
/// The load balancer hashes this header, so that a backend session stays on one replica.
pub const AFFINITY_HEADER: &str = "x-toolgate-affinity";
/// Selects the dispatch route that has this retry backoff.
pub const BACKOFF_HEADER: &str = "x-toolgate-backoff";

/// The headers from which Envoy's global rate-limit filter builds its descriptors.
pub mod quota {
    /// The profile's name.
    pub const PROFILE: &str = "x-toolgate-profile";
    /// The tool's `rateLimit.key`.
    pub const QUOTA: &str = "x-toolgate-quota";
    /// A hash of the caller's identity.
    pub const CALLER: &str = "x-toolgate-caller";
    /// The tool's `rateLimit.costUnits`.
    pub const COST: &str = "x-toolgate-cost";
}

/// The path prefix of OAuth protected resource metadata (RFC 9728). The endpoint's path follows it.
pub const RESOURCE_METADATA_PREFIX: &str = "/.well-known/oauth-protected-resource";
