//! What is said beside a verdict: that a check has passed, but perhaps not for the reason meant.

use std::collections::hash_map::{Entry, HashMap};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use indexmap::IndexSet;

use super::context::Context;
use super::judge::Judge;
use crate::api::{ApiError, Object, Request, Selector};
use crate::format::pattern::Goal;
use crate::format::requirements::NAMESPACE_PREFIX;
use crate::history::{Record, selecting};
use crate::support::error::{Position, suggest};
use crate::support::secrets::scrub;
use crate::support::sync::locked;
use crate::support::timeouts::scaled;

/// The most remarks that one line of a file gets, and the most of its checks that are reviewed. The
/// items of an `each` tend to repeat the same mistake.
const PER_LINE: usize = 4;
const LONGEST: usize = 400;
const PATIENCE: Duration = Duration::from_secs(20);

#[derive(Default)]
pub(crate) struct Remarks {
    lines: Mutex<indexmap::IndexMap<String, IndexSet<String>>>,
    /// The checks to review when the case has passed, by their file and line.
    checks: Mutex<indexmap::IndexMap<String, Vec<Check>>>,
}

type Check = (Arc<Judge>, Arc<Record>);

impl Remarks {
    pub fn add(&self, at: &Position, remarks: impl IntoIterator<Item = String>) {
        for remark in remarks {
            let here = std::env::current_dir().unwrap_or_default();
            let file = at.file.strip_prefix(here).unwrap_or(&at.file).display();
            let mut lines = locked(&self.lines);
            let known = lines.entry(format!("{file}:{}", at.line)).or_default();
            known.extend((known.len() < PER_LINE).then_some(remark));
        }
    }

    pub(super) fn review_later(&self, judge: &Arc<Judge>, record: &Arc<Record>) {
        if judge.needs_review() {
            let mut checks = locked(&self.checks);
            let known = checks.entry(judge.pattern.at.to_string()).or_default();
            known.extend((known.len() < PER_LINE).then(|| (judge.clone(), record.clone())));
        }
    }

    pub fn lines(&self) -> Vec<String> {
        let lines = locked(&self.lines);
        let all = lines.iter().flat_map(|(at, all)| all.iter().map(move |remark| (at, remark)));
        all.map(|(at, remark)| format!("{at}: {:.LONGEST$}", scrub(remark))).collect()
    }
}

/// Compares the checks of a case that has passed with the objects that really existed, to find
/// likely typos.
pub(super) async fn review(context: &Context) {
    let checks = std::mem::take(&mut *locked(&context.remarks.checks));
    let mut revisions = HashMap::new();
    for (judge, record) in checks.into_values().flatten() {
        let reviewing = async {
            let revisions = match revisions.entry(Arc::as_ptr(&record).addr()) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => new.insert(all_revisions(context, &judge, &record).await?),
            };
            let selector = &judge.pattern.selector;
            let mut remarks = judge.review(revisions);
            if judge.goal == Goal::None && !revisions.iter().any(|it| selector.selects(it)) {
                remarks.splice(..0, wrong_namespace(context, selector, &record).await?);
            }
            Ok::<_, ApiError>(remarks)
        };
        let remarks = match tokio::time::timeout(scaled(PATIENCE), reviewing)
            .await
            .unwrap_or_else(|it| Err(ApiError::unreachable(it)))
        {
            Ok(remarks) => remarks,
            // A case may end by removing its kind.
            Err(error) if error.code() == Some(404) => judge.review(&record.objects()),
            Err(error) => vec![format!("this check was not searched for typos: {error}")],
        };
        context.remarks.add(&judge.pattern.at, remarks);
    }
}

/// Returns every recorded revision and what is stored now. The latter covers objects that never
/// changed.
async fn all_revisions(
    context: &Context,
    judge: &Judge,
    record: &Record,
) -> Result<Vec<Arc<Object>>, ApiError> {
    let selector = &judge.pattern.selector;
    // On another's cluster, a list across all namespaces may be very long.
    let is_unbounded = !context.environment.is_own_cluster() && selector.source.namespace.is_none();
    let stored = record.stored(Some(selector).filter(|_| is_unbounded)).await?;
    Ok([record.objects(), stored].concat())
}

/// For a check that never selected anything, says why its namespace may be the cause.
async fn wrong_namespace(
    context: &Context,
    selector: &Selector,
    record: &Record,
) -> Result<Option<String>, ApiError> {
    let (api, resource) = (&context.environment.api, record.resource());
    let Some(namespace) = selector.source.namespace.as_ref().filter(|_| resource.namespaced) else {
        return Ok(None);
    };
    if let Some(remark) = missing_namespace(context, namespace).await? {
        return Ok(Some(remark));
    }
    if record.is_polled() || (selector.name.is_none() && selector.labels.is_empty()) {
        return Ok(None);
    }
    let list = |request| api.list(resource, selecting(request, Some(selector)));
    let mut found = None;
    if *namespace != context.namespace {
        found =
            list(Request::get(resource.path(Some(&context.namespace), None))).await?.objects.pop();
    }
    if found.is_none() && context.environment.is_own_cluster() {
        // This reads from the server's cache, since it looks through every namespace.
        let everywhere = Request::get(resource.path(None, None)).with("resourceVersion", 0);
        // Other rows have objects of the same names.
        let is_elsewhere = |it: &Object| {
            it.namespace().is_some_and(|it| it != namespace && !it.starts_with(NAMESPACE_PREFIX))
        };
        found = list(everywhere).await?.objects.into_iter().find(is_elsewhere);
    }
    Ok(found.map(|object| {
        format!("this looks only in the namespace {namespace}, and there is a {object}")
    }))
}

/// Says that a namespace does not exist, unless the case has made it.
pub(super) async fn missing_namespace(
    context: &Context,
    name: &str,
) -> Result<Option<String>, ApiError> {
    let api = &context.environment.api;
    if name == context.namespace || context.created_objects.has_created("Namespace", name) {
        return Ok(None);
    }
    let namespaces = api.resource("v1", "Namespace").await?;
    if !matches!(api.get(&namespaces, None, name).await, Ok(None)) {
        return Ok(None);
    }
    let listed = api.list(&namespaces, Request::get(namespaces.path(None, None))).await;
    let listed = listed.map(|it| it.objects).unwrap_or_default();
    let hint = suggest(name, listed.iter().map(Object::name));
    Ok(Some(format!("there is no namespace `{name}`{hint}")))
}
