//! Reads the end state of a run from the cluster.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep, sleep_until};

use super::end_state::{EndState, KindInNamespace, ObjectKey};
use super::fields;
use super::moments::OWN;
use crate::api::{Object, Request, Resource};
use crate::engine::Runner;
use crate::history::Record;
use crate::proxy::{Call, Exchange, Session};
use crate::support::backoff::Backoff;
use crate::support::error::{Doing, Error};

/// The pause between two looks that must agree. It is needed because the cluster's own controllers
/// do not show in the traffic.
const SECOND_LOOK: Duration = Duration::from_millis(500);
const MOST_LOOKS: usize = 10;
const LISTING_KINDS: &str = "list the cluster's kinds";

/// The objects that the system writes in undisturbed runs. The end state has these, and all objects
/// of their kinds in the row's namespace.
#[derive(Clone, Default)]
pub(super) struct Footprint {
    written: BTreeSet<ObjectKey>,
    created: BTreeSet<KindInNamespace>,
    /// The places where it writes a status.
    reported: BTreeSet<KindInNamespace>,
}

impl Footprint {
    /// Starts one with objects that the system need not write.
    pub fn of(objects: impl Iterator<Item = ObjectKey>) -> Self {
        Self { written: objects.collect(), ..Self::default() }
    }

    fn places(&self) -> BTreeSet<KindInNamespace> {
        // A claim holds data, so it matters even if the system should leave it alone.
        let (api_version, kind) = ("v1".to_owned(), "PersistentVolumeClaim".to_owned());
        let claims = KindInNamespace { api_version, kind, namespace: OWN.to_owned() };
        self.written.iter().map(|it| it.place.clone()).chain([claims]).collect()
    }

    fn covers(&self, key: &ObjectKey) -> bool {
        // Kubernetes keeps a workload's past in these, so they rightly depend on the way there.
        let is_revision = key.place.api_version == "apps/v1"
            && matches!(&*key.place.kind, "ControllerRevision" | "ReplicaSet");
        key.name != KindInNamespace::STANDARD
            && (self.written.contains(key) || key.place.namespace == OWN && !is_revision)
    }
}

/// Follows one run.
pub(super) struct Observer<'a> {
    runner: &'a Runner,
    session: &'a Session,
    /// The row's namespace.
    own: &'a str,
    /// How long the system must have written nothing to count as settled.
    rest: Duration,
    pub footprint: Footprint,
    /// It is `None` while no kind is known.
    records: Option<Vec<(KindInNamespace, Arc<Record>)>>,
}

impl<'a> Observer<'a> {
    /// Starts to record the kinds of a footprint, if one is known yet.
    pub async fn start(
        runner: &'a Runner,
        session: &'a Session,
        own: &'a str,
        rest: Duration,
        footprint: Option<Footprint>,
    ) -> Result<Self, Error> {
        let (records, footprint) =
            (footprint.as_ref().map(|_| Vec::new()), footprint.unwrap_or_default());
        let mut this = Self { runner, session, own, rest, footprint, records };
        for place in this.footprint.places() {
            let (resource, namespace) = (this.resource(&place).await?, this.namespace(&place));
            if let Some((records, resource)) = this.records.as_mut().zip(resource) {
                let record = runner.environment.history.record(&resource, Some(&namespace), true);
                records.push((place, record.await.doing("record what the system writes")?));
            }
        }
        Ok(this)
    }

    /// Adds the writes of an undisturbed run to the footprint. Returns the last two of its states,
    /// which are the same unless something keeps changing. It first looks at the time `from`.
    pub async fn learn(
        &mut self,
        traffic: &[Exchange],
        from: Instant,
    ) -> Result<Vec<EndState>, Error> {
        let writes =
            traffic.iter().filter(|it| it.is_write() && it.code.is_some_and(|it| it < 300));
        for Exchange { message, stored, .. } in writes {
            let Some(resource) = resource_of(self.runner, &message.call).await? else { continue };
            let Call { namespace, name, subresource, .. } = &message.call;
            let (api_version, kind) = (resource.api_version.clone(), resource.kind.clone());
            let place = KindInNamespace { api_version, kind, namespace: self.general(namespace) };
            self.footprint
                .created
                .extend((*stored && subresource.is_empty()).then(|| place.clone()));
            self.footprint.reported.extend((subresource == "status").then(|| place.clone()));
            self.footprint.written.insert(ObjectKey { place, name: self.general(name) });
        }
        sleep_until(from).await;
        let mut states = vec![self.look().await?];
        while states.len() < MOST_LOOKS && !matches!(&states[..], [.., one, other] if one == other)
        {
            sleep(SECOND_LOOK).await;
            states.push(self.look().await?);
        }
        Ok(states.split_off(states.len() - 2))
    }

