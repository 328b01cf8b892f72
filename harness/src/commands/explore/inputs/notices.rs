//! Reads what a user is told about a case's objects, in their statuses and in warnings.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::Event;
use serde::Deserialize;
use serde_json::Value;

use super::super::errors;
use crate::api::Request;
use crate::engine::{OwnWrite, Runner};
use crate::history::Revision;
use crate::support::error::{Doing, Error};

#[derive(Debug, Clone, Default)]
pub(crate) struct Notices(pub Vec<Notice>);

#[derive(Debug, Clone)]
pub(crate) struct Notice {
    pub text: String,
    /// Whether it is an event. The others are sentences in a status.
    pub is_warning: bool,
    /// The words by which another run's notice is known as the same.
    words: String,
}

impl Notices {
    /// Reads those about the objects of these writes. A warning counts only after the last write to
    /// its object, since an earlier one is about a spec that has been replaced.
    pub async fn read(runner: &Runner, writes: &[OwnWrite], own: &str) -> Result<Self, Error> {
        let (api, mut seen, mut notices) = (&runner.environment.api, BTreeSet::new(), Vec::new());
        let doing = "read what the system says of the case's objects";
        let mut add = |text: &str, is_warning| {
            let words = errors::pattern(text, own).unwrap_or_default();
            notices.push(Notice { text: text.to_owned(), is_warning, words });
        };
        for OwnWrite { resource, namespace, name, revision, .. } in writes.iter().rev() {
            if !seen.insert((&resource.kind, namespace, name)) {
                continue;
            }
            let Some(object) = api.get(resource, Some(namespace), name).await.doing(doing)? else {
                continue;
            };
            sentences(&object.0["status"], &mut |text| add(text, false));
            let selector = format!("type=Warning,involvedObject.uid={}", object.uid());
            let list = Request::get("/api/v1/events").with("fieldSelector", selector);
            let events: Events = api.send(&list).await.and_then(|it| it.json()).doing(doing)?;
            for event in events.items {
                let at = event.metadata.resource_version.as_deref().map(Revision::parse);
                if at.and_then(Result::ok) > *revision {
                    add(&event.message.unwrap_or_default(), true);
                }
            }
        }
        Ok(Self(notices))
    }

    /// Returns those that are not among the `usual` ones.
    pub fn beyond<'a>(&'a self, usual: &'a Self) -> impl Iterator<Item = &'a Notice> {
        self.0.iter().filter(|notice| !usual.0.iter().any(|it| it.words == notice.words))
    }
}

#[derive(Deserialize)]
struct Events {
    items: Vec<Event>,
}

fn sentences(value: &Value, add: &mut impl FnMut(&str)) {
    match value {
        Value::String(text) if text.contains(' ') => add(text),
        Value::Array(items) => items.iter().for_each(|item| sentences(item, add)),
        Value::Object(fields) => fields.values().for_each(|inner| sentences(inner, add)),
        _ => {}
    }
}
