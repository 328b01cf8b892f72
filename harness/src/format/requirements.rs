//! A walk through a case without a cluster: it finds faults, and what must be ready before the first step.

use std::collections::{BTreeMap, BTreeSet};

use super::access::{Access, Act, SystemUse};
use super::files::Files;
use super::invariant::{Invariant, Rule};
use super::pattern::Pattern;
use super::proxy_steps::{End, ProxyStep, Trap, Victim};
use super::reader::Reader;
use super::row::{Body, Row};
use super::step::{Action, Span, Step};
use super::write::{WriteVerb, Written};
use crate::api::{Collection, Selector};
use crate::cluster::binaries::Tool;
use crate::expr::Scope;
use crate::support::error::{InputError, Position};
use crate::yaml::Node;

const MAX_USE_DEPTH: usize = 16;
const MAX_STEPS: usize = 100_000;

#[derive(Default)]
pub(crate) struct Requirements {
    pub invariants: Vec<Invariant>,
    pub watched: BTreeMap<Collection, Watched>,
    /// What it writes and looks at, where other rows could too.
    pub reaches: BTreeSet<Reach>,
    /// Whether a kind that is unknown at its start may be known later.
    pub adds_kinds: bool,
    pub checks: bool,
    pub reads_counters: bool,
    pub uses_proxy: bool,
    /// Whether it sets a rule in the proxy.
    pub disturbs: bool,
    /// Whether it sees or disturbs the whole system.
    pub alone: bool,
    /// Whether it writes objects of which not even the kind is known before the run.
    pub writes_anywhere: bool,
    /// Each place where it needs a system, with the process that it names.
    pub system_uses: Vec<(Position, Option<String>)>,
    pub commands: Vec<Vec<String>>,
    /// The programs that its commands need on `PATH`.
    pub tools: BTreeSet<Tool>,
    pub accesses: BTreeSet<Access>,
    pub uses: BTreeSet<SystemUse>,
    /// The webhooks and policies that it expects a denial of.
    pub deniers: BTreeSet<String>,
    steps: usize,
    /// The verb of each named rule for the proxy.
    rules: BTreeMap<String, &'static str>,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Reach {
    pub source: Collection,
    /// Whether it stays in the row's namespace, should its kind turn out to be namespaced.
    pub in_own_namespace: bool,
    pub target: Target,
    pub writes: bool,
}

/// Which objects of a kind a row reaches.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Target {
    Named(String),
    /// One whose name only the run can tell, which may be the name that another row uses.
    NamedLater,
    /// Whatever its labels select.
    Selected,
}

pub(crate) struct Watched {
    pub at: Position,
    /// Whether something judges it from the case's start.
    pub from_start: bool,
}

impl Requirements {
    pub fn of(case: &Row, scope: &Scope) -> Result<Self, InputError> {
        let files = &case.suite.files;
        let mut survey = Self::default();
        for node in case.list("invariants")? {
            let Some(invariant) = Invariant::read(&Reader { node, scope, files })? else {
                continue;
            };
            match &invariant.rule {
                Rule::Objects(patterns, _) | Rule::Order(patterns) => survey.watch(patterns, true),
                Rule::NeverLogs(query) => {
                    survey.uses_system(SystemUse::Logs, &invariant.at, query.process.as_deref())
                }
            }
            survey.checks = true;
            survey.invariants.push(invariant);
        }
        match &case.body {
            Body::Steps => survey.walk(case.list("steps")?, &mut scope.clone(), files, 0)?,
            Body::Foreign { test, .. } => test.require(&mut survey, scope, files)?,
            Body::Rust(test) => {
                for (api_version, kind) in test.watched.iter().cloned() {
                    let source =
                        Collection { api_version, kind, namespace: scope.text("namespace") };
                    survey
                        .watched
                        .insert(source, Watched { at: test.at.clone(), from_start: true });
                }
                // Its steps are not known, so it gets all that a case like it may use.
                let alone = case.settings.alone || survey.alone;
                survey.checks = true;
                survey.adds_kinds |= alone;
                survey.reads_counters |= alone && case.suite.system.is_some();
            }
        }
        Ok(survey)
    }

    /// Notes a command, and the tools that it names.
    pub(super) fn command(&mut self, words: Vec<String>) {
        // A shell script says no more than this of what it will start.
        for word in words.iter().flat_map(|it| it.split(|it: char| !it.is_ascii_alphabetic())) {
            self.tools.extend(match word {
                "kubectl" => Some(Tool::Kubectl),
                "helm" => Some(Tool::Helm),
                "kustomize" => Some(Tool::Kustomize),
                _ => None,
            });
        }
        self.adds_kinds = true;
        self.commands.push(words);
    }

    /// Takes in a step that comes while its case runs.
    pub fn add(&mut self, step: &Node, scope: &Scope, files: &Files) -> Result<(), InputError> {
        self.walk(std::slice::from_ref(step), &mut scope.clone(), files, 0)
    }

    pub(super) fn walk(
        &mut self,
        steps: &[Node],
        scope: &mut Scope,
        files: &Files,
        depth: usize,
    ) -> Result<(), InputError> {
        for node in steps {
            let step = Step::read(node, files)?;
            match step.each(scope)? {
                None => self.visit(&step, scope, files, depth)?,
                Some(scopes) => scopes
                    .into_iter()
                    .try_for_each(|mut scope| self.visit(&step, &mut scope, files, depth))?,
            }
            if let Some(name) = &step.keep {
                scope.declare(name);
            }
        }
        Ok(())
    }

