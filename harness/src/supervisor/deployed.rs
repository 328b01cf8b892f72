//! The system that a cluster holds. A case may upgrade it, and the next one gets it back as it was
//! requested.

use std::sync::{Arc, Mutex};

use tokio::sync::watch;

use crate::cluster::backend::RunningCluster;
use crate::support::error::Error;
use crate::support::progress::Progress;
use crate::support::sync::locked;
use crate::system::deploy::Deployment;
use crate::system::request::DeployRequest;

pub(super) struct Deployed {
    pub request: Arc<DeployRequest>,
    cluster: Arc<RunningCluster>,
    deployment: Mutex<Arc<Deployment>>,
    /// Whether it may differ from what was requested.
    is_upgraded: watch::Sender<bool>,
    /// This is held while the system is restored.
    restoring: tokio::sync::Mutex<()>,
}

impl Deployed {
    pub fn new(request: DeployRequest, cluster: Arc<RunningCluster>) -> Self {
        let request = Arc::new(request);
        Self {
            deployment: Arc::new(Deployment::new(request.clone(), cluster.clone())).into(),
            request,
            cluster,
            is_upgraded: watch::Sender::new(false),
            restoring: Default::default(),
        }
    }

    pub fn deployment(&self) -> Arc<Deployment> {
        locked(&self.deployment).clone()
    }

    /// Whether a run that asks for `request` can use it as it is.
    pub fn serves(&self, request: &DeployRequest) -> bool {
        self.request.fingerprint == request.fingerprint
            && !*self.is_upgraded.borrow()
            && !self.deployment().has_died()
    }

    /// Waits until the requested system dies. The death of an upgraded one concerns only the case
    /// that has upgraded it.
    pub async fn died(&self) -> Error {
        let mut upgrades = self.is_upgraded.subscribe();
        loop {
            _ = upgrades.wait_for(|is_upgraded| !is_upgraded).await;
            let deployment = self.deployment();
            tokio::select! {
                biased;
                _ = upgrades.changed() => {}
                death = deployment.died() => return death,
            }
        }
    }

    /// Returns the cause if what runs now has died. It first waits for any restoring to end.
    pub async fn death(&self) -> Result<Option<Error>, Error> {
        drop(self.restoring.lock().await);
        self.deployment().death().await
    }

    /// See [`Deployment::upgrade`].
    pub async fn upgrade(&self, next: DeployRequest) -> Result<Result<(), Error>, Error> {
        // The upgrade would hide a crash that has not been reported yet.
        if let Some(death) = self.deployment().death().await? {
            return Ok(Err(death));
        }
        self.is_upgraded.send_replace(true);
        self.deployment().upgrade(next).await
    }

    /// Removes an upgraded system and deploys the requested one anew. A downgrade could leave
    /// behind what the upgrade has migrated.
    pub async fn restore(&self) -> Result<(), Error> {
        let _alone = self.restoring.lock().await;
        if *self.is_upgraded.borrow() {
            self.deployment().remove().await?;
            let anew = Arc::new(Deployment::new(self.request.clone(), self.cluster.clone()));
            *locked(&self.deployment) = anew.clone();
            anew.bring_up(&Progress::hidden()).await?;
            self.is_upgraded.send_replace(false);
        }
        Ok(())
    }
}
