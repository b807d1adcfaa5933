//! An expression that is evaluated for each row of a result.
//!
//! The fuel costs here aim at 0.1 µs for one step in wasm, so that the fixed limit for one result
//! is reached in well under a second.

use super::engine::{Engine, Variables, prepare_tree};
use super::index::{KeyRelation, KeyedElement, ListIndex};
use super::metering::{Repetition, charge_value};
use super::optimizer::{CellVariable, Hoisted, IndexKey, Optimizer, ROW, Usage};
use super::projection::Projection;
use super::references::References;
use super::tree::count_nodes_outside_loops;
use super::values::convert_text;
use super::variables::Inputs;
use cel::common::types::CelList;
use cel::common::value::Val;
use cel::{Context, ExecutionError, IdedExpr, Value};
use std::collections::HashMap;
use toolgate_budget::consume_fuel;
use toolgate_json::Json;

/// The cost of one evaluation, in addition to one step for each node.
const EVALUATION_FUEL: u64 = 6;
/// The cost of building the variable `row`, in addition to its members.
const ROW_MAP_FUEL: u64 = 12;
/// The cost of one iteration of a macro, in addition to the values that it reads.
const ITERATION_FUEL: u64 = 12;
/// How many bytes of an array or object are converted to CEL values for one step.
const CONTAINER_BYTES_PER_STEP: u64 = 4;
/// How many bytes of a string are converted and searched for one step.
const SCALAR_BYTES_PER_STEP: u64 = 32;
const MAX_CACHE_ENTRIES: usize = 1 << 14;
const MAX_CACHE_KEY_BYTES: usize = 256;

/// The fuel for one result, or the iterations for one row, are exhausted.
pub struct WorkLimitExceeded;

/// A compiled `rowExpression`.
pub struct RowPredicate {
    tree: IdedExpr,
    /// The references of the source, apart from `row`.
    references: References,
    hoisted: Vec<Hoisted>,
    /// The top-level fields that the source reads.
    columns: Vec<Column>,
    /// True if the source reads fields that it does not name, as `size(row)` does.
    reads_entire_row: bool,
    /// What `tree` still reads through the variable `row`, as `has(row.name)` does.
    row_projection: Option<Projection>,
    fuel_per_evaluation: u64,
}

struct Column {
    name: String,
    projection: Projection,
    /// The variable that holds the field, if `tree` reads it through one.
    variable: Option<String>,
}

impl RowPredicate {
    pub(super) fn new(mut tree: IdedExpr) -> RowPredicate {
        let mut references = References::from_expression(&tree);
        let mut optimizer = Optimizer::default();
        optimizer.optimize(&mut tree);
        let Optimizer { mut hoisted, cells, .. } = optimizer;
        for constant in &mut hoisted {
            prepare_tree(&mut constant.tree, Repetition::Once);
            if let Usage::Iteration(key) = &mut constant.usage {
                prepare_tree(&mut key.tree, Repetition::PerIteration);
            }
        }
        let source_projection = references.variables.remove(ROW).unwrap_or_default();
        let reads_entire_row = source_projection == Projection::All;
        let row_projection = References::from_expression(&tree).variables.remove(ROW);
        let fuel_per_evaluation = EVALUATION_FUEL + count_nodes_outside_loops(&mut tree);
        prepare_tree(&mut tree, Repetition::PerRow);
        RowPredicate {
            tree,
            references,
            hoisted,
            columns: list_columns(source_projection, cells),
            reads_entire_row,
            row_projection,
            fuel_per_evaluation,
        }
    }

    /// Returns the top-level fields that [`RowEvaluator::evaluate`] expects, in that order.
    pub fn get_column_names(&self) -> impl Iterator<Item = &str> {
        self.columns.iter().map(|column| column.name.as_str())
    }

    /// Returns the variables, apart from `row`, that the predicate reads in one call.
    pub fn build_variables(&self, inputs: &Inputs) -> Variables {
        inputs.build_variables(&self.references)
    }

