//! Evaluates the `req-acc` rules and the `visibility` block of a tool's entry.

use crate::expression::Arguments;
use crate::request::RequestContext;
use toolgate_config::access::{Action, Binding, ClaimRequirement, EndpointRules, Logic, Phase};
use toolgate_config::plan::PolicyEntry;
use toolgate_protocol::Reason;
use toolgate_stage::Actions;
use toolgate_validate::Tool;

/// The result of one rule, or of all the rules of an entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RuleDecision {
    Allow,
    /// Contains the reason that the client and the audit record get.
    Deny(Reason),
    /// The result depends on arguments that are unknown.
    Indeterminate,
}

/// The result of all the rules of an entry.
pub struct AccessResult<'a> {
    pub decision: RuleDecision,
    /// The id of the rule that determined the decision, if one did.
    pub rule_id: Option<&'a str>,
}

impl AccessResult<'_> {
    fn without_rule(decision: RuleDecision) -> Self {
        AccessResult { decision, rule_id: None }
    }
}

const RULE_DENIED: RuleDecision = RuleDecision::Deny(Reason::RuleDenied);

/// Whether the caller meets the entry's `visibility` block, or `None` if it has none.
pub fn is_visible(request: &RequestContext, rules: &EndpointRules) -> Option<bool> {
    let requirements = rules.visibility.as_ref()?;
    let is_met = |requirement: &ClaimRequirement| {
        let values = request.caller.get_dimension_values(&requirement.dimension);
        requirement.accepted_values.iter().any(|accepted| values.iter().any(|it| it == accepted))
    };
    Some(!requirements.is_empty() && requirements.iter().all(is_met))
}

/// Decides whether the caller may call the tool of `entry`.
pub fn evaluate_access<'a>(
    request: &RequestContext<'a>,
    entry: &PolicyEntry,
    arguments: Arguments,
    actions: &mut Actions,
) -> AccessResult<'a> {
    let access = &request.policy.plan.access;
    if !access.is_enforced {
        actions.explain("rules", || "access control is off".into());
        return AccessResult::without_rule(RuleDecision::Allow);
    }
    if entry.binding == Binding::Skipped {
        actions.explain("rules", || "skipped, by skipPathPrefixes".into());
        return AccessResult::without_rule(RuleDecision::Allow);
    }
    let rules = access.get_endpoint_rules(entry.binding);
    actions.explain("endpoint", || {
        format!("{}, under {}", entry.tool.endpoint, rules.map_or("no entry", |rules| &rules.key))
    });
    if let Some(rules) = rules {
        if is_visible(request, rules) == Some(false) {
            return AccessResult::without_rule(RuleDecision::Deny(Reason::NotVisible));
        }
        if !rules.access_rule_indexes.is_empty() {
            let evaluation = Evaluation { request, tool: &entry.tool, rules, arguments };
            return evaluation.evaluate_rules(actions);
        }
    }
    let default_deny = access.settings.default_deny;
    actions.explain("rules", || format!("none, and defaultDeny is {default_deny}"));
    let decision =
        if default_deny { RuleDecision::Deny(Reason::NoRule) } else { RuleDecision::Allow };
    AccessResult::without_rule(decision)
}

/// The inputs of the `req-acc` rules for one tool and one caller.
struct Evaluation<'a, 'b> {
    request: &'b RequestContext<'a>,
    tool: &'b Tool,
    rules: &'b EndpointRules,
    arguments: Arguments<'b>,
}

impl<'a> Evaluation<'a, '_> {
    /// Evaluates the rules in order, until one decides the result under `accessRuleLogic`.
    fn evaluate_rules(&self, actions: &mut Actions) -> AccessResult<'a> {
        let (decisive_decision, default_decision) = match self.rules.access_logic {
            Logic::Any => (RuleDecision::Allow, RULE_DENIED),
            Logic::All => (RULE_DENIED, RuleDecision::Allow),
        };
        let mut is_indeterminate = false;
        let mut last_rule_id = None;
        for &index in &self.rules.access_rule_indexes {
            let decision = self.evaluate_rule(index);
            let rule = self.request.policy.plan.access.rules.get(index);
            last_rule_id = rule.map(|rule| rule.id.as_str());
            actions.explain("rule", || self.describe_rule(index, decision));
            if decision == decisive_decision {
                return AccessResult { decision, rule_id: last_rule_id };
            }
            is_indeterminate |= decision == RuleDecision::Indeterminate;
        }
        if is_indeterminate {
            return AccessResult::without_rule(RuleDecision::Indeterminate);
        }
        AccessResult { decision: default_decision, rule_id: last_rule_id }
    }

    fn evaluate_rule(&self, index: usize) -> RuleDecision {
        let Some((rule, compiled)) = self.request.policy.get_rule(index) else {
            return RULE_DENIED;
        };
        if rule.actions.iter().any(|action| matches!(action, Action::Roles)) && !self.has_role() {
            return RULE_DENIED;
        }
        let Some(condition) = &compiled.condition else { return RuleDecision::Allow };
        let engine = self.request.policy.get_engine();
        let inputs =
            self.request.build_inputs(self.tool, self.rules, self.arguments, Phase::Access);
        let result = match self.arguments {
            Some(_) => Some(condition.evaluate(engine, &inputs)),
            None => condition.partially_evaluate(engine, &inputs),
        };
        match result {
            Some(true) => RuleDecision::Allow,
            Some(false) => RULE_DENIED,
            None => RuleDecision::Indeterminate,
        }
    }

    /// Whether the caller has one of `permission.roles`.
    fn has_role(&self) -> bool {
        self.request
            .roles
            .iter()
            .any(|role| self.rules.roles.iter().any(|accepted| accepted == role))
    }

    /// Describes a rule, its result and any evaluation error, for `explain`.
    fn describe_rule(&self, index: usize, decision: RuleDecision) -> String {
        let Some((rule, compiled)) = self.request.policy.get_rule(index) else {
            return "a rule cannot be compiled".into();
        };
        let result = match decision {
            RuleDecision::Allow => "passes",
            RuleDecision::Deny(_) => "fails",
            RuleDecision::Indeterminate => "depends on the arguments",
        };
        let mut description = format!("{}: {result}", rule.id);
        let inputs =
            self.request.build_inputs(self.tool, self.rules, self.arguments, Phase::Access);
        if self.arguments.is_some()
            && let Some(condition) = &compiled.condition
            && let Some(error) = condition.describe_error(self.request.policy.get_engine(), &inputs)
        {
            description += &format!(" ({error})");
        }
        if !rule.actions.is_empty() {
            description += &format!(
                "; requires one of the roles {:?}, and the caller has {:?}",
                self.rules.roles, self.request.roles
            );
        }
        if let Some(condition) = &rule.condition {
            let tokens: Vec<&str> = condition.source.split_whitespace().collect();
            description += &format!("; requires {}", tokens.join(" "));
        }
        description
    }
}
