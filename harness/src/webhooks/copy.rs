//! Proves a webhook through a short-lived copy of its configuration, where the API server's
//! counters cannot be had or do not say what is wrong.
//!
//! The copy has a name of its own, fails closed, and matches nothing but one probe. It first
//! points at a Service that does not exist. When the probe fails by the copy's name, the server
//! has loaded it (and the original, which is older) and the probe matches. Then it is pointed at
//! the real backend, and from there the probe can pass only if that backend answers.

use std::time::{Duration, Instant};

use k8s_openapi::api::admissionregistration::v1::{
    MatchCondition, ServiceReference, ValidatingWebhook, WebhookClientConfig,
};
use serde_json::{Value, json};

use super::failure_cause::FailureCause;
use super::inventory::Hook;
use super::probe::Probe;
use super::proof::{Evidence, HookStatus};
use super::prover::Prover;
use super::sender::{ProbeSender, Reply};
use super::target::Operation;
use crate::api::admission::AdmissionError;
use crate::support::timeouts::scaled;

const NOWHERE: &str = "seaworthy-probe-nowhere";
/// How long to wait for the server to load a configuration, which normally takes milliseconds.
/// After that the whole attempt is made again.
const LOAD_TIMEOUT: Duration = Duration::from_secs(2);

impl Prover<'_> {
    /// The name of the copy's configuration. Mutating webhooks run in the order of these names, and
    /// the prefix puts the copy first.
    pub(super) fn copy_name(&self, hook: &Hook) -> String {
        format!("0-{}", self.scratch.name(hook.to_string()))
    }

    /// Probes the webhook through a copy. Returns `None` if the copy cannot be made, or the probe
    /// does not reach it.
    pub(super) async fn through_copy(&self, hook: &Hook, probe: &Probe<'_>) -> Option<HookStatus> {
        let status = self.call_copy(hook, probe).await;
        self.scratch.discard(&self.copy_name(hook)).await;
        status
    }

    async fn call_copy(&self, hook: &Hook, probe: &Probe<'_>) -> Option<HookStatus> {
        // The name is random, because an earlier copy may linger in the server's cache and must not
        // be taken for this one.
        let name = format!("{}.seaworthy.dev", self.scratch.name(fastrand::u64(..)));
        let resource = hook.hook_type.resource();
        let point_at = |client_config| {
            let copy = json!({
                "apiVersion": resource.api_version, "kind": resource.kind,
                "metadata": {"name": self.copy_name(hook)},
                "webhooks": [ValidatingWebhook { client_config, ..narrowed(hook, probe, &name) }],
            });
            self.scratch.apply(&resource, copy)
        };
        let (namespace, service) = (self.scratch.name(NOWHERE), NOWHERE.to_owned());
        let service = Some(ServiceReference { namespace, name: service, ..Default::default() });
        point_at(WebhookClientConfig { service, ..Default::default() }).await.ok()?;
        let mut sender = ProbeSender::new(self.api, probe);
        let start = Instant::now();
        while !matches!(sender.send().await.0.webhook_error(),
            Some(AdmissionError::CallFailed { webhook, .. }) if webhook == name)
        {
            if start.elapsed() > scaled(LOAD_TIMEOUT) {
                return None;
            }
            self.pause(hook).await;
        }

        point_at(hook.spec.client_config.clone()).await.ok()?;
        let mut last_named = Instant::now();
        loop {
            let (reply, _) = self.send(hook, &mut sender).await;
            match (reply.webhook_error(), &reply) {
                (_, Reply::Passed) => return Some(HookStatus::Proved(Evidence::Copied)),
                (Some(AdmissionError::WebhookDenied { webhook, .. }), _) if webhook == name => {
                    return Some(HookStatus::Proved(Evidence::Copied));
                }
                (Some(AdmissionError::CallFailed { webhook, cause }), _) if webhook == name => {
                    last_named = Instant::now();
                    if !cause.contains(NOWHERE) {
                        let status = HookStatus::Failing(FailureCause::of(cause), cause.to_owned());
                        self.statuses.update(hook, &status);
                    }
                }
                // When several validating webhooks refuse a request, the error names only the
                // quickest. That may be the original, so the copy is given some time to be named.
                (_, Reply::Refused(error)) if last_named.elapsed() > scaled(LOAD_TIMEOUT) => {
                    return Some(self.refusal(hook, probe.target, error));
                }
                (_, Reply::Refused(_) | Reply::Overdue) => {}
            }
            self.pause(hook).await;
        }
    }
}

fn narrowed(hook: &Hook, probe: &Probe<'_>, name: &str) -> ValidatingWebhook {
    let object = Value::from(probe.name.as_str());
    let mut expression = format!("has(request.name) && request.name == {object}");
    if probe.target.operation != Operation::Connect {
        expression += " && has(request.dryRun) && request.dryRun";
    }
    let mut copy = hook.spec.clone();
    copy.name = name.to_owned();
    copy.failure_policy = Some("Fail".into());
    let only_the_probe = MatchCondition { name: "seaworthy.dev/probe".into(), expression };
    copy.match_conditions.get_or_insert_default().push(only_the_probe);
    copy
}
