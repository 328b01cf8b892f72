//! What a row needs to itself, so that no other can change its verdict.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use tokio::sync::{OwnedRwLockReadGuard, OwnedRwLockWriteGuard, RwLock};

use super::environment::Environment;
use crate::format::requirements::{Reach, Target};
use crate::format::row::Row;

/// The locks on the objects that lie outside any row's namespace.
#[derive(Default)]
pub(super) struct Names(HashMap<Name, Arc<RwLock<()>>>);

/// Group, kind, namespace and name. With the last two empty, it stands for the whole kind.
type Name = [String; 4];

#[derive(Clone, Default)]
pub(super) struct Locks {
    pub alone: bool,
    /// In the order of their names, so that two rows cannot wait for each other; `true` to write.
    locks: Vec<(Arc<RwLock<()>>, bool)>,
}

#[derive(Default)]
pub(super) struct Held(Vec<OwnedRwLockReadGuard<()>>, Vec<OwnedRwLockWriteGuard<()>>);

impl Names {
    pub async fn locks(&mut self, environment: &Environment, case: &Row) -> Locks {
        let mut locks = self.claims_of(environment, &case.settings.reaches).await;
        let needless = environment.options.without_system && case.settings.alone_for_system;
        locks.alone |= (case.settings.alone && !needless)
            || case.settings.writes_anywhere
            || environment.options.namespace.is_some();
        locks
    }

    pub async fn claims_of(&mut self, environment: &Environment, reaches: &[Reach]) -> Locks {
        let mut alone = false;
        let mut wanted: BTreeMap<Name, bool> = BTreeMap::new();
        for reach in reaches {
            // The row itself reports an unknown kind, or is about to add it.
            let resource =
                environment.api.resource(&reach.source.api_version, &reach.source.kind).await.ok();
            let namespaced =
                resource.as_ref().map_or(reach.in_own_namespace, |resource| resource.namespaced);
            let namespace = reach.source.namespace.clone().filter(|_| namespaced);
            let mut want = |namespace: &str, name: &str, writes| {
                let name = [reach.source.group(), &reach.source.kind, namespace, name];
                *wanted.entry(name.map(str::to_owned)).or_default() |= writes;
            };
            match &reach.target {
                _ if namespaced && reach.in_own_namespace => {}
                Target::Named(name) if !namespaced || namespace.is_some() => {
                    want("", "", false);
                    want(&namespace.unwrap_or_default(), name, reach.writes);
                }
                // It takes turns with every row that names an object of this kind.
                Target::NamedLater => want("", "", true),
                // It selects whatever other rows make.
                Target::Named(_) | Target::Selected => alone = true,
            }
        }
        Locks {
            alone,
            locks: wanted
                .into_iter()
                .map(|(name, writes)| (self.0.entry(name).or_default().clone(), writes))
                .collect(),
        }
    }
}

impl Locks {
    pub fn is_any(&self) -> bool {
        self.alone || !self.locks.is_empty()
    }

    /// Another process does not see our locks, so there a writer must run alone.
    pub fn excludes_other_processes(&self) -> bool {
        self.alone || self.locks.iter().any(|(_, writes)| *writes)
    }

    pub async fn take(&self) -> Held {
        let mut held = Held::default();
        for (lock, writes) in &self.locks {
            match writes {
                true => held.1.push(lock.clone().write_owned().await),
                false => held.0.push(lock.clone().read_owned().await),
            }
        }
        held
    }
}
