//! Whether a check relies on a status that is for an older generation, or that nobody has written.
//!
//! The parsed check shows which parts of a status it reads. It cannot show which elements of a
//! list matter, since a test may pick conditions by any means. So the stale ones are taken away or
//! changed, and the check relies on them if that changes what it observes.

use serde_json::{Map, Value};

use super::explain::mismatch;
use super::{Judge, Tense};
use crate::api::Object;
use crate::matching::{Claim, Mention, Path, Segment};
use crate::report::Mismatch;

const OBSERVED: &str = "observedGeneration";
/// The fields that identify a part, such as a condition's `type`. They are true of every
/// generation, so reading them does not rely on the part being current.
const IDENTITY: &[&str] = &["type", "name", OBSERVED];

pub(super) enum Freshness {
    Current,
    /// No controller has written the status yet, but the check may be meant for that case. It can
    /// pass, with a remark.
    Unwritten,
    Stale(Mismatch),
}

/// A map in a status that names an older generation.
struct Part<'a> {
    path: Path,
    value: &'a Value,
}

impl Judge {
    pub(super) fn freshness(&self, object: &Object) -> Freshness {
        if !self.is_positive() || self.mentions.is_empty() {
            return Freshness::Current;
        }
        // A stale status was true at an earlier moment, so a check about the past may use it. That
        // is not so if the check also reads the spec, which is newer.
        let is_bound_to_spec = self.setting.tense == Tense::Present
            || self
                .reads(&["spec"])
                .chain(self.reads(&["metadata", "generation"]))
                .next()
                .is_some();
        match self.unwritten(object) {
            Freshness::Current if is_bound_to_spec => {
                self.stale(object).map_or(Freshness::Current, Freshness::Stale)
            }
            other => other,
        }
    }

    /// Returns the name of a field such as `reconciledGeneration` that is behind the object's
    /// generation, if the check reads that status. Only the operator knows whether this makes the
    /// status stale, so it leads only to a remark.
    pub(super) fn lagging_field<'a>(&self, object: &'a Object) -> Option<&'a str> {
        let (status, generation) =
            (&object.0["status"], object.0["metadata"]["generation"].as_i64()?);
        self.reads(&["status"]).next().filter(|_| observed(status).is_none())?;
        let lags = |(name, value): &(&String, &Value)| {
            name.to_lowercase().ends_with("generation")
                && number(value).is_some_and(|it| it < generation)
        };
        status.as_object()?.iter().find(lags).map(|(name, _)| name.as_str())
    }

    fn reads(&self, fields: &[&str]) -> impl Iterator<Item = &Mention> {
        let path = Path::of_fields(fields);
        self.mentions.iter().filter(move |it| it.path.is_within(&path))
    }

    /// Tells whether the check reads a status that no controller has written yet. Until one has, a
    /// missing or zero field proves nothing.
    fn unwritten(&self, object: &Object) -> Freshness {
        let is_whole = |it: &Mention| it.path.0.len() == 1 && it.claim == Claim::Presence;
        let status_reads =
            self.reads(&["status"]).filter(|it| it.claim != Claim::AnyMap && !is_whole(it));
        let status_reads: Vec<_> = status_reads.collect();
        if status_reads.is_empty() {
            return Freshness::Current;
        }
        let (status, shape) = (&object.0["status"], self.shape().field("status"));
        let asks_value = status_reads.iter().any(|it| it.claim != Claim::Presence);
        let reads_missing = status_reads.iter().any(|it| !it.path.is_in(&object.0));
        let lacks_generation = shape.declares(OBSERVED) && status[OBSERVED].is_null();
        let mut managers = object.0["metadata"]["managedFields"].as_array().into_iter().flatten();
        // The server gives a new object the zeros or the defaults of its status.
        let is_untouched = status.is_null()
            || (self.setting.has_status && !managers.any(|it| it["subresource"] == "status"));
        let is_awaited = match (object.api_version(), object.kind()) {
            // The controllers of these kinds always write `observedGeneration`, though not always
            // in their first write.
            ("apps/v1" | "policy/v1", _) | ("v1", "ReplicationController") if lacks_generation => {
                if !is_untouched && !reads_missing {
                    return Freshness::Current;
                }
                true
            }
            _ if self.shape().is_built_in() && !(is_untouched && is_zero(status)) => {
                return Freshness::Current;
            }
            // A Job names no generation, but its controller always writes its status.
            ("batch/v1", "Job") => asks_value,
            _ if self.shape().is_built_in() => false,
            _ if !reads_missing || !(is_untouched || lacks_generation) => {
                return Freshness::Current;
            }
            _ => {
                let names_generation =
                    shape.declares(OBSERVED) || shape.field("conditions").item().declares(OBSERVED);
                let allows_none =
                    self.reads(&["status"]).any(is_whole) || self.pattern.tests_objects();
                is_untouched && names_generation && asks_value && !allows_none
            }
        };
        match is_awaited {
            true => Freshness::Stale(mismatch(
                object,
                "status",
                "written by a controller".into(),
                "not written yet".into(),
            )),
            false => Freshness::Unwritten,
        }
    }

    fn stale(&self, object: &Object) -> Option<Mismatch> {
        let generation = object.0["metadata"]["generation"].as_i64()?;
        let mut parts = Vec::new();
        collect(&object.0["status"], Path::of_fields(&["status"]), generation, &mut parts);
        let is_read = |part: &Part| self.mentions.iter().any(|it| it.path.is_within(&part.path));
        let is_inside_a_read = |part: &Part| {
            self.mentions.iter().any(|it| it.claim == Claim::Read && part.path.is_within(&it.path))
        };
        parts.retain(|part| is_read(part) || is_inside_a_read(part));
        let is_named = |part: &&Part| {
            self.mentions.iter().any(|it| it.claim == Claim::Equals(part.value["type"].clone()))
        };
        let part =
            match parts.iter().find(|part| !part.path.0.contains(&Segment::Any) && is_read(part)) {
                Some(part) => part,
                None => parts
                    .iter()
                    .find(is_named)
                    .or(parts.first())
                    .filter(|_| self.depends_on(&parts, object, generation))?,
            };
        let path = match (part.path.to_string(), part.value["type"].as_str()) {
            (path, Some(name)) if path.ends_with("[]") => {
                format!("{}type={name}]", &path[..path.len() - 1])
            }
            (path, _) => path,
        };
        Some(mismatch(
            object,
            &format!("{path}.{OBSERVED}"),
            format!("{generation}, the object's generation"),
            format!("{}, so the status is stale", observed(part.value)?),
        ))
    }

    /// Whether the check would observe something else, were these parts gone or different.
    fn depends_on(&self, parts: &[Part], object: &Object, generation: i64) -> bool {
        let observe = |object: &Value| {
            let test = self.pattern.test.as_ref();
            let observations =
                test.map_or(Some(Vec::new()), |it| it.observations(&self.pattern.scope, object));
            Some((self.differences(object).is_empty(), observations?))
        };
        let Some(actual) = observe(&object.0) else { return true };
        let differs_after = |change: &dyn Fn(&mut Map<String, Value>) -> bool| {
            let mut varied = object.0.clone();
            if !vary(&mut varied["status"], generation, change) {
                varied.as_object_mut().map(|fields| fields.remove("status"));
            }
            observe(&varied).as_ref() != Some(&actual)
        };
        let fields = self.mentions.iter().filter_map(|it| {
            let part = parts.iter().find(|part| it.path.is_within(&part.path))?;
            let field =
                it.path.0.get(part.path.0.len())?.name().filter(|it| !IDENTITY.contains(it))?;
            Some((field, &it.claim))
        });
        differs_after(&|_| false)
            || fields.into_iter().any(|(field, claim)| {
                differs_after(&|part| {
                    part.insert(field.to_owned(), other_value(part.get(field), claim));
                    true
                })
            })
    }
}

