//! The state that all cases share while they run against one system.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::time::{Duration, Instant};

use tokio::sync::{Mutex, OnceCell, Semaphore, watch};

use super::RunOptions;
use super::fault::Fault;
use super::leftovers::Baseline;
use super::restore::RunningSuite;
use super::tools::Tools;
use super::write_guard::WriteGuard;
use crate::api::{Api, ApiError, DocumentCache, Resource};
use crate::cluster::ClusterInfo;
use crate::history::History;
use crate::matching::Schemas;
use crate::proxy::Call;
use crate::supervisor::cluster_lease::ClusterLease;
use crate::supervisor::system_handle::SystemHandle;
use crate::support::backoff::Backoff;
use crate::support::minor_version::MinorVersion;
use crate::support::timeouts::scaled;

/// A CRD's schema is published a moment after its kind is served.
const SCHEMA_DELAY: Duration = Duration::from_secs(10);

/// These limits, with the one on the history's reads, keep a run within the usual limit of 1,024
/// open files.
const MOST_WRITES: usize = 128;
const MOST_COMMANDS: usize = 64;

pub(crate) struct Environment {
    pub api: Api,
    pub cluster: ClusterInfo,
    pub version: MinorVersion,
    pub system: Option<Arc<SystemHandle>>,
    /// Set while we certify on a cluster that is not ours.
    pub write_guard: Option<Arc<WriteGuard>>,
    pub history: History,
    pub options: RunOptions,
    pub run: String,
    pub tools: Arc<Tools>,
    /// Holds the fault once the system has died.
    pub death: watch::Sender<Option<Fault>>,
    /// How many cases have asked for a folder for their diagnostics.
    pub folders: AtomicUsize,
    /// On a cluster of our own, one watch of the Secrets serves all cases.
    pub secrets: OnceCell<Arc<super::secret_watch::SecretWatch>>,
    /// The objects that existed before the first row of the running suite.
    pub baseline: Arc<Baseline>,
    pub(super) running_suite: RunningSuite,
    /// A permit for each write or deletion in flight, since each takes a connection.
    pub writes: Semaphore,
    /// A permit for each step that runs a command or asks the supervisor, which takes open files.
    pub commands: Semaphore,
    /// The lock is held during a whole wait for a schema, so that only one case polls for it.
    schemas: Mutex<DocumentCache<Schemas>>,
    resources: Mutex<Arc<OnceCell<Vec<Arc<Resource>>>>>,
}

impl Environment {
    pub fn new(
        cluster: &ClusterLease,
        version: MinorVersion,
        system: Option<Arc<SystemHandle>>,
        write_guard: Option<Arc<WriteGuard>>,
        options: &RunOptions,
        run: &str,
        tools: Arc<Tools>,
    ) -> Self {
        let (api, cluster) = (cluster.api(), cluster.info());
        Self {
            write_guard,
            api: api.clone(),
            cluster: cluster.clone(),
            version,
            system,
            history: History::new(api.clone(), cluster.traits()),
            options: options.clone(),
            run: run.to_owned(),
            tools,
            death: watch::Sender::default(),
            folders: AtomicUsize::new(0),
            secrets: OnceCell::new(),
            baseline: Arc::default(),
            running_suite: RunningSuite::default(),
            writes: Semaphore::new(MOST_WRITES),
            commands: Semaphore::new(MOST_COMMANDS),
            schemas: Mutex::default(),
            resources: Mutex::default(),
        }
    }

    pub fn is_own_cluster(&self) -> bool {
        self.cluster.traits().is_ours
    }

    /// Whether a row has installed another system, and the first one is yet to come back.
    pub fn is_upgraded(&self) -> bool {
        self.system.as_ref().is_some_and(|system| system.is_upgraded())
    }

    /// Whether the cluster goes when this run ends.
    pub fn is_throwaway(&self) -> bool {
        self.is_own_cluster() && self.cluster.kept_as.is_none() && !self.cluster.shared
    }

    /// Returns the resource that a request of the system's is for, if the cluster has it.
    pub async fn resource_of(&self, call: &Call) -> Result<Option<Arc<Resource>>, ApiError> {
        let is_meant = |it: &Arc<Resource>| it.group() == call.group && it.plural == call.resource;
        Ok(self.resources().await?.into_iter().find(is_meant))
    }

    /// Waits for the OpenAPI document that describes this kind. Returns `None` for an aggregated
    /// API that publishes none.
    pub async fn schemas(&self, resource: &Resource) -> Result<Option<Arc<Schemas>>, ApiError> {
        let cache = self.schemas.lock().await;
        let (started, mut backoff) = (Instant::now(), Backoff::up_to(Duration::from_millis(250)));
        loop {
            if let Some(schemas) = cache.describing(&self.api, resource).await? {
                return Ok(Some(schemas));
            }
            if self.history.is_aggregated(resource).await? {
                return Ok(None);
            }
            if started.elapsed() > scaled(SCHEMA_DELAY) {
                return Err(ApiError::Unreachable(format!(
                    "it publishes no schema for {}",
                    resource.kind
                )));
            }
            backoff.pause().await;
        }
    }

    /// Every kind that a namespace can hold and that can be deleted.
    pub async fn namespaced_resources(&self) -> Result<Vec<Arc<Resource>>, ApiError> {
        Ok(self.resources().await?.into_iter().filter(|it| it.namespaced).collect())
    }

    /// Every kind that can be listed and deleted.
    pub async fn resources(&self) -> Result<Vec<Arc<Resource>>, ApiError> {
        let cell = self.resources.lock().await.clone();
        let find = async || {
            let mut all = self.api.all_resources().await?;
            all.retain(|it| it.allows("list") && it.allows("delete") && it.plural != "events");
            Ok::<_, ApiError>(all)
        };
        cell.get_or_try_init(find).await.cloned()
    }

    /// Empties every cache of kinds and schemas. Call it when a case has added or removed a kind.
    pub async fn forget_kinds(&self) {
        self.api.forget_resources().await;
        self.history.forget().await;
        self.schemas.lock().await.clear();
        *self.resources.lock().await = Arc::default();
    }
}
