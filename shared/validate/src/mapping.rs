//! Maps the arguments of a REST tool to the parts of an HTTP request.

mod body;
mod check;
mod parameter;

pub use crate::spec::{Location, Style};
pub use body::{Body, BodyFormat, Upload};
pub use parameter::Parameter;

use crate::header;
use crate::problem::DiagnosticPath;
use crate::schema::{InputSchema, SchemaGraph};
use crate::spec::{BodyMappingMode, Method, ParameterInference, Routing, UnmappedArguments};
use crate::template::PathTemplate;
use alloc::collections::BTreeMap;
use alloc::string::String;
use alloc::vec::Vec;

const ROUTING_KEYS: &[&str] = &["toolMetadata", "routing"];
const PARAMETERS_KEYS: &[&str] = &["toolMetadata", "routing", "parameters"];
/// By convention, an argument of this name is the entire request body.
const BODY_ARGUMENT: &str = "body";

/// The validated rules for building an HTTP request from a tool's arguments.
#[derive(Clone, Debug)]
pub struct Mapping {
    /// The HTTP method. It is never [`Method::Call`].
    pub method: Method,
    /// The request path, with its placeholders and fixed query.
    pub path: PathTemplate,
    /// The mapped arguments, by argument name.
    pub parameters: BTreeMap<String, Parameter>,
    /// The location of arguments that are not in `parameters`. `None` rejects them.
    pub unmapped_location: Option<Location>,
    /// The name of the argument that is the entire request body, if there is one.
    pub body_argument: Option<String>,
    /// The encoding of the request body.
    pub body: Body,
    /// The lowercase names of the response headers that are included in the result.
    pub response_headers: Vec<String>,
}

/// Why an argument cannot be sent. The message is a predicate, to be printed after its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum MappingError {
    /// The argument is not mapped, and the tool sets `unmappedArguments: reject`.
    #[error("has no mapping")]
    Unmapped,
    /// The argument belongs in the body, and the HTTP method has none.
    #[error("would be a body, which this method does not take")]
    BodyNotAllowed,
    /// The argument is not mapped, and another parameter in the same location has its name.
    #[error("has no mapping, and its name is taken by another parameter")]
    NameConflict,
}

impl Mapping {
    /// Returns the part of the request that `argument` is sent in. Both the load-time checks and
    /// each call use this function, so they cannot disagree.
    pub fn locate_argument(&self, argument: &str) -> Result<Location, MappingError> {
        let location = match self.parameters.get(argument) {
            Some(parameter) => parameter.location,
            None if self.body_argument.as_deref() == Some(argument) => Location::Body,
            None => {
                let location = self.unmapped_location.ok_or(MappingError::Unmapped)?;
                if self.is_name_in_use(location, argument) {
                    return Err(MappingError::NameConflict);
                }
                location
            }
        };
        if location == Location::Body && !self.method.allows_body() {
            Err(MappingError::BodyNotAllowed)
        } else {
            Ok(location)
        }
    }

    /// Returns the name and the parameter of the argument that fills `placeholder` in the path.
    pub fn find_path_parameter(&self, placeholder: &str) -> Option<(&str, &Parameter)> {
        self.parameters
            .iter()
            .find(|(_, parameter)| parameter.is_sent_as(Location::Path, placeholder))
            .map(|(argument, parameter)| (argument.as_str(), parameter))
    }

    /// Returns true if a mapped parameter or the fixed query is already sent as `name` in `location`.
    pub fn is_name_in_use(&self, location: Location, name: &str) -> bool {
        self.parameters.values().any(|parameter| parameter.is_sent_as(location, name))
            || (location == Location::Query && self.path.query_names().any(|fixed| fixed == name))
    }

