//! Cases as tests of `cargo test` and cargo-nextest.

use std::collections::{HashMap, HashSet};
use std::process::ExitCode;
use std::sync::{Arc, Mutex, mpsc};

use clap::{Args, FromArgMatches};
use libtest_mimic::{Arguments, Completion, Failed, Trial};

use crate::cluster::{Capability, Provider};
use crate::error::Doing;
use crate::report::{CaseReport, ReportFiles, Verdict};
use crate::suite::case::Case;
use crate::{Error, Exit, InputError, Plan, Progress, RunOptions, Selection};

/// The whole `main` of a test target with `harness = false`: each row of the selection is a test.
///
/// The rows run side by side on one cluster, as under `seaworthy run`. `SEAWORTHY_PROVIDER` and
/// `SEAWORTHY_CLUSTER` choose it.
///
/// ```no_run
/// fn main() -> std::process::ExitCode {
///     seaworthy::test_main(seaworthy::Selection::of("tests/e2e"))
/// }
/// ```
pub fn test_main(selection: Selection) -> ExitCode {
    crate::supervise_if_asked();
    run(&selection).unwrap_or_else(|error| {
        eprintln!("error: {}", crate::plain(&error.to_string()));
        error.exit().into()
    })
}

fn run(selection: &Selection) -> Result<ExitCode, Error> {
    let arguments = Arguments::from_args();
    let defaults =
        RunOptions::augment_args(clap::Command::new("seaworthy")).try_get_matches_from([""]);
    let options = defaults
        .and_then(|matches| RunOptions::from_arg_matches(&matches))
        .map_err(InputError::new)?;
    let mut plan = Plan::load(selection)?;

    let (mut trials, mut senders, mut chosen) = (Vec::new(), HashMap::new(), HashSet::new());
    for case in plan.cases() {
        let (sender, verdict) = mpsc::channel();
        let id = case.id.clone();
        let trial = Trial::ignorable_test(&case.id, move || conclude(&id, verdict.recv().ok()))
            .with_ignored_flag(is_surely_skipped(case, &options));
        if !arguments.list && !arguments.is_filtered_out(&trial) && !arguments.is_ignored(&trial) {
            senders.insert(case.id.clone(), sender);
            chosen.insert(case.id.clone());
        }
        trials.push(trial);
    }
    if chosen.is_empty() {
        return Ok(libtest_mimic::run(&arguments, trials).exit_code());
    }
    plan.retain(|id| chosen.contains(id));

    let runtime = tokio::runtime::Runtime::new().doing("start threads")?;
    let running = std::thread::spawn(move || {
        let senders = Arc::new(Mutex::new(senders));
        let observer = move |case: &CaseReport| {
            if let Some(sender) =
                senders.lock().ok().and_then(|mut senders| senders.remove(&case.id))
            {
                let _ = sender.send(case.clone());
            }
        };
        runtime.block_on(plan.run(&options, &Progress::hidden(), observer, crate::interrupted()))
    });
    let conclusion = libtest_mimic::run(&arguments, trials);
    let mut report = running.join().map_err(|_| Error::Setup("the harness panicked".into()))?;
    report.save(&ReportFiles {
        evidence: std::env::var_os("SEAWORTHY_EVIDENCE").map(Into::into),
        ..ReportFiles::default()
    });
    report.problems().for_each(|problem| eprintln!("{problem}"));
    if let Some(dir) = &report.evidence {
        eprintln!("evidence: {}", dir.display());
    }
    // Under nextest a process has one row, and a known failure alone is no fault.
    let only_known = report.problems.is_empty()
        && report.count(Verdict::KnownFailure) > 0
        && report.count(Verdict::Inconclusive) == 0;
    Ok(match report.exit() {
        _ if conclusion.has_failed() => conclusion.exit_code(),
        Exit::NoJudgement if only_known => ExitCode::SUCCESS,
        exit => exit.into(),
    })
}

/// A skip that is known when tests are listed is the only kind that nextest shows as one.
fn is_surely_skipped(case: &Case, options: &RunOptions) -> bool {
    let local = options.cluster.cluster.is_none()
        && options.cluster.provider.is_none_or(|provider| provider == Provider::Local);
    let needs_nodes = case
        .settings
        .capabilities
        .iter()
        .any(|it| matches!(it, Capability::Kubelet | Capability::FuseDevice));
    case.unclaimed().is_some() || (local && needs_nodes)
}

fn conclude(id: &str, case: Option<CaseReport>) -> Result<Completion, Failed> {
    let mut case = case.ok_or("not run; the cause follows the results")?;
    if let Some(finding) = &mut case.finding {
        finding.rerun = crate::exec::shell_line(["cargo", "test", "--", "--exact", id]);
    }
    let reason =
        || format!("{}: {}", case.verdict.word(), case.reason.as_deref().unwrap_or_default());
    match case.verdict {
        Verdict::Passed if case.unexpected_pass => {
            eprintln!("{case}");
            Ok(Completion::Completed)
        }
        Verdict::Passed => Ok(Completion::Completed),
        Verdict::Skipped | Verdict::KnownFailure => Ok(Completion::ignored_with(reason())),
        Verdict::Failed | Verdict::Inconclusive => Err(case.into()),
    }
}
