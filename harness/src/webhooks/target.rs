//! Finds the requests that this server accepts and that a webhook's rules match.

use std::fmt;

use k8s_openapi::api::admissionregistration::v1::RuleWithOperations;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::APIResource;

use super::builtin;
use super::inventory::{Crd, Hook, Inventory};
use super::proof::HookStatus;
use crate::api::{Api, ApiError, Object, Resource};

/// Only this many resources are tried, since a rule with wildcards matches hundreds.
const RESOURCES_FOR_EACH_OPERATION: usize = 6;

/// The operations that a probe can use, in the order in which they are tried.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Operation {
    Create,
    Connect,
    Update,
    Delete,
    /// A read of an object in another version than the stored one, which calls a conversion
    /// webhook.
    Read,
}

impl Operation {
    /// The operation as a webhook's rules spell it. No rule can name `READ`.
    fn name(self) -> &'static str {
        match self {
            Self::Create => "CREATE",
            Self::Connect => "CONNECT",
            Self::Update => "UPDATE",
            Self::Delete => "DELETE",
            Self::Read => "READ",
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct ProbeTarget {
    pub operation: Operation,
    pub resource: Resource,
    pub subresource: Option<String>,
}

impl ProbeTarget {
    /// Whether this is a pod's subresource for which admission comes before the pod is looked up,
    /// so that no pod has to exist.
    pub(super) fn needs_no_pod(&self) -> bool {
        let subresource = self.subresource.as_deref().unwrap_or_default();
        self.resource.plural == "pods"
            && ["eviction", "binding", "exec", "attach", "portforward"].contains(&subresource)
    }

    pub(super) fn needs_stored_object(&self) -> bool {
        (self.operation != Operation::Create || self.subresource.is_some()) && !self.needs_no_pod()
    }

    /// Whether this can pass only through the conversion webhook, which cannot fail open.
    pub(super) fn must_convert(&self, crd: &Crd) -> bool {
        let version = split(&self.resource.api_version).1;
        self.operation == Operation::Create
            || crd.status.stored_versions.iter().flatten().all(|stored| stored != version)
    }

    /// Whether the request can have no effect. One that has no dry run reaches the webhook as a
    /// real request.
    fn is_harmless(&self, hook: &Hook) -> bool {
        match (self.operation, self.subresource.as_deref()) {
            (Operation::Connect, _) => self.needs_no_pod() && hook.spec.side_effects == "None",
            (Operation::Create, Some(name)) => self.needs_no_pod() || name == "token",
            _ => true,
        }
    }
}

impl fmt::Display for ProbeTarget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.operation.name(), self.resource.plural)?;
        self.subresource.iter().try_for_each(|name| write!(f, "/{name}"))
    }
}

/// The requests that could call the webhook, the likeliest first. The error says why none can.
pub(super) async fn targets(
    api: &Api,
    inventory: &Inventory,
    hook: &Hook,
    probe: Option<&Object>,
) -> Result<Vec<ProbeTarget>, HookStatus> {
    let mut targets = match inventory.crd(hook) {
        Some(crd) => conversions(api, crd).await?,
        None => admissions(api, inventory, hook).await?,
    };
    if let Some(probe) = probe {
        let (api_version, kind) = (probe.api_version(), probe.kind());
        targets.retain(|t| t.resource.api_version == api_version && t.resource.kind == kind);
        if targets.is_empty() {
            let why = format!("its probe is a {kind} of {api_version}, which does not call it");
            return Err(HookStatus::Unproved(why));
        }
    }
    Ok(likeliest(targets, hook))
}

