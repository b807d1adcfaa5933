//! Connects the callbacks of the `proxy-wasm` SDK to a [`Root`] and its filters.

use crate::abi::EnvoyAbi;
use crate::module::Module;
use crate::root::{Root, StreamFilter};
use proxy_wasm::traits::{Context, HttpContext, RootContext};
use proxy_wasm::types::{Action, ContextType, LogLevel};
use std::cell::Cell;

thread_local! {
    /// The SDK's constructor of a root context cannot capture a variable.
    static MODULE: Cell<Option<&'static Module>> = const { Cell::new(None) };
}

/// Makes `module` the plugin that this VM runs.
pub fn register_module(module: &'static Module) {
    MODULE.set(Some(module));
    proxy_wasm::set_log_level(LogLevel::Trace);
    proxy_wasm::set_root_context(|context_id| Box::new(SdkRoot(Root::new(context_id))));
}

struct SdkRoot(Root<EnvoyAbi>);

impl Context for SdkRoot {
    fn on_done(&mut self) -> bool {
        self.0.start_shutdown()
    }

    fn on_http_call_response(
        &mut self,
        token: u32,
        header_count: usize,
        byte_count: usize,
        _: usize,
    ) {
        self.0.on_callout_response(token, header_count > 0, byte_count);
    }
}

impl RootContext for SdkRoot {
    fn on_configure(&mut self, byte_count: usize) -> bool {
        MODULE.get().is_some_and(|module| self.0.configure(module, byte_count))
    }

    fn on_queue_ready(&mut self, _: u32) {
        self.0.on_signal();
    }

    fn on_tick(&mut self) {
        self.0.on_tick();
    }

    fn get_type(&self) -> Option<ContextType> {
        Some(ContextType::HttpContext)
    }

    fn create_http_context(&self, context_id: u32) -> Option<Box<dyn HttpContext>> {
        Some(Box::new(SdkStream(self.0.create_filter(context_id))))
    }
}

struct SdkStream(StreamFilter<EnvoyAbi>);

impl Context for SdkStream {
    fn on_done(&mut self) -> bool {
        self.0.run_callback(|filter| filter.on_done());
        true
    }
}

impl HttpContext for SdkStream {
    fn on_http_request_headers(&mut self, _: usize, is_last: bool) -> Action {
        self.0.run_callback(|filter| filter.on_request_headers(is_last))
    }

    fn on_http_request_body(&mut self, byte_count: usize, is_last: bool) -> Action {
        self.0.run_callback(|filter| filter.on_request_body(byte_count, is_last))
    }

    fn on_http_request_trailers(&mut self, _: usize) -> Action {
        self.0.run_callback(|filter| filter.on_request_trailers())
    }

    fn on_http_response_headers(&mut self, _: usize, is_last: bool) -> Action {
        self.0.run_callback(|filter| filter.on_response_headers(is_last))
    }

    fn on_http_response_body(&mut self, byte_count: usize, is_last: bool) -> Action {
        self.0.run_callback(|filter| filter.on_response_body(byte_count, is_last))
    }

    fn on_http_response_trailers(&mut self, _: usize) -> Action {
        self.0.run_callback(|filter| filter.on_response_trailers())
    }

    fn on_log(&mut self) {
        self.0.run_callback(|filter| filter.on_done());
    }
}
