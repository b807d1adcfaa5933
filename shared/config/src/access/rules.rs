//! Rule bodies, whether declared in `ruleBodies`, built in, or inline.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use toolgate_validate::{DiagnosticPath, decode_embedded_json, read_settings};

/// A rule passes when its expression is true and each of its actions succeeds.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename = "$allow_informational_keys", rename_all = "camelCase", default)]
#[schemars(rename = "RuleBody")]
pub struct RuleBody {
    /// Required in `ruleBodies`.
    pub rule_type: Option<Phase>,
    /// CEL that evaluates to a boolean. In a `res-fil` rule with no actions, an expression that
    /// reads `row` is a row filter.
    pub expression: Option<String>,
    /// If set, `expression` is required.
    pub condition_language: Option<Language>,
    /// The variables and functions that `expression` may use.
    pub condition_security_profile: SecurityProfile,
    /// Whether the rule counts toward the access decision.
    pub access_control_effect: Effect,
    /// Built-in checks and filters.
    pub actions: Vec<ActionSpec>,
    /// An older form, which must be converted to `expression`.
    pub conditions: Vec<Value>,
    /// The id of an inline rule in audit records.
    pub rule_id: Option<Value>,
    /// Informational.
    pub rule_name: Option<Value>,
    /// Informational.
    pub rule_desc: Option<Value>,
    /// Informational.
    pub common: Option<Value>,
    /// Informational.
    pub host_id: Option<Value>,
    /// Informational.
    pub version: Option<Value>,
    /// Informational.
    pub author: Option<Value>,
    /// Informational.
    pub updated_at: Option<Value>,
}

/// When a rule runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
pub enum Phase {
    /// Request access: decides whether the call is sent.
    #[serde(rename = "req-acc")]
    Access,
    /// Response filter: decides what the caller sees of the result.
    #[serde(rename = "res-fil")]
    Filter,
}

/// The language of a rule's `expression`.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Language {
    /// The Common Expression Language.
    Cel,
}

/// The variables and functions that an expression may use.
#[derive(Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum SecurityProfile {
    /// The documented variables, and no regular expressions.
    #[default]
    Strict,
    /// Adds `matches`, `context`, and permission keys as variables.
    Standard,
}

/// Whether a rule counts toward the access decision.
#[derive(Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Effect {
    /// The rule counts toward the decision.
    #[default]
    #[serde(alias = "authorizing", alias = "allow")]
    Authorize,
    /// The rule never counts toward a decision.
    #[serde(alias = "none")]
    Telemetry,
}

/// A built-in check or filter.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename = "$allow_informational_keys", rename_all = "camelCase", default)]
#[schemars(rename = "Action")]
pub struct ActionSpec {
    /// The action's name, such as `RoleBasedAccessControlAction`.
    #[serde(alias = "actionRef")]
    pub action_class_name: String,
    /// `rowExpression`, for `ResponseCelRowFilterAction`.
    pub action_values: Value,
    /// Informational.
    pub action_id: Option<Value>,
    /// Informational.
    pub action_desc: Option<Value>,
}

/// A validated rule.
#[derive(Debug)]
pub struct Rule {
    /// Its key in `ruleBodies`, or for an inline rule its position, such as `req-acc[0]`.
    pub id: String,
    /// When it runs.
    pub phase: Phase,
    /// Its `expression`.
    pub condition: Option<Expression>,
    /// True if its expressions are limited to the `strict` security profile.
    pub is_strict: bool,
    /// False for a telemetry rule, which never counts toward a decision.
    pub authorizes: bool,
    /// Its built-in checks and filters.
    pub actions: Vec<Action>,
}

/// CEL source, which the policy filter compiles.
#[derive(Debug)]
pub struct Expression {
    /// The source text.
    pub source: String,
    /// Its path from the config document's root, for diagnostics.
    pub location: Vec<String>,
}

/// A built-in check or filter of a [`Rule`].
#[derive(Debug)]
pub enum Action {
    /// Passes if the caller has one of `permission.roles`.
    Roles,
    /// Applies `permission.row`.
    Rows,
    /// Applies `permission.col`.
    Columns,
    /// Keeps the rows for which the `rowExpression` is true.
    CelRows(Expression),
}

const ROLE_ACTION: &str = "RoleBasedAccessControlAction";
const ROW_ACTION: &str = "ResponseRowFilterAction";
const COLUMN_ACTION: &str = "ResponseColumnFilterAction";
const CEL_ROW_ACTION: &str = "ResponseCelRowFilterAction";

