//! Simulated nodes, and the pods on them.

use std::collections::BTreeMap;

use crate::Error;
use crate::api::{Api, Object};

/// On a pod, or else on its namespace: what a simulated node does with the pod.
pub(crate) const POD_OUTCOME: &str = "seaworthy.dev/pod-outcome";

/// Tends every simulated node of the cluster and the pods on them, until it is dropped.
pub(crate) async fn simulate(api: Api) {
    todo!()
}

/// Adds a node on which pods can be scheduled at once: shared, or for the case in `namespace` alone.
pub(crate) async fn add(api: &Api, name: &str, namespace: Option<&str>) -> Result<Object, Error> {
    todo!()
}

/// The annotations that steer a namespace's pods to its own nodes.
pub(crate) fn steering(namespace: &str) -> BTreeMap<String, String> {
    todo!()
}
