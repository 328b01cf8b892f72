//! Runs `get`.

use serde_json::Value;
use tokio::time::Instant;

use super::{prepare, rights};
use crate::api::{Object, Request};
use crate::engine::context::{Context, Frame};
use crate::engine::fault::{Fault, Origin};
use crate::engine::judge::untrue;
use crate::format::verbs::get::Get;
use crate::history::selecting;
use crate::support::secrets;

pub(super) async fn run(
    context: &Context,
    get: &Get,
    frame: &Frame,
    origin: &Origin,
) -> Result<Value, Fault> {
    let (api, at) = (&context.environment.api, &origin.at);
    let selector = get.selector.as_ref().ok_or_else(|| at.error("`get` has no object"))?;
    let resource = context.resource(&selector.source, at, Instant::now() + frame.timeout).await?;
    let part = prepare::subresource(context, &resource, get.subresource.as_deref(), at).await?;
    if let Some(test) = get.test.as_ref().filter(|_| part.is_none()) {
        prepare::check_reply_test(context, test, at, &frame.scope, &resource).await?;
    }
    rights::prepare(context, &get.caller, at).await?;

    let mut path = resource.path(selector.source.namespace.as_deref(), selector.name.as_deref());
    path.extend(part.iter().map(|it| format!("/{}", it.name)));
    let request = Request::get(path).impersonating(get.caller.user.as_ref());
    let answer = match (&selector.name, &part) {
        (_, Some(part)) if part.name == "log" => (api.send(&request.accept("*/*")).await)
            .map(|reply| String::from_utf8_lossy(&reply.body).into()),
        (Some(_), _) => api.send(&request).await.and_then(|it| it.json()).map(|Object(it)| it),
        (None, _) => (api.list(&resource, selecting(request, Some(selector))).await)
            .map(|listing| listing.objects.into_iter().map(|object| object.0).collect()),
    };
    let part: String = part.iter().map(|it| format!("{} of ", it.name)).collect();
    let what = get.caller.describe(format_args!("get {part}{selector}"));
    let Some(found) = get.caller.judge(context, &what, &answer)? else { return Ok(Value::Null) };
    found
        .as_array()
        .map_or(std::slice::from_ref(found), Vec::as_slice)
        .iter()
        .for_each(secrets::learn);

    let Some(test) = &get.test else { return Ok(found.clone()) };
    let scope = frame.scope.with(if found.is_array() { "objects" } else { "object" }, found);
    let unexpected = format!("the reply to `{what}` is not as expected");
    match if found.is_array() { test.test_all(&frame.scope, found) } else { test.test(&scope) } {
        Ok(true) => Ok(found.clone()),
        Ok(false) => {
            let stand_in =
                serde_json::json!({"apiVersion": resource.api_version, "kind": resource.kind});
            let shown = Object(if found.is_object() { found.clone() } else { stand_in });
            Err(Fault::failed(unexpected).with(vec![untrue(&shown, test, &scope)]))
        }
        Err(cause) => Err(Fault::failed(format_args!("{unexpected}: {cause}"))),
    }
}
