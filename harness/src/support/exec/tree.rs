//! Reads the state of a program and its descendants from `/proc`. On other platforms it finds
//! nothing.

use std::collections::HashMap;
use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use rustix::io::Errno;
use rustix::process::{Pid, Signal, kill_process, test_kill_process};

/// A program that uses this many hundredths of a second of CPU time is taken not to be exiting.
const BUSY_TICKS: u64 = 10;
/// How long we wait for a program on a busy machine to go idle or to use that much CPU time.
const IDLE_TIMEOUT: Duration = Duration::from_secs(5);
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
    /// Whether it is running, or waiting for a CPU or a disk.
    is_active: bool,
    is_exiting: bool,
    /// Whether it is suspended, or has ended.
    is_halted: bool,
    parent: i32,
    /// Its CPU time, including that of the children that it has reaped.
    ticks: u64,
}

impl Tree {
    /// Whether the program has exited, or is about to. This blocks the thread.
    ///
    /// A program that has just logged its last line may not have had a CPU since. So this first
    /// lets every thread of the tree run until all are asleep, or have shown that they go on
    /// working.
    pub fn is_ending(self) -> bool {
        self.wait_until_idle();
        self.is_exiting()
    }

    /// Like [`Self::is_ending`], for a program that only starts one child and waits for it.
    pub fn is_child_ending(self) -> bool {
        self.is_ending() || self.child().is_none_or(|program| Self { program, ..self }.is_exiting())
    }

    /// Suspends the program and all its descendants, and returns when none of them runs. This
    /// blocks the thread.
    pub fn freeze(self) {
        let started = Instant::now();
        // A process may fork before the signal reaches it, so the members are read anew each time.
        while self.signal(Signal::STOP).into_iter().flat_map(threads).any(|it| !it.is_halted)
            && started.elapsed() < IDLE_TIMEOUT
        {
            std::thread::sleep(INTERVAL);
        }
    }

    pub fn thaw(self) {
        self.signal(Signal::CONT);
    }

    /// Sends a signal to every member but the reaper, and returns their ids.
    fn signal(self, signal: Signal) -> Vec<i32> {
        let mut members = self.members(&mut HashMap::new());
        members.retain(|id| *id != self.root);
        for id in members.iter().filter_map(|id| Pid::from_raw(*id)) {
            _ = kill_process(id, signal);
        }
        members
    }

    /// Asks the program to stop.
    pub fn terminate(self) {
        _ = Pid::from_raw(self.program).map(|id| kill_process(id, Signal::TERM));
    }

    /// Returns the id of a child of the program.
    pub fn child(self) -> Option<i32> {
        // A child's id is nearly always just above its parent's.
        let mut candidates: Vec<_> = ids("/proc").collect();
        candidates.sort_by_key(|id| (*id < self.program, *id));
        candidates.into_iter().find(|id| process(*id).is_some_and(|it| it.parent == self.program))
    }

    fn is_exiting(self) -> bool {
        match &threads(self.program)[..] {
            [] => Pid::from_raw(self.program).map(test_kill_process) == Some(Err(Errno::SRCH)),
            threads => threads.iter().all(|thread| thread.is_exiting),
        }
    }

    fn wait_until_idle(self) {
        let (started, mut parents) = (Instant::now(), HashMap::new());
        let (mut first_ticks, mut was_idle) = (None, false);
        while started.elapsed() < IDLE_TIMEOUT {
            let members = self.members(&mut parents);
            let is_idle = members.iter().flat_map(|id| threads(*id)).all(|it| !it.is_active);
            let ticks: u64 = members.iter().filter_map(|id| Some(process(*id)?.ticks)).sum();
            // The tree must be idle twice in a row, because a thread can wake one that we have
            // already read, and then go to sleep itself.
            if (is_idle && was_idle) || ticks >= *first_ticks.get_or_insert(ticks) + BUSY_TICKS {
                return;
            }
            was_idle = is_idle;
            if !is_idle {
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
            // A reused process id could make the chain of parents circular.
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
        is_halted: matches!(fields[0], "T" | "t" | "Z" | "X"),
        is_exiting: number(6)? & EXITING != 0,
        parent: fields[1].parse().ok()?,
        ticks: (11..=14).map(number).sum::<Option<u64>>()?,
    })
}
