//! Says why a goal is not met, path by path.

use serde_json::Value;

use super::freshness::Freshness;
use super::{Judge, Selection};
use crate::api::Object;
use crate::expr::{Expression, Scope};
use crate::format::pattern::Goal;
use crate::matching::Difference;
use crate::report::Mismatch;
use crate::support::secrets::{HIDDEN, holds_values, mentions_last_applied};

/// How many objects, and how many paths of each, a failure shows.
const SHOWN: (usize, usize) = (3, 5);
/// How many objects it names without their paths.
const NAMED: usize = 50;

impl Selection {
    /// Explains why the goal is not met. The text completes the sentence that [`Judge::expectation`]
    /// begins, and the mismatches give the details.
    pub fn explain(&self) -> (String, Vec<Mismatch>) {
        let (judge, scope) = (&self.judge, self.scope());
        let (matched, total) = (self.matched(), self.objects.len());
        let (found, selector) = (matched.len(), &judge.pattern.selector);
        let summary = match (judge.goal, self.unknown.values().next()) {
            (Goal::None, _) if total == 0 => "there is none, and `where` is true".to_owned(),
            (Goal::Always, _) if total == 0 => "there is none, and `where` is false".to_owned(),
            _ if total == 0 => format!("there is no {selector}"),
            (Goal::None, _) if found > 0 => {
                return (
                    format!("{} matches", names(&matched)),
                    judge.evidence(&matched[0], &scope),
                );
            }
            (Goal::Exactly(count), _) if found > count => {
                return (format!("{found} match: {}", names(&matched)), Vec::new());
            }
            (Goal::All | Goal::Always, _) if found + self.unknown.len() < total => {
                format!("{} of {total} differ", total - found - self.unknown.len())
            }
            (_, Some(cause)) => cause.clone(),
            (Goal::Some, _) if total == 1 => "it differs".to_owned(),
            (Goal::Some, _) if found == 0 => format!("all {total} differ"),
            _ => format!("{found} of {total} match"),
        };
        let missed = self
            .objects
            .iter()
            .filter(|(key, _)| !self.matched.contains(key) && !self.unknown.contains_key(key));
        let mut missed: Vec<_> = missed.map(|(_, object)| object).collect();
        missed.sort_by_cached_key(|object| judge.differences(&object.0).len());
        let summary = match missed.get(SHOWN.0..).filter(|rest| !rest.is_empty()) {
            Some(rest) => format!("{summary}; besides those below, these differ: {}", names(rest)),
            None => summary,
        };
        let shown = missed.into_iter().take(SHOWN.0).flat_map(|it| judge.mismatches(it, &scope));
        (summary, shown.collect())
    }

    /// Why one object, which need not be selected any more, does not match.
    pub fn mismatches(&self, object: &Object) -> Vec<Mismatch> {
        self.judge.mismatches(object, &self.scope())
    }

    fn scope(&self) -> Scope {
        let mut scope = self.judge.pattern.scope.clone();
        if self.judge.pattern.tests_objects() {
            scope.set_list("objects", self.objects().map(|object| &object.0));
        }
        scope
    }
}

impl Judge {
    fn mismatches(&self, object: &Object, scope: &Scope) -> Vec<Mismatch> {
        let found = self.differences(&object.0);
        if !found.is_empty() {
            return mismatches(object, found);
        }
        let scope = scope.with("object", &object.0);
        let why = match (self.pattern.test.as_ref(), self.freshness(object)) {
            (Some(test), _) if test.test(&scope) == Ok(false) => untrue(object, test, &scope),
            (_, Freshness::Stale(why)) if !self.has_deleted(object) => why,
            _ if self.has_deleted(object) => mismatch(
                object,
                "metadata.deletionTimestamp",
                "absent".into(),
                "the case has deleted it".into(),
            ),
            _ => return Vec::new(),
        };
        vec![why]
    }

    /// Returns the details of an object that matches although none should.
    fn evidence(&self, object: &Object, scope: &Scope) -> Vec<Mismatch> {
        let body = self.pattern.has_body().then(|| {
            mismatch(object, "(pattern)", "no match".into(), show(object, "", &self.pattern.body))
        });
        let test = self.pattern.test.as_ref().map(|test| {
            let sides = test
                .comparison(&scope.with("object", &object.0), true)
                .filter(|_| !object.is_secret());
            mismatch(object, test.source(), "false".into(), sides.unwrap_or_else(|| "true".into()))
        });
        let metadata = &object.0["metadata"];
        let is_held =
            metadata["deletionTimestamp"].is_string() && object.finalizers().next().is_some();
        let held = is_held.then(|| {
            mismatch(
                object,
                "metadata.finalizers",
                "absent".into(),
                metadata["finalizers"].to_string(),
            )
        });
        [body, test, held].into_iter().flatten().collect()
    }
}

/// Formats the value at `path` for a failure message. A Secret's values are hidden.
fn show(object: &Object, path: &str, value: &Value) -> String {
    let text = value.to_string();
    let holds_data = holds_values(path) || (path.is_empty() && value.get("data").is_some());
    match value {
        Value::Null => "absent".to_owned(),
        _ if object.is_secret() && (holds_data || mentions_last_applied(&text)) => {
            HIDDEN.to_owned()
        }
        _ => text,
    }
}

pub(super) fn mismatch(object: &Object, path: &str, expected: String, actual: String) -> Mismatch {
    Mismatch { object: object.to_string(), path: path.to_owned(), expected, actual }
}

/// Describes the first few paths at which an object differs.
pub(crate) fn mismatches(object: &Object, differences: Vec<Difference>) -> Vec<Mismatch> {
    let describe = |Difference { path, expected, actual }| {
        mismatch(object, &path, show(object, &path, &expected), show(object, &path, &actual))
    };
    differences.into_iter().take(SHOWN.1).map(describe).collect()
}

/// Describes a test that is false, with the values that make it so.
pub(crate) fn untrue(object: &Object, test: &Expression, scope: &Scope) -> Mismatch {
    let sides = test.comparison(scope, false).filter(|_| !object.is_secret());
    let actual = sides.map_or_else(|| "false".to_owned(), |sides| format!("false: {sides}"));
    let mismatch = mismatch(object, test.source().trim(), "true".into(), actual);
    match test.uses("objects") && !test.uses("object") {
        true => Mismatch { object: format!("the selected {} objects", object.kind()), ..mismatch },
        false => mismatch,
    }
}

pub(crate) fn names(objects: &[impl ToString]) -> String {
    let shown: Vec<String> = objects.iter().take(NAMED).map(ToString::to_string).collect();
    match objects.len() - shown.len() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}
