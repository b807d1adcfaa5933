//! Decides what becomes of each message that an MCP backend sends during a call.

use super::backend_error::{infer_error_delivery, translate_error};
use super::message::{Message, is_same_id};
use super::session::SessionMessage;
use crate::profile::ProfileSettings;
use serde::{Deserialize, Serialize};
use toolgate_json::{Json, Kind, ObjectWriter};
use toolgate_protocol::{
    AuthorizationContext, BackendSession, Content, Delivery, Failure, InputRequired, Reason,
    Revision, ServerMessage, ToolCall, ToolResult, code, meta,
};
use toolgate_stage::Host;

/// In ascending severity.
const LOG_LEVELS: [&str; 8] =
    ["debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"];
/// A relayed request's id is part of the id that the client sees.
const MAX_RELAYED_ID_BYTES: usize = 256;

pub enum RelayAction {
    /// The call has ended with the backend's response, or with the gateway's error about it.
    Complete(Result<Content, Failure>),
    /// The call has ended with the backend's JSON-RPC error.
    Fail(Content, Delivery),
    SendToClient(ServerMessage),
    SendToBackend(SessionMessage),
    Discard,
}

/// Which notifications the client asked for.
pub struct NotificationOptions {
    /// As JSON.
    progress_token: Option<String>,
    /// An index of `LOG_LEVELS`.
    min_severity: Option<usize>,
}

impl NotificationOptions {
    pub fn from_call(call: &ToolCall) -> NotificationOptions {
        let [token, level] = Json::new_unchecked(call.meta.as_deref().unwrap_or("{}"))
            .get_members(["progressToken", meta::LOG_LEVEL]);
        NotificationOptions {
            progress_token: token.map(|token| token.as_str().into()),
            min_severity: level.and_then(get_severity),
        }
    }
}

fn get_severity(level: Json) -> Option<usize> {
    LOG_LEVELS.iter().position(|known| *known == level.to_unquoted_text())
}

/// A backend's request, encrypted into the id that the client sees. The client's response is a new
/// POST that may reach any replica, and this tells that replica where to send it.
#[derive(Serialize, Deserialize)]
pub struct RelayedRequestId {
    pub session: BackendSession,
    /// The backend's own id, as JSON.
    pub id: String,
}

impl RelayedRequestId {
    pub fn open(
        id: &str,
        profile: &ProfileSettings,
        authorization: &AuthorizationContext,
    ) -> Option<RelayedRequestId> {
        profile.keys.open_text(&Self::build_context(profile, authorization), id)
    }

    fn seal(
        &self,
        profile: &ProfileSettings,
        authorization: &AuthorizationContext,
        host: &dyn Host,
    ) -> String {
        profile.keys.seal_text(&Self::build_context(profile, authorization), self, host)
    }

    fn build_context<'a>(
        profile: &'a ProfileSettings,
        authorization: &'a AuthorizationContext,
    ) -> [&'a [u8]; 3] {
        [
            b"question",
            profile.name.as_bytes(),
            authorization.session.as_ref().map_or(&[], |session| &session.id),
        ]
    }
}

pub struct Relay<'a> {
    pub profile: &'a ProfileSettings,
    pub call: &'a ToolCall,
    pub client_revision: Revision,
    pub authorization: &'a AuthorizationContext,
    /// `None` for a stateless backend.
    pub session: Option<&'a BackendSession>,
    pub options: &'a NotificationOptions,
    pub host: &'a dyn Host,
}

pub fn create_malformed_failure() -> Failure {
    Failure::new(Reason::BadBackendReply, "its backend did not answer with a valid MCP result")
}

