//! The host calls of a module that runs in Envoy.
//!
//! Calls that concern a stream are made directly. The SDK's wrappers for them panic when the host
//! refuses, as it does once a stream has been reset, and they copy every header name and value.
#![allow(unsafe_code, reason = "calls across the wasm ABI")]

use super::Abi;
use proxy_wasm::hostcalls;
use proxy_wasm::types::{BufferType, MapType, MetricType, StreamType};
use std::time::{Duration, UNIX_EPOCH};
use toolgate_protocol::{Headers, HttpResponse};
use toolgate_stage::{HttpCallout, MetricKind};

const OK: u32 = 0;
/// An offset past the end of any buffer.
const END_OF_BUFFER: usize = i32::MAX as usize;
/// The `%RESPONSE_CODE_DETAILS%` of a local response.
const RESPONSE_DETAILS: &str = "toolgate";
const NO_GRPC_STATUS: i32 = -1;

#[link(wasm_import_module = "env")]
#[allow(clashing_extern_declarations, reason = "a status may be one that the SDK's enum lacks")]
unsafe extern "C" {
    fn proxy_get_header_map_pairs(map: MapType, data: *mut *mut u8, size: *mut usize) -> u32;
    fn proxy_set_header_map_pairs(map: MapType, data: *const u8, size: usize) -> u32;
    fn proxy_get_buffer_bytes(
        buffer: BufferType,
        start: usize,
        max_size: usize,
        data: *mut *mut u8,
        size: *mut usize,
    ) -> u32;
    fn proxy_set_buffer_bytes(
        buffer: BufferType,
        start: usize,
        replaced_size: usize,
        data: *const u8,
        size: usize,
    ) -> u32;
    fn proxy_get_property(
        path: *const u8,
        path_size: usize,
        data: *mut *mut u8,
        size: *mut usize,
    ) -> u32;
    fn proxy_set_property(path: *const u8, path_size: usize, data: *const u8, size: usize) -> u32;
    fn proxy_continue_stream(stream: StreamType) -> u32;
    fn proxy_send_local_response(
        status: u32,
        details: *const u8,
        details_size: usize,
        body: *const u8,
        body_size: usize,
        headers: *const u8,
        headers_size: usize,
        grpc_status: i32,
    ) -> u32;
}

#[link(wasm_import_module = "wasi_snapshot_preview1")]
unsafe extern "C" {
    fn random_get(data: *mut u8, size: usize) -> u32;
    fn environ_sizes_get(count: *mut usize, size: *mut usize) -> u32;
    fn environ_get(pointers: *mut *mut u8, data: *mut u8) -> u32;
}

/// The real host. It links only into a wasm module.
pub struct EnvoyAbi;

impl Abi for EnvoyAbi {
    fn set_effective_context(context_id: u32) -> bool {
        hostcalls::set_effective_context(context_id).is_ok()
    }

    fn get_headers(map: MapType) -> Headers {
        // SAFETY: both pointers are to live variables.
        let encoded =
            receive_bytes(|data, size| unsafe { proxy_get_header_map_pairs(map, data, size) });
        Headers::decode(encoded.unwrap_or_default())
    }

    fn set_headers(map: MapType, headers: &Headers) -> bool {
        let encoded = headers.encode();
        // SAFETY: the host only reads the slice.
        unsafe { proxy_set_header_map_pairs(map, encoded.as_ptr(), encoded.len()) == OK }
    }

    fn get_buffer(buffer: BufferType, byte_count: usize) -> Vec<u8> {
        if byte_count == 0 {
            return Vec::new();
        }
        // SAFETY: both pointers are to live variables.
        receive_bytes(|data, size| unsafe {
            proxy_get_buffer_bytes(buffer, 0, byte_count, data, size)
        })
        .unwrap_or_default()
    }

    fn set_buffer(buffer: BufferType, bytes: &[u8]) -> bool {
        splice_buffer(buffer, 0, END_OF_BUFFER, bytes)
    }

    fn append_to_buffer(buffer: BufferType, bytes: &[u8]) -> bool {
        splice_buffer(buffer, END_OF_BUFFER, 0, bytes)
    }

    fn get_property(path: &str) -> Option<Vec<u8>> {
        // SAFETY: the host only reads the path, and the other pointers are to live variables.
        receive_bytes(|data, size| unsafe {
            proxy_get_property(path.as_ptr(), path.len(), data, size)
        })
    }

    fn set_property(key: &str, value: &[u8]) -> bool {
        // SAFETY: the host only reads the slices.
        unsafe { proxy_set_property(key.as_ptr(), key.len(), value.as_ptr(), value.len()) == OK }
    }

    fn resume_stream(stream: StreamType) {
        // SAFETY: no memory is passed.
        unsafe { proxy_continue_stream(stream) };
    }

