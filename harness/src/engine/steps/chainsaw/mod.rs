//! Runs a Chainsaw test: its steps in order, each with its `try`, `catch` and `finally`.

mod check;
mod cleanup;
mod command;
mod delete;
mod evaluate;
mod kubectl;
mod namespace;
mod pace;
mod remarks;
mod write;

use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

pub(crate) use cleanup::Cleanups;
use pace::Pace;

use super::{foreign, span};
use crate::api::ObjectRef;
use crate::engine::context::{Context, Frame};
use crate::engine::fault::{Fault, Origin};
use crate::engine::transcript::Transcript;
use crate::expr::chainsaw::Bindings;
use crate::format::chainsaw::{Action, Document, Operation, Scenario, Source, Step, Test};
use crate::support::sync::locked;
use crate::support::timeouts::scaled;

/// Runs the steps of a scenario. What they leave is removed later, by [`Cleanups::run`].
pub(crate) async fn run(
    context: &Arc<Context>,
    scenario: &Scenario,
    frame: &mut Frame,
) -> Result<(), Fault> {
    let (test, mut bindings) = (&scenario.test, Bindings::default());
    bindings.set("values", test.values.clone());
    bindings.set("test", scenario.info.clone());
    // Functions take these two as a sign of the cluster to ask, and there is only one.
    bindings.set("client", Value::Null);
    bindings.set("config", Value::Null);
    evaluate::bind(context, &scenario.bindings, &mut bindings).await?;
    let namespace = namespace::enter(context, test, &bindings).await?;
    bindings.set("namespace", json!(namespace));
    super::run_all(context, &scenario.own_setup, frame).await?;
    evaluate::bind(context, &test.bindings, &mut bindings).await?;
    check::watch_from_start(context, &scenario.needs, &namespace).await?;

    let (pace, mut first_fault) = (Arc::new(Pace::start()), None);
    for (step, id) in test.steps.iter().zip(1..) {
        let mut bindings = bindings.with("step", json!({"id": id}));
        if let Err(fault) = evaluate::bind(context, &step.bindings, &mut bindings).await {
            return Err(first_fault.unwrap_or(fault));
        }
        let running = Arc::new(Running {
            test: test.clone(),
            step: step.clone(),
            namespace: namespace.clone(),
            pace: pace.clone(),
            bindings: Mutex::new(bindings),
            created: Mutex::default(),
        });
        context.cleanups.add_step(&running);
        if !running.step(context, &mut first_fault).await {
            break;
        }
    }
    context.checked.fetch_or(!test.steps.is_empty(), Ordering::Relaxed);
    first_fault.map_or(Ok(()), Err)
}

/// A step that has begun. It is kept until its cleanup.
struct Running {
    test: Arc<Test>,
    step: Arc<Step>,
    namespace: String,
    pace: Arc<Pace>,
    /// The outputs of its operations are added here.
    bindings: Mutex<Bindings>,
    /// The objects that its cleanup deletes, in the order of their creation.
    created: Mutex<Vec<ObjectRef>>,
}

/// An operation at work on one of its objects, or on its command.
struct Acting<'a> {
    context: &'a Context,
    running: &'a Running,
    operation: &'a Operation,
    bindings: Bindings,
    /// Set where the output of commands is kept as evidence.
    transcript: Option<&'a Transcript>,
}

impl Running {
    /// Runs the step, and keeps the test's `first_fault`. Tells whether the test goes on.
    async fn step(&self, context: &Context, first_fault: &mut Option<Fault>) -> bool {
        let mut goes_on = true;
        for (operation, id) in self.step.tries.iter().zip(1..) {
            if let Err(fault) = self.operation(context, operation, id, None).await {
                first_fault.get_or_insert(fault);
                goes_on = operation.continues_on_error;
                if !goes_on {
                    break;
                }
            }
        }
        let catch = if first_fault.is_some() { &*self.step.catch } else { &[] };
        for operations in [catch, &self.step.finally] {
            for fault in self.each(context, operations).await {
                first_fault.get_or_insert(fault);
            }
        }
        goes_on
    }

