//! What Linux tells of a program and its descendants. Elsewhere it tells nothing.

use std::collections::HashMap;
use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use rustix::io::Errno;
use rustix::process::{Pid, test_kill_process};

/// A program that computes for this many hundredths of a second is not on its way out.
const BUSY_TICKS: u64 = 10;
/// How long a starved program gets to use that much.
const PATIENCE: Duration = Duration::from_secs(5);
/// The states of threads cannot be watched, so they are read this often.
const INTERVAL: Duration = Duration::from_millis(2);
/// The kernel's `PF_EXITING`.
const EXITING: u64 = 0x4;

/// The ids of a reaper and of its program.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Tree {
    pub(super) root: i32,
    pub program: i32,
}

/// The fields of a `stat` file that matter here; see proc_pid_stat(5).
struct Stat {
    /// Running, waiting for a CPU, or waiting for a disk.
    is_active: bool,
    is_exiting: bool,
    parent: i32,
    /// CPU time, with that of the children that it has reaped.
    ticks: u64,
}

impl Tree {
    /// Whether the program has ended, or does so with what it is doing now. This blocks.
    ///
    /// A program that has just logged its last line may not have had a CPU since. So this first
    /// lets every thread of the tree run until all are asleep, or have shown that they go on working.
    pub fn is_ending(self) -> bool {
        self.await_rest();
        match &threads(self.program)[..] {
            [] => Pid::from_raw(self.program).map(test_kill_process) == Some(Err(Errno::SRCH)),
            threads => threads.iter().all(|thread| thread.is_exiting),
        }
    }

    fn await_rest(self) {
        let (started, mut parents) = (Instant::now(), HashMap::new());
        let (mut first_ticks, mut was_resting) = (None, false);
        while started.elapsed() < PATIENCE {
            let members = self.members(&mut parents);
            let is_resting = members.iter().flat_map(|id| threads(*id)).all(|it| !it.is_active);
            let ticks: u64 = members.iter().filter_map(|id| Some(process(*id)?.ticks)).sum();
            // Twice, because a thread can wake one that has been read already, and then sleep.
            if (is_resting && was_resting)
                || ticks >= *first_ticks.get_or_insert(ticks) + BUSY_TICKS
            {
                return;
            }
            was_resting = is_resting;
            if !is_resting {
                std::thread::sleep(INTERVAL);
            }
        }
    }

    /// The root and its descendants. `parents` saves reading any process twice.
    fn members(self, parents: &mut HashMap<i32, i32>) -> Vec<i32> {
        for id in ids("/proc") {
            parents.entry(id).or_insert_with(|| process(id).map_or(0, |stat| stat.parent));
        }
        let is_member = |id: &i32| {
            let ancestors = std::iter::successors(Some(id), |id| parents.get(id));
            // An id that was used twice could close a circle.
            ancestors.take(parents.len()).any(|id| *id == self.root)
        };
        parents.keys().copied().filter(is_member).collect()
    }
}

/// The entries of a directory whose names are numbers.
pub(super) fn ids(directory: impl AsRef<Path>) -> impl Iterator<Item = i32> {
    let entries = fs::read_dir(directory).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

fn process(id: i32) -> Option<Stat> {
    stat(&format!("/proc/{id}/stat"))
}

fn threads(id: i32) -> Vec<Stat> {
    let threads = ids(format!("/proc/{id}/task"));
    threads.filter_map(|thread| stat(&format!("/proc/{id}/task/{thread}/stat"))).collect()
}

fn stat(path: &str) -> Option<Stat> {
    let bytes = fs::read(path).ok()?;
    let text = String::from_utf8_lossy(&bytes);
    // The program's name comes before these, in brackets, and may hold anything.
    let fields: Vec<&str> = text.rsplit_once(") ")?.1.splitn(16, ' ').collect();
    let number = |index: usize| fields.get(index)?.parse::<u64>().ok();
    Some(Stat {
        is_active: matches!(fields[0], "R" | "D"),
        is_exiting: number(6)? & EXITING != 0,
        parent: fields[1].parse().ok()?,
        ticks: (11..=14).map(number).sum::<Option<u64>>()?,
    })
}
