//! A tool's arguments: their names, their schemas and their locations in the HTTP request.

use crate::json::{Object, without_empty_members};
use serde_json::{Value, json};
use toolgate_validate::mapping::Location;
use toolgate_validate::tool::is_valid_name;

/// The argument name that the gateway maps to the entire request body.
pub const BODY_ARGUMENT: &str = "body";

/// One parameter or body field of an operation, or its entire body.
pub struct Argument {
    pub location: Location,
    /// The name in the HTTP request, or `None` for the entire body.
    pub wire_name: Option<String>,
    pub schema: Value,
    pub requirement: Requirement,
    /// The `style` and `explode` members of the long mapping form, or `None` if the defaults apply.
    pub style: Option<Value>,
}

/// Whether a call must supply an argument.
#[derive(Clone, Copy, PartialEq)]
pub enum Requirement {
    Optional,
    Required,
    /// A required field of an optional body: required if any other body field is present.
    RequiredWithBody,
}

/// An operation's arguments in document order, each with a unique name.
pub struct Arguments(Vec<(String, Argument)>);

impl Arguments {
    /// Assigns each argument a name, adding its location and a number to resolve collisions.
    pub fn new(arguments: Vec<Argument>) -> Arguments {
        let mut named: Vec<(String, Argument)> =
            arguments.into_iter().map(|argument| (String::new(), argument)).collect();
        let mut order: Vec<_> = named.iter_mut().collect();
        // Order of precedence: the entire body, then names that are already valid, path first.
        order.sort_by_key(|(_, argument)| {
            (argument.wire_name.as_deref().map(|name| !is_valid_name(name)), argument.location)
        });
        let mut used_names = Vec::new();
        for (name, argument) in order {
            let preferred =
                argument.wire_name.as_deref().map_or(BODY_ARGUMENT.into(), sanitize_argument_name);
            let with_location = format!("{preferred}_{}", argument.location.as_str());
            let numbered = (2..).map(|number| format!("{with_location}_{number}"));
            let mut candidates = [preferred, with_location.clone()].into_iter().chain(numbered);
            *name =
                candidates.find(|candidate| !used_names.contains(candidate)).unwrap_or_default();
            used_names.push(name.clone());
        }
        Arguments(named)
    }

    /// Returns `path` with each placeholder renamed to the name of its argument.
    pub fn rename_placeholders(&self, path: &str) -> String {
        let mut path = path.to_owned();
        for (name, argument) in &self.0 {
            if argument.location == Location::Path {
                let wire_name = argument.wire_name.as_deref().unwrap_or(name);
                path = path.replace(&format!("{{{wire_name}}}"), &format!("{{{name}}}"));
            }
        }
        path
    }

    /// Returns true if the body is split into one argument per field.
    pub fn has_body_fields(&self) -> bool {
        self.0.iter().any(|(_, argument)| {
            argument.location == Location::Body && argument.wire_name.is_some()
        })
    }

    /// Returns the tool's input schema.
    pub fn build_schema(&self) -> Value {
        let list_names = |requirement| {
            let arguments =
                self.0.iter().filter(move |(_, argument)| argument.requirement == requirement);
            arguments.map(|(name, _)| name)
        };
        let mut dependencies = Object::new();
        for (name, argument) in &self.0 {
            if argument.location == Location::Body {
                let others =
                    list_names(Requirement::RequiredWithBody).filter(|other| *other != name);
                dependencies.insert(name.clone(), others.cloned().collect());
            }
        }
        let properties: Object =
            self.0.iter().map(|(name, argument)| (name.clone(), argument.schema.clone())).collect();
        let mut schema = json!({"type": "object", "properties": properties});
        let constraints = json!({
            "required": list_names(Requirement::Required).collect::<Vec<_>>(),
            "dependentRequired": without_empty_members(dependencies.into()),
            "additionalProperties": false,
        });
        json_patch::merge(&mut schema, &without_empty_members(constraints));
        schema
    }

    /// Returns the value of `toolMetadata.routing.parameters`.
    pub fn build_mappings(&self) -> Object {
        self.0.iter().map(|(name, argument)| (name.clone(), argument.build_mapping(name))).collect()
    }
}

impl Argument {
    /// Returns the short mapping form (the location) if it is sufficient, and otherwise the long
    /// form.
    fn build_mapping(&self, name: &str) -> Value {
        let wire_name = self.wire_name.as_deref().filter(|wire_name| match self.location {
            Location::Path => false,
            Location::Body => *wire_name != name || name == BODY_ARGUMENT,
            _ => *wire_name != name,
        });
        if wire_name.is_none() && self.style.is_none() {
            return self.location.as_str().into();
        }
        let mut long_form = json!({"in": self.location.as_str(), "name": wire_name});
        json_patch::merge(&mut long_form, self.style.as_ref().unwrap_or(&json!({})));
        without_empty_members(long_form)
    }
}

/// Model providers reject property names outside `[A-Za-z0-9_.-]{1,64}`, such as `page[size]`.
fn sanitize_argument_name(wire_name: &str) -> String {
    let name = if is_valid_name(wire_name) {
        wire_name.into()
    } else {
        crate::names::sanitize_name(wire_name)
    };
    if name.is_empty() { "argument".into() } else { name.chars().take(64).collect() }
}
