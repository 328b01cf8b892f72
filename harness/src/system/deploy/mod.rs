//! One deployment of a system, inside the supervisor.

mod evidence;
mod handover;
mod redirect;
mod replicas;
mod stages;
mod start;
mod upgrade;

use std::future::pending;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures::FutureExt;
use futures::future::{join_all, select_all, try_join_all};
use serde::{Deserialize, Serialize};
use tokio::sync::{Mutex, watch};
use tokio_util::task::AbortOnDropHandle;

use super::containers::Kubelet;
use super::host::Host;
use super::install::Installation;
use super::kubelet::exits::{ExpectedExits, Permit};
use super::log::Log;
use super::pods::{self, Pods, Switches};
use super::request::DeployRequest;
use super::{LogCursor, Scrape, spread};
use crate::api::Api;
use crate::cluster::backend::RunningCluster;
use crate::format::system::LogLine;
use crate::proxy::Proxy;
use crate::support::backoff::Backoff;
use crate::support::error::{Error, InputError, suggest};
use crate::support::secrets;
use crate::support::sync::locked;
pub(crate) use replicas::Outage;

/// What a run learns about the system that it has deployed or joined.
#[derive(Clone, Serialize, Deserialize)]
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
    /// This is false if the supervisor is of an older build, which knows no replica and no upgrade.
    #[serde(default)]
    pub knows_replicas: bool,
    /// This is false if the supervisor is of an older build, whose proxy serves no stale list.
    #[serde(default)]
    pub serves_stale_lists: bool,
}

/// The parts of a deployment that an upgrade replaces.
#[derive(Clone)]
struct Parts {
    request: Arc<DeployRequest>,
    hosts: Vec<Arc<Host>>,
    starts: start::Starts,
    /// The workloads whose containers run on real nodes, once they are ready.
    pods: Vec<Arc<Pods>>,
}

pub(crate) struct Deployment {
    parts: watch::Sender<Parts>,
    pub log: Arc<Log>,
    cluster: Arc<RunningCluster>,
    /// The cluster's client. It is rate-limited if the system is only observed.
    api: Api,
    unproved: OnceLock<Vec<String>>,
    files: PathBuf,
    installation: Arc<Installation>,
    nodes: Mutex<spread::Nodes>,
    /// It runs the containers where nodes are simulated.
    kubelet: OnceLock<Kubelet>,
    expected_exits: ExpectedExits,
    /// These are for the processes that may always exit.
    permits: std::sync::Mutex<Vec<Permit>>,
    first_builds: upgrade::Builds,
    proxy: OnceLock<Proxy>,
    /// It is set while the pods on real nodes are led to the proxy.
    redirect: OnceLock<AbortOnDropHandle<()>>,
    switches: Switches,
}

impl Deployment {
    pub fn new(request: Arc<DeployRequest>, cluster: Arc<RunningCluster>) -> Self {
        Self {
            permits: Default::default(),
            first_builds: Default::default(),
            expected_exits: ExpectedExits::default(),
            kubelet: OnceLock::new(),
            api: request.options.observe_only.map_or_else(
                || cluster.api.clone(),
                |observe_only| cluster.api.capped(observe_only.rate),
            ),
            unproved: OnceLock::new(),
            parts: watch::Sender::new(Parts {
                request,
                hosts: Vec::new(),
                starts: Default::default(),
                pods: Vec::new(),
            }),
            log: Arc::default(),
            files: cluster.dir.join("system"),
            cluster,
            installation: Arc::default(),
            nodes: Mutex::default(),
            proxy: OnceLock::new(),
            redirect: OnceLock::new(),
            switches: Switches::default(),
        }
    }

    pub fn summary(&self) -> Summary {
        let has_senders = self.redirect.get().is_some()
            || self.kubelet.get().is_some()
            || !self.hosts().is_empty();
        let proxy = self.proxy.get().filter(|_| has_senders);
        Summary {
            proxy: proxy.map(|proxy| proxy.socket().to_owned()),
            unproved: self.unproved.get().cloned().unwrap_or_default(),
            processes: self.names(),
            is_current: true,
            simulated: self.simulated(),
            permits_exits: true,
            knows_replicas: true,
            serves_stale_lists: true,
        }
    }

