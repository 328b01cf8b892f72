//! Provisions, expands and deletes simulated volumes. Kubernetes' own controller binds them.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::StreamExt;
use k8s_openapi::api::core::v1::{
    CSIPersistentVolumeSource, PersistentVolume, PersistentVolumeClaim, PersistentVolumeSpec,
};
use k8s_openapi::api::storage::v1::StorageClass;
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use kube::api::{DeleteParams, ListParams, ObjectMeta, PostParams, Preconditions};
use kube::core::{Selector, SelectorExt};
use kube::runtime::controller::{Action, Controller};
use kube::runtime::reflector::ObjectRef;
use kube::runtime::watcher;
use kube::{Api, Client, Resource, ResourceExt};

use super::{CLASS, PROVISIONER};
use crate::cluster::nodes::retry;
use crate::matching;

/// Kubernetes puts these on a claim when it is time to provision its volume. Before 1.23 it has
/// only the second.
const DUE: [&str; 2] =
    ["volume.kubernetes.io/storage-provisioner", "volume.beta.kubernetes.io/storage-provisioner"];
/// With this on a volume, Kubernetes leaves its deletion to the provisioner that it names.
const PROVISIONED_BY: &str = "pv.kubernetes.io/provisioned-by";

type Sizes = Option<BTreeMap<String, Quantity>>;

pub(super) async fn run(client: Client) {
    let all = watcher::Config::default;
    let volumes = Api::<PersistentVolume>::all(client.clone());
    let deleting = Controller::new(volumes.clone(), all())
        .run(delete_released, retry, Arc::new(volumes.clone()))
        .for_each(|_| async {});
    let claims = Controller::new(Api::<PersistentVolumeClaim>::all(client.clone()), all());
    let store = claims.store();
    let serving = claims
        .watches(volumes, all(), move |volume| {
            let claims = if is_classless(&volume) { store.state() } else { Vec::new() };
            claims.into_iter().filter(|it| !is_bound(it)).map(|it| ObjectRef::from_obj(&*it))
        })
        .run(serve, retry, Arc::new(client))
        .for_each(|_| async {});
    tokio::join!(deleting, serving);
}

async fn serve(claim: Arc<PersistentVolumeClaim>, client: Arc<Client>) -> kube::Result<Action> {
    let spec = claim.spec.clone().unwrap_or_default();
    let volumes = Api::<PersistentVolume>::all((*client).clone());
    let is_due =
        DUE.iter().any(|key| claim.annotations().get(*key).is_some_and(|it| it == PROVISIONER));
    if claim.metadata.deletion_timestamp.is_some() {
        return Ok(Action::await_change());
    }
    if is_bound(&claim) {
        if is_due {
            expand(&claim, &client).await?;
        }
        return Ok(Action::await_change());
    }
    let is_default = spec.storage_class_name.as_deref() == Some(CLASS);
    if !is_default && !is_due {
        return Ok(Action::await_change());
    }
    let all = volumes.list(&ListParams::default()).await?.items;
    let is_reserved = |volume: &PersistentVolume| {
        let holder = volume.spec.as_ref().and_then(|spec| spec.claim_ref.as_ref());
        holder.is_some_and(|it| {
            (&it.namespace, &it.name) == (&claim.metadata.namespace, &claim.metadata.name)
                && (it.uid.is_none() || it.uid == claim.metadata.uid)
        })
    };
    if all.iter().any(is_reserved) {
        return Ok(Action::await_change());
    }
    // A claim and a volume that name no class belong together on a cluster with no default class.
    // Ours must not part them, and a reservation binds them whatever their classes are.
    let free = all.into_iter().filter(|it| is_default && is_classless(it) && fits(it, &claim));
    if let Some(mut volume) = free.min_by_key(|it| size(&it.spec.as_ref()?.capacity)) {
        volume.spec.get_or_insert_default().claim_ref = Some(claim.object_ref(&()));
        volumes.replace(&volume.name_any(), &PostParams::default(), &volume).await?;
    } else if is_due && spec.selector.is_none() && spec.volume_name.is_none() {
        let name = spec.storage_class_name.unwrap_or_default();
        let class = Api::<StorageClass>::all((*client).clone()).get(&name).await?;
        volumes.create(&PostParams::default(), &volume_for(&claim, class)).await?;
    }
    Ok(Action::await_change())
}

