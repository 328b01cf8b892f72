//! Starts and stops what really runs of a system: the proxy, the pods and the host processes.

use std::fs;
use std::sync::Arc;

use futures::future::{join_all, try_join_all};
use kube::config::{AuthInfo, Kubeconfig};
use tokio_util::sync::CancellationToken;

use super::Deployment;
use crate::api::Object;
use crate::cluster::{Capability, kubeconfig};
use crate::proxy::{Identity, Proxy};
use crate::support::error::{Doing, Error};
use crate::support::progress::Progress;
use crate::support::text::random_word;
use crate::system::containers::workload::PodSource;
use crate::system::containers::{self, API_NAMES, Kubelet};
use crate::system::host::{Host, HostContext, admin_token};
use crate::system::install::helm;

/// The signals on which host processes start.
#[derive(Clone, Default)]
pub(super) struct Starts {
    replacing: CancellationToken,
    others: CancellationToken,
}

impl Starts {
    fn of(&self, replaces: bool) -> &CancellationToken {
        if replaces { &self.replacing } else { &self.others }
    }
}

impl Deployment {
    /// Begins to run the pods that have an image, as soon as they are bound to a node. The host
    /// processes are set up too, but wait for their signal. Each first stops the `replaced` ones,
    /// which may hold its ports.
    pub(super) async fn start_kubelet(&self, replaced: &[Arc<Host>]) -> Result<(), Error> {
        let admin = Kubeconfig::read_from(self.cluster.dir.join(kubeconfig::FILE));
        let mut admin = admin.doing("read the cluster's kubeconfig")?;
        let direct = admin.clusters.pop().and_then(|named| named.cluster).unwrap_or_default();
        let admin = admin.auth_infos.pop().and_then(|named| named.auth_info).unwrap_or_default();
        let proxy = self.start_proxy(&admin).await?;
        let request = self.request();
        let plan = &request.programs.containers;
        if let Some(kubelet) = self.kubelet.get() {
            kubelet.upgrade(plan.clone());
        } else if let Some((bubblewrap, proxy)) = plan.bubblewrap.clone().zip(proxy) {
            let context = containers::Context {
                cluster: self.cluster.clone(),
                proxy: proxy.entrance(),
                // No process has a dot in its name.
                files: self.files.join(".containers"),
                defect: request.spec.defect.clone(),
                log: self.log.clone(),
                expected_exits: self.expected_exits.clone(),
                admin_token: admin_token(&admin),
            };
            _ = self.kubelet.set(Kubelet::start(plan.clone(), bubblewrap, context)?);
        }
        let context = Arc::new(HostContext {
            cluster: self.cluster.clone(),
            server: direct,
            proxy: proxy.map(Proxy::entrance),
            admin,
            workdir: request.spec.dir().to_owned(),
            files: match replaced.is_empty() {
                true => self.files.clone(),
                false => self.files.join(format!(".{}", random_word())),
            },
            env: request.env.clone(),
            defect: request.spec.defect.clone(),
            log: self.log.clone(),
            expected_exits: self.expected_exits.clone(),
        });
        let (starts, mut hosts) = (Starts::default(), self.hosts());
        hosts.retain(|host| !replaced.iter().any(|other| Arc::ptr_eq(host, other)));
        for launch in &request.programs.launches {
            if hosts.iter().all(|host| host.launch.tag != launch.tag) {
                let signal = starts.of(launch.process.replaces.is_some()).clone();
                let replaced = replaced.to_vec();
                let go = async move {
                    signal.cancelled().await;
                    // The upgrade does the same again, and reports any error.
                    _ = retire(&replaced).await;
                };
                hosts.push(Arc::new(Host::start(launch.clone(), context.clone(), go)?));
            }
        }
        self.parts.send_modify(|parts| (parts.hosts, parts.starts) = (hosts, starts));
        Ok(())
    }

