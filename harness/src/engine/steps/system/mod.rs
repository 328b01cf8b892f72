//! Runs the steps that read or disturb the system's own programs.

mod failover;
mod metrics;
mod replicas;
mod tally;
mod upgrade;

use serde_json::Value;
use tokio::time::{Instant, sleep_until};

use super::span;
use crate::engine::context::{Context, Frame};
use crate::engine::control;
use crate::engine::fault::{Awaited, Fault};
use crate::format::verbs::logs::LogQuery;
pub(crate) use failover::{Disruptions, recover};
pub(super) use failover::{failover, restart, restart_chosen};
pub(crate) use metrics::Counters;
pub(super) use metrics::metrics;
pub(super) use replicas::{Chosen, choose, running};
pub(super) use upgrade::upgrade;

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
