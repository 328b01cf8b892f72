//! What a run has left in the cluster, and how that differs from undisturbed runs. It does no I/O.

use std::collections::{BTreeMap, BTreeSet};

use super::added_check::AddedCheck;
use super::fields::{FieldPath, Fields};
use super::moments::OWN;

/// A kind and a namespace, which is empty for a cluster-wide kind and [`OWN`] for the row's.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct KindInNamespace {
    pub api_version: String,
    pub kind: String,
    pub namespace: String,
}

impl KindInNamespace {
    /// Kubernetes puts this into each namespace, in its own time.
    pub const STANDARD: &str = "kube-root-ca.crt";
}

/// An object as another run would know it. With an empty name, it is the only one in its place.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct ObjectKey {
    pub place: KindInNamespace,
    pub name: String,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub(super) struct EndState {
    /// How many objects there are in each place where the system creates some.
    pub counts: BTreeMap<KindInNamespace, usize>,
    pub objects: BTreeMap<ObjectKey, Fields>,
    /// How many objects have had each name. It is `None` in the first run, which only learns the
    /// kinds that are to be recorded.
    pub made: Option<BTreeMap<ObjectKey, usize>>,
    /// A write that the system has only just sent, if it is still at work.
    pub last_write: Option<String>,
}

/// Returns the value that all have, if there are any and they agree.
fn agreed<T: PartialEq>(mut values: impl Iterator<Item = T>) -> Option<T> {
    values.next().filter(|first| values.all(|other| other == *first))
}

/// Returns the checks for the counts on which all these states agree.
pub(super) fn counts(usual: &[EndState]) -> Vec<AddedCheck> {
    let places = usual.iter().take(1).flat_map(|it| it.counts.keys());
    let count = |place| agreed(usual.iter().map(|it| it.counts.get(place))).flatten().copied();
    places.filter_map(|place| Some(AddedCheck::Count(place.clone(), count(place)?))).collect()
}

/// Returns the checks for the counts that `found` does not share with all `usual` states. Where the
/// system has never created anything, that count is zero if the place is the row's own.
pub(super) fn other_counts(usual: &[EndState], found: &EndState) -> Vec<AddedCheck> {
    let check = |(place, count): (&KindInNamespace, &usize)| {
        let is_empty = |state: &EndState| {
            place.namespace == OWN && !state.objects.keys().any(|key| key.place == *place)
        };
        let counts = usual.iter().map(|it| it.counts.get(place).or(is_empty(it).then_some(&0)));
        let usual = agreed(counts).flatten().filter(|usual| *usual != count)?;
        Some(AddedCheck::Count(place.clone(), *usual))
    };
    found.counts.iter().filter_map(check).collect()
}

/// Returns the checks that all `usual` states pass and `found` does not, the most telling first.
pub(super) fn differences(usual: &[EndState], found: &EndState) -> Vec<AddedCheck> {
    let mut checks = Vec::new();
    // Fewer are no fault, since a system may skip a state that has passed.
    for (key, times) in found.made.iter().flatten() {
        let made = agreed(usual.iter().filter_map(|it| it.made.as_ref()).map(|it| it.get(key)));
        let fewer = made.flatten().filter(|usual| *usual < times);
        checks.extend(fewer.map(|usual| AddedCheck::Made(key.clone(), *usual)));
    }
    let settles = usual.iter().all(|it| it.last_write.is_none());
    checks.extend((settles && found.last_write.is_some()).then_some(AddedCheck::Settles));

    let keys = usual.iter().take(1).flat_map(|it| it.objects.keys());
    let keys =
        Vec::from_iter(keys.filter(|key| usual.iter().all(|it| it.objects.contains_key(key))));
    let mut fields = Vec::new();
    for &key in &keys {
        let has_name = |it: &&ObjectKey| it.place == key.place && !it.name.is_empty();
        match found.objects.get(key) {
            _ if key.name.is_empty() && keys.iter().any(has_name) => {}
            Some(object) => {
                let usual = Vec::from_iter(usual.iter().map(|it| &it.objects[key]));
                fields.extend(changed(&usual, object).into_iter().map(|it| (it, key, usual[0])));
            }
            None if key.name.is_empty() => {}
            None => checks.push(AddedCheck::Exists(key.clone())),
        }
    }
    // A status mostly reports on what is wrong elsewhere.
    fields.sort_by_key(|(path, ..)| path.is_status());
    checks.extend(fields.into_iter().map(|(path, key, usual)| {
        AddedCheck::Field(key.clone(), path.clone(), usual.get(path).cloned())
    }));
    checks
}

