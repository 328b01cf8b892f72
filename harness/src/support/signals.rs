//! Handles the signals that ask a run to stop.

use tokio::signal::unix::{SignalKind, signal};

use super::error::Exit;

/// Returns at the first SIGINT, SIGTERM or SIGHUP, so that a run can clean up. A second one ends
/// the process at once; the supervisor then takes down what is left.
pub async fn interrupted() {
    async fn next() {
        let kinds = [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()];
        let signals = kinds.into_iter().filter_map(|kind| signal(kind).ok());
        let mut any: futures::stream::FuturesUnordered<_> =
            signals.map(async |mut signal| signal.recv().await).collect();
        if futures::StreamExt::next(&mut any).await.is_none() {
            std::future::pending::<()>().await;
        }
    }
    next().await;
    tokio::spawn(async {
        next().await;
        std::process::exit(Exit::NoJudgement as i32);
    });
}
