//! Waits until an installed system is ready. The waits run side by side wherever one part may need
//! what another supplies.

use std::sync::Arc;
use std::time::Duration;

use futures::future::try_join_all;

use crate::api::Object;
use crate::support::error::Error;
use crate::support::progress::Progress;
use crate::system::deploy::Deployment;
use crate::system::host::Host;
use crate::system::install::{self, Queue, cert_manager};
use crate::system::ready::{self, Job, Workload};

impl Deployment {
    /// Writes what `queue` still holds, and proves the system ready.
    pub(super) async fn await_ready(&self, queue: &mut Queue<'_>) -> Result<(), Error> {
        let installer = queue.installer;
        let (timeout, progress) = (installer.timeout, installer.progress);
        let await_jobs = async |jobs: Vec<Job>| {
            try_join_all(jobs.iter().map(|job| self.await_job(job, progress))).await.map(drop)
        };
        let jobs = await_jobs(queue.take_jobs());
        let others = async {
            queue.retry_during(cert_manager::await_issued(&installer)).await?;
            if queue.has_late() {
                queue.retry_during(Box::pin(self.await_webhooks(progress))).await?;
                queue.write_late().await?;
            }
            let (written, hosts) = (self.workloads(), self.hosts());
            tokio::try_join!(biased; self.await_workloads(&written, &hosts, progress), queue.finish())?;
            let mut since = self.workloads();
            since.retain(|workload| !written.contains(workload));
            tokio::try_join!(
                self.await_workloads(&since, &[], progress),
                await_jobs(queue.take_jobs())
            )
        };
        tokio::try_join!(jobs, Box::pin(others))?;
        self.prove(timeout, progress).await?;
        let settled = tokio::time::timeout(timeout, self.mark_ready()).await;
        settled.map_err(|_| self.not_ready(format!("not ready after {timeout:?}:")))
    }

    /// Waits for the webhooks alone, since other workloads may need what is to pass through them.
    async fn await_webhooks(&self, progress: &Progress) -> Result<(), Error> {
        match install::webhook_backends(&self.installation.objects()) {
            Some(backends) => {
                let backends: Vec<_> = backends.into_iter().filter_map(Workload::of).collect();
                self.await_workloads(&backends, &[], progress).await?
            }
            None => self.await_workloads(&self.workloads(), &self.hosts(), progress).await?,
        }
        progress.live("proving webhooks");
        self.prove(self.request().options.timeout, &Progress::hidden()).await.map(drop)
    }

    pub(in crate::system::deploy) fn workloads(&self) -> Vec<Workload> {
        self.installation.objects().iter().filter_map(|object| Workload::of(object)).collect()
    }

    pub(super) async fn await_workloads(
        &self,
        workloads: &[Workload],
        hosts: &[Arc<Host>],
        progress: &Progress,
    ) -> Result<(), Error> {
        let timeout = self.request().options.timeout;
        let hosts = async {
            let ready = try_join_all(hosts.iter().map(|host| host.ready()));
            let ready = tokio::time::timeout(timeout, ready).await;
            ready.map_err(|_| self.not_ready(format!("not ready after {timeout:?}:")))?
        };
        let workloads = async {
            let ready = Box::pin(ready::wait(&self.api, workloads, timeout, progress)).await;
            ready.map_err(|error| self.not_ready(error.to_string()))
        };
        // A workload's own error says more than a process's timeout, which ends at the same time.
        let (hosts, ()) = tokio::try_join!(async { Ok(hosts.await) }, workloads)?;
        hosts.map(drop)
    }

    fn not_ready(&self, first: String) -> Error {
        Error::Setup([vec![first], self.why_not_ready()].concat().join("\n"))
    }

    pub(super) async fn await_job(&self, job: &Job, progress: &Progress) -> Result<(), Error> {
        // Our own log outlasts the Job's pods, and is the only one that a host process has.
        let name = self.log_name(&job.object);
        let reads_log = name.is_none() && self.runs(&job.object);
        let ended =
            Box::pin(job.wait(&self.api, self.request().options.timeout, reads_log, progress))
                .await;
        ended.map_err(|error| match name {
            Some(name) => Error::Setup(format!("{error}\n{}", self.log.quote(&name))),
            None => error,
        })
    }

    pub(in crate::system::deploy) async fn prove(
        &self,
        timeout: Duration,
        progress: &Progress,
    ) -> Result<Vec<String>, Error> {
        let objects = self.installation.objects();
        Box::pin(crate::webhooks::prove(
            &self.api,
            &self.request().spec.webhooks,
            &objects.iter().map(Arc::as_ref).collect::<Vec<&Object>>(),
            self.request().options.observe_only.is_some(),
            timeout,
            progress,
        ))
        .await
    }
}
