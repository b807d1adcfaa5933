//! The response phase.
//!
//! Headers normally continue at once, and each chunk is moved into the VM, so Envoy buffers nothing
//! and its buffer limit does not apply. A backend that fails mid-body therefore resets the client's
//! stream.

use super::{
    Exchange, HeldResponse, RequestState, ResponseMetadata, ResponseReader, ResponseState,
    is_call_dispatched,
};
use crate::abi::Abi;
use proxy_wasm::types::{Action, BufferType, MapType};
use toolgate_config::filter_state;
use toolgate_protocol::{
    BodyFormat, Completion, Delivery, Framing, Headers, HttpResponse, ResponseStart, RpcError, wire,
};
use toolgate_stage::{BodyEvent, Response};

const BODY: BufferType = BufferType::HttpResponseBody;
/// A replaced body up to this size is read and discarded, which keeps the backend's connection
/// open. A larger one is cut off.
const MAX_DISCARDED_BYTES: usize = 16 << 10;

impl HeldResponse {
    /// How much of the body is buffered, if the client's status depends on it.
    pub const MAX_BODY_BYTES: usize = 16 << 10;
}

impl<A: Abi> Exchange<A> {
    /// Handles the response's headers. Afterwards, [`Exchange::held_response`] may be `Some`.
    pub fn on_response_headers(&mut self, is_last: bool) -> Action {
        let state = std::mem::replace(&mut self.response, ResponseState::Ignored);
        if !matches!(state, ResponseState::Expected) || !self.chain.reads_response() {
            return Action::Continue;
        }
        if !matches!(self.request, RequestState::Dispatched { .. }) {
            return self.start_relayed_response(is_last);
        }
        let headers = A::get_headers(MapType::HttpResponseHeaders);
        let framing = headers.framing();
        if is_last || framing == Framing::Length(0) {
            return self.start_backend_response(&headers, false, is_last);
        }
        let needs_body = self.chain.needs_body_for_status(&headers);
        let may_end_in_trailers =
            framing == Framing::EndOfStream && !headers.has_media_type(Headers::EVENT_STREAM);
        if needs_body || may_end_in_trailers {
            self.response = ResponseState::Held(HeldResponse { headers, needs_body });
            return Action::Pause;
        }
        self.start_backend_response(&headers, true, false)
    }

    pub fn held_response(&self) -> Option<&HeldResponse> {
        match &self.response {
            ResponseState::Held(held) => Some(held),
            _ => None,
        }
    }

    /// Gives the chain a held response whose status does not depend on its body.
    pub fn start_held_response(&mut self, has_body: bool) -> Action {
        let Some(headers) = self.take_held_headers() else { return Action::Pause };
        self.start_backend_response(&headers, has_body, !has_body)
    }

    /// Gives the chain a held response together with its body, which may be truncated.
    pub fn complete_held_response(&mut self, body: Vec<u8>) -> Action {
        let Some(headers) = self.take_held_headers() else { return Action::Pause };
        let response =
            self.run_chain(|chain, cx| chain.on_buffered_backend_response(&headers, body, cx));
        self.write_response_start(response, headers.framing(), true)
    }

    /// Ends the call with `error`, because the body of its held response cannot be read.
    pub fn fail_held_response(&mut self, error: RpcError) -> Action {
        let Some(headers) = self.take_held_headers() else { return Action::Pause };
        let is_success = (200..300).contains(&headers.status());
        let delivery = if is_success { Delivery::Executed } else { Delivery::Unconfirmed };
        let start = ResponseStart::Complete(Completion::new(error, delivery));
        let response = self.run_chain(|chain, cx| chain.on_response_start(start, cx));
        self.write_response_start(response, headers.framing(), true)
    }

    /// Whether the chain waits for more of the response's body.
    pub fn is_reading_response(&self) -> bool {
        matches!(self.response, ResponseState::Reading(_))
    }

