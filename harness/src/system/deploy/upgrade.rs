//! Installs another system over the one that runs.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use kube::api::ListParams;
use serde_json::json;
use sha2::{Digest, Sha256};
use tokio::time::Instant;

use super::Deployment;
use super::start::retire;
use crate::api::Object;
use crate::support::backoff::Backoff;
use crate::support::error::{Doing, Error, InputError, Position};
use crate::support::progress::Progress;
use crate::support::sync::locked;
use crate::system::host::Host;
use crate::system::install;
use crate::system::ready::Workload;
use crate::system::request::DeployRequest;

/// This annotation of a pod template names the build that its pods must run.
const BUILD: &str = "seaworthy.dev/build";

/// The build that each name of an image, and each workload's `binary`, first stood for.
///
/// Two releases may use one name, such as `controller:latest`. Their workloads are then alike, so
/// no pod would be replaced, and the earlier program would pass for the later one.
#[derive(Default)]
pub(super) struct Builds(Mutex<BTreeMap<String, String>>);

impl Builds {
    /// Returns the builds that the workload runs under a name which first stood for another.
    fn others(&self, request: &DeployRequest, workload: &Object) -> Vec<String> {
        let mut first = locked(&self.0);
        let builds = request.programs.builds(workload).into_iter();
        let others =
            builds.filter(|(name, id)| first.entry(name.clone()).or_insert(id.clone()) != id);
        others.map(|(_, id)| id).collect()
    }

    /// Changes the pod template of a workload that runs such a build, so that it rolls out.
    pub fn mark(&self, request: &DeployRequest, workload: &mut Object) {
        let others = self.others(request, workload);
        if !others.is_empty() && Workload::of(workload).is_some() {
            let id = &hex::encode(Sha256::digest(others.concat()))[..12];
            let mark = json!({"spec": {"template": {"metadata": {"annotations": {BUILD: id}}}}});
            json_patch::merge(&mut workload.0, &mark);
        }
    }
}

impl Deployment {
    /// Installs `next` over the running system and proves it ready. The inner error says how the
    /// upgrade has failed, and the outer one why it could not be tried.
    pub async fn upgrade(&self, next: DeployRequest) -> Result<Result<(), Error>, Error> {
        let progress = Progress::hidden();
        self.cluster.api.forget_resources().await;
        self.refuse_taken_names(&next, &progress).await?;
        let (next, replaced) = self.fit(next)?;
        // As in a first installation, a container may exit until the system is ready.
        let _permits =
            Vec::from_iter(self.pods().iter().map(|it| self.expected_exits.permit(it.name())));
        self.parts.send_modify(|parts| parts.request = Arc::new(next));
        self.take_settings();
        self.prepare(&replaced, &progress).await?;

        let (followed, timeout) = (self.pods(), self.request().options.timeout);
        let mut rolling: BoxFuture<Result<(), Error>> = async {
            self.roll_out(true, &progress).await?;
            self.await_old_pods(timeout).await?;
            // The first proof may have been answered by a pod that has gone since.
            self.prove(timeout, &progress).await.map(drop)
        }
        .boxed();
        for pods in &followed {
            rolling = pods.keeping_logs(rolling).boxed();
        }
        let rolled = rolling.await;
        retire(&replaced).await?;
        if rolled.is_ok() && self.cluster.provider.traits().runs_containers {
            self.follow_pods().await?;
            self.death().await?;
        }
        if rolled.is_ok() {
            install::await_published(&self.cluster.api, &self.installation.objects()).await;
        }
        Ok(rolled)
    }

    /// Fits a request to what is running. Returns it, and the host processes that it replaces.
    fn fit(&self, mut next: DeployRequest) -> Result<(DeployRequest, Vec<Arc<Host>>), InputError> {
        let (running, traits) = (self.request(), self.cluster.provider.traits());
        for workload in self.installation.objects() {
            self.first_builds.others(&running, &workload);
        }
        if let Some(kubelet) = self.kubelet.get() {
            next.programs.containers.inherit(&kubelet.plan());
        }
        let mut replaced = self.hosts();
        replaced.retain(|host| {
            let is_same = |launch: &&mut _| {
                host.launch.is_same(&host.context.workdir, launch, next.spec.dir())
            };
            let same = next.programs.launches.iter_mut().find(is_same);
            same.map(|launch| launch.tag.clone_from(&host.launch.tag)).is_none()
        });
        let mut manifests = std::mem::take(&mut next.manifests);
        for manifest in &mut manifests {
            let workload = &manifest.object;
            if let Some(process) = running.programs.on_host(workload)
                && !traits.runs_containers
                && !next.programs.runs(workload)
            {
                return Err(Position::whole(&next.spec.file).error(format_args!(
                    "nothing here runs {workload}, which the process `{}` has run so far; give it a process or an image",
                    process.name
                )));
            }
            next.edit(manifest, traits)?;
            if !manifest.is_forecast {
                self.first_builds.mark(&next, &mut manifest.object);
            }
        }
        Ok((DeployRequest { manifests, ..next }, replaced))
    }

    /// Waits until no pod of a workload is being deleted. An old pod may go on working meanwhile.
    async fn await_old_pods(&self, timeout: Duration) -> Result<(), Error> {
        let deadline = Instant::now() + timeout;
        let mut backoff = Backoff::up_to(Duration::from_millis(50));
        for workload in self.workloads() {
            let api = kube::Api::<Pod>::namespaced(self.api.client().clone(), &workload.namespace);
            let own = ListParams::default().labels_from(&workload.selector(&self.api).await?);
            let listing = format!("list the pods of {workload}");
            while let Some(old) = (api.list_metadata(&own).await.doing(&listing)?.into_iter())
                .find(|pod| pod.metadata.deletion_timestamp.is_some())
            {
                if Instant::now() > deadline {
                    let old = old.name_any();
                    return Err(Error::Setup(format!(
                        "the old pod {old} of {workload} has not gone after {timeout:?}"
                    )));
                }
                backoff.pause().await;
            }
        }
        Ok(())
    }
}
