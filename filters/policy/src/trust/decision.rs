//! The trust decision for one caller and one tool, and its audit fields.

use toolgate_config::trust::{ConsentSpec, GrantSpec, Level, Risk};
use toolgate_protocol::Reason;
use toolgate_stage::Actions;

/// The result of the trust model, before `policy.defaultDecision` and `policy.mode` are applied.
#[derive(Clone, Copy, PartialEq)]
pub enum TrustOutcome {
    Granted,
    Delegated,
    Denied(Reason),
}

/// A [`TrustOutcome`], with the values that it was derived from.
pub struct TrustDecision<'a> {
    pub(super) outcome: TrustOutcome,
    /// `policy.mode` is `observe`, so a denial is recorded but not enforced.
    pub is_observe_mode: bool,
    /// No grant applies, and `policy.defaultDecision` is `allow`.
    pub(super) is_allowed_by_default: bool,
    pub(super) risk: Option<Risk>,
    /// The higher of the tool's `requiredTrust` and that of the grants' rules for the tool.
    pub(super) required_trust: Option<Level>,
    /// The highest `maxTrust` of the grants that allow the tool and its side effect.
    pub(super) admin_trust: Option<Level>,
    /// The grant that determined the outcome.
    pub(super) grant: Option<&'a GrantSpec>,
    pub(super) session: Option<&'a ConsentSpec>,
    pub(super) policy_version: Option<&'a str>,
}

impl TrustDecision<'_> {
    /// Whether a grant or the delegated allow list explicitly allows the call.
    pub fn is_granted(&self) -> bool {
        matches!(self.outcome, TrustOutcome::Granted | TrustOutcome::Delegated)
    }

    /// Returns the reason to deny the call, unless the default or `observe` mode allows it.
    pub fn get_denial(&self) -> Option<Reason> {
        if self.is_allowed_by_default || self.is_observe_mode {
            return None;
        }
        match self.outcome {
            TrustOutcome::Denied(reason) => Some(reason),
            TrustOutcome::Granted | TrustOutcome::Delegated => None,
        }
    }

    pub fn is_allowed(&self) -> bool {
        self.get_denial().is_none()
    }

    /// Returns the lower of the grants' trust level and the consent session's.
    pub(super) fn get_effective_trust(&self) -> Option<Level> {
        let admin_trust = self.admin_trust?;
        Some(self.session.map_or(admin_trust, |session| admin_trust.min(session.consented_trust)))
    }

    /// Adds the decision to the audit record and to the output of `explain`.
    pub fn record_details(&self, actions: &mut Actions) {
        let fields = [
            ("trustMode", self.is_observe_mode.then_some("observe")),
            ("policyVersion", self.policy_version),
            ("sideEffect", self.risk.map(|risk| risk.side_effect.as_str())),
            ("grant", self.grant.map(|grant| grant.name.as_str())),
            ("consentSession", self.session.map(|session| session.name.as_str())),
            ("riskLevel", self.risk.map(|risk| risk.level.as_str())),
            ("requiredTrust", self.required_trust.map(Level::as_str)),
            ("adminTrust", self.admin_trust.map(Level::as_str)),
            ("consentedTrust", self.session.map(|session| session.consented_trust.as_str())),
            ("effectiveTrust", self.get_effective_trust().map(Level::as_str)),
        ];
        actions.audit.add_string("trustReason", self.get_reason_name());
        for (key, value) in fields {
            actions.audit.add_optional_string(key, value);
        }
        actions.explain("trust", || {
            let mut line = self.get_reason_name().to_owned();
            for (key, value) in fields {
                if let Some(value) = value {
                    line += &format!(", {key} {value}");
                }
            }
            line
        });
    }

    /// Returns the audit record's `trustReason`.
    fn get_reason_name(&self) -> &'static str {
        match self.outcome {
            TrustOutcome::Granted => "allowed",
            TrustOutcome::Delegated => "delegated_tool_allowed",
            TrustOutcome::Denied(reason) => reason.as_str(),
        }
    }
}
