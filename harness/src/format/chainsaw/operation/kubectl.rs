//! The operations that Chainsaw hands to kubectl.

use super::read::COMMON;
use crate::format::foreign::Fields;
use crate::support::error::InputError;
use crate::yaml::Node;

const TYPE: &str = "apiVersion kind";
const SELECTION: &str = "namespace name selector";

/// Each text in it may be an expression, and is empty if it is not given.
#[derive(Debug, Clone)]
pub(crate) struct Kubectl {
    pub verb: KubectlVerb,
    pub api_version: String,
    pub kind: String,
    pub namespace: String,
    pub name: String,
    pub selector: String,
    pub format: String,
}

#[derive(Debug, Clone)]
pub(crate) enum KubectlVerb {
    Get,
    Describe { shows_events: Option<bool> },
    Logs { container: String, tail: Option<i64> },
    Proxy { port: String, path: String },
    Wait(WaitFor),
}

#[derive(Debug, Clone)]
pub(crate) enum WaitFor {
    Creation,
    Deletion,
    Condition { name: String, value: Option<String> },
    JsonPath { path: String, value: Option<String> },
}

impl Kubectl {
    pub(super) fn read(verb: &str, node: &Node) -> Result<Self, InputError> {
        let fields = Fields(node);
        let (verb, known, kind) = match verb {
            "describe" => {
                let shows_events = fields.value("showEvents")?;
                (KubectlVerb::Describe { shows_events }, [SELECTION, "showEvents"], None)
            }
            "events" => (KubectlVerb::Get, [SELECTION, "format"], Some("Event")),
            "podLogs" => {
                let (container, tail) = (fields.value("container")?, fields.value("tail")?);
                (KubectlVerb::Logs { container, tail }, [SELECTION, "container tail"], Some("Pod"))
            }
            "proxy" => {
                let (port, path) = (fields.value("port")?, fields.value("path")?);
                (KubectlVerb::Proxy { port, path }, ["namespace name", "port path outputs"], None)
            }
            "wait" => {
                let awaited = WaitFor::read(fields.required("for")?)?;
                (KubectlVerb::Wait(awaited), [SELECTION, "format for"], None)
            }
            _ => (KubectlVerb::Get, [SELECTION, "format"], None),
        };
        Fields::only(node, &[known[0], known[1], COMMON, kind.map_or(TYPE, |_| "")])?;
        fields.refuse_both("name", "selector")?;
        let (api_version, kind) = match kind {
            Some(kind) => ("v1".to_owned(), kind.to_owned()),
            None => (fields.required_text("apiVersion")?, fields.required_text("kind")?),
        };
        Ok(Self {
            verb,
            api_version,
            kind,
            namespace: fields.value("namespace")?,
            name: fields.value("name")?,
            selector: fields.value("selector")?,
            format: fields.value("format")?,
        })
    }

    /// Returns each text that may be an expression.
    pub fn texts(&mut self) -> Vec<&mut String> {
        let Self { verb, api_version, kind, namespace, name, selector, format } = self;
        let mut texts = vec![api_version, kind, namespace, name, selector, format];
        match verb {
            KubectlVerb::Logs { container, .. } => texts.push(container),
            KubectlVerb::Proxy { port, path } => texts.extend([port, path]),
            KubectlVerb::Wait(
                WaitFor::Condition { name: text, value } | WaitFor::JsonPath { path: text, value },
            ) => texts.extend([text].into_iter().chain(value)),
            KubectlVerb::Get | KubectlVerb::Describe { .. } | KubectlVerb::Wait(_) => {}
        }
        texts
    }
}

impl WaitFor {
    fn read(node: &Node) -> Result<Self, InputError> {
        let fields = Fields::only(node, &["deletion creation condition jsonPath"])?;
        let with_value = |node, key| {
            let fields = Fields::only(node, &[key, "value"])?;
            Ok::<_, InputError>((fields.required_text(key)?, fields.value("value")?))
        };
        match ["deletion", "creation", "condition", "jsonPath"].map(|key| fields.get(key)) {
            [Some(_), None, None, None] => Ok(Self::Deletion),
            [None, Some(_), None, None] => Ok(Self::Creation),
            [None, None, Some(node), None] => {
                with_value(node, "name").map(|(name, value)| Self::Condition { name, value })
            }
            [None, None, None, Some(node)] => {
                with_value(node, "path").map(|(path, value)| Self::JsonPath { path, value })
            }
            _ => Err(node.at.error(
                "give one of `creation: {}`, `deletion: {}`, `condition` and `jsonPath` here",
            )),
        }
    }
}
