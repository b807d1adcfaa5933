//! Applies an overlay to the tools of a config document that is already loaded.

use std::{collections::HashMap, mem};

use serde_json::Value;
use toolgate_config::Profile;
use toolgate_import::Overlay;
use toolgate_validate::parse_embedded_json;

/// Applies `overlay` to the tools of `profile` in `document`, and returns the profile's
/// `mcp-router` section. Returns `None` if the profile has no tool list.
pub fn apply_overlay<'a>(
    document: &'a mut Value,
    profile: &Profile,
    overlay: &Overlay,
) -> Option<&'a Value> {
    let sections = profile.location.iter().try_fold(document, |parent, key| parent.get_mut(key))?;
    let router = expand_member(sections, "mcp-router")?;
    let tools = expand_member(router, "tools")?.as_array_mut()?;
    let tools_by_index: HashMap<_, _> =
        profile.entries.iter().map(|entry| (entry.index, &entry.tool)).collect();
    for (mut raw_tool, index) in mem::take(tools).into_iter().zip(0..) {
        let endpoint_id = tools_by_index.get(&index).and_then(|tool| tool.endpoint_id.as_deref());
        if let Some(metadata) = expand_member(&mut raw_tool, "toolMetadata") {
            expand_member(metadata, "routing");
        }
        if let Some(patched_tool) = overlay.apply(raw_tool, endpoint_id.as_slice()) {
            tools.push(patched_tool);
        }
    }
    Some(router)
}

/// Returns the member `key` of `parent`, after parsing it in place if it is JSON embedded in a
/// string. A merge patch would otherwise replace the entire string.
fn expand_member<'a>(parent: &'a mut Value, key: &str) -> Option<&'a mut Value> {
    let member = parent.get_mut(key)?;
    if member.is_string() {
        *member = parse_embedded_json(member).into_owned();
    }
    Some(member)
}
