//! Finds races that no case is written for: learn, plan, disturb, judge, replay.

mod added_check;
mod baseline;
mod end_state;
mod equivalence;
mod errors;
mod explorer;
mod fields;
mod inputs;
mod judge;
mod moments;
mod observer;
mod plans;
mod queue;
mod recipe;
mod resume;
mod tally;
mod trial;
mod trial_runner;
mod unobserved;

use std::collections::HashMap;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use futures::FutureExt;
use futures::future::join_all;
use tokio::sync::SetOnce;

use super::rerun::Rerun;
use super::run::{Command, Invocation};
use crate::engine::{Connected, RunOptions};
use crate::plan::{Plan, Planned};
use crate::report::exploration::Exploration;
use crate::support::error::{Error, InputError};
use crate::support::sync::locked;
use crate::yaml::Period;
use explorer::{Explorer, Shared, Stop};
use resume::Earlier;
use tally::Tally;

/// The most clusters that one search boots.
const MAX_CLUSTERS: usize = 32;

/// How far `explore` searches.
#[derive(Debug, Clone, clap::Args)]
#[non_exhaustive]
pub struct Search {
    /// Write each finding into this directory, as a case that fails until the bug is fixed
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Vary the objects that a case writes, in place of the timing
    #[arg(long)]
    inputs: bool,
    /// Start no plan after this long
    #[arg(long, value_name = "TIME", default_value = "5m", value_parser = Period::parse)]
    budget: Duration,
    /// The seed for the order of the plans, and for the choice of pairs
    #[arg(long, value_name = "N", default_value = "0")]
    seed: u64,
    /// Try only the plans whose description contains this text; may be repeated
    #[arg(long, value_name = "TEXT")]
    only: Vec<String>,
    /// How long the system must be silent to count as having reacted
    #[arg(long, value_name = "TIME", default_value = "250ms", value_parser = Period::parse)]
    quiet: Duration,
    /// Try plans side by side on this many local clusters, each with a system of its own
    #[arg(long, value_name = "N", default_value = "1")]
    clusters: NonZeroUsize,
    /// After the single plans, try this many pairs of them in each case
    #[arg(long, value_name = "N", default_value = "0")]
    pairs: usize,
    /// Go on from this JSON report: keep its findings, and try only the plans that are left
    #[arg(long, value_name = "FILE")]
    resume: Option<PathBuf>,
    /// Try equivalent plans too, and each on a restarted system with the case's own timeout
    #[arg(long)]
    thorough: bool,
}

/// A search whose input has been checked.
#[derive(Debug)]
pub(super) struct Prepared {
    search: Search,
    subject: String,
    earlier: Option<Earlier>,
}

impl Search {
    fn selects(&self, plan: &str) -> bool {
        self.only.is_empty() || self.only.iter().any(|text| plan.contains(text))
    }

    /// Refuses a plan or options that cannot be explored.
    pub fn prepare(&self, plan: Plan, options: &RunOptions) -> Result<Invocation, InputError> {
        let plan = plan.with_all_rows()?;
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
        if self.clusters.get() > MAX_CLUSTERS {
            return Err(InputError::new(format_args!("--clusters takes at most {MAX_CLUSTERS}")));
        }
        for case in plan.cases().filter(|it| it.unclaimed().is_none() && it.settings.skip.is_none())
        {
            let fault = match &case.suite.system {
                _ if case.requirements()?.disturbs => {
                    "explore takes a plain case, and this disturbs the system by itself, as with `hold`"
                }
                _ if self.inputs && case.foreign_tool().is_some() => {
                    "--inputs takes only case files, and no test of KUTTL or Chainsaw"
                }
                Some(system) if system.has_programs() => continue,
                _ => "explore needs a system with `processes` or `images`; name one with --system",
            };
            return Err(case.at.error(fault));
        }
        let subject = plan.subject();
        let earlier = self.resume.as_deref().map(|it| Earlier::read(it, &subject)).transpose()?;
        let prepared = Prepared { search: self.clone(), subject, earlier };
        Ok(Invocation { plan, command: Command::Explore(Box::new(prepared)) })
    }
}

impl Prepared {
    pub(super) async fn run(&self, connected: &Connected<'_>, rerun: &Rerun) -> Result<(), Error> {
        let (Self { search, subject, earlier }, session) = (self, connected.session);
        let (recorder, info) = (&*session.recorder, connected.cluster.info());
        let empty =
            Exploration { seed: search.seed, subject: subject.clone(), ..Default::default() };
        recorder.edit(|report| report.exploration = Some(empty.clone()));
        let is_own = info.traits().is_host_processes && info.kept_as.is_none() && !info.shared;
        if search.clusters.get() > 1 && !is_own {
            let cause =
                "--clusters needs `local` clusters that this run boots, and that are not kept";
            return Err(InputError::new(cause).into());
        }
        // The plan has one suite, and none of its rows may be left.
        let suite = connected.groups(&HashMap::new()).pop().and_then(|mut it| it.suites.pop());
        let Some((planned, cases)) = suite.filter(|_| !recorder.is_over()) else { return Ok(()) };
        let mut tally = Tally::new(empty);
        earlier.iter().for_each(|earlier| earlier.carry_over(&cases, &mut tally, recorder));
        let shared = Shared {
            search,
            rerun,
            started: Instant::now(),
            baselines: SetOnce::new(),
            tally: Mutex::new(tally),
        };
        let first = Explorer::new(&shared, connected, planned).learn_and_search(&cases);
        let others = (1..search.clusters.get())
            .map(|_| search_on_another_cluster(&shared, connected, planned).boxed_local());
        tokio::join!(first, join_all(others));

        let exploration = locked(&shared.tally).exploration();
        locked(&shared.tally).blocked.drain(..).for_each(|problem| recorder.problem(problem));
        let has_learnt_all = shared.baselines.get().is_some_and(|it| it.len() == cases.len());
        // A shard may well have no plan, and the merged report is then judged as a whole.
        let knows_nothing = exploration.tried == 0 && session.plan.shard.is_none();
        recorder.edit(|report| report.exploration = Some(exploration));
        match knows_nothing && has_learnt_all && !recorder.has_problems() {
            true => Err(Error::Setup("no plan was tried, so nothing is known".into())),
            false => Ok(()),
        }
    }
}

async fn search_on_another_cluster(shared: &Shared<'_>, first: &Connected<'_>, planned: &Planned) {
    let session = first.session;
    let search = async |connected: &Connected<'_>| {
        Explorer::new(shared, connected, planned).join_search().await;
        Ok(())
    };
    let ended =
        async { Ok(session.on(session.acquire().await?.ok_or(Stop(None))?, search).await?) };
    Stop::note(ended.await, &session.recorder);
}
