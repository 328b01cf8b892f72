//! Splits a test on `objects` into parts that can be kept up to date one object at a time.
//!
//! The size or the sum of a filtered and mapped list is the sum of what each element gives by
//! itself, and `exists` and `all` only need to count. So such an *aggregate* is evaluated on the
//! one object that changed, and the rest of the test reads its running total from a variable.

use std::collections::BTreeMap;

use cel::common::ast::{Expr, LiteralValue, operators};
use cel::{IdedExpr, Value};

use super::cost::Program;
use super::tree::{Macro, as_call, uses, variable};
use super::{OBJECT, OBJECTS, tree};
use crate::matching::Quantity;

#[derive(Debug)]
pub(super) struct Split {
    pub aggregates: Vec<Aggregate>,
    /// The parts that are the same for every object, each with the variable that stands for it.
    pub common: Vec<(String, Program)>,
    /// What is left to evaluate for each object.
    pub rest: Program,
    /// Whether anything still needs the whole list.
    pub needs_list: bool,
    /// Whether `rest` itself reads `objects`, so that a change to one object may change the result
    /// for every other, even if `common` stays the same.
    pub is_entangled: bool,
    /// The largest parts that depend on `object` alone.
    pub own: Vec<Program>,
    /// The test to evaluate when no object is selected. A loop that uses `object` is replaced by an
    /// error. CEL would otherwise give it a value, since it never enters a loop over an empty list.
    pub on_nothing: Program,
    /// Like `on_nothing`, but parts that are true only because the list is empty, such as
    /// `objects.all(...)`, are replaced by errors too.
    pub asks_for_nothing: Program,
}

