//! Proves that `toolgate-validate` does not depend on `std`.
//!
//! With the `proof` feature this crate defines a panic handler. `std` defines one too, so the build
//! fails if any dependency links it.
#![no_std]

pub use toolgate_validate::Tool;

#[cfg(feature = "proof")]
#[panic_handler]
fn handle_panic(_: &core::panic::PanicInfo) -> ! {
    loop {}
}
