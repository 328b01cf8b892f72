//! Brings the cluster back to the state in which a trial has found it.

use super::super::observer::resource_of;
use super::{Deployed, TrialRunner, restart, system_of};
use crate::engine::CreatedObjects;
use crate::format::row::Row;
use crate::proxy::{Call, Exchange, Session};
use crate::support::error::{Doing, Error};

impl TrialRunner<'_> {
    /// Takes away what the case made, and then what the system made meanwhile. Names an object that
    /// went only after a restart of the system, if there is one.
    pub(super) async fn clean_up(
        &mut self,
        case: &Row,
        created_objects: &CreatedObjects,
        session: &Session,
        start: usize,
        crashed: bool,
    ) -> Result<Option<String>, Error> {
        let made = || session.read(|record| created(&record.traffic[start..]));
        let mut leftovers = Vec::new();
        if crashed {
            // Finalizers need a living system.
            leftovers = made();
            if let Some(Deployed { runner, .. }) = &self.deployed {
                // An object of the case may make it crash at every start.
                created_objects.begin_deleting(&runner.environment.api).await;
            }
            self.close().await;
            self.set_up().await?;
        }
        let Some(Deployed { runner, .. }) = &self.deployed else { return Ok(None) };
        created_objects.needs_sweep();
        let again = created_objects.copy();
        let held = runner.try_clear(case, created_objects).await.into_iter().next();
        if held.is_some() {
            // The disturbance may have left the system with a wrong idea of what is in use.
            restart(system_of(runner)?, session, self.watched.as_ref()).await?;
            runner.clear(case, &again).await;
        }
        if !crashed {
            session.sync().await?;
            leftovers = made();
        }
        let (api, rest) = (&runner.environment.api, CreatedObjects::new(String::new()));
        for call in leftovers
            .iter()
            .filter(|call| call.namespace != created_objects.namespace || call.namespace.is_empty())
        {
            let Some(resource) = resource_of(runner, call).await? else { continue };
            let object = api.get(&resource, Some(&call.namespace), &call.name).await;
            object
                .doing("find what the system made")?
                .inspect(|object| rest.add(&resource, object));
        }
        runner.clear(case, &rest).await;
        match runner.recorder.has_problems() {
            true => Err(Error::Setup("later plans would not start from the same state".into())),
            false => Ok(held),
        }
    }
}

/// The requests that stored a new object.
fn created(traffic: &[Exchange]) -> Vec<Call> {
    let stored = traffic.iter().filter(|exchange| exchange.stored);
    let calls = stored.map(|exchange| exchange.message.call.clone());
    calls
        .filter(|call| {
            call.subresource.is_empty() && !call.name.is_empty() && !call.is_housekeeping()
        })
        .collect()
}