    /// Evaluates everything that does not depend on the row.
    pub fn create_evaluator<'a>(
        &'a self,
        engine: &'a Engine,
        variables: Variables,
    ) -> Result<RowEvaluator<'a>, WorkLimitExceeded> {
        let mut call_scope = engine.create_scope(variables);
        call_scope.set_interrupt(&charge_iteration);
        let mut scope = engine.create_scope(Vec::new());
        scope.set_interrupt(&charge_iteration);
        for hoisted in &self.hoisted {
            // After an error the variable stays undefined, so reading it is an error too.
            if let Some(value) = evaluate_hoisted(hoisted, &call_scope)? {
                scope.add_variable_as_val(&hoisted.variable, value);
            }
        }
        Ok(RowEvaluator { predicate: self, scope, cache: HashMap::new(), cache_key: Vec::new() })
    }
}

fn list_columns(source_projection: Projection, cells: Vec<CellVariable>) -> Vec<Column> {
    let Projection::Members(members) = source_projection else {
        let columns = cells.into_iter().map(|cell| Column {
            name: cell.column,
            projection: Projection::All,
            variable: Some(cell.variable),
        });
        return columns.collect();
    };
    let columns = members.into_iter().map(|(name, projection)| {
        let cell = cells.iter().find(|cell| cell.column == name);
        Column { variable: cell.map(|cell| cell.variable.clone()), name, projection }
    });
    columns.collect()
}

/// The engine polls this once for each iteration, and stops if it returns true.
fn charge_iteration() -> bool {
    !consume_fuel(ITERATION_FUEL)
}

/// Separates a limit, which withholds the result, from other errors, which yield `None`.
fn check_limit<T>(result: Result<T, ExecutionError>) -> Result<Option<T>, WorkLimitExceeded> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(ExecutionError::Interrupted | ExecutionError::IterationBudgetExceeded { .. }) => {
            Err(WorkLimitExceeded)
        }
        Err(_) => Ok(None),
    }
}

fn resolve_value(
    tree: &IdedExpr,
    scope: &Context<'_, 'static>,
) -> Result<Option<Box<dyn Val>>, WorkLimitExceeded> {
    // Only `resolve` applies the iteration limits, and only `resolve_val` can return a type.
    if References::from_subexpression(tree).has_loop {
        return check_limit(scope.resolve(tree).and_then(Box::try_from));
    }
    check_limit(Value::resolve_val(tree, scope).map(|value| value.into_owned()))
}

fn evaluate_hoisted(
    hoisted: &Hoisted,
    scope: &Context<'_, 'static>,
) -> Result<Option<Box<dyn Val>>, WorkLimitExceeded> {
    let Some(value) = resolve_value(&hoisted.tree, scope)? else { return Ok(None) };
    let index = match (&hoisted.usage, value.downcast_ref::<CelList>()) {
        (Usage::Value, _) | (Usage::Membership, None) => return Ok(Some(value)),
        (Usage::Membership, Some(list)) => {
            if !charge_value(list) {
                return Err(WorkLimitExceeded);
            }
            let elements = list.inner().iter();
            let keyed =
                elements.map(|it| KeyedElement { element: it.clone(), key: Some(it.clone()) });
            ListIndex::new(keyed.collect(), KeyRelation::Equal, true)
        }
        (Usage::Iteration(key), _) => {
            let Some(keyed) = evaluate_keys(value.as_ref(), key, scope)? else { return Ok(None) };
            ListIndex::new(keyed, key.relation, key.is_sufficient)
        }
    };
    Ok(Some(Box::new(index)))
}

/// Returns `None` if `range` is neither a list nor a map.
fn evaluate_keys(
    range: &(dyn Val + 'static),
    key: &IndexKey,
    scope: &Context<'_, 'static>,
) -> Result<Option<Vec<KeyedElement>>, WorkLimitExceeded> {
    let Some(iterable) = range.as_iterable() else { return Ok(None) };
    let mut keyed_elements = Vec::new();
    let mut element_scope = scope.new_inner_scope();
    let mut elements = iterable.iter();
    while let Some(element) = elements.next() {
        if charge_iteration() || !charge_value(element) {
            return Err(WorkLimitExceeded);
        }
        element_scope.add_variable_as_val(&key.element_variable, element.clone_as_boxed());
        let key = resolve_value(&key.tree, &element_scope)?;
        keyed_elements.push(KeyedElement { element: element.clone_as_boxed(), key });
    }
    Ok(Some(keyed_elements))
}

/// A [`RowPredicate`] bound to one call.
pub struct RowEvaluator<'a> {
    predicate: &'a RowPredicate,
    /// The hoisted values.
    scope: Context<'a, 'static>,
    /// Results by the JSON text of the fields that the predicate reads.
    cache: HashMap<Vec<u8>, bool>,
    cache_key: Vec<u8>,
}

