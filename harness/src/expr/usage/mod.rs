//! Follows `object` through a parsed test, with the schema beside it. That shows which places the
//! test reads, and which of its fields and comparisons the schema rules out.

use cel::IdedExpr;
use cel::common::ast::{ComprehensionExpr, Expr, operators};
use serde_json::Value;

use super::cost::Program;
use super::tree::{Macro, as_call};
use super::{Expression, OBJECT, OBJECTS, Scope, tree};
use crate::matching::{Claim, Flaw, Mention, Path, Segment, Shape, Type};

mod comparison;

#[derive(Default)]
pub(crate) struct Usage {
    pub mentions: Vec<Mention>,
    /// The parts that the schema rules out. As a rule, one is marked `may_be_meant` only if the
    /// test offers an alternative to it, as with `||`.
    pub flaws: Vec<Flaw>,
}

/// What is known about a part of a test before it runs.
#[derive(Clone)]
enum Term<'a> {
    Place(Place<'a>),
    List(Box<Term<'a>>),
    /// A constant that has one of these values.
    Constant(Vec<Value>),
    Boolean,
    Size,
    Unknown,
}

impl<'a> Term<'a> {
    fn root(shape: Shape<'a>) -> Self {
        Self::Place(Place { path: Path::default(), shape, optional: false, fallback: Vec::new() })
    }
}

/// A place in the object.
#[derive(Clone)]
struct Place<'a> {
    path: Path,
    shape: Shape<'a>,
    /// Whether it is still an optional value, as `object.?spec` is.
    optional: bool,
    /// The values that `orValue` may give in place of the stored one.
    fallback: Vec<Value>,
}

struct Walk<'a> {
    scope: &'a Scope,
    /// The variables that depend on the object or on a loop, the innermost last.
    variables: Vec<(&'a str, Term<'a>)>,
    has_alternative: bool,
    usage: Usage,
}

impl Expression {
    /// How a test uses `object` and `objects`, which have this `shape`.
    pub fn usage(&self, scope: &Scope, shape: Shape) -> Usage {
        let object = Term::root(shape);
        self.walk(scope, vec![(OBJECTS, Term::List(Box::new(object.clone()))), (OBJECT, object)])
    }

    /// How a test uses another variable that changes from one evaluation to the next.
    pub fn usage_of(&self, variable: &str, scope: &Scope, shape: Shape) -> Usage {
        self.walk(scope, vec![(variable, Term::root(shape))])
    }

    fn walk<'a>(&'a self, scope: &'a Scope, variables: Vec<(&'a str, Term<'a>)>) -> Usage {
        let mut walk = Walk { scope, variables, has_alternative: false, usage: Usage::default() };
        walk.read(&self.parsed.tree);
        walk.usage
    }
}

impl<'a> Walk<'a> {
    fn varies(&self, tree: &IdedExpr) -> bool {
        let free = tree::free_variables(tree);
        self.variables.iter().any(|(name, _)| free.contains(name))
    }

    /// The value of a part that does not vary.
    fn constant(&self, tree: &IdedExpr) -> Option<Value> {
        Program::new(tree).run(self.scope).ok()?.json().ok()
    }

