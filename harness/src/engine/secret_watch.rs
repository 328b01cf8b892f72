//! Learns each value that a Secret has while cases run, also one that is soon replaced or deleted.

use std::sync::Arc;
use std::time::Duration;

use futures::TryStreamExt;
use http_body_util::BodyExt;
use serde::Deserialize;
use tokio::io::{AsyncBufRead, AsyncBufReadExt};
use tokio::sync::watch;
use tokio_util::io::StreamReader;
use tokio_util::task::AbortOnDropHandle;

use crate::api::{Api, ApiError, Object, Request, Resource};
use crate::support::backoff::Backoff;

/// The server ends a watch after this long, and the next starts where it ended.
const WATCH_SECONDS: u64 = 280;

/// The Secrets of one namespace, or of all. The watch ends when this is dropped.
pub(crate) struct SecretWatch {
    follower: Arc<Follower>,
    _task: AbortOnDropHandle<()>,
}

struct Follower {
    api: Api,
    secrets: Arc<Resource>,
    path: String,
    /// Every value up to this revision is known.
    position: watch::Sender<u128>,
}

impl SecretWatch {
    /// Learns the values that are there now, and goes on to learn later ones.
    pub async fn start(api: &Api, namespace: Option<&str>) -> Result<Self, ApiError> {
        let secrets = api.resource("v1", "Secret").await?;
        let path = secrets.path(namespace, None);
        let follower =
            Arc::new(Follower { api: api.clone(), secrets, path, position: Default::default() });
        follower.position.send_replace(follower.list().await?);
        let task = tokio::spawn(follower.clone().follow());
        Ok(Self { follower, _task: AbortOnDropHandle::new(task) })
    }

    /// Learns the values that are there now.
    pub async fn refresh(&self) -> Result<(), ApiError> {
        self.follower.list().await.map(drop)
    }

    /// Returns when the values that have come and gone are known too.
    ///
    /// Most often the revision of the server's watch cache shows that. Where it has moved without
    /// an event, a watch that the server ends after a second does.
    pub async fn catch_up(&self) -> Result<(), ApiError> {
        let Follower { api, path, position, .. } = &*self.follower;
        let nothing =
            Request::get(path).with("resourceVersion", 0).with("fieldSelector", "metadata.name=-");
        let cached = revision(&api.revision(nothing).await?)?;
        let mut position = position.subscribe();
        tokio::select! {
            biased;
            _ = position.wait_for(|position| *position >= cached) => Ok(()),
            watched = self.follower.watch(1) => watched,
        }
    }
}

impl Follower {
    async fn list(&self) -> Result<u128, ApiError> {
        let listing = self.api.list(&self.secrets, Request::get(&self.path)).await?;
        listing.objects.iter().for_each(|object| crate::support::secrets::learn(&object.0));
        revision(&listing.revision)
    }

    async fn follow(self: Arc<Self>) {
        let mut backoff = Backoff::up_to(Duration::from_secs(2));
        loop {
            match self.watch(WATCH_SECONDS).await.map_err(|error| error.code()) {
                // The right to watch Secrets is used where we have it, and is never demanded.
                Err(Some(403)) => return,
                Err(Some(410)) => self.list().await.into_iter().for_each(|it| self.reached(it)),
                _ => {}
            }
            backoff.pause().await;
        }
    }

    async fn watch(&self, seconds: u64) -> Result<(), ApiError> {
        #[derive(Deserialize)]
        #[serde(tag = "type", content = "object", rename_all = "UPPERCASE")]
        enum Event {
            #[serde(alias = "ADDED", alias = "DELETED", alias = "BOOKMARK")]
            Modified(Object),
            Error(Box<kube::core::Status>),
        }
        let mut lines = self.open(seconds).await?.lines();
        while let Some(line) = lines.next_line().await.map_err(ApiError::unreachable)? {
            match serde_json::from_str(&line).map_err(ApiError::unreachable)? {
                Event::Error(status) => return Err(ApiError::Refused(status)),
                Event::Modified(object) => {
                    crate::support::secrets::learn(&object.0);
                    self.reached(revision(object.resource_version())?);
                }
            }
        }
        Ok(())
    }

    async fn open(&self, seconds: u64) -> Result<impl AsyncBufRead + Unpin + use<>, ApiError> {
        let from = *self.position.borrow();
        let request =
            Request::get(&self.path).with("watch", true).with("allowWatchBookmarks", true);
        let request = request.with("resourceVersion", from).with("timeoutSeconds", seconds);
        let body = self.api.open(&request).await?.into_body().into_data_stream();
        Ok(StreamReader::new(Box::pin(body.map_err(std::io::Error::other))))
    }

    fn reached(&self, revision: u128) {
        self.position.send_modify(|position| *position = revision.max(*position));
    }
}

fn revision(text: &str) -> Result<u128, ApiError> {
    text.parse().map_err(ApiError::unreachable)
}
