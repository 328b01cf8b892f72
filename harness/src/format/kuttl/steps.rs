//! Reads the numbered files of one test directory as its steps.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::{Selector, SelectorExt};
use regex::Regex;

use super::command::Command;
use super::{NumberedStep, Rules, document, template, words};
use crate::format::foreign::{self, Fields};
use crate::support::error::{InputError, Position};
use crate::yaml;
use crate::yaml::{Node, Repeats};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum FileKind {
    Apply,
    Assert,
    Errors,
}

/// The parts of a file's name, such as `01-assert.yaml`, from which KUTTL tells what it is for.
pub(super) struct Name {
    pub index: Option<u32>,
    pub role: FileKind,
    title: String,
    is_template: bool,
}

impl Name {
    pub fn of(path: &Path) -> Option<Self> {
        static NAME: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"^(?:([0-9]+)-)?(([^-.]+)(?:-[^.]+)?)(?:(\.gotmpl)?\.yaml)?$")
                .expect("a constant")
        });
        let name = foreign::name(path);
        let parts = NAME.captures(&name)?;
        Some(Self {
            index: parts.get(1).map(|digits| digits.as_str().parse()).transpose().ok()?,
            role: match parts[3].to_lowercase().as_str() {
                "assert" => FileKind::Assert,
                "errors" => FileKind::Errors,
                _ => FileKind::Apply,
            },
            title: parts[2].to_owned(),
            is_template: parts.get(4).is_some(),
        })
    }
}

/// What reading a test has shown beside its steps.
#[derive(Default)]
pub(super) struct Notes {
    /// What KUTTL passes over.
    pub ignored: Vec<String>,
    pub remarks: Vec<String>,
    pub has_templates: bool,
}

pub(super) fn read(
    dir: &Path,
    rules: &Rules,
    namespace: &str,
    notes: &mut Notes,
) -> Result<Vec<NumberedStep>, InputError> {
    let mut numbered: BTreeMap<u32, Vec<PathBuf>> = BTreeMap::new();
    for path in foreign::entries(dir)? {
        let name = foreign::name(&path);
        match Name::of(&path).and_then(|name| name.index) {
            _ if rules.ignore_files.is_match(&name) => {}
            Some(index) if path.is_dir() => {
                numbered.entry(index).or_default().extend(foreign::entries(&path)?)
            }
            Some(index) => numbered.entry(index).or_default().push(path),
            None if name.starts_with(|first: char| first.is_ascii_digit())
                && [".yaml", ".yml"].iter().any(|end| name.to_lowercase().ends_with(end)) =>
            {
                notes.ignored.push(format!("the file {name}, whose name is not like 00-name.yaml"))
            }
            None => {}
        }
    }
    let mut steps = Vec::new();
    for (index, files) in numbered {
        let step = NumberedStep::new(String::new(), &Position::whole(dir), rules.timeout);
        let mut draft =
            Draft { step, dir, rules, namespace, notes, own_applies: None, test_assert: None };
        files.iter().try_for_each(|file| draft.add_file(file))?;
        let Draft { mut step, test_assert, .. } = draft;
        if let Some(node) = test_assert {
            step.assertion.read(&node, &mut notes.ignored)?;
        }
        step.name = format!("{index}-{}", step.name).trim_end_matches('-').to_owned();
        steps.push(step);
    }
    Ok(steps)
}

struct Draft<'a> {
    step: NumberedStep,
    dir: &'a Path,
    rules: &'a Rules,
    namespace: &'a str,
    notes: &'a mut Notes,
    /// The documents that the step's `TestStep` applies. This is `None` until one has been read.
    own_applies: Option<Vec<Node>>,
    test_assert: Option<Node>,
}

