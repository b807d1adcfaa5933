//! The `access-control` and `rule` sections: who may call a tool, and what the result may contain.

mod binding;
mod claims;
mod columns;
mod entry;
mod grants;
mod permission;
mod registry;
mod rows;
mod rules;
mod settings;
mod tokens;

pub use crate::tool_entry::Binding;
pub use binding::EndpointKey;
pub use claims::{ClaimSource, Dimension};
pub use columns::{ColumnGrant, matches_removed_column};
pub use entry::{ClaimRequirement, EndpointRules, EntrySpec, RowLocation};
pub use grants::ClaimGrant;
pub use permission::is_requirement_key;
pub use rows::{Operand, Operator, RowGrant, RowTest};
pub use rules::{Action, Expression, Phase, Rule, RuleBody};
pub use settings::{AccessSpec, Fallback, ListMode, ListSpec, Logic, Sensitivity};
pub use tokens::parse_tokens;

use crate::sections::{get_non_null, read_section, visit_entries};
use crate::tool_entry::ToolEntry;
use claims::ClaimResolver;
use registry::RuleRegistry;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use std::collections::BTreeMap;
use toolgate_validate::{Deferred, DiagnosticPath, parse_embedded_json};

/// Rules, and the endpoints that they apply to.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct RulesSpec {
    /// Rules by id. `roles`, `rows` and `columns` are built in.
    pub rule_bodies: Deferred<BTreeMap<String, RuleBody>>,
    /// Entries by endpoint key, such as `/orders@get`.
    pub endpoint_rules: Deferred<BTreeMap<String, EntrySpec>>,
}

/// The validated `access-control` and `rule` sections of one profile.
#[derive(Debug)]
pub struct Access {
    /// The `access-control` section.
    pub settings: AccessSpec,
    /// False if `access-control.enabled` is false, or if `trust` is the only policy.
    pub is_enforced: bool,
    /// Every rule: built in, declared and inline.
    pub rules: Vec<Rule>,
    /// The entries of `endpointRules`.
    pub endpoints: Vec<EndpointRules>,
    /// The claims that contain a caller's roles.
    pub roles: Dimension,
}

impl Access {
    /// Whether `sections` has an `access-control` or a `rule` section.
    pub(crate) fn is_configured(sections: &Value) -> bool {
        get_non_null(sections, "access-control").is_some()
            || get_non_null(sections, "rule").is_some()
    }

    /// Reads both sections, and binds each of `entries` to its endpoint entry.
    pub(crate) fn read(sections: &Value, entries: &mut [ToolEntry], at: &DiagnosticPath) -> Access {
        let settings = read_settings(sections, at);
        let is_enforced = settings.enabled
            && (Access::is_configured(sections) || get_non_null(sections, "trust").is_none());
        let mut registry = RuleRegistry::new();
        let mut endpoints = Vec::new();
        if read_section::<RulesSpec>(sections, "rule", at).is_some()
            && let Some(raw_section) = get_non_null(sections, "rule").map(parse_embedded_json)
        {
            let at = at.join_key("rule");
            visit_entries(&raw_section, "ruleBodies", &at, |id, body, at| {
                registry.define_rule(id, body, at);
            });
            visit_entries(&raw_section, "endpointRules", &at, |key, entry, at| {
                endpoints.push(EndpointRules::read(key, entry, &mut registry, &settings, at));
            });
        }
        let access = Access {
            roles: ClaimResolver::new(&settings).resolve_dimension("roles"),
            rules: registry.into_rules(),
            endpoints,
            is_enforced,
            settings,
        };
        if is_enforced {
            binding::bind_tools(&access, entries, at);
        }
        access
    }

    /// Returns the entry that `binding` refers to, if any.
    pub fn get_endpoint_rules(&self, binding: Binding) -> Option<&EndpointRules> {
        self.endpoints.get(binding.get_entry_index()?)
    }
}

fn read_settings(sections: &Value, at: &DiagnosticPath) -> AccessSpec {
    let mut settings: AccessSpec = read_section(sections, "access-control", at).unwrap_or_default();
    if let Some(mut sensitivity) = settings.sensitivity.take() {
        sensitivity.is_claim_split = ClaimSource::new(&sensitivity.claim, &settings).is_split;
        settings.sensitivity = Some(sensitivity);
    }
    settings
}
