//! From a plan to a report: the cluster, each system in turn, and its suites.

mod cleanup;
mod context;
mod control;
mod death;
mod diagnostics;
mod environment;
mod fault;
mod judge;
mod late_kinds;
mod leftovers;
mod locks;
mod monitor;
pub(crate) mod namespace;
mod recorder;
mod refuser;
mod remarks;
mod rewrites;
mod row;
mod schedule;
mod script;
mod secret_watch;
mod steps;
mod tracker;
pub(crate) mod trial_runner;
pub(crate) mod write_guard;

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use indexmap::IndexMap;
use tokio_util::task::AbortOnDropHandle;

use crate::cluster::binaries::Tool;
use crate::cluster::{ClusterOptions, binaries};
use crate::commands::certify::{Commission, Preflight};
use crate::format::row::Row;
use crate::format::system::SystemSpec;
use crate::plan::{Plan, Planned};
use crate::report::{CaseReport, ClusterReport, Kept, Problem, ProblemKind, Report, Verdict};
use crate::supervisor::cluster_lease::ClusterLease;
use crate::supervisor::system_handle::SystemHandle;
use crate::support::error::{Doing, Error, suggest};
use crate::support::progress::Progress;
pub(crate) use cleanup::holder;
use environment::Environment;
use leftovers::Baseline;
use recorder::Recorder;
use schedule::Runner;

/// Where and how a plan is run.
#[derive(Debug, Clone, clap::Args)]
#[non_exhaustive]
pub struct RunOptions {
    /// Which cluster.
    #[command(flatten)]
    pub cluster: ClusterOptions,
    /// Run every row in this namespace, which must exist, one at a time
    #[arg(long, value_name = "NAME")]
    pub namespace: Option<String>,
    /// How many rows run at once
    #[arg(long, short, value_name = "N", default_value = "8")]
    pub jobs: NonZeroUsize,
    /// How often each row runs
    #[arg(long, value_name = "N", default_value = "1")]
    pub repeat: NonZeroUsize,
    /// How long a case's objects get to go away
    #[arg(long, value_name = "TIME", default_value = "30s", value_parser = crate::yaml::Period::parse)]
    pub cleanup_timeout: Duration,
    /// Whether cases that pass get a timeline too.
    #[arg(skip)]
    pub timelines: bool,
    /// How many more times a row that fails may run.
    #[arg(skip)]
    pub retries: u8,
    /// Whether this is a control run, which installs nothing of a system that acts.
    #[arg(skip)]
    pub without_system: bool,
    /// Whether a row is run again by `cargo test`.
    #[arg(skip)]
    pub(crate) under_cargo: bool,
    #[arg(skip)]
    pub(crate) commission: Option<Commission>,
    #[arg(skip)]
    pub(crate) search: Option<crate::commands::explore::Search>,
}

impl Plan {
    /// Runs every case. `observer` gets each verdict as it is reached. When `interrupt` returns,
    /// the run cleans up and ends. There is a report however it ends.
    pub async fn run(
        &self,
        options: &RunOptions,
        progress: &Progress,
        observer: impl Fn(&CaseReport) + Send + Sync + 'static,
        interrupt: impl Future<Output = ()> + Send + 'static,
    ) -> Report {
        let recorder = Arc::new(Recorder::new(self, options, progress, Box::new(observer)));
        let token = recorder.interrupt.clone();
        let _listening =
            AbortOnDropHandle::new(tokio::spawn(interrupt.map(move |()| token.cancel())));
        let run = Run { plan: self, options, progress, recorder: &recorder };
        match AssertUnwindSafe(run.all()).catch_unwind().await {
            Ok(Ok(())) => {}
            Ok(Err(error)) => recorder.problem(error.into()),
            Err(_) => recorder.problem(Problem::new(
                ProblemKind::Setup,
                "the harness panicked; its message is on standard error",
            )),
        }
        recorder.close(self)
    }
}

struct Run<'a> {
    plan: &'a Plan,
    options: &'a RunOptions,
    progress: &'a Progress,
    recorder: &'a Arc<Recorder>,
}

/// Where a run takes place.
struct Place<'a> {
    cluster: &'a Arc<ClusterLease>,
    /// `PATH` for commands.
    path: &'a OsString,
    preflight: Option<&'a Preflight>,
    baseline: Arc<Baseline>,
}

/// Suites on one system, each with the rows that are not skipped.
type Group<'a> = Vec<(&'a Planned, Vec<Arc<Row>>)>;

