//! `expect`, `absent` and `seen`.

use std::collections::HashMap;
use std::sync::Arc;

use futures::FutureExt;
use serde_json::Value;
use tokio::time::{Instant, sleep, sleep_until};

use super::{one_or_list, span};
use crate::api::{Object, Resource};
use crate::history::{Advance, Change, Record, Revision, View};
use crate::run::context::{Context, Floor, Frame, locked};
use crate::run::fault::{Fault, Origin};
use crate::run::judge::{Counting, Fit, Judge, Reading};
use crate::run::vigil::{self, demand};
use crate::suite::pattern::Pattern;
use crate::suite::step::{Check, Goal, Span};

pub(super) async fn run(
    context: &Arc<Context>,
    check: Check,
    frame: &mut Frame,
    origin: &Origin,
) -> Result<Value, Fault> {
    let Check { patterns, goal, span } = check;
    let (mut results, mut lasting) = (Vec::new(), Vec::new());
    for pattern in patterns {
        let record = context.record(&pattern, Instant::now() + frame.timeout).await?;
        if let (Goal::Some, Span::Once, Some(object)) = (goal, span, just_written(&pattern, frame))
        {
            results.push(object.0.clone());
            continue;
        }
        let judge = judge_for(context, pattern, record.resource()).await?;
        let objects = if span == Span::Ever {
            seen(context, &judge, goal, frame).await?
        } else {
            let (objects, view) =
                Wait { context, judge: &judge, record: &record, goal, lasts: span != Span::Once }
                    .run(frame)
                    .await?;
            lasting.extend(view.map(|view| (judge, view)));
            objects
        };
        let mut objects = objects.into_iter().map(|object| object.0.clone());
        results.push(if goal == Goal::Some {
            objects.next().unwrap_or_default()
        } else {
            objects.collect()
        });
    }
    let holds = lasting.into_iter().map(|(judge, view)| {
        let (context, origin) = (context.clone(), origin.clone());
        let end = match span {
            Span::For(duration) => sleep(duration).boxed(),
            _ => context.ending.clone().cancelled_owned().boxed(),
        };
        async move {
            vigil::hold(&context, &judge, goal, view, end)
                .await
                .map(drop)
                .map_err(|fault| fault.at_origin(&origin))
        }
        .boxed()
    });
    match span {
        Span::For(_) => {
            futures::future::try_join_all(holds.collect::<Vec<_>>()).await?;
            frame.floor = None;
        }
        // The receiver lives as long as any step does.
        Span::Stays => holds.for_each(|hold| drop(context.vigils.send(hold))),
        Span::Once | Span::Ever => {}
    }
    Ok(one_or_list(results))
}

pub(in crate::run) async fn judge_for(
    context: &Context,
    pattern: Pattern,
    resource: &Resource,
) -> Result<Judge, Fault> {
    let schemas = if pattern.has_body() { context.stage.schemas(resource).await? } else { None };
    Ok(Judge::new(pattern, schemas)?)
}

/// The reply to the last write, if it meets a pattern so plain that no schema could change the answer.
fn just_written(pattern: &Pattern, frame: &Frame) -> Option<Arc<Object>> {
    fn is_plain(value: &Value) -> bool {
        value.as_object().map_or(value.is_string(), |fields| fields.values().all(is_plain))
    }
    let object = frame.floor.as_ref()?.written.clone()?;
    let source = &pattern.selector.source;
    let selected = object.kind() == source.kind
        && object.api_version() == source.api_version
        && pattern.selector.selects(&object);
    let plain =
        pattern.test.is_none() && pattern.body.get("status").is_none() && is_plain(&pattern.body);
    let live = object.0["metadata"]["deletionTimestamp"].is_null();
    // As text: without a schema, nothing may be taken for a quantity.
    fn holds(pattern: &Value, actual: &Value) -> bool {
        pattern.as_object().map_or(pattern == actual, |fields| {
            actual.is_object() && fields.iter().all(|(key, it)| holds(it, &actual[key]))
        })
    }
    (selected && plain && live && holds(&pattern.body, &object.0)).then_some(object)
}

/// Waiting for a goal to be met, now or later.
struct Wait<'a> {
    context: &'a Context,
    judge: &'a Judge,
    record: &'a Arc<Record>,
    goal: Goal,
    /// Whether the goal must go on holding, so that only the present will do.
    lasts: bool,
}

