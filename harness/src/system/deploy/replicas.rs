//! What steps do to the replicas of a deployed system, and how those come back.

use std::time::Duration;

use futures::FutureExt;
use k8s_openapi::api::coordination::v1::Lease;
use kube::ResourceExt;
use kube::api::ListParams;
use tokio::time::Instant;

use super::{Deployment, Found};
use crate::format::system::{Disruption, HttpCall, HttpReply, OldLease, RestartUntil};
use crate::support::error::{Doing, Error};
use crate::support::progress::Progress;
use crate::system::kubelet::disruption::Disrupted;
use crate::system::kubelet::exits::Permit;
use crate::system::pods::{self, holds_lease};
use crate::system::{HeldLease, Replica};
use crate::webhooks;

/// What must be undone when a disruption ends.
#[derive(Default)]
pub(crate) struct Outage {
    here: Option<Disrupted>,
    on_nodes: Option<pods::Outage>,
}

impl Outage {
    pub async fn end(self) -> Result<(), Error> {
        drop(self.here);
        match self.on_nodes {
            Some(outage) => outage.end().await,
            None => Ok(()),
        }
    }
}

impl Deployment {
    /// Returns the replicas of every process, in the order of their names.
    pub async fn replicas(&self, with_leases: bool) -> Result<Vec<Replica>, Error> {
        let mut all = self.local_replicas();
        for pods in self.pods() {
            all.extend(pods.replicas().await?);
        }
        all.sort_by(|a, b| a.name.cmp(&b.name));
        if with_leases {
            let leases = kube::Api::<Lease>::all(self.api.client().clone());
            let of_programs = ListParams::default().fields("metadata.namespace!=kube-node-lease");
            for lease in leases.list(&of_programs).await.doing("list the Leases")? {
                let holder = all.iter_mut().find(|replica| self.holds(replica, &lease));
                let seconds = lease.spec.as_ref().and_then(|spec| spec.lease_duration_seconds);
                holder.into_iter().for_each(|replica| {
                    replica.leases.push(HeldLease {
                        namespace: lease.namespace().unwrap_or_default(),
                        name: lease.name_any(),
                        duration: Duration::from_secs(seconds.unwrap_or(0).unsigned_abs().into()),
                    })
                });
            }
        }
        Ok(all)
    }

    fn local_replicas(&self) -> Vec<Replica> {
        let hosts = self.hosts().into_iter().filter(|it| !it.is_job()).map(|it| it.replica());
        hosts.chain(self.kubelet.get().into_iter().flat_map(|it| it.replicas())).collect()
    }

    fn holds(&self, replica: &Replica, lease: &Lease) -> bool {
        let Some(spec) = &lease.spec else { return false };
        let is_proxied = replica.remote_namespace.is_none() || self.redirect.get().is_some();
        match self.proxy.get().filter(|_| is_proxied) {
            _ if spec.holder_identity.as_deref().unwrap_or_default().is_empty() => false,
            Some(proxy) => proxy.author_of(&lease.metadata).is_some_and(|(sender, time)| {
                (&sender.process, &sender.replica) == (&replica.process, &replica.name)
                    && replica.since.is_some_and(|since| since <= time)
            }),
            None => holds_lease(replica, spec),
        }
    }

    /// Takes one replica out of service, or stops a whole workload on real nodes.
    /// `outage` is filled as soon as there is anything to undo, even if this is then cancelled.
    pub async fn disrupt(
        &self,
        process: &str,
        replica: Option<&str>,
        how: Disruption,
        outage: &mut Outage,
    ) -> Result<(), Error> {
        // The disruption would hide a crash that has not been reported yet.
        self.death().await?.map_or(Ok(()), Err)?;
        let is_whole_stop = replica.is_none() && matches!(how, Disruption::Stop(_));
        match (self.find(process)?, replica) {
            (Found::Host(host), ..) => outage.here = Some(host.disrupt(how).await?),
            (Found::Containers(kubelet), Some(replica)) => {
                outage.here = Some(kubelet.disrupt(process, replica, how).await?)
            }
            (Found::Pods(pods), ..) if is_whole_stop || self.redirect.get().is_some() => {
                outage.on_nodes.insert(pods::Outage::new(pods)).begin(replica, how).await?
            }
            _ => {
                return Err(Error::Setup(format!(
                    "`{process}` does not pass through the proxy, so it can only be restarted, or stopped as a whole"
                )));
            }
        }
        Ok(())
    }

