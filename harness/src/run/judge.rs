//! A pattern and the objects that it selects at one revision: whether a goal is met. No I/O.

use std::collections::HashSet;
use std::sync::Arc;

use serde_json::Value;

use crate::api::Object;
use crate::error::InputError;
use crate::matching::{Schemas, Shape, differences};
use crate::report::Mismatch;
use crate::secrets::HIDDEN;
use crate::suite::expression::{Expression, Scope};
use crate::suite::pattern::Pattern;
use crate::suite::step::Goal;

/// How many objects, and how many paths of each, a failure shows.
const SHOWN: (usize, usize) = (3, 5);

pub(crate) struct Judge {
    pub pattern: Pattern,
    schemas: Option<Arc<Schemas>>,
}

/// What one object is to a pattern.
pub(crate) enum Fit {
    Matches,
    Differs(Vec<Mismatch>),
    /// CEL gave an error.
    Unknown(String),
}

pub(crate) enum Reading {
    /// With the objects that match.
    Met(Vec<Arc<Object>>),
    Unmet(String, Vec<Mismatch>),
    /// CEL gave an error, and the answer depends on it.
    Unknown(String),
}

/// Which objects do not count in favour of an expectation.
#[derive(Clone, Copy)]
pub(crate) enum Counting<'a> {
    Everything,
    /// Not one whose status is for an older generation, nor one of these UIDs, which the case has deleted.
    Current(&'a HashSet<String>),
}

impl Judge {
    pub fn new(pattern: Pattern, schemas: Option<Arc<Schemas>>) -> Result<Self, InputError> {
        let judge = Self { pattern, schemas };
        let kind = &judge.pattern.selector.source.kind;
        (judge.shape().check(&judge.pattern.body, ""))
            .map_err(|cause| judge.pattern.at.error(format_args!("in a {kind}, {cause}")))?;
        Ok(judge)
    }

