//! The policy stage as a wasm module.

use toolgate_host::{FilterKind, Module};

toolgate_host::module!(Module {
    kind: FilterKind::Policy,
    load_filter: toolgate_policy::load_filter
});
