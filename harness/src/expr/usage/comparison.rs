//! Comparisons in a test, and whether the schema lets them come out both ways.

use cel::IdedExpr;
use cel::common::ast::operators::{
    EQUALS, GREATER, GREATER_EQUALS, IN, LESS, LESS_EQUALS, LOGICAL_AND, LOGICAL_OR, NOT_EQUALS,
};
use serde_json::Value;

use super::{Place, Term, Walk, element};
use crate::expr::tree::{as_call, is_same, operands};
use crate::matching::{Claim, Flaw, Type};

impl<'a> Walk<'a> {
    /// Analyses a call with two arguments, which is most often a comparison.
    pub(super) fn compare(
        &mut self,
        function: &str,
        left: &Term<'a>,
        right: &Term<'a>,
    ) -> Term<'a> {
        match (function, left, right) {
            (EQUALS | NOT_EQUALS, ..) => self.equality(left, right),
            (IN, Term::Constant(keys), Term::Place(map))
                if map.shape.stored_type() == Some(Type::Object) =>
            {
                for key in keys.iter().filter_map(Value::as_str) {
                    let field = self.field(right.clone(), key);
                    self.ask(&field, Claim::Presence);
                }
            }
            (IN, ..) => {
                self.ask(right, Claim::Read);
                self.equality(left, &element(right.clone()));
            }
            ("contains" | "startsWith" | "endsWith", Term::Place(place), Term::Constant(parts)) => {
                for part in parts.iter().filter_map(Value::as_str) {
                    self.note(check_part(place, part));
                    self.ask(left, Claim::Contains(part.to_owned()));
                }
            }
            _ => {
                match function {
                    LESS | LESS_EQUALS => self.order(left, right, function == LESS),
                    GREATER | GREATER_EQUALS => self.order(right, left, function == GREATER),
                    _ => {}
                }
                self.ask(left, Claim::Read);
                self.ask(right, Claim::Read);
                return Term::Unknown;
            }
        }
        Term::Boolean
    }

    /// Finds `a == 1 && a == 2` and `a != 1 || a != 2`, where the other operator was meant.
    pub(super) fn check_chain(&mut self, tree: &IdedExpr) {
        let (chain, sign, result, meant) = match as_call(tree) {
            Some((LOGICAL_AND, _)) => (LOGICAL_AND, EQUALS, false, "||"),
            Some((LOGICAL_OR, _)) => (LOGICAL_OR, NOT_EQUALS, true, "&&"),
            _ => return,
        };
        let with_constant = |operand| {
            let (_, mut sides) = as_call(operand).filter(|(function, _)| *function == sign)?;
            let fixed = sides.swap_remove(sides.iter().position(|it| !self.varies(it))?);
            Some((sides.pop().filter(|it| self.varies(it))?, self.constant(fixed)?))
        };
        let compared = Vec::from_iter(operands(chain, tree).into_iter().filter_map(with_constant));
        let differ = |a: &Value, b: &Value| a.as_f64().map_or(a != b, |a| Some(a) != b.as_f64());
        let clash = compared.iter().find_map(|(subject, a)| {
            let (_, b) = compared.iter().find(|(other, b)| differ(a, b) && is_same(subject, other))?;
            Some(format!("no value is both {a} and {b}, so a part is always {result}; did you mean `{meant}`?"))
        });
        self.note(clash.map_or(Ok(()), |message| Err(Flaw { message, may_be_meant: true })));
    }

    /// Reports a flaw if `low < high` can come out only one way. Without `strict`, the comparison
    /// is `low <= high`.
    fn order(&mut self, low: &Term, high: &Term, strict: bool) {
        let flaw = |result| Flaw {
            message: format!(
                "a comparison is always {result}, given the least and the greatest value of its sides"
            ),
            may_be_meant: true,
        };
        if is_never_less(low, high, strict) {
            self.note(Err(flaw(false)));
        } else if is_never_less(high, low, !strict) {
            // This may be meant even without an alternative, since a table often has one row whose
            // lower bound is zero.
            self.usage.flaws.push(flaw(true));
        }
    }

    fn equality(&mut self, left: &Term<'a>, right: &Term<'a>) {
        match (left, right) {
            (Term::Place(place), Term::Constant(values))
            | (Term::Constant(values), Term::Place(place)) => {
                self.equality_with(place, values);
            }
            _ => {
                let types = types(left)
                    .into_iter()
                    .flat_map(|a| types(right).into_iter().map(move |b| (a, b)));
                let (possible, impossible): (Vec<_>, Vec<_>) =
                    types.partition(|(a, b)| a.can_equal(*b));
                if let (None, Some((a, b))) = (possible.first(), impossible.first()) {
                    let (a, b) = (a.word(), b.word());
                    self.note(Err(Flaw::certain(format_args!(
                        "a value of type {a} never equals one of type {b}"
                    ))));
                }
                self.ask(left, Claim::Read);
                self.ask(right, Claim::Read);
            }
        }
    }

    fn equality_with(&mut self, place: &Place<'a>, values: &[Value]) {
        let (path, term) = (place.path.to_string(), Term::Place(place.clone()));
        if place.optional {
            self.note(Err(Flaw::certain(format_args!(
                "`{path}` is optional after `?`, so it equals no plain value; end it with .orValue(...)"
            ))));
        }
        let check = |value| match place.fallback.contains(value) {
            true => Ok(()),
            false => place.shape.check_equality(value, &path),
        };
        // In a list of values, each is an alternative to the others.
        let has_alternative = self.has_alternative || values.iter().any(|it| check(it).is_ok());
        let before = std::mem::replace(&mut self.has_alternative, has_alternative);
        for value in values {
            self.note(check(value));
            let is_scalar = matches!(value, Value::String(_) | Value::Number(_) | Value::Bool(_));
            let is_stored = is_scalar && !place.fallback.contains(value);
            self.ask(&term, if is_stored { Claim::Equals(value.clone()) } else { Claim::Read });
        }
        self.has_alternative = before;
    }
}

