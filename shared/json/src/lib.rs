//! Validates, reads and writes JSON text in place, without building a value tree.
//!
//! - [`Cursor`] reads a document from start to end and validates it as it goes.
//! - [`Json`] is the text of one value that has already been validated.
//! - [`ObjectWriter`] appends a JSON object to a byte buffer.
//! - [`Decimal`] compares numbers exactly. Numbers are never converted to floats, so they keep
//!   every digit.
//!
//! String scanning and escaping use 128-bit SIMD. The tests in `tests/` compare both with
//! `serde_json`, natively and (through the crate in `wasm-test/`) on `wasm32`.
#![warn(missing_docs)]

mod cursor;
mod error;
mod escape;
mod number;
mod parse;
mod scan;
mod simd;
mod string;
mod value;
mod write;

pub use cursor::Cursor;
pub use error::Error;
pub use escape::{write_escaped, write_quoted};
pub use number::Decimal;
pub use string::{JsonString, KeyPrefix};
pub use value::{Json, Kind};
pub use write::{ObjectWriter, into_string, to_json_string};

/// Returns `bytes` as a string slice, or `None` if they are not valid UTF-8.
pub fn decode_utf8(bytes: &[u8]) -> Option<&str> {
    simdutf8::basic::from_utf8(bytes).ok()
}
