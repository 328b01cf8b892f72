//! Checks over every revision of a stretch of time: invariants, `for` and `stays`.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, timeout_at};

use super::context::Context;
use super::fault::Fault;
use super::judge::{Reading, Tense};
use super::steps::{judge_for, span};
use super::tracker::Tracker;
use crate::format::invariant::Rule;
use crate::format::pattern::Goal;
use crate::format::pattern::Pattern;
use crate::format::verbs::logs::LogQuery;
use crate::history::{Advance, Revision, View};
use crate::support::error::Position;
use crate::support::timeouts::scaled;

pub(super) fn gap(view: &View) -> Fault {
    let kind = &view.record.resource().kind;
    Fault::inconclusive(format_args!(
        "the watch of {kind} had a gap, so some revisions were never seen"
    ))
}

/// Waits until the record is whole up to now.
pub(super) async fn catch_up(context: &Context, view: &View) -> Result<(), Fault> {
    // A short step timeout says how quick the system must be, not the server.
    let limit = scaled(context.row.settings.timeout.max(Duration::from_secs(30)));
    let kind = &view.record.resource().kind;
    if view.record.is_polled() {
        return Err(Fault::inconclusive(format_args!(
            "the server offers no watch of {kind}, so a change between two lists may have been missed"
        )));
    }
    let caught_up = tokio::time::timeout(limit, view.catch_up()).await;
    Ok(caught_up.map_err(|_| {
        Fault::inconclusive(format_args!("the watch of {kind} did not catch up with the server"))
    })??)
}

/// Calls `visit` for each recorded revision that the tracker has not yet passed.
async fn drain(
    tracker: &mut Tracker,
    visit: &mut impl FnMut(&Tracker) -> Result<(), Fault>,
) -> Result<(), Fault> {
    while let Some(advance) = tracker.advance().await {
        match advance {
            Advance::Gap => return Err(gap(&tracker.view)),
            Advance::Put(_) | Advance::Left(_) => visit(tracker)?,
        }
    }
    Ok(())
}

/// Calls `visit` for the tracker's revision and every later one. When `end` returns, it waits for
/// the watch to catch up and visits the rest.
async fn follow(
    context: &Context,
    tracker: &mut Tracker,
    end: impl Future<Output = ()>,
    visit: &mut impl FnMut(&Tracker) -> Result<(), Fault>,
) -> Result<(), Fault> {
    visit(tracker)?;
    let mut end = std::pin::pin!(end);
    loop {
        drain(tracker, visit).await?;
        tokio::select! {
            biased;
            () = &mut end => break,
            () = tracker.view.arrival() => {}
        }
    }
    let caught_up = catch_up(context, &tracker.view).await;
    // A violation that was seen counts, even if the rest of the history is missing.
    drain(tracker, visit).await.and(caught_up)
}

/// Passes if the goal is met at every revision until `end`. A status that is stale then gets
/// `patience` to catch up. Returns whether anything was ever selected.
pub(super) async fn hold(
    context: &Context,
    mut tracker: Tracker,
    end: impl Future<Output = ()>,
    patience: Duration,
) -> Result<bool, Fault> {
    let (judge, start) = (tracker.selection.judge.clone(), tracker.view.clone());
    let (mut selected_any, mut unknown) = (false, None);
    let mut visit = |tracker: &Tracker| {
        selected_any |= tracker.selection.objects().next().is_some();
        match tracker.selection.read() {
            Reading::Met | Reading::Stale => {}
            Reading::Unmet => {
                return Err(
                    tracker.failure(format_args!(", but at revision {}", tracker.view.revision()))
                );
            }
            // A later revision may still be a certain violation, which would outrank this doubt.
            Reading::Unknown(cause) => unknown = unknown.take().or(Some(cause)),
        }
        Ok(())
    };
    follow(context, &mut tracker, end, &mut visit).await?;
    let deadline = Instant::now() + patience;
    while tracker.selection.read() == Reading::Stale {
        let is_late = timeout_at(deadline, tracker.view.arrival()).await.is_err()
            || Instant::now() >= deadline;
        if is_late {
            catch_up(context, &tracker.view).await?;
        }
        drain(&mut tracker, &mut visit).await?;
        if is_late && tracker.selection.read() == Reading::Stale {
            let fault = tracker.failure(format_args!(" to the end, but {} later", span(patience)));
            return Err(fault.only_after_all_steps());
        }
    }
    // Only now is it known how the server stored what the case has created meanwhile.
    if judge.goal == Goal::None
        && let Some(judge) = context.rewrites.apply(&context.environment, &judge).await?
    {
        let mut again = Tracker::start(start, &Arc::new(judge)).await;
        visit(&again)?;
        let last = tracker.view.revision();
        let mut until_last =
            |it: &Tracker| if it.view.revision() > last { Ok(()) } else { visit(it) };
        drain(&mut again, &mut until_last).await?;
    }
    unknown.map_or(Ok(selected_any), |cause| Err(Fault::inconclusive(cause)))
}