#[derive(Debug)]
pub(super) struct Aggregate {
    pub variable: String,
    fold: Fold,
    /// Evaluated with a single object in `objects`, this gives what that object adds to the total.
    pub share: Program,
    /// Whether it also uses `object`, so that each object has a total of its own.
    pub is_pairwise: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Fold {
    Sum,
    Exists,
    All,
}

impl Split {
    pub fn of(test: &IdedExpr) -> Self {
        let (mut rest, mut aggregates, mut common, mut own) =
            (test.clone(), Vec::new(), Vec::new(), Vec::new());
        replace(&mut rest, &[], &mut |part| take_aggregate(part, &mut aggregates));
        let needs_list = uses(&rest, OBJECTS);
        let uses_total = |part: &IdedExpr, pairwise| {
            aggregates.iter().any(|it| it.is_pairwise == pairwise && uses(part, &it.variable))
        };
        replace(&mut rest, &[], &mut |part| {
            let is_list = matches!(&part.expr, Expr::Ident(name) if name == OBJECTS);
            let changes = uses(part, OBJECTS) || uses_total(part, false);
            match (uses(part, OBJECT), uses_total(part, true), changes) {
                (true, false, false) => own.push(Program::new(part)),
                (false, false, true) if !is_list => {
                    let name = format!("@common{}", common.len());
                    let part = std::mem::replace(part, variable(&name));
                    common.push((name, Program::new(&part)));
                }
                _ => return false,
            }
            true
        });
        let on_nothing =
            without(test, |part| matches!(part.expr, Expr::Comprehension(_)) && uses(part, OBJECT));
        Self {
            is_entangled: uses(&rest, OBJECTS),
            rest: Program::new(&rest),
            on_nothing: Program::new(&on_nothing),
            asks_for_nothing: Program::new(&without(&on_nothing, is_vacuous)),
            aggregates,
            common,
            needs_list,
            own,
        }
    }
}

/// Calls `take` on each part that uses no variable of an enclosing loop, from the outside in. If
/// `take` returns true, the inside of that part is skipped.
fn replace(tree: &mut IdedExpr, bound: &[String], take: &mut dyn FnMut(&mut IdedExpr) -> bool) {
    if !bound.iter().any(|name| uses(tree, name)) && take(tree) {
        return;
    }
    let inner = |index| tree::bound_in(tree, index).into_iter().map(str::to_owned);
    let scopes: Vec<Vec<String>> = (0..tree::parts(tree).len())
        .map(|index| bound.iter().cloned().chain(inner(index)).collect())
        .collect();
    for (part, bound) in tree::parts_mut(tree).into_iter().zip(scopes) {
        replace(part, &bound, take);
    }
}

/// Returns `tree` with an error in place of each unwanted part, so that only the other parts can
/// decide the result.
fn without(tree: &IdedExpr, is_unwanted: impl Fn(&IdedExpr) -> bool) -> IdedExpr {
    let mut tree = tree.clone();
    replace(&mut tree, &[], &mut |part| {
        let is_taken = is_unwanted(part);
        if is_taken {
            *part = variable("@unknown");
        }
        is_taken
    });
    tree
}

/// Whether `tree` is `objects`, followed by any number of `filter` and `map` calls that look at one
/// element at a time.
fn is_pipeline(tree: &IdedExpr) -> bool {
    match &tree.expr {
        Expr::Ident(name) => name == OBJECTS,
        Expr::Comprehension(each) => {
            matches!(Macro::of(each), Some(Macro::Map(..)))
                && !uses(&each.loop_step, OBJECTS)
                && is_pipeline(&each.iter_range)
        }
        _ => false,
    }
}

fn take_aggregate(part: &mut IdedExpr, aggregates: &mut Vec<Aggregate>) -> bool {
    let name = format!("@total{}", aggregates.len());
    let (mut share, mut total) = (part.clone(), variable(&name));
    let fold = match (&mut share.expr, as_call(part)) {
        (_, Some(("size" | "sum", args))) if matches!(args[..], [list] if is_pipeline(list)) => {
            Fold::Sum
        }
        (Expr::Comprehension(each), _)
            if is_pipeline(&each.iter_range) && !uses(&each.loop_step, OBJECTS) =>
        {
            match Macro::of(each) {
                Some(Macro::Exists(_)) => Fold::Exists,
                Some(Macro::All(_)) => Fold::All,
                Some(Macro::ExistsOne(_)) => {
                    let one = IdedExpr { id: 0, expr: Expr::Literal(LiteralValue::Int(1.into())) };
                    total = tree::call(operators::EQUALS, vec![total, one]);
                    each.result = variable(&each.accu_var);
                    Fold::Sum
                }
                _ => return false,
            }
        }
        _ => return false,
    };
    let is_pairwise = uses(&share, OBJECT);
    aggregates.push(Aggregate { variable: name, fold, share: Program::new(&share), is_pairwise });
    *part = total;
    true
}

/// Whether this part is true of an empty list without proving anything, as "all are ready" and "as
/// many are ready as there are" would be.
fn is_vacuous(part: &IdedExpr) -> bool {
    use operators::{EQUALS, GREATER_EQUALS, LESS_EQUALS};
    match (&part.expr, as_call(part)) {
        (Expr::Comprehension(each), _) => {
            matches!(Macro::of(each), Some(Macro::All(_))) && uses(&each.iter_range, OBJECTS)
        }
        (_, Some((EQUALS | GREATER_EQUALS | LESS_EQUALS, sides))) => {
            sides.iter().all(|side| uses(side, OBJECTS))
        }
        _ => false,
    }
}

/// The shares of an aggregate, added up.
#[derive(Debug, Clone, Default)]
pub(super) struct Total {
    sum: Quantity,
    /// How many shares are doubles, which makes the sum one too.
    doubles: isize,
    /// How many shares are true, and how many false.
    truths: [isize; 2],
    /// How many shares gave each error.
    errors: BTreeMap<String, isize>,
}

impl Total {
    /// Adds a share with a `sign` of 1, or takes it away with -1.
    pub fn change(&mut self, share: &Result<Value, String>, sign: isize) {
        let add = if sign > 0 { Quantity::checked_add } else { Quantity::checked_sub };
        let amount = |value: &Value| add(self.sum, Quantity::of(&value.json().ok()?)?);
        let error = match share {
            Ok(Value::Bool(truth)) => return self.truths[usize::from(!truth)] += sign,
            Ok(number) => match amount(number) {
                Some(sum) => {
                    self.doubles += sign * isize::from(matches!(number, Value::Float(_)));
                    return self.sum = sum;
                }
                None => "a sum is too large",
            },
            Err(error) => error,
        };
        *self.errors.entry(error.to_owned()).or_default() += sign;
        self.errors.retain(|_, count| *count != 0);
    }

    /// As in CEL, one element that settles `exists` or `all` outweighs another's error.
    pub fn value(&self, aggregate: &Aggregate) -> Result<Value, String> {
        match (aggregate.fold, self.truths, self.errors.keys().next()) {
            (Fold::Exists, [(1..), _], _) => Ok(Value::Bool(true)),
            (Fold::All, [_, (1..)], _) => Ok(Value::Bool(false)),
            (_, _, Some(error)) => Err(error.clone()),
            (Fold::Sum, ..) => Ok(match self.sum.to_i64().filter(|_| self.doubles == 0) {
                Some(whole) => Value::Int(whole),
                None => Value::Float(self.sum.to_f64()),
            }),
            (fold, ..) => Ok(Value::Bool(fold == Fold::All)),
        }
    }
}
