//! Decides when each object is written. One that the server cannot take yet is tried again while
//! the installation goes on, since a later step may supply what it lacks.

use std::mem::take;
use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};
use tokio::time::Instant;

use super::crds::{self, WithoutCa};
use super::installer::{Answer, failure};
use super::patience::Patience;
use super::{CONCURRENT_REQUESTS, Installer, Manifest, Rank, cert_manager, rank, services};
use crate::api::{ApiError, Object};
use crate::support::backoff::Backoff;
use crate::support::error::Error;
use crate::system::ready::Job;

/// The field manager of the objects that come from no chart.
pub(super) const MANAGER: &str = "seaworthy-install";

const LONGEST_PAUSE: Duration = Duration::from_millis(200);

pub(crate) struct Queue<'a> {
    pub installer: Installer<'a>,
    /// Whether an object has had to wait for its kind.
    pub awaited_kinds: bool,
    patience: Patience,
    /// APIServices, webhook configurations and policies, which would refuse whatever came after
    /// them until the system runs.
    held: Vec<Item>,
    /// The objects that wait until the webhooks are proved.
    late: Vec<Item>,
    /// The objects that the server has refused for now, each with the latest reason.
    refused: Vec<(Item, ApiError)>,
    /// The CRDs that wait for a CA bundle.
    unserved: Vec<Manifest>,
    /// The Jobs that have been written and really run.
    jobs: Vec<Job>,
}

struct Item {
    manifest: Manifest,
    manager: &'static str,
}

impl<'a> Queue<'a> {
    pub async fn new(installer: Installer<'a>, has_hosts: bool) -> Result<Self, Error> {
        Ok(Self {
            installer,
            awaited_kinds: false,
            patience: Patience::new(installer.api, has_hosts).await?,
            held: Vec::new(),
            late: Vec::new(),
            refused: Vec::new(),
            unserved: Vec::new(),
            jobs: Vec::new(),
        })
    }

    /// Writes the objects in the order of their ranks, except those that are held back or late.
    pub async fn add(&mut self, manifests: Vec<Manifest>) -> Result<(), Error> {
        if !manifests.is_empty() {
            self.installer.progress.stage(format_args!("installing {} objects", manifests.len()));
        }
        self.add_as(MANAGER, manifests).await
    }

    pub(super) async fn add_as(
        &mut self,
        manager: &'static str,
        mut manifests: Vec<Manifest>,
    ) -> Result<(), Error> {
        cert_manager::check(self.installer.installation, &manifests)?;
        manifests.sort_by_key(rank);
        let others =
            manifests.split_off(manifests.partition_point(|it| rank(it) == Rank::Definition));
        self.define(manager, manifests).await?;
        for manifest in others {
            let item = Item { manifest, manager };
            match rank(&item.manifest) {
                _ if item.manifest.late => self.late.push(item),
                Rank::ApiService | Rank::Admission => self.held.push(item),
                _ => self.write(item).await?,
            }
        }
        self.retry().await
    }

    /// Writes CRDs concurrently, and waits until their kinds are served.
    pub(super) async fn define(&mut self, manager: &str, crds: Vec<Manifest>) -> Result<(), Error> {
        let installer = &self.installer;
        let writes = crds.iter().map(|manifest| async move {
            installer.write(manifest, manager).await?.map(drop).map_err(|it| failure(manifest, it))
        });
        let writes = stream::iter(writes.collect::<Vec<_>>());
        writes.buffer_unordered(CONCURRENT_REQUESTS).try_collect::<()>().await?;
        let written: Vec<_> = crds.iter().collect();
        self.unserved.extend(crds::await_served(installer, &written, WithoutCa::Skip).await?);
        crds.into_iter().for_each(|manifest| installer.installation.add(manifest.object));
        Ok(())
    }

    /// Writes the APIServices, webhook configurations and policies that have been held back.
    pub async fn write_held(&mut self) -> Result<(), Error> {
        let Installer { installation, runs, .. } = self.installer;
        self.held.sort_by_key(|item| rank(&item.manifest));
        for mut item in take(&mut self.held) {
            if rank(&item.manifest) == Rank::ApiService
                && let object = &mut item.manifest.object
                && services::detach_if_simulated(object, &installation.objects(), runs)
            {
                installation.note_simulated(format!(
                    "APIService {}: its backend is simulated, so it serves no kind",
                    object.name()
                ));
            }
            self.write(item).await?;
        }
        Ok(())
    }

    pub fn has_late(&self) -> bool {
        !self.late.is_empty()
    }

    pub async fn write_late(&mut self) -> Result<(), Error> {
        for item in take(&mut self.late) {
            self.write(item).await?;
        }
        Ok(())
    }

