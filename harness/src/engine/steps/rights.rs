//! Prepares a request that is made in another user's name.

use std::time::Duration;

use k8s_openapi::api::authorization::v1::{
    ResourceAttributes, SubjectAccessReview, SubjectAccessReviewSpec,
};
use k8s_openapi::api::core::v1::ServiceAccount;
use k8s_openapi::api::rbac::v1::{PolicyRule, RoleRef, Subject};
use kube::api::PostParams;
use serde::Deserialize;
use tokio::time::Instant;

use crate::api::{ApiError, Object, User};
use crate::engine::context::Context;
use crate::engine::fault::Fault;
use crate::format::verbs::caller::Caller;
use crate::support::backoff::Backoff;
use crate::support::error::{Position, suggest};
use crate::support::timeouts::scaled;

const RBAC: &str = "rbac.authorization.k8s.io/v1";
/// How long the authorizer may take to learn of a binding.
const PATIENCE: Duration = Duration::from_secs(30);

/// A RoleBinding or a ClusterRoleBinding.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Binding {
    role_ref: RoleRef,
    #[serde(default)]
    subjects: Vec<Subject>,
}

/// A Role or a ClusterRole.
#[derive(Deserialize)]
struct Role {
    rules: Option<Vec<PolicyRule>>,
}

/// Waits until the bindings that the case has made for the user are in force. The authorizer learns
/// of them through a watch, and would refuse the user for a moment whatever they grant.
pub(super) async fn prepare(
    context: &Context,
    caller: &Caller,
    at: &Position,
) -> Result<(), Fault> {
    let Some(user) = &caller.user else { return Ok(()) };
    let (api, mut others) = (&context.environment.api, Vec::new());
    for made in context.created_objects.of_kinds(RBAC, &["RoleBinding", "ClusterRoleBinding"]) {
        let Some(stored) = made.find(api).await? else { continue };
        let binding = Binding::deserialize(&stored.0).map_err(ApiError::unreachable)?;
        let names = binding.subjects.iter().map(|subject| name_of(subject, &stored));
        let (own, other): (Vec<_>, Vec<_>) =
            names.partition(|name| *name == user.name || user.groups.contains(name));
        others.extend(other);
        if own.is_empty() {
            continue;
        }
        let roles = api.resource(RBAC, &binding.role_ref.kind).await?;
        let Some(role) = api.get(&roles, stored.namespace(), &binding.role_ref.name).await? else {
            let RoleRef { kind, name, .. } = &binding.role_ref;
            context
                .remarks
                .add(at, [format!("{stored} refers to the {kind} {name}, and there is none")]);
            continue;
        };
        let Role { rules } = Role::deserialize(&role.0).map_err(ApiError::unreachable)?;
        for rule in rules.iter().flatten() {
            await_rule(context, user, stored.namespace(), rule).await?;
        }
    }
    if caller.rejected.is_some() {
        context.remarks.add(at, doubt(context, user, &others).await);
    }
    Ok(())
}

/// Returns the name of the user or the group that a subject of `binding` stands for.
fn name_of(subject: &Subject, binding: &Object) -> String {
    let namespace = subject.namespace.as_deref().or(binding.namespace()).unwrap_or_default();
    match subject.kind.as_str() {
        "ServiceAccount" => format!("system:serviceaccount:{namespace}:{}", subject.name),
        _ => subject.name.clone(),
    }
}

async fn await_rule(
    context: &Context,
    user: &User,
    namespace: Option<&str>,
    rule: &PolicyRule,
) -> Result<(), Fault> {
    let last = |all: &Option<Vec<String>>| all.as_ref()?.last().cloned();
    let Some(resource) = last(&rule.resources) else { return Ok(()) };
    let (resource, subresource) = resource.split_once('/').unwrap_or((&resource, ""));
    let attributes = ResourceAttributes {
        namespace: namespace.map(str::to_owned),
        verb: rule.verbs.last().cloned(),
        group: last(&rule.api_groups),
        resource: Some(resource.to_owned()),
        subresource: Some(subresource.to_owned()),
        name: last(&rule.resource_names),
        ..Default::default()
    };
    let spec = SubjectAccessReviewSpec {
        user: Some(user.name.clone()),
        groups: Some(user.groups.clone()),
        resource_attributes: Some(attributes),
        ..Default::default()
    };
    let review = SubjectAccessReview { spec, ..Default::default() };
    let reviews = kube::Api::all(context.environment.api.client().clone());
    let (deadline, mut backoff) =
        (Instant::now() + scaled(PATIENCE), Backoff::up_to(PATIENCE / 300));
    loop {
        let answer: SubjectAccessReview =
            reviews.create(&PostParams::default(), &review).await.map_err(ApiError::unreachable)?;
        match answer.status.is_some_and(|status| status.allowed) {
            true => return Ok(()),
            false if Instant::now() < deadline => backoff.pause().await,
            false => {
                let cause = format!("the rights that the case has given {user} are not in force");
                return Err(Fault::inconclusive(cause));
            }
        }
    }
}

/// Returns a remark if the user's name looks misspelt, since any unknown user is refused.
async fn doubt(context: &Context, user: &User, bound: &[String]) -> Option<String> {
    if let Some((namespace, name)) = user.service_account() {
        let client = context.environment.api.client().clone();
        let found = kube::Api::<ServiceAccount>::namespaced(client, namespace).get_opt(name).await;
        return found
            .ok()?
            .is_none()
            .then(|| format!("there is no ServiceAccount {namespace}/{name}"));
    }
    let hint = suggest(&user.name, bound.iter().map(String::as_str));
    (!hint.is_empty()).then(|| format!("the case has bound no role to `{user}`{hint}"))
}
