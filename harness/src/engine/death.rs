//! What the death of the system means for its cases, and for the run.

use std::convert::Infallible;
use std::fmt::Display;

use super::environment::Environment;
use super::fault::{Blame, Fault};
use super::runner::Runner;
use crate::api::Request;
use crate::report::{Problem, ProblemKind};

/// Passes if every process of the system is alive now. A case must ask before it may pass.
pub(super) async fn system_lives(environment: &Environment) -> Result<(), Fault> {
    match find(environment).await? {
        // Later cases get the first system back.
        Some(death) if environment.is_upgraded() => Err(death),
        Some(death) => Err(announce(environment, death)),
        None => Ok(()),
    }
}

/// Ends the running cases when the system dies or the cluster breaks.
pub(super) async fn watch(runner: &Runner) -> Infallible {
    let died = async {
        let Some(system) = &runner.environment.system else { return std::future::pending().await };
        blame(&runner.environment, system.died().await).await
    };
    let fault = tokio::select! {
        biased;
        cause = runner.cluster.broken() => Fault::inconclusive(cause),
        fault = died => fault,
    };
    runner.recorder.problem(Problem::new(ProblemKind::Setup, &fault.message));
    announce(&runner.environment, fault);
    std::future::pending().await
}

/// Spoils the run if the system has died by the time that it is released.
pub(super) async fn look_last(runner: &Runner) {
    if runner.environment.is_upgraded() {
        return;
    }
    // A cluster that is out of reach has spoilt the run already, and would keep us waiting.
    if runner.environment.death.borrow().as_ref().is_some_and(|fault| fault.blame == Blame::Nobody)
    {
        return;
    }
    if let Some(Ok(Some(fault)) | Err(fault)) =
        runner.recorder.interrupt.run_until_cancelled(find(&runner.environment)).await
    {
        runner.recorder.problem(Problem::new(ProblemKind::Setup, fault.message));
    }
}

/// Returns the fault of a system that has died, or an error if the supervisor cannot tell.
async fn find(environment: &Environment) -> Result<Option<Fault>, Fault> {
    let Some(system) = &environment.system else { return Ok(None) };
    match system.death().await.map_err(Fault::inconclusive)? {
        Some(cause) => Ok(Some(blame(environment, cause).await)),
        None => Ok(None),
    }
}

/// Makes a death the system's failure, unless the cluster has gone too.
pub(super) async fn blame(environment: &Environment, cause: impl Display) -> Fault {
    let cause = cause.to_string();
    match environment.api.send(&Request::get("/readyz")).await {
        Ok(_) => Fault::failed(cause),
        Err(_) => Fault::inconclusive(cause),
    }
}

/// Stops every case, and gives their fault. The system's log is shown once, with the run's problem.
fn announce(environment: &Environment, fault: Fault) -> Fault {
    let message = fault.message.lines().next().unwrap_or_default().to_owned();
    let brief = Fault { message, ..fault };
    environment.death.send_replace(Some(brief.clone()));
    brief
}