    /// Learns the Secrets of the present request, and lets those of its processes exit that may.
    fn take_settings(&self) {
        let request = self.request();
        request.manifests.iter().for_each(|manifest| secrets::learn(&manifest.object.0));
        let may_exit = request.spec.processes.iter().filter(|process| process.may_exit);
        *locked(&self.permits) =
            may_exit.map(|it| self.expected_exits.permit(&it.name.0)).collect();
    }

    /// Waits until a process has died unexpectedly.
    pub async fn died(&self) -> Error {
        let mut changes = self.parts.subscribe();
        loop {
            let Parts { hosts, pods, .. } = changes.borrow_and_update().clone();
            let hosts = hosts.iter().map(|host| host.died().boxed());
            let pods = pods.iter().map(|pods| pods.died().boxed());
            let containers = self.kubelet.get().map(|kubelet| kubelet.died().boxed());
            let deaths = select_all(hosts.chain(pods).chain(containers).chain([pending().boxed()]));
            tokio::select! {
                (death, ..) = deaths => return death,
                _ = changes.changed() => {}
            }
        }
    }

    /// Returns the cause if a process has died unexpectedly by now. Unlike [`Self::died`], this
    /// inspects the processes, so it also finds a death that has not been reported yet.
    pub async fn death(&self) -> Result<Option<Error>, Error> {
        let (hosts, pods) = (self.hosts(), self.pods());
        let hosts = hosts.iter().map(|host| host.death().boxed());
        let pods = pods.iter().map(|pods| pods.death().boxed());
        let containers = self.kubelet.get().map(|kubelet| kubelet.death().boxed());
        let checks: Vec<_> = hosts.chain(pods).chain(containers).collect();
        let found = join_all(checks).await.into_iter().filter_map(Result::transpose);
        found.min_by_key(Result::is_err).transpose()
    }

    pub fn has_died(&self) -> bool {
        self.hosts().iter().any(|host| host.is_dead())
            || self.pods().iter().any(|pods| pods.is_dead())
            || self.kubelet.get().is_some_and(Kubelet::is_dead)
    }

    /// Returns the position of the end of the log. If a pod's log cannot be read, this marks a gap,
    /// so that only the cases which read past that position are affected.
    pub async fn log_end(&self) -> LogCursor {
        let all = self.pods();
        let reads = join_all(all.iter().map(|pods| pods.read_logs())).await;
        let end = self.log.end();
        for (pods, read) in all.iter().zip(reads) {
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
            try_join_all(self.pods().iter().map(|pods| pods.read_logs())).await?;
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

    fn request(&self) -> Arc<DeployRequest> {
        self.parts.borrow().request.clone()
    }

    fn hosts(&self) -> Vec<Arc<Host>> {
        self.parts.borrow().hosts.clone()
    }

    fn pods(&self) -> Vec<Arc<Pods>> {
        self.parts.borrow().pods.clone()
    }

    fn pods_context(&self) -> pods::Context<'_> {
        let Self { api, log, expected_exits, switches, .. } = self;
        pods::Context { api, log, expected_exits, switches, kind: self.cluster.kind.as_ref() }
    }

    /// The names of all that is meant to keep running.
    fn names(&self) -> Vec<String> {
        let (hosts, pods) = (self.hosts(), self.pods());
        let hosts = hosts.iter().filter(|host| !host.is_job()).map(|host| host.name());
        let named = hosts.chain(pods.iter().map(|pods| pods.name())).map(str::to_owned);
        named.chain(self.kubelet.get().into_iter().flat_map(Kubelet::names)).collect()
    }

    fn find(&self, name: &str) -> Result<Found<'_>, InputError> {
        let host = self.hosts().into_iter().find(|host| host.name() == name).map(Found::Host);
        let pods = self.pods().into_iter().find(|pods| pods.name() == name).map(Found::Pods);
        let kubelet = self.kubelet.get().filter(|it| it.names().iter().any(|it| it == name));
        host.or(pods).or(kubelet.map(Found::Containers)).ok_or_else(|| {
            let hint = suggest(name, self.names().iter().map(String::as_str));
            InputError::new(format_args!("the system has no process `{name}`{hint}"))
        })
    }
}

/// What runs the process that a case names.
enum Found<'a> {
    Host(Arc<Host>),
    Containers(&'a Kubelet),
    Pods(Arc<Pods>),
}
