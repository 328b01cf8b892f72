//! kind's configuration: the user's file, our settings, and what every case relies on.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::KindOptions;
use super::node_image::REPOSITORY;
use crate::support::error::InputError;
use crate::support::timeouts::scaled;
use crate::yaml;

/// A kubeadm patch that configures the control plane as the `local` provider does, which cases with
/// simulated nodes rely on.
const CONTROL_PLANE: &str = r#"kind: ClusterConfiguration
apiServer:
  extraArgs:
    enable-admission-plugins: NodeRestriction,PodNodeSelector,PodTolerationRestriction
controllerManager:
  extraArgs: {pvclaimbinder-sync-period: 1s, kube-api-qps: "2000", kube-api-burst: "4000"}
"#;

/// From 1.35 kubelet will not start on a cgroup v1 host without this.
const KUBELET: &str = "kind: KubeletConfiguration\nfailCgroupV1: false\n";

/// A patch for the image that `node-image` assembles. It replaces kind's list of skipped phases, so
/// it must repeat `preflight`, which would pull images.
const ASSEMBLED_INIT: &str = "kind: InitConfiguration
skipPhases: [preflight, addon/coredns]
patches: {directory: /kind/patches}
";

const ASSEMBLED_KUBELET: &str = "kind: KubeletConfiguration\nresolvConf: \"\"\n";

const FIELDS: [&str; 11] = [
    "kind",
    "apiVersion",
    "name",
    "nodes",
    "networking",
    "featureGates",
    "runtimeConfig",
    "kubeadmConfigPatches",
    "kubeadmConfigPatchesJSON6902",
    "containerdConfigPatches",
    "containerdConfigPatchesJSON6902",
];

/// kind's `Cluster` document. Fields that we do not change pass through in `rest`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Config {
    kind: ConfigKind,
    api_version: String,
    #[serde(default)]
    nodes: Vec<Node>,
    #[serde(default)]
    networking: Networking,
    #[serde(default)]
    feature_gates: BTreeMap<String, bool>,
    #[serde(default)]
    kubeadm_config_patches: Vec<String>,
    #[serde(flatten)]
    rest: Map<String, Value>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
enum ConfigKind {
    Cluster,
}

#[derive(Debug, Clone, PartialEq, Default, Serialize, Deserialize)]
struct Node {
    #[serde(default)]
    role: NodeRole,
    #[serde(skip_serializing_if = "Option::is_none")]
    image: Option<String>,
    #[serde(flatten)]
    rest: Map<String, Value>,
}

#[derive(Debug, Clone, PartialEq, Default, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum NodeRole {
    #[default]
    ControlPlane,
    Worker,
}

#[derive(Debug, Clone, PartialEq, Default, Serialize, Deserialize)]
struct Networking {
    #[serde(default, rename = "disableDefaultCNI")]
    disable_default_cni: bool,
    #[serde(flatten)]
    rest: Map<String, Value>,
}

impl Config {
    pub fn new(options: &KindOptions) -> Result<Self, InputError> {
        let mut config = options.kind_config.as_deref().map_or(Ok(Self::plain()), Self::read)?;
        if config.nodes.is_empty() {
            config.nodes.push(Node::default());
        }
        let worker = Node { role: NodeRole::Worker, ..Node::default() };
        config.nodes.extend(std::iter::repeat_n(worker, options.workers.unwrap_or(0).into()));
        config.feature_gates.extend(options.feature_gates.iter().cloned());
        config.patch_first([CONTROL_PLANE.into(), KUBELET.into()]);
        Ok(config)
    }

    fn plain() -> Self {
        Self {
            kind: ConfigKind::Cluster,
            api_version: "kind.x-k8s.io/v1alpha4".into(),
            nodes: Vec::new(),
            networking: Networking::default(),
            feature_gates: BTreeMap::new(),
            kubeadm_config_patches: Vec::new(),
            rest: Map::new(),
        }
    }

