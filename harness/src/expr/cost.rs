//! Runs an expression within a budget. The interpreter has no limit of its own, so a short
//! expression could otherwise use up all memory. Each part of a tree that builds or copies a value
//! is wrapped in a function that charges the value to the budget and returns it unchanged.

use std::cell::Cell;

use cel::common::ast::{Expr, operators};
use cel::common::types::{CelBytes, CelList, CelMap, CelOptional, CelString, DYN_TYPE};
use cel::common::value::{CowVal, Val};
use cel::{Env, ExecutionError, IdedExpr};

use super::tree::call;
use super::{Scope, functions, tree};

/// How many values one evaluation may build. A text counts as one for each 32 bytes.
const BUDGET: usize = 5_000_000;
const BYTES_PER_VALUE: usize = 32;
/// A result is copied into several other forms, so each of its values counts this often.
const RESULT_WEIGHT: usize = 5;
/// The interpreter recurses, and takes 40 KiB for each level in a build without optimisation.
const STACK_PER_LEVEL: usize = 96 << 10;

/// The function that charges for its argument and all that it contains.
const BUILT: &str = "@built";
/// The function that charges one iteration for each element of its argument.
const LOOP: &str = "@loop";
/// These functions charge for a call of `replace`, `join` or `distinct` before it is made.
const REPLACE: &str = "@replace";
const JOIN: &str = "@join";
const DISTINCT: &str = "@distinct";

thread_local! {
    static SPENT: Cell<usize> = const { Cell::new(0) };
}

/// A tree that is ready to run.
#[derive(Debug)]
pub(super) struct Program {
    tree: IdedExpr,
    /// The bytes of stack that a run may take.
    stack: usize,
}

impl Program {
    pub fn new(tree: &IdedExpr) -> Self {
        let mut tree = tree.clone();
        instrument(&mut tree);
        Self { stack: STACK_PER_LEVEL * tree::depth(&tree), tree }
    }

    pub fn run(&self, scope: &Scope) -> Result<cel::Value, ExecutionError> {
        SPENT.set(0);
        let root: &cel::Context = &functions::ROOT;
        let mut context = root.new_inner_scope();
        context.set_variable_resolver(scope);
        let result = stacker::maybe_grow(self.stack, self.stack, || {
            cel::Value::resolve_val(&self.tree, &context)
        });
        // `||` and `exists` can swallow an error, so the budget is checked once more at the end.
        spend(result.as_ref().map_or(0, |value| RESULT_WEIGHT * size(value.as_ref())))?;
        cel::Value::try_from(result?.as_ref())
    }
}

fn instrument(tree: &mut IdedExpr) {
    let wrap = |function, tree: &mut IdedExpr| *tree = call(function, vec![std::mem::take(tree)]);
    let is_literal = matches!(tree.expr, Expr::List(_) | Expr::Map(_));
    for part in tree::parts_mut(tree) {
        instrument(part);
        if is_literal {
            wrap(BUILT, part);
        }
    }
    let builds = match &mut tree.expr {
        Expr::Comprehension(each) => {
            wrap(LOOP, &mut each.iter_range);
            false
        }
        Expr::Call(made) => {
            let ahead = match (made.func_name.as_str(), made.args.as_slice()) {
                ("replace", [old, new, ..]) => Some((REPLACE, vec![old.clone(), new.clone()])),
                ("join", [separator]) => Some((JOIN, vec![separator.clone()])),
                ("distinct", []) => Some((DISTINCT, Vec::new())),
                _ => None,
            };
            if let Some(((function, mut args), target)) = ahead.zip(made.target.as_deref_mut()) {
                args.insert(0, std::mem::take(target));
                *target = call(function, args);
            }
            // A macro appends to its result in place, and the new element is counted already.
            let appends = matches!(made.args.first(), Some(IdedExpr { expr: Expr::Ident(name), .. }) if name.starts_with("@result"));
            match made.func_name.as_str() {
                operators::ADD => !appends,
                name => name.starts_with(char::is_alphabetic),
            }
        }
        _ => false,
    };
    if builds {
        wrap(BUILT, tree);
    }
}

pub(super) fn declare(env: &mut Env) {
    let functions: [(&str, usize, cel::common::functions::Function); 5] = [
        (BUILT, 1, |args| charge(size(args[0].as_ref()), args)),
        (LOOP, 1, |args| charge(length(&args[0]), args)),
        (DISTINCT, 1, |args| charge(length(&args[0]).saturating_pow(2) / 32, args)),
        (JOIN, 2, |args| charge(length(&args[0]) * text(&args[1]).len() / BYTES_PER_VALUE, args)),
        (REPLACE, 3, |args| {
            let places = text(&args[0]).matches(text(&args[1])).count();
            charge(places * text(&args[2]).len() / BYTES_PER_VALUE, args)
        }),
    ];
    for (name, count, function) in functions {
        let types = std::iter::repeat_with(|| DYN_TYPE).take(count).collect();
        env.add_overload(name, name, types, function).expect("no function of CEL has an `@`");
    }
}

fn charge<'b, 'v>(
    cost: usize,
    mut args: Vec<CowVal<'b, 'v>>,
) -> Result<CowVal<'b, 'v>, ExecutionError> {
    spend(cost).map(|()| args.swap_remove(0))
}

fn spend(cost: usize) -> Result<(), ExecutionError> {
    SPENT.set(SPENT.get().saturating_add(cost));
    match SPENT.get() {
        ..=BUDGET => Ok(()),
        _ => Err(ExecutionError::function_error(
            "the expression",
            format_args!("it builds more values than the limit of {BUDGET}"),
        )),
    }
}

fn text<'a>(value: &'a CowVal<'_, '_>) -> &'a str {
    value.downcast_ref::<CelString>().map_or("", CelString::inner)
}

fn length(value: &CowVal) -> usize {
    value.as_sizer().map_or(0, |it| usize::try_from(*it.size().inner()).unwrap_or(0))
}

fn size(value: &dyn Val) -> usize {
    let inner = if let Some(text) = value.downcast_ref::<CelString>() {
        text.inner().len() / BYTES_PER_VALUE
    } else if let Some(list) = value.downcast_ref::<CelList>() {
        list.inner().iter().map(|item| size(item.as_ref())).sum()
    } else if let Some(map) = value.downcast_ref::<CelMap>() {
        map.inner().iter().map(|(key, item)| size(key.inner()) + size(item.as_ref())).sum()
    } else if let Some(optional) = value.downcast_ref::<CelOptional>() {
        optional.inner().map_or(0, size)
    } else {
        value.downcast_ref::<CelBytes>().map_or(0, |bytes| bytes.inner().len() / BYTES_PER_VALUE)
    };
    1 + inner
}
