//! Decides whether the objects that a pattern selects at one revision meet a check's goal. No I/O.

mod doubts;
mod explain;
mod freshness;
mod selection;
#[cfg(test)]
mod tests;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use serde_json::Value;

use crate::api::Object;
use crate::format::pattern::Goal;
use crate::format::pattern::Pattern;
use crate::matching::{Difference, Mention, Schemas, Shape, differences};
use crate::support::error::InputError;
pub(crate) use explain::{mismatches, names, untrue};
pub(crate) use selection::{Reading, Selection};

#[derive(Clone)]
pub(crate) struct Judge {
    pub pattern: Pattern,
    pub goal: Goal,
    /// Warnings about likely mistakes in the check, found from its text and the kind's schema.
    pub remarks: Vec<String>,
    /// The places that its body and its test look at.
    pub mentions: Vec<Mention>,
    /// For each object that the case wrote, by UID, the fields that the server stored differently
    /// from how they were sent.
    pub rewrites: HashMap<String, Vec<Difference>>,
    setting: Setting,
}

/// What a judge must know beside the check itself.
#[derive(Clone, Default)]
pub(crate) struct Setting {
    pub tense: Tense,
    pub schemas: Option<Arc<Schemas>>,
    /// Whether the kind has a status subresource.
    pub has_status: bool,
    /// The UIDs that the case had deleted when the check began.
    pub deleted: Arc<HashSet<String>>,
    pub leftovers: Arc<Leftovers>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Tense {
    /// The check is about the current state.
    #[default]
    Present,
    /// The check is about the state at some earlier moment, as `seen` and `order` are.
    Past,
}

/// What earlier rows have left behind.
#[derive(Default)]
pub(crate) struct Leftovers {
    /// The namespaces of other rows. No check sees them or what is in them.
    pub namespaces: HashSet<String>,
    /// The UIDs of their objects that are only waiting for the garbage collector. These never
    /// satisfy an expectation.
    pub garbage: HashSet<String>,
    /// The `resourceVersion`, by UID, of every other object that appeared while earlier rows ran.
    pub unexplained: HashMap<String, String>,
}

impl Judge {
    pub fn new(pattern: Pattern, goal: Goal, setting: Setting) -> Result<Self, InputError> {
        let (remarks, mentions, rewrites) = Default::default();
        let judge = Self { pattern, goal, remarks, mentions, rewrites, setting };
        let linted = judge.pattern.lint(judge.shape())?;
        Ok(Self { remarks: linted.remarks, mentions: linted.mentions, ..judge })
    }

    pub fn shape(&self) -> Shape<'_> {
        let source = &self.pattern.selector.source;
        let schemas = self.setting.schemas.as_ref();
        schemas
            .and_then(|it| it.shape_of(&source.api_version, &source.kind))
            .unwrap_or(Shape::unknown())
    }

    /// Whether it looks for objects that match, and not for one that breaks a rule.
    pub fn is_positive(&self) -> bool {
        !matches!(self.goal, Goal::None | Goal::Always)
    }

    /// Whether this check takes a selected object into account. It ignores the objects of other
    /// rows, and some that are on their way out.
    fn sees(&self, object: &Object) -> bool {
        let leftovers = &self.setting.leftovers;
        let is_namespace = (object.api_version(), object.kind()) == ("v1", "Namespace");
        let namespace = object.namespace().or(is_namespace.then(|| object.name()));
        let is_hidden = namespace.is_some_and(|it| leftovers.namespaces.contains(it))
            || (self.is_positive() && leftovers.garbage.contains(object.uid()))
            || (self.goal != Goal::Some && self.has_deleted(object));
        !is_hidden
    }

    /// Whether an object cannot count in favour of the check, since the case has deleted it.
    fn has_deleted(&self, object: &Object) -> bool {
        self.is_positive()
            && self.setting.tense == Tense::Present
            && self.setting.deleted.contains(object.uid())
    }

    /// Returns where an object differs from the pattern's body, except for fields that the server
    /// rewrote when the case sent them.
    pub fn differences(&self, object: &Value) -> Vec<Difference> {
        if !self.pattern.has_body() {
            return Vec::new();
        }
        let mut found = differences(&self.pattern.body, object, self.shape());
        let uid = object["metadata"]["uid"].as_str().unwrap_or_default();
        found.retain(|it| self.rewrites.get(uid).is_none_or(|known| !known.contains(it)));
        found
    }

    /// Whether this object, were it the only one, would meet the goal.
    pub fn is_met_by(self: &Arc<Self>, object: &Arc<Object>) -> bool {
        self.pattern.selector.selects(object) && {
            let mut selection = Selection::new(self);
            selection.put(object);
            while selection.judge_next() {}
            selection.read() == Reading::Met
        }
    }

    /// Whether the test takes an empty selection for a match, as `size(objects) == 0` does.
    pub fn matches_nothing(&self) -> bool {
        let test = self.pattern.test.as_ref().filter(|_| !self.pattern.has_body());
        test.is_some_and(|test| test.is_met_by_nothing(&self.pattern.scope))
    }

    /// Whether any object at all would make the test false, as with `size(objects) == 0`. Such a
    /// test proves something even if nothing is ever selected.
    pub fn forbids_any(&self) -> bool {
        let mut scope = self.pattern.scope.clone();
        scope.set_list("objects", [&Value::Null].into_iter());
        self.mentions.is_empty()
            && self.pattern.test.as_ref().is_some_and(|test| test.test(&scope) == Ok(false))
    }

    /// What the goal asks, as the start of a sentence.
    pub fn expectation(&self) -> String {
        let selector = &self.pattern.selector;
        match self.goal {
            Goal::Some => format!("expected a matching {selector}"),
            Goal::All | Goal::Always => format!("expected every {selector} to match"),
            Goal::Exactly(count) => format!("expected exactly {count} matching {selector}"),
            Goal::None => format!("expected no matching {selector}"),
        }
    }
}
