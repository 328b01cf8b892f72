//! The status that a kubelet would give a pod. No I/O.

use k8s_openapi::api::core::v1::{
    Container, ContainerState, ContainerStateRunning, ContainerStateTerminated,
    ContainerStateWaiting, ContainerStatus, Pod, PodCondition, PodIP, PodSpec, PodStatus,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::ResourceExt;

use super::{MANAGER, POD_OUTCOME};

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
        let restarted = pod.spec.as_ref().and_then(|spec| spec.restart_policy.as_deref())
            == Some("Always")
            && pod.owner_references().iter().any(|owner| owner.controller == Some(true));
        let ended = if restarted { Self::CrashLooping } else { Self::Exited };
        match outcome {
            None | Some("running") => Self::Running,
            Some("succeeded") => ended(0),
            Some("failed") => ended(1),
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
    status.container_statuses = Some(spec.containers.iter().map(|c| describe(c, state)).collect());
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

fn is_sidecar(init_container: &Container) -> bool {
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
    let (present, last) = match state {
        State::Waiting { reason, message } => {
            (waiting(reason, message.clone()), ContainerState::default())
        }
        State::Running => {
            let running = Some(ContainerStateRunning { started_at: Some(start.clone()) });
            (ContainerState { running, ..ContainerState::default() }, ContainerState::default())
        }
        State::Exited(code) => (exited(*code, end), ContainerState::default()),
        State::CrashLooping(code) => (waiting("CrashLoopBackOff", None), exited(*code, start)),
    };
    ContainerStatus {
        name: container.name.clone(),
        image: container.image.clone().unwrap_or_default(),
        container_id: (!matches!(state, State::Waiting { .. })).then(|| {
            format!("{}{}-{}", super::RUNTIME, pod.uid().unwrap_or_default(), container.name)
        }),
        ready: *state == State::Running,
        started: Some(*state == State::Running),
        // A pod's restart count must not fall, whatever a case asks for next.
        restart_count: restarts(pod, container).max(matches!(state, State::CrashLooping(_)).into()),
        state: Some(present),
        last_state: Some(last),
        ..ContainerStatus::default()
    }
}

fn restarts(pod: &Pod, container: &Container) -> i32 {
    pod.status
        .iter()
        .flat_map(|status| status.container_statuses.iter().flatten())
        .find(|status| status.name == container.name)
        .map_or(0, |status| status.restart_count)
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
    fn a_misspelt_outcome_runs_nothing_and_says_why() {
        let status = advance(&mut pod(), "suceeded", 1);
        assert_eq!(status["phase"], "Pending");
        let message = &status["containerStatuses"][0]["state"]["waiting"]["message"];
        assert!(message.as_str().unwrap().contains("\"suceeded\""));
    }
}
