//! Records every revision that a watch delivers, and marks where some may have been missed. Cases
//! share the watches, and each has records of its own.

mod cursor;
mod feed;
mod log;
mod poll;
mod record;
mod replay;
#[cfg(test)]
mod tests;
mod view;

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use k8s_openapi::kube_aggregator::pkg::apis::apiregistration::v1::APIService;
use tokio::sync::{Mutex, Semaphore};

use crate::api::{Api, ApiError, Object, Request, Resource};
use crate::cluster::Traits;
pub(crate) use cursor::Advance;
use feed::{Feed, Shared};
pub(crate) use log::Change;
pub(crate) use record::{Record, selecting};
pub(crate) use view::View;

/// A `resourceVersion`. Two of one kind can always be ordered. Two of different kinds can be
/// ordered only if one etcd stores both kinds.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Revision(u128);

impl Revision {
    pub fn of(object: &Object) -> Result<Self, ApiError> {
        Self::parse(object.resource_version())
    }

    pub fn parse(text: &str) -> Result<Self, ApiError> {
        text.parse().map(Self).map_err(|_| {
            ApiError::Unreachable(format!("its resourceVersion {text:?} cannot be ordered"))
        })
    }
}

impl std::fmt::Display for Revision {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(f)
    }
}

/// How many lists may be in flight at once, since each takes a connection.
const MAX_LISTS: usize = 64;

/// The watches of a run.
pub(crate) struct History {
    api: Api,
    traits: Traits,
    feeds: Mutex<Feeds>,
    lists: Arc<Semaphore>,
    /// Remembers for each `apiVersion` whether an aggregated API server serves it.
    aggregated: Mutex<HashMap<String, bool>>,
}

#[derive(Default)]
struct Feeds {
    open: HashMap<(Arc<Resource>, Option<String>), Weak<Feed>>,
    /// Keeps the feeds that cover all namespaces running, since later cases can use them too.
    lasting: Vec<Arc<Feed>>,
}

impl History {
    pub fn new(api: Api, traits: Traits) -> Self {
        Self {
            api,
            traits,
            feeds: Mutex::default(),
            lists: Arc::new(Semaphore::new(MAX_LISTS)),
            aggregated: Mutex::default(),
        }
    }

    /// Starts to record a kind in one namespace, or in all. With `from_start`, the record also
    /// keeps the objects that exist now.
    pub async fn record(
        &self,
        resource: &Arc<Resource>,
        namespace: Option<&str>,
        from_start: bool,
    ) -> Result<Arc<Record>, ApiError> {
        let namespace = namespace.filter(|_| resource.namespaced).map(str::to_owned);
        // On a cluster of our own, one watch serves all namespaces.
        let key = (resource.clone(), namespace.clone().filter(|_| !self.traits.is_ours));
        let mut feeds = self.feeds.lock().await;
        let feed = match feeds.open.get(&key).and_then(Weak::upgrade) {
            Some(feed) => feed,
            None => {
                let common_clock = self.has_common_clock(resource).await?;
                let shared = |namespace| Shared::new(&self.api, resource, namespace, &self.lists);
                let Some(feed) = Feed::watching(shared(key.1.as_deref()), common_clock).await?
                else {
                    // Polling costs requests, so it serves one record and ends with it.
                    let feed = Arc::new(Feed::polling(shared(namespace.as_deref())));
                    drop(feeds);
                    return Record::start(feed, namespace, from_start).await;
                };
                let feed = Arc::new(feed);
                feeds.lasting.extend(key.1.is_none().then(|| feed.clone()));
                feeds.open.retain(|_, feed| feed.strong_count() > 0);
                feeds.open.insert(key, Arc::downgrade(&feed));
                feed
            }
        };
        drop(feeds);
        Record::start(feed, namespace, from_start).await
    }

    /// Makes later cases start new watches. Call it when kinds have been removed from the cluster.
    /// Running cases keep the watches that they have.
    pub async fn forget(&self) {
        *self.feeds.lock().await = Feeds::default();
        self.aggregated.lock().await.clear();
    }

    /// Whether this kind is stored in the cluster's one etcd, so that its revisions can be compared
    /// with those of the other kinds there.
    pub async fn has_common_clock(&self, resource: &Resource) -> Result<bool, ApiError> {
        Ok(self.traits.has_one_etcd && !self.is_aggregated(resource).await?)
    }

    /// Whether another server, which may have a store of its own, serves this kind.
    pub async fn is_aggregated(&self, resource: &Resource) -> Result<bool, ApiError> {
        let Some((group, version)) = resource.api_version.split_once('/') else { return Ok(false) };
        let mut known = self.aggregated.lock().await;
        if let Some(aggregated) = known.get(&resource.api_version) {
            return Ok(*aggregated);
        }
        let path = format!("/apis/apiregistration.k8s.io/v1/apiservices/{version}.{group}");
        let aggregated = match self.api.send(&Request::get(path)).await {
            // A new CRD is served a moment before it is registered.
            Err(error) if error.code() == Some(404) => false,
            reply => reply?.json::<APIService>()?.spec.is_some_and(|spec| spec.service.is_some()),
        };
        Ok(*known.entry(resource.api_version.clone()).or_insert(aggregated))
    }
}
