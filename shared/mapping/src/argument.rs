//! An argument together with its location in the request.

use std::borrow::Cow;
use toolgate_json::Json;
use toolgate_validate::mapping::Parameter;

pub struct MappedArgument<'a> {
    /// The name that the client used, which may differ from `parameter.name`.
    pub name: &'a str,
    pub parameter: Cow<'a, Parameter>,
    pub value: Json<'a>,
}
