//! All that the supervisor needs to deploy a system, gathered in the run that wants it.

use std::ffi::OsString;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::install::helm::Chart;
use super::install::{Rendered, Served};
use super::programs::Programs;
use super::ready::Workload;
use super::{control, install};
use crate::api::{Api, Object};
use crate::cluster::{ClusterOptions, Traits};
use crate::format::system::Manifest;
use crate::format::system::{DEFECT, InstallSource, SystemSpec};
use crate::support::error::{Error, InputError};
use crate::support::progress::Progress;
use crate::support::secrets;
use crate::support::timeouts::{Scale, scaled};

#[derive(Serialize, Deserialize)]
pub(crate) struct DeployRequest {
    /// Two requests with the same fingerprint may share a deployment.
    pub fingerprint: String,
    pub spec: SystemSpec,
    /// All of the system's objects. Those of a chart's templates are only a forecast.
    pub manifests: Vec<Manifest>,
    #[serde(default)]
    pub charts: Vec<Chart>,
    /// Whether the active parts of each chart are to be left out, as they are from `manifests`.
    #[serde(default)]
    pub is_control: bool,
    #[serde(flatten)]
    pub programs: Programs,
    pub env: Vec<(OsString, OsString)>,
    #[serde(rename = "how")]
    pub options: DeployOptions,
}

/// What a run's options say about its systems.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct DeployOptions {
    /// How long each wait of a deployment may take.
    pub timeout: Duration,
    /// It is for the supervisor's own timeouts. `timeout` has been scaled already.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scale: Option<Scale>,
    pub keep: bool,
    #[serde(rename = "visit")]
    pub observe_only: Option<ObserveOnly>,
    /// Whether this is a control run, which leaves out the system's active parts. The supervisor
    /// learns that from the request.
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
        let timeout = scaled(options.deploy_timeout.unwrap_or(Duration::from_secs(180)));
        Self {
            timeout: timeout.min(Duration::from_secs(24 * 3600)),
            scale: Scale::current(),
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
        let observe_only = options.observe_only.is_some();
        let has_charts = spec.install.iter().any(|it| matches!(it.source, InstallSource::Helm(_)));
        let served = Served::read(api, has_charts && !observe_only).await?;
        let Rendered { mut manifests, charts, gap } =
            install::render_for(spec, served, progress).await?;
        // The charts of an observed system are rendered only once.
        gap.clone().filter(|_| observe_only).map_or(Ok(()), Err)?;
        manifests.iter().for_each(|manifest| secrets::learn(&manifest.object.0));
        let mut spec = spec.clone();
        if options.is_control {
            control::leave_out(&mut spec, &mut manifests, api, traits).await?;
        }

        let has_gap = gap.is_some() && !options.is_control;
        let programs =
            Programs::new(&spec, &manifests, has_gap, traits, observe_only, progress).await;
        let programs = programs.map_err(|error| gap.unwrap_or(error))?;
        let mut request = Self {
            fingerprint: String::new(),
            spec,
            manifests,
            charts,
            is_control: options.is_control,
            programs,
            env: std::env::vars_os().collect(),
            options,
        };
        request.fingerprint = request.digest();
        let mut manifests = std::mem::take(&mut request.manifests);
        manifests.iter_mut().try_for_each(|manifest| request.edit(manifest, traits))?;
        Ok(Self { manifests, ..request })
    }

    /// Switches on the defect in a workload, and hands it over to the process that replaces it.
    pub(super) fn edit(&self, manifest: &mut Manifest, traits: Traits) -> Result<(), InputError> {
        if let Some(defect) = self.spec.defect.as_ref().filter(|_| traits.runs_containers) {
            set_defect(defect, &mut manifest.object);
        }
        self.programs.edit(&mut manifest.object).map_err(|fault| manifest.at.error(fault))
    }

    /// Returns a digest of the spec, the objects, the charts and the programs.
    fn digest(&self) -> String {
        let Self { spec, manifests, is_control, .. } = self;
        let charts: Vec<_> = self.charts.iter().map(Chart::stamps).collect();
        let all =
            serde_json::to_vec(&(spec, manifests, charts, is_control, self.programs.stamps(spec)));
        hex::encode(Sha256::digest(all.expect("the spec has been through JSON")))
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
