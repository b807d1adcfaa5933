//! The user's edits to imported tools. They are stored separately, so that they survive a
//! re-import.

use crate::input::{self, FileError, FileErrorKind};
use crate::json::{self, JsonExt, Object};
use serde_json::Value;
use std::path::PathBuf;

/// An ordered list of JSON merge patches, each keyed by a tool's `endpointId` or name. A null patch
/// removes the tool.
#[derive(Debug, Default)]
pub struct Overlay(Vec<(String, Value)>);

impl Overlay {
    /// Reads overlay files and concatenates their patches.
    pub fn read_files(files: &[PathBuf]) -> Result<Overlay, FileError> {
        let mut patches = Vec::new();
        for file in files {
            let text = input::read_text(file)?;
            if text.trim().is_empty() {
                return Err(FileError::new(file, FileErrorKind::Empty));
            }
            let document =
                input::parse_document(&text).map_err(|error| FileError::new(file, error))?;
            let overlay = Overlay::from_document(&document);
            patches.extend(
                overlay.ok_or_else(|| FileError::new(file, FileErrorKind::NotAnOverlay))?.0,
            );
        }
        Ok(Overlay(patches))
    }

    /// Parses a document of the form `{"tools": {KEY: PATCH}}`. Returns `None` for any other form.
    pub fn from_document(document: &Value) -> Option<Overlay> {
        let is_patch = |value: &Value| value.is_object() || value.is_null();
        let sections: &Object = document.as_object()?;
        let patches: Vec<(String, Value)> = sections
            .iter_members("tools")
            .map(|(key, patch)| (key.clone(), patch.clone()))
            .collect();
        let is_valid = sections.keys().all(|key| key == "tools" || key.starts_with("x-"))
            && is_patch(sections.get_or_null("tools"))
            && patches.iter().all(|(_, patch)| is_patch(patch));
        if is_valid { Some(Overlay(patches)) } else { None }
    }

    /// Applies each patch whose key is in `keys` or is the tool's current name, which an earlier
    /// patch may have set. Returns `None` if a patch removes the tool.
    pub fn apply(&self, mut tool: Value, keys: &[&str]) -> Option<Value> {
        let original_name = tool.get_or_null("name").clone();
        let remote_name = get_remote_name(&tool);
        for (key, patch) in &self.0 {
            if keys.contains(&key.as_str()) || tool.get_text("name") == Some(key) {
                if patch.is_null() {
                    return None;
                }
                json_patch::merge(&mut tool, patch);
            }
        }
        if let Some(remote_name) = remote_name
            && *tool.get_or_null("name") != original_name
        {
            json::set_if_absent(&mut tool, &["endpointName"], remote_name);
        }
        Some(tool)
    }

    /// Returns true if a patch sets a tool's name to `name`.
    pub fn assigns_name(&self, name: &str) -> bool {
        self.0.iter().any(|(_, patch)| patch.get_text("name") == Some(name))
    }

    /// Returns the keys that neither satisfy `is_known` nor are a name that a patch assigns.
    pub(crate) fn find_unmatched_keys(
        &self,
        is_known: impl Fn(&str) -> bool,
    ) -> impl Iterator<Item = &str> {
        self.0
            .iter()
            .map(|(key, _)| key.as_str())
            .filter(move |key| !is_known(key) && !self.assigns_name(key))
    }
}

/// Returns an MCP tool's name on its server, which a rename must preserve.
fn get_remote_name(tool: &Value) -> Option<Value> {
    let key = if tool.get_text("endpointName").is_some() { "endpointName" } else { "name" };
    (tool.get_text("apiType") == Some("mcp")).then(|| tool.get_or_null(key).clone())
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn patches_follow_a_rename_and_null_removes_the_tool() {
        let tools = json!({"id": {"name": "new", "title": null}, "new": {"a": {"b": 2}}, "gone": null, "typo": {}});
        let overlay = Overlay::from_document(&json!({"tools": tools})).unwrap();
        let tool = json!({"name": "old", "title": "T", "a": {"c": 1}});
        assert_eq!(
            overlay.apply(tool, &["id", "old"]),
            Some(json!({"name": "new", "a": {"c": 1, "b": 2}}))
        );
        assert_eq!(overlay.apply(json!({"name": "gone"}), &[]), None);
        assert!(overlay.find_unmatched_keys(|key| ["id", "gone"].contains(&key)).eq(["typo"]));
    }

    #[test]
    fn rename_keeps_the_name_on_the_mcp_server() {
        let get_endpoint_name = |tool: Value, patch: Value| {
            let overlay = Overlay::from_document(&json!({"tools": {"a": patch}})).unwrap();
            overlay.apply(tool, &[]).unwrap().get_or_null("endpointName").clone()
        };
        let mcp = json!({"name": "a", "apiType": "mcp"});
        let rename = json!({"name": "b"});
        assert_eq!(get_endpoint_name(mcp.clone(), rename.clone()), "a");
        assert_eq!(get_endpoint_name(mcp.clone(), json!({"name": "b", "endpointName": "c"})), "c");
        assert_eq!(get_endpoint_name(mcp, json!({"title": "T"})), Value::Null);
        assert_eq!(get_endpoint_name(json!({"name": "a"}), rename.clone()), Value::Null);
        assert_eq!(
            get_endpoint_name(json!({"name": "a", "apiType": "mcp", "endpointName": "a."}), rename),
            "a."
        );
    }

    #[test]
    fn other_shapes_are_not_overlays() {
        for document in
            [json!([]), json!({"tool": {}}), json!({"tools": [1]}), json!({"tools": {"a": false}})]
        {
            assert!(Overlay::from_document(&document).is_none(), "{document}");
        }
    }
}
