//! The status that a kubelet would give a pod. No I/O.

use std::time::Duration;

use k8s_openapi::api::core::v1::{
    Container, ContainerState, ContainerStateRunning, ContainerStateTerminated,
    ContainerStateWaiting, ContainerStatus, Pod, PodCondition, PodIP, PodSpec, PodStatus,
    ResourceRequirements,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::ResourceExt;

use super::{MANAGER, POD_OUTCOME};
use crate::api::by_name;

/// The parts of a status that decide whether a pod runs, as paths into a managed-fields entry.
const KUBELET_FIELDS: [&str; 7] = [
    "/f:status/f:phase",
    "/f:status/f:containerStatuses",
    "/f:status/f:initContainerStatuses",
    r#"/f:status/f:conditions/k:{"type":"PodReadyToStartContainers"}"#,
    r#"/f:status/f:conditions/k:{"type":"Initialized"}"#,
    r#"/f:status/f:conditions/k:{"type":"ContainersReady"}"#,
    r#"/f:status/f:conditions/k:{"type":"Ready"}"#,
];

const BACK_OFF: &str = "CrashLoopBackOff";

/// What a pod's containers are doing.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum State {
    Waiting { reason: &'static str, message: Option<String> },
    Running,
    Exited(i32),
    CrashLooping(i32),
}

impl State {
    /// The state that the value of the outcome annotation asks for.
    pub fn asked(outcome: Option<&str>, pod: &Pod) -> Self {
        // A real kubelet restarts the containers of such a pod. If we ended the pod instead, its
        // controller would replace it in an endless loop.
        let policy = pod.spec.as_ref().and_then(|spec| spec.restart_policy.as_deref());
        let always = policy == Some("Always")
            && pod.owner_references().iter().any(|owner| owner.controller == Some(true));
        match outcome {
            None | Some("running") => Self::Running,
            Some("succeeded") if always => Self::CrashLooping(0),
            Some("failed") if always || policy == Some("OnFailure") => Self::CrashLooping(1),
            Some("succeeded") => Self::Exited(0),
            Some("failed") => Self::Exited(1),
            Some("pending") => Self::Waiting { reason: "ContainerCreating", message: None },
            Some(other) => Self::Waiting {
                reason: "InvalidPodOutcome",
                message: Some(format!(
                    "{POD_OUTCOME} is {other:?}; use running, pending, succeeded or failed"
                )),
            },
        }
    }
}

/// Whether the pod's status is still ours to write.
///
/// It is not once the pod has ended, or once a case has set any of it, by a step or with kubectl. A
/// case that only sets a readiness gate's condition or an address leaves the rest to us.
pub(super) fn is_simulated(pod: &Pod) -> bool {
    let phase = pod.status.as_ref().and_then(|status| status.phase.as_deref());
    let taken = pod
        .managed_fields()
        .iter()
        .filter(|entry| entry.subresource.as_deref() == Some("status"))
        // The controller manager marks pods unready when their node misses heartbeats; a kubelet
        // undoes that.
        .filter(|entry| {
            !matches!(entry.manager.as_deref(), Some(MANAGER | "kube-controller-manager"))
        })
        .filter_map(|entry| entry.fields_v1.as_ref())
        .any(|fields| KUBELET_FIELDS.iter().any(|path| fields.0.pointer(path).is_some()));
    !taken && !matches!(phase, Some("Succeeded" | "Failed"))
}

/// Returns the status that the pod has in `state`. It equals the current status if there is nothing
/// to write.
pub(super) fn next(
    pod: &Pod,
    state: &State,
    now: &Time,
    address: impl FnOnce() -> String,
) -> PodStatus {
    let spec = pod.spec.clone().unwrap_or_default();
    let mut status = pod.status.clone().unwrap_or_default();
    let start = status.start_time.get_or_insert_with(|| now.clone()).clone();
    let started =
        !matches!(state, State::Waiting { .. }) || status.phase.as_deref() == Some("Running");

    if started {
        let phase = match state {
            State::Exited(0) => "Succeeded",
            State::Exited(_) => "Failed",
            _ => "Running",
        };
        status.phase = Some(phase.to_owned());
        if status.pod_ip.is_none() {
            let ip = address();
            status.pod_ips = Some(vec![PodIP { ip: ip.clone() }]);
            status.pod_ip = Some(ip);
        }
    }

    let describe = |container, state: &State| container_status(pod, container, state, &start, now);
    status.container_statuses =
        Some(by_name(spec.containers.iter().map(|c| describe(c, state)).collect()));
    status.init_container_statuses = spec.init_containers.as_ref().map(|containers| {
        containers
            .iter()
            .map(|container| match state {
                _ if !started => describe(container, state),
                _ if !is_sidecar(container) => completed(pod, container, &start, &start),
                State::Exited(_) => completed(pod, container, &start, now),
                _ => running(pod, container, &start),
            })
            .collect()
    });

    let facts = Facts {
        has_sandbox: started && !matches!(state, State::Exited(_)),
        initialized: started || spec.init_containers.is_none(),
        unready: match state {
            State::Running => None,
            State::Exited(0) => Some("PodCompleted"),
            State::Exited(_) => Some("PodFailed"),
            _ => Some("ContainersNotReady"),
        },
    };
    set_conditions(status.conditions.get_or_insert_default(), facts, &spec, now);
    status
}

/// What a kubelet knows of a pod when it sets the pod's conditions.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Facts<'a> {
    pub has_sandbox: bool,
    pub initialized: bool,
    /// The reason why the containers are not ready, such as `ContainersNotReady`.
    pub unready: Option<&'a str>,
}

