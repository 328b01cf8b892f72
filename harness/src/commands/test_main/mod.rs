//! Cases as tests of `cargo test` and cargo-nextest.

pub(crate) mod settings;

use std::collections::HashMap;
use std::io::Write;
use std::panic::AssertUnwindSafe;
use std::process::ExitCode;
use std::sync::mpsc;

use libtest_mimic::{Arguments, Completion, Failed, Trial};

use super::run::{Command, Invocation};
use crate::cluster::Capability;
use crate::engine::RunOptions;
use crate::format::row::Row;
use crate::plan::{Plan, Selection, selects_nothing};
use crate::report::{CaseReport, Verdict};
use crate::support::error::{Doing, Error, Exit};
use crate::support::progress::Progress;

/// The whole `main` of a test target with `harness = false`: each row of the selection is a test.
///
/// The rows run side by side on one cluster, as under `seaworthy run`. The variable
/// `SEAWORTHY_ARGS` takes that command's flags, such as `--provider kind` or `--keep`.
///
/// Call it before anything else: the program is started again to own the cluster.
///
/// ```no_run
/// fn main() -> std::process::ExitCode {
///     seaworthy::test_main(seaworthy::Selection::of("tests/e2e"))
/// }
/// ```
#[must_use = "return this from `main`, or a failed test is a pass to cargo"]
pub fn test_main(selection: Selection) -> ExitCode {
    crate::supervisor::supervise_if_asked();
    run(selection).unwrap_or_else(|error| {
        warn(format_args!("error: {}", crate::support::text::plain(&error.to_string())));
        error.exit().into()
    })
}

fn run(mut selection: Selection) -> Result<ExitCode, Error> {
    let arguments = Arguments::from_args();
    let (options, files) = settings::read(&mut selection)?;
    let mut plan = Plan::load(&selection)?;
    plan.notes.extend(idle_patterns(&arguments, &plan));

    let (mut trials, mut senders) = (Vec::new(), HashMap::new());
    for case in plan.cases() {
        let (sender, reports) = mpsc::channel();
        let repeat = options.repeat.get();
        let trial = Trial::ignorable_test(&case.id, move || conclude(&reports, repeat))
            .with_ignored_flag(is_surely_skipped(case, &options));
        if !arguments.list && !arguments.is_filtered_out(&trial) && !arguments.is_ignored(&trial) {
            senders.insert(case.id.clone(), sender);
        }
        trials.push(trial);
    }
    if senders.is_empty() {
        plan.notes
            .iter()
            .for_each(|note| warn(crate::support::text::plain(&format!("note: {note}"))));
        return Ok(libtest_mimic::run(&arguments, trials).exit_code());
    }
    plan.retain(|id| senders.contains_key(id));

    let runtime = tokio::runtime::Runtime::new().doing("start threads")?;
    let running = std::thread::spawn(move || {
        let observer = move |case: &CaseReport| {
            senders.get(&case.id).inspect(|sender| _ = sender.send(case.clone()));
        };
        let hidden = Progress::hidden();
        let report = runtime.block_on(Invocation { plan, command: Command::CargoTest }.run(
            &options,
            &hidden,
            observer,
            crate::support::signals::interrupted(),
        ));
        // A test's function may be blocked for good.
        runtime.shutdown_background();
        report
    });
    // libtest-mimic panics when its output is closed, and the run must still clean up.
    let conclusion =
        std::panic::catch_unwind(AssertUnwindSafe(|| libtest_mimic::run(&arguments, trials)));
    let mut report = running.join().map_err(|_| Error::Setup("the harness panicked".into()))?;
    report.save(&files);
    // A failed test has shown its remarks, and libtest shows nothing of the others.
    let untroubled =
        |case: &&CaseReport| matches!(case.verdict, Verdict::Passed | Verdict::KnownFailure);
    let remarked = report.cases.iter().filter(|case| !case.remarks.is_empty());
    remarked.filter(untroubled).for_each(warn);
    report.problems().for_each(warn);
    // Under nextest a process has one row, and a known failure alone is no fault.
    let only_known = report.problems.is_empty()
        && report.count(Verdict::KnownFailure) > 0
        && report.count(Verdict::Inconclusive) == 0;
    let exit = match report.exit() {
        Exit::NoJudgement if only_known => Exit::Passed,
        exit => {
            warn(report.summary());
            exit
        }
    };
    let conclusion = conclusion.map_err(|_| Error::Setup("cannot print the results".into()))?;
    Ok(if conclusion.has_failed() { conclusion.exit_code() } else { exit.into() })
}

/// `eprintln!` would panic on a closed pipe.
fn warn(line: impl std::fmt::Display) {
    let _ = writeln!(std::io::stderr(), "{line}");
}

/// A note for libtest's filter and each `--skip`, if it fits no row. It may fit another target's.
fn idle_patterns(arguments: &Arguments, plan: &Plan) -> Vec<String> {
    let ids: Vec<&str> = plan.cases().map(|case| case.id.as_str()).collect();
    let fits = |pattern: &str| {
        ids.iter().any(|id| if arguments.exact { *id == pattern } else { id.contains(pattern) })
    };
    let filter = arguments.filter.iter().map(|pattern| ("the filter", pattern));
    let patterns = filter.chain(arguments.skip.iter().map(|pattern| ("--skip", pattern)));
    let idle = patterns.filter(|(_, pattern)| !fits(pattern));
    idle.map(|(flag, pattern)| selects_nothing(flag, pattern, &ids)).collect()
}

/// A skip that is known when tests are listed is the only kind that nextest shows as one.
fn is_surely_skipped(case: &Row, options: &RunOptions) -> bool {
    let lacks = |capability: &Capability| match capability {
        Capability::Proxy => case.suite.system.as_ref().is_some_and(|it| !it.has_programs()),
        other => options.cluster.surely_lacks(*other),
    };
    case.unclaimed().is_some() || case.settings.capabilities.iter().any(lacks)
}

/// A test is as good as the worst of its row's repetitions.
fn conclude(reports: &mpsc::Receiver<CaseReport>, repeat: usize) -> Result<Completion, Failed> {
    let mut completion = Completion::Completed;
    for _ in 0..repeat {
        let case = reports.recv().map_err(|_| "not run; the cause follows the results")?;
        let reason = case.reason.as_deref().unwrap_or_default();
        match case.verdict {
            Verdict::Passed if case.unexpected_pass && case.remarks.is_empty() => warn(case),
            Verdict::Passed => {}
            Verdict::Skipped | Verdict::KnownFailure => {
                completion = Completion::ignored_with(format!("{}: {reason}", case.verdict.word()));
            }
            Verdict::Failed | Verdict::Inconclusive => return Err(case.into()),
        }
    }
    Ok(completion)
}
