//! A case whose steps are a Rust function.

use std::fmt::{self, Debug, Display};
use std::panic::Location;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use serde_json::{Map, Value};

use super::Case;
use crate::support::error::Position;

type Body = dyn Fn(Case) -> BoxFuture<'static, Result<(), String>> + Send + Sync;

/// A case whose steps are a Rust function. [`Selection::test`](crate::Selection::test) adds it to a suite.
///
/// ```
/// use std::time::Duration;
///
/// use seaworthy::{Case, Test};
/// use serde_json::json;
///
/// async fn never_two_pods(case: Case) {
///     case.step(json!({"use": "rollout.steps.yaml"})).await;
/// }
///
/// let test = Test::new("never-two-pods", never_two_pods)
///     .timeout(Duration::from_secs(5))
///     .field("invariants", json!([
///         {"always": {"apiVersion": "v1", "kind": "Pod"}, "where": "size(objects) <= 1"}
///     ]));
/// ```
#[derive(Clone)]
#[must_use = "a test runs only once it is given to `Selection::test`"]
pub struct Test {
    pub(crate) name: String,
    pub(crate) at: Position,
    /// Its settings, under the keys that they have in a case file.
    pub(crate) fields: Map<String, Value>,
    /// The `apiVersion` and the kind of each collection that is recorded from its start.
    pub(crate) watched: Vec<(String, String)>,
    pub(crate) body: Arc<Body>,
}

impl Test {
    /// Makes a test with the id `SUITE/name`. It fails if a step does, or if `body` panics or returns an error.
    #[track_caller]
    pub fn new<F>(name: impl Into<String>, body: impl Fn(Case) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output: Conclusion> + Send + 'static,
    {
        Self {
            name: name.into(),
            at: Position::of(Location::caller()),
            fields: Map::new(),
            watched: Vec::new(),
            body: Arc::new(move |case| body(case).map(sealed::Conclude::conclude).boxed()),
        }
    }

    /// No other case runs meanwhile. Steps need this to reach beyond the test's namespace, to read
    /// the system's log or counters, to restart it, or to hold its watches.
    pub fn alone(self) -> Self {
        self.field("alone", true.into())
    }

    /// Sets how long each step may take, in place of the suite's timeout.
    pub fn timeout(self, timeout: Duration) -> Self {
        self.field("timeout", super::step::period(timeout))
    }

    /// Records this kind in the test's namespace from its start, which [`Case::seen`] needs.
    pub fn watching(mut self, api_version: &str, kind: &str) -> Self {
        self.watched.push((api_version.to_owned(), kind.to_owned()));
        self
    }

    /// Sets any field of a case file but `rows` and `steps`, such as `needs`, `nodes` or `invariants`.
    pub fn field(mut self, name: &str, value: Value) -> Self {
        self.fields.insert(name.to_owned(), value);
        self
    }
}

impl Debug for Test {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Test").field("name", &self.name).finish_non_exhaustive()
    }
}

/// What a test's function may return: `()`, or `Result<(), E>` with an error that can be displayed.
pub trait Conclusion: sealed::Conclude {}

impl<T: sealed::Conclude> Conclusion for T {}

mod sealed {
    pub trait Conclude {
        fn conclude(self) -> Result<(), String>;
    }
}

impl sealed::Conclude for () {
    fn conclude(self) -> Result<(), String> {
        Ok(())
    }
}

impl<E: Display> sealed::Conclude for Result<(), E> {
    fn conclude(self) -> Result<(), String> {
        // anyhow and its kin give their causes only in this form.
        self.map_err(|error| format!("{error:#}"))
    }
}

impl Position {
    /// Returns the position of a line of Rust. The compiler names its file from the workspace's root,
    /// while tests run in their package's directory, so the directories above are searched too.
    pub(crate) fn of(location: &Location) -> Self {
        let (here, name) =
            (std::env::current_dir().unwrap_or_default(), Path::new(location.file()));
        let file = here.ancestors().map(|dir| dir.join(name)).find(|file| file.is_file());
        Self { line: location.line() as usize, ..Self::whole(file.as_deref().unwrap_or(name)) }
    }
}
