//! Runs the stages of one filter. A request goes from the frontend to the backend stage, and its
//! response goes back. Where a stage is in another filter, the message for it is returned to the
//! host adapter instead.

use crate::buffer::{BoundedBuffer, Direction};
use crate::factory::{FrontendSelection, StageFactories};
use crate::roles::{
    AsyncEvent, Backend, BackendStep, BodyError, Context, Dispatch, Frontend, FrontendStep,
    Interceptor,
};
use std::ops::ControlFlow;
use std::rc::Rc;
use toolgate_protocol::{
    BodyFormat, Completion, Delivery, Failure, Handoff, Headers, HttpResponse, Outcome,
    PendingPayload, ResponseEvent, ResponseStart, RpcError,
};

/// The stages of one filter, for one request.
///
/// The calling order:
///
/// 1. A filter with a frontend gets `on_request_headers` and, if it asks, `on_request_body`. Any
///    other filter gets `on_handoff`.
/// 2. `on_async_event` follows each callout and timer, at any later time.
/// 3. If `reads_response`, a filter with a backend stage gets `on_backend_response`, or
///    `on_buffered_backend_response` if `needs_body_for_status`. Any other gets `on_response_start`.
/// 4. While `reads_body`, each piece of the body goes to `on_body_event`.
/// 5. `on_done` follows the end of the HTTP stream, and again each later async event.
pub struct Chain {
    factories: Rc<StageFactories>,
    frontend: Option<Box<dyn Frontend>>,
    /// Present once it has authorized the call.
    interceptor: Option<Box<dyn Interceptor>>,
    backend: Option<Box<dyn Backend>>,
    body_reader: Option<BodyReader>,
}

/// What turns the HTTP body of a response into events.
enum BodyReader {
    Backend,
    Payload(Box<PendingPayload>, BoundedBuffer),
    /// The next filter sends events.
    NextFilter,
}

/// What the host adapter does next with a request.
pub enum Step {
    /// Let the request pass: it is not for an MCP endpoint.
    Ignore,
    /// Read the body.
    ReadBody {
        /// The largest size of the body, in bytes.
        limit: usize,
    },
    /// Pass this message to the next filter.
    Forward(Handoff),
    /// Answer the request. No body from a backend follows.
    Respond(Response),
    /// Send this request through Envoy's router, in place of the client's.
    Dispatch(Dispatch),
    /// Wait for an async event.
    Wait,
}

/// The start of a response, as it leaves a filter.
#[derive(Debug)]
pub enum Response {
    /// The whole response for the client.
    Complete(HttpResponse),
    /// The headers for the client. The body follows as [`BodyEvent::Bytes`].
    Headers(Headers),
    /// A message for the previous filter.
    Handoff(ResponseStart),
}

/// A piece of a response's body, as it enters or leaves a filter.
#[derive(Debug)]
pub enum BodyEvent {
    /// Bytes from a backend, or for the client.
    Bytes(Vec<u8>),
    /// An event from the next filter, or for the previous one.
    Message(ResponseEvent),
    /// The end of the body.
    End,
}

impl Chain {
    /// A chain for one request. Each stage is created when the request reaches it.
    pub fn new(factories: Rc<StageFactories>) -> Chain {
        Chain { factories, frontend: None, interceptor: None, backend: None, body_reader: None }
    }

    /// Handles the client's headers.
    pub fn on_request_headers(&mut self, has_body: bool, cx: &mut Context) -> Step {
        let frontend =
            match self.factories.frontend.as_ref().map(|factory| factory.create_stage(cx.host)) {
                Some(FrontendSelection::Stage(frontend)) => self.frontend.insert(frontend),
                Some(FrontendSelection::Ambiguous(response)) => {
                    return Step::Respond(Response::Complete(response));
                }
                Some(FrontendSelection::NotMcp) | None => return Step::Ignore,
            };
        match frontend.on_request_headers(has_body, cx) {
            FrontendStep::Respond(response) => Step::Respond(Response::Complete(response)),
            FrontendStep::ReadBody { limit } => Step::ReadBody { limit },
            FrontendStep::Forward(call) => self.forward(Handoff::Parsed(call), cx),
        }
    }

    /// Handles the client's body, or the failure to read it.
    pub fn on_request_body(&mut self, body: Result<Vec<u8>, BodyError>, cx: &mut Context) -> Step {
        let Some(frontend) = &mut self.frontend else { return Step::Ignore };
        let call = frontend.on_request_body(body, cx);
        self.forward(Handoff::Parsed(call), cx)
    }

    /// Handles the previous filter's message. `None` stands for one that could not be decoded.
    pub fn on_handoff(&mut self, handoff: Option<Handoff>, cx: &mut Context) -> Step {
        let error = match handoff {
            Some(handoff) if self.has_stage_for(&handoff) => return self.forward(handoff, cx),
            Some(_) => RpcError::filter_missing(),
            None => RpcError::config_mismatch(),
        };
        self.complete_request(Completion::not_sent(error), cx)
    }

