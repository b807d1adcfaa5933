//! The router stage as a wasm module.

use toolgate_host::{FilterKind, Module};

toolgate_host::module!(Module {
    kind: FilterKind::Router,
    load_filter: toolgate_router::load_filter
});
