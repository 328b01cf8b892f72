//! Decides when each row runs: side by side where it can, and cleaned up while later ones run.

use std::sync::Arc;

use futures::FutureExt;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::task::TaskTracker;

use super::locks::{Locks, Turn};

/// How many rows may wait for a lock or be in cleanup, for each that runs.
const BACKLOG: usize = 16;

/// Calls `start` for each repetition of each row, and returns when all have ended.
///
/// Rows start in their order, and those that must be alone come last unless they ask to go first.
/// A row holds its locks until its future ends. It counts as one of the `jobs` until it drops the
/// permit that it is given.
pub(super) async fn run<T, F>(
    rows: &[(T, Locks)],
    jobs: usize,
    repeat: usize,
    start: impl Fn(T, usize, Locks, OwnedSemaphorePermit) -> F + Clone + Send + 'static,
) where
    T: Clone + Send + 'static,
    F: Future<Output = ()> + Send,
{
    let jobs = jobs.min(Semaphore::MAX_PERMITS / BACKLOG);
    let running = Arc::new(Semaphore::new(jobs));
    let backlog = Arc::new(Semaphore::new(jobs * BACKLOG));
    let tasks = TaskTracker::new();
    tasks.close();
    for turn in [Turn::AloneFirst, Turn::Shared, Turn::AloneLast] {
        tasks.wait().await;
        for repetition in 1..=repeat {
            for (row, locks) in rows.iter().filter(|(_, locks)| locks.turn == turn) {
                if turn != Turn::Shared {
                    tasks.wait().await;
                }
                let place = backlog.clone().acquire_owned().await;
                let (row, locks, running, start) =
                    (row.clone(), locks.clone(), running.clone(), start.clone());
                let mut task = async move {
                    let held = locks.take().await;
                    let job = running.acquire_owned().await.expect("nothing closes the semaphore");
                    start(row, repetition, locks, job).await;
                    drop((held, place));
                }
                .boxed();
                // Spawned tasks start in any order. Polling each once here queues them in the rows' order.
                if tokio::task::coop::unconstrained(&mut task).now_or_never().is_none() {
                    tasks.spawn(task);
                }
            }
        }
    }
    tasks.wait().await;
}

#[cfg(test)]
mod tests {
    use std::sync::Mutex;

    use super::*;
    use crate::engine::locks::tests::locks_of;

    /// Runs rows `0..`, each with these steps, and gives what happened in order. `+n` is the start
    /// of row `n`, `vn` its verdict, and `-n` the end of its cleanup.
    async fn events(steps: &[&str], jobs: usize, repeat: usize) -> String {
        let rows: Vec<_> = locks_of(steps).into_iter().enumerate().collect();
        let events = Arc::new(Mutex::new(Vec::new()));
        let noted = events.clone();
        run(&rows, jobs, repeat, move |row, _, _, job| {
            let events = noted.clone();
            let note = move |event| events.lock().unwrap().push(format!("{event}{row}"));
            async move {
                // On this one thread, it lets every other row get as far as it may.
                let pass = async || {
                    for _ in 0..20 {
                        tokio::task::yield_now().await;
                    }
                };
                note('+');
                pass().await;
                note('v');
                drop(job);
                pass().await;
                note('-');
            }
        })
        .await;
        events.lock().unwrap().join(" ")
    }

    #[track_caller]
    fn assert_order(events: &str, earlier: &str, later: &str) {
        assert!(events.find(earlier).unwrap() < events.find(later).unwrap(), "{events}");
    }

    const OWN: &str = "expect: {apiVersion: v1, kind: ConfigMap}";
    const READS: &str = "expect: {apiVersion: v1, kind: Node, metadata: {name: a}}";
    const WRITES: &str = "create: {apiVersion: v1, kind: Node, metadata: {name: a}}";
    const ALL: &str = "expect: {apiVersion: v1, kind: Node}";

    #[tokio::test]
    async fn no_more_rows_run_than_jobs_and_cleanup_takes_no_job() {
        let events = events(&[OWN, OWN, OWN], 2, 1).await;
        assert!(events.starts_with("+0 +1 v"), "{events}");
        assert_order(&events, "+2", "-");
    }

    #[tokio::test]
    async fn a_name_stays_locked_until_its_cleanup_ends_and_holds_up_no_other_row() {
        let events = events(&[WRITES, READS, READS, OWN], 4, 1).await;
        assert!(events.starts_with("+0 +3"), "{events}");
        assert_order(&events, "-0", "+1");
        assert_order(&events, "+2", "v1");
    }

    #[tokio::test]
    async fn rows_that_must_be_alone_come_last_and_overlap_with_nothing() {
        assert_eq!(events(&[ALL, OWN, ALL], 8, 1).await, "+1 v1 -1 +0 v0 -0 +2 v2 -2");
    }

    #[tokio::test]
    async fn repetitions_of_a_row_take_turns_on_its_names() {
        assert_eq!(events(&[WRITES], 8, 2).await, "+0 v0 -0 +0 v0 -0");
    }
}
