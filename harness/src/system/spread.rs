//! Adds the simulated nodes that a system's replicas need to spread.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::core::v1::{Node, PodSpec, PodTemplateSpec, TopologySpreadConstraint};
use kube::api::{DeleteParams, Patch, PatchParams};
use kube::core::{Selector, SelectorExt};
use serde::Deserialize;
use serde_json::json;

use crate::api::Object;
use crate::cluster::backend::RunningCluster;
use crate::cluster::nodes::{self, HOSTNAME, SHARED};
use crate::format::system::Manifest;
use crate::support::error::{Doing, Error};

const MOST_NODES: usize = 100;

/// The nodes that were added for one system.
#[derive(Default)]
pub(super) struct Nodes {
    names: Vec<String>,
    /// The labels that each of them has with a value of its own, as does the shared node.
    keys: BTreeSet<String>,
}

impl Nodes {
    pub async fn make_room(
        &mut self,
        cluster: &RunningCluster,
        manifests: &[Manifest],
    ) -> Result<(), Error> {
        let brings_nodes = manifests
            .iter()
            .any(|it| (it.object.api_version(), it.object.kind()) == ("v1", "Node"));
        if cluster.provider.traits().runs_containers || brings_nodes {
            return Ok(());
        }
        let all: Vec<_> = manifests.iter().filter_map(|it| Replicas::of(&it.object)).collect();
        let (count, keys) = needs(&all);
        if count > MOST_NODES {
            return Err(Error::Setup(format!(
                "the system's replicas need {count} nodes to spread, and `local` gives at most {MOST_NODES}"
            )));
        }
        self.keys.extend(keys);
        for number in self.names.len() + 2..=count {
            let name = format!("{SHARED}-{number}");
            self.names.push(name.clone());
            nodes::add(&cluster.api, &name, None).await?;
        }
        for name in self.names.iter().map(String::as_str).chain([SHARED]) {
            self.label(cluster, name, Some(name)).await?;
        }
        Ok(())
    }

    pub async fn remove(&mut self, cluster: &RunningCluster) -> Result<(), Error> {
        let api = kube::Api::<Node>::all(cluster.api.client().clone());
        for name in &self.names {
            match api.delete(name, &DeleteParams::default()).await {
                Err(kube::Error::Api(status)) if status.code == 404 => {}
                deleted => drop(deleted.doing(format_args!("remove the node {name}"))?),
            }
        }
        self.label(cluster, SHARED, None).await?;
        *self = Self::default();
        Ok(())
    }

    async fn label(
        &self,
        cluster: &RunningCluster,
        node: &str,
        value: Option<&str>,
    ) -> Result<(), Error> {
        if self.keys.is_empty() {
            return Ok(());
        }
        let labels: BTreeMap<_, _> = self.keys.iter().map(|key| (key, value)).collect();
        let patch = Patch::Merge(json!({"metadata": {"labels": labels}}));
        let api = kube::Api::<Node>::all(cluster.api.client().clone());
        let patched = api.patch(node, &PatchParams::default(), &patch).await;
        patched.map(drop).doing(format_args!("label the node {node}"))
    }
}

/// The pods of one workload.
struct Replicas {
    count: usize,
    /// Whether a rollout starts a new pod before it stops an old one.
    surges: bool,
    labels: BTreeMap<String, String>,
    spec: PodSpec,
}

/// Returns how many nodes are needed in all, and the topology keys that they lack so far.
fn needs(all: &[Replicas]) -> (usize, BTreeSet<String>) {
    let keys = all.iter().flat_map(Replicas::constraints).map(|it| it.topology_key.clone());
    let keys: BTreeSet<_> = keys.filter(|key| !nodes::is_label(key)).collect();
    let counts = all.iter().map(|one| {
        let rivals =
            all.iter().filter(|other| one.repels(other, &keys) || other.repels(one, &keys));
        // It needs the nodes that its rivals may take, and one more unless it is among them.
        let taken: usize = rivals.map(|rival| rival.count).sum();
        let apart = match one.repels(one, &keys) {
            true => taken + usize::from(one.surges && taken > 1),
            false => taken + 1,
        };
        let domains = one.constraints().map(|it| match keys.contains(&it.topology_key) {
            true => one.count.min(MOST_NODES),
            // With fewer domains than it asks for, each takes only `maxSkew` pods.
            false => {
                let filled = one.count.div_ceil(it.max_skew.max(1).unsigned_abs() as usize);
                filled.min(it.min_domains.unwrap_or(1).unsigned_abs() as usize)
            }
        });
        domains.fold(apart, usize::max)
    });
    (counts.fold(1, usize::max), keys)
}

