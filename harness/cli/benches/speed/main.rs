//! Measures each piece of work beside its baseline, in one run. Arguments choose rows by name.

#[path = "../../tests/e2e/audit.rs"]
mod audit;
mod cases;
mod cold;
mod cost;
mod explore;
#[path = "../../tests/e2e/image_support.rs"]
#[expect(dead_code, reason = "the tests use the rest")]
mod image_support;
mod objects;
mod peers;
mod pods;
mod proxy;
#[path = "../../tests/e2e/support.rs"]
#[expect(dead_code, reason = "the tests use the rest")]
mod support;
mod waits;
#[path = "../../tests/e2e/webhook_server.rs"]
#[expect(dead_code, reason = "the tests use the rest")]
mod webhook_server;
#[path = "../../tests/e2e/webhook_support.rs"]
#[expect(dead_code, reason = "the tests use the rest")]
mod webhook_support;

use std::time::{Duration, Instant};

const ROWS: &[(&str, fn())] = &[
    ("cold", cold::one_case),
    ("pod", pods::ready),
    ("kept", cases::one_on_a_kept_cluster),
    ("small", cases::many_small),
    ("scale", cases::scale),
    ("objects", objects::growth),
    ("change", waits::change),
    ("webhook", waits::webhook),
    ("idle", waits::idle),
    ("proxy", proxy::latency),
    ("explore", explore::plan),
    ("kueue", explore::kueue),
    ("chainsaw", peers::chainsaw),
    ("kuttl", peers::kuttl),
];

fn main() {
    let wanted: Vec<String> =
        std::env::args().skip(1).filter(|arg| !arg.starts_with('-')).collect();
    println!("| Work | Ours | Baseline | | Ratio |\n|---|---|---|---|---|");
    for (name, row) in ROWS {
        if wanted.is_empty() || wanted.iter().any(|wanted| wanted == name) {
            row();
        }
    }
}

fn timed(work: impl FnOnce()) -> Duration {
    let started = Instant::now();
    work();
    started.elapsed()
}

/// The medians of two pieces of work that take turns, so that both meet the same load.
fn medians(
    rounds: usize,
    mut ours: impl FnMut() -> Duration,
    mut baseline: impl FnMut() -> Duration,
) -> (Duration, Duration) {
    let (mut first, mut second): (Vec<_>, Vec<_>) =
        (0..rounds).map(|_| (ours(), baseline())).unzip();
    first.sort_unstable();
    second.sort_unstable();
    (first[rounds / 2], second[rounds / 2])
}

fn print(work: &str, ours: Duration, baseline: &str, theirs: Duration) {
    println!(
        "| {work} | {ours:.1?} | {baseline} | {theirs:.1?} | {:.2} |",
        ours.div_duration_f64(theirs)
    );
}
