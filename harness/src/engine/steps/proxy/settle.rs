//! Runs `request` with `settled`.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use tokio::time::{Instant, sleep};

use super::traffic::{Traffic, unused};
use crate::engine::context::{Context, Frame};
use crate::engine::fault::Fault;
use crate::engine::steps::span;
use crate::proxy::{Exchange, Record};

/// Waits until the system has written nothing for `window`.
pub(super) async fn run(context: &Context, window: Duration, frame: &Frame) -> Result<(), Fault> {
    let session = &Traffic::of(context)?.session;
    let (began, deadline) = (SystemTime::now(), Instant::now() + frame.timeout);
    loop {
        session.sync().await?;
        let last = session.read(|record| record.writes().next_back().map(|it| it.began));
        // The system may have yet to react to the step before.
        let last = last.map_or(began, |last| last.max(began));
        let left = window.saturating_sub(last.elapsed().unwrap_or_default());
        if left.is_zero() {
            return session.read(unused).map_or(Ok(()), |cause| Err(Fault::inconclusive(cause)));
        }
        if Instant::now() >= deadline && last > began {
            let (most, times) = session.read(|record| most_frequent(record, began));
            return Err(Fault::failed(format_args!(
                "expected the system to write nothing for {} within {}, but it sent {most} {times} times",
                span(window),
                span(frame.timeout)
            )));
        }
        sleep(left).await;
    }
}

fn most_frequent(record: &Record, since: SystemTime) -> (String, usize) {
    let mut counts = BTreeMap::new();
    for Exchange { message, .. } in record.writes().filter(|it| it.began >= since) {
        *counts.entry(message.call.to_string()).or_default() += 1;
    }
    counts.into_iter().max_by_key(|(_, count)| *count).unwrap_or_default()
}
