//! Collects a run's verdicts and problems into its report.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use tokio_util::sync::CancellationToken;

use super::RunOptions;
use super::context::locked;
use crate::Progress;
use crate::exec::shell_line;
use crate::report::{CaseReport, ClusterReport, Problem, ProblemKind, Report, Verdict};
use crate::suite::case::Case;
use crate::suite::plan::{Plan, Selection};

pub(super) struct Ledger {
    pub interrupt: CancellationToken,
    report: Mutex<Report>,
    started: Instant,
    total: usize,
    /// Whether a failure is being kept for inspection.
    keeping: AtomicBool,
    progress: Progress,
    observer: Box<dyn Fn(&CaseReport) + Send + Sync>,
    selection: Selection,
    options: RunOptions,
}

impl Ledger {
    pub fn new(
        plan: &Plan,
        options: &RunOptions,
        progress: &Progress,
        observer: Box<dyn Fn(&CaseReport) + Send + Sync>,
    ) -> Self {
        Self {
            interrupt: CancellationToken::new(),
            report: Mutex::new(Report { suites: plan.digests.clone(), ..Report::begin() }),
            started: Instant::now(),
            total: plan.cases().count().saturating_mul(options.repeat.get()),
            keeping: AtomicBool::new(false),
            progress: progress.clone(),
            observer,
            selection: plan.selection.clone(),
            options: options.clone(),
        }
    }

    pub fn run_id(&self) -> String {
        locked(&self.report).run.clone()
    }

    pub fn set_cluster(&self, cluster: ClusterReport) {
        locked(&self.report).cluster = Some(cluster);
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

    pub fn is_over(&self) -> bool {
        self.interrupt.is_cancelled() || self.is_keeping()
    }

    pub fn starting(&self, id: &str) {
        let done = locked(&self.report).cases.len();
        self.progress.live(format_args!("{done}/{} done; running {id}", self.total));
    }

    pub fn finished(&self, case: &Case, mut report: CaseReport) {
        if let Some(finding) = &mut report.finding {
            finding.rerun = self.rerun(case);
        }
        self.progress.above(|| (self.observer)(&report));
        locked(&self.report).cases.push(report);
    }

    fn rerun(&self, case: &Case) -> String {
        let here = std::env::current_dir().unwrap_or_default();
        let file: &Path = case.at.file.strip_prefix(here).unwrap_or(&case.at.file);
        let built_in = self
            .selection
            .built_in_suites
            .as_ref()
            .is_some_and(|dir| case.suite.dir.starts_with(dir));
        let target = if built_in { case.suite.name.clone() } else { file.display().to_string() };
        let cluster = &self.options.cluster;
        let provider = cluster
            .provider
            .and_then(|it| clap::ValueEnum::to_possible_value(&it))
            .map(|it| it.get_name().to_owned());
        let flags = [
            ("--filter", Some(case.id.clone())),
            ("--system", self.selection.system.clone()),
            ("--defect", case.suite.system.as_ref().and_then(|system| system.defect.clone())),
            ("--provider", provider),
            ("--kubeconfig", cluster.kubeconfig.as_ref().map(|path| path.display().to_string())),
            ("--context", cluster.context.clone()),
            ("--cluster", cluster.cluster.clone()),
            ("--namespace", self.options.namespace.clone()),
        ];
        let flags =
            flags.into_iter().filter_map(|(flag, value)| Some([flag.to_owned(), value?])).flatten();
        if self.options.under_cargo {
            // The id goes to libtest, in place of `--filter`.
            let flags = shell_line(flags.skip(2));
            let variable = format!("{}={} ", crate::testing::VARIABLE, shell_line([&flags]));
            let command = shell_line(["cargo", "test", "--", "--exact", &case.id]);
            return if flags.is_empty() { command } else { variable + &command };
        }
        shell_line(["seaworthy".to_owned(), "run".to_owned(), target].into_iter().chain(flags))
    }

    /// The report, in the plan's order, with an entry for each row that never ran.
    pub fn close(&self, plan: &Plan) -> Report {
        if self.interrupt.is_cancelled() {
            self.problem(Problem::new(ProblemKind::Interrupted, "the run was interrupted"));
        }
        let why = match () {
            () if self.interrupt.is_cancelled() => "not run: the run was interrupted",
            () if self.is_keeping() => "not run: --keep stops at the first failure",
            () => "not run: setup broke, or the system died",
        };
        let mut report = locked(&self.report).clone();
        let mut ran: HashMap<_, _> =
            report.cases.drain(..).map(|case| ((case.id.clone(), case.repetition), case)).collect();
        for case in plan.cases() {
            for repetition in 1..=self.options.repeat.get() {
                let unrun = || CaseReport::unrun(case, repetition, Verdict::Inconclusive, why);
                report.cases.push(ran.remove(&(case.id.clone(), repetition)).unwrap_or_else(unrun));
            }
        }
        report.seconds = self.started.elapsed().as_secs_f64();
        report.exit_code = report.exit() as u8;
        report
    }
}
