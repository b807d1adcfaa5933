//! The mcp stage of one request.

mod completion;

use crate::message::Message;
use crate::methods::{Method, ParsedRequest, PendingResponse, RequestInfo};
use crate::profile::McpProfile;
use crate::request_headers::{
    build_preflight_response, check_origin, check_post_headers, create_method_error,
    create_timeout_error, create_too_large_error,
};
use crate::response::{ResponseBuilder, serialize_server_message, wrap_in_event};
use crate::telemetry::{RequestStatus, record_request};
use crate::version::{check_legacy_version, get_header_version};
use std::rc::Rc;
use toolgate_protocol::{
    BodyFormat, Call, Completion, Headers, HttpResponse, Operation, OutcomeLabel, Reason,
    ResponseEvent, Revision, RpcError, SessionOperation,
};
use toolgate_stage::{BodyError, Context, Frontend, FrontendStep, Overflow};

const LOG_METHOD: &str = "notifications/message";

/// What a request's path names.
#[derive(Clone, Copy, PartialEq)]
pub enum Resource {
    Endpoint,
    /// The endpoint's OAuth protected-resource metadata.
    Metadata,
}

pub struct McpStage {
    profile: Rc<McpProfile>,
    resource: Resource,
    request: RequestInfo,
    response_builder: ResponseBuilder,
    pending_response: PendingResponse,
    body_format: BodyFormat,
    /// `None` once the end of the request has been recorded.
    started_at_ms: Option<u64>,
}

impl Frontend for McpStage {
    fn on_request_headers(&mut self, has_body: bool, cx: &mut Context) -> FrontendStep {
        match self.resource {
            Resource::Endpoint => self.on_endpoint_request(has_body, cx),
            Resource::Metadata => self.on_metadata_request(cx),
        }
    }

    fn on_request_body(&mut self, body: Result<Vec<u8>, BodyError>, cx: &mut Context) -> Box<Call> {
        let parsed = match body {
            Ok(body) => self.parse_body(&body, cx),
            Err(BodyError::Overflow(Overflow::Memory)) => Err(RpcError::gateway_busy()),
            Err(BodyError::Overflow(Overflow::Limit)) => {
                Err(create_too_large_error(&self.profile.endpoint))
            }
            Err(BodyError::Timeout) => Err(create_timeout_error()),
        };
        self.build_call(parsed, cx)
    }

    fn on_completion(&mut self, completion: Completion, cx: &mut Context) -> HttpResponse {
        let rendered = self.render_completion(completion, cx);
        let mut chunks = rendered.chunks.into_iter();
        let mut body = chunks.next().unwrap_or_default();
        for chunk in chunks {
            body.extend_from_slice(&chunk);
        }
        let headers = rendered
            .headers
            .unwrap_or_else(|| self.response_builder.build_headers(200, Some(BodyFormat::Json)));
        HttpResponse { headers, body }
    }

    fn on_response_start(&mut self, format: BodyFormat) -> Headers {
        self.body_format = format;
        self.response_builder.build_headers(200, Some(format))
    }

    fn on_response_event(&mut self, event: ResponseEvent, cx: &mut Context) -> Vec<Vec<u8>> {
        match (event, self.body_format) {
            (ResponseEvent::Complete(completion), BodyFormat::Json) => {
                self.render_completion(completion, cx).chunks
            }
            (ResponseEvent::Complete(completion), BodyFormat::EventStream) => {
                wrap_in_event(self.render_completion(completion, cx).chunks)
            }
            (ResponseEvent::ServerMessage(message), BodyFormat::EventStream) => {
                match message.release() {
                    Some(message) if message.method == LOG_METHOD && self.has_output_masks() => {
                        Vec::new()
                    }
                    Some(message) => wrap_in_event(vec![serialize_server_message(&message)]),
                    None => Vec::new(),
                }
            }
            (ResponseEvent::Heartbeat, BodyFormat::EventStream) => vec![":\n\n".into()],
            (ResponseEvent::ServerMessage(_) | ResponseEvent::Heartbeat, BodyFormat::Json) => {
                Vec::new()
            }
        }
    }

    fn on_done(&mut self, cx: &mut Context) {
        self.record_end(OutcomeLabel::Interrupted.into(), cx);
    }
}

impl McpStage {
    pub fn new(profile: Rc<McpProfile>, resource: Resource, now_ms: u64) -> McpStage {
        McpStage {
            profile,
            resource,
            request: RequestInfo {
                revision: Revision::March2025,
                method: Method::NotRead,
                tool: None,
            },
            response_builder: ResponseBuilder::default(),
            pending_response: PendingResponse::FromLaterStage,
            body_format: BodyFormat::Json,
            started_at_ms: Some(now_ms),
        }
    }