    /// Returns the first state that `is_final`, or else the one after `patience`.
    pub async fn wait(
        &self,
        is_final: &dyn Fn(&EndState) -> bool,
        patience: Duration,
    ) -> Result<EndState, Error> {
        let (deadline, mut backoff) = (Instant::now() + patience, Backoff::up_to(SECOND_LOOK));
        loop {
            let is_last = Instant::now() >= deadline;
            let state = self.look().await?;
            if is_last || is_final(&state) {
                return Ok(state);
            }
            backoff.pause().await;
        }
    }

    async fn look(&self) -> Result<EndState, Error> {
        let mut state = EndState { made: self.made(), ..EndState::default() };
        for place in self.footprint.places() {
            let Some(resource) = self.resource(&place).await? else { continue };
            let list = Request::get(resource.path(Some(&self.namespace(&place)), None));
            let listing = self.runner.environment.api.list(&resource, list).await;
            let objects = listing.doing("read the end state")?.objects;
            if self.footprint.created.contains(&place) {
                let counted = objects.iter().filter(|it| it.name() != KindInNamespace::STANDARD);
                state.counts.insert(place.clone(), counted.count());
            }
            for object in &objects {
                let key = self.key(&place, object);
                if self.footprint.covers(&key) {
                    let mut fields = fields::of(object, self.own);
                    // Another controller's status may lag or keep a history, through no fault of
                    // the system's.
                    if resource.has_status && !self.footprint.reported.contains(&place) {
                        fields.retain(|path, _| !path.is_status() || path.is_phase());
                    }
                    let only = ObjectKey { name: String::new(), ..key.clone() };
                    state.objects.extend((objects.len() == 1).then(|| (only, fields.clone())));
                    state.objects.insert(key, fields);
                }
            }
        }
        self.session.sync().await?;
        state.last_write = self.session.read(|record| {
            let last = record.writes().next_back()?;
            (last.began.elapsed().unwrap_or_default() < self.rest)
                .then(|| last.message.call.topic())
        });
        Ok(state)
    }

    fn made(&self) -> Option<BTreeMap<ObjectKey, usize>> {
        let mut uids = BTreeMap::<_, BTreeSet<String>>::new();
        for (place, record) in self.records.as_ref()? {
            for object in record.objects() {
                uids.entry(self.key(place, &object)).or_default().insert(object.uid().to_owned());
            }
        }
        uids.retain(|key, _| self.footprint.covers(key));
        Some(uids.into_iter().map(|(key, uids)| (key, uids.len())).collect())
    }

    fn key(&self, place: &KindInNamespace, object: &Object) -> ObjectKey {
        ObjectKey { place: place.clone(), name: self.general(object.name()) }
    }

    fn general(&self, text: &str) -> String {
        text.replace(self.own, OWN)
    }

    fn namespace(&self, place: &KindInNamespace) -> String {
        place.namespace.replace(OWN, self.own)
    }

    async fn resource(&self, place: &KindInNamespace) -> Result<Option<Arc<Resource>>, Error> {
        let all = self.runner.environment.resources().await.doing(LISTING_KINDS)?;
        let kind = (&place.api_version, &place.kind);
        Ok(all.into_iter().find(|it| (&it.api_version, &it.kind) == kind))
    }
}

pub(super) async fn resource_of(
    runner: &Runner,
    call: &Call,
) -> Result<Option<Arc<Resource>>, Error> {
    runner.environment.resource_of(call).await.doing(LISTING_KINDS)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_revision_is_compared_only_if_the_system_writes_it() {
        let key = |kind: &str, name: &str| {
            let (api_version, namespace) = ("apps/v1".to_owned(), OWN.to_owned());
            let place = KindInNamespace { api_version, kind: kind.to_owned(), namespace };
            ObjectKey { place, name: name.to_owned() }
        };
        let footprint = Footprint::of([key("ControllerRevision", "written")].into_iter());
        assert!(footprint.covers(&key("ControllerRevision", "written")));
        assert!(!footprint.covers(&key("ControllerRevision", "other")));
        assert!(footprint.covers(&key("StatefulSet", "other")));
    }
}
