//! Sessions with legacy backends: the messages that open, use and close one.

use super::message::Message;
use super::sse;
use crate::credential::ResolvedCredential;
use crate::dispatch::USER_AGENT;
use crate::profile::{SessionlessBackend, ToolTarget};
use toolgate_config::headers::AFFINITY_HEADER;
use toolgate_json::{Json, ObjectWriter};
use toolgate_protocol::digest::{Key, derive_key};
use toolgate_protocol::{
    BackendSession, Headers, HttpResponse, IMPLEMENTATION, Identity, Revision, Session,
};
use toolgate_stage::table::SharedTable;
use toolgate_stage::{Host, HttpCallout};

/// Requests that a legacy client has cancelled. The call itself may be on another worker.
pub const CANCELLED_REQUESTS: SharedTable =
    SharedTable { name: "cancelled", bucket_count: 64, bucket_size: 32, evicts: true };
const TIMEOUT_MS: u64 = 5000;
/// How long a backend that issued no session id is called without a handshake.
const SESSIONLESS_LIFETIME_MS: u64 = 60_000;
const MAX_INITIALIZE_RESULT_DEPTH: usize = 64;

pub fn derive_cancellation_key(session: &Session, request_id: &str) -> Key {
    derive_key(&[&session.id, Json::new_unchecked(request_id).to_canonical_text().as_bytes()])
}

/// A session that the response to `initialize` has yet to fill in.
pub fn create_session(target: &ToolTarget, host: &dyn Host) -> BackendSession {
    BackendSession {
        backend: target.destination.id,
        revision: Revision::November2025,
        id: None,
        affinity: u32::from_le_bytes(host.generate_random()),
    }
}

/// Returns a session that needs no handshake, if the backend recently issued no session id.
pub fn find_sessionless(target: &ToolTarget, host: &dyn Host) -> Option<BackendSession> {
    let backends = target.profile.sessionless_backends.borrow();
    let backend = backends
        .get(&target.destination.id)
        .filter(|backend| host.now_ms() < backend.expires_at)?;
    Some(BackendSession { revision: backend.revision, ..create_session(target, host) })
}

pub fn mark_sessionless(target: &ToolTarget, revision: Revision, host: &dyn Host) {
    let backend =
        SessionlessBackend { revision, expires_at: host.now_ms() + SESSIONLESS_LIFETIME_MS };
    target.profile.sessionless_backends.borrow_mut().insert(target.destination.id, backend);
}

pub fn unmark_sessionless(target: &ToolTarget) {
    target.profile.sessionless_backends.borrow_mut().remove(&target.destination.id);
}

/// Copies the revision and the id from the response to `initialize`, and returns whether it is valid.
pub fn accept_initialize_response(response: &HttpResponse, session: &mut BackendSession) -> bool {
    let is_stream = response.headers.has_media_type(Headers::EVENT_STREAM);
    let events = if is_stream { sse::Parser::parse_complete(&response.body) } else { Vec::new() };
    let version = events.iter().chain([&response.body]).find_map(|bytes| {
        let message = Message::parse(bytes, MAX_INITIALIZE_RESULT_DEPTH)?;
        message.result.get_json(bytes)?.get("protocolVersion")?.decode_string()
    });
    let revision = version.and_then(|version| Revision::parse(&version));
    let Some(revision) = revision.filter(|revision| !revision.is_stateless()) else { return false };
    session.revision = revision;
    session.id = response.headers.get("mcp-session-id").map(String::from);
    let is_valid_id = |id: &String| {
        id.len() <= BackendSession::MAX_ID_BYTES && id.bytes().all(|byte| byte.is_ascii_graphic())
    };
    response.headers.status() == 200 && session.id.as_ref().is_none_or(is_valid_id)
}

/// Adds the headers of any message on `session` after `initialize`.
pub fn add_session_headers(session: &BackendSession, headers: &mut Headers) {
    headers.push(AFFINITY_HEADER, session.affinity.to_string());
    headers.push("mcp-protocol-version", session.revision.as_str());
    if let Some(id) = &session.id {
        headers.push("mcp-session-id", id);
    }
}

pub fn add_json_headers(headers: &mut Headers) {
    headers
        .push("content-type", "application/json")
        .push("accept", "application/json, text/event-stream");
}

/// A message to a legacy backend that is not a tool call.
#[derive(Clone)]
pub enum SessionMessage {
    Initialize(String),
    Post(String),
    Close,
}

fn build_message(add_members: impl FnOnce(&mut ObjectWriter)) -> String {
    ObjectWriter::build_string(|message| add_members(message.write_string("jsonrpc", "2.0")))
}

impl SessionMessage {
    pub fn initialize(capabilities: &str) -> SessionMessage {
        SessionMessage::Initialize(build_message(|message| {
            // Request ids must be unique in a session, and the client's own are used on it later.
            message.write_string("id", "toolgate-initialize").write_string("method", "initialize");
            let mut params = message.begin_object("params");
            params.write_string("protocolVersion", Revision::November2025.as_str());
            params
                .write_json("capabilities", capabilities)
                .write_json("clientInfo", IMPLEMENTATION);
        }))
    }

    pub fn initialized() -> SessionMessage {
        SessionMessage::Post(build_message(|message| {
            message.write_string("method", "notifications/initialized");
        }))
    }

    pub fn cancel(request_id: &str) -> SessionMessage {
        SessionMessage::Post(build_message(|message| {
            message.write_string("method", "notifications/cancelled");
            message.begin_object("params").write_json("requestId", request_id);
        }))
    }

    /// `member_name` is `result` or `error`.
    pub fn response(id: &str, member_name: &str, member_json: &str) -> SessionMessage {
        SessionMessage::Post(build_message(|message| {
            message.write_json("id", id).write_json(member_name, member_json);
        }))
    }

    pub fn build_callout(
        &self,
        callout_id: Option<usize>,
        target: &ToolTarget,
        session: &BackendSession,
        credential: &ResolvedCredential,
        identity: &Identity,
    ) -> HttpCallout {
        let upstream = &target.destination.upstream;
        let (method, body) = match self {
            SessionMessage::Initialize(body) | SessionMessage::Post(body) => {
                ("POST", body.as_str())
            }
            SessionMessage::Close => ("DELETE", ""),
        };
        let mut headers = Headers::from_iter([
            (":method", method),
            (":authority", &upstream.authority),
            ("user-agent", USER_AGENT),
            ("accept-encoding", "identity"),
        ]);
        let path = target.tool.mcp_binding().map_or("/", |binding| &binding.path);
        credential.apply(&upstream.join_path(path), &mut headers);
        add_json_headers(&mut headers);
        if matches!(self, SessionMessage::Initialize(_)) {
            headers.push(AFFINITY_HEADER, session.affinity.to_string());
            if upstream.is_health_checked() {
                // Each retry hashes to the same replica, so they must outlast one health check interval.
                headers
                    .push("x-envoy-retry-on", "connect-failure")
                    .push("x-envoy-max-retries", "16");
            }
        } else {
            add_session_headers(session, &mut headers);
        }
        for (name, value) in identity.iter_headers() {
            headers.push(name, value);
        }
        HttpCallout {
            callout_id,
            cluster: upstream.cluster.clone(),
            headers,
            body: body.into(),
            timeout_ms: TIMEOUT_MS,
        }
    }
}
