//! What the steps of one running case share.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, SystemTime};

use futures::future::BoxFuture;
use kube::api::ObjectMeta;
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::{mpsc, watch};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::cleanup::CreatedObjects;
use super::control;
use super::diagnostics::timeline::Timeline;
use super::environment::Environment;
use super::fault::Fault;
use super::judge::Leftovers;
use super::remarks::Remarks;
use super::rewrites::Rewrites;
use super::steps::foreign::Cleanups;
use super::steps::{Counters, Disruptions, Traffic};
use super::transcript::Transcript;
use crate::api::{ApiError, Collection, Object, Resource};
use crate::expr::Scope;
use crate::format::pattern::Pattern;
use crate::format::requirements::{Reached, Requirements, Watched};
use crate::format::row::Row;
use crate::format::verbs::write::WriteVerb;
use crate::history::{Record, Revision};
use crate::supervisor::system_handle::SystemHandle;
use crate::support::backoff::Backoff;
use crate::support::error::Position;
use crate::support::sync::locked;
use crate::support::timeouts::scaled;
use crate::system::LogCursor;

/// How long a kind may take to be served once its CRD is stored.
const NEW_KIND: Duration = Duration::from_secs(1);

/// A check that goes on beside the steps until the case ends.
pub(super) type RunningMonitor = BoxFuture<'static, Result<(), Fault>>;

pub(crate) struct Context {
    pub environment: Arc<Environment>,
    pub row: Arc<Row>,
    pub namespace: String,
    pub created_objects: Arc<CreatedObjects>,
    pub timeline: Timeline,
    /// Where the system's log stood when the case began.
    pub log_start: LogCursor,
    /// Whether any check has run.
    pub checked: AtomicBool,
    /// How many of the case file's own steps have begun.
    pub reached: AtomicUsize,
    pub counters: Mutex<Counters>,
    pub disruptions: Disruptions,
    /// The names of the processes that the system has had during the case.
    pub processes: Mutex<BTreeSet<String>>,
    /// Set if the system's traffic passes through the proxy.
    pub traffic: OnceLock<Traffic>,
    /// Set if we may read the Secrets of its namespace.
    pub secrets: OnceLock<Arc<super::secret_watch::SecretWatch>>,
    /// The UIDs that the case has deleted.
    pub deleted: Mutex<Arc<HashSet<String>>>,
    /// The writes of the case that were stored, in order.
    pub writes: Mutex<Vec<OwnWrite>>,
    pub leftovers: Arc<Leftovers>,
    pub rewrites: Rewrites,
    pub remarks: Remarks,
    pub cleanups: Cleanups,
    /// Where the launchers of its commands note a tool that they could not start.
    pub launcher_notes: PathBuf,
    /// Cancelled when the steps are over, so that monitors come to their verdicts.
    pub ending: CancellationToken,
    pub monitors: mpsc::UnboundedSender<RunningMonitor>,
    adds_kinds: bool,
    sources: Mutex<BTreeMap<Collection, Arc<Watch>>>,
}

/// A write that a step has made to an object.
#[derive(Clone)]
pub(crate) struct OwnWrite {
    /// The index among the case file's own steps.
    pub step: usize,
    pub resource: Arc<Resource>,
    /// It is empty for a cluster-wide kind.
    pub namespace: String,
    pub name: String,
    /// Whether it has set or removed what a user asks for. A status does not, nor does a deletion
    /// that waits for finalizers.
    pub sets_spec: bool,
    pub began: SystemTime,
    pub revision: Option<Revision>,
    /// Its verb and object, if those alone repeat it, and the case has created the object. Only a
    /// case's first writes keep them.
    pub sent: Option<(WriteVerb, Value)>,
}

struct Watch {
    at: Position,
    from_start: bool,
    /// `None` while the cluster lacks the kind.
    opened: watch::Sender<Option<Opened>>,
}

