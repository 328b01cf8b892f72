//! Checks over every revision of a stretch of time: invariants, `for` and `stays`.

use std::sync::Arc;

use super::context::Context;
use super::fault::Fault;
use super::judge::{Counting, Judge, Reading};
use super::steps::judge_for;
use crate::history::{Advance, Revision, View};
use crate::suite::invariant::Rule;
use crate::suite::pattern::Pattern;
use crate::suite::step::Goal;
use crate::suite::system_steps::LogQuery;

/// The message of a check that had nothing to judge ends in this.
pub(super) const VACUOUS: &str = "so nothing was checked";

pub(super) fn gap(view: &View) -> Fault {
    let kind = &view.record.resource().kind;
    Fault::inconclusive(format_args!(
        "the watch of {kind} had a gap, so some revisions were never seen"
    ))
}

/// Waits until the record is whole up to now.
pub(super) async fn catch_up(context: &Context, view: &View) -> Result<(), Fault> {
    // A short step timeout says how quick the system must be, not the server.
    let limit = context.case.settings.timeout.max(std::time::Duration::from_secs(30));
    let kind = &view.record.resource().kind;
    let caught_up = tokio::time::timeout(limit, view.catch_up()).await;
    Ok(caught_up.map_err(|_| {
        Fault::inconclusive(format_args!("the watch of {kind} did not catch up with the server"))
    })??)
}

/// Shows `visit` every revision from the view's own on, until `end` and a last catching up.
pub(super) async fn follow(
    context: &Context,
    view: &mut View,
    end: impl Future<Output = ()>,
    mut visit: impl FnMut(&View, Option<Advance>) -> Result<(), Fault>,
) -> Result<(), Fault> {
    visit(view, None)?;
    let mut drain = |view: &mut View| {
        while let Some(advance) = view.advance() {
            match advance {
                Advance::Gap => return Err(gap(view)),
                advance => visit(view, Some(advance))?,
            }
        }
        Ok(())
    };
    let mut end = std::pin::pin!(end);
    loop {
        drain(view)?;
        tokio::select! {
            biased;
            () = &mut end => break,
            () = view.arrival() => {}
        }
    }
    let caught_up = catch_up(context, view).await;
    // A break that was seen counts, even if the rest of the history is missing.
    drain(view).and(caught_up)
}

/// Passes if `goal` is met at every revision until `end`. Returns whether anything was ever selected.
pub(super) async fn hold(
    context: &Context,
    judge: &Judge,
    goal: Goal,
    mut view: View,
    end: impl Future<Output = ()>,
) -> Result<bool, Fault> {
    let (mut selected_any, mut unknown) = (false, None);
    let followed = follow(context, &mut view, end, |view, advance| {
        let objects = view.objects();
        selected_any |= !objects.is_empty();
        let broke = |summary| {
            Fault::failed(format_args!(
                "{}, but at revision {} {summary}",
                demand(goal, &judge.pattern),
                view.revision()
            ))
        };
        // Where objects are judged one by one, only the one that changed can have broken it.
        let changed = match (advance, goal) {
            (Some(Advance::Put(object)), Goal::None | Goal::Always) if !judge.needs_all() => {
                vec![object]
            }
            (Some(Advance::Left), Goal::None | Goal::Always) if objects.is_empty() => {
                match judge.on_nothing() {
                    Some(Ok(false)) if goal == Goal::Always => {
                        return Err(broke("there is none, and `where` is false".into()));
                    }
                    Some(Ok(true)) if goal == Goal::None && !judge.pattern.has_body() => {
                        return Err(broke("there is none, and `where` is true".into()));
                    }
                    Some(Err(cause)) => unknown = unknown.take().or(Some(cause)),
                    _ => {}
                }
                return Ok(());
            }
            _ => objects,
        };
        match judge.read(goal, &changed, Counting::Everything) {
            Reading::Met(_) => {}
            Reading::Unmet(summary, differences) => return Err(broke(summary).with(differences)),
            // A later revision may still break it for certain.
            Reading::Unknown(cause) => unknown = unknown.take().or(Some(cause)),
        }
        Ok(())
    });
    followed.await?;
    unknown.map_or(Ok(selected_any), |cause| Err(Fault::inconclusive(cause)))
}

