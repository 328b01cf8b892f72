//! Runs cases one after another, on one system, and records what it did.

mod clean_up;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use tokio::time::Instant;

use super::end_state::EndState;
use super::equivalence;
use super::inputs::notices::Notices;
use super::inputs::symptoms::place_of_panic;
use super::observer::{Footprint, Observer};
use super::plans::SystemTraits;
use super::trial::Trial;
use crate::api::{ApiError, Resource};
use crate::engine::fault::Fault;
use crate::engine::{Access, Connected, CreatedObjects, Runner};
use crate::format::row::Row;
use crate::format::system::{OldLease, RestartUntil};
use crate::matching::Schemas;
use crate::plan::Planned;
use crate::proxy::{Record, Scope, Session, Verb};
use crate::report::Verdict;
use crate::supervisor::cluster_lease::Turn;
use crate::supervisor::system_handle::SystemHandle;
use crate::support::error::{Error, InputError};
use crate::support::sync::locked;
use crate::support::timeouts::scaled;

const RESTART: Duration = Duration::from_secs(180);
/// How long a new process gets to open its first watch.
const START: Duration = Duration::from_secs(10);
/// How long a process may take to end once it has logged a panic.
const EXIT: Duration = Duration::from_secs(1);

pub(super) struct TrialRunner<'a> {
    connected: &'a Connected<'a>,
    planned: &'a Planned,
    deployed: Option<Deployed>,
    /// The resources that the system watches once it has started. The first restart shows them.
    watched: Option<BTreeSet<String>>,
    /// See [`SystemTraits::takes_stale_lists`].
    takes_stale_lists: bool,
    /// Whether the last trial has passed or disturbed nothing, so that the system is taken to be as
    /// good as a new one.
    is_reusable: bool,
    reads_notices: bool,
}

/// The state in which a trial finds the system.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Start {
    Restarted,
    /// It is restarted only if the last trial may have harmed it.
    AsLeft,
}

/// A deployed system, with the objects of its suite's setup.
struct Deployed {
    runner: Runner,
    setup: Option<Arc<CreatedObjects>>,
    /// On a shared cluster, no other process runs a case meanwhile.
    _turn: Option<Turn>,
}

/// What is read from the cluster once a trial's steps have passed.
#[derive(Clone, Copy)]
pub(super) enum Purpose<'a> {
    /// The trial is undisturbed. Its state is read once it has been `lasting` that long.
    Learn { footprint: Option<&'a Footprint>, lasting: Duration },
    /// See [`Observer::wait`].
    Compare {
        footprint: &'a Footprint,
        is_final: &'a dyn Fn(&EndState) -> bool,
        patience: Duration,
    },
    /// The case has every check that it needs.
    Replay,
}

impl<'a> TrialRunner<'a> {
    pub(super) fn new(
        connected: &'a Connected<'a>,
        planned: &'a Planned,
        reads_notices: bool,
    ) -> Self {
        Self {
            reads_notices,
            connected,
            planned,
            deployed: None,
            watched: None,
            takes_stale_lists: false,
            is_reusable: false,
        }
    }

    pub fn is_reusable(&self) -> bool {
        self.is_reusable
    }

    /// Deploys the system, which the first trial would otherwise do.
    pub async fn deploy(&mut self) -> Result<(), Error> {
        let interrupt = &self.connected.session.recorder.interrupt;
        interrupt.run_until_cancelled(self.set_up()).await.unwrap_or(Ok(()))
    }

    /// Notes that the last trial may have harmed the system, although its steps have passed.
    pub fn needs_restart(&mut self) {
        self.is_reusable = false;
    }

    /// Notes that the last trial has not harmed the system, although one of its steps has failed.
    pub fn needs_no_restart(&mut self) {
        self.is_reusable = true;
    }

    pub async fn schemas(&self, resource: &Resource) -> Result<Option<Arc<Schemas>>, ApiError> {
        let Some(Deployed { runner, .. }) = &self.deployed else { return Ok(None) };
        runner.environment.schemas(resource).await
    }

