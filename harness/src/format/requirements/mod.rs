//! Reads a row's steps without a cluster, to find its faults and what it needs before it starts.

mod access;
mod reach;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

pub(crate) use access::{Access, Act, Identity};
pub(crate) use reach::{NAMESPACE_PREFIX, PLACEHOLDER_NAMESPACE, Reach, Reached};

use super::files::Files;
use super::invariant::Invariant;
use super::objects::OpenIdentity;
use super::pattern::Pattern;
use super::reader::Reader;
use super::row::{Body, Row};
use super::step::{Resolved, WrittenStep};
use super::system::Method;
use crate::api::{Collection, Selector};
use crate::cluster::binaries::Tool;
use crate::expr::Scope;
use crate::support::error::{InputError, Position};
use crate::yaml::Node;

const MAX_STEPS: usize = 100_000;

/// What a row needs, as far as its files tell. Each verb adds its own part.
#[derive(Default)]
pub(crate) struct Requirements {
    pub invariants: Vec<Invariant>,
    pub watched: BTreeMap<Collection, Watched>,
    /// The objects that it writes or looks at, and that other rows could reach too.
    pub reaches: BTreeSet<Reach>,
    /// Whether a kind that the cluster lacks at its start may appear while it runs.
    pub adds_kinds: bool,
    /// Whether it has an invariant, or a step that is a check.
    pub checks: bool,
    pub reads_counters: bool,
    pub uses_proxy: bool,
    /// Whether it needs the containers of its own pods to run.
    pub needs_kubelet: bool,
    /// Those in whose names it sends requests.
    pub identities: BTreeSet<Identity>,
    /// The first of its steps that installs another system.
    pub upgrades: Option<Position>,
    /// Whether it sets a rule in the proxy.
    pub disturbs: bool,
    /// Whether it sees or disturbs the whole system.
    pub alone: bool,
    /// Whether it writes objects of which not even the kind is known before the run.
    pub writes_anywhere: bool,
    /// The places where it needs a system, each with the process that it names there.
    pub system_uses: Vec<(Position, Option<String>)>,
    pub commands: Vec<Vec<String>>,
    /// The tools that are worth downloading before its commands start.
    pub likely_tools: BTreeSet<Tool>,
    /// What it does to objects. The rights that it needs follow from this and from `uses`.
    pub accesses: BTreeSet<Access>,
    pub uses: BTreeSet<SystemUse>,
    /// The webhooks and policies from which it expects a denial.
    pub deniers: BTreeSet<String>,
    /// The rules that the steps so far have set in the proxy, by their `as` names.
    pub(super) rules: BTreeMap<String, RuleKind>,
    /// The `as` names of the steps so far.
    pub(super) names: BTreeSet<String>,
    /// The part of the row whose steps are being read.
    part: Part,
    /// How many steps have been read so far.
    steps: usize,
}

pub(crate) struct Watched {
    pub at: Position,
    /// Whether a check needs the history of these objects from the start of the case.
    pub from_start: bool,
}

/// What a row does to the system under test.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum SystemUse {
    Logs,
    Metrics,
    Restart,
    /// It asks the pods directly whether they serve their webhooks.
    Serving,
    Stop,
    /// It looks for the replica that leads.
    Leases,
    Http(Method),
}

/// A list of steps.
#[derive(Default, Clone, Copy, PartialEq, Eq)]
enum Part {
    #[default]
    Case,
    /// The `setup` of a suite.
    Setup,
    /// `onFailure` or `finally`.
    AfterSteps,
}

/// The verb that has set a rule in the proxy.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum RuleKind {
    Hold,
    Fail,
    Kill,
}

/// One step of a row, as its verb sees it when it is asked what it needs.
pub(super) struct Visit<'a> {
    pub requirements: &'a mut Requirements,
    pub at: &'a Position,
    /// The `as` name of the step.
    pub keep: Option<&'a str>,
    /// The scope in which the step was read.
    pub scope: Scope,
    /// The scope of the steps that follow it.
    pub outer_scope: &'a mut Scope,
    pub files: &'a Files,
    /// How many `use` steps it is inside.
    pub depth: usize,
}

impl Visit<'_> {
    /// Refuses a step in `onFailure` or `finally`, if it does its work only while the case runs.
    pub fn refuse_after_steps(&self) -> Result<(), InputError> {
        match self.requirements.part {
            Part::AfterSteps => Err(self.at.error("the case is over when this step would run")),
            Part::Case | Part::Setup => Ok(()),
        }
    }

    /// Refuses a step in a suite's `setup`, if its effect ends with the steps beside it.
    pub fn refuse_in_setup(&self) -> Result<(), InputError> {
        match self.requirements.part {
            Part::Setup => Err(self.at.error("this step belongs in a case, and not in `setup`")),
            Part::Case | Part::AfterSteps => Ok(()),
        }
    }

    /// Refuses a step anywhere but among a case's `steps`.
    pub fn refuse_outside_steps(&self) -> Result<(), InputError> {
        self.refuse_in_setup().and(self.refuse_after_steps())
    }
}

