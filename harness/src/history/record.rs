//! What one case has seen of one kind.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::SystemTime;

use tokio::sync::watch;

use super::Revision;
use super::feed::Feed;
use crate::api::{ApiError, Object, Request, Resource, Selector};

#[derive(Debug, Clone)]
pub(crate) enum Change {
    Put(Arc<Object>),
    /// The object as it was last.
    Gone(Arc<Object>),
    /// Changes up to this revision may have been missed.
    Gap,
}

impl Change {
    pub fn object(&self) -> Option<&Arc<Object>> {
        match self {
            Self::Put(object) | Self::Gone(object) => Some(object),
            Self::Gap => None,
        }
    }
}

#[derive(Debug, Clone)]
pub(crate) struct Entry {
    pub revision: Revision,
    /// When it reached us.
    pub time: SystemTime,
    pub change: Change,
}

/// Objects as they all were at one revision.
#[derive(Debug, Default)]
pub(super) struct Snapshot {
    pub revision: Revision,
    pub objects: Vec<Arc<Object>>,
}

pub(super) struct Log {
    namespace: Option<String>,
    entries: watch::Sender<Vec<Entry>>,
}

impl Log {
    pub fn add(&self, revision: Revision, change: &Change) {
        if change.object().is_none_or(|object| self.covers(object)) {
            self.entries.send_modify(|entries| {
                entries.push(Entry { revision, time: SystemTime::now(), change: change.clone() })
            });
        }
    }

    fn covers(&self, object: &Object) -> bool {
        self.namespace.is_none() || self.namespace.as_deref() == object.namespace()
    }
}

/// Every revision of a kind since the record began. It goes with its case.
pub(crate) struct Record {
    pub(super) feed: Arc<Feed>,
    log: Arc<Log>,
    /// What was there when it began, if that was asked for.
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
        let log = Arc::new(Log { namespace, entries: watch::Sender::default() });
        // First, so that every change after the list is in the log.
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

    /// Whether its revisions can be compared with those of any other record that says so.
    pub fn has_common_clock(&self) -> bool {
        self.feed.common_clock
    }

    /// Notes a write of the case's own, which the history must show before it counts as whole.
    pub fn expect_write(&self, object: &Object) {
        if let (true, Ok(revision)) = (self.log.covers(object), Revision::of(object)) {
            let mut written = self.written.lock().unwrap_or_else(PoisonError::into_inner);
            *written = revision.max(*written);
        }
    }

    pub(super) fn last_write(&self) -> Revision {
        *self.written.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Whether it is made of repeated lists, with revisions of our own, since the kind has no watch.
    pub fn is_polled(&self) -> bool {
        self.feed.shared.polled.is_some()
    }

    /// The index of the first entry that is no older than `revision`.
    pub fn first_at(&self, revision: Revision) -> usize {
        self.log.entries.borrow().partition_point(|entry| entry.revision < revision)
    }

    /// Every revision of an object that it holds, those from its start included.
    pub fn objects(&self) -> Vec<Arc<Object>> {
        let entries = self.log.entries.borrow();
        let changed = entries.iter().filter_map(|entry| entry.change.object());
        self.start.objects.iter().chain(changed).cloned().collect()
    }

    /// The objects that are stored now, or those of them that `selector` selects.
    pub async fn stored(&self, selector: Option<&Selector>) -> Result<Vec<Arc<Object>>, ApiError> {
        Ok(self.list(selector).await?.objects)
    }

    pub fn entry(&self, index: usize) -> Option<Entry> {
        self.log.entries.borrow().get(index).cloned()
    }

    pub fn entries(&self) -> Vec<Entry> {
        self.log.entries.borrow().clone()
    }

    /// Waits until there is an entry at `index`.
    pub async fn arrival(&self, index: usize) {
        // We hold the sender, so the wait cannot fail.
        let _ = self.log.entries.subscribe().wait_for(|entries| entries.len() > index).await;
    }

    /// A consistent list.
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