    fn shape(&self) -> Shape<'_> {
        let source = &self.pattern.selector.source;
        self.schemas
            .as_ref()
            .and_then(|schemas| schemas.shape_of(&source.api_version, &source.kind))
            .unwrap_or(Shape::unknown())
    }

    /// Whether an object's fit depends on the others.
    pub fn needs_all(&self) -> bool {
        self.pattern.test.as_ref().is_some_and(|test| test.uses("objects"))
    }

    fn scope(&self, selected: &[Arc<Object>]) -> Scope {
        let mut scope = self.pattern.scope.clone();
        if self.needs_all() {
            scope.set_list("objects", selected.iter().map(|object| &object.0));
        }
        scope
    }

    /// The fit of one object among those that are selected.
    pub fn fit(&self, object: &Object, selected: &[Arc<Object>], counting: Counting) -> Fit {
        match self.fit_in(object, &self.scope(selected), &mut None) {
            Fit::Matches => self
                .discount(object, selected, counting)
                .map_or(Fit::Matches, |why| Fit::Differs(vec![why])),
            other => other,
        }
    }

    /// `common` keeps the result of a test that is the same for every object.
    fn fit_in(
        &self,
        object: &Object,
        scope: &Scope,
        common: &mut Option<Result<bool, String>>,
    ) -> Fit {
        let found = differences(&self.pattern.body, &object.0, self.shape());
        if !found.is_empty() {
            let show = |value: &Value, path: &str| match value {
                Value::Null => "absent".to_owned(),
                _ if object.is_secret() && path != "type" => HIDDEN.to_owned(),
                value => value.to_string(),
            };
            let mismatches = found.iter().map(|it| {
                mismatch(object, &it.path, show(&it.expected, &it.path), show(&it.actual, &it.path))
            });
            return Fit::Differs(mismatches.collect());
        }
        let Some(test) = &self.pattern.test else { return Fit::Matches };
        let (result, scope) = match test.uses("object") {
            true => {
                let scope = scope.with("object", &object.0);
                (test.test(&scope), scope)
            }
            false => (common.get_or_insert_with(|| test.test(scope)).clone(), scope.clone()),
        };
        match result {
            Ok(true) => Fit::Matches,
            Ok(false) => Fit::Differs(vec![untrue(object, test, &scope)]),
            Err(cause) => Fit::Unknown(format!("on {object}, {cause}")),
        }
    }

    /// Why an object that matches does not count.
    fn discount(
        &self,
        object: &Object,
        selected: &[Arc<Object>],
        counting: Counting,
    ) -> Option<Mismatch> {
        let Counting::Current(deleted) = counting else { return None };
        if deleted.contains(object.uid()) {
            return Some(mismatch(
                object,
                "metadata.deletionTimestamp",
                "absent".into(),
                "the case has deleted it".into(),
            ));
        }
        self.stale(object).or_else(|| {
            selected.iter().filter(|_| self.needs_all()).find_map(|other| self.stale(other))
        })
    }

    /// The part of a status that the pattern relies on and that is for an older generation.
    fn stale(&self, object: &Object) -> Option<Mismatch> {
        let test = self.pattern.test.as_ref().map_or("", Expression::source);
        let wanted = self.pattern.body.get("status");
        if wanted.is_none() && !test.contains("status") {
            return None;
        }
        let generation = object.0["metadata"]["generation"].as_i64()?;
        let status = &object.0["status"];
        let conditions = || status["conditions"].as_array().into_iter().flatten();
        let in_test =
            |condition: &Value| condition["type"].as_str().is_some_and(|name| test.contains(name));
        let all_in_test = test.contains("conditions") && !conditions().any(in_test);
        let in_pattern = |condition: &Value| {
            let mut elements =
                wanted.and_then(|status| status["conditions"].as_array()).into_iter().flatten();
            elements
                .any(|element| element["type"].is_null() || element["type"] == condition["type"])
        };
        let relied_on = conditions().filter(|it| all_in_test || in_test(it) || in_pattern(it));
        let named = relied_on.map(|it| {
            (format!("status.conditions[type={}]", it["type"].as_str().unwrap_or_default()), it)
        });
        [("status".to_owned(), status)].into_iter().chain(named).find_map(|(path, part)| {
            let observed =
                part["observedGeneration"].as_i64().filter(|observed| *observed < generation)?;
            let expected = format!("{generation}, the object's generation");
            Some(mismatch(
                object,
                &format!("{path}.observedGeneration"),
                expected,
                format!("{observed}, so the status is stale"),
            ))
        })
    }

    pub fn read(&self, goal: Goal, selected: &[Arc<Object>], counting: Counting) -> Reading {
        let selector = &self.pattern.selector;
        let mut selected = selected.to_vec();
        if let (Counting::Current(deleted), Goal::All | Goal::Exactly(_)) = (counting, goal) {
            selected.retain(|object| !deleted.contains(object.uid()));
        }
        let counting =
            if matches!(goal, Goal::None | Goal::Always) { Counting::Everything } else { counting };
        let (scope, mut common) = (self.scope(&selected), None);
        let (mut matched, mut misses, mut discounted, mut unknown) =
            (Vec::new(), Vec::new(), 0, None);
        for object in &selected {
            match self.fit_in(object, &scope, &mut common) {
                Fit::Matches => match self.discount(object, &selected, counting) {
                    None => matched.push(object.clone()),
                    Some(why) => {
                        discounted += 1;
                        misses.push(vec![why]);
                    }
                },
                Fit::Differs(mismatches) => misses.push(mismatches),
                Fit::Unknown(cause) => unknown = unknown.or(Some(cause)),
            }
        }
        let (found, total) = (matched.len(), selected.len());
        let unmet = match goal {
            Goal::Some if found > 0 => None,
            Goal::None if found > 0 => {
                return Reading::Unmet(
                    format!("{} matches", names(&matched)),
                    self.evidence(&matched[0], &scope),
                );
            }
            Goal::Exactly(count) if found > count => {
                return Reading::Unmet(format!("{found} match: {}", names(&matched)), Vec::new());
            }
            Goal::All | Goal::Always if !misses.is_empty() => {
                Some(format!("{} of {total} differ", misses.len()))
            }
            _ if unknown.is_some() => return Reading::Unknown(unknown.unwrap_or_default()),
            Goal::Some | Goal::All | Goal::Exactly(_) if total == 0 => {
                Some(format!("there is no {selector}"))
            }
            Goal::Some => Some(if total == 1 {
                "it differs".to_owned()
            } else {
                format!("all {total} differ")
            }),
            // One whose status is stale may yet turn out to match, and be one too many.
            Goal::Exactly(count) if found < count || discounted > 0 => {
                Some(format!("{found} of {total} match"))
            }
            _ => None,
        };
        misses.sort_by_key(Vec::len);
        let shown = misses
            .into_iter()
            .take(SHOWN.0)
            .flat_map(|mismatches| mismatches.into_iter().take(SHOWN.1));
        match unmet {
            Some(summary) => Reading::Unmet(summary, shown.collect()),
            None => Reading::Met(matched),
        }
    }

    /// For a test of `objects` alone, its result where there are none.
    pub fn on_nothing(&self) -> Option<Result<bool, String>> {
        let test = self
            .pattern
            .test
            .as_ref()
            .filter(|test| test.uses("objects") && !test.uses("object"))?;
        Some(test.test(&self.scope(&[])))
    }

    /// What an object shows that it should not.
    fn evidence(&self, object: &Object, scope: &Scope) -> Vec<Mismatch> {
        let body = self.pattern.has_body().then(|| match object.is_secret() {
            true => HIDDEN.to_owned(),
            false => self.pattern.body.to_string(),
        });
        let body = body.map(|body| mismatch(object, "(pattern)", "no match".into(), body));
        let test = self.pattern.test.as_ref().map(|test| {
            let sides = test
                .comparison(&scope.with("object", &object.0), true)
                .filter(|_| !object.is_secret());
            mismatch(object, test.source(), "false".into(), sides.unwrap_or_else(|| "true".into()))
        });
        let held = object.0["metadata"]["deletionTimestamp"].is_string()
            && object.finalizers().next().is_some();
        let held = held.then(|| {
            mismatch(
                object,
                "metadata.finalizers",
                "absent".into(),
                object.0["metadata"]["finalizers"].to_string(),
            )
        });
        [body, test, held].into_iter().flatten().collect()
    }
}

fn mismatch(object: &Object, path: &str, expected: String, actual: String) -> Mismatch {
    Mismatch { object: object.to_string(), path: path.to_owned(), expected, actual }
}

/// A test that is false, with the values that make it so.
pub(crate) fn untrue(object: &Object, test: &Expression, scope: &Scope) -> Mismatch {
    let sides = test.comparison(scope, false).filter(|_| !object.is_secret());
    let actual = sides.map_or_else(|| "false".to_owned(), |sides| format!("false: {sides}"));
    let mismatch = mismatch(object, test.source().trim(), "true".into(), actual);
    match test.uses("objects") && !test.uses("object") {
        true => Mismatch { object: format!("the selected {} objects", object.kind()), ..mismatch },
        false => mismatch,
    }
}

fn names(objects: &[Arc<Object>]) -> String {
    let shown: Vec<String> = objects.iter().take(SHOWN.0).map(ToString::to_string).collect();
    match objects.len() - shown.len() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}