impl Wait<'_> {
    /// The objects that match and, if the goal must last, the view from which it must.
    async fn run(&self, frame: &mut Frame) -> Result<(Vec<Arc<Object>>, Option<View>), Fault> {
        let pattern = &self.judge.pattern;
        let deadline = Instant::now() + frame.timeout;
        let floor = frame.floor.as_ref().and_then(|floor| floor.in_record(self.record));
        // One object that matches is enough, even if it had moved on by the time we looked.
        let fleeting =
            floor.filter(|_| self.goal == Goal::Some && !self.lasts && !self.judge.needs_all());
        let (mut cursor, mut gap) = (0, false);
        let mut view = None;
        let mut listed = false;
        loop {
            if let Some(found) = fleeting.and_then(|floor| self.since(floor, &mut cursor)) {
                self.pass_at(Revision::of(&found)?, frame);
                return Ok((vec![found], None));
            }
            let current = match &mut view {
                Some(view) => view,
                None => {
                    listed = true;
                    view.insert(View::now(self.record, &pattern.selector).await?)
                }
            };
            let objects = current.objects();
            let reading = self.judge.read(
                self.goal,
                &objects,
                Counting::Current(&locked(&self.context.deleted)),
            );
            let (summary, differences) = match reading {
                // What the watch shows may be behind: another object can be on its way.
                Reading::Met(_) if !listed && self.goal != Goal::Some => {
                    view = None;
                    continue;
                }
                Reading::Met(objects) => {
                    let began = objects
                        .first()
                        .filter(|_| listed)
                        .map(|object| Revision::of(object))
                        .transpose()?;
                    self.pass_at(
                        fleeting
                            .zip(began)
                            .map_or(current.revision(), |(floor, began)| floor.max(began)),
                        frame,
                    );
                    return Ok((objects, view.filter(|_| self.lasts)));
                }
                Reading::Unknown(cause) if self.goal == Goal::None => {
                    return Err(Fault::inconclusive(cause));
                }
                Reading::Unknown(cause) => (cause, Vec::new()),
                Reading::Unmet(summary, differences) => (summary, differences),
            };
            let demand = demand(self.goal, pattern);
            if let Some(ended) = objects
                .iter()
                .find_map(|object| ended_otherwise(object, pattern))
                .filter(|_| self.goal != Goal::None)
            {
                return Err(Fault::failed(format_args!("{demand}, but {ended}")).with(differences));
            }
            if Instant::now() >= deadline {
                if !listed {
                    view = None;
                    continue;
                }
                return Err(match gap {
                    true => vigil::gap(current),
                    false => Fault::failed(format_args!(
                        "{demand} within {}, but {summary}",
                        span(frame.timeout)
                    ))
                    .with(differences),
                });
            }
            listed = false;
            match current.advance() {
                Some(Advance::Gap) => (view, gap) = (None, true),
                Some(_) => {}
                None => tokio::select! {
                    () = current.arrival() => {}
                    () = sleep_until(deadline) => {}
                },
            }
        }
    }

    /// The first revision from `floor` on that matches, among the entries from `cursor` on.
    fn since(&self, floor: Revision, cursor: &mut usize) -> Option<Arc<Object>> {
        let deleted = locked(&self.context.deleted);
        loop {
            let entry = self.record.entry(*cursor)?;
            *cursor += 1;
            if let Change::Put(object) = entry.change
                && entry.revision >= floor
                && self.judge.pattern.selector.selects(&object)
                && matches!(self.judge.fit(&object, &[], Counting::Current(&deleted)), Fit::Matches)
            {
                return Some(object);
            }
        }
    }

    fn pass_at(&self, revision: Revision, frame: &mut Frame) {
        let (resource, common_clock) =
            (self.record.resource().clone(), self.record.has_common_clock());
        frame.floor = Some(Floor { revision, resource, common_clock, written: None });
    }
}

/// Why a Job or a Pod can never come to match. One with an owner may be made again, so it never counts.
fn ended_otherwise(object: &Object, pattern: &Pattern) -> Option<String> {
    if pattern.selector.name.is_none() || !object.0["metadata"]["ownerReferences"].is_null() {
        return None;
    }
    let (status, wanted) = (&object.0["status"], &pattern.body["status"]);
    let condition = |status: &'_ Value, name: &str| {
        status["conditions"]
            .as_array()?
            .iter()
            .find(|it| it["type"] == name && it["status"] != "False")
            .cloned()
    };
    let why = |part: &Value| {
        [&part["reason"], &part["message"]]
            .into_iter()
            .filter_map(Value::as_str)
            .map(|text| format!(": {text}"))
            .collect::<String>()
    };
    match (object.api_version(), object.kind()) {
        ("batch/v1", "Job") => {
            let short = wanted["succeeded"].as_i64() > status["succeeded"].as_i64().or(Some(0));
            let failed = condition(status, "Failed")
                .filter(|_| short || condition(wanted, "Complete").is_some());
            let complete =
                || condition(status, "Complete").filter(|_| condition(wanted, "Failed").is_some());
            let ended = failed.or_else(complete).filter(|it| it["status"] == "True")?;
            Some(format!("it has ended as {}{}", ended["type"].as_str()?, why(&ended)))
        }
        ("v1", "Pod") => {
            let phase = status["phase"]
                .as_str()
                .filter(|phase| matches!(*phase, "Succeeded" | "Failed"))?;
            wanted["phase"]
                .as_str()
                .filter(|wanted| *wanted != phase)
                .map(|_| format!("it has ended as {phase}{}", why(status)))
        }
        _ => None,
    }
}

