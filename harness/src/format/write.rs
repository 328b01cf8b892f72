//! The steps that write.

use kube::api::PropagationPolicy;
use serde::Deserialize;

use super::pattern::Pattern;
use super::reader::Reader;
use crate::api::{Object, Selector};
use crate::expr::Expression;
use crate::support::error::{InputError, Position};
use crate::yaml::{Node, Repeats};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum WriteVerb {
    Apply,
    Create,
    Patch,
    Delete,
}

#[derive(Debug, Clone)]
pub(crate) struct Write {
    pub verb: WriteVerb,
    pub objects: Vec<Written>,
    /// Whether it also has objects that only the run can tell.
    pub has_open_objects: bool,
    pub rejected: Option<Rejection>,
    pub warning: Option<String>,
    /// `where`, or `until`.
    pub test: Option<Expression>,
    pub dry_run: bool,
    /// Whether the dry run is repeated until it passes.
    pub repeats: bool,
    /// Ends the repeating.
    pub unless: Option<Expression>,
    pub propagation: PropagationPolicy,
}

#[derive(Debug, Clone)]
pub(crate) struct Written {
    pub at: Position,
    pub selector: Selector,
    pub object: Object,
    /// For a `delete` that says more than which objects it selects, all that it says.
    pub pattern: Option<Pattern>,
}

/// Who must deny a write, and with what words.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Rejection {
    pub by: String,
    #[serde(default)]
    pub message: String,
}

#[derive(Deserialize)]
enum Propagation {
    Background,
    Foreground,
    Orphan,
}

impl Write {
    pub fn read(verb: WriteVerb, key: &str, reader: &Reader) -> Result<Self, InputError> {
        let until_rejected = reader.node.get("until").and_then(Node::as_str) == Some("rejected");
        let test_key = if reader.has("until") { "until" } else { "where" };
        let write = Self {
            verb,
            objects: (reader.objects(key, Repeats::LastWins)?.iter())
                .map(|node| Written::read(verb, node, reader))
                .collect::<Result<_, _>>()?,
            has_open_objects: reader.filled(key)?.is_none_or(|node| {
                node.into_list()
                    .iter()
                    .any(|it| it.as_str().is_some_and(|text| reader.is_open(text)))
            }),
            rejected: reader.value("rejected")?,
            warning: reader.value("warning")?,
            test: if until_rejected {
                None
            } else {
                reader.expression(test_key, &["object", "sent"])?
            },
            dry_run: reader.flag("dryRun")?,
            repeats: reader.has("until"),
            unless: reader.expression("unless", &["message"])?,
            propagation: match reader.value("propagation")? {
                None | Some(Propagation::Background) => PropagationPolicy::Background,
                Some(Propagation::Foreground) => PropagationPolicy::Foreground,
                Some(Propagation::Orphan) => PropagationPolicy::Orphan,
            },
        };
        let rejects = reader.has("rejected");
        let conflicts = [
            (
                "until",
                write.repeats && !write.dry_run,
                "`until` repeats the write, so it needs `dryRun: true`",
            ),
            (
                "until",
                write.repeats && reader.has("where"),
                "`until` takes the place of `where`; join them with `&&`",
            ),
            (
                "until",
                until_rejected && !rejects,
                "`until: rejected` needs `rejected: {by, message}`",
            ),
            (
                "unless",
                reader.has("unless") && !write.repeats,
                "`unless` ends an `until`, and there is none",
            ),
            (
                test_key,
                rejects && reader.has(test_key) && !until_rejected,
                "a rejected write has no object to test",
            ),
            (
                "warning",
                rejects && reader.has("warning"),
                "`warning` is for a write that is accepted",
            ),
            ("as", rejects && reader.has("as"), "a rejected write has no object to keep"),
            (
                "propagation",
                reader.has("propagation") && verb != WriteVerb::Delete,
                "`propagation` is for `delete`",
            ),
        ];
        match conflicts.into_iter().find(|(_, holds, _)| *holds) {
            Some((key, _, message)) => Err(reader.error(key, message)),
            None => Ok(write),
        }
    }
}

impl Written {
    fn read(verb: WriteVerb, node: &Node, reader: &Reader) -> Result<Self, InputError> {
        let selector = Selector::read(node, reader)?;
        let object = Object(node.to_json());
        crate::support::secrets::learn(&object.0);
        let metadata = &object.0["metadata"];
        // A whole map may still be a template.
        let is_open = metadata.is_string() || metadata["labels"].is_string();
        let named = selector.name.as_ref().is_some_and(|name| !name.is_empty()) || is_open;
        let fault = match verb {
            _ if object.namespace() == Some("*") => "a write goes to one namespace",
            WriteVerb::Apply if !named => {
                "`apply` needs `metadata.name`; `create` takes `generateName`"
            }
            WriteVerb::Patch | WriteVerb::Delete if !named && selector.labels.is_empty() => {
                "this needs a name or non-empty labels"
            }
            _ => {
                if !named && verb != WriteVerb::Create {
                    selector.check(&node.at, reader)?;
                }
                let source = &selector.source;
                let is_known = !is_open
                    && !reader.is_open(&source.api_version)
                    && !reader.is_open(&source.kind);
                let pattern = (verb == WriteVerb::Delete && is_known)
                    .then(|| Pattern::read(node, None, reader));
                let pattern = pattern
                    .transpose()?
                    .filter(|it| it.has_body() || (named && !selector.labels.is_empty()));
                return Ok(Self { at: node.at.clone(), selector, object, pattern });
            }
        };
        Err(node.at.error(fault))
    }
}
