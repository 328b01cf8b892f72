//! One row of a case file: the unit that gets a verdict.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};

use super::foreign::ForeignTest;
use super::reader::Reader;
use super::requirements::{Reach, Requirements};
use super::rust::Test;
use super::suite::Suite;
use super::system::KnownFailure;
use crate::cluster::Capability;
use crate::cluster::binaries::Tool;
use crate::expr::{Scope, template};
use crate::support::error::{InputError, Position, suggest};
use crate::yaml::{Content, Entry, Node, Period};

const MAX_ROWS: usize = 100_000;
const MAX_NODES: usize = 1_000;
const FIELDS: &[&str] = &[
    "description",
    "needs",
    "nodes",
    "pods",
    "namespaceLabels",
    "timeout",
    "alone",
    "directory",
    "rows",
    "invariants",
    "steps",
];

/// Stands for a row's namespace until it has one.
const SOME_NAMESPACE: &str = "sw-0000000000";

#[derive(Debug)]
pub(crate) struct Row {
    pub id: String,
    pub suite: Arc<Suite>,
    /// The row, or the file's start.
    pub at: Position,
    pub settings: Settings,
    /// Whether it is a suite's `setup`, which needs no check.
    pub is_setup: bool,
    pub body: Body,
    file: Arc<Node>,
    row: Option<Node>,
}

/// What a row does between its setup and its cleanup.
#[derive(Debug)]
pub(crate) enum Body {
    /// The `steps` of its case file.
    Steps,
    /// A function that asks for steps while it runs.
    Rust(Test),
    /// A test in another tool's format, and the file or directory that holds it.
    Foreign { test: ForeignTest, path: PathBuf },
}

/// When the objects that a row has created are deleted.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Cleanup {
    #[default]
    Always,
    /// Only on a cluster that outlasts the run.
    OnLastingClusters,
    Never,
}

#[derive(Debug, Default)]
pub(crate) struct Settings {
    pub description: String,
    pub capabilities: Vec<Capability>,
    /// The features that it needs.
    pub features: Vec<String>,
    /// The oldest Kubernetes that it runs on, as major and minor.
    pub kubernetes: Option<(u32, u32)>,
    pub nodes: usize,
    pub pods: Option<PodOutcome>,
    pub namespace_labels: BTreeMap<String, String>,
    pub timeout: Duration,
    pub alone: bool,
    /// Whether it is alone only because it sees or disturbs the whole system.
    pub alone_for_system: bool,
    /// Where its commands start, relative to the directory of its file.
    pub directory: PathBuf,
    pub reaches: Vec<Reach>,
    /// Whether it writes objects of which not even the kind is known before the run.
    pub writes_anywhere: bool,
    /// Each place where it needs a system, with the process that it names.
    pub system_uses: Vec<(Position, Option<String>)>,
    pub runs_commands: bool,
    /// The programs that its commands need on `PATH`.
    pub tools: BTreeSet<Tool>,
    /// The namespace that it shares with the rest of its suite, whose setup makes it.
    pub shared_namespace: Option<String>,
    /// How many rows of its suite may run at once, whatever `--jobs` says.
    pub max_jobs: Option<usize>,
    pub cleanup: Cleanup,
    /// Whether its checks may count what earlier rows have left.
    pub sees_leftovers: bool,
    /// Why it is skipped on every cluster.
    pub skip: Option<String>,
    /// Why it cannot run. This stops a run only if the row is selected.
    pub refusal: Option<InputError>,
    /// What its report says if it passes.
    pub pass_note: Option<String>,
}

impl Settings {
    /// Notes whether the row runs commands, and which tools they need.
    pub(super) fn take_commands(&mut self, requirements: Requirements) {
        self.runs_commands = !requirements.commands.is_empty();
        self.tools = requirements.tools;
    }
}

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum PodOutcome {
    Running,
    Pending,
    Succeeded,
    Failed,
}

impl PodOutcome {
    /// The value of the annotation that asks simulated nodes for it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Pending => "pending",
            Self::Succeeded => "succeeded",
            Self::Failed => "failed",
        }
    }
}

impl Row {
    /// What should stand beside its verdict, about the files that it rests on.
    pub fn remarks(&self) -> Vec<String> {
        self.suite.remarks(self.path())
    }

    /// The file or directory that holds it.
    pub fn path(&self) -> &Path {
        match &self.body {
            Body::Steps | Body::Rust(_) => &self.at.file,
            Body::Foreign { path, .. } => path,
        }
    }

    /// The tool in whose format it is written, unless that is ours.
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

