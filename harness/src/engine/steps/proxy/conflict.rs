//! Makes the API server answer a held write with a conflict.
//!
//! A made-up 409 would wrong a system that waits for the event of the newer revision, as it may.
//! So the object really gets one.

use serde_json::{Value, json};

use crate::api::{CASE_MANAGER, Request};
use crate::engine::context::Context;
use crate::engine::fault::Fault;
use crate::proxy::Call;

const LABEL: &str = "seaworthy.dev/conflict";

/// Adds a label to the object of a request, and takes it off again.
pub(super) async fn outdate(context: &Context, call: &Call) -> Result<(), Fault> {
    let api = &context.environment.api;
    let resource = context.environment.resource_of(call).await?;
    let resource =
        resource.ok_or_else(|| Fault::inconclusive(format_args!("{call} has no known kind")))?;
    for value in [json!("true"), Value::Null] {
        let path = resource.path(Some(&call.namespace), Some(&call.name));
        let patch = Request::merge_patch(path, &json!({"metadata": {"labels": {LABEL: value}}}));
        match api.send(&patch.with("fieldManager", CASE_MANAGER)).await {
            // The object has gone, and the server will say so.
            Err(error) if error.code() == Some(404) => break,
            Err(error) => {
                let cause = format!("cannot change the object of {call} first: {error}");
                return Err(Fault::inconclusive(cause));
            }
            Ok(_) => {}
        }
    }
    Ok(())
}