    /// Builds the mapping and reports its problems below `tool_path`.
    pub(crate) fn from_spec(
        method: Method,
        template: PathTemplate,
        routing: &Routing,
        input: &InputSchema,
        graph: SchemaGraph,
        tool_path: &DiagnosticPath,
    ) -> Mapping {
        let routing_path = tool_path.join_keys(ROUTING_KEYS);
        let parameters_path = tool_path.join_keys(PARAMETERS_KEYS);
        let initial_error_count = tool_path.error_count();
        let mut parameters = BTreeMap::new();
        for (argument, value) in routing.parameters.iter().flatten() {
            if let Some(parameter) =
                Parameter::from_value(argument, value, &parameters_path.join_key(argument))
            {
                parameters.insert(argument.clone(), parameter);
            }
        }
        let are_parameters_valid = tool_path.error_count() == initial_error_count;
        if routing.parameter_inference == Some(ParameterInference::PathTemplate) {
            infer_path_parameters(&template, &mut parameters);
        }
        let unmapped_mode = match routing.unmapped_arguments {
            None if !parameters.is_empty() => Some(UnmappedArguments::MethodDefault),
            configured => configured,
        };
        let mut body_argument =
            find_body_argument(&parameters, routing.body_mapping_mode, &parameters_path);
        if body_argument.is_none()
            && unmapped_mode == Some(UnmappedArguments::MethodDefault)
            && !parameters.contains_key(BODY_ARGUMENT)
            && input.may_accept_argument(BODY_ARGUMENT)
        {
            body_argument = Some(BODY_ARGUMENT.into());
        }
        let unmapped_location = match unmapped_mode.unwrap_or(UnmappedArguments::MethodDefault) {
            UnmappedArguments::MethodDefault if method.allows_body() => Some(Location::Body),
            UnmappedArguments::MethodDefault | UnmappedArguments::Query => Some(Location::Query),
            UnmappedArguments::Body => Some(Location::Body),
            UnmappedArguments::Reject => None,
        };
        let mapping = Mapping {
            body: Body::from_spec(routing, body_argument.as_deref(), input, graph, &routing_path),
            response_headers: read_response_headers(
                routing,
                &routing_path.join_key("responseHeaders"),
            ),
            method,
            path: template,
            parameters,
            unmapped_location,
            body_argument,
        };
        // An invalid parameter would cause misleading follow-up errors.
        if are_parameters_valid {
            mapping.check_consistency(routing, input, graph, tool_path);
        }
        mapping
    }
}

/// Maps each placeholder that has no parameter to the argument of the same name.
fn infer_path_parameters(template: &PathTemplate, parameters: &mut BTreeMap<String, Parameter>) {
    for name in template.placeholders() {
        if !parameters.values().any(|parameter| parameter.is_sent_as(Location::Path, name)) {
            parameters
                .entry(name.into())
                .or_insert_with(|| Parameter::with_defaults(Location::Path, name));
        }
    }
}

/// Returns the explicitly mapped argument that is the entire request body, if there is one.
fn find_body_argument(
    parameters: &BTreeMap<String, Parameter>,
    mode: Option<BodyMappingMode>,
    path: &DiagnosticPath,
) -> Option<String> {
    let body_parameters: Vec<_> =
        parameters.iter().filter(|(_, parameter)| parameter.location == Location::Body).collect();
    match (mode, body_parameters.as_slice()) {
        (Some(BodyMappingMode::LegacyWhole), [_, _, ..]) => {
            path.report_error(
                "several arguments are each the whole body",
                "set `bodyMappingMode: fields`",
            );
            None
        }
        (Some(BodyMappingMode::LegacyWhole), [(argument, _)]) => Some((*argument).clone()),
        (None, [(argument, parameter)]) if !parameter.is_renamed => Some((*argument).clone()),
        _ => body_parameters
            .iter()
            .find(|(argument, parameter)| *argument == BODY_ARGUMENT && !parameter.is_renamed)
            .map(|(argument, _)| (*argument).clone()),
    }
}

fn read_response_headers(routing: &Routing, path: &DiagnosticPath) -> Vec<String> {
    for (index, name) in routing.response_headers.iter().enumerate() {
        if header::check_response_header(name).is_err() {
            path.join_index(index).report_error(
                format_args!("response header `{name}` cannot be shown to the model"),
                "remove it",
            );
        }
    }
    routing.response_headers.iter().map(|name| name.to_ascii_lowercase()).collect()
}
