//! Every call that the adapter makes to its host.

mod envoy;

pub use envoy::EnvoyAbi;

use proxy_wasm::types::{BufferType, MapType, StreamType};
use toolgate_protocol::{Headers, HttpResponse};
use toolgate_stage::{HttpCallout, MetricKind};

/// The proxy-wasm host calls. An implementation is a type with no state, so calls are static.
///
/// A call applies to the *effective context*: the one whose callback is running, unless
/// [`Abi::set_effective_context`] has selected another. A `bool` result is whether the host accepted
/// the call.
pub trait Abi: 'static {
    /// Selects the context for later calls of this callback. Fails if it has been deleted.
    fn set_effective_context(context_id: u32) -> bool;

    /// Returns a header map, or an empty one if it is unavailable.
    fn get_headers(map: MapType) -> Headers;

    /// Replaces a header map. Fails once the filter has let those headers continue.
    fn set_headers(map: MapType, headers: &Headers) -> bool;

    /// Returns the first `byte_count` bytes of a buffer, or none if it is unavailable.
    fn get_buffer(buffer: BufferType, byte_count: usize) -> Vec<u8>;

    /// Replaces a buffer's content. Fails outside a body callback, unless Envoy has buffered data.
    fn set_buffer(buffer: BufferType, bytes: &[u8]) -> bool;

    /// Appends to a buffer. Fails where [`Abi::set_buffer`] does.
    fn append_to_buffer(buffer: BufferType, bytes: &[u8]) -> bool;

    /// Returns an attribute or a filter state. Zero bytes separate the segments of `path`.
    fn get_property(path: &str) -> Option<Vec<u8>>;

    /// Writes the filter state `wasm.<key>`.
    fn set_property(key: &str, value: &[u8]) -> bool;

    /// Continues a paused request or response, after the current callback has returned.
    fn resume_stream(stream: StreamType);

    /// Answers the client, after the current callback has returned. If the client already has the
    /// headers of a response, Envoy resets the stream instead.
    fn send_local_response(response: &HttpResponse);

    /// Starts a callout, and returns the token that its callback will have.
    fn dispatch_callout(callout: &HttpCallout) -> Option<u32>;

    /// Sets the interval of the root context's tick. Zero stops it.
    fn set_tick_period(period_ms: u64);

    /// Creates a shared queue, or takes over the one with that name, and returns its id.
    fn register_queue(name: &str) -> Option<u32>;

    /// Adds an empty item to a queue. The root context that registered it then gets one callback.
    fn enqueue_signal(queue_id: u32);

    /// Removes one item from a queue.
    fn dequeue_signal(queue_id: u32);

    /// Lets Envoy delete a root context that has postponed its shutdown.
    fn finish_shutdown();

    /// Returns a value that all workers share, with its version.
    fn get_shared_data(key: &str) -> Option<(Vec<u8>, u32)>;

    /// Writes a shared value. With a `version`, fails if the stored value has another.
    fn set_shared_data(key: &str, value: &[u8], version: Option<u32>) -> bool;

    /// Defines a metric, and returns its id.
    fn define_metric(kind: MetricKind, name: &str) -> Option<u32>;

    /// Adds to a counter, sets a gauge, or adds a sample to a histogram.
    fn record_metric(metric_id: u32, value: u64);

    /// The Unix time in milliseconds.
    fn now_ms() -> u64;

    /// Fills `bytes` from a cryptographically secure source.
    fn fill_random(bytes: &mut [u8]);

    /// Returns the VM's environment, as `NAME=value` entries that each end in a zero byte.
    fn get_environment() -> Vec<u8>;
}