impl Replicas {
    /// A DaemonSet gives `None`, since more nodes do nothing for it. So does an object that is not
    /// valid, which the API server will refuse in better words.
    fn of(object: &Object) -> Option<Self> {
        let spec = &object.0["spec"];
        let (template, count) = match (object.api_version(), object.kind()) {
            ("apps/v1", "Deployment" | "StatefulSet" | "ReplicaSet") => {
                (&spec["template"], spec["replicas"].as_u64())
            }
            ("batch/v1", "Job") => (&spec["template"], spec["parallelism"].as_u64()),
            ("v1", "Pod") => (&object.0, None),
            _ => return None,
        };
        let template = PodTemplateSpec::deserialize(template).ok()?;
        Some(Self {
            count: usize::try_from(count.unwrap_or(1)).ok().filter(|count| *count > 0)?,
            surges: object.kind() == "Deployment" && spec["strategy"]["type"] != "Recreate",
            labels: template.metadata.and_then(|it| it.labels).unwrap_or_default(),
            spec: template.spec?,
        })
    }

    fn constraints(&self) -> impl Iterator<Item = &TopologySpreadConstraint> {
        let all = self.spec.topology_spread_constraints.iter().flatten();
        all.filter(|it| it.when_unsatisfiable == "DoNotSchedule")
    }

    /// Whether a pod of `other` keeps these off its node. Anti-affinity by a key that no node has
    /// keeps nothing apart.
    fn repels(&self, other: &Self, keys: &BTreeSet<String>) -> bool {
        let anti = self.spec.affinity.iter().flat_map(|it| &it.pod_anti_affinity);
        let terms = anti.flat_map(|it| &it.required_during_scheduling_ignored_during_execution);
        let mut selectors = (terms.flatten())
            .filter(|term| term.topology_key == HOSTNAME || keys.contains(&term.topology_key))
            .filter_map(|term| Selector::try_from(term.label_selector.clone()?).ok());
        selectors.any(|selector| selector.matches(&other.labels))
            || !self.host_ports().is_disjoint(&other.host_ports())
    }

    fn host_ports(&self) -> BTreeSet<(i32, &str)> {
        let containers =
            self.spec.containers.iter().chain(self.spec.init_containers.iter().flatten());
        let ports = containers.flat_map(|it| &it.ports).flatten().filter_map(|port| {
            let shared = (self.spec.host_network == Some(true)).then_some(port.container_port);
            let number = shared.or(port.host_port).filter(|number| *number > 0)?;
            Some((number, port.protocol.as_deref().unwrap_or("TCP")))
        });
        ports.collect()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    const ZONE: &str = "topology.kubernetes.io/zone";

    fn set(app: &str, replicas: u32, mut pod: Value) -> Replicas {
        pod.as_object_mut().unwrap().entry("containers").or_insert(json!([]));
        let template = json!({"metadata": {"labels": {"app": app}}, "spec": pod});
        let spec = json!({"replicas": replicas, "template": template});
        let object = json!({"apiVersion": "apps/v1", "kind": "StatefulSet", "spec": spec});
        Replicas::of(&Object(object)).unwrap()
    }

    fn avoids(app: &str, key: &str) -> Value {
        let term = json!({"topologyKey": key, "labelSelector": {"matchLabels": {"app": app}}});
        json!({"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}})
    }

    fn spreads(key: &str, when: &str, min_domains: Option<u32>) -> Value {
        json!({"topologySpreadConstraints": [
            {"topologyKey": key, "maxSkew": 1, "whenUnsatisfiable": when, "minDomains": min_domains},
        ]})
    }

    #[test]
    fn nodes_are_added_only_for_what_one_node_cannot_hold() {
        let port = || json!({"containers": [{"name": "c", "ports": [{"containerPort": 1, "hostPort": 80}]}]});
        for (all, count) in [
            (vec![set("a", 5, json!({}))], 1),
            (vec![set("a", 3, avoids("a", HOSTNAME))], 3),
            (vec![Replicas { surges: true, ..set("a", 3, avoids("a", HOSTNAME)) }], 4),
            (vec![Replicas { surges: true, ..set("a", 1, avoids("a", HOSTNAME)) }], 1),
            (vec![set("a", 3, avoids("other", HOSTNAME))], 1),
            (vec![set("a", 3, avoids("a", ZONE))], 1),
            (vec![set("a", 1, avoids("b", HOSTNAME)), set("b", 1, json!({}))], 2),
            (vec![set("a", 2, port()), set("b", 1, port())], 3),
            (vec![set("a", 3, spreads(HOSTNAME, "DoNotSchedule", None))], 1),
            (vec![set("a", 3, spreads(HOSTNAME, "DoNotSchedule", Some(2)))], 2),
            (vec![set("a", 3, spreads(ZONE, "DoNotSchedule", None))], 3),
            (vec![set("a", 3, spreads(ZONE, "ScheduleAnyway", None))], 1),
        ] {
            assert_eq!(needs(&all).0, count, "{:?}", all[0].spec);
        }
    }
}
