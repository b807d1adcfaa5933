//! Builds the status report from a proxy's metrics and clusters.

use std::collections::BTreeMap;

use serde::Serialize;

use super::admin::{Cluster, Histograms, Host, Stat};

const METRIC_PREFIX: &str = "wasmcustom.";

/// The status of one proxy. Its serialized form is the output of `--json`.
#[derive(Default, Serialize)]
pub struct Report {
    /// The config state of each filter, by filter name.
    pub filters: BTreeMap<String, FilterStatus>,
    /// The state of each cluster, by cluster name.
    pub backends: BTreeMap<String, BackendStatus>,
    /// Call statistics, by profile name and then by tool name.
    pub tools: BTreeMap<String, BTreeMap<String, ToolStatus>>,
}

/// The config that one filter serves, and the number of configs that it accepted and rejected.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct FilterStatus {
    pub digest: Option<String>,
    pub accepted: u64,
    pub rejected: u64,
    pub last_rejection: Option<Rejection>,
}

/// The most recent config that a filter rejected.
#[derive(Serialize)]
pub struct Rejection {
    /// Seconds since the Unix epoch.
    pub time: u64,
    pub reason: String,
}

/// The host and request counts of one cluster.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct BackendStatus {
    pub hosts: usize,
    pub healthy: usize,
    pub succeeded: u64,
    pub failed: u64,
    pub connect_failures: u64,
}

/// The call counts by outcome and the latency of one tool.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ToolStatus {
    pub outcomes: BTreeMap<String, u64>,
    pub p50_ms: Option<f64>,
    pub p99_ms: Option<f64>,
}

/// A metric name of the form `label=.=value;.;toolgate_metric`.
struct MetricName<'a> {
    labels: &'a str,
    metric: &'a str,
}

impl<'a> MetricName<'a> {
    fn parse(name: &'a str) -> Option<Self> {
        let (labels, metric) = name.strip_prefix(METRIC_PREFIX)?.rsplit_once(";.;toolgate_")?;
        Some(Self { labels, metric })
    }

    fn get_label(&self, label: &str) -> String {
        let mut pairs = self.labels.split(";.;").filter_map(|pair| pair.split_once("=.="));
        pairs.find(|(key, _)| *key == label).map_or("", |(_, value)| value).into()
    }
}

impl Report {
    /// Builds the report from the responses of `/stats` and `/clusters`.
    pub fn new(stats: &[Stat], clusters: Vec<Cluster>) -> Self {
        let mut report = Self::default();
        for stat in stats {
            match stat {
                Stat::Number { name, value } => {
                    if let Some(name) = MetricName::parse(name) {
                        report.add_metric(&name, *value, stats);
                    }
                }
                Stat::Histograms { histograms } => report.add_latencies(histograms),
            }
        }
        report.backends = clusters.into_iter().filter_map(summarize_cluster).collect();
        report
    }

    fn add_metric(&mut self, name: &MetricName, value: u64, stats: &[Stat]) {
        match (name.metric, name.get_label("result").as_str()) {
            ("calls_total", _) => {
                self.get_or_insert_tool(name).outcomes.insert(name.get_label("outcome"), value);
            }
            ("config_digest", _) => self.filter_entry(name).digest = Some(format!("{value:012x}")),
            ("config_loads_total", "accepted") => self.filter_entry(name).accepted = value,
            ("config_loads_total", "rejected") => self.filter_entry(name).rejected = value,
            ("config_rejected_timestamp_seconds", _) => {
                let reason = decode_rejection_reason(&name.get_label("filter"), stats);
                self.filter_entry(name).last_rejection = Some(Rejection { time: value, reason });
            }
            _ => {}
        }
    }

    fn add_latencies(&mut self, histograms: &Histograms) {
        for histogram in &histograms.computed_quantiles {
            let Some(name) = MetricName::parse(&histogram.name) else { continue };
            let get_quantile = |percent: f64| {
                let index = histograms.supported_quantiles.iter().position(|&q| q == percent)?;
                histogram.values.get(index)?.cumulative
            };
            let tool = self.get_or_insert_tool(&name);
            tool.p50_ms = get_quantile(50.0);
            tool.p99_ms = get_quantile(99.0);
        }
    }

    fn filter_entry(&mut self, name: &MetricName) -> &mut FilterStatus {
        self.filters.entry(name.get_label("filter")).or_default()
    }

    fn get_or_insert_tool(&mut self, name: &MetricName) -> &mut ToolStatus {
        self.tools
            .entry(name.get_label("profile"))
            .or_default()
            .entry(name.get_label("tool"))
            .or_default()
    }
}

/// Decodes the text that a filter publishes in numbered gauges, eight bytes per gauge.
fn decode_rejection_reason(filter: &str, stats: &[Stat]) -> String {
    let suffix = format!(".{filter}.toolgate_rejection");
    let chunks = BTreeMap::from_iter(stats.iter().filter_map(|stat| match stat {
        Stat::Number { name, value } if name.ends_with(&suffix) => Some((name, value)),
        _ => None,
    }));
    let bytes: Vec<u8> = chunks.values().flat_map(|value| value.to_be_bytes()).collect();
    String::from_utf8_lossy(&bytes).replace(char::is_control, "")
}

/// Returns a cluster's name and status. Returns `None` for the xDS cluster, and for a mesh cluster
/// that this proxy has never connected to.
fn summarize_cluster(cluster: Cluster) -> Option<(String, BackendStatus)> {
    let hosts = &cluster.host_statuses;
    let sum_stat = |name: &str| -> u64 {
        let stats = hosts.iter().flat_map(|host| &host.stats).filter(|stat| stat.name == name);
        stats.filter_map(|stat| stat.value.as_ref()?.parse::<u64>().ok()).sum()
    };
    let is_unused_mesh_cluster = cluster.name.contains('|') && sum_stat("cx_total") == 0;
    if cluster.name == "toolgate_xds" || is_unused_mesh_cluster {
        return None;
    }
    let backend = BackendStatus {
        hosts: hosts.len(),
        healthy: hosts.iter().filter(|host| is_healthy(host)).count(),
        succeeded: sum_stat("rq_success"),
        failed: sum_stat("rq_error"),
        connect_failures: sum_stat("cx_connect_fail"),
    };
    Some((cluster.name, backend))
}

fn is_healthy(host: &Host) -> bool {
    let health = &host.health_status;
    !health.failed_active_health_check
        && !health.failed_outlier_check
        && matches!(health.eds_health_status.as_deref(), None | Some("HEALTHY"))
}
