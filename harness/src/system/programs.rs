//! What really runs of a system: its host processes and its images.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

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
}

impl Programs {
    pub async fn new(
        spec: &SystemSpec,
        _manifests: &[Manifest],
        traits: Traits,
        observe_only: bool,
        progress: &Progress,
    ) -> Result<Self, Error> {
        // Where containers can run and the system has images, its Deployments really run.
        let stands_in = !traits.runs_containers || spec.images.is_empty();
        let on_host = (spec.processes.iter())
            .filter(|process| !observe_only && (stands_in || process.replaces.is_none()));
        let launches = on_host.map(|process| {
            let tag = format!("{:08x}", fastrand::u32(..));
            Ok(Launch { program: program(process, spec)?, process: process.clone(), tag })
        });
        let launches = launches.collect::<Result<Vec<_>, InputError>>()?;
        let mut images = Vec::new();
        for entry in spec.images.iter().filter(|_| traits.loads_images) {
            images.push(Image::find(entry, spec.dir(), progress).await?);
        }
        Ok(Self { launches, images })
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
        self.launches.iter().any(|launch| replaces(launch, workload))
    }

    /// Identifies the images, and every file that a command or its `env` names. Those files count
    /// so that rebuilding the program behind a wrapper script is a change too.
    pub fn stamps(&self, spec: &SystemSpec) -> impl Serialize {
        let stamp = |path: &Path| {
            let file = fs::metadata(path).ok().filter(fs::Metadata::is_file)?;
            Some((file.ino(), file.len(), file.mtime(), file.mtime_nsec()))
        };
        let stamps = self.launches.iter().flat_map(|Launch { process, program, .. }| {
            process.named_paths(spec.dir()).map(|path| stamp(&path)).chain([stamp(program)])
        });
        (&self.images, stamps.collect::<Vec<_>>())
    }
}

fn replaces(launch: &Launch, object: &Object) -> bool {
    launch.process.replaces.as_ref().is_some_and(|replaced| {
        (object.kind(), object.namespace(), object.name())
            == ("Deployment", Some(&replaced.namespace), &replaced.name)
    })
}

pub(crate) fn program(process: &Process, spec: &SystemSpec) -> Result<PathBuf, InputError> {
    let word = &process.command.0[0];
    let candidates = match word.as_str() {
        "seaworthy" => Vec::from_iter(exec::seaworthy().ok()),
        path if path.contains('/') => vec![spec.dir().join(path)],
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
        let place = if word.contains('/') { "there" } else { "on PATH" };
        Position::whole(&spec.file).error(format_args!(
            "process `{}`: there is no program `{word}` {place} that can be run",
            process.name
        ))
    })
}
