//! The namespace and the nodes that a row starts with.

use std::sync::Arc;

use k8s_openapi::api::core::v1::{Namespace, ServiceAccount};
use kube::api::ObjectMeta;
use serde_json::json;

use super::cleanup::CreatedObjects;
use super::environment::Environment;
use super::fault::Fault;
use crate::api::marks::RUN_LABEL;
use crate::api::{Api, ApiError, ObjectRef, Request};
use crate::cluster::nodes;
use crate::format::row::Row;

/// This annotation holds the id of the row or setup that a namespace was made for.
pub(super) const CASE_ANNOTATION: &str = "seaworthy.dev/case";

pub(super) async fn prepare(
    environment: &Environment,
    case: &Row,
    created_objects: &Arc<CreatedObjects>,
) -> Result<(), Fault> {
    let shared = case.settings.shared_namespace.is_some();
    let is_given = environment.options.namespace.is_some() || (shared && !case.is_setup);
    if is_given || case.settings.makes_namespace {
        return Ok(());
    }
    let (api, name) = (&environment.api, &created_objects.namespace);
    let metadata = ObjectMeta { name: Some(name.clone()), ..ObjectMeta::default() };
    let namespace = Namespace { metadata, ..Namespace::default() };
    match create(environment, case, created_objects, namespace).await {
        // The suite names it, so it may be the user's. It is then used and never deleted.
        Err(error) if shared && matches!(error.code(), Some(403 | 409)) => return Ok(()),
        created => created.map_err(|error| {
            Fault::inconclusive(format_args!("cannot create the row's namespace: {error}"))
        })?,
    };
    add_account(api, name).await?;
    for node in case.nodes(name) {
        created_objects
            .add(&api.resource("v1", "Node").await?, &nodes::add(api, &node, Some(name)).await?);
    }
    Ok(())
}

/// Creates a namespace with the labels and annotations of a row. An existing namespace gives an
/// error, and is never adopted.
pub(super) async fn create(
    environment: &Environment,
    case: &Row,
    created_objects: &Arc<CreatedObjects>,
    mut namespace: Namespace,
) -> Result<ObjectRef, ApiError> {
    let (api, settings) = (&environment.api, &case.settings);
    let annotations = namespace.metadata.annotations.get_or_insert_default();
    annotations.insert(CASE_ANNOTATION.to_owned(), case.id.clone());
    annotations.extend(
        settings.pods.map(|outcome| (nodes::POD_OUTCOME.to_owned(), outcome.name().to_owned())),
    );
    if settings.nodes > 0 {
        annotations.extend(nodes::steering(&created_objects.namespace));
    }
    let labels = namespace.metadata.labels.get_or_insert_default();
    labels.extend(settings.namespace_labels.clone());
    labels.insert(RUN_LABEL.to_owned(), environment.run.clone());
    let namespaces = api.resource("v1", "Namespace").await?;
    let request = Request::create(namespaces.path(None, None), &json!(namespace));
    let reply = created_objects.send(api, &namespaces, request, true).await?;
    Ok(ObjectRef::of(&namespaces, &reply.json()?))
}

/// Creates the default ServiceAccount. Pods are refused until it exists, and its controller may be
/// slow or still starting.
pub(super) async fn add_account(api: &Api, namespace: &str) -> Result<(), ApiError> {
    let account = ServiceAccount {
        metadata: ObjectMeta { name: Some("default".into()), ..ObjectMeta::default() },
        ..ServiceAccount::default()
    };
    let accounts = api.resource("v1", "ServiceAccount").await?;
    match api.send(&Request::create(accounts.path(Some(namespace), None), &json!(account))).await {
        Err(error) if error.code() != Some(409) => Err(error),
        _ => Ok(()),
    }
}
