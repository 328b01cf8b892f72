//! Walking and building the syntax trees of expressions.

use std::collections::BTreeSet;

use cel::IdedExpr;
use cel::common::ast::{CallExpr, ComprehensionExpr, EntryExpr, Expr, operators};

/// Lists the direct children of a tree. The last argument is `&` or `&mut`, and says how they are
/// borrowed.
macro_rules! parts {
    ($tree:expr, $iter:ident, $($borrow:tt)+) => {
        match $($borrow)+ $tree.expr {
            Expr::Call(call) => (call.target.$iter().map(|it| $($borrow)+ **it))
                .chain(call.args.$iter())
                .collect(),
            Expr::Comprehension(each) => vec![
                $($borrow)+ each.iter_range,
                $($borrow)+ each.accu_init,
                $($borrow)+ each.loop_cond,
                $($borrow)+ each.loop_step,
                $($borrow)+ each.result,
            ],
            Expr::List(list) => list.elements.$iter().collect(),
            Expr::Select(select) => vec![$($borrow)+ *select.operand],
            Expr::Map(map) => (map.entries.$iter())
                .flat_map(|entry| match $($borrow)+ entry.expr {
                    EntryExpr::MapEntry(it) => vec![$($borrow)+ it.key, $($borrow)+ it.value],
                    EntryExpr::StructField(it) => vec![$($borrow)+ it.value],
                })
                .collect(),
            Expr::Ident(_) | Expr::Literal(_) | Expr::Struct(_) | Expr::Unspecified => Vec::new(),
        }
    };
}

pub(super) fn parts(tree: &IdedExpr) -> Vec<&IdedExpr> {
    parts!(tree, iter, &)
}

pub(super) fn parts_mut(tree: &mut IdedExpr) -> Vec<&mut IdedExpr> {
    parts!(tree, iter_mut, &mut)
}

/// The names that `tree` binds for the part at `index`.
pub(super) fn bound_in(tree: &IdedExpr, index: usize) -> Vec<&str> {
    match &tree.expr {
        // The first two parts, the range and the accumulator's initial value, are outside the loop.
        Expr::Comprehension(each) if index >= 2 => {
            let names = [&each.iter_var, &each.accu_var].into_iter().chain(&each.iter_var2);
            names.map(String::as_str).collect()
        }
        _ => Vec::new(),
    }
}

pub(super) fn depth(tree: &IdedExpr) -> usize {
    1 + parts(tree).into_iter().map(depth).max().unwrap_or(0)
}

/// The names that `tree` uses and does not bind itself.
pub(super) fn free_variables(tree: &IdedExpr) -> BTreeSet<&str> {
    if let Expr::Ident(name) = &tree.expr {
        return BTreeSet::from([name.as_str()]);
    }
    let free_in = |(index, part)| {
        let bound = bound_in(tree, index);
        free_variables(part).into_iter().filter(move |name| !bound.contains(name))
    };
    parts(tree).into_iter().enumerate().flat_map(free_in).collect()
}

pub(super) fn uses(tree: &IdedExpr, name: &str) -> bool {
    free_variables(tree).contains(name)
}

/// Whether two trees are written alike.
pub(super) fn is_same(left: &IdedExpr, right: &IdedExpr) -> bool {
    fn clear_ids(tree: &mut IdedExpr) {
        tree.id = 0;
        parts_mut(tree).into_iter().for_each(clear_ids);
    }
    let mut both = [left.clone(), right.clone()];
    both.iter_mut().for_each(clear_ids);
    both[0] == both[1]
}

/// The operands of a chain such as `a && b && c`.
pub(super) fn operands<'a>(operator: &str, tree: &'a IdedExpr) -> Vec<&'a IdedExpr> {
    match as_call(tree).filter(|(function, _)| *function == operator) {
        Some((_, args)) => args.into_iter().flat_map(|it| operands(operator, it)).collect(),
        None => vec![tree],
    }
}

pub(super) fn variable(name: &str) -> IdedExpr {
    IdedExpr { id: 0, expr: Expr::Ident(name.to_owned()) }
}

pub(super) fn call(function: &str, args: Vec<IdedExpr>) -> IdedExpr {
    let call = CallExpr { func_name: function.to_owned(), target: None, args };
    IdedExpr { id: 0, expr: Expr::Call(call) }
}

/// A call's function and its arguments, with a receiver as the first.
pub(super) fn as_call(tree: &IdedExpr) -> Option<(&str, Vec<&IdedExpr>)> {
    match &tree.expr {
        Expr::Call(call) => Some((&call.func_name, parts(tree))),
        _ => None,
    }
}

/// The macro that the parser has expanded into a comprehension.
pub(super) enum Macro<'a> {
    Exists(&'a IdedExpr),
    All(&'a IdedExpr),
    ExistsOne(&'a IdedExpr),
    /// `map` or `filter`: the test that an element must pass, and what it becomes.
    Map(Option<&'a IdedExpr>, &'a IdedExpr),
}

impl<'a> Macro<'a> {
    pub fn of(each: &'a ComprehensionExpr) -> Option<Self> {
        let appended = |step: &'a IdedExpr| match &as_call(step)?.1.get(1)?.expr {
            Expr::List(list) => list.elements.first(),
            _ => None,
        };
        let (function, args) = as_call(&each.loop_step)?;
        Some(match (function, args.as_slice()) {
            (operators::LOGICAL_OR, [_, test]) => Self::Exists(test),
            (operators::LOGICAL_AND, [_, test]) => Self::All(test),
            (operators::ADD, _) => Self::Map(None, appended(&each.loop_step)?),
            (operators::CONDITIONAL, [test, step, _]) => match appended(step) {
                Some(element) => Self::Map(Some(test), element),
                None => Self::ExistsOne(test),
            },
            _ => return None,
        })
    }
}
