//! All that the supervisor needs to deploy a system, gathered in the run that wants it.

use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::host::{Launch, hand_over};
use super::ready::Workload;
use super::{control, install};
use crate::api::{Api, Object};
use crate::cluster::kind::Image;
use crate::cluster::{ClusterOptions, Traits};
use crate::format::system::Manifest;
use crate::format::system::process::Process;
use crate::format::system::{DEFECT, SystemSpec};
use crate::support::error::{Doing, Error, InputError, Position};
use crate::support::progress::Progress;
use crate::support::{exec, secrets};

#[derive(Serialize, Deserialize)]
pub(crate) struct DeployRequest {
    /// Two requests with the same fingerprint may share a deployment.
    pub fingerprint: String,
    pub spec: SystemSpec,
    pub manifests: Vec<Manifest>,
    pub launches: Vec<Launch>,
    /// The images to load into the nodes. Only a provider that can load images gets any.
    pub images: Vec<Image>,
    pub env: Vec<(OsString, OsString)>,
    #[serde(rename = "how")]
    pub options: DeployOptions,
}

/// What a run's options say about its systems.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct DeployOptions {
    /// How long the workloads may take to become ready. The webhooks then get as long again.
    pub timeout: Duration,
    pub keep: bool,
    #[serde(rename = "visit")]
    pub observe_only: Option<ObserveOnly>,
    /// Whether this is a control run, which leaves out the system's active parts. It is not sent to
    /// the supervisor, since the run removes those parts from its request.
    #[serde(skip)]
    pub is_control: bool,
}

/// Says that the system is installed already, so nothing is installed or started. The fields say
/// what we do with it, as far as our permissions allow.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct ObserveOnly {
    pub rate: std::num::NonZeroU32,
    /// Whether its workloads are awaited.
    pub look: bool,
    /// Whether its webhooks are proved.
    pub prove: bool,
    /// Whether a case needs its pods' logs, counters or restarts.
    pub follow: bool,
}

impl DeployOptions {
    pub fn new(options: &ClusterOptions) -> Self {
        let timeout = options.deploy_timeout.unwrap_or(Duration::from_secs(180));
        Self {
            timeout: timeout.min(Duration::from_secs(24 * 3600)),
            keep: options.keep,
            observe_only: None,
            is_control: false,
        }
    }
}

impl DeployRequest {
    pub async fn new(
        spec: &SystemSpec,
        api: &Api,
        traits: Traits,
        options: DeployOptions,
        progress: &Progress,
    ) -> Result<Self, Error> {
        let version = api.client().apiserver_version().await.doing("read the cluster's version")?;
        let mut manifests =
            install::render(spec, Some(version.git_version.trim_start_matches('v')), progress)
                .await?;
        manifests.iter().for_each(|manifest| secrets::learn(&manifest.object.0));
        let mut spec = spec.clone();
        if options.is_control {
            control::leave_out(&mut spec, &mut manifests, api, traits).await?;
        }

        // Where containers can run and the system has images, its Deployments really run.
        let stands_in = !traits.runs_containers || spec.images.is_empty();
        let on_host = spec.processes.iter().filter(|process| {
            options.observe_only.is_none() && (stands_in || process.replaces.is_none())
        });
        let launches = on_host.map(|process| {
            let tag = format!("{:08x}", fastrand::u32(..));
            Ok(Launch { program: program(process, &spec)?, process: process.clone(), tag })
        });
        let launches = launches.collect::<Result<Vec<_>, InputError>>()?;
        if let Some(defect) = spec.defect.as_ref().filter(|_| traits.runs_containers) {
            manifests.iter_mut().for_each(|manifest| set_defect(defect, &mut manifest.object));
        }
        let mut images = Vec::new();
        for entry in spec.images.iter().filter(|_| traits.loads_images) {
            images.push(Image::find(entry, spec.dir(), progress).await?);
        }
        let fingerprint = fingerprint(&spec, &manifests, &launches, &images);

        for launch in &launches {
            let Some(replaced) = &launch.process.replaces else { continue };
            for Manifest { object, at, .. } in &mut manifests {
                if (object.kind(), object.namespace(), object.name())
                    == ("Deployment", Some(&replaced.namespace), &replaced.name)
                {
                    hand_over(object, &launch.tag).ok_or_else(|| {
                        at.error(format_args!(
                            "Deployment {replaced} has no pod template with labels and a spec"
                        ))
                    })?;
                }
            }
        }
        let env = std::env::vars_os().collect();
        Ok(Self { fingerprint, spec, manifests, launches, images, env, options })
    }
}

/// Sets the variable that switches on a defect in each container of a workload. Host processes get
/// the same variable.
fn set_defect(defect: &str, object: &mut Object) {
    if Workload::of(object).is_none() {
        return;
    }
    let containers = object.0.pointer_mut("/spec/template/spec/containers");
    let containers = containers.and_then(Value::as_array_mut).into_iter().flatten();
    for container in containers.filter_map(Value::as_object_mut) {
        let mut env = container.get("env").and_then(Value::as_array).cloned().unwrap_or_default();
        env.retain(|variable| variable["name"] != DEFECT);
        env.push(json!({"name": DEFECT, "value": defect}));
        container.insert("env".into(), env.into());
    }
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

/// Returns a digest of the spec, the objects, the images, and every file that a command or its
/// `env` names. Those files count so that rebuilding the program behind a wrapper script changes
/// the digest too.
fn fingerprint(
    spec: &SystemSpec,
    manifests: &[Manifest],
    launches: &[Launch],
    images: &[Image],
) -> String {
    let stamp = |path: &Path| {
        let file = fs::metadata(path).ok().filter(fs::Metadata::is_file)?;
        Some((file.ino(), file.len(), file.mtime(), file.mtime_nsec()))
    };
    let stamps = launches.iter().flat_map(|Launch { process, program, .. }| {
        process.named_paths(spec.dir()).map(|path| stamp(&path)).chain([stamp(program)])
    });
    let all = serde_json::to_vec(&(spec, manifests, images, stamps.collect::<Vec<_>>()));
    hex::encode(Sha256::digest(all.expect("the spec has been through JSON")))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The supervisor of a kept cluster may be of an earlier release than the run that talks to it.
    #[test]
    fn deploy_options_keep_the_field_names_that_released_supervisors_read() {
        let sent = json!({
            "timeout": {"secs": 1, "nanos": 0},
            "keep": true,
            "visit": {"rate": 5, "look": true, "prove": false, "follow": true},
        });
        assert_eq!(json!(DeployOptions::deserialize(&sent).unwrap()), sent);
    }
}
