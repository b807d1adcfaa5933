//! A client for the `/stats` and `/clusters` endpoints of Envoy's admin interface.

use std::{net::SocketAddr, time::Duration};

use serde::{Deserialize, de::DeserializeOwned};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(20);

/// A request to the admin interface failed.
#[derive(Debug, thiserror::Error)]
#[error("no Envoy admin interface answers at {0}")]
pub struct AdminError(SocketAddr, #[source] reqwest::Error);

/// One entry of `/stats`: a counter or gauge, or the set of all histograms.
#[derive(Deserialize)]
#[serde(untagged)]
pub enum Stat {
    Number { name: String, value: u64 },
    Histograms { histograms: Histograms },
}

/// The quantiles of every histogram.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Histograms {
    pub supported_quantiles: Vec<f64>,
    pub computed_quantiles: Vec<Histogram>,
}

/// One histogram's quantiles.
#[derive(Deserialize)]
pub struct Histogram {
    pub name: String,
    /// One value for each of [`Histograms::supported_quantiles`].
    pub values: Vec<Quantile>,
}

/// The value of one quantile since the proxy started.
#[derive(Deserialize)]
pub struct Quantile {
    pub cumulative: Option<f64>,
}

/// One entry of `/clusters`.
#[derive(Deserialize)]
pub struct Cluster {
    pub name: String,
    #[serde(default)]
    pub host_statuses: Vec<Host>,
}

/// One upstream host of a cluster.
#[derive(Deserialize)]
pub struct Host {
    pub stats: Vec<HostStat>,
    pub health_status: Health,
}

/// One counter or gauge of a host.
#[derive(Deserialize)]
pub struct HostStat {
    pub name: String,
    /// Protobuf's JSON mapping encodes a 64-bit integer as a string, and omits it if it is zero.
    pub value: Option<String>,
}

/// The health flags of a host.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Health {
    pub failed_active_health_check: bool,
    pub failed_outlier_check: bool,
    pub eds_health_status: Option<String>,
}

/// An HTTP client for one Envoy's admin interface.
pub struct AdminClient {
    address: SocketAddr,
    client: reqwest::Client,
}

impl AdminClient {
    /// Creates a client for the admin interface at `address`.
    pub fn new(address: SocketAddr) -> Result<Self, AdminError> {
        // reqwest requires a TLS provider even for plain HTTP. Installing one fails only if one is
        // already installed.
        #[allow(deprecated, reason = "the other provider is a large C build")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let builder =
            reqwest::Client::builder().no_proxy().tls_certs_only([]).timeout(REQUEST_TIMEOUT);
        Ok(Self { address, client: builder.build().map_err(|error| AdminError(address, error))? })
    }

    /// Returns toolgate's metrics.
    pub async fn get_stats(&self) -> Result<Vec<Stat>, AdminError> {
        #[derive(Deserialize)]
        struct Response {
            stats: Vec<Stat>,
        }
        Ok(self
            .get_json::<Response>("stats?format=json&filter=%5Ewasmcustom.*toolgate_")
            .await?
            .stats)
    }

    /// Returns the state of every cluster.
    pub async fn get_clusters(&self) -> Result<Vec<Cluster>, AdminError> {
        #[derive(Deserialize)]
        struct Response {
            #[serde(default)]
            cluster_statuses: Vec<Cluster>,
        }
        Ok(self.get_json::<Response>("clusters?format=json").await?.cluster_statuses)
    }

    async fn get_json<T: DeserializeOwned>(&self, path: &str) -> Result<T, AdminError> {
        let request = self.client.get(format!("http://{}/{path}", self.address));
        let parsed = async { request.send().await?.error_for_status()?.json().await };
        parsed.await.map_err(|error| AdminError(self.address, error))
    }
}
