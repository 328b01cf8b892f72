//! Lints a check with the cluster's schema before it runs, and builds its judge.

use std::sync::Arc;

use crate::api::{Object, Resource, Subresource};
use crate::engine::context::Context;
use crate::engine::fault::Fault;
use crate::engine::judge::{Judge, Setting, Tense};
use crate::expr::{Expression, Scope};
use crate::format::pattern::{Goal, Pattern};
use crate::history::Record;
use crate::matching::{Claim, Shape, names};
use crate::support::error::{Position, suggest};
use crate::support::sync::locked;

pub(crate) async fn judge_for(
    context: &Context,
    pattern: Pattern,
    goal: Goal,
    tense: Tense,
    record: &Arc<Record>,
) -> Result<Arc<Judge>, Fault> {
    let judge = new_judge(context, pattern, goal, tense, record.resource()).await?;
    check_names(context, &judge, record.resource()).await?;
    let judge = Arc::new(judge);
    context.remarks.add(&judge.pattern.at, judge.remarks.clone());
    context.remarks.review_later(&judge, record);
    Ok(judge)
}

async fn new_judge(
    context: &Context,
    pattern: Pattern,
    goal: Goal,
    tense: Tense,
    resource: &Resource,
) -> Result<Judge, Fault> {
    let needs_schema = pattern.has_body() || pattern.test.is_some();
    let schemas = if needs_schema { context.environment.schemas(resource).await? } else { None };
    let setting = Setting {
        tense,
        schemas,
        has_status: resource.has_status,
        deleted: locked(&context.deleted).clone(),
        leftovers: context.leftovers.clone(),
    };
    let judge = Judge::new(pattern, goal, setting)?;
    Ok(context.rewrites.apply(&context.environment, &judge).await?.unwrap_or(judge))
}

/// Refuses a name that no object of the kind can have.
async fn check_names(context: &Context, judge: &Judge, resource: &Resource) -> Result<(), Fault> {
    let (group, kind) = (resource.group(), &resource.kind);
    // A Role may really be called `*`, and to expect one proves it.
    if judge.is_positive() && !names::has_dns_names(group, kind) {
        return Ok(());
    }
    let mentions = judge.pattern.selector_mentions();
    let named = mentions.iter().chain(&judge.mentions).filter_map(|it| match &it.claim {
        Claim::Equals(name) if it.path.names() == [Some("metadata"), Some("name")] => name.as_str(),
        _ => None,
    });
    let cause = named
        .filter(|it| !it.is_empty())
        .find_map(|name| names::check_name_of(group, kind, name).err());
    match cause {
        // An aggregated API server has its own rules for names.
        Some(cause)
            if !context.environment.history.is_aggregated(resource).await.unwrap_or(false) =>
        {
            Err(judge.pattern.at.error(cause).into())
        }
        _ => Ok(()),
    }
}

/// Refuses a `where` on the reply to a request that names what the schema rules out.
pub(super) async fn check_reply_test(
    context: &Context,
    test: &Expression,
    at: &Position,
    scope: &Scope,
    resource: &Resource,
) -> Result<(), Fault> {
    let schemas = context.environment.schemas(resource).await?;
    let shape = schemas.as_ref().and_then(|it| it.shape_of(&resource.api_version, &resource.kind));
    let linted = test.lint(scope, shape.unwrap_or(Shape::unknown()), &resource.kind)?;
    context.remarks.add(at, linted.remarks);
    Ok(())
}

/// Looks up the subresource of this `name`, if there is a name.
pub(super) async fn subresource(
    context: &Context,
    resource: &Resource,
    name: Option<&str>,
    at: &Position,
) -> Result<Option<Subresource>, Fault> {
    let Some(name) = name else { return Ok(None) };
    let all = context.environment.api.subresources(resource).await?;
    let hint = suggest(name, all.iter().map(|it| it.name.as_str()));
    let lacking =
        || at.error(format_args!("a {} has no subresource `{name}`{hint}", resource.kind));
    Ok(Some(all.into_iter().find(|it| it.name == name).ok_or_else(lacking)?))
}

/// Applies what a `delete` says beside its name or labels. With labels, the rest selects too. With
/// a name, the object goes even if it has changed, since people delete the manifest that they created.
pub(super) async fn narrow_deletion(
    context: &Context,
    pattern: &Pattern,
    resource: &Resource,
    found: &mut Vec<Option<Object>>,
) -> Result<(), Fault> {
    let judge = new_judge(context, pattern.clone(), Goal::Some, Tense::Present, resource).await?;
    let difference = |object: &Object| match pattern.selector.selects(object) {
        true => judge.differences(&object.0).into_iter().next().map(|it| it.path),
        false => Some("metadata.labels".to_owned()),
    };
    if pattern.selector.name.is_none() {
        found.retain(|object| object.as_ref().and_then(difference).is_none());
    }
    let remarks = found.iter().flatten().filter_map(|object| {
        Some(format!(
            "{object} is deleted by its name, though its `{}` is not as given here",
            difference(object)?
        ))
    });
    context.remarks.add(&pattern.at, remarks);
    Ok(())
}
