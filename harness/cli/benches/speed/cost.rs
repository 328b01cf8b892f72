//! Measures the time, the CPU and the memory of a command with all its processes.

use std::fs;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

/// The unit of the times in `/proc`.
const TICK: Duration = Duration::from_millis(10);

pub struct Cost {
    pub time: Duration,
    own_cpu: Duration,
    /// What the rest of the machine has used meanwhile, which is nearly all the cluster's.
    other_cpu: Duration,
    /// The peak of the proportional set size, in which a page that two processes share counts once.
    megabytes: u32,
}

impl Cost {
    /// Runs a command that must succeed.
    pub fn of(command: &mut Command) -> Self {
        let (started, before, mut peak) = (Instant::now(), ticks(), 0);
        let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        for turn in 0.. {
            if let Some(status) = child.try_wait().unwrap() {
                assert!(status.success(), "{command:?} ended with {status}");
                break;
            }
            if turn % 10 == 0 {
                peak = peak.max(kilobytes(&child.id().to_string()));
            }
            std::thread::sleep(TICK);
        }
        let (time, after) = (started.elapsed(), ticks());
        let [all, own] = [0, 1].map(|index| TICK * (after[index] - before[index]));
        Self { time, own_cpu: own, other_cpu: all.saturating_sub(own), megabytes: peak / 1024 }
    }
}

/// Returns the busy time of the machine, and that of this process and the children it has reaped.
fn ticks() -> [u32; 2] {
    let sum = |line: &str, columns: &[usize]| {
        let words: Vec<_> = line.split_whitespace().collect();
        columns.iter().map(|column| words[*column].parse::<u32>().unwrap()).sum()
    };
    let [machine, own] = ["stat", "self/stat"].map(|it| fs::read_to_string(format!("/proc/{it}")));
    [sum(&machine.unwrap(), &[1, 2, 3, 6, 7]), sum(&own.unwrap(), &[13, 14, 15, 16])]
}

fn kilobytes(process: &str) -> u32 {
    let tasks = fs::read_dir(format!("/proc/{process}/task")).into_iter().flatten().flatten();
    let children = tasks.filter_map(|task| fs::read_to_string(task.path().join("children")).ok());
    let children: u32 = children.collect::<String>().split_whitespace().map(kilobytes).sum();
    let maps = fs::read_to_string(format!("/proc/{process}/smaps_rollup")).unwrap_or_default();
    let own = maps.split_once("\nPss:").and_then(|(_, rest)| rest.split_whitespace().next());
    children + own.map_or(0, |size| size.parse().unwrap())
}

impl std::fmt::Display for Cost {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { time, own_cpu, other_cpu, megabytes } = self;
        write!(f, "{time:.1?} (CPU {own_cpu:.1?}, cluster's {other_cpu:.1?}), {megabytes} MB")
    }
}