    fn on_endpoint_request(&mut self, has_body: bool, cx: &mut Context) -> FrontendStep {
        let headers = cx.host.request_headers();
        let endpoint = &self.profile.endpoint;
        self.request.revision = get_header_version(headers);
        match check_origin(headers, endpoint) {
            Ok(origin) => self.response_builder.origin = origin.map(String::from),
            Err(error) => return self.reject_request(error, cx),
        }
        let parsed = match headers.get(":method") {
            Some("POST") => match check_post_headers(headers, endpoint) {
                Err(error) => Err(error),
                // The policy stage replaces this error with a 401, unless its config differs.
                Ok(()) if self.profile.rejects_credentials(cx.host) => {
                    Err(RpcError::config_mismatch())
                }
                Ok(()) if has_body => {
                    return FrontendStep::ReadBody { limit: endpoint.max_request_bytes };
                }
                Ok(()) => self.parse_body(&[], cx),
            },
            // A browser sends no token with a preflight, so it does not go to the policy stage.
            Some("OPTIONS") => return self.respond_to_preflight("POST, DELETE, OPTIONS", cx),
            Some("DELETE")
                if self.profile.has_sessions && !self.request.revision.is_stateless() =>
            {
                self.parse_close_request(headers)
            }
            _ => Err(create_method_error("POST")),
        };
        FrontendStep::Forward(self.build_call(parsed, cx))
    }

    /// The document is public, so any origin may read it.
    fn on_metadata_request(&mut self, cx: &mut Context) -> FrontendStep {
        self.request.method = Method::Metadata;
        self.response_builder.origin = Some("*".into());
        match cx.host.request_headers().get(":method") {
            Some("GET") => {
                let parsed = ParsedRequest::new(
                    Operation::ResourceMetadata,
                    PendingResponse::FromLaterStage,
                );
                FrontendStep::Forward(self.build_call(Ok(parsed), cx))
            }
            Some("OPTIONS") => self.respond_to_preflight("GET, OPTIONS", cx),
            _ => self.reject_request(create_method_error("GET"), cx),
        }
    }

    fn reject_request(&mut self, error: RpcError, cx: &mut Context) -> FrontendStep {
        FrontendStep::Respond(self.on_completion(Completion::not_sent(error), cx))
    }

    fn respond_to_preflight(&mut self, allowed_methods: &str, cx: &mut Context) -> FrontendStep {
        let mut response = build_preflight_response(cx.host.request_headers(), allowed_methods);
        self.response_builder.add_cors_headers(&mut response.headers);
        self.record_end(OutcomeLabel::Ok.into(), cx);
        FrontendStep::Respond(response)
    }

    fn parse_close_request(&mut self, headers: &Headers) -> Result<ParsedRequest, RpcError> {
        self.request.method = Method::Close;
        check_legacy_version(headers, &self.profile.endpoint)?;
        if !headers.has("mcp-session-id") {
            return Err(RpcError::new(Reason::MissingSession, "DELETE needs an Mcp-Session-Id"));
        }
        Ok(ParsedRequest::new(
            Operation::Session(SessionOperation::Close),
            PendingResponse::Empty(204),
        ))
    }

    fn parse_body(&mut self, body: &[u8], cx: &Context) -> Result<ParsedRequest, RpcError> {
        let Message { id, content } = Message::parse(body, self.profile.endpoint.max_json_depth);
        self.response_builder.id = id.map(|id| id.as_str().into());
        self.request.parse_message(id, content?, cx.host.request_headers(), &self.profile)
    }

    /// An error is sent only once the policy stage has authenticated the caller.
    fn build_call(&mut self, parsed: Result<ParsedRequest, RpcError>, cx: &Context) -> Box<Call> {
        let parsed = parsed
            .unwrap_or_else(|error| ParsedRequest::new(Operation::LocalResponse, error.into()));
        self.pending_response = parsed.pending_response;
        let revision = self.request.revision;
        let uses_session = !revision.is_stateless() && self.request.method != Method::Initialize;
        let session_id = cx.host.request_headers().get("mcp-session-id").filter(|_| uses_session);
        Box::new(Call {
            profile: self.profile.name.clone(),
            revision,
            session_id: session_id.map(String::from),
            operation: parsed.operation,
        })
    }

    fn record_end(&mut self, status: RequestStatus, cx: &mut Context) {
        if let Some(started_at_ms) = self.started_at_ms.take() {
            record_request(&self.profile, &self.request, status, started_at_ms, cx);
        }
    }
}
