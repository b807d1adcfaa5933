//! Limits the CPU time that one check of untrusted input may take.
//!
//! Schemas, regexes and CEL expressions come from an operator, but a client chooses the input, and
//! some combinations would run for hours. [`run_with_fuel`] runs a check with a limited amount of *fuel*,
//! and the check calls [`consume_fuel`] before each piece of work. Fuel is counted in *steps* of some tens
//! of nanoseconds and not in elapsed time, so the result never depends on the machine's load.
//!
//! Regex engines have no hook for metering, so [`RegexCost`] estimates the worst-case cost of a search
//! from the regex's syntax, and [`MeteredRegex`] charges that cost in advance.
#![warn(missing_docs)]

mod cost;
mod dialect;
mod fuel;
mod pattern;

pub use cost::RegexCost;
pub use dialect::normalize_regex;
pub use fuel::{OutOfFuel, consume_fuel, run_with_fuel, try_consume_fuel};
pub use pattern::{MeteredRegex, RegexError};
