//! `apply`, `create`, `patch` and `delete`.

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::api::{DeleteParams, Preconditions};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::{Instant, timeout_at};

use super::denial::{is_about_cluster, refusal};
use super::{one_or_list, prepare, span, store};
use crate::api::marks::RUN_LABEL;
use crate::api::{ApiError, CASE_MANAGER, Collection, Object, Reply, Request, Resource};
use crate::engine::context::{Context, Floor, Frame};
use crate::engine::fault::{Blame, Fault};
use crate::engine::judge::untrue;
use crate::engine::refuser::Refuser;
use crate::format::write::{Write, WriteVerb, Written};
use crate::history::{Revision, selecting};
use crate::support::backoff::Backoff;
use crate::support::sync::locked;

/// The least time that the server gets to answer one write, however short the step's timeout is.
const PATIENCE: Duration = Duration::from_secs(15);

pub(super) async fn run(
    context: &Context,
    write: &Write,
    frame: &mut Frame,
) -> Result<Value, Fault> {
    let deadline = Instant::now() + frame.timeout;
    let mut results = Vec::new();
    for written in &write.objects {
        let resource = context.resource(&written.selector.source, &written.at, deadline).await?;
        let mut target = Target { context, write, written, resource, metadata: Value::Null };
        let by_labels = written.selector.name.is_none()
            && matches!(write.verb, WriteVerb::Patch | WriteVerb::Delete);
        if let Some(test) = &write.test {
            prepare::check_reply_test(context, test, written, &frame.scope, &target.resource)
                .await?;
        }
        let (mut replies, mut found) = (Vec::new(), target.existing().await?);
        if let Some(pattern) = &written.pattern {
            prepare::narrow_deletion(context, pattern, &target.resource, &mut found).await?;
        }
        for existing in found {
            target.guard(existing.as_ref()).await?;
            match target.until_judged(existing.as_ref(), frame, deadline).await {
                // It went between the list and the write.
                Err(Refusal::Gone(_)) if by_labels => {}
                Err(Refusal::Gone(fault) | Refusal::Other(fault)) => return Err(fault),
                Ok(reply) => replies.push(reply),
            }
        }
        if replies.is_empty() {
            return Err(Fault::failed(format_args!(
                "expected to {}, but there is none",
                target.what()
            )));
        }
        results.push(if by_labels { replies.into() } else { one_or_list(replies) });
    }
    Ok(one_or_list(results))
}

/// One object of a write step.
struct Target<'a> {
    context: &'a Context,
    write: &'a Write,
    written: &'a Written,
    resource: Arc<Resource>,
    /// What a guest adds to the object's.
    metadata: Value,
}

enum Refusal {
    Gone(Fault),
    Other(Fault),
}

struct Accepted {
    object: Object,
    warnings: Vec<String>,
    /// Whether the object's revision is this write's. A write that changes nothing gets the old one.
    fresh: bool,
}