    /// Whether the chain waits for the end of a message, and trailers may be what marks it.
    pub fn may_end_in_trailers(&self) -> bool {
        matches!(&self.response, ResponseState::Reading(reader) if reader.may_end_in_trailers)
    }

    /// Handles the `byte_count` bytes that are in Envoy's buffer.
    pub fn on_response_body(&mut self, byte_count: usize, is_last: bool) -> Action {
        match &mut self.response {
            ResponseState::Ignored | ResponseState::Expected => Action::Continue,
            ResponseState::Held(_) => Action::Pause,
            ResponseState::Replacing { unsent_body } => {
                let is_written = A::set_buffer(BODY, &std::mem::take(unsent_body));
                self.continue_or_abort(is_written)
            }
            ResponseState::Reading(_) => {
                self.process_response_chunk(A::get_buffer(BODY, byte_count), is_last)
            }
        }
    }

    /// Runs `chunk` through the chain, and replaces Envoy's buffer with the output.
    pub fn process_response_chunk(&mut self, chunk: Vec<u8>, is_last: bool) -> Action {
        let ResponseState::Reading(reader) = &mut self.response else { return self.abort() };
        let events = reader.decode_chunk(chunk, is_last);
        let is_written = self.process_body_events(events);
        self.continue_or_abort(is_written)
    }

    /// Handles the trailers, which the client never sees. The end of the body can still be written
    /// only if `is_body_buffered`, that is, if the last body callback paused.
    pub fn on_response_trailers(&mut self, is_body_buffered: bool) -> Action {
        let is_written = match &self.response {
            ResponseState::Ignored | ResponseState::Expected => return Action::Continue,
            ResponseState::Held(_) => return Action::Pause,
            ResponseState::Replacing { unsent_body } => unsent_body.is_empty(),
            ResponseState::Reading(_) => {
                is_body_buffered && self.process_body_events(vec![BodyEvent::End])
            }
        };
        A::set_headers(MapType::HttpResponseTrailers, &Headers::default());
        self.continue_or_abort(is_written)
    }

    fn take_held_headers(&mut self) -> Option<Headers> {
        let ResponseState::Held(held) = &mut self.response else { return None };
        let headers = std::mem::take(&mut held.headers);
        self.response = ResponseState::Ignored;
        Some(headers)
    }

    fn start_backend_response(
        &mut self,
        headers: &Headers,
        has_body: bool,
        is_last: bool,
    ) -> Action {
        let framing = headers.framing();
        let response = self.run_chain(|chain, cx| chain.on_backend_response(headers, has_body, cx));
        self.start_reading_body(&response, framing, false);
        self.write_response_start(response, framing, is_last)
    }

    /// Handles a response that a later toolgate filter, or Envoy itself, has started.
    fn start_relayed_response(&mut self, is_last: bool) -> Action {
        let metadata = if matches!(self.request, RequestState::Forwarded) {
            A::get_property(filter_state::RESPONSE).and_then(|bytes| wire::decode(&bytes))
        } else {
            // Envoy has answered, so a pending async event must not dispatch the call.
            self.end_upload();
            self.request = RequestState::Answered;
            None
        };
        let ResponseMetadata { start, framing } = metadata.unwrap_or_else(|| {
            let delivery =
                if is_call_dispatched::<A>() { Delivery::Unconfirmed } else { Delivery::NotSent };
            let completion = Completion::new(RpcError::filter_missing(), delivery);
            ResponseMetadata::for_local_response(ResponseStart::Complete(completion))
        });
        let has_frames = matches!(start, ResponseStart::Events(_));
        let response = self.run_chain(|chain, cx| chain.on_response_start(start, cx));
        self.start_reading_body(&response, framing, has_frames);
        self.write_response_start(response, framing, is_last)
    }