    /// The rows of a file, each with its id. [`Self::check`] does the rest.
    pub fn rows(path: &Path, id: &str, suite: &Arc<Suite>) -> Result<Vec<Self>, InputError> {
        let file = Arc::new(suite.read_case(path)?);
        file.only_keys(FIELDS)?;
        let case = |id, row: Option<&Node>| Self {
            id,
            suite: suite.clone(),
            at: row.unwrap_or(&file).at.clone(),
            settings: Settings::default(),
            is_setup: false,
            body: Body::Steps,
            file: file.clone(),
            row: row.cloned(),
        };
        let Some(rows) = file.get("rows") else { return Ok(vec![case(id.to_owned(), None)]) };
        match rows.items()?.len() {
            0 => return Err(rows.at.error("`rows` is empty, so nothing would run")),
            count if count > MAX_ROWS => {
                return Err(rows
                    .at
                    .error(format_args!("{count} rows are past the limit of {MAX_ROWS}")));
            }
            _ => {}
        }
        let mut lines = HashMap::new();
        let mut cases = Vec::new();
        for row in rows.items()? {
            row.entries()?;
            let name = match row.get("name").map(Node::to_json) {
                Some(Value::String(name))
                    if !name.trim().is_empty() && !name.contains(char::is_control) =>
                {
                    name
                }
                Some(Value::Number(number)) => number.to_string(),
                Some(Value::Bool(_)) => {
                    return Err(row
                        .at
                        .error("YAML reads this row's name as true or false; put it in quotes"));
                }
                _ => return Err(row.at.error("each row needs a `name` of one line")),
            };
            if let Some(line) = lines.insert(name.clone(), row.at.line) {
                return Err(row
                    .at
                    .error(format_args!("the row on line {line} is also named `{name}`")));
            }
            cases.push(case(format!("{id}/{name}"), Some(row)));
        }
        Ok(cases)
    }

    /// A case with no steps, which `path` stands for.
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

