//! One deployment of a system, inside the supervisor.

mod stages;

use std::fs;
use std::future::pending;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures::FutureExt;
use futures::future::{join_all, select_all, try_join_all};
use kube::config::{AuthInfo, Cluster, Kubeconfig};
use serde::{Deserialize, Serialize};
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::host::{Host, HostContext};
use super::install::Installation;
use super::log::Log;
use super::pods::Pods;
use super::request::DeployRequest;
use super::{LogCursor, Scrape, spread};
use crate::api::Api;
use crate::cluster::backend::RunningCluster;
use crate::cluster::{Capability, kubeconfig};
use crate::format::system::{LogLine, RestartUntil};
use crate::proxy::Proxy;
use crate::support::backoff::Backoff;
use crate::support::error::{Doing, Error, InputError, suggest};
use crate::support::progress::Progress;
use crate::support::secrets;

/// What a run learns about the system that it has deployed or joined.
#[derive(Serialize, Deserialize)]
pub(crate) struct Summary {
    pub processes: Vec<String>,
    /// The control socket of the proxy that its host processes pass through.
    pub proxy: Option<PathBuf>,
    pub unproved: Vec<String>,
    /// This is false if the supervisor is of an older build, which knows neither `Query::Death` nor
    /// `Query::Scrape`.
    #[serde(default)]
    pub is_current: bool,
    /// The parts of the system that do not really run.
    #[serde(default)]
    pub simulated: Vec<String>,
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
    /// The workloads whose containers really run, once they are ready.
    pods: OnceLock<Vec<Pods>>,
    proxy: OnceLock<Proxy>,
}

