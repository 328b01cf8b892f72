//! Runs `metrics`.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::Chosen;
use super::tally::{Reading, Tally};
use crate::engine::context::{Context, Frame};
use crate::engine::control;
use crate::engine::fault::{Blame, Fault};
use crate::engine::steps::span;
use crate::format::verbs::metrics::{MetricQuery, Series};
use crate::support::backoff::Backoff;
use crate::support::prometheus::Key;
use crate::support::sync::locked;

/// An increase that is greater than any which a case means, and still exact as a double.
const HUGE: f64 = 1e15;

/// The tally of each process, if the case reads any. The lock is held across a scrape, because
/// one that overtook another would look like a reset.
#[derive(Default)]
pub(crate) struct Counters(Arc<Mutex<HashMap<String, Tally>>>);

impl Counters {
    pub async fn start(context: &Context) -> Result<(), Fault> {
        let (system, mut tallies) = (context.system()?, HashMap::new());
        for process in system.processes() {
            let tally = Tally::new(system.scrape(&process).await?);
            tallies.insert(process, tally);
        }
        *locked(&context.counters) = Self(Arc::new(Mutex::new(tallies)));
        Ok(())
    }

    /// Reads the counters of a process that is about to lose one replica or all. The new program
    /// counts from zero, and what the old one has counted in this case still counts. No counter is
    /// read for as long as the result is kept.
    pub(super) async fn read_last(context: &Context, chosen: &Chosen) -> Option<impl Sized> {
        let mut tallies = Self::of(context).lock_owned().await;
        let tally = tallies.get_mut(&chosen.process)?;
        // If this fails, a later check of these counters learns that some may be missing.
        tally.update(context.system().ok()?.scrape(&chosen.process).await.unwrap_or_default());
        if chosen.replica.is_none() {
            tally.stop();
        }
        Some(tallies)
    }

    fn of(context: &Context) -> Arc<Mutex<HashMap<String, Tally>>> {
        locked(&context.counters).0.clone()
    }
}

/// Scrapes every replica, and sums the selected series. Returns `None` if there is no such series.
async fn read(context: &Context, series: &Series) -> Result<Option<Reading>, Fault> {
    let meant = |key: &Key| {
        key.name == series.name
            && series.labels.iter().all(|(name, value)| key.labels.get(name) == Some(value))
    };
    let (system, counters) = (context.system()?, Counters::of(context));
    let mut tallies = counters.lock().await;
    let (mut total, mut missed) = (None::<Reading>, false);
    let named = |process: &&String| series.process.as_ref().is_none_or(|named| named == *process);
    for process in system.processes().iter().filter(named) {
        let tally = tallies.entry(process.clone()).or_default();
        tally.update(system.scrape(process).await?);
        missed |= tally.may_have_missed(&series.name);
        if let Some(reading) = tally.read(meant) {
            let total = total.get_or_insert_default();
            total.value += reading.value;
            total.increase += reading.increase;
            total.is_partial |= reading.is_partial;
        }
    }
    Ok(total.map(|total| Reading { is_partial: total.is_partial || missed, ..total }))
}

/// Counters are whole, and CEL does no arithmetic across int and double.
fn number(value: f64) -> Value {
    if value == (value as i64) as f64 { json!(value as i64) } else { json!(value) }
}

/// Tests a reading. If it fails, the fault says only what was found, and the caller adds the rest.
fn judge(query: &MetricQuery, frame: &Frame, reading: Option<Reading>) -> Result<Value, Fault> {
    let Reading { value, increase, is_partial } =
        reading.ok_or_else(|| Fault::failed("the system serves no such series"))?;
    let test = &query.test;
    for (name, amount) in [("value", value), ("increase", increase)] {
        if test.uses(name) && !amount.is_finite() {
            return Err(Fault::inconclusive(format_args!("its {name} is {amount}")));
        }
    }
    let scope = frame.scope.with("value", &number(value));
    let holds = |increase| test.test(&scope.with("increase", &number(increase)));
    // If the increase is only a lower bound, the test must hold for greater increases as well.
    if is_partial && test.uses("increase") {
        if [increase, increase + 1.0, HUGE].into_iter().any(|it| holds(it) != Ok(true)) {
            return Err(Fault::inconclusive(format_args!(
                "a counter was reset or a replica stopped unread, so all that is known is that its increase is at least {increase}"
            )));
        }
    } else if !holds(increase).map_err(Fault::failed)? {
        return Err(Fault::failed(format_args!(
            "its increase is {increase} and its value {value}"
        )));
    }
    Ok(json!({"value": number(value), "increase": number(increase)}))
}

pub(crate) async fn metrics(
    context: &Context,
    query: &MetricQuery,
    frame: &Frame,
) -> Result<Value, Fault> {
    control::needs_system(&context.environment)?;
    let (deadline, mut backoff) =
        (Instant::now() + frame.timeout, Backoff::up_to(Duration::from_millis(50)));
    loop {
        let last = Instant::now() >= deadline;
        // A replica that does not answer may just be starting.
        match read(context, &query.series).await.and_then(|it| judge(query, frame, it)) {
            Err(fault) if fault.blame != Blame::Case && !last => backoff.pause().await,
            Err(fault) if fault.blame != Blame::Case => {
                let (test, name, limit) =
                    (query.test.source(), &query.series.name, span(frame.timeout));
                let message =
                    format!("expected `{test}` of {name} within {limit}, but {}", fault.message);
                return Err(Fault { message, ..fault });
            }
            judged => return judged,
        }
    }
}
