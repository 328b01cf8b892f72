//! Refuses a pattern or a test that names something which no object can have. Such a check would
//! pass, or fail, whatever the system does.

use super::Pattern;
use crate::expr::template::check_foreign;
use crate::expr::{Expression, Scope, Usage};
use crate::matching::{Claim, Mention, Path, Segment, Shape, names};
use crate::support::error::{InputError, Position};

/// The fields and values that a check mentions, and remarks on what may be a slip but could be meant.
#[derive(Default)]
pub(crate) struct Linted {
    pub mentions: Vec<Mention>,
    pub remarks: Vec<String>,
}

impl Pattern {
    /// Lints the pattern for objects of this `shape`, and returns what its body and its test mention.
    pub fn lint(&self, shape: Shape) -> Result<Linted, InputError> {
        let (at, source) = (&self.at, &self.selector.source);
        let kind = &source.kind;
        let in_kind = |message| at.error(format_args!("in a {kind}, {message}"));
        shape.check(&self.body, "").map_err(|flaw| in_kind(flaw.message))?;
        let mut linted = match &self.test {
            Some(test) => test.lint(&self.scope, shape, kind)?,
            None => Linted::default(),
        };
        let in_body = Mention::in_pattern(&self.body, shape);
        for mention in self.selector_mentions().iter().chain(&in_body) {
            check_mention(mention, &self.scope, at)?;
        }
        // Which names a kind allows is left to the run, where it is known who serves the kind.
        if let Some(name) = &self.selector.name
            && names::has_dns_names(source.group(), kind)
        {
            names::check_name(name).map_err(|cause| at.error(cause))?;
        }
        if let Some(namespace) = &source.namespace {
            names::check_namespace(namespace).map_err(|cause| at.error(cause))?;
        }
        linted.mentions.extend(in_body);
        Ok(linted)
    }

    /// Returns the name and the labels that the pattern selects by.
    pub fn selector_mentions(&self) -> Vec<Mention> {
        let equals =
            |path, text: &String| Mention { path, claim: Claim::Equals(text.as_str().into()) };
        let name =
            self.selector.name.iter().map(|it| equals(Path::of_fields(&["metadata", "name"]), it));
        let labels = self.selector.labels.iter().map(|(key, value)| {
            equals(Path::of_fields(&["metadata", "labels"]).join(Segment::Key(key.clone())), value)
        });
        name.chain(labels).collect()
    }
}

impl Expression {
    /// Lints a test whose `object` is of this `shape` and `kind`.
    pub fn lint(&self, scope: &Scope, shape: Shape, kind: &str) -> Result<Linted, InputError> {
        self.weigh(self.usage(scope, shape), scope, kind)
    }

    /// Lints what a test does with another `variable`, which is of this `shape`.
    pub fn lint_variable(
        &self,
        variable: &str,
        scope: &Scope,
        shape: Shape,
    ) -> Result<Linted, InputError> {
        self.weigh(self.usage_of(variable, scope, shape), scope, variable)
    }

    fn weigh(&self, usage: Usage, scope: &Scope, kind: &str) -> Result<Linted, InputError> {
        let Usage { mentions, flaws } = usage;
        let mut remarks = Vec::new();
        for flaw in flaws {
            let message = format!("in a {kind}, {}, in `{}`", flaw.message, self.source().trim());
            match flaw.may_be_meant {
                true => remarks.push(message),
                false => return Err(self.at().error(message)),
            }
        }
        mentions.iter().try_for_each(|mention| check_mention(mention, scope, self.at()))?;
        Ok(Linted { mentions, remarks })
    }
}

/// Refuses a mention that breaks a rule which holds for every kind.
fn check_mention(mention: &Mention, scope: &Scope, at: &Position) -> Result<(), InputError> {
    let text = match &mention.claim {
        Claim::Equals(value) => value.as_str(),
        Claim::Contains(part) => Some(part.as_str()),
        Claim::Presence | Claim::AnyMap | Claim::Read => None,
    };
    let path = mention.path.names();
    text.map_or(Ok(()), |text| check_foreign(text, scope, at))?;
    let whole = text.filter(|it| !it.is_empty() && matches!(mention.claim, Claim::Equals(_)));
    let checked = match (path.as_slice(), whole) {
        ([Some("metadata"), Some("labels"), Some(key)], Some(value)) => {
            names::check_key(key).and_then(|()| names::check_label_value(value))
        }
        ([Some("metadata"), Some("labels" | "annotations"), Some(key)], _) => names::check_key(key),
        ([Some("metadata"), Some("namespace")], Some(name)) => names::check_namespace(name),
        _ => Ok(()),
    };
    checked.map_err(|cause| at.error(cause))
}
