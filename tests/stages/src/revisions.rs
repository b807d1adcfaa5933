//! The MCP revisions that the tests use.

/// The stateless revision.
pub const MODERN: &str = "2026-07-28";
/// The newest revision that has sessions.
pub const LEGACY: &str = "2025-11-25";
/// The newest revision with sessions, and the newest without.
pub const LATEST_REVISIONS: [&str; 2] = [LEGACY, MODERN];
/// Every revision that the gateway serves by default.
pub const REVISIONS: [&str; 4] = ["2025-03-26", "2025-06-18", LEGACY, MODERN];
