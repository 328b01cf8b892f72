//! The checked list of what a run will do: it selects, filters and shards rows. It needs no cluster.

mod digest;
#[cfg(test)]
pub(crate) mod example;
mod filter;
mod find;
mod loader;
mod selection;
mod shard;
mod systems;
#[cfg(test)]
mod tests;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::format::row::Row;
use crate::format::suite::Suite;
use crate::report::{Report, Shard, SuiteReport};
use crate::support::error::InputError;
pub(crate) use digest::{Inventory, Sources};
pub(crate) use filter::selects_nothing;
pub use selection::Selection;

/// Cases that have been read and checked.
#[derive(Debug)]
pub struct Plan {
    pub(crate) suites: Vec<Planned>,
    pub(crate) selection: Selection,
    /// The digest of each suite, including those of which a filter or a shard has left no case.
    pub(crate) digests: Vec<SuiteReport>,
    /// Where the files of each of those suites are found.
    pub(crate) sources: Vec<Sources>,
    pub(crate) shard: Option<Shard>,
    /// The name and the files of each system that any of the shards runs on.
    pub(crate) sharded_systems: Vec<(String, Sources)>,
    /// What a reader should know of the selection.
    pub(crate) notes: Vec<String>,
    /// The directories of those suites.
    dirs: Vec<PathBuf>,
}

/// A suite, and those of its rows that are to run.
#[derive(Debug)]
pub(crate) struct Planned {
    pub suite: Arc<Suite>,
    pub setup: Option<Arc<Row>>,
    pub cases: Vec<Arc<Row>>,
}

impl Planned {
    fn digest(&self) -> SuiteReport {
        let files: HashSet<&Path> = self.cases.iter().map(|case| case.at.file.as_path()).collect();
        let digest = digest::released::of(&self.suite.dir, files);
        SuiteReport { name: self.suite.name.clone(), digest, contents: None }
    }
}

impl Plan {
    /// Reads every file of the selection and finds each fault that can be found without a cluster.
    pub fn load(selection: &Selection) -> Result<Self, InputError> {
        let _budget = crate::yaml::Budget::open();
        let suites = loader::load(selection)?;
        let digests = suites.values().map(Planned::digest).collect();
        let sources = suites.values().map(Sources::of_suite).collect();
        let dirs = suites.keys().cloned().collect();
        let mut plan = Self {
            suites: suites.into_values().collect(),
            selection: selection.clone(),
            digests,
            sources,
            shard: None,
            sharded_systems: Vec::new(),
            notes: Vec::new(),
            dirs,
        };
        plan.filter(&selection.filter)?;
        if let Some(refusal) = plan.cases().find_map(|case| case.settings.refusal.clone()) {
            return Err(refusal);
        }
        if let Some(shard) = selection.shard {
            plan.take_shard(shard)?;
        }
        Ok(plan)
    }

    fn take_shard(&mut self, (part, of): (usize, usize)) -> Result<(), InputError> {
        let earlier = self.selection.balance.as_deref().map(Report::read).transpose()?;
        let systems = self.suites.iter().filter_map(|planned| planned.suite.system.as_ref());
        self.sharded_systems =
            systems.map(|it| (it.name.clone(), Sources::of_system(it))).collect();
        let ids: Vec<&str> = self.cases().map(|case| case.id.as_str()).collect();
        let rows = crate::report::digest::of_lines(ids.iter().copied());
        let fields = self.sharded_systems.iter().flat_map(|(_, sources)| sources.fields());
        let selection = crate::report::digest::of_lines(fields.chain([rows.as_str()]));
        let (count, ours) = (ids.len(), shard::part(ids, (part, of), earlier.as_ref()));
        self.notes.extend(ours.is_empty().then(|| {
            format!("--shard {part}/{of} holds none of the {count} row(s); `merge` still needs it")
        }));
        self.shard = Some(Shard { part, of, rows, selection, systems: None });
        self.retain(|id| ours.contains(id));
        Ok(())
    }

    /// Returns the same shard with the rows of all shards, for a command that splits other work.
    pub(crate) fn with_all_rows(self) -> Result<Self, InputError> {
        if self.shard.is_none() {
            return Ok(self);
        }
        let whole = Self::load(&Selection { shard: None, ..self.selection.clone() })?;
        Ok(Self { suites: whole.suites, notes: whole.notes, ..self })
    }

    /// Returns a digest of its suites, and of the settings, manifests and programs of their systems.
    pub(crate) fn subject(&self) -> String {
        let mut lines: Vec<String> = self.digests.iter().map(|it| it.digest.clone()).collect();
        for system in self.suites.iter().filter_map(|planned| planned.suite.system.as_ref()) {
            let sources = Sources::of_system(system);
            let inventory = sources.take();
            let named = inventory.contents.files.iter().filter(|(name, _)| inventory.names(name));
            let sums = named.map(|(_, sum)| sum.as_str()).chain(sources.fields());
            lines.extend(sums.map(str::to_owned).chain(system.defect.clone()));
        }
        crate::report::digest::of_lines(lines.iter().map(String::as_str))
    }

    /// The plan of every case of its suites.
    pub(crate) fn whole(&self) -> Result<Self, InputError> {
        let mut selection = Selection { filter: Vec::new(), shard: None, ..self.selection.clone() };
        if !selection.targets.is_empty() {
            // These come first, so that the order does not depend on what was selected.
            let members = self.dirs.iter().flat_map(|dir| find::members(dir));
            selection.targets.splice(..0, members.map(|path| path.display().to_string()));
        }
        Self::load(&selection)
    }

    /// The id and the description of each case.
    pub fn list(&self) -> impl Iterator<Item = (&str, &str)> {
        self.cases().map(|case| (case.id.as_str(), case.settings.description.as_str()))
    }

    pub(crate) fn cases(&self) -> impl Iterator<Item = &Arc<Row>> {
        self.suites.iter().flat_map(|planned| &planned.cases)
    }

    pub(crate) fn retain(&mut self, keep: impl Fn(&str) -> bool) {
        self.suites.retain_mut(|planned| {
            planned.cases.retain(|case| keep(&case.id));
            !planned.cases.is_empty()
        });
    }

    /// What a run would say of the selection and of how its files are written.
    pub fn remarks(&self) -> indexmap::IndexSet<String> {
        let notes = self.notes.iter().map(|note| format!("note: {note}"));
        let remarks =
            self.cases().flat_map(|case| case.remarks()).map(|it| format!("remark: {it}"));
        notes.chain(remarks).collect()
    }

    fn filter(&mut self, filters: &[String]) -> Result<(), InputError> {
        let ids: Vec<&str> = self.cases().map(|case| case.id.as_str()).collect();
        let (mut chosen, mut idle) = (HashSet::new(), Vec::new());
        for filter in filters {
            let selected = filter::select(filter, &ids)?;
            idle.extend(selected.is_empty().then(|| selects_nothing("--filter", filter, &ids)));
            chosen.extend(selected.into_iter().map(str::to_owned));
        }
        // A run with no row cannot pass. One with some rows could pass without those that the idle
        // filter meant.
        if !idle.is_empty() && !chosen.is_empty() && !self.selection.allows_idle_filters {
            return Err(InputError::new(idle.join("\n")));
        }
        self.notes.append(&mut idle);
        self.retain(|id| filters.is_empty() || chosen.contains(id));
        Ok(())
    }
}