impl Deployment {
    pub fn new(request: DeployRequest, cluster: Arc<RunningCluster>) -> Self {
        request.manifests.iter().for_each(|manifest| secrets::learn(&manifest.object.0));
        Self {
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

    /// Begins to run the pods that have an image, as soon as they are bound to a node.
    async fn start_kubelet(&self) -> Result<(), Error> {
        Ok(())
    }

    /// From now on, a container that exits is a fault.
    fn mark_ready(&self) {}

    async fn stop_kubelet(&self) -> Result<(), Error> {
        Ok(())
    }

    async fn start_hosts(&self, progress: &Progress) -> Result<(), Error> {
        let admin = Kubeconfig::read_from(self.cluster.dir.join(kubeconfig::FILE));
        let mut admin = admin.doing("read the cluster's kubeconfig")?;
        let direct = admin.clusters.pop().and_then(|named| named.cluster).unwrap_or_default();
        let admin = admin.auth_infos.pop().and_then(|named| named.auth_info).unwrap_or_default();
        let context = Arc::new(HostContext {
            cluster: self.cluster.clone(),
            server: self.start_proxy(&admin).await?.unwrap_or(direct),
            admin,
            workdir: self.request.spec.dir().to_owned(),
            files: self.files.clone(),
            env: self.request.env.clone(),
            defect: self.request.spec.defect.clone(),
            log: self.log.clone(),
        });
        let hosts = self.request.programs.launches.iter().map(|launch| {
            progress.stage(format_args!("starting {}", launch.process.name));
            Host::start(launch.clone(), context.clone())
        });
        _ = self.hosts.set(hosts.collect::<Result<_, _>>()?);
        Ok(())
    }

    /// Starts the API proxy, and returns the kubeconfig entry that leads through it. There is none
    /// if the system has no host process or the provider no proxy. Nor is there one if a process
    /// would need a client certificate, since the proxy can forward only tokens.
    async fn start_proxy(&self, admin: &AuthInfo) -> Result<Option<Cluster>, Error> {
        let launches = &self.request.programs.launches;
        let tokens =
            admin.token.is_some() || launches.iter().all(|it| it.process.replaces.is_some());
        if launches.is_empty() || !tokens || !self.cluster.capabilities.contains(&Capability::Proxy)
        {
            return Ok(None);
        }
        let admin = self.cluster.dir.join(kubeconfig::FILE);
        let upstream = kubeconfig::settings(&admin, self.cluster.provider).await?;
        fs::create_dir_all(&self.files).doing("make the system's directory")?;
        let proxy = Proxy::start(&upstream, &self.files.join(".proxy"))?;
        let proxy = self.proxy.get_or_init(|| proxy);
        Ok(Some(kubeconfig::server(proxy.url(), proxy.certificate())))
    }

    pub fn summary(&self) -> Summary {
        Summary {
            proxy: self.proxy.get().map(|proxy| proxy.socket().to_owned()),
            unproved: self.unproved.get().cloned().unwrap_or_default(),
            processes: self.names().map(str::to_owned).collect(),
            is_current: true,
            simulated: self.simulated(),
        }
    }

    /// Names each part of the system that does not really run, with the reason.
    fn simulated(&self) -> Vec<String> {
        let request = &self.request;
        let is_replaced = |workload: &super::ready::Workload| {
            let mut replaced = request.programs.launches.iter().flat_map(|it| &it.process.replaces);
            replaced.any(|it| it.namespace == workload.namespace && it.name == workload.name)
        };
        (request.manifests.iter().filter_map(|it| super::ready::Workload::of(&it.object)))
            .filter(|it| !self.cluster.provider.traits().runs_containers && !is_replaced(it))
            .map(|workload| format!("{workload}: `images` has no image for it"))
            .chain(self.installation.simulated())
            .collect()
    }

    /// Waits until a process has died unexpectedly.
    pub async fn died(&self) -> Error {
        let hosts = self.hosts().iter().map(|host| host.died().boxed());
        let pods = self.pods().iter().map(|pods| pods.died().boxed());
        select_all(hosts.chain(pods).chain([pending().boxed()])).await.0
    }

    /// Returns the cause if a process has died unexpectedly by now. Unlike [`Self::died`], this
    /// inspects the processes, so it also finds a death that has not been reported yet.
    pub async fn death(&self) -> Result<Option<Error>, Error> {
        let hosts = self.hosts().iter().map(|host| host.death().boxed());
        let pods = self.pods().iter().map(|pods| pods.death().boxed());
        let checks: Vec<_> = hosts.chain(pods).collect();
        let found = join_all(checks).await.into_iter().filter_map(Result::transpose);
        found.min_by_key(Result::is_err).transpose()
    }

    pub fn has_died(&self) -> bool {
        self.hosts().iter().any(Host::is_dead) || self.pods().iter().any(Pods::is_dead)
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
        match self.pods_named(process) {
            Some(pods) => pods.scrape().await,
            None => self.host(process)?.scrape().await,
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
            if let Some(pods) = self.pods_named(process) {
                pods.restart(deadline).await?;
            } else {
                let host = self.host(process)?;
                host.restart();
                tokio::time::timeout_at(deadline, host.ready()).await.map_err(|_| {
                    let reason = host
                        .why_not_ready()
                        .unwrap_or_else(|| format!("process `{process}` has not come back"));
                    Error::Unanswered(format!("{timeout:?} after its restart, {reason}"))
                })??;
            }
            if until == RestartUntil::Proved {
                let left = deadline.saturating_duration_since(Instant::now());
                self.prove(left, &Progress::hidden()).await?;
            }
            Ok(())
        })
        .await
    }

    /// Kills the host processes, and returns when they are gone.
    pub async fn kill(&self) {
        join_all(self.hosts().iter().map(Host::kill)).await;
    }

    fn hosts(&self) -> &[Host] {
        self.hosts.get().map_or(&[], Vec::as_slice)
    }

    fn pods(&self) -> &[Pods] {
        self.pods.get().map_or(&[], Vec::as_slice)
    }

    fn pods_named(&self, name: &str) -> Option<&Pods> {
        self.pods().iter().find(|pods| pods.name() == name)
    }

    fn names(&self) -> impl Iterator<Item = &str> {
        self.hosts().iter().map(Host::name).chain(self.pods().iter().map(Pods::name))
    }

    fn host(&self, name: &str) -> Result<&Host, InputError> {
        self.hosts().iter().find(|host| host.name() == name).ok_or_else(|| {
            let hint = suggest(name, self.names());
            InputError::new(format_args!("the system has no process `{name}`{hint}"))
        })
    }
}