    /// Handles a callout's response or a timer.
    pub fn on_async_event(&mut self, event: AsyncEvent, cx: &mut Context) -> Step {
        let Some(backend) = &mut self.backend else { return Step::Wait };
        let step = backend.on_async_event(event, cx);
        self.apply_backend_step(step, cx)
    }

    /// Whether any stage must see the start of the response.
    pub fn reads_response(&self) -> bool {
        self.frontend.is_some()
            || self.backend.is_some()
            || self
                .interceptor
                .as_ref()
                .is_some_and(|stage| stage.requires_content() || stage.is_refundable())
    }

    /// Whether a backend's response with these headers must be buffered before it is handled.
    pub fn needs_body_for_status(&self, headers: &Headers) -> bool {
        self.backend.as_ref().is_some_and(|backend| backend.needs_body_for_status(headers))
    }

    /// Handles the headers of the backend's response.
    pub fn on_backend_response(
        &mut self,
        headers: &Headers,
        has_body: bool,
        cx: &mut Context,
    ) -> Response {
        let start = self.start_backend_response(headers, has_body, cx);
        self.on_response_start(start, cx)
    }

    /// Handles a backend's response together with its body, which may be truncated.
    pub fn on_buffered_backend_response(
        &mut self,
        headers: &Headers,
        body: Vec<u8>,
        cx: &mut Context,
    ) -> Response {
        let mut start = self.start_backend_response(headers, !body.is_empty(), cx);
        for input in [BodyEvent::Bytes(body), BodyEvent::End] {
            if let Some(ResponseEvent::Complete(completion)) = self.read_events(input, cx).pop() {
                start = ResponseStart::Complete(completion);
            }
        }
        self.on_response_start(start, cx)
    }

    /// Handles the next filter's first message about the response.
    pub fn on_response_start(&mut self, start: ResponseStart, cx: &mut Context) -> Response {
        let needs_events = self.frontend.is_some() || self.get_content_interceptor().is_some();
        let format = match start {
            ResponseStart::Complete(completion) => {
                let completion = self.intercept_completion(completion, cx);
                return match &mut self.frontend {
                    Some(frontend) => Response::Complete(frontend.on_completion(completion, cx)),
                    None => Response::Handoff(ResponseStart::Complete(completion)),
                };
            }
            _ if !needs_events => return Response::Handoff(start),
            ResponseStart::Passthrough(pending) => {
                let buffer = BoundedBuffer::new(pending.limit, Direction::Response);
                self.body_reader = Some(BodyReader::Payload(Box::new(pending), buffer));
                BodyFormat::Json
            }
            ResponseStart::Events(format) => {
                self.body_reader.get_or_insert(BodyReader::NextFilter);
                format
            }
        };
        match &mut self.frontend {
            Some(frontend) => Response::Headers(frontend.on_response_start(format)),
            None => Response::Handoff(ResponseStart::Events(format)),
        }
    }

    /// Whether the response's body must go to [`Chain::on_body_event`].
    pub fn reads_body(&self) -> bool {
        self.body_reader.is_some()
    }

    /// Returns what replaces `input` in the body. The last output of a body is [`BodyEvent::End`].
    pub fn on_body_event(&mut self, input: BodyEvent, cx: &mut Context) -> Vec<BodyEvent> {
        let mut output = Vec::new();
        for event in self.read_events(input, cx) {
            let is_last = matches!(event, ResponseEvent::Complete(_));
            let Some(event) = self.intercept_event(event, cx) else { continue };
            match &mut self.frontend {
                Some(frontend) => output.extend(
                    frontend.on_response_event(event, cx).into_iter().map(BodyEvent::Bytes),
                ),
                None => output.push(BodyEvent::Message(event)),
            }
            if is_last {
                output.push(BodyEvent::End);
            }
        }
        output
    }

    /// Handles the end of the HTTP stream.
    pub fn on_done(&mut self, cx: &mut Context) {
        if let Some(frontend) = &mut self.frontend {
            frontend.on_done(cx);
        }
        if let Some(interceptor) = &mut self.interceptor {
            interceptor.on_done(cx);
        }
        if let Some(backend) = &mut self.backend {
            backend.on_done(cx);
        }
    }

    fn has_stage_for(&self, handoff: &Handoff) -> bool {
        match handoff {
            Handoff::Parsed(_) => self.factories.interceptor.is_some(),
            Handoff::Authorized(_) => self.factories.backend.is_some(),
        }
    }

