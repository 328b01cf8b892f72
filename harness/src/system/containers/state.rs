//! What is known of a pod that really runs, and the status that says so. No I/O.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Instant, SystemTime};

use k8s_openapi::api::core::v1::{
    Container, ContainerState, ContainerStateWaiting, ContainerStatus, HostIP, Pod, PodIP, PodSpec,
    PodStatus,
};

use super::logs::NODE_ADDRESS;
use super::sandbox::Inside;
use super::workload::all_containers;
use crate::api::by_name;
use crate::cluster::nodes;
use crate::cluster::nodes::status::{Facts, is_sidecar, set_conditions};
use crate::support::exec::Tree;

#[derive(Clone, Default)]
pub(super) struct State {
    pub ip: Option<Ipv4Addr>,
    /// The pod's address from inside its sandbox, while it has one.
    pub inside: Option<Arc<Inside>>,
    pub is_initialized: bool,
    pub is_frozen: bool,
    /// Whether it succeeded, once it has ended.
    pub ended: Option<bool>,
    pub containers: BTreeMap<String, ContainerRecord>,
}

#[derive(Clone, Default)]
pub(super) struct ContainerRecord {
    pub status: ContainerStatus,
    /// The log files of its last two runs, the latest last.
    pub logs: Vec<PathBuf>,
    /// Its processes, until their exit has been judged.
    pub tree: Option<Tree>,
    /// When its latest run began.
    pub began: Option<SystemTime>,
    /// How many restarts had been asked for when its latest run began.
    pub asked: u32,
    /// With no probe, a container is Ready the moment it runs. One that has exited before may do so
    /// again, so it is trusted only once it has run twice as long as the last time.
    pub trusted_from: Option<Instant>,
    /// What its last probe said, if that failed.
    pub complaint: Option<String>,
}

pub(super) fn waiting(reason: &str, message: Option<String>) -> Option<ContainerState> {
    let waiting = Some(ContainerStateWaiting { reason: Some(reason.to_owned()), message });
    Some(ContainerState { waiting, ..Default::default() })
}

impl State {
    pub fn new(spec: &PodSpec) -> Self {
        let is_initialized = spec.init_containers.iter().flatten().next().is_none();
        let reason = if is_initialized { "ContainerCreating" } else { "PodInitializing" };
        let containers = all_containers(spec).map(|container| {
            let status = ContainerStatus {
                name: container.name.clone(),
                image: container.image.clone().unwrap_or_default(),
                started: Some(false),
                state: waiting(reason, None),
                last_state: Some(ContainerState::default()),
                ..Default::default()
            };
            (container.name.clone(), ContainerRecord { status, ..Default::default() })
        });
        Self { is_initialized, containers: containers.collect(), ..Default::default() }
    }

    pub fn is_ready(&self, spec: &PodSpec) -> bool {
        let sidecars = spec.init_containers.iter().flatten().filter(|it| is_sidecar(it));
        self.ended.is_none()
            && !self.is_frozen
            && sidecars.chain(&spec.containers).all(|it| self.containers[&it.name].status.ready)
    }

    /// Returns the status that the pod should have. It keeps what others have written.
    pub fn status(&self, pod: &Pod, spec: &PodSpec) -> PodStatus {
        let (mut status, now) = (pod.status.clone().unwrap_or_default(), nodes::now());
        let of = |containers: &[Container]| -> Vec<_> {
            containers.iter().map(|it| self.containers[&it.name].status.clone()).collect()
        };
        let have_run = of(&spec.containers).iter().all(|it| it.container_id.is_some());
        let (phase, unready) = match self.ended {
            Some(true) => ("Succeeded", "PodCompleted"),
            Some(false) => ("Failed", "PodFailed"),
            None if have_run => ("Running", "ContainersNotReady"),
            None => ("Pending", "ContainersNotReady"),
        };
        status.phase = Some(phase.to_owned());
        status.start_time.get_or_insert_with(|| now.clone());
        status.host_ip = Some(NODE_ADDRESS.to_string());
        status.host_ips = Some(vec![HostIP { ip: NODE_ADDRESS.to_string() }]);
        status.pod_ip = self.ip.map(|ip| ip.to_string());
        status.pod_ips = self.ip.map(|ip| vec![PodIP { ip: ip.to_string() }]);
        status.container_statuses = Some(by_name(of(&spec.containers)));
        status.init_container_statuses = spec.init_containers.as_deref().map(of);
        let facts = Facts {
            has_sandbox: self.inside.is_some(),
            initialized: self.is_initialized,
            unready: Some(unready).filter(|_| !self.is_ready(spec)),
        };
        set_conditions(status.conditions.get_or_insert_default(), facts, spec, &now);
        status
    }
}