impl Watch {
    fn new(Watched { at, from_start }: &Watched) -> Arc<Self> {
        Arc::new(Self { at: at.clone(), from_start: *from_start, opened: watch::Sender::default() })
    }
}

#[derive(Clone)]
struct Opened {
    record: Arc<Record>,
    /// False if objects of the kind may have come and gone before the record began.
    whole: bool,
}

/// The state that a sequence of steps passes from each step to the next.
#[derive(Clone)]
pub(crate) struct Frame {
    pub scope: Scope,
    pub floor: Option<Floor>,
    /// The names of the `use` steps around it.
    pub names: Vec<String>,
    pub timeout: Duration,
    /// Set if the output of the steps is kept as evidence.
    pub transcript: Option<Transcript>,
}

/// The oldest revision that the next check may use: that of the case's last write, or the one at
/// which its last check passed. With no floor, a check starts from a consistent list.
#[derive(Clone)]
pub(crate) struct Floor {
    pub revision: Revision,
    pub resource: Arc<Resource>,
    pub common_clock: bool,
    /// The reply to the write that set the floor.
    pub written: Option<Arc<Object>>,
}

impl Floor {
    /// The floor as a revision of `record`, if the two can be compared.
    pub fn in_record(&self, record: &Record) -> Option<Revision> {
        let is_same_kind = self.resource == *record.resource() && !record.is_polled();
        (is_same_kind || (self.common_clock && record.has_common_clock())).then_some(self.revision)
    }
}

impl Context {
    pub(super) fn new(
        environment: &Arc<Environment>,
        row: &Arc<Row>,
        created_objects: &Arc<CreatedObjects>,
        requirements: &Requirements,
        log_start: LogCursor,
        leftovers: Leftovers,
        monitors: mpsc::UnboundedSender<RunningMonitor>,
    ) -> Self {
        let sources =
            requirements.watched.iter().map(|(source, it)| (source.clone(), Watch::new(it)));
        Self {
            environment: environment.clone(),
            row: row.clone(),
            namespace: created_objects.namespace.clone(),
            created_objects: created_objects.clone(),
            timeline: Timeline::start(),
            log_start,
            checked: AtomicBool::new(false),
            reached: AtomicUsize::new(0),
            counters: Mutex::default(),
            disruptions: Disruptions::default(),
            processes: Mutex::new(
                environment.system.iter().flat_map(|it| it.processes()).collect(),
            ),
            traffic: OnceLock::new(),
            secrets: OnceLock::new(),
            deleted: Mutex::default(),
            writes: Mutex::default(),
            leftovers: Arc::new(leftovers),
            rewrites: Rewrites::default(),
            remarks: Remarks::default(),
            cleanups: Cleanups::default(),
            launcher_notes: environment.tools.new_notes(),
            ending: CancellationToken::new(),
            monitors,
            adds_kinds: requirements.adds_kinds,
            sources: Mutex::new(sources.collect()),
        }
    }

