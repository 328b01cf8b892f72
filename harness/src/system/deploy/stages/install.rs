//! Writes the entries of `install` in their order, with the hooks of each chart.

use crate::cluster::kubeconfig;
use crate::format::system::Manifest;
use crate::support::error::Error;
use crate::system::deploy::Deployment;
use crate::system::install::helm::{Access, Chart, Event, Release};
use crate::system::install::{self, Queue, cert_manager};

impl Deployment {
    /// Writes every object that need not wait for the system to run.
    pub(super) async fn install(&self, queue: &mut Queue<'_>) -> Result<(), Error> {
        let (request, installer) = (self.request(), queue.installer);
        cert_manager::provide(queue, &request.manifests, &[]).await?;
        let mut rest: Vec<_> =
            request.manifests.iter().filter(|it| !it.is_forecast).cloned().collect();
        for chart in request.charts.iter().filter(|chart| chart.is_installed(&installer)) {
            // `helm upgrade` leaves a chart's `crds` directories alone.
            rest.retain(|it| it.entry != chart.index || it.object.kind() == "Namespace");
        }
        for chart in &request.charts {
            // A chart sees the entries before it and its own CRDs, and nothing later.
            let earlier = rest
                .extract_if(.., |it| it.entry <= chart.index || it.object.kind() == "Namespace");
            queue.add(earlier.collect()).await?;
            Box::pin(self.install_chart(chart, queue)).await?;
        }
        queue.add(rest).await?;
        queue.write_held().await?;
        if request.is_control {
            queue.drop_unknown_kinds();
        }
        queue.check_refused(None)
    }

    async fn install_chart(&self, chart: &Chart, queue: &mut Queue<'_>) -> Result<(), Error> {
        let request = self.request();
        let admin = self.cluster.dir.join(kubeconfig::FILE);
        let access = Access { kubeconfig: &admin, env: &request.env };
        let for_control = |manifests: &mut Vec<Manifest>| {
            if request.is_control {
                manifests.retain(|manifest| !install::acts(manifest));
                manifests.iter_mut().for_each(install::drop_dependence);
            }
        };
        let mut release = Release::render(chart, queue, access, for_control).await?;
        for manifest in &mut release.manifests {
            request.edit(manifest, self.cluster.provider.traits())?;
            self.admit(&manifest.object);
            if queue.installer.is_upgrade {
                self.first_builds.mark(&request, &mut manifest.object);
            }
        }
        cert_manager::provide(queue, &release.manifests, &request.manifests).await?;
        release.create_namespace(queue).await?;
        let [before, after] = release.events();
        self.run_hooks(&release, before, queue).await?;
        release.install(queue).await?;
        self.run_hooks(&release, after, queue).await?;
        release.record(queue).await
    }

    async fn run_hooks(
        &self,
        release: &Release<'_>,
        event: Event,
        queue: &mut Queue<'_>,
    ) -> Result<(), Error> {
        let installer = queue.installer;
        let mut hooks = release.hooks(event);
        for hook in &mut hooks {
            // It may need all that Helm would have installed by now.
            if hook.needs_system(&installer).await {
                queue.write_held().await?;
                match event {
                    Event::PreInstall => self.start_replacing_hosts(installer.progress),
                    // The earlier system is still running.
                    Event::PreUpgrade => {}
                    Event::PostInstall | Event::PostUpgrade => self.start_hosts(installer.progress),
                }
            }
            if let Some(job) = hook.start(queue).await? {
                let ended = async {
                    let ended = self.await_job(&job, installer.progress).await;
                    ended.map_err(|error| Error::Setup(format!("the {event} hook {error}")))
                };
                queue.retry_during(ended).await?;
            }
        }
        for hook in hooks.iter().rev() {
            hook.finish(&installer).await?;
        }
        Ok(())
    }
}