    fn send_local_response(response: &HttpResponse) {
        let mut headers = Headers::new();
        for (name, value) in response.headers.iter().filter(|(name, _)| *name != b":status") {
            headers.push_bytes(name, value);
        }
        let encoded_headers = headers.encode();
        // SAFETY: the host only reads the slices.
        unsafe {
            proxy_send_local_response(
                response.headers.status().into(),
                RESPONSE_DETAILS.as_ptr(),
                RESPONSE_DETAILS.len(),
                response.body.as_ptr(),
                response.body.len(),
                encoded_headers.as_ptr(),
                encoded_headers.len(),
                NO_GRPC_STATUS,
            )
        };
    }

    fn dispatch_callout(callout: &HttpCallout) -> Option<u32> {
        let decode = |bytes| std::str::from_utf8(bytes).ok();
        let headers = callout
            .headers
            .iter()
            .filter_map(|(name, value)| decode(name).zip(decode(value)))
            .collect();
        let body = Some(callout.body.as_slice()).filter(|body| !body.is_empty());
        let timeout = Duration::from_millis(callout.timeout_ms);
        hostcalls::dispatch_http_call(&callout.cluster, headers, body, Vec::new(), timeout).ok()
    }

    fn set_tick_period(period_ms: u64) {
        let _ = hostcalls::set_tick_period(Duration::from_millis(period_ms));
    }

    fn register_queue(name: &str) -> Option<u32> {
        hostcalls::register_shared_queue(name).ok()
    }

    fn enqueue_signal(queue_id: u32) {
        let _ = hostcalls::enqueue_shared_queue(queue_id, None);
    }

    fn dequeue_signal(queue_id: u32) {
        let _ = hostcalls::dequeue_shared_queue(queue_id);
    }

    fn finish_shutdown() {
        let _ = hostcalls::done();
    }

    fn get_shared_data(key: &str) -> Option<(Vec<u8>, u32)> {
        let (value, version) = hostcalls::get_shared_data(key).ok()?;
        Some((value.unwrap_or_default(), version?))
    }

    fn set_shared_data(key: &str, value: &[u8], version: Option<u32>) -> bool {
        hostcalls::set_shared_data(key, Some(value), version).is_ok()
    }

    fn define_metric(kind: MetricKind, name: &str) -> Option<u32> {
        let metric_type = match kind {
            MetricKind::Counter => MetricType::Counter,
            MetricKind::Gauge => MetricType::Gauge,
            MetricKind::Histogram => MetricType::Histogram,
        };
        hostcalls::define_metric(metric_type, name).ok()
    }

    fn record_metric(metric_id: u32, value: u64) {
        let _ = hostcalls::record_metric(metric_id, value);
    }

    fn now_ms() -> u64 {
        let elapsed =
            hostcalls::get_current_time().ok().and_then(|now| now.duration_since(UNIX_EPOCH).ok());
        elapsed.map_or(0, |elapsed| elapsed.as_secs() * 1000 + u64::from(elapsed.subsec_millis()))
    }

    /// Envoy's source is BoringSSL, which cannot fail.
    fn fill_random(bytes: &mut [u8]) {
        // SAFETY: the host writes no more than the slice's length.
        unsafe { random_get(bytes.as_mut_ptr(), bytes.len()) };
    }

    /// `std::env` is empty on this target.
    fn get_environment() -> Vec<u8> {
        let mut entry_count = 0;
        let mut byte_count = 0;
        // SAFETY: both pointers are to live integers.
        unsafe { environ_sizes_get(&mut entry_count, &mut byte_count) };
        let mut pointers = vec![std::ptr::null_mut(); entry_count];
        let mut entries = vec![0; byte_count];
        // SAFETY: the buffers have the sizes that the host just asked for.
        unsafe { environ_get(pointers.as_mut_ptr(), entries.as_mut_ptr()) };
        entries
    }
}

/// Makes a host call that returns bytes through a pointer and a size, and takes ownership of them.
fn receive_bytes(call: impl FnOnce(&mut *mut u8, &mut usize) -> u32) -> Option<Vec<u8>> {
    let mut data = std::ptr::null_mut();
    let mut size = 0;
    if call(&mut data, &mut size) != OK {
        return None;
    }
    if data.is_null() {
        return Some(Vec::new());
    }
    // SAFETY: the host got exactly `size` bytes from this module's allocator, and filled them.
    Some(unsafe { Vec::from_raw_parts(data, size, size) })
}

fn splice_buffer(buffer: BufferType, start: usize, replaced_size: usize, bytes: &[u8]) -> bool {
    // SAFETY: the host only reads the slice.
    unsafe {
        proxy_set_buffer_bytes(buffer, start, replaced_size, bytes.as_ptr(), bytes.len()) == OK
    }
}

/// The source of `getrandom`, which libraries use to seed hash tables.
#[unsafe(no_mangle)]
unsafe extern "Rust" fn __getrandom_v03_custom(
    data: *mut u8,
    size: usize,
) -> Result<(), getrandom::Error> {
    // SAFETY: the caller passes a buffer of that size.
    if unsafe { random_get(data, size) } == OK { Ok(()) } else { Err(getrandom::Error::UNEXPECTED) }
}
