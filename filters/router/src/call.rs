//! One tool call, from its authorization to the request that goes out.

mod reply_budget;
mod response;

use crate::cache::{CacheKey, CacheKeyInputs};
use crate::callout_sequence::{CalloutPurpose, CalloutSequence};
use crate::credential::ResolvedCredential;
use crate::dispatch::build_dispatch;
use crate::mcp::registry::SessionRegistry;
use crate::mcp::relay::NotificationOptions;
use crate::mcp::request::build_call_request;
use crate::mcp::session::{self, CANCELLED_REQUESTS, SessionMessage, derive_cancellation_key};
use crate::profile::ToolTarget;
use crate::sandbox::find_mock;
use reply_budget::ReplyBudget;
use response::ResponseReader;
use std::cell::OnceCell;
use std::ops::ControlFlow;
use toolgate_config::backends::{Credential, CredentialLocation};
use toolgate_mapping::{ArgumentError, has_query_argument};
use toolgate_protocol::digest::Key;
use toolgate_protocol::{
    AuthorizationContext, BackendContent, BackendSession, Completion, Content, Delivery, Failure,
    HttpRequest, Outcome, Reason, Redactor, Revision, RpcError, ToolCall,
};
use toolgate_stage::{AsyncEvent, BackendStep, Context, Host};
use toolgate_validate::mapping::MappingError;
use toolgate_validate::spec::BackendProtocol;
use toolgate_validate::tool::{Api, McpBinding};

/// How often a call checks whether its legacy client has cancelled it.
const CANCELLATION_POLL_INTERVAL_MS: u64 = 200;

pub struct BackendCall {
    /// Has the call's target, credential and backend session.
    callouts: CalloutSequence,
    call: Box<ToolCall>,
    client_revision: Revision,
    authorization: AuthorizationContext,
    /// Present while the result may be cached.
    cache_key: Option<CacheKey>,
    session_origin: SessionOrigin,
    /// The key under which a cancellation would be recorded.
    cancellation_key: Option<Key>,
    notification_options: OnceCell<NotificationOptions>,
    reply_budget: ReplyBudget,
    state: State,
}

/// Where a call's backend session comes from.
#[derive(Clone, Copy, PartialEq)]
enum SessionOrigin {
    /// The backend needs no handshake.
    NotNeeded,
    /// The client's own session has it.
    Client,
    /// The call opens it, and must close it.
    Call,
}

enum State {
    /// Callouts are in progress. A REST call already has its request.
    Preparing(Option<HttpRequest>),
    Sent,
    Reading(Box<ResponseReader>),
    Finished,
}

impl BackendCall {
    /// Breaks with an outcome that needs no backend: a mock, a cache hit or an error.
    pub fn start(
        target: &ToolTarget,
        call: Box<ToolCall>,
        request: Option<HttpRequest>,
        client_revision: Revision,
        authorization: AuthorizationContext,
        cx: &mut Context,
    ) -> ControlFlow<Outcome, BackendCall> {
        if let Some(error) = check_credential_parameter(target, request.as_ref()) {
            return ControlFlow::Break(error.into());
        }
        let requires_policy = authorization.requires_response_policy;
        if let Some(mock) = find_mock(target, &authorization) {
            cx.actions.audit.add_json("mock", "true");
            let content =
                BackendContent::new(Content::Payload(mock), &Redactor::default(), requires_policy);
            return ControlFlow::Break(Outcome::Content(content));
        }
        let cache_key = build_cache_key(target, &call, &authorization, cx.host);
        if let Some(content) = cache_key.as_ref().and_then(|key| target.profile.cache.get(key, cx))
        {
            // The audience check is part of who may see the result.
            return ControlFlow::Break(
                match ResolvedCredential::resolve_without_callout(target, &authorization, cx.host) {
                    Ok(_) => Outcome::Content(content.reuse_for_call(requires_policy)),
                    Err(error) => error.into(),
                },
            );
        }
        let binding = target.tool.mcp_binding();
        let (session_origin, session) = match binding {
            Some(binding) => find_session(target, binding, &authorization, cx.host),
            None => (SessionOrigin::NotNeeded, None),
        };
        let client_session = authorization.session.as_ref().filter(|_| binding.is_some());
        let purpose = if session_origin == SessionOrigin::Call {
            let relaying_session = client_session.filter(|_| !authorization.blocks_input_requests);
            CalloutPurpose::Handshake {
                capabilities: relaying_session.map_or("{}", |session| &session.capabilities).into(),
            }
        } else {
            CalloutPurpose::Credential
        };
        ControlFlow::Continue(BackendCall {
            callouts: CalloutSequence::start(target, 0, purpose, session, &authorization, cx),
            cancellation_key: client_session
                .map(|session| derive_cancellation_key(session, &call.id)),
            notification_options: OnceCell::new(),
            reply_budget: ReplyBudget::default(),
            state: State::Preparing(request),
            call,
            client_revision,
            authorization,
            cache_key,
            session_origin,
        })
    }

