//! A session on its cluster: it deploys each system in turn and runs that system's suites.

use std::collections::HashMap;
use std::sync::Arc;

use indexmap::IndexMap;

use super::diagnostics::simulation;
use super::environment::Environment;
use super::leftovers::Baseline;
use super::tools::Tools;
use super::write_guard::WriteGuard;
use super::{Runner, Session, death, late_kinds};
use crate::cluster::Capability;
use crate::format::row::Row;
use crate::format::system::SystemSpec;
use crate::plan::Planned;
use crate::report::{CaseReport, ClusterReport, Kept, Simulated, Verdict};
use crate::supervisor::cluster_lease::ClusterLease;
use crate::supervisor::system_handle::{DeployFailure, SystemHandle};
use crate::support::error::{Doing, Error, suggest};
use crate::support::minor_version::{UNKNOWN_VERSION, minor_version};
use crate::system::request::ObserveOnly;

/// A session that has reached its cluster.
pub(crate) struct Connected<'a> {
    pub session: &'a Session<'a>,
    pub cluster: &'a Arc<ClusterLease>,
    server_version: String,
    tools: Arc<Tools>,
    baseline: Arc<Baseline>,
}

/// The suites that run on one system, each with its rows that are not skipped.
pub(crate) struct Group<'a> {
    pub system: Option<&'a SystemSpec>,
    pub suites: Vec<(&'a Planned, Vec<Arc<Row>>)>,
}

impl Group<'_> {
    fn rows(&self) -> impl Iterator<Item = &Row> {
        self.suites.iter().flat_map(|(_, rows)| rows).map(Arc::as_ref)
    }
}

/// Limits what a run does to a system. By default it installs the system and may change anything.
#[derive(Default)]
pub(crate) struct Access {
    /// Set if the system is installed already.
    pub observe_only: Option<ObserveOnly>,
    /// Set if rows may change only their own objects.
    pub write_guard: Option<Arc<WriteGuard>>,
}

impl<'a> Connected<'a> {
    pub(super) async fn new(
        session: &'a Session<'a>,
        cluster: &'a Arc<ClusterLease>,
    ) -> Result<Self, Error> {
        let (info, client) = (cluster.info(), cluster.api().client());
        let server_version =
            client.apiserver_version().await.doing("reach the cluster")?.git_version;
        let kept = info.kept_as.clone().filter(|_| session.options.cluster.keep);
        let reported = ClusterReport {
            provider: info.provider,
            server_version: server_version.clone(),
            kept: kept.map(|name| Kept { name, kubeconfig: info.kubeconfig.clone() }),
        };
        session.recorder.edit(|report| report.cluster = Some(reported));
        let tools = Arc::new(Tools::new(cluster.dir())?);
        Ok(Self { session, cluster, server_version, tools, baseline: Arc::default() })
    }

