//! Rewrites a row expression so that its cost per row does not depend on the caller's claims.
//!
//! - A subexpression that does not depend on the row is hoisted, and evaluated once per result.
//! - A hoisted list that is searched with `in`, or iterated by a macro whose predicate compares
//!   each element with a value from the row, is indexed.
//! - `row.name` becomes a variable, so that no map is built for the row.

use super::index::{GET_CANDIDATES, GET_FALLBACK, KeyRelation};
use super::metering::{CELL_PREFIX, INDEX_PREFIX};
use super::references::References;
use super::tree::{
    ACCUMULATOR, as_string_literal, create_call, create_identifier, get_children, is_identifier,
};
use cel::IdedExpr;
use cel::common::ast::{ComprehensionExpr, Expr, LiteralValue, operators};

/// The variable that holds the current row.
pub const ROW: &str = "row";
const CONSTANT_PREFIX: &str = "@constant_";

/// A subexpression that has the same value for every row, and the variable that replaces it.
pub struct Hoisted {
    pub variable: String,
    pub tree: IdedExpr,
    pub usage: Usage,
}

/// How the optimized expression uses a [`Hoisted`] value.
pub enum Usage {
    Value,
    /// As the right operand of `in`.
    Membership,
    /// As the range of a macro.
    Iteration(IndexKey),
}

/// The key by which the range of a macro is indexed.
pub struct IndexKey {
    /// The macro's variable, which `tree` reads.
    pub element_variable: String,
    pub tree: IdedExpr,
    pub relation: KeyRelation,
    /// True if the predicate reads the element only through this key.
    pub is_sufficient: bool,
}

/// A top-level field of the row, and the variable that replaces `row.column`.
pub struct CellVariable {
    pub variable: String,
    pub column: String,
}

/// The variables that an optimized expression expects, apart from `row`.
#[derive(Default)]
pub struct Optimizer {
    pub hoisted: Vec<Hoisted>,
    pub cells: Vec<CellVariable>,
    /// The variables of the macros that enclose the current node.
    loop_variables: Vec<String>,
}

/// The macros that ignore an element for one value of their predicate.
#[derive(Clone, Copy, PartialEq)]
enum MacroKind {
    Exists,
    All,
    /// `filter`, `exists_one`, and `map` with a predicate.
    Filter,
}

/// A comparison in a macro's predicate that must hold for an element to affect the result.
struct KeyComparison {
    key: IndexKey,
    probe: IdedExpr,
}

impl Optimizer {
    pub fn optimize(&mut self, node: &mut IdedExpr) {
        if self.is_invariant(node) {
            if !matches!(node.expr, Expr::Literal(_)) {
                *node = self.hoist(std::mem::take(node), Usage::Value);
            }
            return;
        }
        if let Some(column) = self.as_row_field(node) {
            *node = self.get_cell_variable(column.into());
            return;
        }
        match &mut node.expr {
            Expr::Comprehension(comprehension) => match self.split_macro(comprehension) {
                Some(split) => {
                    *node = split;
                    self.optimize(node);
                }
                None => self.optimize_macro(comprehension),
            },
            Expr::Call(call) => match (call.func_name.as_str(), call.args.as_mut_slice()) {
                (operators::IN, [needle, haystack]) if self.is_invariant(haystack) => {
                    self.optimize(needle);
                    *haystack = self.hoist(std::mem::take(haystack), Usage::Membership);
                }
                // The engine appends in place only if `@result + [element]` keeps this form.
                (operators::ADD, [accumulator, list])
                    if is_identifier(accumulator, ACCUMULATOR) =>
                {
                    self.optimize_children(list);
                }
                _ => self.optimize_children(node),
            },
            _ => self.optimize_children(node),
        }
    }

    fn optimize_children(&mut self, node: &mut IdedExpr) {
        for child in get_children(node) {
            self.optimize(child);
        }
    }

    fn is_varying_variable(&self, name: &str) -> bool {
        name == ROW || name == ACCUMULATOR || self.loop_variables.iter().any(|it| it == name)
    }

    fn is_invariant(&self, node: &IdedExpr) -> bool {
        let references = References::from_subexpression(node);
        !references.variables.keys().any(|name| self.is_varying_variable(name))
    }

