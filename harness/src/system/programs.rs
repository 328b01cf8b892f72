//! What really runs of a system: its host processes and its images.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::containers::plan::Plan;
use super::containers::workload::{PodSource, all_containers};
use super::host::{Launch, hand_over};
use crate::api::Object;
use crate::cluster::Traits;
use crate::cluster::kind::Image;
use crate::format::system::process::Process;
use crate::format::system::{Manifest, SystemSpec};
use crate::support::error::{Error, InputError, Position};
use crate::support::exec;
use crate::support::progress::Progress;

#[derive(Serialize, Deserialize)]
pub(crate) struct Programs {
    pub launches: Vec<Launch>,
    /// The images to load into the nodes. Only a provider that can load images gets any.
    pub images: Vec<Image>,
    /// The containers that run on a provider whose nodes are all simulated.
    #[serde(default)]
    pub containers: Plan,
}

impl Programs {
    pub async fn new(
        spec: &SystemSpec,
        manifests: &[Manifest],
        has_gap: bool,
        traits: Traits,
        observe_only: bool,
        progress: &Progress,
    ) -> Result<Self, Error> {
        // Where containers can run and the system has images, its workloads really run.
        let stands_in = !traits.runs_containers || spec.images.is_empty();
        let mut launches = Vec::new();
        for process in spec.processes.iter().filter(|_| !observe_only) {
            let name = &process.name;
            match (&process.command, &process.replaces) {
                (Some(_), replaced) if stands_in || replaced.is_none() => {
                    let replaced = replaced.as_ref().and_then(|it| it.find(manifests));
                    launches.push(Launch {
                        program: program(process, spec)?,
                        process: process.clone(),
                        tag: format!("{:08x}", fastrand::u32(..)),
                        kind: replaced.map_or("Deployment", Object::kind).to_owned(),
                    });
                }
                _ if process.binary.is_none() || !traits.runs_containers => {}
                _ if stands_in => {
                    return Err(Position::whole(&spec.file).error(format_args!(
                        "process `{name}`: a `binary` runs only on `local`; here the system needs `images`"
                    )).into());
                }
                _ => progress.stage(format_args!(
                    "`{name}` runs from its image here, not from its `binary`"
                )),
            }
        }
        let containers = match traits.runs_containers || observe_only {
            true => Plan::default(),
            false => Plan::new(spec, manifests, has_gap, progress).await?,
        };
        let mut images = Vec::new();
        for entry in spec.images.iter().filter(|_| traits.loads_images) {
            images.push(Image::find(entry, spec.dir(), progress).await?);
        }
        Ok(Self { launches, images, containers })
    }

    /// Hands a workload over to the process that replaces it. Other objects stay as they are.
    pub fn edit(&self, object: &mut Object) -> Result<(), String> {
        for launch in self.launches.iter().filter(|it| replaces(it, object)).collect::<Vec<_>>() {
            hand_over(object, &launch.tag)
                .ok_or_else(|| format!("{object} has no pod template with labels and a spec"))?;
        }
        Ok(())
    }

    /// Whether the workload or Job really runs on a provider without containers.
    pub fn runs(&self, workload: &Object) -> bool {
        self.on_host(workload).is_some() || self.containers.runs(workload)
    }

    /// Returns the host process that replaces a workload.
    pub fn on_host(&self, workload: &Object) -> Option<&Process> {
        self.launches.iter().find(|launch| replaces(launch, workload)).map(|it| &it.process)
    }

    /// Identifies the images, and every file that a command or its `env` names. Those files count
    /// so that rebuilding the program behind a wrapper script is a change too.
    pub fn stamps(&self, spec: &SystemSpec) -> impl Serialize {
        let stamps = self.launches.iter().flat_map(|launch| launch.stamps(spec.dir()));
        let binaries = self.containers.members.iter().filter_map(|it| it.binary.as_ref());
        let stamps = stamps.chain(binaries.map(|binary| stamp(&binary.path)));
        (&self.images, &self.containers.images, stamps.collect::<Vec<_>>())
    }

    /// Identifies each build that a workload runs, under the name by which it is found.
    pub fn builds(&self, workload: &Object) -> Vec<(String, String)> {
        let Some((source, spec)) = PodSource::of(workload) else { return Vec::new() };
        let images = all_containers(&spec).filter_map(|container| {
            let name = container.image.clone()?;
            let loaded = || self.images.iter().find_map(|image| image.id_if_named(&name));
            let id = self.containers.image(container).map(|image| &*image.id).or_else(loaded)?;
            Some((name.clone(), id.to_owned()))
        });
        let member = self.containers.member_for(&source);
        let binary = member.and_then(|it| it.binary.as_ref()).map(|binary| stamp(&binary.path));
        let env = member.and_then(|it| it.process.as_ref()).map(|(process, _)| &process.env);
        let own = json!([binary, env.filter(|env| !env.is_empty())]).to_string();
        images.chain([(source.to_string(), own)]).collect()
    }
}

/// Identifies the content of a file.
type Stamp = Option<(u64, u64, i64, i64)>;

fn stamp(path: &Path) -> Stamp {
    let file = fs::metadata(path).ok().filter(fs::Metadata::is_file)?;
    Some((file.ino(), file.len(), file.mtime(), file.mtime_nsec()))
}

impl Launch {
    /// Identifies its program and the files that it names, if it starts in `dir`.
    fn stamps(&self, dir: &Path) -> Vec<Stamp> {
        let named = self.process.named_paths(dir).map(|path| stamp(&path));
        named.chain([stamp(&self.program)]).collect()
    }

    /// Whether it runs the same in `dir` as `other` does in `other_dir`.
    pub fn is_same(&self, dir: &Path, other: &Self, other_dir: &Path) -> bool {
        json!(self.process) == json!(other.process) && self.stamps(dir) == other.stamps(other_dir)
    }
}

fn replaces(launch: &Launch, object: &Object) -> bool {
    launch.process.replaces.as_ref().is_some_and(|replaced| {
        (object.kind(), object.namespace(), object.name())
            == (&launch.kind, Some(&replaced.namespace), &replaced.name)
    })
}

pub(crate) fn program(process: &Process, spec: &SystemSpec) -> Result<PathBuf, InputError> {
    let word = process.words().first().map_or("", String::as_str);
    let is_path = word.contains('/') || process.binary.is_some();
    let candidates = match word {
        "seaworthy" => Vec::from_iter(exec::seaworthy().ok()),
        path if is_path => vec![spec.dir().join(path)],
        name => {
            let path = std::env::var_os("PATH").unwrap_or_default();
            std::env::split_paths(&path).map(|dir| spec.dir().join(dir).join(name)).collect()
        }
    };
    let runnable = |path: &PathBuf| {
        fs::metadata(path)
            .is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
    };
    candidates.into_iter().find(runnable).ok_or_else(|| {
        let place = if is_path { "there" } else { "on PATH" };
        Position::whole(&spec.file).error(format_args!(
            "process `{}`: there is no program `{word}` {place} that can be run",
            process.name
        ))
    })
}