impl Draft<'_> {
    fn read(&mut self, path: &Path, is_template: bool) -> Result<Vec<Node>, InputError> {
        let text = match is_template {
            true => template::expand(path, self.namespace, &self.rules.variables)?,
            false => yaml::read_text(path)?,
        };
        let parsed = yaml::load_text(&text, path, Repeats::LastWins)?;
        self.notes.has_templates |= is_template;
        self.notes.remarks.extend(parsed.slips.remarks());
        Ok(parsed.documents)
    }

    fn add_file(&mut self, path: &Path) -> Result<(), InputError> {
        let file = Position::whole(path);
        let name = Name::of(path).ok_or_else(|| {
            file.error("in a step's directory, KUTTL takes only names like `name.yaml`")
        })?;
        let mut documents = Vec::new();
        for node in self.read(path, name.is_template)? {
            match document::own_kind(&node)? {
                Some("TestFile") if !self.is_selected(&node)? => {
                    let name = foreign::name(path);
                    self.notes
                        .ignored
                        .push(format!("the file {name}, which is for other run labels"));
                    return Ok(());
                }
                Some("TestFile") => {}
                _ => documents.push(node),
            }
        }
        if name.role == FileKind::Apply && self.step.name.is_empty() {
            self.step.name = name.title;
        }
        documents.iter().try_for_each(|node| self.add(name.role, node))?;
        // KUTTL applies the TestStep's files after each file, so they have the last word.
        for node in self.own_applies.iter().flatten().filter(|_| name.role == FileKind::Apply) {
            self.step.applies.push(document::written(node)?);
        }
        Ok(())
    }

    /// Whether a `TestFile` is for a run without labels.
    fn is_selected(&mut self, node: &Node) -> Result<bool, InputError> {
        let fields = Fields::of(node, &["testRunSelector"], &mut self.notes.ignored)?;
        // To Kubernetes, no selector selects nothing.
        let Some(selector) = fields.get("testRunSelector") else { return Ok(false) };
        let selector = Selector::try_from(selector.parse::<LabelSelector>()?)
            .map_err(|error| selector.at.error(error))?;
        Ok(selector.matches(&BTreeMap::new()))
    }

    fn add(&mut self, role: FileKind, node: &Node) -> Result<(), InputError> {
        match (role, document::own_kind(node)?) {
            (FileKind::Apply, None) => self.step.applies.push(document::written(node)?),
            (FileKind::Assert, None) => self.step.assertion.asserts.push(document::object(node)?),
            (FileKind::Errors, None) => self.step.assertion.errors.push(document::object(node)?),
            (FileKind::Apply, Some("TestStep")) => self.add_test_step(node)?,
            (FileKind::Assert, Some("TestAssert")) => {
                if let Some(Node { at, .. }) = self.test_assert.replace(node.clone()) {
                    let place = format!("{}:{}", foreign::name(&at.file), at.line);
                    self.notes
                        .ignored
                        .push(format!("the TestAssert in {place}, since another follows"));
                }
            }
            (_, Some(kind)) => {
                return Err(node.at.error(format_args!(
                    "a {kind} has no meaning here; a TestAssert belongs in an assert file, and a \
                     TestStep in a numbered file that is neither an assert nor an errors file"
                )));
            }
        }
        Ok(())
    }

    fn add_test_step(&mut self, node: &Node) -> Result<(), InputError> {
        if self.own_applies.is_some() {
            return Err(node.at.error("this step has a TestStep already"));
        }
        let lists = ["apply", "assert", "error", "delete", "commands"];
        let others = ["index", "unitTest", "kubeconfig", "kubeconfigLoading", "context"];
        let fields = Fields::of(node, &[lists, others].concat(), &mut self.notes.ignored)?;
        if fields.text("kubeconfig")?.is_some() {
            return Err(
                fields.error("kubeconfig", "`kubeconfig` is not supported: a run has one cluster")
            );
        }
        if let Some(name) = fields.get("metadata").map(Fields).map(|it| it.text("name")) {
            self.step.name = name?.unwrap_or_else(|| self.step.name.clone());
        }
        for entry in fields.list("delete")? {
            let entry =
                Fields::of(entry, &["name", "namespace", "labels"], &mut self.notes.ignored)?;
            self.step.deletes.push(document::reference(&entry)?);
        }
        for command in fields.list("commands")? {
            let timeout = self.step.assertion.timeout;
            self.step.commands.push(Command::read(command, timeout, &mut self.notes.ignored)?);
        }
        for (key, role) in [("assert", FileKind::Assert), ("error", FileKind::Errors)] {
            self.documents_at(fields.list(key)?)?.iter().try_for_each(|it| self.add(role, it))?;
        }
        self.own_applies = Some(self.documents_at(fields.list("apply")?)?);
        Ok(())
    }

    /// Reads the documents of these files, and of the `*.yaml` in these directories.
    fn documents_at(&mut self, paths: &[Node]) -> Result<Vec<Node>, InputError> {
        let mut documents = Vec::new();
        for node in paths {
            let path = words::expand(&node.parse::<String>()?, &[]);
            let path = document::local(&path, self.dir, &node.at)?;
            let mut files = vec![path.clone()];
            if path.is_dir() {
                files = foreign::entries(&path)?;
                files.retain(|file| foreign::name(file).ends_with(".yaml") && !file.is_dir());
            }
            for file in files {
                // KUTTL expands no template here.
                documents.extend(self.read(&file, false)?);
            }
        }
        Ok(documents)
    }
}
