//! The start and the end of one run of a step, which are the same for many verbs.

use serde_json::Value;
use tokio::sync::SemaphorePermit;

use super::Traffic;
use crate::engine::context::{Context, Floor, Frame};
use crate::engine::fault::{Fault, Origin};

/// One run of a step. A verb gets its [`Frame`] only by choosing one of the ways to start.
pub(super) struct StepRun<'a> {
    context: &'a Context,
    origin: &'a Origin,
    frame: Frame,
    /// The step's entry in the timeline, once it has started.
    entry: Option<usize>,
    permit: Option<SemaphorePermit<'a>>,
}

impl<'a> StepRun<'a> {
    pub fn new(context: &'a Context, origin: &'a Origin, frame: Frame) -> Self {
        Self { context, origin, frame, entry: None, permit: None }
    }

    /// Starts a step whose effects cannot be placed among the revisions in the history. Unless it
    /// sets a floor of its own, as a write does, the next check starts from a consistent list.
    pub fn start(&mut self) -> &mut Frame {
        self.frame.floor = None;
        self.start_at_floor()
    }

    /// Like [`Self::start`], once fewer steps than the limit are running commands or reading from
    /// the system. The time spent waiting for that does not count towards the step's timeout.
    pub async fn start_in_turn(&mut self) -> &mut Frame {
        self.permit = self.context.environment.commands.acquire().await.ok();
        self.start()
    }

    /// Starts a check on objects, which goes on from the revision where the last step ended.
    pub fn start_at_floor(&mut self) -> &mut Frame {
        self.frame.timeout += self.context.traffic.get().map(Traffic::grace).unwrap_or_default();
        self.start_group()
    }

    /// Starts a step that only runs other steps, and so passes the floor and the timeout on to them.
    pub fn start_group(&mut self) -> &mut Frame {
        tracing::debug!(at = %self.origin.at, verb = self.origin.verb, "step");
        if let Some(transcript) = &self.frame.transcript {
            transcript.begin(self.origin);
        }
        self.entry = Some(self.context.timeline.begin(self.origin));
        &mut self.frame
    }

    /// Records how the step has ended, and returns the floor for the next one.
    pub fn finish(self, result: Result<&Value, &Fault>) -> Option<Floor> {
        if let Some(transcript) = &self.frame.transcript {
            // A command has added its output already.
            transcript
                .end(result.map(|it| if self.origin.verb == "run" { &Value::Null } else { it }));
        }
        let fault = result.err();
        if let Some(entry) = self.entry {
            self.context.timeline.end(entry, fault.map(|fault| fault.message.as_str()));
        }
        drop(self.permit);
        self.frame.floor
    }
}
