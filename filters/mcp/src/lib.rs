//! The mcp stage: it speaks MCP to clients.
//!
//! It parses a request of any revision, validates a call's arguments, and writes every response. It
//! does not decide who may have that response: each request goes on to the policy stage.
#![warn(missing_docs)]

mod arguments;
mod check;
mod compiled;
mod disclosure;
mod factory;
mod failure;
mod listing;
mod masking;
mod message;
mod methods;
mod metrics;
mod profile;
mod request_headers;
mod response;
mod result;
mod stage;
mod telemetry;
mod version;

pub use check::check;
pub use factory::{build_factory, load_filter};
