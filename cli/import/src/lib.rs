//! Converts other formats to toolgate config: OpenAPI documents ([`openapi`]), the tool lists of
//! running MCP servers ([`mcp`]), and the files of two other gateways ([`light_gateway`] and
//! [`mcp_runtime`]).
//!
//! Each importer returns an [`Imported`]. It validates its output with the gateway's config loader,
//! and reports in a [`Note`] whatever it could not convert.

#![warn(missing_docs)]

mod catalog;
mod detect;
mod error;
mod input;
mod json;
pub mod light_gateway;
pub mod mcp;
mod mcp_client;
pub mod mcp_runtime;
mod names;
mod note;
pub mod openapi;
mod overlay;
mod text;
mod validation;

pub use catalog::{Settings, build_endpoint_id};
pub use detect::{ImportableFile, find_importable_file};
pub use error::Error;
pub use input::{FileError, FileErrorKind, parse_document, read_document, read_text};
pub use names::sanitize_name;
pub use note::{Note, NoteKind};
pub use overlay::Overlay;
pub use text::{escape_invisible, to_yaml};
pub use validation::CompileCheck;

use serde_json::Value;

/// The result of an import.
#[derive(Debug)]
pub struct Imported {
    /// The generated config sections.
    pub document: Value,
    /// What was skipped, and what the user should review.
    pub notes: Vec<Note>,
}
