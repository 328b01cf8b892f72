//! Simulated storage: a default class, and a provisioner whose volumes hold nothing.

mod claims;

use std::sync::Arc;

use futures::StreamExt;
use k8s_openapi::api::storage::v1::StorageClass;
use k8s_openapi::jiff::SignedDuration;
use kube::api::{ListParams, ObjectMeta, Patch, PatchParams, PostParams};
use kube::runtime::controller::{Action, Controller};
use kube::runtime::reflector::ObjectRef;
use kube::runtime::watcher;
use kube::{Api, Client, ResourceExt};

use super::etcd::Etcd;
use super::nodes::{retry, unchanged_since};
use crate::support::error::{Doing, Error};

const CLASS: &str = "simulated";
const PROVISIONER: &str = "simulated.seaworthy.dev";
const IS_DEFAULT: &str = "storageclass.kubernetes.io/is-default-class";
const IS_DEFAULT_BETA: &str = "storageclass.beta.kubernetes.io/is-default-class";
/// This is `true` on our class while it is another's turn to be the default.
const SUPERSEDED: &str = "seaworthy.dev/superseded";

/// Adds the default class. As on kind, a claim gets its volume when a pod uses it.
pub(super) async fn add_class(client: &Client, etcd: Option<&Etcd>) -> Result<(), Error> {
    let class = StorageClass {
        metadata: ObjectMeta {
            name: Some(CLASS.to_owned()),
            annotations: Some([(IS_DEFAULT.to_owned(), true.to_string())].into()),
            ..ObjectMeta::default()
        },
        provisioner: PROVISIONER.to_owned(),
        allow_volume_expansion: Some(true),
        volume_binding_mode: Some("WaitForFirstConsumer".to_owned()),
        ..StorageClass::default()
    };
    let classes = Api::<StorageClass>::all(client.clone());
    let created = classes.create(&PostParams::default(), &class).await;
    let mut class = created.doing("add the default storage class")?;
    let Some(etcd) = etcd else { return Ok(()) };
    // Of two default classes the newer counts, in whole seconds. A user's must win from its first
    // moment, even if it is made in the same second as ours.
    if let Some(time) = &mut class.metadata.creation_timestamp {
        time.0 -= SignedDuration::from_secs(1);
    }
    etcd.replace("storageclasses", class).await
}

/// Serves the claims of every class that names our provisioner, until the future is dropped.
pub(super) async fn run(client: Client) {
    let (classes, all) = (Api::<StorageClass>::all(client.clone()), watcher::Config::default());
    let ours = all.clone().fields(&format!("metadata.name={CLASS}"));
    let default = Controller::new(classes.clone(), ours)
        .watches(classes.clone(), all, |_| Some(ObjectRef::new(CLASS)))
        .run(settle_default, retry, Arc::new(classes))
        .for_each(|_| async {});
    tokio::join!(default, claims::run(client));
}

/// Keeps our class from being the default for as long as a user's is.
async fn settle_default(
    ours: Arc<StorageClass>,
    classes: Arc<Api<StorageClass>>,
) -> kube::Result<Action> {
    let all = classes.list(&ListParams::default()).await?;
    let mut others = all.iter().filter(|class| class.name_any() != CLASS);
    let superseded = others.any(|it| is_set(it, IS_DEFAULT) || is_set(it, IS_DEFAULT_BETA));
    // A user who has turned ours off has set neither, and it stays off.
    if is_set(&ours, if superseded { IS_DEFAULT } else { SUPERSEDED }) {
        let annotations = [(IS_DEFAULT, !superseded), (SUPERSEDED, superseded)];
        let annotations = annotations.map(|(key, value)| (key.to_owned(), value.to_string()));
        let metadata =
            ObjectMeta { annotations: Some(annotations.into()), ..unchanged_since(&ours.metadata) };
        let patch = StorageClass { metadata, ..StorageClass::clone(&ours) };
        classes.patch(CLASS, &PatchParams::default(), &Patch::Merge(patch)).await?;
    }
    Ok(Action::await_change())
}

fn is_set(class: &StorageClass, annotation: &str) -> bool {
    class.annotations().get(annotation).is_some_and(|value| value == "true")
}
