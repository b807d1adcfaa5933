//! Checks a result against the tool's `outputSchema`, and applies that schema's masks.

use crate::compiled::CompiledSchema;
use toolgate_json::{Json, Kind};
use toolgate_protocol::{Failure, Reason, Revision};

/// The text around a value that makes it an object, as `structuredContent` must be for most clients.
#[derive(Clone, Copy)]
pub struct Wrapper {
    pub prefix: &'static str,
    pub suffix: &'static str,
}

impl Wrapper {
    pub const NONE: Wrapper = Wrapper { prefix: "", suffix: "" };
    /// For a REST backend's array.
    pub const ITEMS: Wrapper = Wrapper { prefix: r#"{"items":"#, suffix: "}" };
    /// For an MCP backend's value that is not an object.
    pub const RESULT: Wrapper = Wrapper { prefix: r#"{"result":"#, suffix: "}" };
}

pub struct CheckedOutput {
    pub wrapper: Wrapper,
    /// What replaces the value, if the schema has masks.
    pub masked: Option<String>,
}

/// Validates a REST backend's JSON. The schema of an array may describe the array itself, or the
/// object that wraps it.
pub fn check_output(
    schema: &CompiledSchema,
    json: Json,
    revision: Revision,
) -> Result<CheckedOutput, Failure> {
    if !json.is_kind(Kind::Array) {
        schema
            .validator
            .validate(json.as_str())
            .map_err(|violations| create_mismatch_failure(&violations.message))?;
        return Ok(CheckedOutput { wrapper: Wrapper::NONE, masked: mask_output(schema, json)? });
    }
    let wrapped = [Wrapper::ITEMS.prefix, json.as_str(), Wrapper::ITEMS.suffix].concat();
    let Err(wrapped_violations) = schema.validator.validate(&wrapped) else {
        return mask_wrapped_array(schema, json, Json::new_unchecked(&wrapped));
    };
    match schema.validator.validate(json.as_str()) {
        Ok(()) => {
            let wrapper = if revision.is_stateless() { Wrapper::NONE } else { Wrapper::ITEMS };
            Ok(CheckedOutput { wrapper, masked: mask_output(schema, json)? })
        }
        Err(violations) if wrapped_violations.is_root_type_mismatch => {
            Err(create_mismatch_failure(&violations.message))
        }
        Err(_) => Err(create_mismatch_failure(&wrapped_violations.message)),
    }
}

/// A schema may accept the wrapper although it was written for the array or for one of its
/// elements, so the masks of all three readings apply.
fn mask_wrapped_array(
    schema: &CompiledSchema,
    array: Json,
    wrapped: Json,
) -> Result<CheckedOutput, Failure> {
    let Some(masked_wrapper) = mask_output(schema, wrapped)? else {
        return Ok(CheckedOutput { wrapper: Wrapper::ITEMS, masked: None });
    };
    let array = Json::new_unchecked(&masked_wrapper).get("items").unwrap_or(array);
    let mut masked = mask_output(schema, array)?.unwrap_or_else(|| array.as_str().into());
    if let Some(rewriter) = schema.rewriter.as_ref().filter(|rewriter| rewriter.has_masks) {
        masked = rewriter
            .apply_to_elements(Json::new_unchecked(&masked))
            .map_err(|error| create_mismatch_failure(&error.to_string()))?;
    }
    Ok(CheckedOutput { wrapper: Wrapper::ITEMS, masked: Some(masked) })
}

/// Returns the masked value, if the schema has masks.
pub fn mask_output(schema: &CompiledSchema, json: Json) -> Result<Option<String>, Failure> {
    let Some(rewriter) = &schema.rewriter else { return Ok(None) };
    rewriter.apply(json).map_err(|error| create_mismatch_failure(&error.to_string()))
}

pub fn create_mismatch_failure(violations: &str) -> Failure {
    Failure::new(
        Reason::OutputMismatch,
        format!("its result does not match its outputSchema: {violations}"),
    )
}
