//! Finds what earlier rows have left where a row looks, so that it cannot pass on that.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::{Arc, Mutex};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use serde::Deserialize;

use super::cleanup::METADATA_LIST;
use super::environment::Environment;
use super::judge::Leftovers;
use super::namespace::CASE_ANNOTATION;
use crate::api::marks::RUN_LABEL;
use crate::api::{ApiError, Collection, Object, Request};
use crate::format::requirements::{Reach, Reached};
use crate::format::row::Row;
use crate::support::sync::locked;

/// How far a chain of owners is followed.
const MOST_OWNERS: usize = 8;

/// What was in the shared places before any row could have left it there.
#[derive(Default)]
pub(crate) struct Baseline {
    /// The UIDs that each place had before the first row of the current suite.
    places: Mutex<HashMap<Place, Arc<HashSet<String>>>>,
    /// The UIDs that appeared while earlier suites ran. They are in no baseline.
    left: Mutex<HashSet<String>>,
}

/// An `apiVersion`, a kind and a namespace in which other rows may have written too.
type Place = (String, String, Option<String>);

impl Baseline {
    /// Lists the shared places that these rows look at. A place that cannot be listed gets no
    /// baseline, and the row reports why.
    pub async fn take(&self, environment: &Environment, cases: &[Arc<Row>]) {
        let taken = Contents::seen_by(environment, cases.iter().map(Arc::as_ref).collect()).await.0;
        let left = locked(&self.left);
        *locked(&self.places) =
            taken.into_iter().map(|(place, uids)| (place, Arc::new(&uids - &left))).collect();
    }

    /// Notes what a suite has left, given what there was `before` it.
    pub(super) async fn note_left(&self, environment: &Environment, before: Contents) {
        for (place, uids) in Contents::of(environment, before.0.keys().cloned().collect()).await.0 {
            locked(&self.left).extend(&uids - &before.0[&place]);
        }
    }
}

/// The UIDs in each of some places at one time.
pub(super) struct Contents(HashMap<Place, HashSet<String>>);

impl Contents {
    /// Lists the shared places that these rows look at.
    pub async fn seen_by(environment: &Environment, cases: Vec<&Row>) -> Self {
        Self::of(environment, shared_places(environment, cases).await).await
    }

    async fn of(environment: &Environment, places: BTreeSet<Place>) -> Self {
        let mut contents = HashMap::new();
        for place in places {
            if let Ok(objects) = list(environment, &place).await {
                contents.insert(place, objects.iter().map(|it| it.uid().to_owned()).collect());
            }
        }
        Self(contents)
    }
}

/// Returns the places that these rows look at, apart from their own fresh namespaces.
async fn shared_places(environment: &Environment, cases: Vec<&Row>) -> BTreeSet<Place> {
    let mut places = BTreeSet::new();
    let cases = cases.into_iter().filter(|case| !case.settings.sees_leftovers);
    let reads = cases.flat_map(|case| &case.settings.reaches).filter(|it| !it.writes);
    let reads: BTreeSet<_> = reads.map(|it| (&it.source, it.in_own_namespace)).collect();
    for (source, in_own_namespace) in reads {
        let Collection { api_version, kind, namespace } = source.clone();
        let Ok(resource) = environment.api.resource(&api_version, &kind).await else { continue };
        let namespace =
            match (resource.namespaced, in_own_namespace, &environment.options.namespace) {
                (false, ..) => None,
                (true, true, None) => continue,
                (true, true, lent) => lent.clone(),
                (true, false, _) => namespace,
            };
        places.insert((api_version, kind, namespace));
    }
    places
}

async fn list(
    environment: &Environment,
    (api_version, kind, namespace): &Place,
) -> Result<Vec<Object>, ApiError> {
    let resource = environment.api.resource(api_version, kind).await?;
    let request = Request::get(resource.path(namespace.as_deref(), None)).accept(METADATA_LIST);
    Ok(environment.api.list(&resource, request).await?.objects)
}

/// Finds what earlier rows have left, at the moment when a row in `namespace` starts.
pub(super) async fn find(
    environment: &Environment,
    case: &Row,
    namespace: &str,
) -> Result<Leftovers, ApiError> {
    let mut leftovers = Leftovers::default();
    let crosses_namespaces = |it: &Reach| {
        it.source.namespace.is_none()
            || (it.source.kind == "Namespace" && it.target == Reached::Selected)
    };
    let may_cross = case.settings.reaches.iter().any(crosses_namespaces)
        || (case.is_rust() && case.settings.alone);
    // On another's cluster, cleanup has waited until each namespace was gone.
    if may_cross && environment.is_own_cluster() && !case.settings.sees_leftovers {
        let setup = format!("{}/setup", case.suite.name);
        let is_anothers = |it: &&Object| {
            let id = it.0["metadata"]["annotations"][CASE_ANNOTATION].as_str();
            let is_our_setup = id == Some(&setup) && it.label(RUN_LABEL) == Some(&environment.run);
            id.is_some() && !is_our_setup && it.name() != namespace
        };
        let namespaces = list(environment, &("v1".into(), "Namespace".into(), None)).await?;
        leftovers.namespaces =
            namespaces.iter().filter(is_anothers).map(|it| it.name().to_owned()).collect();
    }
    for place in shared_places(environment, vec![case]).await {
        let Some(baseline) = locked(&environment.baseline.places).get(&place).cloned() else {
            continue;
        };
        for object in list(environment, &place).await? {
            let is_hidden = object.namespace().is_some_and(|it| leftovers.namespaces.contains(it));
            if is_hidden || baseline.contains(object.uid()) {
                continue;
            }
            let uid = object.uid().to_owned();
            match is_garbage(environment, object.clone()).await {
                Ok(true) => drop(leftovers.garbage.insert(uid)),
                _ => drop(leftovers.unexplained.insert(uid, object.resource_version().to_owned())),
            }
        }
    }
    Ok(leftovers)
}

/// Whether an object is being deleted, or will be since its only owner is.
async fn is_garbage(environment: &Environment, mut object: Object) -> Result<bool, ApiError> {
    for _ in 0..MOST_OWNERS {
        let metadata = &object.0["metadata"];
        if metadata["deletionTimestamp"].is_string() {
            return Ok(true);
        }
        let Ok([owner]) = <[OwnerReference; 1]>::deserialize(&metadata["ownerReferences"]) else {
            break;
        };
        let resource = environment.api.resource(&owner.api_version, &owner.kind).await?;
        match environment.api.get(&resource, object.namespace(), &owner.name).await? {
            Some(found) if found.uid() == owner.uid => object = found,
            _ => return Ok(true),
        }
    }
    Ok(false)
}