    fn visit(
        &mut self,
        step: &Step,
        scope: &mut Scope,
        files: &Files,
        depth: usize,
    ) -> Result<(), InputError> {
        self.steps += 1;
        if self.steps > MAX_STEPS {
            return Err(step
                .at()
                .error(format_args!("one row has more steps than the limit of {MAX_STEPS}")));
        }
        let Some(mut resolved) = step.resolve(scope)? else { return Ok(()) };
        self.checks |= resolved.is_check;
        let is_open =
            |text: &str| resolved.scope.is_partial() && crate::expr::template::is_open(text);
        match &resolved.action {
            Action::Write(write) => {
                self.deniers.extend(write.rejected.iter().map(|rejection| rejection.by.clone()));
                self.writes_anywhere |= write.has_open_objects && !write.dry_run;
                for Written { selector, object, .. } in &write.objects {
                    let source = &selector.source;
                    self.writes_anywhere |=
                        !write.dry_run && (is_open(&source.kind) || is_open(&source.api_version));
                    let status = &object.0["status"];
                    let status = !status.is_null() && *status != serde_json::json!({});
                    let act = Act::Write { verb: write.verb, dry_run: write.dry_run, status };
                    self.accesses.extend(Access::of(selector, &resolved.scope, act));
                    self.adds_kinds |= adds_kinds(&selector.source);
                    // A create with no name gets one that is unique, unless a template gives it one.
                    let may_be_named = selector.name.is_some() || object.0["metadata"].is_string();
                    if may_be_named || write.verb != WriteVerb::Create {
                        self.reach(selector, &resolved.scope, !write.dry_run);
                    }
                }
            }
            Action::Check(check) => self.watch(&check.patterns, check.span == Span::Ever),
            Action::Use(_) if depth == MAX_USE_DEPTH => {
                return Err(step.at().error(format_args!(
                    "`use` is nested past the limit of {MAX_USE_DEPTH}; does a file use itself?"
                )));
            }
            Action::Use(steps) => {
                self.walk(steps, &mut resolved.scope, files, depth + 1)?;
                scope.adopt(resolved.scope);
            }
            Action::Run(command) => self.command(command.clone()),
            Action::Logs(query) => self.uses_system(
                SystemUse::Logs,
                step.at(),
                query.process.as_deref().filter(|it| !is_open(it)),
            ),
            Action::Metrics(query) => {
                self.reads_counters = true;
                self.uses_system(
                    SystemUse::Metrics,
                    step.at(),
                    query.series.process.as_deref().filter(|it| !is_open(it)),
                );
            }
            Action::Proxy(proxy) => self.proxy(step, proxy)?,
            Action::Restart { process, .. } => self.uses_system(
                SystemUse::Restart,
                step.at(),
                Some(process.as_str()).filter(|it| !is_open(it)),
            ),
        }
        Ok(())
    }

    fn proxy(&mut self, step: &Step, proxy: &ProxyStep) -> Result<(), InputError> {
        self.uses_proxy = true;
        self.alone |= proxy.reaches_others();
        let process = match proxy {
            ProxyStep::Arm(Trap { end: Some(End::Restart(Victim::Named(name))), .. }) => {
                Some(name.clone())
            }
            _ => None,
        };
        self.system_uses.push((step.at().clone(), process));
        let (verbs, name) = match proxy {
            ProxyStep::Release { hold, .. } if self.rules.get(hold) != Some(&"hold") => {
                ("`hold`", hold)
            }
            ProxyStep::Caught(name) if !self.rules.contains_key(name) => {
                ("`hold`, `fail` or `kill`", name)
            }
            ProxyStep::Arm(_) => {
                self.disturbs = true;
                self.rules.extend(step.keep.clone().map(|name| (name, step.verb)));
                return Ok(());
            }
            _ => return Ok(()),
        };
        Err(step.at().error(format_args!("no earlier {verbs} has `as: {name}`")))
    }

    pub(super) fn watch(&mut self, patterns: &[Pattern], from_start: bool) {
        for pattern in patterns {
            let source = &pattern.selector.source;
            self.adds_kinds |= adds_kinds(source);
            self.reach(&pattern.selector, &pattern.scope, false);
            self.accesses.extend(Access::of(&pattern.selector, &pattern.scope, Act::Watch));
            self.watched
                .entry(source.clone())
                .or_insert_with(|| Watched { at: pattern.at.clone(), from_start })
                .from_start |= from_start;
        }
    }

    pub(super) fn reach(&mut self, selector: &Selector, scope: &Scope, writes: bool) {
        let own = scope.text("namespace").unwrap_or_default();
        let is_open = |text: &str| scope.is_partial() && crate::expr::template::is_open(text);
        let is_own = |text: &String| text.contains(&own);
        let target = match &selector.name {
            Some(name) if is_own(name) => return,
            Some(name) if is_open(name) => Target::NamedLater,
            Some(name) => Target::Named(name.clone()),
            None if selector.labels.iter().any(|(key, value)| is_own(key) || is_own(value)) => {
                return;
            }
            None => Target::Selected,
        };
        let in_own_namespace = selector.source.namespace.as_ref().is_some_and(is_own);
        self.reaches.insert(Reach {
            source: selector.source.clone(),
            in_own_namespace,
            target,
            writes,
        });
    }

    fn uses_system(&mut self, how: SystemUse, at: &Position, process: Option<&str>) {
        self.uses.insert(how);
        self.alone = true;
        self.system_uses.push((at.clone(), process.map(str::to_owned)));
    }
}

fn adds_kinds(source: &Collection) -> bool {
    matches!(source.kind.as_str(), "CustomResourceDefinition" | "APIService")
}
