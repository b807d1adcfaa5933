//! What passes between the gateway and its backends: credentials, delivery, sessions and errors.

mod config_updates;
mod credential_redaction;
mod delivery;
mod mcp_errors;
mod mcp_server;
mod refunds;
mod sessions;
