//! A stand-in for the watch of a kind that has none, such as those of metrics-server.
//!
//! Each difference between two lists becomes a change with a revision of our own. That is enough
//! to show that something happened, and never that it did not.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Mutex;

use super::feed::Shared;
use super::record::{Change, Snapshot};
use super::{Revision, view};
use crate::api::{ApiError, Object, Request};
use crate::support::backoff::Backoff;

/// The objects of the last list, by namespace and name.
#[derive(Default)]
pub(super) struct Polled(Mutex<BTreeMap<(String, String), Arc<Object>>>);

impl Polled {
    pub async fn follow(feed: Arc<Shared>) {
        let mut pace = Backoff::up_to(Duration::from_millis(500));
        while let Some(polled) = &feed.polled {
            pace.pause().await;
            // A check lists once more before its verdict, and reports the error then.
            if let Err(error) = polled.poll(&feed).await {
                tracing::debug!(kind = feed.resource.kind, %error, "a list failed");
            }
        }
    }

    /// Lists the kind, and hands on what has changed.
    pub async fn poll(&self, feed: &Shared) -> Result<Snapshot, ApiError> {
        let mut known = self.0.lock().await;
        let listed = feed.api.list(&feed.resource, Request::get(&feed.path)).await?.objects;
        let now: BTreeMap<_, _> =
            listed.into_iter().map(|it| (view::key(&it), Arc::new(it))).collect();
        let gone = known.iter().filter(|(key, _)| !now.contains_key(key));
        let put = now.iter().filter(|(key, object)| known.get(key) != Some(object));
        let changes = (gone.map(|(_, it)| Change::Gone(it.clone())))
            .chain(put.map(|(_, it)| Change::Put(it.clone())));
        for change in changes {
            feed.hand_on(Revision(feed.position().0 + 1), Some(change));
        }
        *known = now;
        Ok(Snapshot { revision: feed.position(), objects: known.values().cloned().collect() })
    }
}
