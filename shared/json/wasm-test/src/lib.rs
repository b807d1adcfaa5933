//! The differential tests of `toolgate-json`, as a wasm module that `run.mjs` runs under Node.js.
//!
//! Native tests execute the host's SIMD instructions, while the filters execute wasm's. This module
//! exports each test as `test_<name>`. A failing test passes its panic message to the runner.
#![cfg(target_family = "wasm")]
#![warn(missing_docs)]
#![allow(unsafe_code, reason = "exports and imports are the module's ABI")]

#[cfg(not(target_feature = "simd128"))]
compile_error!("these tests need the `simd128` target feature, which .cargo/config.toml enables");

#[path = "../../tests/against_serde.rs"]
mod against_serde;

#[link(wasm_import_module = "runner")]
unsafe extern "C" {
    /// Passes a UTF-8 panic message to the runner, which only reads the module's memory.
    safe fn report_panic(message: *const u8, length: usize);
}

/// Forwards panic messages to the runner, because this target has no standard error stream.
#[unsafe(no_mangle)]
pub extern "C" fn install_panic_hook() {
    std::panic::set_hook(Box::new(|info| {
        let message = info.to_string();
        report_panic(message.as_ptr(), message.len());
    }));
}
