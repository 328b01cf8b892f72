//! Deletes objects by UID, and waits until they have gone.
//!
//! A controller may create another object of the same name at any time. Only the UID tells that
//! one from the object which is to go.

use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};
use kube::api::{DeleteParams, Preconditions};
use tokio::time::Instant;

use super::{Api, ApiError, Object, Request, Resource};
use crate::support::backoff::Backoff;

/// How many objects are checked at the same time.
const CONCURRENT_CHECKS: usize = 8;

impl Request {
    /// A deletion that the server refuses with 409 if the object at `path` has another UID.
    pub fn delete_by_uid(path: String, uid: &str, options: DeleteParams) -> Self {
        let same_object = Preconditions { uid: Some(uid.to_owned()), resource_version: None };
        Self::delete(path, &options.preconditions(same_object))
    }
}

/// Identifies one stored object, without its content.
#[derive(Clone)]
pub(crate) struct ObjectRef {
    pub resource: Arc<Resource>,
    pub namespace: Option<String>,
    pub name: String,
    pub uid: String,
}

impl ObjectRef {
    pub fn of(resource: &Arc<Resource>, object: &Object) -> Self {
        Self {
            resource: resource.clone(),
            namespace: object.namespace().map(str::to_owned),
            name: object.name().to_owned(),
            uid: object.uid().to_owned(),
        }
    }

    pub fn path(&self) -> String {
        self.resource.path(self.namespace.as_deref(), Some(&self.name))
    }

    /// The request that deletes this object, and no later one of the same name.
    pub fn deletion(&self, options: DeleteParams) -> Request {
        Request::delete_by_uid(self.path(), &self.uid, options)
    }

    /// Reads the object. Returns `None` if it has gone, even if another one has taken its name.
    pub async fn find(&self, api: &Api) -> Result<Option<Object>, ApiError> {
        let found = api.get(&self.resource, self.namespace.as_deref(), &self.name).await?;
        Ok(found.filter(|object| object.uid() == self.uid))
    }
}

/// Displays as an [`Object`] does: `Kind name`, or `Kind namespace/name`.
impl std::fmt::Display for ObjectRef {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.namespace {
            Some(namespace) => write!(f, "{} {namespace}/{}", self.resource.kind, self.name),
            None => write!(f, "{} {}", self.resource.kind, self.name),
        }
    }
}

/// Polls until objects have gone. Several waits can share one time limit and one backoff.
pub(crate) struct DeletionWait {
    started: Instant,
    limit: Duration,
    backoff: Backoff,
    has_extra_round: bool,
}

impl DeletionWait {
    /// The time `limit` starts now. The pauses between rounds grow to about `longest_pause`.
    pub fn new(limit: Duration, longest_pause: Duration) -> Self {
        let backoff = Backoff::up_to(longest_pause);
        Self { started: Instant::now(), limit, backoff, has_extra_round: false }
    }

    /// Allows one more round after the limit, for a check that cannot see the outcome of its own
    /// deletion until it runs again.
    pub fn with_extra_round(self) -> Self {
        Self { has_extra_round: true, ..self }
    }

    /// Checks each object in rounds, at least once, until all have gone or time is up. Returns
    /// those that remain, each with what its last check returned.
    ///
    /// `check` returns `None` for an object that has gone. It may also ask for the deletion. Its
    /// first error ends the wait.
    pub async fn until_gone<T: Copy, R, E, F>(
        &mut self,
        mut objects: Vec<T>,
        check: impl Fn(T) -> F,
    ) -> Result<Vec<(T, R)>, E>
    where
        F: Future<Output = Result<Option<R>, E>>,
    {
        loop {
            let checks: Vec<F> = objects.iter().copied().map(&check).collect();
            let found: Vec<Option<R>> =
                stream::iter(checks).buffered(CONCURRENT_CHECKS).try_collect().await?;
            let remaining: Vec<(T, R)> =
                objects.into_iter().zip(found).filter_map(|(it, why)| Some((it, why?))).collect();
            if remaining.is_empty() || self.is_over() {
                return Ok(remaining);
            }
            objects = remaining.into_iter().map(|(object, _)| object).collect();
            self.backoff.pause().await;
        }
    }

    fn is_over(&mut self) -> bool {
        self.started.elapsed() >= self.limit && !std::mem::take(&mut self.has_extra_round)
    }
}
