//! The supervisor's side of each request.

use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use tokio::sync::{RwLock, broadcast, watch};

use super::leases::{Lease, Leases};
use super::rpc::{Connection, Leased, Released, Reply, Request, failure_log};
use super::system_slot::{SystemLease, SystemSlot};
use crate::api;
use crate::cluster::backend::RunningCluster;
use crate::support::error::{Doing, Error};
use crate::support::progress::Progress;
use crate::support::timeouts::scaled;
use crate::support::whole_file::write_whole;
use crate::system::request::DeployRequest;

const HEALTH_TIMEOUT: Duration = Duration::from_secs(30);

pub(super) struct Server {
    pub leases: Arc<Leases>,
    /// This is `None` while the cluster boots, and an error once it has broken.
    cluster: watch::Sender<Option<Result<Arc<RunningCluster>, Error>>>,
    stages: broadcast::Sender<String>,
    /// A case that runs alone takes the write lock. The lock is fair, so such a case is not
    /// starved.
    turns: RwLock<()>,
    pub system_slot: SystemSlot,
    /// Whether the cluster serves a series of runs, as under nextest. The next run then most likely
    /// wants the same system.
    under_runner: bool,
}

impl Server {
    pub fn new(leases: Arc<Leases>, under_runner: bool) -> Self {
        let stages = broadcast::Sender::new(64);
        Self {
            leases,
            cluster: watch::Sender::new(None),
            stages,
            turns: RwLock::new(()),
            system_slot: SystemSlot::default(),
            under_runner,
        }
    }

    /// Returns a `Progress` whose lines go to every run that is waiting for the cluster or for a
    /// system.
    pub fn progress(&self) -> Progress {
        let stages = self.stages.clone();
        Progress::lines(move |text| drop(stages.send(text.to_owned())))
    }

    pub fn booted(&self, cluster: RunningCluster) {
        self.cluster.send_replace(Some(Ok(Arc::new(cluster))));
    }

    pub fn broke(&self, failure: Error) {
        self.cluster.send_replace(Some(Err(failure)));
        self.leases.broke();
    }

    pub fn failure(&self) -> Option<Error> {
        self.cluster.borrow().clone()?.err()
    }

    async fn broken(&self) -> Error {
        _ = self.cluster.subscribe().wait_for(|cluster| matches!(cluster, Some(Err(_)))).await;
        self.failure().expect("a broken cluster stays broken")
    }

    /// Serves one connection. It counts as a lease on the cluster until its request turns out to be
    /// for something else.
    pub async fn serve(self: Arc<Self>, mut peer: Connection, lease: Lease) {
        let closing = &self.leases.closing;
        let Some(Ok(request)) = closing.run_until_cancelled(peer.incoming.receive()).await else {
            return;
        };
        match request {
            Request::Lease { keep } => return self.lease(peer, lease, keep).await,
            Request::Down => return self.leases.down(Some(peer)),
            _ => drop(lease),
        }
        match request {
            Request::Turn { alone } => {
                _ = closing.run_until_cancelled(self.turn(peer, alone)).await
            }
            Request::Broken => self.reply::<()>(peer, async { Err(self.broken().await) }).await,
            Request::Deploy(request) => {
                request.options.scale.inspect(|scale| scale.apply());
                self.deploy(peer, *request).await
            }
            Request::System(query) => match self.system_slot.current() {
                Some(system) => self.query(peer, &system, query).await,
                None => peer.answer::<()>(Err(Error::Setup("no system is deployed".into()))).await,
            },
            Request::Lease { .. } | Request::Down | Request::Release => {}
        }
    }

    async fn lease(&self, mut peer: Connection, lease: Lease, keep: bool) {
        let Some(cluster) = self.while_wanted(&mut peer, self.working_cluster()).await else {
            return;
        };
        if keep && cluster.is_ok() {
            self.leases.keep();
        }
        let leased = |cluster: Arc<RunningCluster>| Leased {
            provider: cluster.provider,
            capabilities: cluster.capabilities.clone(),
            runs_pods: true,
        };
        peer.answer(cluster.map(leased)).await;
        if self.leases.closing.run_until_cancelled(peer.released()).await == Some(true)
            && let Some(mut peer) = lease.release(peer)
        {
            peer.answer(Ok(Released { last: false, broken: self.failure(), teardown: Ok(()) }))
                .await;
        }
    }

