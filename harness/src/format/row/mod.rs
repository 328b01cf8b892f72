//! A row is one run of a case file, or one test in another form. It is the unit that gets a verdict.

mod around;
mod case_file;
mod needs;
mod settings;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::{Value, json};

pub(crate) use around::NamedTest;
pub(super) use case_file::{CASE_FILE, CaseFields, case_schema};
pub(crate) use settings::{Cleanup, PodOutcome, Settings};

use super::foreign::ForeignTest;
use super::reader::Reader;
use super::requirements::{PLACEHOLDER_NAMESPACE, Requirements};
use super::rust::Test;
use super::step::WrittenStep;
use super::suite::Suite;
use super::system::KnownFailure;
use crate::cluster::Capability;
use crate::expr::{Scope, template};
use crate::support::error::{InputError, Position};
use crate::yaml::{Content, Node};

#[derive(Debug)]
pub(crate) struct Row {
    pub id: String,
    pub suite: Arc<Suite>,
    /// The line of its entry in `rows`, or else the start of its file.
    pub at: Position,
    pub settings: Settings,
    /// Whether it is a suite's `setup`, which needs no check.
    pub is_setup: bool,
    pub body: Body,
    /// The document of its case file, which all rows of that file share.
    file: Arc<Node>,
    /// Its entry in `rows`, if the file has that field.
    row: Option<Node>,
}

/// What a row does between its setup and its cleanup.
#[derive(Debug, Clone)]
pub(crate) enum Body {
    /// It runs the `steps` of its case file.
    Steps,
    /// It calls a function, which asks for steps while it runs.
    Rust(Test),
    /// It runs a test in another tool's format, which the file or directory at `path` holds.
    Foreign { test: Arc<ForeignTest>, path: PathBuf },
}

impl Row {
    /// Returns the remarks on the files that it uses, to be shown beside its verdict.
    pub fn remarks(&self) -> Vec<String> {
        self.suite.remarks(self.path())
    }

    /// Returns the file or directory that holds it.
    pub fn path(&self) -> &Path {
        match &self.body {
            Body::Steps | Body::Rust(_) => &self.at.file,
            Body::Foreign { path, .. } => path,
        }
    }