    /// Reports the rows that cannot run here as skipped, and groups the others by their system.
    /// `refusals` has the command's own reason to skip a row, by its id.
    pub fn groups(&self, refusals: &HashMap<String, String>) -> Vec<Group<'a>> {
        let Session { plan, options, recorder, .. } = self.session;
        let mut groups = IndexMap::new();
        for planned in &plan.suites {
            let mut rows = Vec::new();
            for row in &planned.cases {
                let reasons = [
                    row.skip_reason(&self.cluster.info().capabilities, options.namespace.is_some()),
                    row.too_new_for(&self.server_version),
                    refusals.get(&row.id).cloned(),
                ];
                match reasons.into_iter().flatten().reduce(|a, b| format!("{a}; it also {b}")) {
                    None => rows.push(row.clone()),
                    Some(reason) => (1..=options.repeat.get()).for_each(|it| {
                        recorder
                            .finished(row, CaseReport::unrun(row, it, Verdict::Skipped, &reason))
                    }),
                }
            }
            if !rows.is_empty() {
                let system = planned.suite.system.as_deref();
                let group = groups.entry(system.map(|system| &system.file));
                group.or_insert(Group { system, suites: Vec::new() }).suites.push((planned, rows));
            }
        }
        groups.into_values().collect()
    }

    /// Runs each group on the runner that `deploy` gives for its system. There is one system at a
    /// time, so that none can change another's verdicts, and one that breaks does not stop the rest.
    pub async fn run_groups(
        &self,
        groups: &[Group<'_>],
        deploy: impl AsyncFn(Option<&SystemSpec>) -> Result<Option<Runner>, Error>,
    ) {
        let recorder = &self.session.recorder;
        for (index, group) in groups.iter().enumerate().take_while(|_| !recorder.is_over()) {
            let ran = match deploy(group.system).await {
                Ok(Some(runner)) => self.run_group(runner, group, &groups[index + 1..]).await,
                stopped => stopped.map(drop),
            };
            if let Err(error) = ran {
                recorder.problem(error.into());
            }
        }
    }

    /// Brings a system up and proves it ready. Gives `None` if the run is interrupted first.
    pub async fn deploy(
        &self,
        spec: Option<&SystemSpec>,
        access: Access,
    ) -> Result<Option<Runner>, Error> {
        let (cluster, Session { options, progress, recorder, .. }) = (self.cluster, self.session);
        let mut system = None;
        if options.without_system && spec.is_none() {
            if !cluster.info().traits().is_ours {
                return Err(crate::system::control::refusal("the suite names no system").into());
            }
            progress.say("the suite names no system, so there is nothing to leave out");
        }
        if let Some(spec) = spec {
            let deploying =
                cluster.deploy(spec, access.observe_only, options.without_system, progress);
            let deployed = match recorder.interrupt.run_until_cancelled(deploying).await {
                None => return Ok(None),
                Some(Ok(deployed)) => deployed,
                Some(Err(failure)) => return Err(self.explain(spec, failure).await),
            };
            let named = |part: &String| Simulated { system: spec.name.clone(), part: part.clone() };
            recorder.edit(|report| report.add_simulated(deployed.simulated().iter().map(named)));
            system = Some(Arc::new(deployed));
        }
        cluster.api().forget_resources().await;
        let (run, tools) = (recorder.run_id(), self.tools.clone());
        let version = minor_version(&self.server_version).unwrap_or(UNKNOWN_VERSION);
        let mut environment =
            Environment::new(cluster, version, system, access.write_guard, options, &run, tools);
        environment.baseline = self.baseline.clone();
        Ok(Some(Runner {
            cluster: cluster.clone(),
            environment: Arc::new(environment),
            recorder: recorder.clone(),
        }))
    }

    /// Keeps the log of a failed deployment as evidence, and returns its error.
    async fn explain(
        &self,
        spec: &SystemSpec,
        DeployFailure { error, log }: DeployFailure,
    ) -> Error {
        if !log.is_empty() {
            self.session.recorder.edit(|report| report.deploy_logs.push((spec.name.clone(), log)));
        }
        let line = match self.cluster.info().capabilities.contains(&Capability::Kubelet) {
            true => None,
            false => simulation::blame_deployment(self.cluster.api(), &error.to_string()).await,
        };
        match (error, line) {
            (Error::Setup(text), Some(line)) => Error::Setup(format!("{text}\n{line}")),
            (Error::Unanswered(text), Some(line)) => Error::Unanswered(format!("{text}\n{line}")),
            (error, _) => error,
        }
    }

    /// Releases the runner's system.
    pub async fn release(&self, runner: Runner) {
        let system = runner.environment.system.clone();
        drop(runner);
        if let Some(system) = system.and_then(Arc::into_inner) {
            self.session.note_cleanup(system.release().await);
        }
    }

    async fn run_group(
        &self,
        runner: Runner,
        group: &Group<'_>,
        later: &[Group<'_>],
    ) -> Result<(), Error> {
        let Session { options, progress, .. } = self.session;
        let suites = async {
            if let Some(system) = runner.system().filter(|_| !options.without_system) {
                check_process_names(system, group)?;
            }
            for (index, (planned, rows)) in group.suites.iter().enumerate() {
                tokio::select! {
                    () = late_kinds::wait(&runner.environment, planned, rows, progress) => {}
                    _ = runner.stopped() => {}
                }
                let rest = group.suites[index + 1..].iter().flat_map(|(_, rows)| rows);
                let later = rest.map(Arc::as_ref).chain(later.iter().flat_map(Group::rows));
                runner.suite_before(planned, rows, later.collect()).await;
            }
            // A failure that is kept stays as it is. The next run then replaces the system.
            if options.cluster.keep && !runner.recorder.is_keeping() {
                Box::pin(runner.restore()).await;
            }
            Ok(())
        };
        let ran = tokio::select! {
            biased;
            never = death::watch(&runner) => match never {},
            ran = suites => ran,
        };
        runner.check_system_lives().await;
        self.release(runner).await;
        ran
    }
}

/// Refuses a process that the system lacks. It would log nothing, and so satisfy `never`.
fn check_process_names(system: &SystemHandle, group: &Group) -> Result<(), Error> {
    let known = system.processes();
    let idle = |name: Option<&String>| {
        let is_meant = |part: &&String| name.is_none_or(|name| part.contains(&format!("/{name}:")));
        let part = system.simulated().iter().find(is_meant)?;
        Some(format!("\nonly simulated: {part}\n{}", simulation::USE_KIND))
    };
    // A row that upgrades the system may name what only the later one has.
    let rows = group.rows().filter(|row| row.settings.upgrades.is_none());
    for (at, process) in rows.flat_map(|row| &row.settings.system_uses) {
        match process {
            _ if known.is_empty() => {
                let hint = idle(None).unwrap_or_default();
                let message = format_args!("the system has no process or workload{hint}");
                return Err(at.error(message).into());
            }
            Some(name) if !known.contains(name) => {
                let hint = idle(Some(name))
                    .unwrap_or_else(|| suggest(name, known.iter().map(String::as_str)));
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
