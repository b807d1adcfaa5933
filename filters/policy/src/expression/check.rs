//! Load-time checks that need parsed CEL.

use super::engine::{CONTAINS_IGNORE_CASE, create_environment, parse_source};
use super::optimizer::ROW;
use super::projection::Projection;
use super::references::References;
use super::variables::{RESPONSE_VARIABLES, STRICT_VARIABLES};
use cel::Env;
use std::cell::LazyCell;
use toolgate_budget::{MeteredRegex, RegexError, run_with_fuel};
use toolgate_config::access::{Access, EndpointRules, Expression, Phase, Rule};
use toolgate_config::plan::PolicyProfilePlan;
use toolgate_validate::{DiagnosticPath, find_closest_match, parse_embedded_json};

/// Reports each expression of `profile` that cannot be evaluated, and each restriction in a
/// `permission` block that no rule reads. `root` is the root of the config document.
pub fn check_expressions(profile: &PolicyProfilePlan, root: &DiagnosticPath) {
    let access = &profile.access;
    let env = LazyCell::new(create_environment);
    for (rule_index, rule) in access.rules.iter().enumerate() {
        for expression in rule.expressions() {
            let segments: Vec<&str> = expression.location.iter().map(String::as_str).collect();
            let at = root.join_keys(&segments);
            let references = match parse_source(&expression.source) {
                Ok(tree) => References::from_expression(&tree),
                Err(cause) => {
                    at.report_error(
                        format_args!("the CEL of rule `{}` does not compile: {cause}", rule.id),
                        "correct the expression",
                    );
                    continue;
                }
            };
            let usage = RuleUsage { rule, rule_index, access };
            usage.check_variables(&references, &at);
            usage.check_row_members(expression, &references, &at);
            check_functions(&references, rule, &env, &at);
        }
    }
    profile.with_path(root, |at| {
        for endpoint in &access.endpoints {
            let at = at.join_keys(&["rule", "endpointRules"]);
            check_unenforced_keys(
                endpoint,
                access,
                &at.join_key(&endpoint.key).join_key("permission"),
            );
        }
    });
}

/// A rule, with the means to find the entries that list it.
struct RuleUsage<'a> {
    rule: &'a Rule,
    rule_index: usize,
    access: &'a Access,
}

impl RuleUsage<'_> {
    fn get_endpoints(&self) -> impl Iterator<Item = &EndpointRules> {
        self.access.endpoints.iter().filter(|endpoint| {
            endpoint.access_rule_indexes.contains(&self.rule_index)
                || endpoint.filter_rule_indexes.contains(&self.rule_index)
        })
    }

    /// Whether `conditionSecurityProfile: standard` defines the variable `name` for this rule.
    fn is_standard_variable(&self, name: &str) -> bool {
        if self.rule.phase != Phase::Access || RESPONSE_VARIABLES.contains(&name) {
            return false;
        }
        // An unused rule has no `permission` block whose keys could be compared.
        let is_unused = !self.rule.is_strict && self.get_endpoints().next().is_none();
        name == "context"
            || is_unused
            || self.get_endpoints().any(|endpoint| endpoint.permission.contains_key(name))
    }

    fn check_variables(&self, references: &References, at: &DiagnosticPath) {
        let rule = self.rule;
        for name in references.variables.keys() {
            if STRICT_VARIABLES.contains(&name.as_str())
                || name == "statusCode" && rule.phase == Phase::Filter
            {
                continue;
            }
            let message = format_args!(
                "rule `{}` reads `{name}`, which its security profile does not expose",
                rule.id
            );
            if self.is_standard_variable(name) {
                if rule.is_strict {
                    at.report_error(
                        message,
                        "use `permission.<key>`, or set `conditionSecurityProfile: standard`",
                    );
                }
            } else if let Some(suggestion) = find_closest_match(name, STRICT_VARIABLES) {
                at.report_error(message, format_args!("did you mean `{suggestion}`?"));
            } else {
                at.report_error(
                    message,
                    format_args!(
                        "claims are in auditInfo.subject_claims.ClaimsMap; the variables are {}",
                        STRICT_VARIABLES.join(", ")
                    ),
                );
            }
        }
    }

    /// In a condition that is not a row filter, `row` is `permission.row`. Reading a column of the
    /// result there would fail every call.
    fn check_row_members(
        &self,
        expression: &Expression,
        references: &References,
        at: &DiagnosticPath,
    ) {
        let rule = self.rule;
        let is_condition = rule.condition.as_ref().is_some_and(|it| std::ptr::eq(it, expression));
        let Some(Projection::Members(members)) = references.variables.get(ROW) else { return };
        if !is_condition || rule.can_filter_rows_by_condition() {
            return;
        }
        let defines_dimension = |endpoint: &EndpointRules, name: &str| {
            endpoint
                .permission
                .get(ROW)
                .is_some_and(|block| parse_embedded_json(block).get(name).is_some())
        };
        for name in members.keys() {
            let is_used = self.get_endpoints().next().is_some();
            if is_used && !self.get_endpoints().any(|endpoint| defines_dimension(endpoint, name)) {
                at.report_error(
                    format_args!(
                        "rule `{}` reads `row.{name}`, but here `row` is `permission.row`, which has no `{name}`",
                        rule.id
                    ),
                    "to filter rows, list `{expression: ...}` in `res-fil` as a rule of its own, with no `actions`",
                );
            }
        }
    }
}

