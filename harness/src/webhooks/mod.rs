//! Proves that webhooks answer through the API server. `docs/webhooks.md` gives the reasoning.

mod builtin;
mod conditions;
mod copy;
mod counters;
mod diagnosis;
mod example;
mod failure_cause;
mod inventory;
mod probe;
mod proof;
mod prover;
mod scratch;
mod target;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use kube::api::ObjectMeta;
use serde::{Deserialize, Serialize};

pub(crate) use example::example;
use failure_cause::FailureCause;
use inventory::{Hook, Inventory};
pub use proof::Proof;
use proof::{Standing, Standings};
use prover::Prover;
use scratch::Scratch;

use crate::api::{Api, ApiError, Object};
use crate::support::error::Error;
use crate::support::progress::Progress;

/// Between two looks at the configuration.
const REREAD: Duration = Duration::from_millis(100);
/// How long a deployment waits when no webhook is down, and yet some cannot be proved.
const PATIENCE: Duration = Duration::from_secs(15);
const DIAGNOSIS_TIMEOUT: Duration = Duration::from_secs(2);

/// `webhooks` in `system.yaml`. A conversion webhook goes by the name of its CRD.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Settings {
    /// For each webhook, an object that reaches it.
    probes: BTreeMap<String, ProbeObject>,
    /// For each webhook that is not to be proved, the reason.
    pub excused: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "Object")]
struct ProbeObject(Object);

impl TryFrom<Object> for ProbeObject {
    type Error = String;

    fn try_from(object: Object) -> Result<Self, String> {
        if object.api_version().is_empty() || object.kind().is_empty() {
            return Err("a probe is an object with `apiVersion` and `kind`".into());
        }
        match object.0.get("metadata").map(ObjectMeta::deserialize) {
            Some(Err(error)) => Err(format!("the probe's `metadata` is wrong: {error}")),
            _ => Ok(Self(object)),
        }
    }
}

pub(crate) struct Options {
    pub settings: Settings,
    pub timeout: Duration,
    /// Whether a proof may store objects, and remove them again.
    pub scratch: bool,
    /// Names of webhooks, their configurations or CRDs, or their Services as `NAMESPACE/NAME`.
    /// `None` takes every webhook of the cluster.
    pub only: Option<BTreeSet<String>>,
    /// Whether what is missing may yet come: then a webhook must be proved for each name in
    /// `only`, or at least one, and nothing is given up before the timeout.
    pub expectant: bool,
    /// Our rights may not reach every webhook. It is then enough that none is down, and that one
    /// of each backend has answered.
    pub guest: bool,
}

/// Proves the webhooks of a system that has installed `objects`: those that it configures, those
/// that call its Services, and those that it has a probe for. Returns a line for each that a
/// `guest` had to leave unproved.
pub(crate) async fn prove(
    api: &Api,
    settings: &Settings,
    objects: &[&Object],
    guest: bool,
    timeout: Duration,
    progress: &Progress,
) -> Result<Vec<String>, Error> {
    let mut names: BTreeSet<String> = settings.probes.keys().cloned().collect();
    let mut services = Vec::new();
    for object in objects {
        match (object.kind(), object.namespace()) {
            ("Service", Some(home)) => services.push(format!("{home}/{}", object.name())),
            ("CustomResourceDefinition", _) if object.0["spec"]["conversion"].is_null() => {}
            (
                "CustomResourceDefinition"
                | "MutatingWebhookConfiguration"
                | "ValidatingWebhookConfiguration",
                _,
            ) => {
                names.insert(object.name().to_owned());
            }
            _ => {}
        }
    }
    // A system that was installed with rights to one namespace has no webhook to look for.
    let forbidden = |error: ApiError| error.code() == Some(403);
    if names.is_empty()
        && (services.is_empty() || Inventory::default().reread(api).await.is_err_and(forbidden))
    {
        return Ok(Vec::new());
    }
    names.extend(services);
    let settings = settings.clone();
    let options =
        Options { settings, timeout, scratch: !guest, only: Some(names), expectant: false, guest };
    progress.live("proving webhooks");
    let proof = prove_until(api, &options, std::future::pending()).await?;
    if !proof.standings.is_empty() {
        proof.exceptions().for_each(|line| progress.stage(line));
        progress.stage(proof.summary());
    }
    let unproved = proof.standings.iter().filter(|(_, standing)| !standing.is_settled());
    let names: Vec<_> = unproved.map(|(hook, _)| hook.name()).collect();
    let line = format!("no probe within our rights reached the webhooks {}", names.join(", "));
    Ok(Vec::from_iter((!names.is_empty()).then_some(line)))
}

/// Returns when each webhook has answered, is excused, or cannot be called on this server.
///
/// A webhook that is down gives [`Error::Unanswered`]; one that cannot be proved, [`Error::Setup`].
pub(crate) async fn prove_until(
    api: &Api,
    options: &Options,
    interrupt: impl Future<Output = ()>,
) -> Result<Proof, Error> {
    let start = Instant::now();
    let wait = Wait {
        api,
        options,
        scratch: Scratch::new(api),
        standings: Standings::default(),
        trouble: Mutex::new(Some("the API server did not reply".into())),
    };
    let ended = tokio::select! {
        ready = wait.run() => ready,
        () = tokio::time::sleep(options.timeout) => Ok(false),
        () = interrupt => Err(Error::Setup("interrupted".into())),
    };
    let waited = start.elapsed();
    let leftovers = wait.scratch.clear().await;
    let error = match ended {
        Ok(true) => return Ok(Proof { standings: wait.standings.all(), leftovers }),
        Ok(false) if options.guest && wait.standings.each_backend_answered() => {
            return Ok(Proof { standings: wait.standings.all(), leftovers });
        }
        Ok(false) => wait.failure(waited).await,
        Err(error) => error,
    };
    let left: String = leftovers.iter().map(|left| format!("\n  left behind: {left}")).collect();
    Err(match error {
        Error::Unanswered(text) => Error::Unanswered(text + &left),
        error => Error::Setup(format!("{error}{left}")),
    })
}

