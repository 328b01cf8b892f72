//! A run's lease on the cluster that a supervisor owns.

use std::path::Path;

use super::client::Client;
use super::rpc::{Connection, Request};
use super::system_handle::{DeployFailure, SystemHandle};
use super::{acquire, client};
use crate::api::Api;
use crate::cluster::{ClusterInfo, ClusterOptions};
use crate::format::system::SystemSpec;
use crate::support::error::Error;
use crate::support::progress::Progress;
use crate::system::request::{DeployOptions, DeployRequest, ObserveOnly};

/// A lease on a cluster. It ends when it is dropped, or when this process dies.
pub(crate) struct ClusterLease {
    api: Api,
    info: ClusterInfo,
    deploy_options: DeployOptions,
    client: Client,
}

/// Permission to run a case on a shared cluster. It ends when it is dropped, or when this process
/// dies.
pub(crate) struct Turn {
    _held: Connection,
}

impl ClusterLease {
    /// Boots a cluster, joins a running one or connects to an existing one, as the options ask.
    /// Cancel-safe.
    pub async fn acquire(options: &ClusterOptions, progress: &Progress) -> Result<Self, Error> {
        let (client, info, api) = acquire::acquire(options, progress).await?;
        Ok(Self { api, info, deploy_options: DeployOptions::new(options), client })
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

    /// The cluster's private directory, which is removed with it.
    pub fn dir(&self) -> &Path {
        self.client.supervisor.dir().path()
    }

    /// Waits until a case may run beside others, or `alone`. Turns are given in the order of
    /// asking, across all processes. They are needed only if the cluster is
    /// [`ClusterInfo::shared`].
    pub async fn turn(&self, alone: bool) -> Result<Turn, Error> {
        let ((), held) =
            self.client.supervisor.ask(&Request::Turn { alone }, &Progress::hidden()).await?;
        Ok(Turn { _held: held })
    }

    /// Returns when a part of the control plane, or the supervisor, has stopped.
    pub async fn broken(&self) -> Error {
        self.client.supervisor.failure(&Request::Broken).await
    }

    /// Installs the system, unless it is only to be observed, and proves it ready. Cancel-safe.
    pub async fn deploy(
        &self,
        spec: &SystemSpec,
        observe_only: Option<ObserveOnly>,
        is_control: bool,
        progress: &Progress,
    ) -> Result<SystemHandle, DeployFailure> {
        let options = DeployOptions { observe_only, is_control, ..self.deploy_options };
        let request =
            DeployRequest::new(spec, &self.api, self.info.traits(), options, progress).await?;
        let needs_current = request.programs.containers.bubblewrap.is_some()
            || request.charts.iter().any(|chart| !chart.has_forecast());
        if needs_current && self.info.is_outdated {
            let why = "this kept cluster was started by an earlier release, which cannot deploy this system";
            return Err(Error::Setup(format!("{why}; take it down and start it again")).into());
        }
        SystemHandle::deploy(&self.client.supervisor, request, progress).await
    }

    /// Ends the lease. If it was the last one and the cluster is not kept, this returns when the
    /// cluster has been removed.
    pub async fn release(self) -> Result<(), Error> {
        let Client { supervisor, connection, exited } = self.client;
        match client::leave(connection, &Request::Release, exited).await {
            Ok(outcome) => outcome,
            Err(error) => {
                let gone = supervisor.gone(&error);
                if self.info.kept_as.is_none() {
                    client::remove_stale(supervisor.dir()).await?;
                }
                Err(gone)
            }
        }
    }
}
