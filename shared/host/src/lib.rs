//! The adapter that runs a chain of stages inside Envoy. No other crate makes host calls.
//!
//! A wasm module is one call to [`module!`]. From the outside in:
//!
//! | Module | Job |
//! |---|---|
//! | `sdk` | Receives Envoy's callbacks from the `proxy-wasm` SDK |
//! | `root`, `load` | Load one config, and create a filter for each HTTP stream |
//! | `buffered`, `paired` | The two ways to hold a message's headers while its body arrives |
//! | `exchange` | Runs the chain for one request and its response, in any layout |
//! | `scheduler` | Callouts, timers and other work outside a stream's callbacks |
//! | `abi` | The host calls, as a trait that Envoy and the tests' fake implement |
#![warn(missing_docs)]

mod abi;
mod buffered;
mod claims;
mod exchange;
mod filter;
mod host;
mod load;
mod metrics;
mod module;
mod paired;
mod rejection;
mod root;
mod scheduler;
mod sdk;
#[cfg(test)]
mod tests;

pub use module::{LoadFilter, Module};
#[doc(hidden)]
pub use sdk::register_module;
pub use toolgate_config::FilterKind;
pub use toolgate_config::plan::FusedPlan;
pub use toolgate_stage::{FilterBuilder, StageFactories};

#[cfg(target_family = "wasm")]
#[global_allocator]
static ALLOCATOR: talc::wasm::WasmDynamicTalc = talc::wasm::new_wasm_dynamic_allocator();

/// Exports the entry point of a wasm module that runs the stages of a [`Module`].
#[macro_export]
macro_rules! module {
    ($module:expr) => {
        /// Called by Envoy once for each VM, before any other callback.
        #[allow(unsafe_code, reason = "Envoy finds the entry point by its name")]
        #[unsafe(no_mangle)]
        pub extern "C" fn _initialize() {
            $crate::register_module(&const { $module });
        }
    };
}
