//! Records metrics. Each is defined once in a VM, however often the config changes.

use crate::abi::Abi;
use std::cell::RefCell;
use std::collections::BTreeMap;
use toolgate_stage::Metric;

thread_local! {
    static METRIC_IDS: RefCell<BTreeMap<String, u32>> = const { RefCell::new(BTreeMap::new()) };
}

/// Adds `value` to a counter, sets a gauge to it, or adds it to a histogram.
pub fn record_metric<A: Abi>(metric: &Metric, value: u64) {
    if let Some(id) = metric.id.get().or_else(|| define_metric::<A>(metric)) {
        A::record_metric(id, value);
    }
}

fn define_metric<A: Abi>(metric: &Metric) -> Option<u32> {
    let known_id = METRIC_IDS.with_borrow(|ids| ids.get(&metric.name).copied());
    let id = known_id.or_else(|| A::define_metric(metric.kind, &metric.name))?;
    METRIC_IDS.with_borrow_mut(|ids| ids.insert(metric.name.clone(), id));
    metric.id.set(Some(id));
    Some(id)
}
