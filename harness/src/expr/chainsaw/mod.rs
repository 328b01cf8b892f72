//! Chainsaw's expressions, in JMESPath or CEL, and the templates and assertion trees that hold them.

mod assertion;
mod program;
mod template;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::sync::Arc;

use rpds::RedBlackTreeMapSync;
use serde::Deserialize;
use serde_json::{Value, json};

pub(crate) use assertion::{Assertion, Comparison, Difference};
pub(crate) use template::{check_template, merge};

use super::jmespath::{ClusterCall, Error, Host};
use crate::support::prometheus;

/// The language of an expression that does not name one.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Compiler {
    #[default]
    Jp,
    Cel,
}

/// The values that expressions read as `$name`. Clones share what they have in common.
#[derive(Debug, Clone, Default)]
pub(crate) struct Bindings(RedBlackTreeMapSync<String, Arc<Value>>);

impl Bindings {
    pub fn set(&mut self, name: &str, value: impl Into<Arc<Value>>) {
        self.0.insert_mut(name.to_owned(), value.into());
    }

    pub fn with(&self, name: &str, value: impl Into<Arc<Value>>) -> Self {
        Self(self.0.insert(name.to_owned(), value.into()))
    }
}

/// What the cluster has answered to the calls of an expression.
pub(crate) type Replies = HashMap<ClusterCall, Result<Value, String>>;

/// All that an expression reads apart from its input.
///
/// Evaluation does no I/O. A call that has no reply yet ends it with [`Error::Pending`], and the
/// caller evaluates again once it has the reply.
#[derive(Clone, Copy)]
pub(crate) struct Evaluator<'a> {
    pub bindings: &'a Bindings,
    pub replies: &'a Replies,
}

impl Host for Evaluator<'_> {
    fn binding(&self, name: &str) -> Result<Value, Error> {
        let value = self.bindings.0.get(name).map(|value| Value::clone(value));
        value.ok_or_else(|| {
            let hint = crate::support::error::suggest(name, self.bindings.0.keys().map(|it| &**it));
            Error::Failed(format!("there is no binding `${name}`{hint}"))
        })
    }

    fn cluster(&self, call: ClusterCall) -> Result<Value, Error> {
        match self.replies.get(&call) {
            Some(reply) => reply.clone().map_err(Error::Failed),
            None => Err(Error::Pending(call)),
        }
    }

    fn metrics(&self, text: &str) -> Result<Value, Error> {
        let now = chrono::Utc::now().timestamp_millis();
        let is_sample = |line: &&str| !line.is_empty() && !line.starts_with('#');
        let samples = text.lines().map(str::trim).filter(is_sample).map(|line| {
            let (mut key, value) = prometheus::samples(line).next().ok_or_else(|| {
                Error::Failed(format!("`{line:.200}` is no line of Prometheus' text format"))
            })?;
            key.labels.insert("__name__".to_owned(), key.name);
            let after_labels = line.rsplit_once('}').map_or(line, |(_, rest)| rest);
            let given = after_labels.split_whitespace().nth(if line.contains('}') { 1 } else { 2 });
            Ok((key.labels, value, given.and_then(|it| it.parse().ok()).unwrap_or(now)))
        });
        let mut samples = samples.collect::<Result<Vec<_>, Error>>()?;
        samples.sort_by(|a, b| (a.0.len(), &a.0, a.2).cmp(&(b.0.len(), &b.0, b.2)));
        let sample =
            |(metric, value, time)| json!({"metric": metric, "value": value, "timestamp": time});
        Ok(samples.into_iter().map(sample).collect())
    }
}
