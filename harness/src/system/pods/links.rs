//! Which process of the system each pod on a real node belongs to, and whether it is in service.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;

use super::{named, owns};
use crate::api::Api;
use crate::proxy::{BoundPod, Link};
use crate::support::error::{Doing, Error};
use crate::support::sync::locked;
use crate::system::containers::workload::all_containers;
use crate::system::install::Installation;
use crate::system::kubelet::disruption::Switch;
use crate::system::ready::Workload;
use crate::system::request::DeployRequest;

/// The switch of each pod, by its UID.
#[derive(Clone, Default)]
pub(crate) struct Switches(Arc<Mutex<HashMap<String, Switch>>>);

impl Switches {
    pub fn of(&self, pod: &Pod) -> Switch {
        locked(&self.0).entry(pod.uid().unwrap_or_default()).or_default().clone()
    }

    /// Returns a pod's link to the proxy, if it is one of a workload or runs one of the system's
    /// images. Only the first kind has the name of a process.
    pub async fn link(
        &self,
        api: &Api,
        request: &DeployRequest,
        installation: &Installation,
        BoundPod { namespace, pod: claim }: BoundPod,
    ) -> Result<Option<Link>, Error> {
        let pods = kube::Api::<Pod>::namespaced(api.client().clone(), &namespace);
        let found = pods.get_opt(&claim.name).await.doing("find the sender of a request")?;
        let Some(pod) = found.filter(|pod| pod.uid() == Some(claim.uid)) else { return Ok(None) };
        let workloads = installation.objects().iter().filter_map(|it| Workload::of(it)).collect();
        let mut all = named(workloads, request).into_iter();
        let process = all.find(|(_, workload, _)| owns(workload, &pod)).map(|(name, ..)| name);
        let mut images =
            pod.spec.iter().flat_map(all_containers).filter_map(|it| it.image.as_ref());
        let is_ours = images
            .any(|name| request.programs.images.iter().any(|it| it.id_if_named(name).is_some()));
        let process = process.or(is_ours.then(String::new));
        Ok(process.map(|process| self.of(&pod).link(&process, &claim.name)))
    }
}
