//! One tool call, from the backend's response to its completion.

use super::{BackendCall, SessionOrigin, State, create_cancellation};
use crate::buffered_response::{BufferedResponse, describe_error_response};
use crate::cache::is_storable;
use crate::dispatch::may_be_repeated;
use crate::failure::{classify_local_reply, describe_status, infer_delivery, is_success};
use crate::mcp::backend_error::is_about_session;
use crate::mcp::relay::{NotificationOptions, Relay, RelayAction, create_malformed_failure};
use crate::mcp::{session, sse};
use toolgate_json::{Json, decode_utf8};
use toolgate_protocol::{
    BackendContent, BodyFormat, Completion, Content, Delivery, Failure, Framing, Headers, Outcome,
    Payload, PendingPayload, Redact, ResponseEvent, ResponseStart, RpcError,
};
use toolgate_stage::{Context, Overflow};
use toolgate_validate::mapping::Mapping;
use toolgate_validate::spec::Method;
use toolgate_validate::tool::Api;

pub(super) enum ResponseReader {
    /// A REST backend's success, with the payload that its body will fill.
    Payload(BufferedResponse, Payload),
    /// A REST backend's error.
    Error(BufferedResponse),
    /// An MCP backend's response that cannot be relayed event by event.
    McpBody(BufferedResponse),
    McpStream(sse::Parser),
}

impl BackendCall {
    /// An MCP backend's 400 may mean a lost session, a missing capability or a failed call, and the
    /// client gets another status for each.
    pub fn needs_body_for_status(&self, headers: &Headers) -> bool {
        headers.status() == 400 && self.callouts.target.tool.mcp_binding().is_some()
    }

    pub fn on_response_headers(
        &mut self,
        headers: &Headers,
        has_body: bool,
        cx: &mut Context,
    ) -> ResponseStart {
        self.state = State::Finished;
        if let Some(completion) = self.classify_by_headers(headers, cx) {
            return ResponseStart::Complete(self.replace_if_cancelled(completion, cx));
        }
        let target = &self.callouts.target;
        let limit = target.profile.endpoint.max_response_bytes;
        let response = BufferedResponse::new(headers, limit);
        let is_success = is_success(response.status);
        let is_head =
            matches!(&target.backend.api, Api::Http(mapping) if mapping.method == Method::Head);
        let has_body = has_body && !is_head;
        if has_body && is_success && headers.content_length().is_some_and(|length| length > limit) {
            let completion = Completion::new(
                Failure::response_too_large(limit),
                self.infer_delivery(response.status),
            );
            return ResponseStart::Complete(completion);
        }
        self.cache_key.take_if(|_| !is_storable(headers, target.tool.metadata.runtime.cache_scope));
        let mut format = BodyFormat::Json;
        let reader = match &target.backend.api {
            Api::Http(mapping) if is_success => {
                let payload = create_payload(headers, mapping, has_body);
                let needs_body = response.needs_decoding()
                    || self.cache_key.is_some()
                    || !self.callouts.credential.redactor.is_empty();
                if has_body && !needs_body {
                    let requires_policy = self.authorization.requires_response_policy;
                    return ResponseStart::Passthrough(PendingPayload {
                        payload,
                        limit,
                        requires_policy,
                    });
                }
                ResponseReader::Payload(response, payload)
            }
            Api::Http(_) => ResponseReader::Error(response),
            Api::Mcp(_) if is_success && response.is_event_stream && !response.is_compressed() => {
                format = BodyFormat::EventStream;
                ResponseReader::McpStream(sse::Parser::new(limit))
            }
            Api::Mcp(_) => ResponseReader::McpBody(response),
        };
        self.state = State::Reading(Box::new(reader));
        if has_body {
            ResponseStart::Events(format)
        } else {
            ResponseStart::Complete(self.on_response_end(cx))
        }
    }

