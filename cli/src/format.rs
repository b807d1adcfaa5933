//! Formatting helpers for messages.

use std::{error::Error, iter};

/// Formats `error` followed by each of its sources, separated by `: `.
pub fn format_error_chain(error: &(dyn Error + 'static)) -> String {
    let chain = iter::successors(Some(error), |&error| error.source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}

/// Formats a count with a regular English noun, as in `1 tool` and `2 tools`.
pub fn format_count(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
