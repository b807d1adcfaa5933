//! Charges fuel for the data that an expression reads repeatedly.
//!
//! Outside loops, the work is at most the size of the expression times the size of the data.
//! Inside, each read is wrapped in a call that consumes fuel in proportion to the value's size.

use super::tree::{ACCUMULATOR, create_call, get_children};
use cel::common::ast::{Expr, operators};
use cel::common::functions::Function;
use cel::common::types::{CelBool, CelString, DYN_TYPE, STRING_TYPE};
use cel::common::value::{BuiltinRef, CowVal, Val};
use cel::{Env, ExecutionError, IdedExpr};
use std::collections::BTreeMap;
use std::sync::Mutex;
use toolgate_budget::{MeteredRegex, consume_fuel};

// CEL source cannot contain names that start with `@`.
const CHARGE_VALUE: &str = "@charge_value";
const CHARGE_SEARCH: &str = "@charge_search";
const CHARGE_SIZE: &str = "@charge_size";
const MATCHES_LITERAL: &str = "@matches";
const MATCHES: &str = "matches";
/// The prefix of a variable that holds one field of the current row.
pub const CELL_PREFIX: &str = "@cell_";
/// The prefix of a variable that holds an index, whose lookups charge for themselves.
pub const INDEX_PREFIX: &str = "@index_";

/// The base cost of a value. It may be copied, so the cost reflects its memory.
const VALUE_FUEL: u64 = 4;
/// The cost of a regex that is not a literal, and so is compiled at each use.
const REGEX_COMPILATION_FUEL: u64 = 1 << 17;

/// How often a subexpression is evaluated.
#[derive(Clone, Copy, PartialEq)]
pub enum Repetition {
    Once,
    /// Once for each row. Reading the row's own fields is then linear in the result's size.
    PerRow,
    /// In the loop step of a macro.
    PerIteration,
}

type CallResult<'b, 'v> = Result<CowVal<'b, 'v>, ExecutionError>;

pub fn declare_functions(env: &mut Env) {
    let cost_functions: [(&str, Function); 3] = [
        (CHARGE_VALUE, |operands| charge_operand(operands, charge_value)),
        (CHARGE_SEARCH, |operands| charge_operand(operands, charge_search)),
        (CHARGE_SIZE, |operands| charge_operand(operands, charge_size)),
    ];
    // A declaration fails only for a name that is already declared.
    for (name, function) in cost_functions {
        let _ = env.add_overload(name, name, vec![DYN_TYPE], function);
    }
    let create_signature = || vec![STRING_TYPE, STRING_TYPE];
    let _ = env.add_overload(MATCHES, MATCHES, create_signature(), |operands| {
        call_matches(&operands, |text, source| {
            if !consume_fuel(REGEX_COMPILATION_FUEL) {
                return None;
            }
            Some(MeteredRegex::new(source).ok()?.is_match(text))
        })
    });
    let patterns = Mutex::new(BTreeMap::new());
    let _ = env.add_overload_with(
        MATCHES_LITERAL,
        MATCHES_LITERAL,
        create_signature(),
        move |operands| {
            call_matches(&operands, |text, source| {
                let mut patterns = patterns.lock().ok()?;
                if !patterns.contains_key(source) {
                    patterns.insert(source.to_owned(), MeteredRegex::new(source).ok()?);
                }
                Some(patterns.get(source)?.is_match(text))
            })
        },
    );
}

/// Wraps each repeated read under `node` in a call that charges for it.
pub fn instrument(node: &mut IdedExpr, repetition: Repetition) {
    match &mut node.expr {
        Expr::Comprehension(comprehension) => {
            instrument(&mut comprehension.iter_range, repetition);
            instrument(&mut comprehension.loop_step, Repetition::PerIteration);
        }
        Expr::Ident(name) if name == ACCUMULATOR || name.starts_with(INDEX_PREFIX) => {}
        Expr::Ident(_) | Expr::Select(_) => instrument_read(node, repetition),
        Expr::Call(call) if call.func_name == operators::INDEX => instrument_read(node, repetition),
        other => {
            if let Expr::Call(call) = other
                && call.func_name == MATCHES
            {
                if let Some(target) = call.target.take() {
                    call.args.insert(0, *target);
                }
                if matches!(call.args.last().map(|source| &source.expr), Some(Expr::Literal(_))) {
                    call.func_name = MATCHES_LITERAL.into();
                }
            }
            for child in get_children(node) {
                instrument(child, repetition);
            }
            select_cost_function(node);
        }
    }
}

