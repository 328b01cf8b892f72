//! Runs `seen`, which searches the whole history of a case.

use std::collections::HashMap;
use std::sync::Arc;

use indexmap::IndexMap;
use tokio::time::{Instant, sleep_until};

use super::span;
use crate::api::Object;
use crate::engine::context::{Context, Frame};
use crate::engine::fault::Fault;
use crate::engine::judge::Judge;
use crate::engine::monitor;
use crate::engine::tracker::Tracker;
use crate::format::pattern::Goal;
use crate::history::{Advance, View};

pub(super) async fn run(
    context: &Context,
    judge: &Arc<Judge>,
    frame: &Frame,
) -> Result<Vec<Arc<Object>>, Fault> {
    let deadline = Instant::now() + frame.timeout;
    let wanted = match judge.goal {
        Goal::Exactly(count) => Some(count),
        Goal::None => Some(0),
        Goal::Some | Goal::All | Goal::Always => None,
    };
    // That an object was seen stays true however much of the history is missing.
    let record = match wanted {
        Some(_) => context.whole_record(&judge.pattern).await?,
        None => context.record(&judge.pattern, deadline).await?,
    };
    let mut tracker = Tracker::start(View::at_start(&record, &judge.pattern.selector), judge).await;
    let mut sightings = Sightings::default();
    sightings.add(&mut tracker);
    let mut caught_up = false;
    loop {
        while let Some(advance) = tracker.advance().await {
            sightings.gap |= matches!(advance, Advance::Gap);
            sightings.add(&mut tracker);
        }
        let found = sightings.found(judge);
        let enough = found >= wanted.unwrap_or(1);
        if (enough && wanted.is_none_or(|wanted| found > wanted)) || caught_up {
            break;
        }
        if enough || Instant::now() >= deadline {
            monitor::catch_up(context, &tracker.view).await?;
            caught_up = true;
            continue;
        }
        tokio::select! {
            () = tracker.view.arrival() => {}
            () = sleep_until(deadline) => {}
        }
    }
    let (found, selector) = (sightings.found(judge), &judge.pattern.selector);
    match (wanted, sightings.errors.into_values().next()) {
        (None, _) if found > 0 => {}
        (Some(wanted), _) if found > wanted => {
            return Err(Fault::failed(format_args!(
                "expected to have seen exactly {wanted} matching {selector}, but saw {found}"
            )));
        }
        _ if sightings.gap => return Err(monitor::gap(&tracker.view)),
        (Some(wanted), None) if found == wanted => {}
        (Some(wanted), Some(cause)) if found == wanted => return Err(Fault::inconclusive(cause)),
        (_, unknown) => {
            let cause = unknown.map(|cause| format!("; {cause}")).unwrap_or_default();
            let (wanted, limit) = (wanted.unwrap_or(1), span(frame.timeout));
            let nearest = sightings.missed.values().min_by_key(|it| judge.differences(&it.0).len());
            let fault = Fault::failed(format_args!(
                "expected to see {wanted} matching {selector} within {limit}, but saw {found}{cause}"
            ));
            let differences =
                nearest.map(|it| tracker.selection.mismatches(it)).unwrap_or_default();
            let found = sightings.missed.into_values().collect();
            return Err(fault.with(differences).awaiting_objects(selector, found));
        }
    }
    Ok(sightings.matched.into_values().collect())
}

/// The objects that `seen` has looked at so far, by UID.
#[derive(Default)]
struct Sightings {
    matched: IndexMap<String, Arc<Object>>,
    /// The last revision of each object that has not matched.
    missed: HashMap<String, Arc<Object>>,
    /// The CEL error of each object that has not matched and has given one.
    errors: IndexMap<String, String>,
    /// Whether there was a moment at which nothing was selected.
    was_empty: bool,
    gap: bool,
}

impl Sightings {
    fn add(&mut self, tracker: &mut Tracker) {
        self.was_empty |= tracker.selection.objects().next().is_none();
        for (object, fit) in tracker.selection.take_judged() {
            // A kind with no watch may have no UIDs either.
            let uid =
                if object.uid().is_empty() { object.to_string() } else { object.uid().to_owned() };
            match fit {
                _ if self.matched.contains_key(&uid) => {}
                Ok(true) => {
                    self.errors.swap_remove(&uid);
                    self.missed.remove(&uid);
                    self.matched.insert(uid, object);
                }
                Ok(false) => drop(self.missed.insert(uid, object)),
                Err(cause) => drop(self.errors.insert(uid, cause)),
            }
        }
    }

    /// Counts the matches. An empty selection that meets the test is one, except towards a `count`.
    fn found(&self, judge: &Judge) -> usize {
        let by_nothing =
            self.was_empty && !matches!(judge.goal, Goal::Exactly(_)) && judge.matches_nothing();
        self.matched.len().max(by_nothing.into())
    }
}
