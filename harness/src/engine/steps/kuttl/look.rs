//! Checks once all that a KUTTL step asserts.

use std::sync::Arc;

use serde_json::Value;
use tokio::time::Instant;

use super::Running;
use crate::api::Object;
use crate::engine::fault::{Blame, Fault};
use crate::engine::steps::foreign::SHOWN;
use crate::expr::{Expression, Scope};
use crate::format::kuttl::Assertion;
use crate::format::pattern::Pattern;
use crate::history::View;
use crate::matching::literal_differences;
use crate::report::Mismatch;
use crate::support::secrets::{HIDDEN, holds_values, mentions_last_applied};

impl Running<'_> {
    /// Fails with the first thing that does not hold, in KUTTL's order. Adds what it lists to `views`.
    pub(super) async fn look(
        &self,
        assertion: &Assertion,
        deadline: Instant,
        views: &mut Vec<View>,
    ) -> Result<(), Fault> {
        let mut faults = Vec::new();
        let mut note = |verb, at, result: Result<(), Fault>| {
            faults.extend(result.err().map(|fault| fault.at_origin(&self.origin(verb, at))));
        };
        for pattern in &assertion.asserts {
            let objects = self.objects(pattern, views).await;
            let judged = objects.and_then(|found| {
                let awaited = || pattern.placed(self.scope).selector;
                present(pattern, &found).map_err(|fault| fault.awaiting_objects(&awaited(), found))
            });
            note("assert", &pattern.at, judged);
        }
        for command in &assertion.commands {
            if let Err(fault) = self.asserted(command, deadline).await {
                note("assert", &command.at, Err(fault));
                break;
            }
        }
        note("assert", &assertion.at, self.expressions(assertion, views).await);
        for pattern in &assertion.errors {
            let objects = self.objects(pattern, views).await;
            note("errors", &pattern.at, objects.and_then(|it| absent(pattern, &it)));
        }
        faults.into_iter().min_by_key(|fault| fault.blame == Blame::Nobody).map_or(Ok(()), Err)
    }

    async fn objects(
        &self,
        pattern: &Pattern,
        views: &mut Vec<View>,
    ) -> Result<Vec<Arc<Object>>, Fault> {
        let view = self.view(pattern).await?;
        let objects: Vec<_> = view.iter().flat_map(View::objects).collect();
        objects.iter().for_each(|object| crate::support::secrets::learn(&object.0));
        views.extend(view);
        Ok(objects)
    }

    async fn expressions(&self, assertion: &Assertion, views: &mut Vec<View>) -> Result<(), Fault> {
        let (mut scope, mut shows_values) = (Scope::default(), true);
        for (name, pattern) in &assertion.references {
            let object = self.objects(pattern, views).await?.pop().ok_or_else(|| {
                Fault::failed(format_args!("there is no {}, for `{name}`", pattern.selector))
            })?;
            shows_values &= !object.is_secret();
            scope.set(name, &object.0);
        }
        let untrue = |test: &Expression| {
            let actual = match test.test(&scope) {
                Ok(true) => return None,
                Ok(false) => test.comparison(&scope, false).map(|sides| format!("false: {sides}")),
                Err(cause) => Some(cause),
            };
            Some(Mismatch {
                object: "celExpr".to_owned(),
                path: test.source().trim().to_owned(),
                expected: "true".to_owned(),
                actual: actual.filter(|_| shows_values).unwrap_or_else(|| "not true".to_owned()),
            })
        };
        let all: Vec<_> = assertion.all.iter().filter_map(untrue).collect();
        let any: Vec<_> = assertion.any.iter().filter_map(untrue).collect();
        if !all.is_empty() {
            return Err(Fault::failed("expected all of `assertAll` to be true").with(all));
        }
        if !any.is_empty() && any.len() == assertion.any.len() {
            return Err(Fault::failed("expected one of `assertAny` to be true").with(any));
        }
        Ok(())
    }
}

fn present(pattern: &Pattern, objects: &[Arc<Object>]) -> Result<(), Fault> {
    let nearest = objects.iter().map(|object| mismatches(pattern, object)).min_by_key(Vec::len);
    let (summary, mut differences) = match (nearest, objects.len()) {
        (Some(differences), _) if differences.is_empty() => return Ok(()),
        (Some(differences), 1) => ("it differs".to_owned(), differences),
        (Some(differences), count) => (format!("all {count} differ"), differences),
        (None, _) => ("there is none".to_owned(), Vec::new()),
    };
    differences.truncate(SHOWN);
    let selector = &pattern.selector;
    Err(Fault::failed(format_args!("expected a matching {selector}, but {summary}"))
        .with(differences))
}

fn absent(pattern: &Pattern, objects: &[Arc<Object>]) -> Result<(), Fault> {
    match objects.iter().find(|object| mismatches(pattern, object).is_empty()) {
        None => Ok(()),
        Some(object) => Err(Fault::failed(format_args!(
            "expected no matching {}, but {object} matches",
            pattern.selector
        ))),
    }
}

fn mismatches(pattern: &Pattern, object: &Object) -> Vec<Mismatch> {
    let show = |path: &str, value: &Value| match value.to_string() {
        text if object.is_secret() && (holds_values(path) || mentions_last_applied(&text)) => {
            HIDDEN.into()
        }
        text => text,
    };
    let differences = literal_differences("", &pattern.body, Some(&object.0));
    let mismatches = differences.into_iter().map(|(path, expected, actual)| Mismatch {
        object: object.to_string(),
        expected: show(&path, expected),
        actual: actual.map_or_else(|| "absent".to_owned(), |actual| show(&path, actual)),
        path,
    });
    mismatches.collect()
}
