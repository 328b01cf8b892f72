//! Makes the plan, in the run: it unpacks the images, and refuses a system that they do not fit.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::core::v1::PodSpec;

use super::binary::Binary;
use super::plan::{Member, Plan, image_of};
use super::workload::{PodSource, all_containers};
use crate::api::Object;
use crate::cluster::binaries;
use crate::format::system::{Manifest, SystemSpec};
use crate::images;
use crate::support::error::{Error, InputError, Position};
use crate::support::progress::Progress;
use crate::system::programs::program;

/// A workload that no host process replaces.
struct Candidate<'a> {
    object: &'a Object,
    member: Member,
    spec: PodSpec,
}

impl Plan {
    /// With `has_gap`, a chart's objects are missing from `manifests`, since it can be rendered only
    /// as it is installed.
    pub async fn new(
        spec: &SystemSpec,
        manifests: &[Manifest],
        has_gap: bool,
        progress: &Progress,
    ) -> Result<Self, Error> {
        let (candidates, on_host) = candidates(spec, manifests).await?;
        let names = spec.processes.iter().map(|process| process.name.0.clone()).collect();
        let (mut plan, mut failures) = (Self { names, ..Self::default() }, Vec::new());
        // The image of a workload that a `command` replaces is listed for kind, and need not exist.
        let entries = spec.images.iter().filter(|entry| !on_host.contains(*entry));
        for entry in entries.filter(|_| has_gap || !candidates.is_empty()) {
            match images::unpack(entry, spec.dir(), progress).await {
                Ok(found) => plan.images.extend(found),
                Err(error) => failures.push(error),
            }
        }
        plan.check_names(spec)?;
        candidates.iter().for_each(|it| plan.add(it.member.clone(), &it.spec));

        let not_run = candidates.iter().flat_map(|it| plan.simulated(it.object));
        let not_run: String = not_run.map(|it| format!("\nnot run: {it}")).collect();
        let unmet = candidates.iter().find_map(|candidate| plan.unmet(candidate));
        // A system whose programs run on the host works without its images, as it does without kind.
        let needs_images = on_host.is_empty() || unmet.is_some();
        match failures.first() {
            Some(Error::Setup(cause)) if needs_images => {
                return Err(Error::Setup(format!("{cause}{not_run}")));
            }
            Some(error) if needs_images => return Err(error.clone()),
            _ => failures.iter().for_each(|error| progress.stage(format_args!("{error}"))),
        }
        let has_work = !plan.members.is_empty() || (has_gap && !plan.images.is_empty());
        let is_unused = needs_images && !plan.images.is_empty() && !has_work;
        if let Some(fault) = unmet.or_else(|| is_unused.then(|| plan.unused() + &not_run)) {
            return Err(Position::whole(&spec.file).error(fault).into());
        }
        if has_work {
            plan.bubblewrap = Some(binaries::bubblewrap(progress).await?);
        }
        Ok(plan)
    }

    /// Describes a process that names a container for which there is nothing to run.
    fn unmet(&self, Candidate { member, spec, .. }: &Candidate) -> Option<String> {
        let (process, own) = member.process.as_ref()?;
        let container = self.lacking(Some(member), spec).find(|it| it.name == *own)?;
        Some(format!(
            "process `{}` has no `command` or `binary`, and there is no image {} in `images`",
            process.name,
            image_of(container)
        ))
    }

    fn unused(&self) -> String {
        let names = self.images.iter().flat_map(|image| &image.names).map(String::as_str);
        let names = Vec::from_iter(names).join(", ");
        let names = if names.is_empty() { "no image with a name" } else { &names };
        format!("no workload uses an image of `images`, which holds {names}")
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