    fn hoist(&mut self, tree: IdedExpr, usage: Usage) -> IdedExpr {
        let prefix = if matches!(usage, Usage::Value) { CONSTANT_PREFIX } else { INDEX_PREFIX };
        let variable = format!("{prefix}{}", self.hoisted.len());
        self.hoisted.push(Hoisted { variable: variable.clone(), tree, usage });
        create_identifier(variable)
    }

    /// Returns `name` if `node` is `row.name` or `row['name']`.
    fn as_row_field<'a>(&self, node: &'a IdedExpr) -> Option<&'a str> {
        let (operand, name) = match &node.expr {
            Expr::Select(select) if !select.test => (&*select.operand, select.field.as_str()),
            Expr::Call(call) if call.func_name == operators::INDEX => {
                (call.args.first()?, as_string_literal(call.args.last()?)?)
            }
            _ => return None,
        };
        let is_shadowed = self.loop_variables.iter().any(|variable| variable == ROW);
        (is_identifier(operand, ROW) && !is_shadowed).then_some(name)
    }

    fn get_cell_variable(&mut self, column: String) -> IdedExpr {
        if let Some(cell) = self.cells.iter().find(|cell| cell.column == column) {
            return create_identifier(cell.variable.clone());
        }
        let variable = format!("{CELL_PREFIX}{}", self.cells.len());
        self.cells.push(CellVariable { variable: variable.clone(), column });
        create_identifier(variable)
    }

    /// Turns `list.exists(x, a || b)` into `list.exists(x, a) || list.exists(x, b)`, and likewise
    /// `all` with `&&`, so that each part can have its own index.
    fn split_macro(&self, comprehension: &ComprehensionExpr) -> Option<IdedExpr> {
        let (kind, predicate) = get_predicate(comprehension)?;
        let operator = match kind {
            MacroKind::Exists => operators::LOGICAL_OR,
            MacroKind::All => operators::LOGICAL_AND,
            MacroKind::Filter => return None,
        };
        let Expr::Call(call) = &predicate.expr else { return None };
        if call.func_name != operator || !self.is_invariant(&comprehension.iter_range) {
            return None;
        }
        let parts = call.args.iter().map(|term| {
            let accumulator = create_identifier(ACCUMULATOR.into());
            let loop_step = create_call(operator, vec![accumulator, term.clone()]);
            let part = ComprehensionExpr { loop_step, ..comprehension.clone() };
            IdedExpr { id: 0, expr: Expr::Comprehension(Box::new(part)) }
        });
        Some(create_call(operator, parts.collect()))
    }

    fn optimize_macro(&mut self, comprehension: &mut ComprehensionExpr) {
        match self.create_indexed_range(comprehension) {
            Some(range) => comprehension.iter_range = range,
            None => self.optimize(&mut comprehension.iter_range),
        }
        let outer_count = self.loop_variables.len();
        self.loop_variables.push(comprehension.iter_var.clone());
        self.loop_variables.extend(comprehension.iter_var2.clone());
        self.optimize(&mut comprehension.loop_step);
        self.loop_variables.truncate(outer_count);
    }

    /// Returns an expression for only those elements of the range that can affect the result.
    fn create_indexed_range(&mut self, comprehension: &ComprehensionExpr) -> Option<IdedExpr> {
        let (kind, predicate) = get_predicate(comprehension)?;
        let range = &comprehension.iter_range;
        if !self.is_invariant(range) {
            return None;
        }
        let variable = &comprehension.iter_var;
        if kind != MacroKind::Filter && !reads_variable(predicate, variable) {
            // Every element gives the same result, so one represents them all.
            let key = IndexKey {
                element_variable: variable.clone(),
                tree: IdedExpr { id: 0, expr: Expr::Literal(LiteralValue::Int(0.into())) },
                relation: KeyRelation::Equal,
                is_sufficient: true,
            };
            let index = self.hoist(range.clone(), Usage::Iteration(key));
            return Some(create_call(GET_FALLBACK, vec![index]));
        }
        let KeyComparison { key, mut probe } =
            self.find_key_comparison(predicate, variable, kind == MacroKind::All)?;
        let index = self.hoist(range.clone(), Usage::Iteration(key));
        self.optimize(&mut probe);
        // An error in the probe, such as a missing field, must reach the predicate, where `&&` or
        // `||` may absorb it. `@not_strictly_false(probe != probe)` is true for such an error.
        let self_comparison = create_call(operators::NOT_EQUALS, vec![probe.clone(); 2]);
        let is_probe_invalid = create_call(operators::NOT_STRICTLY_FALSE, vec![self_comparison]);
        let fallback = create_call(GET_FALLBACK, vec![index.clone()]);
        let candidates = create_call(GET_CANDIDATES, vec![index, probe]);
        Some(create_call(operators::CONDITIONAL, vec![is_probe_invalid, fallback, candidates]))
    }

    /// Finds a comparison whose failure to match makes `predicate` equal to `ignored_result`.
    fn find_key_comparison(
        &self,
        predicate: &IdedExpr,
        variable: &str,
        ignored_result: bool,
    ) -> Option<KeyComparison> {
        let Expr::Call(call) = &predicate.expr else { return None };
        let compare = |key, probe, relation| self.create_comparison(key, probe, variable, relation);
        let target = call.target.as_deref();
        match (call.func_name.as_str(), ignored_result, call.args.as_slice()) {
            (operators::LOGICAL_NOT, _, [operand]) => {
                self.find_key_comparison(operand, variable, !ignored_result)
            }
            (operators::LOGICAL_AND, false, [left, right])
            | (operators::LOGICAL_OR, true, [left, right]) => {
                [(left, right), (right, left)].into_iter().find_map(|(term, other_term)| {
                    let mut found = self.find_key_comparison(term, variable, ignored_result)?;
                    found.key.is_sufficient &= !reads_variable(other_term, variable);
                    Some(found)
                })
            }
            (operators::EQUALS, false, [left, right])
            | (operators::NOT_EQUALS, true, [left, right]) => {
                compare(left, right, KeyRelation::Equal)
                    .or_else(|| compare(right, left, KeyRelation::Equal))
            }
            (operators::IN, false, [key, probe]) => compare(key, probe, KeyRelation::ElementOf),
            ("startsWith", false, [key]) => compare(key, target?, KeyRelation::PrefixOf),
            ("endsWith", false, [key]) => compare(key, target?, KeyRelation::SuffixOf),
            _ => None,
        }
    }

    /// Succeeds if `key` depends only on the element, and `probe` on the row but not the element.
    fn create_comparison(
        &self,
        key: &IdedExpr,
        probe: &IdedExpr,
        variable: &str,
        relation: KeyRelation,
    ) -> Option<KeyComparison> {
        let key_references = References::from_subexpression(key);
        let mut key_variables = key_references.variables.keys();
        let is_key = key_references.reads_variable(variable)
            && key_variables.all(|name| name == variable || !self.is_varying_variable(name));
        // The probe is duplicated, which would be exponential for nested macros.
        let probe_references = References::from_subexpression(probe);
        let is_probe = !probe_references.reads_variable(variable)
            && !probe_references.has_loop
            && !self.is_invariant(probe);
        if !is_key || !is_probe {
            return None;
        }
        let key = IndexKey {
            element_variable: variable.into(),
            tree: key.clone(),
            relation,
            is_sufficient: true,
        };
        Some(KeyComparison { key, probe: probe.clone() })
    }
}

fn reads_variable(node: &IdedExpr, name: &str) -> bool {
    References::from_subexpression(node).reads_variable(name)
}

/// Recognizes a macro by the loop step that the parser expands it to.
fn get_predicate(comprehension: &ComprehensionExpr) -> Option<(MacroKind, &IdedExpr)> {
    let Expr::Call(step) = &comprehension.loop_step.expr else { return None };
    let (kind, accumulator, predicate) = match (step.func_name.as_str(), step.args.as_slice()) {
        (operators::LOGICAL_OR, [accumulator, it]) => (MacroKind::Exists, accumulator, it),
        (operators::LOGICAL_AND, [accumulator, it]) => (MacroKind::All, accumulator, it),
        (operators::CONDITIONAL, [it, _, accumulator]) => (MacroKind::Filter, accumulator, it),
        _ => return None,
    };
    let is_recognized =
        is_identifier(accumulator, ACCUMULATOR) && comprehension.iter_var2.is_none();
    is_recognized.then_some((kind, predicate))
}
