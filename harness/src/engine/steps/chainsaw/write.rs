//! Writes objects as Chainsaw does, and judges each outcome by its `expect`.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::{Instant, timeout_at};

use super::{Acting, span};
use crate::api::{
    ApiError, CASE_MANAGER, Object, ObjectRef, Request, Resource, defines_kinds, segment,
};
use crate::engine::fault::{Blame, Fault};
use crate::engine::steps::denial::refusal;
use crate::engine::steps::foreign::patch_own;
use crate::engine::steps::store;
use crate::expr::chainsaw::{Bindings, merge};
use crate::format::chainsaw::{Document, Expectation, Write, WriteVerb};
use crate::support::backoff::Backoff;
use crate::support::error::Position;
use crate::support::sync::locked;

/// One object, and where it is written to.
struct Target<'a> {
    write: &'a Write,
    resource: Arc<Resource>,
    namespace: Option<String>,
    name: String,
    document: Document,
    /// The write in words, such as `apply Pod web`.
    what: String,
}

impl Target<'_> {
    /// Chainsaw sends the revision that it has read and repeats after a conflict. A patch without
    /// one has the same effect, and no conflict can satisfy `expect`.
    fn patch(&self) -> Request {
        let mut path = self.resource.path(self.namespace.as_deref(), Some(&self.name));
        path.extend(self.write.subresource.iter().map(|it| format!("/{}", segment(it))));
        let mut body = self.document.value.clone();
        body["metadata"].as_object_mut().map(|it| it.remove("resourceVersion"));
        Request::merge_patch(path, &body)
    }
}

/// How one try has ended.
enum Tried {
    /// The write was sent. This has the object that checks and outputs see, and any error.
    Sent(Value, Option<ApiError>),
    /// The object that was to be changed is not there.
    Missing,
    /// The object that was to be created is there.
    Present,
}

