//! Reads a `TestSuite`, and supplies KUTTL's defaults where there is none.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use globset::{Glob, GlobSet};
use walkdir::WalkDir;

use super::command::Command;
use super::document::FOREVER;
use super::{NumberedStep, Rules, document, template};
use crate::format::foreign::{Fields, ForeignOptions, refuse_url};
use crate::support::error::{InputError, Position};
use crate::yaml::Node;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);
const FIELDS: &[&str] = &[
    "crdDir",
    "manifestDirs",
    "testDirs",
    "commands",
    "timeout",
    "parallel",
    "namespace",
    "skipDelete",
    "ignoreFiles",
    "startControlPlane",
    "startKIND",
    "kindConfig",
    // The run's own options take the place of these.
    "kindContext",
    "kindNodeCache",
    "kindContainers",
    "controlPlaneArgs",
    "attachControlPlaneOutput",
    "skipClusterDelete",
    "artifactsDir",
    "reportFormat",
    "reportName",
    "reportGranularity",
    "suppress",
];

pub(super) struct Config {
    pub file: Option<PathBuf>,
    pub rules: Arc<Rules>,
    pub ignored: Vec<String>,
    node: Node,
}

impl Config {
    /// Returns the `TestSuite` of a file. Of several, KUTTL takes the last.
    pub fn find(file: &Path) -> Result<Option<Node>, InputError> {
        let mut documents = document::read(file)?;
        documents.retain(|node| document::own_kind(node) == Ok(Some("TestSuite")));
        Ok(documents.pop())
    }

    /// Reads the settings of a `suite`, whose paths are relative to `root`.
    pub fn read(
        suite: Option<Node>,
        root: &Path,
        options: &ForeignOptions,
    ) -> Result<Self, InputError> {
        let file = suite.as_ref().map(|node| node.at.file.to_path_buf());
        let node =
            suite.unwrap_or_else(|| Node::from_json(serde_json::json!({}), &Position::whole(root)));
        let mut ignored = Vec::new();
        let fields = Fields::of(&node, FIELDS, &mut ignored)?;
        if fields.value("startKIND")? && fields.text("kindConfig")?.is_some() {
            return Err(fields.error(
                "kindConfig",
                "`kindConfig` is not supported: Seaworthy writes kind's configuration itself",
            ));
        }
        let globs = fields.list("ignoreFiles")?.iter().map(|pattern| {
            Glob::new(&pattern.parse::<String>()?).map_err(|error| pattern.at.error(error))
        });
        let ignore_files = GlobSet::new(globs.collect::<Result<Vec<_>, _>>()?)
            .map_err(|error| fields.error("ignoreFiles", error))?;
        let rules = Arc::new(Rules {
            root: root.to_owned(),
            timeout: fields.timeout()?.unwrap_or(DEFAULT_TIMEOUT),
            namespace: fields.text("namespace")?,
            parallel: Some(fields.value("parallel")?).filter(|tests| *tests > 0),
            skip_delete: fields.value("skipDelete")?,
            control_plane_only: fields.value("startControlPlane")?,
            ignore_files,
            variables: template::variables(&options.template_var)?,
        });
        Ok(Self { file, rules, ignored, node })
    }

    pub fn test_dirs(&self) -> Result<Vec<PathBuf>, InputError> {
        match Fields(&self.node).list("testDirs")? {
            [] => Err(self.node.at.error(
                "this TestSuite has no `testDirs`; give it with --config, and the tests' directory as the argument",
            )),
            dirs => dirs.iter().map(|dir| self.test_dir(dir)).collect(),
        }
    }

    fn test_dir(&self, node: &Node) -> Result<PathBuf, InputError> {
        refuse_url(&node.parse::<String>()?, &node.at)?;
        self.path(node).map_err(|error| {
            node.at.error(format_args!(
                "{}; generate it first, or give this file with --config and the tests' directory as \
                 the argument",
                error.message
            ))
        })
    }

    fn path(&self, node: &Node) -> Result<PathBuf, InputError> {
        document::local(&node.parse::<String>()?, &self.rules.root, &node.at)
    }

    /// Returns the steps that run before the tests. They apply CRDs and manifests, and run commands.
    pub fn setup(&self) -> Result<Vec<NumberedStep>, InputError> {
        let fields = Fields(&self.node);
        let step =
            |name: &str| NumberedStep::new(name.to_owned(), &self.node.at, self.rules.timeout);
        let (mut manifests, mut commands) = (step("manifests"), step("commands"));
        let crds = fields.get("crdDir").into_iter().map(|dir| (dir, true));
        let others = fields.list("manifestDirs")?.iter().map(|dir| (dir, false));
        for (dir, only_crds) in crds.chain(others).filter(|(dir, _)| dir.as_str() != Some("")) {
            for node in self.documents_below(dir)? {
                let kind = node.get("kind").and_then(Node::as_str);
                if !only_crds || kind == Some("CustomResourceDefinition") {
                    manifests.applies.push(document::written(&node)?);
                }
            }
        }
        let timeout = fields.timeout()?.unwrap_or(FOREVER);
        for command in fields.list("commands")? {
            commands.commands.push(Command::read(command, timeout, &mut Vec::new())?);
        }
        let has_work = |step: &NumberedStep| !step.applies.is_empty() || !step.commands.is_empty();
        Ok([manifests, commands].into_iter().filter(has_work).collect())
    }

    fn documents_below(&self, dir: &Node) -> Result<Vec<Node>, InputError> {
        let mut documents = Vec::new();
        for entry in WalkDir::new(self.path(dir)?).sort_by_file_name() {
            let path = entry.map_err(|error| dir.at.error(error))?.into_path();
            let ending = path.extension().unwrap_or_default();
            if ["yaml", "yml", "json"].iter().any(|known| ending == *known) && !path.is_dir() {
                documents.extend(document::read(&path)?);
            }
        }
        Ok(documents)
    }
}