/// Returns the `observedGeneration` of a map.
fn observed(value: &Value) -> Option<i64> {
    number(value.get(OBSERVED)?)
}

/// Reads a generation, which some controllers write as a string.
fn number(generation: &Value) -> Option<i64> {
    generation.as_i64().or_else(|| generation.as_str()?.parse().ok())
}

fn is_stale(value: &Value, generation: i64) -> bool {
    observed(value).is_some_and(|observed| observed < generation)
}

fn collect<'a>(value: &'a Value, path: Path, generation: i64, parts: &mut Vec<Part<'a>>) {
    if is_stale(value, generation) {
        return parts.push(Part { path, value });
    }
    for (name, inner) in value.as_object().into_iter().flatten() {
        collect(inner, path.join(Segment::Key(name.clone())), generation, parts);
    }
    for item in value.as_array().into_iter().flatten() {
        collect(item, path.join(Segment::Any), generation, parts);
    }
}

/// Applies `change` to each stale part, and drops those for which it returns false.
/// Returns whether `value` itself stays.
fn vary(
    value: &mut Value,
    generation: i64,
    change: &dyn Fn(&mut Map<String, Value>) -> bool,
) -> bool {
    match (is_stale(value, generation), value) {
        (true, Value::Object(part)) => return change(part),
        (_, Value::Object(fields)) => fields.retain(|_, inner| vary(inner, generation, change)),
        (_, Value::Array(items)) => items.retain_mut(|item| vary(item, generation, change)),
        _ => {}
    }
    true
}

/// Returns a value for which `claim` comes out differently than it does for `now`.
fn other_value(now: Option<&Value>, claim: &Claim) -> Value {
    match (claim, now) {
        (Claim::Equals(wanted), _) if now != Some(wanted) => wanted.clone(),
        (Claim::Contains(part), _)
            if !now.and_then(Value::as_str).is_some_and(|it| it.contains(part)) =>
        {
            part.as_str().into()
        }
        (_, Some(Value::Bool(now))) => (!now).into(),
        (_, Some(Value::Number(now))) => i64::from(now.as_i64() == Some(0)).into(),
        (_, Some(now)) if now == "True" => "False".into(),
        _ => "True".into(),
    }
}

fn is_zero(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.values().all(is_zero),
        scalar => scalar == 0 || scalar == false || scalar == "",
    }
}