impl Relay<'_> {
    pub fn handle_message(&self, bytes: Vec<u8>) -> RelayAction {
        let Some(message) = Message::parse(&bytes, self.profile.endpoint.max_json_depth) else {
            return RelayAction::Complete(Err(create_malformed_failure()));
        };
        let id = message.id.get_json(&bytes);
        let method = message.method.get_json(&bytes).and_then(Json::decode_string);
        let params = message.params.get_json(&bytes);
        let has_call_id = id.is_some_and(|id| is_same_id(id, Json::new_unchecked(&self.call.id)));
        match (method, id, message.error.get_json(&bytes)) {
            (Some(method), Some(id), _) => self.handle_request(&method, id, params),
            (Some(method), None, _) => self.handle_notification(&method, params),
            (None, _, Some(error)) if has_call_id || id.is_none() => {
                let session = self.authorization.session.as_ref();
                let content = translate_error(error, self.call, self.client_revision, session);
                RelayAction::Fail(content, infer_error_delivery(error))
            }
            (None, _, None) if has_call_id => {
                RelayAction::Complete(self.read_result(message, bytes))
            }
            _ => RelayAction::Discard,
        }
    }

    fn read_result(&self, message: Message, bytes: Vec<u8>) -> Result<Content, Failure> {
        match message.result_type.get_json(&bytes).map(Json::to_unquoted_text).as_deref() {
            Some("input_required") => return self.read_input_required(&message, &bytes),
            Some("complete") | None if message.content.get_kind(&bytes) == Some(Kind::Array) => {}
            _ => return Err(create_malformed_failure()),
        }
        Ok(Content::Result(ToolResult {
            is_error: message
                .is_error
                .get_json(&bytes)
                .is_some_and(|flag| flag.as_str() != "false"),
            content: message.content.0.unwrap_or_default(),
            structured: message.structured.0,
            meta: message.meta.0,
            message: bytes,
        }))
    }

    fn read_input_required(&self, message: &Message, bytes: &[u8]) -> Result<Content, Failure> {
        if !self.client_revision.is_stateless() || self.session.is_some() {
            let cause = "it needs input from the user, which takes a client of MCP 2026-07-28";
            return Err(Failure::new(Reason::InputRequired, cause));
        }
        let requests = message
            .input_requests
            .get_json(bytes)
            .filter(|requests| requests.is_kind(Kind::Object));
        let state = message.request_state.get_json(bytes).and_then(Json::decode_string);
        if requests.is_none() && state.is_none() {
            return Err(create_malformed_failure());
        }
        Ok(Content::InputRequired(InputRequired {
            requests: requests.map(|requests| requests.as_str().into()),
            state: state.map(Into::into),
        }))
    }

    fn handle_notification(&self, method: &str, params: Option<Json>) -> RelayAction {
        match params {
            Some(params) if self.is_requested(method, params) == Some(true) => {
                RelayAction::SendToClient(ServerMessage {
                    method: method.into(),
                    id: None,
                    params: Some(params.as_str().into()),
                })
            }
            _ => RelayAction::Discard,
        }
    }

    /// Whether the client asked for this notification. `None` if a field that decides it is absent.
    fn is_requested(&self, method: &str, params: Json) -> Option<bool> {
        let is_stateless = self.client_revision.is_stateless();
        Some(match method {
            "notifications/progress" => is_same_id(
                params.get("progressToken")?,
                Json::new_unchecked(self.options.progress_token.as_deref()?),
            ),
            "notifications/message" => {
                is_stateless && get_severity(params.get("level")?)? >= self.options.min_severity?
            }
            "notifications/elicitation/complete" => !is_stateless,
            _ => false,
        })
    }

    fn handle_request(&self, method: &str, id: Json, params: Option<Json>) -> RelayAction {
        let Some(session) = self.session else { return RelayAction::Discard };
        let can_relay = match method {
            "ping" => {
                return RelayAction::SendToBackend(SessionMessage::response(
                    id.as_str(),
                    "result",
                    "{}",
                ));
            }
            "elicitation/create" => self.has_client_capability("elicitation"),
            "sampling/createMessage" => self.has_client_capability("sampling"),
            _ => false,
        };
        if !can_relay
            || self.authorization.blocks_input_requests
            || id.as_str().len() > MAX_RELAYED_ID_BYTES
        {
            let error = ObjectWriter::build_string(|error| {
                error.write_json("code", &code::UNKNOWN_METHOD.to_string());
                error
                    .write_string("message", "The gateway cannot relay this request to its client");
            });
            return RelayAction::SendToBackend(SessionMessage::response(
                id.as_str(),
                "error",
                &error,
            ));
        }
        let relayed_id = RelayedRequestId { session: session.clone(), id: id.as_str().into() };
        RelayAction::SendToClient(ServerMessage {
            method: method.into(),
            id: Some(relayed_id.seal(self.profile, self.authorization, self.host)),
            params: params.map(|params| params.as_str().into()),
        })
    }

    fn has_client_capability(&self, name: &str) -> bool {
        let session = self.authorization.session.as_ref();
        session
            .is_some_and(|session| Json::new_unchecked(&session.capabilities).get(name).is_some())
    }
}
