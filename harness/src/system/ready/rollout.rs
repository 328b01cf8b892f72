//! Whether a workload's status says that it is ready. No I/O.

use k8s_openapi::api::apps::v1::{DaemonSetStatus, DeploymentStatus, StatefulSetStatus};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::api::DynamicObject;
use serde::Deserialize;

use super::Kind;
use crate::api::versions;

/// What the three kinds of workload say about their pods, in common terms.
#[derive(Default)]
pub(super) struct Rollout {
    selector: LabelSelector,
    generation: i64,
    observed: i64,
    wanted: i32,
    /// How many pods should be of the latest revision: all, unless the strategy holds some back.
    to_update: i32,
    updated: i32,
    existing: i32,
    available: i32,
    /// Why the controller cannot create pods.
    failure: Option<String>,
}

#[derive(Deserialize)]
struct Parts<Status> {
    spec: Spec,
    #[serde(default)]
    status: Status,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Spec {
    selector: LabelSelector,
    replicas: Option<i32>,
    /// Only a StatefulSet and a DaemonSet have this. That of a DaemonSet has no `partition`.
    update_strategy: Option<Strategy>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Strategy {
    #[serde(rename = "type")]
    type_: String,
    rolling_update: Option<Rolling>,
}

#[derive(Deserialize)]
struct Rolling {
    partition: Option<i32>,
}

impl Rollout {
    pub fn read(kind: Kind, object: &DynamicObject) -> serde_json::Result<Self> {
        let (spec, counts) = match kind {
            Kind::Deployment => {
                let Parts::<DeploymentStatus> { spec, status } = Parts::deserialize(&object.data)?;
                let mut conditions = status.conditions.into_iter().flatten();
                let counts = Self {
                    observed: status.observed_generation.unwrap_or(0),
                    wanted: spec.replicas.unwrap_or(1),
                    updated: status.updated_replicas.unwrap_or(0),
                    existing: status.replicas.unwrap_or(0),
                    available: status.available_replicas.unwrap_or(0),
                    failure: conditions
                        .find(|condition| {
                            versions::read::<String>(condition.type_.clone()).as_deref()
                                == Some("ReplicaFailure")
                        })
                        .and_then(|condition| condition.message),
                    ..Self::default()
                };
                (spec, counts)
            }
            Kind::StatefulSet => {
                let Parts::<StatefulSetStatus> { spec, status } = Parts::deserialize(&object.data)?;
                let counts = Self {
                    observed: status.observed_generation.unwrap_or(0),
                    wanted: spec.replicas.unwrap_or(1),
                    updated: status.updated_replicas.unwrap_or(0),
                    existing: status.replicas,
                    available: status.available_replicas.unwrap_or(0),
                    ..Self::default()
                };
                (spec, counts)
            }
            Kind::DaemonSet => {
                let Parts::<DaemonSetStatus> { spec, status } = Parts::deserialize(&object.data)?;
                let counts = Self {
                    observed: status.observed_generation.unwrap_or(0),
                    wanted: status.desired_number_scheduled,
                    updated: status.updated_number_scheduled.unwrap_or(0),
                    existing: status.current_number_scheduled,
                    available: status.number_available.unwrap_or(0),
                    ..Self::default()
                };
                (spec, counts)
            }
        };
        let held_back = match spec.update_strategy {
            Some(strategy) if strategy.type_ == "OnDelete" => counts.wanted,
            Some(Strategy { rolling_update: Some(rolling), .. }) => rolling.partition.unwrap_or(0),
            _ => 0,
        };
        Ok(Self {
            selector: spec.selector,
            generation: object.metadata.generation.unwrap_or(1),
            to_update: counts.wanted - held_back,
            ..counts
        })
    }

    pub fn selector(&self) -> &LabelSelector {
        &self.selector
    }

    pub fn has_current_pods(&self) -> bool {
        self.observed >= self.generation && self.updated > 0
    }

    /// Returns why the workload is not ready, if it is not. The `Available` condition is not used,
    /// because `maxUnavailable` can make it true with no pod at all.
    pub fn lack(&self) -> Option<String> {
        let Self { generation, observed, wanted, to_update, updated, existing, available, .. } =
            self;
        let lack = if observed < generation {
            format!("its status is for generation {observed}, not {generation}")
        } else if updated < to_update {
            format!("{updated} of {to_update} replicas are of the latest revision")
        } else if existing > wanted {
            format!("it has {existing} replicas and wants {wanted}")
        } else if available < wanted {
            format!("{available} of {wanted} replicas are available")
        } else {
            return None;
        };
        Some(self.failure.iter().fold(lack, |lack, failure| format!("{lack}; {failure}")))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn lack(kind: Kind, spec: Value, status: Value) -> Option<String> {
        let mut object = json!({"metadata": {"generation": 2}, "spec": spec, "status": status});
        object["spec"]["selector"] = json!({});
        Rollout::read(kind, &serde_json::from_value(object).unwrap()).unwrap().lack()
    }

    fn deployment(observed: i32, existing: i32, updated: i32, available: i32) -> Option<String> {
        let status = json!({
            "observedGeneration": observed, "replicas": existing, "updatedReplicas": updated,
            "availableReplicas": available, "conditions": [{"type": "Available", "status": "True"}],
        });
        lack(Kind::Deployment, json!({"replicas": 1}), status)
    }

    #[test]
    fn a_deployment_is_ready_only_when_its_latest_pods_are() {
        assert_eq!(deployment(2, 1, 1, 1), None);
        assert_eq!(deployment(1, 1, 1, 1).unwrap(), "its status is for generation 1, not 2");
        assert_eq!(deployment(2, 1, 1, 0).unwrap(), "0 of 1 replicas are available");
        assert_eq!(deployment(2, 1, 0, 1).unwrap(), "0 of 1 replicas are of the latest revision");
        // The one that is available is the old one.
        assert_eq!(deployment(2, 2, 1, 1).unwrap(), "it has 2 replicas and wants 1");
    }

    #[test]
    fn pods_that_a_partition_holds_back_need_not_be_updated() {
        let status = json!({"observedGeneration": 2, "replicas": 3, "updatedReplicas": 1, "availableReplicas": 3});
        let spec = |partition| json!({"replicas": 3, "updateStrategy": {"type": "RollingUpdate", "rollingUpdate": {"partition": partition}}});
        assert_eq!(lack(Kind::StatefulSet, spec(2), status.clone()), None);
        assert!(lack(Kind::StatefulSet, spec(1), status).is_some());
    }

    #[test]
    fn a_daemon_set_that_nobody_has_looked_at_is_not_ready() {
        assert!(lack(Kind::DaemonSet, json!({}), json!({"desiredNumberScheduled": 0})).is_some());
    }
}
