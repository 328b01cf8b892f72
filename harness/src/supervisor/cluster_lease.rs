//! A run's lease on the cluster that a supervisor owns.

use super::client::{Exited, Found, Supervisor};
use super::rpc::{Connection, Request};
use super::state::StateDir;
use super::system_handle::SystemHandle;
use super::{acquire, client};
use crate::api::Api;
use crate::cluster::{ClusterInfo, ClusterOptions};
use crate::format::system::SystemSpec;
use crate::support::error::Error;
use crate::support::progress::Progress;
use crate::system::request::{DeployOptions, DeployRequest, ObserveOnly};

/// A lease on a cluster. Dropping it, or dying, ends the lease.
pub(crate) struct ClusterLease {
    pub(super) api: Api,
    pub(super) info: ClusterInfo,
    pub(super) deploying: DeployOptions,
    pub(super) supervisor: Supervisor,
    pub(super) lease: Connection,
    pub(super) exited: Option<Exited>,
}

/// The right to run a case. Dropping it, or dying, gives it back.
pub(crate) struct Turn {
    _held: Connection,
}

impl ClusterLease {
    /// Boots, joins or connects. Cancel-safe.
    pub async fn acquire(options: &ClusterOptions, progress: &Progress) -> Result<Self, Error> {
        acquire::acquire(options, progress).await
    }

    pub fn api(&self) -> &Api {
        &self.api
    }

    pub fn cap(&mut self, rate: std::num::NonZeroU32) {
        self.api = self.api.capped(rate);
    }

    pub fn info(&self) -> &ClusterInfo {
        &self.info
    }

    /// Waits, first come first served and across processes, until a case may run: beside others, or `alone`.
    /// The engine calls this only where `info().shared`.
    pub async fn turn(&self, alone: bool) -> Result<Turn, Error> {
        let ((), held) = self.supervisor.ask(&Request::Turn { alone }, &Progress::hidden()).await?;
        Ok(Turn { _held: held })
    }

    /// Returns when a part of the control plane, or the supervisor, has stopped.
    pub async fn broken(&self) -> Error {
        self.supervisor.failure(&Request::Broken).await
    }

    /// Installs the system, unless it is only to be visited, and proves it ready. Cancel-safe.
    pub async fn deploy(
        &self,
        spec: &SystemSpec,
        visit: Option<ObserveOnly>,
        is_control: bool,
        progress: &Progress,
    ) -> Result<SystemHandle, Error> {
        let how = DeployOptions { visit, is_control, ..self.deploying };
        let request =
            DeployRequest::new(spec, &self.api, self.info.traits(), how, progress).await?;
        SystemHandle::deploy(&self.supervisor, request, progress).await
    }

    /// Ends the lease. If it was the last and the cluster is not kept, returns when all is gone.
    pub async fn release(self) -> Result<(), Error> {
        match client::leave(self.lease, &Request::Release, self.exited).await {
            Ok(outcome) => outcome,
            Err(error) => {
                let gone = self.supervisor.gone(&error);
                if self.info.kept_as.is_none() {
                    clear(self.supervisor.dir()).await?;
                }
                Err(gone)
            }
        }
    }
}

/// Removes what a killed supervisor has left.
pub(super) async fn clear(dir: &StateDir) -> Result<(), Error> {
    match client::find(dir, false).await? {
        Found::Stale(vacancy, _) => vacancy.remove(),
        Found::Running(..) | Found::Nothing => Ok(()),
    }
}
