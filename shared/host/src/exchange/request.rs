//! The request phase. Until the chain has decided, every callback pauses.

use super::{Exchange, RequestState, ResponseMetadata, ResponseState, build_text_response};
use crate::abi::Abi;
use proxy_wasm::types::{Action, BufferType, MapType};
use toolgate_config::filter_state;
use toolgate_protocol::{Headers, wire};
use toolgate_stage::{AsyncEvent, BodyError, Chain, Dispatch, Host, Response, Step};

impl<A: Abi> Exchange<A> {
    pub fn request_headers(&self) -> &Headers {
        self.host.request_headers()
    }

    /// Whether the chain waits for the request's body.
    pub fn is_uploading(&self) -> bool {
        matches!(self.request, RequestState::Uploading)
    }

    /// Whether the request is complete and held, with neither a dispatch nor a response.
    pub fn is_waiting(&self) -> bool {
        matches!(self.request, RequestState::Waiting)
    }

    /// Gives the chain the client's headers, or the previous filter's message.
    pub fn start_request(&mut self, is_last: bool) -> Step {
        if self.config.module.is_first_in_chain() {
            return self.run_chain(|chain, cx| chain.on_request_headers(!is_last, cx));
        }
        match A::get_property(filter_state::CALL) {
            Some(handoff) => {
                self.run_chain(|chain, cx| chain.on_handoff(wire::decode(&handoff), cx))
            }
            None => Step::Ignore,
        }
    }

    /// Restarts the idle timeout of the request's body.
    pub fn record_upload_progress(&self) {
        self.scheduler.record_upload_progress(self.context_id);
    }

    /// Gives the chain the request's body, or the failure to read it.
    pub fn finish_upload(&mut self, body: Result<Vec<u8>, BodyError>) -> Step {
        self.end_upload();
        self.run_chain(|chain, cx| chain.on_request_body(body, cx))
    }

    /// Gives up on a request that Envoy has answered, and lets that response pass.
    pub fn abandon_upload(&mut self) {
        self.end_upload();
        self.request = RequestState::Answered;
        self.response = ResponseState::Ignored;
    }

    /// Gives the chain an async event. Returns the next step if the request waits for one.
    pub fn deliver_async_event(&mut self, event: AsyncEvent) -> Option<Step> {
        let is_live = self.enter_context();
        let step = self.run_chain(|chain, cx| chain.on_async_event(event, cx));
        if !is_live {
            self.run_chain(Chain::on_done);
            return None;
        }
        match (&self.request, step) {
            (RequestState::Waiting, step) => Some(step),
            // The call was cancelled while the backend was working on it.
            (RequestState::Dispatched { .. }, Step::Respond(response)) => {
                self.respond(response);
                None
            }
            _ => None,
        }
    }

    /// Carries out `step`, and returns the action of a filter that holds the headers itself.
    pub fn apply_step(&mut self, step: Step) -> Action {
        self.response = ResponseState::Expected;
        match step {
            Step::Ignore => {
                self.request = RequestState::Ignored;
                self.response = ResponseState::Ignored;
                Action::Continue
            }
            Step::ReadBody { .. } => {
                self.request = RequestState::Uploading;
                self.scheduler.watch_upload(self.context_id, self.task.clone());
                Action::Pause
            }
            Step::Wait => {
                self.request = RequestState::Waiting;
                Action::Pause
            }
            Step::Forward(handoff) => {
                A::set_property(filter_state::CALL, &wire::encode(&handoff));
                self.request = RequestState::Forwarded;
                Action::Continue
            }
            Step::Dispatch(dispatch) => self.dispatch_request(dispatch),
            Step::Respond(response) => self.respond(response),
        }
    }

    /// Handles request data that the chain does not wait for. After a dispatch, the backend's body
    /// replaces it.
    pub fn forward_request_body(&mut self) -> Action {
        match self.request {
            RequestState::Ignored | RequestState::Forwarded => Action::Continue,
            RequestState::Dispatched { .. } => {
                let is_written =
                    A::set_buffer(BufferType::HttpRequestBody, &self.take_dispatched_body());
                self.continue_or_abort(is_written)
            }
            RequestState::Uploading | RequestState::Waiting | RequestState::Answered => {
                Action::Pause
            }
        }
    }

    /// Handles the client's trailers, which no backend may see.
    pub fn forward_request_trailers(&self) -> Action {
        let action = match self.request {
            RequestState::Ignored => return Action::Continue,
            RequestState::Forwarded | RequestState::Dispatched { .. } => Action::Continue,
            RequestState::Uploading | RequestState::Waiting | RequestState::Answered => {
                Action::Pause
            }
        };
        A::set_headers(MapType::HttpRequestTrailers, &Headers::default());
        action
    }

    /// Returns the body of the backend's request once, and then an empty one.
    pub fn take_dispatched_body(&mut self) -> Vec<u8> {
        match &mut self.request {
            RequestState::Dispatched { unsent_body } => std::mem::take(unsent_body),
            _ => Vec::new(),
        }
    }

    fn dispatch_request(&mut self, Dispatch { headers, body }: Dispatch) -> Action {
        if !A::set_property(filter_state::DISPATCH, filter_state::DISPATCH_VALUE.as_bytes())
            || !A::set_headers(MapType::HttpRequestHeaders, &headers)
        {
            return self.abort();
        }
        self.request = RequestState::Dispatched { unsent_body: body };
        Action::Continue
    }

    fn respond(&mut self, response: Response) -> Action {
        match response {
            Response::Complete(response) => self.send_local_response(&response),
            // The mcp filter replaces this response with the one that the metadata describes.
            Response::Handoff(start) => {
                let metadata = ResponseMetadata::for_local_response(start);
                A::set_property(filter_state::RESPONSE, &wire::encode(&metadata));
                self.send_local_response(&build_text_response(
                    "503",
                    "toolgate: the mcp filter is missing\n",
                ))
            }
            Response::Headers(_) => self.abort(),
        }
    }
}
