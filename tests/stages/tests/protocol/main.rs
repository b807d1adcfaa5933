//! MCP on the wire: the JSON-RPC envelope, each revision, listing, origins and limits.

mod envelope;
mod headers;
mod legacy;
mod limits;
mod listing;
mod modern;
mod origin;
mod param_headers;
mod unread_requests;
