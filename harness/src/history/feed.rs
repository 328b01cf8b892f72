//! One watch, handed on to every record that wants it.

use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::Duration;

use futures::{Stream, StreamExt, TryStreamExt};
use http_body_util::BodyExt;
use kube::core::Status;
use serde::Deserialize;
use tokio::io::AsyncBufReadExt;
use tokio::sync::{Semaphore, watch};
use tokio_util::io::StreamReader;
use tokio_util::task::AbortOnDropHandle;

use super::Revision;
use super::poll::Polled;
use super::record::{Change, Log};
use crate::api::{Api, ApiError, Object, Request, Resource};
use crate::support::backoff::Backoff;

/// The server ends a watch after this long, and the next starts where it ended.
const WATCH_SECONDS: u64 = 280;
/// How many short watches of one kind may be open at once.
const MOST_DRAINS: usize = 16;

pub(super) struct Feed {
    pub shared: Arc<Shared>,
    /// Whether its revisions can be compared with those of other such feeds.
    pub common_clock: bool,
    _task: AbortOnDropHandle<()>,
}

pub(super) struct Shared {
    pub api: Api,
    pub resource: Arc<Resource>,
    pub path: String,
    /// Set for a kind that cannot be watched.
    pub polled: Option<Polled>,
    /// A permit for each list in flight, shared by all feeds of a run.
    pub lists: Arc<Semaphore>,
    /// A permit for each short watch of [`Self::drain`].
    drains: Semaphore,
    /// The revision of the server's cache up to which a short watch has shown nothing pending.
    drained: Mutex<Revision>,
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
    /// Starts a watch. `None` if the kind has none, or no revisions that can be ordered.
    pub async fn watching(shared: Shared, common_clock: bool) -> Result<Option<Self>, ApiError> {
        if !shared.resource.allows("watch") {
            return Ok(None);
        }
        let stored = shared.api.revision(Request::get(&shared.path)).await?;
        let Ok(revision) = Revision::parse(&stored) else { return Ok(None) };
        shared.position.send_replace(revision);
        // Opened here, so that a missing right shows at once.
        let first = shared.watch(WATCH_SECONDS).await?.boxed();
        let shared = Arc::new(shared);
        let task = tokio::spawn(shared.clone().follow(first));
        Ok(Some(Self { shared, common_clock, _task: AbortOnDropHandle::new(task) }))
    }

    /// Lists the kind again and again, in place of a watch.
    pub fn polling(shared: Shared) -> Self {
        let shared = Arc::new(Shared { polled: Some(Polled::default()), ..shared });
        let task = tokio::spawn(Polled::follow(shared.clone()));
        Self { shared, common_clock: false, _task: AbortOnDropHandle::new(task) }
    }
}

impl Shared {
    pub fn new(
        api: &Api,
        resource: &Arc<Resource>,
        namespace: Option<&str>,
        lists: &Arc<Semaphore>,
    ) -> Self {
        Self {
            api: api.clone(),
            resource: resource.clone(),
            path: resource.path(namespace, None),
            polled: None,
            lists: lists.clone(),
            drains: Semaphore::new(MOST_DRAINS),
            drained: Mutex::default(),
            position: watch::Sender::default(),
            logs: Mutex::default(),
        }
    }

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
        let permit = self.lists.acquire().await;
        let cached = Revision::parse(&self.api.list(&self.resource, nothing).await?.revision)?;
        drop(permit);
        let drained = || self.drained.lock().unwrap_or_else(PoisonError::into_inner);
        let short_watch = async {
            // Those who had to wait for a permit are most often served by an earlier watch.
            let _permit = self.drains.acquire().await;
            if *drained() >= cached {
                return Ok(());
            }
            let last = self.watch(1).await?.try_fold(
                Revision::default(),
                async |last, (revision, event)| {
                    Ok(if event.r#type == EventType::Bookmark { last } else { revision })
                },
            );
            self.reach(last.await?).await;
            let mut drained = drained();
            *drained = cached.max(*drained);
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
        let mut pace = Backoff::up_to(Duration::from_millis(500));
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

    pub fn hand_on(&self, revision: Revision, change: Option<Change>) {
        if let Some(change) = change {
            let mut logs = self.logs.lock().unwrap_or_else(PoisonError::into_inner);
            logs.retain(|log| log.upgrade().inspect(|log| log.add(revision, &change)).is_some());
        }
        self.position.send_modify(|position| *position = revision.max(*position));
    }
}
