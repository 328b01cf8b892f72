//! Which of a system's containers really run on simulated nodes. No I/O.

use std::collections::BTreeSet;
use std::path::PathBuf;

use k8s_openapi::api::core::v1::{Container, Pod, PodSpec};
use kube::ResourceExt;
use serde::{Deserialize, Serialize};

use super::binary::Binary;
use super::workload::{PodSource, all_containers};
use crate::api::Object;
use crate::cluster::nodes::POD_OUTCOME;
use crate::format::system::process::Process;
use crate::images::Unpacked;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Plan {
    /// There is none if nothing runs.
    pub bubblewrap: Option<PathBuf>,
    pub images: Vec<Unpacked>,
    /// The workloads of which at least one container runs.
    pub members: Vec<Member>,
    /// The names that processes and members have.
    pub(super) names: BTreeSet<String>,
}

/// A workload of the system that runs in containers.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Member {
    /// What cases and the log call it.
    pub name: String,
    pub source: PodSource,
    /// The entry of `processes` that names it, and the container that the entry is about.
    pub process: Option<(Process, String)>,
    pub binary: Option<Binary>,
    /// The containers that had something to run when the workload was installed.
    pub running: BTreeSet<String>,
}

impl Plan {
    pub fn image(&self, container: &Container) -> Option<&Unpacked> {
        self.images.iter().find(|image| image.is_named(image_of(container)))
    }

    /// Makes a workload a member if any of its containers runs. A chart can have workloads that were
    /// not known before it was installed.
    pub fn admit(&mut self, workload: &Object) {
        if let Some((source, spec)) = PodSource::of(workload)
            && self.member_for(&source).is_none()
        {
            self.add(Member::plain(source), &spec);
        }
    }

    /// Takes in what `earlier` can run and this plan cannot, since its pods stay after an upgrade
    /// until something replaces them.
    pub fn inherit(&mut self, earlier: &Self) {
        // The first image of a name is the one that is used.
        self.images.extend(earlier.images.iter().cloned());
        self.bubblewrap = self.bubblewrap.take().or_else(|| earlier.bubblewrap.clone());
        for member in &earlier.members {
            if self.member_for(&member.source).is_none() {
                self.names.insert(member.name.clone());
                self.members.push(member.clone());
            }
        }
    }

    pub(super) fn add(&mut self, mut member: Member, spec: &PodSpec) {
        let lacking: Vec<_> = self.lacking(Some(&member), spec).map(|it| it.name.clone()).collect();
        let names = all_containers(spec).map(|container| container.name.clone());
        member.running = names.filter(|name| !lacking.contains(name)).collect();
        if !member.running.is_empty() {
            if member.process.is_none() && !self.names.insert(member.name.clone()) {
                member.name = member.source.to_string();
            }
            self.members.push(member);
        }
    }

    pub fn member_for(&self, source: &PodSource) -> Option<&Member> {
        self.members.iter().find(|member| member.source == *source)
    }

    pub fn member(&self, pod: &Pod) -> Option<&Member> {
        self.members.iter().find(|member| member.source.has_made(pod))
    }

    /// Returns the containers that have nothing to run.
    pub(super) fn lacking<'a>(
        &'a self,
        member: Option<&'a Member>,
        spec: &'a PodSpec,
    ) -> impl Iterator<Item = &'a Container> {
        all_containers(spec).filter(move |container| {
            self.image(container).is_none() && member.and_then(|it| it.binary(container)).is_none()
        })
    }

    /// Whether at least one container of the workload runs.
    pub fn runs(&self, workload: &Object) -> bool {
        self.bubblewrap.is_some()
            && PodSource::of(workload).is_some_and(|(source, spec)| {
                self.lacking(self.member_for(&source), &spec).count()
                    < all_containers(&spec).count()
            })
    }

    /// Whether the pod really runs. One that no member has made does so only in a member's namespace,
    /// so the pods of cases stay simulated.
    pub fn runs_pod(&self, pod: &Pod) -> bool {
        let mut containers = pod.spec.iter().flat_map(all_containers);
        self.member(pod).is_some()
            || (self
                .members
                .iter()
                .any(|it| pod.metadata.namespace.as_ref() == Some(&it.source.namespace))
                && containers.any(|container| self.image(container).is_some())
                && !pod.annotations().contains_key(POD_OUTCOME))
    }

    /// Names the workload, or those of its containers, that would not run, with the reason.
    pub fn simulated(&self, workload: &Object) -> Vec<String> {
        let Some((source, spec)) = PodSource::of(workload) else { return Vec::new() };
        let lacking: Vec<_> = self.lacking(self.member_for(&source), &spec).collect();
        let why = |images: &str| format!("{source}: there is no image {images} in `images`");
        if lacking.len() < all_containers(&spec).count() {
            let each = |it: &&Container| format!("container {} of {}", it.name, why(image_of(it)));
            return lacking.iter().map(each).collect();
        }
        let images: BTreeSet<_> = lacking.into_iter().map(image_of).collect();
        vec![why(&Vec::from_iter(images).join(" or "))]
    }
}

impl Member {
    pub(super) fn plain(source: PodSource) -> Self {
        Self {
            name: source.name.clone(),
            source,
            process: None,
            binary: None,
            running: BTreeSet::new(),
        }
    }

    /// Returns the entry of `processes` that is about this container.
    pub fn process(&self, container: &Container) -> Option<&Process> {
        self.process.as_ref().filter(|(_, own)| *own == container.name).map(|(process, _)| process)
    }

    pub fn binary(&self, container: &Container) -> Option<&Binary> {
        self.process(container).and(self.binary.as_ref())
    }
}

pub(super) fn image_of(container: &Container) -> &str {
    container.image.as_deref().unwrap_or_default()
}
