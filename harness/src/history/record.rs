//! What one case has seen of one kind.

use std::sync::{Arc, Mutex, PoisonError};

use super::Revision;
use super::feed::Feed;
use super::log::{Entry, Log, Snapshot};
use crate::api::{ApiError, Object, Request, Resource, Selector};

/// Every revision of a kind since the record began. It is dropped when its case ends.
pub(crate) struct Record {
    pub(super) feed: Arc<Feed>,
    pub(super) log: Arc<Log>,
    /// The objects that existed when the record began. It is empty unless `from_start` was set.
    pub(super) start: Snapshot,
    /// The newest revision that the case itself wrote.
    written: Mutex<Revision>,
}

impl Record {
    pub(super) async fn start(
        feed: Arc<Feed>,
        namespace: Option<String>,
        from_start: bool,
    ) -> Result<Arc<Self>, ApiError> {
        let log = Arc::new(Log::new(namespace));
        // Subscribing before the list ensures that every change after the list is in the log.
        feed.shared.subscribe(&log);
        let mut record = Self { feed, log, start: Snapshot::default(), written: Mutex::default() };
        if from_start {
            record.start = record.list(None).await?;
        }
        Ok(Arc::new(record))
    }

    pub fn resource(&self) -> &Arc<Resource> {
        &self.feed.shared.resource
    }

    /// Whether its revisions can be compared with those of other records for which this is true.
    pub fn has_common_clock(&self) -> bool {
        self.feed.common_clock
    }

    /// Notes a write that the case has made. The record has not caught up until it has that
    /// revision.
    pub fn expect_write(&self, object: &Object) {
        if let (true, Ok(revision)) = (self.log.covers(object), Revision::of(object)) {
            let mut written = self.written.lock().unwrap_or_else(PoisonError::into_inner);
            *written = revision.max(*written);
        }
    }

    /// Keeps the record whole if the CRD of its kind is changed from now on.
    pub fn expect_new_schema(&self) {
        self.feed.shared.replays.store(true, std::sync::atomic::Ordering::Relaxed);
    }

    /// Records the objects as the server shows them now. A new schema or a new conversion changes
    /// how a stored object reads, with no write and so with no event.
    pub async fn reread(&self) -> Result<(), ApiError> {
        if self.is_polled() {
            return Ok(());
        }
        // For some seconds after a CRD has changed, the watches from before use its old schema.
        self.feed.shared.reconnect.notify_one();
        let now = self.list(None).await?;
        if !self.log.reshaped(&self.start, &now).is_empty() {
            self.feed.shared.drain().await?;
            for object in self.log.reshaped(&self.start, &now) {
                self.log.amend(now.revision, object);
            }
        }
        Ok(())
    }

    pub(super) fn last_write(&self) -> Revision {
        *self.written.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Whether the kind has no watch, so that the record comes from repeated lists and its
    /// revisions are numbers of our own.
    pub fn is_polled(&self) -> bool {
        self.feed.shared.polled.is_some()
    }

    /// The index of the first entry that is no older than `revision`.
    pub fn first_at(&self, revision: Revision) -> usize {
        self.log.first_at(revision)
    }

    /// Returns every recorded revision of every object, including those that existed at the start.
    pub fn objects(&self) -> Vec<Arc<Object>> {
        let entries = self.log.entries();
        let changed = entries.iter().filter_map(|entry| entry.change.object());
        self.start.objects.iter().chain(changed).cloned().collect()
    }

    /// The objects that are stored now, or those of them that `selector` selects.
    pub async fn stored(&self, selector: Option<&Selector>) -> Result<Vec<Arc<Object>>, ApiError> {
        Ok(self.list(selector).await?.objects)
    }

    pub fn entry(&self, index: usize) -> Option<Entry> {
        self.log.entry(index)
    }

    pub fn entries(&self) -> Vec<Entry> {
        self.log.entries().clone()
    }

    /// Waits until there is an entry at `index`.
    pub async fn arrival(&self, index: usize) {
        self.log.arrival(index).await;
    }

    /// Lists the objects as they are in storage now, and not as a cache has them.
    pub(super) async fn list(&self, selector: Option<&Selector>) -> Result<Snapshot, ApiError> {
        let _permit = self.feed.shared.lists.acquire().await;
        if let Some(polled) = &self.feed.shared.polled {
            return polled.poll(&self.feed.shared).await;
        }
        let namespace = self
            .log
            .namespace
            .as_deref()
            .or(selector.and_then(|selector| selector.source.namespace.as_deref()));
        let listing = self
            .feed
            .shared
            .api
            .list(
                self.resource(),
                selecting(Request::get(self.resource().path(namespace, None)), selector),
            )
            .await?;
        Ok(Snapshot {
            revision: Revision::parse(&listing.revision)?,
            objects: listing.objects.into_iter().map(Arc::new).collect(),
        })
    }
}

/// Narrows a list request to what `selector` selects.
pub(crate) fn selecting(mut request: Request, selector: Option<&Selector>) -> Request {
    if let Some(name) = selector.and_then(|selector| selector.name.as_ref()) {
        let escaped = name.replace('\\', r"\\").replace(',', r"\,").replace('=', r"\=");
        request = request.with("fieldSelector", format!("metadata.name={escaped}"));
    }
    match selector.filter(|selector| !selector.labels.is_empty()) {
        Some(selector) => request.with("labelSelector", selector.label_query()),
        None => request,
    }
}
