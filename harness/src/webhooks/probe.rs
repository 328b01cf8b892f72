//! Builds the requests that should call a webhook, and change nothing.

use kube::api::{DeleteParams, ObjectMeta};
use kube::core::Selector;
use serde::Deserialize;
use serde_json::{Value, json};

use super::conditions::{Labels, labels_for, satisfy, selects};
use super::inventory::{Hook, HookType, List, METADATA_ONLY};
use super::prover::Prover;
use super::scratch::PROBE_LABEL;
use super::target::{Operation, ProbeTarget};
use super::{builtin, example};
use crate::api::{ApiError, Object, Request};

const NAME_LABEL: &str = "kubernetes.io/metadata.name";
const EXISTING_OBJECTS_TO_TRY: usize = 5;

/// The object that a request is about.
pub(super) enum Subject {
    Generated(Object),
    Existing { namespace: Option<String>, name: String },
}

pub(super) struct Probe<'a> {
    pub target: &'a ProbeTarget,
    pub request: Request,
    /// The name of its object.
    pub name: String,
}

#[derive(Deserialize)]
struct Item {
    metadata: ObjectMeta,
}

impl Prover<'_> {
    /// The objects to probe with, in the order in which to try them. There may be none.
    pub(super) async fn subjects(
        &self,
        hook: &Hook,
        target: &ProbeTarget,
    ) -> Result<Vec<Subject>, ApiError> {
        if !target.needs_stored_object() {
            return self.generate(hook, target).await;
        }
        if !self.options.scratch || target.operation == Operation::Read {
            return self.existing(hook, target).await;
        }
        // An object that we store outside a namespace of ours is visible to everybody, so for a
        // cluster-wide kind the existing objects come first.
        let mut subjects = self.generate(hook, target).await?;
        let existing = self.existing(hook, target).await.unwrap_or_default();
        let at = if target.resource.namespaced { subjects.len() } else { 0 };
        subjects.splice(at..at, existing);
        Ok(subjects)
    }

    pub(super) async fn probe<'a>(
        &self,
        hook: &Hook,
        target: &'a ProbeTarget,
        subject: Subject,
    ) -> Result<Probe<'a>, ApiError> {
        let (namespace, name, object) = match subject {
            Subject::Existing { namespace, name } => (namespace, name, json!({})),
            Subject::Generated(object) => {
                if target.needs_stored_object() {
                    self.scratch.store(&target.resource, object.0.clone()).await?;
                }
                (object.namespace().map(str::to_owned), object.name().to_owned(), object.0)
            }
        };
        let path = target.resource.path(namespace.as_deref(), Some(&name));
        let path = target.subresource.iter().fold(path, |path, name| format!("{path}/{name}"));
        let metadata = &object["metadata"];
        let request = match (target.operation, target.subresource.as_deref()) {
            (Operation::Create, None) => {
                Request::create(target.resource.path(namespace.as_deref(), None), &object)
            }
            (Operation::Create, Some("eviction")) => Request::create(
                path,
                &json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": metadata}),
            ),
            (Operation::Create, Some("binding")) => Request::create(
                path,
                &json!({"metadata": metadata, "target": {"kind": "Node", "name": name}}),
            ),
            (Operation::Create, Some(_)) => Request::create(path, &json!({"spec": {}})),
            (Operation::Update, None) => {
                let mut patch = json!({"metadata": {}});
                shape(hook, target, &mut patch);
                if let Some(metadata) = patch["metadata"].as_object_mut() {
                    metadata.retain(|key, _| key == "labels" || key == "annotations");
                }
                Request::merge_patch(path, &patch)
            }
            (Operation::Update, Some(_)) => Request::merge_patch(path, &json!({})),
            (Operation::Delete, _) => Request::delete(path, &DeleteParams::default().dry_run()),
            (Operation::Connect | Operation::Read, _) => {
                return Ok(Probe { target, request: Request::get(path), name });
            }
        };
        Ok(Probe { target, request: request.with("dryRun", "All"), name })
    }

    async fn generate(&self, hook: &Hook, target: &ProbeTarget) -> Result<Vec<Subject>, ApiError> {
        let resource = &target.resource;
        let name = self.scratch.name((hook.to_string(), &resource.plural));
        let name = self.required_name(target, &name).unwrap_or(name);
        let mut namespace = None;
        let mut subjects = Vec::new();
        let supplied = self.supplied(hook);
        let examples = match supplied {
            Some(object) => vec![object.0.clone()],
            None => self.examples(target).await,
        };
        for example in examples {
            let mut object = json!({
                "apiVersion": resource.api_version, "kind": resource.kind, "metadata": {"name": name},
            });
            json_patch::merge(&mut object, &example);
            shape(hook, target, &mut object);
            // What the user wrote wins over our guesses.
            supplied.inspect(|supplied| json_patch::merge(&mut object, &supplied.0));
            if target.needs_no_pod() || hook.hook_type == HookType::Conversion {
                // A real pod must not be reached by a request that has no dry run, and a name that
                // is taken is refused before anything is converted.
                object["metadata"]["name"] = name.clone().into();
            }
            if resource.namespaced && object["metadata"]["namespace"].is_null() {
                if namespace.is_none() {
                    namespace = self.namespace(hook).await?;
                }
                let Some(namespace) = &namespace else { break };
                object["metadata"]["namespace"] = namespace.clone().into();
            }
            subjects.push(Subject::Generated(Object(object)));
        }
        Ok(subjects)
    }

    /// The name that a CRD's schema requires in place of `ours`. Only a dry run gets it, since a
    /// stored object of that name could be the one that its operator acts on.
    fn required_name(&self, target: &ProbeTarget, ours: &str) -> Option<String> {
        let resource = Some(&target.resource).filter(|_| !target.needs_stored_object())?;
        let crd = (self.inventory.crds.iter().map(|crd| &crd.spec))
            .find(|crd| crd.group == resource.group() && crd.names.plural == resource.plural)?;
        let (_, version) = resource.api_version.split_once('/')?;
        let version = crd.versions.iter().find(|it| it.name == version)?;
        example::other_name(version.name_schema.as_ref()?, ours)
    }

    /// The user's probe for this webhook.
    pub(super) fn supplied(&self, hook: &Hook) -> Option<&Object> {
        self.options.settings.probes.get(hook.name()).map(|probe| &probe.0)
    }

    async fn examples(&self, target: &ProbeTarget) -> Vec<Value> {
        let resource = &target.resource;
        if let Some(example) = builtin::example(resource.group(), &resource.plural) {
            return vec![example];
        }
        let schemas = self.schemas.describing(self.api, resource).await.ok().flatten();
        let found =
            schemas.and_then(|it| example::examples(&it, &resource.api_version, &resource.kind));
        // The schema of a new CRD comes a moment after it, and an aggregated API may have none.
        found.unwrap_or_else(|| vec![json!({})])
    }

    /// Finds a namespace that the webhook selects. It is a scratch namespace if we may create one,
    /// since even a dry run can have side effects.
    async fn namespace(&self, hook: &Hook) -> Result<Option<String>, ApiError> {
        let selector = hook.namespace_selector();
        let labels = labels_for(&selector);
        let mut as_stored = labels.clone();
        as_stored
            .extend([NAME_LABEL, PROBE_LABEL].map(|key| (key.into(), self.scratch.name(&labels))));
        if self.options.scratch && selects(&selector, &as_stored) {
            match self.scratch.namespace(&labels).await {
                // We may not create it, or a webhook denied it, so an existing namespace is used.
                Err(error) if error.code().is_some_and(|code| code < 500) => {}
                made => return made.map(Some),
            }
        }
        Ok(self.namespaces(hook).await?.into_iter().next())
    }

    /// The namespaces that the webhook selects, the kubeconfig's own first.
    async fn namespaces(&self, hook: &Hook) -> Result<Vec<String>, ApiError> {
        let own = self.api.client().default_namespace();
        let found = match self.metadata(Request::get("/api/v1/namespaces")).await {
            Err(error) if error.code() == Some(403) => return Ok(vec![own.to_owned()]),
            found => found?,
        };
        let selector = hook.namespace_selector();
        let selected = found.into_iter().filter(|found| selects(&selector, &labels(found)));
        let mut names: Vec<_> = selected.filter_map(|found| found.name).collect();
        names.sort_by_key(|name| (name != own, name.starts_with("kube-")));
        Ok(names)
    }

    async fn existing(&self, hook: &Hook, target: &ProbeTarget) -> Result<Vec<Subject>, ApiError> {
        let resource = &target.resource;
        let supplied = self.supplied(hook);
        let list = |namespace| {
            let request = Request::get(resource.path(namespace, None)).with("limit", 500);
            // An update can add the labels that the webhook selects, so any object will do for it.
            let relabels = target.operation == Operation::Update && target.subresource.is_none();
            let selector = Selector::try_from(hook.object_selector()).ok().filter(|_| !relabels);
            let request = request.with("labelSelector", selector.unwrap_or_default());
            self.metadata(match supplied.map(Object::name).filter(|name| !name.is_empty()) {
                Some(name) => request.with("fieldSelector", format!("metadata.name={name}")),
                None => request,
            })
        };
        let mut found = match list(supplied.and_then(Object::namespace)).await {
            Err(error) if error.code() == Some(403) => {
                list(Some(self.api.client().default_namespace())).await?
            }
            found => found?,
        };
        if resource.namespaced || resource.kind == "Namespace" {
            let selected = self.namespaces(hook).await?;
            let rank = |object: &ObjectMeta| {
                let namespace = object.namespace.as_ref().or(object.name.as_ref());
                selected.iter().position(|name| Some(name) == namespace)
            };
            found.retain(|object| rank(object).is_some());
            found.sort_by_cached_key(rank);
        }
        let subject = |found: ObjectMeta| {
            Some(Subject::Existing { namespace: found.namespace, name: found.name? })
        };
        Ok(found.into_iter().filter_map(subject).take(EXISTING_OBJECTS_TO_TRY).collect())
    }

    /// Lists objects that are not being deleted, without their contents.
    async fn metadata(&self, list: Request) -> Result<Vec<ObjectMeta>, ApiError> {
        let list: List<Item> = self.api.send(&list.accept(METADATA_ONLY)).await?.json()?;
        let found = list.items.into_iter().flatten().map(|item| item.metadata);
        Ok(found.filter(|metadata| metadata.deletion_timestamp.is_none()).collect())
    }
}

fn labels(metadata: &ObjectMeta) -> Labels {
    metadata.labels.clone().unwrap_or_default()
}

/// Gives the object what the webhook's selectors and conditions ask for.
fn shape(hook: &Hook, target: &ProbeTarget, object: &mut Value) {
    let mut labels = labels_for(&hook.object_selector());
    if target.resource.kind == "Namespace" {
        labels.extend(labels_for(&hook.namespace_selector()));
    }
    let mut shaped = object.clone();
    if !labels.is_empty() {
        json_patch::merge(&mut shaped, &json!({"metadata": {"labels": labels}}));
    }
    hook.conditions().for_each(|condition| satisfy(condition, &mut shaped));
    if ObjectMeta::deserialize(&shaped["metadata"]).is_ok() {
        *object = shaped;
    }
}