    pub fn on_response_body(&mut self, chunk: Vec<u8>, cx: &mut Context) -> Vec<ResponseEvent> {
        let State::Reading(reader) = &mut self.state else { return Vec::new() };
        let limit = self.callouts.target.profile.endpoint.max_response_bytes;
        let mut events = Vec::new();
        let completion = match &mut **reader {
            ResponseReader::McpStream(parser) => {
                let mut messages = Vec::new();
                let overflow = parser.push(&chunk, &mut messages).err();
                let is_between_events = parser.is_between_events();
                let completion = self.relay_messages(messages, &mut events, cx);
                if is_between_events && completion.is_none() && events.is_empty() {
                    events.push(ResponseEvent::Heartbeat);
                }
                completion.or_else(|| {
                    Some(Completion::new(overflow?.into_outcome(limit), Delivery::Unconfirmed))
                })
            }
            ResponseReader::Payload(response, _)
            | ResponseReader::Error(response)
            | ResponseReader::McpBody(response) => {
                let status = response.status;
                match response.body.push(chunk) {
                    Ok(()) => None,
                    // The start of an error's body is enough.
                    Err(Overflow::Limit) if !is_success(status) => Some(self.on_response_end(cx)),
                    Err(overflow) => Some(Completion::new(
                        overflow.into_outcome(limit),
                        self.infer_delivery(status),
                    )),
                }
            }
        };
        if let Some(completion) = completion {
            self.state = State::Finished;
            events.push(ResponseEvent::Complete(self.replace_if_cancelled(completion, cx)));
        }
        events
    }

    pub fn on_response_end(&mut self, cx: &mut Context) -> Completion {
        let reader = match std::mem::replace(&mut self.state, State::Finished) {
            State::Reading(reader) => Some(*reader),
            _ => None,
        };
        let completion = match reader {
            Some(ResponseReader::Payload(mut response, payload)) => {
                let content = response
                    .decode_body()
                    .map(|bytes| Content::Payload(Payload { bytes, ..payload }));
                self.complete_call(content, Delivery::Executed, cx)
            }
            Some(ResponseReader::Error(mut response)) => {
                let body = response.decode_body().unwrap_or_default();
                self.complete_call(
                    describe_error_response(response.status, &body),
                    self.infer_delivery(response.status),
                    cx,
                )
            }
            Some(ResponseReader::McpBody(response)) => self.read_mcp_body(response, cx),
            Some(ResponseReader::McpStream(_)) | None => {
                Completion::new(Failure::no_result(), Delivery::Unconfirmed)
            }
        };
        self.replace_if_cancelled(completion, cx)
    }

    /// Returns the completion of an error response whose body does not matter.
    fn classify_by_headers(&self, headers: &Headers, cx: &Context) -> Option<Completion> {
        let status = headers.status();
        if is_success(status) {
            return None;
        }
        self.callouts.on_error_status(status, cx.host);
        let target = &self.callouts.target;
        let local_reply =
            classify_local_reply(target, may_be_repeated(target, &self.call), headers, cx.host);
        if local_reply.is_none() && status == 404 {
            self.handle_lost_session()
        } else {
            local_reply
        }
    }

    /// Returns the completion that tells a legacy client to initialize again, if the session that
    /// the backend has lost is the client's own.
    fn handle_lost_session(&self) -> Option<Completion> {
        self.callouts.session.as_ref()?;
        session::unmark_sessionless(&self.callouts.target);
        let is_clients_session = self.session_origin == SessionOrigin::Client;
        is_clients_session.then(|| Completion::not_sent(RpcError::session_not_found()))
    }

    fn read_mcp_body(&mut self, mut response: BufferedResponse, cx: &mut Context) -> Completion {
        let status = response.status;
        let delivery = self.infer_delivery(status);
        let body = match response.decode_body() {
            Ok(body) => body,
            Err(failure) if is_success(status) => return Completion::new(failure, delivery),
            Err(_) => return Completion::new(describe_status(status), delivery),
        };
        if status == 400
            && is_about_session(&body)
            && let Some(completion) = self.handle_lost_session()
        {
            return completion;
        }
        if !is_success(status) {
            let content = match self.create_relay(cx).handle_message(body.clone()) {
                RelayAction::Fail(error, _) if status == 400 => Ok(error),
                _ => describe_error_response(status, &body),
            };
            return self.complete_call(content, delivery, cx);
        }
        // A compressed stream is buffered, so only its result is of use.
        let messages =
            if response.is_event_stream { sse::Parser::parse_complete(&body) } else { vec![body] };
        let completion = self.relay_messages(messages, &mut Vec::new(), cx);
        completion.unwrap_or_else(|| Completion::new(create_malformed_failure(), delivery))
    }

