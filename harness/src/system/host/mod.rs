//! Runs a program of the system as a process on this machine, and does for it what a kubelet would.

mod address;
mod follow;
mod kubelet;
mod probes;
mod services;
mod stand_in;

use std::ffi::OsString;
use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use kube::config::{AuthInfo, Cluster};
use serde::{Deserialize, Serialize};
use tokio::sync::{Mutex, watch as channel};
use tokio_util::task::AbortOnDropHandle;

use super::kubelet::disruption::{Disrupted, Switch};
use super::kubelet::exits::ExpectedExits;
use super::kubelet::probe::{self, Check};
use super::log::Log;
use super::{Replica, Scrape};
use crate::cluster::backend::RunningCluster;
use crate::cluster::kubeconfig;
use crate::cluster::tunnel::Backend;
use crate::format::system::process::Process;
use crate::format::system::{Disruption, HttpCall, HttpReply};
use crate::proxy::Entrance;
use crate::support::error::{Doing, Error};
use crate::support::exec::Tree;
use crate::support::timeouts::scaled;
use kubelet::Kubelet;
pub(crate) use stand_in::hand_over;

/// How long a process that has begun to exit may take to finish.
pub(super) const EXIT_TIMEOUT: Duration = Duration::from_secs(60);

/// A process, with its program found as the user's own shell would find it.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Launch {
    pub process: Process,
    pub program: PathBuf,
    /// The label value that marks the Pod and the EndpointSlices of this process.
    pub tag: String,
    /// The kind of the workload that it replaces. Earlier releases could replace only a Deployment.
    #[serde(default = "deployment")]
    pub kind: String,
}

fn deployment() -> String {
    "Deployment".to_owned()
}

impl Launch {
    /// Whether it stands for a Job, and so is meant to exit.
    pub fn is_job(&self) -> bool {
        self.kind == "Job"
    }
}

/// What the host processes of one system share.
pub(crate) struct HostContext {
    pub cluster: Arc<RunningCluster>,
    /// The API server, which the processes reach directly if there is no proxy.
    pub server: Cluster,
    pub proxy: Option<Entrance>,
    pub admin: AuthInfo,
    /// The working directory of the processes.
    pub workdir: PathBuf,
    /// The directory for their kubeconfigs, mounts and logs.
    pub files: PathBuf,
    /// The environment of the run that deployed the system. The supervisor's own may come from
    /// another run.
    pub env: Vec<(OsString, OsString)>,
    pub defect: Option<String>,
    pub log: Arc<Log>,
    pub expected_exits: ExpectedExits,
}

#[derive(Default)]
struct Status {
    /// How many restarts had been asked for when this start of the process began.
    start: u32,
    /// Whether the probe has passed, and the Pod and its endpoints say so.
    ready: bool,
    /// Whether it stands for a Job, and has ended well.
    has_succeeded: bool,
    /// Why it is not ready.
    waiting: String,
    backend: Option<Backend>,
    /// The process ids of the program's latest start. They are cleared when it is stopped on
    /// request.
    tree: Option<Tree>,
    began: Option<SystemTime>,
    died: Option<Error>,
}

#[derive(Clone, Default)]
struct Reporter(channel::Sender<Status>);

impl Reporter {
    fn waiting(&self, reason: impl ToString) {
        self.0.send_modify(|status| status.waiting = reason.to_string());
    }
}

/// Returns the bearer token of a kubeconfig's user, which kube shows only when it writes one.
pub(super) fn admin_token(admin: &AuthInfo) -> Option<String> {
    Some(serde_json::to_value(admin).ok()?.get("token")?.as_str()?.to_owned())
}

pub(crate) struct Host {
    pub launch: Launch,
    pub context: Arc<HostContext>,
    reporter: Reporter,
    /// The number of restarts asked for.
    restarts: channel::Sender<u32>,
    switch: Switch,
    task: Mutex<Option<AbortOnDropHandle<()>>>,
}

impl Host {
    /// Starts the process after `go`, as soon as its Pod and all that the Pod mounts are there.
    pub fn start(
        launch: Launch,
        context: Arc<HostContext>,
        go: impl Future<Output = ()> + Send + 'static,
    ) -> Result<Self, Error> {
        let name = launch.process.name.0.clone();
        let dir = context.files.join(&name);
        let sink = (fs::create_dir_all(dir.join("root")))
            .and_then(|()| context.log.sink(&name, &dir.join("log")))
            .doing(format_args!("make the files of process `{name}`"))?;
        let (reporter, restarts) = (Reporter::default(), channel::Sender::new(0));
        let switch = Switch::default();
        let (server, listener) = match &context.proxy {
            Some(proxy) => {
                let listening = proxy.listen(switch.link(&name, &name));
                let (url, listener) = listening.doing("listen for the API proxy")?;
                (kubeconfig::server(url, &proxy.certificate), Some(listener))
            }
            None => (context.server.clone(), None),
        };
        let kubelet = Kubelet {
            server,
            switch: switch.clone(),
            launch: launch.clone(),
            context: context.clone(),
            dir,
            sink,
            reporter: reporter.clone(),
            restarts: restarts.clone(),
        };
        let task = tokio::spawn(async move {
            let _listener = listener;
            go.await;
            let Err(cause) = kubelet.run().await;
            let died = Error::Setup(format!("process `{name}`: {cause}"));
            kubelet
                .reporter
                .0
                .send_modify(|status| (status.ready, status.died) = (false, Some(died)));
        });
        let task = Mutex::new(Some(AbortOnDropHandle::new(task)));
        Ok(Self { launch, context, reporter, restarts, switch, task })
    }

