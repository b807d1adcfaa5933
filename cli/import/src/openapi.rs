//! Imports OpenAPI 3 and Swagger 2.0 documents.
//!
//! The document is read as untyped JSON. The typed OpenAPI crates each support one version, and
//! reject an entire document for one mistyped field, which is common in real documents.

mod arguments;
mod body;
mod bundle;
mod document;
mod masks;
mod operation;
mod parameter;
mod path;
mod response;
mod schema;
mod selection;
mod swagger;
#[cfg(test)]
mod tests;
mod tool;

pub use selection::Selection;

use crate::catalog::{Settings, build_endpoint_id};
use crate::names::{NameRequest, assign_names};
use crate::note::Note;
use crate::{Error, Imported};
use document::Document;
use serde_json::Value;
use std::collections::BTreeMap;
use std::path::Path;
use tool::ToolBuilder;

/// The options of `toolgate import openapi`.
#[derive(Default)]
pub struct Options {
    /// The operations to import.
    pub selection: Selection,
    /// Declare output schemas, so that a call fails if its response does not match the document.
    pub output_schemas: bool,
    /// A prefix for each operation's path.
    pub base_path: String,
}

/// Converts each selected operation of the document in `file` to a tool.
pub fn import(file: &Path, settings: &Settings, options: &Options) -> Result<Imported, Error> {
    convert_document(&bundle::read_bundle(file)?, settings, options)
}

fn convert_document(
    root: &Value,
    settings: &Settings,
    options: &Options,
) -> Result<Imported, Error> {
    let document = Document::new(root).ok_or(Error::NotOpenApi)?;
    let mut notes = Vec::new();
    let operations = operation::collect_operations(document, &mut notes);
    if operations.is_empty() {
        notes.push(Note::skipped("/paths", "it has no operations"));
    }
    options.selection.check_values_match(&operations)?;
    // Names are assigned to all operations, so that they do not depend on the selection.
    let requests: Vec<NameRequest> = operations
        .iter()
        .map(|operation| NameRequest {
            name: format!("{}{}", settings.prefix, operation.choose_name()),
            identity: operation.key(),
        })
        .collect();
    let names = assign_names(&requests);
    let mut builder = ToolBuilder::new(document, settings, options);
    let mut drafts = Vec::new();
    let mut tools_by_server = BTreeMap::<String, Vec<&str>>::new();
    for (operation, name) in operations.iter().zip(&names) {
        if !options.selection.includes(operation) {
            continue;
        }
        match builder.build_draft(operation, name) {
            Ok(draft) => {
                tools_by_server.entry(operation.resolve_server_url()).or_default().push(name);
                drafts.push(draft);
            }
            Err(error) => notes.push(Note::skipped(&operation.pointer, error)),
        }
    }
    notes.extend(list_server_notes(tools_by_server, &settings.service, options));
    let mut known_keys = names;
    for operation in &operations {
        known_keys.push(build_endpoint_id(&settings.service, &operation.key()));
    }
    settings.build_catalog(drafts, &known_keys, notes)
}

/// Returns notes about the document's server URLs. The URLs are never written to the catalog,
/// because the operator decides where calls go.
fn list_server_notes(
    tools_by_server: BTreeMap<String, Vec<&str>>,
    service: &str,
    options: &Options,
) -> Vec<Note> {
    let mut servers: Vec<_> = tools_by_server.into_iter().collect();
    servers.sort_by_key(|(_, tools)| std::cmp::Reverse(tools.len()));
    let Some(((main_url, _), other_servers)) = servers.split_first() else { return Vec::new() };
    let mut notes = Vec::new();
    let base_path = operation::get_base_path(main_url);
    if options.base_path.is_empty() && !base_path.is_empty() {
        let message = format!(
            "the document's server is {main_url}: end the url of `backends.{service}` with {base_path}, or pass --base-path"
        );
        notes.push(Note::review("servers", message));
    }
    for (url, tools) in other_servers {
        let message = format!(
            "the document serves {} from {url}: give them their own `serviceId` in an overlay",
            tools.join(", ")
        );
        notes.push(Note::review("servers", message));
    }
    notes
}
