//! Checks the headers that repeat an argument marked with `x-mcp-header`. An intermediary may have
//! acted on such a header, so it must match the body.

use crate::version::create_mismatch_error;
use toolgate_json::{Decimal, Json};
use toolgate_protocol::{Headers, RpcError};
use toolgate_validate::schema::{HeaderParameter, HeaderParameterType};

/// Returns an error for the first of `parameters` whose header differs from its argument.
pub fn check_header_parameters(
    parameters: &[HeaderParameter],
    arguments: Json,
    headers: &Headers,
) -> Result<(), RpcError> {
    for parameter in parameters {
        let argument =
            parameter.get_value(arguments, Json::get).filter(|value| value.as_str() != "null");
        let is_match = match (argument, headers.get(&parameter.header)) {
            (None, None) => true,
            (Some(value), Some(header)) => Headers::decode_header_value(header)
                .is_some_and(|text| equals_header_text(parameter.kind, value, &text)),
            _ => false,
        };
        if !is_match {
            return Err(create_mismatch_error(&parameter.header));
        }
    }
    Ok(())
}

fn equals_header_text(kind: HeaderParameterType, value: Json, text: &str) -> bool {
    match kind {
        HeaderParameterType::Integer => Decimal::parse(value.as_str())
            .zip(Decimal::parse(text))
            .is_some_and(|(argument, header)| argument.compare(&header).is_eq()),
        HeaderParameterType::String | HeaderParameterType::Boolean => {
            value.to_unquoted_text() == text
        }
    }
}
