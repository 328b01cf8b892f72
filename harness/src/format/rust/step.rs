//! Carries the steps that a Rust test asks for to the engine, and their results back.

use std::any::TypeId;
use std::future::pending;
use std::marker::PhantomData;
use std::panic::Location;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};

use crate::expr::template::literal;
use crate::support::error::Position;
use crate::support::sync::locked;

/// A step for the engine to run.
pub(crate) struct Call {
    pub at: Position,
    /// The step in the form that it would have in a case file.
    pub step: serde_json::Result<Value>,
    /// Gives the test the result of a step that has passed.
    pub reply: Box<dyn FnOnce(Value) -> serde_json::Result<()> + Send>,
}

/// Sends a test's steps to the engine. It holds nothing of the run, so a task that outlives the
/// test delays no cleanup.
#[derive(Debug, Clone)]
pub(crate) struct Caller {
    calls: mpsc::UnboundedSender<Call>,
    unfinished: Arc<Mutex<Vec<Position>>>,
}

impl Caller {
    pub fn new() -> (Self, mpsc::UnboundedReceiver<Call>) {
        let (calls, received) = mpsc::unbounded_channel();
        (Self { calls, unfinished: Arc::default() }, received)
    }

    /// Returns the place of a step that was made and not awaited to its end, if there is one.
    pub fn unfinished(&self) -> Option<Position> {
        locked(&self.unfinished).first().cloned()
    }

    /// Makes a step from a verb and its argument, in which nothing is taken for a template.
    #[track_caller]
    pub(super) fn verb<T>(&self, verb: &str, argument: impl Serialize) -> Step<T> {
        self.step(serde_json::to_value(argument).map(|argument| json!({verb: literal(argument)})))
    }

    #[track_caller]
    pub(super) fn step<T>(&self, step: serde_json::Result<Value>) -> Step<T> {
        let at = Position::of(Location::caller());
        locked(&self.unfinished).push(at.clone());
        Step { caller: self.clone(), at, step, gives: PhantomData }
    }
}

/// One step of a [`Case`](super::Case). Awaiting it runs it, and gives its result.
///
/// A step that does not pass never returns: the test ends there, with the same report as a step in
/// a case file. A test that leaves a step unawaited is no pass.
#[derive(Debug)]
#[must_use = "a step runs only when it is awaited"]
pub struct Step<T> {
    caller: Caller,
    at: Position,
    step: serde_json::Result<Value>,
    gives: PhantomData<fn() -> T>,
}

impl<T> Step<T> {
    /// Sets how long this step may take, in place of the test's timeout.
    pub fn timeout(self, timeout: Duration) -> Self {
        self.field("timeout", period(timeout))
    }

    /// Sets the step's name in reports, and in a system's `knownFailures`.
    pub fn named(self, name: &str) -> Self {
        self.field("name", name.into())
    }

    /// Adds a test in CEL on `object` or `objects`, as `where` does.
    pub fn such_that(self, test: &str) -> Self {
        self.field("where", test.into())
    }

    /// Makes an `expect` or an `absent` hold for this long once it is met.
    pub fn lasting(self, time: Duration) -> Self {
        self.field("for", period(time))
    }

    /// Makes an `expect` or an `absent` hold until the test ends once it is met.
    pub fn stays(self) -> Self {
        self.field("stays", true.into())
    }

    /// Makes an `expect` or a `seen` require that exactly this many objects match.
    pub fn count(self, count: usize) -> Step<Vec<T>> {
        self.field("count", count.into())
    }

    /// Makes a write pass only if the webhook or policy `by` denies it, with `message` in its text.
    pub fn rejected(self, by: &str, message: &str) -> Step<()> {
        self.field("rejected", json!({"by": by, "message": message}))
    }

    pub(super) fn field<U>(mut self, name: &str, value: Value) -> Step<U> {
        if let Ok(Value::Object(fields)) = &mut self.step {
            fields.insert(name.to_owned(), literal(value));
        }
        Step { caller: self.caller, at: self.at, step: self.step, gives: PhantomData }
    }
}

impl<T: DeserializeOwned + Send + 'static> IntoFuture for Step<T> {
    type Output = T;
    type IntoFuture = BoxFuture<'static, T>;

    fn into_future(self) -> Self::IntoFuture {
        let Self { caller, at, step, .. } = self;
        async move {
            let (sender, result) = oneshot::channel();
            let reply = Box::new(move |value| {
                // Every step has a result, but a `Step<()>` has no use for it.
                let wanted = TypeId::of::<T>() != TypeId::of::<()>();
                _ = sender.send(T::deserialize(if wanted { value } else { Value::Null })?);
                Ok(())
            });
            _ = caller.calls.send(Call { at: at.clone(), step, reply });
            // The engine has ended the test, and is about to drop this future.
            let Ok(result) = result.await else { return pending().await };
            let mut unfinished = locked(&caller.unfinished);
            if let Some(index) = unfinished.iter().position(|other| *other == at) {
                unfinished.remove(index);
            }
            result
        }
        .boxed()
    }
}

pub(super) fn period(time: Duration) -> Value {
    humantime::format_duration(time).to_string().into()
}
