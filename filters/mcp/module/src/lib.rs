//! The mcp stage as a wasm module.

use toolgate_host::{FilterKind, Module};

toolgate_host::module!(Module { kind: FilterKind::Mcp, load_filter: toolgate_mcp::load_filter });