    /// Runs each of `operations`, whether or not the one before has passed, and keeps their output.
    async fn each(&self, context: &Context, operations: &[Operation]) -> Vec<Fault> {
        let (transcript, mut faults) = (&context.cleanups.transcript, Vec::new());
        for (operation, id) in operations.iter().zip(1..) {
            transcript.begin(&self.origin(operation));
            let result = self.operation(context, operation, id, Some(transcript)).await;
            transcript.end(result.as_ref().map(|()| &Value::Null));
            faults.extend(result.err());
        }
        faults
    }

    fn origin(&self, operation: &Operation) -> Origin {
        Origin {
            at: operation.at.clone(),
            verb: operation.verb,
            names: vec![self.step.name.clone()],
        }
    }

    async fn operation(
        &self,
        context: &Context,
        operation: &Operation,
        id: usize,
        transcript: Option<&Transcript>,
    ) -> Result<(), Fault> {
        let origin = self.origin(operation);
        tracing::debug!(at = %origin.at, verb = origin.verb, "step");
        let moment = context.timeline.begin(&origin);
        let acting = |resource_id: usize| {
            let info = json!({"id": id, "resourceId": resource_id});
            let bindings = locked(&self.bindings).with("operation", info);
            Acting { context, running: self, operation, bindings, transcript }
        };
        let result = async {
            let Some(source) = operation.action.source() else { return acting(1).act(None).await };
            let mut first_fault = None;
            for (document, number) in acting(1).documents(source).await?.into_iter().zip(1..) {
                let origin = Origin { at: document.at.clone(), ..origin.clone() };
                if let Err(fault) = acting(number).act(Some(document)).await {
                    first_fault.get_or_insert(fault.at_origin(&origin));
                    // Chainsaw goes through the other objects too, which can only take time.
                    if !operation.continues_on_error && transcript.is_none() {
                        break;
                    }
                }
            }
            first_fault.map_or(Ok(()), Err)
        };
        let result = result.await;
        context.timeline.end(moment, result.as_ref().err().map(|it| it.message.as_str()));
        result.map_err(|fault| foreign::fault_at(fault, &origin))
    }
}

impl Acting<'_> {
    async fn documents(&self, source: &Source) -> Result<Vec<Document>, Fault> {
        match source {
            Source::Inline(document) => Ok(vec![document.clone()]),
            Source::File(file) => {
                let (pattern, dir) = (self.text(file).await?, &self.running.test.dir);
                Ok(Document::load(&pattern, dir, &self.operation.at, &mut Vec::new())?)
            }
        }
    }

    async fn act(mut self, document: Option<Document>) -> Result<(), Fault> {
        evaluate::bind(self.context, &self.operation.bindings, &mut self.bindings).await?;
        let document = document
            .unwrap_or_else(|| Document { at: self.operation.at.clone(), value: Value::Null });
        match &self.operation.action {
            Action::Write(_, write) => self.write(write, document).await,
            Action::Delete(_, expect) => self.delete(expect, document).await,
            Action::Assert(_) => self.check(check::Goal::Match, document).await,
            Action::Error(_) => self.check(check::Goal::NoMatch, document).await,
            Action::Run(run) => self.run(run).await,
            Action::Kubectl(kubectl) => self.kubectl(kubectl).await,
            Action::Sleep(duration) => {
                self.running.pace.catch_up().await;
                sleep(*duration).await;
                Ok(())
            }
        }
    }

    fn timeout(&self) -> Duration {
        scaled(self.operation.timeout)
    }

    fn deadline(&self) -> Instant {
        Instant::now() + self.timeout()
    }

    /// Says of a fault that it has lasted until the operation's timeout.
    fn timed_out(&self, fault: Fault) -> Fault {
        Fault { message: format!("after {}: {}", span(self.timeout()), fault.message), ..fault }
    }
}
