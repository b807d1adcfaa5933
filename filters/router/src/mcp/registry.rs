//! The backend sessions that this proxy has opened for each caller.
//!
//! The registry enforces `maxSessionsPerClient`, and holds the backend sessions that do not fit in
//! a session id. It is safe to lose: sessions then stay open until their backends expire them.

use crate::profile::ProfileSettings;
use serde::{Deserialize, Serialize};
use toolgate_protocol::digest::{Key, derive_key};
use toolgate_protocol::{BackendSession, Session};
use toolgate_stage::Host;
use toolgate_stage::table::{Record, SharedTable};

/// One record for each caller: an encrypted list of its sessions, least recently used first.
pub const OPEN_SESSIONS: SharedTable =
    SharedTable { name: "sessions", bucket_count: 1024, bucket_size: 8, evicts: true };

#[derive(Clone, Serialize, Deserialize)]
struct RegisteredSession {
    id: Key,
    expires_at: u64,
    backends: Vec<BackendSession>,
}

/// One caller's sessions in one profile.
pub struct SessionRegistry<'a> {
    profile: &'a ProfileSettings,
    host: &'a dyn Host,
    key: Key,
}

impl<'a> SessionRegistry<'a> {
    pub fn new(profile: &'a ProfileSettings, principal: &str, host: &'a dyn Host) -> Self {
        SessionRegistry {
            profile,
            host,
            key: derive_key(&[profile.name.as_bytes(), principal.as_bytes()]),
        }
    }

    /// Adds a session. Returns the backend sessions to close: those of the caller's least recently
    /// used sessions beyond `maxSessionsPerClient`.
    pub fn register_session(
        &self,
        session: &Session,
        backends: Vec<BackendSession>,
    ) -> Vec<BackendSession> {
        if backends.iter().all(|backend| backend.id.is_none()) {
            return Vec::new();
        }
        let added = RegisteredSession { id: session.id, expires_at: session.expires_at, backends };
        let mut evicted = Vec::new();
        self.update_sessions(&mut |sessions| {
            sessions.push(added.clone());
            let excess_count =
                sessions.len().saturating_sub(self.profile.endpoint.max_sessions_per_client);
            evicted = sessions.drain(..excess_count).flat_map(|session| session.backends).collect();
        });
        evicted
    }

    /// Makes `session` the last one to be evicted.
    pub fn mark_used(&self, session: &Session) {
        self.update_sessions(&mut |sessions| {
            sessions.sort_by_key(|registered| registered.id == session.id)
        });
    }

    pub fn remove_session(&self, session: &Session) {
        self.update_sessions(&mut |sessions| {
            sessions.retain(|registered| registered.id != session.id)
        });
    }

    /// Returns the backend sessions of `session`, including any that do not fit in its id.
    pub fn list_backends(&self, session: &Session) -> Vec<BackendSession> {
        if session.may_omit_backends() {
            let sessions = self.decrypt_sessions(OPEN_SESSIONS.get(&self.key, self.host));
            if let Some(registered) =
                sessions.into_iter().find(|registered| registered.id == session.id)
            {
                return registered.backends;
            }
        }
        session.backends.clone()
    }

    fn update_sessions(&self, change: &mut dyn FnMut(&mut Vec<RegisteredSession>)) {
        // The table evicts, so only contention fails the update.
        let _ = OPEN_SESSIONS.update(&self.key, self.host, &mut |record| {
            let mut sessions = self.decrypt_sessions(record);
            change(&mut sessions);
            let expires_at = sessions.iter().map(|session| session.expires_at).max().unwrap_or(0);
            Some(Record {
                expires_at,
                value: self.profile.keys.seal(&[b"sessions", &self.key], &sessions, self.host),
            })
        });
    }

    fn decrypt_sessions(&self, record: Option<Record>) -> Vec<RegisteredSession> {
        record
            .and_then(|record| self.profile.keys.open(&[b"sessions", &self.key], &record.value))
            .unwrap_or_default()
    }
}
