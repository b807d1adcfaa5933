//! One trait for each role of a stage. Each lists its methods in calling order.

use crate::actions::Actions;
use crate::buffer::Overflow;
use crate::host::Host;
use std::ops::ControlFlow;
use toolgate_protocol::{
    AuthorizedCall, BackendContent, BodyFormat, Call, Completion, Content, Headers, HttpResponse,
    Outcome, ResponseEvent, ResponseStart, ServerMessage,
};

/// What a stage can read and request while it handles an event.
pub struct Context<'a> {
    /// The proxy.
    pub host: &'a dyn Host,
    /// Side effects, which the host adapter carries out after the event.
    pub actions: &'a mut Actions,
}

/// The stage that translates between the client's HTTP and a [`Call`].
pub trait Frontend {
    /// Handles the request's headers, which [`Host::request_headers`] returns.
    fn on_request_headers(&mut self, has_body: bool, cx: &mut Context) -> FrontendStep;

    /// Handles the body that [`FrontendStep::ReadBody`] asked for.
    fn on_request_body(&mut self, body: Result<Vec<u8>, BodyError>, cx: &mut Context) -> Box<Call>;

    /// Builds the whole response. It is called in place of `on_response_start`.
    fn on_completion(&mut self, completion: Completion, cx: &mut Context) -> HttpResponse;

    /// Builds the headers of a response whose events will follow.
    fn on_response_start(&mut self, format: BodyFormat) -> Headers;

    /// Returns the chunks of the body that stand for `event`.
    fn on_response_event(&mut self, event: ResponseEvent, cx: &mut Context) -> Vec<Vec<u8>>;

    /// Handles the end of the HTTP stream, for any cause. It may be called more than once.
    fn on_done(&mut self, cx: &mut Context);
}

/// What a [`Frontend`] decides from the request's headers.
pub enum FrontendStep {
    /// Send this response, which needs no authorization.
    Respond(HttpResponse),
    /// Read the body.
    ReadBody {
        /// The largest size of the body, in bytes.
        limit: usize,
    },
    /// Pass this call on without reading the body.
    Forward(Box<Call>),
}

/// Why a request's body was not read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BodyError {
    /// The body does not fit in memory.
    Overflow(Overflow),
    /// The client sent the body too slowly.
    Timeout,
}

impl BodyError {
    /// A body fails with [`BodyError::Timeout`] if none of it arrives for this long.
    pub const IDLE_TIMEOUT_MS: u64 = 15_000;
    /// A body fails with [`BodyError::Timeout`] if it is incomplete after this long.
    pub const TOTAL_TIMEOUT_MS: u64 = 120_000;
}

/// The stage that authorizes a [`Call`] and filters what its backend answers.
pub trait Interceptor {
    /// Continues with the authorized call, or breaks with an outcome that needs no backend.
    fn on_call(
        &mut self,
        call: Box<Call>,
        cx: &mut Context,
    ) -> ControlFlow<Outcome, Box<AuthorizedCall>>;

    /// Whether the call has used quota or an approval, which `on_not_sent` would give back.
    fn is_refundable(&self) -> bool;

    /// Handles a call that failed before its backend received it.
    fn on_not_sent(&mut self, cx: &mut Context);

    /// Whether the two methods below must see the backend's content.
    fn requires_content(&self) -> bool;

    /// Filters a backend's notification or request. `None` drops it.
    fn on_server_message(
        &mut self,
        message: BackendContent<ServerMessage>,
    ) -> Option<BackendContent<ServerMessage>>;

    /// Filters a backend's final answer.
    fn on_content(&mut self, content: BackendContent<Content>, cx: &mut Context) -> Outcome;

    /// Handles the end of the HTTP stream, for any cause. It may be called more than once.
    fn on_done(&mut self, cx: &mut Context);
}

/// The stage that translates between an [`AuthorizedCall`] and a backend's HTTP.
pub trait Backend {
    /// Starts the call.
    fn on_call(&mut self, call: Box<AuthorizedCall>, cx: &mut Context) -> BackendStep;

    /// Handles a callout's response or a timer, at any time after `on_call`.
    fn on_async_event(&mut self, event: AsyncEvent, cx: &mut Context) -> BackendStep;

    /// Whether the client's HTTP status depends on the body of a response with these headers. The
    /// host adapter then buffers that body before it sends any headers.
    fn needs_body_for_status(&self, headers: &Headers) -> bool;

    /// Handles the headers of the response to [`BackendStep::Dispatch`].
    fn on_response_headers(
        &mut self,
        headers: &Headers,
        has_body: bool,
        cx: &mut Context,
    ) -> ResponseStart;

    /// Handles one chunk of the body, after [`ResponseStart::Events`].
    fn on_response_body(&mut self, chunk: Vec<u8>, cx: &mut Context) -> Vec<ResponseEvent>;

    /// Handles the end of a body that has not yet produced a [`ResponseEvent::Complete`].
    fn on_response_end(&mut self, cx: &mut Context) -> Completion;

    /// Handles the end of the HTTP stream, and is called again after each later async event.
    fn on_done(&mut self, cx: &mut Context);
}

/// What a [`Backend`] does next with a call.
pub enum BackendStep {
    /// End the request.
    Complete(Completion),
    /// Send this request through Envoy's router, in place of the client's.
    Dispatch(Dispatch),
    /// Wait for an [`AsyncEvent`].
    Wait,
}

/// A request for Envoy's router.
#[derive(Debug)]
pub struct Dispatch {
    /// Every header of the request, including those that select the cluster.
    pub headers: Headers,
    /// The body, which may be empty.
    pub body: Vec<u8>,
}

/// An event that a stage asked for through [`Actions`].
pub enum AsyncEvent {
    /// A callout has ended.
    CalloutResponse {
        /// The id that the stage gave the callout.
        callout_id: usize,
        /// `None` if the callout got no response.
        response: Option<HttpResponse>,
    },
    /// The timer has fired.
    Timer,
}
