//! Decides whether one caller may use a tool, by combining the access rules with the trust grants.

use crate::expression::Arguments;
use crate::oauth::add_challenge;
use crate::request::RequestContext;
use crate::rules::{RuleDecision, evaluate_access};
use crate::trust::{TrustContext, TrustDecision};
use toolgate_config::access::Binding;
use toolgate_config::plan::PolicyEntry;
use toolgate_protocol::{OutcomeLabel, Reason, RpcError};
use toolgate_stage::Actions;
use toolgate_validate::Tool;

/// Authorizes the tools of one profile for one request.
pub struct Authorizer<'a> {
    pub request: RequestContext<'a>,
    /// `None` if the profile has no `trust` section.
    pub trust: Option<TrustContext<'a>>,
}

impl<'a> Authorizer<'a> {
    pub fn new(request: RequestContext<'a>) -> Authorizer<'a> {
        let section = request.policy.plan.trust.as_ref();
        let trust = section.map(|trust| TrustContext::new(trust, request.caller, request.host));
        Authorizer { request, trust }
    }

    /// Returns the error to send if the caller may not call the tool of `entry`. If `arguments` is
    /// `None`, a rule whose result depends on them does not deny the call.
    pub fn authorize_tool(
        &self,
        entry: &PolicyEntry,
        arguments: Arguments,
        actions: &mut Actions,
    ) -> Result<(), RpcError> {
        let tool = &entry.tool;
        let result = evaluate_access(&self.request, entry, arguments, actions);
        actions.audit.add_optional_string("rule", result.rule_id);
        let denial_reason = match result.decision {
            RuleDecision::Allow | RuleDecision::Indeterminate => self.get_denial_reason(entry),
            RuleDecision::Deny(Reason::NoRule) => {
                self.get_denial_reason(entry).or(Some(Reason::NoRule))
            }
            // A caller whom a rule denies does not learn that the tool is retired or sensitive.
            RuleDecision::Deny(reason) => Some(reason),
        };
        if let Some(reason) = denial_reason {
            return Err(create_denial(reason, tool));
        }
        let trust_decision = self.trust.as_ref().map(|trust| trust.evaluate_tool(tool));
        if let Some(decision) = &trust_decision {
            decision.record_details(actions);
            if let Some(reason) = decision.get_denial() {
                let error = create_denial(reason, tool);
                if reason.label() == OutcomeLabel::Unauthenticated {
                    let profile = &self.request.policy.plan;
                    return Err(add_challenge(error, None, None, profile, self.request.host));
                }
                return Err(error);
            }
        }
        if !self.allows_destructive_tool(entry, trust_decision.as_ref()) {
            return Err(create_denial(Reason::DestructiveNeedsRule, tool));
        }
        Ok(())
    }

    /// Returns the reason to deny the tool of `entry` whatever its rules decide: it is retired, or
    /// its sensitivity tier is above the caller's.
    pub fn get_denial_reason(&self, entry: &PolicyEntry) -> Option<Reason> {
        if entry.tool.is_retired() {
            return Some(Reason::ToolRetired);
        }
        let access = &self.request.policy.plan.access;
        if !access.is_enforced || entry.binding == Binding::Skipped {
            return None;
        }
        let tiers = access.settings.sensitivity.as_ref()?;
        let caller_tier = self.request.caller.get_claim(&tiers.claim);
        if tiers.allows_tool(caller_tier, &entry.tool) { None } else { Some(Reason::TierTooHigh) }
    }

    /// Returns false if the tool of `entry` is destructive and only a default would allow it. While
    /// any policy is enforced, such a tool needs a rule under its own key, or a grant.
    pub fn allows_destructive_tool(
        &self,
        entry: &PolicyEntry,
        trust_decision: Option<&TrustDecision>,
    ) -> bool {
        if !entry.tool.safety.is_destructive() {
            return true;
        }
        let access = &self.request.policy.plan.access;
        let is_unenforced =
            !access.is_enforced && trust_decision.is_none_or(|decision| decision.is_observe_mode);
        let has_own_rule = matches!(entry.binding, Binding::Exact(_))
            && access
                .get_endpoint_rules(entry.binding)
                .is_some_and(|rules| !rules.access_rule_indexes.is_empty());
        is_unenforced || has_own_rule || trust_decision.is_some_and(TrustDecision::is_granted)
    }
}

/// The message omits the endpoint key, because that is a backend's path.
fn create_denial(reason: Reason, tool: &Tool) -> RpcError {
    let detail = match reason {
        Reason::ToolRetired => ": it is retired",
        Reason::DestructiveNeedsRule => ": a destructive tool needs a rule or grant of its own",
        _ => "",
    };
    RpcError::new(reason, format!("Access to tool {} is denied{detail}", tool.name))
}
