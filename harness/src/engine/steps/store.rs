//! Sends a write that may create an object, so that cleanup and `clean` both find it.

use std::sync::Arc;

use serde_json::Value;

use crate::api::{ApiError, Reply, Request, Resource, marks};
use crate::engine::context::Context;

/// Sends the create that `request` makes of `object`.
pub(super) async fn create(
    context: &Context,
    resource: &Arc<Resource>,
    object: &Value,
    request: impl Fn(&Value) -> Request,
) -> Result<Reply, ApiError> {
    let request = match needs_marks(context, resource, object) {
        true => request(&marks::add(object, resource, &context.environment.run)),
        false => request(object),
    };
    context.created_objects.send(&context.environment.api, resource, request, true).await
}

/// Sends the server-side apply that `request` makes of `object`.
pub(super) async fn apply(
    context: &Context,
    resource: &Arc<Resource>,
    object: &Value,
    request: impl Fn(&Value) -> Request,
) -> Result<Reply, ApiError> {
    let (api, run) = (&context.environment.api, &context.environment.run);
    let send = |object: &Value| context.created_objects.send(api, resource, request(object), true);
    match needs_marks(context, resource, object) {
        true => marks::apply(api, resource, object, run, send).await,
        false => send(object).await,
    }
}

/// Whether the object could outlast a killed run, and does not go with the row's namespace.
fn needs_marks(context: &Context, resource: &Resource, object: &Value) -> bool {
    let environment = &context.environment;
    let is_at_home = resource.namespaced
        && object["metadata"]["namespace"] == context.namespace
        && environment.options.namespace.is_none()
        && context.row.settings.shared_namespace.is_none();
    // The write guard adds its own label. A kind that cannot be deleted, such as a TokenReview, is
    // never stored, and must have no metadata.
    !is_at_home
        && !environment.is_throwaway()
        && environment.write_guard.is_none()
        && resource.allows("delete")
}
