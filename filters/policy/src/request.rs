//! The inputs that all policy decisions for one request share.

use crate::caller::Caller;
use crate::expression::{Arguments, Inputs};
use crate::profile::PolicyProfile;
use std::borrow::Cow;
use toolgate_config::access::{EndpointRules, Phase};
use toolgate_protocol::Revision;
use toolgate_stage::Host;
use toolgate_validate::Tool;

/// One authenticated request, and the policy that applies to it.
pub struct RequestContext<'a> {
    pub policy: &'a PolicyProfile,
    pub caller: &'a Caller,
    /// The protocol version of the request.
    pub revision: Revision,
    pub host: &'a dyn Host,
    /// The values of the caller's role claims.
    pub roles: Vec<Cow<'a, str>>,
}

impl<'a> RequestContext<'a> {
    pub fn new(
        policy: &'a PolicyProfile,
        caller: &'a Caller,
        revision: Revision,
        host: &'a dyn Host,
    ) -> RequestContext<'a> {
        let roles = if caller.claims.is_empty() {
            Vec::new()
        } else {
            caller.get_dimension_values(&policy.plan.access.roles)
        };
        RequestContext { policy, caller, revision, host, roles }
    }

    /// Returns the inputs of the CEL expressions that `rules` applies to `tool` in `phase`.
    pub fn build_inputs<'b>(
        &'b self,
        tool: &'b Tool,
        rules: &'b EndpointRules,
        arguments: Arguments<'b>,
        phase: Phase,
    ) -> Inputs<'b> {
        Inputs {
            caller: self.caller,
            tool,
            rules,
            arguments,
            phase,
            is_stateless: self.revision.is_stateless(),
            logs_context: self.policy.plan.access.settings.log_full_cel_context,
            host: self.host,
        }
    }
}
