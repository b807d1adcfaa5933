//! The CEL parser and runtime, with the gateway's functions and limits.

use super::metering::Repetition;
use super::{comparison, index, metering, tree};
use cel::extractors::This;
use cel::parser::PrattParser;
use cel::{Context, Env, IdedExpr, RuntimeOptions, Value};
use std::sync::Arc;
use toolgate_budget::consume_fuel;

/// The limit on the iterations of all macros in one evaluation.
const MAX_ITERATIONS: u64 = 100_000;
/// The limit on nesting, since traversing and dropping a tree are recursive.
const MAX_DEPTH: usize = 100;
const MAX_SOURCE_BYTES: usize = 16 << 10;
/// The names of the case-insensitive `contains` that is added to the standard functions.
pub const CONTAINS_IGNORE_CASE: [&str; 2] = ["containsIgnoreCase", "contains_ignore_case"];

/// Variables by name.
pub type Variables = Vec<(String, Value)>;

/// The root scope of every evaluation, which contains the functions.
pub struct Engine(Context<'static, 'static>);

pub fn create_environment() -> Env {
    let mut env = Env::stdlib();
    env.set_options(RuntimeOptions::default().with_max_iterations(MAX_ITERATIONS));
    metering::declare_functions(&mut env);
    comparison::declare_functions(&mut env);
    index::declare_functions(&mut env);
    env
}

/// Parses `source`, or returns a message that says why it is rejected.
pub fn parse_source(source: &str) -> Result<IdedExpr, String> {
    if source.len() > MAX_SOURCE_BYTES {
        return Err(format!(
            "it has {} bytes, which is longer than the limit of {MAX_SOURCE_BYTES} bytes",
            source.len()
        ));
    }
    let mut tree = PrattParser::default().parse(source).map_err(|errors| {
        errors.errors.first().map(|error| error.msg.clone()).unwrap_or_default()
    })?;
    if tree::exceeds_depth(&mut tree, MAX_DEPTH) {
        return Err(format!("it is nested more than the limit of {MAX_DEPTH} levels deep"));
    }
    Ok(tree)
}

/// Adds fuel metering and checked comparisons. Every tree needs this before it is evaluated.
pub fn prepare_tree(tree: &mut IdedExpr, repetition: Repetition) {
    metering::instrument(tree, repetition);
    comparison::replace_operators(tree);
}

impl Engine {
    pub fn new() -> Engine {
        let mut context = Context::with_env(Arc::new(create_environment()));
        context.set_interrupt(&|| !consume_fuel(0));
        for name in CONTAINS_IGNORE_CASE {
            // This fails only for a name that the standard library declares.
            let _ =
                context.add_function(name, |This(text): This<Arc<String>>, part: Arc<String>| {
                    text.to_lowercase().contains(&part.to_lowercase())
                });
        }
        Engine(context)
    }

    pub(super) fn create_scope(&self, variables: Variables) -> Context<'_, 'static> {
        let mut scope = self.0.new_inner_scope();
        for (name, value) in variables {
            scope.add_variable_from_value(name, value);
        }
        scope
    }
}
