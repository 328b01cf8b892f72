//! A test on a set of objects that changes one object at a time.

use std::collections::BTreeMap;

use cel::{ExecutionError, Value};

use super::aggregate::{Aggregate, Split, Total};
use super::cost::Program;
use super::scope::Shared;
use super::{Expression, OBJECT, OBJECTS, Scope, scope};

type Outcome = Result<Value, String>;

/// Keeps the results of a test up to date as objects are added and removed. The objects have keys
/// of type `K`, and `objects` lists them in the order of those keys.
pub(crate) struct Incremental<K> {
    test: Expression,
    scope: Scope,
    members: BTreeMap<K, Member>,
    /// The total of each aggregate. That of a pairwise aggregate stays empty, since each member has
    /// its own.
    totals: Vec<Total>,
    common: Vec<Outcome>,
    /// What the rest of the test sees, as of the last [`Self::refresh`].
    bindings: Bindings,
}

struct Member {
    object: Shared,
    /// A list that holds only this object.
    alone: Shared,
    /// This object's own total of each aggregate. Only those of pairwise aggregates are used.
    totals: Vec<Total>,
}

/// A scope in which a variable may stand for an error.
#[derive(Clone)]
struct Bindings {
    scope: Scope,
    errors: BTreeMap<String, String>,
}

impl Expression {
    fn split(&self) -> &Split {
        self.parsed.split.get_or_init(|| Split::of(&self.parsed.tree))
    }

    /// Returns the result of the test when no object is selected. It is `None` if the test does not
    /// use `objects`, or cannot be decided without an object.
    pub fn on_nothing(&self, scope: &Scope) -> Option<bool> {
        self.without_objects(&self.split().on_nothing, scope)
    }

    /// Whether the test really asks for there to be no objects, as `size(objects) == 0` does.
    /// `objects.all(...)` is true of an empty list, but does not ask for one.
    pub fn is_met_by_nothing(&self, scope: &Scope) -> bool {
        self.without_objects(&self.split().asks_for_nothing, scope) == Some(true)
    }

    /// Tests `objects` once. What is true only for want of any object is an error.
    pub fn test_all(&self, scope: &Scope, objects: &serde_json::Value) -> Result<bool, String> {
        let holds = self.test(&scope.with(OBJECTS, objects))?;
        let is_empty = objects.as_array().is_some_and(Vec::is_empty);
        match holds && is_empty && self.uses(OBJECTS) && !self.is_met_by_nothing(scope) {
            true => Err("there is no object to test".to_owned()),
            false => Ok(holds),
        }
    }

    fn without_objects(&self, program: &Program, scope: &Scope) -> Option<bool> {
        let mut scope = scope.clone();
        scope.bind(OBJECTS, Some(scope::list([])));
        self.uses(OBJECTS).then(|| self.truth(program.run(&scope)).ok())?
    }

    /// Returns every value that the test derives from one object. If these stay the same, so does
    /// the result. It is `None` if the test uses `objects` in a way that cannot be split by object.
    pub fn observations(
        &self,
        scope: &Scope,
        object: &serde_json::Value,
    ) -> Option<Vec<Option<Value>>> {
        let split = self.split();
        let member = Member::new(object, split.aggregates.len());
        let scope = member.paired(&member, scope);
        let programs = split.aggregates.iter().map(|it| &it.share).chain(&split.own);
        (!split.needs_list).then(|| programs.map(|program| program.run(&scope).ok()).collect())
    }
}

impl Member {
    fn new(object: &serde_json::Value, aggregates: usize) -> Self {
        Self {
            object: scope::convert(object).into(),
            alone: scope::list((aggregates > 0).then(|| scope::convert(object))),
            totals: vec![Total::default(); aggregates],
        }
    }

    /// The scope in which an aggregate gives the share of `other` in this member's total.
    fn paired(&self, other: &Self, scope: &Scope) -> Scope {
        let mut scope = scope.clone();
        scope.bind(OBJECT, Some(self.object.clone()));
        scope.bind(OBJECTS, Some(other.alone.clone()));
        scope
    }
}