impl Phase {
    /// Returns the key of an endpoint entry that lists the rules of this phase.
    pub fn as_str(self) -> &'static str {
        match self {
            Phase::Access => "req-acc",
            Phase::Filter => "res-fil",
        }
    }
}

impl Action {
    fn get_phase(&self) -> Phase {
        if matches!(self, Action::Roles) { Phase::Access } else { Phase::Filter }
    }

    fn read(spec: &ActionSpec, at: &DiagnosticPath) -> Option<Action> {
        match spec.action_class_name.trim_start_matches("com.networknt.rule.") {
            ROLE_ACTION => Some(Action::Roles),
            ROW_ACTION => Some(Action::Rows),
            COLUMN_ACTION => Some(Action::Columns),
            CEL_ROW_ACTION => {
                let values_path = at.join_key("actionValues");
                let values = decode_embedded_json(&spec.action_values, &values_path);
                let Some(source) = values.get("rowExpression").and_then(Value::as_str) else {
                    at.report_error("the action has no `actionValues.rowExpression`", "add it");
                    return None;
                };
                let location = values_path.join_key("rowExpression").to_segments();
                Some(Action::CelRows(Expression { source: source.into(), location }))
            }
            name => {
                let known_names = [ROLE_ACTION, ROW_ACTION, COLUMN_ACTION, CEL_ROW_ACTION];
                at.report_error(
                    format_args!("unknown action `{name}`"),
                    format_args!("use one of {}", known_names.join(", ")),
                );
                None
            }
        }
    }
}

impl Rule {
    /// Returns the `rowExpression` of each of the rule's actions that has one.
    pub fn row_expressions(&self) -> impl Iterator<Item = &Expression> {
        self.actions.iter().filter_map(|action| match action {
            Action::CelRows(expression) => Some(expression),
            _ => None,
        })
    }

    /// Returns the rule's `expression` and all its `rowExpression`s.
    pub fn expressions(&self) -> impl Iterator<Item = &Expression> {
        self.condition.iter().chain(self.row_expressions())
    }

    /// Whether `row` in the rule's `expression` is a row of the result, which makes the expression
    /// a row filter. In any other `expression`, `row` is `permission.row`.
    pub fn can_filter_rows_by_condition(&self) -> bool {
        self.phase == Phase::Filter && self.actions.is_empty()
    }

    pub(super) fn from_action(id: &str, action: Action) -> Rule {
        Rule {
            id: id.into(),
            phase: action.get_phase(),
            condition: None,
            is_strict: true,
            authorizes: true,
            actions: vec![action],
        }
    }

    /// `default_phase` is the phase of the list that contains an inline rule.
    pub(super) fn read(
        id: &str,
        raw_body: &Value,
        default_phase: Option<Phase>,
        at: &DiagnosticPath,
    ) -> Option<Rule> {
        let error_count = at.error_count();
        let body: RuleBody = read_settings(raw_body, at)?;
        let Some(phase) = body.rule_type.or(default_phase) else {
            at.report_error("`ruleType` is missing", "add `ruleType: req-acc` or `res-fil`");
            return None;
        };
        let source = body.expression.filter(|source| !source.trim().is_empty());
        if !body.conditions.is_empty() {
            let fix = match source {
                None => "write an `expression`; `toolgate import light-gateway` converts it",
                Some(_) => "merge it into `expression`, and remove it",
            };
            at.join_key("conditions").report_error("`conditions` is not evaluated", fix);
        } else if body.condition_language.is_some() && source.is_none() {
            at.report_error("`conditionLanguage: cel` has no `expression`", "add one");
        }
        let actions_path = at.join_key("actions");
        let mut actions = Vec::new();
        for (index, spec) in body.actions.iter().enumerate() {
            actions.extend(Action::read(spec, &actions_path.join_index(index)));
        }
        if actions.iter().any(|action| action.get_phase() != phase) {
            actions_path.report_error(
                format_args!("an action does not belong in a {} rule", phase.as_str()),
                "move it to a rule of the other type",
            );
        }
        if at.error_count() != error_count {
            return None;
        }
        let authorizes = body.access_control_effect == Effect::Authorize;
        if authorizes && source.is_none() && actions.is_empty() {
            at.report_error(
                "the rule has neither an expression nor actions",
                "write `expression: \"true\"` to allow every caller",
            );
            return None;
        }
        let location = at.join_key("expression").to_segments();
        Some(Rule {
            id: id.into(),
            phase,
            condition: source.map(|source| Expression { source, location }),
            is_strict: phase == Phase::Filter
                || body.condition_security_profile == SecurityProfile::Strict,
            authorizes,
            actions,
        })
    }
}
