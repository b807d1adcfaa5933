//! CEL expressions: checked at load, compiled on first use, and evaluated with bounded work.

mod check;
mod comparison;
mod condition;
mod engine;
mod index;
mod metering;
mod optimizer;
mod projection;
mod references;
mod row_predicate;
mod tree;
mod values;
mod variables;

pub use check::check_expressions;
pub use engine::{Engine, Variables};
pub use row_predicate::{RowEvaluator, RowPredicate, WorkLimitExceeded};
pub use variables::{Arguments, Inputs};

use condition::Condition;
use engine::parse_source;
use references::References;
use toolgate_config::access::Rule;

/// The compiled expressions of one [`Rule`].
pub struct CompiledRule {
    /// The rule's `expression`, unless that is a row filter.
    pub condition: Option<Condition>,
    /// The expressions that are evaluated for each row.
    pub row_predicates: Vec<RowPredicate>,
}

impl CompiledRule {
    /// Returns `None` if an expression does not parse.
    pub fn new(rule: &Rule) -> Option<CompiledRule> {
        let mut compiled = CompiledRule { condition: None, row_predicates: Vec::new() };
        if let Some(expression) = &rule.condition {
            let tree = parse_source(&expression.source).ok()?;
            let is_row_filter = rule.can_filter_rows_by_condition()
                && References::from_expression(&tree).reads_variable(optimizer::ROW);
            if is_row_filter {
                compiled.row_predicates.push(RowPredicate::new(tree));
            } else {
                compiled.condition = Some(Condition::new(tree));
            }
        }
        for expression in rule.row_expressions() {
            compiled.row_predicates.push(RowPredicate::new(parse_source(&expression.source).ok()?));
        }
        Some(compiled)
    }
}

/// Whether an expression of `rule` may read one of the variables `names`, directly or as a member
/// of `context` or `auditInfo`. It parses the expressions, so callers should cache the result.
pub fn reads_any_variable(rule: &Rule, names: &[&str]) -> bool {
    rule.expressions().any(|expression| {
        let Ok(tree) = parse_source(&expression.source) else { return true };
        let references = References::from_expression(&tree);
        names.iter().any(|name| {
            references.may_read_path(&[name])
                || *name == "correlationId" && references.may_read_path(&["auditInfo", name])
        })
    })
}
