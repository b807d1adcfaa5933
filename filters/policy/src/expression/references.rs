//! The variables and functions that an expression refers to.

use super::projection::Projection;
use super::tree::as_string_literal;
use cel::IdedExpr;
use cel::common::ast::{EntryExpr, Expr, operators};
use std::collections::{BTreeMap, BTreeSet};

const TYPE_NAMES: [&str; 10] =
    ["bool", "bytes", "double", "int", "list", "map", "null_type", "string", "type", "uint"];

#[derive(Default)]
pub struct References {
    /// The free variables, which excludes those that a macro such as `exists` binds.
    pub variables: BTreeMap<String, Projection>,
    /// The functions, excluding operators.
    pub functions: BTreeSet<String>,
    /// The regexes that are literal arguments of `matches`.
    pub patterns: BTreeSet<String>,
    /// Whether there is a macro that iterates.
    pub has_loop: bool,
}

/// Splits `a.b`, `has(a.b)`, `a['b']` or `'b' in a` into `a` and the name `b`.
fn split_member_access(expr: &Expr) -> Option<(&IdedExpr, &str)> {
    match expr {
        Expr::Select(select) => Some((&select.operand, &select.field)),
        Expr::Call(call) => match (call.func_name.as_str(), call.args.as_slice()) {
            (operators::INDEX, [value, key]) | (operators::IN, [key, value]) => {
                Some((value, as_string_literal(key)?))
            }
            _ => None,
        },
        _ => None,
    }
}

impl References {
    /// Collects the references of a complete expression, in which `int` or `list` is a type.
    pub fn from_expression(tree: &IdedExpr) -> References {
        let mut references = References::default();
        references.collect(tree, &TYPE_NAMES);
        references
    }

    /// Collects the references of a subexpression, in which `list` may be a macro's variable.
    pub fn from_subexpression(node: &IdedExpr) -> References {
        let mut references = References::default();
        references.collect(node, &[]);
        references
    }

    pub fn reads_variable(&self, name: &str) -> bool {
        self.variables.contains_key(name)
    }

    /// Whether the expression may read the value at `path`, which starts with a variable's name.
    /// The variable `context` contains all others, so reads through it count too.
    pub fn may_read_path(&self, path: &[&str]) -> bool {
        let includes = |projection: Option<&Projection>, path: &[&str]| {
            path.iter().fold(projection, |projection, name| projection?.get_member(name)).is_some()
        };
        let Some((variable, members)) = path.split_first() else { return false };
        includes(self.variables.get(*variable), members)
            || includes(self.variables.get("context"), path)
    }

    fn collect<'a>(&mut self, mut node: &'a IdedExpr, bound_names: &[&'a str]) {
        let mut path = Vec::new();
        while let Some((value, member)) = split_member_access(&node.expr) {
            path.insert(0, member);
            node = value;
        }
        match &node.expr {
            Expr::Ident(name) if !bound_names.contains(&name.as_str()) => {
                self.variables.entry(name.clone()).or_default().add_path(&path);
            }
            Expr::List(list) => {
                for element in &list.elements {
                    self.collect(element, bound_names);
                }
            }
            Expr::Call(call) => {
                if call.func_name.starts_with(char::is_alphabetic) {
                    self.functions.insert(call.func_name.clone());
                }
                if call.func_name == "matches"
                    && let Some(pattern) = call.args.last().and_then(as_string_literal)
                {
                    self.patterns.insert(pattern.into());
                }
                for operand in call.target.as_deref().into_iter().chain(&call.args) {
                    self.collect(operand, bound_names);
                }
            }
            Expr::Map(map) => {
                for entry in &map.entries {
                    if let EntryExpr::MapEntry(entry) = &entry.expr {
                        self.collect(&entry.key, bound_names);
                        self.collect(&entry.value, bound_names);
                    }
                }
            }
            Expr::Comprehension(comprehension) => {
                self.has_loop = true;
                self.collect(&comprehension.iter_range, bound_names);
                self.collect(&comprehension.accu_init, bound_names);
                let mut inner_names = bound_names.to_vec();
                inner_names.push(&comprehension.iter_var);
                inner_names.push(&comprehension.accu_var);
                inner_names.extend(comprehension.iter_var2.as_deref());
                self.collect(&comprehension.loop_cond, &inner_names);
                self.collect(&comprehension.loop_step, &inner_names);
                self.collect(&comprehension.result, &inner_names);
            }
            _ => {}
        }
    }
}
