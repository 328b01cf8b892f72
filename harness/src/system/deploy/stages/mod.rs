//! The stages by which a system is brought up and taken out again.

mod install;
mod ready;

use std::fs;
use std::time::Duration;

use futures::future::try_join_all;

use super::Deployment;
use crate::api::Object;
use crate::cluster::Capability;
use crate::support::error::{Doing, Error};
use crate::support::progress::Progress;
use crate::system::host::Host;
use crate::system::install::{Foreign, Installer, Queue, uninstall};
use crate::system::pods::Pods;
use crate::system::request::ObserveOnly;

const REMOVAL_TIMEOUT: Duration = Duration::from_secs(120);

impl Deployment {
    /// Installs the system and proves it ready. However this ends, [`Self::remove`] undoes it.
    pub async fn bring_up(&self, progress: &Progress) -> Result<(), Error> {
        // Kinds may have come and gone since we last looked.
        self.cluster.api.forget_resources().await;
        if let Some(observe_only) = self.request.options.observe_only {
            return self.observe(observe_only, progress).await;
        }
        if let Some(kind) = &self.cluster.kind {
            kind.load(&self.request.programs.images, progress).await?;
        }
        self.start_kubelet().await?;
        self.nodes.lock().await.make_room(&self.cluster, &self.request.manifests).await?;
        let runs = |workload: &Object| self.runs(workload);
        let installer = Installer {
            api: &self.cluster.api,
            foreign: if self.cluster.provider.traits().is_ours {
                Foreign::Update
            } else {
                Foreign::Refuse
            },
            installation: &self.installation,
            timeout: self.request.options.timeout,
            progress,
            runs: &runs,
        };
        let mut queue = Queue::new(installer, !self.hosts().is_empty()).await?;
        self.unless_it_dies(async {
            // The futures of these stages are boxed, since they would overflow the stack unoptimised.
            Box::pin(self.install(&mut queue)).await?;
            self.start_hosts(progress);
            Box::pin(self.await_ready(&mut queue)).await
        })
        .await?;
        if self.cluster.provider.traits().runs_containers {
            self.follow_pods().await?;
        }
        let defines_kinds = |kind: &str| matches!(kind, "CustomResourceDefinition" | "APIService");
        if queue.awaited_kinds
            || self.installation.objects().iter().any(|it| defines_kinds(it.kind()))
        {
            self.cluster.new_kinds.notify_one();
        }
        Ok(())
    }

    /// Whether the containers of a workload, Job or Pod really run.
    fn runs(&self, workload: &Object) -> bool {
        self.cluster.capabilities.contains(&Capability::Kubelet)
            || self.request.programs.runs(workload)
    }

    async fn observe(&self, observe_only: ObserveOnly, progress: &Progress) -> Result<(), Error> {
        self.request.manifests.iter().for_each(|it| self.installation.add(it.object.clone()));
        if observe_only.look {
            self.await_workloads(&self.workloads(), &[], progress).await.map_err(|error| {
                Error::Setup(format!(
                    "{} must be installed and ready first: {error}",
                    self.request.spec.name
                ))
            })?;
        }
        if observe_only.prove {
            _ = self.unproved.set(self.prove(self.request.options.timeout, progress).await?);
        }
        if observe_only.follow {
            self.follow_pods().await?;
        }
        Ok(())
    }

    async fn follow_pods(&self) -> Result<(), Error> {
        let Self { request, api, log, expected_exits, .. } = self;
        _ = self.pods.set(Pods::among(self.workloads(), request, api, log, expected_exits).await?);
        Ok(())
    }

    /// Takes the system out of the cluster. Its processes stop once no object needs them.
    pub async fn remove(&self) -> Result<(), Error> {
        let uninstalled =
            uninstall(&self.cluster.api, &self.installation, REMOVAL_TIMEOUT, self.hurry()).await;
        let withdrawn = try_join_all(self.hosts().iter().map(Host::withdraw)).await;
        let stopped = self.stop_kubelet().await;
        let freed = self.nodes.lock().await.remove(&self.cluster).await;
        if self.files.exists() {
            fs::remove_dir_all(&self.files).doing("remove the system's files")?;
        }
        uninstalled.and(withdrawn.map(drop)).and(stopped).and(freed)
    }
}
