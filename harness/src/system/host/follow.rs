//! Chooses the one Pod of its workload that a host process runs for.

use std::future::pending;
use std::net::Ipv4Addr;
use std::sync::atomic::{AtomicU8, Ordering};

use futures::StreamExt;
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use kube::runtime::watcher;

use super::kubelet::{Ended, Kubelet};
use super::stand_in::{LABEL, abandon};
use crate::format::system::process::Replaced;
use crate::system::kubelet::watch::snapshots;
use crate::system::pods::is_live;
use crate::system::ready::revision;

impl Kubelet {
    /// Runs the process for one Pod after another, so that a rollout or a deleted Pod restarts it.
    /// Further replicas stay Pending, since no process runs for them.
    pub async fn follow(&self, replaced: &Replaced) -> Ended {
        let api = &self.context.cluster.api;
        let pods = kube::Api::<Pod>::namespaced(api.client().clone(), &replaced.namespace);
        let ours = watcher::Config::default().labels(&format!("{LABEL}={}", self.launch.tag));
        let mut changes = snapshots(pods, ours);
        let ip = self.context.cluster.routes.as_ref().map(|_| pod_ip());
        let mut current: Option<Pod> = None;
        self.reporter.waiting(format_args!("{} {replaced} has made no Pod", self.launch.kind));
        loop {
            let running = async {
                match &current {
                    Some(pod) => self.run_as(pod, ip).await,
                    None => pending().await,
                }
            };
            let successor = async {
                loop {
                    let pods = changes.next().await.unwrap_or_default();
                    let chosen = choose(current.as_ref(), &pods);
                    if chosen.and_then(Pod::uid) != current.as_ref().and_then(Pod::uid) {
                        return chosen.cloned();
                    }
                }
            };
            let next = tokio::select! {
                ended = running => return ended,
                pod = successor => pod,
            };
            self.reporter.0.send_modify(|status| (status.ready, status.tree) = (false, None));
            if let Some(left) = std::mem::replace(&mut current, next)
                && !self.launch.is_job()
            {
                self.reporter.waiting(format_args!("its Pod {} has no successor", left.name_any()));
                abandon(api, &left).await?;
            }
        }
    }
}

/// Stays with the current Pod until it goes, or until a rollout makes one from another template.
fn choose<'a>(current: Option<&Pod>, pods: &'a [Pod]) -> Option<&'a Pod> {
    let is_unstarted = |pod: &Pod| pod.status.as_ref().is_none_or(|it| it.start_time.is_none());
    let living = || pods.iter().filter(|pod| is_live(pod));
    // Timestamps have only whole seconds. Of two Pods from the same second, the one that we have
    // not started is the newer.
    let newest = living().max_by_key(|pod| (pod.creation_timestamp(), is_unstarted(pod)))?;
    match living().find(|pod| pod.uid() == current.and_then(Pod::uid)) {
        Some(kept) if revision(kept) == revision(newest) || !is_unstarted(newest) => Some(kept),
        _ => Some(newest),
    }
}

/// Returns an address for a Pod. It is from a range that is reserved for documentation, so no real
/// host has it.
fn pod_ip() -> Ipv4Addr {
    static NEXT: AtomicU8 = AtomicU8::new(0);
    Ipv4Addr::new(192, 0, 2, 1 + NEXT.fetch_add(1, Ordering::Relaxed) % 254)
}
