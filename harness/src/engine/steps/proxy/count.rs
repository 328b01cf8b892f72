//! Counts the messages that a `request` step selects.

use std::collections::HashMap;

use serde_json::{Value, json};
use tokio::time::timeout;

use super::lint;
use super::select::{filter, request, select, sender};
use super::traffic::{Traffic, unused};
use crate::engine::context::{Context, Frame};
use crate::engine::fault::Fault;
use crate::engine::steps::span;
use crate::format::verbs::request::RequestCount;
use crate::proxy::{Exchange, Point, Record};
use crate::support::error::Position;

/// Waits for as many messages as the step wants, and returns those that were found.
pub(super) async fn run(
    context: &Context,
    expected: &RequestCount,
    frame: &Frame,
    at: &Position,
) -> Result<Value, Fault> {
    let (traffic, query) = (Traffic::of(context)?, &expected.query);
    let (session, selector) = (&traffic.session, select(context, query, frame, at).await?);
    let filter = filter(query, sender(context, query, frame, at).await?, frame);
    let first = expected.since.as_ref().map_or(Ok(0), |step| traffic.place_of(step, at))?;
    let selected = |exchange: &Exchange| {
        selector.selects(&exchange.message.call)
            && exchange.message.event.is_some() == (query.at == Point::Events)
            && (query.at != Point::Reply || exchange.code.is_some())
            && expected.code.is_none_or(|code| exchange.code == Some(code))
    };
    // CEL is too slow to test every exchange again at each arrival. An exchange changes only when it
    // is answered, so the results are kept by its place and its status.
    let mut tested = HashMap::new();
    let mut scan = |record: &Record| {
        let (mut found, mut error) = (Vec::new(), None);
        let recent = record.traffic.iter().enumerate().skip(first);
        for (place, exchange) in recent.filter(|(_, it)| selected(it)) {
            match tested.entry((place, exchange.code)).or_insert_with(|| filter(&exchange.message))
            {
                Ok(true) => found.push(place),
                Ok(false) => {}
                Err(cause) => error = Some(format!("on {}: {cause}", exchange.message)),
            }
        }
        (found, error)
    };
    let enough = session.until(|record| scan(record).0.len() >= expected.count);
    timeout(frame.timeout, enough).await.unwrap_or(Ok(()))?;
    let too_many = session.until(|record| scan(record).0.len() > expected.count);
    timeout(expected.lasting, too_many).await.unwrap_or(Ok(()))?;
    session.sync().await?;
    let forbids = expected.exact && expected.count == 0;
    if forbids {
        lint::review_namespace(context, &selector, at).await;
    }
    session.read(|record| {
        let (found, error) = scan(record);
        if forbids && found.is_empty() {
            context.remarks.add(at, lint::near_misses(query, &selector, &record.traffic, frame));
        }
        let (wanted, seen) = (expected.count, found.len());
        let doubt = error.or_else(|| unused(record).map(Into::into));
        let bound = if expected.exact { "exactly" } else { "at least" };
        if expected.exact && seen > wanted {
            let last = &record.traffic[found[seen - 1]];
            Err(Fault::failed(format_args!(
                "expected exactly {wanted} {expected}, but saw {seen}\nthe last was {last}"
            )))
        } else if let Some(doubt) = doubt.filter(|_| expected.exact || seen < wanted) {
            Err(Fault::inconclusive(doubt))
        } else if seen < wanted {
            let limit = span(frame.timeout);
            Err(Fault::failed(format_args!(
                "expected {bound} {wanted} {expected} within {limit}, but saw {seen}"
            )))
        } else {
            let kept = found.into_iter().map(|place| &record.traffic[place]).map(|it| {
                json!({"request": request(&it.message), "object": it.message.object, "code": it.code})
            });
            Ok(kept.collect())
        }
    })
}
