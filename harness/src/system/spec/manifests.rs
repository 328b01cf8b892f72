//! Manifests: which files a path stands for, and the objects in them.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::text;
use crate::api::Object;
use crate::error::Position;
use crate::yaml::{self, Node, Repeats};
use crate::{InputError, secrets};

/// An object to install, and where it was written.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Manifest {
    pub object: Object,
    pub at: Position,
    /// Whether it waits until the system's webhooks are proved.
    pub late: bool,
}

/// The file itself, or what `kubectl apply -f` would take from the directory.
fn files(path: &Path) -> Result<Vec<PathBuf>, InputError> {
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

/// The objects of a manifest, or of a directory of them.
pub(crate) fn read_path(path: &Path) -> Result<Vec<Manifest>, InputError> {
    let mut found = Vec::new();
    for file in files(path)? {
        found.extend(objects(&yaml::read(&file, Repeats::LastWins)?)?);
    }
    Ok(found)
}

/// The objects of these documents, with the items of a `List` in its place.
pub(crate) fn objects(documents: &[Node]) -> Result<Vec<Manifest>, InputError> {
    let mut found = Vec::new();
    for document in documents {
        let kind = required(document, "kind")?;
        match document.get("items").filter(|_| kind.ends_with("List")) {
            Some(items) if items.is_null() => {}
            Some(items) => found.extend(objects(items.items()?)?),
            None => found.push(object(document)?),
        }
    }
    Ok(found)
}

fn object(document: &Node) -> Result<Manifest, InputError> {
    required(document, "apiVersion")?;
    let metadata = document
        .get("metadata")
        .ok_or_else(|| document.at.error("this object has no `metadata`"))?;
    required(metadata, "name")?;
    metadata.field::<Option<String>>("namespace")?;
    for field in ["labels", "annotations"]
        .map(|field| metadata.get(field))
        .into_iter()
        .flatten()
        .filter(|field| !field.is_null())
    {
        if let Some(entry) = field
            .entries()?
            .iter()
            .find(|entry| entry.value.as_str().is_none() && !entry.value.is_null())
        {
            return Err(entry
                .at
                .error(format_args!("the value of `{}` must be text; quote it", entry.key)));
        }
    }
    let object = Object(document.to_json());
    secrets::learn(&object);
    Ok(Manifest { object, at: document.at.clone(), late: false })
}

fn required(map: &Node, key: &str) -> Result<String, InputError> {
    map.entries()?;
    text(map.get(key).ok_or_else(|| map.at.error(format_args!("this object has no `{key}`")))?, key)
}
