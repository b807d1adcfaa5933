//! The metrics of a profile and of a tool, and their constant audit fields.

use std::cell::RefCell;
use std::rc::Rc;
use toolgate_protocol::OutcomeLabel;
use toolgate_stage::{AuditFields, Metric, MetricKind};
use toolgate_validate::Tool;

const AUDITED_DIGEST_LENGTH: usize = 12;

pub struct ProfileMetrics {
    pub audit_fields: AuditFields,
    /// By method and outcome.
    requests: Counters<(&'static str, OutcomeLabel)>,
}

pub struct ToolMetrics {
    pub audit_fields: AuditFields,
    pub duration: Rc<Metric>,
    calls: Counters<OutcomeLabel>,
}

/// Counters that are created on first use.
struct Counters<Key>(RefCell<Vec<(Key, Rc<Metric>)>>);

impl<Key: PartialEq> Counters<Key> {
    fn get_or_create(&self, key: Key, name: &str, labels: &[(&str, &str)]) -> Rc<Metric> {
        let mut counters = self.0.borrow_mut();
        if let Some((_, counter)) = counters.iter().find(|(known, _)| *known == key) {
            return counter.clone();
        }
        let counter = Metric::new(MetricKind::Counter, name, labels);
        counters.push((key, counter.clone()));
        counter
    }
}

impl ProfileMetrics {
    pub fn new(profile_name: &str, config_digest: &str) -> ProfileMetrics {
        let mut audit_fields = AuditFields::new(true);
        audit_fields.add_string("profile", profile_name);
        audit_fields
            .add_optional_string("configDigest", config_digest.get(..AUDITED_DIGEST_LENGTH));
        ProfileMetrics { audit_fields, requests: Counters(RefCell::default()) }
    }

    pub fn get_request_counter(
        &self,
        profile_name: &str,
        method: &'static str,
        outcome: OutcomeLabel,
    ) -> Rc<Metric> {
        let labels = [("profile", profile_name), ("method", method), ("outcome", outcome.as_str())];
        self.requests.get_or_create((method, outcome), "requests_total", &labels)
    }
}

impl ToolMetrics {
    pub fn new(profile_name: &str, tool: &Tool) -> ToolMetrics {
        let mut audit_fields = AuditFields::new(true);
        audit_fields.add_string("tool", &tool.name).add_string("endpoint", &tool.endpoint);
        audit_fields.add_optional_string("endpointId", tool.endpoint_id.as_deref());
        let labels = [("profile", profile_name), ("tool", &tool.name)];
        ToolMetrics {
            audit_fields,
            duration: Metric::new(MetricKind::Histogram, "call_duration_ms", &labels),
            calls: Counters(RefCell::default()),
        }
    }

    pub fn get_call_counter(
        &self,
        profile_name: &str,
        tool_name: &str,
        outcome: OutcomeLabel,
    ) -> Rc<Metric> {
        let labels =
            [("profile", profile_name), ("tool", tool_name), ("outcome", outcome.as_str())];
        self.calls.get_or_create(outcome, "calls_total", &labels)
    }
}
