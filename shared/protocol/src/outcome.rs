//! How a request ended, before the mcp stage writes that in the client's revision of MCP.

use crate::content::{BackendContent, Content, InputRequired};
use crate::error::{Failure, RpcError};
use serde::{Deserialize, Serialize};
use std::rc::Rc;

/// How a request ended. Only [`Outcome::Content`] can contain text from a backend.
#[derive(Debug, Serialize, Deserialize)]
pub enum Outcome {
    /// The caller may have the response that the mcp stage prepared.
    Authorized,
    /// The tools that the caller may see.
    ToolList(ToolList),
    /// A session was opened for a legacy client.
    SessionCreated {
        /// The value of `Mcp-Session-Id`.
        session_id: String,
    },
    /// A JSON document that is not an MCP message.
    Document(String),
    /// The user must approve the call first.
    ApprovalRequired(InputRequired),
    /// A JSON-RPC error.
    Error(RpcError),
    /// A failed tool call.
    Failure(Failure),
    /// What a backend answered.
    Content(BackendContent<Content>),
}

impl From<RpcError> for Outcome {
    fn from(error: RpcError) -> Self {
        Outcome::Error(error)
    }
}

impl From<Failure> for Outcome {
    fn from(failure: Failure) -> Self {
        Outcome::Failure(failure)
    }
}

/// What one caller may see of the catalog.
#[derive(Debug, Serialize, Deserialize)]
pub struct ToolList {
    /// The tools that policy shows to the caller.
    pub visible: ToolFingerprints,
    /// The tools whose quota the caller has exhausted.
    pub over_quota: ToolFingerprints,
    /// The keys of `search.agents` that the caller's claims name.
    pub agents: Vec<String>,
}

/// The fingerprints of some tools, ordered by tool name. A clone shares the list.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ToolFingerprints(Rc<serde_bytes::ByteBuf>);

impl ToolFingerprints {
    /// Iterates over the fingerprints.
    pub fn iter(&self) -> impl Iterator<Item = u64> {
        self.0.as_chunks::<8>().0.iter().map(|bytes| u64::from_le_bytes(*bytes))
    }
}

impl FromIterator<u64> for ToolFingerprints {
    fn from_iter<T: IntoIterator<Item = u64>>(fingerprints: T) -> Self {
        let words: Vec<[u8; 8]> = fingerprints.into_iter().map(u64::to_le_bytes).collect();
        ToolFingerprints(Rc::new(words.into_flattened().into()))
    }
}
