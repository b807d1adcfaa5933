//! The variables that an expression can read.

use super::engine::Variables;
use super::projection::Projection;
use super::references::References;
use super::values::{convert_members, convert_text, convert_value, create_map};
use crate::caller::Caller;
use cel::Value;
use std::collections::BTreeSet;
use toolgate_config::access::{EndpointRules, Phase};
use toolgate_protocol::{Headers, Identity};
use toolgate_stage::Host;
use toolgate_validate::Tool;

/// The variables of the `strict` security profile, in both phases.
pub const STRICT_VARIABLES: [&str; 11] = [
    "auditInfo",
    "correlationId",
    "headers",
    "endpoint",
    "toolName",
    "toolArguments",
    "toolMetadata",
    "permission",
    "roles",
    "row",
    "col",
];
/// Names that a permission key never defines, although `req-acc` has no such variables.
pub const RESPONSE_VARIABLES: [&str; 4] =
    ["statusCode", "responseBody", "responseBodyJson", "accessControl"];
const CREDENTIAL_HEADERS: [&str; 5] =
    ["authorization", "proxy-authorization", "cookie", "set-cookie", "x-api-key"];

/// The call's arguments as a JSON object, or `None` if they are unknown. Reading unknown arguments
/// is an error, which `&&` and `||` absorb if the other operand decides the result.
pub type Arguments<'a> = Option<&'a str>;

/// The sources of all variables for one rule of one call.
#[derive(Clone, Copy)]
pub struct Inputs<'a> {
    pub caller: &'a Caller,
    pub tool: &'a Tool,
    pub rules: &'a EndpointRules,
    pub arguments: Arguments<'a>,
    pub phase: Phase,
    /// Whether the client uses the stateless protocol version.
    pub is_stateless: bool,
    /// `logFullCelContext`.
    pub logs_context: bool,
    pub host: &'a dyn Host,
}

impl Inputs<'_> {
    /// Builds the parts of the variables that `references` reads.
    pub(super) fn build_variables(&self, references: &References) -> Variables {
        let variables = references.variables.iter().filter_map(|(name, projection)| {
            let projection = if self.logs_context { &Projection::All } else { projection };
            Some((name.clone(), self.build_variable(name, projection)?))
        });
        variables.collect()
    }

    fn build_variable(&self, name: &str, projection: &Projection) -> Option<Value> {
        match name {
            "auditInfo" => Some(self.build_audit_info(projection)),
            "correlationId" => self.get_correlation_id(),
            "headers" => Some(self.build_headers()),
            "endpoint" if self.phase == Phase::Filter => Some(self.rules.key.as_str().into()),
            "endpoint" => Some(self.tool.endpoint.as_str().into()),
            "toolName" => Some(self.tool.name.as_str().into()),
            "toolArguments" => convert_text(self.arguments?, projection),
            "toolMetadata" => convert_text(&self.tool.metadata_text, projection),
            "permission" => Some(convert_members(&self.rules.permission, projection)),
            "statusCode" if self.phase == Phase::Filter => Some(Value::Int(200)),
            // `context` contains the arguments, so it is unknown while they are.
            "context" if self.arguments.is_none() => None,
            "context" => Some(self.build_context(projection)),
            _ if RESPONSE_VARIABLES.contains(&name) => None,
            _ => Some(convert_value(self.rules.permission.get(name)?, projection)),
        }
    }

    fn get_correlation_id(&self) -> Option<Value> {
        self.host.request_headers().get("x-correlation-id").map(Value::from)
    }

    fn build_context(&self, projection: &Projection) -> Value {
        let permission_keys = self.rules.permission.keys().map(String::as_str);
        let names = permission_keys.filter(|key| *key != "context").chain(STRICT_VARIABLES);
        create_map(names.filter_map(|name| {
            Some((name, self.build_variable(name, projection.get_member(name)?)?))
        }))
    }

    fn build_audit_info(&self, projection: &Projection) -> Value {
        let claims = projection
            .get_member("subject_claims")
            .and_then(|projection| projection.get_member("ClaimsMap"))
            .map(|it| ("ClaimsMap", convert_members(self.caller.get_cel_claims(), it)));
        let correlation_id = projection
            .get_member("correlationId")
            .map(|_| ("correlationId", self.get_correlation_id().unwrap_or(Value::Null)));
        create_map([("subject_claims", create_map(claims))].into_iter().chain(correlation_id))
    }

    fn is_header_exposed(&self, name: &str) -> bool {
        if self.is_stateless {
            return Headers::FORWARDED.contains(&name);
        }
        !name.starts_with(':')
            && !CREDENTIAL_HEADERS.contains(&name)
            && !Identity::HEADER_NAMES.contains(&name)
    }

    fn build_headers(&self) -> Value {
        let request_headers = self.host.request_headers();
        let names: BTreeSet<&str> = request_headers
            .iter()
            .filter_map(|(name, _)| std::str::from_utf8(name).ok())
            .filter(|name| self.is_header_exposed(name))
            .collect();
        let mut headers = Vec::new();
        for name in names {
            let values: Vec<_> =
                request_headers.get_all(name).map(String::from_utf8_lossy).collect();
            headers.push((name, values.join(", ").into()));
        }
        for (name, value) in self.caller.build_identity().iter_headers() {
            headers.push((name, value.into()));
        }
        create_map(headers)
    }
}
