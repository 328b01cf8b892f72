//! Reads from storage the revisions that a watch can no longer deliver.
//!
//! When a CRD changes, the server starts a new cache for its kind, and that knows nothing of earlier
//! revisions. Storage still has them for some minutes, and a list can ask for any one of them.

use std::collections::HashMap;
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};

use super::Revision;
use super::feed::Shared;
use super::log::Change;
use crate::api::{ApiError, Object, Request};

/// Each revision costs a request, so a longer stretch is left as a gap.
const LONGEST: u128 = 10_000;
const CONCURRENT_LISTS: usize = 8;

/// Publishes the changes from the feed's position up to `end`. Returns false if they are lost. After
/// any other error the feed stays where it has got to, so that it can try again.
pub(super) async fn replay(feed: &Shared, end: Revision) -> bool {
    let start = feed.position();
    if end.0.saturating_sub(start.0) > LONGEST {
        return false;
    }
    let lists = stream::iter(start.0..=end.0).map(|revision| list_at(feed, Revision(revision)));
    let publish = async |before: Option<HashMap<_, _>>, (revision, now): (_, HashMap<_, _>)| {
        for change in before.iter().flat_map(|before| changes(before, &now)) {
            feed.publish(revision, Some(change));
        }
        feed.publish(revision, None);
        Ok(Some(now))
    };
    let replayed = lists.buffered(CONCURRENT_LISTS).try_fold(None, publish).await;
    replayed.err().and_then(|error| error.code()) != Some(410)
}

/// The objects of one revision, by their UIDs.
type Objects = HashMap<String, Arc<Object>>;

async fn list_at(feed: &Shared, revision: Revision) -> Result<(Revision, Objects), ApiError> {
    let objects = feed.api.list_at(&feed.resource, Request::get(&feed.path), revision).await?;
    Ok((revision, objects.into_iter().map(|it| (it.uid().to_owned(), Arc::new(it))).collect()))
}

fn changes<'a>(before: &'a Objects, now: &'a Objects) -> impl Iterator<Item = Change> + 'a {
    let gone = before.iter().filter(|(uid, _)| !now.contains_key(*uid));
    let put = now.iter().filter(|(uid, object)| {
        before.get(*uid).is_none_or(|old| old.resource_version() != object.resource_version())
    });
    (gone.map(|(_, object)| Change::Gone(object.clone())))
        .chain(put.map(|(_, object)| Change::Put(object.clone())))
}
