//! A program on the host that is part of the system. We are its kubelet.

mod address;
mod downward;
mod endpoint;
mod env;
mod kubelet;
mod mounts;
mod services;
mod sources;
mod stand_in;
mod variables;
mod watch;

use std::ffi::OsString;
use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use kube::config::{AuthInfo, Cluster};
use serde::{Deserialize, Serialize};
use tokio::sync::{Mutex, watch as channel};
use tokio_util::task::AbortOnDropHandle;

use super::Scrape;
use super::log::Log;
use crate::cluster::backend::RunningCluster;
use crate::cluster::tunnel::Backend;
use crate::format::system::process::{Endpoint, Process, Scheme};
use crate::support::error::{Doing, Error};
use crate::support::exec::Tree;
use endpoint::Check;
use kubelet::Kubelet;
pub(crate) use stand_in::hand_over;

/// How long a process that has begun to exit may take over it.
const EXIT_TIMEOUT: Duration = Duration::from_secs(60);

/// A process, with its program found as the user's own shell would find it.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Launch {
    pub process: Process,
    pub program: PathBuf,
    /// Marks the Pod and the EndpointSlices that are this process's.
    pub tag: String,
}

/// What the host processes of one system share.
pub(crate) struct Surroundings {
    pub cluster: Arc<RunningCluster>,
    /// Their way to the API server.
    pub server: Cluster,
    pub admin: AuthInfo,
    /// Where they start.
    pub workdir: PathBuf,
    /// For their kubeconfigs, mounts and logs.
    pub files: PathBuf,
    /// That of the run that deployed them, not of the one that started the supervisor.
    pub env: Vec<(OsString, OsString)>,
    pub defect: Option<String>,
    pub log: Arc<Log>,
}

#[derive(Default)]
struct Status {
    /// The number of restarts that this status comes after.
    start: u32,
    /// The probe has passed, and the Pod and its endpoints say so.
    ready: bool,
    /// Why it is not ready.
    waiting: String,
    backend: Option<Backend>,
    /// The program's latest start, until it is stopped on request.
    tree: Option<Tree>,
    died: Option<Error>,
}

#[derive(Clone, Default)]
struct Reporter(channel::Sender<Status>);

impl Reporter {
    fn waiting(&self, reason: impl ToString) {
        self.0.send_modify(|status| status.waiting = reason.to_string());
    }
}

pub(crate) struct Host {
    launch: Launch,
    around: Arc<Surroundings>,
    reporter: Reporter,
    /// The number of restarts asked for.
    restarts: channel::Sender<u32>,
    task: Mutex<Option<AbortOnDropHandle<()>>>,
}

impl Host {
    /// Starts the process as soon as its Pod, and all that the Pod mounts, is there.
    pub fn start(launch: Launch, around: Arc<Surroundings>) -> Result<Self, Error> {
        let name = launch.process.name.0.clone();
        let dir = around.files.join(&name);
        let sink = (fs::create_dir_all(dir.join("root")))
            .and_then(|()| around.log.sink(&name, &dir.join("log")))
            .doing(format_args!("make the files of process `{name}`"))?;
        let (reporter, restarts) = (Reporter::default(), channel::Sender::new(0));
        let kubelet = Kubelet {
            launch: launch.clone(),
            around: around.clone(),
            dir,
            sink,
            reporter: reporter.clone(),
            restarts: restarts.subscribe(),
        };
        let task = tokio::spawn(async move {
            let Err(cause) = kubelet.run().await;
            let died = Error::Setup(format!("process `{name}`: {cause}"));
            kubelet
                .reporter
                .0
                .send_modify(|status| (status.ready, status.died) = (false, Some(died)));
        });
        let task = Mutex::new(Some(AbortOnDropHandle::new(task)));
        Ok(Self { launch, around, reporter, restarts, task })
    }

    pub fn name(&self) -> &str {
        &self.launch.process.name.0
    }