    /// Waits for the boot. If the cluster was up already, this checks that it still answers, since
    /// it may have stopped unnoticed.
    async fn working_cluster(&self) -> Result<Arc<RunningCluster>, Error> {
        let mut changes = self.cluster.subscribe();
        let was_up = changes.borrow().is_some();
        let cluster = changes.wait_for(Option::is_some).await.map(|cluster| cluster.clone());
        let cluster = cluster.ok().flatten().expect("we hold the sender")?;
        if was_up {
            let version = api::Request::get("/version");
            let answer =
                tokio::time::timeout(scaled(HEALTH_TIMEOUT), cluster.api.send(&version)).await;
            answer.doing("reach the cluster")?.doing("reach the cluster")?;
        }
        Ok(cluster)
    }

    async fn turn(&self, mut peer: Connection, alone: bool) {
        let taken = async {
            match alone {
                true => (None, Some(self.turns.write().await)),
                false => (Some(self.turns.read().await), None),
            }
        };
        let _turn = tokio::select! {
            turn = taken => turn,
            () = peer.incoming.closed() => return,
        };
        peer.answer(Ok(())).await;
        peer.released().await;
    }

    async fn deploy(&self, mut peer: Connection, request: DeployRequest) {
        let cluster = self.cluster.borrow().clone().and_then(Result::ok);
        let Some(cluster) = cluster else {
            return peer.answer::<()>(Err(self.broken().await)).await;
        };
        // Unless its removal is eager, the system stays until another replaces it. Most often it
        // simply goes with the cluster.
        let eager =
            !self.under_runner && (self.leases.is_kept() || !cluster.provider.traits().is_ours);
        let (mut system_lease, progress) = (None, self.progress());
        let failure_log = failure_log(&cluster.dir, &request);
        let acquired = self.unless_broken(self.system_slot.acquire(
            request,
            cluster.clone(),
            &mut system_lease,
            &progress,
        ));
        let acquired = self.while_wanted(&mut peer, acquired).await;

        let closing = &self.leases.closing;
        let outcome = match (acquired, &system_lease) {
            (Some(Ok(())), Some(SystemLease(system))) => {
                peer.answer(Ok(system.deployment().summary())).await;
                (closing.run_until_cancelled(peer.released()).await == Some(true)).then_some(Ok(()))
            }
            (Some(Err(error)), lease) => {
                let log = match lease.as_ref().map(|lease| lease.0.deployment()) {
                    Some(system) => system.evidence().await,
                    None => String::new(),
                };
                // The error matters more than its evidence.
                _ = write_whole(&failure_log, log.as_bytes());
                Some(Err(error))
            }
            (acquired, _) => acquired,
        };
        let released = match system_lease {
            Some(system_lease) => {
                closing
                    .run_until_cancelled(
                        self.unless_broken(self.system_slot.release(system_lease, eager)),
                    )
                    .await
            }
            None => Some(Ok(())),
        };
        match (outcome, released) {
            (Some(Err(error)), Some(Err(also))) if self.failure().is_none() => {
                peer.answer::<()>(Err(Error::Setup(format!("{error}\n{also}")))).await;
            }
            (Some(outcome), Some(released)) => peer.answer(outcome.and(released)).await,
            _ => {}
        }
    }

    pub async fn reply<T: Serialize>(
        &self,
        mut peer: Connection,
        work: impl Future<Output = Result<T, Error>>,
    ) {
        if let Some(answer) = self.while_connected(&mut peer, work).await {
            peer.answer(answer).await;
        }
    }

    /// Does `work`. Returns `None` if the client disconnects or the shutdown begins first.
    pub async fn while_connected<T>(
        &self,
        peer: &mut Connection,
        work: impl Future<Output = Result<T, Error>>,
    ) -> Option<Result<T, Error>> {
        tokio::select! {
            answer = self.unless_broken(work) => Some(answer),
            () = peer.incoming.closed() => None,
            () = self.leases.closing.cancelled() => None,
        }
    }

    async fn unless_broken<T>(
        &self,
        work: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        tokio::select! {
            biased;
            done = work => done,
            failure = self.broken() => Err(failure),
        }
    }

    /// Does `work`, and forwards its progress to the client. Returns `None` if the client
    /// disconnects or the shutdown begins first.
    async fn while_wanted<T>(
        &self,
        peer: &mut Connection,
        work: impl Future<Output = T>,
    ) -> Option<T> {
        let mut stages = self.stages.subscribe();
        let mut work = std::pin::pin!(work);
        loop {
            tokio::select! {
                biased;
                Ok(stage) = stages.recv() => drop(peer.outgoing.send(&Reply::<()>::Stage(stage)).await),
                done = &mut work => {
                    while let Ok(stage) = stages.try_recv() {
                        _ = peer.outgoing.send(&Reply::<()>::Stage(stage)).await;
                    }
                    return Some(done);
                }
                () = peer.incoming.closed() => return None,
                () = self.leases.closing.cancelled() => return None,
            }
        }
    }
}
