//! Evaluates the `trust` section: a caller's grants and consent session against a tool's risk.

mod decision;
mod identity;

pub use decision::TrustDecision;

use crate::caller::Caller;
use decision::TrustOutcome;
use identity::SubjectIds;
use toolgate_config::trust::{
    ConsentSpec, Decision, Delegated, Expiring, GrantSpec, Risk, ToolRule, Trust,
};
use toolgate_protocol::Reason;
use toolgate_stage::Host;
use toolgate_validate::Tool;

/// The part of the trust evaluation that depends on the caller but not on the tool.
pub struct TrustContext<'a> {
    trust: &'a Trust,
    /// The consent session that the request names, or the reason to deny every tool.
    session: Result<Option<&'a ConsentSpec>, Reason>,
    /// The grants whose subject matches the caller, including disabled and expired ones.
    grants: Vec<&'a Expiring<GrantSpec>>,
    now_ms: u64,
}

impl<'a> TrustContext<'a> {
    pub fn new(trust: &'a Trust, caller: &Caller, host: &dyn Host) -> TrustContext<'a> {
        let ids = SubjectIds::new(trust, caller, host);
        let now_ms = host.now_ms();
        let grants = trust.grants.iter().filter(|grant| ids.matches_subject(&grant.spec.subject));
        TrustContext {
            trust,
            session: find_consent_session(trust, &ids, now_ms, host),
            grants: grants.collect(),
            now_ms,
        }
    }

    /// Decides whether the caller may call `tool`.
    pub fn evaluate_tool(&self, tool: &Tool) -> TrustDecision<'a> {
        let risk = self.trust.risks.get(&tool.name).copied();
        let mut decision = TrustDecision {
            outcome: TrustOutcome::Denied(Reason::NoMatchingGrant),
            is_observe_mode: self.trust.is_observe_mode,
            is_allowed_by_default: false,
            risk,
            required_trust: risk.map(|risk| risk.required_trust),
            admin_trust: None,
            grant: None,
            session: self.session.unwrap_or(None),
            policy_version: self.trust.policy_version.as_deref(),
        };
        decision.outcome = match (&self.trust.delegated, self.session) {
            (Some(delegated), _) => evaluate_delegation(delegated, tool, risk),
            (None, Err(reason)) => TrustOutcome::Denied(reason),
            (None, Ok(_)) => self.evaluate_grants(tool, &mut decision),
        };
        decision
    }

    /// Returns the outcome of the grants for `tool`, and stores what determined it in `decision`.
    fn evaluate_grants(&self, tool: &Tool, decision: &mut TrustDecision<'a>) -> TrustOutcome {
        decision.grant = self.iter_active_grants().find(|grant| {
            let rule = find_tool_rule(&grant.tool_rules, tool);
            rule.is_some_and(|rule| rule.decision == Decision::Deny)
        });
        if decision.grant.is_some() {
            return TrustOutcome::Denied(Reason::ToolDenied);
        }

        let applicable_grants = self.iter_active_grants().filter(|grant| {
            grant.tool_rules.is_empty() || find_tool_rule(&grant.tool_rules, tool).is_some()
        });
        decision.grant = applicable_grants.clone().next();
        if decision.grant.is_none() && !self.trust.allows_by_default {
            return TrustOutcome::Denied(self.get_missing_grant_reason());
        }
        let Some(risk) = decision.risk else {
            return TrustOutcome::Denied(Reason::ToolSideEffectUnknown);
        };
        if decision.grant.is_none() {
            decision.is_allowed_by_default = true;
            return TrustOutcome::Denied(self.get_missing_grant_reason());
        }

        for grant in applicable_grants {
            if !grant.allowed_side_effects.contains(&risk.side_effect) {
                continue;
            }
            if Some(grant.max_trust) > decision.admin_trust {
                decision.admin_trust = Some(grant.max_trust);
                decision.grant = Some(grant);
            }
            if let Some(rule) = find_tool_rule(&grant.tool_rules, tool) {
                decision.required_trust = decision.required_trust.max(Some(rule.required_trust));
            }
        }
        if decision.admin_trust.is_none() {
            TrustOutcome::Denied(Reason::SideEffectNotAllowed)
        } else if decision.get_effective_trust() < decision.required_trust {
            TrustOutcome::Denied(Reason::TrustTooLow)
        } else {
            TrustOutcome::Granted
        }
    }

    /// Iterates over the caller's grants that are neither disabled nor expired.
    fn iter_active_grants(&self) -> impl Iterator<Item = &'a GrantSpec> + Clone {
        let grants = self.grants.iter().copied();
        grants
            .filter(|grant| !grant.spec.disabled && self.now_ms < grant.expires_at_ms)
            .map(|grant| &grant.spec)
    }

    /// Returns the reason to report when no active grant applies to a tool.
    fn get_missing_grant_reason(&self) -> Reason {
        let has_enabled_grant = self.grants.iter().any(|grant| !grant.spec.disabled);
        if self.grants.is_empty() {
            Reason::NoMatchingGrant
        } else if has_enabled_grant && self.iter_active_grants().next().is_none() {
            Reason::GrantExpired
        } else {
            Reason::ToolNotGranted
        }
    }
}

/// Returns the valid consent session that the request's session header names, or `None` if the
/// request names none and needs none.
fn find_consent_session<'a>(
    trust: &'a Trust,
    ids: &SubjectIds,
    now_ms: u64,
    host: &dyn Host,
) -> Result<Option<&'a ConsentSpec>, Reason> {
    if ids.is_empty() {
        return Err(Reason::MissingIdentity);
    }
    let header = host.request_headers().get(&trust.session_header);
    let Some(name) = header.filter(|name| !name.is_empty()) else {
        return if trust.requires_session { Err(Reason::MissingConsentSession) } else { Ok(None) };
    };
    let session = trust
        .sessions
        .iter()
        .find(|session| session.spec.name == name && ids.matches_subject(&session.spec.subject))
        .ok_or(Reason::ConsentSessionNotFound)?;
    if session.spec.revoked {
        return Err(Reason::ConsentSessionRevoked);
    }
    if session.expires_at_ms <= now_ms {
        return Err(Reason::ConsentSessionExpired);
    }
    Ok(Some(&session.spec))
}

/// Returns the first rule that denies `tool`, or else the first that names it.
fn find_tool_rule<'a>(rules: &'a [ToolRule], tool: &Tool) -> Option<&'a ToolRule> {
    let mut matching_rules = rules.iter().filter(|rule| rule.name == tool.name);
    matching_rules.clone().find(|rule| rule.decision == Decision::Deny).or(matching_rules.next())
}

fn evaluate_delegation(delegated: &Delegated, tool: &Tool, risk: Option<Risk>) -> TrustOutcome {
    let rule = find_tool_rule(&delegated.tool_rules, tool);
    match (rule.map(|rule| rule.decision), risk) {
        (Some(Decision::Deny), _) => TrustOutcome::Denied(Reason::ToolDenied),
        (_, None) => TrustOutcome::Denied(Reason::ToolSideEffectUnknown),
        (_, Some(risk)) if risk.side_effect > delegated.max_side_effect => {
            TrustOutcome::Denied(Reason::SideEffectNotAllowed)
        }
        (Some(Decision::Allow), _) => TrustOutcome::Delegated,
        (None, _) => TrustOutcome::Denied(Reason::ToolNotAllowed),
    }
}
