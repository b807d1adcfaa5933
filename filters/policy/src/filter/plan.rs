//! The response filter of one call. No rule can read the result, so it is built before the call.

use super::error::{FilterError, WORK_LIMIT_EXCEEDED};
use super::grants::{GrantFilters, combine_grants};
use super::json_filter::{CellPredicate, JsonFilter};
use super::row_test::TestedColumns;
use crate::expression::{RowPredicate, Variables};
use crate::profile::PolicyProfile;
use crate::request::RequestContext;
use toolgate_budget::run_with_fuel;
use toolgate_config::access::{Action, EndpointRules, Phase};
use toolgate_config::plan::PolicyEntry;
use toolgate_stage::Actions;

const UNCOMPILED_RULE: FilterError = FilterError::Failed("a rule cannot be compiled");

pub struct FilterPlan {
    tested_columns: TestedColumns,
    grants: GrantFilters,
    predicates: Vec<PlannedPredicate>,
}

/// A [`RowPredicate`] of the profile, with its inputs for this call.
struct PlannedPredicate {
    rule_index: usize,
    predicate_index: usize,
    variables: Variables,
    /// For each column that the predicate reads, its index in [`TestedColumns`].
    cell_indexes: Vec<usize>,
}

impl FilterPlan {
    /// Evaluates the conditions of the entry's `res-fil` rules, and resolves the caller's grants.
    pub fn new(
        request: &RequestContext,
        entry: &PolicyEntry,
        rules: &EndpointRules,
        masked_arguments: &str,
        actions: &mut Actions,
    ) -> Result<FilterPlan, FilterError> {
        let inputs =
            request.build_inputs(&entry.tool, rules, Some(masked_arguments), Phase::Filter);
        let mut tested_columns = TestedColumns::default();
        let mut predicates = Vec::new();
        for &rule_index in &rules.filter_rule_indexes {
            let (rule, compiled) = request.policy.get_rule(rule_index).ok_or(UNCOMPILED_RULE)?;
            if let Some(condition) = &compiled.condition
                && !condition.evaluate(request.policy.get_engine(), &inputs)
            {
                return Err(FilterError::Failed("a res-fil expression is not true"));
            }
            let filters_columns = rule.actions.iter().any(|it| matches!(it, Action::Columns));
            if filters_columns && rules.column_grants.is_none() {
                return Err(FilterError::Failed("the permission has no `col`"));
            }
            for expression in rule.expressions().skip(usize::from(compiled.condition.is_some())) {
                actions.explain("rows", || format!("where {}", expression.source.trim()));
            }
            for (predicate_index, predicate) in compiled.row_predicates.iter().enumerate() {
                let column_names = predicate.get_column_names();
                predicates.push(PlannedPredicate {
                    rule_index,
                    predicate_index,
                    variables: predicate.build_variables(&inputs),
                    cell_indexes: column_names.map(|it| tested_columns.add_column(it)).collect(),
                });
            }
        }
        // A `row` or `col` block that no rule applies is a load error, so each one applies.
        let default_include = request.policy.plan.access.settings.default_include;
        let grants = combine_grants(rules, default_include, request.caller, &mut tested_columns)?;
        if let Some(rows) = &grants.rows {
            actions.explain("rows", || rows.describe(&tested_columns, grants.columns.as_ref()));
        }
        if let Some(columns) = &grants.columns {
            actions.explain("columns", || columns.describe_projections(grants.get_envelope_mask()));
        }
        Ok(FilterPlan { tested_columns, grants, predicates })
    }

    /// Filters the JSON text `payload`. `rules` is the entry that the plan was built from.
    pub fn filter_payload(
        &self,
        payload: &str,
        rules: &EndpointRules,
        policy: &PolicyProfile,
    ) -> Result<Vec<u8>, FilterError> {
        // The limit does not grow with the payload, so it bounds how long the worker is blocked.
        let result = run_with_fuel(0, || {
            let mut predicates = Vec::with_capacity(self.predicates.len());
            for planned in &self.predicates {
                let predicate = planned.get_predicate(policy).ok_or(UNCOMPILED_RULE)?;
                predicates.push(CellPredicate {
                    evaluator: predicate
                        .create_evaluator(policy.get_engine(), planned.variables.clone())?,
                    cell_indexes: &planned.cell_indexes,
                });
            }
            let filter = JsonFilter::new(&self.tested_columns, &self.grants, predicates);
            filter.filter_payload(payload, &rules.row_location, policy.plan.endpoint.max_json_depth)
        });
        result.unwrap_or(Err(WORK_LIMIT_EXCEEDED))
    }
}

impl PlannedPredicate {
    fn get_predicate<'a>(&self, policy: &'a PolicyProfile) -> Option<&'a RowPredicate> {
        let (_, compiled) = policy.get_rule(self.rule_index)?;
        compiled.row_predicates.get(self.predicate_index)
    }
}