impl RowEvaluator<'_> {
    /// Whether the predicate is true for `row`. An error or another type counts as false.
    ///
    /// `cells` has the row's value for each of [`RowPredicate::get_column_names`].
    pub fn evaluate<'t>(
        &mut self,
        row: Json,
        cells: impl Iterator<Item = Option<Json<'t>>> + Clone,
    ) -> Result<bool, WorkLimitExceeded> {
        let is_cacheable = !self.predicate.reads_entire_row
            && row.is_kind(toolgate_json::Kind::Object)
            && self.build_cache_key(cells.clone());
        if is_cacheable && let Some(result) = self.cache.get(&self.cache_key) {
            return Ok(*result);
        }
        let result = self.evaluate_uncached(row, cells)?;
        if is_cacheable && self.cache.len() < MAX_CACHE_ENTRIES {
            self.cache.insert(self.cache_key.clone(), result);
        }
        Ok(result)
    }

    /// Returns false if the key would be longer than `MAX_CACHE_KEY_BYTES`.
    fn build_cache_key<'t>(&mut self, cells: impl Iterator<Item = Option<Json<'t>>>) -> bool {
        self.cache_key.clear();
        for cell in cells {
            let text = cell.map_or("", Json::as_str);
            if self.cache_key.len() + text.len() > MAX_CACHE_KEY_BYTES {
                return false;
            }
            self.cache_key.extend_from_slice(text.as_bytes());
            // JSON text cannot contain this byte.
            self.cache_key.push(0);
        }
        true
    }

    fn evaluate_uncached<'t>(
        &self,
        row: Json,
        cells: impl Iterator<Item = Option<Json<'t>>>,
    ) -> Result<bool, WorkLimitExceeded> {
        let predicate = self.predicate;
        let mut scope = self.scope.new_inner_scope();
        let mut fuel = predicate.fuel_per_evaluation;
        for (column, cell) in predicate.columns.iter().zip(cells) {
            let Some(cell) = cell else { continue };
            fuel += get_conversion_fuel(cell);
            if has_duplicate_key(cell) {
                return Ok(false);
            }
            if let Some(variable) = &column.variable
                && let Some(value) = convert_text(cell.as_str(), &column.projection)
            {
                scope.add_variable_from_value(variable, value);
            }
        }
        if let Some(projection) = &predicate.row_projection {
            fuel += ROW_MAP_FUEL;
            if predicate.reads_entire_row || !row.is_kind(toolgate_json::Kind::Object) {
                fuel += get_conversion_fuel(row);
                if has_duplicate_key(row) {
                    return Ok(false);
                }
            }
            if let Some(value) = convert_text(row.as_str(), projection) {
                scope.add_variable_from_value(ROW, value);
            }
        }
        if !consume_fuel(fuel) {
            return Err(WorkLimitExceeded);
        }
        Ok(matches!(check_limit(scope.resolve(&predicate.tree))?, Some(Value::Bool(true))))
    }
}

fn get_conversion_fuel(value: Json) -> u64 {
    let bytes_per_step =
        if value.kind().is_container() { CONTAINER_BYTES_PER_STEP } else { SCALAR_BYTES_PER_STEP };
    value.as_str().len() as u64 / bytes_per_step
}

/// The predicate would see one value of a duplicate key, and the client possibly the other.
fn has_duplicate_key(value: Json) -> bool {
    value.kind().is_container() && value.cursor().read_value_with_unique_keys().is_err()
}

#[cfg(test)]
mod tests;
