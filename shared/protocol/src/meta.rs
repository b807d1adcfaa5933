//! The `_meta` keys that MCP reserves.

use toolgate_json::{Json, Kind};

/// The prefix of every reserved key.
pub const PREFIX: &str = "io.modelcontextprotocol/";
/// The revision of a stateless request.
pub const VERSION: &str = "io.modelcontextprotocol/protocolVersion";
/// The client's capabilities.
pub const CAPABILITIES: &str = "io.modelcontextprotocol/clientCapabilities";
/// The client's name and version.
pub const CLIENT: &str = "io.modelcontextprotocol/clientInfo";
/// The server's name and version.
pub const SERVER: &str = "io.modelcontextprotocol/serverInfo";
/// The lowest severity of the log messages that the client wants.
pub const LOG_LEVEL: &str = "io.modelcontextprotocol/logLevel";

/// Whether a request's `_meta` declares support for form elicitation.
pub fn can_elicit(meta: Json) -> bool {
    let declared = meta.get(CAPABILITIES).and_then(|capabilities| capabilities.get("elicitation"));
    declared.is_some_and(|modes| {
        modes.is_kind(Kind::Object) && (modes.get("form").is_some() || modes.get("url").is_none())
    })
}
