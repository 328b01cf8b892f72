//! Waits until a Job, or a Pod that is a hook, has run to its end.

use std::fmt;
use std::time::Duration;

use futures::StreamExt;
use k8s_openapi::api::batch::v1 as batch;
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use kube::api::{ApiResource, DynamicObject, ListParams, WatchEvent, WatchParams};
use serde::Deserialize;

use super::{log_tail, pods};
use crate::api::{Api, Object};
use crate::support::backoff::Backoff;
use crate::support::error::{Doing, Error};
use crate::support::progress::Progress;

/// A Job or a Pod that has been written.
pub(crate) struct Job {
    pub object: Object,
    is_pod: bool,
    namespace: String,
    name: String,
    uid: String,
    /// The revision at which it was written.
    revision: String,
}

/// What Jobs and Pods say about their end.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    phase: String,
    conditions: Vec<batch::JobCondition>,
}

/// What has been seen of a Job's pods.
#[derive(Default)]
struct Seen {
    reads_log: bool,
    waiting: Option<String>,
    /// The container that failed last, and what it logged.
    failed: Option<(pods::Failure, String)>,
}

impl Job {
    pub fn is_one(object: &Object) -> bool {
        matches!((object.api_version(), object.kind()), ("batch/v1", "Job") | ("v1", "Pod"))
    }

    /// `written` is the metadata that the server returned for `object`.
    pub fn of(object: &Object, written: &Object) -> Option<Self> {
        Self::is_one(object).then(|| Self {
            object: object.clone(),
            is_pod: object.kind() == "Pod",
            namespace: written.namespace().unwrap_or_default().to_owned(),
            name: written.name().to_owned(),
            uid: written.uid().to_owned(),
            revision: written.resource_version().to_owned(),
        })
    }

    /// Returns when it has succeeded. A Job's own limits decide how often it may fail first. With
    /// `reads_log`, an error quotes the log of the container that failed last.
    pub async fn wait(
        &self,
        api: &Api,
        timeout: Duration,
        reads_log: bool,
        progress: &Progress,
    ) -> Result<(), Error> {
        // A failed pod may be deleted before its Job has failed, so its log is read at once.
        let mut seen = Seen { reads_log, ..Seen::default() };
        let follow = async {
            let mut backoff = Backoff::up_to(Duration::from_millis(250));
            loop {
                if let Some(stuck) = self.inspect_pods(api, &mut seen).await {
                    return stuck;
                }
                progress.live(format_args!("waiting for {self} to end"));
                backoff.pause().await;
            }
        };
        let fault = tokio::select! {
            end = self.end(api) => match end? {
                Ok(()) => return Ok(()),
                Err(fault) => fault,
            },
            stuck = follow => return Err(Error::Setup(format!("{self} cannot start: {stuck}"))),
            () = tokio::time::sleep(timeout) => format!("has not ended after {timeout:?}"),
        };
        self.inspect_pods(api, &mut seen).await;
        let detail = match seen {
            Seen { failed: Some((failure, log)), .. } => format!("; {failure}{log}"),
            Seen { waiting: Some(waiting), .. } => format!("; {waiting}"),
            _ => String::new(),
        };
        Err(Error::Setup(format!("{self} {fault}{detail}")))
    }

    /// Waits for its end, and returns what went wrong. It follows every revision, since a Job may
    /// be deleted as soon as it has ended.
    async fn end(&self, api: &Api) -> Result<Result<(), String>, Error> {
        let resource = match self.is_pod {
            true => ApiResource::erase::<Pod>(&()),
            false => ApiResource::erase::<batch::Job>(&()),
        };
        let objects = kube::Api::<DynamicObject>::namespaced_with(
            api.client().clone(),
            &self.namespace,
            &resource,
        );
        let by_name = WatchParams::default().fields(&format!("metadata.name={}", self.name));
        let (watching, deleted) = (format!("watch {self}"), || {
            Ok(Err("was deleted before it was seen to end".to_owned()))
        });
        let mut revision = self.revision.clone();
        let mut backoff = Backoff::up_to(Duration::from_secs(1));
        loop {
            let now = objects.get_opt(&self.name).await.doing(&watching)?;
            let now = now.filter(|it| it.uid().as_ref() == Some(&self.uid));
            if let Some(now) = &now {
                if let Some(end) = self.outcome(now) {
                    return Ok(end);
                }
                revision = now.resource_version().unwrap_or(revision);
            }
            let mut events = objects.watch(&by_name, &revision).await.doing(&watching)?.boxed();
            while let Some(Ok(event)) = events.next().await {
                match event {
                    WatchEvent::Added(it) | WatchEvent::Modified(it) => {
                        if let Some(end) = self.outcome(&it) {
                            return Ok(end);
                        }
                    }
                    WatchEvent::Deleted(it) => return self.outcome(&it).map_or_else(deleted, Ok),
                    WatchEvent::Error(_) if now.is_none() => return deleted(),
                    WatchEvent::Error(_) | WatchEvent::Bookmark(_) => {}
                }
            }
            backoff.pause().await;
        }
    }

    fn outcome(&self, object: &DynamicObject) -> Option<Result<(), String>> {
        let status = Status::deserialize(&object.data["status"]).ok()?;
        let met =
            |type_| status.conditions.iter().find(|it| it.type_ == type_ && it.status == "True");
        match (status.phase.as_str(), met("Failed"), met("Complete")) {
            ("Failed", ..) => Some(Err("failed".to_owned())),
            (_, Some(failed), _) => {
                Some(Err(format!("failed: {}", failed.message.as_deref().unwrap_or("no reason"))))
            }
            ("Succeeded", ..) | (_, _, Some(_)) => Some(Ok(())),
            _ => None,
        }
    }

    /// Updates what has been seen, and returns a container whose image cannot be had.
    async fn inspect_pods(&self, api: &Api, seen: &mut Seen) -> Option<pods::Stuck> {
        let pod_api = kube::Api::<Pod>::namespaced(api.client().clone(), &self.namespace);
        let own = match self.is_pod {
            true => ListParams::default().fields(&format!("metadata.name={}", self.name)),
            false => ListParams::default().labels(&format!("job-name={}", self.name)),
        };
        let mut all = pod_api.list(&own).await.ok()?.items;
        all.retain(|pod| self.is_pod || pod.owner_references().iter().any(|it| it.uid == self.uid));
        all.sort_by_key(|pod| std::cmp::Reverse(pod.creation_timestamp()));
        seen.waiting = all.first().and_then(pods::waiting_for);
        if let Some(failure) = all.iter().find_map(pods::failure)
            && seen.failed.as_ref().is_none_or(|(known, _)| *known != failure)
        {
            let log = match seen.reads_log {
                true => {
                    log_tail(&pod_api, &failure.pod, &failure.container, failure.has_restarted)
                        .await
                }
                false => String::new(),
            };
            seen.failed = Some((failure, log));
        }
        all.iter().filter_map(pods::stuck).find(|stuck| !stuck.has_run)
    }
}

impl fmt::Display for Job {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}/{}", if self.is_pod { "Pod" } else { "Job" }, self.namespace, self.name)
    }
}
