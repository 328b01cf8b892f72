//! The replicas of a workload on real nodes, and how all of them are stopped.

use std::time::{Duration, SystemTime};

use k8s_openapi::api::autoscaling::v1::Scale;
use k8s_openapi::api::coordination::v1::LeaseSpec;
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use serde_json::json;

use super::{Pods, has_ended, is_live};
use crate::api::Request;
use crate::format::system::StopSignal;
use crate::support::backoff::Backoff;
use crate::support::error::{Doing, Error};
use crate::support::sync::locked;
use crate::system::Replica;
use crate::system::ready::{Kind, Workload};

/// How many replicas a workload had before it was stopped.
pub(crate) struct ScaledDown(i32);

impl Pods {
    pub async fn replicas(&self) -> Result<Vec<Replica>, Error> {
        let describe = |pod: &Pod| {
            let statuses = pod.status.iter().flat_map(|it| &it.container_statuses).flatten();
            let starts =
                statuses.map(|it| it.state.as_ref()?.running.as_ref()?.started_at.as_ref());
            let last = starts.collect::<Option<Vec<_>>>().and_then(|all| all.into_iter().max());
            let since = last.map(|time| time.0.into());
            let local = Replica::local(self.name(), &pod.name_any(), since, None);
            Replica { remote_namespace: pod.namespace(), ..local }
        };
        Ok(self.source.list().await?.iter().filter(|pod| is_live(pod)).map(describe).collect())
    }

    /// Reads how many replicas to go back to after [`Self::stop`].
    pub async fn prepare_stop(&self) -> Result<ScaledDown, Error> {
        let workload = &self.source.workload;
        if workload.kind == Kind::DaemonSet {
            return Err(Error::Setup(format!("{workload} cannot be stopped on real nodes")));
        }
        let reply = self.source.api.send(&Request::get(self.scale_path())).await;
        let scale: Scale = reply.and_then(|it| it.json()).doing(format_args!("read {workload}"))?;
        Ok(ScaledDown(scale.spec.and_then(|spec| spec.replicas).unwrap_or_default()))
    }

    /// Scales the workload to nothing, and returns when its pods have gone.
    pub async fn stop(&self, signal: StopSignal) -> Result<(), Error> {
        let stopping = async {
            self.scale(0).await?;
            let mut backoff = Backoff::up_to(Duration::from_millis(50));
            loop {
                let mut left = self.source.list().await?;
                left.retain(|pod| !has_ended(pod));
                match signal {
                    _ if left.is_empty() => return Ok(()),
                    StopSignal::Kill => self.kill(&left).await?,
                    StopSignal::Term => {}
                }
                backoff.pause().await;
            }
        };
        self.keeping_logs(stopping).await
    }

    pub async fn scale_back(&self, ScaledDown(count): ScaledDown) -> Result<(), Error> {
        self.scale(count).await
    }

    pub fn is_stopped(&self) -> bool {
        *locked(&self.wanted) == Some(0)
    }

    async fn scale(&self, replicas: i32) -> Result<(), Error> {
        let patch = json!({"spec": {"replicas": replicas}});
        let scaled = self.source.api.send(&Request::merge_patch(self.scale_path(), &patch)).await;
        scaled.doing(format_args!("scale {}", self.source.workload))?;
        *locked(&self.wanted) = Some(replicas.unsigned_abs() as usize);
        Ok(())
    }

    fn scale_path(&self) -> String {
        let Workload { kind, namespace, name } = &self.source.workload;
        format!("/apis/apps/v1/namespaces/{namespace}/{}/{name}/scale", kind.plural())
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
