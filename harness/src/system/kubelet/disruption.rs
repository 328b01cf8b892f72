//! Whether a step has taken a replica out of service.

use std::future::pending;

use tokio::sync::watch;

use crate::format::system::{Disruption, StopSignal};
use crate::proxy::{Link, Sender};
use crate::support::error::{Doing, Error};
use crate::support::exec::Tree;

/// The disruption of one replica, if it has one. Meanwhile none of its programs is started.
#[derive(Clone, Default)]
pub(crate) struct Switch {
    state: watch::Sender<Option<Disruption>>,
    is_cut: watch::Sender<bool>,
}

/// Ends a disruption when it is dropped.
pub(crate) struct Disrupted {
    switch: Switch,
    frozen: Vec<Tree>,
}

impl Switch {
    pub fn get(&self) -> Option<Disruption> {
        *self.state.borrow()
    }

    pub fn link(&self, process: &str, replica: &str) -> Link {
        let sender = Sender { process: process.to_owned(), replica: replica.to_owned() };
        Link { sender, is_cut: self.is_cut.subscribe() }
    }

    /// Begins a disruption of the replica whose programs are `running`. It is up to whoever runs
    /// those to stop them.
    pub async fn set(&self, how: Disruption, running: Vec<Tree>) -> Result<Disrupted, Error> {
        let frozen = if how == Disruption::Freeze { running } else { Vec::new() };
        if !frozen.is_empty() && !cfg!(target_os = "linux") {
            return Err(Error::Setup(
                "`freeze` of a host process needs Linux; use `disconnect`, or `--provider kind`"
                    .into(),
            ));
        }
        let disrupted = Disrupted { switch: self.clone(), frozen: frozen.clone() };
        self.state.send_replace(Some(how));
        self.is_cut.send_replace(how == Disruption::Disconnect);
        // The result goes with the task, so that the thaw comes last even if this is cancelled.
        let freezing = tokio::task::spawn_blocking(move || {
            frozen.into_iter().for_each(Tree::freeze);
            disrupted
        });
        freezing.await.doing("suspend a program")
    }

    pub async fn until_clear(&self) {
        self.until(|state| state.is_none().then_some(())).await
    }

    pub async fn until_frozen(&self, is_frozen: bool) {
        self.until(|state| ((state == Some(Disruption::Freeze)) == is_frozen).then_some(())).await
    }

    pub async fn until_stopped(&self) -> StopSignal {
        let signal = |state| match state {
            Some(Disruption::Stop(signal)) => Some(signal),
            _ => None,
        };
        self.until(signal).await
    }

    async fn until<T>(&self, find: impl Fn(Option<Disruption>) -> Option<T>) -> T {
        let mut states = self.state.subscribe();
        let found = states.wait_for(|state| find(*state).is_some()).await.ok().map(|state| *state);
        match found.and_then(find) {
            Some(found) => found,
            None => pending().await,
        }
    }
}

impl Drop for Disrupted {
    fn drop(&mut self) {
        self.frozen.drain(..).for_each(Tree::thaw);
        self.switch.is_cut.send_replace(false);
        self.switch.state.send_replace(None);
    }
}
