//! The messages that stages exchange, their wire format, and the state that travels encrypted.
//!
//! The mcp stage turns a client's request into a [`Call`]. The policy stage turns that into an
//! [`AuthorizedCall`], which is the only input that the router stage accepts. An [`Outcome`]
//! travels back. Whatever a backend wrote is inside a [`BackendContent`], and every error has a
//! [`Reason`].
#![warn(missing_docs)]

mod call;
mod content;
pub mod digest;
mod error;
mod http;
pub mod meta;
mod outcome;
mod reason;
mod redaction;
mod response;
mod revision;
mod seal;
mod session;
pub mod wire;

pub use call::{
    AuthorizationContext, AuthorizedCall, AuthorizedOperation, Call, Handoff, Identity, ItemKind,
    Operation, SessionOperation, ToolCall,
};
pub use content::{
    BackendContent, Content, InputRequired, Payload, Redact, ServerMessage, ToolResult,
};
pub use error::{Failure, RpcError};
pub use http::{Framing, Headers, HttpRequest, HttpResponse};
pub use outcome::{Outcome, ToolFingerprints, ToolList};
pub use reason::{OutcomeLabel, Reason, code};
pub use redaction::{MASK, Redactor};
pub use response::{
    BodyFormat, Completion, Delivery, PendingPayload, ResponseEvent, ResponseStart,
};
pub use revision::Revision;
pub use seal::{Keys, KeysError, RandomSource};
pub use session::{BackendSession, Session};

/// The JSON with which the gateway names itself to clients and to backends.
pub const IMPLEMENTATION: &str =
    concat!(r#"{"name":"toolgate","version":""#, env!("CARGO_PKG_VERSION"), r#""}"#);
