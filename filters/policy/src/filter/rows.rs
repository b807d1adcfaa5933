//! The rows that one caller may see, and the column projections that apply to each.

use super::columns::{ColumnFilter, ProjectionMask};
use super::error::{FilterError, WORK_LIMIT_EXCEEDED};
use super::row_test::{BoundRowTest, TestedColumns};
use toolgate_budget::consume_fuel;
use toolgate_json::Json;

/// A row that takes up to this many tests costs no fuel, like the rest of the single pass.
const FREE_TEST_COUNT: u64 = 16;
const TESTS_PER_STEP: u64 = 2;

/// A disjunction of clauses. With no clause, no row is returned.
#[derive(Default)]
pub struct RowFilter {
    clauses: Vec<Clause>,
    /// The union of the masks of all clauses.
    combined_mask: ProjectionMask,
}

/// A conjunction of tests, and the projections that apply to a row that passes all of them.
pub struct Clause {
    pub tests: Vec<BoundRowTest>,
    pub mask: ProjectionMask,
}

impl RowFilter {
    pub fn new(mut clauses: Vec<Clause>) -> RowFilter {
        let mut filter = RowFilter::default();
        // A clause with no tests applies to every row, so it goes first and makes others redundant.
        clauses.sort_by_key(|clause| !clause.tests.is_empty());
        let mut unconditional_mask = 0;
        for clause in clauses {
            if clause.mask & !unconditional_mask == 0 {
                continue;
            }
            if clause.tests.is_empty() {
                unconditional_mask |= clause.mask;
            }
            filter.add_clause(clause);
        }
        for test in filter.clauses.iter_mut().flat_map(|clause| &mut clause.tests) {
            test.sort_values();
        }
        filter
    }

    /// Merges `a = x` and `a = y` into `a in [x, y]`, since a caller may match hundreds of entries.
    fn add_clause(&mut self, clause: Clause) {
        self.combined_mask |= clause.mask;
        for other in self.clauses.iter_mut().filter(|other| other.mask == clause.mask) {
            if let ([other_test], [test]) = (other.tests.as_mut_slice(), clause.tests.as_slice())
                && other_test.can_merge(test)
            {
                other_test.merge(test);
                return;
            }
        }
        self.clauses.push(clause);
    }

    /// Returns the projections that apply to at least one possible row.
    pub fn get_combined_mask(&self) -> ProjectionMask {
        self.combined_mask
    }

    /// Returns the projections that apply to a row, or 0 if the row is hidden.
    ///
    /// `cells` has the row's value for each of the [`TestedColumns`].
    #[inline]
    pub fn get_row_mask(&self, cells: &[Option<Json>]) -> Result<ProjectionMask, FilterError> {
        let mut mask = 0;
        let mut test_count = 0;
        for clause in &self.clauses {
            test_count += clause.tests.len() as u64;
            if clause.tests.iter().all(|test| test.matches_row(cells)) {
                mask |= clause.mask;
                if mask == self.combined_mask {
                    break;
                }
            }
        }
        if test_count > FREE_TEST_COUNT && !consume_fuel(test_count / TESTS_PER_STEP) {
            return Err(WORK_LIMIT_EXCEEDED);
        }
        Ok(mask)
    }

    /// Describes the filter, for `explain`.
    pub fn describe(
        &self,
        columns: &TestedColumns,
        column_filter: Option<&ColumnFilter>,
    ) -> String {
        if self.clauses.is_empty() {
            return "no row passes: the caller matches no entry, or lacks a claim that a test reads"
                .into();
        }
        let mut descriptions = Vec::new();
        for clause in &self.clauses {
            let tests: Vec<String> = clause.tests.iter().map(|it| it.describe(columns)).collect();
            let mut description = if tests.is_empty() {
                "all".into()
            } else {
                format!("where {}", tests.join(" and "))
            };
            if let Some(column_filter) = column_filter
                && clause.mask != self.combined_mask
            {
                let projections = column_filter.describe_projections(clause.mask);
                description = format!("{description} (columns: {projections})");
            }
            descriptions.push(description);
        }
        descriptions.join("; or ")
    }
}
