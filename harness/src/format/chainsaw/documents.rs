//! The objects and assertion trees that an operation holds or names.

use std::path::{Path, PathBuf};

use globset::GlobBuilder;
use serde_json::Value;

use crate::api::{Collection, Selector};
use crate::format::foreign::{entries, name, refuse_url};
use crate::support::error::{InputError, Position};
use crate::yaml::{self, Node, Repeats};

#[derive(Debug)]
pub(crate) enum Source {
    Inline(Document),
    /// A path or a glob, or an expression that gives one. It is read when its operation runs,
    /// since an earlier command may write it.
    File(String),
}

#[derive(Debug, Clone)]
pub(crate) struct Document {
    pub at: Position,
    pub value: Value,
}

impl Document {
    pub(super) fn of(node: &Node) -> Result<Self, InputError> {
        node.entries()?;
        let value = node.to_json();
        crate::support::secrets::learn(&value);
        Ok(Self { at: node.at.clone(), value })
    }

    /// Reads the files that `pattern` matches in `dir`. The pattern is written at `at`. Adds the
    /// remarks on how they are written to `remarks`.
    pub fn load(
        pattern: &str,
        dir: &Path,
        at: &Position,
        remarks: &mut Vec<String>,
    ) -> Result<Vec<Self>, InputError> {
        refuse_url(pattern, at)?;
        let (files, mut documents) = (matching(pattern, dir, at)?, Vec::new());
        for file in &files {
            let parsed = yaml::load(file, Repeats::LastWins)?;
            remarks.extend(parsed.slips.remarks());
            for node in &parsed.documents {
                let items = node.get("items").and_then(|items| items.items().ok());
                for item in items.unwrap_or(std::slice::from_ref(node)) {
                    documents.push(Self::of(item)?);
                }
            }
        }
        match (files.is_empty(), documents.is_empty()) {
            (true, _) => Err(at.error(format_args!("there is no file {pattern}"))),
            (false, true) => Err(at.error(format_args!("there is no object in {pattern}"))),
            (false, false) => Ok(documents),
        }
    }

    /// Returns the objects that it stands for. One with no `apiVersion` or no `kind` stands for none.
    pub fn selector(&self) -> Option<Selector> {
        let text = |value: &Value| value.as_str().filter(|it| !it.is_empty()).map(str::to_owned);
        let metadata = &self.value["metadata"];
        let source = Collection {
            api_version: text(&self.value["apiVersion"])?,
            kind: text(&self.value["kind"])?,
            namespace: text(&metadata["namespace"]),
        };
        let name = text(&metadata["name"]);
        // Labels select only if there is no name, and only if every one of them is a text.
        let labels = serde_json::from_value(metadata["labels"].clone()).ok();
        Some(Selector {
            source,
            labels: labels.filter(|_| name.is_none()).unwrap_or_default(),
            name,
        })
    }
}

/// Expands a glob as Go does, where `*` stays within one name and braces mean nothing.
fn matching(pattern: &str, dir: &Path, at: &Position) -> Result<Vec<PathBuf>, InputError> {
    let mut paths = vec![if pattern.starts_with('/') { "/".into() } else { dir.to_owned() }];
    for part in pattern.split('/').filter(|part| !matches!(*part, "" | ".")) {
        if part == ".." {
            paths.iter_mut().for_each(|path| _ = path.pop());
        } else if !part.contains(['*', '?', '[']) {
            paths.iter_mut().for_each(|path| path.push(part));
        } else {
            let plain = part.replace('{', "[{]").replace('}', "[}]");
            let glob = GlobBuilder::new(&plain).build().map_err(|error| at.error(error))?;
            let glob = glob.compile_matcher();
            let inside = paths.iter().flat_map(|path| entries(path).unwrap_or_default());
            paths = inside.filter(|path| glob.is_match(name(path))).collect();
        }
    }
    paths.retain(|path| path.exists());
    Ok(paths)
}