    /// Returns the Jobs that have been written since the last call, and that really run.
    pub fn take_jobs(&mut self) -> Vec<Job> {
        take(&mut self.jobs)
    }

    async fn write(&mut self, item: Item) -> Result<(), Error> {
        match self.attempt(&item.manifest, item.manager).await? {
            Ok(written) => self.note_written(item.manifest.object, &written),
            Err(reason) => {
                self.awaited_kinds |= matches!(reason, ApiError::UnknownKind { .. });
                self.refused.push((item, reason));
            }
        }
        Ok(())
    }

    /// Writes an object that the next step needs, and waits if the server cannot take it yet.
    pub(super) async fn write_now(
        &mut self,
        manifest: &Manifest,
        manager: &str,
    ) -> Result<Object, Error> {
        let deadline = Instant::now() + self.installer.timeout;
        let mut backoff = Backoff::up_to(LONGEST_PAUSE);
        loop {
            match self.attempt(manifest, manager).await? {
                Ok(written) => return Ok(written),
                Err(reason) => {
                    self.patience.check(&self.installer, manifest, &reason, Some(deadline))?
                }
            }
            self.retry().await?;
            backoff.pause().await;
        }
    }

    /// Tries to write the object, and fails unless the server may yet take it.
    async fn attempt(&self, manifest: &Manifest, manager: &str) -> Result<Answer, Error> {
        match Box::pin(self.installer.write(manifest, manager)).await? {
            Err(reason @ ApiError::UnknownKind { .. }) => Ok(Err(reason)),
            // Its namespace is missing, or a webhook or an aggregated API does not answer.
            Err(reason) if matches!(reason.code(), Some(404 | 500 | 503)) => Ok(Err(reason)),
            Err(reason) => Err(failure(manifest, reason)),
            written => Ok(written),
        }
    }

    fn note_written(&mut self, object: Object, written: &Object) {
        let Installer { installation, runs, .. } = self.installer;
        if let Some(job) = Job::of(&object, written).filter(|_| object.kind() == "Job") {
            if !runs(&object) {
                installation
                    .note_simulated(format!("{object}: nothing runs it, so it is not awaited"));
            } else if object.0["spec"]["suspend"] != true {
                self.jobs.push(job);
            }
        }
        installation.add(object);
    }

    /// Tries each refused object once more. Cancel-safe.
    async fn retry(&mut self) -> Result<(), Error> {
        let mut index = 0;
        while let Some((item, _)) = self.refused.get(index) {
            match self.attempt(&item.manifest, item.manager).await? {
                Ok(written) => {
                    let (item, _) = self.refused.remove(index);
                    self.note_written(item.manifest.object, &written);
                }
                Err(reason) => {
                    self.refused[index].1 = reason;
                    index += 1;
                }
            }
        }
        Ok(())
    }

    /// Goes on trying the refused objects while `work` runs.
    pub async fn retry_during(
        &mut self,
        work: impl Future<Output = Result<(), Error>>,
    ) -> Result<(), Error> {
        let retries = async {
            let mut backoff = Backoff::up_to(LONGEST_PAUSE);
            while !self.refused.is_empty() {
                backoff.pause().await;
                self.retry().await?;
            }
            std::future::pending().await
        };
        tokio::select! {
            done = work => done,
            failed = retries => failed,
        }
    }

    /// Gives up the objects whose kinds are missing, in a run in which nothing could define them.
    pub fn drop_unknown_kinds(&mut self) {
        let is_unknown = |it: &mut (Item, ApiError)| matches!(it.1, ApiError::UnknownKind { .. });
        for (Item { manifest, .. }, reason) in self.refused.extract_if(.., is_unknown) {
            self.installer.progress.stage(format_args!("left out {}: {reason}", manifest.object));
        }
    }

    /// Returns when every refused object has been written, and every CRD is served.
    pub async fn finish(&mut self) -> Result<(), Error> {
        let deadline = Instant::now() + self.installer.timeout;
        let (installer, unserved) = (self.installer, take(&mut self.unserved));
        let unserved: Vec<_> = unserved.iter().collect();
        let served =
            async { crds::await_served(&installer, &unserved, WithoutCa::Wait).await.map(drop) };
        self.retry_during(served).await?;
        let mut backoff = Backoff::up_to(LONGEST_PAUSE);
        loop {
            self.retry().await?;
            if self.refused.is_empty() {
                return Ok(());
            }
            self.check_refused(Some(deadline))?;
            backoff.pause().await;
        }
    }

    /// Fails if any refused object is not worth waiting for.
    pub fn check_refused(&self, deadline: Option<Instant>) -> Result<(), Error> {
        let mut refused = self.refused.iter();
        refused.try_for_each(|(item, why)| {
            self.patience.check(&self.installer, &item.manifest, why, deadline)
        })
    }
}