async fn from_start(
    context: &Context,
    pattern: Pattern,
    goal: Goal,
    tense: Tense,
) -> Result<Tracker, Fault> {
    let record = context.whole_record(&pattern).await?;
    let view = View::at_start(&record, &pattern.selector);
    Ok(Tracker::start(view, &judge_for(context, pattern, goal, tense, &record).await?).await)
}

/// Checks an invariant at every revision until the case ends.
pub(super) async fn keep(context: Arc<Context>, rule: Rule, at: Position) -> Result<(), Fault> {
    let context = &*context;
    match rule {
        Rule::NeverLogs(query) => never_logs(context, &query, &at).await,
        Rule::Order(patterns) => order(context, patterns).await,
        Rule::Objects(patterns, goal) => {
            let each: Vec<_> = patterns
                .into_iter()
                .map(|pattern| at_every_revision(context, pattern, goal))
                .collect();
            futures::future::try_join_all(each).await.map(drop)
        }
    }
}

async fn at_every_revision(context: &Context, pattern: Pattern, goal: Goal) -> Result<(), Fault> {
    let tracker = from_start(context, pattern, goal, Tense::Present).await?;
    let judge = tracker.selection.judge.clone();
    match hold(context, tracker, context.ending.cancelled(), Duration::ZERO).await? {
        false if goal == Goal::Always && !judge.forbids_any() => {
            Err(Fault::vacuous(format_args!("there never was a {}", judge.pattern.selector)))
        }
        _ => Ok(()),
    }
}

/// When a pattern first matched.
struct First {
    tracker: Tracker,
    /// The default revision stands for "before the case began".
    revision: Option<Revision>,
}

async fn first_match(context: &Context, pattern: Pattern) -> Result<First, Fault> {
    let mut tracker = from_start(context, pattern, Goal::Some, Tense::Past).await?;
    let (start, mut revision) = (tracker.view.revision(), None);
    let mut visit = |tracker: &Tracker| {
        match tracker.selection.read() {
            _ if revision.is_some() => {}
            Reading::Met => {
                revision = Some(
                    Some(tracker.view.revision()).filter(|it| *it != start).unwrap_or_default(),
                );
            }
            Reading::Unmet | Reading::Stale => {}
            Reading::Unknown(cause) => return Err(Fault::inconclusive(cause)),
        }
        Ok(())
    };
    follow(context, &mut tracker, context.ending.cancelled(), &mut visit).await?;
    Ok(First { tracker, revision })
}

async fn order(context: &Context, patterns: Vec<Pattern>) -> Result<(), Fault> {
    let firsts: Vec<_> =
        patterns.into_iter().map(|pattern| first_match(context, pattern)).collect();
    let firsts = futures::future::try_join_all(firsts).await?;
    let mut undecided = Ok(());
    for (earlier, later) in firsts.iter().zip(&firsts[1..]) {
        let name = |first: &First| {
            let pattern = &first.tracker.selection.judge.pattern;
            format!("{} (line {})", pattern.selector, pattern.at.line)
        };
        let (records, before, after) = (
            [&earlier.tracker.view.record, &later.tracker.view.record],
            name(earlier),
            name(later),
        );
        let comparable = records[0].resource() == records[1].resource()
            || records.iter().all(|record| record.has_common_clock());
        let wrong = |why: &str| {
            Err(Fault::failed(format_args!("expected {before} to match before {after}, but {why}")))
        };
        let fault = match (earlier.revision, later.revision) {
            (_, None) => Fault::vacuous(format_args!("{after} never matched")),
            (None, Some(_)) => return wrong("only the second ever matched"),
            (Some(first), Some(second)) if first.max(second) == Revision::default() => {
                Fault::inconclusive("both matched before the case began")
            }
            (Some(first), Some(second))
                if !comparable && first.min(second) != Revision::default() =>
            {
                Fault::inconclusive(format_args!(
                    "on this cluster the revisions of {before} and {after} cannot be compared"
                ))
            }
            (Some(first), Some(second)) if first < second => continue,
            (Some(first), Some(second)) => {
                return wrong(&format!("they first matched at revisions {first} and {second}"));
            }
        };
        undecided = undecided.and(Err(fault));
    }
    undecided
}

async fn never_logs(context: &Context, query: &LogQuery, at: &Position) -> Result<(), Fault> {
    let system = context.system()?;
    let (mut cursor, is_near, mut near) = (context.log_start, query.near_misses(), None);
    loop {
        let last = context.ending.is_cancelled();
        let (lines, next) = tokio::select! {
            read = system.log(cursor, !last) => read?,
            () = context.ending.cancelled(), if !last => continue,
        };
        if let Some(line) = lines.iter().find(|line| query.finds(line)) {
            return Err(Fault::failed(format_args!(
                "expected no log line with {query}, but {} logged:\n  {}",
                line.process, line.text
            ))
            .shown_by(&line.text));
        }
        near = near.or_else(|| lines.into_iter().find(&is_near));
        if last {
            let remark = near.map(|line| {
                format!("no line had {query}, but {} logged: {}", line.process, line.text)
            });
            context.remarks.add(at, remark);
            return Ok(());
        }
        cursor = next;
    }
}