impl Run<'_> {
    async fn all(&self) -> Result<(), Error> {
        if self.plan.suites.is_empty() {
            // There may be more shards than rows, which must not spoil the merged report.
            let nothing = Error::Setup("no case is selected, so nothing ran".into());
            return self.plan.shard.as_ref().map(drop).ok_or(nothing);
        }
        if let Some(at) = self
            .plan
            .cases()
            .filter(|case| case.suite.system.is_none() && self.options.commission.is_none())
            .find_map(|case| case.settings.system_uses.first())
        {
            return Err(at
                .0
                .error("this needs a system; name one in suite.yaml or with --system")
                .into());
        }
        let Some(path) = self.unless_interrupted(self.path()).await? else { return Ok(()) };
        let Some(mut cluster) = self
            .unless_interrupted(ClusterLease::acquire(&self.options.cluster, self.progress))
            .await?
        else {
            return Ok(());
        };
        if let Some(commission) = &self.options.commission {
            self.progress.say(format_args!("run: {}", self.recorder.run_id()));
            if !cluster.info().traits().is_ours {
                cluster.cap(commission.terms.qps);
            }
        }
        let cluster = Arc::new(cluster);
        let ran = self.on(&cluster, &path).await;
        if let Some(cluster) = Arc::into_inner(cluster) {
            self.cleaned(cluster.release().await);
        }
        ran
    }

    async fn unless_interrupted<T>(
        &self,
        work: impl Future<Output = Result<T, Error>>,
    ) -> Result<Option<T>, Error> {
        self.recorder.interrupt.run_until_cancelled(work).await.transpose()
    }

    fn cleaned(&self, result: Result<(), Error>) {
        if let Err(error) = result {
            self.recorder.problem(Problem::new(ProblemKind::Cleanup, error));
        }
    }

    /// `PATH`, followed by the directories of the tools that commands name.
    async fn path(&self) -> Result<OsString, Error> {
        let mut dirs: Vec<_> =
            std::env::var_os("PATH").iter().flat_map(std::env::split_paths).collect();
        // A command that may not run needs no tool.
        let commission = self.options.commission.as_ref();
        if commission.is_some_and(|it| {
            !it.terms.allow.contains(&crate::commands::certify::Consent::Commands)
        }) {
            return Ok(OsString::new());
        }
        let cases =
            || self.plan.cases().chain(self.plan.suites.iter().flat_map(|planned| &planned.setup));
        let tools: std::collections::BTreeSet<Tool> =
            cases().flat_map(|case| case.settings.tools.iter().copied()).collect();
        for tool in tools {
            dirs.extend(binaries::tool(tool, self.progress).await?.parent().map(Into::into));
        }
        std::env::join_paths(dirs).doing("extend PATH")
    }

    async fn on(&self, cluster: &Arc<ClusterLease>, path: &OsString) -> Result<(), Error> {
        let info = cluster.info();
        let version =
            cluster.api().client().apiserver_version().await.doing("reach the cluster")?;
        let kept = info
            .kept_as
            .clone()
            .filter(|_| self.options.cluster.keep)
            .map(|name| Kept { name, kubeconfig: info.kubeconfig.clone() });
        self.recorder.set_cluster(ClusterReport {
            provider: info.provider,
            server_version: version.git_version.clone(),
            kept,
        });

        let mut preflight = None;
        let namespace = self.options.namespace.as_deref();
        if let Some(Commission { terms, .. }) = &self.options.commission {
            let checking = Preflight::run(self.plan, terms, cluster, namespace, self.progress);
            let Some(found) = self.unless_interrupted(checking).await? else { return Ok(()) };
            self.recorder.attest(|certificate| found.attest(certificate));
            preflight = Some(found);
        }
        let place =
            Place { cluster, path, preflight: preflight.as_ref(), baseline: Arc::default() };

        let mut groups: IndexMap<_, Group> = IndexMap::new();
        for planned in &self.plan.suites {
            let mut cases = Vec::new();
            for case in &planned.cases {
                let refused = preflight.as_ref().and_then(|it| it.refusals.get(&case.id).cloned());
                let unfit = case.skip_reason(&info.capabilities, namespace.is_some());
                match [unfit, case.too_new_for(&version.git_version), refused]
                    .into_iter()
                    .flatten()
                    .reduce(|a, b| format!("{a}; it also {b}"))
                {
                    None => cases.push(case.clone()),
                    Some(reason) => (1..=self.options.repeat.get()).for_each(|it| {
                        self.recorder
                            .finished(case, CaseReport::unrun(case, it, Verdict::Skipped, &reason))
                    }),
                }
            }
            if !cases.is_empty() {
                groups
                    .entry(planned.suite.system.as_ref().map(|system| &system.file))
                    .or_default()
                    .push((planned, cases));
            }
        }
        // One system at a time, so that none can change another's verdicts.
        let groups = Vec::from_iter(groups.into_values());
        for (index, group) in groups.iter().enumerate().take_while(|_| !self.recorder.is_over()) {
            if let Err(error) = self.group(&place, group, &groups[index + 1..]).await {
                self.recorder.problem(error.into());
            }
        }
        Ok(())
    }

    /// Brings a system up. `None` if the run is interrupted first.
    async fn runner(
        &self,
        place: &Place<'_>,
        spec: Option<&SystemSpec>,
    ) -> Result<Option<Runner>, Error> {
        let Place { cluster, path, preflight, .. } = *place;
        let mut system = None;
        let is_control = self.options.without_system;
        if is_control && spec.is_none() {
            if !cluster.info().traits().is_ours {
                return Err(crate::system::control::refusal("the suite names no system").into());
            }
            self.progress.say("the suite names no system, so there is nothing to leave out");
        }
        if let Some(spec) = spec {
            let visit = preflight.and_then(|preflight| preflight.visit(spec));
            let deploying = cluster.deploy(spec, visit, is_control, self.progress);
            let Some(deployed) = self.unless_interrupted(deploying).await? else { return Ok(None) };
            if let Some(preflight) = preflight {
                let images = preflight.images(cluster, spec, self.progress).await?;
                self.recorder.attest(|certificate| {
                    certificate.images.extend(images);
                    certificate.limits.extend_from_slice(deployed.unproved());
                });
            }
            system = Some(Arc::new(deployed));
        }
        cluster.api().forget_resources().await;
        let write_guard = preflight.and_then(|preflight| preflight.write_guard(spec));
        let mut environment = Environment::new(
            cluster,
            system,
            write_guard,
            self.options,
            &self.recorder.run_id(),
            path.clone(),
        );
        environment.baseline = place.baseline.clone();
        Ok(Some(Runner {
            cluster: cluster.clone(),
            environment: Arc::new(environment),
            recorder: self.recorder.clone(),
        }))
    }

    async fn dismiss(&self, runner: Runner) {
        let system = runner.environment.system.clone();
        drop(runner);
        if let Some(system) = system.and_then(Arc::into_inner) {
            self.cleaned(system.release().await);
        }
    }

    async fn group(
        &self,
        place: &Place<'_>,
        group: &Group<'_>,
        later: &[Group<'_>],
    ) -> Result<(), Error> {
        if let Some(search) = &self.options.search {
            let mut trials = trial_runner::TrialRunner::new(self, place, group[0].0);
            let explored = search.conduct(&mut trials, &group[0].1, self.progress).await;
            trials.finish().await;
            return explored;
        }
        let Some(runner) = self.runner(place, group[0].0.suite.system.as_deref()).await? else {
            return Ok(());
        };
        let system = runner.environment.system.as_ref().filter(|_| !self.options.without_system);
        let suites = async {
            system.iter().try_for_each(|system| check_process_names(system, group))?;
            for (index, (planned, cases)) in group.iter().enumerate() {
                let kinds = late_kinds::wait(&runner.environment, planned, cases, self.progress);
                tokio::select! {
                    () = kinds => {}
                    _ = runner.stopped() => {}
                }
                let later = group[index + 1..].iter().chain(later.iter().flatten());
                let later = later.flat_map(|(_, cases)| cases).map(Arc::as_ref).collect();
                runner.suite_before(planned, cases, later).await;
            }
            Ok(())
        };
        let ran = tokio::select! {
            biased;
            never = death::watch(&runner) => match never {},
            ran = suites => ran,
        };
        death::look_last(&runner).await;
        self.dismiss(runner).await;
        ran
    }
}

/// A misspelt process logs nothing, which would satisfy `never`.
fn check_process_names(system: &SystemHandle, group: &Group) -> Result<(), Error> {
    let known = system.processes();
    for (at, process) in
        group.iter().flat_map(|(_, cases)| cases).flat_map(|case| &case.settings.system_uses)
    {
        match process {
            _ if known.is_empty() => {
                return Err(at.error("the system has no process or workload").into());
            }
            Some(name) if !known.contains(name) => {
                let hint = suggest(name, known.iter().map(String::as_str));
                return Err(at
                    .error(format_args!(
                        "the system has no process `{name}`, only {}{hint}",
                        known.join(", ")
                    ))
                    .into());
            }
            _ => {}
        }
    }
    Ok(())
}
