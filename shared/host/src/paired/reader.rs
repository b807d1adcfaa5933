//! The first filter of a pair, which runs the stages.

use super::drained_body::DrainedBody;
use super::registry::{ReaderLink, StreamKey, register_stream, take_stream};
use super::reserved_header::reject_reserved_header;
use crate::abi::Abi;
use crate::exchange::{Exchange, HeldResponse};
use crate::filter::HttpFilter;
use crate::load::FilterConfig;
use crate::scheduler::{Scheduler, Task};
use proxy_wasm::types::{Action, StreamType};
use std::cell::RefCell;
use std::rc::{Rc, Weak};
use toolgate_protocol::RpcError;
use toolgate_stage::{AsyncEvent, BodyError, Direction, Dispatch, Overflow, Step};

/// Reads a request's body while its holder pauses the headers.
pub struct Reader<A> {
    exchange: Exchange<A>,
    this: Weak<RefCell<Self>>,
    holder: HolderState,
    /// Present while the chain waits for the request's body.
    request_body: Option<DrainedBody>,
    /// The backend's request, until the deferred callback gives it to the holder.
    pending_dispatch: Option<Dispatch>,
    /// Present while the response's headers are held.
    buffered_response: Option<BufferedResponse>,
    /// The body of a released response, which the next body callback gives to the chain.
    released_response_body: Option<Vec<u8>>,
}

enum HolderState {
    /// The request's headers have not been passed to a holder.
    Unused,
    /// They have continued, and no holder has paused them yet.
    Expected(StreamKey),
    Attached {
        context_id: u32,
    },
}

/// The body of a held response, which the holder drains.
struct BufferedResponse {
    body: DrainedBody,
    /// Set when the body has ended or overflowed, and the deferred callback has been requested.
    result: Option<Result<(), Overflow>>,
}

impl<A: Abi> Reader<A> {
    pub fn new(
        context_id: u32,
        config: &Rc<FilterConfig>,
        scheduler: &Rc<Scheduler<A>>,
    ) -> Rc<RefCell<Self>> {
        Rc::new_cyclic(|this: &Weak<RefCell<Self>>| {
            RefCell::new(Reader {
                exchange: Exchange::new(context_id, this.clone(), config, scheduler),
                this: this.clone(),
                holder: HolderState::Unused,
                request_body: None,
                pending_dispatch: None,
                buffered_response: None,
                released_response_body: None,
            })
        })
    }

    /// Carries out `step`. Once the holder has the headers, the end of the request must reach it
    /// too, so a step that holds the request returns `Continue`.
    fn apply_step(&mut self, step: Step) -> Action {
        let has_holder = matches!(self.holder, HolderState::Attached { .. });
        match step {
            Step::ReadBody { limit } => {
                if let Some(this) = self.this.upgrade() {
                    self.holder = HolderState::Expected(register_stream::<A>(this));
                }
                self.request_body = Some(DrainedBody::new(limit, Direction::Request));
                self.exchange.apply_step(step);
                Action::Continue
            }
            Step::Wait if has_holder => {
                self.exchange.apply_step(step);
                Action::Continue
            }
            // Resuming the holder from inside this filter's callback would lose the body.
            Step::Dispatch(dispatch) if has_holder => {
                self.pending_dispatch = Some(dispatch);
                self.exchange.apply_step(Step::Wait);
                self.exchange.defer_callback();
                Action::Continue
            }
            Step::Dispatch(_) => self.exchange.abort(),
            step => self.exchange.apply_step(step),
        }
    }

    /// Gives the chain the drained body, or the error that ended the upload.
    fn finish_upload(&mut self, result: Result<(), BodyError>) -> Action {
        let body = self.request_body.take().map(DrainedBody::into_bytes).unwrap_or_default();
        let step = self.exchange.finish_upload(result.map(|()| body));
        self.apply_step(step)
    }

    fn release_request(&mut self, dispatch: Dispatch) {
        if let HolderState::Attached { context_id } = self.holder
            && self.exchange.is_waiting()
            && !self.exchange.is_done()
            && A::set_effective_context(context_id)
            && self.exchange.apply_step(Step::Dispatch(dispatch)) == Action::Continue
        {
            A::resume_stream(StreamType::HttpRequest);
        }
    }

    fn finish_buffering_response(&mut self, result: Result<(), Overflow>) {
        if let Some(buffered) = &mut self.buffered_response
            && buffered.result.is_none()
        {
            buffered.result = Some(result);
            self.exchange.defer_callback();
        }
    }