    /// Adds the watches of steps that were not known at the start. It fails with the first one that
    /// would have had to run from the case's start.
    pub(super) fn watch_also<'a>(
        &self,
        requirements: &'a Requirements,
    ) -> Result<(), &'a Collection> {
        for (source, watched) in &requirements.watched {
            if watched.from_start && !self.covering(source).is_some_and(|watch| watch.from_start) {
                return Err(source);
            }
            let late = || Watch::new(&Watched { at: watched.at.clone(), from_start: false });
            locked(&self.sources).entry(source.clone()).or_insert_with(late);
        }
        Ok(())
    }

    pub fn system(&self) -> Result<&SystemHandle, Fault> {
        self.environment
            .system
            .as_deref()
            .ok_or_else(|| Fault::inconclusive("this needs a system; name one with --system"))
    }

    /// Starts the record of each kind that has none yet and that the cluster has by now.
    /// `whole` says that no object of such a kind can have come and gone.
    pub async fn open_records(&self, whole: bool) -> Result<(), Fault> {
        let sources = locked(&self.sources).clone();
        let unopened = sources.iter().filter(|(_, watch)| watch.opened.borrow().is_none());
        let opening = unopened.map(|(source, watch)| self.open_record(source, watch, whole));
        futures::future::try_join_all(opening.collect::<Vec<_>>()).await.map(drop)
    }

    async fn open_record(
        &self,
        source: &Collection,
        watch: &Watch,
        whole: bool,
    ) -> Result<(), Fault> {
        let resource = match self.environment.api.resource(&source.api_version, &source.kind).await
        {
            Err(ApiError::UnknownKind { .. }) if self.adds_kinds => return Ok(()),
            found => found.map_err(|error| control::of_api(&self.environment, error, &watch.at))?,
        };
        if !resource.allows("list") {
            let kind = &resource.kind;
            let cause =
                format!("the server keeps no {kind}, so test its reply with `where` on the write");
            return Err(watch.at.error(cause).into());
        }
        let record = self
            .environment
            .history
            .record(&resource, source.namespace.as_deref(), watch.from_start)
            .await?;
        watch.opened.send_modify(|opened| _ = opened.get_or_insert(Opened { record, whole }));
        Ok(())
    }

    /// Looks up a kind. If the case may be adding kinds, it waits for this one until `deadline`.
    pub async fn resource(
        &self,
        source: &Collection,
        at: &Position,
        deadline: Instant,
    ) -> Result<Arc<Resource>, Fault> {
        let mut backoff = Backoff::up_to(Duration::from_millis(100));
        loop {
            match self.environment.api.resource(&source.api_version, &source.kind).await {
                Err(ApiError::UnknownKind { .. })
                    if self.adds_kinds && Instant::now() < deadline =>
                {
                    backoff.pause().await
                }
                found => {
                    return found.map_err(|error| control::of_api(&self.environment, error, at));
                }
            }
        }
    }

    /// Looks up a kind for another tool's test. Such a tool fails at once on an unknown kind, but is
    /// slow enough to find one whose CRD was just created, so this waits for a moment at least.
    pub async fn new_resource(
        &self,
        source: &Collection,
        at: &Position,
        deadline: Instant,
    ) -> Result<Arc<Resource>, Fault> {
        self.resource(source, at, deadline.max(Instant::now() + scaled(NEW_KIND))).await
    }

    /// Returns the record of a collection, and starts it if there is none yet. Returns `None` while
    /// the cluster lacks the kind.
    pub async fn late_record(
        &self,
        source: &Collection,
        at: &Position,
    ) -> Result<Option<Arc<Record>>, Fault> {
        let late = || Watch::new(&Watched { at: at.clone(), from_start: false });
        let watch = locked(&self.sources).entry(source.clone()).or_insert_with(late).clone();
        if watch.opened.borrow().is_none() {
            self.open_record(source, &watch, false).await?;
        }
        Ok(watch.opened.borrow().as_ref().map(|opened| opened.record.clone()))
    }

    fn covering(&self, source: &Collection) -> Option<Arc<Watch>> {
        // A namespace that was not known before the run is covered by a record of all namespaces.
        let all = Collection { namespace: None, ..source.clone() };
        let sources = locked(&self.sources);
        let both = sources.get(source).into_iter().chain(sources.get(&all));
        both.max_by_key(|watch| watch.from_start).cloned()
    }

    fn watch_of(&self, pattern: &Pattern) -> Result<Arc<Watch>, Fault> {
        let watch = self.covering(&pattern.selector.source);
        watch.ok_or_else(|| pattern.at.error("what this pattern selects was not known before the first step, so it has no watch").into())
    }

    /// The record of a pattern's kind.
    pub async fn record(&self, pattern: &Pattern, deadline: Instant) -> Result<Arc<Record>, Fault> {
        let watch = self.watch_of(pattern)?;
        if watch.opened.borrow().is_none() {
            self.resource(&pattern.selector.source, &pattern.at, deadline).await?;
            self.open_records(false).await?;
        }
        let opened = watch.opened.borrow().clone();
        opened
            .map(|opened| opened.record)
            .ok_or_else(|| Fault::inconclusive("the kind went away before its watch could start"))
    }

    /// The record of a pattern's kind from the case's start on, once the cluster has the kind.
    pub async fn whole_record(&self, pattern: &Pattern) -> Result<Arc<Record>, Fault> {
        let mut opened = self.watch_of(pattern)?.opened.subscribe();
        tokio::select! {
            biased;
            _ = opened.wait_for(Option::is_some) => {}
            () = self.ending.cancelled() => {}
        }
        let kind = &pattern.selector.source.kind;
        match opened.borrow().clone() {
            Some(Opened { record, whole: true }) => Ok(record),
            Some(_) => Err(Fault::inconclusive(format_args!(
                "the kind {kind} appeared unseen, so its history is not whole; add its CRD in a step of its own"
            ))),
            None if self.environment.options.without_system => {
                Err(Fault::failed(format_args!("the cluster has no kind `{kind}`")))
            }
            None => Err(pattern
                .at
                .error(format_args!(
                    "the cluster has no kind `{kind}` in `{}`",
                    pattern.selector.source.api_version
                ))
                .into()),
        }
    }

    /// Whether an object that a record shows may be this case's, and not that of a row beside it.
    pub fn concerns(&self, object: &Object) -> bool {
        let is_meant = |target: &Reached| match target {
            Reached::Named(name) => name == object.name(),
            Reached::NamedLater | Reached::Selected => true,
        };
        self.row.settings.alone
            || belongs_to(object, &self.namespace)
            || self
                .row
                .settings
                .reaches
                .iter()
                .any(|reach| reach.source.kind == object.kind() && is_meant(&reach.target))
    }

    pub fn records(&self) -> impl Iterator<Item = Arc<Record>> {
        let watches: Vec<_> = locked(&self.sources).values().cloned().collect();
        watches.into_iter().filter_map(|watch| Some(watch.opened.borrow().as_ref()?.record.clone()))
    }
}