    fn read(path: &Path) -> Result<Self, InputError> {
        let document = yaml::read_one(path)?;
        document.only_keys(&FIELDS)?;
        document.parse()
    }

    /// Whether the user's file chooses an image, which `--image` would override.
    pub fn names_an_image(&self) -> bool {
        self.nodes.iter().any(|node| node.image.is_some())
    }

    pub fn has_one_node(&self) -> bool {
        self.nodes.len() == 1
    }

    pub fn has_default_network(&self) -> bool {
        !self.networking.disable_default_cni
    }

    /// Fits the configuration to an image from `node-image`, which holds etcd under `etcd_tag`.
    pub fn fit_assembled(&mut self, etcd_tag: &str) {
        self.networking.disable_default_cni = true;
        // kubeadm chooses etcd's flags by the tag.
        let images = format!(
            "kind: ClusterConfiguration\nimageRepository: {REPOSITORY}\n\
             etcd: {{local: {{imageTag: {}}}}}\n",
            Value::from(etcd_tag)
        );
        self.patch_first([images, ASSEMBLED_INIT.into(), ASSEMBLED_KUBELET.into()]);
    }

    /// Gives the controller manager and the scheduler longer to renew their Leases. They exit when
    /// they cannot, which happens on a slow machine.
    pub fn scale_leases(&mut self) {
        let [lease, renew] = [15, 10].map(|usual| scaled(Duration::from_secs(usual)).as_secs());
        let arguments = format!(
            "{{extraArgs: {{leader-elect-lease-duration: {lease}s, leader-elect-renew-deadline: {renew}s}}}}"
        );
        self.patch_first([format!(
            "kind: ClusterConfiguration\ncontrollerManager: {arguments}\nscheduler: {arguments}\n"
        )]);
    }

    /// Puts our patches before the user's, because later patches win.
    fn patch_first(&mut self, patches: impl IntoIterator<Item = String>) {
        self.kubeadm_config_patches.splice(..0, patches);
    }

    /// Returns the configuration as JSON. kind reads that as YAML, and the user's strings cannot
    /// turn into booleans or numbers in it.
    pub fn to_text(&self) -> String {
        serde_json::to_string_pretty(self).expect("the configuration is plain data")
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn with_file(text: &str, options: KindOptions) -> Result<Value, String> {
        let file = tempfile::NamedTempFile::new().unwrap();
        let head = "kind: Cluster\napiVersion: kind.x-k8s.io/v1alpha4\n";
        std::fs::write(&file, format!("{head}{text}")).unwrap();
        Config::new(&KindOptions { kind_config: Some(file.path().into()), ..options })
            .map(|config| serde_json::from_str(&config.to_text()).unwrap())
            .map_err(|error| error.to_string())
    }

    #[test]
    fn settings_add_to_the_users_file_and_its_patches_come_last() {
        let text = "nodes: [{labels: {fast: 'yes'}}]\nnetworking: {ipFamily: dual}\n\
                    featureGates: {A: true, B: true}\nkubeadmConfigPatches: [mine]\n";
        let feature_gates = vec![("B".into(), false)];
        let options = KindOptions { workers: Some(1), feature_gates, ..Default::default() };
        let config = with_file(text, options).unwrap();
        let nodes =
            json!([{"role": "control-plane", "labels": {"fast": "yes"}}, {"role": "worker"}]);
        assert_eq!(config["nodes"], nodes);
        assert_eq!(config["networking"]["ipFamily"], "dual");
        assert_eq!(config["featureGates"], json!({"A": true, "B": false}));
        assert_eq!(config["kubeadmConfigPatches"], json!([CONTROL_PLANE, KUBELET, "mine"]));
    }

    #[test]
    fn a_fault_in_the_users_file_names_its_line() {
        let fault = |text| with_file(text, KindOptions::default()).unwrap_err();
        assert!(fault("node: []").contains(":3: unknown field `node`; did you mean `nodes`?"));
        assert!(fault("nodes:\n- role: wroker").contains(":4: unknown variant `wroker`"));
    }
}
