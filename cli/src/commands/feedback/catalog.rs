//! Looks up a profile's tools by the keys that logs and overlays use: `endpointId` or name.

use std::collections::{BTreeMap, HashMap};

use toolgate_config::Profile;
use toolgate_validate::Tool;

use super::log::ToolReference;

/// The tools of one profile, indexed by key. A tool's key is its `endpointId` if that is unique,
/// because it survives a rename, and otherwise its name.
pub struct Catalog<'a> {
    profile: &'a Profile,
    /// Tools by `endpointId`. The value is `None` if several tools share the id.
    by_id: HashMap<&'a str, Option<&'a Tool>>,
}

impl<'a> Catalog<'a> {
    /// Indexes the tools that `profile` serves.
    pub fn new(profile: &'a Profile) -> Catalog<'a> {
        let mut by_id = HashMap::new();
        for tool in profile.iter_served_tools() {
            if let Some(id) = tool.endpoint_id.as_deref() {
                by_id.entry(id).and_modify(|unique| *unique = None).or_insert(Some(tool));
            }
        }
        Catalog { profile, by_id }
    }

    /// Returns the tool whose unique `endpointId`, or else whose name, is `key`.
    pub fn find_tool(&self, key: &str) -> Option<&'a Tool> {
        if let Some(Some(tool)) = self.by_id.get(key) {
            return Some(tool);
        }
        let index = self.profile.find_tool_index(key)?;
        Some(&self.profile.entries.get(index)?.tool)
    }

    /// Returns every tool under its key.
    pub fn list_tools_by_key(&self) -> BTreeMap<&'a str, &'a Tool> {
        let mut tools = BTreeMap::new();
        for entry in &self.profile.entries {
            let tool = &entry.tool;
            let unique_id = tool
                .endpoint_id
                .as_deref()
                .filter(|id| self.find_tool(id).is_some_and(|found| found.name == tool.name));
            tools.insert(unique_id.unwrap_or(&tool.name), &**tool);
        }
        tools
    }

    /// Returns true if the tool with this key is listed in `search.pinned`.
    pub fn is_pinned(&self, key: &str) -> bool {
        self.find_tool(key).is_some_and(|tool| self.profile.search.pinned.0.contains(&tool.name))
    }

    /// Returns the key under which a logged tool is counted.
    pub fn resolve_key(&self, logged: &ToolReference) -> Option<String> {
        let tool = logged.tool.as_deref().and_then(|name| self.find_tool(name));
        let id = logged.endpoint_id.as_ref().or(tool.and_then(|tool| tool.endpoint_id.as_ref()));
        let unique_id = id.filter(|id| !matches!(self.by_id.get(id.as_str()), Some(None)));
        unique_id.or(logged.tool.as_ref()).cloned()
    }
}