/// Whether an object is in a row's namespace, or is named, labelled or annotated after it. A row
/// marks its objects in that way where they cannot be in its namespace.
fn belongs_to(object: &Object, namespace: &str) -> bool {
    let Ok(metadata) = ObjectMeta::deserialize(&object.0["metadata"]) else { return false };
    let is_apart = |side: Option<char>| !side.is_some_and(|it| it.is_ascii_alphanumeric());
    let names_it = |text: &String| {
        text.match_indices(namespace).any(|(at, _)| {
            is_apart(text[..at].chars().next_back())
                && is_apart(text[at + namespace.len()..].chars().next())
        })
    };
    let pairs = metadata.labels.iter().chain(&metadata.annotations).flatten();
    let owners = metadata.owner_references.iter().flatten().map(|owner| &owner.name);
    let mut texts = (metadata.namespace.iter().chain(&metadata.name).chain(owners))
        .chain(pairs.map(|(_, value)| value));
    texts.any(names_it)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_object_belongs_to_a_namespace_that_it_is_in_or_is_named_after() {
        for (metadata, belongs) in [
            (json!({"namespace": "dev"}), true),
            (json!({"name": "dev-0"}), true),
            (json!({"labels": {"tenant": "dev"}}), true),
            (json!({"annotations": {"claim": "dev/data"}}), true),
            (json!({"namespace": "devices"}), false),
            (json!({"labels": {"seaworthy.dev/run": "a"}}), false),
            (json!({"managedFields": [{"manager": "dev"}]}), false),
        ] {
            assert_eq!(
                belongs_to(&Object(json!({"metadata": metadata})), "dev"),
                belongs,
                "{metadata}"
            );
        }
    }
}
