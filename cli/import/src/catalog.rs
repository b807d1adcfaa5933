//! Builds an `mcp-router` section from draft tools: applies the overlay, and omits invalid tools.

use crate::json::JsonExt;
use crate::note::Note;
use crate::overlay::Overlay;
use crate::text::is_invisible;
use crate::validation::{self, CompileCheck};
use crate::{Error, Imported};
use serde_json::{Value, json};

/// The settings shared by the importers of a single service.
pub struct Settings {
    /// The key of `backends` that the tools call.
    pub service: String,
    /// A prefix for each tool's name.
    pub prefix: String,
    /// The edits to apply to the imported tools.
    pub overlay: Overlay,
    /// Finds the schemas and rules that the filters cannot compile.
    pub compile_check: CompileCheck,
}

/// A converted tool, before the overlay is applied and before it is validated.
#[derive(Clone)]
pub struct ToolDraft {
    /// The tool's location in the source, for notes.
    pub source_location: String,
    pub tool: Value,
    /// Messages that become review notes if the tool is imported.
    pub warnings: Vec<String>,
}

/// Returns a tool's `endpointId`, which stays the same when the tool is renamed. `source_key` is
/// the tool's name on its MCP server, or its OpenAPI operation key.
pub fn build_endpoint_id(service: &str, source_key: &str) -> String {
    format!("{service}:{source_key}")
}

impl Settings {
    /// Applies the overlay to `drafts`, validates them, and returns the valid ones as a catalog.
    ///
    /// `known_keys` are the names and ids of all tools in the source, including those without a
    /// draft. An overlay key that is not among them gets a note.
    pub(crate) fn build_catalog(
        &self,
        drafts: Vec<ToolDraft>,
        known_keys: &[String],
        mut notes: Vec<Note>,
    ) -> Result<Imported, Error> {
        let (drafts, patched_tools): (Vec<ToolDraft>, Vec<Value>) = drafts
            .into_iter()
            .filter_map(|draft| self.apply_overlay(&draft.tool).map(|tool| (draft, tool)))
            .unzip();
        let mut errors = validation::find_tool_errors(&patched_tools, self.compile_check);
        let mut tools = Vec::new();
        let mut overlay_errors = Vec::new();
        for (index, (draft, tool)) in drafts.into_iter().zip(patched_tools).enumerate() {
            if let Some(error) = errors.remove(&index) {
                let note = Note::skipped(draft.source_location, error);
                // If the draft is valid, the cause is its own patch or another tool's new name.
                if validation::find_tool_errors(&[draft.tool], self.compile_check).is_empty() {
                    overlay_errors.push(note);
                } else {
                    notes.push(note);
                }
                continue;
            }
            for warning in &draft.warnings {
                notes.push(Note::review(&draft.source_location, warning));
            }
            if has_invisible_text(&tool) {
                let message = "its text has invisible characters, which a model would read";
                notes.push(Note::review(&draft.source_location, message));
            }
            tools.push(tool);
        }
        for key in
            self.overlay.find_unmatched_keys(|key| known_keys.iter().any(|known| known == key))
        {
            let message = format!("`{key}` matches no tool, so its edit is not applied");
            notes.push(Note::review("overlay", message));
        }
        if !overlay_errors.is_empty() {
            return Err(Error::InvalidOverlay(overlay_errors));
        }
        if tools.is_empty() {
            return Err(Error::NothingImported(notes));
        }
        Ok(Imported { document: json!({"mcp-router": {"tools": tools}}), notes })
    }

    /// Returns the patched tool, or `None` if the overlay removes it.
    fn apply_overlay(&self, tool: &Value) -> Option<Value> {
        let keys = ["endpointId", "name"].map(|key| tool.get_text(key).unwrap_or_default());
        self.overlay.apply(tool.clone(), &keys)
    }
}

fn has_invisible_text(value: &Value) -> bool {
    match value {
        Value::String(text) => text.contains(is_invisible),
        Value::Array(items) => items.iter().any(has_invisible_text),
        Value::Object(members) => members
            .iter()
            .any(|(key, member)| key.contains(is_invisible) || has_invisible_text(member)),
        _ => false,
    }
}

#[cfg(test)]
impl Settings {
    /// Returns settings for the service `api`, with no prefix, overlay or compile check.
    pub(crate) fn for_tests() -> Settings {
        Settings {
            service: "api".into(),
            prefix: String::new(),
            overlay: Overlay::default(),
            compile_check: |_| Vec::new(),
        }
    }
}
