//! A plain case with a plan in it, as an ordinary case: to be run, or written to a file.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use humantime::format_duration;
use serde_json::{Value, json};

use super::plans::TrialPlan;
use super::trial_runner::KindInNamespace;
use crate::engine::fault::Origin;
use crate::expr::template::literal;
use crate::format::may_name_file;
use crate::format::row::{NamedTest, Row};
use crate::format::suite::SUITE_FILE;
use crate::support::error::{Doing, Error, InputError};
use crate::support::paths::relative;
use crate::support::whole_file::write_whole;
use crate::yaml;
use crate::yaml::{Content, Node};

/// A check that a recipe has beyond those of its case.
#[derive(Clone, Copy)]
pub(super) enum AddedCheck<'a> {
    /// The system ends with as many objects in this place as it does undisturbed.
    EndState(&'a KindInNamespace, usize),
    /// The log never matches this pattern.
    NoNewError(&'a str),
}

impl AddedCheck<'_> {
    fn name(self) -> String {
        match self {
            Self::EndState(place, count) => format!("end state has {count} of {}", place.kind),
            Self::NoNewError(_) => "no-new-error".to_owned(),
        }
    }
}

#[derive(Clone)]
pub(super) struct Recipe<'a> {
    pub case: &'a Row,
    pub plan: Option<&'a TrialPlan>,
    /// How long the system must be quiet.
    pub rest: String,
    /// How many objects undisturbed runs end with in each place. `$NAMESPACE` stands for the row's
    /// namespace.
    pub counts: &'a BTreeMap<KindInNamespace, usize>,
    /// A pattern that the log must not match.
    pub forbidden: Option<String>,
    /// If this is set, only that many of the case's steps run, and the end state is not checked.
    pub steps: Option<usize>,
    /// A timeout in place of the case's own.
    pub timeout: Option<Duration>,
}

impl<'a> Recipe<'a> {
    /// Makes the recipe of an undisturbed run.
    pub fn plain(
        case: &'a Row,
        counts: &'a BTreeMap<KindInNamespace, usize>,
        rest: Duration,
    ) -> Self {
        let rest = format_duration(rest).to_string();
        Self { case, plan: None, rest, counts, forbidden: None, steps: None, timeout: None }
    }

    pub fn case(&self) -> Result<Row, InputError> {
        self.case.variant(self.case.id.clone(), self.file(None)?)
    }

