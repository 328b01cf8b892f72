//! Runs cases one after another, on one system, and records what it did.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use super::{equivalence, moments};
use crate::api::{Request, Resource};
use crate::engine::fault::Fault;
use crate::engine::{Access, Connected, CreatedObjects, Runner};
use crate::format::row::Row;
use crate::format::system::{OldLease, RestartUntil};
use crate::plan::Planned;
use crate::proxy::{Call, Exchange, Scope, Session, Verb};
use crate::report::{CaseReport, Verdict};
use crate::supervisor::cluster_lease::Turn;
use crate::supervisor::system_handle::SystemHandle;
use crate::support::error::{Doing, Error, InputError};
use crate::support::timeouts::scaled;

const RESTART: Duration = Duration::from_secs(180);
/// How long a new process gets to open its first watch.
const START: Duration = Duration::from_secs(10);
/// The pause between two counts that must agree. It is needed because the cluster's own controllers
/// do not show in the traffic.
const RECOUNT: Duration = Duration::from_millis(500);

pub(super) struct TrialRunner<'a> {
    connected: &'a Connected<'a>,
    planned: &'a Planned,
    deployed: Option<Deployed>,
    /// Whether the system is known to do without watches.
    watchless: bool,
    /// Whether the last trial has passed, so that the system is taken to be as good as a new one.
    is_reusable: bool,
}

/// The state in which a trial finds the system.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Start {
    Restarted,
    /// It is restarted only if the last trial did not pass.
    AsLeft,
}

/// A deployed system, with the objects of its suite's setup.
struct Deployed {
    runner: Runner,
    setup: Option<Arc<CreatedObjects>>,
    /// On a shared cluster, no other process runs a case meanwhile.
    _turn: Option<Turn>,
}

/// A kind and a namespace in which the system has created objects. A cluster-wide kind has an
/// empty namespace.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct KindInNamespace {
    pub api_version: String,
    pub kind: String,
    pub namespace: String,
}

/// One run of a case.
pub(super) struct Trial {
    pub report: CaseReport,
    /// The fault that decided its verdict, unless it passed.
    pub fault: Option<Fault>,
    /// What the system sent until the steps had passed, if it was undisturbed.
    pub traffic: Vec<Exchange>,
    pub log: Vec<String>,
    /// Whether a rule of the case caught anything.
    pub rule_fired: bool,
    /// How many of its steps began.
    pub reached: usize,
    pub crashed: bool,
    /// How many objects there were in the end, if that was asked for.
    pub counts: BTreeMap<KindInNamespace, usize>,
    /// See [`equivalence::hid_nothing`].
    pub hid_nothing: bool,
}

impl Trial {
    pub fn namespace(&self) -> &str {
        self.report.namespace.as_deref().unwrap_or(moments::OWN)
    }

    pub fn time(&self) -> Duration {
        Duration::from_secs_f64(self.report.seconds)
    }
}

impl<'a> TrialRunner<'a> {
    pub(super) fn new(connected: &'a Connected<'a>, planned: &'a Planned) -> Self {
        Self { connected, planned, deployed: None, watchless: false, is_reusable: false }
    }

    pub fn is_reusable(&self) -> bool {
        self.is_reusable
    }

    /// Deploys the system, which the first trial would otherwise do.
    pub async fn deploy(&mut self) -> Result<(), Error> {
        let interrupt = &self.connected.session.recorder.interrupt;
        interrupt.run_until_cancelled(self.set_up()).await.unwrap_or(Ok(()))
    }

    pub fn processes(&self) -> Vec<String> {
        let system = self.deployed.as_ref().and_then(|deployed| deployed.runner.system());
        system.map(|system| system.processes().to_vec()).unwrap_or_default()
    }

