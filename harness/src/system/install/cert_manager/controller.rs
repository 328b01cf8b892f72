//! Keeps certificates issued and CAs injected. There are few of them, so any change leads to a pass
//! over all.

use std::sync::Mutex;
use std::time::Duration;

use futures::stream::{BoxStream, select_all};
use futures::{FutureExt, StreamExt};
use kube::api::{ApiResource, DynamicObject, GroupVersionKind, ObjectMeta, PartialObjectMeta};
use kube::runtime::{WatchStreamExt, watcher};

use super::pass::Pass;
use super::{API_VERSION, inject};
use crate::api::Api;
use crate::support::backoff::Backoff;
use crate::support::sync::locked;

const KINDS: [&str; 3] = ["Certificate", "Issuer", "ClusterIssuer"];

/// Runs until the future is dropped.
pub(super) async fn run(api: Api, id: String) {
    let own = KINDS.map(|kind| (API_VERSION, kind));
    let kinds = own.into_iter().chain(inject::TARGETS).chain([("v1", "Secret")]);
    let mut changes = select_all(kinds.map(|(version, kind)| changes(&api, version, kind)));
    let mut backoff = Backoff::up_to(Duration::from_secs(1));
    loop {
        let pass = Pass { api: &api, id: &id, secrets: Mutex::default() };
        let issued = pass.issue_all().await;
        if let Err(error) = inject::all(&pass).await.and(issued) {
            tracing::debug!(%error, "the stand-in for cert-manager will try again");
            backoff.pause().await;
            while let Some(Some(_)) = changes.next().now_or_never() {}
            continue;
        }
        backoff.reset();
        let secrets = locked(&pass.secrets).clone();
        let matters = |(kind, changed): &Change| match (*kind, changed) {
            ("Secret", Some(secret)) => secret.name.as_ref().is_some_and(|it| secrets.contains(it)),
            (kind, Some(object)) => KINDS.contains(&kind) || inject::is_wanted(object),
            (_, None) => true,
        };
        while changes.next().await.is_some_and(|change| !matters(&change)) {}
        while let Some(Some(_)) = changes.next().now_or_never() {}
    }
}

/// A kind, and the object of it that has changed. After a new list, any may have.
type Change = (&'static str, Option<ObjectMeta>);

fn changes(api: &Api, api_version: &str, kind: &'static str) -> BoxStream<'static, Change> {
    let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
    let resource = ApiResource::from_gvk(&GroupVersionKind::gvk(group, version, kind));
    let objects =
        kube::Api::<PartialObjectMeta<DynamicObject>>::all_with(api.client().clone(), &resource);
    let events = watcher(objects, watcher::Config::default()).default_backoff();
    let changes = events.filter_map(move |event| async move {
        match event.ok()? {
            watcher::Event::Apply(it) | watcher::Event::Delete(it) => {
                Some((kind, Some(it.metadata)))
            }
            watcher::Event::InitDone => Some((kind, None)),
            watcher::Event::Init | watcher::Event::InitApply(_) => None,
        }
    });
    changes.boxed()
}
