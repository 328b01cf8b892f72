//! Probes one webhook until there is evidence that it answered.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use futures::StreamExt;
use futures::future::BoxFuture;
use futures::stream::FuturesUnordered;
use tokio::sync::Notify;

use super::counters::{Calls, Meter};
use super::failure_cause::FailureCause;
use super::inventory::{Hook, Inventory};
use super::probe::Probe;
use super::proof::{Evidence, Standing, Standings};
use super::scratch::Scratch;
use super::target::{self, ProbeTarget};
use super::{Options, lock};
use crate::api::admission::AdmissionError;
use crate::api::{Api, ApiError, DocumentCache, Request};
use crate::matching::Schemas;
use crate::support::backoff::Backoff;

/// Between two probes of one backend that is down, however many webhooks it serves.
const RETRY: Duration = Duration::from_millis(25);
/// A probe that takes longer is joined by another, as a lost packet can hold it for 30 s.
const OVERDUE: Duration = Duration::from_secs(1);
/// For how long only the lightest probes are tried, before any that store something.
const LIGHT_PROBES_ONLY: Duration = Duration::from_secs(1);

/// Works on one state of the cluster's configuration.
pub(super) struct Prover<'a> {
    pub api: &'a Api,
    pub options: &'a Options,
    pub inventory: &'a Inventory,
    pub scratch: &'a Scratch,
    pub standings: &'a Standings,
    pub schemas: DocumentCache<Schemas>,
    /// Its first reading is later than `inventory`, so earlier calls prove nothing.
    pub meter: Meter,
    pub turns: Mutex<HashMap<String, Arc<tokio::sync::Mutex<()>>>>,
    pub recovery: Notify,
}

/// What became of a probe.
pub(super) enum Reply {
    /// It got through admission.
    Passed,
    Refused(ApiError),
    Overdue,
}

impl Reply {
    pub(super) fn blame(&self) -> Option<AdmissionError<'_>> {
        match self {
            Self::Refused(error) => blame(error),
            _ => None,
        }
    }
}

fn blame(error: &ApiError) -> Option<AdmissionError<'_>> {
    match error {
        ApiError::Refused(status) => AdmissionError::parse_probe_reply(&status.message),
        _ => None,
    }
}

/// Copies of one probe that are on their way.
pub(super) struct Flight<'a> {
    api: &'a Api,
    probe: &'a Probe<'a>,
    sent: FuturesUnordered<BoxFuture<'a, (Reply, Duration)>>,
    since: Instant,
}

impl<'a> Flight<'a> {
    pub(super) fn new(api: &'a Api, probe: &'a Probe<'a>) -> Self {
        Self { api, probe, sent: FuturesUnordered::new(), since: Instant::now() }
    }

    /// Sends a copy. Gives the first reply to any, and how long that took.
    pub(super) async fn send(&mut self) -> (Reply, Duration) {
        let (api, probe, start) = (self.api, self.probe, Instant::now());
        if self.sent.is_empty() {
            self.since = start;
        }
        self.sent.push(Box::pin(async move {
            let reply = match api.send(&probe.request).await {
                Ok(_) => Reply::Passed,
                // Storage says these two, after admission.
                Err(ApiError::Refused(status))
                    if AdmissionError::parse_probe_reply(&status.message).is_none()
                        && (status.reason == "AlreadyExists"
                            || probe.target.needs_no_pod()
                                && status.message
                                    == format!("pods {:?} not found", probe.name)) =>
                {
                    Reply::Passed
                }
                Err(error) => Reply::Refused(error),
            };
            (reply, start.elapsed())
        }));
        let Ok(Some(reply)) = tokio::time::timeout(OVERDUE, self.sent.next()).await else {
            return (Reply::Overdue, self.since.elapsed());
        };
        // Evidence rests on the order of replies, so none may be older than the one before.
        self.sent.clear();
        reply
    }
}

