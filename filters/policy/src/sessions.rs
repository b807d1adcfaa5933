//! Verifies a session-based client's session id, and records the sessions that have been closed.

use toolgate_config::plan::PolicyProfilePlan;
use toolgate_protocol::{Keys, Reason, RpcError, Session};
use toolgate_stage::Host;
use toolgate_stage::table::{Record, SharedTable};

/// Sessions that a client has closed on this proxy. Other proxies learn of it from the backends.
pub const CLOSED_SESSIONS: SharedTable =
    SharedTable { name: "closed", bucket_count: 256, bucket_size: 32, evicts: true };

/// Returns the session of `session_id`. A request without one is served with no session.
pub fn verify_session(
    session_id: Option<&str>,
    principal: &str,
    profile: &PolicyProfilePlan,
    keys: &Keys,
    host: &dyn Host,
) -> Result<Option<Session>, RpcError> {
    if !profile.has_sessions {
        return Ok(None);
    }
    let Some(id) = session_id else { return Ok(None) };
    let session = Session::open(id, &profile.name, keys, host.now_ms())
        .ok_or_else(RpcError::session_not_found)?;
    if !session.belongs_to(principal) {
        return Err(RpcError::new(
            Reason::SessionOwnerMismatch,
            "This session belongs to another caller",
        ));
    }
    if CLOSED_SESSIONS.get(&session.id, host).is_some() {
        return Err(RpcError::session_not_found());
    }
    Ok(Some(session))
}

pub fn mark_session_closed(session: &Session, host: &dyn Host) {
    // The table evicts, so only contention fails the write, and the backends still know.
    let _ = CLOSED_SESSIONS.insert(&session.id, &Record::empty(session.expires_at), host);
}
