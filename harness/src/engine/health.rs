//! Whether the control plane was sick while a row ran. A failure then says nothing of the system.

use std::time::Duration;

use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::{Node, Pod};
use k8s_openapi::jiff::{SignedDuration, Timestamp, fmt::rfc2822::DateTimeParser};
use kube::ResourceExt;
use kube::api::ListParams;

use super::environment::Environment;
use crate::api::Request;
use crate::cluster::nodes::SIMULATED;

/// The programs that renew a Lease of their own name in `kube-system`.
const LEADERS: [&str; 2] = ["kube-controller-manager", "kube-scheduler"];
/// How long a program that has just come back needs to fill its caches.
const WARM_UP: Duration = Duration::from_secs(10);

/// Says what has been wrong with the control plane in the last `span`, if we can see that anything
/// has. What we may not read counts as healthy.
pub(super) async fn sickness(environment: &Environment, span: Duration) -> Option<String> {
    // The supervisor sees a process of its own end.
    if environment.cluster.traits().is_host_processes {
        return None;
    }
    // The times in objects are by the cluster's clock, which need not agree with ours.
    let now = match environment.api.open(&Request::get("/readyz")).await {
        Ok(reply) => {
            let date = reply.headers().get(http::header::DATE);
            date.and_then(|it| DateTimeParser::new().parse_timestamp(it).ok())
        }
        Err(error) if error.code().is_some_and(|code| code < 500) => None,
        Err(error) => {
            let error = error.to_string();
            let failed = Vec::from_iter(error.lines().filter(|line| !line.contains("[+]")));
            return Some(format!("the API server is not ready: {}", failed.join("; ")));
        }
    };
    let now = now.unwrap_or_else(Timestamp::now);
    let began = now.checked_sub(span).ok()?;
    let client = || environment.api.client().clone();
    let leases = kube::Api::<Lease>::namespaced(client(), "kube-system");
    for name in LEADERS {
        if let Ok(lease) = leases.get(name).await
            && let Some(what) = lapse(&lease, began, now)
        {
            return Some(format!("{name} {what}"));
        }
    }
    let pods = kube::Api::<Pod>::namespaced(client(), "kube-system");
    let pods = pods.list(&ListParams::default().labels("tier=control-plane")).await;
    if let Some(found) = pods.iter().flatten().find_map(|pod| outage(pod, began)) {
        return Some(found);
    }
    // A large cluster nearly always has some node that is down, and that the case never used.
    environment.is_own_cluster().then_some(())?;
    let real = ListParams::default().labels(&format!("{SIMULATED}!=true"));
    let nodes = kube::Api::<Node>::all(client()).list(&real).await.ok()?;
    nodes.iter().find_map(|node| {
        let conditions = node.status.as_ref()?.conditions.as_ref()?;
        let ready = conditions.iter().find(|it| it.type_ == "Ready")?;
        let has_changed = ready.last_transition_time.as_ref().is_some_and(|it| it.0 > began);
        (ready.status != "True" || has_changed)
            .then(|| format!("the node {} was not Ready", node.name_any()))
    })
}

fn lapse(lease: &Lease, began: Timestamp, now: Timestamp) -> Option<&'static str> {
    let spec = lease.spec.as_ref()?;
    let duration = SignedDuration::from_secs(spec.lease_duration_seconds?.into());
    let has_passed_on = spec.lease_transitions.unwrap_or(0) > 0
        && spec.acquire_time.as_ref().is_some_and(|it| it.0 + WARM_UP > began);
    match spec.renew_time.as_ref()?.0 + duration < now {
        true => Some("has stopped renewing its Lease"),
        false => has_passed_on.then_some("lost its Lease"),
    }
}

fn outage(pod: &Pod, began: Timestamp) -> Option<String> {
    let what = pod.status.as_ref()?.container_statuses.as_ref()?.iter().find_map(|container| {
        let running = container.state.as_ref().and_then(|it| it.running.as_ref());
        match running.and_then(|it| it.started_at.as_ref()) {
            None => Some("is not running"),
            Some(at) => {
                (container.restart_count > 0 && at.0 + WARM_UP > began).then_some("restarted")
            }
        }
    });
    Some(format!("the pod kube-system/{} {}", pod.name_any(), what?))
}
