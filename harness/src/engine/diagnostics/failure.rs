//! What else a failure shows: refused requests, warning events and lines of the system's log.

use std::sync::Arc;
use std::time::Duration;

use indexmap::IndexSet;

use super::warnings;
use crate::engine::context::Context;
use crate::engine::fault::Fault;
use crate::engine::secret_watch::SecretWatch;
use crate::proxy::Exchange;
use crate::report::Finding;
use crate::support::log_level::LoggedError;
use crate::support::timeouts::scaled;

pub(crate) const QUICKLY: Duration = Duration::from_secs(10);
const WRITES: usize = 5;
const LOG_LINES: usize = 8;
/// How many refused requests are shown, and how many errors.
const CAUSES: usize = 5;

/// Adds the events and log lines that can be read quickly. The verdict does not depend on them.
pub(crate) async fn gather(context: &Context, fault: Option<&Fault>, finding: &mut Finding) {
    let (events, logs) = tokio::join!(
        tokio::time::timeout(scaled(QUICKLY), warnings::explaining(context, fault)),
        tokio::time::timeout(scaled(QUICKLY), super::log(context))
    );
    finding.events = events.unwrap_or_default();
    let mut logs = logs.ok().flatten().unwrap_or_default();
    logs.retain(|line| super::concerns(context, line));
    let errors = logs.iter().filter_map(|line| {
        Some(format!("{}: {}", line.process, LoggedError::unusual(&line.text)?))
    });
    finding.errors = first_distinct(errors);
    let lines = logs.iter().map(|line| format!("{}: {}", line.process, line.text));
    finding.logs = last(lines.collect(), LOG_LINES);
    if let Some(traffic) = context.traffic.get() {
        traffic.session.read(|record| {
            finding.refused = first_distinct(record.traffic.iter().filter_map(Exchange::refused));
            finding.requests = last(record.writes().map(ToString::to_string).collect(), WRITES);
        });
    }

    let learning = async {
        learn_secrets(context).await;
        context.secrets.get()?.catch_up().await.ok()
    };
    let _ = tokio::time::timeout(scaled(QUICKLY), learning).await;
}

/// Starts to learn the values of Secrets, and must be called before the case's first step. A
/// command or the system can print a Secret that no step has touched and that is gone by the time
/// of the verdict.
pub(crate) async fn watch_secrets(context: &Context) {
    let environment = &context.environment;
    let start = async |namespace| {
        crate::cluster::kubeconfig::learn_credentials(&environment.cluster.kubeconfig);
        let starting =
            tokio::time::timeout(scaled(QUICKLY), SecretWatch::start(&environment.api, namespace));
        starting.await.ok().and_then(Result::ok).map(Arc::new).ok_or(())
    };
    let watch = match environment.is_own_cluster() {
        true => environment.secrets.get_or_try_init(|| start(None)).await.cloned(),
        // On another's cluster, we read no Secret outside our own namespace.
        false => start(Some(&context.namespace)).await,
    };
    if let Ok(watch) = watch {
        context.secrets.get_or_init(|| watch);
    }
}

/// Learns the Secrets that the case has recorded, and those that are there now.
pub(super) async fn learn_secrets(context: &Context) -> Option<()> {
    crate::cluster::kubeconfig::learn_credentials(&context.environment.cluster.kubeconfig);
    for entry in context.records().flat_map(|record| record.entries()) {
        entry.change.object().inspect(|object| crate::support::secrets::learn(&object.0));
    }
    context.secrets.get()?.refresh().await.ok()
}

/// Keeps the first lines, since a later error often follows from an earlier one.
fn first_distinct(lines: impl Iterator<Item = String>) -> Vec<String> {
    IndexSet::<String>::from_iter(lines).into_iter().take(CAUSES).collect()
}

fn last(mut lines: Vec<String>, count: usize) -> Vec<String> {
    lines.dedup();
    lines.split_off(lines.len().saturating_sub(count))
}
