//! The Envoy cluster behind a backend.

use super::{Backend, Targets};
use sha2::{Digest, Sha256};
use toolgate_validate::spec::Scheme;
use toolgate_validate::target::BaseUrl;

/// How Envoy reaches a backend or a token endpoint.
#[derive(Clone, Debug, PartialEq)]
pub struct Upstream {
    /// The name of the Envoy cluster.
    pub cluster: String,
    /// The `Host` that the backend sees.
    pub authority: String,
    /// The path of the backend's URL, without a trailing slash. It may be empty.
    pub base_path: String,
    /// The settings of the cluster, or `None` if Envoy already has it.
    pub definition: Option<Cluster>,
    /// Whether a failed connection is retried on another replica, for any call. True for several URLs,
    /// and for a host name that toolgate's own cluster resolves, which may have several addresses.
    pub has_failover: bool,
    /// Whether the backend keeps MCP sessions, each of which exists on one replica only.
    pub is_sticky: bool,
}

/// A cluster that toolgate creates.
#[derive(Clone, Debug, PartialEq)]
pub struct Cluster {
    /// Whether connections use TLS.
    pub scheme: Scheme,
    /// The host and port of each replica.
    pub addresses: Vec<(String, u16)>,
    /// The name that the server's certificate must have.
    pub server_name: String,
    /// The file of trusted certificate authorities. `None` means the system's.
    pub ca: Option<String>,
    /// Whether requests use HTTP/2.
    pub http2: bool,
    /// Whether connections to private and loopback addresses must be rejected.
    pub is_guarded: bool,
    /// Whether a session's handshake and calls must reach the same replica.
    pub is_sticky: bool,
    /// The configured limit on calls in flight from one proxy.
    pub max_calls: Option<usize>,
}

/// The cluster settings that depend on the tool and not on its backend.
#[derive(Clone, Copy, Default)]
pub(super) struct Options {
    pub is_guarded: bool,
    pub is_sticky: bool,
    pub max_calls: Option<usize>,
}

impl Cluster {
    /// The limit on calls in flight from one proxy, where `maxConcurrentCalls` is not set.
    pub const DEFAULT_MAX_CALLS: usize = 1024;

    /// Whether Envoy probes each replica with a TCP connection, instead of ejecting one after failed
    /// calls. Timeouts count as failed calls, and an ejection loses the sessions on that replica.
    pub fn is_health_checked(&self) -> bool {
        self.is_sticky && self.addresses.len() > 1
    }
}

impl Upstream {
    pub(super) fn new(
        name: &str,
        backend: &Backend,
        options: Options,
        targets: &Targets,
    ) -> Upstream {
        let url = backend.urls.first();
        let existing_cluster = backend.cluster.clone().or_else(|| targets.get_url_cluster(url?));
        let authority = backend.host.clone().or_else(|| url.map(|url| url.authority.clone()));
        let authority = authority
            .unwrap_or_else(|| get_mesh_authority(existing_cluster.as_deref().unwrap_or(name)));
        let definition = url.filter(|_| existing_cluster.is_none()).map(|url| Cluster {
            scheme: url.scheme,
            addresses: backend.urls.iter().map(|url| (url.host.clone(), url.port)).collect(),
            server_name: BaseUrl::parse(&format!("https://{authority}"))
                .map_or_else(|_| url.host.clone(), |parsed| parsed.host),
            ca: backend.ca.clone(),
            http2: backend.http2,
            is_guarded: options.is_guarded,
            is_sticky: options.is_sticky,
            max_calls: options.max_calls,
        });
        let has_several_urls = backend.cluster.is_none() && backend.urls.len() > 1;
        let is_resolved = definition.is_some() && url.is_some_and(|url| url.ip_address().is_none());
        Upstream {
            has_failover: has_several_urls || is_resolved,
            is_sticky: options.is_sticky,
            cluster: existing_cluster
                .unwrap_or_else(|| build_cluster_name(name, definition.as_ref())),
            base_path: url.map_or("", |url| url.path.trim_end_matches('/')).into(),
            authority,
            definition,
        }
    }

    /// Whether toolgate defines the cluster, and [`Cluster::is_health_checked`] is true for it.
    pub fn is_health_checked(&self) -> bool {
        self.definition.as_ref().is_some_and(Cluster::is_health_checked)
    }

    /// Returns the base path, or an empty string if `path` already starts with it.
    pub fn get_missing_prefix(&self, path: &str) -> &str {
        let rest = path.strip_prefix(&self.base_path);
        if rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(['/', '?'])) {
            ""
        } else {
            &self.base_path
        }
    }

    /// Whether a request to either upstream can reach the same server.
    pub fn shares_a_server_with(&self, other: &Upstream) -> bool {
        match (&self.definition, &other.definition) {
            (Some(a), Some(b)) => a.addresses.iter().any(|address| b.addresses.contains(address)),
            _ => self.cluster == other.cluster || self.authority == other.authority,
        }
    }

    /// Returns `path` prefixed with the base path, unless it already starts with it.
    pub fn join_path(&self, path: &str) -> String {
        format!("{}{path}", self.get_missing_prefix(path))
    }
}

/// Builds a cluster name that includes a hash of `definition`, so that a filter with an older
/// config never sends one server's credential to another.
fn build_cluster_name(name: &str, definition: Option<&Cluster>) -> String {
    let mut digest = Sha256::new_with_prefix(name);
    if let Some(Cluster {
        scheme,
        addresses,
        server_name,
        ca,
        http2,
        is_guarded,
        is_sticky,
        max_calls,
    }) = definition
    {
        let scheme = scheme.as_str();
        let ca = ca.as_deref().unwrap_or_default();
        let max_calls = max_calls.unwrap_or_default();
        digest.update(format!(
            " {scheme} {server_name} {ca} {http2} {is_guarded} {is_sticky} {max_calls}"
        ));
        for (host, port) in addresses {
            digest.update(format!(" {host}:{port}"));
        }
    }
    let readable = name.rsplit("://").next().unwrap_or(name).trim_end_matches('/');
    let readable = readable.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
    format!(
        "toolgate_{readable}_{}",
        crate::encode_hex(digest.finalize().get(..4).unwrap_or_default())
    )
}

/// Returns the host and port in an Istio cluster name such as
/// `outbound|8080||orders.shop.svc.cluster.local`.
fn get_mesh_authority(cluster: &str) -> String {
    match cluster.split('|').collect::<Vec<_>>().as_slice() {
        [_, "80" | "443", _, host] => (*host).into(),
        [_, port, _, host] => format!("{host}:{port}"),
        _ => cluster.replace(|c: char| !c.is_ascii_alphanumeric() && !"._".contains(c), "-"),
    }
}
