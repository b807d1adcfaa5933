//! The structure that `permission.row` and `permission.col` share: dimension, claim value, grant.

use super::claims::{ClaimResolver, Dimension};
use crate::sections::visit_entries;
use serde_json::Value;
use toolgate_validate::{DiagnosticPath, decode_embedded_json};

/// The rows or columns granted to callers who have one value in one dimension, such as one role.
#[derive(Debug)]
pub struct ClaimGrant<T> {
    /// The claims in which a caller must have `value`.
    pub dimension: Dimension,
    /// The role, group or other claim value.
    pub value: String,
    /// What a matching caller may see.
    pub grant: T,
    /// True if the other block (`col` for a row grant, `row` for a column grant) does not
    /// constrain this grant. See [`ClaimGrant::combines_with`].
    is_independent: bool,
}

impl<T> ClaimGrant<T> {
    /// Whether a caller who matches both grants may see the cells where they intersect.
    ///
    /// The rows of one role never combine with the columns of another. The exceptions are a
    /// dimension that only one block uses, as in rows by group and columns by role, and a grant
    /// that has no counterpart under `defaultInclude`, where a missing entry grants everything.
    pub fn combines_with<U>(&self, other: &ClaimGrant<U>) -> bool {
        self.is_independent || other.is_independent || self.has_same_key(other)
    }

    fn has_same_key<U>(&self, other: &ClaimGrant<U>) -> bool {
        self.value == other.value && self.dimension == other.dimension
    }
}

/// Reads `permission[key]`, with `read_grant` for the value of each entry.
pub(super) fn read_grants<T>(
    permission: &Value,
    key: &str,
    resolver: &ClaimResolver,
    at: &DiagnosticPath,
    read_grant: impl Fn(&Value, &DiagnosticPath) -> T,
) -> Vec<ClaimGrant<T>> {
    let mut grants = Vec::new();
    visit_entries(permission, key, at, |name, entries, at| {
        let entries = decode_embedded_json(entries, at);
        let Some(entries) = entries.as_object() else {
            at.report_error(
                format_args!("`{name}` is not a mapping"),
                "write claim values, each with its grant",
            );
            return;
        };
        let dimension = resolver.resolve_dimension(name);
        for (value, raw_grant) in entries {
            grants.push(ClaimGrant {
                dimension: dimension.clone(),
                value: value.clone(),
                grant: read_grant(raw_grant, &at.join_key(value)),
                is_independent: false,
            });
        }
    });
    grants
}

/// Sets `is_independent` on each of `grants`, given the grants of the other block.
pub(super) fn mark_independent_grants<T, U>(
    grants: &mut [ClaimGrant<T>],
    others: &[ClaimGrant<U>],
    default_include: bool,
) {
    for grant in grants {
        grant.is_independent = if default_include {
            !others.iter().any(|other| grant.has_same_key(other))
        } else {
            !others.iter().any(|other| other.dimension == grant.dimension)
        };
    }
}
