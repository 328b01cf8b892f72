//! Caches the documents in which the API server describes its kinds: discovery and OpenAPI.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use serde::de::DeserializeOwned;

use super::{Api, ApiError, Request};
use crate::support::sync::locked;

/// A cached document, and the time at which the request for it began.
type Entry<T> = tokio::sync::Mutex<Option<(Arc<T>, Instant)>>;

/// Documents of one type, by their path. Callers that want one at the same time share a request.
pub(crate) struct DocumentCache<T>(Mutex<HashMap<String, Arc<Entry<T>>>>);

impl<T> Default for DocumentCache<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T: DeserializeOwned> DocumentCache<T> {
    /// Returns the cached document if `has_wanted` accepts it, and otherwise one that was requested
    /// after this call began. So the cache never hides a kind that a CRD has added meanwhile.
    pub async fn get(
        &self,
        api: &Api,
        path: &str,
        has_wanted: impl Fn(&T) -> bool,
    ) -> Result<Arc<T>, ApiError> {
        let called = Instant::now();
        let entry = locked(&self.0).entry(path.to_owned()).or_default().clone();
        let mut entry = entry.lock().await;
        if let Some((document, requested)) = &*entry
            && (*requested > called || has_wanted(document))
        {
            return Ok(document.clone());
        }
        let requested = Instant::now();
        let reply = api.send(&Request::get(path)).await;
        if reply.as_ref().is_err_and(|error| error.code() == Some(404)) {
            *entry = None;
        }
        let document: Arc<T> = Arc::new(reply?.json()?);
        *entry = Some((document.clone(), requested));
        Ok(document)
    }

    pub fn clear(&self) {
        locked(&self.0).clear();
    }
}
