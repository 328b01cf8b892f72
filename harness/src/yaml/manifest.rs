//! Finds the manifest files at a path, and the objects in them, for both cases and systems.

use std::path::{Path, PathBuf};

use super::{Content, Entry, Node};
use crate::support::error::{InputError, Position};

/// The metadata that only the server sets, which `kubectl get -o yaml` saves too.
const SERVER_OWNED: [&str; 8] = [
    "uid",
    "resourceVersion",
    "creationTimestamp",
    "generation",
    "managedFields",
    "selfLink",
    "deletionTimestamp",
    "deletionGracePeriodSeconds",
];

/// Where an object is written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Origin {
    File,
    /// The object is written in a step, where a single server-owned field is meant as a
    /// precondition or a check.
    Inline,
}

/// The manifest files at `path`: the file itself, or what `kubectl apply -f` would take from the
/// directory.
pub(crate) fn files(path: &Path) -> Result<Vec<PathBuf>, InputError> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let mut files: Vec<PathBuf> = (path.read_dir())
        .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect())
        .map_err(|error| {
            Position::whole(path).error(format_args!("cannot read this directory: {error}"))
        })?;
    files.retain(|file| {
        // Editors and macOS leave hidden files that end in `.yaml`.
        let hidden = file.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
        let manifest = file.extension().is_some_and(|ending| {
            ["yaml", "yml", "json"].iter().any(|known| ending.eq_ignore_ascii_case(known))
        });
        let kustomization = file.file_stem().is_some_and(|stem| stem == "kustomization");
        manifest && !hidden && !kustomization && !file.is_dir()
    });
    files.sort();
    Ok(files)
}

pub(crate) fn has_kustomization(directory: &Path) -> bool {
    ["kustomization.yaml", "kustomization.yml", "Kustomization"]
        .iter()
        .any(|name| directory.join(name).is_file())
}

/// The objects of a document: itself, or the items of a list of any depth.
pub(crate) fn objects(document: Node) -> Vec<Node> {
    let of_list = is_list(&document).then(|| item_type(&document));
    let items = match (document.content, of_list) {
        (Content::List(items), _) => items,
        (Content::Map(entries), Some(inherited)) => {
            let items = entries.into_iter().filter(|it| it.key == "items" && !it.value.is_null());
            let mut items: Vec<Node> = items.flat_map(|it| it.value.into_list()).collect();
            for item in items.iter_mut().filter(|it| it.get("kind").is_none()) {
                if let Content::Map(entries) = &mut item.content {
                    entries.splice(..0, inherited.iter().cloned());
                }
            }
            items
        }
        (content, _) => return vec![Node { at: document.at, content }],
    };
    items.into_iter().flat_map(objects).collect()
}

/// Whether the node is a list of objects. A custom resource may also have `items` and a kind that
/// ends in `List`.
fn is_list(node: &Node) -> bool {
    let (Some(kind), Some(items)) = (node.get("kind").and_then(Node::as_str), node.get("items"))
    else {
        return false;
    };
    let has = |key| node.get("metadata").and_then(|it| it.get(key)).is_some();
    let of_objects = || match (items.items(), has("name") || has("generateName")) {
        (Ok(items), true) => {
            !items.is_empty() && items.iter().all(|it| it.get("apiVersion").is_some())
        }
        (Ok(items), false) => {
            items.iter().all(|it| it.get("metadata").or(it.get("kind")).is_some())
        }
        (Err(_), is_named) => items.is_null() && !is_named,
    };
    kind == "List" || (kind.ends_with("List") && of_objects())
}

/// The `apiVersion` and `kind` that the items of a list inherit. The server leaves them out of the
/// items of a typed list, such as a `PodList`.
fn item_type(list: &Node) -> Vec<Entry> {
    let kind = list.get("kind").and_then(Node::as_str).and_then(|kind| kind.strip_suffix("List"));
    let kind = kind.filter(|it| !it.is_empty()).map(|it| Node::from_json(it.into(), &list.at));
    let entry = |key: &str, value| Entry { key: key.to_owned(), at: list.at.clone(), value };
    let both = list.get("apiVersion").cloned().zip(kind);
    both.map(|(version, kind)| vec![entry("apiVersion", version), entry("kind", kind)])
        .unwrap_or_default()
}

/// Removes the server-owned metadata from each object that was saved from a cluster, since it could
/// be neither written nor matched. Call it before templates are filled, because a field with a
/// template is kept as intended.
pub(crate) fn drop_server_metadata(node: &mut Node, origin: Origin) {
    let inner = if is_list(node) { "items" } else { "metadata" };
    if let Content::List(items) = &mut node.content {
        return items.iter_mut().for_each(|item| drop_server_metadata(item, origin));
    }
    let Some(child) = node.get_mut(inner) else { return };
    let metadata = match &mut child.content {
        _ if inner == "items" => return drop_server_metadata(child, origin),
        Content::Map(metadata) => metadata,
        _ => return,
    };
    let is_template = |entry: &Entry| entry.value.as_str().is_some_and(|it| it.contains("${{"));
    let is_sign = |entry: &&Entry| match entry.key.as_str() {
        "uid" | "resourceVersion" | "creationTimestamp" => {
            !entry.value.is_null() && !is_template(entry)
        }
        "managedFields" => {
            entry.value.items().is_ok_and(|all| all.iter().any(|it| it.get("time").is_some()))
        }
        _ => false,
    };
    let is_saved = metadata.iter().filter(is_sign).count() > usize::from(origin == Origin::Inline);
    metadata.retain(|entry| {
        // Manifest generators write `creationTimestamp: null`.
        let is_unset = entry.key == "creationTimestamp" && entry.value.is_null();
        let is_stale = is_saved && SERVER_OWNED.contains(&&*entry.key) && !is_template(entry);
        !(is_stale || (is_unset && origin == Origin::File))
    });
}

/// Refuses a label or an annotation that YAML has made a number or a boolean.
pub(crate) fn check_texts(object: &Node) -> Result<(), InputError> {
    let maps = ["labels", "annotations"].map(|field| object.get("metadata")?.get(field));
    let mut entries = maps.into_iter().flatten().flat_map(|map| map.entries().unwrap_or_default());
    match entries.find(|entry| entry.value.as_str().is_none() && !entry.value.is_null()) {
        None => Ok(()),
        Some(Entry { key, at, .. }) => {
            Err(at.error(format_args!("`{key}` must be text; put its value in quotes")))
        }
    }
}
