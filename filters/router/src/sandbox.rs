//! Mock results, where both the tool and the deployment ask for them.

use crate::profile::ToolTarget;
use toolgate_protocol::{AuthorizationContext, Payload};
use toolgate_validate::target::Target;

/// Returns the tool's mock result, if it replaces this caller's call.
pub fn find_mock(target: &ToolTarget, authorization: &AuthorizationContext) -> Option<Payload> {
    let mock = &target.tool.metadata.sandbox;
    let response = mock.mock_response.as_ref().filter(|_| mock.enabled)?;
    let sandbox = &target.profile.sandbox;
    let covers_tool = sandbox.tools.iter().any(|name| name == "*" || *name == target.tool.name);
    let covers_environment = matches!(&target.backend.target, Target::Service { env_tag: Some(tag), .. } if sandbox.env_tags.contains(tag));
    let covers_caller =
        !authorization.subject.is_empty() && sandbox.principals.contains(&authorization.subject);
    if !(covers_tool || covers_environment || covers_caller) {
        return None;
    }
    let text = response.as_str().map_or_else(|| response.to_string(), String::from);
    Some(Payload { bytes: text.into(), is_mock: true, ..Payload::default() })
}
