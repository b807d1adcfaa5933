//! Validates JSON text against a JSON Schema, without building a value tree and with a fuel limit.
//!
//! This is a separate crate so that the `jsonschema` engine, which is large and generic, is
//! optimized for size while the rest of the mcp filter is optimized for speed.
#![warn(missing_docs)]

mod metered;
mod pattern;
mod pattern_properties;

pub use pattern_properties::PatternProperties;

use jsonschema::error::ValidationErrorKind;
use jsonschema::json::JsonText;
use jsonschema::{Draft, PatternOptions, ValidationError};
use metered::{Metered, MeteredText};
use pattern::PatternCache;
use pattern_properties::PatternPropertyCosts;
use serde_json::Value;
use toolgate_budget::run_with_fuel;
use toolgate_validate::DiagnosticPath;
use toolgate_validate::schema::{Dialect, Schema};

/// The most violations that one error message lists.
const MAX_VIOLATIONS: usize = 3;
/// The backtrack limit for the regexes of `patternProperties`, which the engine runs unmetered.
const BACKTRACK_LIMIT: usize = 1_000;

/// A compiled JSON Schema.
pub struct Validator {
    engine: jsonschema::Validator<MeteredText>,
    pattern_property_costs: PatternPropertyCosts,
}

impl Validator {
    /// Compiles `schema`, whose parsed text is `tree`.
    ///
    /// Returns `None` if the schema is invalid, which is reported at `path`, or if compiling its
    /// regexes exhausts the caller's fuel.
    pub fn new(schema: &Schema, tree: &Value, path: &DiagnosticPath) -> Option<Validator> {
        let draft = match schema.dialect {
            Dialect::Draft7 => Draft::Draft7,
            Dialect::Draft2019 => Draft::Draft201909,
            Dialect::Draft2020 => Draft::Draft202012,
        };
        let pattern_property_costs = PatternPropertyCosts::estimate(tree)?;
        let patterns = PatternCache::default();
        let options = jsonschema::options_for::<MeteredText>()
            .with_draft(draft)
            .should_validate_formats(false)
            .with_keyword("pattern", move |_, value, _| patterns.compile_keyword(value))
            .with_pattern_options(PatternOptions::fancy_regex().backtrack_limit(BACKTRACK_LIMIT));
        match options.build(tree) {
            Ok(engine) => Some(Validator { engine, pattern_property_costs }),
            Err(error) => {
                let keys: Vec<&str> = error.instance_path().as_str().split('/').skip(1).collect();
                path.join_keys(&keys).report_error(
                    format_args!("this is not a valid JSON Schema: {error}"),
                    "correct the keyword",
                );
                None
            }
        }
    }

    /// Validates the JSON text `json` against the schema.
    pub fn validate(&self, json: &str) -> Result<(), Violations> {
        let document = JsonText::parse(json.as_bytes()).map_err(|_| {
            Violations::without_location("a number is out of range, or the nesting is too deep")
        })?;
        let root = Metered(document.root());
        let is_valid = run_with_fuel(json.len(), || {
            self.pattern_property_costs.charge_key_matching(root.0) && self.engine.is_valid(root)
        })
        .map_err(Violations::without_location)?;
        if is_valid {
            return Ok(());
        }
        // `iter_errors` finds all violations before it yields one, which may exceed the limit.
        // `validate` stops at the first.
        let list_several =
            || Violations::from_errors(self.engine.iter_errors(root).take(MAX_VIOLATIONS));
        let list_first = || Violations::from_errors(self.engine.validate(root).err());
        match run_with_fuel(0, list_several).or_else(|_| run_with_fuel(json.len(), list_first)) {
            Ok(violations) => Err(violations),
            Err(error) => Err(Violations::without_location(format_args!(
                "the violation could not be located: {error}"
            ))),
        }
    }
}

/// Why a JSON document failed validation.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Violations {
    /// Up to three `path: keyword` entries, or the reason why validation could not finish. It never
    /// contains a value from the document.
    pub message: String,
    /// True if the first violation is of the `type` keyword at the document's root.
    pub is_root_type_mismatch: bool,
}

impl Violations {
    fn without_location(message: impl ToString) -> Violations {
        Violations { message: message.to_string(), is_root_type_mismatch: false }
    }

    fn from_errors<'a>(errors: impl IntoIterator<Item = ValidationError<'a>>) -> Violations {
        let mut errors = errors.into_iter().peekable();
        let is_root_type_mismatch = errors.peek().is_some_and(|error| {
            error.instance_path().as_str().is_empty()
                && matches!(error.kind(), ValidationErrorKind::Type { .. })
        });
        let entries: Vec<String> = errors.map(|error| format_violation(&error)).collect();
        Violations { message: entries.join("; "), is_root_type_mismatch }
    }
}

/// Formats `error` as `path: keyword`. The path of a missing or unexpected member includes its key.
fn format_violation(error: &ValidationError) -> String {
    let member = match error.kind() {
        ValidationErrorKind::Required { property } => property.as_str(),
        ValidationErrorKind::AdditionalProperties { unexpected }
        | ValidationErrorKind::UnevaluatedProperties { unexpected } => {
            unexpected.first().map(String::as_str)
        }
        _ => None,
    };
    let path = error.instance_path().as_str();
    let keyword = error.kind().keyword();
    match member {
        Some(member) => format!("{path}/{member}: {keyword}"),
        None if path.is_empty() => format!("/: {keyword}"),
        None => format!("{path}: {keyword}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;
    use toolgate_validate::{Report, Tool};

    #[test]
    fn only_a_type_violation_at_the_root_is_a_root_type_mismatch() {
        let tree =
            json!({"type": "object", "properties": {"id": {"type": "string"}}, "maxProperties": 1});
        let spec = json!({"name": "t", "inputSchema": tree, "executionPlacement": "runner"});
        let report = Report::default();
        let tool = Tool::from_value(&spec, &Default::default(), &report.root()).unwrap();
        let validator = Validator::new(&tool.input.schema, &tree, &report.root()).unwrap();
        for (json, message, is_root_type_mismatch) in [
            ("[]", "/: type", true),
            (r#"{"id":1}"#, "/id: type", false),
            (r#"{"a":1,"b":2}"#, "/: maxProperties", false),
        ] {
            let expected = Violations { message: message.into(), is_root_type_mismatch };
            assert_eq!(validator.validate(json), Err(expected));
        }
    }
}
