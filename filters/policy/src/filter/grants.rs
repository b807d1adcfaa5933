//! Combines the entries of `permission.row` and `permission.col` that one caller matches.
//!
//! Whatever `combine` says, a cell is returned only if its row and its column come from two grants
//! that [combine](ClaimGrant::combines_with), which normally means that they belong to one role.

use super::columns::{ColumnFilter, ColumnProjection, ProjectionMask};
use super::error::FilterError;
use super::row_test::{BoundRowTest, TestedColumns};
use super::rows::{Clause, RowFilter};
use crate::caller::Caller;
use serde_json::Value;
use toolgate_config::access::{
    ClaimGrant, ColumnGrant, EndpointRules, Logic, RowGrant, parse_tokens,
};

const NO_COLUMN_GRANT: FilterError = FilterError::Denied("the caller matches no `col` entry");
const TOO_MANY_PROJECTIONS: FilterError = FilterError::Failed(
    "the caller matches more than the limit of 64 different `col` lists under `combine: any`",
);

/// The built-in filters for one caller. Each is `None` if the entry does not have its block.
pub struct GrantFilters {
    pub rows: Option<RowFilter>,
    pub columns: Option<ColumnFilter>,
}

impl GrantFilters {
    /// Returns the projections that apply to values outside the rows, such as a page's cursor.
    pub fn get_envelope_mask(&self) -> ProjectionMask {
        match self.rows.as_ref().map(RowFilter::get_combined_mask) {
            None | Some(0) => ProjectionMask::MAX,
            Some(mask) => mask,
        }
    }
}

/// A column grant that the caller matches, and the projection that contains it.
struct MatchedColumnGrant<'a> {
    entry: &'a ClaimGrant<ColumnGrant>,
    mask: ProjectionMask,
}

pub fn combine_grants(
    rules: &EndpointRules,
    default_include: bool,
    caller: &Caller,
    tested_columns: &mut TestedColumns,
) -> Result<GrantFilters, FilterError> {
    let mut filters = GrantFilters { rows: None, columns: None };
    let mut column_grants = Vec::new();
    if let Some(entries) = &rules.column_grants {
        let matched = find_matching_grants(entries, caller);
        if matched.is_empty() && (!default_include || matches_if_split(entries, caller)) {
            return Err(NO_COLUMN_GRANT);
        }
        let mut projections = Vec::new();
        column_grants = build_projections(matched, rules.combine, &mut projections)?;
        filters.columns = Some(ColumnFilter::new(projections));
    }
    if let Some(entries) = &rules.row_grants {
        let matched = find_matching_grants(entries, caller);
        let is_unrestricted =
            matched.is_empty() && default_include && !matches_if_split(entries, caller);
        let clauses = if is_unrestricted {
            vec![Clause { tests: Vec::new(), mask: ProjectionMask::MAX }]
        } else {
            let mut builder = ClauseBuilder { column_grants, caller, tested_columns };
            match rules.combine {
                Logic::Any => builder.build_union(&matched),
                Logic::All => builder.build_intersection(&matched).into_iter().collect(),
            }
        };
        filters.rows = Some(RowFilter::new(clauses));
    }
    Ok(filters)
}

fn find_matching_grants<'a, T>(
    entries: &'a [ClaimGrant<T>],
    caller: &Caller,
) -> Vec<&'a ClaimGrant<T>> {
    let mut matched = Vec::new();
    for group in entries.chunk_by(|a, b| a.dimension == b.dimension) {
        let Some(first) = group.first() else { continue };
        let values = caller.get_dimension_values(&first.dimension);
        matched.extend(group.iter().filter(|entry| values.iter().any(|it| *it == entry.value)));
    }
    matched
}