    /// Runs a case once, after the system has been quiet for `rest`. If it
    /// `is_undisturbed`, its traffic is kept and the objects that the system has made are counted.
    /// Gives `None` if the run is interrupted.
    pub async fn trial(
        &mut self,
        case: Row,
        rest: Duration,
        begin: Start,
        is_undisturbed: bool,
    ) -> Result<Option<Trial>, Error> {
        let interrupt = &self.connected.session.recorder.interrupt;
        let Some(session) =
            interrupt.run_until_cancelled(self.prepare(rest, begin)).await.transpose()?.flatten()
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
        let mut learnt = Ok(Default::default());
        let learn = async {
            if is_undisturbed {
                learnt = learn(runner, &session, start).await;
            }
        };
        let outcome = runner.observe(&case, &created_objects, stop, learn).await;
        broken.map_or(Ok(()), Err)?;
        // The case may have found the death first.
        crashed |= runner.environment.death.borrow().is_some() && system.death().await?.is_some();
        let bad_input = outcome.bad_input().map(InputError::new);
        let (traffic, counts) = learnt?;
        let mut trial = Trial {
            report: outcome.report,
            fault: outcome.fault,
            traffic,
            log: Vec::new(),
            rule_fired: false,
            reached: 0,
            crashed,
            counts,
            hid_nothing: false,
        };
        self.is_reusable = trial.report.verdict == Verdict::Passed && !crashed;
        if let Some(context) = outcome.context {
            let traffic = context.traffic.get();
            trial.rule_fired =
                traffic.is_some_and(|it| it.session.read(|it| it.catches().next().is_some()));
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
        self.clean_up(&case, &created_objects, &session, start, crashed).await?;
        match bad_input {
            Some(error) => Err(error.into()),
            None => Ok((!interrupt.is_cancelled()).then_some(trial)),
        }
    }

    /// Restarts the system if need be, waits until it is quiet, and gives the record of its traffic.
    async fn prepare(&mut self, rest: Duration, begin: Start) -> Result<Option<Session>, Error> {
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
        // A system that was just deployed is restarted too, so that every run begins alike.
        let restarts = begin == Start::Restarted || !self.is_reusable;
        if restarts {
            restart(system).await?;
        }
        if restarts && !self.watchless {
            let watches =
                session.until(|it| it.traffic.iter().any(|it| it.message.call.verb == Verb::Watch));
            self.watchless = tokio::time::timeout(scaled(START), watches).await.is_err();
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

    /// Takes away what the case made, and then what the system made meanwhile.
    async fn clean_up(
        &mut self,
        case: &Row,
        created_objects: &CreatedObjects,
        session: &Session,
        start: usize,
        crashed: bool,
    ) -> Result<(), Error> {
        let made = || session.read(|record| created(&record.traffic[start..]));
        let mut leftovers = Vec::new();
        if crashed {
            // Finalizers need a living system.
            leftovers = made();
            self.close().await;
            self.set_up().await?;
        }
        let Some(Deployed { runner, .. }) = &self.deployed else { return Ok(()) };
        created_objects.needs_sweep();
        runner.clear(case, created_objects).await;
        if !crashed {
            session.sync().await?;
            leftovers = made();
        }
        let (api, rest) = (&runner.environment.api, CreatedObjects::new(String::new()));
        for call in leftovers
            .iter()
            .filter(|call| call.namespace != created_objects.namespace || call.namespace.is_empty())
        {
            let Some(resource) = resource_of(runner, call).await? else { continue };
            let object = api.get(&resource, Some(&call.namespace), &call.name).await;
            object
                .doing("find what the system made")?
                .inspect(|object| rest.add(&resource, object));
        }
        runner.clear(case, &rest).await;
        match runner.recorder.has_problems() {
            true => Err(Error::Setup("later plans would not start from the same state".into())),
            false => Ok(()),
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

async fn restart(system: &SystemHandle) -> Result<(), Error> {
    for process in system.processes() {
        let restarted = system
            .restart(&process, None, RestartUntil::Proved, OldLease::Released, scaled(RESTART))
            .await;
        restarted.map_err(|error| Error::Setup(error.to_string()))?;
    }
    Ok(())
}

/// The requests that stored a new object.
fn created(traffic: &[Exchange]) -> Vec<Call> {
    let stored = traffic.iter().filter(|exchange| exchange.stored);
    let calls = stored.map(|exchange| exchange.message.call.clone());
    calls
        .filter(|call| {
            call.subresource.is_empty() && !call.name.is_empty() && !call.is_housekeeping()
        })
        .collect()
}

async fn resource_of(runner: &Runner, call: &Call) -> Result<Option<Arc<Resource>>, Error> {
    let all = runner.environment.resources().await.doing("list the cluster's kinds")?;
    Ok(all.into_iter().find(|it| it.group() == call.group && it.plural == call.resource))
}

/// Returns the traffic from `start` on, and the objects that it has led to.
async fn learn(
    runner: &Runner,
    session: &Session,
    start: usize,
) -> Result<(Vec<Exchange>, BTreeMap<KindInNamespace, usize>), Error> {
    session.sync().await?;
    let traffic = session.read(|record| record.traffic[start..].to_vec());
    let counts = count_objects(runner, &traffic).await?;
    Ok((traffic, counts))
}

/// Counts the objects wherever the system has made some, once the counts stand still.
async fn count_objects(
    runner: &Runner,
    traffic: &[Exchange],
) -> Result<BTreeMap<KindInNamespace, usize>, Error> {
    let places = created(traffic).into_iter().map(|call| Call { name: String::new(), ..call });
    let (places, mut before) = (BTreeSet::from_iter(places), None);
    for _ in 0..10 {
        let mut counts = BTreeMap::new();
        for call in &places {
            let Some(resource) = resource_of(runner, call).await? else { continue };
            let list = Request::get(resource.path(Some(&call.namespace), None));
            let mut objects =
                runner.environment.api.list(&resource, list).await.doing("count objects")?.objects;
            objects.retain(|object| object.name() != KindInNamespace::STANDARD);
            let Resource { api_version, kind, .. } = Resource::clone(&resource);
            counts.insert(
                KindInNamespace { api_version, kind, namespace: call.namespace.clone() },
                objects.len(),
            );
        }
        if counts.is_empty() || before.replace(counts.clone()).as_ref() == Some(&counts) {
            return Ok(counts);
        }
        tokio::time::sleep(RECOUNT).await;
    }
    Ok(BTreeMap::new())
}

impl KindInNamespace {
    /// Kubernetes puts this into each namespace, in its own time.
    pub const STANDARD: &str = "kube-root-ca.crt";
}