/// Sets the conditions that a kubelet owns, and leaves those of readiness gates as they are.
pub(crate) fn set_conditions(
    conditions: &mut Vec<PodCondition>,
    Facts { has_sandbox, initialized, unready }: Facts,
    spec: &PodSpec,
    now: &Time,
) {
    let gates_open = spec.readiness_gates.iter().flatten().all(|gate| {
        conditions.iter().any(|c| c.type_ == gate.condition_type && c.status == "True")
    });
    for (type_, holds, reason) in [
        ("PodScheduled", true, None),
        ("PodReadyToStartContainers", has_sandbox, None),
        ("Initialized", initialized, Some("ContainersNotInitialized")),
        ("ContainersReady", unready.is_none(), unready),
        ("Ready", unready.is_none() && gates_open, unready.or(Some("ReadinessGatesNotReady"))),
    ] {
        set_condition(conditions, type_, holds, reason.filter(|_| !holds), now);
    }
}

fn set_condition(
    conditions: &mut Vec<PodCondition>,
    type_: &str,
    holds: bool,
    reason: Option<&str>,
    now: &Time,
) {
    let new = PodCondition {
        type_: type_.to_owned(),
        status: if holds { "True" } else { "False" }.to_owned(),
        reason: reason.map(str::to_owned),
        last_transition_time: Some(now.clone()),
        ..PodCondition::default()
    };
    match conditions.iter_mut().find(|old| old.type_ == type_) {
        Some(old) if old.status == new.status => old.reason = new.reason,
        Some(old) => *old = new,
        None => conditions.push(new),
    }
}

/// The status of a simulated container that has been running since `start`.
pub(crate) fn running(pod: &Pod, container: &Container, start: &Time) -> ContainerStatus {
    container_status(pod, container, &State::Running, start, start)
}

/// The status of a simulated container that succeeded at `end`. A kubelet calls it ready only if it
/// is an init container and no sidecar.
pub(crate) fn completed(
    pod: &Pod,
    container: &Container,
    start: &Time,
    end: &Time,
) -> ContainerStatus {
    let mut inits = pod.spec.iter().flat_map(|spec| spec.init_containers.iter().flatten());
    let ready = !is_sidecar(container) && inits.any(|init| init.name == container.name);
    ContainerStatus { ready, ..container_status(pod, container, &State::Exited(0), start, end) }
}

pub(crate) fn is_sidecar(init_container: &Container) -> bool {
    init_container.restart_policy.as_deref() == Some("Always")
}

