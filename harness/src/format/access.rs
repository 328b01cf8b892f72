//! What a case does to objects and to the system, as far as its files tell.

use super::write::WriteVerb;
use crate::api::{Collection, Selector};
use crate::expr::Scope;
use crate::expr::template::is_open;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Access {
    pub source: Collection,
    /// Whether it stays in the row's namespace, should its kind turn out to be namespaced.
    pub in_own_namespace: bool,
    pub name: Option<String>,
    /// Whether the name is the same in every run.
    pub is_fixed: bool,
    pub act: Act,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Act {
    Watch,
    Write { verb: WriteVerb, dry_run: bool, status: bool },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum SystemUse {
    Logs,
    Metrics,
    Restart,
}

impl Access {
    /// `None` if only the run can tell the kind.
    pub fn of(selector: &Selector, scope: &Scope, act: Act) -> Option<Self> {
        let (mut source, own) = (selector.source.clone(), scope.text("namespace")?);
        let in_own_namespace = source.namespace.as_ref() == Some(&own);
        // A name that is made from the row's could be any.
        source.namespace.take_if(|namespace| !in_own_namespace && namespace.contains(&own));
        let is_fixed = selector.name.as_ref().is_some_and(|it| !it.contains(&own) && !is_open(it));
        let name = selector.name.as_ref().map(|name| name.replace(&own, "$NAMESPACE"));
        (!is_open(&source.api_version) && !is_open(&source.kind)).then_some(Self {
            source,
            in_own_namespace,
            name,
            is_fixed,
            act,
        })
    }
}