impl Acting<'_> {
    pub(super) async fn write(&self, write: &Write, mut document: Document) -> Result<(), Fault> {
        set_grace(&mut document.value, self.operation.options.grace);
        document.value = self.filled(document.value).await?;
        // Chainsaw gives up on an unknown kind only where it must know whether it has namespaces.
        let is_placed = document.selector().is_some_and(|it| it.source.namespace.is_some());
        let awaits_kind = is_placed && write.verb == WriteVerb::Apply;
        let kind_deadline = if awaits_kind { self.deadline() } else { Instant::now() };
        let (resource, selector) = self.place(&mut document, kind_deadline).await?;
        let what = format!("{} {selector}", self.operation.verb);
        let name = (selector.name).ok_or_else(|| {
            Fault::failed("Chainsaw writes only objects that have a `metadata.name`")
        })?;
        let namespace = selector.source.namespace;
        self.retry(&Target { write, resource, namespace, name, document, what }).await
    }

    async fn retry(&self, target: &Target<'_>) -> Result<(), Fault> {
        let (Target { write, what, document, .. }, pace) = (target, &self.running.pace);
        pace.follow_wait().await;
        let due = match write.expect.is_empty() {
            true => pace.skip_pause(),
            false => {
                pace.pause_for_refusal().await;
                Instant::now()
            }
        };
        let (deadline, mut backoff) = (self.deadline(), Backoff::up_to(Duration::from_millis(100)));
        let mut earlier = None;
        loop {
            let is_early = Instant::now() < due;
            let Ok(tried) = timeout_at(deadline, self.attempt(target)).await else {
                // Chainsaw would show this to `expect` as an error, and so pass on a hung webhook.
                let within = span(self.timeout());
                let late = Fault::failed(format_args!("`{what}` got no answer within {within}"));
                return Err(earlier.map_or(late, |fault| self.timed_out(fault)));
            };
            let (fault, is_passing) = match tried.map_err(|error| (refusal(what, &error), error)) {
                Ok(Tried::Sent(object, error)) => {
                    match self
                        .judge(&write.expect, what, &object, error.as_ref(), &document.at)
                        .await
                    {
                        Ok(bindings) => {
                            match error {
                                Some(_) => pace.note_refusal(),
                                None => pace.note_change(),
                            }
                            return self.output(&object, bindings).await;
                        }
                        Err(fault) => (fault, error.is_some_and(|it| may_pass(&it))),
                    }
                }
                Ok(Tried::Missing) => {
                    (Fault::failed(format_args!("cannot {what}: there is none")), false)
                }
                Ok(Tried::Present) => {
                    return Err(Fault::failed(format_args!("cannot {what}: it exists")));
                }
                Err((fault, error)) => (fault, may_pass(&error)),
            };
            if !(write.verb == WriteVerb::Apply || is_passing || is_early) {
                return Err(fault);
            }
            if timeout_at(deadline, backoff.pause()).await.is_err() {
                return Err(self.timed_out(fault));
            }
            // Once an apply has wrongly created its object, later tries only patch it.
            earlier = earlier.filter(|_| !write.expect.is_empty()).or(Some(fault));
        }
    }

    async fn attempt(&self, target: &Target<'_>) -> Result<Tried, ApiError> {
        let Target { write, resource, namespace, name, document: Document { value, .. }, .. } =
            target;
        let (context, api, namespace) =
            (self.context, &self.context.environment.api, namespace.as_deref());
        let request = |request: Request| {
            let request =
                request.with("fieldManager", CASE_MANAGER).with("fieldValidation", "Strict");
            if write.is_dry_run { request.with("dryRun", "All") } else { request }
        };
        let (path, mut body) = (resource.path(namespace, Some(name)), value.clone());
        let patch = request(target.patch());
        // After a patch, Chainsaw's checks and outputs see what was sent, and not the reply.
        let patched = async |error| {
            self.note_kinds(resource).await;
            Ok(Tried::Sent(value.clone(), error))
        };
        if matches!(write.verb, WriteVerb::Apply | WriteVerb::Patch)
            && let Some(reply) = patch_own(context, &path, &patch).await
        {
            reply.iter().for_each(|stored| context.created_objects.touched(stored));
            return patched(reply.err()).await;
        }
        let reply = match (write.verb, api.get(resource, namespace, name).await?) {
            (WriteVerb::Patch | WriteVerb::Update, None) => return Ok(Tried::Missing),
            (WriteVerb::Create, Some(_)) => return Ok(Tried::Present),
            (WriteVerb::Apply | WriteVerb::Create, None) => {
                let create =
                    |body: &Value| request(Request::create(resource.path(namespace, None), body));
                match write.is_dry_run {
                    true => api.send(&create(&body)).await,
                    false => store::create(context, resource, &body, create).await,
                }
            }
            (WriteVerb::Update, Some(stored)) => {
                body["metadata"]["resourceVersion"] = stored.resource_version().into();
                api.send(&request(Request::replace(path, &body))).await
            }
            (WriteVerb::Apply | WriteVerb::Patch, Some(stored)) => {
                context.created_objects.touched(&stored);
                return patched(api.send(&patch).await.err()).await;
            }
        };
        let (code, object) = match reply {
            Ok(reply) => (reply.code, reply.json::<Object>()?),
            Err(error) => return Ok(Tried::Sent(value.clone(), Some(error))),
        };
        if code == 201 && !write.is_dry_run && resource.allows("delete") {
            let created = ObjectRef::of(resource, &object);
            match self.operation.options.skip_delete {
                true => context.created_objects.forget(&created),
                false => locked(&self.running.created).push(created),
            }
        }
        context.created_objects.touched(&object);
        self.note_kinds(resource).await;
        Ok(Tried::Sent(object.0, None))
    }

    async fn note_kinds(&self, written: &Resource) {
        if defines_kinds(&written.kind) {
            self.context.environment.forget_kinds().await;
        }
    }

    /// Judges the outcome of a write by those of `expect` that apply to its object, or else by its
    /// success. Returns the bindings that its outputs see.
    pub(super) async fn judge(
        &self,
        expect: &[Expectation],
        what: &str,
        object: &Value,
        error: Option<&ApiError>,
        at: &Position,
    ) -> Result<Bindings, Fault> {
        let said = match error {
            None => Value::Null,
            Some(ApiError::Refused(status)) => status.message.as_str().into(),
            Some(error) => return Err(error.clone().into()),
        };
        let (bindings, mut is_judged) = (self.bindings.with("error", said), false);
        for Expectation { only, check } in expect {
            if let Some(only) = only
                && !self.compare(only, object, &Bindings::default()).await?.differences.is_empty()
            {
                continue;
            }
            is_judged = true;
            let found = self.compare(check, object, &bindings).await?;
            if !found.differences.is_empty() {
                let fault = match error {
                    None => {
                        Fault::failed(format_args!("`{what}` was accepted, against its `expect`"))
                    }
                    Some(error) => Fault {
                        blame: Blame::System,
                        message: format!(
                            "`{what}` was refused, but not as its `expect` says: {error}"
                        ),
                        ..refusal(what, error)
                    },
                };
                return Err(fault.with(super::check::mismatches(&Object(object.clone()), found)));
            }
            self.review_refusal(check, object, error, at).await;
        }
        match error {
            Some(error) if !is_judged => Err(refusal(what, error)),
            _ => Ok(bindings),
        }
    }
}

/// Whether Chainsaw repeats any kind of write after this error.
fn may_pass(error: &ApiError) -> bool {
    let ApiError::Refused(status) = error else { return false };
    matches!(status.code, 429 | 503) || matches!(&*status.reason, "Conflict" | "ServerTimeout")
}

/// Applies `forceTerminationGracePeriod`.
fn set_grace(object: &mut Value, grace: Duration) {
    let of_pod = json!({"spec": {"terminationGracePeriodSeconds": grace.as_secs()}});
    let of_workload = json!({"spec": {"template": of_pod}});
    let patch = match object["kind"].as_str().filter(|_| grace.as_secs() > 0) {
        Some("Pod") => of_pod,
        Some("Deployment" | "StatefulSet" | "DaemonSet" | "Job") => of_workload,
        Some("CronJob") => json!({"spec": {"jobTemplate": of_workload}}),
        _ => return,
    };
    merge(object, patch);
}