    /// Handles `messages` up to the one that ends the call, and returns that completion.
    fn relay_messages(
        &mut self,
        messages: Vec<Vec<u8>>,
        events: &mut Vec<ResponseEvent>,
        cx: &mut Context,
    ) -> Option<Completion> {
        for message in messages {
            match self.create_relay(cx).handle_message(message) {
                RelayAction::Complete(content) => {
                    let delivery = match &content {
                        Ok(Content::Result(result)) if !result.is_error => Delivery::Executed,
                        Ok(_) => Delivery::Declined,
                        Err(_) => Delivery::Unconfirmed,
                    };
                    return Some(self.complete_call(content, delivery, cx));
                }
                RelayAction::Fail(error, delivery) => {
                    return Some(self.complete_call(Ok(error), delivery, cx));
                }
                RelayAction::SendToClient(message) => {
                    events.push(ResponseEvent::ServerMessage(self.wrap_content(message)))
                }
                RelayAction::SendToBackend(reply) => {
                    if self.reply_budget.try_acquire(cx.host.now_ms()) {
                        self.callouts.send_without_reply(&reply, &self.authorization, cx);
                    }
                }
                RelayAction::Discard => {}
            }
        }
        None
    }

    /// Redacts the backend's answer, and caches it if it is a complete success.
    fn complete_call(
        &self,
        content: Result<Content, Failure>,
        delivery: Delivery,
        cx: &Context,
    ) -> Completion {
        let content = match content {
            Ok(content) => content,
            Err(failure) => return Completion::new(failure, delivery),
        };
        let target = &self.callouts.target;
        let cache_key = self
            .cache_key
            .as_ref()
            .filter(|_| is_complete_success(&content, target.profile.endpoint.max_json_depth));
        let content = self.wrap_content(content);
        if let Some(key) = cache_key {
            target.profile.cache.insert(key, &content, target.backend.cache_ttl_seconds, cx.host);
        }
        Completion::new(Outcome::Content(content), delivery)
    }

    fn wrap_content<T: Redact>(&self, content: T) -> BackendContent<T> {
        BackendContent::new(
            content,
            &self.callouts.credential.redactor,
            self.authorization.requires_response_policy,
        )
    }

    /// A backend ends a cancelled call with an error or with no result, which is not its fault.
    fn replace_if_cancelled(&self, completion: Completion, cx: &Context) -> Completion {
        if completion.delivery != Delivery::Executed && self.is_cancelled(cx.host) {
            create_cancellation(completion.delivery)
        } else {
            completion
        }
    }

    /// An MCP backend's 2xx only says that it accepted the message.
    fn infer_delivery(&self, status: u16) -> Delivery {
        match infer_delivery(status) {
            Delivery::Executed if self.callouts.target.tool.mcp_binding().is_some() => {
                Delivery::Unconfirmed
            }
            // A repeated write may be rejected because its first attempt took effect.
            Delivery::Declined
                if matches!(status, 404 | 409 | 410 | 412 | 425)
                    && may_be_repeated(&self.callouts.target, &self.call) =>
            {
                Delivery::Unconfirmed
            }
            delivery => delivery,
        }
    }

    fn create_relay<'a>(&'a self, cx: &Context<'a>) -> Relay<'a> {
        Relay {
            profile: &self.callouts.target.profile,
            call: &self.call,
            client_revision: self.client_revision,
            authorization: &self.authorization,
            session: self.callouts.session.as_ref(),
            options: self
                .notification_options
                .get_or_init(|| NotificationOptions::from_call(&self.call)),
            host: cx.host,
        }
    }
}

/// A REST response's payload, without its body.
fn create_payload(headers: &Headers, mapping: &Mapping, has_body: bool) -> Payload {
    let mut lines = Vec::new();
    for name in &mapping.response_headers {
        lines.extend(
            headers.get_all(name).filter_map(decode_utf8).map(|value| format!("{name}: {value}")),
        );
    }
    Payload {
        media_type: headers.media_type(),
        shown_headers: lines.join("\n"),
        is_unframed: has_body && headers.framing() == Framing::EndOfStream,
        ..Payload::default()
    }
}

fn is_complete_success(content: &Content, max_depth: usize) -> bool {
    match content {
        Content::Payload(payload) => {
            !payload.is_unframed
                || payload.text().is_some_and(|text| Json::parse(text, max_depth).is_ok())
        }
        Content::Result(result) => !result.is_error,
        Content::InputRequired(_) | Content::Failure { .. } | Content::Error { .. } => false,
    }
}
