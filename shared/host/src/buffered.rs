//! The filter of the `split` and `fused` layouts, for which Envoy buffers the body.
//!
//! It needs `allow_on_headers_stop_iteration`. With that setting a filter that has paused the
//! headers still gets the body callbacks, and `Continue` from any of them releases the headers.

use crate::abi::Abi;
use crate::exchange::{Exchange, HeldResponse};
use crate::filter::HttpFilter;
use crate::load::FilterConfig;
use crate::scheduler::{Scheduler, Task};
use proxy_wasm::types::{Action, BufferType, StreamType};
use std::cell::RefCell;
use std::rc::{Rc, Weak};
use toolgate_stage::{AsyncEvent, BodyError, Overflow, Step};

/// One stream of a filter that holds the headers itself.
pub struct BufferedFilter<A> {
    exchange: Exchange<A>,
    max_request_bytes: usize,
    /// The size of the request's body in Envoy's buffer.
    buffered_request_bytes: usize,
    /// The size of a held response's body in Envoy's buffer.
    buffered_response_bytes: usize,
}

impl<A: Abi> BufferedFilter<A> {
    pub fn new(
        context_id: u32,
        config: &Rc<FilterConfig>,
        scheduler: &Rc<Scheduler<A>>,
    ) -> Rc<RefCell<Self>> {
        Rc::new_cyclic(|this: &Weak<RefCell<Self>>| {
            RefCell::new(BufferedFilter {
                exchange: Exchange::new(context_id, this.clone(), config, scheduler),
                max_request_bytes: 0,
                buffered_request_bytes: 0,
                buffered_response_bytes: 0,
            })
        })
    }

    fn read_request_body(&self) -> Vec<u8> {
        A::get_buffer(BufferType::HttpRequestBody, self.buffered_request_bytes)
    }

    fn finish_upload(&mut self, body: Result<Vec<u8>, BodyError>) -> Action {
        let step = self.exchange.finish_upload(body);
        self.apply_step_to_body(step)
    }

    /// Carries out `step` while Envoy's buffer has the client's body, which a dispatch replaces.
    fn apply_step_to_body(&mut self, step: Step) -> Action {
        self.exchange.apply_step(step);
        self.exchange.forward_request_body()
    }

    fn complete_held_response(&mut self) -> Action {
        let body = A::get_buffer(BufferType::HttpResponseBody, self.buffered_response_bytes);
        self.exchange.complete_held_response(body)
    }
}

impl<A: Abi> HttpFilter for BufferedFilter<A> {
    fn on_request_headers(&mut self, is_last: bool) -> Action {
        let step = self.exchange.start_request(is_last);
        if let Step::ReadBody { limit } = step {
            self.max_request_bytes = limit;
        }
        self.exchange.apply_step(step)
    }

    fn on_request_body(&mut self, byte_count: usize, is_last: bool) -> Action {
        if !self.exchange.is_uploading() {
            return self.exchange.forward_request_body();
        }
        self.buffered_request_bytes = byte_count;
        if byte_count > self.max_request_bytes {
            self.finish_upload(Err(BodyError::Overflow(Overflow::Limit)))
        } else if is_last {
            self.finish_upload(Ok(self.read_request_body()))
        } else {
            self.exchange.record_upload_progress();
            Action::Pause
        }
    }

    fn on_request_trailers(&mut self) -> Action {
        if self.exchange.is_uploading() {
            self.finish_upload(Ok(self.read_request_body()));
        }
        self.exchange.forward_request_trailers()
    }

    fn on_response_headers(&mut self, is_last: bool) -> Action {
        if self.exchange.is_uploading() {
            // Envoy's own response, such as a 413, has the reason.
            self.exchange.abandon_upload();
        }
        self.exchange.on_response_headers(is_last)
    }

    fn on_response_body(&mut self, byte_count: usize, is_last: bool) -> Action {
        if let Some(held) = self.exchange.held_response() {
            if held.needs_body {
                self.buffered_response_bytes = byte_count;
                let length = held.headers.content_length().unwrap_or(usize::MAX);
                let is_enough = is_last || byte_count >= length.min(HeldResponse::MAX_BODY_BYTES);
                return if is_enough { self.complete_held_response() } else { Action::Pause };
            }
            if self.exchange.start_held_response(true) == Action::Pause {
                return Action::Pause;
            }
        }
        let action = self.exchange.on_response_body(byte_count, is_last);
        // A trailers callback can write only to a body that Envoy has buffered.
        if self.exchange.may_end_in_trailers() { Action::Pause } else { action }
    }

    fn on_response_trailers(&mut self) -> Action {
        if let Some(held) = self.exchange.held_response() {
            if held.needs_body {
                return self.complete_held_response();
            }
            if self.exchange.start_held_response(false) == Action::Pause {
                return Action::Pause;
            }
        }
        self.exchange.on_response_trailers(self.exchange.may_end_in_trailers())
    }

    fn on_done(&mut self) {
        self.exchange.on_done();
    }
}

impl<A: Abi> Task for BufferedFilter<A> {
    fn on_async_event(&mut self, event: AsyncEvent) {
        if let Some(step) = self.exchange.deliver_async_event(event)
            && self.apply_step_to_body(step) == Action::Continue
        {
            A::resume_stream(StreamType::HttpRequest);
        }
    }

    fn on_upload_timeout(&mut self) {
        // In `split` the request continues, because the policy filter must release the error.
        if self.exchange.is_uploading()
            && self.exchange.enter_context()
            && self.finish_upload(Err(BodyError::Timeout)) == Action::Continue
        {
            A::resume_stream(StreamType::HttpRequest);
        }
    }
}
