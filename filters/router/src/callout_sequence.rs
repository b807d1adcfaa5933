//! Sequences the HTTP callouts for one backend: an optional OAuth token request, then an MCP
//! `initialize` handshake or one session message.

use crate::credential::ResolvedCredential;
use crate::failure::is_success;
use crate::mcp::session::{self, SessionMessage};
use crate::profile::ToolTarget;
use crate::token::{TokenRequest, TokenState};
use toolgate_protocol::{
    AuthorizationContext, BackendSession, Failure, HttpResponse, Outcome, Reason,
};
use toolgate_stage::{Context, Host};

pub struct CalloutSequence {
    pub target: ToolTarget,
    pub credential: ResolvedCredential,
    pub session: Option<BackendSession>,
    /// Distinguishes its callouts from those of the request's other sequences.
    callout_id: usize,
    token_request: Option<TokenRequest>,
    phase: Phase,
}

/// What a sequence does once it has the credential.
pub enum CalloutPurpose {
    /// Nothing more.
    Credential,
    /// Opens a session for a client with these capabilities.
    Handshake { capabilities: String },
    /// Sends a message on the sequence's session.
    Message(SessionMessage),
}

enum Phase {
    /// Another request is fetching the token.
    WaitingForToken(CalloutPurpose),
    FetchingToken(CalloutPurpose),
    /// `initialize` has been sent.
    Initializing,
    /// `notifications/initialized` has been sent, so the backend has a session to close on failure.
    ConfirmingHandshake,
    SendingMessage,
    Succeeded,
    /// The outcome is `None` once it has been taken.
    Failed(Option<Box<Outcome>>),
}

impl CalloutSequence {
    pub fn start(
        target: &ToolTarget,
        callout_id: usize,
        purpose: CalloutPurpose,
        session: Option<BackendSession>,
        authorization: &AuthorizationContext,
        cx: &mut Context,
    ) -> CalloutSequence {
        let mut sequence = CalloutSequence {
            target: target.clone(),
            credential: ResolvedCredential::default(),
            session,
            callout_id,
            token_request: None,
            phase: Phase::Succeeded,
        };
        sequence.phase =
            match ResolvedCredential::resolve_without_callout(target, authorization, cx.host) {
                Ok(Some(credential)) => {
                    sequence.start_next_callout(credential, purpose, authorization, cx)
                }
                Ok(None) => match TokenRequest::new(target, authorization, cx.host) {
                    Ok(request) => {
                        sequence.token_request = Some(request);
                        sequence.poll_token(purpose, authorization, cx)
                    }
                    Err(error) => Phase::fail(error),
                },
                Err(error) => Phase::fail(error),
            };
        sequence
    }

    pub fn is_finished(&self) -> bool {
        matches!(self.phase, Phase::Succeeded | Phase::Failed(_))
    }

    pub fn has_succeeded(&self) -> bool {
        matches!(self.phase, Phase::Succeeded)
    }

    pub fn take_failure(&mut self) -> Option<Outcome> {
        match &mut self.phase {
            Phase::Failed(outcome) => outcome.take().map(|outcome| *outcome),
            _ => None,
        }
    }

    pub fn on_timer(&mut self, authorization: &AuthorizationContext, cx: &mut Context) {
        self.phase = match std::mem::replace(&mut self.phase, Phase::Failed(None)) {
            Phase::WaitingForToken(purpose) => self.poll_token(purpose, authorization, cx),
            other => other,
        };
    }

    pub fn on_callout_response(
        &mut self,
        response: Option<HttpResponse>,
        authorization: &AuthorizationContext,
        cx: &mut Context,
    ) {
        let status = response.as_ref().map_or(0, |response| response.headers.status());
        self.phase = match std::mem::replace(&mut self.phase, Phase::Failed(None)) {
            Phase::FetchingToken(purpose) => {
                let request = self.token_request.as_ref();
                let token = request.and_then(|request| {
                    request.on_callout_response(response, &self.target, cx.host)
                });
                self.on_token(token, purpose, authorization, cx)
            }
            Phase::Initializing if self.accept_initialize_response(response.as_ref()) => {
                self.send_message(
                    &SessionMessage::initialized(),
                    Some(self.callout_id),
                    authorization,
                    cx,
                );
                Phase::ConfirmingHandshake
            }
            Phase::ConfirmingHandshake | Phase::SendingMessage if is_success(status) => {
                Phase::Succeeded
            }
            Phase::ConfirmingHandshake => {
                self.close_session(authorization, cx);
                self.fail_session_message(status, cx.host)
            }
            Phase::Initializing | Phase::SendingMessage => {
                self.fail_session_message(status, cx.host)
            }
            other => other,
        };
    }

