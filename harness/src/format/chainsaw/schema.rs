//! The checks that Chainsaw's schemas make of each map in its own kinds.

use std::path::Path;
use std::time::Duration;

use crate::format::foreign::Fields;
use crate::support::error::{InputError, Position};
use crate::yaml::{self, Node, Period, Repeats};

pub(super) const GROUP: &str = "chainsaw.kyverno.io/";

/// Reads the documents of a file, which must all be of this `kind`, in one of these `versions`.
/// Adds the remarks on how it is written to `remarks`.
pub(super) fn load(
    path: &Path,
    kind: &str,
    versions: &[&str],
    remarks: &mut Vec<String>,
) -> Result<Vec<Node>, InputError> {
    let parsed = yaml::load(path, Repeats::RefuseOnlyThem)?;
    remarks.extend(parsed.slips.remarks());
    for node in &parsed.documents {
        if !version_of(node, kind).is_some_and(|version| versions.contains(&version)) {
            return Err(node.at.error(format_args!(
                "expected `kind: {kind}` and `apiVersion: {GROUP}{}` here",
                versions.join("` or `")
            )));
        }
        Fields::only(node, &["apiVersion kind metadata spec"])?.required("spec")?;
    }
    match parsed.documents.is_empty() {
        true => Err(Position::whole(path).error(format_args!("this file holds no {kind}"))),
        false => Ok(parsed.documents),
    }
}

/// Returns the API version of a document, without the group, if it is Chainsaw's and of this `kind`.
pub(super) fn version_of<'a>(node: &'a Node, kind: &str) -> Option<&'a str> {
    let text = |key| node.get(key).and_then(Node::as_str);
    text("apiVersion")?.strip_prefix(GROUP).filter(|_| text("kind") == Some(kind))
}

pub(super) fn one_cluster(fields: Fields, key: &str) -> InputError {
    fields.error(key, format_args!("`{key}` is not supported: a test runs on one cluster"))
}

impl<'a> Fields<'a> {
    /// Refuses any key that is not in one of these lists of words, and the fields that would bring
    /// in another cluster.
    pub(super) fn only(node: &'a Node, known: &[&str]) -> Result<Self, InputError> {
        let fields = Self::with_cluster(node, known)?;
        fields.text("cluster")?.map_or(Ok(fields), |_| Err(one_cluster(fields, "cluster")))
    }

    /// Like [`Self::only`], but leaves the field `cluster` to the caller.
    pub(super) fn with_cluster(node: &'a Node, known: &[&str]) -> Result<Self, InputError> {
        node.only_keys(&Vec::from_iter(known.iter().flat_map(|it| it.split_whitespace())))?;
        match Self(node).get("clusters").map(Node::entries).transpose()? {
            Some([_, ..]) => Err(one_cluster(Self(node), "clusters")),
            _ => Ok(Self(node)),
        }
    }

    pub(super) fn required(&self, key: &str) -> Result<&'a Node, InputError> {
        self.get(key).ok_or_else(|| self.0.at.error(format_args!("`{key}` is missing here")))
    }

    pub(super) fn required_text(&self, key: &str) -> Result<String, InputError> {
        self.required(key)?.parse_as(key)
    }

    pub(super) fn refuse_both(&self, one: &str, other: &str) -> Result<(), InputError> {
        match self.get(one).and(self.get(other)) {
            Some(node) => Err(node.at.error(format_args!("give `{one}` or `{other}`, not both"))),
            None => Ok(()),
        }
    }

    pub(super) fn duration(&self, key: &str) -> Result<Option<Duration>, InputError> {
        Ok(self.value::<Option<Period>>(key)?.map(|period| period.0))
    }
}
