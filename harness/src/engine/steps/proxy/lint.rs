//! Finds slips in what a rule or a `request` selects. With such a slip, `count: 0` could not fail.

use std::sync::LazyLock;

use serde_json::{Value, json};

use super::select::request;
use crate::api::Resource;
use crate::engine::context::{Context, Frame};
use crate::engine::fault::Fault;
use crate::engine::remarks::missing_namespace;
use crate::format::verbs::messages::MessageQuery;
use crate::matching::{Claim, Mention, Path, Schemas, Shape, names, near_miss};
use crate::proxy::{Exchange, Point, Selector, Verb};
use crate::support::error::Position;

const REQUEST: &str = "request";

/// Returns the schema of the variable `request`.
fn request_shape() -> Shape<'static> {
    static SCHEMAS: LazyLock<Schemas> = LazyLock::new(|| {
        let verbs =
            ["get", "list", "watch", "create", "update", "patch", "delete", "deletecollection"];
        let text = json!({"type": "string"});
        let document = json!({"components": {"schemas": {"Request": {
            "type": "object",
            "x-kubernetes-group-version-kind": [{"group": "", "version": "v1", "kind": REQUEST}],
            "properties": {
                "verb": {"type": "string", "enum": verbs},
                "event": {"type": "string", "enum": ["", "ADDED", "MODIFIED", "DELETED"]},
                "subresource": text, "namespace": text, "name": text,
                "group": text, "resource": text, "process": text, "replica": text,
            },
        }}}});
        serde_json::from_value(document).expect("a constant")
    });
    SCHEMAS.shape_of("v1", REQUEST).expect("a constant")
}

/// Refuses a name, a namespace or a test that no message can meet. With no `resource`, any is meant.
pub(super) async fn check(
    context: &Context,
    query: &MessageQuery,
    resource: Option<&Resource>,
    frame: &Frame,
    at: &Position,
) -> Result<(), Fault> {
    let has_dns_names = resource.is_some_and(|it| names::has_dns_names(it.group(), &it.kind));
    let name = query.name.as_deref().filter(|_| has_dns_names);
    name.map_or(Ok(()), names::check_name).map_err(|cause| at.error(cause))?;
    let namespace = query.namespace.as_deref().filter(|it| *it != "*");
    namespace.map_or(Ok(()), names::check_namespace).map_err(|cause| at.error(cause))?;
    let Some(test) = &query.test else { return Ok(()) };
    let linted = test.lint_variable(REQUEST, &frame.scope, request_shape())?;
    context.remarks.add(at, linted.remarks);
    let Some(resource) = resource else { return Ok(()) };

    // The body of a patch or a deletion is no object of the kind, and a Secret's is never shown.
    let stores = |verb: &Verb| matches!(verb, Verb::Create | Verb::Update);
    let sends_object = !query.verbs.is_empty()
        && query.verbs.iter().all(stores)
        && matches!(query.subresource.as_deref(), None | Some("status"))
        && resource.kind != "Secret";
    let schemas = match test.uses("object") && (sends_object || query.at == Point::Events) {
        true => context.environment.schemas(resource).await?,
        false => None,
    };
    let shape = schemas.as_ref().and_then(|it| it.shape_of(&resource.api_version, &resource.kind));
    let linted = test.lint(&frame.scope, shape.unwrap_or(Shape::unknown()), &resource.kind)?;
    context.remarks.add(at, linted.remarks);
    Ok(())
}

/// Returns remarks on the requests that a `count: 0` nearly selects, once it has passed.
pub(super) fn near_misses(
    query: &MessageQuery,
    selector: &Selector,
    traffic: &[Exchange],
    frame: &Frame,
) -> Vec<String> {
    let is_meant = |resource: &str| [resource, Selector::ANY].contains(&&*selector.resource);
    let of_resource = traffic.iter().map(|it| &it.message).filter(|it| is_meant(&it.call.resource));
    let (requests, objects): (Vec<Value>, Vec<&Value>) =
        of_resource.map(|it| (request(it), &it.object)).unzip();
    let named = [("name", &selector.name), ("namespace", &selector.namespace)];
    let named = named.into_iter().filter_map(|(field, text)| {
        let claim = Claim::Equals(text.as_deref()?.into());
        Some(Mention { path: Path::of_fields(&[field]), claim })
    });
    let tests = || query.test.iter();
    let of_request =
        tests().flat_map(|it| it.usage_of(REQUEST, &frame.scope, request_shape()).mentions);
    let of_object = tests().flat_map(|it| it.usage(&frame.scope, Shape::unknown()).mentions);
    let requests = Vec::from_iter(&requests);
    let misses = (named.chain(of_request).filter_map(|it| near_miss(&it, &requests)))
        .chain(of_object.filter_map(|it| near_miss(&it, &objects)));
    misses.map(|miss| format!("in a request for {}, {miss}", selector.resource)).collect()
}

/// Adds a remark to a `count: 0` if the namespace that it selects does not exist.
pub(super) async fn review_namespace(context: &Context, selector: &Selector, at: &Position) {
    if let Some(namespace) = &selector.namespace {
        context.remarks.add(at, missing_namespace(context, namespace).await.ok().flatten());
    }
}
