//! The replicas of a workload on real nodes, and the Leases that they hold.

use std::time::{Duration, SystemTime};

use k8s_openapi::api::coordination::v1::LeaseSpec;
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;

use super::Pods;
use crate::support::error::Error;
use crate::system::Replica;

impl Pods {
    pub async fn replicas(&self) -> Result<Vec<Replica>, Error> {
        let describe = |pod: &Pod| {
            let statuses = pod.status.iter().flat_map(|it| &it.container_statuses).flatten();
            let starts =
                statuses.map(|it| it.state.as_ref()?.running.as_ref()?.started_at.as_ref());
            let last = starts.collect::<Option<Vec<_>>>().and_then(|all| all.into_iter().max());
            let since = last.map(|time| time.0.into());
            let local =
                Replica::local(self.name(), &pod.name_any(), since, self.switches.of(pod).get());
            Replica { remote_namespace: pod.namespace(), ..local }
        };
        Ok(self.live().await?.iter().map(describe).collect())
    }
}

/// Whether the running program of a pod holds a Lease. Clients put their host name into the holder's
/// name, which is all that can be seen without the proxy.
pub(crate) fn holds_lease(replica: &Replica, lease: &LeaseSpec) -> bool {
    let holder = lease.holder_identity.as_deref().unwrap_or_default();
    let is_apart = |side: Option<char>| !side.is_some_and(|it| it.is_ascii_alphanumeric());
    let is_named = holder.match_indices(&replica.name).any(|(at, name)| {
        !holder[..at].ends_with(|it: char| it.is_ascii_alphanumeric() || it == '-')
            && is_apart(holder[at + name.len()..].chars().next())
    });
    // An earlier run in the same pod had the same host name. A start is given in whole seconds.
    let renewed = lease.renew_time.as_ref().map(|time| SystemTime::from(time.0));
    is_named && replica.since.is_some_and(|it| renewed >= Some(it + Duration::from_secs(1)))
}

#[cfg(test)]
mod tests {
    use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
    use k8s_openapi::jiff::Timestamp;

    use super::*;

    #[test]
    fn a_pod_holds_a_lease_that_names_it_and_that_its_present_run_has_renewed() {
        let since = SystemTime::UNIX_EPOCH + Duration::from_secs(100);
        let replica = Replica::local("manager", "op-1", Some(since), None);
        for (holder, renewed, holds) in [
            ("op-1_5f0c", 101, true),
            ("op-1-external-controller", 200, true),
            ("widgets/op-1", 200, true),
            ("op-1_5f0c", 100, false),
            ("op-10_5f0c", 200, false),
            ("other-op-1_5f0c", 200, false),
            ("", 200, false),
        ] {
            let lease = LeaseSpec {
                holder_identity: Some(holder.to_owned()),
                renew_time: Some(MicroTime(Timestamp::from_second(renewed).unwrap())),
                ..Default::default()
            };
            assert_eq!(holds_lease(&replica, &lease), holds, "{holder} at {renewed}");
        }
    }
}