async fn seen(
    context: &Context,
    judge: &Judge,
    goal: Goal,
    frame: &Frame,
) -> Result<Vec<Arc<Object>>, Fault> {
    let deadline = Instant::now() + frame.timeout;
    let wanted = match goal {
        Goal::Exactly(count) => Some(count),
        Goal::None => Some(0),
        _ => None,
    };
    // That an object was seen stays true however much of the history is missing.
    let record = match wanted {
        Some(_) => context.whole_record(&judge.pattern).await?,
        None => context.record(&judge.pattern, deadline).await?,
    };
    let mut view = View::at_start(&record, &judge.pattern.selector);
    let mut tally = Tally::default();
    tally.add(judge, &view.objects(), &view);
    let mut caught_up = false;
    loop {
        while let Some(advance) = view.advance() {
            match advance {
                Advance::Gap => tally.gap = true,
                Advance::Put(object) if !judge.needs_all() => tally.add(judge, &[object], &view),
                _ => tally.add(judge, &view.objects(), &view),
            }
        }
        let found = tally.matched.len();
        let enough = found >= wanted.unwrap_or(1);
        if (enough && wanted.is_none_or(|wanted| found > wanted)) || caught_up {
            break;
        }
        if enough || Instant::now() >= deadline {
            vigil::catch_up(context, &view).await?;
            caught_up = true;
            continue;
        }
        tokio::select! {
            () = view.arrival() => {}
            () = sleep_until(deadline) => {}
        }
    }
    let (found, selector) = (tally.matched.len(), &judge.pattern.selector);
    let differences = tally.nearest.into_values().min_by_key(Vec::len).unwrap_or_default();
    match (wanted, tally.unknown) {
        (None, _) if found > 0 => {}
        (Some(wanted), _) if found > wanted => {
            return Err(Fault::failed(format_args!(
                "expected to have seen exactly {wanted} matching {selector}, but saw {found}"
            )));
        }
        _ if tally.gap => return Err(vigil::gap(&view)),
        (Some(wanted), None) if found == wanted => {}
        (Some(wanted), Some(cause)) if found == wanted => return Err(Fault::inconclusive(cause)),
        (_, unknown) => {
            let cause = unknown.map(|cause| format!("; {cause}")).unwrap_or_default();
            let (wanted, limit) = (wanted.unwrap_or(1), span(frame.timeout));
            return Err(Fault::failed(format_args!("expected to see {wanted} matching {selector} within {limit}, but saw {found}{cause}")).with(differences));
        }
    }
    Ok(tally.matched.into_values().collect())
}

/// What `seen` has met so far, by UID.
#[derive(Default)]
struct Tally {
    matched: indexmap::IndexMap<String, Arc<Object>>,
    nearest: HashMap<String, Vec<crate::report::Mismatch>>,
    errors: indexmap::IndexMap<String, String>,
    /// A CEL error on an object that never matched.
    unknown: Option<String>,
    gap: bool,
}

impl Tally {
    fn add(&mut self, judge: &Judge, changed: &[Arc<Object>], view: &View) {
        let selected = if judge.needs_all() { view.objects() } else { Vec::new() };
        for object in changed {
            let uid = object.uid().to_owned();
            if self.matched.contains_key(&uid) {
                continue;
            }
            match judge.fit(object, &selected, Counting::Everything) {
                Fit::Matches => {
                    self.errors.shift_remove(&uid);
                    self.nearest.remove(&uid);
                    self.matched.insert(uid, object.clone());
                }
                Fit::Differs(differences) => drop(self.nearest.insert(uid, differences)),
                Fit::Unknown(cause) => drop(self.errors.insert(uid, cause)),
            }
        }
        self.unknown = self.errors.values().next().cloned();
    }
}