    pub async fn system_traits(&self) -> Result<SystemTraits, Error> {
        let system = self.deployed.as_ref().and_then(|deployed| deployed.runner.system());
        let (processes, replicas) = match system {
            Some(system) => (system.processes(), system.replicas(true).await?),
            None => Default::default(),
        };
        let has_follower = |process: &&String| {
            let own = Vec::from_iter(replicas.iter().filter(|it| it.process == **process));
            own.len() > 1 && own.iter().filter(|it| !it.leases.is_empty()).count() == 1
        };
        let with_followers = processes.iter().filter(has_follower).cloned().collect();
        Ok(SystemTraits { processes, with_followers, takes_stale_lists: self.takes_stale_lists })
    }

    /// Runs a case once, after the system has been quiet for `rest`. Gives `None` if the run is
    /// interrupted.
    pub async fn trial(
        &mut self,
        case: Row,
        rest: Duration,
        begin: Start,
        purpose: Purpose<'_>,
    ) -> Result<Option<Trial>, Error> {
        let interrupt = &self.connected.session.recorder.interrupt;
        // A system that was just deployed is restarted too, so that every run begins alike.
        let restarts = begin == Start::Restarted || !self.is_reusable;
        let Some(session) = interrupt
            .run_until_cancelled(self.prepare(rest, restarts))
            .await
            .transpose()?
            .flatten()
        else {
            return Ok(None);
        };
        let Some(Deployed { runner, .. }) = &self.deployed else { return Ok(None) };
        let (case, start) = (Arc::new(case), session.read(|record| record.traffic.len()));
        let (created_objects, system) = (runner.created_objects(&case), system_of(runner)?);
        let (mut crashed, mut broken) = (false, None);
        let stop = async {
            tokio::select! {
                biased;
                fault = runner.stopped() => fault,
                cause = runner.cluster.broken() => Fault::inconclusive(broken.insert(cause)),
                cause = system.died() => {
                    crashed = true;
                    Fault::failed(cause)
                }
            }
        };
        let footprint = match purpose {
            Purpose::Learn { footprint, .. } => footprint,
            Purpose::Compare { footprint, .. } => Some(footprint),
            Purpose::Replay => None,
        };
        let own = &created_objects.namespace;
        let mut observer = Observer::start(runner, &session, own, rest, footprint.cloned()).await?;
        let (mut traffic, mut end_states, began) = (Vec::new(), Ok(Vec::new()), Instant::now());
        let look = async {
            end_states = match purpose {
                Purpose::Learn { lasting, .. } => {
                    let synced = session.sync().await;
                    traffic = session.read(|record| record.traffic[start..].to_vec());
                    synced.and(observer.learn(&traffic, began + lasting).await)
                }
                Purpose::Compare { is_final, patience, .. } => {
                    observer.wait(is_final, patience).await.map(|state| vec![state])
                }
                Purpose::Replay => return,
            };
        };
        let look = async { _ = interrupt.run_until_cancelled(look).await };
        let outcome = runner.observe(&case, &created_objects, stop, look).await;
        let Observer { footprint, .. } = observer;
        self.takes_stale_lists |=
            session.read(|it| it.traffic.iter().any(|it| it.message.may_be_stale));
        broken.map_or(Ok(()), Err)?;
        // The case may have found the death first.
        crashed |= runner.environment.death.borrow().is_some() && system.death().await?.is_some();
        let bad_input = outcome.bad_input().map(InputError::new);
        let mut trial = Trial {
            report: outcome.report,
            fault: outcome.fault,
            traffic,
            log: Vec::new(),
            writes: Vec::new(),
            notices: Notices::default(),
            rules_fired: 0,
            reached: 0,
            crashed,
            is_after_restart: restarts,
            end_states: end_states?,
            footprint,
            hid_nothing: false,
            held: None,
        };
        if let Some(context) = outcome.context {
            let traffic = context.traffic.get();
            trial.rules_fired = traffic.map_or(0, |it| it.session.read(Record::rules_fired));
            trial.writes.clone_from(&locked(&context.writes));
            trial.hid_nothing = traffic.is_some_and(|it| {
                it.session.read(|record| {
                    let lag = record.catches().find_map(|it| Some((&it.message.call, it.end?.0)));
                    lag.is_some_and(|(held, end)| {
                        equivalence::hid_nothing(held, end, &record.traffic, rest)
                    })
                })
            });
            trial.reached = context.reached.load(Ordering::Relaxed);
            trial.log = system
                .log(context.log_start, false)
                .await?
                .0
                .into_iter()
                .map(|it| it.text)
                .collect();
        }
        if !crashed && place_of_panic(&trial.log).is_some() {
            // The log has the panic before the process has ended, and it may also recover.
            crashed = tokio::time::timeout(scaled(EXIT), system.died()).await.is_ok();
            trial.crashed = crashed;
        }
        if self.reads_notices && !trial.end_states.is_empty() {
            trial.notices = Notices::read(runner, &trial.writes, own).await?;
        }
        let is_unharmed = match trial.report.verdict {
            Verdict::Inconclusive => trial.rules_fired == 0,
            verdict => verdict == Verdict::Passed,
        };
        self.is_reusable = is_unharmed && !crashed;
        trial.held = self.clean_up(&case, &created_objects, &session, start, crashed).await?;
        match bad_input {
            Some(error) => Err(error.into()),
            None => Ok((!interrupt.is_cancelled()).then_some(trial)),
        }
    }

