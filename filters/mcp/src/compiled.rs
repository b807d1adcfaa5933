//! A tool's schemas and masks, compiled.

use crate::masking::Rewriter;
use std::rc::Rc;
use toolgate_budget::run_with_fuel;
use toolgate_schema::{PatternProperties, Validator};
use toolgate_validate::schema::Schema;
use toolgate_validate::{DiagnosticPath, Tool};

pub struct CompiledSchemas {
    pub input: CompiledSchema,
    pub output: Option<CompiledSchema>,
}

pub struct CompiledSchema {
    pub validator: Validator,
    /// Present if a valid value may still have to be changed.
    pub rewriter: Option<Rewriter>,
    pub pattern_properties: Rc<PatternProperties>,
}

impl CompiledSchemas {
    /// Returns `None` after reporting an error at `path`.
    pub fn new(tool: &Tool, path: &DiagnosticPath) -> Option<CompiledSchemas> {
        run_with_fuel(0, || CompiledSchemas::compile(tool, path)).unwrap_or_else(|_| {
            path.report_error(
                "the tool's regexes are too large together: with each repetition expanded, the limit is 500,000 characters or 2,000 Unicode classes",
                "use smaller counts, or `maxLength`",
            );
            None
        })
    }

    fn compile(tool: &Tool, path: &DiagnosticPath) -> Option<CompiledSchemas> {
        let initial_error_count = path.error_count();
        // An integer argument may be written as `1.0`, which backends do not accept.
        let input = &tool.input.schema;
        let input = CompiledSchema::new(
            input,
            input.has_masks || input.text.contains("\"integer\""),
            &path.join_key("inputSchema"),
        );
        let output = tool.output.as_ref().and_then(|output| {
            CompiledSchema::new(output, output.has_masks, &path.join_key("outputSchema"))
        });
        if path.error_count() > initial_error_count {
            return None;
        }
        Some(CompiledSchemas { input: input?, output })
    }
}

impl CompiledSchema {
    fn new(schema: &Schema, needs_rewriter: bool, path: &DiagnosticPath) -> Option<CompiledSchema> {
        let tree = schema.to_value();
        let validator = Validator::new(schema, &tree, path);
        let pattern_properties = Rc::new(PatternProperties::compile(&tree));
        let rewriter =
            needs_rewriter.then(|| Rewriter::new(schema, tree, &pattern_properties, path));
        Some(CompiledSchema { validator: validator?, rewriter, pattern_properties })
    }
}
