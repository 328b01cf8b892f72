//! One deployment of a system, inside the supervisor.

mod evidence;
mod stages;
mod start;

use std::future::pending;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures::FutureExt;
use futures::future::{join_all, select_all, try_join_all};
use serde::{Deserialize, Serialize};
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::containers::Kubelet;
use super::host::Host;
use super::install::Installation;
use super::kubelet::exits::{ExpectedExits, Permit};
use super::log::Log;
use super::pods::Pods;
use super::request::DeployRequest;
use super::{LogCursor, Scrape, spread};
use crate::api::Api;
use crate::cluster::backend::RunningCluster;
use crate::format::system::{LogLine, RestartUntil};
use crate::proxy::Proxy;
use crate::support::backoff::Backoff;
use crate::support::error::{Error, InputError, suggest};
use crate::support::progress::Progress;
use crate::support::secrets;

/// What a run learns about the system that it has deployed or joined.
#[derive(Serialize, Deserialize)]
pub(crate) struct Summary {
    pub processes: Vec<String>,
    /// The control socket of the proxy that its traffic passes through.
    pub proxy: Option<PathBuf>,
    pub unproved: Vec<String>,
    /// This is false if the supervisor is of an older build, which knows neither `Query::Death` nor
    /// `Query::Scrape`.
    #[serde(default)]
    pub is_current: bool,
    /// The parts of the system that do not really run.
    #[serde(default)]
    pub simulated: Vec<String>,
    /// This is false if the supervisor is of an older build, which does not know `Query::PermitExits`.
    #[serde(default)]
    pub permits_exits: bool,
}

pub(crate) struct Deployment {
    pub request: DeployRequest,
    pub log: Arc<Log>,
    cluster: Arc<RunningCluster>,
    /// The cluster's client. It is rate-limited if the system is only observed.
    api: Api,
    unproved: OnceLock<Vec<String>>,
    files: PathBuf,
    installation: Installation,
    nodes: Mutex<spread::Nodes>,
    hosts: OnceLock<Vec<Host>>,
    starts: start::Starts,
    /// It runs the containers where nodes are simulated.
    kubelet: OnceLock<Kubelet>,
    expected_exits: ExpectedExits,
    /// These are for the processes that may always exit.
    _permits: Vec<Permit>,
    /// The workloads whose containers run on real nodes, once they are ready.
    pods: OnceLock<Vec<Pods>>,
    proxy: OnceLock<Proxy>,
}

impl Deployment {
    pub fn new(request: DeployRequest, cluster: Arc<RunningCluster>) -> Self {
        request.manifests.iter().for_each(|manifest| secrets::learn(&manifest.object.0));
        let expected_exits = ExpectedExits::default();
        let may_exit = request.spec.processes.iter().filter(|process| process.may_exit);
        Self {
            _permits: may_exit.map(|process| expected_exits.permit(&process.name.0)).collect(),
            expected_exits,
            starts: Default::default(),
            kubelet: OnceLock::new(),
            api: request.options.observe_only.map_or_else(
                || cluster.api.clone(),
                |observe_only| cluster.api.capped(observe_only.rate),
            ),
            unproved: OnceLock::new(),
            request,
            log: Arc::default(),
            files: cluster.dir.join("system"),
            cluster,
            installation: Installation::default(),
            nodes: Mutex::default(),
            hosts: OnceLock::new(),
            pods: OnceLock::new(),
            proxy: OnceLock::new(),
        }
    }

    pub fn summary(&self) -> Summary {
        Summary {
            proxy: self.proxy.get().map(|proxy| proxy.socket().to_owned()),
            unproved: self.unproved.get().cloned().unwrap_or_default(),
            processes: self.names(),
            is_current: true,
            simulated: self.simulated(),
            permits_exits: true,
        }
    }

    /// Waits until a process has died unexpectedly.
    pub async fn died(&self) -> Error {
        let hosts = self.hosts().iter().map(|host| host.died().boxed());
        let pods = self.pods().iter().map(|pods| pods.died().boxed());
        let containers = self.kubelet.get().map(|kubelet| kubelet.died().boxed());
        select_all(hosts.chain(pods).chain(containers).chain([pending().boxed()])).await.0
    }

    /// Returns the cause if a process has died unexpectedly by now. Unlike [`Self::died`], this
    /// inspects the processes, so it also finds a death that has not been reported yet.
    pub async fn death(&self) -> Result<Option<Error>, Error> {
        let hosts = self.hosts().iter().map(|host| host.death().boxed());
        let pods = self.pods().iter().map(|pods| pods.death().boxed());
        let containers = self.kubelet.get().map(|kubelet| kubelet.death().boxed());
        let checks: Vec<_> = hosts.chain(pods).chain(containers).collect();
        let found = join_all(checks).await.into_iter().filter_map(Result::transpose);
        found.min_by_key(Result::is_err).transpose()
    }

    pub fn has_died(&self) -> bool {
        self.hosts().iter().any(Host::is_dead)
            || self.pods().iter().any(Pods::is_dead)
            || self.kubelet.get().is_some_and(Kubelet::is_dead)
    }

