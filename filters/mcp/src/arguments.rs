//! Validates a call's arguments, and produces the form in which they leave the gateway.

mod header_parameters;

pub use header_parameters::check_header_parameters;

use crate::compiled::CompiledSchema;
use toolgate_budget::run_with_fuel;
use toolgate_json::Json;
use toolgate_protocol::{Failure, Reason};
use toolgate_validate::Tool;

/// Checks `arguments` against the tool's `inputSchema`.
pub fn validate_arguments(
    tool: &Tool,
    schema: &CompiledSchema,
    arguments: Json,
) -> Result<(), Failure> {
    schema
        .validator
        .validate(arguments.as_str())
        .map_err(|violations| create_arguments_failure(&tool.name, &violations.message))?;
    if tool.input.allows_undeclared_arguments || tool.input.forbids_additional_properties {
        return Ok(());
    }
    // The schema is silent about other properties, and the gateway's default is to reject them.
    let is_declared = |name: &str| {
        tool.input.properties.contains(name)
            || tool
                .input
                .name_patterns
                .iter()
                .any(|source| schema.pattern_properties.is_match(source, name))
    };
    let find_undeclared =
        || arguments.collect_members().into_iter().find(|(name, _)| !is_declared(name));
    match run_with_fuel(arguments.as_str().len(), find_undeclared) {
        Ok(None) => Ok(()),
        Ok(Some((name, _))) => {
            Err(create_arguments_failure(&tool.name, &format!("/{name}: additionalProperties")))
        }
        Err(error) => Err(create_arguments_failure(&tool.name, &error.to_string())),
    }
}

/// Returns the masked and normalized arguments, if they differ from the client's.
pub fn rewrite_arguments(
    tool: &Tool,
    schema: &CompiledSchema,
    arguments: Json,
) -> Result<Option<String>, Failure> {
    let Some(rewriter) = &schema.rewriter else { return Ok(None) };
    rewriter
        .apply(arguments)
        .map_err(|error| create_arguments_failure(&tool.name, &error.to_string()))
}

pub fn create_arguments_failure(tool_name: &str, violations: &str) -> Failure {
    Failure::new(
        Reason::InvalidArguments,
        format!("Invalid arguments for tool {tool_name}: {violations}"),
    )
}
