//! Moves a check's selection through the history, revision by revision.

use std::fmt::Display;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::fault::Fault;
use super::judge::{Judge, Selection};
use crate::history::{Advance, View};

/// How long judging may keep a case from noticing a signal or a timeout.
const LONGEST_TURN: Duration = Duration::from_millis(20);

pub(super) struct Tracker {
    pub view: View,
    /// The selected objects, judged at the view's revision.
    pub selection: Selection,
    turn_began: Instant,
}

impl Tracker {
    pub async fn start(view: View, judge: &Arc<Judge>) -> Self {
        let mut tracker =
            Self { view, selection: Selection::new(judge), turn_began: Instant::now() };
        for object in tracker.view.objects() {
            tracker.selection.put(&object);
            tracker.take_turns().await;
        }
        tracker.settle().await;
        tracker
    }

    /// Moves to the next recorded revision that matters to the check, if there is one.
    pub async fn advance(&mut self) -> Option<Advance> {
        let advance = self.view.advance()?;
        match &advance {
            Advance::Put(object) => self.selection.put(object),
            Advance::Left(object) => self.selection.remove(object),
            Advance::Gap => {}
        }
        self.settle().await;
        Some(advance)
    }

    async fn settle(&mut self) {
        self.take_turns().await;
        while self.selection.judge_next() {
            self.take_turns().await;
        }
    }

    async fn take_turns(&mut self) {
        if self.turn_began.elapsed() > LONGEST_TURN {
            tokio::task::yield_now().await;
            self.turn_began = Instant::now();
        }
    }

    /// The failure of a goal that is not met. `link` joins what was expected to what was found.
    pub fn failure(&self, link: impl Display) -> Fault {
        let (summary, differences) = self.selection.explain();
        Fault::failed(format_args!("{}{link} {summary}", self.selection.judge.expectation()))
            .with(differences)
    }
}
