//! Gives endpoints to the Services over simulated pods.
//!
//! A simulated pod has a loopback address, since whatever a host process sends to any other could
//! leave the machine. The API server refuses such an endpoint, so Kubernetes' own controllers fail
//! on these Services. We create their objects as usual, and fill them in through etcd.

mod members;

use std::sync::Arc;

use futures::StreamExt;
use k8s_openapi::api::core::v1::{EndpointSubset, Endpoints, Pod, Service};
use k8s_openapi::api::discovery::v1::EndpointSlice;
use kube::api::{DeleteParams, ListParams, ObjectMeta, PostParams};
use kube::core::{PartialObjectMeta, Selector};
use kube::runtime::controller::{Action, Controller};
use kube::runtime::reflector::ObjectRef;
use kube::runtime::watcher;
use kube::{Api, Client, Resource, ResourceExt};

use super::etcd::Etcd;
use super::nodes::{is_simulated_address, retry};
use crate::support::error::{Doing, Error};
use members::Group;
pub(crate) use members::target_port;

const MANAGED_BY: &str = "endpointslice.kubernetes.io/managed-by";
const MANAGER: &str = "simulation.seaworthy.dev";
const SERVICE_NAME: &str = "kubernetes.io/service-name";
const HEADLESS: &str = "service.kubernetes.io/headless";

struct Writer {
    client: Client,
    etcd: Etcd,
}

/// Keeps the endpoints up to date, until the future is dropped.
pub(super) async fn run(client: Client, etcd: Option<Etcd>) {
    let Some(etcd) = etcd else { return };
    let all = watcher::Config::default;
    let controller = Controller::new(Api::<Service>::all(client.clone()), all());
    let services = controller.store();
    let ours = all().labels(&format!("{MANAGED_BY}={MANAGER}"));
    controller
        .owns(Api::<EndpointSlice>::all(client.clone()), ours)
        .watches(Api::<Endpoints>::all(client.clone()), all(), |endpoints| {
            Some(ObjectRef::new(&endpoints.name_any()).within(&endpoints.namespace()?))
        })
        // A pod may just have lost the labels by which a Service selected it.
        .watches(Api::<PartialObjectMeta<Pod>>::all(client.clone()), all(), move |pod| {
            let services = services.state().into_iter();
            let near = services.filter(move |it| it.metadata.namespace == pod.metadata.namespace);
            near.map(|service| ObjectRef::from_obj(&*service))
        })
        .run(reconcile, retry, Arc::new(Writer { client, etcd }))
        .for_each(|_| async {})
        .await;
}

async fn reconcile(service: Arc<Service>, writer: Arc<Writer>) -> Result<Action, Error> {
    let namespace = service.namespace().unwrap_or_default();
    let mut pods = Vec::new();
    if let Some(labels) = members::selector(&service) {
        let selected = ListParams::default().labels_from(&Selector::from_iter(labels.clone()));
        let api = Api::<Pod>::namespaced(writer.client.clone(), &namespace);
        pods = api.list(&selected).await.doing("list a Service's pods")?.items;
    }
    let groups = members::of(&service, &pods);
    writer.write_slices(&service, &namespace, groups.as_deref().unwrap_or_default()).await?;
    writer.write_endpoints(&service, &namespace, groups.as_deref()).await?;
    Ok(Action::await_change())
}

impl Writer {
    async fn write_slices(
        &self,
        service: &Service,
        namespace: &str,
        groups: &[Group],
    ) -> Result<(), Error> {
        let api = Api::<EndpointSlice>::namespaced(self.client.clone(), namespace);
        let name = service.name_any();
        let ours =
            ListParams::default().labels(&format!("{MANAGED_BY}={MANAGER},{SERVICE_NAME}={name}"));
        let mut present = api.list(&ours).await.doing("list EndpointSlices")?.into_iter();
        for group in groups {
            let slice = match present.next() {
                Some(slice) => slice,
                None => {
                    let empty = empty_slice(service);
                    api.create(&PostParams::default(), &empty)
                        .await
                        .doing("add an EndpointSlice")?
                }
            };
            let filled = group.fill(slice.clone());
            if filled != slice {
                self.etcd.replace("endpointslices", filled).await?;
            }
        }
        for surplus in present {
            let deleted = api.delete(&surplus.name_any(), &DeleteParams::default()).await;
            deleted.doing("delete an EndpointSlice")?;
        }
        Ok(())
    }

    /// With no `groups`, it only takes out the simulated pods that were listed before. Kubernetes'
    /// controller does the rest.
    async fn write_endpoints(
        &self,
        service: &Service,
        namespace: &str,
        groups: Option<&[Group]>,
    ) -> Result<(), Error> {
        let api = Api::<Endpoints>::namespaced(self.client.clone(), namespace);
        let found = api.get_opt(&service.name_any()).await.doing("read Endpoints")?;
        let present = match (found, groups) {
            (Some(present), _) => present,
            (None, None) => return Ok(()),
            (None, Some(_)) => {
                let metadata =
                    ObjectMeta { name: service.meta().name.clone(), ..inherited(service) };
                let empty = Endpoints { metadata, subsets: None };
                api.create(&PostParams::default(), &empty).await.doing("add Endpoints")?
            }
        };
        let before = present.subsets.clone().unwrap_or_default();
        let subsets = match groups {
            Some(groups) => groups.iter().filter_map(Group::subset).collect(),
            None => Vec::from_iter(before.iter().filter(|it| !has_simulated(it)).cloned()),
        };
        if subsets != before {
            let filled = Endpoints { subsets: Some(subsets), ..present };
            self.etcd.replace("services/endpoints", filled).await?;
        }
        Ok(())
    }
}

fn has_simulated(subset: &EndpointSubset) -> bool {
    let all = subset.addresses.iter().chain(&subset.not_ready_addresses);
    all.flatten().any(|address| is_simulated_address(&address.ip))
}

fn empty_slice(service: &Service) -> EndpointSlice {
    let mut slice = EndpointSlice {
        metadata: ObjectMeta {
            generate_name: Some(service.name_any() + "-"),
            owner_references: service.controller_owner_ref(&()).map(|owner| vec![owner]),
            ..inherited(service)
        },
        address_type: "IPv4".to_owned(),
        ..EndpointSlice::default()
    };
    let labels = [(MANAGED_BY, MANAGER.to_owned()), (SERVICE_NAME, service.name_any())];
    slice.labels_mut().extend(labels.map(|(key, value)| (key.to_owned(), value)));
    slice
}

/// The metadata that endpoints take from their Service.
fn inherited(service: &Service) -> ObjectMeta {
    let mut labels = service.labels().clone();
    labels.extend(members::is_headless(service).then(|| (HEADLESS.to_owned(), String::new())));
    ObjectMeta { labels: Some(labels), ..ObjectMeta::default() }
}
