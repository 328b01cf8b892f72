//! Repeats one probe, and judges what its replies and the API server's counters say of a webhook.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use super::counters::{Calls, Reading};
use super::failure_cause::FailureCause;
use super::inventory::Hook;
use super::probe::Probe;
use super::proof::{Evidence, HookStatus};
use super::prover::{LIGHT_PROBES_ONLY, Prover};
use super::sender::{OVERDUE, ProbeSender, Reply};
use super::target::ProbeTarget;
use crate::api::Request;
use crate::api::admission::AdmissionError;

/// The attempt to prove one webhook with one probe.
pub(super) struct Attempt<'a> {
    prover: &'a Prover<'a>,
    hook: &'a Hook,
    probe: &'a Probe<'a>,
    /// The requests that have failed with an error which names this webhook and no other.
    failed: &'a mut HashSet<Request>,
    started: Instant,
    /// The reading of the counters that was taken before the latest probe.
    earlier: Option<Reading>,
    /// Whether a copy of the webhook's configuration may still be tried.
    may_copy: bool,
    /// Whether a probe has failed at the webhook's backend since the last one that passed.
    saw_outage: bool,
}

/// What to do after a reply.
enum Next {
    Finish(HookStatus),
    ProbeAgain,
}

impl<'a> Attempt<'a> {
    pub(super) fn new(
        prover: &'a Prover<'a>,
        hook: &'a Hook,
        probe: &'a Probe<'a>,
        failed: &'a mut HashSet<Request>,
    ) -> Self {
        let (started, may_copy) = (Instant::now(), prover.options.scratch);
        Self { prover, hook, probe, failed, started, earlier: None, may_copy, saw_outage: false }
    }

    /// Repeats the probe for as long as it meets this webhook's outage.
    pub(super) async fn run(mut self) -> HookStatus {
        let mut sender = ProbeSender::new(self.prover.api, self.probe);
        loop {
            let (reply, took) = self.prover.send(self.hook, &mut sender).await;
            let replied = Instant::now();
            // Reading the counters is costly, so it is done only when the reply decides nothing.
            let next = match self.judge_error(&reply).await.or_else(|| self.judge_reply(&reply)) {
                Some(next) => next,
                None => self.judge_counters(&reply, took, replied).await,
            };
            if let Next::Finish(status) = next {
                return status;
            }
        }
    }

    /// Judges an error that names this webhook or another one of its backend.
    async fn judge_error(&mut self, reply: &Reply) -> Option<Next> {
        let (prover, hook) = (self.prover, self.hook);
        let (Reply::Refused(error), Some(parsed)) = (reply, reply.webhook_error()) else {
            return None;
        };
        let names_it_alone = prover.named_in(&parsed).eq([hook]);
        if matches!(parsed, AdmissionError::WebhookDenied { .. }) {
            let is_proof = names_it_alone && !hook.has_ambiguous_name;
            return is_proof.then_some(Next::Finish(HookStatus::Proved(Evidence::Denied)));
        }
        if !prover.named_in(&parsed).any(|named| named.backend() == hook.backend()) {
            return None;
        }
        let status = prover.refusal(hook, self.probe.target, error);
        self.failed.extend(names_it_alone.then(|| self.probe.request.clone()));
        self.saw_outage = true;
        prover.statuses.update(hook, &status);
        prover.pause(hook).await;
        match status {
            // This object may be what crashes the handler, so the caller tries another.
            HookStatus::Failing(FailureCause::BadReply | FailureCause::HungUp, _) => {
                Some(Next::Finish(status))
            }
            HookStatus::Blocked(_) if self.started.elapsed() > OVERDUE => None,
            _ => Some(Next::ProbeAgain),
        }
    }

    /// Judges a recovery, an overdue reply, or any reply to the probe of a conversion webhook.
    fn judge_reply(&mut self, reply: &Reply) -> Option<Next> {
        let (prover, hook, target) = (self.prover, self.hook, self.probe.target);
        if matches!(reply, Reply::Passed) {
            if std::mem::take(&mut self.saw_outage) {
                prover.recovery.notify_waiters();
            }
            // A webhook that has just been set to fail open lets the probe pass while it is down.
            if self.failed.contains(&self.probe.request) && !hook.fails_open() {
                return Some(Next::Finish(HookStatus::Proved(Evidence::Recovered)));
            }
        }
        if matches!(reply, Reply::Overdue) {
            return Some(Next::ProbeAgain);
        }
        let crd = prover.inventory.crd(hook)?;
        Some(Next::Finish(match reply {
            Reply::Refused(error) => prover.refusal(hook, target, error),
            _ if target.must_convert(crd) => HookStatus::Proved(Evidence::Converted),
            _ => HookStatus::Unproved(format!("{target} may need no conversion")),
        }))
    }

