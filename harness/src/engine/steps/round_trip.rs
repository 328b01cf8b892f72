//! Runs `roundTrip`.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Map, Value, json};
use tokio::time::Instant;

use super::denial::refusal;
use super::{one_or_list, write};
use crate::api::{ApiError, CASE_MANAGER, Object, Request, Resource};
use crate::engine::context::{Context, Frame};
use crate::engine::fault::Fault;
use crate::engine::judge::mismatches;
use crate::format::verbs::round_trip::RoundTrip;
use crate::format::verbs::write::Written;
use crate::matching::{Shape, losses};
use crate::support::backoff::Backoff;
use crate::support::error::{InputError, suggest};

pub(super) async fn run(
    context: &Context,
    step: &RoundTrip,
    frame: &mut Frame,
) -> Result<Value, Fault> {
    let mut results = Vec::new();
    for written in &step.create.objects {
        let deadline = Instant::now() + frame.timeout;
        let resource = context.resource(&written.selector.source, &written.at, deadline).await?;
        let others = context.environment.api.other_versions(&resource).await?;
        let others = chosen(others, step, written)?;
        let trip = Trip { context, step, written, resource, deadline };
        let first = trip.begin(frame).await?;
        trip.compare(&written.object, &first, "when it was stored").await?;
        let mut forms = Map::from_iter([(version(&trip.resource).to_owned(), first.0.clone())]);
        for other in &others {
            forms.insert(version(other).to_owned(), trip.through(other, &first).await?.0);
        }
        results.push(forms.into());
    }
    frame.floor = None;
    Ok(one_or_list(results))
}

fn version(resource: &Resource) -> &str {
    resource.api_version.rsplit('/').next().unwrap_or_default()
}

/// Returns those of a kind's other versions that the step asks for. There is at least one.
fn chosen(
    mut others: Vec<Arc<Resource>>,
    step: &RoundTrip,
    written: &Written,
) -> Result<Vec<Arc<Resource>>, InputError> {
    let kind = &written.selector.source.kind;
    if let Some(wanted) = &step.versions {
        let served = || others.iter().map(|it| version(it));
        if let Some(unknown) = wanted.iter().find(|it| !served().any(|served| served == *it)) {
            let hint = suggest(unknown, served());
            return Err(written
                .at
                .error(format_args!("{kind} has no other version `{unknown}`{hint}")));
        }
        others.retain(|other| wanted.iter().any(|it| it == version(other)));
    }
    match others.is_empty() {
        true => Err(written.at.error(format_args!("there is no other version of {kind} to try"))),
        false => Ok(others),
    }
}

/// One object on its way through the versions of its kind.
struct Trip<'a> {
    context: &'a Context,
    step: &'a RoundTrip,
    written: &'a Written,
    /// The kind, in the version in which the case has written the object.
    resource: Arc<Resource>,
    deadline: Instant,
}

impl Trip<'_> {
    /// Creates the object, unless an earlier step of the case has.
    async fn begin(&self, frame: &mut Frame) -> Result<Object, Fault> {
        let (selector, api) = (&self.written.selector, &self.context.environment.api);
        if let Some(name) = &selector.name
            && self.context.created_objects.has_created(&self.resource.kind, name)
        {
            let found = api.get(&self.resource, selector.source.namespace.as_deref(), name).await;
            if let Some(found) =
                found.map_err(|error| refusal(&format!("get {selector}"), &error))?
                && self.context.created_objects.includes(&found)
            {
                return Ok(found);
            }
        }
        let create = self.step.create.only(self.written);
        Ok(Object(write::run(self.context, &create, frame).await?))
    }

    /// Reads the object in another version, writes that back, and compares what is then stored with
    /// what was. Returns the object in that version.
    async fn through(&self, other: &Resource, object: &Object) -> Result<Object, Fault> {
        let mut backoff = Backoff::up_to(Duration::from_millis(100));
        let what = format!("convert {object} to {} and back", version(other));
        loop {
            match self.attempt(other, object).await {
                Ok(Some([before, between, after])) => {
                    self.compare(
                        &before,
                        &after,
                        &format!("on its way through {}", version(other)),
                    )
                    .await?;
                    return Ok(between);
                }
                Err(error) if error.code() != Some(409) => return Err(refusal(&what, &error)),
                _ if Instant::now() < self.deadline => backoff.pause().await,
                _ => {
                    let cause = format!("cannot {what}: something else keeps changing it");
                    return Err(Fault::inconclusive(cause));
                }
            }
        }
    }

    /// Returns the object before, in the other version, and after. Each is of a revision that only
    /// our write separates from the next. Returns `None` if somebody else wrote in between.
    async fn attempt(
        &self,
        other: &Resource,
        object: &Object,
    ) -> Result<Option<[Object; 3]>, ApiError> {
        let api = &self.context.environment.api;
        let path = |resource: &Resource| resource.path(object.namespace(), Some(object.name()));
        let before: Object = api.send(&Request::get(path(&self.resource))).await?.json()?;
        let reply = api.send(&Request::get(path(other))).await?;
        let between: Object = reply.json()?;
        if before.resource_version() != between.resource_version() {
            return Ok(None);
        }
        // An `Object` hides the marks for `clean`, which must stay.
        let replace = Request::replace(path(other), &reply.json()?);
        let stored: Object = api.send(&replace.with("fieldManager", CASE_MANAGER)).await?.json()?;
        let mut after: Object = api.send(&Request::get(path(&self.resource))).await?.json()?;
        if after.resource_version() != stored.resource_version() {
            let list = Request::get(self.resource.path(object.namespace(), None))
                .with("fieldSelector", format!("metadata.name={}", object.name()));
            let then = api.list_at(&self.resource, list, stored.resource_version()).await?;
            after = then.into_iter().next().unwrap_or(after);
        }
        Ok(Some([before, between, after]))
    }

    async fn compare(&self, before: &Object, after: &Object, when: &str) -> Result<(), Fault> {
        // A converter may keep notes of its own in the metadata, so only the case's own count.
        let mut wanted = before.0.clone();
        let own = &self.written.object.0["metadata"];
        wanted["metadata"] = json!({"labels": own["labels"], "annotations": own["annotations"]});
        let schemas = self.context.environment.schemas(&self.resource).await?;
        let Resource { api_version, kind, .. } = &*self.resource;
        let shape = schemas.as_ref().and_then(|it| it.shape_of(api_version, kind));
        let mut lost = losses(&wanted, &after.0, shape.unwrap_or(Shape::unknown()));
        lost.retain(|difference| {
            let mut rests =
                self.step.ignored.iter().filter_map(|it| difference.path.strip_prefix(it));
            !rests.any(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
        });
        match lost.is_empty() {
            true => Ok(()),
            false => Err(Fault::failed(format_args!(
                "expected {after} to lose nothing, but it did {when}"
            ))
            .with(mismatches(after, lost))),
        }
    }
}
