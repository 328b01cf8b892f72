//! A cluster's one place for a system, and who is using what is in it.

use std::sync::{Arc, Mutex, PoisonError};

use tokio::sync::{OnceCell, watch};

use crate::cluster::backend::RunningCluster;
use crate::support::error::Error;
use crate::support::progress::Progress;
use crate::system::deploy::Deployment;
use crate::system::request::DeployRequest;

#[derive(Default)]
pub(super) struct SystemSlot {
    /// Fair: while one run waits for the system to make way, later ones cannot join it.
    queue: tokio::sync::Mutex<()>,
    occupant: Mutex<Option<Arc<Occupant>>>,
}

pub(super) struct Occupant {
    pub deployment: Deployment,
    usage: watch::Sender<Usage>,
    removed: OnceCell<Result<(), Error>>,
}

#[derive(Default)]
struct Usage {
    users: usize,
    /// It was proved ready, and its removal has not begun.
    open: bool,
    /// A run with `--keep` has used it. It then stays until another system needs the place.
    kept: bool,
}

/// One run's use of the system.
pub(super) struct SystemLease(pub Arc<Occupant>);

impl SystemSlot {
    pub fn occupant(&self) -> Option<Arc<Occupant>> {
        self.occupant.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Joins the system that is there if it is the one ordered, and else replaces it.
    /// `seat` is filled as soon as there is anything to undo, also if this fails or is dropped.
    pub async fn enter(
        &self,
        request: DeployRequest,
        cluster: Arc<RunningCluster>,
        system_lease: &mut Option<SystemLease>,
        progress: &Progress,
    ) -> Result<(), Error> {
        let keep = request.how.keep;
        let _first = self.queue.lock().await;
        if let Some(present) = self.occupant() {
            let fit = present.deployment.request.fingerprint == request.fingerprint
                && !present.deployment.has_died();
            *system_lease = fit.then(|| present.join(keep)).flatten();
            if system_lease.is_some() {
                return Ok(());
            }
            self.vacate(present, progress).await?;
        }
        let doing = if request.how.visit.is_some() { "looking at" } else { "deploying" };
        progress.stage(format_args!("{doing} {}", request.spec.name));
        let occupant = Arc::new(Occupant {
            deployment: Deployment::new(request, cluster),
            usage: watch::Sender::new(Usage { users: 1, open: false, kept: keep }),
            removed: OnceCell::new(),
        });
        *self.occupant.lock().unwrap_or_else(PoisonError::into_inner) = Some(occupant.clone());
        *system_lease = Some(SystemLease(occupant.clone()));
        occupant.deployment.bring_up(progress).await?;
        occupant.usage.send_modify(|usage| usage.open = true);
        Ok(())
    }

    async fn vacate(&self, present: Arc<Occupant>, progress: &Progress) -> Result<(), Error> {
        let name = present.deployment.request.spec.name.clone();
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
            Some(_) => present.deployment.remove().await,
            None => self.remove(present).await,
        }
    }

    /// Gives up a seat. With `eager`, the last user of a system that is not kept removes it.
    pub async fn leave(
        &self,
        SystemLease(occupant): SystemLease,
        eager: bool,
    ) -> Result<(), Error> {
        let mut last = false;
        occupant.usage.send_modify(|usage| {
            usage.users -= 1;
            last = eager && usage.users == 0 && !usage.kept;
            usage.open &= !last;
        });
        if last { self.remove(occupant).await } else { Ok(()) }
    }

    /// Runs to its end, once, even if nobody waits for it any more.
    async fn remove(&self, occupant: Arc<Occupant>) -> Result<(), Error> {
        let removal = tokio::spawn(async move {
            occupant.removed.get_or_init(|| occupant.deployment.remove()).await.clone()
        });
        removal
            .await
            .unwrap_or_else(|error| Err(Error::Setup(format!("cannot remove the system: {error}"))))
    }

    /// Ends the system for good. Its objects need no removal if their cluster is about to go.
    pub async fn clear(&self, cluster_stays: bool) -> Result<(), Error> {
        let Some(occupant) = self.occupant() else { return Ok(()) };
        if cluster_stays && !occupant.removed.initialized() {
            return self.remove(occupant).await;
        }
        occupant.deployment.kill().await;
        Ok(())
    }
}

impl Occupant {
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
