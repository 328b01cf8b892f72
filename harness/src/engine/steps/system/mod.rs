//! Runs `logs`, `metrics` and `restart`.

mod metrics;
mod tally;

use serde_json::Value;
use tokio::time::{Instant, sleep_until};

use super::span;
use crate::engine::context::{Context, Frame};
use crate::engine::control;
use crate::engine::fault::{Awaited, Fault};
use crate::format::system::RestartUntil;
use crate::format::verbs::logs::LogQuery;
pub(crate) use metrics::Counters;
pub(super) use metrics::metrics;

pub(super) async fn logs(
    context: &Context,
    query: &LogQuery,
    frame: &Frame,
) -> Result<Value, Fault> {
    control::needs_system(&context.environment)?;
    let (system, deadline) = (context.system()?, Instant::now() + frame.timeout);
    let (mut cursor, mut found) = (context.log_start, Vec::new());
    loop {
        let last = Instant::now() >= deadline;
        let (lines, next) = tokio::select! {
            read = system.log(cursor, !last) => read?,
            () = sleep_until(deadline), if !last => continue,
        };
        cursor = next;
        found.extend(lines.into_iter().filter(|line| query.finds(line)).map(|line| line.text));
        if found.len() >= query.count {
            return Ok(found.into());
        }
        if last {
            let (wanted, limit) = (query.count, span(frame.timeout));
            let fault = Fault::failed(format_args!(
                "expected {wanted} log line(s) with {query} within {limit}, but there were {}",
                found.len()
            ));
            return Err(if query.process.is_none() { fault.awaiting(Awaited::Log) } else { fault });
        }
    }
}

pub(super) async fn restart(
    context: &Context,
    process: &str,
    until: RestartUntil,
    frame: &mut Frame,
) -> Result<Value, Fault> {
    control::needs_system(&context.environment)?;
    let (system, counters) = (context.system()?, Counters::of(context));
    // The new process counts from zero, and what the old one counted in this case still counts.
    let mut tallies = counters.lock().await;
    if let Some(tally) = tallies.get_mut(process) {
        match system.scrape(process).await {
            Ok(last) => tally.update(last),
            // The restart goes on. A later check of these counters learns that some may be missing.
            Err(_) => tally.update(Vec::new()),
        }
        tally.stop();
    }
    // With no tally there is nothing to guard, and restarts may go on side by side.
    let _guard = tallies.contains_key(process).then_some(tallies);
    frame.floor = None;
    system.restart(process, until, frame.timeout).await?;
    Ok(Value::Null)
}
