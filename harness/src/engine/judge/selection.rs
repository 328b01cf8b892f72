//! The selected objects and whether each matches a check, each is to a check, kept up to date one
//! change at a time. The cost of a change does not grow with their number, unless the test compares
//! them in pairs.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::Judge;
use super::freshness::Freshness;
use crate::api::Object;
use crate::expr::Incremental;
use crate::format::pattern::Goal;
use crate::report::Mismatch;

/// Namespace and name.
pub(super) type Key = (String, String);

pub(crate) struct Selection {
    pub judge: Arc<Judge>,
    pub(super) objects: BTreeMap<Key, Arc<Object>>,
    /// This is set if the test uses `objects`.
    incremental: Option<Incremental<Key>>,
    /// Whether `incremental` has had changes since it was last refreshed.
    has_changed: bool,
    unjudged: BTreeSet<Key>,
    /// The objects that match, and whose status is either current or not relied on.
    pub(super) matched: BTreeSet<Key>,
    /// The objects that would match if their status were not stale.
    matched_stale: BTreeSet<Key>,
    /// The objects whose stale status the check relies on, each with the reason.
    pub(super) stale: BTreeMap<Key, Mismatch>,
    /// The objects on which the CEL test gave an error, each with the error.
    pub(super) unknown: BTreeMap<Key, String>,
    /// The objects that have been judged since [`Self::take_judged`] was last called.
    judged: BTreeSet<Key>,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Reading {
    Met,
    Unmet,
    /// It would be met, if a stale status counted.
    Stale,
    /// CEL gave an error, and the answer depends on it.
    Unknown(String),
}

fn key(object: &Object) -> Key {
    (object.namespace().unwrap_or_default().to_owned(), object.name().to_owned())
}

impl Selection {
    pub fn new(judge: &Arc<Judge>) -> Self {
        let pattern = &judge.pattern;
        let test = pattern.test.as_ref().filter(|_| pattern.tests_objects());
        Self {
            judge: judge.clone(),
            objects: BTreeMap::new(),
            incremental: test.map(|test| Incremental::new(test, &pattern.scope)),
            has_changed: false,
            unjudged: BTreeSet::new(),
            matched: BTreeSet::new(),
            matched_stale: BTreeSet::new(),
            stale: BTreeMap::new(),
            unknown: BTreeMap::new(),
            judged: BTreeSet::new(),
        }
    }

    /// Adds or updates an object. Call [`Self::judge_next`] until it returns false before reading
    /// the result.
    pub fn put(&mut self, object: &Arc<Object>) {
        self.remove(object);
        if !self.judge.sees(object) {
            return;
        }
        let key = key(object);
        if let Some(incremental) = &mut self.incremental {
            incremental.put(key.clone(), &object.0);
        }
        if let Freshness::Stale(why) = self.judge.freshness(object) {
            self.stale.insert(key.clone(), why);
        }
        self.unjudged.insert(key.clone());
        self.objects.insert(key, object.clone());
    }

    /// Removes an object that is no longer selected. Call [`Self::judge_next`] until it returns
    /// false before reading the result.
    pub fn remove(&mut self, object: &Object) {
        let key = key(object);
        self.forget_result(&key);
        self.objects.remove(&key);
        self.stale.remove(&key);
        self.unjudged.remove(&key);
        self.judged.remove(&key);
        if let Some(incremental) = &mut self.incremental {
            incremental.remove(&key);
            self.has_changed = true;
        }
    }

    fn forget_result(&mut self, key: &Key) {
        self.matched.remove(key);
        self.matched_stale.remove(key);
        self.unknown.remove(key);
    }

    /// Judges one object whose result may have changed, and returns false if none is left. The work
    /// comes in such small pieces so that the caller can react to a signal between them.
    pub fn judge_next(&mut self) -> bool {
        if std::mem::take(&mut self.has_changed)
            && self.incremental.as_mut().is_some_and(Incremental::refresh)
        {
            self.unjudged = self.objects.keys().cloned().collect();
        }
        let Some(key) = self.unjudged.pop_first() else { return false };
        self.forget_result(&key);
        match self.fit(&key) {
            Ok(true) if self.stale.contains_key(&key) => _ = self.matched_stale.insert(key.clone()),
            Ok(true) => _ = self.matched.insert(key.clone()),
            Ok(false) => {}
            Err(cause) => {
                self.unknown.insert(key.clone(), format!("on {}, {cause}", self.objects[&key]));
            }
        }
        self.judged.insert(key);
        true
    }

    fn fit(&self, key: &Key) -> Result<bool, String> {
        let (judge, object) = (&self.judge, &self.objects[key]);
        if judge.has_deleted(object) || !judge.differences(&object.0).is_empty() {
            return Ok(false);
        }
        match (&self.incremental, &judge.pattern.test) {
            (Some(incremental), _) => incremental.test(key),
            (None, Some(test)) => test.test(&judge.pattern.scope.with("object", &object.0)),
            (None, None) => Ok(true),
        }
    }

    pub fn read(&self) -> Reading {
        let (total, fitting) = (self.objects.len(), self.matched.len() + self.matched_stale.len());
        if total == 0 {
            return if self.is_met_by_nothing() { Reading::Met } else { Reading::Unmet };
        }
        // A test over `objects` is stale if any one of the objects is.
        let is_stale = self.incremental.is_some() && !self.stale.is_empty();
        let current = if is_stale { 0 } else { self.matched.len() };
        match (self.judge.goal, self.unknown.values().next()) {
            (Goal::Some, _) if current > 0 => Reading::Met,
            (Goal::None, _) if fitting > 0 => Reading::Unmet,
            (Goal::Exactly(count), _) if fitting > count => Reading::Unmet,
            (Goal::All | Goal::Always, _) if fitting + self.unknown.len() < total => Reading::Unmet,
            (_, Some(cause)) => Reading::Unknown(cause.clone()),
            (Goal::Some, _) if fitting == 0 => Reading::Unmet,
            (Goal::Exactly(count), _) if fitting < count => Reading::Unmet,
            _ if current < fitting => Reading::Stale,
            _ => Reading::Met,
        }
    }

    fn is_met_by_nothing(&self) -> bool {
        let pattern = &self.judge.pattern;
        match self.judge.goal {
            Goal::Some => self.judge.matches_nothing(),
            Goal::None => !self.judge.matches_nothing(),
            Goal::Always => {
                pattern.test.as_ref().and_then(|it| it.on_nothing(&pattern.scope)) != Some(false)
            }
            Goal::All | Goal::Exactly(_) => false,
        }
    }

    pub fn objects(&self) -> impl Iterator<Item = &Arc<Object>> {
        self.objects.values()
    }

    pub fn matched(&self) -> Vec<Arc<Object>> {
        self.matched.iter().map(|key| self.objects[key].clone()).collect()
    }

    /// Each object that has been judged since the last call, and whether it matched.
    pub fn take_judged(&mut self) -> Vec<(Arc<Object>, Result<bool, String>)> {
        let fit =
            |key: &Key| self.unknown.get(key).cloned().map_or(Ok(self.matched.contains(key)), Err);
        std::mem::take(&mut self.judged)
            .iter()
            .map(|key| (self.objects[key].clone(), fit(key)))
            .collect()
    }
}
