//! Case, suite and system files, their verbs, other tools' formats, and tests in Rust. It needs no cluster.

pub(crate) mod chainsaw;
mod fields;
pub(crate) mod files;
pub(crate) mod foreign;
pub(crate) mod invariant;
pub(crate) mod kuttl;
mod objects;
pub(crate) mod pattern;
pub(crate) mod reader;
pub(crate) mod requirements;
pub(crate) mod row;
pub(crate) mod rust;
pub(crate) mod schemas;
pub(crate) mod step;
pub(crate) mod strays;
pub(crate) mod suite;
pub(crate) mod system;
pub(crate) mod verbs;

/// Whether the value of this key of a step or an invariant may be a path, or a list with paths.
pub(crate) fn may_name_file(key: &str) -> bool {
    let of_steps = verbs::VERBS.iter().flat_map(|verb| verb.fields.keys().chain([&verb.argument]));
    let of_invariants = invariant::VERBS.iter().map(|(verb, _)| verb);
    of_steps.chain(of_invariants).any(|it| it.name == key && it.may_name_files)
}
