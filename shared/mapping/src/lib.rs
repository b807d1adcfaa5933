//! Builds a REST tool's HTTP request from its arguments.
//!
//! The policy stage calls [`build_request`] once, before it charges a quota or asks for approval.
//! It checks the resulting path, and the router stage sends exactly that request.
#![warn(missing_docs)]

mod argument;
mod body;
mod error;
mod path;
mod request;
mod style;

pub use error::{ArgumentError, SerializationError};
pub use path::get_leading_text;
pub use request::{build_request, has_query_argument};
pub use style::percent_encode;
