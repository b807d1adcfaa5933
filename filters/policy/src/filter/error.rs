//! Why a response filter withholds a result.

use crate::expression::WorkLimitExceeded;

/// Why a result is withheld. The text goes to the audit record, and never to the client.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FilterError {
    /// The caller may see no part of the result.
    Denied(&'static str),
    /// The result cannot be filtered.
    Failed(&'static str),
}

pub const NO_PAYLOAD: FilterError =
    FilterError::Failed("the result is not one JSON object or array");
pub const WORK_LIMIT_EXCEEDED: FilterError = FilterError::Failed(
    "the row filters exceeded the limit of 4 million steps for one result, or of 100,000 loop iterations for one row",
);

impl From<toolgate_json::Error> for FilterError {
    fn from(_: toolgate_json::Error) -> Self {
        NO_PAYLOAD
    }
}

impl From<WorkLimitExceeded> for FilterError {
    fn from(_: WorkLimitExceeded) -> Self {
        WORK_LIMIT_EXCEEDED
    }
}
