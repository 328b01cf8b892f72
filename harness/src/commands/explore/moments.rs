//! Finds the messages that every undisturbed run has, and a way to address each in a later run. No I/O.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde_json::Value;

use crate::expr::template::literal;
use crate::proxy::{Call, Exchange, Verb};

/// Stands for the row's namespace.
pub(super) const OWN: &str = "\u{0}";
/// The most messages with the same key that are told apart by their order alone.
const IN_ORDER: usize = 3;

/// A write of the system's, or an event that it gets.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct MessageKey {
    /// The request. Its name is empty if the server generates it.
    pub call: Call,
    pub event: Option<String>,
}

/// One message among those with the same key: the first for which `fact` holds, or else the one
/// after `skip` others.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Moment {
    pub role: MessageKey,
    /// A CEL test.
    pub fact: Option<String>,
    pub skip: usize,
    /// Whether the system had written anything before.
    pub follows_write: bool,
    /// Whether it is an update or a patch that holds only for one revision of its object.
    pub names_revision: bool,
}

impl Moment {
    pub fn first(role: MessageKey) -> Self {
        Self { role, fact: None, skip: 0, follows_write: false, names_revision: false }
    }
}

/// Writes a text that may hold [`OWN`] for a reader.
pub(super) fn shown(text: &str) -> String {
    text.replace(OWN, "$NAMESPACE")
}

/// Writes such a text for a case.
pub(super) fn templated(text: &str) -> Value {
    literal(text.into()).as_str().map(|it| it.replace(OWN, "${{ namespace }}")).into()
}

impl fmt::Display for Moment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { role, fact, skip, .. } = self;
        let mut call = role.call.clone();
        call.namespace.clear();
        call.name = shown(&call.name);
        let mut what = match &role.event {
            Some(event) => {
                format!("{event} of {}", format!("{} {}", call.resource, call.name).trim_end())
            }
            None => call.to_string(),
        };
        what.extend((*skip > 0).then(|| format!(" #{}", skip + 1)));
        what.extend(fact.iter().map(|fact| {
            let last = fact.rsplit_once(" != null && ").map_or(&**fact, |(_, last)| last);
            let short = last.replace("object.?", "").replace(".?", ".");
            format!(" with {}", short.replace(".orValue(null)", "").replace(".value()", ""))
        }));
        f.write_str(&what)
    }
}

struct Message {
    role: MessageKey,
    facts: BTreeSet<String>,
    /// Whether the server carried the request out.
    took: bool,
    names_revision: bool,
}

/// Returns the moments that all runs have, in the order of the first run. `runs` holds the traffic
/// and the namespace of each.
pub(super) fn common(runs: &[(&[Exchange], &str)]) -> Vec<Moment> {
    let runs: Vec<Vec<Message>> =
        runs.iter().map(|(traffic, own)| messages(traffic, own)).collect();
    let (mut moments, mut met) = (Vec::new(), BTreeMap::<MessageKey, BTreeSet<String>>::new());
    let Some(first) = runs.first() else { return moments };
    for (place, message) in first.iter().enumerate().filter(|(_, message)| message.took) {
        let mut role = message.role.clone();
        if !runs.iter().all(|run| run.iter().any(|other| other.role == role)) {
            role.call.name.clear();
        }
        let like: Vec<Vec<&Message>> = runs.iter().map(|run| select(run, &role)).collect();
        let skip = select(&first[..place], &role).len();
        let known = met.entry(role.clone()).or_default();
        let is_first = known.is_empty();
        let is_common =
            |fact: &&String| like.iter().all(|run| run.iter().any(|it| it.facts.contains(*fact)));
        let new: Vec<&String> = message.facts.difference(known).filter(is_common).collect();
        // A status says more about what a write is for than the fields that come along with it.
        let fact =
            new.into_iter().min_by_key(|fact| (!fact.contains("status"), fact.len())).cloned();
        known.extend(message.facts.iter().cloned().chain([String::new()]));
        let same_number = like.iter().all(|run| run.len() == like[0].len());
        let (fact, skip) = match fact {
            _ if like.iter().any(Vec::is_empty) => continue,
            _ if is_first => (None, 0),
            Some(fact) => (Some(fact), 0),
            None if same_number && skip < IN_ORDER => (None, skip),
            // This repeats the message before it, and nothing tells the two apart.
            None => continue,
        };
        let follows_write = first[..place].iter().any(|earlier| earlier.role.event.is_none());
        let names_revision = message.names_revision;
        moments.push(Moment { role, fact, skip, follows_write, names_revision });
    }
    moments
}

