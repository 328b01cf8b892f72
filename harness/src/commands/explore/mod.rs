//! Finds races that no case is written for: learn, plan, disturb, judge, replay.

mod errors;
mod moments;
mod plans;
mod recipe;
mod trial_runner;

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::rerun::Rerun;
use super::run::{Command, Invocation};
use crate::engine::fault::FaultKind;
use crate::engine::{Connected, Recorder, RunOptions};
use crate::format::row::Row;
use crate::plan::Plan;
use crate::report::exploration::{Discovery, Exploration, Symptom};
use crate::report::{CaseReport, Verdict};
use crate::support::error::{Error, InputError};
use crate::support::progress::Progress;
use crate::yaml::Period;
use plans::TrialPlan;
use recipe::{AddedCheck, Recipe};
use trial_runner::{KindInNamespace, Trial, TrialRunner};

const UNDISTURBED_RUNS: usize = 3;
const REPLAYS: usize = 2;

/// How far `explore` searches.
#[derive(Debug, Clone, clap::Args)]
#[non_exhaustive]
pub struct Search {
    /// Write each finding into this directory, as a case that fails until the bug is mended
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Start no plan after this long
    #[arg(long, value_name = "TIME", default_value = "5m", value_parser = Period::parse)]
    budget: Duration,
    /// Orders the plans that are equally likely
    #[arg(long, value_name = "N", default_value = "0")]
    seed: u64,
    /// Only the plans whose description holds this text; may be repeated
    #[arg(long, value_name = "TEXT")]
    only: Vec<String>,
    /// How long the system must be silent to count as having reacted
    #[arg(long, value_name = "TIME", default_value = "250ms", value_parser = Period::parse)]
    quiet: Duration,
}

/// What the undisturbed runs of a case have in common.
struct Baseline<'a> {
    case: &'a Row,
    plans: Vec<TrialPlan>,
    counts: BTreeMap<KindInNamespace, usize>,
    logs: Vec<Vec<String>>,
}

/// How a trial failed. Two plans with the same one are taken to have one cause.
#[derive(PartialEq)]
struct Signature(Symptom, String);

enum Judgement {
    Held,
    NotTried,
    Failed(Signature),
}

/// A search that is under way.
struct Explorer<'a> {
    search: &'a Search,
    trials: TrialRunner<'a>,
    recorder: &'a Recorder,
    rerun: &'a Rerun,
    tally: Exploration,
    /// One for each of the tally's findings.
    signatures: Vec<Signature>,
}

/// Ends the search early: with an error, or because the run is interrupted.
struct Stop(Option<Error>);

impl<E: Into<Error>> From<E> for Stop {
    fn from(error: E) -> Self {
        Self(Some(error.into()))
    }
}

impl Search {
    /// Refuses a plan or options that cannot be explored.
    pub fn prepare(&self, plan: Plan, options: &RunOptions) -> Result<Invocation, InputError> {
        if let [_, second, ..] = plan.suites.as_slice() {
            let name = &second.suite.name;
            return Err(InputError::new(format_args!(
                "explore takes cases of one suite, and {name} is a second"
            )));
        }
        if options.repeat.get() > 1 || options.namespace.is_some() {
            return Err(InputError::new(
                "explore repeats cases by itself, each time in a new namespace, so it takes neither --repeat nor --namespace",
            ));
        }
        for case in plan.cases().filter(|it| it.unclaimed().is_none() && it.settings.skip.is_none())
        {
            let fault = match &case.suite.system {
                _ if case.requirements()?.disturbs => {
                    "explore takes a plain case, and this has a `hold`, `fail` or `kill`"
                }
                Some(system) if system.has_programs() => continue,
                _ => "explore needs a system with `processes` or `images`; name one with --system",
            };
            return Err(case.at.error(fault));
        }
        Ok(Invocation { plan, command: Command::Explore(self.clone()) })
    }

    pub(super) async fn run(&self, connected: &Connected<'_>, rerun: &Rerun) -> Result<(), Error> {
        let (recorder, progress) = (&*connected.session.recorder, connected.session.progress);
        // The plan has one suite, and none of its rows may be left.
        let suite = connected.groups(&HashMap::new()).pop().and_then(|mut it| it.suites.pop());
        let Some((planned, cases)) = suite.filter(|_| !recorder.is_over()) else { return Ok(()) };
        let mut explorer = Explorer {
            search: self,
            trials: TrialRunner::new(connected, planned),
            recorder,
            rerun,
            tally: Exploration { seed: self.seed, ..Exploration::default() },
            signatures: Vec::new(),
        };
        let ended = explorer.all(&cases, progress).await;
        recorder.edit(|report| report.exploration = Some(explorer.tally.clone()));
        explorer.trials.finish().await;
        // It is noted here so that it comes before any problem with the cluster's release.
        if let Err(Stop(Some(error))) = ended {
            recorder.problem(error.into());
        }
        Ok(())
    }
}