    /// Waits until the process of the latest restart is Ready.
    pub async fn ready(&self) -> Result<(), Error> {
        let start = *self.restarts.borrow();
        self.when(|status| status.ready && status.start >= start).await
    }

    pub async fn died(&self) -> Error {
        self.when(|_| false).await.expect_err("only death ends the wait")
    }

    /// How the process has died, if it has or is just doing so.
    pub async fn death(&self) -> Result<Option<Error>, Error> {
        let looking = format!("tell whether process `{}` is alive", self.name());
        let latest = self.reporter.0.borrow().tree;
        if let Some(tree) = latest.filter(|_| !self.is_dead())
            && tokio::task::spawn_blocking(move || tree.is_ending()).await.doing(&looking)?
        {
            // Its kubelet knows whether that was asked for.
            let news = tokio::time::timeout(EXIT_TIMEOUT, self.when(|it| it.tree != latest));
            return Ok(news.await.doing(&looking)?.err());
        }
        Ok(self.reporter.0.borrow().died.clone())
    }

    pub fn is_dead(&self) -> bool {
        self.reporter.0.borrow().died.is_some()
    }

    async fn when(&self, holds: impl Fn(&Status) -> bool) -> Result<(), Error> {
        let mut changes = self.reporter.0.subscribe();
        let status = changes.wait_for(|status| status.died.is_some() || holds(status)).await;
        status.expect("we hold the sender").died.clone().map_or(Ok(()), Err)
    }

    /// Why it is not Ready, if it is not.
    pub fn holdup(&self) -> Option<String> {
        let status = self.reporter.0.borrow();
        let (name, log) = (self.name(), &self.around.log);
        (!status.ready).then(|| {
            format!("process `{name}` is not ready: {}; {}", status.waiting, log.quote(name))
        })
    }

    /// Kills the process and starts it again. [`Self::ready`] then waits for the new one.
    pub fn restart(&self) {
        self.restarts.send_modify(|restarts| *restarts += 1);
    }

    pub async fn scrape(&self) -> Result<Vec<Scrape>, Error> {
        let Some(endpoint) = &self.launch.process.metrics else { return Ok(Vec::new()) };
        let latest = || self.reporter.0.borrow().tree;
        let backend = self.reporter.0.borrow().backend.clone();
        let (backend, tree) = (backend.zip(latest()))
            .ok_or_else(|| Error::Setup(format!("process `{}` is not running", self.name())))?;
        // A guarded endpoint asks the cluster who is calling. A user's own credentials stay with us.
        let user = match endpoint.scheme {
            Scheme::Https if self.around.cluster.provider.traits().is_host_processes => {
                self.around.admin.clone()
            }
            _ => AuthInfo::default(),
        };
        let path = endpoint.path.clone().or_else(|| Some("/metrics".to_owned()));
        let text =
            Check::new(&Endpoint { path, ..endpoint.clone() }, &backend, user)?.run().await?;
        match latest() == Some(tree) {
            true => Ok(vec![Scrape { instance: tree.program.to_string(), text }]),
            false => Err(Error::Setup(format!("process `{}` is restarting", self.name()))),
        }
    }

    /// Returns when the process is gone.
    pub async fn kill(&self) {
        if let Some(task) = self.task.lock().await.take() {
            task.abort();
            _ = task.await;
        }
    }

    /// Takes the process out of its Services.
    pub async fn withdraw(&self) -> Result<(), Error> {
        match (&self.launch.process.replaces, &self.around.cluster.routes) {
            (Some(replaced), Some(_)) => {
                let withdrawn = services::withdraw(
                    &self.around.cluster.api,
                    &replaced.namespace,
                    &self.launch.tag,
                );
                withdrawn
                    .await
                    .doing(format_args!("remove the endpoints of process `{}`", self.name()))
            }
            _ => Ok(()),
        }
    }
}
