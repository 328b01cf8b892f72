//! Reads Chainsaw's tests as rows. Each file keeps the meaning that Chainsaw gives it.

mod cluster;
mod config;
mod documents;
mod find;
mod labels;
mod names;
mod needs;
mod operation;
mod options;
mod rows;
mod schema;
mod steps;
mod values;

use std::path::PathBuf;
use std::sync::Arc;

use serde_json::Value;

pub(crate) use documents::{Document, Source};
pub(super) use find::{CONFIG_FILE, find, first_file, is_chainsaw};
pub(crate) use needs::Needs;
pub(crate) use operation::{
    Action, Binding, Expectation, Kubectl, KubectlVerb, Operation, Program, Run, WaitFor, Write,
    WriteVerb,
};
pub(crate) use options::{Options, Propagation};

use crate::expr::chainsaw::Compiler;
use crate::support::error::Position;
use crate::yaml::Node;

/// One scenario of a test. A test with no `scenarios` has one, without bindings.
#[derive(Debug)]
pub(crate) struct Scenario {
    pub test: Arc<Test>,
    /// What expressions read as `$test`.
    pub info: Value,
    pub bindings: Vec<Binding>,
    /// The `setup` of suite.yaml, if this is the row that prepares for the tests.
    pub own_setup: Vec<Node>,
    pub needs: Needs,
}

#[derive(Debug)]
pub(crate) struct Test {
    pub at: Position,
    /// The directory from which its paths lead, and in which its commands start.
    pub dir: PathBuf,
    pub values: Arc<Value>,
    pub options: Options,
    pub namespace: Namespace,
    pub bindings: Vec<Binding>,
    pub steps: Vec<Arc<Step>>,
}

/// The namespace in which a test runs.
#[derive(Debug, Clone, Default)]
pub(crate) struct Namespace {
    /// With no name, each test gets a new namespace.
    pub name: Option<String>,
    pub template: Option<(Value, Compiler)>,
    /// Whether the end of its deletion is not awaited.
    pub is_deleted_fast: bool,
}

#[derive(Debug)]
pub(crate) struct Step {
    pub at: Position,
    pub name: String,
    pub options: Options,
    pub bindings: Vec<Binding>,
    pub tries: Vec<Operation>,
    /// These run if the test has failed. Those of the configuration and of the test come first.
    pub catch: Vec<Operation>,
    pub finally: Vec<Operation>,
    /// These run after the last step, when the objects of this step have been deleted.
    pub cleanup: Vec<Operation>,
}

impl Step {
    fn is_empty(&self) -> bool {
        self.tries.is_empty() && self.finally.is_empty() && self.cleanup.is_empty()
    }
}
