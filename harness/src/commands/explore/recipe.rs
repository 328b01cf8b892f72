//! A plain case with a plan in it, as an ordinary case: to be run, or written to a file.

use std::path::{Path, PathBuf};
use std::time::Duration;

use humantime::format_duration;
use serde_json::{Value, json};

use super::added_check::AddedCheck;
use super::plans::{Disturbance, HIDING, TrialPlan};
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

#[derive(Clone)]
pub(super) struct Recipe<'a> {
    pub case: &'a Row,
    pub plan: Option<TrialPlan>,
    /// Describes how the case's inputs are varied, if they are. Its steps have that already.
    pub input: Option<String>,
    /// How long the system must be quiet.
    pub rest: Duration,
    pub checks: Vec<AddedCheck>,
    /// If this is set, only that many of the case's steps run, and the end state is not checked.
    pub steps: Option<usize>,
    /// A timeout in place of the case's own.
    pub timeout: Option<Duration>,
}

#[derive(Clone)]
enum Step {
    /// The case's own step with this index.
    Own(usize),
    Added(Value),
}

impl<'a> Recipe<'a> {
    /// Makes the recipe of an undisturbed run.
    pub fn plain(case: &'a Row, rest: Duration) -> Self {
        Self { case, plan: None, input: None, rest, checks: Vec::new(), steps: None, timeout: None }
    }

    pub fn case(&self) -> Result<Row, InputError> {
        self.case.variant(self.case.id.clone(), self.file(None)?)
    }

    /// Describes its plan, unless it is an undisturbed run.
    pub fn description(&self) -> Option<String> {
        let plan = self.plan.as_ref().map(TrialPlan::to_string).or(self.input.clone());
        plan.map(|plan| format!("when we {plan}"))
    }

    /// Returns the added check that a fault comes from. Those have the row's own position, and no
    /// `use` around them.
    pub fn added_check(&self, origin: &Origin) -> Option<&AddedCheck> {
        self.checks.iter().find(|check| origin.at == self.case.at && origin.names == [check.name()])
    }

    /// Returns the index of the case's own step at which a run was when it had `reached` so many.
    pub fn own_step(&self, reached: usize) -> Result<Option<usize>, InputError> {
        let steps = [self.rules(), self.body()?].concat();
        Ok(match reached.checked_sub(1).and_then(|last| steps.get(last)) {
            Some(Step::Own(index)) => Some(*index),
            _ => None,
        })
    }

    /// Returns the recipe without the steps after one that has failed, which can play no part.
    pub fn cut_after(&self, reached: usize) -> Result<Option<Self>, InputError> {
        Ok(self.own_step(reached)?.map(|last| Self { steps: Some(last + 1), ..self.clone() }))
    }

    fn quiet(&self) -> Step {
        Step::Added(json!({"request": {"quiet": format_duration(self.rest).to_string()}}))
    }

    /// Returns the steps that come before anything of the case.
    fn rules(&self) -> Vec<Step> {
        let parts = self.plan.iter().flat_map(TrialPlan::parts);
        let rules = parts.filter(|it| {
            !matches!(it.how, Disturbance::StaleRestart(_) | Disturbance::Unobserved { .. })
        });
        rules.map(|plan| Step::Added(plan.step(self.rest))).collect()
    }

    /// Returns the case's own steps, with what the plan puts among them, and the added checks.
    fn body(&self) -> Result<Vec<Step>, InputError> {
        let own = 0..self.steps.unwrap_or(self.case.list("steps")?.len());
        let mut steps = Vec::from_iter(own.map(Step::Own));
        match self.plan.as_ref().map(|plan| (&plan.how, Step::Added(plan.step(self.rest)))) {
            Some((Disturbance::StaleRestart(_), restart)) => steps.extend([self.quiet(), restart]),
            Some((&Disturbance::Unobserved { first, second }, hold)) if second < steps.len() => {
                let release = Step::Added(json!({"release": {"hold": HIDING, "code": 410}}));
                let hidden = [self.quiet(), hold, Step::Own(first), Step::Own(second), release];
                steps.splice(first..=second, hidden);
            }
            _ => {}
        }
        steps.push(self.quiet());
        steps
            .extend(self.written(|it| !it.is_invariant() && self.steps.is_none()).map(Step::Added));
        Ok(steps)
    }

    fn written(&self, is_meant: impl Fn(&&AddedCheck) -> bool) -> impl Iterator<Item = Value> {
        let rest = format_duration(self.rest).to_string();
        self.checks.iter().filter(is_meant).map(move |check| check.written(&rest))
    }

    /// Builds the case file. `from` leads from the directory that it is written to, back to the case's.
    fn file(&self, from: Option<&Path>) -> Result<Node, InputError> {
        let (at, own_steps) = (&self.case.at, self.case.list("steps")?);
        let new = |value: Value| Node::from_json(value, at);
        let own =
            |key| Ok::<_, InputError>(self.case.list(key)?.iter().map(move |it| moved(it, from)));
        let node = |step| match step {
            Step::Own(index) => moved(&own_steps[index], from),
            Step::Added(step) => new(step),
        };

        // Under `run`, the system may have started only just now.
        let first = from.map(|_| self.quiet()).into_iter().chain(self.rules());
        let mut steps = Vec::from_iter(first.map(node));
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
        steps.extend(self.body()?.into_iter().map(node));
        let invariants = own("invariants")?.chain(self.written(|it| it.is_invariant()).map(new));
        let invariants = Vec::from_iter(invariants);

        fields.push(("steps", list(steps)));
        fields.extend((!invariants.is_empty()).then(|| ("invariants", list(invariants))));
        for key in ["onFailure", "finally"] {
            let steps: Vec<Node> = own(key)?.collect();
            fields.extend((!steps.is_empty()).then(|| (key, list(steps))));
        }
        if let Some((from, plan)) = from.zip(self.description()) {
            let description = format!("{} holds {plan}", self.case.id);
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