    /// Judges by the calls that the API server has counted around the probe.
    async fn judge_counters(&mut self, reply: &Reply, took: Duration, replied: Instant) -> Next {
        let (prover, hook) = (self.prover, self.hook);
        let Some(calls) = self.count_calls(replied).await else { return Next::ProbeAgain };
        let status = match (calls, reply) {
            // The counts include everybody's calls, in no order. An answer beside a failure may be
            // the last one before an outage, so it proves nothing.
            (Ok(Calls { answered, failed, passed, .. }), _)
                if (answered > 0.0 || (passed > 0.0 && !hook.fails_open())) && failed == 0.0 =>
            {
                return Next::Finish(HookStatus::Proved(Evidence::Counted));
            }
            (Ok(Calls { failed, .. }), _) if failed > 0.0 && hook.fails_open() => {
                failed_open(hook, took)
            }
            (Ok(Calls { failed, .. }), Reply::Passed) if failed > 0.0 => HookStatus::Failing(
                FailureCause::Unreachable,
                "the API server counts failed calls of other requests".into(),
            ),
            (calls, reply) => return Next::Finish(self.without_evidence(reply, calls).await),
        };
        prover.statuses.update(hook, &status);
        // Only a copy that fails closed makes the server say what is wrong.
        if self.started.elapsed() > LIGHT_PROBES_ONLY
            && std::mem::take(&mut self.may_copy)
            && let Some(proved @ HookStatus::Proved(_)) =
                prover.through_copy(hook, self.probe).await
        {
            return Next::Finish(proved);
        }
        prover.pause(hook).await;
        Next::ProbeAgain
    }

    /// The webhook's calls between the earlier reading and one that begins after `replied`, or why
    /// they cannot be told. The first call only takes the earlier reading, and returns `None`.
    async fn count_calls(&mut self, replied: Instant) -> Option<Result<Calls, String>> {
        let (prover, hook) = (self.prover, self.hook);
        let Some(before) = self.earlier.take() else {
            self.earlier = Some(prover.counters.read(prover.api, None).await);
            return None;
        };
        let after = prover.counters.read(prover.api, Some(replied)).await;
        let calls = match (&before, &after) {
            _ if hook.has_ambiguous_name => {
                Err("another configuration has a webhook of its name".into())
            }
            (Ok(before), Ok(after)) => (after.since(before, hook.hook_type, hook.name()))
                .ok_or("two readings of /metrics may be of different API servers".into()),
            (Err(error), _) | (_, Err(error)) => Err(format!("cannot read /metrics: {error}")),
        };
        self.earlier = Some(after);
        Some(calls)
    }

    /// The status when neither the reply nor the counters show that the webhook answered. If the
    /// counters are of no use and the probe is valid, a copy of the configuration may prove it.
    async fn without_evidence(&self, reply: &Reply, calls: Result<Calls, String>) -> HookStatus {
        let is_valid = matches!(reply, Reply::Passed) || reply.webhook_error().is_some();
        if calls.is_err()
            && self.may_copy
            && is_valid
            && let Some(status) = self.prover.through_copy(self.hook, self.probe).await
        {
            return status;
        }
        match reply {
            Reply::Refused(error) => self.prover.refusal(self.hook, self.probe.target, error),
            _ => uncalled(self.probe.target, calls),
        }
    }
}

fn failed_open(hook: &Hook, took: Duration) -> HookStatus {
    let limit = hook.spec.timeout_seconds.unwrap_or(10).unsigned_abs();
    if took.as_secs() >= limit.into() {
        return HookStatus::Failing(
            FailureCause::Hang,
            format!("the call failed open after {limit}s"),
        );
    }
    let why =
        "the API server's calls fail, and failurePolicy Ignore hides why; --scratch finds out";
    HookStatus::Failing(FailureCause::FailedOpen, why.into())
}

fn uncalled(target: &ProbeTarget, calls: Result<Calls, String>) -> HookStatus {
    HookStatus::Unproved(match calls {
        Ok(calls) if calls.excluded > 0.0 => {
            format!("its matchConditions exclude our probe of {target}")
        }
        Ok(calls) if calls.passed > 0.0 => {
            format!(
                "a probe of {target} passed, and the server does not count calls that fail open"
            )
        }
        Ok(_) => format!("a probe of {target} passed without calling it"),
        Err(why) => format!("a probe of {target} passed, with no sign of who saw it: {why}"),
    })
}
