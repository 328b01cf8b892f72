//! The current set of selected objects, as a stream.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::future::ready;

use futures::StreamExt;
use futures::stream::BoxStream;
use kube::runtime::WatchStreamExt;
use kube::runtime::watcher::{self, Event, watcher};
use kube::{Api, Resource, ResourceExt};
use serde::de::DeserializeOwned;

/// Yields the whole selection once it is listed and after each change. It never ends.
pub(crate) fn snapshots<K>(api: Api<K>, selection: watcher::Config) -> BoxStream<'static, Vec<K>>
where
    K: Resource + Clone + DeserializeOwned + Debug + Send + 'static,
{
    let mut objects = BTreeMap::new();
    let events = watcher(api, selection).default_backoff();
    let snapshots = events.filter_map(move |event| {
        let complete = matches!(event, Ok(Event::InitDone | Event::Apply(_) | Event::Delete(_)));
        match event {
            Ok(Event::Init) => objects.clear(),
            Ok(Event::InitApply(object) | Event::Apply(object)) => {
                objects.insert(object.name_any(), object);
            }
            Ok(Event::Delete(object)) => drop(objects.remove(&object.name_any())),
            Ok(Event::InitDone) => {}
            Err(error) => tracing::warn!("a watch broke and will be resumed: {error}"),
        }
        ready(complete.then(|| objects.values().cloned().collect()))
    });
    snapshots.boxed()
}
