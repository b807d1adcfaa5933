//! The router stage: it turns an authorized call into a backend's request, and the backend's
//! response into an outcome.
//!
//! The call itself goes out through Envoy's router. Only supporting requests, such as a token
//! request or an MCP handshake, are HTTP callouts.
#![warn(missing_docs)]

mod buffered_response;
mod cache;
mod call;
mod callout_sequence;
mod credential;
mod dispatch;
mod failure;
mod mcp;
mod profile;
mod sandbox;
mod session_lifecycle;
mod stage;
mod token;

pub use mcp::sse;
pub use stage::{build_factory, load_filter};
