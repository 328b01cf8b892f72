//! A value with its templates filled, which remembers the ones that had to stay open.

use std::collections::BTreeMap;

use crate::expr::Scope;
use crate::support::error::InputError;
use crate::yaml::{Budget, Content, Entry, Node, Size, manifest};

/// A value whose templates are filled as far as its scope allows.
///
/// A template is *open* if it needs a value that only a run can give, such as the result of an
/// earlier step. It then stays in the node as it was written. Its text does not show that it is
/// open, because a user's own text may hold the same characters, so this type records where it is.
#[derive(Debug, Clone)]
pub(crate) struct Filled {
    pub node: Node,
    open: Open,
}

/// Marks the open templates of a value and of its parts. A part that has none is left out.
#[derive(Debug, Clone, Default)]
pub(super) struct Open {
    /// The value itself is an open template.
    pub value: bool,
    /// The key under which the value stands in its map is an open template.
    pub key: bool,
    pub items: BTreeMap<usize, Open>,
    pub entries: BTreeMap<String, Open>,
}

impl Open {
    pub fn is_any(&self) -> bool {
        self.value || self.key || !self.items.is_empty() || !self.entries.is_empty()
    }

    /// Returns `node` without the entries and items that these marks call open.
    fn prune(&self, node: &Node) -> Node {
        let known = |open: Option<&Self>, part: &Node| match open {
            None => Some(part.clone()),
            Some(open) => (!open.value && !open.key).then(|| open.prune(part)),
        };
        let content = match &node.content {
            Content::List(items) => {
                let item = |(index, item)| known(self.items.get(&index), item);
                Content::List(items.iter().enumerate().filter_map(item).collect())
            }
            Content::Map(entries) => {
                let entry = |Entry { key, at, value }: &Entry| {
                    let value = known(self.entries.get(key), value)?;
                    Some(Entry { key: key.clone(), at: at.clone(), value })
                };
                Content::Map(entries.iter().filter_map(entry).collect())
            }
            scalar => scalar.clone(),
        };
        Node { at: node.at.clone(), content }
    }

    /// Returns the marks of each object that [`manifest::objects`] finds in `node`, in its order.
    fn of_objects(mut self, node: &Node) -> Vec<Self> {
        if let Ok(items) = node.items() {
            let of_item = |(index, item)| {
                let open: Self = self.items.remove(&index).unwrap_or_default();
                open.of_objects(item)
            };
            return items.iter().enumerate().flat_map(of_item).collect();
        }
        let Some(items) = node.get("items").filter(|_| is_list_object(node)) else {
            return vec![self];
        };
        let mut open = self.entries.remove("items").unwrap_or_default();
        // An item without a kind takes its `apiVersion` from the list, as in a `PodList`.
        if let Some(version) = self.entries.get("apiVersion") {
            let items = items.items().unwrap_or_default().iter().enumerate();
            for (index, _) in items.filter(|(_, item)| item.get("kind").is_none()) {
                let item = open.items.entry(index).or_default();
                item.entries.insert("apiVersion".to_owned(), version.clone());
            }
        }
        if items.is_null() { Vec::new() } else { open.of_objects(items) }
    }
}

/// Whether a map stands for the objects in its `items`, and is not itself an object.
fn is_list_object(node: &Node) -> bool {
    let objects = manifest::objects(node.clone());
    !matches!(objects.as_slice(), [only] if only.to_json() == node.to_json())
}

impl Filled {
    /// Fills the templates of `node` from `scope`.
    pub fn of(node: &Node, scope: &Scope) -> Result<Self, InputError> {
        let mut size = Size::of(node);
        let (filled, open) = super::fill_within(node, scope, &mut size)?;
        debug_assert!(scope.is_partial() || !open.is_any(), "a whole scope leaves nothing open");
        Budget::spend_on_step(size, &node.at)?;
        Ok(Self { node: filled, open })
    }

    /// Takes a value in which nothing is a template.
    pub fn literal(node: Node) -> Self {
        Self { node, open: Open::default() }
    }

    /// Whether the whole value is an open template.
    pub fn is_open(&self) -> bool {
        self.open.value
    }

    /// Whether the value, or any key or value inside it, is an open template.
    pub fn has_open_parts(&self) -> bool {
        self.open.is_any()
    }

    /// Whether the value under this path of keys is an open template.
    pub fn is_open_at(&self, path: &[&str]) -> bool {
        self.marks_at(path).is_some_and(|open| open.value)
    }

    /// Whether the last key of this path is an open template.
    pub fn is_open_key(&self, path: &[&str]) -> bool {
        self.marks_at(path).is_some_and(|open| open.key)
    }

    fn marks_at(&self, path: &[&str]) -> Option<&Open> {
        path.iter().try_fold(&self.open, |open, key| open.entries.get(*key))
    }

    /// Returns the value without the entries and items that are open.
    pub fn known_parts(&self) -> Self {
        Self::literal(self.open.prune(&self.node))
    }

    /// Returns the items of a list, or else this value alone.
    pub fn into_list(mut self) -> Vec<Self> {
        let Content::List(items) = self.node.content else { return vec![self] };
        let item =
            |(index, node)| Self { node, open: self.open.items.remove(&index).unwrap_or_default() };
        items.into_iter().enumerate().map(item).collect()
    }

    /// Returns the Kubernetes objects of a document: itself, or the items of a list of any depth.
    pub fn into_objects(self) -> Vec<Self> {
        let marks = if self.open.is_any() { self.open.of_objects(&self.node) } else { Vec::new() };
        let mut marks = marks.into_iter();
        let object = |node| Self { node, open: marks.next().unwrap_or_default() };
        manifest::objects(self.node).into_iter().map(object).collect()
    }
}
