//! What the death of the system means for its cases, and for the run.

use std::convert::Infallible;
use std::fmt::Display;

use super::fault::{Blame, Fault};
use super::schedule::Runner;
use super::stage::Stage;
use crate::api::Request;
use crate::report::{Problem, ProblemKind};

/// Passes if every process of the system is alive now. A case must ask before it may pass.
pub(super) async fn system_lives(stage: &Stage) -> Result<(), Fault> {
    find(stage).await?.map_or(Ok(()), |death| Err(announce(stage, death)))
}

/// Ends the running cases when the system dies or the cluster breaks.
pub(super) async fn watch(runner: &Runner) -> Infallible {
    let died = async {
        let Some(system) = &runner.stage.system else { return std::future::pending().await };
        blame(&runner.stage, system.died().await).await
    };
    let fault = tokio::select! {
        biased;
        cause = runner.cluster.broken() => Fault::inconclusive(cause),
        fault = died => fault,
    };
    runner.ledger.problem(Problem::new(ProblemKind::Setup, &fault.message));
    announce(&runner.stage, fault);
    std::future::pending().await
}

/// Spoils the run if the system has died by the time that it is released.
pub(super) async fn look_last(runner: &Runner) {
    // A cluster that is out of reach has spoilt the run already, and would keep us waiting.
    if runner.stage.death.borrow().as_ref().is_some_and(|fault| fault.blame == Blame::Nobody) {
        return;
    }
    if let Some(Ok(Some(fault)) | Err(fault)) =
        runner.ledger.interrupt.run_until_cancelled(find(&runner.stage)).await
    {
        runner.ledger.problem(Problem::new(ProblemKind::Setup, fault.message));
    }
}

/// The death, if there has been one. An error means that this cannot be told.
async fn find(stage: &Stage) -> Result<Option<Fault>, Fault> {
    let Some(system) = &stage.system else { return Ok(None) };
    match system.death().await.map_err(Fault::inconclusive)? {
        Some(cause) => Ok(Some(blame(stage, cause).await)),
        None => Ok(None),
    }
}

/// A system whose cluster has gone is not to blame.
async fn blame(stage: &Stage, cause: impl Display) -> Fault {
    let cause = cause.to_string();
    match stage.api.send(&Request::get("/readyz")).await {
        Ok(_) => Fault::failed(cause),
        Err(_) => Fault::inconclusive(cause),
    }
}

/// Stops every case, and gives their fault. The system's log is shown once, with the run's problem.
fn announce(stage: &Stage, fault: Fault) -> Fault {
    let message = fault.message.lines().next().unwrap_or_default().to_owned();
    let brief = Fault { message, ..fault };
    stage.death.send_replace(Some(brief.clone()));
    brief
}
