//! Publishes why the last config was rejected, for `toolgate status`.
//!
//! A filter can put only numbers on the admin port, and Envoy never frees a metric's name. So the
//! reason is encoded in the values of a fixed set of gauges, eight bytes in each.

use crate::abi::Abi;
use crate::metrics::record_metric;
use std::cell::Cell;
use toolgate_stage::{Metric, MetricKind};

const GAUGE_COUNT: usize = 64;

/// Publishes the current time, and as much of `reason` as fits in the gauges.
pub fn publish_rejection<A: Abi>(filter_name: &str, reason: &str) {
    let mut bytes = reason.bytes();
    for index in 0..GAUGE_COUNT {
        let value = u64::from_be_bytes(std::array::from_fn(|_| bytes.next().unwrap_or(0)));
        // Envoy keeps a name that starts with a digit out of Prometheus.
        let name = format!("{index:02}.{filter_name}.toolgate_rejection");
        record_metric::<A>(&Metric { kind: MetricKind::Gauge, name, id: Cell::new(None) }, value);
    }
    let labels = [("filter", filter_name)];
    let timestamp = Metric::new(MetricKind::Gauge, "config_rejected_timestamp_seconds", &labels);
    record_metric::<A>(&timestamp, A::now_ms() / 1000);
}