/// Returns the types that a term can have. The list is empty if they are unknown.
fn types(term: &Term) -> Vec<Type> {
    match term {
        Term::Place(place) if place.optional => Vec::new(),
        Term::Place(place) => match place.shape.stored_type() {
            Some(stored) => place.fallback.iter().filter_map(Type::of).chain([stored]).collect(),
            None => Vec::new(),
        },
        Term::List(_) => vec![Type::Array],
        Term::Constant(values) => values.iter().filter_map(Type::of).collect(),
        Term::Boolean => vec![Type::Boolean],
        Term::Size => vec![Type::Number],
        Term::Unknown => Vec::new(),
    }
}

fn check_part(place: &Place, part: &str) -> Result<(), Flaw> {
    let listed = place.shape.values();
    let mut texts = listed.iter().chain(&place.fallback).filter_map(Value::as_str);
    match listed.is_empty() || texts.any(|text| text.contains(part)) {
        true => Ok(()),
        false => Err(Flaw::certain(format_args!(
            "no value that `{}` can have holds {part:?}",
            place.path
        ))),
    }
}

fn is_never_less(low: &Term, high: &Term, strict: bool) -> bool {
    let (least, most) = (range(low).0, range(high).1);
    // A comparison of two constants depends on the row alone, so the schema has no say in it.
    let has_variable = [low, high].iter().any(|term| !matches!(term, Term::Constant(_)));
    has_variable && (least > most || (strict && least == most))
}

fn range(term: &Term) -> (f64, f64) {
    let widen = |start: (f64, f64), values: &[Value]| {
        let numbers = values.iter().filter_map(Value::as_f64);
        numbers.fold(start, |(least, most), it| (least.min(it), most.max(it)))
    };
    match term {
        Term::Place(place) => widen(place.shape.range(), &place.fallback),
        Term::Constant(values) if values.iter().any(Value::is_number) => {
            widen((f64::INFINITY, f64::NEG_INFINITY), values)
        }
        Term::Size => (0.0, f64::INFINITY),
        _ => (f64::NEG_INFINITY, f64::INFINITY),
    }
}
