//! Carries a legacy client's message about its session to every backend that it concerns.

use crate::callout_sequence::{CalloutPurpose, CalloutSequence};
use crate::mcp::registry::SessionRegistry;
use crate::mcp::relay::RelayedRequestId;
use crate::mcp::session::{CANCELLED_REQUESTS, SessionMessage, derive_cancellation_key};
use crate::profile::RouterProfile;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use toolgate_protocol::{
    AuthorizationContext, BackendSession, Completion, Outcome, Session, SessionOperation,
    ToolFingerprints,
};
use toolgate_stage::table::Record;
use toolgate_stage::{AsyncEvent, BackendStep, Context};
use toolgate_validate::spec::BackendProtocol;

/// How long a cancellation stays visible to the call, which polls for it.
const CANCELLATION_LIFETIME_MS: u64 = 5000;

pub struct SessionTask {
    profile: Rc<RouterProfile>,
    authorization: AuthorizationContext,
    /// They run concurrently, and each one's index is its callout id.
    sequences: Vec<CalloutSequence>,
    state: State,
}

enum State {
    /// Handshakes are in progress for a client with these capabilities.
    Initializing {
        capabilities: String,
    },
    /// The client left during the handshakes, so the sessions that they open must be closed.
    Abandoned,
    /// Messages are being sent on existing sessions.
    Forwarding,
    Responded,
}

impl SessionTask {
    pub fn start(
        profile: Rc<RouterProfile>,
        operation: SessionOperation,
        authorized_tools: &ToolFingerprints,
        authorization: AuthorizationContext,
        cx: &mut Context,
    ) -> SessionTask {
        let mut task =
            SessionTask { profile, authorization, sequences: Vec::new(), state: State::Forwarding };
        match operation {
            SessionOperation::Initialize { capabilities } => {
                task.start_handshakes(&capabilities, authorized_tools, cx);
                task.state = State::Initializing { capabilities };
            }
            SessionOperation::Close => task.close_client_session(cx),
            SessionOperation::Cancel { request_id } => task.cancel_request(&request_id, cx),
            SessionOperation::ClientResponse { id, member_name, member_json } => {
                if let Some(request) =
                    RelayedRequestId::open(&id, &task.profile.settings, &task.authorization)
                {
                    let message = SessionMessage::response(&request.id, &member_name, &member_json);
                    task.send_to_each(vec![request.session], &message, cx);
                }
            }
        }
        task
    }

    pub fn on_async_event(&mut self, event: AsyncEvent, cx: &mut Context) -> BackendStep {
        match event {
            AsyncEvent::Timer => {
                for sequence in &mut self.sequences {
                    sequence.on_timer(&self.authorization, cx);
                }
            }
            AsyncEvent::CalloutResponse { callout_id, response } => {
                if let Some(sequence) = self.sequences.get_mut(callout_id) {
                    sequence.on_callout_response(response, &self.authorization, cx);
                }
            }
        }
        self.advance(cx)
    }

    pub fn on_client_disconnect(&mut self) {
        if matches!(self.state, State::Initializing { .. }) {
            self.state = State::Abandoned;
        }
    }

    /// Responds once every sequence has finished.
    pub fn advance(&mut self, cx: &mut Context) -> BackendStep {
        if !self.sequences.iter().all(CalloutSequence::is_finished) {
            return BackendStep::Wait;
        }
        let outcome = match std::mem::replace(&mut self.state, State::Responded) {
            State::Responded => return BackendStep::Wait,
            State::Abandoned => {
                for sequence in self.sequences.iter().filter(|sequence| sequence.has_succeeded()) {
                    sequence.close_session(&self.authorization, cx);
                }
                return BackendStep::Wait;
            }
            State::Forwarding => Outcome::Authorized,
            State::Initializing { capabilities } => self.create_client_session(capabilities, cx),
        };
        BackendStep::Complete(Completion::not_sent(outcome))
    }

    /// Opens a session with each backend that keeps state and has a tool that the caller may use.
    fn start_handshakes(
        &mut self,
        capabilities: &str,
        authorized_tools: &ToolFingerprints,
        cx: &mut Context,
    ) {
        let authorized_tools: BTreeSet<u64> = authorized_tools.iter().collect();
        let mut targets = BTreeMap::new();
        for target in self.profile.iter_mcp_targets() {
            let is_stateful = target.tool.mcp_binding().is_some_and(|binding| {
                binding.protocol == BackendProtocol::Legacy && !binding.session_independent
            });
            if is_stateful && authorized_tools.contains(&target.tool.fingerprint) {
                targets.insert(target.destination.id, target);
            }
        }
        for target in targets.into_values() {
            let purpose = CalloutPurpose::Handshake { capabilities: capabilities.into() };
            self.sequences.push(CalloutSequence::start(
                target,
                self.sequences.len(),
                purpose,
                None,
                &self.authorization,
                cx,
            ));
        }
    }

    /// A backend that is down is left out, and its tools fail until the client initializes again.
    fn create_client_session(&mut self, capabilities: String, cx: &mut Context) -> Outcome {
        let settings = self.profile.settings.clone();
        let opened = self.sequences.iter().filter(|sequence| sequence.has_succeeded());
        let backends: Vec<BackendSession> =
            opened.filter_map(|sequence| sequence.session.clone()).collect();
        let expires_at = cx.host.now_ms() + u64::from(settings.endpoint.session_ttl_seconds) * 1000;
        let mut session =
            Session::new(&self.authorization.principal, capabilities, expires_at, cx.host);
        session.add_backends(&backends);
        let registry = SessionRegistry::new(&settings, &self.authorization.principal, cx.host);
        let evicted = registry.register_session(&session, backends);
        self.send_to_each(evicted, &SessionMessage::Close, cx);
        Outcome::SessionCreated {
            session_id: session.seal(&settings.name, &settings.keys, cx.host),
        }
    }

    fn close_client_session(&mut self, cx: &mut Context) {
        let Some(session) = &self.authorization.session else { return };
        let registry =
            SessionRegistry::new(&self.profile.settings, &self.authorization.principal, cx.host);
        let backends = registry.list_backends(session);
        registry.remove_session(session);
        self.send_to_each(backends, &SessionMessage::Close, cx);
    }

    fn cancel_request(&mut self, request_id: &str, cx: &mut Context) {
        let Some(session) = &self.authorization.session else { return };
        let record = Record::empty(cx.host.now_ms() + CANCELLATION_LIFETIME_MS);
        let _ = CANCELLED_REQUESTS.insert(
            &derive_cancellation_key(session, request_id),
            &record,
            cx.host,
        );
        // It is not known which backend has the request. The others ignore an unknown id.
        let registry =
            SessionRegistry::new(&self.profile.settings, &self.authorization.principal, cx.host);
        let mut backends = registry.list_backends(session);
        backends.retain(|backend| backend.id.is_some());
        self.send_to_each(backends, &SessionMessage::cancel(request_id), cx);
    }

    fn send_to_each(
        &mut self,
        sessions: Vec<BackendSession>,
        message: &SessionMessage,
        cx: &mut Context,
    ) {
        for session in sessions {
            if matches!(message, SessionMessage::Close) && session.id.is_none() {
                continue;
            }
            if let Some(target) = self
                .profile
                .iter_mcp_targets()
                .find(|target| target.destination.id == session.backend)
            {
                let purpose = CalloutPurpose::Message(message.clone());
                self.sequences.push(CalloutSequence::start(
                    target,
                    self.sequences.len(),
                    purpose,
                    Some(session),
                    &self.authorization,
                    cx,
                ));
            }
        }
    }
}