fn select<'a>(run: &'a [Message], role: &MessageKey) -> Vec<&'a Message> {
    let is_meant = |message: &&Message| {
        let mut other = message.role.clone();
        if role.call.name.is_empty() {
            other.call.name.clear();
        }
        other == *role
    };
    run.iter().filter(is_meant).collect()
}

fn messages(traffic: &[Exchange], own: &str) -> Vec<Message> {
    let wanted = |it: &&Exchange| {
        !it.message.is_housekeeping()
            && (it.message.event.is_some() || it.message.call.verb.writes())
    };
    let message = |Exchange { message, code, .. }: &Exchange| {
        let mut call = message.call.clone();
        (call.namespace, call.name) =
            (call.namespace.replace(own, OWN), call.name.replace(own, OWN));
        let mut facts = BTreeSet::new();
        if message.cut.is_none() && message.object.is_object() {
            collect("object", &message.object, &mut facts);
        }
        let took = message.event.is_some() || code.is_some_and(|code| code < 300);
        let names_revision =
            matches!(call.verb, Verb::Update | Verb::Patch) && message.revision().is_some();
        let role = MessageKey { call, event: message.event.clone() };
        Message { role, facts, took, names_revision }
    };
    traffic.iter().filter(wanted).map(message).collect()
}

pub(super) fn is_time(text: &str) -> bool {
    text.parse::<k8s_openapi::jiff::Timestamp>().is_ok()
}

/// Writes the CEL that selects a field which may be absent.
pub(super) fn optional_field(key: &str) -> String {
    const KEYWORDS: [&str; 4] = ["false", "in", "null", "true"];
    let is_word = key.starts_with(|first: char| first.is_ascii_alphabetic())
        && key.chars().all(|it| it.is_ascii_alphanumeric())
        && !KEYWORDS.contains(&key)
        && !crate::expr::is_built_in(key);
    if is_word { format!(".?{key}") } else { format!("[?{}]", Value::from(key)) }
}

/// CEL tests that hold of `value`, and that may hold in another run too.
fn collect(path: &str, value: &Value, facts: &mut BTreeSet<String>) {
    const VARYING: [&str; 4] = ["managedFields", "resourceVersion", "generation", "uid"];
    match value {
        Value::Object(fields) => {
            for (key, inner) in fields.iter().filter(|(key, _)| !VARYING.contains(&key.as_str())) {
                collect(&format!("{path}{}", optional_field(key)), inner, facts);
            }
        }
        Value::Array(items) if !items.is_empty() => {
            facts.insert(format!("{path}.orValue(null) != null && {path}.value() != []"));
            for item in items.iter().filter(|it| it["type"].is_string() && it["status"].is_string())
            {
                let (kind, status) = (&item["type"], &item["status"]);
                facts.insert(format!(
                    r#"{path}.orValue(null) != null && {path}.value().exists(it, it["type"] == {kind} && it.status == {status})"#
                ));
            }
        }
        Value::String(text) if is_time(text) => {
            facts.insert(format!("{path}.orValue(null) != null"));
        }
        Value::String(text) if text.len() > 100 => {}
        Value::String(_) | Value::Bool(_) | Value::Number(_) => {
            facts.insert(format!("{path}.orValue(null) == {value}"));
        }
        _ => {}
    }
}
