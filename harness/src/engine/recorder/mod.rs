//! Collects a run's verdicts and problems into its report.

mod files;
#[cfg(test)]
mod tests;

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use indexmap::IndexMap;
use tokio_util::sync::CancellationToken;

use super::RunOptions;
use crate::format::row::Row;
use crate::plan::Plan;
use crate::report::{CaseReport, Problem, ProblemKind, Report, Verdict};
use crate::support::progress::Progress;
use crate::support::sync::locked;

/// How the command takes part in the report.
pub(crate) struct Reporting {
    /// Gets each verdict as it is reached.
    pub observer: Box<dyn Fn(&CaseReport) + Send + Sync>,
    /// Gives the command line that runs a row again.
    pub rerun: Box<dyn Fn(&Row) -> String + Send + Sync>,
    /// Whether the report names each file of its suites, as that of a shard always does.
    pub lists_files: bool,
}

pub(crate) struct Recorder {
    pub interrupt: CancellationToken,
    report: Mutex<Report>,
    files: files::Files,
    started: Instant,
    total: usize,
    /// Whether a failure is being kept for inspection.
    keeping: AtomicBool,
    progress: Progress,
    reporting: Reporting,
    options: RunOptions,
}

impl Recorder {
    pub fn new(
        plan: &Plan,
        options: &RunOptions,
        progress: &Progress,
        reporting: Reporting,
    ) -> Self {
        Self {
            interrupt: CancellationToken::new(),
            report: Mutex::new(Report {
                without_system: options.without_system,
                repeat: Some(options.repeat.get()),
                notes: plan.notes.clone(),
                suites: plan.digests.clone(),
                shard: plan.shard.clone(),
                ..Report::begin()
            }),
            started: Instant::now(),
            files: files::Files::of(plan, reporting.lists_files),
            total: plan.cases().count().saturating_mul(options.repeat.get()),
            keeping: AtomicBool::new(false),
            progress: progress.clone(),
            reporting,
            options: options.clone(),
        }
    }

    pub fn run_id(&self) -> String {
        locked(&self.report).run.clone()
    }

    /// Changes the report so far.
    pub fn edit(&self, change: impl FnOnce(&mut Report)) {
        change(&mut locked(&self.report));
    }

    pub fn problem(&self, problem: Problem) {
        locked(&self.report).add_problem(problem);
    }

    /// Starts no more cases: they would disturb the failed state, or be disturbed by it.
    pub fn keep(&self) {
        self.keeping.store(true, Ordering::Relaxed);
    }

    pub fn is_keeping(&self) -> bool {
        self.keeping.load(Ordering::Relaxed)
    }

    /// Whether anything has gone wrong outside the cases.
    pub fn has_problems(&self) -> bool {
        !locked(&self.report).problems.is_empty()
    }

    pub fn is_over(&self) -> bool {
        self.interrupt.is_cancelled() || self.is_keeping()
    }

    pub fn starting(&self, id: &str) {
        let done = locked(&self.report).cases.len();
        self.progress.live(format_args!("{done}/{} done; running {id}", self.total));
    }

    pub fn finished(&self, case: &Row, mut report: CaseReport) {
        if let Some(finding) = report.finding.as_mut().filter(|it| it.rerun.is_empty()) {
            finding.rerun = (self.reporting.rerun)(case);
        }
        report.hide_secrets();
        let brief = self.options.without_system.then(|| report.in_control_run());
        self.progress.above(|| (self.reporting.observer)(brief.as_ref().unwrap_or(&report)));
        locked(&self.report).cases.push(report);
    }

    /// The report, in the plan's order, with an entry for each row that never ran.
    pub fn close(&self, plan: &Plan) -> Report {
        if self.interrupt.is_cancelled() {
            self.problem(Problem::new(ProblemKind::Interrupted, "the run was interrupted"));
        }
        let mut report = locked(&self.report).clone();
        let kept = (report.cases.iter().filter(|_| self.is_keeping()))
            .find(|case| matches!(case.verdict, Verdict::Failed | Verdict::Inconclusive));
        let why = &match kept {
            _ if self.interrupt.is_cancelled() => "not run: the run was interrupted".to_owned(),
            Some(case) => {
                format!("not run: --keep stops at the first failure, which was {}", case.id)
            }
            None => "not run: setup broke, or the system died".to_owned(),
        };
        let mut ran: IndexMap<_, _> =
            report.cases.drain(..).map(|case| ((case.id.clone(), case.repetition), case)).collect();
        for case in plan.cases() {
            for repetition in 1..=self.options.repeat.get() {
                let unrun = || CaseReport::unrun(case, repetition, Verdict::Inconclusive, why);
                report
                    .cases
                    .push(ran.swap_remove(&(case.id.clone(), repetition)).unwrap_or_else(unrun));
            }
        }
        // A command may have reported rows that the plan does not have.
        report.cases.extend(ran.into_values());
        self.files.state(&mut report);
        report.hide_secrets();
        report.seconds = self.started.elapsed().as_secs_f64();
        report.settle();
        report
    }
}
