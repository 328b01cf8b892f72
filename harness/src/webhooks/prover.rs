//! Probes one webhook until there is evidence that it answered.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tokio::sync::Notify;

use super::Options;
use super::attempt::Attempt;
use super::counters::CounterCache;
use super::failure_cause::FailureCause;
use super::inventory::{Hook, Inventory};
use super::proof::{HookStatus, StatusTable};
use super::scratch::Scratch;
use super::sender::{ProbeSender, Reply, webhook_error};
use super::target::{self, ProbeTarget};
use crate::api::admission::AdmissionError;
use crate::api::{Api, ApiError, DocumentCache, Request};
use crate::matching::Schemas;
use crate::support::backoff::Backoff;
use crate::support::sync::locked;
use crate::support::timeouts::scaled;

/// The pause between two probes of one backend that is down, however many webhooks it serves.
const RETRY_INTERVAL: Duration = Duration::from_millis(25);
/// For this long, only probes that need no stored object are tried.
pub(super) const LIGHT_PROBES_ONLY: Duration = Duration::from_secs(1);
/// How much longer than the last reply a probe must take before its delay is called a hang.
const HANG_MARGIN: Duration = Duration::from_secs(3);

/// Proves the webhooks of one state of the cluster's configuration.
pub(super) struct Prover<'a> {
    pub api: &'a Api,
    pub options: &'a Options,
    pub inventory: &'a Inventory,
    pub scratch: &'a Scratch,
    pub statuses: &'a StatusTable,
    pub schemas: DocumentCache<Schemas>,
    /// The first reading is taken after `inventory` was read, so calls to an earlier configuration
    /// cannot count as proof.
    pub counters: CounterCache,
    pub backend_locks: Mutex<HashMap<String, Arc<tokio::sync::Mutex<()>>>>,
    pub recovery: Notify,
    /// How long the latest reply to a probe took, for each webhook.
    pub reply_times: Mutex<HashMap<String, Duration>>,
}

impl Prover<'_> {
    /// Returns when the webhook is proved or passed over. Until then its status says why it is not.
    pub(super) async fn prove(&self, hook: &Hook) {
        self.scratch.discard(&self.copy_name(hook)).await;
        let mut backoff = Backoff::up_to(Duration::from_millis(400));
        let supplied = self.supplied(hook);
        let targets = loop {
            match target::targets(self.api, self.inventory, hook, supplied).await {
                Ok(targets) => break targets,
                Err(status) if self.statuses.update(hook, &status) => return,
                Err(_) => backoff.pause().await,
            }
        };
        let mut stuck_since = Instant::now();
        let mut failed = HashSet::new();
        let has_light = targets.iter().any(|target| !target.needs_stored_object());
        loop {
            let light_only = has_light && stuck_since.elapsed() < LIGHT_PROBES_ONLY;
            let mut misses = Vec::new();
            for target in targets.iter().filter(|t| !(light_only && t.needs_stored_object())) {
                let status = self.try_target(hook, target, &mut failed).await;
                if status.is_settled() {
                    self.statuses.update(hook, &status);
                    return;
                }
                misses.push(status);
            }
            let outage = misses.iter().find(|miss| miss.is_outage());
            self.statuses.update(hook, outage.unwrap_or(&misses[0]));
            if outage.is_some() {
                stuck_since = Instant::now();
                self.pause(hook).await;
            } else {
                backoff.pause().await;
            }
        }
    }

    async fn try_target(
        &self,
        hook: &Hook,
        target: &ProbeTarget,
        failed: &mut HashSet<Request>,
    ) -> HookStatus {
        let subjects = match self.subjects(hook, target).await {
            Ok(subjects) => subjects,
            Err(error) => return self.refusal(hook, target, &error),
        };
        let mut first = None;
        for subject in subjects {
            let status = match self.probe(hook, target, subject).await {
                Ok(probe) => Attempt::new(self, hook, &probe, failed).run().await,
                Err(error) => self.refusal(hook, target, &error),
            };
            // Another object would meet the same outage, unless this one crashed the handler.
            if !matches!(
                status,
                HookStatus::Unproved(_)
                    | HookStatus::Failing(FailureCause::BadReply | FailureCause::HungUp, _)
            ) {
                return status;
            }
            first.get_or_insert(status);
        }
        first.unwrap_or_else(|| {
            let lack = if target.needs_stored_object() { "object" } else { "namespace" };
            let remedy = if self.options.scratch { "" } else { "; --scratch lets us make one" };
            HookStatus::Unproved(format!("there is no {lack} that it selects for {target}{remedy}"))
        })
    }

    /// Sends a probe of this webhook once more. If the reply is overdue, the webhook is taken to
    /// hang, whatever it has answered to others.
    ///
    /// That is a guess, since another webhook or a busy server may hold the probe. So it replaces
    /// what an earlier reply has shown only when it takes much longer than that reply did.
    pub(super) async fn send(
        &self,
        hook: &Hook,
        sender: &mut ProbeSender<'_>,
    ) -> (Reply, Duration) {
        let (reply, took) = sender.send().await;
        let mut reply_times = locked(&self.reply_times);
        if matches!(reply, Reply::Overdue) {
            let last = reply_times.get(&hook.to_string());
            let is_usual = last.is_some_and(|last| took < *last + scaled(HANG_MARGIN));
            if !(is_usual && self.statuses.was_tried(hook)) {
                self.statuses.update(hook, &sender.overdue(took));
            }
        } else {
            reply_times.insert(hook.to_string(), took);
        }
        (reply, took)
    }

    /// The webhooks that have the name which an error gives.
    pub(super) fn named_in(&self, parsed: &AdmissionError<'_>) -> impl Iterator<Item = &Hook> {
        self.inventory.hooks.iter().filter(move |hook| match (parsed, self.inventory.crd(hook)) {
            (
                AdmissionError::WebhookDenied { webhook, .. }
                | AdmissionError::CallFailed { webhook, .. },
                None,
            ) => hook.name() == *webhook,
            (AdmissionError::ConversionFailed { group, kind, .. }, Some(crd)) => {
                crd.spec.group == *group && crd.spec.names.kind == *kind
            }
            _ => false,
        })
    }

    /// What an error says about a webhook of which there is no other evidence.
    pub(super) fn refusal(
        &self,
        hook: &Hook,
        target: &ProbeTarget,
        error: &ApiError,
    ) -> HookStatus {
        match &webhook_error(error) {
            Some(parsed @ AdmissionError::CallFailed { webhook: name, cause })
            | Some(parsed @ AdmissionError::ConversionFailed { kind: name, cause, .. }) => {
                let kind = FailureCause::of(cause);
                if self.named_in(parsed).any(|named| named == hook) {
                    return HookStatus::Failing(kind, (*cause).to_owned());
                }
                let other =
                    self.named_in(parsed).next().map_or((*name).to_owned(), Hook::to_string);
                HookStatus::Blocked(format!("{other} fails first: {kind}: {cause}"))
            }
            _ => HookStatus::Unproved(format!("a probe of {target} did not reach it: {error}")),
        }
    }

    /// Waits until this webhook's backend may be probed again, or until some backend is seen to
    /// have recovered.
    pub(super) async fn pause(&self, hook: &Hook) {
        let backend_lock = locked(&self.backend_locks).entry(hook.backend()).or_default().clone();
        let wait = async {
            let _guard = backend_lock.lock().await;
            tokio::time::sleep(RETRY_INTERVAL).await;
        };
        tokio::select! {
            () = wait => {}
            () = self.recovery.notified() => {}
        }
    }
}