/// The harmless requests that the rules of an admission webhook match.
async fn admissions(
    api: &Api,
    inventory: &Inventory,
    hook: &Hook,
) -> Result<Vec<ProbeTarget>, HookStatus> {
    let rules = hook.spec.rules.as_deref().unwrap_or_default();
    if rules.is_empty() {
        // Some systems write their own rules once they run.
        return Err(HookStatus::Unproved("it has no rules".into()));
    }
    let expected = covered_crds(inventory, hook, rules);
    let groups = api.cached_groups().await.map_err(undiscovered)?;
    let listed = groups.groups.iter().flat_map(|group| &group.versions);
    let mut versions: Vec<String> = listed.map(|v| v.group_version.clone()).collect();
    versions.push("v1".into());
    versions.extend(expected.iter().map(|(api_version, _)| api_version.clone()));
    versions.retain(|v| rules.iter().any(|rule| has(&rule.api_groups, split(v).0)));
    versions.sort();
    versions.dedup();

    // A CRD is stored before discovery lists it, and must not be taken for a missing kind.
    let unserved = |api_version: &str, served: &[APIResource]| {
        let wanted = expected.iter().filter(|(version, _)| version == api_version);
        wanted.map(|(_, plural)| *plural).find(|plural| served.iter().all(|it| it.name != *plural))
    };
    let lists = versions
        .iter()
        .map(async |v| api.resource_list(v, |served| unserved(v, served).is_none()).await);
    let (mut targets, mut doubt) = (Vec::new(), None);
    for (api_version, list) in versions.iter().zip(futures::future::join_all(lists).await) {
        let served = list.as_ref().map_or(&[][..], |list| &list.resources);
        if let Some(plural) = unserved(api_version, served) {
            doubt = Some(HookStatus::Unproved(format!("the CRD of {plural} is not served yet")));
        }
        for target in served.iter().flat_map(|entry| requests(api_version, entry, served)) {
            let plural = &target.resource.plural;
            let mut covering = rules.iter().filter(|rule| matches(rule, &target));
            if covering.any(|rule| covers(rule, hook, inventory, api_version, plural)) {
                targets.push(target);
            }
        }
        doubt = doubt.or(list.err().map(undiscovered));
    }
    let Some(first) = targets.first().map(ProbeTarget::to_string) else {
        let mut names: Vec<_> = rules.iter().flat_map(|r| r.resources.clone()).flatten().collect();
        names.dedup();
        let why = format!("the server has no {} that it applies to", names.join(" or "));
        return Err(doubt.unwrap_or(HookStatus::PassedOver(why)));
    };
    targets.retain(|target| target.is_harmless(hook));
    if targets.is_empty() {
        return Err(HookStatus::Unproved(format!("{first} has no dry run")));
    }
    Ok(targets)
}

/// The `apiVersion` and the plural of each served version of a CRD that one of the rules is about.
fn covered_crds<'a>(
    inventory: &'a Inventory,
    hook: &Hook,
    rules: &[RuleWithOperations],
) -> Vec<(String, &'a str)> {
    let mut covered = Vec::new();
    for Crd { spec, .. } in &inventory.crds {
        for version in spec.versions.iter().filter(|version| version.served) {
            let api_version = format!("{}/{}", spec.group, version.name);
            let plural = spec.names.plural.as_str();
            if rules.iter().any(|rule| covers(rule, hook, inventory, &api_version, plural)) {
                covered.push((api_version, plural));
            }
        }
    }
    covered
}

/// The requests that call a CRD's conversion webhook. A write in a version that is not the stored
/// one is converted even in a dry run.
async fn conversions(api: &Api, crd: &Crd) -> Result<Vec<ProbeTarget>, HookStatus> {
    let spec = &crd.spec;
    let stored = crd.status.stored_versions.as_deref().unwrap_or_default();
    let mut targets = Vec::new();
    for version in spec.versions.iter().filter(|version| version.served) {
        if stored.iter().any(|stored| *stored != version.name) || !version.storage {
            let api_version = format!("{}/{}", spec.group, version.name);
            let resource = api.resource(&api_version, &spec.names.kind).await;
            let resource = Resource::clone(&*resource.map_err(undiscovered)?);
            let read = ProbeTarget { operation: Operation::Read, resource, subresource: None };
            if !version.storage {
                targets.push(ProbeTarget { operation: Operation::Create, ..read.clone() });
            }
            targets.push(read);
        }
    }
    if targets.is_empty() {
        return Err(HookStatus::PassedOver("only the stored version is served".into()));
    }
    Ok(targets)
}

fn undiscovered(error: ApiError) -> HookStatus {
    HookStatus::Unproved(format!("cannot discover its kinds: {error}"))
}