    fn release_response(&mut self, BufferedResponse { body, result }: BufferedResponse) {
        let Some(held) = self.exchange.held_response() else { return };
        if !self.exchange.enter_context() {
            return;
        }
        // A body over its limit is passed on truncated, and the stages report its size.
        if result == Some(Err(Overflow::Memory)) {
            self.exchange.fail_held_response(RpcError::gateway_busy());
        } else if held.needs_body {
            self.exchange.complete_held_response(body.into_bytes());
        } else if self.exchange.start_held_response(body.has_placeholder()) == Action::Continue {
            self.released_response_body = Some(body.into_bytes());
            A::resume_stream(StreamType::HttpResponse);
        }
    }
}

impl<A: Abi> HttpFilter for Reader<A> {
    fn on_request_headers(&mut self, is_last: bool) -> Action {
        if reject_reserved_header::<A>(self.exchange.request_headers()) {
            return Action::Pause;
        }
        let step = self.exchange.start_request(is_last);
        self.apply_step(step)
    }

    fn on_request_body(&mut self, byte_count: usize, is_last: bool) -> Action {
        let Some(body) = &mut self.request_body else {
            return self.exchange.forward_request_body();
        };
        match body.drain_chunk::<A>(byte_count) {
            Err(overflow) => self.finish_upload(Err(BodyError::Overflow(overflow))),
            Ok(()) if is_last => self.finish_upload(Ok(())),
            Ok(()) => {
                self.exchange.record_upload_progress();
                Action::Continue
            }
        }
    }

    fn on_request_trailers(&mut self) -> Action {
        let action = self.exchange.forward_request_trailers();
        if self.request_body.is_some() { self.finish_upload(Ok(())) } else { action }
    }

    fn on_response_headers(&mut self, is_last: bool) -> Action {
        // A response ends an unfinished upload. That happens if the holder is missing.
        self.request_body = None;
        let action = self.exchange.on_response_headers(is_last);
        if let Some(held) = self.exchange.held_response() {
            let limit = if held.needs_body {
                HeldResponse::MAX_BODY_BYTES
            } else {
                self.exchange.config().max_response_bytes
            };
            // One extra byte shows the stages that the body is too large.
            let body = DrainedBody::new(limit + 1, Direction::Response);
            self.buffered_response = Some(BufferedResponse { body, result: None });
        }
        action
    }

    fn on_response_body(&mut self, byte_count: usize, is_last: bool) -> Action {
        match self.released_response_body.take() {
            Some(body) if self.exchange.is_reading_response() => {
                self.exchange.process_response_chunk(body, true)
            }
            _ => self.exchange.on_response_body(byte_count, is_last),
        }
    }

    fn on_response_trailers(&mut self) -> Action {
        self.exchange.on_response_trailers(false)
    }

    fn on_done(&mut self) {
        if let HolderState::Expected(key) = std::mem::replace(&mut self.holder, HolderState::Unused)
        {
            take_stream(key);
        }
        self.exchange.on_done();
    }
}

impl<A: Abi> Task for Reader<A> {
    fn on_async_event(&mut self, event: AsyncEvent) {
        if let Some(step) = self.exchange.deliver_async_event(event)
            && self.pending_dispatch.is_none()
        {
            self.apply_step(step);
        }
    }

    fn on_upload_timeout(&mut self) {
        if self.exchange.is_uploading() && self.exchange.enter_context() {
            self.finish_upload(Err(BodyError::Timeout));
        }
    }

    fn on_deferred_callback(&mut self) {
        if let Some(dispatch) = self.pending_dispatch.take() {
            self.release_request(dispatch);
        } else if let Some(buffered) = self.buffered_response.take() {
            self.release_response(buffered);
        }
    }
}

impl<A: Abi> ReaderLink for Reader<A> {
    fn attach_holder(&mut self, context_id: u32) {
        self.holder = HolderState::Attached { context_id };
    }

    fn take_dispatched_body(&mut self) -> Vec<u8> {
        self.exchange.take_dispatched_body()
    }

    fn on_holder_response_body(&mut self, byte_count: usize, is_last: bool) {
        let Some(buffered) = &mut self.buffered_response else { return };
        let result = buffered.body.drain_chunk::<A>(byte_count);
        if is_last || result.is_err() {
            self.finish_buffering_response(result);
        }
    }

    fn on_holder_response_trailers(&mut self) {
        self.finish_buffering_response(Ok(()));
    }
}