impl Prover<'_> {
    /// Returns when the webhook is proved or passed over. Until then its standing says why not.
    pub(super) async fn prove(&self, hook: &Hook) {
        self.scratch.discard(&self.copy_name(hook)).await;
        let mut pace = Backoff::up_to(Duration::from_millis(400));
        let supplied = self.supplied(hook);
        let targets = loop {
            match target::targets(self.api, self.inventory, hook, supplied).await {
                Ok(targets) => break targets,
                Err(standing) if self.standings.note(hook, &standing) => return,
                Err(_) => pace.pause().await,
            }
        };
        let mut stuck_since = Instant::now();
        let mut failed = HashSet::new();
        let has_light = targets.iter().any(|target| !target.needs_stored_object());
        loop {
            let light_only = has_light && stuck_since.elapsed() < LIGHT_PROBES_ONLY;
            let mut misses = Vec::new();
            for target in targets.iter().filter(|t| !(light_only && t.needs_stored_object())) {
                let standing = self.try_target(hook, target, &mut failed).await;
                if standing.is_settled() {
                    self.standings.note(hook, &standing);
                    return;
                }
                misses.push(standing);
            }
            let outage = misses.iter().find(|miss| miss.is_outage());
            self.standings.note(hook, outage.unwrap_or(&misses[0]));
            if outage.is_some() {
                stuck_since = Instant::now();
                self.pause(hook).await;
            } else {
                pace.pause().await;
            }
        }
    }

    async fn try_target(
        &self,
        hook: &Hook,
        target: &ProbeTarget,
        failed: &mut HashSet<Request>,
    ) -> Standing {
        let subjects = match self.subjects(hook, target).await {
            Ok(subjects) => subjects,
            Err(error) => return self.refusal(hook, target, &error),
        };
        let mut first = None;
        for subject in subjects {
            let standing = match self.probe(hook, target, subject).await {
                Ok(probe) => self.pursue(hook, &probe, failed).await,
                Err(error) => self.refusal(hook, target, &error),
            };
            // Another object would meet the same outage, unless this one crashed the handler.
            if !matches!(
                standing,
                Standing::Unproved(_)
                    | Standing::Failing(FailureCause::BadReply | FailureCause::HungUp, _)
            ) {
                return standing;
            }
            first.get_or_insert(standing);
        }
        first.unwrap_or_else(|| {
            let lack = if target.needs_stored_object() { "object" } else { "namespace" };
            let remedy = if self.options.scratch { "" } else { "; --scratch lets us make one" };
            Standing::Unproved(format!("there is no {lack} that it selects for {target}{remedy}"))
        })
    }

    /// Repeats the probe for as long as it meets this webhook's outage. `failed` holds the
    /// requests for which the server has blamed this webhook alone.
    async fn pursue(
        &self,
        hook: &Hook,
        probe: &Probe<'_>,
        failed: &mut HashSet<Request>,
    ) -> Standing {
        let start = Instant::now();
        let mut earlier = None;
        let mut may_copy = self.options.scratch;
        let mut flight = Flight::new(self.api, probe);
        let mut waited = false;
        loop {
            let (reply, took) = flight.send().await;
            let replied = Instant::now();
            let passed = matches!(reply, Reply::Passed);
            if let (Reply::Refused(error), Some(blame)) = (&reply, reply.blame()) {
                let own = self.blamed(&blame).any(|blamed| blamed == hook);
                if matches!(blame, AdmissionError::WebhookDenied { .. }) {
                    if own && !hook.has_namesake && self.blamed(&blame).count() == 1 {
                        return Standing::Proved(Evidence::Denied);
                    }
                } else if self.blamed(&blame).any(|blamed| blamed.backend() == hook.backend()) {
                    let standing = self.refusal(hook, probe.target, error);
                    failed.extend(self.blamed(&blame).eq([hook]).then(|| probe.request.clone()));
                    waited = true;
                    self.standings.note(hook, &standing);
                    self.pause(hook).await;
                    match standing {
                        Standing::Failing(FailureCause::BadReply | FailureCause::HungUp, _) => {
                            return standing;
                        }
                        Standing::Blocked(_) if start.elapsed() > OVERDUE => {}
                        _ => continue,
                    }
                }
            }
            if passed && std::mem::take(&mut waited) {
                self.recovery.notify_waiters();
            }
            // If it has only just been set to fail open, the same outage now looks like this.
            if passed && failed.contains(&probe.request) && !hook.fails_open() {
                return Standing::Proved(Evidence::Recovered);
            }
            if matches!(reply, Reply::Overdue) {
                // Whatever it has answered to others, it may be what holds our probe.
                self.standings.note(hook, &overdue(probe, took));
                continue;
            }
            if let Some(crd) = self.inventory.crd(hook) {
                return match &reply {
                    Reply::Refused(error) => self.refusal(hook, probe.target, error),
                    _ if probe.target.must_convert(crd) => Standing::Proved(Evidence::Converted),
                    _ => Standing::Unproved(format!("{} may need no conversion", probe.target)),
                };
            }

            // A reading is costly, so none is taken while replies speak for themselves.
            let Some(before) = earlier.take() else {
                earlier = Some(self.meter.read(self.api, None).await);
                continue;
            };
            let after = self.meter.read(self.api, Some(replied)).await;
            let calls = match (&before, &after) {
                _ if hook.has_namesake => {
                    Err("another configuration has a webhook of its name".into())
                }
                (Ok(before), Ok(after)) => (after.since(before, hook.role, hook.name()))
                    .ok_or("two readings of /metrics may be of different API servers".into()),
                (Err(error), _) | (_, Err(error)) => Err(format!("cannot read /metrics: {error}")),
            };
            earlier = Some(after);
            let standing = match (calls, &reply) {
                // The counts take in everybody's calls, in no order: an answer beside a failure
                // may be the last before an outage.
                (Ok(Calls { answered, failed, .. }), _) if answered > 0.0 && failed == 0.0 => {
                    return Standing::Proved(Evidence::Counted);
                }
                (Ok(Calls { failed, .. }), _) if failed > 0.0 && hook.fails_open() => {
                    failed_open(hook, took)
                }
                (Ok(Calls { failed, .. }), Reply::Passed) if failed > 0.0 => Standing::Failing(
                    FailureCause::Unreachable,
                    "the API server counts failed calls of other requests".into(),
                ),
                (calls, reply) => {
                    let invalid = !passed && reply.blame().is_none();
                    if calls.is_err()
                        && may_copy
                        && !invalid
                        && let Some(standing) = self.through_copy(hook, probe).await
                    {
                        return standing;
                    }
                    return match reply {
                        Reply::Refused(error) => self.refusal(hook, probe.target, error),
                        _ => uncalled(probe.target, calls),
                    };
                }
            };
            self.standings.note(hook, &standing);
            // Only a copy that fails closed makes the server say what is wrong.
            if start.elapsed() > LIGHT_PROBES_ONLY
                && std::mem::take(&mut may_copy)
                && let Some(proved @ Standing::Proved(_)) = self.through_copy(hook, probe).await
            {
                return proved;
            }
            self.pause(hook).await;
        }
    }

    /// The webhooks that go by the name in an error.
    fn blamed(&self, blame: &AdmissionError<'_>) -> impl Iterator<Item = &Hook> {
        self.inventory.hooks.iter().filter(move |hook| match (blame, self.inventory.crd(hook)) {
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
    pub(super) fn refusal(&self, hook: &Hook, target: &ProbeTarget, error: &ApiError) -> Standing {
        match &blame(error) {
            Some(blame @ AdmissionError::CallFailed { webhook: name, cause })
            | Some(blame @ AdmissionError::ConversionFailed { kind: name, cause, .. }) => {
                let kind = FailureCause::of(cause);
                if self.blamed(blame).any(|blamed| blamed == hook) {
                    return Standing::Failing(kind, (*cause).to_owned());
                }
                let other = self.blamed(blame).next().map_or((*name).to_owned(), Hook::to_string);
                Standing::Blocked(format!("{other} fails first: {kind}: {cause}"))
            }
            _ => Standing::Unproved(format!("a probe of {target} did not reach it: {error}")),
        }
    }

    /// Waits for the backend's next turn, or until some backend is seen to be back.
    pub(super) async fn pause(&self, hook: &Hook) {
        let turn = lock(&self.turns).entry(hook.backend()).or_default().clone();
        let wait = async {
            let _turn = turn.lock().await;
            tokio::time::sleep(RETRY).await;
        };
        tokio::select! {
            () = wait => {}
            () = self.recovery.notified() => {}
        }
    }
}

pub(super) fn overdue(probe: &Probe<'_>, took: Duration) -> Standing {
    let (target, seconds) = (probe.target, took.as_secs());
    Standing::Failing(
        FailureCause::Hang,
        format!("a probe of {target} has had no reply for {seconds}s"),
    )
}

fn failed_open(hook: &Hook, took: Duration) -> Standing {
    let limit = hook.spec.timeout_seconds.unwrap_or(10).unsigned_abs();
    if took.as_secs() >= limit.into() {
        return Standing::Failing(
            FailureCause::Hang,
            format!("the call failed open after {limit}s"),
        );
    }
    let why =
        "the API server's calls fail, and failurePolicy Ignore hides why; --scratch finds out";
    Standing::Failing(FailureCause::FailedOpen, why.into())
}

fn uncalled(target: &ProbeTarget, calls: Result<Calls, String>) -> Standing {
    Standing::Unproved(match calls {
        Ok(calls) if calls.excluded > 0.0 => {
            format!("its matchConditions exclude our probe of {target}")
        }
        Ok(_) => format!("a probe of {target} passed without calling it"),
        Err(why) => format!("a probe of {target} passed, with no sign of who saw it: {why}"),
    })
}