/// `size` and `in` cost less than a copy of their last operand.
fn select_cost_function(node: &mut IdedExpr) {
    let cost_function = match &node.expr {
        Expr::Call(call) if call.func_name == "size" => CHARGE_SIZE,
        Expr::Call(call) if call.func_name == operators::IN => CHARGE_SEARCH,
        _ => return,
    };
    if let Some(IdedExpr { expr: Expr::Call(operand), .. }) = get_children(node).pop()
        && operand.func_name == CHARGE_VALUE
    {
        operand.func_name = cost_function.into();
    }
}

/// Charges only for the value at the end of a path such as `a.b[c]`, since `a` is not copied.
fn instrument_read(node: &mut IdedExpr, repetition: Repetition) {
    let starts_at_cell = instrument_path(node, repetition);
    let is_charged = match repetition {
        Repetition::Once => false,
        Repetition::PerRow => !starts_at_cell,
        Repetition::PerIteration => true,
    };
    if is_charged {
        *node = create_call(CHARGE_VALUE, vec![std::mem::take(node)]);
    }
}

/// Instruments the computed parts of a path. Returns whether it starts at a field of the row.
fn instrument_path(node: &mut IdedExpr, repetition: Repetition) -> bool {
    match &mut node.expr {
        Expr::Ident(name) => name.starts_with(CELL_PREFIX),
        Expr::Select(select) => instrument_path(&mut select.operand, repetition),
        Expr::Call(call) if call.func_name == operators::INDEX => {
            let [container, index] = call.args.as_mut_slice() else { return false };
            instrument(index, repetition);
            instrument_path(container, repetition)
        }
        _ => {
            instrument(node, repetition);
            false
        }
    }
}

/// Returns the one operand unchanged if `charge` succeeds for it.
fn charge_operand<'b, 'v>(
    mut operands: Vec<CowVal<'b, 'v>>,
    charge: fn(&dyn Val) -> bool,
) -> CallResult<'b, 'v> {
    operands.pop().filter(|value| charge(value.as_ref())).ok_or(ExecutionError::Interrupted)
}

/// `size` scans a string, but not a container.
fn charge_size(value: &dyn Val) -> bool {
    !matches!(value.as_builtin(), BuiltinRef::String(_)) || charge_value(value)
}

/// `in` does not scan a map, and compares the elements of a list without copying them.
fn charge_search(value: &dyn Val) -> bool {
    match value.as_builtin() {
        BuiltinRef::Map(_) => true,
        BuiltinRef::List(items) => items.inner().iter().all(|item| match item.as_builtin() {
            BuiltinRef::String(text) => consume_fuel(1 + text.len() as u64 / 64),
            BuiltinRef::Other => consume_fuel(1),
            _ => charge_value(item.as_ref()),
        }),
        _ => charge_value(value),
    }
}

/// Charges for a copy of `value`. Returns false if the fuel is exhausted.
pub fn charge_value(value: &(dyn Val + '_)) -> bool {
    consume_fuel(VALUE_FUEL)
        && match value.as_builtin() {
            BuiltinRef::String(text) => consume_fuel(text.len() as u64 / 8),
            BuiltinRef::Bytes(bytes) => consume_fuel(bytes.len() as u64 / 8),
            BuiltinRef::List(items) => items.inner().iter().all(|item| charge_value(item.as_ref())),
            BuiltinRef::Map(members) => members
                .inner()
                .iter()
                .all(|(key, item)| charge_value(key.inner()) && charge_value(item.as_ref())),
            _ => true,
        }
}

/// `search` takes the text and the regex source, and returns `None` for an invalid regex.
fn call_matches<'b, 'v>(
    operands: &[CowVal<'b, 'v>],
    search: impl FnOnce(&str, &str) -> Option<bool>,
) -> CallResult<'b, 'v> {
    let mut strings = operands.iter().filter_map(|value| value.downcast_ref::<CelString>());
    if let (Some(text), Some(source)) = (strings.next(), strings.next())
        && let Some(is_match) = search(text, source)
    {
        return Ok(CowVal::owned(CelBool::from(is_match)));
    }
    Err(ExecutionError::function_error(MATCHES, "not a valid regex"))
}
