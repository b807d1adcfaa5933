//! The callbacks that Envoy makes for one HTTP stream.

use proxy_wasm::types::Action;

/// One filter's view of one HTTP stream. No method has a default: the SDK's defaults return
/// `Continue`, which would forward a request that has not been examined.
///
/// `is_last` means that the message ends with this callback. A message with trailers has no such
/// callback. `byte_count` includes the data that Envoy buffered after earlier callbacks paused.
pub trait HttpFilter {
    fn on_request_headers(&mut self, is_last: bool) -> Action;
    fn on_request_body(&mut self, byte_count: usize, is_last: bool) -> Action;
    fn on_request_trailers(&mut self) -> Action;
    fn on_response_headers(&mut self, is_last: bool) -> Action;
    fn on_response_body(&mut self, byte_count: usize, is_last: bool) -> Action;
    fn on_response_trailers(&mut self) -> Action;
    /// The stream has ended, for any cause. This may be called more than once.
    fn on_done(&mut self);
}
