//! Copies containers' logs into the system's log just before that is read.
//!
//! The logs are fetched and not streamed, because a fresh request returns all that was written
//! before it, which a stream cannot promise.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use http_body_util::BodyExt;
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use kube::client::Body;

use super::LogSource;
use super::tail::Tail;
use crate::api::{ContainerRun, Request, container_runs, container_statuses};
use crate::cluster::nodes::RUNTIME;
use crate::support::error::{Doing, Error};
use crate::system::log::Log;

pub(super) struct Logs {
    source: LogSource,
    log: Arc<Log>,
    open: BTreeMap<Container, Tail>,
    /// The containers that have ended, and whose last line is in the log.
    finished: BTreeSet<Container>,
}

/// One run of a container.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Container {
    pod: String,
    name: String,
    id: String,
}

/// Log streams, each of which ends when its container does.
pub(super) type Following = Vec<(Container, Body)>;

impl Logs {
    pub fn new(source: LogSource, log: Arc<Log>) -> Self {
        Self { source, log, open: BTreeMap::new(), finished: BTreeSet::new() }
    }

    pub async fn read(&mut self, pods: &[Pod]) -> Result<(), Error> {
        let (real, simulated): (Vec<_>, Vec<_>) =
            started(pods).partition(|(container, _)| !container.id.starts_with(RUNTIME));
        // A DaemonSet also has pods on the simulated nodes of cases.
        if real.is_empty() && !simulated.is_empty() {
            let workload = &self.source.workload;
            return Err(Error::Setup(format!("{workload} has no log: its pods are simulated")));
        }
        self.open.retain(|container, _| {
            let there = real.iter().any(|(other, _)| other == container);
            if !there {
                self.log.lost(&self.source.name, format_args!("{container} went unread"));
            }
            there
        });
        for (container, run) in real {
            if self.finished.contains(&container) {
                continue;
            }
            match self.source.api.send(&self.request(&container, &run)).await {
                // kubelet has removed the container.
                Err(error) if run.is_previous && error.code() == Some(400) => {
                    self.log.lost(&self.source.name, format_args!("{container} went unread"));
                    self.open.remove(&container);
                    self.finished.insert(container);
                }
                reply => {
                    let reply = reply.doing(format_args!("read the log of {container}"))?;
                    self.take(container, &reply.body, run.has_ended);
                }
            }
        }
        Ok(())
    }

    /// Opens a log stream for each container. Call it before the pods are deleted, since their logs
    /// go with them.
    pub async fn follow(&mut self, pods: &[Pod]) -> Following {
        let mut following = Vec::new();
        for (container, run) in started(pods) {
            if container.id.starts_with(RUNTIME) || self.finished.contains(&container) {
                continue;
            }
            // The entry stays in `open` unless its stream ends well, and the next read then reports
            // the log as lost.
            self.open.entry(container.clone()).or_default();
            let request = self.request(&container, &run).with("follow", true);
            if let Ok(response) = self.source.api.open(&request).await {
                following.push((container, response.into_body()));
            }
        }
        following
    }

    pub async fn finish(&mut self, following: Following) {
        for (container, body) in following {
            if let Ok(text) = body.collect().await {
                self.take(container, &text.to_bytes(), true);
            }
        }
    }

    fn request(&self, container: &Container, run: &ContainerRun) -> Request {
        let request = Request::get(self.source.path(&container.pod, "log"))
            .accept("*/*")
            .with("container", &container.name)
            .with("previous", run.is_previous)
            .with("timestamps", true);
        match self.open.get(container).and_then(Tail::since) {
            Some(since) => request.with("sinceTime", since),
            None => request,
        }
    }

    fn take(&mut self, container: Container, text: &[u8], ended: bool) {
        let tail = self.open.entry(container.clone()).or_default();
        let advance = tail.advance(&String::from_utf8_lossy(text), ended);
        if advance.gap {
            self.log.lost(&self.source.name, format_args!("kubelet dropped lines of {container}"));
        }
        self.log.extend(&self.source.name, advance.lines);
        if ended {
            self.open.remove(&container);
            self.finished.insert(container);
        }
    }
}

/// The runs of containers whose logs can be read.
fn started(pods: &[Pod]) -> impl Iterator<Item = (Container, ContainerRun<'_>)> {
    pods.iter().flat_map(|pod| {
        container_statuses(pod).flat_map(container_runs).map(|run| {
            (Container { pod: pod.name_any(), name: run.name.into(), id: run.id.into() }, run)
        })
    })
}

impl Container {
    pub fn is_in(&self, pods: &[Pod]) -> bool {
        started(pods).any(|(other, _)| other == *self)
    }
}

impl std::fmt::Display for Container {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "container {} of pod {}", self.name, self.pod)
    }
}
