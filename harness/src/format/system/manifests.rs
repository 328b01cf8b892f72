//! The objects that a system installs.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::text;
use crate::api::Object;
use crate::support::error::{InputError, Position};
use crate::support::secrets;
use crate::yaml;
use crate::yaml::manifest::Origin;
use crate::yaml::{Node, Repeats, manifest};

/// An object to install, and where it was written.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Manifest {
    pub object: Object,
    pub at: Position,
    /// Whether it waits until the system's webhooks are proved.
    pub late: bool,
    /// The index of the entry of `install` that it comes from.
    #[serde(default)]
    pub entry: usize,
    /// Whether it only shows what a chart is likely to hold. What is installed comes from a second
    /// rendering, against the cluster.
    #[serde(default)]
    pub is_forecast: bool,
}

impl Manifest {
    pub fn new(object: Object, at: &Position) -> Self {
        Self { object, at: at.clone(), late: false, entry: 0, is_forecast: false }
    }
}

/// Reads the objects of a manifest, or of a directory of them.
pub(crate) fn read_path(path: &Path) -> Result<Vec<Manifest>, InputError> {
    let mut found = Vec::new();
    for file in manifest::files(path)? {
        found.extend(objects(yaml::read(&file, Repeats::LastWins)?)?);
    }
    Ok(found)
}

/// Returns the objects of these documents, each checked for its identity.
pub(crate) fn objects(documents: Vec<Node>) -> Result<Vec<Manifest>, InputError> {
    documents.into_iter().flat_map(manifest::objects).map(object).collect()
}

pub(super) fn object(mut document: Node) -> Result<Manifest, InputError> {
    manifest::drop_server_metadata(&mut document, Origin::File);
    let document = &document;
    required(document, "kind")?;
    required(document, "apiVersion")?;
    let metadata = document
        .get("metadata")
        .ok_or_else(|| document.at.error("this object has no `metadata`"))?;
    required(metadata, "name")?;
    metadata.field::<Option<String>>("namespace")?;
    for field in ["labels", "annotations"] {
        metadata.get(field).filter(|map| !map.is_null()).map(Node::entries).transpose()?;
    }
    manifest::check_texts(document)?;
    let object = Object(document.to_json());
    secrets::learn(&object.0);
    Ok(Manifest::new(object, &document.at))
}

fn required(map: &Node, key: &str) -> Result<String, InputError> {
    map.entries()?;
    text(map.get(key).ok_or_else(|| map.at.error(format_args!("this object has no `{key}`")))?, key)
}
