//! Gives later rows the first system back, after a row has upgraded it.

use std::sync::{Arc, Mutex};

use super::cleanup::CreatedObjects;
use super::fault::Fault;
use super::row;
use super::runner::Runner;
use crate::format::row::Row;
use crate::report::{Problem, ProblemKind};
use crate::support::sync::locked;

/// What must be done again for the running suite when its system has been deployed anew.
#[derive(Default)]
pub(super) struct RunningSuite {
    /// Its `setup` and the objects of that, from when it starts until it is undone.
    pub setup: Mutex<Option<(Arc<Row>, Arc<CreatedObjects>)>>,
    pub rows: Mutex<Vec<Arc<Row>>>,
    /// This is held while the system is restored.
    restoring: tokio::sync::Mutex<()>,
}

impl Runner {
    /// Deploys the first system anew, if it has been upgraded. If that fails, the run is over.
    pub(super) async fn restore(&self) {
        let environment = &self.environment;
        let _alone = environment.running_suite.restoring.lock().await;
        if !environment.is_upgraded() || self.is_over() {
            return;
        }
        if let Some(Err(cause)) = self.recorder.interrupt.run_until_cancelled(self.redeploy()).await
        {
            let message = format!("cannot restore the system after its upgrade: {}", cause.message);
            environment.death.send_replace(Some(Fault::inconclusive(&message)));
            self.recorder.problem(Problem::new(ProblemKind::Setup, message));
        }
    }

    async fn redeploy(&self) -> Result<(), Fault> {
        let (environment, suite) = (&self.environment, &self.environment.running_suite);
        let Some(system) = self.system() else { return Ok(()) };
        let setup = locked(&suite.setup).clone();
        if let Some((setup, created_objects)) = &setup {
            self.clear(setup, created_objects).await;
        }
        system.restore().await?;
        environment.forget_kinds().await;
        if let Some((setup, _)) = setup {
            let created_objects = self.created_objects(&setup);
            *locked(&suite.setup) = Some((setup.clone(), created_objects.clone()));
            let outcome =
                row::run(environment, &setup, &created_objects, self.stopped(), async {}).await;
            outcome.fault.map_or(Ok(()), Err)?;
        }
        let rows = locked(&suite.rows).clone();
        environment.baseline.take(environment, &rows).await;
        Ok(())
    }
}
