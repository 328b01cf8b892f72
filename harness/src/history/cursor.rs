//! Replays a log for one selector, to give the selected objects at each revision. No I/O.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Revision;
use super::log::{Change, Log, Snapshot};
use crate::api::{Object, Selector};

/// Objects by namespace and name.
pub(super) type Objects = BTreeMap<(String, String), Arc<Object>>;

/// A position in a log, and the objects that a selector selects there.
#[derive(Clone)]
pub(super) struct Cursor {
    pub selector: Selector,
    pub objects: Objects,
    /// The revision of the snapshot, or of the last entry that [`Self::advance`] has reported.
    pub revision: Revision,
    /// The revision of the snapshot.
    start: Revision,
    /// The index of the first entry that has not been read.
    pub next: usize,
}

/// How the selected objects changed in one step through a log.
pub(crate) enum Advance {
    /// An object was added or changed.
    Put(Arc<Object>),
    /// An object was deleted, or is no longer selected.
    Left(Arc<Object>),
    /// Changes may have been missed, so the selected objects may be wrong from here on.
    Gap,
}

impl Cursor {
    /// Starts from the objects of a snapshot. The log may be behind the snapshot or ahead of it.
    pub fn at(snapshot: &Snapshot, log: &Log, selector: &Selector) -> Self {
        let selected = snapshot.objects.iter().filter(|object| selector.selects(object));
        Self {
            selector: selector.clone(),
            objects: selected.map(|object| (key(object), object.clone())).collect(),
            revision: snapshot.revision,
            start: snapshot.revision,
            next: log.first_at(snapshot.revision),
        }
    }

    /// Moves to the next entry that affects the selected objects, if the log has one.
    pub fn advance(&mut self, log: &Log) -> Option<Advance> {
        loop {
            let entry = log.entry(self.next)?;
            self.next += 1;
            // A watch can lag behind a list, and then delivers changes that the list has shown.
            if entry.revision <= self.start {
                continue;
            }
            let advance = match entry.change {
                Change::Gap => Advance::Gap,
                Change::Put(object) if self.selector.selects(&object) => {
                    self.objects.insert(key(&object), object.clone());
                    Advance::Put(object)
                }
                Change::Put(object) | Change::Gone(object) => {
                    match self.objects.remove(&key(&object)) {
                        Some(_) => Advance::Left(object),
                        None => continue,
                    }
                }
            };
            self.revision = entry.revision;
            return Some(advance);
        }
    }
}

pub(super) fn key(object: &Object) -> (String, String) {
    (object.namespace().unwrap_or_default().to_owned(), object.name().to_owned())
}