fn changed<'a>(usual: &[&'a Fields], found: &'a Fields) -> Vec<&'a FieldPath> {
    let known = BTreeSet::from_iter(usual.iter().flat_map(|it| it.keys()));
    // Where the keys of a map differ between runs, a further one is no surprise.
    let is_in_all = |path: &&&FieldPath| usual.iter().all(|it| it.contains_key(path));
    let varying = Vec::from_iter(known.iter().filter(|it| !is_in_all(it)).map(|path| {
        let is_common = |prefix: &[_]| {
            usual.iter().all(|it| it.keys().any(|other| other.0.starts_with(prefix)))
        };
        let prefixes = (0..=path.parent().len()).rev().map(|length| &path.0[..length]);
        prefixes.into_iter().find(|it| is_common(it)).unwrap_or_default()
    }));
    let differs = |path: &&FieldPath| match agreed(usual.iter().map(|it| it.get(path))) {
        Some(None) => !varying.iter().any(|parent| path.0.starts_with(parent)),
        Some(content) => !content.zip(found.get(path)).is_some_and(|(one, other)| one.means(other)),
        None => false,
    };
    let all = BTreeSet::from_iter(known.iter().copied().chain(found.keys()));
    all.into_iter().filter(differs).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::super::fields;
    use super::*;
    use crate::api::Object;

    fn key(name: &str) -> ObjectKey {
        let (api_version, kind) = ("v1".to_owned(), "Thing".to_owned());
        let place = KindInNamespace { api_version, kind, namespace: String::new() };
        ObjectKey { place, name: name.to_owned() }
    }

    fn state(name: &str, object: Value) -> EndState {
        let fields = fields::of(&Object(object), "sw-a");
        let objects = [(key(name), fields.clone()), (key(""), fields)].into();
        EndState { objects, ..EndState::default() }
    }

    fn names(usual: &[EndState], found: &EndState) -> Vec<String> {
        differences(usual, found).iter().map(AddedCheck::name).collect()
    }

    #[test]
    fn only_fields_on_which_the_undisturbed_runs_agree_are_compared() {
        let run = |random: &str| json!({"status": {"ready": 1, "members": {random: {"up": true}}}, "spec": {"size": 1, "token": random}});
        let usual = [state("a", run("x")), state("a", run("y"))];
        assert!(names(&usual, &state("a", run("z"))).is_empty());
        let mut found = run("z");
        json_patch::merge(
            &mut found,
            &json!({"status": {"ready": null}, "spec": {"size": 2, "more": 1}}),
        );
        let expected = ["spec.more", "spec.size", "status.ready"];
        let expected = expected.map(|path| format!("end state has the usual {path} in Thing a"));
        assert_eq!(names(&usual, &state("a", found)), expected);
        assert_eq!(names(&usual, &state("b", run("z"))), ["end state has Thing a"]);
    }

    #[test]
    fn a_quantity_is_compared_by_its_value() {
        let cpu = |value: Value| state("a", json!({"cpu": value}));
        assert!(names(&[cpu(json!("2"))], &cpu(json!(2))).is_empty());
        assert!(names(&[cpu(json!("1500m"))], &cpu(json!(1.5))).is_empty());
        assert_eq!(names(&[cpu(json!("2"))], &cpu(json!(3))).len(), 1);
        assert_eq!(names(&[cpu(json!("1.1"))], &cpu(json!("1.10"))).len(), 1);
    }

    #[test]
    fn an_only_object_is_compared_whatever_its_name() {
        let usual = [state("a-x", json!({"size": 1})), state("a-y", json!({"size": 1}))];
        let found = state("a-z", json!({"size": 2}));
        assert_eq!(names(&usual, &found), ["end state has the usual size in the Thing"]);
    }

    #[test]
    fn an_object_may_be_made_less_often_but_not_more() {
        let made =
            |times| EndState { made: Some([(key("a"), times)].into()), ..EndState::default() };
        let usual = [EndState::default(), made(2), made(2)];
        assert_eq!(names(&usual, &made(3)), ["Thing a is made 2 time(s)"]);
        assert!(names(&usual, &made(1)).is_empty());
        assert!(names(&[made(1), made(2)], &made(3)).is_empty());
    }
}
