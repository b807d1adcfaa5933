//! Which filter reads which sections of the document.

use serde_json::{Map, Value};

/// The filter that a document is loaded for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FilterKind {
    /// All three filters in one module. The command also loads documents this way.
    Fused,
    /// The mcp filter.
    Mcp,
    /// The policy filter.
    Policy,
    /// The router filter.
    Router,
}

impl FilterKind {
    /// Returns true if this filter reads the top-level `section`.
    pub fn reads_section(self, section: &str) -> bool {
        let readers: &[FilterKind] = match section {
            "access-control" | "rule" | "trust" | "quotas" => &[FilterKind::Policy],
            // Policy needs the backends' base paths to detect collisions between tool paths.
            "backends" | "targets" => &[FilterKind::Policy, FilterKind::Router],
            "cache" | "sandbox" | "fleetQuotas" => &[FilterKind::Router],
            "auth" | "search" => &[FilterKind::Mcp, FilterKind::Policy],
            _ => return true,
        };
        self == FilterKind::Fused || readers.contains(&self)
    }

    /// Returns `document` without the sections that this filter does not read, so that a change to
    /// those sections does not reconfigure it.
    pub fn select_sections(self, document: &Value) -> Value {
        let mut selected = Map::new();
        for (name, section) in document.as_object().into_iter().flatten() {
            if !self.reads_section(name) {
                continue;
            }
            let section = match section {
                Value::Object(profiles) if name == "profiles" => profiles
                    .iter()
                    .map(|(name, profile)| (name, self.select_sections(profile)))
                    .collect(),
                _ => section.clone(),
            };
            selected.insert(name.clone(), section);
        }
        Value::Object(selected)
    }
}