    pub fn on_async_event(&mut self, event: AsyncEvent, cx: &mut Context) -> BackendStep {
        match event {
            AsyncEvent::CalloutResponse { response, .. } => {
                self.callouts.on_callout_response(response, &self.authorization, cx)
            }
            AsyncEvent::Timer => self.callouts.on_timer(&self.authorization, cx),
        }
        let delivery = match self.state {
            State::Finished => return BackendStep::Wait,
            State::Preparing(_) => Delivery::NotSent,
            State::Sent | State::Reading(_) => Delivery::Unconfirmed,
        };
        if self.is_cancelled(cx.host) {
            // Responding ends the backend's request, which is how a stateless backend learns of it.
            self.on_done(cx);
            return BackendStep::Complete(create_cancellation(delivery));
        }
        if delivery == Delivery::NotSent {
            return self.advance(cx);
        }
        self.schedule_cancellation_poll(cx);
        BackendStep::Wait
    }

    /// Dispatches the request once the callouts before it have finished.
    pub fn advance(&mut self, cx: &mut Context) -> BackendStep {
        let State::Preparing(request) = &mut self.state else { return BackendStep::Wait };
        if !self.callouts.is_finished() {
            return BackendStep::Wait;
        }
        let request = request.take();
        self.state = State::Finished;
        if let Some(outcome) = self.callouts.take_failure() {
            return BackendStep::Complete(Completion::not_sent(outcome));
        }
        let request = match (&self.callouts.target.backend.api, request) {
            (Api::Http(_), Some(request)) => Ok(request),
            (Api::Http(_), None) => Err(RpcError::config_mismatch()),
            (Api::Mcp(binding), _) => self.build_mcp_request(binding, cx.host),
        };
        match request {
            Ok(request) => {
                self.state = State::Sent;
                self.schedule_cancellation_poll(cx);
                let CalloutSequence { target, credential, .. } = &self.callouts;
                BackendStep::Dispatch(build_dispatch(
                    request,
                    target,
                    credential,
                    &self.call,
                    &self.authorization,
                    cx.host,
                ))
            }
            Err(error) => BackendStep::Complete(Completion::not_sent(error)),
        }
    }

    /// Closes a session that was opened for this call, and cancels the call if it is still running.
    /// On a legacy client's own session, a disconnect is not a cancellation.
    pub fn on_done(&mut self, cx: &mut Context) {
        let is_running = matches!(self.state, State::Sent | State::Reading(_));
        self.state = State::Finished;
        if self.session_origin == SessionOrigin::Call
            && self.callouts.has_succeeded()
            && self.callouts.has_session_id()
        {
            if is_running {
                self.callouts.send_without_reply(
                    &SessionMessage::cancel(&self.call.id),
                    &self.authorization,
                    cx,
                );
            }
            self.callouts.close_session(&self.authorization, cx);
            self.callouts.session = None;
        }
    }

