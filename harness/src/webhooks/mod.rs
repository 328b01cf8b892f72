//! Proves that webhooks and aggregated APIs answer through the API server. `docs/webhooks.md` gives
//! the reasoning.

mod api_services;
mod attempt;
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
mod routes;
mod scratch;
mod sender;
mod target;
mod wait;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use kube::api::ObjectMeta;
use serde::{Deserialize, Serialize};

pub(crate) use example::{example, plainest};
use inventory::Inventory;
pub use proof::Proof;
pub(crate) use routes::await_routes;
pub(crate) use wait::prove_until;

use crate::api::{Api, ApiError, Object};
use crate::support::error::Error;
use crate::support::progress::Progress;

/// The `webhooks` section of `system.yaml`. A conversion webhook goes by the name of its CRD.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Settings {
    /// For each webhook, an object that reaches it.
    probes: BTreeMap<String, ProbeObject>,
    /// For each webhook or APIService that is not to be proved, the reason.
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
    /// The webhooks to prove, by their own names, those of their configurations or CRDs, or their
    /// Services as `NAMESPACE/NAME`. `None` takes every webhook of the cluster.
    pub only: Option<BTreeSet<String>>,
    /// Whether webhooks that are not there may still be installed. If so, one must be proved for
    /// each name in `only`, or at least one in all, and the wait does not give up before the
    /// timeout.
    pub expects_webhooks: bool,
    /// Whether our rights may be too few to probe every webhook. It is then enough that none is
    /// down, and that one of each backend has answered.
    pub has_limited_rights: bool,
    /// Whether the wait ends, and fails, as soon as a call has reached a webhook and gone wrong.
    pub awaits_only_routes: bool,
}

/// Proves the webhooks of a system that has installed `objects`: those that it configures, those
/// that call its Services, and those that it has a probe for. Its APIServices are proved
/// first. Returns a line that names the webhooks which limited rights left unproved, if there are
/// any.
pub(crate) async fn prove(
    api: &Api,
    settings: &Settings,
    objects: &[&Object],
    has_limited_rights: bool,
    timeout: Duration,
    progress: &Progress,
) -> Result<Vec<String>, Error> {
    let mut names: BTreeSet<String> = settings.probes.keys().cloned().collect();
    let mut services = Vec::new();
    for object in objects {
        match (object.kind(), object.namespace()) {
            ("Service", Some(namespace)) => services.push(format!("{namespace}/{}", object.name())),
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
    api_services::prove(api, settings, objects, &services, timeout, progress).await?;
    // A system that was installed with rights to one namespace has no webhook to look for.
    let forbidden = |error: ApiError| error.code() == Some(403);
    if names.is_empty()
        && (services.is_empty() || Inventory::default().reread(api).await.is_err_and(forbidden))
    {
        return Ok(Vec::new());
    }
    names.extend(services);
    let settings = settings.clone();
    let options = Options {
        settings,
        timeout,
        scratch: !has_limited_rights,
        only: Some(names),
        expects_webhooks: false,
        has_limited_rights,
        awaits_only_routes: false,
    };
    progress.live("proving webhooks");
    let proof = prove_until(api, &options, std::future::pending()).await?;
    if !proof.statuses.is_empty() {
        proof.exceptions().for_each(|line| progress.stage(line));
        progress.stage(proof.summary());
    }
    let unproved = proof.statuses.iter().filter(|(_, status)| !status.is_settled());
    let names: Vec<_> = unproved.map(|(hook, _)| hook.name()).collect();
    let line = format!("no probe within our rights reached the webhooks {}", names.join(", "));
    Ok(Vec::from_iter((!names.is_empty()).then_some(line)))
}