/// What a goal asks, as the start of a sentence.
pub(super) fn demand(goal: Goal, pattern: &Pattern) -> String {
    let selector = &pattern.selector;
    match goal {
        Goal::Some => format!("expected a matching {selector}"),
        Goal::All | Goal::Always => format!("expected every {selector} to match"),
        Goal::Exactly(count) => format!("expected exactly {count} matching {selector}"),
        Goal::None => format!("expected no matching {selector}"),
    }
}

async fn from_start(context: &Context, pattern: Pattern) -> Result<(Judge, View), Fault> {
    let record = context.whole_record(&pattern).await?;
    let view = View::at_start(&record, &pattern.selector);
    Ok((judge_for(context, pattern, record.resource()).await?, view))
}

/// Keeps an invariant until the case ends.
pub(super) async fn keep(context: Arc<Context>, rule: Rule) -> Result<(), Fault> {
    let context = &*context;
    match rule {
        Rule::NeverLogs(query) => never_logs(context, &query).await,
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
    let (judge, view) = from_start(context, pattern).await?;
    match hold(context, &judge, goal, view, context.ending.cancelled()).await? {
        false if goal == Goal::Always => Err(Fault::inconclusive(format_args!(
            "there never was a {}, {VACUOUS}",
            judge.pattern.selector
        ))),
        _ => Ok(()),
    }
}

/// When a pattern first matched.
struct First {
    judge: Judge,
    view: View,
    /// The default revision stands for "before the case began".
    revision: Option<Revision>,
}

async fn first_match(context: &Context, pattern: Pattern) -> Result<First, Fault> {
    let (judge, mut view) = from_start(context, pattern).await?;
    let mut revision = None;
    let followed = follow(context, &mut view, context.ending.cancelled(), |view, advance| {
        if revision.is_none() {
            match judge.read(Goal::Some, &view.objects(), Counting::Everything) {
                Reading::Met(_) => {
                    revision = Some(advance.map_or_else(Revision::default, |_| view.revision()))
                }
                Reading::Unmet(..) => {}
                Reading::Unknown(cause) => return Err(Fault::inconclusive(cause)),
            }
        }
        Ok(())
    });
    followed.await?;
    Ok(First { judge, view, revision })
}

async fn order(context: &Context, patterns: Vec<Pattern>) -> Result<(), Fault> {
    let firsts: Vec<_> =
        patterns.into_iter().map(|pattern| first_match(context, pattern)).collect();
    let firsts = futures::future::try_join_all(firsts).await?;
    let mut undecided = Ok(());
    for (earlier, later) in firsts.iter().zip(&firsts[1..]) {
        let name = |first: &First| {
            format!("{} (line {})", first.judge.pattern.selector, first.judge.pattern.at.line)
        };
        let (records, before, after) =
            ([&earlier.view.record, &later.view.record], name(earlier), name(later));
        let comparable = records[0].resource() == records[1].resource()
            || records.iter().all(|record| record.has_common_clock());
        let wrong = |why: &str| {
            Err(Fault::failed(format_args!("expected {before} to match before {after}, but {why}")))
        };
        let cause = match (earlier.revision, later.revision) {
            (_, None) => format!("{after} never matched, {VACUOUS}"),
            (None, Some(_)) => return wrong("only the second ever matched"),
            (Some(first), Some(second)) if first.max(second) == Revision::default() => {
                "both matched before the case began".to_owned()
            }
            (Some(first), Some(second))
                if !comparable && first.min(second) != Revision::default() =>
            {
                format!("on this cluster the revisions of {before} and {after} cannot be compared")
            }
            (Some(first), Some(second)) if first < second => continue,
            (Some(first), Some(second)) => {
                return wrong(&format!("they first matched at revisions {first} and {second}"));
            }
        };
        undecided = undecided.and(Err(Fault::inconclusive(cause)));
    }
    undecided
}

async fn never_logs(context: &Context, query: &LogQuery) -> Result<(), Fault> {
    let system = context.system()?;
    let mut cursor = context.log_start;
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
            )));
        }
        if last {
            return Ok(());
        }
        cursor = next;
    }
}