fn volume_for(claim: &PersistentVolumeClaim, class: StorageClass) -> PersistentVolume {
    let name = format!("pvc-{}", claim.uid().unwrap_or_default());
    let spec = claim.spec.clone().unwrap_or_default();
    PersistentVolume {
        metadata: ObjectMeta {
            name: Some(name.clone()),
            annotations: Some([(PROVISIONED_BY.to_owned(), PROVISIONER.to_owned())].into()),
            ..ObjectMeta::default()
        },
        spec: Some(PersistentVolumeSpec {
            access_modes: spec.access_modes,
            capacity: requested(claim),
            claim_ref: Some(claim.object_ref(&())),
            csi: Some(CSIPersistentVolumeSource {
                driver: PROVISIONER.to_owned(),
                volume_handle: name,
                ..CSIPersistentVolumeSource::default()
            }),
            mount_options: class.mount_options,
            persistent_volume_reclaim_policy: class.reclaim_policy,
            storage_class_name: spec.storage_class_name,
            volume_mode: spec.volume_mode,
            ..PersistentVolumeSpec::default()
        }),
        status: None,
    }
}

/// Grows the volume of a claim that asks for more than it has, and then says so in the claim.
async fn expand(claim: &PersistentVolumeClaim, client: &Client) -> kube::Result<()> {
    let (mut claim, wanted) = (claim.clone(), requested(claim));
    let status = claim.status.get_or_insert_default();
    if size(&wanted) <= size(&status.capacity) {
        return Ok(());
    }
    status.capacity.clone_from(&wanted);
    let volumes = Api::<PersistentVolume>::all(client.clone());
    let name = claim.spec.as_ref().and_then(|spec| spec.volume_name.clone()).unwrap_or_default();
    let mut volume = volumes.get(&name).await?;
    volume.spec.get_or_insert_default().capacity = wanted;
    volumes.replace(&name, &PostParams::default(), &volume).await?;
    Api::<PersistentVolumeClaim>::namespaced(client.clone(), &claim.namespace().unwrap_or_default())
        .replace_status(&claim.name_any(), &PostParams::default(), &claim)
        .await
        .map(drop)
}

async fn delete_released(
    volume: Arc<PersistentVolume>,
    volumes: Arc<Api<PersistentVolume>>,
) -> kube::Result<Action> {
    let policy = volume.spec.as_ref().and_then(|it| it.persistent_volume_reclaim_policy.as_deref());
    if volume.annotations().get(PROVISIONED_BY).is_some_and(|name| name == PROVISIONER)
        && volume.status.as_ref().and_then(|status| status.phase.as_deref()) == Some("Released")
        && policy == Some("Delete")
        && volume.metadata.deletion_timestamp.is_none()
    {
        let as_seen = Preconditions { uid: None, resource_version: volume.resource_version() };
        volumes.delete(&volume.name_any(), &DeleteParams::default().preconditions(as_seen)).await?;
    }
    Ok(Action::await_change())
}

/// Whether Kubernetes would bind the two if they were of one class.
fn fits(volume: &PersistentVolume, claim: &PersistentVolumeClaim) -> bool {
    let Some((offer, wish)) = volume.spec.as_ref().zip(claim.spec.as_ref()) else { return false };
    let is_chosen = match (&wish.volume_name, wish.selector.clone().map(Selector::try_from)) {
        (Some(name), _) => *name == volume.name_any(),
        (None, selector) => {
            selector.is_none_or(|it| it.is_ok_and(|it| it.matches(volume.labels())))
        }
    };
    let offers = |mode| offer.access_modes.iter().flatten().any(|offered| offered == mode);
    is_chosen
        && offer.claim_ref.is_none()
        && volume.metadata.deletion_timestamp.is_none()
        && offer.volume_mode == wish.volume_mode
        && wish.access_modes.iter().flatten().all(offers)
        && size(&offer.capacity) >= size(&requested(claim))
}

fn is_classless(volume: &PersistentVolume) -> bool {
    volume.spec.as_ref().is_some_and(|spec| spec.storage_class_name.is_none())
        && !volume.annotations().contains_key("volume.beta.kubernetes.io/storage-class")
}

fn is_bound(claim: &PersistentVolumeClaim) -> bool {
    claim.status.as_ref().and_then(|status| status.phase.as_deref()) == Some("Bound")
}

fn requested(claim: &PersistentVolumeClaim) -> Sizes {
    claim.spec.as_ref()?.resources.as_ref()?.requests.clone()
}

fn size(sizes: &Sizes) -> Option<matching::Quantity> {
    matching::Quantity::of(&sizes.as_ref()?.get("storage")?.0.as_str().into())
}
