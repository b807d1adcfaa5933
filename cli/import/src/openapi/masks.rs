//! The schema extensions that mask a value before it is sent to the API. An import must never drop
//! one, because the value would then be sent unmasked.

use super::document::{ConversionError, Document};
use crate::json::{self, JsonExt};
use serde_json::Value;
use std::collections::BTreeSet;

/// The keywords that are copied to the tool. The gateway rejects `x-tokenize`, so a tool that has
/// it is skipped.
const PRESERVED_KEYWORDS: [&str; 3] = ["x-mask", "x-mask-pattern", "x-tokenize"];

/// Returns true for a mask keyword. `x-sensitive` is included so that it reaches the code that
/// omits it with a warning.
pub fn is_mask(keyword: &str) -> bool {
    PRESERVED_KEYWORDS.contains(&keyword) || keyword == "x-sensitive"
}

/// Returns `inner` with the mask keywords of `outer`, which contains or references it.
pub fn inherit_masks(outer: &Value, inner: &Value) -> Value {
    let mut inner = inner.clone();
    for (keyword, value) in outer.as_object().into_iter().flatten() {
        if is_mask(keyword) && value != false {
            json::set_value(&mut inner, &[keyword], value.clone());
        }
    }
    inner
}

/// Fails if `omitted`, a part of the document that will not be imported, contains or references a
/// mask.
pub fn require_no_masks(document: Document, omitted: &Value) -> Result<(), ConversionError> {
    let mut pending = vec![omitted];
    let mut visited_references = BTreeSet::new();
    while let Some(value) = pending.pop() {
        if PRESERVED_KEYWORDS
            .iter()
            .any(|keyword| value.get(keyword).is_some_and(|mask| mask != false))
        {
            return Err(ConversionError::UnsupportedMask);
        }
        if let Some(reference) = value.get_text("$ref")
            && visited_references.insert(reference)
            && let Ok(target) = document.resolve_reference(reference)
        {
            pending.push(target);
        }
        match value {
            Value::Array(items) => pending.extend(items),
            Value::Object(members) => pending.extend(members.values()),
            _ => {}
        }
    }
    Ok(())
}
