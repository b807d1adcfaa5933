//! The side effects that a stage requests. The host adapter carries them out after each event.

use std::cell::Cell;
use std::rc::Rc;
use toolgate_json::write_quoted;
use toolgate_protocol::Headers;

/// The side effects that stages have requested and the host adapter has not yet carried out.
#[derive(Default)]
pub struct Actions {
    /// HTTP callouts to send.
    pub callouts: Vec<HttpCallout>,
    /// Deliver [`AsyncEvent::Timer`](crate::AsyncEvent::Timer) after about this many milliseconds.
    pub timer_ms: Option<u64>,
    /// Metrics to update, each with its value.
    pub measurements: Vec<(Rc<Metric>, u64)>,
    /// This filter's part of the audit record.
    pub audit: AuditFields,
    /// Filter state for Envoy's tracer to read, by name.
    pub span: Vec<(&'static str, String)>,
    /// Each decision's topic and description, for `toolgate explain`. `None` in a proxy.
    pub explanation: Option<Vec<(&'static str, String)>>,
}

impl Actions {
    /// Adds a line to the explanation. `describe` runs only if an explanation is being collected.
    pub fn explain(&mut self, topic: &'static str, describe: impl FnOnce() -> String) {
        if let Some(lines) = &mut self.explanation {
            lines.push((topic, describe()));
        }
    }

    /// Adds 1 to a counter.
    pub fn increment_counter(&mut self, counter: &Rc<Metric>) {
        self.measurements.push((counter.clone(), 1));
    }
}

/// An HTTP request that goes straight to a cluster, outside Envoy's router.
#[derive(Debug)]
pub struct HttpCallout {
    /// Returned with the response. `None` means that the response is discarded.
    pub callout_id: Option<usize>,
    /// The Envoy cluster.
    pub cluster: String,
    /// The headers, including `:method`, `:path` and `:authority`.
    pub headers: Headers,
    /// The body, which may be empty.
    pub body: Vec<u8>,
    /// How long to wait for the complete response.
    pub timeout_ms: u64,
}

/// The type of a metric.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MetricKind {
    /// A value is added to it.
    Counter,
    /// A value replaces it.
    Gauge,
    /// A value is one sample.
    Histogram,
}

/// One time series.
#[derive(Debug)]
pub struct Metric {
    /// The type.
    pub kind: MetricKind,
    /// The name, with the labels encoded in it.
    pub name: String,
    /// The host's handle, once the metric is defined.
    pub id: Cell<Option<u32>>,
}

impl Metric {
    /// Encodes `labels` into the name in the form that Istio's proxies extract. Their values must
    /// come from the config and never from a client, or the number of metrics is unbounded.
    pub fn new(kind: MetricKind, name: &str, labels: &[(&str, &str)]) -> Rc<Metric> {
        let labels = labels.iter().flat_map(|(label, value)| [*label, "=.=", *value, ";.;"]);
        Rc::new(Metric {
            kind,
            name: labels.chain(["toolgate_", name]).collect(),
            id: Cell::new(None),
        })
    }
}

/// Members of the audit record. The default value is disabled, and ignores what is added.
#[derive(Debug, Default)]
pub struct AuditFields {
    is_enabled: bool,
    json: Vec<u8>,
}

impl AuditFields {
    /// An empty record, which ignores what is added unless `is_enabled`.
    pub fn new(is_enabled: bool) -> AuditFields {
        AuditFields { is_enabled, json: Vec::new() }
    }

    /// Whether added members are kept.
    pub fn is_enabled(&self) -> bool {
        self.is_enabled
    }

    /// The members as JSON text, with a comma after each.
    pub fn as_bytes(&self) -> &[u8] {
        &self.json
    }

    /// Adds a string member.
    pub fn add_string(&mut self, key: &'static str, value: &str) -> &mut Self {
        self.add_member(key, |output| write_quoted(value, output))
    }

    /// Adds a string member if there is a `value`.
    pub fn add_optional_string(&mut self, key: &'static str, value: Option<&str>) -> &mut Self {
        match value {
            Some(value) => self.add_string(key, value),
            None => self,
        }
    }

    /// Adds a member whose value is already JSON.
    pub fn add_json(&mut self, key: &'static str, json: &str) -> &mut Self {
        self.add_member(key, |output| output.extend_from_slice(json.as_bytes()))
    }

    /// Adds the members of `other`, which were serialized once at load.
    pub fn extend_from(&mut self, other: &AuditFields) -> &mut Self {
        if self.is_enabled {
            self.json.extend_from_slice(&other.json);
        }
        self
    }

    fn add_member(&mut self, key: &str, write_value: impl FnOnce(&mut Vec<u8>)) -> &mut Self {
        if self.is_enabled {
            self.json.push(b'"');
            self.json.extend_from_slice(key.as_bytes());
            self.json.extend(*b"\":");
            write_value(&mut self.json);
            self.json.push(b',');
        }
        self
    }
}
