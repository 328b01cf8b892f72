//! The stages by which a system is brought up and taken out again.

use std::fs;
use std::time::Duration;

use futures::future::try_join_all;

use super::Deployment;
use crate::support::error::{Doing, Error};
use crate::support::progress::Progress;
use crate::system::host::Host;
use crate::system::install::{self, Foreign};
use crate::system::pods::Pods;
use crate::system::ready::{self, Workload};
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
        self.install(false, progress).await?;
        self.start_hosts(progress).await?;
        let proved = async {
            self.await_workloads(progress).await?;
            self.prove(self.request.options.timeout, progress).await?;
            self.install(true, progress).await?;
            self.mark_ready().await;
            Ok(())
        };
        self.unless_it_dies(proved).await?;
        if self.cluster.provider.traits().runs_containers {
            _ = self.pods.set(
                Pods::of(&self.request, &self.cluster.api, &self.log, &self.expected_exits).await?,
            );
        }
        let defines_kinds = |kind| matches!(kind, "CustomResourceDefinition" | "APIService");
        if self.request.manifests.iter().any(|manifest| defines_kinds(manifest.object.kind())) {
            self.cluster.new_kinds.notify_one();
        }
        Ok(())
    }

    async fn observe(&self, observe_only: ObserveOnly, progress: &Progress) -> Result<(), Error> {
        if observe_only.look {
            self.await_workloads(progress).await.map_err(|error| {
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
            _ = self
                .pods
                .set(Pods::of(&self.request, &self.api, &self.log, &self.expected_exits).await?);
        }
        Ok(())
    }

    async fn install(&self, late: bool, progress: &Progress) -> Result<(), Error> {
        let manifests: Vec<_> =
            self.request.manifests.iter().filter(|manifest| manifest.late == late).collect();
        let foreign =
            if self.cluster.provider.traits().is_ours { Foreign::Update } else { Foreign::Refuse };
        install::install(
            &self.cluster.api,
            manifests,
            foreign,
            &mut *self.installation.installed.lock().await,
            progress,
        )
        .await
    }

    async fn await_workloads(&self, progress: &Progress) -> Result<(), Error> {
        let workloads: Vec<_> = self
            .request
            .manifests
            .iter()
            .filter_map(|manifest| Workload::of(&manifest.object))
            .collect();
        let hosts = tokio::time::timeout(
            self.request.options.timeout,
            try_join_all(self.hosts().iter().map(Host::ready)),
        );
        let workloads = ready::wait(&self.api, &workloads, self.request.options.timeout, progress);
        let late = match tokio::try_join!(async { Ok(hosts.await.is_err()) }, workloads) {
            Ok((false, ())) => return Ok(()),
            Ok((true, ())) => format!("not ready after {:?}:", self.request.options.timeout),
            Err(error) => error.to_string(),
        };
        let reasons = self.why_not_ready();
        Err(Error::Setup(std::iter::once(late).chain(reasons).collect::<Vec<_>>().join("\n")))
    }

    pub(super) async fn prove(
        &self,
        timeout: Duration,
        progress: &Progress,
    ) -> Result<Vec<String>, Error> {
        let objects: Vec<_> =
            self.request.manifests.iter().map(|manifest| &manifest.object).collect();
        crate::webhooks::prove(
            &self.api,
            &self.request.spec.webhooks,
            &objects,
            self.request.options.observe_only.is_some(),
            timeout,
            progress,
        )
        .await
    }

    /// Takes the system out of the cluster. Its processes stop once no object needs them.
    pub async fn remove(&self) -> Result<(), Error> {
        let installed = self.installation.installed.lock().await;
        let uninstalled =
            install::uninstall(&self.cluster.api, &installed, REMOVAL_TIMEOUT, self.hurry()).await;
        let withdrawn = try_join_all(self.hosts().iter().map(Host::withdraw)).await;
        let stopped = self.stop_kubelet().await;
        let freed = self.nodes.lock().await.remove(&self.cluster).await;
        if self.files.exists() {
            fs::remove_dir_all(&self.files).doing("remove the system's files")?;
        }
        uninstalled.and(withdrawn.map(drop)).and(stopped).and(freed)
    }
}
