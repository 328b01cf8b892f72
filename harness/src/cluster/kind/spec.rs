//! Works out everything that is needed to create a kind cluster, before anything is started.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::config::Config;
use super::node_image::{ETCD_LABEL, LAYOUT, LAYOUT_LABEL};
use super::program::Kind;
use super::{docker, node_image};
use crate::cluster::binaries;
use crate::cluster::binaries::Tool;
use crate::support::error::{Doing, Error, InputError};
use crate::support::progress::Progress;
use crate::support::timeouts::Scale;

/// The shape of a new kind cluster.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize, clap::Args)]
pub(crate) struct KindOptions {
    /// On kind: worker nodes beside the control plane
    #[arg(long, value_name = "N", env = "SEAWORTHY_WORKERS")]
    pub workers: Option<u8>,
    /// On kind: the nodes' image [default: the one from `node-image` if Docker has it, else kind's own]
    #[arg(long, value_name = "IMAGE", env = "SEAWORTHY_NODE_IMAGE")]
    pub node_image: Option<String>,
    /// On kind: Kubernetes feature gates
    #[arg(long, value_name = "NAME=BOOL", env = "SEAWORTHY_FEATURE_GATES")]
    #[arg(value_delimiter = ',', value_parser = feature_gate)]
    pub feature_gates: Vec<(String, bool)>,
    /// On kind: a configuration file to start from
    #[arg(long, value_name = "FILE", env = "SEAWORTHY_KIND_CONFIG")]
    pub kind_config: Option<PathBuf>,
}

fn feature_gate(text: &str) -> Result<(String, bool), &'static str> {
    // kind writes the name into YAML unescaped.
    let word = |name: &str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric());
    (text.trim().split_once('=').filter(|(name, _)| word(name)))
        .and_then(|(name, value)| Some((name.to_owned(), value.parse().ok()?)))
        .ok_or("expected NAME=true or NAME=false")
}

/// The validated settings of a kind cluster. The run works them out and passes them to the
/// supervisor.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct KindSpec {
    options: KindOptions,
    pub(super) kind: Kind,
    /// The configuration before it was fitted to the image.
    as_asked: Config,
    pub(super) config: Config,
    pub(super) image: Option<String>,
    /// Whether the image is from `node-image`. Such a cluster gets a network that reaches no other.
    pub(super) closed: bool,
    /// Whether the cluster provides a pod network. If not, the system has to bring one.
    pub(super) pod_network: bool,
    /// The run's working directory, from which relative paths in the configuration start.
    pub(super) directory: PathBuf,
}

impl KindSpec {
    pub async fn new(options: &KindOptions, progress: &Progress) -> Result<Self, Error> {
        let mut config = Config::new(options)?;
        let (as_asked, pod_network) = (config.clone(), config.has_default_network());
        if Scale::current().is_some() {
            config.scale_leases();
        }
        docker::require().await?;

        let default = (!config.names_an_image()).then(node_image::name);
        let candidate = options.node_image.clone().or(default);
        let held = match &candidate {
            Some(name) => docker::image(name).await?,
            None => None,
        };
        let image = match (&held, &options.node_image) {
            (Some(_), _) => candidate,
            // kind would spend its five tries on a registry that does not exist.
            (None, Some(name)) if name.starts_with("localhost/") => {
                return Err(InputError::new(format!("Docker has no node image {name}")).into());
            }
            (None, chosen) => chosen.clone(),
        };
        let assembled = held.filter(|image| image.label(LAYOUT_LABEL).is_some());
        if let (Some(assembled), Some(name)) = (&assembled, &image) {
            let (Some(LAYOUT), Some(etcd_tag)) =
                (assembled.label(LAYOUT_LABEL), assembled.label(ETCD_LABEL))
            else {
                return Err(Error::Setup(format!(
                    "{name} is from another version of seaworthy; run `seaworthy node-image` again"
                )));
            };
            if !config.has_one_node() {
                let message = format!(
                    "{name} makes clusters of one node; for more, give `--node-image` one of kind's own"
                );
                return Err(InputError::new(message).into());
            }
            config.fit_assembled(etcd_tag);
        }
        Ok(Self {
            options: options.clone(),
            kind: Kind(binaries::tool(Tool::Kind, progress).await?),
            as_asked,
            config,
            image,
            closed: assembled.is_some(),
            pod_network,
            directory: std::env::current_dir().doing("find the current directory")?,
        })
    }

    /// Returns the flag of a setting in `asked` that this cluster was not made with, if there is
    /// one.
    pub fn lacks(&self, asked: &KindOptions) -> Result<Option<&'static str>, InputError> {
        let made = &self.options;
        let file = match &asked.kind_config {
            Some(_) => {
                let asked = KindOptions { kind_config: asked.kind_config.clone(), ..made.clone() };
                Config::new(&asked)? != self.as_asked
            }
            None => false,
        };
        let gates = asked.feature_gates.iter().any(|gate| !made.feature_gates.contains(gate));
        let differences = [
            ("--workers", asked.workers.is_some_and(|count| count != made.workers.unwrap_or(0))),
            ("--node-image", asked.node_image.is_some() && asked.node_image != self.image),
            ("--feature-gates", gates),
            ("--kind-config", file),
        ];
        Ok(differences.into_iter().find_map(|(flag, differs)| differs.then_some(flag)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_feature_gate_is_a_word_and_a_boolean() {
        assert_eq!(feature_gate(" Fast=false"), Ok(("Fast".into(), false)));
        for wrong in ["Fast", "Fast=on", "=true", "a\": b=true"] {
            assert!(feature_gate(wrong).is_err(), "{wrong}");
        }
    }
}
