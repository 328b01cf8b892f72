//! `run`, and what it shares with the other commands that run a plan.

use std::collections::HashMap;

use futures::FutureExt;
use futures::future::{BoxFuture, LocalBoxFuture};

use super::certify::Certification;
use super::explore::Prepared;
use super::rerun::{Launcher, Rerun};
use crate::engine::{Access, Connected, Reporting, RunOptions, Session};
use crate::plan::Plan;
use crate::report::{CaseReport, Report};
use crate::support::error::Error;
use crate::support::progress::Progress;

/// A plan, and the command that is to run it. [`From`] makes that of a plain `run`.
#[derive(Debug)]
pub struct Invocation {
    pub(super) plan: Plan,
    pub(super) command: Command,
}

#[derive(Debug)]
pub(super) enum Command {
    Run,
    CargoTest,
    Certify(Box<Certification>),
    Explore(Box<Prepared>),
}

impl From<Plan> for Invocation {
    fn from(plan: Plan) -> Self {
        Self { plan, command: Command::Run }
    }
}

impl Invocation {
    /// Runs the plan. `observer` gets each verdict as it is reached. When `interrupt` returns, the
    /// run cleans up and ends. There is a report however it ends.
    pub async fn run(
        &self,
        options: &RunOptions,
        progress: &Progress,
        observer: impl Fn(&CaseReport) + Send + Sync + 'static,
        interrupt: impl Future<Output = ()> + Send + 'static,
    ) -> Report {
        self.run_boxed(options, progress, Box::new(observer), interrupt.boxed()).await
    }

    /// This is not generic and its future is boxed, so that callers do not compile the engine again.
    fn run_boxed<'a>(
        &'a self,
        options: &'a RunOptions,
        progress: &'a Progress,
        observer: Box<dyn Fn(&CaseReport) + Send + Sync>,
        interrupt: BoxFuture<'static, ()>,
    ) -> LocalBoxFuture<'a, Report> {
        let launcher = match &self.command {
            Command::Run | Command::Explore(_) => Launcher::Run,
            Command::CargoTest => Launcher::CargoTest,
            Command::Certify(certification) => Launcher::Certify(certification.allowed()),
        };
        let rerun =
            Rerun { launcher, selection: self.plan.selection.clone(), options: options.clone() };
        let reporting = Reporting {
            observer,
            rerun: Box::new({
                let rerun = rerun.clone();
                move |row| rerun.of_row(row)
            }),
            lists_files: matches!(self.command, Command::Certify(_)),
        };
        Box::pin(async move {
            let session = Session::new(&self.plan, options, progress, reporting, interrupt);
            match &self.command {
                Command::Run | Command::CargoTest => {
                    session.finish(on_cluster(&session, run)).await
                }
                Command::Certify(certification) => certification.run(&session).await,
                Command::Explore(search) => {
                    let explore =
                        async |connected: &Connected<'_>| search.run(connected, &rerun).await;
                    session.finish(on_cluster(&session, explore)).await
                }
            }
        })
    }
}

/// Refuses a plan that lacks a system which it needs, fetches its tools, and does `work` on its cluster.
async fn on_cluster(
    session: &Session<'_>,
    work: impl AsyncFnOnce(&Connected<'_>) -> Result<(), Error>,
) -> Result<(), Error> {
    let mut without_system = session.plan.cases().filter(|row| row.suite.system.is_none());
    if let Some(at) = without_system.find_map(|row| row.settings.first_use_of_system()) {
        return Err(at
            .error("this needs a system; name one in suite.yaml or with --system")
            .into());
    }
    let Some(()) = session.fetch_tools().await? else { return Ok(()) };
    let Some(cluster) = session.acquire().await? else { return Ok(()) };
    session.on(cluster, work).await
}

async fn run(connected: &Connected<'_>) -> Result<(), Error> {
    let groups = connected.groups(&HashMap::new());
    connected
        .run_groups(&groups, async |spec| connected.deploy(spec, Access::default()).await)
        .await;
    Ok(())
}
