//! The `access-control` section.

use super::tokens::parse_tokens;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use std::collections::BTreeMap;
use toolgate_validate::spec::Tier;
use toolgate_validate::{OneOrMany, Tool};

/// How rules are applied.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct AccessSpec {
    /// `false` turns off rules, response filters and list filtering.
    pub enabled: bool,
    /// Whether `any` or `all` of an entry's `req-acc` rules must pass. An entry with two or more
    /// rules requires it here or on the entry.
    pub access_rule_logic: Option<Logic>,
    /// Deny calls to tools that have no `req-acc` rule.
    pub default_deny: bool,
    /// A caller who matches no row or column entry gets everything, not nothing.
    pub default_include: bool,
    /// Tools whose name or endpoint key starts with one of these skip rules and filters.
    pub skip_path_prefixes: Vec<String>,
    /// The claims to read for a permission key: names, or JSON pointers.
    pub claim_mappings: BTreeMap<String, OneOrMany>,
    /// String claims that contain several values, separated by commas or spaces: names, or JSON
    /// pointers. Any other string claim is one value, except `scope` and `scp`.
    pub split_claims: OneOrMany,
    /// Log the values that a failed expression read, at trace level. For development.
    pub log_full_cel_context: bool,
    /// Which tools `tools/list` returns to a caller.
    pub tools_list_access_control: ListSpec,
    /// Hides and denies tools above the caller's tier.
    pub sensitivity: Option<Sensitivity>,
}

impl Default for AccessSpec {
    fn default() -> Self {
        AccessSpec {
            enabled: true,
            access_rule_logic: None,
            default_deny: true,
            default_include: false,
            skip_path_prefixes: Vec::new(),
            claim_mappings: BTreeMap::new(),
            split_claims: OneOrMany::default(),
            log_full_cel_context: false,
            tools_list_access_control: ListSpec::default(),
            sensitivity: None,
        }
    }
}

/// How several rules or grants combine.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Logic {
    /// One is sufficient.
    Any,
    /// All are required.
    #[default]
    All,
}

/// Which tools `tools/list` returns to a caller.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct ListSpec {
    /// How rules decide whether a tool is listed.
    pub mode: ListMode,
    /// Whether a tool is listed if its rules depend on the arguments.
    pub unknown_rule_fallback: Fallback,
    /// The maximum number of tools in `cel` mode.
    pub max_cel_evaluations: usize,
    /// The number of lists that each worker caches; 0 turns the cache off.
    pub max_cache_entries: usize,
    /// An older location of `claimMappings`.
    pub claim_mappings: BTreeMap<String, OneOrMany>,
}

impl Default for ListSpec {
    fn default() -> Self {
        ListSpec {
            mode: ListMode::Permission,
            unknown_rule_fallback: Fallback::Visible,
            max_cel_evaluations: 100,
            max_cache_entries: 2000,
            claim_mappings: BTreeMap::new(),
        }
    }
}

/// How rules decide whether a tool is listed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ListMode {
    /// Rules hide nothing.
    None,
    /// A tool is hidden if the caller's claims alone deny it.
    Permission,
    /// Rules run with empty arguments.
    Cel,
}

/// Whether a tool is listed if its rules depend on the arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Fallback {
    /// The tool is listed.
    Visible,
    /// The tool is not listed.
    Hidden,
}

/// Hides and denies tools above the caller's tier.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct Sensitivity {
    /// The claim that contains the caller's tier.
    pub claim: String,
    /// The tier of a caller without that claim.
    pub default_tier: Tier,
    /// The tier of a tool that declares none.
    pub default_tool_tier: Tier,
    /// True if `splitClaims` names `claim`.
    #[serde(skip)]
    pub(super) is_claim_split: bool,
}

impl Sensitivity {
    /// Whether a caller whose tier claim has the value `claim` may use `tool`.
    pub fn allows_tool(&self, claim: Option<&Value>, tool: &Tool) -> bool {
        let tier_names = match claim {
            Some(Value::String(text)) if !self.is_claim_split => vec![text.into()],
            Some(claim) => parse_tokens(claim),
            None => Vec::new(),
        };
        let is_claimed =
            |tier: &Tier| tier_names.iter().any(|name| name.eq_ignore_ascii_case(tier.as_str()));
        let caller_tier = Tier::ALL.into_iter().rev().find(is_claimed).unwrap_or(self.default_tier);
        self.get_tool_tier(tool) <= caller_tier
    }

    /// Returns the tier that `tool` declares, or `defaultToolTier`.
    pub fn get_tool_tier(&self, tool: &Tool) -> Tier {
        tool.safety.tier.unwrap_or(self.default_tool_tier)
    }
}

impl Default for Sensitivity {
    fn default() -> Self {
        Sensitivity {
            claim: "clearance".into(),
            default_tier: Tier::Public,
            default_tool_tier: Tier::Internal,
            is_claim_split: false,
        }
    }
}
