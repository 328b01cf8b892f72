//! Runs a test of another tool, and holds what the runners of those tools share.

use std::sync::Arc;
use std::time::Duration;

use super::{chainsaw, kuttl, span};
use crate::api::{ApiError, DeletionWait, Object, ObjectRef, Request};
use crate::engine::cleanup::holder;
use crate::engine::context::{Context, Frame};
use crate::engine::fault::{Blame, Fault, Origin};
use crate::format::foreign::ForeignTest;

/// What a test has left to do after its steps. Only Chainsaw's tests leave anything.
pub(crate) use chainsaw::Cleanups;

/// How many paths a failure shows.
pub(super) const SHOWN: usize = 8;

pub(crate) async fn run(
    context: &Arc<Context>,
    test: &ForeignTest,
    frame: &mut Frame,
) -> Result<(), Fault> {
    match test {
        ForeignTest::Kuttl(test) => kuttl::run(context, test, frame).await,
        ForeignTest::Chainsaw(scenario) => chainsaw::run(context, scenario, frame).await,
    }
}

/// Gives a fault its place. To these tools, a missing file or kind fails the test like anything else.
pub(super) fn fault_at(fault: Fault, origin: &Origin) -> Fault {
    match fault.blame {
        Blame::Case => fault.at_origin(origin).against_system(),
        _ => fault.at_origin(origin),
    }
}

/// Sends a `patch` if the test has created the object at `path`, without the read that the tools
/// make first. Returns `None` if the test has not, or if the object has gone.
pub(super) async fn patch_own(
    context: &Context,
    path: &str,
    patch: &Request,
) -> Option<Result<Object, ApiError>> {
    context.created_objects.has_created_at(path).then_some(())?;
    match context.environment.api.send(patch).await {
        Err(error) if error.code() == Some(404) => None,
        reply => Some(reply.and_then(|reply| reply.json())),
    }
}

/// Waits until the UID of each object has gone. The tools wait until its name is free, and so race
/// with a controller that creates the object again.
pub(super) async fn await_gone(
    context: &Context,
    objects: Vec<&ObjectRef>,
    limit: Duration,
) -> Result<(), Fault> {
    let mut wait = DeletionWait::new(limit, Duration::from_millis(100));
    match wait.until_gone(objects, |it| it.find(&context.environment.api)).await?.first() {
        None => Ok(()),
        Some((object, left)) => Err(Fault::failed(format_args!(
            "expected {object} to go within {}, but {}",
            span(limit),
            holder(left)
        ))),
    }
}