    /// Returns the tool in whose format it is written, unless that is ours.
    pub fn foreign_tool(&self) -> Option<&'static str> {
        match &self.body {
            Body::Steps | Body::Rust(_) => None,
            Body::Foreign { test, .. } => Some(test.tool()),
        }
    }

    /// Whether its steps are a function, and so not known before it runs.
    pub fn is_rust(&self) -> bool {
        matches!(self.body, Body::Rust(_))
    }

    /// Makes a row with no steps. Messages about it point at `path`.
    pub fn blank(id: String, suite: &Arc<Suite>, path: &Path) -> Self {
        let at = Position::whole(path);
        Self {
            id,
            suite: suite.clone(),
            settings: Settings { timeout: suite.timeout, ..Settings::default() },
            is_setup: false,
            body: Body::Steps,
            file: Arc::new(Node::from_json(json!({}), &at)),
            row: None,
            at,
        }
    }

    /// Makes the row of a test that is written in Rust.
    pub fn scripted(test: &Test, suite: &Arc<Suite>) -> Result<Self, InputError> {
        if test.name.trim().is_empty() || test.name.contains(char::is_control) {
            return Err(test.at.error("a test needs a name of one line"));
        }
        let file = Node::from_json(test.fields.clone().into(), &test.at);
        let of_files_only =
            [CaseFields::ROWS.name(), CaseFields::STEPS.name(), CaseFields::TEST.name()];
        let fields = CASE_FILE.names().filter(|field| !of_files_only.contains(field));
        file.only_keys(&fields.collect::<Vec<_>>())?;
        Ok(Self {
            id: format!("{}/{}", suite.name, test.name),
            suite: suite.clone(),
            at: test.at.clone(),
            settings: Settings::default(),
            is_setup: false,
            body: Body::Rust(test.clone()),
            file: Arc::new(file),
            row: None,
        })
    }

    /// Makes a row of a suite's `setup`, if it has one. Such a row needs no check.
    pub fn setup(suite: &Arc<Suite>) -> Result<Option<Self>, InputError> {
        let Some(steps) = suite.setup.clone() else { return Ok(None) };
        let at = steps.at.clone();
        let file = Node::map([(CaseFields::STEPS.name().to_owned(), steps)], &at);
        let blank = Self::blank(format!("{}/setup", suite.name), suite, &at.file);
        let mut setup = Self { at, is_setup: true, file: Arc::new(file), ..blank };
        let requirements = setup.requirements()?;
        setup.settings.take_commands(requirements);
        Ok(Some(setup))
    }

    /// Reads the settings and finds every fault that can be found without a cluster.
    pub fn check(mut self) -> Result<Self, InputError> {
        let scope = self.scope(PLACEHOLDER_NAMESPACE)?;
        let file = Reader { node: &self.file, scope: &scope, files: &self.suite.files };
        self.settings = Settings::read(&file, &self.suite)?;
        // Its steps may use values that only a system with the feature has.
        if self.unclaimed().is_some() {
            for step in [self.steps()?, self.on_failure()?, self.finally()?].into_iter().flatten() {
                WrittenStep::read(step, &self.suite.files)?;
            }
            return Ok(self);
        }
        let requirements = self.requirements()?;
        if !requirements.checks {
            return Err(self.at.error(format_args!(
                "{} checks nothing; add a step such as `expect`, or an invariant",
                self.id
            )));
        }
        self.settings.alone_for_system = requirements.alone && !self.settings.alone;
        self.settings.alone |= requirements.alone;
        self.settings.capabilities.extend(requirements.uses_proxy.then_some(Capability::Proxy));
        self.settings
            .capabilities
            .extend(requirements.needs_kubelet.then_some(Capability::Kubelet));
        self.settings.upgrades = requirements.upgrades.clone();
        self.settings.reaches = requirements.reaches.iter().cloned().collect();
        self.settings.writes_anywhere = requirements.writes_anywhere;
        self.settings.system_uses = requirements.system_uses.clone();
        self.settings.take_commands(requirements);
        Ok(self)
    }

    /// Works out what the row needs, before it has a namespace.
    pub fn requirements(&self) -> Result<Requirements, InputError> {
        Requirements::of(self, &self.scope(PLACEHOLDER_NAMESPACE)?)
    }

    /// Returns its case file with only this row, and with `fields` in place of the file's own.
    pub fn with_fields(&self, fields: Vec<(&str, Node)>) -> Node {
        let rows = self
            .row
            .clone()
            .map(|row| Node { at: row.at.clone(), content: Content::List(vec![row]) });
        let field = |key: &str| {
            let given = fields.iter().find(|(name, _)| *name == key).map(|(_, node)| node);
            let own =
                if key == CaseFields::ROWS.name() { rows.as_ref() } else { self.file.get(key) };
            Some((key.to_owned(), given.or(own)?.clone()))
        };
        Node::map(CASE_FILE.names().filter_map(field), &self.file.at)
    }

    /// Makes a checked row that has the same variables, and the fields of another `file`.
    pub fn variant(&self, id: String, file: Node) -> Result<Self, InputError> {
        let blank = Self::blank(id, &self.suite, &self.at.file);
        let variant =
            Self { at: self.at.clone(), file: Arc::new(file), row: self.row.clone(), ..blank };
        if self.foreign_tool().is_some() { variant.around(self) } else { variant.check() }
    }

    /// Returns the checks of this row that its system is known to fail.
    pub fn known_failures(&self) -> Vec<KnownFailure> {
        self.suite.system.as_ref().map(|system| system.known_failures(&self.id)).unwrap_or_default()
    }

    /// Returns the directory in which its commands start.
    pub fn directory(&self) -> PathBuf {
        match self.body {
            // A test binary may run where its source is not.
            Body::Rust(_) => {
                std::env::current_dir().unwrap_or_default().join(&self.settings.directory)
            }
            Body::Steps | Body::Foreign { .. } => self.at.beside(&self.settings.directory),
        }
    }

    /// Returns the variables that this row has when it runs in `namespace`.
    pub fn scope(&self, namespace: &str) -> Result<Scope, InputError> {
        let mut scope = Scope::default();
        scope.set("namespace", &namespace.into());
        scope.set("args", &json!({}));
        scope.set("values", &Value::Object(self.suite.values.clone()));
        scope.set("features", &self.suite.claimed().collect());
        let row = self.row.as_ref().map(|row| template::fill(row, &scope)).transpose()?;
        scope.set("row", &row.map_or_else(|| json!({}), |row| row.to_json()));
        scope.set("nodes", &self.nodes(namespace).collect());
        Ok(scope)
    }

    /// Returns the names of the simulated nodes that it has to itself.
    pub fn nodes(&self, namespace: &str) -> impl Iterator<Item = String> {
        (0..self.settings.nodes).map(move |index| format!("{namespace}-{index}"))
    }

    pub fn steps(&self) -> Result<&[Node], InputError> {
        CaseFields::STEPS.items(&self.file)
    }

    pub fn on_failure(&self) -> Result<&[Node], InputError> {
        CaseFields::ON_FAILURE.items(&self.file)
    }

    pub fn finally(&self) -> Result<&[Node], InputError> {
        CaseFields::FINALLY.items(&self.file)
    }

    pub fn invariants(&self) -> Result<&[Node], InputError> {
        CaseFields::INVARIANTS.items(&self.file)
    }

    /// Returns the items of the field `key`, which holds steps or invariants.
    pub fn list(&self, key: &str) -> Result<&[Node], InputError> {
        self.file.get(key).map_or(Ok(&[]), Node::items)
    }
}
