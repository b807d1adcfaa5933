//! Selects the operations to import by tag, path and operation id.

use super::operation::Operation;
use crate::Error;

/// The operations to import. An operation must match one value of each list that is not empty.
#[derive(Default)]
pub struct Selection {
    /// Tags, compared without regard to case.
    pub tags: Vec<String>,
    /// Paths. Each also selects the paths below it.
    pub paths: Vec<String>,
    /// Operation ids, or keys such as `/orders@get`.
    pub operations: Vec<String>,
}

/// The values of one command-line flag, and how they match an operation.
struct Criterion<'a> {
    flag: &'static str,
    values: &'a [String],
    matches: fn(&Operation, &str) -> bool,
}

impl Selection {
    fn list_criteria(&self) -> [Criterion<'_>; 3] {
        [
            Criterion { flag: "tag", values: &self.tags, matches: has_tag },
            Criterion { flag: "path", values: &self.paths, matches: is_under_path },
            Criterion { flag: "operation", values: &self.operations, matches: has_id },
        ]
    }

    /// Returns true if `operation` is selected.
    pub(super) fn includes(&self, operation: &Operation) -> bool {
        self.list_criteria().iter().all(|Criterion { values, matches, .. }| {
            values.is_empty() || values.iter().any(|value| matches(operation, value))
        })
    }

    /// Fails if a value matches none of `operations`, since it is then probably misspelled.
    pub(super) fn check_values_match(&self, operations: &[Operation]) -> Result<(), Error> {
        for Criterion { flag, values, matches } in self.list_criteria() {
            for value in values {
                if !operations.iter().any(|operation| matches(operation, value)) {
                    return Err(Error::UnmatchedSelector { flag, value: value.clone() });
                }
            }
        }
        Ok(())
    }
}

fn has_tag(operation: &Operation, tag: &str) -> bool {
    operation.tags().iter().any(|candidate| candidate.to_lowercase() == tag.to_lowercase())
}

fn is_under_path(operation: &Operation, path: &str) -> bool {
    let rest = operation.path.strip_prefix(path.trim_end_matches('/'));
    rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(['/', '#', '?']))
}

fn has_id(operation: &Operation, id: &str) -> bool {
    operation.id().as_deref() == Some(id) || operation.key() == id
}