    fn start_reading_body(&mut self, response: &Response, framing: Framing, has_frames: bool) {
        if !self.chain.reads_body() {
            return;
        }
        let is_event_stream = match response {
            Response::Headers(headers) => headers.has_media_type(Headers::EVENT_STREAM),
            Response::Handoff(start) => {
                matches!(start, ResponseStart::Events(BodyFormat::EventStream))
            }
            Response::Complete(_) => false,
        };
        self.response = ResponseState::Reading(ResponseReader {
            frame_buffer: has_frames.then(Vec::new),
            remaining_bytes: match framing {
                Framing::Length(length) if !has_frames => Some(length),
                _ => None,
            },
            may_end_in_trailers: framing == Framing::EndOfStream && !has_frames && !is_event_stream,
        });
    }

    /// Passes on the chain's `response`. `framing` and `is_last` describe the one that arrived.
    fn write_response_start(
        &mut self,
        response: Response,
        framing: Framing,
        is_last: bool,
    ) -> Action {
        let is_written = match response {
            Response::Complete(response) => {
                return self.replace_response(response, framing, is_last);
            }
            Response::Headers(headers) => A::set_headers(MapType::HttpResponseHeaders, &headers),
            Response::Handoff(start) => {
                let metadata = ResponseMetadata { start, framing };
                A::set_property(filter_state::RESPONSE, &wire::encode(&metadata))
            }
        };
        self.continue_or_abort(is_written)
    }

    fn replace_response(
        &mut self,
        response: HttpResponse,
        framing: Framing,
        is_last: bool,
    ) -> Action {
        if is_last || !matches!(framing, Framing::Length(1..=MAX_DISCARDED_BYTES)) {
            return self.send_local_response(&response);
        }
        let HttpResponse { mut headers, body } = response;
        if headers.status() != 204 {
            headers.push("content-length", body.len().to_string());
        }
        self.response = ResponseState::Replacing { unsent_body: body };
        self.continue_or_abort(A::set_headers(MapType::HttpResponseHeaders, &headers))
    }

    /// Runs `events` through the chain, and replaces Envoy's buffer with the output. Returns whether
    /// the host accepted every write.
    fn process_body_events(&mut self, events: Vec<BodyEvent>) -> bool {
        let mut is_buffer_replaced = false;
        let mut is_written = true;
        for event in events {
            for output in self.run_chain(|chain, cx| chain.on_body_event(event, cx)) {
                let bytes = match output {
                    BodyEvent::Bytes(bytes) => bytes,
                    BodyEvent::Message(message) => wire::encode_frame(&message),
                    BodyEvent::End => {
                        self.response = ResponseState::Replacing { unsent_body: Vec::new() };
                        continue;
                    }
                };
                is_written &= if is_buffer_replaced {
                    A::append_to_buffer(BODY, &bytes)
                } else {
                    A::set_buffer(BODY, &bytes)
                };
                is_buffer_replaced = true;
            }
        }
        is_written && (is_buffer_replaced || A::set_buffer(BODY, &[]))
    }
}

impl ResponseReader {
    /// Converts one chunk of the HTTP body into the chain's input.
    fn decode_chunk(&mut self, chunk: Vec<u8>, is_last: bool) -> Vec<BodyEvent> {
        if let Some(remaining_bytes) = &mut self.remaining_bytes {
            *remaining_bytes = remaining_bytes.saturating_sub(chunk.len());
        }
        let mut events = match &mut self.frame_buffer {
            Some(buffer) => {
                if buffer.is_empty() {
                    *buffer = chunk;
                } else {
                    buffer.extend_from_slice(&chunk);
                }
                let frames = wire::drain_frames(buffer).into_iter();
                frames.map(|frame| frame.map_or(BodyEvent::End, BodyEvent::Message)).collect()
            }
            None => vec![BodyEvent::Bytes(chunk)],
        };
        if is_last || self.remaining_bytes == Some(0) {
            events.push(BodyEvent::End);
        }
        events
    }
}
