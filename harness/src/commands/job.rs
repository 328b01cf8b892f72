//! Running inside Kubernetes: as the pods of an Indexed Job, or as a Sonobuoy plugin.

use std::num::NonZeroU16;
use std::path::{Path, PathBuf};

use k8s_openapi::api::batch::v1::{Job, JobSpec};
use k8s_openapi::api::core::v1::{Container, PodSpec, PodTemplateSpec, ResourceRequirements};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use kube::api::ObjectMeta;
use kube::config::{AuthInfo, Cluster};
use serde::Serialize;

use crate::cluster::kubeconfig;
use crate::plan::Selection;
use crate::report::{Report, ReportFiles};
use crate::support::error::{Doing, Error, InputError};
use crate::support::whole_file::write_whole;
use crate::yaml::write_typed;

const ACCOUNT: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

/// A Job, or a plugin, that runs Seaworthy.
#[derive(Debug, Clone, clap::Args)]
#[non_exhaustive]
pub struct JobOptions {
    /// An image with `seaworthy`, `sh`, and the suites and systems that the arguments name
    #[arg(long)]
    image: String,
    /// How many pods share the rows
    #[arg(long, value_name = "N", default_value = "2")]
    shards: NonZeroU16,
    /// The name of the Job or plugin
    #[arg(long, default_value = "seaworthy")]
    name: String,
    /// Print a Sonobuoy plugin, which certifies the cluster that it runs in
    #[arg(long, conflicts_with = "shards")]
    pub sonobuoy: bool,
    /// Let the pods share the plans of `explore`
    #[arg(long, conflicts_with = "sonobuoy")]
    pub explore: bool,
    /// Those of `run`, or with --explore those of `explore`, or with --sonobuoy those of `certify`
    #[arg(last = true)]
    pub arguments: Vec<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "kebab-case")]
struct Plugin<'a> {
    sonobuoy_config: PluginConfig<'a>,
    spec: Container,
}

#[derive(Serialize)]
#[serde(rename_all = "kebab-case")]
struct PluginConfig<'a> {
    driver: &'a str,
    plugin_name: &'a str,
    result_format: &'a str,
}

impl JobOptions {
    /// The manifest, as YAML.
    pub fn manifest(&self) -> String {
        let worker = match (self.sonobuoy, self.explore) {
            (true, _) => vec!["sonobuoy-worker".to_owned()],
            (_, true) => vec!["explore-worker".to_owned(), format!("--of={}", self.shards)],
            _ => vec!["job-worker".to_owned(), format!("--of={}", self.shards)],
        };
        let mut container = Container {
            name: "plugin".into(),
            image: Some(self.image.clone()),
            command: Some([vec!["seaworthy".to_owned()], worker].concat()),
            // Kubernetes would replace `$(NAME)`.
            args: Some(self.arguments.iter().map(|word| word.replace('$', "$$")).collect()),
            ..Container::default()
        };
        if self.sonobuoy {
            let config =
                PluginConfig { driver: "Job", plugin_name: &self.name, result_format: "junit" };
            return write_typed(&Plugin { sonobuoy_config: config, spec: container });
        }
        let needs =
            [("cpu", "1"), ("memory", "1Gi")].map(|(name, it)| (name.into(), Quantity(it.into())));
        container.name = "shard".into();
        container.resources =
            Some(ResourceRequirements { requests: Some(needs.into()), ..Default::default() });
        let pod = PodSpec {
            containers: vec![container],
            restart_policy: Some("Never".into()),
            // A shard has its own control plane, and needs no access to this cluster.
            automount_service_account_token: Some(false),
            enable_service_links: Some(false),
            ..PodSpec::default()
        };
        let shards = Some(i32::from(self.shards.get()));
        write_typed(&Job {
            metadata: ObjectMeta { name: Some(self.name.clone()), ..ObjectMeta::default() },
            spec: Some(JobSpec {
                completion_mode: Some("Indexed".into()),
                completions: shards,
                parallelism: shards,
                // Only a pod that is killed fails. One whose cases fail reports that, and succeeds.
                backoff_limit_per_index: Some(2),
                template: PodTemplateSpec { metadata: None, spec: Some(pod) },
                ..JobSpec::default()
            }),
            status: None,
        })
    }
}

impl Selection {
    /// Takes the shard of the Job's pod with this index, which counts from 0.
    #[doc(hidden)]
    pub fn for_pod(&mut self, index: u16, of: NonZeroU16) -> Result<(), InputError> {
        if index >= of.get() || self.shard.is_some() {
            return Err(InputError::new(
                "a pod's shard comes from its index, which is below the number of shards",
            ));
        }
        self.shard = Some((usize::from(index) + 1, of.get().into()));
        Ok(())
    }
}

/// Writes a kubeconfig into `dir` for the account of the pod that we run in.
pub fn pod_kubeconfig(dir: &Path) -> Result<PathBuf, Error> {
    let variable = |name| {
        std::env::var(name).map_err(|_| InputError::new("this is no pod; name a --kubeconfig"))
    };
    let (host, port) = (variable("KUBERNETES_SERVICE_HOST")?, variable("KUBERNETES_SERVICE_PORT")?);
    let host = if host.contains(':') { format!("[{host}]") } else { host };
    let server = Cluster {
        server: Some(format!("https://{host}:{port}")),
        certificate_authority: Some(format!("{ACCOUNT}/ca.crt")),
        ..Cluster::default()
    };
    let user = AuthInfo { token_file: Some(format!("{ACCOUNT}/token")), ..AuthInfo::default() };
    let path = dir.join(kubeconfig::FILE);
    kubeconfig::write(&path, &kubeconfig::single("in-cluster", server, user, "default"))
        .map(|()| path)
}

impl Report {
    /// Writes the reports into Sonobuoy's results directory, and then tells it that they are there.
    pub fn hand_to_sonobuoy(&mut self, results: &Path) -> Result<(), Error> {
        let dir =
            std::path::absolute(results.join("seaworthy")).doing("find the results directory")?;
        let file = |name: &str| Some(dir.join(name));
        let (json, junit, html) = (file("report.json"), file("junit.xml"), file("report.html"));
        self.save(&ReportFiles { json, junit, html, markdown: None, evidence: file("evidence") });
        let packing = || {
            let mut archive =
                tar::Builder::new(flate2::write::GzEncoder::new(Vec::new(), Default::default()));
            archive.append_dir_all(".", &dir)?;
            let path = dir.with_extension("tar.gz");
            write_whole(&path, &archive.into_inner()?.finish()?)?;
            write_whole(&results.join("done"), path.as_os_str().as_encoded_bytes())
        };
        packing().doing("hand the results to Sonobuoy")
    }
}
