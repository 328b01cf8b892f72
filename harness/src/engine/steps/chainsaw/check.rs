//! `assert` waits until an object matches a tree, and `error` until none does.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::{Instant, sleep_until};

use super::Acting;
use super::evaluate::evaluate;
use crate::api::{Collection, Object, Request, Resource, Selector};
use crate::engine::context::Context;
use crate::engine::fault::{Blame, Fault};
use crate::engine::steps::foreign::SHOWN;
use crate::expr::chainsaw::{Assertion, Comparison, Difference, merge};
use crate::format::chainsaw::{Document, Needs};
use crate::history::{Advance, View, selecting};
use crate::report::Mismatch;
use crate::support::backoff::Backoff;
use crate::support::secrets::{self, HIDDEN, mentions_last_applied};

/// The objects are read again this often, since a new schema changes them with no event.
const REREAD: Duration = Duration::from_secs(1);
/// The longest pause between two looks at what no watch shows.
const POLL: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Goal {
    Match,
    NoMatch,
}

/// Why a look did not pass.
enum Miss {
    Unmet(Fault),
    /// An expression has failed, which ends the wait in Chainsaw.
    Broken(Fault),
}

struct Check<'a> {
    acting: &'a Acting<'a>,
    goal: Goal,
    document: Document,
    assertion: Assertion,
    /// It is `None` if the tree is about no object, and only about bindings and functions.
    target: Option<(Arc<Resource>, Selector)>,
}

/// Starts the watches of a test on a cluster of our own. They are shared there and cost nothing, and
/// its timeline then has every revision. Elsewhere a check starts one only if it has to wait.
pub(super) async fn watch_from_start(
    context: &Context,
    needs: &Needs,
    namespace: &str,
) -> Result<(), Fault> {
    let environment = &context.environment;
    for (source, at) in needs.asserted.iter().filter(|_| environment.is_own_cluster()) {
        // The check reports what is wrong with its kind, if the test comes that far.
        let found = environment.api.resource(&source.api_version, &source.kind).await;
        let Some(resource) = found.ok().filter(|it| it.allows("list")) else { continue };
        let namespace = source.namespace.as_deref().unwrap_or(namespace);
        let namespace = resource.namespaced.then(|| namespace.to_owned());
        context.late_record(&Collection { namespace, ..source.clone() }, at).await?;
    }
    Ok(())
}

impl Acting<'_> {
    pub(super) async fn check(&self, goal: Goal, mut document: Document) -> Result<(), Fault> {
        let mut target = None;
        if document.value["kind"].as_str().is_some_and(|kind| !kind.is_empty()) {
            let identity = self.filled(identity(&document.value)).await?;
            merge(&mut document.value, identity);
            target = Some(self.place(&mut document, Instant::now()).await?);
        }
        let assertion = self.compile(&document.value)?;
        Check { acting: self, goal, document, assertion, target }.settle().await
    }

    /// Reads from storage the objects that a selector selects.
    pub(super) async fn read(
        &self,
        resource: &Resource,
        selector: &Selector,
    ) -> Result<Vec<Arc<Object>>, Fault> {
        let (api, namespace) =
            (&self.context.environment.api, selector.source.namespace.as_deref());
        if let Some(name) = &selector.name {
            return Ok(Vec::from_iter(api.get(resource, namespace, name).await?.map(Arc::new)));
        }
        let list = selecting(Request::get(resource.path(namespace, None)), Some(selector));
        match api.list(resource, list).await {
            Ok(listing) => Ok(listing.objects.into_iter().map(Arc::new).collect()),
            Err(error) if error.code() == Some(404) => Ok(Vec::new()),
            Err(error) if error.code() == Some(400) => {
                Err(Fault::failed(format_args!("cannot list {selector}: {error}")))
            }
            Err(error) => Err(error.into()),
        }
    }
}

