//! Runs the steps of a KUTTL test. Each deletes, runs commands, applies, and then waits until all
//! that it asserts holds at once.

mod command;
mod look;
mod write;

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use futures::FutureExt;
use tokio::time::{Instant, sleep_until};

use super::{foreign, span};
use crate::engine::context::{Context, Frame};
use crate::engine::fault::{Fault, Origin};
use crate::expr::Scope;
use crate::format::kuttl::{Assertion, NumberedStep, Test};
use crate::format::pattern::Pattern;
use crate::history::View;
use crate::support::backoff::Backoff;
use crate::support::error::Position;
use crate::support::timeouts::scaled;

/// KUTTL looks this often. We look at least as often, and whenever a watch shows a change.
const INTERVAL: Duration = Duration::from_secs(1);

/// Runs the steps of a test in order.
pub(crate) async fn run(
    context: &Arc<Context>,
    test: &Test,
    frame: &mut Frame,
) -> Result<(), Fault> {
    super::run_all(context, &test.own_setup, frame).await?;
    let namespace = if context.row.is_setup { "default" } else { &context.namespace };
    let scope = Scope::default().with("namespace", &namespace.into());
    for step in &*test.steps_in(namespace)? {
        Running { context, test, step, namespace, scope: &scope }.run().await?;
        context.checked.store(true, Ordering::Relaxed);
    }
    Ok(())
}

struct Running<'a> {
    context: &'a Context,
    test: &'a Test,
    step: &'a NumberedStep,
    namespace: &'a str,
    scope: &'a Scope,
}

impl Running<'_> {
    async fn run(&self) -> Result<(), Fault> {
        let (step, assertion) = (self.step, &self.step.assertion);
        if let Some(first) = step.deletes.first() {
            self.part("delete", &first.at, self.delete()).await?;
        }
        for command in &step.commands {
            self.part("command", &command.at, self.command(command)).await?;
        }
        for object in &step.applies {
            self.part("apply", &object.at, self.apply(&object.placed(self.scope))).await?;
        }
        if assertion.is_empty() {
            return Ok(());
        }
        let at = assertion.patterns().next().map_or(&assertion.at, |first| &first.at);
        let Err(mut fault) = self.part("assert", at, self.settle(assertion)).await else {
            return Ok(());
        };
        for collector in &assertion.collectors {
            fault.message += &self.collect(collector).await;
        }
        Err(fault)
    }

    fn origin(&self, verb: &'static str, at: &Position) -> Origin {
        Origin { at: at.clone(), verb, names: vec![self.step.name.clone()] }
    }

    async fn part(
        &self,
        verb: &'static str,
        at: &Position,
        work: impl Future<Output = Result<(), Fault>>,
    ) -> Result<(), Fault> {
        let origin = self.origin(verb, at);
        tracing::debug!(%at, verb, "step");
        let moment = self.context.timeline.begin(&origin);
        let result = work.await;
        self.context.timeline.end(moment, result.as_ref().err().map(|it| it.message.as_str()));
        result.map_err(|fault| foreign::fault_at(fault, &origin))
    }

    async fn settle(&self, assertion: &Assertion) -> Result<(), Fault> {
        let deadline = Instant::now() + scaled(assertion.timeout);
        let mut backoff = Backoff::up_to(INTERVAL);
        loop {
            let mut views = Vec::new();
            let Err(mut fault) = self.look(assertion, deadline, &mut views).await else {
                return Ok(());
            };
            if Instant::now() >= deadline {
                fault.message =
                    format!("after {}: {}", span(scaled(assertion.timeout)), fault.message);
                return Err(fault);
            }
            // What a command finds, or whether a kind has come, cannot be watched.
            let unwatched =
                !assertion.commands.is_empty() || views.len() < assertion.patterns().count();
            tokio::select! {
                () = backoff.pause(), if unwatched => {}
                () = change(&mut views), if !unwatched => {}
                () = sleep_until(deadline.min(Instant::now() + INTERVAL)) => {}
            }
        }
    }

    /// Lists what a pattern selects now. Returns `None` if its kind has been removed.
    async fn view(&self, pattern: &Pattern) -> Result<Option<View>, Fault> {
        let pattern = pattern.placed(self.scope);
        let record = self.context.record(&pattern, Instant::now()).await?;
        match View::now(&record, &pattern.selector).await {
            Err(error) if error.code() == Some(404) => Ok(None),
            view => Ok(Some(view?)),
        }
    }
}

/// Returns when one of the views is out of date.
async fn change(views: &mut [View]) {
    let changes = views.iter_mut().map(|view| {
        async {
            while view.advance().is_none() {
                view.arrival().await;
            }
        }
        .boxed()
    });
    futures::future::select_all(changes.chain([std::future::pending().boxed()])).await;
}
