//! The namespace and the nodes that a row starts with.

use std::collections::BTreeMap;
use std::sync::Arc;

use k8s_openapi::api::core::v1::{Namespace, ServiceAccount};
use kube::api::ObjectMeta;
use serde_json::json;

use super::cleanup::CreatedObjects;
use super::environment::Environment;
use super::fault::Fault;
use crate::api::Request;
use crate::api::marks::RUN_LABEL;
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
    if environment.options.namespace.is_some() || (shared && !case.is_setup) {
        return Ok(());
    }
    let (api, name, settings) = (&environment.api, &created_objects.namespace, &case.settings);
    let mut annotations = BTreeMap::from([(CASE_ANNOTATION.to_owned(), case.id.clone())]);
    annotations.extend(
        settings.pods.map(|outcome| (nodes::POD_OUTCOME.to_owned(), outcome.name().to_owned())),
    );
    if settings.nodes > 0 {
        annotations.extend(nodes::steering(name));
    }
    let mut labels = settings.namespace_labels.clone();
    labels.insert(RUN_LABEL.to_owned(), environment.run.clone());
    let metadata = ObjectMeta {
        name: Some(name.clone()),
        labels: Some(labels),
        annotations: Some(annotations),
        ..ObjectMeta::default()
    };
    let namespaces = api.resource("v1", "Namespace").await?;
    // This is a create, so that an existing namespace gives an error and is never adopted.
    let request = Request::create(
        namespaces.path(None, None),
        &json!(Namespace { metadata, ..Namespace::default() }),
    );
    let created = created_objects.send(api, &namespaces, request, true).await;
    if shared && created.as_ref().is_err_and(|error| matches!(error.code(), Some(403 | 409))) {
        // The suite names it, so it may be the user's. It is then used and never deleted.
        return Ok(());
    }
    created.map_err(|error| {
        Fault::inconclusive(format_args!("cannot create the row's namespace: {error}"))
    })?;

    // Pods are refused until it exists, and its controller may be slow or still starting.
    let account = ServiceAccount {
        metadata: ObjectMeta { name: Some("default".into()), ..ObjectMeta::default() },
        ..ServiceAccount::default()
    };
    let accounts = api.resource("v1", "ServiceAccount").await?;
    match api.send(&Request::create(accounts.path(Some(name), None), &json!(account))).await {
        Err(error) if error.code() != Some(409) => return Err(error.into()),
        _ => {}
    }
    for node in case.nodes(name) {
        created_objects
            .add(&api.resource("v1", "Node").await?, &nodes::add(api, &node, Some(name)).await?);
    }
    Ok(())
}
