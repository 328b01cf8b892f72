//! A cluster holds one system at a time. This tracks which one, and how many runs are using it.

use std::sync::{Arc, Mutex, PoisonError};

use tokio::sync::{OnceCell, watch};

use super::deployed::Deployed;
use crate::cluster::backend::RunningCluster;
use crate::support::error::Error;
use crate::support::progress::Progress;
use crate::system::request::DeployRequest;

#[derive(Default)]
pub(super) struct SystemSlot {
    /// Runs take this lock in the order of asking. So while one waits to replace the system, later
    /// ones cannot join that system and prolong the wait.
    queue: tokio::sync::Mutex<()>,
    current: Mutex<Option<Arc<Shared>>>,
}

/// The deployed system, and the runs that share it.
pub(super) struct Shared {
    system: Deployed,
    usage: watch::Sender<Usage>,
    removed: OnceCell<Result<(), Error>>,
}

#[derive(Default)]
struct Usage {
    users: usize,
    /// Whether runs may join the system: it was proved ready, and its removal has not begun.
    open: bool,
    /// Whether a run with `--keep` has used the system. It then stays until another replaces it.
    kept: bool,
}

/// One run's use of the system.
pub(super) struct SystemLease(pub Arc<Shared>);

impl SystemSlot {
    pub fn current(&self) -> Option<Arc<Shared>> {
        self.current.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Joins the deployed system if it is the one requested, and otherwise replaces it.
    /// `system_lease` is set as soon as there is anything to undo, even if this then fails or is
    /// cancelled.
    pub async fn acquire(
        &self,
        request: DeployRequest,
        cluster: Arc<RunningCluster>,
        system_lease: &mut Option<SystemLease>,
        progress: &Progress,
    ) -> Result<(), Error> {
        let keep = request.options.keep;
        let _first = self.queue.lock().await;
        if let Some(present) = self.current() {
            *system_lease = present.serves(&request).then(|| present.join(keep)).flatten();
            if system_lease.is_some() {
                return Ok(());
            }
            self.evict(present, progress).await?;
        }
        let doing = if request.options.observe_only.is_some() { "looking at" } else { "deploying" };
        progress.stage(format_args!("{doing} {}", request.spec.name));
        let system = Arc::new(Shared {
            system: Deployed::new(request, cluster),
            usage: watch::Sender::new(Usage { users: 1, open: false, kept: keep }),
            removed: OnceCell::new(),
        });
        *self.current.lock().unwrap_or_else(PoisonError::into_inner) = Some(system.clone());
        *system_lease = Some(SystemLease(system.clone()));
        system.deployment().bring_up(progress).await?;
        system.usage.send_modify(|usage| usage.open = true);
        Ok(())
    }

    async fn evict(&self, present: Arc<Shared>, progress: &Progress) -> Result<(), Error> {
        let name = present.request.spec.name.clone();
        if present.usage.borrow().users > 0 {
            progress.stage(format_args!("waiting for other runs to finish with {name}"));
        }
        _ = present.usage.subscribe().wait_for(|usage| usage.users == 0).await;
        present.usage.send_modify(|usage| usage.open = false);
        if matches!(present.removed.get(), Some(Ok(()))) {
            return Ok(());
        }
        progress.stage(format_args!("removing {name}"));
        // What blocked an earlier removal may have gone since.
        match present.removed.get() {
            Some(_) => present.deployment().remove().await,
            None => self.remove(present).await,
        }
    }

    /// Ends a lease. With `eager`, the last user of a system that is not kept removes it.
    pub async fn release(
        &self,
        SystemLease(system): SystemLease,
        eager: bool,
    ) -> Result<(), Error> {
        let mut last = false;
        system.usage.send_modify(|usage| {
            usage.users -= 1;
            last = eager && usage.users == 0 && !usage.kept;
            usage.open &= !last;
        });
        if last { self.remove(system).await } else { Ok(()) }
    }

    /// Removes the system, at most once. The removal runs to its end even if the caller is
    /// cancelled.
    async fn remove(&self, system: Arc<Shared>) -> Result<(), Error> {
        let removal = tokio::spawn(async move {
            let deployment = system.deployment();
            system.removed.get_or_init(|| deployment.remove()).await.clone()
        });
        removal
            .await
            .unwrap_or_else(|error| Err(Error::Setup(format!("cannot remove the system: {error}"))))
    }

    /// Stops the system at shutdown. Its objects are removed only if the cluster stays.
    pub async fn clear(&self, cluster_stays: bool) -> Result<(), Error> {
        let Some(system) = self.current() else { return Ok(()) };
        if cluster_stays && !system.removed.initialized() {
            return self.remove(system).await;
        }
        system.deployment().kill().await;
        Ok(())
    }
}

impl std::ops::Deref for Shared {
    type Target = Deployed;

    fn deref(&self) -> &Deployed {
        &self.system
    }
}

impl Shared {
    fn join(self: &Arc<Self>, keep: bool) -> Option<SystemLease> {
        let joined = self.usage.send_if_modified(|usage| {
            if usage.open {
                usage.users += 1;
                usage.kept |= keep;
            }
            usage.open
        });
        joined.then(|| SystemLease(self.clone()))
    }
}
