//! Kinds that the system defines itself, some time after it has started.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::environment::Environment;
use crate::api::ApiError;
use crate::format::row::Row;
use crate::plan::Planned;
use crate::support::backoff::Backoff;
use crate::support::progress::Progress;
use crate::support::timeouts::scaled;

/// Waits for each custom kind that a case names and the cluster lacks, for as long as that case
/// would wait for a check. What has not come by then is the case's to report.
pub(super) async fn wait(
    environment: &Environment,
    planned: &Planned,
    cases: &[Arc<Row>],
    progress: &Progress,
) {
    let runs = environment.system.as_ref().is_some_and(|system| !system.processes().is_empty());
    if !runs
        || environment.write_guard.is_some()
        || planned.setup.as_deref().is_some_and(adds_kinds)
    {
        return;
    }
    let mut users: BTreeMap<_, Vec<&Row>> = BTreeMap::new();
    for case in cases {
        // The group of a CRD has a dot.
        for reach in case.settings.reaches.iter().filter(|it| it.source.api_version.contains('.')) {
            users.entry((&reach.source.api_version, &reach.source.kind)).or_default().push(case);
        }
    }
    let started = Instant::now();
    for ((api_version, kind), cases) in users {
        // A name that is close to a known kind is taken for a typo, and is not awaited.
        let is_missing = async || {
            let found = environment.api.resource(api_version, kind).await;
            matches!(found, Err(ApiError::UnknownKind { hint, .. }) if hint.is_empty())
        };
        if !is_missing().await {
            continue;
        }
        // A case that may add kinds waits for them by itself.
        let Some(case) = cases.into_iter().find(|case| !adds_kinds(case)) else { continue };
        progress.stage(format_args!("waiting for the system to define {kind} in {api_version}"));
        let mut backoff = Backoff::up_to(Duration::from_millis(100));
        while started.elapsed() < scaled(case.settings.timeout) && is_missing().await {
            backoff.pause().await;
        }
        environment.forget_kinds().await;
    }
}

fn adds_kinds(case: &Row) -> bool {
    case.requirements().is_ok_and(|requirements| requirements.adds_kinds)
}
