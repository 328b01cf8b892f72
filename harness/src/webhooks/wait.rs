//! Waits until every webhook is proved, and starts again whenever their configuration changes.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use super::failure_cause::FailureCause;
use super::inventory::{Hook, Inventory};
use super::proof::{HookStatus, StatusTable};
use super::prover::Prover;
use super::scratch::Scratch;
use super::{Options, Proof, diagnosis};
use crate::api::{Api, ApiError};
use crate::support::error::Error;
use crate::support::sync::locked;
use crate::support::timeouts::scaled;

/// The shortest pause between two readings of the configuration.
const REREAD_INTERVAL: Duration = Duration::from_millis(100);
/// How long a deployment waits when no webhook is down, and yet some cannot be proved.
const UNPROVED_TIMEOUT: Duration = Duration::from_secs(15);
const DIAGNOSIS_TIMEOUT: Duration = Duration::from_secs(2);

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
        statuses: StatusTable::default(),
        list_error: Mutex::new(Some("the API server did not reply".into())),
    };
    let ended = tokio::select! {
        ready = wait.run() => ready,
        () = tokio::time::sleep(options.timeout) => Ok(false),
        () = interrupt => Err(Error::Setup("interrupted".into())),
    };
    let waited = start.elapsed();
    let leftovers = wait.scratch.clear().await;
    let error = match ended {
        Ok(true) => return Ok(Proof { statuses: wait.statuses.all(), leftovers }),
        Ok(false) if options.has_limited_rights && wait.statuses.each_backend_answered() => {
            return Ok(Proof { statuses: wait.statuses.all(), leftovers });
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
    statuses: StatusTable,
    /// Why the last reading of the configuration failed, if it did.
    list_error: Mutex<Option<String>>,
}

impl Wait<'_> {
    /// Returns `true` when every webhook is settled, and `false` when waiting longer is of no use.
    async fn run(&self) -> Result<bool, Error> {
        let mut inventory = self.reread(&Inventory::default()).await?;
        loop {
            let open = self.track(&inventory);
            let proofs = self.prove_all(&open, &inventory);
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

    /// Starts to track the wanted webhooks of this configuration. Returns those that need probing.
    fn track(&self, inventory: &Inventory) -> Vec<Hook> {
        let only = self.options.only.as_ref();
        let is_wanted =
            |hook: &&Hook| only.is_none_or(|only| only.iter().any(|n| hook.has_name(n)));
        let excuse = |hook: &Hook| self.options.settings.excused.get(hook.name()).cloned();
        let hooks = inventory.hooks.iter().filter(is_wanted);
        self.statuses.track(hooks.map(|hook| (hook.clone(), excuse(hook))))
    }

    /// Proves the webhooks, and returns the configuration as it is afterwards, since whatever has
    /// changed meanwhile needs a proof too. It never returns while an expected webhook is missing.
    async fn prove_all(&self, hooks: &[Hook], inventory: &Inventory) -> Result<Inventory, Error> {
        // A changed configuration may come with new kinds, so discovery starts afresh.
        let api = self.api.with_empty_cache();
        let prover = Prover {
            api: &api,
            options: self.options,
            inventory,
            scratch: &self.scratch,
            statuses: &self.statuses,
            schemas: Default::default(),
            counters: Default::default(),
            backend_locks: Default::default(),
            recovery: Default::default(),
            reply_times: Default::default(),
        };
        futures::future::join_all(hooks.iter().map(|hook| prover.prove(hook))).await;
        if self.missing().is_some() {
            std::future::pending::<()>().await;
        }
        self.reread(inventory).await
    }

    /// Polls the configuration until it differs, and returns it. Returns `None` if no webhook is
    /// down or untried, and more waiting is unlikely to prove the rest.
    async fn change(&self, inventory: &Inventory) -> Result<Option<Inventory>, Error> {
        let mut last_progress = Instant::now();
        loop {
            let start = Instant::now();
            let latest = self.reread(inventory).await?;
            if latest != *inventory {
                return Ok(Some(latest));
            }
            let statuses = self.statuses.all();
            let was_reached = |(_, s): &(_, HookStatus)| matches!(s, HookStatus::Failing(cause, _) if cause.was_reached());
            if self.options.awaits_only_routes && statuses.iter().any(was_reached) {
                return Ok(None);
            }
            let may_come = |(_, s): &(_, HookStatus)| s.is_outage() || *s == HookStatus::Untried;
            if self.options.expects_webhooks || statuses.iter().any(may_come) {
                last_progress = Instant::now();
            } else if last_progress.elapsed() > scaled(UNPROVED_TIMEOUT)
                || (self.options.has_limited_rights && self.statuses.each_backend_answered())
            {
                return Ok(None);
            }
            // A large cluster is asked less often.
            tokio::time::sleep(REREAD_INTERVAL.max(start.elapsed() * 4).min(REREAD_INTERVAL * 10))
                .await;
        }
    }

    async fn reread(&self, known: &Inventory) -> Result<Inventory, Error> {
        loop {
            let found = known.reread(self.api).await;
            *locked(&self.list_error) = found.as_ref().err().map(ApiError::to_string);
            match found {
                Ok(inventory) => return Ok(inventory),
                Err(error) if error.code().is_some_and(|code| code < 500) => {
                    return Err(Error::Setup(format!("cannot list the webhooks: {error}")));
                }
                Err(_) => tokio::time::sleep(REREAD_INTERVAL).await,
            }
        }
    }

    /// Says which expected webhook has not been proved, if there is one.
    fn missing(&self) -> Option<String> {
        let statuses = self.statuses.all();
        let proved = || statuses.iter().filter(|(_, s)| matches!(s, HookStatus::Proved(_)));
        let lack = match &self.options.only {
            _ if !self.options.expects_webhooks => return None,
            None => proved().next().is_none().then(String::new)?,
            Some(names) => {
                let name =
                    names.iter().find(|name| !proved().any(|(hook, _)| hook.has_name(name)))?;
                format!(" for `{name}`")
            }
        };
        Some(format!("no webhook was found{lack} that could be called"))
    }

    async fn failure(&self, waited: Duration) -> Error {
        let mut open = self.statuses.all();
        let (total, waited) = (open.len(), format!("{:.1}s", waited.as_secs_f64()));
        if let Some(list_error) = locked(&self.list_error).take() {
            return Error::Setup(format!("cannot list the webhooks after {waited}: {list_error}"));
        }
        if open.iter().all(|(_, status)| status.is_settled()) {
            let why = self.missing().unwrap_or("the configuration was not confirmed".into());
            let proof = Proof { statuses: open, ..Proof::default() };
            let others: String = proof.exceptions().map(|line| format!("\n  {line}")).collect();
            return Error::Setup(format!("not ready after {waited}: {why}{others}"));
        }
        open.retain(|(_, status)| !status.is_settled());
        open.sort_by_key(|(_, status)| !matches!(status, HookStatus::Failing(..)));
        let mut text = format!("{} of {total} webhooks not ready after {waited}", open.len());
        for (hook, status) in &mut open {
            if matches!(status, HookStatus::Failing(FailureCause::FailedOpen, _))
                && let Ok(Some(cause)) = tokio::time::timeout(
                    scaled(DIAGNOSIS_TIMEOUT),
                    diagnosis::explain(self.api, hook),
                )
                .await
            {
                *status = cause;
            }
            text += &format!("\n  {hook}: {status}");
        }
        if open.iter().any(|(_, status)| status.is_outage()) {
            return Error::Unanswered(text);
        }
        Error::Setup(
            text + "\nin system.yaml, give such a webhook a test object under `webhooks.probes`, \
                    or list it under `webhooks.excused` to go on without it",
        )
    }
}