    /// A test that is written in Rust.
    pub fn scripted(test: &Test, suite: &Arc<Suite>) -> Result<Self, InputError> {
        if test.name.trim().is_empty() || test.name.contains(char::is_control) {
            return Err(test.at.error("a test needs a name of one line"));
        }
        let file = Node::from_json(test.fields.clone().into(), &test.at);
        let fields = FIELDS.iter().copied().filter(|field| !["rows", "steps"].contains(field));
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

    /// A suite's `setup`, as a case that needs no check.
    pub fn setup(suite: &Arc<Suite>) -> Result<Option<Self>, InputError> {
        let Some(steps) = suite.setup.clone() else { return Ok(None) };
        let at = steps.at.clone();
        let file = Node {
            at: at.clone(),
            content: Content::Map(vec![Entry {
                key: "steps".into(),
                at: at.clone(),
                value: steps,
            }]),
        };
        let blank = Self::blank(format!("{}/setup", suite.name), suite, &at.file);
        let mut setup = Self { at, is_setup: true, file: Arc::new(file), ..blank };
        let requirements = setup.survey()?;
        setup.settings.take_commands(requirements);
        Ok(Some(setup))
    }

    /// Reads the settings and finds every fault that can be found without a cluster.
    pub fn check(mut self) -> Result<Self, InputError> {
        self.settings = self.read_settings()?;
        // Its steps may use values that only a system with the feature has.
        if self.unclaimed().is_some() {
            for step in self.list("steps")? {
                super::step::Step::read(step, &self.suite.files)?;
            }
            return Ok(self);
        }
        let survey = self.survey()?;
        if !survey.checks {
            return Err(self.at.error(format_args!(
                "{} checks nothing; add a step such as `expect`, or an invariant",
                self.id
            )));
        }
        self.settings.alone_for_system = survey.alone && !self.settings.alone;
        self.settings.alone |= survey.alone;
        self.settings.capabilities.extend(survey.uses_proxy.then_some(Capability::Proxy));
        self.settings.reaches = survey.reaches.iter().cloned().collect();
        self.settings.writes_anywhere = survey.writes_anywhere;
        self.settings.system_uses = survey.system_uses.clone();
        self.settings.take_commands(survey);
        Ok(self)
    }

    /// What the case would do in some namespace.
    pub fn survey(&self) -> Result<Requirements, InputError> {
        Requirements::of(self, &self.scope(SOME_NAMESPACE)?)
    }

    fn read_settings(&self) -> Result<Settings, InputError> {
        let scope = self.scope(SOME_NAMESPACE)?;
        let reader = Reader { node: &self.file, scope: &scope, files: &self.suite.files };
        let mut settings = Settings {
            description: reader.value("description")?.unwrap_or_default(),
            nodes: reader.value("nodes")?.unwrap_or(0),
            pods: reader.value("pods")?,
            namespace_labels: reader.value("namespaceLabels")?.unwrap_or_default(),
            timeout: reader
                .value::<Period>("timeout")?
                .map_or(self.suite.timeout, |period| period.0),
            alone: reader.flag("alone")?,
            directory: reader.value("directory")?.unwrap_or_default(),
            ..Settings::default()
        };
        if settings.nodes > MAX_NODES {
            return Err(
                reader.error("nodes", format_args!("`nodes` is past the limit of {MAX_NODES}"))
            );
        }
        if settings.nodes > 0 || settings.pods.is_some() {
            settings.capabilities.push(Capability::SimulatedNodes);
        }
        let declared = || self.suite.features.names();
        for need in reader.filled("needs")?.into_iter().flat_map(Node::into_list) {
            if let Some(version) = need.as_str().and_then(|text| text.strip_prefix("kubernetes/")) {
                let exact = minor_version(version).filter(|_| version.split('.').count() == 2);
                let fault = || need.at.error("name a minor version, as in `kubernetes/1.34`");
                settings.kubernetes = settings.kubernetes.max(Some(exact.ok_or_else(fault)?));
                continue;
            }
            match need.as_str().and_then(|text| text.strip_prefix("feature/")) {
                None => settings.capabilities.push(need.parse().map_err(|error| {
                    need.at.error(format_args!("{}; a feature is `feature/NAME`", error.message))
                })?),
                Some(feature)
                    if declared().next().is_some() && !declared().any(|name| name == feature) =>
                {
                    return Err(need.at.error(format_args!(
                        "suite.yaml has no feature `{feature}`{}",
                        suggest(feature, declared())
                    )));
                }
                Some(feature) => settings.features.push(feature.to_owned()),
            }
        }
        Ok(settings)
    }

    /// A feature that the case needs and the system does not claim.
    pub fn unclaimed(&self) -> Option<&str> {
        self.settings
            .features
            .iter()
            .map(String::as_str)
            .find(|needed| !self.suite.claimed().any(|claimed| claimed == *needed))
    }

    /// Why it cannot run on a cluster with these capabilities, or in a namespace that is `lent`.
    pub fn skip_reason(&self, capabilities: &BTreeSet<Capability>, lent: bool) -> Option<String> {
        let settings = &self.settings;
        if let Some(feature) = self.unclaimed() {
            return Some(format!("the system does not claim feature/{feature}"));
        }
        if let Some(reason) = &settings.skip {
            return Some(reason.clone());
        }
        if let Some(lacking) = settings.capabilities.iter().find(|it| !capabilities.contains(it)) {
            let name = serde_json::to_value(lacking).ok()?;
            return Some(format!("needs {}, which this provider lacks", name.as_str()?));
        }
        let shapes_namespace = settings.capabilities.contains(&Capability::SimulatedNodes)
            || !settings.namespace_labels.is_empty();
        (shapes_namespace && lent)
            .then(|| "needs a namespace of its own, and --namespace is given".to_owned())
    }

    /// Why it cannot run on a server that calls itself `version`.
    pub fn too_new_for(&self, version: &str) -> Option<String> {
        let needed @ (major, minor) = self.settings.kubernetes?;
        (minor_version(version)? < needed)
            .then(|| format!("needs Kubernetes {major}.{minor}, and the cluster has {version}"))
    }

    /// Its file with only this row, and with `fields` in place of those that it has.
    pub fn with_fields(&self, fields: Vec<(&str, Node)>) -> Node {
        let rows = self
            .row
            .clone()
            .map(|row| Node { at: row.at.clone(), content: Content::List(vec![row]) });
        let field = |key: &&str| {
            let given = fields.iter().find(|(name, _)| name == key).map(|(_, node)| node);
            let own = if *key == "rows" { rows.as_ref() } else { self.file.get(key) };
            Some(((*key).to_owned(), given.or(own)?.clone()))
        };
        Node::map(FIELDS.iter().filter_map(field), &self.file.at)
    }

    /// The same row of another file.
    pub fn variant(&self, id: String, file: Node) -> Result<Self, InputError> {
        let blank = Self::blank(id, &self.suite, &self.at.file);
        Self { at: self.at.clone(), file: Arc::new(file), row: self.row.clone(), ..blank }.check()
    }

    /// The failures that its system is known to have in it.
    pub fn known_failures(&self) -> Vec<KnownFailure> {
        self.suite.system.as_ref().map(|system| system.known_failures(&self.id)).unwrap_or_default()
    }

    /// Where its commands start.
    pub fn directory(&self) -> PathBuf {
        match self.body {
            // A test binary may run where its source is not.
            Body::Rust(_) => {
                std::env::current_dir().unwrap_or_default().join(&self.settings.directory)
            }
            Body::Steps | Body::Foreign { .. } => self.at.beside(&self.settings.directory),
        }
    }

    /// The variables of this row in `namespace`.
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

    /// The names of its own nodes.
    pub fn nodes(&self, namespace: &str) -> impl Iterator<Item = String> {
        (0..self.settings.nodes).map(move |index| format!("{namespace}-{index}"))
    }

    /// `steps` or `invariants`.
    pub fn list(&self, key: &str) -> Result<&[Node], InputError> {
        self.file.get(key).map_or(Ok(&[]), Node::items)
    }
}

/// The first two numbers of `1.34` or `v1.34.3-eks-1`.
fn minor_version(version: &str) -> Option<(u32, u32)> {
    let mut numbers = version.trim_start_matches('v').split('.').map(str::parse);
    Some((numbers.next()?.ok()?, numbers.next()?.ok()?))
}