    /// Drops the cached token if `status` says that the backend rejected it.
    pub fn on_error_status(&self, status: u16, host: &dyn Host) {
        if status == 401
            && let Some(request) = &self.token_request
        {
            request.invalidate_token(host);
        }
    }

    pub fn send_without_reply(
        &self,
        message: &SessionMessage,
        authorization: &AuthorizationContext,
        cx: &mut Context,
    ) {
        self.send_message(message, None, authorization, cx);
    }

    /// Whether the backend has issued a session id.
    pub fn has_session_id(&self) -> bool {
        self.session.as_ref().is_some_and(|session| session.id.is_some())
    }

    pub fn close_session(&self, authorization: &AuthorizationContext, cx: &mut Context) {
        if self.has_session_id() {
            self.send_without_reply(&SessionMessage::Close, authorization, cx);
        }
    }

    fn poll_token(
        &mut self,
        purpose: CalloutPurpose,
        authorization: &AuthorizationContext,
        cx: &mut Context,
    ) -> Phase {
        let state = self
            .token_request
            .as_mut()
            .map(|request| request.poll(&self.target, self.callout_id, cx));
        match state {
            Some(TokenState::Ready(token)) => {
                self.on_token(Some(token), purpose, authorization, cx)
            }
            Some(TokenState::Fetching) => Phase::FetchingToken(purpose),
            Some(TokenState::Waiting) => Phase::WaitingForToken(purpose),
            Some(TokenState::Failed) | None => self.on_token(None, purpose, authorization, cx),
        }
    }

    fn on_token(
        &mut self,
        token: Option<String>,
        purpose: CalloutPurpose,
        authorization: &AuthorizationContext,
        cx: &mut Context,
    ) -> Phase {
        match token {
            Some(token) => self.start_next_callout(
                ResolvedCredential::from_bearer_token(&token),
                purpose,
                authorization,
                cx,
            ),
            None => Phase::fail(Failure::new(
                Reason::TokenFailed,
                "the gateway could not get a credential for its backend",
            )),
        }
    }

    fn start_next_callout(
        &mut self,
        credential: ResolvedCredential,
        purpose: CalloutPurpose,
        authorization: &AuthorizationContext,
        cx: &mut Context,
    ) -> Phase {
        self.credential = credential;
        match purpose {
            CalloutPurpose::Credential => Phase::Succeeded,
            CalloutPurpose::Message(message) => {
                self.send_message(&message, Some(self.callout_id), authorization, cx);
                Phase::SendingMessage
            }
            CalloutPurpose::Handshake { capabilities } => {
                self.session = Some(session::create_session(&self.target, cx.host));
                self.send_message(
                    &SessionMessage::initialize(&capabilities),
                    Some(self.callout_id),
                    authorization,
                    cx,
                );
                Phase::Initializing
            }
        }
    }

    fn accept_initialize_response(&mut self, response: Option<&HttpResponse>) -> bool {
        match (response, &mut self.session) {
            (Some(response), Some(session)) => {
                session::accept_initialize_response(response, session)
            }
            _ => false,
        }
    }

    fn fail_session_message(&self, status: u16, host: &dyn Host) -> Phase {
        log::warn!(
            "toolgate: MCP backend {} did not accept a session message; the status was {status}",
            self.target.destination.key
        );
        self.on_error_status(status, host);
        Phase::fail(Failure::new(
            Reason::HandshakeFailed,
            "its backend is unavailable, or refused a session",
        ))
    }

    fn send_message(
        &self,
        message: &SessionMessage,
        callout_id: Option<usize>,
        authorization: &AuthorizationContext,
        cx: &mut Context,
    ) {
        if let Some(session) = &self.session {
            cx.actions.callouts.push(message.build_callout(
                callout_id,
                &self.target,
                session,
                &self.credential,
                &authorization.identity,
            ));
        }
    }
}

impl Phase {
    fn fail(outcome: impl Into<Outcome>) -> Phase {
        Phase::Failed(Some(Box::new(outcome.into())))
    }
}
