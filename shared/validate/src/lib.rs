//! The typed tool model and every check on it.
//!
//! [`Tool::from_value`] validates one tool definition from a config. It returns a [`Tool`], or adds every
//! [`Problem`] of the definition to a [`Report`]. The importers, `toolgate check` and the filters
//! all call it, so they accept the same tools. The crate needs `alloc`, but not `std`.
#![no_std]
#![warn(missing_docs)]

extern crate alloc;

pub mod digest;
mod embedded_json;
mod fingerprint;
pub mod header;
pub mod mapping;
mod name;
mod problem;
mod read;
mod restriction;
pub mod retry;
pub mod safety;
pub mod schema;
pub mod spec;
mod suggest;
pub mod target;
pub mod template;
pub mod tool;

pub use embedded_json::{decode_embedded_json, parse_embedded_json, parse_json_with_unique_keys};
pub use problem::{DiagnosticPath, Problem, ProblemCode, Report, Severity};
pub use read::{Deferred, OneOrMany, read_settings};
pub use suggest::find_closest_match;
pub use tool::Tool;