    /// Starts the API proxy. There is none if nothing of the system runs here, or the provider has no
    /// proxy. Nor is there one if a process would need a client certificate, since the proxy can
    /// forward only tokens.
    async fn start_proxy(&self, admin: &AuthInfo) -> Result<Option<&Proxy>, Error> {
        if let Some(proxy) = self.proxy.get() {
            return Ok(Some(proxy));
        }
        let programs = &self.request().programs;
        let has_pods = programs.containers.bubblewrap.is_some();
        let tokens = admin.token.is_some()
            || programs.launches.iter().all(|it| it.process.replaces.is_some());
        let is_used = has_pods || !programs.launches.is_empty() || !programs.images.is_empty();
        if !is_used || !tokens || !self.cluster.capabilities.contains(&Capability::Proxy) {
            return Ok(None);
        }
        let admin = self.cluster.dir.join(kubeconfig::FILE);
        let upstream = kubeconfig::settings(&admin, self.cluster.provider).await?;
        fs::create_dir_all(&self.files).doing("make the system's directory")?;
        // Even if there is no pod now, an upgrade may bring one.
        let identity = match self.cluster.provider.traits().is_host_processes {
            true => Identity::of_cluster(&self.cluster.dir, &API_NAMES),
            false => Identity::self_signed(),
        };
        let identity = identity.doing("make the API proxy's certificate")?;
        let proxy = Proxy::start(
            &upstream,
            &self.files.join(".proxy"),
            identity,
            self.cluster.proxy_streams_lists,
        )?;
        Ok(Some(self.proxy.get_or_init(|| proxy)))
    }

    /// Starts the host processes that replace a workload, unless they have started.
    pub(super) fn start_replacing_hosts(&self, progress: &Progress) {
        self.signal(true, progress);
    }

    /// Starts all host processes that have not started.
    pub(super) fn start_hosts(&self, progress: &Progress) {
        self.start_replacing_hosts(progress);
        self.signal(false, progress);
    }

    fn signal(&self, replaces: bool, progress: &Progress) {
        let (go, request) = (self.parts.borrow().starts.of(replaces).clone(), self.request());
        let processes = request.programs.launches.iter().map(|launch| &launch.process);
        for process in
            processes.filter(|it| it.replaces.is_some() == replaces && !go.is_cancelled())
        {
            progress.stage(format_args!("starting {}", process.name));
        }
        go.cancel();
    }

    /// Tells the kubelet of a workload that is about to be installed.
    pub(super) fn admit(&self, workload: &Object) {
        self.kubelet.get().inspect(|kubelet| kubelet.plan().admit(workload));
    }

    /// Returns the name under which the log has the lines of a workload that runs here.
    pub(super) fn log_name(&self, workload: &Object) -> Option<String> {
        if let Some(process) = self.request().programs.on_host(workload) {
            return Some(process.name.0.clone());
        }
        let (plan, (source, _)) = (self.kubelet.get()?.plan(), PodSource::of(workload)?);
        plan.members.iter().find(|member| member.source == source).map(|it| it.name.clone())
    }

    /// Waits until every container is ready. From then on, one that exits is a fault.
    pub(super) async fn mark_ready(&self) {
        if let Some(kubelet) = self.kubelet.get() {
            kubelet.mark_ready().await;
        }
    }

    /// Says why each process and each workload that runs here is not ready.
    pub(super) fn why_not_ready(&self) -> Vec<String> {
        let pods = self.kubelet.get().into_iter().flat_map(Kubelet::why_not_ready);
        self.hosts().iter().filter_map(|host| host.why_not_ready()).chain(pods).collect()
    }

    /// Names each part of the system that does not really run, with the reason.
    pub(super) fn simulated(&self) -> Vec<String> {
        let programs = &self.request().programs;
        let objects = self.installation.objects();
        let workloads = (objects.iter())
            .filter(|_| !self.cluster.provider.traits().runs_containers)
            .filter(|it| programs.on_host(it).is_none())
            // The installation names the Jobs and hooks that it did not wait for.
            .filter(|it| (it.kind() != "Job" && !helm::is_hook(it)) || programs.runs(it));
        let lines = workloads.flat_map(|workload| programs.containers.simulated(workload));
        lines.chain(self.installation.simulated()).collect()
    }

    /// Kills the host processes, and gives deleted pods no more time to end.
    pub(super) async fn hurry(&self) {
        self.kubelet.get().inspect(|kubelet| kubelet.hurry());
        join_all(self.hosts().iter().map(|host| host.kill())).await;
    }

    /// Kills the containers, and deletes the pods that are left.
    pub(super) async fn stop_kubelet(&self) -> Result<(), Error> {
        let Some(kubelet) = self.kubelet.get() else { return Ok(()) };
        kubelet.stop().await;
        kubelet.delete_pods().await
    }

    /// Kills the host processes and the containers, and returns when they are gone.
    pub async fn kill(&self) {
        self.hurry().await;
        if let Some(kubelet) = self.kubelet.get() {
            kubelet.stop().await;
        }
    }
}

/// Kills host processes, and takes them out of their Services.
pub(super) async fn retire(hosts: &[Arc<Host>]) -> Result<(), Error> {
    join_all(hosts.iter().map(|host| host.kill())).await;
    try_join_all(hosts.iter().map(|host| host.withdraw())).await.map(drop)
}
