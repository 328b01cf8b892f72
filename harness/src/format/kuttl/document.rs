//! The documents of KUTTL's files: objects for the cluster, and KUTTL's own kinds.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::Value;

use crate::api::Selector;
use crate::expr::Scope;
use crate::expr::template::Filled;
use crate::format::foreign::refuse_url;
use crate::format::foreign::{Fields, name};
use crate::format::objects::OpenIdentity;
use crate::format::pattern::Pattern;
use crate::support::error::{InputError, Position};
use crate::yaml;
use crate::yaml::{Node, Repeats};

const KINDS: [&str; 4] = ["TestSuite", "TestStep", "TestAssert", "TestFile"];

/// This time stands in where KUTTL has no limit.
pub(super) const FOREVER: Duration = Duration::from_secs(24 * 3600);

pub(super) fn read(path: &Path) -> Result<Vec<Node>, InputError> {
    yaml::read(path, Repeats::LastWins)
}

/// Tells which of KUTTL's own kinds the document is, if any.
pub(super) fn own_kind(node: &Node) -> Result<Option<&'static str>, InputError> {
    let text = |key| node.get(key).and_then(Node::as_str).unwrap_or_default();
    let kind = KINDS.into_iter().find(|kind| *kind == text("kind"));
    match (kind, text("apiVersion").starts_with("kuttl.dev/")) {
        (kind, true) => Ok(kind),
        (Some(kind @ ("TestStep" | "TestAssert")), false) => {
            Err(node.at.error(format_args!("a {kind} needs `apiVersion: kuttl.dev/v1beta1`")))
        }
        // Another project may have a kind of such a name.
        _ => Ok(None),
    }
}

/// Reads an object to write or to look for. Unless it names a namespace, it gets one when it runs.
pub(super) fn object(node: &Node) -> Result<Pattern, InputError> {
    let (object, scope) = (Filled::literal(node.clone()), Scope::default());
    let mut selector = Selector::read(&object, &scope)?;
    selector.name.take_if(|name| name.is_empty());
    // The labels of a named object are compared, and do not select.
    if selector.name.is_some() {
        selector.labels.clear();
    }
    selector.check(&object)?;
    let mut body = node.to_json();
    if let Some(metadata) = body.get_mut("metadata").and_then(Value::as_object_mut)
        && selector.source.namespace.is_none()
    {
        metadata.remove("namespace");
    }
    crate::support::secrets::learn(&body);
    Ok(Pattern {
        at: node.at.clone(),
        selector,
        open: OpenIdentity::default(),
        body,
        test: None,
        scope,
    })
}

/// Reads an object to create or to patch.
pub(super) fn written(node: &Node) -> Result<Pattern, InputError> {
    Some(object(node)?)
        .filter(|object| object.selector.name.is_some())
        .ok_or_else(|| node.at.error("KUTTL applies only objects that have a `metadata.name`"))
}

/// Reads an entry of `delete` or `resourceRefs` as a pattern that only selects.
pub(super) fn reference(fields: &Fields) -> Result<Pattern, InputError> {
    let metadata = serde_json::json!({
        "name": fields.value::<String>("name")?,
        "namespace": fields.value::<String>("namespace")?,
        "labels": fields.value::<std::collections::BTreeMap<String, String>>("labels")?,
    });
    let (version, kind): (String, String) = (fields.value("apiVersion")?, fields.value("kind")?);
    let whole = serde_json::json!({"apiVersion": version, "kind": kind, "metadata": metadata});
    object(&Node::from_json(whole, &fields.0.at))
}

/// Resolves `path` against `dir`, and refuses it if nothing is there.
pub(super) fn local(path: &str, dir: &Path, at: &Position) -> Result<PathBuf, InputError> {
    refuse_url(path, at)?;
    Some(dir.join(path))
        .filter(|path| path.exists())
        .ok_or_else(|| at.error(format_args!("there is no {}", dir.join(path).display())))
}

impl<'a> Fields<'a> {
    /// KUTTL passes over any field but the `known`, so those go to `ignored`.
    pub(super) fn of(
        node: &'a Node,
        known: &[&str],
        ignored: &mut Vec<String>,
    ) -> Result<Self, InputError> {
        for entry in node.entries()? {
            let key = entry.key.as_str();
            if !known.contains(&key) && !["apiVersion", "kind", "metadata"].contains(&key) {
                ignored.push(format!("`{key}` in {}:{}", name(&entry.at.file), entry.at.line));
            }
        }
        Ok(Self(node))
    }

    /// Reads `timeout`, which is in seconds. A timeout of 0 counts as absent.
    pub(super) fn timeout(&self) -> Result<Option<Duration>, InputError> {
        match self.value::<i64>("timeout")? {
            0 => Ok(None),
            ..0 => Err(self.error("timeout", "`timeout` is negative")),
            seconds => Ok(Some(Duration::from_secs(seconds.unsigned_abs()).min(FOREVER))),
        }
    }
}
