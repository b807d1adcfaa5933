//! The revisions of MCP.

use serde::{Deserialize, Serialize};

/// A revision of MCP. Session ids store its position, so a new one goes at the end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Revision {
    /// 2024-11-05.
    November2024,
    /// 2025-03-26.
    March2025,
    /// 2025-06-18.
    June2025,
    /// 2025-11-25.
    November2025,
    /// 2026-07-28.
    July2026,
}

impl Revision {
    /// Every revision, oldest first.
    pub const ALL: [Revision; 5] =
        [Self::November2024, Self::March2025, Self::June2025, Self::November2025, Self::July2026];

    /// Iterates over the session-based revisions, newest first.
    pub fn iter_legacy() -> impl Iterator<Item = Revision> {
        Self::ALL.into_iter().rev().filter(|revision| !revision.is_stateless())
    }

    /// Parses a protocol version such as `2025-11-25`.
    pub fn parse(version: &str) -> Option<Revision> {
        Self::ALL.into_iter().find(|revision| revision.as_str() == version)
    }

    /// The protocol version as it is written in messages.
    pub const fn as_str(self) -> &'static str {
        match self {
            Revision::November2024 => "2024-11-05",
            Revision::March2025 => "2025-03-26",
            Revision::June2025 => "2025-06-18",
            Revision::November2025 => "2025-11-25",
            Revision::July2026 => "2026-07-28",
        }
    }

    /// Whether the revision has no handshake and no sessions.
    pub fn is_stateless(self) -> bool {
        self >= Revision::July2026
    }
}
