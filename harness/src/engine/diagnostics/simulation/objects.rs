//! Finds the simulated pod on which a check of objects has waited.

use std::collections::BTreeSet;
use std::sync::{Arc, LazyLock};

use k8s_openapi::api::authorization::v1::{
    ResourceAttributes, SubjectAccessReview, SubjectAccessReviewSpec,
};
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use kube::api::{ListParams, PostParams};
use regex::Regex;

use super::{can_end, idle_parts, name, never_ends};
use crate::api::{Collection, Object};
use crate::engine::context::Context;
use crate::format::row::{Body, PodOutcome};
use crate::report::Mismatch;

/// The words by which a check asks for the end of a pod, and for its start.
static END: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)succe|complet|failed|terminated|restartCount").expect("a valid pattern")
});
static START: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)running|ready|available|conditions|podIP").expect("a valid pattern")
});

/// A check that was not met in time.
pub(super) struct Wait<'a> {
    pub context: &'a Context,
    pub source: &'a Collection,
    pub found: &'a [Arc<Object>],
    pub differences: &'a [Mismatch],
}

impl Wait<'_> {
    /// `running` has the simulated pods that run, in all namespaces.
    pub async fn cause(&self, running: &[Pod]) -> Option<String> {
        let endless: Vec<_> = running.iter().filter(|pod| can_end(pod)).collect();
        if let Some(pod) = self.awaited_among(&endless, &[&END]).await {
            return Some(never_ends(pod));
        }
        let held = self.held().await.unwrap_or_default();
        if let Some(pod) = self.awaited_among(&Vec::from_iter(&held), &[&END, &START]).await {
            return Some(format!("{} is simulated, and stays Pending in this test.", name(pod)));
        }
        if let Some(cause) = self.idle_operator(running).await {
            return Some(cause);
        }
        let nothing_runs = self.context.environment.system.as_ref()?.processes().is_empty();
        let is_its_work = self.found.is_empty() || self.is_custom();
        let parts = idle_parts(self.context).filter(|_| nothing_runs && is_its_work)?;
        Some(format!("{parts}, and no other part of the system runs."))
    }

    fn is_custom(&self) -> bool {
        self.source.group().contains('.') && !self.source.group().ends_with(".k8s.io")
    }

    /// The pods that stay Pending though no case file has asked for that, as in some KUTTL tests.
    async fn held(&self) -> Option<Vec<Pod>> {
        let Context { row, environment, namespace, .. } = self.context;
        if !matches!(
            (&row.body, row.settings.pods),
            (Body::Foreign { .. }, Some(PodOutcome::Pending))
        ) {
            return None;
        }
        let pods = kube::Api::<Pod>::namespaced(environment.api.client().clone(), namespace);
        let bound = ListParams::default().fields("status.phase=Pending,spec.nodeName!=");
        Some(pods.list(&bound).await.ok()?.items)
    }

    /// Finds a pod whose status the check awaits, or that of its owner or its owner's owner. Of a
    /// built-in kind the check must ask in one of these `words`.
    async fn awaited_among<'p>(&self, pods: &[&'p Pod], words: &[&Regex]) -> Option<&'p Pod> {
        let asks = |it: &Mismatch| {
            let has_word =
                words.iter().any(|word| word.is_match(&it.path) || word.is_match(&it.expected));
            it.path.contains("status") && (has_word || self.is_custom())
        };
        let awaited: Vec<_> = (self.found.iter())
            .filter(|object| {
                self.differences.iter().any(|it| it.object == object.to_string() && asks(it))
            })
            .collect();
        for pod in pods {
            let home = pod.metadata.namespace.as_deref();
            if awaited.iter().any(|object| object.namespace().is_none_or(|it| Some(it) == home)) {
                let lineage = self.lineage(pod).await;
                if awaited.iter().any(|object| lineage.contains(object.uid())) {
                    return Some(pod);
                }
            }
        }
        None
    }

    /// The UIDs of a pod, of its owners and of theirs.
    async fn lineage(&self, pod: &Pod) -> BTreeSet<String> {
        let (api, mut uids) = (&self.context.environment.api, BTreeSet::from_iter(pod.uid()));
        for owner in pod.owner_references() {
            uids.insert(owner.uid.clone());
            if let Ok(resource) = api.resource(&owner.api_version, &owner.kind).await
                && let Ok(Some(owner)) =
                    api.get(&resource, pod.namespace().as_deref(), &owner.name).await
            {
                let above = owner.0["metadata"]["ownerReferences"].as_array().into_iter().flatten();
                uids.extend(above.filter_map(|it| it["uid"].as_str()).map(str::to_owned));
            }
        }
        uids
    }

    /// Looks for a simulated pod that has the right to make the change that the check awaits.
    async fn idle_operator(&self, pods: &[Pod]) -> Option<String> {
        let (api, source) = (&self.context.environment.api, self.source);
        let paths = self.differences.iter().map(|it| it.path.contains("status"));
        let of_status = paths.reduce(|all, one| all && one) == Some(true);
        let (verbs, subresource): (&[&str], _) = match (self.found.is_empty(), of_status) {
            (true, _) => (&["create"], ""),
            (false, false) => (&["update", "patch"], ""),
            // The status of Kubernetes' core kinds comes from its own controllers.
            (false, true) if !source.group().contains('.') => return None,
            (false, true) => (&["update", "patch"], "status"),
        };
        let resource = api.resource(&source.api_version, &source.kind).await.ok()?;
        let (reviews, mut asked) = (kube::Api::all(api.client().clone()), BTreeSet::new());
        for pod in pods {
            let account = pod.spec.as_ref().and_then(|spec| spec.service_account_name.as_deref());
            let user = format!(
                "system:serviceaccount:{}:{}",
                pod.namespace()?,
                account.unwrap_or("default")
            );
            if !asked.insert(user.clone()) {
                continue;
            }
            for verb in verbs {
                let attributes = ResourceAttributes {
                    verb: Some((*verb).to_owned()),
                    group: Some(source.group().to_owned()),
                    resource: Some(resource.plural.clone()),
                    subresource: Some(subresource.to_owned()),
                    namespace: source.namespace.clone().filter(|_| resource.namespaced),
                    ..ResourceAttributes::default()
                };
                let spec = SubjectAccessReviewSpec {
                    user: Some(user.clone()),
                    resource_attributes: Some(attributes),
                    ..SubjectAccessReviewSpec::default()
                };
                let review = SubjectAccessReview { spec, ..SubjectAccessReview::default() };
                if reviews.create(&PostParams::default(), &review).await.ok()?.status?.allowed {
                    let (pod, plural) = (name(pod), &resource.plural);
                    return Some(format!(
                        "{pod} has the right to {verb} {plural}, but it is simulated, so it does nothing."
                    ));
                }
            }
        }
        None
    }
}
