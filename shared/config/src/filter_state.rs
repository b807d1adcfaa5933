//! The keys of the filter state that the filters write. No client can write filter state.
//!
//! A filter uses a key as it is here. Envoy's config must put [`PREFIX`] before it.

/// What Envoy puts before a key that a wasm filter writes.
pub const PREFIX: &str = "wasm.";

/// The call that one filter passes to the next.
pub const CALL: &str = "toolgate.call";
/// What a filter tells the previous one about a response.
pub const RESPONSE: &str = "toolgate.response";
/// Identifies a stream's reader to its holder, in the `paired` layout.
pub const READER: &str = "toolgate.reader";
/// Marks a request that a filter has built for a backend. The dispatch routes match on it.
pub const DISPATCH: &str = "toolgate.dispatch";
/// The only value of [`DISPATCH`].
pub const DISPATCH_VALUE: &str = "1";

/// The mcp filter's part of the audit record, or the whole record of the fused module.
pub const MCP_AUDIT: &str = "toolgate.audit.mcp";
/// The policy filter's part of the audit record.
pub const POLICY_AUDIT: &str = "toolgate.audit.policy";
/// The router filter's part of the audit record.
pub const ROUTER_AUDIT: &str = "toolgate.audit.router";
