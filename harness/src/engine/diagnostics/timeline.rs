//! A case's steps, records and traffic, as the moments of its timeline.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use serde_json::Value;

use crate::api::Object;
use crate::engine::context::Context;
use crate::engine::fault::Origin;
use crate::history::Change;
use crate::proxy::Message;
use crate::report::{Changed, Lane, Moment};
use crate::support::secrets;
use crate::support::secrets::HIDDEN;
use crate::support::sync::locked;

/// How many fields of one revision are kept.
const CHANGES: usize = 60;

pub(crate) struct Timeline {
    started: SystemTime,
    steps: Mutex<Vec<Moment>>,
}

impl Timeline {
    pub fn start() -> Self {
        Self { started: SystemTime::now(), steps: Mutex::default() }
    }

    pub fn began(&self) -> SystemTime {
        self.started
    }

    /// Seconds from the case's start, to the microsecond.
    pub fn at(&self, time: SystemTime) -> f64 {
        time.duration_since(self.started).unwrap_or_default().as_micros() as f64 / 1e6
    }

    /// Notes that a step begins. Until it is ended, it counts as cut short.
    pub fn begin(&self, origin: &Origin) -> usize {
        let file = origin.at.file.file_name().unwrap_or_default().to_string_lossy();
        let what = origin
            .names
            .last()
            .map_or_else(|| origin.verb.to_owned(), |name| format!("{}: {name}", origin.verb));
        let mut steps = locked(&self.steps);
        steps.push(Moment::new(
            Lane::Step,
            format_args!("{what} ({file}:{})", origin.at.line),
            self.at(SystemTime::now()),
            "cut short",
        ));
        steps.len() - 1
    }

    pub fn end(&self, step: usize, fault: Option<&str>) {
        let moment = &mut locked(&self.steps)[step];
        moment.until = Some(self.at(SystemTime::now()));
        moment.marked = fault.is_some();
        fault.unwrap_or("passed").clone_into(&mut moment.text);
    }

    /// How many steps have begun.
    pub fn begun(&self) -> usize {
        locked(&self.steps).len()
    }

    pub fn steps(&self) -> Vec<Moment> {
        let now = self.at(SystemTime::now());
        locked(&self.steps)
            .iter()
            .map(|step| Moment { until: step.until.or(Some(now)), ..step.clone() })
            .collect()
    }
}

/// The last `limit` revisions of each kind that the case watched, and how many came before those.
pub(super) fn revisions(context: &Context, limit: usize) -> (Vec<Moment>, usize) {
    let (mut moments, mut left_out) = (Vec::new(), 0);
    for record in context.records() {
        let mut entries = record.entries();
        // A kind that is not namespaced also shows other rows' objects.
        entries.retain(|entry| entry.change.object().is_none_or(|object| context.concerns(object)));
        let skipped = entries.len().saturating_sub(limit);
        left_out += skipped;
        let mut last: HashMap<String, Arc<Object>> = HashMap::new();
        for (index, entry) in entries.into_iter().enumerate() {
            let at = context.timeline.at(entry.time);
            let Some(object) = entry.change.object() else {
                moments.push(Moment {
                    marked: true,
                    ..Moment::new(Lane::Object, &record.resource().kind, at, "the watch had a gap")
                });
                continue;
            };
            let before = last.insert(object.uid().to_owned(), object.clone());
            if index < skipped {
                continue;
            }
            let mut changes = Vec::new();
            compare(
                &mut String::new(),
                before.as_ref().map_or(&Value::Null, |before| &before.0),
                &object.0,
                &mut changes,
            );
            for change in changes.iter_mut().filter(|_| object.is_secret()) {
                for side in [&mut change.before, &mut change.after].into_iter().flatten() {
                    if secrets::holds_values(&change.path) || secrets::mentions_last_applied(side) {
                        HIDDEN.clone_into(side);
                    }
                }
            }
            let what = match (&entry.change, before) {
                (Change::Gone(_), _) => "gone",
                (_, None) => "first seen",
                (_, Some(_)) => "changed",
            };
            let subject = format!("{} {}", object.kind(), object.name());
            moments.push(Moment {
                changes,
                ..Moment::new(
                    Lane::Object,
                    subject,
                    at,
                    format_args!("{object}: {what} at revision {}", entry.revision),
                )
            });
        }
    }
    (moments, left_out)
}

/// The last `limit` of the system's requests, as many of those that a rule caught, and how many
/// came before.
pub(super) fn requests(context: &Context, limit: usize) -> (Vec<Moment>, usize) {
    let Some(traffic) = context.traffic.get() else { return Default::default() };
    let moment = |message: &Message, text: String, began, ended: Option<SystemTime>| Moment {
        until: ended.map(|ended| context.timeline.at(ended)),
        ..Moment::new(Lane::Request, message.call.topic(), context.timeline.at(began), text)
    };
    traffic.session.read(|record| {
        let mut catches: Vec<_> = record.catches().collect();
        catches.sort_by_key(|catch| catch.since);
        let early = [record.traffic.len(), catches.len()].map(|all| all.saturating_sub(limit));
        let sent = record.traffic[early[0]..].iter().map(|sent| {
            let text = sent.refused().unwrap_or_else(|| sent.to_string());
            let marked = sent.refusal.is_some();
            Moment { marked, ..moment(&sent.message, text, sent.began, sent.ended) }
        });
        let struck = catches[early[1]..].iter().map(|catch| {
            let ended = catch.end.map_or_else(SystemTime::now, |(time, _)| time);
            let moment = moment(&catch.message, catch.to_string(), catch.since, Some(ended));
            Moment { marked: true, ..moment }
        });
        (sent.chain(struck).collect(), early[0] + early[1])
    })
}

fn compare(path: &mut String, before: &Value, after: &Value, changes: &mut Vec<Changed>) {
    if before == after
        || changes.len() == CHANGES
        || matches!(path.as_str(), ".metadata.managedFields" | ".metadata.resourceVersion")
    {
        return;
    }
    let length = path.len();
    let mut inside = |step: String, before: &Value, after: &Value| {
        path.push_str(&step);
        compare(path, before, after, changes);
        path.truncate(length);
    };
    match (before, after) {
        (Value::Object(_) | Value::Null, Value::Object(new)) if !new.is_empty() => {
            let removed = before
                .as_object()
                .into_iter()
                .flatten()
                .map(|(key, _)| key)
                .filter(|key| !new.contains_key(*key));
            new.keys()
                .chain(removed)
                .for_each(|key| inside(format!(".{key}"), &before[key], &after[key]));
        }
        (Value::Array(old), Value::Array(new)) => {
            (0..old.len().max(new.len()))
                .for_each(|index| inside(format!("[{index}]"), &before[index], &after[index]));
        }
        _ => {
            let show = |value: &Value| (!value.is_null()).then(|| value.to_string());
            changes.push(Changed {
                path: path.trim_start_matches('.').to_owned(),
                before: show(before),
                after: show(after),
            });
        }
    }
}
