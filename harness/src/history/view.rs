//! The objects that one selector selects, moved through a record revision by revision.

use std::collections::HashSet;
use std::sync::Arc;

use super::cursor::Cursor;
use super::log::Snapshot;
use super::{Advance, Record, Revision};
use crate::api::{ApiError, Object, Selector};

/// A cursor together with the record that it reads, which can also ask the API server.
#[derive(Clone)]
pub(crate) struct View {
    pub record: Arc<Record>,
    cursor: Cursor,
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
        Self { record: record.clone(), cursor: Cursor::at(snapshot, &record.log, selector) }
    }

    pub fn objects(&self) -> Vec<Arc<Object>> {
        self.cursor.objects.values().cloned().collect()
    }

    pub fn revision(&self) -> Revision {
        self.cursor.revision
    }

    /// Moves to the next recorded revision that matters to this view, if there is one.
    pub fn advance(&mut self) -> Option<Advance> {
        self.cursor.advance(&self.record.log)
    }

    /// Waits until the record has an entry that this view has not passed.
    pub async fn arrival(&self) {
        self.record.arrival(self.cursor.next).await;
    }

    /// Waits until the record holds every change that has happened to the selected objects so far.
    /// The view itself does not move.
    pub async fn catch_up(&self) -> Result<(), ApiError> {
        let feed = &self.record.feed.shared;
        let stored = self.record.list(Some(&self.cursor.selector)).await?;
        let mut newest = self.record.last_write();
        for object in &stored.objects {
            newest = newest.max(Revision::of(object)?);
        }
        feed.reach(newest).await;
        let present: HashSet<&str> = stored.objects.iter().map(|object| object.uid()).collect();
        let mut ahead = self.clone();
        loop {
            // The position is read before the entries, because the feed adds entries to the log
            // before it publishes the position that covers them.
            let passed = feed.position() >= stored.revision;
            let gap = std::iter::from_fn(|| ahead.advance())
                .any(|advance| matches!(advance, Advance::Gap));
            if passed || gap {
                return Ok(());
            }
            // An object that the list lacks has been deleted, and that event is certain to come.
            // Otherwise only an object that came and went can still be missing from the record.
            if ahead.cursor.objects.values().all(|object| present.contains(object.uid())) {
                return feed.drain().await;
            }
            tokio::select! {
                () = ahead.arrival() => {}
                () = feed.reach(stored.revision) => {}
            }
        }
    }
}
