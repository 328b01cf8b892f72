//! Functions that read the cluster, the environment or metrics.

use super::super::{ClusterCall, Outcome};
use super::Source::{Cluster, Environment};
use super::{Arguments, Function, function};

pub(super) const FUNCTIONS: &[Function] = &[
    function("env", 1..=1, |a| {
        let value = std::env::var_os(a.text(0)?).unwrap_or_default();
        Ok(value.to_string_lossy().into())
    })
    .reading(Environment),
    function("x_metrics_decode", 1..=1, |a| Ok(a.host.metrics(a.text(0)?)?)),
    function("x_k8s_get", 5..=5, |a| {
        let [api_version, kind, namespace, name] = names(a)?;
        Ok(a.host.cluster(ClusterCall::Get { api_version, kind, namespace, name })?)
    })
    .reading(Cluster),
    function("x_k8s_exists", 5..=5, |a| {
        let [api_version, kind, namespace, name] = names(a)?;
        Ok(a.host.cluster(ClusterCall::Exists { api_version, kind, namespace, name })?)
    })
    .reading(Cluster),
    function("x_k8s_list", 3..=4, |a| {
        let [api_version, kind, namespace, _] = names(a)?;
        let namespace = Some(namespace).filter(|namespace| !namespace.is_empty());
        Ok(a.host.cluster(ClusterCall::List { api_version, kind, namespace })?)
    })
    .reading(Cluster),
    function("x_k8s_resource_exists", 3..=3, |a| {
        let [api_version, kind, ..] = names(a)?;
        Ok(a.host.cluster(ClusterCall::ResourceExists { api_version, kind })?)
    })
    .reading(Cluster),
    function("x_k8s_server_version", 1..=1, |a| Ok(a.host.cluster(ClusterCall::ServerVersion)?))
        .reading(Cluster),
];

/// The arguments after the client, with empty strings for those not given.
fn names(a: &Arguments) -> Outcome<[String; 4]> {
    let name = |at| a.optional(at, Arguments::text).map(|text| text.unwrap_or_default().to_owned());
    Ok([name(1)?, name(2)?, name(3)?, name(4)?])
}