    /// Returns the added check that a fault comes from. Those have the row's own position, and no
    /// `use` around them.
    pub fn added_check(&self, origin: &Origin) -> Option<AddedCheck<'_>> {
        let counts = self.counts.iter().map(|(place, count)| AddedCheck::EndState(place, *count));
        let mut added = counts.chain(self.forbidden.as_deref().map(AddedCheck::NoNewError));
        added.find(|check| origin.at == self.case.at && origin.names == [check.name()])
    }

    /// Builds the case file. `from` leads from the directory that it is written to, back to the case's.
    fn file(&self, from: Option<&Path>) -> Result<Node, InputError> {
        let at = &self.case.at;
        let new = |value: Value| Node::from_json(value, at);
        let own =
            |key| Ok::<_, InputError>(self.case.list(key)?.iter().map(move |it| moved(it, from)));
        let quiet = || new(json!({"request": {"quiet": self.rest}}));

        // Under `run`, the system may have started only just now.
        let mut steps = Vec::from_iter(from.map(|_| quiet()));
        steps.extend(self.plan.map(|plan| new(plan.step(&self.rest))));
        let mut fields = vec![("alone", new(true.into()))];
        fields.extend(
            self.timeout.map(|it| ("timeout", new(format_duration(it).to_string().into()))),
        );
        let list = |items| Node { at: at.clone(), content: Content::List(items) };
        if let Some(NamedTest { path, id, .. }) = self.case.named_test()? {
            steps.extend(self.case.steps_around()?.0.iter().map(|it| moved(it, from)));
            let path = new(json!(from.unwrap_or(Path::new("")).join(path)));
            let test =
                [("path", path), ("id", new(id.into())), ("before", list(steps.split_off(0)))];
            fields.push(("test", Node::map(test.map(|(key, it)| (key.to_owned(), it)), at)));
        }
        steps.extend(own("steps")?.take(self.steps.unwrap_or(usize::MAX)));
        steps.push(quiet());
        for (place, count) in self.counts.iter().filter(|_| self.steps.is_none()) {
            let mut pattern = json!({"apiVersion": place.api_version, "kind": place.kind});
            if !place.namespace.is_empty() {
                let namespace = place.namespace.replace("$NAMESPACE", "${{ namespace }}");
                pattern["metadata"] = json!({"namespace": namespace});
            }
            let name = AddedCheck::EndState(place, *count).name();
            let test = format!("object.metadata.name != {}", json!(KindInNamespace::STANDARD));
            steps
                .push(new(json!({"name": name, "expect": pattern, "where": test, "count": count})));
        }
        let mut invariants: Vec<Node> = own("invariants")?.collect();
        invariants.extend(self.forbidden.iter().map(|pattern| {
            new(json!({"name": AddedCheck::NoNewError(pattern).name(), "never": {"log": {"matches": pattern}}}))
        }));

        fields.push(("steps", list(steps)));
        fields.extend((!invariants.is_empty()).then(|| ("invariants", list(invariants))));
        for key in ["onFailure", "finally"] {
            let steps: Vec<Node> = own(key)?.collect();
            fields.extend((!steps.is_empty()).then(|| (key, list(steps))));
        }
        if let Some((from, plan)) = from.zip(self.plan) {
            let description = format!("{} holds when we {plan}", self.case.id);
            fields.push(("description", new(literal(description.into()))));
            let directory = from.join(&self.case.settings.directory).display().to_string();
            let has_commands =
                self.case.settings.runs_commands && !self.case.list("steps")?.is_empty();
            fields.extend(has_commands.then(|| ("directory", new(literal(directory.into())))));
        }
        Ok(self.case.with_fields(fields))
    }

    /// Writes it into `out` under a name that is free, beside what it needs of its suite.
    pub fn write(&self, out: &Path, stem: &str) -> Result<PathBuf, Error> {
        let writing = format!("write into {}", out.display());
        std::fs::create_dir_all(out).doing(&writing)?;
        let (real, suite) = (out.canonicalize().doing(&writing)?, &self.case.suite);
        let settings = suite.dir.join(SUITE_FILE);
        // A case around another tool's test runs in that test's suite, wherever the case lies.
        let needs_suite = settings.is_file() && self.case.foreign_tool().is_none();
        if needs_suite && !real.starts_with(&suite.dir) && !out.join(SUITE_FILE).exists() {
            let copy = moved_suite(&settings, &relative(&real, &suite.dir))?;
            write_whole(&out.join(SUITE_FILE), yaml::write(&copy).as_bytes()).doing(&writing)?;
        }
        let names = (1..).map(|number| out.join(format!("{stem}-{number}.case.yaml")));
        let path = names.into_iter().find(|path| !path.exists()).unwrap_or_default();
        let file = self.file(Some(&relative(&real, &self.case.at.beside(""))))?;
        write_whole(&path, yaml::write(&file).as_bytes()).doing(&writing)?;
        Ok(path)
    }
}

/// Returns the step or invariant with `from` put before each of its paths.
fn moved(step: &Node, from: Option<&Path>) -> Node {
    let mut step = step.clone();
    if let (Content::Map(entries), Some(from)) = (&mut step.content, from) {
        let named = entries.iter_mut().filter(|entry| may_name_file(&entry.key));
        named.for_each(|entry| move_paths(&mut entry.value, from));
    }
    step
}

fn move_paths(node: &mut Node, from: &Path) {
    match &mut node.content {
        Content::List(items) => items.iter_mut().for_each(|item| move_paths(item, from)),
        // A value that is one whole template may give an object and not a path, so it is left
        // alone.
        Content::Scalar(Value::String(path))
            if !(path.starts_with("${{") && path.ends_with("}}")) =>
        {
            *path = from.join(&*path).display().to_string();
        }
        _ => {}
    }
}

fn moved_suite(file: &Path, from: &Path) -> Result<Node, InputError> {
    let at = crate::support::error::Position::whole(file);
    let mut suite = yaml::read(file, yaml::Repeats::Refuse)?.pop().unwrap_or(Node::map([], &at));
    let Content::Map(entries) = &mut suite.content else { return Ok(suite) };
    for entry in entries {
        let is_path = entry.value.as_str().is_some_and(|name| at.beside(name).exists());
        match (&*entry.key, &mut entry.value.content) {
            ("setup", Content::List(steps)) => {
                steps.iter_mut().for_each(|it| *it = moved(it, Some(from)))
            }
            ("system", _) if is_path => move_paths(&mut entry.value, from),
            _ => {}
        }
    }
    Ok(suite)
}
