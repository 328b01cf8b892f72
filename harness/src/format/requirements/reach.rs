//! The objects of a row that other rows could reach too. The scheduler derives locks from them.

use crate::api::{Collection, Selector};
use crate::expr::Scope;
use crate::format::objects::OpenIdentity;

/// The start of each namespace that is made for a row.
pub(crate) const NAMESPACE_PREFIX: &str = "sw-";
/// Stands for a row's namespace until it has one. It has the form and the length of a real one.
pub(crate) const PLACEHOLDER_NAMESPACE: &str = "sw-0000000000";

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Reach {
    pub source: Collection,
    /// Whether it stays in the row's namespace, should its kind turn out to be namespaced.
    pub in_own_namespace: bool,
    pub target: Reached,
    pub writes: bool,
}

/// Says which objects of a kind a row reaches.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Reached {
    Named(String),
    /// It reaches one whose name only the run can tell, and which another row may use too.
    NamedLater,
    /// It reaches whatever its labels select.
    Selected,
}

impl Reach {
    /// Returns `None` if the name or a label shows that the objects are the row's own, or if only
    /// the run can tell their kind.
    pub(super) fn of(
        selector: &Selector,
        open: OpenIdentity,
        scope: &Scope,
        writes: bool,
    ) -> Option<Self> {
        let is_own = |text: &String| is_made_from_namespace(text, scope);
        let target = match &selector.name {
            _ if open.kind => return None,
            Some(_) if open.name => Reached::NamedLater,
            Some(name) if is_own(name) => return None,
            Some(name) => Reached::Named(name.clone()),
            None if selector.labels.iter().any(|(key, value)| is_own(key) || is_own(value)) => {
                return None;
            }
            None => Reached::Selected,
        };
        let in_own_namespace = selector.source.namespace.as_ref().is_some_and(is_own);
        Some(Self { source: selector.source.clone(), in_own_namespace, target, writes })
    }
}

/// Whether a text holds the name of the row's namespace, so that no other row has the same text.
///
/// A search of the text is enough, because that name does not occur by chance. The locks and rights
/// of a file's rows are worked out with [`PLACEHOLDER_NAMESPACE`], whatever namespace they get
/// later, and the namespace of a Rust test has a random name. Only under `--namespace` can a Rust
/// test have a name as common as `dev`, and there every row runs alone in any case.
pub(super) fn is_made_from_namespace(text: &str, scope: &Scope) -> bool {
    scope.text("namespace").is_some_and(|namespace| text.contains(&namespace))
}