impl Explorer<'_> {
    async fn all(&mut self, cases: &[Arc<Row>], progress: &Progress) -> Result<(), Stop> {
        let (started, mut baselines) = (Instant::now(), Vec::new());
        for case in cases {
            progress.stage(format_args!("learning {}", case.id));
            baselines.extend(self.learn(case).await?);
        }
        let mut plans: Vec<_> =
            baselines.iter().flat_map(|it| it.plans.iter().map(move |plan| (it, plan))).collect();
        let only = &self.search.only;
        plans.retain(|(_, plan)| {
            only.is_empty() || only.iter().any(|it| plan.to_string().contains(it))
        });
        fastrand::Rng::with_seed(self.search.seed).shuffle(&mut plans);
        plans.sort_by_key(|(_, plan)| plan.rank());
        self.tally.left = plans.len();
        let mut times = Vec::new();
        for ((baseline, plan), number) in plans.iter().zip(1..) {
            if started.elapsed() >= self.search.budget {
                break;
            }
            progress.stage(format_args!("plan {number}/{}: {plan}", plans.len()));
            let began = Instant::now();
            let recipe =
                Recipe { plan: Some(plan), ..self.recipe(baseline.case, &baseline.counts) };
            let trial = self.run(&recipe).await?;
            times.push(began.elapsed());
            times.sort_unstable();
            self.tally.seconds_a_plan = times[times.len() / 2].as_secs_f64();
            self.tally.left -= 1;
            self.follow_up(recipe, plan, trial, &baseline.logs).await?;
        }
        match self.tally.tried {
            0 if baselines.len() == cases.len() => {
                Err(Error::Setup("no plan was tried, so nothing is known".into()).into())
            }
            _ => Ok(()),
        }
    }

    fn recipe<'a>(
        &self,
        case: &'a Row,
        counts: &'a BTreeMap<KindInNamespace, usize>,
    ) -> Recipe<'a> {
        let rest = humantime::format_duration(self.search.quiet).to_string();
        Recipe { case, plan: None, rest, counts, forbidden: None, steps: None }
    }

    async fn run(&mut self, recipe: &Recipe<'_>) -> Result<Trial, Stop> {
        let trial = self.trials.trial(recipe.case()?, self.search.quiet, recipe.plan.is_none());
        trial.await?.ok_or(Stop(None))
    }

    /// Runs a case undisturbed to learn its plans. Gives `None` if it does not pass even so.
    async fn learn<'a>(&mut self, case: &'a Row) -> Result<Option<Baseline<'a>>, Stop> {
        let (mut runs, no_counts) = (Vec::new(), BTreeMap::new());
        for _ in 0..UNDISTURBED_RUNS {
            let trial = self.run(&self.recipe(case, &no_counts)).await?;
            if trial.report.verdict != Verdict::Passed {
                let reason =
                    Some("it does not pass undisturbed, so it was not explored".to_owned());
                self.recorder.finished(case, CaseReport { reason, ..trial.report });
                return Ok(None);
            }
            runs.push(trial);
        }
        self.recorder.finished(case, runs[0].report.clone());
        let traffic: Vec<_> = runs.iter().map(|run| (&*run.traffic, namespace(run))).collect();
        let plans = plans::all(&moments::common(&traffic), &self.trials.processes());
        let counts = runs.iter().map(|run| {
            let general = |(place, count): (&KindInNamespace, &usize)| {
                let namespace = place.namespace.replace(namespace(run), "$NAMESPACE");
                (KindInNamespace { namespace, ..place.clone() }, *count)
            };
            BTreeMap::from_iter(run.counts.iter().map(general))
        });
        let counts = counts.reduce(|mut common, other| {
            common.retain(|place, count| other.get(place) == Some(count));
            common
        });
        let logs = runs.into_iter().map(|run| run.log).collect();
        Ok(Some(Baseline { case, plans, counts: counts.unwrap_or_default(), logs }))
    }

    async fn follow_up(
        &mut self,
        mut recipe: Recipe<'_>,
        plan: &TrialPlan,
        mut trial: Trial,
        usual: &[Vec<String>],
    ) -> Result<(), Stop> {
        let mut judgement = judge(&trial, &recipe);
        match judgement {
            Judgement::NotTried => self.tally.not_tried += 1,
            _ => self.tally.tried += 1,
        }
        if matches!(judgement, Judgement::Held) && plan.only_delays() {
            recipe.forbidden = errors::first_new(&trial.log, namespace(&trial), usual);
            if let Some(pattern) = recipe.forbidden.clone() {
                judgement = Judgement::Failed(Signature(Symptom::ErrorLogged, pattern));
            }
        }
        let Judgement::Failed(signature) = judgement else { return Ok(()) };
        if let Some(known) = self.signatures.iter().position(|known| *known == signature) {
            self.tally.findings[known].plans.push(plan.to_string());
            return Ok(());
        }
        if signature.0 == Symptom::ErrorLogged {
            // Only a run that forbids the line shows in which step it comes.
            trial = self.run(&recipe).await?;
        }
        // The first step is the plan's. Those after the one that failed can play no part.
        let needed = trial.reached.saturating_sub(1);
        let can_shrink = (1..=recipe.case.list("steps")?.len()).contains(&needed);
        let shrunk = can_shrink.then(|| Recipe { steps: Some(needed), ..recipe.clone() });
        for recipe in shrunk.into_iter().filter(|it| it.case().is_ok()).chain([recipe]) {
            if let Some(report) = self.replay(&recipe, &signature).await? {
                return self.found(&recipe, plan, signature, report);
            }
        }
        self.tally.unconfirmed.push(format!("{plan}, in {}: {}", trial.report.id, signature.1));
        Ok(())
    }

    /// Runs a recipe again, and gives the last report if every replay failed in the same way.
    async fn replay(
        &mut self,
        recipe: &Recipe<'_>,
        signature: &Signature,
    ) -> Result<Option<CaseReport>, Stop> {
        let mut last = None;
        for _ in 0..REPLAYS {
            let trial = self.run(recipe).await?;
            if !matches!(judge(&trial, recipe), Judgement::Failed(again) if again == *signature) {
                return Ok(None);
            }
            last = Some(trial.report);
        }
        Ok(last)
    }

    fn found(
        &mut self,
        recipe: &Recipe,
        plan: &TrialPlan,
        signature: Signature,
        mut report: CaseReport,
    ) -> Result<(), Stop> {
        let case = recipe.case;
        report.id = format!("{}/finding-{}", case.id, self.signatures.len() + 1);
        report.description = format!("when we {plan}");
        let name = case.id.split_once('/').map_or(&*case.id, |(_, name)| name);
        let stem = name.replace(|it: char| !it.is_alphanumeric(), "-") + "-finding";
        let file = self.search.out.as_deref().map(|out| recipe.write(out, &stem)).transpose()?;
        if let Some(finding) = &mut report.finding {
            finding.rerun = match &file {
                Some(file) => self.rerun.of_file(file, case),
                None => "explore with --out DIR, which writes this as a case".to_owned(),
            };
        }
        let plans = vec![plan.to_string()];
        self.tally.findings.push(Discovery {
            id: report.id.clone(),
            symptom: signature.0,
            plans,
            file,
        });
        self.signatures.push(signature);
        self.recorder.finished(case, report);
        Ok(())
    }
}

