//! The stages by which a system is brought up and taken out again.

mod install;
mod ready;

use std::fs;
use std::sync::Arc;
use std::time::Duration;

use futures::future::try_join_all;

use super::Deployment;
use crate::api::Object;
use crate::cluster::Capability;
use crate::support::error::{Doing, Error};
use crate::support::progress::Progress;
use crate::support::timeouts::scaled;
use crate::system::host::Host;
use crate::system::install::{Foreign, Installer, Queue, uninstall};
use crate::system::pods::Pods;
use crate::system::request::{DeployRequest, ObserveOnly};

const REMOVAL_TIMEOUT: Duration = Duration::from_secs(120);

impl Deployment {
    /// Installs the system and proves it ready. However this ends, [`Self::remove`] undoes it.
    pub async fn bring_up(&self, progress: &Progress) -> Result<(), Error> {
        // Kinds may have come and gone since we last looked.
        self.cluster.api.forget_resources().await;
        self.take_settings();
        if let Some(observe_only) = self.request().options.observe_only {
            return self.observe(observe_only, progress).await;
        }
        self.prepare(&[], progress).await?;
        self.refuse_taken_names(&self.request(), progress).await?;
        self.roll_out(false, progress).await?;
        match self.cluster.provider.traits().runs_containers {
            true => self.follow_pods().await,
            false => Ok(()),
        }
    }

    /// Makes the cluster and this machine ready to run the programs of the present request.
    pub(super) async fn prepare(
        &self,
        replaced: &[Arc<Host>],
        progress: &Progress,
    ) -> Result<(), Error> {
        let request = self.request();
        if let Some(kind) = &self.cluster.kind {
            kind.load(&request.programs.images, progress).await?;
        }
        self.start_kubelet(replaced).await?;
        self.start_redirect(progress).await?;
        self.nodes.lock().await.make_room(&self.cluster, &request.manifests).await
    }

    /// Writes the objects of the present request, and proves the system ready.
    pub(super) async fn roll_out(
        &self,
        is_upgrade: bool,
        progress: &Progress,
    ) -> Result<(), Error> {
        let runs = |workload: &Object| self.runs(workload);
        let installer = self.installer(is_upgrade, &runs, progress);
        let mut queue = Queue::new(installer, !self.hosts().is_empty()).await?;
        self.unless_it_dies(async {
            // The futures of these stages are boxed, since they would overflow the stack unoptimised.
            Box::pin(self.install(&mut queue)).await?;
            self.start_hosts(progress);
            Box::pin(self.await_ready(&mut queue)).await
        })
        .await?;
        if queue.awaited_kinds
            || self.installation.objects().iter().any(|it| crate::api::defines_kinds(it.kind()))
        {
            self.cluster.new_kinds.notify_one();
        }
        Ok(())
    }

    fn installer<'a>(
        &'a self,
        is_upgrade: bool,
        runs: &'a (dyn Fn(&Object) -> bool + Sync),
        progress: &'a Progress,
    ) -> Installer<'a> {
        let is_ours = self.cluster.provider.traits().is_ours;
        Installer {
            api: &self.cluster.api,
            foreign: if is_ours { Foreign::Update } else { Foreign::Refuse },
            is_upgrade,
            installation: &self.installation,
            timeout: self.request().options.timeout,
            progress,
            runs,
        }
    }

    /// On a cluster that is not ours, refuses a request if somebody else has any of its names.
    pub(super) async fn refuse_taken_names(
        &self,
        request: &DeployRequest,
        progress: &Progress,
    ) -> Result<(), Error> {
        let installer = self.installer(false, &|_| false, progress);
        if installer.foreign == Foreign::Refuse {
            installer.refuse_taken_names(&request.manifests).await?;
            for chart in &request.charts {
                chart.refuse_taken_name(&installer).await?;
            }
        }
        Ok(())
    }

    /// Whether the containers of a workload, Job or Pod really run.
    fn runs(&self, workload: &Object) -> bool {
        self.cluster.capabilities.contains(&Capability::Kubelet)
            || self.request().programs.runs(workload)
    }

    async fn observe(&self, observe_only: ObserveOnly, progress: &Progress) -> Result<(), Error> {
        self.request().manifests.iter().for_each(|it| self.installation.add(it.object.clone()));
        if observe_only.look {
            self.await_workloads(&self.workloads(), &[], progress).await.map_err(|error| {
                Error::Setup(format!(
                    "{} must be installed and ready first: {error}",
                    self.request().spec.name
                ))
            })?;
        }
        if observe_only.prove {
            _ = self.unproved.set(self.prove(self.request().options.timeout, progress).await?);
        }
        if observe_only.follow {
            self.follow_pods().await?;
        }
        Ok(())
    }

    /// Begins to follow the pods of each workload on real nodes that is not followed yet.
    pub(super) async fn follow_pods(&self) -> Result<(), Error> {
        let found = Pods::among(self.workloads(), &self.request(), &self.pods_context()).await?;
        let known = self.pods();
        let is_same = |a: &Pods, b: &Pods| (a.name(), a.workload()) == (b.name(), b.workload());
        let reuse = |new: Pods| {
            known.iter().find(|old| is_same(old, &new)).cloned().unwrap_or_else(|| Arc::new(new))
        };
        self.parts.send_modify(|parts| parts.pods = found.into_iter().map(reuse).collect());
        Ok(())
    }

    /// Takes the system out of the cluster. Its processes stop once no object needs them.
    pub async fn remove(&self) -> Result<(), Error> {
        let uninstalled =
            uninstall(&self.cluster.api, &self.installation, scaled(REMOVAL_TIMEOUT), self.hurry())
                .await;
        let withdrawn = try_join_all(self.hosts().iter().map(|host| host.withdraw())).await;
        let stopped = self.stop_kubelet().await.and(self.stop_redirect().await);
        let freed = self.nodes.lock().await.remove(&self.cluster).await;
        if self.files.exists() {
            fs::remove_dir_all(&self.files).doing("remove the system's files")?;
        }
        uninstalled.and(withdrawn.map(drop)).and(stopped).and(freed)
    }
}