impl Requirements {
    pub fn of(row: &Row, scope: &Scope) -> Result<Self, InputError> {
        let files = &row.suite.files;
        let part = if row.is_setup { Part::Setup } else { Part::Case };
        let (mut requirements, mut later) = (Self { part, ..Self::default() }, scope.clone());
        for node in row.invariants()? {
            if let Some(invariant) = Invariant::read(&Reader { node, scope, files })? {
                invariant.require(&mut requirements);
                requirements.checks = true;
                requirements.invariants.push(invariant);
            }
        }
        // An exit is seen in the pods that a step on logs may read, so it needs the same.
        for process in &row.settings.may_exit {
            requirements.use_system(SystemUse::Logs, &row.at, Some(process));
        }
        match &row.body {
            Body::Steps => requirements.walk(row.steps()?, &mut later, files, 0)?,
            Body::Foreign { test, .. } => {
                let (before, after) = row.steps_around()?;
                requirements.walk(before, &mut later, files, 0)?;
                test.require(&mut requirements, scope, files)?;
                requirements.walk(after, &mut later, files, 0)?;
                requirements.checks = true;
            }
            Body::Rust(test) => {
                for (api_version, kind) in test.watched.iter().cloned() {
                    let namespace = scope.text("namespace");
                    let watched = Watched { at: test.at.clone(), from_start: true };
                    requirements
                        .watched
                        .insert(Collection { api_version, kind, namespace }, watched);
                }
                // Its steps are not known yet, so it gets all that its settings would let them use.
                let alone = row.settings.alone || requirements.alone;
                requirements.checks = true;
                requirements.adds_kinds |= alone;
                requirements.reads_counters |= alone && row.suite.system.is_some();
            }
        }
        // What runs after the steps does not make a case check anything.
        let checks = requirements.checks;
        requirements.part = Part::AfterSteps;
        for steps in [row.on_failure()?, row.finally()?] {
            requirements.walk(steps, &mut later.clone(), files, 0)?;
        }
        Ok(Self { checks, ..requirements })
    }

    /// Adds the needs of a step that a Rust test asks for while it runs.
    pub fn add(&mut self, step: &Node, scope: &Scope, files: &Files) -> Result<(), InputError> {
        self.walk(std::slice::from_ref(step), &mut scope.clone(), files, 0)
    }

    /// Adds the needs of `steps`, and declares the names of their results in `scope`.
    pub(super) fn walk(
        &mut self,
        steps: &[Node],
        scope: &mut Scope,
        files: &Files,
        depth: usize,
    ) -> Result<(), InputError> {
        for node in steps {
            let step = WrittenStep::read(node, files)?;
            match step.each(scope)? {
                None => self.visit(&step, scope, files, depth)?,
                Some(scopes) => scopes
                    .into_iter()
                    .try_for_each(|mut scope| self.visit(&step, &mut scope, files, depth))?,
            }
            if let Some(name) = &step.keep {
                scope.declare(name);
                self.names.insert(name.clone());
            }
        }
        Ok(())
    }

    fn visit(
        &mut self,
        step: &WrittenStep,
        outer_scope: &mut Scope,
        files: &Files,
        depth: usize,
    ) -> Result<(), InputError> {
        let (at, keep) = (step.at(), step.keep.as_deref());
        self.steps += 1;
        if self.steps > MAX_STEPS {
            return Err(
                at.error(format_args!("one row has more steps than the limit of {MAX_STEPS}"))
            );
        }
        let Some(Resolved { action, scope, .. }) = step.resolve(outer_scope)? else {
            return Ok(());
        };
        self.checks |= action.is_check();
        action.require(&mut Visit {
            requirements: self,
            at,
            keep,
            scope,
            outer_scope,
            files,
            depth,
        })
    }

    /// Notes a command, and the tools that it names.
    pub(super) fn command(&mut self, words: Vec<String>) {
        // A tool that this guess misses is downloaded when the command starts it.
        for word in words.iter().flat_map(|it| it.split(|it: char| !it.is_ascii_alphabetic())) {
            self.likely_tools.extend(Tool::FOR_COMMANDS.into_iter().find(|it| it.name() == word));
        }
        self.adds_kinds = true;
        self.commands.push(words);
    }

    /// Notes that the row needs a watch on what these patterns select.
    pub(super) fn watch(&mut self, patterns: &[Pattern], from_start: bool) {
        for Pattern { at, selector, open, scope, .. } in patterns {
            self.reach(selector, *open, scope, false);
            self.access(selector, None, *open, scope, Act::Watch);
            let watched = self.watched.entry(selector.source.clone());
            watched.or_insert_with(|| Watched { at: at.clone(), from_start }).from_start |=
                from_start;
        }
    }

    /// Notes that the row needs the right to `act` on these objects.
    pub(super) fn access(
        &mut self,
        selector: &Selector,
        subresource: Option<&str>,
        open: OpenIdentity,
        scope: &Scope,
        act: Act,
    ) {
        self.adds_kinds |= crate::api::defines_kinds(&selector.source.kind);
        self.accesses.extend(Access::of(selector, subresource, open, scope, act));
    }

    /// Notes that the row needs a lock on these objects, unless they can only be its own.
    pub(super) fn reach(
        &mut self,
        selector: &Selector,
        open: OpenIdentity,
        scope: &Scope,
        writes: bool,
    ) {
        self.reaches.extend(Reach::of(selector, open, scope, writes));
    }

    /// Notes that the row needs the whole system to itself, and that it must have this `process`.
    pub(super) fn use_system(&mut self, how: SystemUse, at: &Position, process: Option<&str>) {
        self.uses.insert(how);
        self.alone = true;
        self.system_uses.push((at.clone(), process.map(str::to_owned)));
    }

    /// Notes that the row needs a system behind the proxy, and that it must have this `process`.
    pub(super) fn use_proxy(&mut self, at: &Position, process: Option<&str>) {
        self.uses_proxy = true;
        self.system_uses.push((at.clone(), process.map(str::to_owned)));
    }
}
