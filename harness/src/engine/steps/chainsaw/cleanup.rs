//! Cleans up after a test as Chainsaw does: step by step from the last, and as part of its verdict.

use std::sync::{Arc, Mutex};

use tempfile::TempPath;
use tokio::time::sleep;

use super::{Running, delete};
use crate::api::{ObjectRef, defines_kinds};
use crate::engine::context::Context;
use crate::engine::fault::{Fault, Origin};
use crate::engine::steps::foreign::await_gone;
use crate::engine::transcript::Transcript;
use crate::format::chainsaw::{Options, Test};
use crate::support::sync::locked;
use crate::support::timeouts::scaled;

/// What a test has left to do after its steps.
#[derive(Default)]
pub(crate) struct Cleanups {
    pending: Mutex<Vec<Pending>>,
    /// The output of `catch`, `finally` and `cleanup`.
    pub transcript: Transcript,
    /// The kubeconfigs of its commands, which stay for what those leave running.
    pub(super) kubeconfigs: Mutex<Vec<TempPath>>,
}

enum Pending {
    Step(Arc<Running>),
    Namespace(ObjectRef, Arc<Test>),
}

impl Cleanups {
    pub fn is_any(&self) -> bool {
        !locked(&self.pending).is_empty()
    }

    pub(super) fn add_step(&self, step: &Arc<Running>) {
        locked(&self.pending).push(Pending::Step(step.clone()));
    }

    pub(super) fn add_namespace(&self, namespace: ObjectRef, test: &Arc<Test>) {
        locked(&self.pending).push(Pending::Namespace(namespace, test.clone()));
    }

    /// Returns the faults of the cleanup. If the row `is_stopped`, nothing may be there to lift a
    /// finalizer, so only the `cleanup` operations run and the objects are left to the row's own cleanup.
    pub async fn run(context: &Context, is_stopped: bool) -> Vec<Fault> {
        let (pending, mut faults) =
            (std::mem::take(&mut *locked(&context.cleanups.pending)), Vec::new());
        for pending in pending.into_iter().rev() {
            match pending {
                Pending::Step(running) => {
                    let (step, mut created) =
                        (&running.step, locked(&running.created).split_off(0));
                    created.retain(|_| !is_stopped);
                    if !created.is_empty() && !step.options.delay_before_cleanup.is_zero() {
                        sleep(step.options.delay_before_cleanup).await;
                    }
                    let names = vec![step.name.clone()];
                    let origin = Origin { at: step.at.clone(), verb: "cleanup", names };
                    for object in created.iter().rev() {
                        let removed = remove(context, object, &step.options).await;
                        faults.extend(removed.err().map(|fault| fault.at_origin(&origin)));
                    }
                    faults.extend(running.each(context, &step.cleanup).await);
                }
                Pending::Namespace(namespace, test) if !is_stopped => {
                    let origin = Origin { at: test.at.clone(), verb: "cleanup", names: Vec::new() };
                    let removed = remove(context, &namespace, &test.options).await;
                    faults.extend(removed.err().map(|fault| fault.at_origin(&origin)));
                }
                Pending::Namespace(..) => {}
            }
        }
        faults
    }
}

async fn remove(context: &Context, object: &ObjectRef, options: &Options) -> Result<(), Fault> {
    let limit = scaled(options.timeouts.cleanup);
    let is_gone = delete::send(context, object, options.propagation).await;
    if !is_gone.map_err(|error| delete::refused(object, &error))? {
        await_gone(context, vec![object], limit).await?;
    }
    context.created_objects.forget(object);
    if defines_kinds(&object.resource.kind) {
        context.environment.forget_kinds().await;
    }
    Ok(())
}
