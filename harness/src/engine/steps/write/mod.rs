//! Runs `apply`, `create`, `patch`, `replace` and `delete`.

mod guard;
mod judge;
mod send;

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::SystemTime;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use serde::Deserialize;
use serde_json::Value;
use tokio::time::Instant;

use judge::Refusal;
use send::Accepted;

use super::{one_or_list, prepare, rights};
use crate::api::{Collection, Object, Request, Resource, Subresource};
use crate::engine::context::{Context, Floor, Frame, OwnWrite};
use crate::engine::fault::Fault;
use crate::format::verbs::write::{Write, WriteVerb, Written};
use crate::history::{Revision, selecting};
use crate::support::sync::locked;

/// How many writes of a case keep their objects, for `explore` to vary.
const KEPT_WRITES: usize = 40;

pub(super) async fn run(
    context: &Context,
    write: &Write,
    frame: &mut Frame,
) -> Result<Value, Fault> {
    let deadline = Instant::now() + frame.timeout;
    let mut results = Vec::new();
    for written in &write.objects {
        let resource = context.resource(&written.selector.source, &written.at, deadline).await?;
        let name = write.subresource.as_deref();
        let subresource = prepare::subresource(context, &resource, name, &written.at).await?;
        let (metadata, began) = (Value::Null, SystemTime::now());
        let mut target =
            ObjectWrite { context, write, written, resource, subresource, metadata, began };
        let by_labels = written.selector.name.is_none() && !write.makes_objects();
        rights::prepare(context, &write.caller, &written.at).await?;
        if let Some(test) = write.test.as_ref().filter(|_| target.is_of_own_kind()) {
            prepare::check_reply_test(context, test, &written.at, &frame.scope, &target.resource)
                .await?;
        }
        let (mut replies, mut found) = (Vec::new(), target.existing().await?);
        if let Some(pattern) = &written.pattern {
            prepare::narrow_deletion(context, pattern, &target.resource, &mut found).await?;
        }
        for existing in found {
            target.guard(existing.as_ref()).await?;
            match target.until_judged(existing.as_ref(), frame, deadline).await {
                // The object was deleted between the list and the write.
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

/// The write of one of a step's objects, which may select several in the cluster.
struct ObjectWrite<'a> {
    context: &'a Context,
    write: &'a Write,
    written: &'a Written,
    resource: Arc<Resource>,
    subresource: Option<Subresource>,
    /// The fields that the write guard adds to the object's `metadata`.
    metadata: Value,
    began: SystemTime,
}

impl ObjectWrite<'_> {
    /// Describes the write for messages, as in `create Pod web`.
    fn what(&self) -> String {
        let part: String = self.subresource.iter().map(|it| format!("{} of ", it.name)).collect();
        let (verb, selector) = (self.write.verb.name(), &self.written.selector);
        self.write.caller.describe(format_args!("{verb} {part}{selector}"))
    }

    /// Whether what it sends is an object of the kind itself, and not such as a Scale.
    fn is_of_own_kind(&self) -> bool {
        self.subresource.as_ref().is_none_or(|it| it.kind == self.resource.kind)
    }

    /// Whether its verb and its object say all that it does.
    fn is_plain(&self) -> bool {
        let Write { verb, subresource, operations, caller, .. } = self.write;
        (subresource.is_none() && operations.is_none() && caller.user.is_none())
            && *verb != WriteVerb::Delete
            && (self.write.makes_objects() || self.written.selector.name.is_some())
    }

    fn namespace(&self) -> Option<&str> {
        self.written.selector.source.namespace.as_deref().filter(|_| self.resource.namespaced)
    }

    /// Returns each stored object that the write selects. One that may make its object looks
    /// nothing up, and gets a single `None`.
    async fn existing(&self) -> Result<Vec<Option<Object>>, Fault> {
        let (api, selector) = (&self.context.environment.api, &self.written.selector);
        if self.write.makes_objects() {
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

    /// Returns the object to send. It always names its namespace, because older webhooks look
    /// nowhere else.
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
        if let Some(Subresource { api_version, kind, .. }) = &self.subresource {
            (body["apiVersion"], body["kind"]) =
                (api_version.as_str().into(), kind.as_str().into());
        }
        body
    }

    /// Records a write that went as expected, so that later checks and cleanup take it into account.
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
        let keeps_sent = locked(&context.writes).len() < KEPT_WRITES
            && self.is_plain()
            && context.created_objects.includes(&object);
        locked(&context.writes).push(OwnWrite {
            began: self.began,
            revision: Revision::of(&object).ok(),
            sent: keeps_sent.then(|| (self.write.verb, self.written.object.0.clone())),
            step: context.reached.load(Ordering::Relaxed).saturating_sub(1),
            resource: self.resource.clone(),
            namespace: self.namespace().unwrap_or_default().to_owned(),
            name: existing.unwrap_or(&object).name().to_owned(),
            sets_spec: self.subresource.is_none()
                && self.written.object.0["status"].is_null()
                && object.0["metadata"]["deletionTimestamp"].is_null(),
        });
        let evicts = self.subresource.as_ref().is_some_and(|it| it.name == "eviction");
        if self.write.verb == WriteVerb::Delete || evicts {
            let uid = existing.map(|existing| existing.uid().to_owned());
            Arc::make_mut(&mut locked(&context.deleted)).extend(uid);
            return Ok(object.0);
        }
        if !self.is_of_own_kind() {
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
