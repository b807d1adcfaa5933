//! Fuzz targets. Each takes any bytes, and panics if an invariant is violated.
//!
//! They share one binary, because linking dominates the build time of each binary.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::indexing_slicing, clippy::panic)]

mod chunks;
mod envelope;
mod escape;
mod filter;
mod gateway;
mod json;
mod path;
mod relay;
mod seal;
mod sse;
mod tree;
mod wire;

#[path = "../../shared/json/tests/reference/mod.rs"]
mod against_serde;
#[path = "../../tests/stages/tests/policy/random_policy.rs"]
mod random_policy;
#[path = "../../tests/stages/tests/policy/reference_filter.rs"]
mod reference_filter;

use std::sync::LazyLock;

/// The target that `FUZZ_TARGET` names. Each has a directory in `seeds/`.
pub static TARGET: LazyLock<fn(&[u8])> =
    LazyLock::new(|| match std::env::var("FUZZ_TARGET").unwrap_or_default().as_str() {
        "envelope" => envelope::check_input,
        "escape" => escape::check_input,
        "filter" => filter::check_input,
        "json" => json::check_input,
        "path" => path::check_input,
        "relay" => relay::check_input,
        "seal" => seal::check_input,
        "sse" => sse::check_input,
        "wire" => wire::check_input,
        other => panic!("FUZZ_TARGET is `{other}`, which is not the name of a target"),
    });