fn container_status(
    pod: &Pod,
    container: &Container,
    state: &State,
    start: &Time,
    end: &Time,
) -> ContainerStatus {
    let waiting = |reason: &str, message: Option<String>| ContainerState {
        waiting: Some(ContainerStateWaiting { reason: Some(reason.to_owned()), message }),
        ..ContainerState::default()
    };
    let exited = |exit_code: i32, end: &Time| ContainerState {
        terminated: Some(ContainerStateTerminated {
            exit_code,
            reason: Some(if exit_code == 0 { "Completed" } else { "Error" }.to_owned()),
            started_at: Some(start.clone()),
            finished_at: Some(end.clone()),
            ..ContainerStateTerminated::default()
        }),
        ..ContainerState::default()
    };
    let before = previous(pod, &container.name);
    // A pod's restart count must not fall, whatever a case asks for next.
    let mut restart_count = before.map_or(0, |before| before.restart_count);
    let mut last = before.and_then(|before| before.last_state.clone()).unwrap_or_default();
    let present = match state {
        State::Waiting { reason, message } => waiting(reason, message.clone()),
        State::Running => {
            if before.is_some_and(|before| restarts_to_resize(container, before)) {
                (restart_count, last) = (restart_count + 1, exited(0, end));
            }
            let ended = last.terminated.as_ref().and_then(|it| it.finished_at.clone());
            let started_at = ended.or_else(|| Some(start.clone()));
            let running = Some(ContainerStateRunning { started_at });
            ContainerState { running, ..ContainerState::default() }
        }
        State::Exited(code) => exited(*code, end),
        State::CrashLooping(code) => {
            if before.and_then(|it| back_off_left(it, end)).is_none_or(|left| left.is_zero()) {
                (restart_count, last) = (restart_count + 1, exited(*code, end));
            }
            waiting(BACK_OFF, None)
        }
    };
    // The API server refuses to resize a pod whose kubelet does not report these.
    let resources = container.resources.clone().unwrap_or_default();
    ContainerStatus {
        name: container.name.clone(),
        image: container.image.clone().unwrap_or_default(),
        container_id: (!matches!(state, State::Waiting { .. })).then(|| {
            format!("{}{}-{}", super::RUNTIME, pod.uid().unwrap_or_default(), container.name)
        }),
        ready: *state == State::Running,
        started: Some(*state == State::Running),
        restart_count,
        allocated_resources: resources.requests.clone(),
        resources: Some(resources),
        state: Some(present),
        last_state: Some(last),
        ..ContainerStatus::default()
    }
}

fn previous<'a>(pod: &'a Pod, container: &str) -> Option<&'a ContainerStatus> {
    let status = pod.status.as_ref()?;
    let all = status.container_statuses.iter().chain(&status.init_container_statuses);
    all.flatten().find(|status| status.name == container)
}

/// Whether a resource has changed for which the container asks to be restarted.
fn restarts_to_resize(container: &Container, before: &ContainerStatus) -> bool {
    let Some((wanted, had)) = container.resources.as_ref().zip(before.resources.as_ref()) else {
        return false;
    };
    let policies = container.resize_policy.iter().flatten();
    policies.filter(|policy| policy.restart_policy == "RestartContainer").any(|policy| {
        let amounts = |all: &ResourceRequirements| {
            [&all.requests, &all.limits].map(|it| it.as_ref()?.get(&policy.resource_name).cloned())
        };
        amounts(wanted) != amounts(had)
    })
}

/// How long it is until a container of the pod is restarted once more, if that is to come.
pub(super) fn until_restart(pod: &Pod, state: &State, now: &Time) -> Option<Duration> {
    let all = pod.status.as_ref()?.container_statuses.iter().flatten();
    let left = all.filter_map(|status| back_off_left(status, now)).min();
    left.filter(|left| matches!(state, State::CrashLooping(_)) && !left.is_zero())
}

/// A kubelet makes the first restart at once. It waits 10 s for the second, and twice as long for
/// each after that, up to five minutes.
fn back_off_left(status: &ContainerStatus, now: &Time) -> Option<Duration> {
    status.state.as_ref()?.waiting.as_ref().filter(|it| it.reason.as_deref() == Some(BACK_OFF))?;
    let ended = status.last_state.as_ref()?.terminated.as_ref()?.finished_at.as_ref()?;
    let pause = (5 << status.restart_count.clamp(1, 6)).min(300);
    let left = ended.0.as_second() + pause - now.0.as_second();
    Some(Duration::from_secs(left.try_into().unwrap_or(0)))
}

