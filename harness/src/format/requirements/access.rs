//! What a row does to objects, from which `certify` derives the rights that it needs.

use super::reach::is_made_from_namespace;
use crate::api::{Collection, Selector, User};
use crate::expr::Scope;
use crate::format::objects::OpenIdentity;
use crate::format::system::Method;
use crate::format::verbs::write::WriteVerb;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Access {
    pub source: Collection,
    /// Whether it stays in the row's namespace, should its kind turn out to be namespaced.
    pub in_own_namespace: bool,
    pub name: Option<String>,
    /// Whether the name is the same in every run.
    pub is_fixed: bool,
    pub subresource: Option<String>,
    pub act: Act,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Act {
    Watch,
    Read,
    /// It sends an HTTP request that the API server passes on.
    Send(Method),
    Write {
        verb: WriteVerb,
        dry_run: bool,
        status: bool,
    },
}

impl Access {
    /// Returns `None` if only the run can tell the kind.
    pub(super) fn of(
        selector: &Selector,
        subresource: Option<&str>,
        open: OpenIdentity,
        scope: &Scope,
        act: Act,
    ) -> Option<Self> {
        let (mut source, own) = (selector.source.clone(), scope.text("namespace")?);
        let in_own_namespace = source.namespace.as_ref() == Some(&own);
        // A namespace whose name is made from the row's differs in each run, so it could be any.
        source.namespace.take_if(|it| !in_own_namespace && is_made_from_namespace(it, scope));
        let name = selector.name.as_ref();
        let is_fixed = !open.name && name.is_some_and(|it| !is_made_from_namespace(it, scope));
        let name = name.map(|name| name.replace(&own, "$NAMESPACE"));
        let subresource = subresource.map(str::to_owned);
        (!open.kind).then_some(Self { source, in_own_namespace, name, is_fixed, subresource, act })
    }
}

/// A user or a group that a case impersonates.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Identity {
    /// `users`, `groups` or `serviceaccounts`, as RBAC names them.
    pub resource: &'static str,
    /// It is `None` if it differs from run to run.
    pub name: Option<String>,
    /// That of a ServiceAccount, unless it differs from run to run.
    pub namespace: Option<String>,
    pub in_own_namespace: bool,
}

impl Identity {
    /// Returns the identities of a user. With `None`, only the run can tell the user.
    pub fn all_of(user: Option<&User>, scope: &Scope) -> Vec<Self> {
        let fixed = |text: &str| (!is_made_from_namespace(text, scope)).then(|| text.to_owned());
        let new =
            |resource, name| Self { resource, name, namespace: None, in_own_namespace: false };
        let Some(user) = user else {
            return ["users", "groups", "serviceaccounts"].map(|it| new(it, None)).into();
        };
        let own = match user.service_account() {
            Some((namespace, name)) => Self {
                namespace: fixed(namespace),
                in_own_namespace: scope.text("namespace").as_deref() == Some(namespace),
                ..new("serviceaccounts", fixed(name))
            },
            None => new("users", fixed(&user.name)),
        };
        user.groups.iter().map(|group| new("groups", fixed(group))).chain([own]).collect()
    }
}
