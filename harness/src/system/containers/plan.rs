//! Decides, in the run, which of a system's containers really run on simulated nodes.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use k8s_openapi::api::core::v1::{Container, Pod, PodSpec};
use kube::ResourceExt;
use serde::{Deserialize, Serialize};

use super::binary::Binary;
use super::workload::{PodSource, all_containers};
use crate::api::Object;
use crate::cluster::binaries;
use crate::cluster::nodes::POD_OUTCOME;
use crate::format::system::process::Process;
use crate::format::system::{Manifest, SystemSpec};
use crate::images::{self, Unpacked};
use crate::support::error::{Error, InputError, Position};
use crate::support::progress::Progress;
use crate::system::programs::program;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Plan {
    /// There is none if nothing runs.
    pub bubblewrap: Option<PathBuf>,
    pub images: Vec<Unpacked>,
    /// The workloads of which at least one container runs.
    pub members: Vec<Member>,
    /// The names that processes and members have.
    names: BTreeSet<String>,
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

/// A workload that no host process replaces.
struct Candidate<'a> {
    object: &'a Object,
    member: Member,
    spec: PodSpec,
}

impl Plan {
    pub async fn new(
        spec: &SystemSpec,
        manifests: &[Manifest],
        progress: &Progress,
    ) -> Result<Self, Error> {
        let (candidates, on_host) = candidates(spec, manifests).await?;
        let mut plan = Self::default();
        let mut failures = Vec::new();
        // The image of a workload that a `command` replaces is listed for kind, and need not exist.
        let entries = spec.images.iter().filter(|entry| !on_host.contains(*entry));
        for entry in entries.filter(|_| !candidates.is_empty()) {
            match images::unpack(entry, spec.dir(), progress).await {
                Ok(found) => plan.images.extend(found),
                Err(error) => failures.push(error),
            }
        }
        plan.check_names(spec)?;
        plan.names = spec.processes.iter().map(|process| process.name.0.clone()).collect();
        let (file, mut unmet) = (Position::whole(&spec.file), None);
        for Candidate { member, spec, .. } in &candidates {
            if let Some((process, own)) = &member.process
                && let Some(container) = plan.lacking(Some(member), spec).find(|it| it.name == *own)
            {
                unmet = Some(format!(
                    "process `{}` has no `command` or `binary`, and there is no image {} in `images`",
                    process.name,
                    image_of(container)
                ));
            }
        }
        for Candidate { member, spec, .. } in &candidates {
            plan.add(member.clone(), spec);
        }
        let not_run = candidates.iter().flat_map(|it| plan.simulated(it.object));
        let not_run: String = not_run.map(|it| format!("\nnot run: {it}")).collect();
        // A system whose programs run on the host works without its images, as it does without kind.
        let needs_images = on_host.is_empty() || unmet.is_some();
        match failures.first() {
            Some(Error::Setup(cause)) if needs_images => {
                return Err(Error::Setup(format!("{cause}{not_run}")));
            }
            Some(error) if needs_images => return Err(error.clone()),
            _ => failures.iter().for_each(|error| progress.stage(format_args!("{error}"))),
        }
        if let Some(unmet) = unmet {
            return Err(file.error(unmet).into());
        }
        if needs_images && !plan.images.is_empty() && plan.members.is_empty() {
            let names = plan.images.iter().flat_map(|image| &image.names);
            let names = match Vec::from_iter(names.map(String::as_str)).join(", ") {
                none if none.is_empty() => "no image with a name".to_owned(),
                names => names,
            };
            let message =
                format!("no workload uses an image of `images`, which holds {names}{not_run}");
            return Err(file.error(message).into());
        }
        if !plan.members.is_empty() {
            plan.bubblewrap = Some(binaries::bubblewrap(progress).await?);
        }
        Ok(plan)
    }

    /// Refuses two images of one name, such as an old and a new archive. Either might be meant.
    fn check_names(&self, spec: &SystemSpec) -> Result<(), InputError> {
        let mut ids = BTreeMap::new();
        for image in &self.images {
            if let Some(name) =
                image.names.iter().find(|name| *ids.entry(*name).or_insert(&image.id) != &image.id)
            {
                let message = format!("`images` has two different images that are named {name}");
                return Err(Position::whole(&spec.file).error(message));
            }
        }
        Ok(())
    }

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

    fn add(&mut self, mut member: Member, spec: &PodSpec) {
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

    fn member_for(&self, source: &PodSource) -> Option<&Member> {
        self.members.iter().find(|member| member.source == *source)
    }

    pub fn member(&self, pod: &Pod) -> Option<&Member> {
        self.members.iter().find(|member| member.source.has_made(pod))
    }

    /// Returns the containers that have nothing to run.
    fn lacking<'a>(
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
    fn plain(source: PodSource) -> Self {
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

/// Returns the workloads that may run in containers, and the images of those that run on the host.
async fn candidates<'a>(
    spec: &SystemSpec,
    manifests: &'a [Manifest],
) -> Result<(Vec<Candidate<'a>>, BTreeSet<String>), Error> {
    let (mut candidates, mut on_host) = (Vec::<Candidate>::new(), BTreeSet::new());
    for Manifest { object, .. } in manifests {
        let Some((source, pod)) = PodSource::of(object) else { continue };
        let process = spec.processes.iter().find(|process| {
            let replaced = process.replaces.as_ref().and_then(|it| it.find(manifests));
            replaced.is_some_and(|replaced| std::ptr::eq(replaced, object))
        });
        let mut member = Member::plain(source);
        match process {
            Some(process) if process.command.is_some() => {
                on_host.extend(all_containers(&pod).map(|it| image_of(it).to_owned()));
                continue;
            }
            Some(process) => {
                let container = process.container(&pod).map_err(|fault| {
                    Position::whole(&spec.file)
                        .error(format_args!("process `{}`: {fault}", process.name))
                })?;
                member.name = process.name.0.clone();
                member.process = Some((process.clone(), container.name.clone()));
                if process.binary.is_some() {
                    member.binary = Some(Binary::inspect(program(process, spec)?).await);
                }
            }
            None => {}
        }
        candidates.push(Candidate { object, member, spec: pod });
    }
    Ok((candidates, on_host))
}

fn image_of(container: &Container) -> &str {
    container.image.as_deref().unwrap_or_default()
}
