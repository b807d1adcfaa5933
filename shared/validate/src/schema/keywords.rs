//! The JSON Schema keywords that the gateway adds.

use crate::suggest::{find_closest_match, normalize_name};
use serde_json::Value;

/// The keywords that make the gateway mask an argument's value before it reaches the backend.
pub const MASK_KEYWORDS: [&str; 3] = ["x-mask", "x-sensitive", "x-mask-pattern"];
/// The keyword that makes clients repeat an argument in a request header.
pub(super) const HEADER_KEYWORD: &str = "x-mcp-header";
/// The prefix of the headers that [`HEADER_KEYWORD`] names.
pub(super) const HEADER_PREFIX: &str = "mcp-param-";

/// Returns true if `schema` itself has a mask keyword that is not `false`. Subschemas are not checked.
pub fn is_masked(schema: &Value) -> bool {
    MASK_KEYWORDS.iter().any(|keyword| schema.get(keyword).is_some_and(|value| value != false))
}

/// Returns the mask keyword that the unknown `keyword` is probably a misspelling of.
pub(super) fn find_intended_mask_keyword(keyword: &str) -> Option<&'static str> {
    if !keyword.starts_with(['x', 'X']) {
        return None;
    }
    // `x-mask` is too short for an edit distance, which would match `x-task` too.
    find_closest_match(keyword, ["x-sensitive", "x-mask-pattern"])
        .or_else(|| normalize_name(keyword).starts_with(b"xmask").then_some("x-mask"))
}

/// Removes [`HEADER_PREFIX`], in any letter case, from a value of [`HEADER_KEYWORD`].
pub(super) fn strip_header_prefix(value: &str) -> &str {
    match value.split_at_checked(HEADER_PREFIX.len()) {
        Some((prefix, name)) if prefix.eq_ignore_ascii_case(HEADER_PREFIX) => name,
        _ => value,
    }
}
