//! Counts the messages that a `request` step selects.

use std::collections::HashMap;

use serde_json::{Value, json};
use tokio::time::timeout;

use super::lint;
use super::select::{filter, request, select};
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
    let (session, query) = (&Traffic::of(context)?.session, &expected.query);
    let (selector, filter) = (select(context, query, frame, at).await?, filter(query, frame));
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
        for (place, exchange) in record.traffic.iter().enumerate().filter(|(_, it)| selected(it)) {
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
            Err(Fault::failed(format_args!("expected exactly {wanted} {expected}, but saw {seen}")))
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
