//! Checks that a mapping is consistent with the tool's path template and input schema.

use super::{BodyFormat, Location, Mapping, MappingError, PARAMETERS_KEYS, ROUTING_KEYS};
use crate::problem::DiagnosticPath;
use crate::schema::{InputSchema, SchemaGraph, is_masked};
use crate::spec::Routing;
use crate::suggest::find_closest_match;
use alloc::collections::BTreeSet;
use alloc::string::String;

impl Mapping {
    pub(super) fn check_consistency(
        &self,
        routing: &Routing,
        input: &InputSchema,
        graph: SchemaGraph,
        tool_path: &DiagnosticPath,
    ) {
        let parameters_path = tool_path.join_keys(PARAMETERS_KEYS);
        self.check_placeholders(tool_path);
        self.check_path_parameters(input, graph, &parameters_path);
        self.check_names(input, &parameters_path);
        self.check_arguments(routing, input, tool_path);
    }

    /// Checks that an argument fills each placeholder.
    fn check_placeholders(&self, tool_path: &DiagnosticPath) {
        for name in self.path.placeholders() {
            if self.find_path_parameter(name).is_some() {
                continue;
            }
            let fix = format_args!("set `{name}: path` in toolMetadata.routing.parameters");
            match self.parameters.get(name) {
                Some(parameter) => {
                    tool_path.join_keys(PARAMETERS_KEYS).join_key(name).report_error(
                        format_args!(
                            "placeholder `{{{name}}}` is mapped to {}, not to the path",
                            parameter.location.as_str()
                        ),
                        fix,
                    )
                }
                None => tool_path.join_key("path").report_error(
                    format_args!("placeholder `{{{name}}}` has no path mapping"),
                    fix,
                ),
            }
        }
    }

    /// Checks that each path parameter has a placeholder and is not masked.
    fn check_path_parameters(
        &self,
        input: &InputSchema,
        graph: SchemaGraph,
        parameters_path: &DiagnosticPath,
    ) {
        for (argument, parameter) in &self.parameters {
            if parameter.location != Location::Path {
                continue;
            }
            let path = parameters_path.join_key(argument);
            let name = &parameter.name;
            if !self.path.placeholders().any(|placeholder| placeholder == name) {
                path.report_error(
                    format_args!(
                        "`{argument}` is mapped to the path, which has no placeholder `{{{name}}}`"
                    ),
                    "add the placeholder, or map the argument elsewhere",
                );
            }
            if input.schema.has_masks && is_argument_masked(graph, argument) {
                path.report_error(
                    format_args!("path argument `{argument}` is masked"),
                    "remove the mask: it would change the request path",
                );
            }
        }
    }

    /// Checks that each mapped argument exists, and that no two are sent under the same name.
    fn check_names(&self, input: &InputSchema, parameters_path: &DiagnosticPath) {
        let mut used_names: BTreeSet<_> =
            self.path.query_names().map(|name| (Location::Query, name)).collect();
        for (argument, parameter) in &self.parameters {
            let path = parameters_path.join_key(argument);
            if !input.may_accept_argument(argument) {
                let message =
                    format_args!("`{argument}` is mapped but is not a property of `inputSchema`");
                match find_closest_match(argument, input.properties.iter().map(String::as_str)) {
                    Some(suggestion) => {
                        path.report_error(message, format_args!("did you mean `{suggestion}`?"))
                    }
                    None => path.report_error(message, "add the property, or remove the mapping"),
                }
            }
            if !used_names.insert((parameter.location, parameter.name.clone())) {
                let location = parameter.location.as_str();
                path.report_error(
                    format_args!("the {location} name `{}` is used twice", parameter.name),
                    "send it from one argument",
                );
            }
        }
    }

    /// Checks that every argument that the schema allows can be sent.
    fn check_arguments(&self, routing: &Routing, input: &InputSchema, tool_path: &DiagnosticPath) {
        let routing_path = tool_path.join_keys(ROUTING_KEYS);
        let unmapped_path = routing_path.join_key("unmappedArguments");
        if self.unmapped_location == Some(Location::Body) && !self.method.allows_body() {
            unmapped_path.report_error(
                "`unmappedArguments: body` needs a method that takes a body",
                "use `query`",
            );
            return;
        }
        if self.unmapped_location.is_none() && !input.forbids_additional_properties {
            unmapped_path.report_error(
                "`unmappedArguments: reject` needs a closed schema",
                "set `additionalProperties: false`",
            );
        }
        if routing.require_complete_parameter_mappings && input.is_open_ended() {
            routing_path.join_key("requireCompleteParameterMappings").report_error(
                "`requireCompleteParameterMappings` needs a schema that is not open-ended",
                "set `additionalProperties: false`",
            );
        }
        let arguments: BTreeSet<&String> =
            input.properties.iter().chain(self.parameters.keys()).collect();
        let body_argument = self.body_argument.as_ref().filter(|name| arguments.contains(name));
        for argument in arguments {
            let is_mapped = self.parameters.contains_key(argument);
            let parent_path = tool_path.join_keys(if is_mapped {
                PARAMETERS_KEYS
            } else {
                &["inputSchema", "properties"]
            });
            let path = parent_path.join_key(argument);
            let fix = "map it in toolMetadata.routing.parameters";
            match (self.locate_argument(argument), body_argument) {
                (Err(MappingError::BodyNotAllowed), _) => path.report_error(
                    format_args!(
                        "`{argument}` would be a body, which {} does not take",
                        self.method.as_str()
                    ),
                    "map it to `query`, or change the method",
                ),
                (Err(error), _) => path.report_error(format_args!("`{argument}` {error}"), fix),
                _ if !is_mapped && routing.require_complete_parameter_mappings => {
                    path.report_error(format_args!("`{argument}` {}", MappingError::Unmapped), fix);
                }
                (Ok(Location::Body), Some(body_argument)) if body_argument != argument => path.report_error(
                    format_args!(
                        "`{argument}` would be a body field, but `{body_argument}` is the whole body"
                    ),
                    "map it elsewhere, or set `bodyMappingMode: fields`",
                ),
                (Ok(Location::Body), None) if self.body.format == BodyFormat::Raw => path.report_error(
                    format_args!(
                        "`{argument}` would be a field, but a {} body has none",
                        self.body.content_type
                    ),
                    "map one argument to `body`, and the rest elsewhere",
                ),
                _ => {}
            }
        }
    }
}

/// Returns true if a mask applies to the root schema, to `argument`, or to any part of `argument`.
fn is_argument_masked(graph: SchemaGraph, argument: &str) -> bool {
    let root_schemas = graph.collect_applicable([graph.root]);
    let mut has_mask = root_schemas.iter().any(|schema| is_masked(schema));
    graph.visit_reachable(&graph.collect_property_schemas(&root_schemas, argument), |schema| {
        has_mask |= is_masked(schema)
    });
    has_mask
}