    fn term(&mut self, tree: &'a IdedExpr) -> Term<'a> {
        if !self.varies(tree) {
            return self.constant(tree).map_or(Term::Unknown, |value| Term::Constant(vec![value]));
        }
        self.check_chain(tree);
        match (&tree.expr, as_call(tree)) {
            (Expr::Ident(name), _) => {
                let found = self.variables.iter().rfind(|(known, _)| known == name);
                found.map_or(Term::Unknown, |(_, term)| term.clone())
            }
            (Expr::Select(select), _) => {
                let operand = self.term(&select.operand);
                let field = self.field(operand, &select.field);
                if select.test { self.ask(&field, Claim::Presence) } else { field }
            }
            (Expr::Comprehension(each), _) => self.comprehension(each),
            (_, Some((function, args))) => self.call(function, &args),
            _ => self.read_all(&tree::parts(tree)),
        }
    }

    fn call(&mut self, function: &str, args: &[&'a IdedExpr]) -> Term<'a> {
        use operators::*;
        match (function, args) {
            (INDEX | OPT_INDEX | OPT_SELECT, [operand, key]) => {
                let mut inner = match (self.term(operand), self.read(key)) {
                    (operand, Term::Constant(keys)) => match &keys[..] {
                        [Value::String(key)] => self.field(operand, key),
                        _ => element(operand),
                    },
                    (operand, _) => element(operand),
                };
                if let Term::Place(place) = &mut inner {
                    place.optional |= function != INDEX;
                }
                inner
            }
            ("hasValue", [operand]) => {
                let operand = self.term(operand);
                self.ask(&operand, Claim::Presence)
            }
            ("value" | "orValue", [operand, fallback @ ..]) => {
                self.unwrap(operand, fallback.first().copied())
            }
            ("size", [operand]) => {
                // The size of `objects` tells nothing of what is in them.
                if let place @ Term::Place(_) = self.term(operand) {
                    self.ask(&place, Claim::Read);
                }
                Term::Size
            }
            (LOGICAL_OR | CONDITIONAL | "or", _) => {
                let before = std::mem::replace(&mut self.has_alternative, true);
                self.read_all(args);
                self.has_alternative = before;
                Term::Unknown
            }
            (_, [left, right]) => {
                let (left, right) = (self.term(left), self.term(right));
                self.compare(function, &left, &right)
            }
            _ => self.read_all(args),
        }
    }

    fn unwrap(&mut self, operand: &'a IdedExpr, fallback: Option<&'a IdedExpr>) -> Term<'a> {
        let (operand, fallback) = (self.term(operand), fallback.map(|it| self.read(it)));
        let Term::Place(place) = operand else { return operand };
        let (shape, fallback) = match fallback {
            None => (place.shape, Vec::new()),
            Some(Term::Constant(values)) => (place.shape, values),
            Some(_) => (Shape::unknown(), Vec::new()),
        };
        Term::Place(Place { path: place.path, shape, optional: false, fallback })
    }

    fn comprehension(&mut self, each: &'a ComprehensionExpr) -> Term<'a> {
        let range = self.term(&each.iter_range);
        let item = match &range {
            Term::Place(place) => {
                self.ask(&range, Claim::Read);
                // A loop over a map gives its keys.
                match place.shape.stored_type() {
                    Some(Type::Object) => Term::Unknown,
                    _ => element(range),
                }
            }
            _ => element(range),
        };
        // `optMap` and `sortBy` bind a name by making it a loop's first value.
        let first = self.term(&each.accu_init);
        let outer = self.variables.len();
        self.variables.extend([(&*each.accu_var, first), (&*each.iter_var, item)]);
        let term = match Macro::of(each) {
            Some(Macro::Exists(test) | Macro::All(test) | Macro::ExistsOne(test)) => {
                self.read(test);
                Term::Boolean
            }
            Some(Macro::Map(test, element)) => {
                self.read_all(test.as_slice());
                Term::List(Box::new(self.term(element)))
            }
            None => self.read_all(&[&each.loop_step, &each.result]),
        };
        self.variables.truncate(outer);
        term
    }

    fn field(&mut self, operand: Term<'a>, name: &str) -> Term<'a> {
        if let Term::List(_) = operand {
            // With `?` this would be no error, and give nothing.
            self.note(Err(Flaw::certain(format_args!(
                "a list has no field `{name}`; `object` is one element of `objects`"
            ))));
        }
        let Term::Place(place) = operand else { return Term::Unknown };
        let path = place.path.join(Segment::to(name, place.shape));
        let fallback: Vec<_> =
            place.fallback.iter().filter_map(|it| it.get(name).cloned()).collect();
        if fallback.is_empty() {
            self.note(place.shape.check_field(name, &path.to_string()));
        }
        Term::Place(Place { path, shape: place.shape.field(name), fallback, ..place })
    }

    /// Analyses a part, and records that its whole value is read.
    fn read(&mut self, tree: &'a IdedExpr) -> Term<'a> {
        let term = self.term(tree);
        self.ask(&term, Claim::Read);
        term
    }

    fn read_all(&mut self, trees: &[&'a IdedExpr]) -> Term<'a> {
        trees.iter().for_each(|tree| drop(self.read(tree)));
        Term::Unknown
    }

    /// Records that the test makes `claim` about the place that `term` stands for. Returns the term
    /// of the result, which is a boolean.
    fn ask(&mut self, term: &Term<'a>, claim: Claim) -> Term<'a> {
        match term {
            Term::Place(place) => {
                self.usage.mentions.push(Mention { path: place.path.clone(), claim })
            }
            Term::List(item) => drop(self.ask(item, claim)),
            _ => {}
        }
        Term::Boolean
    }

    fn note(&mut self, checked: Result<(), Flaw>) {
        let weigh =
            |flaw: Flaw| Flaw { may_be_meant: flaw.may_be_meant && self.has_alternative, ..flaw };
        self.usage.flaws.extend(checked.err().map(weigh));
    }
}

/// Returns the term for any element of a list, or any value of a map.
fn element(term: Term<'_>) -> Term<'_> {
    let items =
        |lists: &[Value]| lists.iter().filter_map(Value::as_array).flatten().cloned().collect();
    match term {
        Term::Place(place) => Term::Place(Place {
            path: place.path.join(Segment::Any),
            shape: place.shape.item(),
            fallback: items(&place.fallback),
            ..place
        }),
        Term::List(item) => *item,
        Term::Constant(lists) => Term::Constant(items(&lists)),
        _ => Term::Unknown,
    }
}
