//! Which claims contain a caller's roles, groups and other values.

use super::settings::AccessSpec;
use super::tokens::{format_scalar, parse_tokens};
use serde_json::Value;
use std::borrow::Cow;
use std::collections::BTreeMap;

/// Claims that OAuth defines as space-separated lists.
const ALWAYS_SPLIT_CLAIMS: [&str; 2] = ["scope", "scp"];

/// A claim that policy reads.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ClaimSource {
    /// A claim name, or a JSON pointer into the claims.
    pub name: String,
    /// True if a string in this claim is a list of tokens, not one value.
    pub is_split: bool,
}

impl ClaimSource {
    /// Describes the claim `name` under the `splitClaims` of `settings`.
    pub fn new(name: &str, settings: &AccessSpec) -> ClaimSource {
        let pointer = to_pointer(name);
        let configured = settings.split_claims.0.iter().map(String::as_str);
        let is_split = configured.chain(ALWAYS_SPLIT_CLAIMS).any(|it| to_pointer(it) == pointer);
        ClaimSource { name: name.into(), is_split }
    }

    /// Appends the values that `claim`, the content of this claim, stands for.
    pub fn append_values<'a>(&self, claim: &'a Value, values: &mut Vec<Cow<'a, str>>) {
        match claim {
            Value::String(text) if text.is_empty() => {}
            Value::String(text) if !self.is_split => values.push(Cow::Borrowed(text)),
            Value::Array(items) => values.extend(items.iter().filter_map(format_scalar)),
            _ => values.extend(parse_tokens(claim)),
        }
    }
}

/// Returns the JSON pointer to a claim, so that `role` and `/role` compare equal.
fn to_pointer(name: &str) -> Cow<'_, str> {
    if name.starts_with('/') {
        return Cow::Borrowed(name);
    }
    Cow::Owned(format!("/{}", name.replace('~', "~0").replace('/', "~1")))
}

/// A kind of value that callers have, such as roles or groups.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Dimension {
    /// The caller has the values of all of these claims.
    pub claims: Vec<ClaimSource>,
}

/// A dimension that has default claims.
struct StandardDimension {
    /// Its key in `permission`, `visibility` and `claimMappings`.
    plural: &'static str,
    /// Its key in `permission.row` and `permission.col`.
    singular: &'static str,
    claims: &'static [&'static str],
}

const STANDARD_DIMENSIONS: [StandardDimension; 5] = [
    StandardDimension { plural: "roles", singular: "role", claims: &["role", "roles"] },
    StandardDimension { plural: "groups", singular: "group", claims: &["grp", "group", "groups"] },
    StandardDimension {
        plural: "positions",
        singular: "position",
        claims: &["pos", "position", "positions"],
    },
    StandardDimension {
        plural: "attributes",
        singular: "attribute",
        claims: &["att", "attribute", "attributes"],
    },
    StandardDimension { plural: "users", singular: "user", claims: &["uid", "user_id", "sub"] },
];

fn find_standard_dimension(name: &str) -> Option<&'static StandardDimension> {
    STANDARD_DIMENSIONS.iter().find(|it| name == it.plural || name == it.singular)
}

/// Whether `name` is the singular or plural name of a dimension that has default claims.
pub(super) fn is_standard_dimension(name: &str) -> bool {
    find_standard_dimension(name).is_some()
}

/// Returns the plural of a standard dimension's name, and any other name unchanged.
fn normalize_dimension_name(name: &str) -> &str {
    find_standard_dimension(name).map_or(name, |dimension| dimension.plural)
}

/// Resolves dimension names to claims, by `claimMappings` and `splitClaims`.
pub(super) struct ClaimResolver<'a> {
    settings: &'a AccessSpec,
    mappings: BTreeMap<&'a str, &'a [String]>,
}

impl<'a> ClaimResolver<'a> {
    pub fn new(settings: &'a AccessSpec) -> ClaimResolver<'a> {
        let legacy_mappings = &settings.tools_list_access_control.claim_mappings;
        let mut mappings = BTreeMap::new();
        for (name, claims) in legacy_mappings.iter().chain(&settings.claim_mappings) {
            mappings.insert(normalize_dimension_name(name), claims.0.as_slice());
        }
        ClaimResolver { settings, mappings }
    }

    /// Resolves a key of `permission` or `visibility`, or a dimension of `row` or `col`.
    pub fn resolve_dimension(&self, name: &str) -> Dimension {
        let claims = match find_standard_dimension(name) {
            Some(standard) if !self.mappings.contains_key(standard.plural) => {
                self.create_sources(standard.claims)
            }
            _ => self.resolve_operand(name),
        };
        Dimension { claims }
    }

    /// Resolves the `name` of a `colValue: "@name"`.
    pub fn resolve_operand(&self, name: &str) -> Vec<ClaimSource> {
        match self.mappings.get(normalize_dimension_name(name)) {
            Some(claims) => self.create_sources(claims),
            None => self.create_sources(&[name]),
        }
    }

    fn create_sources(&self, names: &[impl AsRef<str>]) -> Vec<ClaimSource> {
        names.iter().map(|name| ClaimSource::new(name.as_ref(), self.settings)).collect()
    }
}
