//! Traversal and construction of CEL syntax trees.

use cel::IdedExpr;
use cel::common::ast::{CallExpr, EntryExpr, Expr, LiteralValue};

/// The variable in which a macro such as `exists` accumulates its result.
pub const ACCUMULATOR: &str = "@result";

/// Returns the subexpressions of `node`. For a macro, those are its range and its loop step.
pub fn get_children(node: &mut IdedExpr) -> Vec<&mut IdedExpr> {
    match &mut node.expr {
        Expr::Select(select) => vec![&mut select.operand],
        Expr::List(list) => list.elements.iter_mut().collect(),
        Expr::Call(call) => call.target.as_deref_mut().into_iter().chain(&mut call.args).collect(),
        Expr::Map(map) => {
            let operands = map.entries.iter_mut().flat_map(|entry| match &mut entry.expr {
                EntryExpr::MapEntry(entry) => vec![&mut entry.key, &mut entry.value],
                EntryExpr::StructField(field) => vec![&mut field.value],
            });
            operands.collect()
        }
        Expr::Comprehension(it) => vec![&mut it.iter_range, &mut it.loop_step],
        _ => Vec::new(),
    }
}

/// Whether the tree has more than `max_depth` levels. It recurses no deeper than that.
pub fn exceeds_depth(node: &mut IdedExpr, max_depth: usize) -> bool {
    max_depth == 0 || get_children(node).into_iter().any(|it| exceeds_depth(it, max_depth - 1))
}

/// Counts the nodes that are evaluated once, which excludes the loop steps of macros.
pub fn count_nodes_outside_loops(node: &mut IdedExpr) -> u64 {
    if let Expr::Comprehension(comprehension) = &mut node.expr {
        return 1 + count_nodes_outside_loops(&mut comprehension.iter_range);
    }
    1 + get_children(node).into_iter().map(count_nodes_outside_loops).sum::<u64>()
}

pub fn create_call(name: &str, args: Vec<IdedExpr>) -> IdedExpr {
    IdedExpr { id: 0, expr: Expr::Call(CallExpr { func_name: name.into(), target: None, args }) }
}

pub fn create_identifier(name: String) -> IdedExpr {
    IdedExpr { id: 0, expr: Expr::Ident(name) }
}

pub fn is_identifier(node: &IdedExpr, expected_name: &str) -> bool {
    matches!(&node.expr, Expr::Ident(name) if name == expected_name)
}

pub fn as_string_literal(node: &IdedExpr) -> Option<&str> {
    if let Expr::Literal(LiteralValue::String(text)) = &node.expr { Some(text) } else { None }
}
