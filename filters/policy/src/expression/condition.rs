//! An expression that is evaluated once per call: the condition of a rule.

use super::engine::{Engine, prepare_tree};
use super::metering::Repetition;
use super::references::References;
use super::variables::Inputs;
use cel::common::ast::{Expr, operators};
use cel::{Context, IdedExpr, Value};
use toolgate_budget::run_with_fuel;

pub struct Condition {
    tree: IdedExpr,
    references: References,
}

impl Condition {
    pub(super) fn new(mut tree: IdedExpr) -> Condition {
        let references = References::from_expression(&tree);
        prepare_tree(&mut tree, Repetition::Once);
        Condition { tree, references }
    }

    /// Whether the condition evaluates to `true`. An error or another type counts as false.
    pub fn evaluate(&self, engine: &Engine, inputs: &Inputs) -> bool {
        match resolve(&self.tree, &self.create_scope(engine, inputs)) {
            Some(Value::Bool(result)) => result,
            _ => {
                if inputs.logs_context {
                    let variables = inputs.build_variables(&self.references);
                    log::trace!("toolgate: a rule of {} failed on {variables:?}", inputs.tool.name);
                }
                false
            }
        }
    }

    /// Evaluates the condition without the arguments. Returns `None` if it depends on them.
    pub fn partially_evaluate(&self, engine: &Engine, inputs: &Inputs) -> Option<bool> {
        partially_evaluate(&self.tree, &self.create_scope(engine, inputs))
    }

    /// Says why the result is not a boolean. The text may quote arguments, so only `explain`
    /// may show it.
    pub fn describe_error(&self, engine: &Engine, inputs: &Inputs) -> Option<String> {
        match run_with_fuel(0, || self.create_scope(engine, inputs).resolve(&self.tree)) {
            Ok(Ok(Value::Bool(_))) => None,
            Ok(Ok(_)) => Some("its value is not a boolean".into()),
            Ok(Err(error)) => Some(error.to_string()),
            Err(out_of_fuel) => Some(out_of_fuel.to_string()),
        }
    }

    fn create_scope<'a>(&self, engine: &'a Engine, inputs: &Inputs) -> Context<'a, 'static> {
        engine.create_scope(inputs.build_variables(&self.references))
    }
}

/// Returns `None` if the evaluation fails or runs out of fuel.
fn resolve(tree: &IdedExpr, scope: &Context) -> Option<Value> {
    run_with_fuel(0, || scope.resolve(tree)).ok()?.ok()
}

/// A term that fails without reading the arguments, as on a missing claim, fails for all of them.
fn partially_evaluate(tree: &IdedExpr, scope: &Context) -> Option<bool> {
    let (terms, decisive_result) = match &tree.expr {
        Expr::Call(call) if call.func_name == operators::LOGICAL_AND => (&call.args, false),
        Expr::Call(call) if call.func_name == operators::LOGICAL_OR => (&call.args, true),
        _ => {
            return match resolve(tree, scope) {
                None if reads_arguments(tree) => None,
                result => Some(matches!(result, Some(Value::Bool(true)))),
            };
        }
    };
    let mut result = Some(!decisive_result);
    for term in terms {
        match partially_evaluate(term, scope) {
            Some(term_result) if term_result == decisive_result => return Some(decisive_result),
            Some(_) => {}
            None => result = None,
        }
    }
    result
}

fn reads_arguments(tree: &IdedExpr) -> bool {
    let references = References::from_expression(tree);
    references.reads_variable("toolArguments") || references.reads_variable("context")
}