/// Returns the parts of a tree that say which objects it is about. Only these are filled in advance.
fn identity(tree: &Value) -> Value {
    let texts = |map: &Value, keys: Option<[&str; 2]>| -> Value {
        let fields = map.as_object().into_iter().flatten().filter(|(key, value)| {
            value.is_string() && keys.is_none_or(|keys| keys.contains(&key.as_str()))
        });
        fields.map(|(key, value)| (key.clone(), value.clone())).collect()
    };
    let (mut identity, metadata) = (texts(tree, Some(["apiVersion", "kind"])), &tree["metadata"]);
    if metadata.is_object() {
        identity["metadata"] = texts(metadata, Some(["name", "namespace"]));
    }
    if metadata["labels"].is_object() {
        merge(&mut identity, json!({"metadata": {"labels": texts(&metadata["labels"], None)}}));
    }
    identity
}

impl Check<'_> {
    async fn settle(&self) -> Result<(), Fault> {
        let (acting, pace) = (self.acting, &self.acting.running.pace);
        let due = pace.skip_pause();
        match self.goal {
            Goal::Match if self.target.is_none() && !self.assertion.is_volatile() => {}
            Goal::Match => pace.settle().await,
            Goal::NoMatch => pace.catch_up().await,
        }
        let (deadline, mut backoff) = (acting.deadline(), Backoff::up_to(POLL));
        let is_volatile = self.assertion.is_volatile();
        // The first look is a plain read, which is all that most checks need.
        let mut view: Option<View> = None;
        for is_first in std::iter::once(true).chain(std::iter::repeat(false)) {
            let began = Instant::now();
            let objects = match &self.target {
                Some((resource, selector)) => {
                    view = if is_first { None } else { self.view(resource, selector).await? };
                    match &view {
                        Some(view) => view.objects(),
                        None => acting.read(resource, selector).await?,
                    }
                }
                None => Vec::new(),
            };
            let limit = match self.look(objects).await? {
                None if is_first => {
                    if !self.is_about_own_write() {
                        pace.note_effect(false);
                    }
                    return Ok(());
                }
                None => break,
                Some(Miss::Broken(fault)) if began >= due => return Err(fault),
                Some(Miss::Unmet(fault) | Miss::Broken(fault))
                    if self.target.is_none() && !is_volatile =>
                {
                    return Err(fault);
                }
                Some(Miss::Unmet(fault)) if began >= deadline => {
                    return Err(acting.timed_out(fault));
                }
                Some(Miss::Broken(_)) => due,
                Some(Miss::Unmet(_)) => deadline.min(began + REREAD),
            };
            match &mut view {
                _ if is_first => {}
                Some(view) if !is_volatile => {
                    if self.follow(view, limit).await? {
                        break;
                    }
                }
                _ => backoff.pause().await,
            }
        }
        pace.note_effect(true);
        Ok(())
    }

    /// Whether it is about an object that the test has created, and cannot be about its status.
    fn is_about_own_write(&self) -> bool {
        let mut keys = self.document.value.as_object().into_iter().flat_map(|it| it.keys());
        self.target.as_ref().is_some_and(|(resource, Selector { source, name, .. })| {
            let path = resource.path(source.namespace.as_deref(), name.as_deref());
            self.acting.context.created_objects.has_created_at(&path)
        }) && !keys.any(|key| key.contains("status"))
    }

    /// Lists the objects through their watch. Returns `None` if their kind cannot be watched.
    async fn view(&self, resource: &Resource, selector: &Selector) -> Result<Option<View>, Fault> {
        if !resource.allows("list") {
            return Ok(None);
        }
        let record = self.acting.context.late_record(&selector.source, &self.document.at).await?;
        let Some(record) = record else { return Ok(None) };
        match View::now(&record, selector).await {
            Err(error) if error.code() == Some(404) => Ok(None),
            view => Ok(Some(view?)),
        }
    }

    /// Judges the changes that the watch delivers until `limit`. Tells whether the check has passed.
    async fn follow(&self, view: &mut View, limit: Instant) -> Result<bool, Fault> {
        loop {
            while let Some(advance) = view.advance() {
                match (advance, self.goal) {
                    // An `error` passes only on a fresh list, and not on a moment between two changes.
                    (Advance::Gap, _) | (_, Goal::NoMatch) => return Ok(false),
                    (Advance::Put(object), Goal::Match) => {
                        if self.look(vec![object]).await?.is_none() {
                            return Ok(true);
                        }
                    }
                    (Advance::Left(_), Goal::Match) => {}
                }
            }
            tokio::select! {
                () = view.arrival() => {}
                () = sleep_until(limit) => return Ok(false),
            }
        }
    }

    /// Judges these objects once. Returns `None` if the check passes.
    async fn look(&self, objects: Vec<Arc<Object>>) -> Result<Option<Miss>, Fault> {
        let (acting, nothing) = (self.acting, [Arc::new(Object(Value::Null))]);
        let candidates = if self.target.is_some() { &*objects } else { &nothing };
        let mut nearest: Option<(&Object, Comparison)> = None;
        for object in candidates {
            secrets::learn(&object.0);
            let compare = evaluate(acting.context, &acting.bindings, |it| {
                self.assertion.compare(&object.0, it)
            });
            let found = match compare.await {
                Err(fault) if fault.blame == Blame::System => return Ok(Some(Miss::Broken(fault))),
                found => found?,
            };
            let count = found.differences.len();
            if nearest.as_ref().is_none_or(|(_, other)| count < other.differences.len()) {
                nearest = Some((object, found));
            }
            if count == 0 {
                break;
            }
        }
        let subject =
            self.target.as_ref().map_or_else(|| "value".to_owned(), |(_, it)| it.to_string());
        let is_match = nearest.as_ref().is_some_and(|(_, found)| found.differences.is_empty());
        let fault = match (self.goal, is_match, nearest) {
            (Goal::Match, true, nearest) | (Goal::NoMatch, false, nearest) => {
                let found = nearest.map(|(_, found)| found);
                acting.review_check(self.goal, &self.document, &self.assertion, found);
                return Ok(None);
            }
            (Goal::NoMatch, true, Some((object, _))) if self.target.is_some() => {
                Fault::failed(format_args!("expected no matching {subject}, but {object} matches"))
            }
            (Goal::NoMatch, ..) => Fault::failed("expected this tree not to hold, but it does"),
            (Goal::Match, _, None) => {
                Fault::failed(format_args!("expected a matching {subject}, but there is none"))
            }
            (Goal::Match, _, Some((object, found))) => {
                let summary = match candidates.len() {
                    1 => "it differs".to_owned(),
                    count => format!("all {count} differ"),
                };
                Fault::failed(format_args!("expected a matching {subject}, but {summary}"))
                    .with(mismatches(object, found))
            }
        };
        Ok(Some(Miss::Unmet(match &self.target {
            Some((_, selector)) => fault.awaiting_objects(selector, objects),
            None => fault,
        })))
    }
}

/// Words the differences that were `found` in an object, or in no object if it is null.
pub(super) fn mismatches(object: &Object, found: Comparison) -> Vec<Mismatch> {
    let shown = found.differences.into_iter().take(SHOWN).map(|difference| {
        let Difference { path, expected, actual } = difference;
        // An expression may give any part of a Secret, in any form.
        let show =
            |text: String| match path.starts_with("metadata.") && !mentions_last_applied(&text) {
                false if object.is_secret() => HIDDEN.to_owned(),
                _ => text,
            };
        Mismatch {
            object: if object.0.is_null() { "check".to_owned() } else { object.to_string() },
            expected: show(expected),
            actual: actual.map_or_else(|| "absent".to_owned(), |actual| show(actual.to_string())),
            path,
        }
    });
    shown.collect()
}