/// Whether a claim such as `"clerk auditor"` would match an entry if `splitClaims` named it. Such a
/// caller may be one that the entry restricts, so `defaultInclude` must not apply to it.
fn matches_if_split<T>(entries: &[ClaimGrant<T>], caller: &Caller) -> bool {
    entries.chunk_by(|a, b| a.dimension == b.dimension).any(|group| {
        let Some(first) = group.first() else { return false };
        caller.get_dimension_values(&first.dimension).iter().any(|value| {
            let value = Value::from(&**value);
            parse_tokens(&value).iter().any(|token| group.iter().any(|entry| *token == entry.value))
        })
    })
}

/// Fills `projections`: one for each distinct grant under `any`, and their intersection under `all`.
fn build_projections<'a>(
    entries: Vec<&'a ClaimGrant<ColumnGrant>>,
    combine: Logic,
    projections: &mut Vec<ColumnProjection>,
) -> Result<Vec<MatchedColumnGrant<'a>>, FilterError> {
    if combine == Logic::All || entries.is_empty() {
        let grants = entries.iter().map(|entry| &entry.grant);
        projections.push(grants.fold(ColumnProjection::default(), ColumnProjection::intersect));
        return Ok(entries
            .into_iter()
            .map(|entry| MatchedColumnGrant { entry, mask: 1 })
            .collect());
    }
    let mut matched = Vec::new();
    for entry in entries {
        let projection = ColumnProjection::default().intersect(&entry.grant);
        let index =
            projections.iter().position(|it| *it == projection).unwrap_or(projections.len());
        if index == ProjectionMask::BITS as usize {
            return Err(TOO_MANY_PROJECTIONS);
        }
        if index == projections.len() {
            projections.push(projection);
        }
        matched.push(MatchedColumnGrant { entry, mask: 1 << index });
    }
    Ok(matched)
}

struct ClauseBuilder<'a> {
    /// Empty if every column is granted: there is no `col`, or `defaultInclude` applies.
    column_grants: Vec<MatchedColumnGrant<'a>>,
    caller: &'a Caller,
    tested_columns: &'a mut TestedColumns,
}

impl ClauseBuilder<'_> {
    /// Returns the projections under which the rows of `entry` may be returned.
    fn get_mask(&self, entry: &ClaimGrant<RowGrant>) -> ProjectionMask {
        if self.column_grants.is_empty() {
            return ProjectionMask::MAX;
        }
        let combining = self.column_grants.iter().filter(|it| entry.combines_with(it.entry));
        combining.fold(0, |mask, column_grant| mask | column_grant.mask)
    }

    /// Returns `None` if no row can pass `grant`.
    fn bind_tests(&mut self, grant: &RowGrant) -> Option<Vec<BoundRowTest>> {
        match grant {
            RowGrant::All => Some(Vec::new()),
            RowGrant::Matching(tests) if tests.is_empty() => None,
            RowGrant::Matching(tests) => tests
                .iter()
                .map(|test| BoundRowTest::new(test, self.caller, self.tested_columns))
                .collect(),
        }
    }

    fn build_union(&mut self, entries: &[&ClaimGrant<RowGrant>]) -> Vec<Clause> {
        let mut clauses = Vec::new();
        for entry in entries {
            if let Some(tests) = self.bind_tests(&entry.grant) {
                clauses.push(Clause { tests, mask: self.get_mask(entry) });
            }
        }
        clauses
    }

    /// A row must pass the tests of every entry, unless one that has columns is `"*"`.
    fn build_intersection(&mut self, entries: &[&ClaimGrant<RowGrant>]) -> Option<Clause> {
        let mut mask = 0;
        for entry in entries {
            let entry_mask = self.get_mask(entry);
            if entry_mask != 0 && matches!(entry.grant, RowGrant::All) {
                return Some(Clause { tests: Vec::new(), mask: entry_mask });
            }
            mask |= entry_mask;
        }
        let mut tests = Vec::new();
        for entry in entries {
            tests.extend(self.bind_tests(&entry.grant)?);
        }
        Some(Clause { tests, mask })
    }
}
