//! Counts the leases on the cluster, and decides when the supervisor shuts down.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio_util::sync::CancellationToken;

use super::rpc::Connection;

#[derive(Default)]
pub(super) struct Leases {
    holders: Mutex<Holders>,
    /// This is cancelled once nobody needs the cluster, or somebody has asked to take it down.
    pub closing: CancellationToken,
}

#[derive(Default)]
struct Holders {
    count: usize,
    kept: bool,
    broken: bool,
    /// The connections that are answered when the teardown has ended.
    waiting: Vec<Connection>,
}

/// Keeps the cluster up until it is dropped.
pub(super) struct Lease(Option<Arc<Leases>>);

impl Leases {
    /// Takes a lease. Returns `None` if the shutdown has already begun.
    pub fn take(self: &Arc<Self>) -> Option<Lease> {
        let mut holders = self.holders();
        holders.count += 1;
        (!self.closing.is_cancelled()).then(|| Lease(Some(self.clone())))
    }

    pub fn keep(&self) {
        self.holders().kept = true;
    }

    pub fn is_kept(&self) -> bool {
        self.holders().kept
    }

    /// Notes that the cluster has broken. It then goes with its last lease, even if it was to be
    /// kept.
    pub fn broke(&self) {
        let mut holders = self.holders();
        holders.broken = true;
        self.close_if_unwanted(&holders);
    }

    /// Begins the shutdown even if leases remain. `asker` is answered when the cluster is gone.
    pub fn down(&self, asker: Option<Connection>) {
        let mut holders = self.holders();
        holders.kept = false;
        holders.waiting.extend(asker);
        self.closing.cancel();
    }

    pub fn waiting(&self) -> Vec<Connection> {
        std::mem::take(&mut self.holders().waiting)
    }

    fn end(&self, holder: Option<Connection>) -> Option<Connection> {
        let mut holders = self.holders();
        holders.count -= 1;
        self.close_if_unwanted(&holders);
        if !self.closing.is_cancelled() {
            return holder;
        }
        holders.waiting.extend(holder);
        None
    }

    fn close_if_unwanted(&self, holders: &Holders) {
        if holders.count == 0 && (!holders.kept || holders.broken) {
            self.closing.cancel();
        }
    }

    fn holders(&self) -> MutexGuard<'_, Holders> {
        self.holders.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Lease {
    /// Ends the lease. If the cluster stays, this returns `holder` for the caller to answer.
    /// Otherwise `holder` is answered after the teardown.
    pub fn release(mut self, holder: Connection) -> Option<Connection> {
        self.0.take()?.end(Some(holder))
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if let Some(leases) = self.0.take() {
            leases.end(None);
        }
    }
}
