//! Keeps track of how far a test is ahead of Chainsaw.
//!
//! Chainsaw waits 50 ms before each write and each check, and tests come to rely on that without
//! saying so. We leave the pause out where an early try is harmless, since it is repeated. Whatever
//! happens only once, or passes because something has not happened, first catches up. And no
//! assertion looks sooner than one pause after a change, or it could pass on a state that a
//! controller is just about to undo.

use std::sync::Mutex;
use std::time::Duration;

use tokio::time::{Instant, sleep_until};

use crate::support::sync::locked;

const PAUSE: Duration = Duration::from_millis(50);

pub(super) struct Pace(Mutex<State>);

struct State {
    /// The earliest time at which Chainsaw would have come this far.
    due: Instant,
    /// One pause after the last write or command.
    settled: Instant,
    /// When Chainsaw would write after the last check of what the system has done.
    ready: Instant,
    /// Whether the last operation was a write that caught up and was then refused.
    follows_refusal: bool,
}

impl Pace {
    pub fn start() -> Self {
        let now = Instant::now();
        Self(Mutex::new(State { due: now, settled: now, ready: now, follows_refusal: false }))
    }

    /// Notes one of Chainsaw's pauses, and returns the time at which it would end.
    pub fn skip_pause(&self) -> Instant {
        let mut state = locked(&self.0);
        (state.due, state.follows_refusal) = (state.due.max(Instant::now()) + PAUSE, false);
        state.due
    }

    /// Makes the pause before a write that is expected to be refused. Another such write just before
    /// it has changed nothing, so there is then nothing to wait for.
    pub async fn pause_for_refusal(&self) {
        if !std::mem::take(&mut locked(&self.0).follows_refusal) {
            sleep_until(self.skip_pause()).await;
        }
    }

    pub fn note_refusal(&self) {
        locked(&self.0).follows_refusal = true;
    }

    pub fn note_change(&self) {
        locked(&self.0).settled = Instant::now() + PAUSE;
    }

    /// Waits until the last change is one pause old.
    pub async fn settle(&self) {
        let settled = locked(&self.0).settled;
        sleep_until(settled).await;
    }

    /// Notes that a check has seen what the system has done. If it `has_waited`, Chainsaw would see
    /// that up to one pause later, since it polls.
    pub fn note_effect(&self, has_waited: bool) {
        let mut state = locked(&self.0);
        state.ready = state.ready.max(Instant::now() + PAUSE * (1 + u32::from(has_waited)));
    }

    /// Waits as long after that check as Chainsaw can. A system may call itself ready a moment
    /// before the API server calls its webhook, and a write that slips through is not repeated.
    pub async fn follow_wait(&self) {
        let ready = locked(&self.0).ready;
        sleep_until(ready).await;
    }

    pub async fn catch_up(&self) {
        let due = {
            let mut state = locked(&self.0);
            state.follows_refusal = false;
            state.due
        };
        sleep_until(due).await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn skipped_pauses_are_made_up_before_a_refusal_and_not_between_two() {
        let (start, pace) = (Instant::now(), Pace::start());
        pace.skip_pause();
        pace.pause_for_refusal().await;
        assert!(start.elapsed() >= 2 * PAUSE);
        let due = locked(&pace.0).due;
        pace.note_refusal();
        pace.pause_for_refusal().await;
        assert_eq!(locked(&pace.0).due, due);
        pace.pause_for_refusal().await;
        assert!(locked(&pace.0).due > due);
    }
}