    pub fn name(&self) -> &str {
        &self.launch.process.name.0
    }

    pub fn is_job(&self) -> bool {
        self.launch.is_job()
    }

    /// Waits until the process of the latest restart is Ready. A Job is awaited as an object, and
    /// a process that a step has taken out of service is not awaited.
    pub async fn ready(&self) -> Result<(), Error> {
        if self.is_job() || self.switch.get().is_some() {
            return Ok(());
        }
        let start = *self.restarts.borrow();
        self.when(|status| status.ready && status.start >= start).await
    }

    pub async fn died(&self) -> Error {
        self.when(|_| false).await.expect_err("only death ends the wait")
    }

    /// Returns the cause if the process has died unexpectedly, or is doing so right now.
    pub async fn death(&self) -> Result<Option<Error>, Error> {
        let looking = format!("tell whether process `{}` is alive", self.name());
        let latest = self.reporter.0.borrow().tree;
        if let Some(tree) = latest.filter(|_| !self.is_dead())
            && tokio::task::spawn_blocking(move || tree.is_ending()).await.doing(&looking)?
        {
            // Only the kubelet task knows whether this exit was asked for, so we wait for its
            // report.
            let report =
                tokio::time::timeout(scaled(EXIT_TIMEOUT), self.when(|it| it.tree != latest));
            return Ok(report.await.doing(&looking)?.err());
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
    pub fn why_not_ready(&self) -> Option<String> {
        let status = self.reporter.0.borrow();
        let (name, log) = (self.name(), &self.context.log);
        (!status.ready && !status.has_succeeded).then(|| {
            format!("process `{name}` is not ready: {}; {}", status.waiting, log.quote(name))
        })
    }

    /// Kills the process and starts it again. [`Self::ready`] then waits for the new one.
    pub fn restart(&self) {
        self.restarts.send_modify(|restarts| *restarts += 1);
    }

    pub fn replica(&self) -> Replica {
        let status = self.reporter.0.borrow();
        Replica::local(self.name(), self.name(), status.tree.and(status.began), self.switch.get())
    }

    /// Takes the process out of service. A stopped one has left its Services when this returns.
    pub async fn disrupt(&self, how: Disruption) -> Result<Disrupted, Error> {
        let running = Vec::from_iter(self.reporter.0.borrow().tree);
        let disrupted = self.switch.set(how, running).await?;
        if let Disruption::Stop(_) = how {
            self.when(|status| status.tree.is_none() && !status.ready).await?;
        }
        Ok(disrupted)
    }

    pub async fn send(&self, call: &HttpCall) -> Result<HttpReply, Error> {
        let backend = self.reporter.0.borrow().backend.clone();
        let unstarted = || Error::Unanswered(format!("process `{}` has not started", self.name()));
        probe::send(call, &backend.ok_or_else(unstarted)?).await
    }

    pub async fn scrape(&self) -> Result<Vec<Scrape>, Error> {
        let Some(endpoint) = &self.launch.process.metrics else { return Ok(Vec::new()) };
        let latest = || self.reporter.0.borrow().tree;
        let backend = self.reporter.0.borrow().backend.clone();
        let (backend, tree) = (backend.zip(latest()))
            .ok_or_else(|| Error::Setup(format!("process `{}` is not running", self.name())))?;
        // We send the administrator's token only if we made it ourselves, and never a user's own
        // credentials.
        let is_ours = self.context.cluster.provider.traits().is_host_processes;
        let token = admin_token(&self.context.admin).filter(|_| is_ours);
        let text = Check::metrics(endpoint, Arc::new(backend), token.as_deref())?.run().await?;
        match latest() == Some(tree) {
            true => Ok(vec![Scrape { instance: tree.program.to_string(), text }]),
            false => Err(Error::Setup(format!("process `{}` is restarting", self.name()))),
        }
    }

    /// Kills the process, and returns when it is gone.
    pub async fn kill(&self) {
        if let Some(task) = self.task.lock().await.take() {
            task.abort();
            _ = task.await;
        }
    }

    /// Takes the process out of its Services.
    pub async fn withdraw(&self) -> Result<(), Error> {
        match (&self.launch.process.replaces, &self.context.cluster.routes) {
            (Some(replaced), Some(_)) => {
                let withdrawn = services::withdraw(
                    &self.context.cluster.api,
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
