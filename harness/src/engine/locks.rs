//! Locks what a row uses outside its namespace, so that no other row can change its verdict.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use tokio::sync::{OwnedRwLockReadGuard, OwnedRwLockWriteGuard, RwLock};

use super::environment::Environment;
use crate::format::requirements::{Reach, Reached};
use crate::format::row::Row;

/// The locks on the objects that lie outside any row's namespace.
#[derive(Default)]
pub(super) struct Names(HashMap<Name, Arc<RwLock<()>>>);

/// A group, a kind, a namespace and a name. With the last two empty, it stands for the whole kind.
type Name = [String; 4];

/// When a row runs, in the order of these variants.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Turn {
    AloneFirst,
    #[default]
    Shared,
    AloneLast,
}

#[derive(Clone, Default)]
pub(super) struct Locks {
    pub turn: Turn,
    /// Each lock, and whether the row writes. They are in the order of their names, so that two rows
    /// cannot wait for each other.
    locks: Vec<(Arc<RwLock<()>>, bool)>,
}

#[derive(Default)]
pub(super) struct Held(Vec<OwnedRwLockReadGuard<()>>, Vec<OwnedRwLockWriteGuard<()>>);

impl Names {
    pub async fn locks(&mut self, environment: &Environment, case: &Row) -> Locks {
        let locks = self.of_reaches(environment, &case.settings.reaches).await;
        let needless = environment.options.without_system && case.settings.alone_for_system;
        let alone = (case.settings.alone && !needless)
            || case.settings.writes_anywhere
            || environment.options.namespace.is_some();
        match (case.settings.goes_first, alone) {
            (true, _) => Locks { turn: Turn::AloneFirst, ..locks },
            (false, true) => Locks { turn: Turn::AloneLast, ..locks },
            (false, false) => locks,
        }
    }

    /// The locks for what some steps reach.
    pub async fn of_reaches(&mut self, environment: &Environment, reaches: &[Reach]) -> Locks {
        let mut scoped = Vec::new();
        for reach in reaches {
            // The row itself reports an unknown kind, or is about to add it.
            let resource =
                environment.api.resource(&reach.source.api_version, &reach.source.kind).await;
            scoped.push((reach, resource.map_or(reach.in_own_namespace, |it| it.namespaced)));
        }
        self.of_scoped(scoped)
    }

    /// Each reach comes with whether its kind is namespaced.
    fn of_scoped(&mut self, reaches: Vec<(&Reach, bool)>) -> Locks {
        let mut turn = Turn::Shared;
        let mut wanted: BTreeMap<Name, bool> = BTreeMap::new();
        for (reach, namespaced) in reaches {
            let namespace = reach.source.namespace.clone().filter(|_| namespaced);
            let mut want = |namespace: &str, name: &str, writes| {
                let name = [reach.source.group(), &reach.source.kind, namespace, name];
                *wanted.entry(name.map(str::to_owned)).or_default() |= writes;
            };
            match &reach.target {
                _ if namespaced && reach.in_own_namespace => {}
                Reached::Named(name) if !namespaced || namespace.is_some() => {
                    want("", "", false);
                    want(&namespace.unwrap_or_default(), name, reach.writes);
                }
                // The name may turn out to be any, so the row locks the whole kind.
                Reached::NamedLater => want("", "", true),
                // Such a selector could match objects that other rows create.
                Reached::Named(_) | Reached::Selected => turn = Turn::AloneLast,
            }
        }
        Locks {
            turn,
            locks: wanted
                .into_iter()
                .map(|(name, writes)| (self.0.entry(name).or_default().clone(), writes))
                .collect(),
        }
    }
}

impl Locks {
    pub fn is_any(&self) -> bool {
        self.turn != Turn::Shared || !self.locks.is_empty()
    }

    /// Another process does not see our locks, so there a writer must run alone.
    pub fn excludes_other_processes(&self) -> bool {
        self.turn != Turn::Shared || self.locks.iter().any(|(_, writes)| *writes)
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

#[cfg(test)]
pub(super) mod tests {
    use futures::FutureExt;

    use super::*;
    use crate::plan::example::{CHECK, Example};

    /// The locks of rows of one suite that have one of these steps each.
    pub fn locks_of(steps: &[&str]) -> Vec<Locks> {
        let mut names = Names::default();
        let locks = steps.iter().map(|step| {
            let example = Example::of(&[("c.case.yaml", &format!("steps: [{{{step}}}, {CHECK}]"))]);
            let reaches = example.row().settings.reaches.iter();
            names.of_scoped(reaches.map(|it| (it, it.source.kind != "Node")).collect())
        });
        locks.collect()
    }

    fn step(verb: &str, kind: &str, metadata: &str) -> String {
        format!("{verb}: {{apiVersion: v1, kind: {kind}, metadata: {{{metadata}}}}}")
    }

    #[test]
    fn two_rows_exclude_each_other_only_where_one_writes_what_the_other_uses() {
        let shared = "name: a, namespace: shared";
        for (first, second, excluded) in [
            (("create", "Node", "name: a"), ("expect", "Node", "name: a"), true),
            (("create", "Node", "name: a"), ("create", "Node", "name: b"), false),
            (("expect", "Node", "name: a"), ("expect", "Node", "name: a"), false),
            (("create", "Secret", shared), ("delete", "Secret", shared), true),
            (("create", "Secret", shared), ("create", "ConfigMap", shared), false),
            (("create", "Secret", shared), ("create", "Secret", "name: a, namespace: b"), false),
            (("create", "Secret", "name: a"), ("create", "Secret", "name: a"), false),
        ] {
            let steps = [first, second].map(|(verb, kind, metadata)| step(verb, kind, metadata));
            let locks = locks_of(&[&steps[0], &steps[1]]);
            let _held = locks[0].take().now_or_never().unwrap();
            assert_eq!(locks[1].take().now_or_never().is_none(), excluded, "{steps:?}");
            assert!(locks.iter().all(|it| it.turn == Turn::Shared), "{steps:?}");
        }
    }

    #[test]
    fn a_name_that_only_the_run_can_tell_excludes_every_name_of_its_kind() {
        let open = step("create", "Node", "name: '${{ made.stdout }}'");
        let open = format!("run: date, as: made}}, {{{open}");
        let locks = locks_of(&[&open, &step("expect", "Node", "name: a")]);
        let _held = locks[0].take().now_or_never().unwrap();
        assert!(locks[1].take().now_or_never().is_none());
    }

    #[test]
    fn a_row_that_could_select_another_rows_objects_runs_alone() {
        for (kind, metadata, alone) in [
            ("Node", "labels: {a: b}", true),
            ("Secret", "name: a, namespace: '*'", true),
            ("Secret", "namespace: shared", true),
            ("Secret", "labels: {a: b}", false),
            ("Node", "labels: {a: '${{ namespace }}'}", false),
        ] {
            let locks = locks_of(&[&step("expect", kind, metadata)]);
            assert_eq!(locks[0].turn == Turn::AloneLast, alone, "{kind} {metadata}");
        }
    }

    #[test]
    fn other_processes_are_kept_out_by_a_write_but_not_by_a_read() {
        let steps = ["create", "expect"].map(|verb| step(verb, "Node", "name: a"));
        let locks = locks_of(&[&steps[0], &steps[1]]);
        assert!(locks[0].excludes_other_processes() && !locks[1].excludes_other_processes());
    }
}
