//! Makes the namespace of a test from its template, or enters the one that it names.

use std::sync::Arc;

use k8s_openapi::api::core::v1::Namespace;
use serde_json::json;

use super::evaluate::{evaluate, with_integers};
use crate::engine::context::Context;
use crate::engine::fault::{Fault, Origin};
use crate::engine::namespace;
use crate::engine::steps::denial::refusal;
use crate::expr::chainsaw::{Bindings, merge};
use crate::format::chainsaw::Test;

/// Returns the name of the test's namespace, which exists by then.
pub(super) async fn enter(
    context: &Context,
    test: &Arc<Test>,
    bindings: &Bindings,
) -> Result<String, Fault> {
    let origin = Origin { at: test.at.clone(), verb: "namespace", names: Vec::new() };
    make(context, test, bindings).await.map_err(|fault| fault.at_origin(&origin))
}

async fn make(context: &Context, test: &Arc<Test>, bindings: &Bindings) -> Result<String, Fault> {
    let (environment, row) = (&context.environment, &context.row);
    if let Some(lent) = &environment.options.namespace {
        return Ok(lent.clone());
    }
    let name = test.namespace.name.as_ref().unwrap_or(&context.namespace);
    let mut object = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}});
    if let Some((template, compiler)) = &test.namespace.template {
        let bindings = bindings.with("namespace", json!(name));
        let filled =
            evaluate(context, &bindings, |it| it.fill(template, &object, *compiler)).await?;
        merge(&mut object, with_integers(filled));
    }
    let object: Namespace = serde_json::from_value(object).map_err(|error| {
        Fault::failed(format_args!("the namespace's template gives no Namespace: {error}"))
    })?;
    let name = object.metadata.name.clone().unwrap_or_default();
    let is_fresh = test.namespace.name.is_none() && name == context.namespace;
    // One that exists may be the user's. It is then used, and never deleted.
    let namespaces = environment.api.resource("v1", "Namespace").await?;
    if !is_fresh && environment.api.get(&namespaces, None, &name).await?.is_some() {
        return Ok(name);
    }
    let created = namespace::create(environment, row, &context.created_objects, object).await;
    let created = match created {
        Err(error) if !is_fresh && error.code() == Some(409) => return Ok(name),
        created => created.map_err(|error| refusal("create the namespace", &error))?,
    };
    namespace::add_account(&environment.api, &name).await?;
    // The next test may ask for the same name, so this one's cleanup waits until it is free.
    if !is_fresh && !row.is_setup && !test.options.skip_delete {
        context.cleanups.add_namespace(created, test);
    }
    Ok(name)
}
