//! One watch, handed on to every record that wants it.

use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::Duration;

use futures::{Stream, StreamExt, TryStreamExt};
use http_body_util::BodyExt;
use kube::core::Status;
use serde::Deserialize;
use tokio::io::AsyncBufReadExt;
use tokio::sync::watch;
use tokio_util::io::StreamReader;
use tokio_util::task::AbortOnDropHandle;

use super::Revision;
use super::record::{Change, Log};
use crate::api::{Api, ApiError, Object, Request, Resource};
use crate::pace::Pace;

/// The server ends a watch after this long, and the next starts where it ended.
const WATCH_SECONDS: u64 = 280;

pub(super) struct Feed {
    pub shared: Arc<Shared>,
    /// Whether its revisions can be compared with those of other such feeds.
    pub common_clock: bool,
    _task: AbortOnDropHandle<()>,
}

pub(super) struct Shared {
    pub api: Api,
    pub resource: Arc<Resource>,
    path: String,
    /// Every change up to this revision has been handed on.
    position: watch::Sender<Revision>,
    logs: Mutex<Vec<Weak<Log>>>,
}

#[derive(Deserialize)]
struct Event {
    r#type: EventType,
    object: Object,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "UPPERCASE")]
enum EventType {
    Added,
    Modified,
    Deleted,
    Bookmark,
    Error,
}

impl Feed {
    pub async fn start(
        api: &Api,
        resource: &Arc<Resource>,
        namespace: Option<&str>,
        common_clock: bool,
    ) -> Result<Self, ApiError> {
        let path = resource.path(namespace, None);
        let shared = Shared {
            api: api.clone(),
            resource: resource.clone(),
            path,
            position: watch::Sender::default(),
            logs: Mutex::default(),
        };
        shared.position.send_replace(shared.stored_revision().await?);
        // Opened here, so that a missing right shows at once.
        let first = shared.watch(WATCH_SECONDS).await?.boxed();
        let shared = Arc::new(shared);
        let task = tokio::spawn(shared.clone().follow(first));
        Ok(Self { shared, common_clock, _task: AbortOnDropHandle::new(task) })
    }
}

impl Shared {
    pub fn subscribe(&self, log: &Arc<Log>) {
        self.logs.lock().unwrap_or_else(PoisonError::into_inner).push(Arc::downgrade(log));
    }

    pub fn position(&self) -> Revision {
        *self.position.borrow()
    }

    pub async fn reach(&self, revision: Revision) {
        // We hold the sender, so the wait cannot fail.
        let _ = self.position.subscribe().wait_for(|position| *position >= revision).await;
    }

    /// Returns when every change that the server's watch cache has now has been handed on.
    ///
    /// A list cannot show an object that came and went, and no event may ever come to show that
    /// there was none. Most often the cache's own revision settles it. Where that has moved
    /// without an event, a watch that the server ends after a second does.
    pub async fn drain(&self) -> Result<(), ApiError> {
        let nothing = Request::get(&self.path)
            .with("resourceVersion", 0)
            .with("fieldSelector", "metadata.name=-");
        let cached = Revision::parse(&self.api.list(&self.resource, nothing).await?.revision)?;
        let short_watch = async {
            let last = self.watch(1).await?.try_fold(
                Revision::default(),
                async |last, (revision, event)| {
                    Ok(if event.r#type == EventType::Bookmark { last } else { revision })
                },
            );
            self.reach(last.await?).await;
            Ok(())
        };
        tokio::select! {
            biased;
            () = self.reach(cached) => Ok(()),
            drained = short_watch => drained,
        }
    }

    async fn stored_revision(&self) -> Result<Revision, ApiError> {
        Revision::parse(&self.api.revision(Request::get(&self.path)).await?)
    }

    async fn watch(
        &self,
        seconds: u64,
    ) -> Result<impl Stream<Item = Result<(Revision, Event), ApiError>> + use<>, ApiError> {
        let request =
            (Request::get(&self.path).with("watch", true).with("allowWatchBookmarks", true))
                .with("resourceVersion", self.position())
                .with("timeoutSeconds", seconds);
        let bytes = self
            .api
            .open(&request)
            .await?
            .into_body()
            .into_data_stream()
            .map_err(std::io::Error::other);
        let lines =
            futures::stream::try_unfold(StreamReader::new(bytes).lines(), async |mut lines| {
                Ok::<_, std::io::Error>(lines.next_line().await?.map(|line| (line, lines)))
            });
        Ok(lines.map(|line| {
            let event: Event = serde_json::from_str(&line.map_err(ApiError::unreachable)?)
                .map_err(ApiError::unreachable)?;
            match event.r#type {
                EventType::Error => Err(ApiError::Refused(Box::new(
                    Status::deserialize(event.object.0).map_err(ApiError::unreachable)?,
                ))),
                _ => Ok((Revision::of(&event.object)?, event)),
            }
        }))
    }

    async fn follow(
        self: Arc<Self>,
        first: futures::stream::BoxStream<'static, Result<(Revision, Event), ApiError>>,
    ) {
        let mut pace = Pace::up_to(Duration::from_millis(500));
        let mut events = Ok(first);
        loop {
            let ended = async {
                let mut events = events?;
                while let Some((revision, event)) = events.try_next().await? {
                    pace.reset();
                    let object = Arc::new(event.object);
                    let change = match event.r#type {
                        EventType::Deleted => Some(Change::Gone(object)),
                        EventType::Bookmark => None,
                        _ => Some(Change::Put(object)),
                    };
                    self.hand_on(revision, change);
                }
                Ok::<(), ApiError>(())
            };
            if let Err(error) = ended.await {
                tracing::debug!(kind = self.resource.kind, %error, "a watch broke");
                // After any other error the watch can go on from where it was, and nothing is lost.
                if error.code() == Some(410)
                    && let Ok(revision) = self.stored_revision().await
                {
                    self.hand_on(revision, Some(Change::Gap));
                }
            }
            pace.pause().await;
            events = self.watch(WATCH_SECONDS).await.map(StreamExt::boxed);
        }
    }

    fn hand_on(&self, revision: Revision, change: Option<Change>) {
        if let Some(change) = change {
            let mut logs = self.logs.lock().unwrap_or_else(PoisonError::into_inner);
            logs.retain(|log| log.upgrade().inspect(|log| log.add(revision, &change)).is_some());
        }
        self.position.send_modify(|position| *position = revision.max(*position));
    }
}
