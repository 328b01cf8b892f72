//! Collects a run's verdicts and problems into its report.

mod files;

use std::path::Path;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use indexmap::IndexMap;
use tokio_util::sync::CancellationToken;

use super::RunOptions;
use crate::format::row::Row;
use crate::plan::{Plan, Selection};
use crate::report::certificate::Certificate;
use crate::report::exploration::Exploration;
use crate::report::{CaseReport, ClusterReport, Problem, ProblemKind, Report, Verdict};
use crate::support::exec::shell_line;
use crate::support::progress::Progress;
use crate::support::sync::locked;

pub(super) struct Recorder {
    pub interrupt: CancellationToken,
    report: Mutex<Report>,
    files: files::Files,
    started: Instant,
    total: usize,
    /// Whether a failure is being kept for inspection.
    keeping: AtomicBool,
    progress: Progress,
    observer: Box<dyn Fn(&CaseReport) + Send + Sync>,
    selection: Selection,
    options: RunOptions,
}

impl Recorder {
    pub fn new(
        plan: &Plan,
        options: &RunOptions,
        progress: &Progress,
        observer: Box<dyn Fn(&CaseReport) + Send + Sync>,
    ) -> Self {
        Self {
            interrupt: CancellationToken::new(),
            report: Mutex::new(Report {
                without_system: options.without_system,
                repeat: Some(options.repeat.get()),
                notes: plan.notes.clone(),
                suites: plan.digests.clone(),
                shard: plan.shard.clone(),
                certificate: options.commission.as_ref().map(|it| it.blank.clone()),
                ..Report::begin()
            }),
            started: Instant::now(),
            files: files::Files::of(plan, options.commission.is_some()),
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

    pub fn attest(&self, change: impl FnOnce(&mut Certificate)) {
        locked(&self.report).certificate.as_mut().map(change);
    }

    pub fn set_exploration(&self, exploration: Exploration) {
        locked(&self.report).exploration = Some(exploration);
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
    pub fn is_spoilt(&self) -> bool {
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
            finding.rerun = self.rerun(case);
        }
        report.hide_secrets();
        let brief = self.options.without_system.then(|| report.in_control_run());
        self.progress.above(|| (self.observer)(brief.as_ref().unwrap_or(&report)));
        locked(&self.report).cases.push(report);
    }

    fn rerun(&self, case: &Row) -> String {
        let here = std::env::current_dir().unwrap_or_default();
        let file: &Path = case.at.file.strip_prefix(here).unwrap_or(&case.at.file);
        let built_in = self
            .selection
            .built_in_suites
            .as_ref()
            .is_some_and(|dir| case.suite.dir.starts_with(dir));
        let target = if built_in { case.suite.name.clone() } else { file.display().to_string() };
        self.command(target, Some(case.id.clone()), case)
    }

    /// Runs `target`, or its row `id`, as `case` was run.
    pub fn command(&self, target: String, id: Option<String>, case: &Row) -> String {
        let cluster = &self.options.cluster;
        let allow = self.options.commission.iter().flat_map(|it| &it.terms.allow);
        let provider = cluster
            .provider
            .and_then(|it| clap::ValueEnum::to_possible_value(&it))
            .map(|it| it.get_name().to_owned());
        let flags = [
            ("--filter", id),
            ("--system", self.selection.system.clone()),
            ("--defect", case.suite.system.as_ref().and_then(|system| system.defect.clone())),
            ("--provider", provider),
            ("--kubeconfig", cluster.kubeconfig.as_ref().map(|path| path.display().to_string())),
            ("--context", cluster.context.clone()),
            ("--cluster", cluster.cluster.clone()),
            ("--namespace", self.options.namespace.clone()),
            ("--kubernetes", cluster.local.kubernetes.clone()),
        ];
        let flags = (flags.into_iter())
            .chain(
                cluster
                    .local
                    .api_server_flags
                    .iter()
                    .map(|it| ("--api-server-flag", Some(crate::support::secrets::scrub(it)))),
            )
            .chain(allow.map(|consent| ("--allow", Some(consent.word().to_owned()))));
        let flags =
            flags.into_iter().filter_map(|(flag, value)| Some([flag.to_owned(), value?])).flatten();
        let flags = flags.chain(self.options.without_system.then(|| "--without-system".to_owned()));
        if self.options.under_cargo {
            // The id goes to libtest, in place of `--filter`.
            let flags = shell_line(flags.skip(2));
            let variable = format!(
                "{}={} ",
                crate::commands::test_main::settings::VARIABLE,
                shell_line([&flags])
            );
            let command = shell_line(["cargo", "test", "--", "--exact", &case.id]);
            return if flags.is_empty() { command } else { variable + &command };
        }
        let command = if self.options.commission.is_some() { "certify" } else { "run" };
        shell_line(["seaworthy".to_owned(), command.to_owned(), target].into_iter().chain(flags))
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
        // The findings of `explore`.
        report.cases.extend(ran.into_values());
        self.files.state(&mut report);
        report.hide_secrets();
        report.seconds = self.started.elapsed().as_secs_f64();
        report.settle();
        report
    }
}