    fn build_mcp_request(
        &self,
        binding: &McpBinding,
        host: &dyn Host,
    ) -> Result<HttpRequest, RpcError> {
        let target = &self.callouts.target;
        let session = self.callouts.session.as_ref();
        if let Some(session) = session.filter(|_| self.session_origin == SessionOrigin::Call) {
            let has_room = self
                .authorization
                .session
                .as_ref()
                .is_some_and(|client| !client.may_omit_backends());
            if session.id.is_none() {
                session::mark_sessionless(target, session.revision, host);
            } else if has_room && !binding.session_independent {
                // The backend was down or absent at `initialize`. Its state must be the client's on
                // every replica, and only a new session id can carry it.
                return Err(RpcError::session_not_found());
            }
        }
        let accepts_input_requests =
            self.client_revision.is_stateless() && !self.authorization.blocks_input_requests;
        Ok(build_call_request(&target.tool, binding, &self.call, session, accepts_input_requests))
    }

    fn is_cancelled(&self, host: &dyn Host) -> bool {
        self.cancellation_key.is_some_and(|key| CANCELLED_REQUESTS.get(&key, host).is_some())
    }

    fn schedule_cancellation_poll(&self, cx: &mut Context) {
        if self.cancellation_key.is_some() {
            cx.actions.timer_ms = Some(CANCELLATION_POLL_INTERVAL_MS);
        }
    }
}

fn create_cancellation(delivery: Delivery) -> Completion {
    Completion::new(Failure::new(Reason::Cancelled, "the call was cancelled"), delivery)
}

/// Returns an error if an argument has the name of the query parameter that carries the credential.
fn check_credential_parameter(
    target: &ToolTarget,
    request: Option<&HttpRequest>,
) -> Option<RpcError> {
    match (&target.destination.credential, &target.backend.api) {
        (
            Credential::Static { location: CredentialLocation::Query { name }, .. },
            Api::Http(mapping),
        ) if has_query_argument(request?, mapping, name) => {
            Some(ArgumentError::new(name, MappingError::NameConflict).into())
        }
        _ => None,
    }
}

fn build_cache_key(
    target: &ToolTarget,
    call: &ToolCall,
    authorization: &AuthorizationContext,
    host: &dyn Host,
) -> Option<CacheKey> {
    let is_later_round = call.request_state.is_some() || call.input_responses.is_some();
    if target.backend.cache_ttl_seconds == 0 || is_later_round {
        return None;
    }
    let inputs = CacheKeyInputs {
        profile_name: &target.profile.name,
        tool: &target.tool,
        destination: &target.destination,
        ttl_seconds: target.backend.cache_ttl_seconds,
        call,
        authorization,
        headers: host.request_headers(),
    };
    Some(inputs.derive_key())
}

/// Finds the backend session for a call. There is none yet if the call must open its own.
fn find_session(
    target: &ToolTarget,
    binding: &McpBinding,
    authorization: &AuthorizationContext,
    host: &dyn Host,
) -> (SessionOrigin, Option<BackendSession>) {
    if binding.protocol == BackendProtocol::Stateless {
        return (SessionOrigin::NotNeeded, None);
    }
    if let Some(client) = &authorization.session {
        let is_for_target = |session: &BackendSession| session.backend == target.destination.id;
        let open_registry =
            || SessionRegistry::new(&target.profile, &authorization.principal, host);
        let found = client
            .backends
            .iter()
            .find(|session| is_for_target(session))
            .cloned()
            .or_else(|| open_registry().list_backends(client).into_iter().find(is_for_target));
        if found.is_some() {
            if target.profile.recent_sessions.borrow_mut().insert(client.id, host.now_ms()) {
                open_registry().mark_used(client);
            }
            return (SessionOrigin::Client, found);
        }
    }
    match session::find_sessionless(target, host) {
        Some(session) => (SessionOrigin::NotNeeded, Some(session)),
        None => (SessionOrigin::Call, None),
    }
}
