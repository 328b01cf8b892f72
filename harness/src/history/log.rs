//! The changes to one kind that a case has received, in the order of their revisions. No I/O.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::SystemTime;

use tokio::sync::watch;

use super::Revision;
use crate::api::Object;

/// What happened at one revision.
#[derive(Debug, Clone)]
pub(crate) enum Change {
    /// The object was created or updated.
    Put(Arc<Object>),
    /// The object was deleted, and this is its last state.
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
    /// The time at which the change reached the harness.
    pub time: SystemTime,
    pub change: Change,
}

/// Objects as they all were at one revision.
#[derive(Debug, Default)]
pub(super) struct Snapshot {
    pub revision: Revision,
    pub objects: Vec<Arc<Object>>,
}

/// A list of entries that only grows. A feed adds to it, and views read it.
pub(super) struct Log {
    /// Changes to objects outside this namespace are dropped. `None` keeps all of them.
    pub namespace: Option<String>,
    entries: watch::Sender<Vec<Entry>>,
}

impl Log {
    pub fn new(namespace: Option<String>) -> Self {
        Self { namespace, entries: watch::Sender::default() }
    }

    /// Appends a change, unless it is to an object of another namespace. A gap is always kept.
    pub fn add(&self, revision: Revision, change: &Change) {
        if change.object().is_none_or(|object| self.covers(object)) {
            self.entries.send_modify(|entries| {
                entries.push(Entry { revision, time: SystemTime::now(), change: change.clone() })
            });
        }
    }

    /// Returns those of the objects `now` that differ from their last known state, although nothing
    /// has written them since. The log began at `start`.
    pub fn reshaped(&self, start: &Snapshot, now: &Snapshot) -> Vec<Arc<Object>> {
        let entries = self.entries.borrow();
        let changed = entries.iter().filter_map(|entry| entry.change.object());
        let last: HashMap<_, _> =
            start.objects.iter().chain(changed).map(|object| (object.uid(), object)).collect();
        let is_reshaped = |object: &&Arc<Object>| {
            last.get(object.uid()).is_some_and(|known| {
                known.resource_version() == object.resource_version() && known.0 != object.0
            })
        };
        now.objects.iter().filter(is_reshaped).cloned().collect()
    }

    /// Appends a state that no write has caused, at `revision` or else after the last entry.
    pub fn amend(&self, revision: Revision, object: Arc<Object>) {
        self.entries.send_modify(|entries| {
            let revision = entries.last().map_or(revision, |last| revision.max(last.revision));
            entries.push(Entry { revision, time: SystemTime::now(), change: Change::Put(object) });
        });
    }

    /// Whether changes to this object are kept.
    pub fn covers(&self, object: &Object) -> bool {
        self.namespace.is_none() || self.namespace.as_deref() == object.namespace()
    }

    /// Returns the index of the first entry that is no older than `revision`.
    pub fn first_at(&self, revision: Revision) -> usize {
        self.entries.borrow().partition_point(|entry| entry.revision < revision)
    }

    pub fn entry(&self, index: usize) -> Option<Entry> {
        self.entries.borrow().get(index).cloned()
    }

    /// Borrows all entries. The feed cannot add to the log until the result is dropped.
    pub fn entries(&self) -> watch::Ref<'_, Vec<Entry>> {
        self.entries.borrow()
    }

    /// Waits until there is an entry at `index`.
    pub async fn arrival(&self, index: usize) {
        // We hold the sender, so the wait cannot fail.
        let _ = self.entries.subscribe().wait_for(|entries| entries.len() > index).await;
    }
}