    /// Gives `handoff` to its stage, or returns it if that stage is in another filter.
    fn forward(&mut self, handoff: Handoff, cx: &mut Context) -> Step {
        match (handoff, &self.factories.interceptor, &self.factories.backend) {
            (Handoff::Parsed(call), Some(factory), _) => {
                let Some(mut interceptor) = factory.create_stage(&call.profile) else {
                    return self
                        .complete_request(Completion::not_sent(RpcError::config_mismatch()), cx);
                };
                match interceptor.on_call(call, cx) {
                    ControlFlow::Break(outcome) => {
                        self.complete_request(Completion::not_sent(outcome), cx)
                    }
                    ControlFlow::Continue(call) => {
                        self.interceptor = Some(interceptor);
                        self.forward(Handoff::Authorized(call), cx)
                    }
                }
            }
            (Handoff::Authorized(call), _, Some(factory)) => {
                let step = match factory.create_stage(&call.profile) {
                    Some(backend) => self.backend.insert(backend).on_call(call, cx),
                    None => {
                        BackendStep::Complete(Completion::not_sent(RpcError::config_mismatch()))
                    }
                };
                self.apply_backend_step(step, cx)
            }
            (handoff, ..) => Step::Forward(handoff),
        }
    }

    fn apply_backend_step(&mut self, step: BackendStep, cx: &mut Context) -> Step {
        match step {
            BackendStep::Complete(completion) => self.complete_request(completion, cx),
            BackendStep::Dispatch(dispatch) => Step::Dispatch(dispatch),
            BackendStep::Wait => Step::Wait,
        }
    }

    fn complete_request(&mut self, completion: Completion, cx: &mut Context) -> Step {
        self.body_reader = None;
        Step::Respond(self.on_response_start(ResponseStart::Complete(completion), cx))
    }

    fn start_backend_response(
        &mut self,
        headers: &Headers,
        has_body: bool,
        cx: &mut Context,
    ) -> ResponseStart {
        let Some(backend) = &mut self.backend else {
            return ResponseStart::Complete(Completion::new(
                RpcError::filter_missing(),
                Delivery::Unconfirmed,
            ));
        };
        let start = backend.on_response_headers(headers, has_body, cx);
        if matches!(start, ResponseStart::Events(_)) {
            self.body_reader = Some(BodyReader::Backend);
        }
        start
    }

    /// Feeds `input` to the body reader. After a [`ResponseEvent::Complete`], there is no reader.
    fn read_events(&mut self, input: BodyEvent, cx: &mut Context) -> Vec<ResponseEvent> {
        let complete = |outcome: Outcome, delivery| {
            vec![ResponseEvent::Complete(Completion { outcome, delivery })]
        };
        let Some(mut reader) = self.body_reader.take() else { return Vec::new() };
        let events = match (&mut reader, input, &mut self.backend) {
            (BodyReader::Backend, BodyEvent::Bytes(chunk), Some(backend)) => {
                backend.on_response_body(chunk, cx)
            }
            (BodyReader::Backend, _, Some(backend)) => {
                vec![ResponseEvent::Complete(backend.on_response_end(cx))]
            }
            (BodyReader::Payload(_, buffer), BodyEvent::Bytes(chunk), _) => {
                match buffer.push(chunk) {
                    Ok(()) => Vec::new(),
                    Err(overflow) => {
                        complete(overflow.into_outcome(buffer.limit()), Delivery::Executed)
                    }
                }
            }
            (BodyReader::NextFilter, BodyEvent::Message(event), _) => vec![event],
            _ => {
                return match reader {
                    BodyReader::Payload(pending, mut buffer) => {
                        complete(pending.into_outcome(buffer.take()), Delivery::Executed)
                    }
                    _ => complete(Failure::no_result().into(), Delivery::Unconfirmed),
                };
            }
        };
        if !matches!(events.last(), Some(ResponseEvent::Complete(_))) {
            self.body_reader = Some(reader);
        }
        events
    }

    fn get_content_interceptor(&mut self) -> Option<&mut Box<dyn Interceptor>> {
        self.interceptor.as_mut().filter(|stage| stage.requires_content())
    }

    fn intercept_event(&mut self, event: ResponseEvent, cx: &mut Context) -> Option<ResponseEvent> {
        match (event, self.get_content_interceptor()) {
            (ResponseEvent::ServerMessage(message), Some(interceptor)) => {
                interceptor.on_server_message(message).map(ResponseEvent::ServerMessage)
            }
            (ResponseEvent::Complete(completion), _) => {
                Some(ResponseEvent::Complete(self.intercept_completion(completion, cx)))
            }
            (event, _) => Some(event),
        }
    }

    fn intercept_completion(&mut self, completion: Completion, cx: &mut Context) -> Completion {
        let Some(interceptor) = &mut self.interceptor else { return completion };
        let Completion { outcome, delivery } = completion;
        let outcome = match outcome {
            Outcome::Content(content) if interceptor.requires_content() => {
                interceptor.on_content(content, cx)
            }
            Outcome::Error(_) | Outcome::Failure(_) if delivery == Delivery::NotSent => {
                interceptor.on_not_sent(cx);
                outcome
            }
            other => other,
        };
        Completion { outcome, delivery }
    }
}