fn check_functions(references: &References, rule: &Rule, env: &Env, at: &DiagnosticPath) {
    for source in &references.patterns {
        let compiled =
            run_with_fuel(0, || MeteredRegex::new(source)).unwrap_or(Err(RegexError::TooLarge));
        if let Err(error) = compiled {
            at.report_error(
                format_args!("in rule `{}`, `{source}` {error}", rule.id),
                error.suggest_fix(),
            );
        }
    }
    for name in &references.functions {
        if name == "matches" && rule.is_strict {
            at.report_error(
                format_args!("rule `{}` uses `matches`, which the strict profile forbids", rule.id),
                "use `startsWith` or `contains`, or in req-acc set `conditionSecurityProfile: standard`",
            );
        } else if env.function(name).is_none() && !CONTAINS_IGNORE_CASE.contains(&name.as_str()) {
            at.report_error(
                format_args!("rule `{}` calls `{name}`, which is not a function", rule.id),
                "use CEL's standard functions, without times and durations",
            );
        }
    }
}

/// Reports keys such as `permission.roles` that look like a restriction, but that no rule reads.
fn check_unenforced_keys(endpoint: &EndpointRules, access: &Access, at: &DiagnosticPath) {
    for key in &endpoint.unenforced_keys {
        let indexes = endpoint.access_rule_indexes.iter().chain(&endpoint.filter_rule_indexes);
        let rules = indexes.filter_map(|index| access.rules.get(*index));
        if rules.flat_map(Rule::expressions).any(|it| may_read_permission_key(it, key)) {
            continue;
        }
        let fix = if key == "roles" {
            "add `roles` to `req-acc`, with `accessRuleLogic: all` if it has other rules; or remove `permission.roles`".into()
        } else {
            format!(
                "to require roles, write `permission.roles` and add `roles` to `req-acc`; to require another claim, write `visibility: {{CLAIM: VALUES}}` on the entry; or remove `permission.{key}`"
            )
        };
        at.join_key(key).report_error(
            format_args!("no rule of this entry reads `permission.{key}`, so it restricts nobody"),
            fix,
        );
    }
}

fn may_read_permission_key(expression: &Expression, key: &str) -> bool {
    // A syntax error is reported separately.
    let Ok(tree) = parse_source(&expression.source) else { return true };
    let references = References::from_expression(&tree);
    references.may_read_path(&[key]) || references.may_read_path(&["permission", key])
}
