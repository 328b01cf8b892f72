//! Releases the Leases of replicas that are being killed, so that a successor need not wait for
//! them to expire.

use std::time::Duration;

use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::ResourceExt;
use kube::api::{Patch, PatchParams};
use serde_json::json;
use tokio::time::timeout;

use super::Deployment;
use crate::proxy::LEADER;
use crate::support::backoff::Backoff;
use crate::support::error::{Doing, Error};
use crate::system::{HeldLease, Replica};

/// The longest pause between two looks. A new process first asks for its Lease some 100 ms after
/// its start, and again only after seconds.
const POLL: Duration = Duration::from_millis(20);

/// A replica, one of its Leases, and the name under which it holds that.
pub(super) struct Leader {
    replica: Replica,
    lease: HeldLease,
    identity: String,
}

impl Deployment {
    /// Returns who leads among the replicas of a process, or whether this one does.
    pub(super) async fn leaders(
        &self,
        process: &str,
        only: Option<&str>,
    ) -> Result<Vec<Leader>, Error> {
        let mut replicas = self.replicas(true).await?;
        replicas.retain(|it| it.process == process && only.is_none_or(|name| it.name == name));
        let mut leaders = Vec::new();
        for replica in replicas {
            for lease in replica.leases.clone() {
                let leader = |(identity, _)| Leader {
                    replica: replica.clone(),
                    lease: lease.clone(),
                    identity,
                };
                leaders.extend(self.holder(&lease).await?.map(leader));
            }
        }
        Ok(leaders)
    }

    /// Releases each Lease once its holder has ended, and waits until one has been taken. None of
    /// this takes longer than a Lease lasts.
    pub(super) async fn hand_over(&self, leaders: &[Leader]) -> Result<(), Error> {
        let Some(longest) = leaders.iter().map(|it| it.lease.duration).max() else { return Ok(()) };
        let handing = async {
            for leader in leaders {
                self.release(leader).await?;
            }
            let mut backoff = Backoff::up_to(POLL);
            loop {
                for leader in leaders {
                    if self.holder(&leader.lease).await?.is_some() {
                        return Ok(());
                    }
                }
                backoff.pause().await;
            }
        };
        timeout(longest, handing).await.unwrap_or(Ok(()))
    }

    async fn release(&self, Leader { replica, lease, identity }: &Leader) -> Result<(), Error> {
        let lives = |it: &Replica| (&it.name, it.since) == (&replica.name, replica.since);
        let mut backoff = Backoff::up_to(POLL);
        while self.replicas(false).await?.iter().any(lives) {
            backoff.pause().await;
        }
        let held = self.holder(lease).await?.filter(|(holder, _)| holder == identity);
        let Some((_, revision)) = held else { return Ok(()) };
        self.release_config_map(lease, identity).await?;
        // This is how client-go gives a Lease up.
        let patch = Patch::Merge(json!({
            "metadata": {"resourceVersion": revision},
            "spec": {"holderIdentity": "", "leaseDurationSeconds": 1},
        }));
        unless_taken(self.leases(lease).patch(&lease.name, &PatchParams::default(), &patch).await)
    }

    /// Before 0.12, controller-runtime keeps its lock in a ConfigMap as well as in the Lease.
    async fn release_config_map(&self, lease: &HeldLease, identity: &str) -> Result<(), Error> {
        #[derive(serde::Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Lock {
            holder_identity: String,
        }
        let maps = kube::Api::<ConfigMap>::namespaced(self.api.client().clone(), &lease.namespace);
        let found = maps.get_opt(&lease.name).await.doing("read a leader's lock")?;
        let is_held = |map: &ConfigMap| {
            let lock = map.annotations().get(LEADER).and_then(|it| serde_json::from_str(it).ok());
            lock.is_some_and(|Lock { holder_identity }| holder_identity == identity)
        };
        let Some(map) = found.filter(is_held) else { return Ok(()) };
        let free = json!({"holderIdentity": "", "leaseDurationSeconds": 1}).to_string();
        let metadata =
            json!({"resourceVersion": map.resource_version(), "annotations": {LEADER: free}});
        let patch = Patch::Merge(json!({"metadata": metadata}));
        unless_taken(maps.patch(&lease.name, &PatchParams::default(), &patch).await)
    }

    /// Returns who holds a Lease, and at which revision.
    async fn holder(&self, lease: &HeldLease) -> Result<Option<(String, String)>, Error> {
        let found = self.leases(lease).get_opt(&lease.name).await.doing("read a Lease")?;
        Ok(found.and_then(|Lease { metadata, spec }| {
            spec?.holder_identity.filter(|it| !it.is_empty()).zip(metadata.resource_version)
        }))
    }

    fn leases(&self, lease: &HeldLease) -> kube::Api<Lease> {
        kube::Api::namespaced(self.api.client().clone(), &lease.namespace)
    }
}

/// A conflict means that a successor has the lock.
fn unless_taken<T>(released: kube::Result<T>) -> Result<(), Error> {
    match released {
        Err(kube::Error::Api(status)) if matches!(status.code, 404 | 409) => Ok(()),
        released => released.map(drop).doing("release a Lease"),
    }
}
