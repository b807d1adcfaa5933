//! Makes it an evaluation error to compare a list or map with a scalar.
//!
//! In standard CEL, `['support'] != 'support'` is true. A rule that excludes one role would then
//! pass for every caller whose claim is a list. `==` and `in` get the same check, because their
//! negations have the same effect. Any value may still be compared with `null`.

use super::tree::get_children;
use cel::common::ast::{Expr, LiteralValue, operators};
use cel::common::functions::Function;
use cel::common::types::{CelBool, CelList, DYN_TYPE, Kind};
use cel::common::value::{CowVal, Val};
use cel::{Env, ExecutionError, IdedExpr};

// CEL source cannot contain these names.
const CHECKED_EQUALS: &str = "@checked_equals";
const CHECKED_NOT_EQUALS: &str = "@checked_not_equals";
const CHECKED_IN: &str = "@checked_in";

type Comparison = fn(&dyn Val, &dyn Val) -> Result<bool, ExecutionError>;

pub fn declare_functions(env: &mut Env) {
    let functions: [(&str, Function); 3] = [
        (CHECKED_EQUALS, |operands| compare(&operands, check_equals)),
        (CHECKED_NOT_EQUALS, |operands| compare(&operands, |a, b| Ok(!check_equals(a, b)?))),
        (CHECKED_IN, |operands| compare(&operands, check_membership)),
    ];
    for (name, function) in functions {
        // This fails only for a name that is already declared.
        let _ = env.add_overload(name, name, vec![DYN_TYPE, DYN_TYPE], function);
    }
}

/// Replaces the operators `==`, `!=` and `in` throughout the tree with their checked versions.
pub fn replace_operators(node: &mut IdedExpr) {
    if let Expr::Call(call) = &mut node.expr
        && let [left, right] = call.args.as_slice()
    {
        let is_null = |node: &IdedExpr| matches!(node.expr, Expr::Literal(LiteralValue::Null));
        let may_mismatch = !is_null(left) && !is_null(right) && left != right;
        match call.func_name.as_str() {
            operators::EQUALS if may_mismatch => call.func_name = CHECKED_EQUALS.into(),
            operators::NOT_EQUALS if may_mismatch => call.func_name = CHECKED_NOT_EQUALS.into(),
            operators::IN => call.func_name = CHECKED_IN.into(),
            _ => {}
        }
    }
    for child in get_children(node) {
        replace_operators(child);
    }
}

fn compare<'b, 'v>(
    operands: &[CowVal<'b, 'v>],
    comparison: Comparison,
) -> Result<CowVal<'b, 'v>, ExecutionError> {
    let [left, right] = operands else {
        return Err(ExecutionError::invalid_argument_count(2, operands.len()));
    };
    Ok(CowVal::owned(CelBool::from(comparison(left.as_ref(), right.as_ref())?)))
}

/// How a value takes part in a comparison.
#[derive(Clone, Copy, PartialEq)]
pub enum ValueClass {
    Null,
    Scalar,
    Container,
}

impl ValueClass {
    pub fn from_value(value: &dyn Val) -> ValueClass {
        match value.get_type().kind() {
            Kind::NullType => ValueClass::Null,
            Kind::List | Kind::Map => ValueClass::Container,
            _ => ValueClass::Scalar,
        }
    }
}

fn check_equals(left: &dyn Val, right: &dyn Val) -> Result<bool, ExecutionError> {
    match (ValueClass::from_value(left), ValueClass::from_value(right)) {
        (ValueClass::Scalar, ValueClass::Container)
        | (ValueClass::Container, ValueClass::Scalar) => Err(create_mismatch_error()),
        _ => Ok(left.equals(right)),
    }
}

fn create_mismatch_error() -> ExecutionError {
    ExecutionError::function_error(
        "==",
        "a list or map cannot be compared with a single value; to search a list, write `value in list`",
    )
}

fn check_membership(needle: &dyn Val, haystack: &dyn Val) -> Result<bool, ExecutionError> {
    if let Some(list) = haystack.downcast_ref::<CelList>() {
        return search_elements(needle, list.inner().iter().map(AsRef::as_ref));
    }
    let Some(container) = haystack.as_container() else {
        return Err(ExecutionError::function_error("in", "the right operand is not a list or map"));
    };
    container.contains(needle)
}

/// Evaluates `elements.exists(element, needle == element)`: a match overrides a type mismatch.
pub fn search_elements<'a, 'v: 'a>(
    needle: &dyn Val,
    elements: impl Iterator<Item = &'a (dyn Val + 'v)>,
) -> Result<bool, ExecutionError> {
    let needle_class = ValueClass::from_value(needle);
    let mut has_mismatch = false;
    for element in elements {
        if element.equals(needle) {
            return Ok(true);
        }
        let class = ValueClass::from_value(element);
        has_mismatch |= class != needle_class && class != ValueClass::Null;
    }
    if has_mismatch && needle_class != ValueClass::Null {
        return Err(create_mismatch_error());
    }
    Ok(false)
}