#[cfg(test)]
mod tests {
    use k8s_openapi::jiff::Timestamp;
    use serde_json::{Value, json};

    use super::*;

    fn pod() -> Pod {
        serde_json::from_value(json!({
            "metadata": {"name": "p"},
            "spec": {
                "restartPolicy": "Always",
                "initContainers": [{"name": "init"}, {"name": "sidecar", "restartPolicy": "Always"}],
                "containers": [{"name": "main"}],
                "readinessGates": [{"conditionType": "example.com/gate"}],
            },
            "status": {"phase": "Pending"},
        }))
        .unwrap()
    }

    fn advance(pod: &mut Pod, outcome: &str, second: i64) -> Value {
        let now = Time(Timestamp::from_second(second).unwrap());
        let state = State::asked(Some(outcome), pod);
        pod.status = Some(next(pod, &state, &now, || format!("127.0.0.{second}")));
        json!(pod.status)
    }

    fn condition<'a>(status: &'a Value, type_: &str) -> &'a Value {
        let conditions = status["conditions"].as_array().unwrap();
        conditions.iter().find(|c| c["type"] == type_).unwrap()
    }

    #[test]
    fn init_containers_end_and_sidecars_run_until_the_pod_ends() {
        let mut pod = pod();
        let status = advance(&mut pod, "running", 1);
        assert_eq!(status["initContainerStatuses"][0]["state"]["terminated"]["exitCode"], 0);
        assert!(status["initContainerStatuses"][1]["state"]["running"].is_object());
        let status = advance(&mut pod, "failed", 2);
        assert_eq!(status["phase"], "Failed");
        assert_eq!(status["containerStatuses"][0]["state"]["terminated"]["exitCode"], 1);
        assert!(status["initContainerStatuses"][1]["state"]["terminated"].is_object());
        assert!(!is_simulated(&pod));
    }

    #[test]
    fn a_pod_is_ready_only_once_its_gates_are_open() {
        let mut pod = pod();
        let status = advance(&mut pod, "running", 1);
        assert_eq!(condition(&status, "ContainersReady")["status"], "True");
        assert_eq!(condition(&status, "Ready")["reason"], "ReadinessGatesNotReady");
        let conditions = pod.status.as_mut().unwrap().conditions.as_mut().unwrap();
        set_condition(conditions, "example.com/gate", true, None, &Time(Timestamp::UNIX_EPOCH));
        assert_eq!(condition(&advance(&mut pod, "running", 2), "Ready")["status"], "True");
    }

    #[test]
    fn a_second_look_changes_nothing() {
        for outcome in ["running", "pending", "failed", "typo"] {
            let mut pod = pod();
            pod.metadata.owner_references = serde_json::from_value(
                json!([{"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "r", "uid": "1", "controller": true}]),
            )
            .unwrap();
            assert_eq!(advance(&mut pod, outcome, 1), advance(&mut pod, outcome, 2));
        }
    }

    #[test]
    fn a_failing_container_is_restarted_in_place_with_a_kubelets_back_off() {
        let mut pod = pod();
        pod.spec.as_mut().unwrap().restart_policy = Some("OnFailure".into());
        for (second, restarts, left) in
            [(0, 1, 10), (9, 1, 1), (10, 2, 20), (29, 2, 1), (30, 3, 40)]
        {
            let status = advance(&mut pod, "failed", second);
            assert_eq!(status["phase"], "Running");
            assert_eq!(status["containerStatuses"][0]["restartCount"], restarts);
            let now = Time(Timestamp::from_second(second).unwrap());
            let pause = until_restart(&pod, &State::CrashLooping(1), &now);
            assert_eq!(pause, Some(Duration::from_secs(left)));
        }
        assert_eq!(advance(&mut pod, "succeeded", 31)["phase"], "Succeeded");
    }

    #[test]
    fn a_misspelt_outcome_runs_nothing_and_says_why() {
        let status = advance(&mut pod(), "suceeded", 1);
        assert_eq!(status["phase"], "Pending");
        let message = &status["containerStatuses"][0]["state"]["waiting"]["message"];
        assert!(message.as_str().unwrap().contains("\"suceeded\""));
    }
}
