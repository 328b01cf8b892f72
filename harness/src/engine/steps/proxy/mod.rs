//! Runs the steps that hold, fail and count the system's API traffic.

mod children;
mod conflict;
mod count;
mod lint;
mod rule;
mod select;
mod settle;
mod stale_restart;
mod traffic;

use serde_json::Value;

pub(super) use children::children;
pub(super) use rule::set_rule;
pub(super) use stale_restart::stale_restart;
pub(crate) use traffic::Traffic;

use crate::engine::context::{Context, Frame};
use crate::engine::fault::{Fault, Origin};
use crate::format::verbs::release::Release;
use crate::format::verbs::request::RequestWait;
use crate::proxy::Action;

/// Runs `release`.
pub(super) async fn release(
    context: &Context,
    release: &Release,
    frame: &Frame,
    origin: &Origin,
) -> Result<Value, Fault> {
    let traffic = Traffic::of(context)?;
    for rule in traffic.until_caught(&release.hold, frame, &origin.at).await? {
        traffic.session.release(rule.id, lifting(release.code)).await?;
    }
    Ok(Value::Null)
}

/// Runs `request`.
pub(super) async fn request(
    context: &Context,
    wait: &RequestWait,
    frame: &Frame,
    origin: &Origin,
) -> Result<Value, Fault> {
    let traffic = Traffic::of(context)?;
    match wait {
        RequestWait::Count(wanted) => return count::run(context, wanted, frame, &origin.at).await,
        RequestWait::Caught(name) => {
            for rule in traffic.until_caught(name, frame, &origin.at).await? {
                rule.end().await?;
            }
        }
        RequestWait::Quiet(window) => traffic.quiet(*window, frame).await?,
        RequestWait::Settled(window) => settle::run(context, *window, frame).await?,
    }
    Ok(Value::Null)
}

/// Returns what happens to held messages when their hold is lifted, with this error or without one.
fn lifting(code: Option<u16>) -> Action {
    code.map_or(Action::Pass, |code| Action::Refuse { code, retry_after: None })
}
