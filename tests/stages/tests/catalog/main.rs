//! REST tools: argument validation, request mapping, result conversion and load errors.

mod arguments;
mod backend_failures;
mod bodies;
mod load_errors;
mod masking;
mod output_masking;
mod output_schema;
mod path_and_query;
mod request_headers;
mod results;
mod styles;
mod targets;

use toolgate_stage_tests::*;

/// A gateway with the one tool `t`, which anyone may call.
fn create_single_tool_gateway(fields: Value) -> Gateway {
    Gateway::new(&build_open_config([build_tool("t", fields)]))
}
