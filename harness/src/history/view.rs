//! The objects that one selector selects, moved through a record revision by revision.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use super::record::Snapshot;
use super::{Change, Record, Revision};
use crate::api::{ApiError, Object, Selector};

#[derive(Clone)]
pub(crate) struct View {
    pub record: Arc<Record>,
    selector: Selector,
    /// By namespace and name.
    objects: BTreeMap<(String, String), Arc<Object>>,
    revision: Revision,
    /// The next entry of the record.
    cursor: usize,
}

/// What moving a view met.
pub(crate) enum Advance {
    /// An object was added or changed.
    Put(Arc<Object>),
    /// An object went, or is no longer selected.
    Left(Arc<Object>),
    /// The view may now be wrong.
    Gap,
}

impl View {
    /// The objects as they are in storage now.
    pub async fn now(record: &Arc<Record>, selector: &Selector) -> Result<Self, ApiError> {
        Ok(Self::at(&record.list(Some(selector)).await?, record, selector))
    }

    /// The objects as they were when the record began.
    pub fn at_start(record: &Arc<Record>, selector: &Selector) -> Self {
        Self::at(&record.start, record, selector)
    }

    fn at(snapshot: &Snapshot, record: &Arc<Record>, selector: &Selector) -> Self {
        let selected = snapshot.objects.iter().filter(|object| selector.selects(object));
        Self {
            record: record.clone(),
            selector: selector.clone(),
            objects: selected.map(|object| (key(object), object.clone())).collect(),
            revision: snapshot.revision,
            cursor: record.first_at(snapshot.revision),
        }
    }

    pub fn objects(&self) -> Vec<Arc<Object>> {
        self.objects.values().cloned().collect()
    }

    pub fn revision(&self) -> Revision {
        self.revision
    }

    /// Moves to the next recorded revision that matters to this view, if there is one.
    pub fn advance(&mut self) -> Option<Advance> {
        loop {
            let entry = self.record.entry(self.cursor)?;
            self.cursor += 1;
            if entry.revision <= self.revision {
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

    /// Waits until the record has an entry that this view has not passed.
    pub async fn arrival(&self) {
        self.record.arrival(self.cursor).await;
    }

    /// Waits until the record holds all that has happened to the selected objects by now.
    /// The view itself stays where it is.
    pub async fn catch_up(&self) -> Result<(), ApiError> {
        let feed = &self.record.feed.shared;
        let stored = self.record.list(Some(&self.selector)).await?;
        let mut newest = self.record.last_write();
        for object in &stored.objects {
            newest = newest.max(Revision::of(object)?);
        }
        feed.reach(newest).await;
        let present: HashSet<&str> = stored.objects.iter().map(|object| object.uid()).collect();
        let mut ahead = self.clone();
        loop {
            // Read first: the entries up to a position are in the record before it is published.
            let passed = feed.position() >= stored.revision;
            let gap = std::iter::from_fn(|| ahead.advance())
                .any(|advance| matches!(advance, Advance::Gap));
            if passed || gap {
                return Ok(());
            }
            if ahead.objects.values().all(|object| present.contains(object.uid())) {
                return feed.drain().await;
            }
            tokio::select! {
                () = ahead.arrival() => {}
                () = feed.reach(stored.revision) => {}
            }
        }
    }
}

pub(super) fn key(object: &Object) -> (String, String) {
    (object.namespace().unwrap_or_default().to_owned(), object.name().to_owned())
}
