//! Says when a failure has waited on something that no simulated pod can do.

mod objects;

use std::sync::LazyLock;

use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use kube::api::ListParams;
use regex::Regex;

use crate::api::Api;
use crate::cluster::Capability;
use crate::cluster::nodes::{self, POD_OUTCOME};
use crate::engine::context::Context;
use crate::engine::environment::Environment;
use crate::engine::fault::{Awaited, Blame, Fault};
use crate::report::Finding;

pub(crate) const USE_KIND: &str = "Containers run with `--provider kind`.";

/// The API server answers with one of these when it is asked to reach a container, and the node has
/// no address or no kubelet. While a system's pods run, their kubelet gives the reason itself.
const NO_KUBELET: [&str; 2] = ["no preferred addresses found", ":10250, code 502"];

/// A command that waits for a container's end.
static AWAITS_END: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)\bwait\b.*=['\x22]?(complete|succeeded|failed)|--wait-for-jobs")
        .expect("a valid pattern")
});
static ADDRESS: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(\d+\.\d+\.\d+\.\d+)(:| port )\d").expect("a valid pattern"));

/// Returns a line for the end of the finding's message, if the simulation may be why it failed.
pub(crate) async fn blame(context: &Context, fault: &Fault, finding: &Finding) -> Option<String> {
    let Environment { api, cluster, options, .. } = &*context.environment;
    if fault.blame != Blame::System
        || options.without_system
        || cluster.capabilities.contains(&Capability::Kubelet)
    {
        return None;
    }
    let pods = simulated_pods(api).await?;
    let seen = finding.differences.iter().map(|it| &it.actual);
    let texts = seen.chain([&finding.message]).chain(&finding.events).chain(&finding.logs);
    if let Some(line) = dialled(&pods, texts.map(String::as_str)) {
        return Some(line);
    }
    let cause = match fault.awaited.as_deref()? {
        Awaited::Command { text } => for_command(context, &pods, text, &fault.message),
        Awaited::Log => idle_parts(context).map(|parts| format!("{parts}, and logs nothing.")),
        Awaited::Objects { source, found } => {
            let wait = objects::Wait { context, source, found, differences: &fault.differences };
            wait.cause(&pods).await
        }
    }?;
    Some(format!("{cause} {USE_KIND}"))
}

/// Returns a line for the end of a deployment's error, if it tells of a call to a simulated pod.
pub(crate) async fn blame_deployment(api: &Api, message: &str) -> Option<String> {
    ADDRESS.find(message)?;
    dialled(&simulated_pods(api).await?, [message].into_iter())
}

/// The running pods whose containers are all simulated.
async fn simulated_pods(api: &Api) -> Option<Vec<Pod>> {
    let running = ListParams::default().fields("status.phase=Running");
    let mut pods = kube::Api::<Pod>::all(api.client().clone()).list(&running).await.ok()?.items;
    pods.retain(|pod| {
        let all = pod.status.iter().flat_map(|status| status.container_statuses.iter().flatten());
        let ids = all.map(|it| it.container_id.as_deref().unwrap_or_default());
        ids.map(|id| id.starts_with(nodes::RUNTIME)).reduce(|all, one| all && one) == Some(true)
    });
    Some(pods)
}

fn name(pod: &Pod) -> String {
    format!("Pod {}/{}", pod.namespace().unwrap_or_default(), pod.name_any())
}

/// Looks for a refused connection to a simulated pod. The API server's calls to webhooks are among
/// those, since its errors name the endpoint.
fn dialled<'a>(pods: &[Pod], texts: impl Iterator<Item = &'a str>) -> Option<String> {
    let refusals =
        texts.flat_map(str::lines).filter(|line| line.to_lowercase().contains("connect"));
    let mut addresses = refusals.flat_map(|line| ADDRESS.captures_iter(line));
    let pod = addresses.find_map(|found| {
        let address = Some(&found[1]).filter(|it| nodes::is_simulated_address(it))?;
        pods.iter()
            .find(|pod| pod.status.as_ref().and_then(|it| it.pod_ip.as_deref()) == Some(address))
    })?;
    Some(format!("{} is simulated, so nothing answers at its address. {USE_KIND}", name(pod)))
}

/// We know of a command only its text and what it printed.
fn for_command(context: &Context, pods: &[Pod], text: &str, message: &str) -> Option<String> {
    if NO_KUBELET.iter().any(|refusal| message.contains(refusal)) {
        return Some(
            "A simulated pod has no container, so it has no log and takes no connection.".into(),
        );
    }
    let mut own =
        pods.iter().filter(|pod| pod.metadata.namespace.as_ref() == Some(&context.namespace));
    // The fault may be that of any line of a script, so there must be a sign of a wait that ran out.
    let ran_out =
        ["did not end within", "timed out", "deadline exceeded"].map(|it| message.contains(it));
    own.find(|pod| can_end(pod) && AWAITS_END.is_match(text) && ran_out.contains(&true))
        .map(never_ends)
}

/// Whether the pod is meant to end, and has not been told to.
fn can_end(pod: &Pod) -> bool {
    let mut all = pod.status.iter().flat_map(|status| status.container_statuses.iter().flatten());
    pod.spec.as_ref().and_then(|spec| spec.restart_policy.as_deref()) != Some("Always")
        && all.all(|it| it.state.as_ref().is_some_and(|state| state.running.is_some()))
}

fn never_ends(pod: &Pod) -> String {
    format!(
        "{} is simulated, so it ends only if `pods` or the annotation {POD_OUTCOME} says so.",
        name(pod)
    )
}

/// Begins a sentence with the first of the system's lasting workloads that is simulated. A hook or
/// a stand-in is not one that a case could wait on.
fn idle_parts(context: &Context) -> Option<String> {
    let lines = context.environment.system.as_ref()?.simulated().iter();
    let mut parts = lines.filter_map(|line| Some(line.split_once(": ")?.0));
    let kinds = ["Deployment", "StatefulSet", "DaemonSet"];
    let part = parts.find(|part| kinds.iter().any(|kind| part.starts_with(kind)))?;
    Some(format!("{part} is simulated"))
}
