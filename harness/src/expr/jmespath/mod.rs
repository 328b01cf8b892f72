//! JMESPath as Chainsaw reads it: the community dialect, with Kyverno's functions and its own.
//!
//! Results follow Chainsaw's Go implementation where that departs from the specification, because
//! a test must get the same verdict from both tools. Above all, Go keeps integers and floats
//! apart. Objects from the cluster hold integers and literals are floats, so the two are never
//! equal, and most functions refuse an integer. Callers must keep that distinction in what they
//! pass in.
//!
//! The parser is our own. The `jmespath` crate has no bindings, `let` or arithmetic, and
//! `jmespath_community` depends on `santiago`, which is under the GPL.

mod ast;
#[cfg(test)]
mod compliance;
mod eval;
mod functions;
mod lexer;
mod parser;
#[cfg(test)]
mod tests;
mod value;

use std::sync::Arc;

use serde_json::Value;

use ast::Node;
use functions::Source;

/// A parsed expression.
#[derive(Debug, Clone)]
pub(crate) struct Query(Arc<Node>);

impl Query {
    /// Also refuses a call that could never succeed, which Chainsaw notices only on reaching it.
    pub(crate) fn parse(text: &str) -> Result<Self, Invalid> {
        parser::parse(text).map(|node| Self(Arc::new(node)))
    }

    pub(crate) fn search(&self, data: &Value, host: &dyn Host) -> Result<Value, Error> {
        match eval::Scope::new(host).eval(&self.0, data) {
            Ok(value) => Ok(value.into_owned()),
            Err(Fault::Soft(reason) | Fault::Hard(reason)) => Err(Error::Failed(reason)),
            Err(Fault::Pending(call)) => Err(Error::Pending(*call)),
        }
    }

    /// Whether it may give another result on the same data.
    pub(crate) fn is_volatile(&self) -> bool {
        self.0.draws_on(&[Source::Cluster, Source::Clock, Source::Chance])
    }

    /// Whether it reads neither the data, a binding, the environment nor anything volatile.
    pub(crate) fn is_constant(&self) -> bool {
        !(self.0.reads_current()
            || self.0.reads_binding(&[])
            || self.0.draws_on(&[Source::Environment])
            || self.is_volatile())
    }
}

/// What an expression needs from the test that it runs in.
pub(crate) trait Host {
    /// The value of a binding, named without its `$`.
    fn binding(&self, name: &str) -> Result<Value, Error>;
    /// The answer to an `x_k8s_` function.
    fn cluster(&self, call: ClusterCall) -> Result<Value, Error>;
    /// The samples in Prometheus text, each as `{metric: {labels}, value, timestamp}`.
    fn metrics(&self, text: &str) -> Result<Value, Error>;
}

/// A question for the cluster.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) enum ClusterCall {
    Get { api_version: String, kind: String, namespace: String, name: String },
    List { api_version: String, kind: String, namespace: Option<String> },
    Exists { api_version: String, kind: String, namespace: String, name: String },
    ResourceExists { api_version: String, kind: String },
    ServerVersion,
}

/// Why an expression cannot be compiled.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Invalid {
    /// Chainsaw fails a test that comes to it.
    #[error("{0}")]
    Wrong(String),
    /// It calls a function that we lack, and that some version of Chainsaw may have.
    #[error("{0}")]
    Unsupported(String),
}

impl From<Invalid> for Error {
    fn from(invalid: Invalid) -> Self {
        Self::Failed(invalid.to_string())
    }
}

/// Why a search gave no value.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Error {
    Failed(String),
    /// The host has yet to make this call, and will search again once it has.
    Pending(ClusterCall),
}

/// Why evaluation stopped. Go reads an error to the left of `[?..]`, `[]` or `.*` as null.
#[derive(Debug)]
enum Fault {
    /// An error that Go has too, and so may become null.
    Soft(String),
    /// Go panics here, or has a result that we cannot give. As null it could pass a test wrongly.
    Hard(String),
    Pending(Box<ClusterCall>),
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        match error {
            Error::Failed(reason) => Self::Soft(reason),
            Error::Pending(call) => Self::Pending(Box::new(call)),
        }
    }
}

type Outcome<T = Value> = Result<T, Fault>;

fn soft(reason: impl ToString) -> Fault {
    Fault::Soft(reason.to_string())
}

fn hard(reason: impl ToString) -> Fault {
    Fault::Hard(reason.to_string())
}
