//! Runs one watch of a kind, and passes its changes to every record that has subscribed.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::Duration;

use futures::{Stream, StreamExt, TryStreamExt};
use http_body_util::BodyExt;
use kube::core::Status;
use serde::Deserialize;
use tokio::io::AsyncBufReadExt;
use tokio::sync::{Notify, Semaphore, watch};
use tokio_util::io::StreamReader;
use tokio_util::task::AbortOnDropHandle;

use super::Revision;
use super::log::{Change, Log};
use super::poll::Polled;
use super::replay::replay;
use crate::api::{Api, ApiError, Object, Request, Resource};
use crate::support::backoff::Backoff;

/// The server ends a watch after this long, and the next watch resumes where it ended.
const WATCH_SECONDS: u64 = 280;
/// How many short watches of one kind may be open at once.
const MAX_DRAINS: usize = 16;

pub(super) struct Feed {
    pub shared: Arc<Shared>,
    /// Whether its revisions can be compared with those of other feeds for which this is true.
    pub common_clock: bool,
    _task: AbortOnDropHandle<()>,
}

pub(super) struct Shared {
    pub api: Api,
    pub resource: Arc<Resource>,
    pub path: String,
    /// This is set for a kind that cannot be watched, and holds its last list.
    pub polled: Option<Polled>,
    /// Limits how many lists are in flight. All feeds of a run share it.
    pub lists: Arc<Semaphore>,
    /// Limits how many short watches [`Self::drain`] has open.
    drains: Semaphore,
    /// Up to this revision of the server's watch cache, a short watch has shown that no event is
    /// still on its way.
    drained: Mutex<Revision>,
    /// Every change up to this revision has been added to the subscribed logs.
    position: watch::Sender<Revision>,
    logs: Mutex<Vec<Weak<Log>>>,
    /// Whether revisions that a watch can no longer deliver are read from storage one by one.
    pub replays: AtomicBool,
    /// Ends the present watch, so that the next one resumes where it was.
    pub reconnect: Notify,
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
    /// Starts a watch. Returns `None` if the kind cannot be watched, or if its revisions cannot be
    /// ordered.
    pub async fn watching(shared: Shared, common_clock: bool) -> Result<Option<Self>, ApiError> {
        if !shared.resource.allows("watch") {
            return Ok(None);
        }
        let stored = shared.api.revision(Request::get(&shared.path)).await?;
        let Ok(revision) = Revision::parse(&stored) else { return Ok(None) };
        shared.position.send_replace(revision);
        // The first watch is opened here, so that a missing permission is reported at once.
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
            drains: Semaphore::new(MAX_DRAINS),
            drained: Mutex::default(),
            position: watch::Sender::default(),
            logs: Mutex::default(),
            replays: false.into(),
            reconnect: Notify::new(),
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

    /// Returns when every change that is in the server's watch cache at this moment has been added
    /// to the subscribed logs.
    ///
    /// A list cannot show an object that was created and deleted again, and a silent watch does not
    /// prove that there was none. Usually the feed has already reached the cache's revision, which
    /// settles it. If that revision has moved without an event, we open a second watch that the
    /// server ends after one second, and wait until the feed has all that this one delivered.
    pub async fn drain(&self) -> Result<(), ApiError> {
        let nothing = Request::get(&self.path)
            .with("resourceVersion", 0)
            .with("fieldSelector", "metadata.name=-");
        let permit = self.lists.acquire().await;
        let cached = Revision::parse(&self.api.list(&self.resource, nothing).await?.revision)?;
        drop(permit);
        let drained = || self.drained.lock().unwrap_or_else(PoisonError::into_inner);
        let short_watch = async {
            // While a caller waits for a permit, an earlier short watch usually does its work too.
            let _permit = self.drains.acquire().await;
            if *drained() >= cached {
                return Ok(());
            }
            self.reach(self.last_event().await?).await;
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

    /// Returns the revision of the last event that a watch of one second delivers.
    async fn last_event(&self) -> Result<Revision, ApiError> {
        loop {
            let mut position = self.position.subscribe();
            let later = async |last, (revision, event): (Revision, Event)| {
                Ok(if event.r#type == EventType::Bookmark { last } else { revision })
            };
            let last = async { self.watch(1).await?.try_fold(Revision::default(), later).await };
            match last.await {
                // The kind has a new cache, and the feed must first replay its way up to that.
                Err(error) if error.code() == Some(410) && self.replays.load(Ordering::Relaxed) => {
                    self.reconnect.notify_one();
                    _ = position.changed().await;
                }
                last => return last,
            }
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
        let mut backoff = Backoff::up_to(Duration::from_millis(500));
        let mut events = Ok(first);
        loop {
            let ended = async {
                let mut events = events?;
                while let Some((revision, event)) = events.try_next().await? {
                    backoff.reset();
                    let object = Arc::new(event.object);
                    let change = match event.r#type {
                        EventType::Deleted => Some(Change::Gone(object)),
                        EventType::Bookmark => None,
                        _ => Some(Change::Put(object)),
                    };
                    self.publish(revision, change);
                }
                Ok::<(), ApiError>(())
            };
            let ended = tokio::select! {
                ended = ended => ended,
                () = self.reconnect.notified() => Ok(()),
            };
            if let Err(error) = ended {
                tracing::debug!(kind = self.resource.kind, %error, "a watch broke");
                // 410 means that the server has discarded the revisions that we need. After any
                // other error the watch resumes where it was, and nothing is lost.
                if error.code() == Some(410)
                    && let Ok(revision) = self.stored_revision().await
                    && !(self.replays.load(Ordering::Relaxed) && replay(&self, revision).await)
                {
                    self.publish(revision, Some(Change::Gap));
                }
            }
            backoff.pause().await;
            events = self.watch(WATCH_SECONDS).await.map(StreamExt::boxed);
        }
    }

    pub fn publish(&self, revision: Revision, change: Option<Change>) {
        if let Some(change) = change {
            let mut logs = self.logs.lock().unwrap_or_else(PoisonError::into_inner);
            logs.retain(|log| log.upgrade().inspect(|log| log.add(revision, &change)).is_some());
        }
        self.position.send_modify(|position| *position = revision.max(*position));
    }
}