fn split(api_version: &str) -> (&str, &str) {
    api_version.split_once('/').unwrap_or(("", api_version))
}

fn has(list: &Option<Vec<String>>, wanted: &str) -> bool {
    list.iter().flatten().any(|item| item == "*" || item == wanted)
}

/// Whether the rule is about that resource or one of its subresources.
fn covers(
    rule: &RuleWithOperations,
    hook: &Hook,
    inventory: &Inventory,
    api_version: &str,
    plural: &str,
) -> bool {
    let (group, version) = split(api_version);
    // The server converts a request into a version that the rule names, even one that it no
    // longer serves.
    let equivalent = || {
        let mut specs = inventory.crds.iter().map(|crd| &crd.spec);
        let spec = specs.find(|spec| spec.group == group && spec.names.plural == plural);
        hook.spec.match_policy.as_deref() != Some("Exact")
            && spec.is_some_and(|s| s.versions.iter().any(|v| has(&rule.api_versions, &v.name)))
    };
    let mut parents = rule.resources.iter().flatten().flat_map(|name| name.split('/').next());
    has(&rule.api_groups, group)
        && parents.any(|parent| parent == "*" || parent == plural)
        && (has(&rule.api_versions, version) || equivalent())
}

/// Whether the rule's operations, scope and resources match the request.
fn matches(rule: &RuleWithOperations, target: &ProbeTarget) -> bool {
    let other_scope = if target.resource.namespaced { "Cluster" } else { "Namespaced" };
    has(&rule.operations, target.operation.name())
        && rule.scope.as_deref() != Some(other_scope)
        && rule.resources.iter().flatten().any(|name| {
            let (parent, child) = name.split_once('/').unwrap_or((name, ""));
            (parent == "*" || parent == target.resource.plural)
                && (child == "*" || child == target.subresource.as_deref().unwrap_or_default())
        })
}

/// The requests for one entry of discovery that go through admission.
fn requests(api_version: &str, entry: &APIResource, all: &[APIResource]) -> Vec<ProbeTarget> {
    let (plural, subresource) = match entry.name.split_once('/') {
        Some((plural, subresource)) => (plural, Some(subresource.to_owned())),
        None => (entry.name.as_str(), None),
    };
    let parent = all.iter().find(|parent| parent.name == plural);
    // The server keeps webhooks away from the objects that configure admission.
    let Some(parent) = parent.filter(|_| split(api_version).0 != "admissionregistration.k8s.io")
    else {
        return Vec::new();
    };
    let resource = Resource::of(api_version, parent, all);
    let streams = subresource.is_some() && entry.kind.ends_with("Options");
    let operations = entry.verbs.iter().filter_map(|verb| match (verb.as_str(), streams) {
        ("get", true) => Some(Operation::Connect),
        ("create", false) => Some(Operation::Create),
        ("patch", false) => Some(Operation::Update),
        ("delete", false) => Some(Operation::Delete),
        _ => None,
    });
    let target = |operation| ProbeTarget {
        operation,
        resource: resource.clone(),
        subresource: subresource.clone(),
    };
    operations.map(target).collect()
}

fn likeliest(mut targets: Vec<ProbeTarget>, hook: &Hook) -> Vec<ProbeTarget> {
    let conditions: String = hook.conditions().collect::<String>().replace('"', "'");
    targets.sort_by_cached_key(|ProbeTarget { operation, resource, subresource }| {
        let mentioned = |name: &str| conditions.contains(&format!("'{name}'"));
        let mut rules = hook.spec.rules.iter().flatten();
        (
            *operation,
            !(mentioned(&resource.plural) || mentioned(&resource.kind)),
            !rules.any(|rule| has(&rule.api_versions, split(&resource.api_version).1)),
            subresource.is_some(),
            resource.plural != "configmaps",
            resource.plural != "pods",
            builtin::example(resource.group(), &resource.plural).is_none(),
        )
    });
    let operations = targets.chunk_by(|a, b| a.operation == b.operation);
    operations.flat_map(|same| same.iter().take(RESOURCES_FOR_EACH_OPERATION)).cloned().collect()
}