fn namespace(trial: &Trial) -> &str {
    trial.report.namespace.as_deref().unwrap_or(moments::OWN)
}

fn judge(trial: &Trial, recipe: &Recipe) -> Judgement {
    let finding = match (trial.report.verdict, &trial.report.finding) {
        _ if !trial.rule_fired => return Judgement::NotTried,
        (Verdict::Passed | Verdict::KnownFailure, _) => return Judgement::Held,
        (Verdict::Failed, Some(finding)) => finding,
        _ => return Judgement::NotTried,
    };
    // A webhook that is down, or whose own write has failed, is right to refuse the case's write.
    let by_webhook = trial.fault.as_ref().is_some_and(|it| it.kind == FaultKind::WebhookError);
    if by_webhook && !trial.crashed && !recipe.plan.is_some_and(TrialPlan::only_delays) {
        return Judgement::NotTried;
    }
    let seen = finding.differences.iter().map(|it| format!("{} {}", it.path, it.actual));
    let seen =
        errors::pattern(&Vec::from_iter(seen).join(" "), namespace(trial)).unwrap_or_default();
    let origin = trial.fault.as_ref().and_then(|fault| fault.origin.as_ref());
    Judgement::Failed(match origin.and_then(|origin| recipe.added_check(origin)) {
        _ if trial.crashed => Signature(Symptom::Crash, "a crash".to_owned()),
        Some(AddedCheck::NoNewError(pattern)) => {
            Signature(Symptom::ErrorLogged, pattern.to_owned())
        }
        Some(AddedCheck::EndState(..)) => Signature(Symptom::EndState, finding.check.clone()),
        None => Signature(
            Symptom::Check,
            format!("{}:{}: {} {seen}", finding.file.display(), finding.line, finding.check),
        ),
    })
}