    /// Restarts the system if need be, waits until it is quiet, and gives the record of its traffic.
    async fn prepare(&mut self, rest: Duration, restarts: bool) -> Result<Option<Session>, Error> {
        if self.deployed.is_none() {
            self.set_up().await?;
        }
        let Some(deployed) = &self.deployed else { return Ok(None) };
        let system = system_of(&deployed.runner)?;
        let socket = system.proxy().ok_or_else(|| {
            Error::Setup(
                "explore needs a system whose host processes pass through the proxy".into(),
            )
        })?;
        let session = Session::open(socket, Scope { namespace: None, detail: true }).await?;
        if restarts {
            let now = restart(system, &session, self.watched.as_ref()).await?;
            // A watch that a leftover of an earlier run has caused need not come again.
            self.watched.get_or_insert_with(|| now.clone()).retain(|it| now.contains(it));
        }
        session.quiet(rest, || 0).await?;
        Ok(Some(session))
    }

    async fn set_up(&mut self) -> Result<(), Error> {
        let system = self.planned.suite.system.as_deref();
        let Some(runner) = self.connected.deploy(system, Access::default()).await? else {
            return Ok(());
        };
        let Some(_turn) = runner.turn(runner.environment.cluster.shared, true).await else {
            return Ok(());
        };
        let setup = self.planned.setup.as_ref().map(|setup| (setup, runner.created_objects(setup)));
        let created_objects = setup.as_ref().map(|(_, created_objects)| created_objects.clone());
        let Deployed { runner, .. } =
            self.deployed.insert(Deployed { runner, setup: created_objects, _turn });
        let Some((setup, created_objects)) = setup else { return Ok(()) };
        match runner.run_row(setup, &created_objects).await.report.finding {
            Some(finding) => {
                Err(Error::Setup(format!("the suite's setup broke: {}", finding.message)))
            }
            None => Ok(()),
        }
    }

    pub(super) async fn finish(&mut self) {
        if let Some(deployed) = &self.deployed {
            deployed.runner.check_system_lives().await;
        }
        self.close().await;
    }

    async fn close(&mut self) {
        let Some(Deployed { runner, setup, .. }) = self.deployed.take() else { return };
        if let Some((case, created_objects)) = self.planned.setup.as_ref().zip(setup) {
            runner.clear(case, &created_objects).await;
        }
        self.connected.release(runner).await;
    }
}

fn system_of(runner: &Runner) -> Result<&SystemHandle, Error> {
    let lacking = || InputError::new("explore needs a system; name one with --system").into();
    runner.system().ok_or_else(lacking)
}

/// Restarts each process, and waits until the `expected` watches are open or no further one comes.
/// Returns the resources that are watched.
async fn restart(
    system: &SystemHandle,
    session: &Session,
    expected: Option<&BTreeSet<String>>,
) -> Result<BTreeSet<String>, Error> {
    let start = session.read(|record| record.traffic.len());
    for process in system.processes() {
        let restarted = system
            .restart(&process, None, RestartUntil::Proved, OldLease::Released, scaled(RESTART))
            .await;
        restarted.map_err(|error| Error::Setup(error.to_string()))?;
    }
    if expected.is_none_or(|it| !it.is_empty()) {
        let first = session
            .until(|it| it.traffic[start..].iter().any(|it| it.message.call.verb == Verb::Watch));
        _ = tokio::time::timeout(scaled(START), first).await;
    }
    session.watches(start, expected).await
}