impl Target<'_> {
    fn what(&self) -> String {
        format!("{} {}", format!("{:?}", self.write.verb).to_lowercase(), self.written.selector)
    }

    fn namespace(&self) -> Option<&str> {
        self.written.selector.source.namespace.as_deref().filter(|_| self.resource.namespaced)
    }

    /// For `patch` and `delete`, each object that is meant; else one `None`.
    async fn existing(&self) -> Result<Vec<Option<Object>>, Fault> {
        let (api, selector) = (&self.context.environment.api, &self.written.selector);
        if matches!(self.write.verb, WriteVerb::Apply | WriteVerb::Create) {
            return Ok(vec![None]);
        }
        let _permit = self.context.environment.writes.acquire().await;
        let found = match &selector.name {
            Some(name) => {
                api.get(&self.resource, self.namespace(), name).await?.into_iter().collect()
            }
            None => {
                api.list(
                    &self.resource,
                    selecting(
                        Request::get(self.resource.path(self.namespace(), None)),
                        Some(selector),
                    ),
                )
                .await?
                .objects
            }
        };
        Ok(found.into_iter().map(Some).collect())
    }

    /// A guest changes only what its run made. What it makes outside the run's namespaces gets the
    /// run's label, by which `clean` finds it.
    async fn guard(&mut self, existing: Option<&Object>) -> Result<(), Fault> {
        let (context, verb) = (self.context, self.write.verb);
        let Some(write_guard) =
            context.environment.write_guard.as_ref().filter(|_| !self.write.dry_run)
        else {
            return Ok(());
        };
        let _permit = context.environment.writes.acquire().await;
        let present = match (existing, &self.written.selector.name) {
            (None, Some(name)) => {
                context.environment.api.get(&self.resource, self.namespace(), name).await?
            }
            _ => existing.cloned(),
        };
        let mut metadata = json!({});
        let mut labelled =
            !self.namespace().is_some_and(|it| write_guard.has_made_namespace(context, it));
        match &present {
            // A version that it cannot have: should the name be taken meanwhile, the apply fails.
            None if verb == WriteVerb::Apply => metadata["resourceVersion"] = "1".into(),
            None => {}
            Some(object)
                if (verb != WriteVerb::Create && write_guard.is_offered(object))
                    || write_guard.made(context, object).await? =>
            {
                labelled = object.label(RUN_LABEL) == Some(&context.environment.run);
                if verb != WriteVerb::Create {
                    metadata["uid"] = object.uid().into();
                }
            }
            Some(object) => {
                return Err(Fault::inconclusive(format_args!(
                    "will not {}: {object} is there, and this run did not create it",
                    self.what()
                )));
            }
        }
        if labelled {
            metadata["labels"][RUN_LABEL] = context.environment.run.clone().into();
        }
        self.metadata = metadata;
        Ok(())
    }

    /// What is sent. The namespace is always in it: older webhooks look nowhere else.
    fn body(&self, existing: Option<&Object>) -> Value {
        let mut body = self.written.object.0.clone();
        if let Some(namespace) = self.namespace() {
            body["metadata"]["namespace"] = namespace.into();
        }
        if !self.metadata.is_null() {
            json_patch::merge(&mut body["metadata"], &self.metadata);
        }
        if let Some(existing) = existing {
            body["metadata"]["name"] = existing.name().into();
        }
        body
    }

    async fn until_judged(
        &self,
        existing: Option<&Object>,
        frame: &mut Frame,
        deadline: Instant,
    ) -> Result<Value, Refusal> {
        let mut pace = Backoff::up_to(Duration::from_millis(100));
        loop {
            let permit = self.context.environment.writes.acquire().await;
            let answer =
                timeout_at(deadline.max(Instant::now() + PATIENCE), self.send(existing)).await;
            drop(permit);
            let answer = answer.unwrap_or_else(|elapsed| Err(ApiError::unreachable(elapsed)));
            let mut fault = match self.judge(&answer, existing, frame) {
                Ok(()) => {
                    return self
                        .note(answer.ok(), existing, frame, deadline)
                        .await
                        .map_err(Refusal::Other);
                }
                Err(fault) => fault,
            };
            let message = match &answer {
                Err(error) if error.code() == Some(404) && existing.is_some() => {
                    return Err(Refusal::Gone(fault));
                }
                Err(ApiError::Refused(status)) => status.message.as_str(),
                _ => "",
            };
            let given_up = self
                .write
                .unless
                .as_ref()
                .map(|unless| unless.test(&frame.scope.with("message", &message.into())));
            match given_up {
                Some(Err(cause)) => {
                    return Err(Refusal::Other(self.written.at.error(cause).into()));
                }
                _ if !self.write.repeats
                    || fault.blame != Blame::System
                    || given_up == Some(Ok(true)) => {}
                _ if Instant::now() >= deadline => {
                    fault.message = format!("after {}: {}", span(frame.timeout), fault.message)
                }
                _ => {
                    pace.pause().await;
                    continue;
                }
            }
            return Err(Refusal::Other(fault));
        }
    }

    async fn send(&self, existing: Option<&Object>) -> Result<Accepted, ApiError> {
        let (context, write) = (self.context, self.write);
        let mut body = self.body(existing);
        let status = match self.resource.has_status && write.verb != WriteVerb::Delete {
            true => body.as_object_mut().and_then(|fields| fields.remove("status")),
            false => None,
        };
        // Saved manifests carry an empty status.
        let status = status.filter(|status| !status.is_null() && *status != json!({}));
        let path = |name: Option<&str>| self.resource.path(self.namespace(), name);
        let own_path = path(body["metadata"]["name"].as_str());
        let strict = |request: Request| match request
            .with("fieldManager", CASE_MANAGER)
            .with("fieldValidation", "Strict")
        {
            request if write.dry_run => request.with("dryRun", "All"),
            request => request,
        };
        let request = match (write.verb, existing) {
            (WriteVerb::Create, _) => Some(strict(Request::create(path(None), &body))),
            (WriteVerb::Apply, _) => Some(strict(Request::apply(own_path, &body, CASE_MANAGER))),
            (WriteVerb::Patch, Some(existing))
                if status.is_some() && changes_nothing(&body, existing) =>
            {
                None
            }
            (WriteVerb::Patch, _) => Some(strict(Request::merge_patch(own_path, &body))),
            (WriteVerb::Delete, _) => {
                let preconditions = Some(Preconditions {
                    uid: existing.map(|it| it.uid().to_owned()),
                    resource_version: None,
                });
                let options = DeleteParams {
                    dry_run: write.dry_run,
                    propagation_policy: Some(write.propagation.clone()),
                    preconditions,
                    ..DeleteParams::default()
                };
                Some(Request::delete(own_path, &options))
            }
        };
        let mut accepted = Accepted {
            object: existing.cloned().unwrap_or(Object(Value::Null)),
            warnings: Vec::new(),
            fresh: false,
        };
        let mut created = false;
        if let Some(request) = request {
            let (resource, stores) = (&self.resource, !write.dry_run && write.rejected.is_none());
            let with_body = |body: &Value| request.clone().with_body(body);
            let reply = match write.verb {
                WriteVerb::Create if stores => {
                    store::create(context, resource, &body, with_body).await
                }
                WriteVerb::Apply if stores => {
                    store::apply(context, resource, &body, with_body).await
                }
                _ => {
                    context
                        .created_objects
                        .send(&context.environment.api, resource, request, !write.dry_run)
                        .await
                }
            }?;
            created = reply.code == 201;
            accepted.take(reply)?;
            if created && !write.dry_run {
                context.rewrites.note(&self.written.object, status.is_some(), &accepted.object);
            }
            if let Some(write_guard) =
                context.environment.write_guard.as_ref().filter(|_| created && !write.dry_run)
            {
                write_guard.created(&accepted.object);
            }
        }
        // A dry run leaves no object that could take a status.
        if let Some(status) = status.filter(|_| !(write.dry_run && created)) {
            let path = format!("{}/status", path(Some(accepted.object.name())));
            let identity = json!({"name": accepted.object.name()});
            let apply = |status: &Value| {
                let object = json!({"apiVersion": body["apiVersion"], "kind": body["kind"], "metadata": identity, "status": status});
                Request::apply(path.clone(), &object, CASE_MANAGER)
            };
            // A new pod is Pending already, and only an apply claims a field without changing it.
            // The claim is what keeps a simulated node from running the pod.
            if self.resource.kind == "Pod"
                && write.verb != WriteVerb::Apply
                && status["phase"] == "Pending"
            {
                accepted.take(
                    context
                        .environment
                        .api
                        .send(&strict(apply(&json!({"phase": "Pending"}))))
                        .await?,
                )?;
            }
            let request = match write.verb {
                WriteVerb::Apply => apply(&status),
                _ => Request::merge_patch(path.clone(), &json!({"status": status})),
            };
            accepted.take(context.environment.api.send(&strict(request)).await?)?;
        }
        Ok(accepted)
    }

    fn judge(
        &self,
        answer: &Result<Accepted, ApiError>,
        existing: Option<&Object>,
        frame: &Frame,
    ) -> Result<(), Fault> {
        let (write, what) = (self.write, self.what());
        if let (Err(ApiError::Refused(status)), Some(write_guard)) =
            (answer, &self.context.environment.write_guard)
            && !write.rejected.as_ref().is_some_and(|rejection| rejection.is(status))
            && let Some(rule) =
                Refuser::of(&status.message).and_then(|it| write_guard.house_rule(it))
        {
            let said = &status.message;
            return Err(Fault::inconclusive(format_args!("{rule} refused `{what}`: {said}")));
        }
        let accepted = match (answer, &write.rejected) {
            (Ok(accepted), None) => accepted,
            (Err(error), None) => return Err(refusal(&what, error)),
            (Err(ApiError::Refused(status)), Some(rejection)) if rejection.is(status) => {
                return Ok(());
            }
            (Err(error), Some(_)) if is_about_cluster(error) && error.code() != Some(403) => {
                return Err(refusal(&what, error));
            }
            (answer, Some(rejection)) => {
                let instead = answer.as_ref().map_or_else(
                    |error| format!("the server said: {error}"),
                    |_| "it was accepted".to_owned(),
                );
                let words = Some(&rejection.message)
                    .filter(|it| !it.is_empty())
                    .map(|it| format!(" with {it:?}"))
                    .unwrap_or_default();
                return Err(Fault::failed(format_args!(
                    "expected {} to deny `{what}`{words}, but {instead}",
                    rejection.by
                )));
            }
        };
        crate::support::secrets::learn(&accepted.object.0);
        if let Some(warning) = write
            .warning
            .as_ref()
            .filter(|wanted| !accepted.warnings.iter().any(|given| given.contains(*wanted)))
        {
            return Err(Fault::failed(format_args!(
                "expected the warning {warning:?} for `{what}`, but the warnings were {:?}",
                accepted.warnings
            )));
        }
        let Some(test) = &write.test else { return Ok(()) };
        let scope =
            frame.scope.with("object", &accepted.object.0).with("sent", &self.body(existing));
        match test.test(&scope) {
            Ok(true) => Ok(()),
            Ok(false) => {
                Err(Fault::failed(format_args!("the reply to `{what}` is not as expected"))
                    .with(vec![untrue(&accepted.object, test, &scope)]))
            }
            Err(cause) => Err(Fault::failed(format_args!(
                "the reply to `{what}` is not as expected: {cause}"
            ))),
        }
    }

    /// Moves the case on past a write that was as expected.
    async fn note(
        &self,
        accepted: Option<Accepted>,
        existing: Option<&Object>,
        frame: &mut Frame,
        deadline: Instant,
    ) -> Result<Value, Fault> {
        let context = self.context;
        frame.floor = None;
        let Some(Accepted { object, fresh, .. }) = accepted else { return Ok(Value::Null) };
        if self.write.dry_run {
            return Ok(object.0);
        }
        if self.write.verb == WriteVerb::Delete {
            let uid = existing.map(|existing| existing.uid().to_owned());
            Arc::make_mut(&mut locked(&context.deleted)).extend(uid);
            return Ok(object.0);
        }
        context.created_objects.touched(&object);
        if fresh && let Ok(revision) = Revision::of(&object) {
            for record in context.records().filter(|record| *record.resource() == self.resource) {
                record.expect_write(&object);
            }
            let common_clock = context.environment.history.has_common_clock(&self.resource).await?;
            frame.floor = Some(Floor {
                revision,
                resource: self.resource.clone(),
                common_clock,
                written: Some(Arc::new(object.clone())),
            });
        }
        if let Some(crd) = (object.kind() == "CustomResourceDefinition")
            .then(|| CustomResourceDefinition::deserialize(&object.0).ok())
            .flatten()
        {
            context.environment.forget_kinds().await;
            for version in crd.spec.versions.iter().filter(|version| version.served) {
                let source = Collection {
                    api_version: format!("{}/{}", crd.spec.group, version.name),
                    kind: crd.spec.names.kind.clone(),
                    namespace: None,
                };
                context.resource(&source, &self.written.at, deadline).await?;
            }
            context.open_records(true).await?;
        }
        Ok(object.0)
    }
}

impl Accepted {
    fn take(&mut self, reply: Reply) -> Result<(), ApiError> {
        let object: Object = reply.json()?;
        self.warnings.extend(reply.warnings);
        // A delete that is over at once answers with a Status.
        if object.kind() != "Status" {
            let before = self.object.resource_version();
            self.fresh |=
                reply.code == 201 || (!before.is_empty() && before != object.resource_version());
            self.object = object;
        }
        Ok(())
    }
}

/// Whether a patch without its status only names the object.
fn changes_nothing(patch: &Value, existing: &Object) -> bool {
    let mut patched = existing.0.clone();
    json_patch::merge(&mut patched, patch);
    patched == existing.0
}