struct Wait<'a> {
    api: &'a Api,
    options: &'a Options,
    scratch: Scratch,
    standings: Standings,
    /// Why the last look at the configuration failed.
    trouble: Mutex<Option<String>>,
}

impl Wait<'_> {
    /// Whether all is ready; `false` if waiting longer is of no use.
    async fn run(&self) -> Result<bool, Error> {
        let mut inventory = self.reread(&Inventory::default()).await?;
        loop {
            let only = self.options.only.as_ref();
            let wanted =
                |hook: &&Hook| only.is_none_or(|only| only.iter().any(|n| hook.goes_by(n)));
            let excuse = |hook: &Hook| self.options.settings.excused.get(hook.name()).cloned();
            let hooks = inventory.hooks.iter().filter(wanted);
            let open = self.standings.track(hooks.map(|hook| (hook.clone(), excuse(hook))));
            // A changed configuration may come with new kinds, so discovery starts afresh.
            let api = self.api.with_empty_cache();
            let prover = Prover {
                api: &api,
                options: self.options,
                inventory: &inventory,
                scratch: &self.scratch,
                standings: &self.standings,
                schemas: Default::default(),
                meter: Default::default(),
                turns: Default::default(),
                recovery: Default::default(),
            };
            let proofs = async {
                futures::future::join_all(open.iter().map(|hook| prover.prove(hook))).await;
                if self.missing().is_some() {
                    std::future::pending::<()>().await;
                }
                // What was installed or changed meanwhile needs its proof too.
                self.reread(&inventory).await
            };
            let latest = tokio::select! {
                latest = proofs => latest?,
                changed = self.change(&inventory) => match changed? {
                    Some(latest) => latest,
                    None => return Ok(false),
                },
            };
            if latest == inventory {
                return Ok(true);
            }
            inventory = latest;
        }
    }

    /// The configuration, once it differs; `None` if patience ends first.
    async fn change(&self, inventory: &Inventory) -> Result<Option<Inventory>, Error> {
        let mut hopeful = Instant::now();
        loop {
            let start = Instant::now();
            let latest = self.reread(inventory).await?;
            if latest != *inventory {
                return Ok(Some(latest));
            }
            let standings = self.standings.all();
            let may_come = |(_, s): &(_, Standing)| s.is_outage() || *s == Standing::Untried;
            if self.options.expectant || standings.iter().any(may_come) {
                hopeful = Instant::now();
            } else if hopeful.elapsed() > PATIENCE
                || (self.options.guest && self.standings.each_backend_answered())
            {
                return Ok(None);
            }
            // A large cluster is asked less often.
            tokio::time::sleep(REREAD.max(start.elapsed() * 4).min(REREAD * 10)).await;
        }
    }

    async fn reread(&self, known: &Inventory) -> Result<Inventory, Error> {
        loop {
            let found = known.reread(self.api).await;
            *lock(&self.trouble) = found.as_ref().err().map(ApiError::to_string);
            match found {
                Ok(inventory) => return Ok(inventory),
                Err(error) if error.code().is_some_and(|code| code < 500) => {
                    return Err(Error::Setup(format!("cannot list the webhooks: {error}")));
                }
                Err(_) => tokio::time::sleep(REREAD).await,
            }
        }
    }

    /// What was expected and has not been proved.
    fn missing(&self) -> Option<String> {
        let standings = self.standings.all();
        let proved = || standings.iter().filter(|(_, s)| matches!(s, Standing::Proved(_)));
        let lack = match &self.options.only {
            _ if !self.options.expectant => return None,
            None => proved().next().is_none().then(String::new)?,
            Some(names) => {
                let name =
                    names.iter().find(|name| !proved().any(|(hook, _)| hook.goes_by(name)))?;
                format!(" for `{name}`")
            }
        };
        Some(format!("no webhook was found{lack} that could be called"))
    }

    async fn failure(&self, waited: Duration) -> Error {
        let mut open = self.standings.all();
        let (total, waited) = (open.len(), format!("{:.1}s", waited.as_secs_f64()));
        if let Some(trouble) = lock(&self.trouble).take() {
            return Error::Setup(format!("cannot list the webhooks after {waited}: {trouble}"));
        }
        if open.iter().all(|(_, standing)| standing.is_settled()) {
            let why = self.missing().unwrap_or("the configuration was not confirmed".into());
            let proof = Proof { standings: open, ..Proof::default() };
            let others: String = proof.exceptions().map(|line| format!("\n  {line}")).collect();
            return Error::Setup(format!("not ready after {waited}: {why}{others}"));
        }
        open.retain(|(_, standing)| !standing.is_settled());
        open.sort_by_key(|(_, standing)| !matches!(standing, Standing::Failing(..)));
        let mut text = format!("{} of {total} webhooks not ready after {waited}", open.len());
        for (hook, standing) in &mut open {
            if matches!(standing, Standing::Failing(FailureCause::FailedOpen, _))
                && let Ok(Some(cause)) =
                    tokio::time::timeout(DIAGNOSIS_TIMEOUT, diagnosis::explain(self.api, hook))
                        .await
            {
                *standing = cause;
            }
            text += &format!("\n  {hook}: {standing}");
        }
        if open.iter().any(|(_, standing)| standing.is_outage()) {
            return Error::Unanswered(text);
        }
        Error::Setup(
            text + "\nsystem.yaml can give a webhook a probe or an excuse, under `webhooks`",
        )
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("no holder of the lock panics")
}
