//! A legacy client's session. All of it is in the session id, so any replica can serve it.
//!
//! The fields of these types and their order are a stored format.

use crate::digest::{Key, derive_key};
use crate::revision::Revision;
use crate::seal::{Keys, RandomSource};
use crate::wire;
use serde::{Deserialize, Serialize};

/// A legacy client's session with the gateway.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Session {
    /// Identifies the session in shared tables.
    pub id: Key,
    owner: Key,
    /// The Unix time in milliseconds at which the session ends.
    pub expires_at: u64,
    /// The client capabilities that can be relayed, as JSON.
    pub capabilities: String,
    /// The backend sessions that fit in the session id.
    pub backends: Vec<BackendSession>,
}

/// The gateway's session with one MCP backend.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BackendSession {
    /// The id of the backend's destination.
    pub backend: u64,
    /// The revision that the backend negotiated.
    pub revision: Revision,
    /// The backend's `Mcp-Session-Id`. `None` if the backend keeps no sessions.
    pub id: Option<String>,
    /// Hashed to select the backend's replica.
    pub affinity: u32,
}

impl BackendSession {
    /// The length of the longest session id that a backend may issue.
    pub const MAX_ID_BYTES: usize = 1024;
    /// The id, and the other fields at their longest.
    const MAX_PACKED_BYTES: usize = Self::MAX_ID_BYTES + 20;
}

impl Session {
    /// The length of the longest session id, well under the 8 KiB that proxies allow for a header.
    pub const MAX_ID_BYTES: usize = 4096;
    /// What is left of the id after base64 and encryption.
    const MAX_PACKED_BYTES: usize = Self::MAX_ID_BYTES / 4 * 3 - Keys::OVERHEAD_BYTES;

    /// A session of `principal` with no backends.
    pub fn new(
        principal: &str,
        capabilities: String,
        expires_at: u64,
        random: &dyn RandomSource,
    ) -> Session {
        let mut id = Key::default();
        random.fill_random(&mut id);
        Session {
            id,
            owner: derive_key(&[principal.as_bytes()]),
            expires_at,
            capabilities,
            backends: Vec::new(),
        }
    }

    /// Whether the session was created for `principal`.
    pub fn belongs_to(&self, principal: &str) -> bool {
        self.owner == derive_key(&[principal.as_bytes()])
    }

    /// Adds backend sessions in order, until one would make the id exceed [`Session::MAX_ID_BYTES`].
    pub fn add_backends(&mut self, backends: &[BackendSession]) {
        for backend in backends {
            self.backends.push(backend.clone());
            if self.get_packed_length() > Self::MAX_PACKED_BYTES {
                self.backends.pop();
                return;
            }
        }
    }

    /// Whether [`Session::add_backends`] may have left some backend sessions out.
    pub fn may_omit_backends(&self) -> bool {
        self.get_packed_length() + BackendSession::MAX_PACKED_BYTES > Self::MAX_PACKED_BYTES
    }

    /// Encrypts the session into a session id for `profile`.
    pub fn seal(&self, profile: &str, keys: &Keys, random: &dyn RandomSource) -> String {
        keys.seal_text(&[b"session", profile.as_bytes()], self, random)
    }

    /// Decrypts a session id. Returns `None` unless `profile` issued it and it has not expired.
    pub fn open(id: &str, profile: &str, keys: &Keys, now_ms: u64) -> Option<Session> {
        let session: Session = keys.open_text(&[b"session", profile.as_bytes()], id)?;
        (now_ms < session.expires_at).then_some(session)
    }

    fn get_packed_length(&self) -> usize {
        wire::pack(self, Vec::new()).len()
    }
}
