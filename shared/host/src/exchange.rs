//! Runs the chain for one request and its response, and carries out the chain's steps.
//!
//! This part is the same in every layout. How a body is read while its headers are held is not, so
//! the filter that owns an [`Exchange`] does that.

mod request;
mod response;

use crate::abi::Abi;
use crate::host::EnvoyHost;
use crate::load::FilterConfig;
use crate::metrics::record_metric;
use crate::scheduler::{Job, Scheduler, WeakTask};
use proxy_wasm::types::Action;
use serde::{Deserialize, Serialize};
use std::rc::Rc;
use toolgate_config::filter_state;
use toolgate_protocol::{Framing, Headers, HttpResponse, ResponseStart};
use toolgate_stage::{Actions, AuditFields, Chain, Context};

/// One request and its response, in one filter.
pub struct Exchange<A> {
    context_id: u32,
    /// The filter that owns this exchange.
    task: WeakTask,
    config: Rc<FilterConfig>,
    scheduler: Rc<Scheduler<A>>,
    chain: Chain,
    host: EnvoyHost<A>,
    actions: Actions,
    /// The length of the audit record when it was last written to filter state.
    published_audit_bytes: usize,
    request: RequestState,
    response: ResponseState,
    is_done: bool,
}

enum RequestState {
    /// The request is not for an MCP endpoint.
    Ignored,
    /// The chain waits for the body.
    Uploading,
    /// The request is held until an async event or a deferred callback.
    Waiting,
    /// The call has been passed to the next toolgate filter.
    Forwarded,
    /// The backend's request has replaced the client's.
    Dispatched {
        /// Empty once the body has been written.
        unsent_body: Vec<u8>,
    },
    /// This filter or Envoy has sent a local response.
    Answered,
}

enum ResponseState {
    /// The response passes unmodified.
    Ignored,
    /// The chain waits for the headers.
    Expected,
    Held(HeldResponse),
    /// The body that arrives is discarded.
    Replacing {
        /// Takes the place of the next chunk.
        unsent_body: Vec<u8>,
    },
    /// Each chunk of the body goes through the chain.
    Reading(ResponseReader),
}

/// A backend's response whose headers are paused, and which the chain has not yet seen.
pub struct HeldResponse {
    pub headers: Headers,
    /// The client's status depends on the body. If this is false, the headers wait only until it is
    /// known that there is a body to write to, because trailers may follow them directly.
    pub needs_body: bool,
}

struct ResponseReader {
    /// The start of an incomplete frame, if the body is frames from another toolgate filter.
    frame_buffer: Option<Vec<u8>>,
    /// Known if the body has a `content-length`.
    remaining_bytes: Option<usize>,
    /// The body is one message, and only trailers may mark its end.
    may_end_in_trailers: bool,
}

/// What a toolgate filter tells the previous one about a response, in filter state.
#[derive(Serialize, Deserialize)]
struct ResponseMetadata {
    start: ResponseStart,
    /// The framing of the HTTP body that follows.
    framing: Framing,
}

impl ResponseMetadata {
    /// The metadata of a local response, whose body is short and not empty.
    fn for_local_response(start: ResponseStart) -> Self {
        ResponseMetadata { start, framing: Framing::Length(1) }
    }
}

/// Builds a response that is not an MCP message.
pub fn build_text_response(status: &str, text: &str) -> HttpResponse {
    HttpResponse { headers: Headers::from_iter([(":status", status)]), body: text.into() }
}

impl<A: Abi> Exchange<A> {
    pub fn new(
        context_id: u32,
        task: WeakTask,
        config: &Rc<FilterConfig>,
        scheduler: &Rc<Scheduler<A>>,
    ) -> Self {
        Exchange {
            context_id,
            task,
            config: config.clone(),
            scheduler: scheduler.clone(),
            chain: Chain::new(config.factories.clone()),
            host: EnvoyHost::new(),
            actions: Actions {
                audit: AuditFields::new(config.is_audit_enabled),
                ..Actions::default()
            },
            published_audit_bytes: 0,
            request: RequestState::Ignored,
            response: ResponseState::Ignored,
            is_done: false,
        }
    }

    pub fn config(&self) -> &FilterConfig {
        &self.config
    }

    pub fn is_done(&self) -> bool {
        self.is_done
    }

    /// Makes this stream the effective context. Returns false if the stream has ended.
    pub fn enter_context(&self) -> bool {
        !self.is_done && A::set_effective_context(self.context_id)
    }

    /// Requests one call of the owner's `on_deferred_callback`.
    pub fn defer_callback(&self) {
        self.scheduler.post_job(&self.task, Job::Defer);
    }

    /// Handles the end of the stream.
    pub fn on_done(&mut self) {
        if !self.is_done {
            self.end_upload();
            self.run_chain(Chain::on_done);
            self.is_done = true;
        }
    }

    /// Ends the stream after a failure of the adapter, so that nothing unexamined continues.
    pub fn abort(&mut self) -> Action {
        // A 503 invites a retry, which could run the call twice.
        let response = if is_call_dispatched::<A>() {
            build_text_response(
                "502",
                "toolgate: the call may have run, but its response was lost\n",
            )
        } else {
            build_text_response("503", "toolgate: the request could not be completed\n")
        };
        self.send_local_response(&response)
    }

    fn continue_or_abort(&mut self, is_accepted_by_host: bool) -> Action {
        if is_accepted_by_host { Action::Continue } else { self.abort() }
    }

    /// Answers the client. The response passes this filter's own callbacks unmodified.
    fn send_local_response(&mut self, response: &HttpResponse) -> Action {
        self.end_upload();
        self.request = RequestState::Answered;
        self.response = ResponseState::Ignored;
        A::send_local_response(response);
        Action::Pause
    }

    /// Stops the timeouts of the request's body, if the chain waits for it.
    fn end_upload(&mut self) {
        if matches!(self.request, RequestState::Uploading) {
            self.scheduler.unwatch_upload(self.context_id);
            self.request = RequestState::Waiting;
        }
    }

    /// Calls the chain, and then executes the actions that its stages have queued.
    fn run_chain<R>(&mut self, call: impl FnOnce(&mut Chain, &mut Context) -> R) -> R {
        let result =
            call(&mut self.chain, &mut Context { host: &self.host, actions: &mut self.actions });
        self.execute_actions();
        result
    }

    fn execute_actions(&mut self) {
        for (metric, value) in self.actions.measurements.drain(..) {
            record_metric::<A>(&metric, value);
        }
        if !self.is_done {
            for (key, value) in self.actions.span.drain(..) {
                A::set_property(key, value.as_bytes());
            }
            let audit = self.actions.audit.as_bytes();
            if audit.len() > self.published_audit_bytes {
                A::set_property(self.config.module.audit_key(), audit);
                self.published_audit_bytes = audit.len();
            }
        }
        for callout in self.actions.callouts.drain(..) {
            self.scheduler.post_job(&self.task, Job::SendCallout(callout));
        }
        if let Some(delay_ms) = self.actions.timer_ms.take() {
            self.scheduler.start_timer(&self.task, delay_ms);
        }
    }
}

/// Whether any toolgate filter of this stream has given Envoy's router a request for a backend.
fn is_call_dispatched<A: Abi>() -> bool {
    A::get_property(filter_state::DISPATCH).is_some()
}
