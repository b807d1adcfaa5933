//! The gRPC servers that Envoy itself calls: a trace collector and a rate-limit server.

use serde_json::{Value, json};
use toolgate_config::backends::Cluster;
use toolgate_validate::target::BaseUrl;

use crate::{clusters, gateway::Gateway};

/// A gRPC server, and the cluster through which Envoy reaches it.
pub struct Service {
    cluster: String,
    /// `None` if the config names an existing cluster.
    url: Option<BaseUrl>,
}

impl Service {
    /// Returns the trace collector, if the config names one.
    pub fn find_collector(gateway: &Gateway) -> Option<Self> {
        let tracing = gateway.config.telemetry.tracing.as_ref()?;
        Self::new("toolgate_traces", tracing.url.as_deref(), tracing.cluster.as_deref())
    }

    /// Returns the rate-limit server, if the config names one.
    pub fn find_rate_limiter(gateway: &Gateway) -> Option<Self> {
        let fleet = gateway.config.fleet_quotas.as_ref()?;
        Self::new("toolgate_quotas", fleet.url.as_deref(), fleet.cluster.as_deref())
    }

    /// Lists every server that the config names.
    pub fn list_all(gateway: &Gateway) -> impl Iterator<Item = Self> {
        Self::find_collector(gateway).into_iter().chain(Self::find_rate_limiter(gateway))
    }

    fn new(name: &str, url: Option<&str>, cluster: Option<&str>) -> Option<Self> {
        Some(match cluster {
            Some(cluster) => Self { cluster: cluster.into(), url: None },
            None => Self { cluster: name.into(), url: Some(BaseUrl::parse(url?).ok()?) },
        })
    }

    /// Returns the name and definition of its cluster, if toolgate creates it.
    pub fn into_definition(self) -> Option<(String, Cluster)> {
        Some((self.cluster, Cluster { http2: true, ..clusters::define_from_url(&self.url?) }))
    }

    /// Returns the name of its cluster, if toolgate does not create it.
    pub fn into_foreign_cluster(self) -> Option<String> {
        self.url.is_none().then_some(self.cluster)
    }

    /// Renders the `GrpcService` that refers to it.
    pub fn render_grpc_service(&self) -> Value {
        let authority = self.url.as_ref().map_or("", |url| &url.authority);
        json!({"envoy_grpc": {"cluster_name": self.cluster, "authority": authority}})
    }
}

impl Gateway {
    /// Lists the clusters that the config names but does not define, which Envoy must already have.
    pub fn list_external_clusters(&self) -> impl Iterator<Item = String> {
        let clusters = self.config.collect_clusters().into_iter();
        let backends = clusters
            .filter(|(_, definition)| definition.is_none())
            .map(|(name, _)| name.to_owned());
        backends.chain(Service::list_all(self).filter_map(Service::into_foreign_cluster))
    }
}
