//! MCP servers as backends, from a client of any revision to a server of any revision.

pub mod backend_error;
pub mod message;
pub mod registry;
pub mod relay;
pub mod request;
pub mod session;
pub mod sse;