impl Bindings {
    fn bind(&mut self, name: &str, outcome: Outcome) {
        let converted =
            |value: Value| Box::try_from(value).map_err(|it: ExecutionError| it.to_string());
        match outcome.and_then(converted) {
            Ok(value) => self.scope.bind(name, Some(Shared::from(value))),
            Err(error) => drop(self.errors.insert(name.to_owned(), error)),
        }
    }

    fn run(&self, program: &Program, test: &Expression) -> Outcome {
        program.run(&self.scope).map_err(|error| match &error {
            ExecutionError::UndeclaredReference(name) if self.errors.contains_key(&**name) => {
                self.errors[&**name].clone()
            }
            _ => test.explain(&error),
        })
    }
}

impl<K: Ord> Incremental<K> {
    pub fn new(test: &Expression, scope: &Scope) -> Self {
        Self {
            totals: vec![Total::default(); test.split().aggregates.len()],
            test: test.clone(),
            scope: scope.clone(),
            members: BTreeMap::new(),
            common: Vec::new(),
            bindings: Bindings { scope: scope.clone(), errors: BTreeMap::new() },
        }
    }

    /// Adds an object, or replaces the one of that key.
    pub fn put(&mut self, key: K, object: &serde_json::Value) {
        self.remove(&key);
        let mut member = Member::new(object, self.totals.len());
        self.count(&member, 1);
        for (index, aggregate) in pairwise(self.test.split()) {
            let others = self.members.values().chain([&member]);
            let mut total = Total::default();
            for other in others {
                total.change(&share(&self.test, aggregate, &member.paired(other, &self.scope)), 1);
            }
            member.totals[index] = total;
        }
        self.members.insert(key, member);
    }

    pub fn remove(&mut self, key: &K) {
        if let Some(member) = self.members.remove(key) {
            self.count(&member, -1);
        }
    }

    /// Changes the common totals, and those of the other members, by the shares of `member`.
    fn count(&mut self, member: &Member, sign: isize) {
        let (test, scope) = (&self.test, &self.scope);
        for (index, aggregate) in test.split().aggregates.iter().enumerate() {
            if !aggregate.is_pairwise {
                self.totals[index]
                    .change(&share(test, aggregate, &member.paired(member, scope)), sign);
                continue;
            }
            for other in self.members.values_mut() {
                let share = share(test, aggregate, &other.paired(member, scope));
                other.totals[index].change(&share, sign);
            }
        }
    }

    /// Brings the common parts up to date after changes. Returns whether the result may have
    /// changed even for objects that have not changed themselves.
    pub fn refresh(&mut self) -> bool {
        let split = self.test.split();
        let mut bindings = Bindings { scope: self.scope.clone(), errors: BTreeMap::new() };
        let totals = split.aggregates.iter().zip(&self.totals);
        for (aggregate, total) in totals.filter(|(it, _)| !it.is_pairwise) {
            bindings.bind(&aggregate.variable, total.value(aggregate));
        }
        if split.needs_list {
            let objects = self.members.values().map(|it| it.object.clone_as_boxed());
            bindings.scope.bind(OBJECTS, Some(scope::list(objects)));
        }
        let mut common = Vec::new();
        for (name, program) in &split.common {
            let outcome = bindings.run(program, &self.test);
            bindings.bind(name, outcome.clone());
            common.push(outcome);
        }
        self.bindings = bindings;
        let before = std::mem::replace(&mut self.common, common);
        before != self.common || split.is_entangled || pairwise(split).next().is_some()
    }

    /// The result for the object of that key, as of the last [`Self::refresh`].
    pub fn test(&self, key: &K) -> Result<bool, String> {
        let (split, member) = (self.test.split(), &self.members[key]);
        let mut bindings = self.bindings.clone();
        bindings.scope.bind(OBJECT, Some(member.object.clone()));
        for (index, aggregate) in pairwise(split) {
            bindings.bind(&aggregate.variable, member.totals[index].value(aggregate));
        }
        self.test.truth(Ok(bindings.run(&split.rest, &self.test)?))
    }
}

fn pairwise(split: &Split) -> impl Iterator<Item = (usize, &Aggregate)> {
    split.aggregates.iter().enumerate().filter(|(_, aggregate)| aggregate.is_pairwise)
}

fn share(test: &Expression, aggregate: &Aggregate, scope: &Scope) -> Outcome {
    aggregate.share.run(scope).map_err(|error| test.explain(&error))
}
