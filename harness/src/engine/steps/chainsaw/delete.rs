//! Deletes objects, and waits until they have gone.

use kube::api::{DeleteParams, PropagationPolicy};
use tokio::time::Instant;

use super::Acting;
use crate::api::{ApiError, Object, ObjectRef, defines_kinds};
use crate::engine::context::Context;
use crate::engine::fault::Fault;
use crate::engine::steps::denial::refusal;
use crate::engine::steps::foreign::await_gone;
use crate::format::chainsaw::{Document, Expectation, Propagation};

impl Acting<'_> {
    /// Deletes what a document selects. With no name and no labels, that is every object of its kind.
    pub(super) async fn delete(
        &self,
        expect: &[Expectation],
        document: Document,
    ) -> Result<(), Fault> {
        let context = self.context;
        let mut document = Document { value: self.filled(document.value).await?, ..document };
        let (resource, selector) = self.place(&mut document, Instant::now()).await?;
        // Only the plain deletion of one object that is there may come sooner than in Chainsaw.
        let mut objects = match selector.name.is_some() && expect.is_empty() {
            true => self.read(&resource, &selector).await?,
            false => Vec::new(),
        };
        if objects.is_empty() {
            self.running.pace.catch_up().await;
            objects = self.read(&resource, &selector).await?;
        }
        if objects.is_empty() && !expect.is_empty() {
            self.remark(
                &document.at,
                format!("there was no {selector}, so `expect` judged nothing"),
            );
        }
        let (mut going, mut first_fault) = (Vec::new(), None);
        for object in &objects {
            let target = ObjectRef::of(&resource, object);
            let sent = send(context, &target, self.operation.options.propagation).await;
            let what = format!("delete {object}");
            let judged = self.judge(expect, &what, &object.0, sent.as_ref().err(), &document.at);
            first_fault = first_fault.or(judged.await.err());
            going.extend(sent.is_ok_and(|is_gone| !is_gone).then_some(target));
        }
        first_fault.map_or(Ok(()), Err)?;
        await_gone(context, going.iter().collect(), self.timeout()).await?;
        self.running.pace.note_change();
        if defines_kinds(&resource.kind) {
            context.environment.forget_kinds().await;
        }
        Ok(())
    }
}

/// Asks for the deletion of whichever object has this one's name. Tells whether it is known to be gone.
pub(super) async fn send(
    context: &Context,
    object: &ObjectRef,
    propagation: Propagation,
) -> Result<bool, ApiError> {
    let policy = match propagation {
        Propagation::Orphan => PropagationPolicy::Orphan,
        Propagation::Background => PropagationPolicy::Background,
        Propagation::Foreground => PropagationPolicy::Foreground,
    };
    let options = DeleteParams { propagation_policy: Some(policy), ..DeleteParams::default() };
    match context.environment.api.send(&crate::api::Request::delete(object.path(), &options)).await
    {
        Err(error) if error.code() == Some(404) => Ok(true),
        reply => Ok(reply?.json::<Object>()?.kind() == "Status"),
    }
}

pub(super) fn refused(object: &ObjectRef, error: &ApiError) -> Fault {
    refusal(&format!("delete {object}"), error)
}
