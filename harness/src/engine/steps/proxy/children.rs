//! Runs `children`.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use tokio::time::Instant;

use super::traffic::{Traffic, unused};
use crate::api::{Object, Resource};
use crate::engine::context::{Context, Frame};
use crate::engine::fault::{Fault, Origin};
use crate::engine::judge::{mismatches, names};
use crate::engine::steps::span;
use crate::format::verbs::children::Children;
use crate::matching::{Difference, Shape, differences, literal_differences};
use crate::report::Mismatch;
use crate::support::backoff::Backoff;
use crate::support::error::suggest;

pub(crate) async fn children(
    context: &Context,
    step: &Children,
    frame: &Frame,
    origin: &Origin,
) -> Result<Value, Fault> {
    let (traffic, deadline) = (Traffic::of(context)?, Instant::now() + frame.timeout);
    let mut kinds = context.environment.api.all_resources().await?;
    let known = || kinds.iter().map(|it| it.kind.as_str());
    if let Some(kind) = step.except.iter().find(|kind| !known().any(|it| it == *kind)) {
        let hint = suggest(kind, known());
        return Err(origin.at.error(format_args!("the cluster has no kind `{kind}`{hint}")).into());
    }
    kinds.retain(|it| it.allows("get") && !step.except.contains(&it.kind));
    let mut backoff = Backoff::up_to(Duration::from_millis(100));
    loop {
        let is_last = Instant::now() >= deadline;
        let found = find(context, traffic, &kinds).await?;
        // A change is a failure at once, since waiting could only hide it.
        step.same_as.as_ref().map_or(Ok(()), |earlier| compare(earlier, &found))?;
        let objects = Value::from_iter(found.iter().map(|object| object.0.clone()));
        let tested = step.test.as_ref().map(|it| (it, it.test_all(&frame.scope, &objects)));
        let missing = step.includes.as_ref().and_then(|part| Some((part, lack(part, &found)?)));
        let expected = match (step.count, tested) {
            _ if let Some((part, _)) = &missing => format!("a matching {part} among"),
            (Some(count), _) if count != found.len() => format!("exactly {count} of"),
            (_, Some((test, Ok(false)))) => format!("`{}` of", test.source().trim()),
            (_, Some((test, Err(cause)))) => format!("`{}` ({cause}) of", test.source().trim()),
            _ => return Ok(objects),
        };
        if is_last {
            let found = if found.is_empty() { "none".to_owned() } else { names(&found) };
            return Err(Fault::failed(format_args!(
                "expected {expected} the objects that the system has made within {}, but found {found}",
                span(frame.timeout)
            ))
            .with(missing.map(|(_, mismatches)| mismatches).unwrap_or_default()));
        }
        backoff.pause().await;
    }
}

/// Reads each object of these kinds that the system has created, if it still exists.
async fn find(
    context: &Context,
    traffic: &Traffic,
    kinds: &[Arc<Resource>],
) -> Result<Vec<Object>, Fault> {
    traffic.session.sync().await?;
    let made = traffic.session.read(|record| {
        let calls = record.traffic.iter().filter(|it| it.stored).map(|it| &it.message.call);
        let calls = calls.filter(|call| call.subresource.is_empty() && !call.is_housekeeping());
        let made =
            calls.map(|it| [&it.group, &it.resource, &it.namespace, &it.name].map(String::clone));
        unused(record).map_or_else(|| Ok(BTreeSet::from_iter(made)), Err)
    });
    let mut found = Vec::new();
    for [group, plural, namespace, name] in made.map_err(Fault::inconclusive)? {
        let Some(kind) = kinds.iter().find(|it| it.group() == group && it.plural == plural) else {
            continue;
        };
        if let Some(mut object) = context.environment.api.get(kind, Some(&namespace), &name).await?
        {
            crate::support::secrets::learn(&object.0);
            object.0["metadata"].as_object_mut().map(|metadata| metadata.remove("managedFields"));
            found.push(object);
        }
    }
    Ok(found)
}

/// Returns `None` if an object has all of `part`, and else how the one of that name differs.
fn lack(part: &Object, found: &[Object]) -> Option<Vec<Mismatch>> {
    let compare = |object: &Object| differences(&part.0, &object.0, Shape::unknown());
    if found.iter().any(|object| compare(object).is_empty()) {
        return None;
    }
    let named = found.iter().find(|it| (it.kind(), it.name()) == (part.kind(), part.name()));
    Some(named.map(|object| mismatches(object, compare(object))).unwrap_or_default())
}

/// Fails if an object has come, gone or changed.
fn compare(earlier: &[Object], now: &[Object]) -> Result<(), Fault> {
    let changed = |how: std::fmt::Arguments| {
        Fault::failed(format_args!("expected the system's objects to stay as they were, but {how}"))
    };
    for old in earlier {
        let Some(new) = now.iter().find(|new| new.uid() == old.uid()) else {
            let is_back = now.iter().any(|new| new.to_string() == old.to_string());
            let again = if is_back { " and made again" } else { "" };
            return Err(changed(format_args!("{old} was deleted{again}")));
        };
        let differences = changes(old, new);
        if !differences.is_empty() {
            return Err(
                changed(format_args!("{new} has changed")).with(mismatches(new, differences))
            );
        }
    }
    match now.iter().find(|new| earlier.iter().all(|old| old.uid() != new.uid())) {
        Some(new) => Err(changed(format_args!("{new} is new"))),
        None => Ok(()),
    }
}

/// Returns the paths at which two revisions of an object differ, outside its status.
fn changes(old: &Object, new: &Object) -> Vec<Difference> {
    let [old, new] = [old, new].map(|object| {
        let mut kept = object.0.clone();
        // With no status, only a change can have made a new revision, even if it was undone since.
        if kept.as_object_mut().and_then(|fields| fields.remove("status")).is_some() {
            kept["metadata"].as_object_mut().map(|metadata| metadata.remove("resourceVersion"));
        }
        kept
    });
    let value = |it: Option<&Value>| it.cloned().unwrap_or_default();
    let altered = literal_differences("", &old, Some(&new)).into_iter();
    let added = literal_differences("", &new, Some(&old)).into_iter().filter(|it| it.2.is_none());
    (altered.map(|(path, old, new)| Difference { path, expected: old.clone(), actual: value(new) }))
        .chain(added.map(|(path, new, _)| Difference {
            path,
            expected: Value::Null,
            actual: new.clone(),
        }))
        .collect()
}