    /// Returns the position of the end of the log. If a pod's log cannot be read, this marks a gap,
    /// so that only the cases which read past that position are affected.
    pub async fn log_end(&self) -> LogCursor {
        let reads = join_all(self.pods().iter().map(Pods::read_logs)).await;
        let end = self.log.end();
        for (pods, read) in self.pods().iter().zip(reads) {
            if let Err(error) = read {
                self.log.lost(pods.name(), error);
            }
        }
        end
    }

    /// Returns the lines from `from` on. With `wait`, it waits until there is at least one.
    pub async fn read_log(
        &self,
        from: LogCursor,
        wait: bool,
    ) -> Result<(Vec<LogLine>, LogCursor), Error> {
        let mut backoff = Backoff::up_to(Duration::from_millis(250));
        loop {
            try_join_all(self.pods().iter().map(Pods::read_logs)).await?;
            tokio::select! {
                biased;
                read = self.log.read(from, wait) => return read,
                () = backoff.pause(), if !self.pods().is_empty() => {}
            }
        }
    }

    async fn unless_it_dies(
        &self,
        work: impl Future<Output = Result<(), Error>>,
    ) -> Result<(), Error> {
        tokio::select! {
            biased;
            died = self.died() => Err(died),
            done = work => done,
        }
    }

    pub async fn scrape(&self, process: &str) -> Result<Vec<Scrape>, Error> {
        match self.find(process)? {
            Found::Pods(pods) => pods.scrape().await,
            Found::Containers(kubelet) => kubelet.scrape(process).await,
            Found::Host(host) => host.scrape().await,
        }
    }

    pub async fn restart(
        &self,
        process: &str,
        until: RestartUntil,
        timeout: Duration,
    ) -> Result<(), Error> {
        let deadline = Instant::now() + timeout;
        self.unless_it_dies(async {
            // The restart would hide a crash that has not been reported yet.
            self.death().await?.map_or(Ok(()), Err)?;
            match self.find(process)? {
                Found::Pods(pods) => pods.restart(deadline).await?,
                Found::Containers(kubelet) => kubelet.restart(process)?,
                Found::Host(host) => host.restart(),
            }
            self.come_back(process, until, deadline, timeout).await
        })
        .await
    }

    /// Lets a process exit for as long as the result is kept.
    pub fn permit_exits(&self, process: &str) -> Result<Permit, Error> {
        self.find(process)?;
        Ok(self.expected_exits.permit(process))
    }

    /// Waits until a process that may have exited is ready, and its webhooks are proved.
    pub async fn recover(&self, process: &str, timeout: Duration) -> Result<(), Error> {
        let deadline = Instant::now() + timeout;
        self.unless_it_dies(async {
            self.death().await?.map_or(Ok(()), Err)?;
            self.come_back(process, RestartUntil::Proved, deadline, timeout).await
        })
        .await
    }

    async fn come_back(
        &self,
        process: &str,
        until: RestartUntil,
        deadline: Instant,
        timeout: Duration,
    ) -> Result<(), Error> {
        let ready = async {
            match self.find(process)? {
                Found::Pods(pods) => pods.ready().await,
                Found::Containers(kubelet) => kubelet.ready(process).map(Ok).await,
                Found::Host(host) => host.ready().await,
            }
        };
        tokio::time::timeout_at(deadline, ready).await.map_err(|_| {
            let reason = match self.why_not_ready().join("\n") {
                none if none.is_empty() => format!("process `{process}` has not come back"),
                reasons => reasons,
            };
            Error::Unanswered(format!("{timeout:?} after its restart, {reason}"))
        })??;
        if until == RestartUntil::Proved {
            let left = deadline.saturating_duration_since(Instant::now());
            self.prove(left, &Progress::hidden()).await?;
        }
        Ok(())
    }

    fn hosts(&self) -> &[Host] {
        self.hosts.get().map_or(&[], Vec::as_slice)
    }

    fn pods(&self) -> &[Pods] {
        self.pods.get().map_or(&[], Vec::as_slice)
    }

    /// The names of all that is meant to keep running.
    fn names(&self) -> Vec<String> {
        let hosts = self.hosts().iter().filter(|host| !host.is_job()).map(Host::name);
        let named = hosts.chain(self.pods().iter().map(Pods::name)).map(str::to_owned);
        named.chain(self.kubelet.get().into_iter().flat_map(Kubelet::names)).collect()
    }

    fn find(&self, name: &str) -> Result<Found<'_>, InputError> {
        let host = self.hosts().iter().find(|host| host.name() == name).map(Found::Host);
        let pods = self.pods().iter().find(|pods| pods.name() == name).map(Found::Pods);
        let kubelet = self.kubelet.get().filter(|it| it.names().iter().any(|it| it == name));
        host.or(pods).or(kubelet.map(Found::Containers)).ok_or_else(|| {
            let hint = suggest(name, self.names().iter().map(String::as_str));
            InputError::new(format_args!("the system has no process `{name}`{hint}"))
        })
    }
}

/// What runs the process that a case names.
enum Found<'a> {
    Host(&'a Host),
    Containers(&'a Kubelet),
    Pods(&'a Pods),
}
