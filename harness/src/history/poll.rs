//! Follows a kind that cannot be watched, such as those of metrics-server, by listing it
//! repeatedly.
//!
//! Each difference between two lists becomes a change with a revision of our own. That is enough
//! to show that something happened, and never that it did not.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Mutex;

use super::Revision;
use super::cursor::{Objects, key};
use super::feed::Shared;
use super::log::{Change, Snapshot};
use crate::api::{ApiError, Request};
use crate::support::backoff::Backoff;

/// The objects of the last list, by namespace and name.
#[derive(Default)]
pub(super) struct Polled(Mutex<Objects>);

impl Polled {
    pub async fn follow(feed: Arc<Shared>) {
        let mut backoff = Backoff::up_to(Duration::from_millis(500));
        while let Some(polled) = &feed.polled {
            backoff.pause().await;
            // A check lists once more before its verdict, and reports the error then.
            if let Err(error) = polled.poll(&feed).await {
                tracing::debug!(kind = feed.resource.kind, %error, "a list failed");
            }
        }
    }

    /// Lists the kind, and publishes what has changed since the last list.
    pub async fn poll(&self, feed: &Shared) -> Result<Snapshot, ApiError> {
        let mut known = self.0.lock().await;
        let listed = feed.api.list(&feed.resource, Request::get(&feed.path)).await?.objects;
        let now: Objects = listed.into_iter().map(|it| (key(&it), Arc::new(it))).collect();
        for change in changes(&known, &now) {
            feed.publish(Revision(feed.position().0 + 1), Some(change));
        }
        *known = now;
        Ok(Snapshot { revision: feed.position(), objects: known.values().cloned().collect() })
    }
}

/// Returns the changes that lead from one list to the next, with the deletions first.
pub(super) fn changes(before: &Objects, after: &Objects) -> Vec<Change> {
    let gone = before.iter().filter(|(key, _)| !after.contains_key(key));
    let put = after.iter().filter(|(key, object)| before.get(key) != Some(object));
    let gone = gone.map(|(_, object)| Change::Gone(object.clone()));
    gone.chain(put.map(|(_, object)| Change::Put(object.clone()))).collect()
}
