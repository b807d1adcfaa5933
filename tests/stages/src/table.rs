//! Table-driven tests, and assertions on text.

use std::fmt::Debug;
use std::panic::{AssertUnwindSafe, catch_unwind};

/// Runs `check` on every row, and then fails if any row failed, naming each such row.
///
/// Nest two calls to test every combination of two tables.
#[track_caller]
pub fn check_rows<Row: Debug>(rows: impl IntoIterator<Item = Row>, mut check: impl FnMut(Row)) {
    let mut row_count = 0;
    let mut failed_rows = Vec::new();
    for row in rows {
        let description = format!("row {row_count}: {:.200}", format!("{row:?}"));
        if catch_unwind(AssertUnwindSafe(|| check(row))).is_err() {
            eprintln!("  in {description}");
            failed_rows.push(description);
        }
        row_count += 1;
    }
    assert!(row_count > 0, "the table is empty");
    assert!(
        failed_rows.is_empty(),
        "{} of {row_count} rows failed:\n{}",
        failed_rows.len(),
        failed_rows.join("\n")
    );
}

/// Asserts that `part` occurs in `text`.
#[track_caller]
pub fn assert_contains(text: &str, part: &str) {
    assert!(text.contains(part), "expected {part:?} in: {text:.2000}");
}

/// Asserts that `part` does not occur in `text`.
#[track_caller]
pub fn assert_excludes(text: &str, part: &str) {
    assert!(!text.contains(part), "unexpected {part:?} in: {text:.2000}");
}