    pub async fn send(
        &self,
        process: &str,
        replica: &str,
        call: &HttpCall,
    ) -> Result<HttpReply, Error> {
        match self.find(process)? {
            Found::Host(host) => host.send(call).await,
            Found::Containers(kubelet) => kubelet.send(process, replica, call).await,
            Found::Pods(_) => Err(Error::Setup(format!("`{process}` runs on real nodes"))),
        }
    }

    /// Restarts one replica of a process, or all.
    pub async fn restart(
        &self,
        process: &str,
        replica: Option<&str>,
        until: RestartUntil,
        lease: OldLease,
        timeout: Duration,
    ) -> Result<(), Error> {
        let deadline = Instant::now() + timeout;
        self.unless_it_dies(async {
            // The restart would hide a crash that has not been reported yet.
            self.death().await?.map_or(Ok(()), Err)?;
            let leaders = match lease {
                OldLease::Expires => Vec::new(),
                OldLease::Released => self.leaders(process, replica).await?,
            };
            let restart = async {
                match self.find(process)? {
                    Found::Pods(pods) => pods.restart(replica, deadline).await?,
                    Found::Containers(kubelet) => kubelet.restart(process, replica)?,
                    Found::Host(host) => host.restart(),
                }
                self.come_back(process, until, deadline, timeout).await
            };
            // A process may not be ready before it leads.
            tokio::try_join!(restart, self.hand_over(&leaders)).map(drop)
        })
        .await
    }

    /// Lets a process, or one replica of it, exit for as long as the result is kept.
    pub fn permit_exits(&self, process: &str, replica: Option<&str>) -> Result<Permit, Error> {
        self.find(process)?;
        Ok(match replica {
            Some(replica) => self.expected_exits.permit_replica(process, replica),
            None => self.expected_exits.permit(process),
        })
    }

    /// Waits until a process that may have exited or been stopped is ready, and its webhooks are
    /// proved.
    pub async fn recover(&self, process: &str, timeout: Duration) -> Result<(), Error> {
        let deadline = Instant::now() + timeout;
        self.unless_it_dies(async {
            self.death().await?.map_or(Ok(()), Err)?;
            self.come_back(process, RestartUntil::Proved, deadline, timeout).await
        })
        .await
    }

    async fn come_back(
        &self,
        process: &str,
        until: RestartUntil,
        deadline: Instant,
        timeout: Duration,
    ) -> Result<(), Error> {
        let ready = async {
            match self.find(process)? {
                Found::Pods(pods) => pods.ready().await,
                Found::Containers(kubelet) => kubelet.ready(process).map(Ok).await,
                Found::Host(host) => host.ready().await,
            }
        };
        tokio::time::timeout_at(deadline, ready).await.map_err(|_| {
            let reason = match self.why_not_ready().join("\n") {
                none if none.is_empty() => format!("process `{process}` has not come back"),
                reasons => reasons,
            };
            Error::Unanswered(format!("{timeout:?} after its restart, {reason}"))
        })??;
        let left = deadline.saturating_duration_since(Instant::now());
        match (until, self.find(process)?) {
            (RestartUntil::Proved, _) if !self.has_process_down().await? => {
                self.prove(left, &Progress::hidden()).await?;
            }
            (RestartUntil::PodReady, Found::Pods(pods)) => {
                let (settings, pods) = (&self.request().spec.webhooks, pods.live().await?);
                let has_limited_rights = self.request().options.observe_only.is_some();
                let routed =
                    webhooks::await_routes(&self.api, settings, &pods, has_limited_rights, left);
                Box::pin(routed).await?;
            }
            _ => {}
        }
        Ok(())
    }

    /// Whether steps have taken every replica of some process out of service. Its webhooks cannot
    /// be expected to answer then.
    async fn has_process_down(&self) -> Result<bool, Error> {
        let all = self.replicas(false).await?;
        let is_down = |process: &String| {
            all.iter().filter(|it| it.process == *process).all(|it| it.disruption.is_some())
        };
        Ok(all.iter().any(|replica| is_down(&replica.process))
            || self.pods().iter().any(|pods| pods.is_stopped()))
    }
}
