//! The checked list of what a run will do.

mod digest;
mod filter;
mod find;
mod shard;

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::map::{Entry, IndexMap};

use crate::format::foreign::{self, ForeignSuite};
use crate::format::row::Row;
use crate::format::rust::Test;
use crate::format::suite::Suite;
use crate::format::system::SystemSpec;
use crate::report::{Report, Shard, SuiteReport};
use crate::support::error::{InputError, Position, suggest};
pub(crate) use digest::{Inventory, Sources};
pub(crate) use filter::selects_nothing;

/// Which cases to take, and on which system.
#[derive(Debug, Clone, Default, clap::Args)]
#[non_exhaustive]
pub struct Selection {
    /// Case files, directories of them, KUTTL suites, or built-in suites [default: all built-in suites]
    #[arg(value_name = "PATH or SUITE")]
    pub(crate) targets: Vec<String>,
    /// A system.yaml or a built-in system, in place of each suite's own
    #[arg(long, value_name = "FILE")]
    pub(crate) system: Option<String>,
    /// Switch on a defect that the system lists
    #[arg(long, value_name = "NAME")]
    pub(crate) defect: Option<String>,
    /// Only cases whose id is this, starts with it, matches it as a glob, or else holds it
    #[arg(long, value_name = "ID")]
    pub(crate) filter: Vec<String>,
    /// Only the I-th of N parts, counted from 1
    #[arg(long, value_name = "I/N", value_parser = shard::parse)]
    pub(crate) shard: Option<(usize, usize)>,
    /// Make the parts equally long, by the times in this earlier JSON report
    #[arg(long, value_name = "FILE")]
    balance: Option<PathBuf>,
    /// A suite's default system is dropped if it is built in: it is not what is installed.
    #[arg(skip)]
    pub(crate) no_reference: bool,
    /// A filter may select nothing: `cargo test` gives the same ones to every test target.
    #[arg(skip)]
    pub(crate) allows_idle_filters: bool,
    /// Where suites that are given by name lie.
    #[arg(skip)]
    #[doc(hidden)]
    pub built_in_suites: Option<PathBuf>,
    /// Where systems that are given by name lie.
    #[arg(skip)]
    #[doc(hidden)]
    pub built_in_systems: Option<PathBuf>,
    #[arg(skip)]
    tests: Vec<Test>,
}

impl Selection {
    /// Every case at a path.
    pub fn of(path: impl Into<String>) -> Self {
        Self { targets: vec![path.into()], ..Self::default() }
    }

    /// A `system.yaml` in place of the suite's own.
    #[must_use]
    pub fn system(self, path: impl Into<String>) -> Self {
        Self { system: Some(path.into()), ..self }
    }

    /// Adds a test that is written in Rust. It belongs to the suite at the path, and so runs on
    /// that suite's system, after its `setup`. The directory need hold no case file.
    #[must_use]
    pub fn test(mut self, test: Test) -> Self {
        self.tests.push(test);
        self
    }
}

/// Cases that have been read and checked.
#[derive(Debug)]
pub struct Plan {
    pub(crate) suites: Vec<Planned>,
    pub(crate) selection: Selection,
    /// Also of the suites that a filter or a shard has left no case of.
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
        let built_in = selection.built_in_suites.as_deref();
        let targets = if selection.targets.is_empty() {
            find::names_in(built_in)
        } else {
            selection.targets.clone()
        };
        let mut systems = Systems { selection, loaded: HashMap::new() };
        let mut suites: IndexMap<PathBuf, Planned> = IndexMap::new();
        let (mut files, mut ids) = (HashSet::new(), HashMap::new());
        let mut tests = selection.tests.as_slice();
        for target in &targets {
            let given = if selection.targets.is_empty() { "" } else { target };
            let path = find::locate(target, Path::new(given), built_in, "suite")
                .map_err(InputError::new)?;
            // Tests in Rust belong to the first target.
            let tests = std::mem::take(&mut tests);
            let mut own = find::cases(&path)?;
            match foreign::find(&path, !own.is_empty())? {
                Some(target) => {
                    own.retain(|found| found.path != path);
                    add_foreign(&*target, &mut suites, &mut ids, &mut systems)?;
                }
                None if own.is_empty() && tests.is_empty() => {
                    return Err(foreign::nothing_found(&path));
                }
                None => {}
            }
            let found = own.into_iter().filter(|found| files.insert(found.path.clone()));
            let sources = found.map(|found| (found.suite.clone(), Written::File(found)));
            let scripts = tests.iter().map(|test| (find::suite_of(&path), Written::Rust(test)));
            for (dir, written) in sources.chain(scripts) {
                let planned = match suites.entry(dir) {
                    Entry::Occupied(entry) => entry.into_mut(),
                    Entry::Vacant(entry) => {
                        let suite = Arc::new(Suite::load(entry.key(), |own| systems.choose(own))?);
                        entry.insert(Planned {
                            setup: Row::setup(&suite)?.map(Arc::new),
                            suite,
                            cases: Vec::new(),
                        })
                    }
                };
                for case in written.cases(&planned.suite)? {
                    if let Some(other) = ids.insert(case.id.clone(), case.at.clone()) {
                        return Err(case
                            .at
                            .error(format_args!("{other} also has the id {}", case.id)));
                    }
                    planned.cases.push(Arc::new(case.check()?));
                }
            }
        }
        systems.check_defect()?;
        let digests = suites.values().map(Planned::digest).collect();
        let sources = suites.values().map(Sources::of_suite).collect();
        crate::support::secrets::spare(ids.keys().map(String::as_str));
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

    /// The plan of every case of its suites.
    pub(crate) fn whole(&self) -> Result<Self, InputError> {
        let mut selection = Selection { filter: Vec::new(), shard: None, ..self.selection.clone() };
        if !selection.targets.is_empty() {
            // First, so that the order does not depend on what was chosen.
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
        // With no row at all the run cannot pass. With some, it could pass without those meant.
        if !idle.is_empty() && !chosen.is_empty() && !self.selection.allows_idle_filters {
            return Err(InputError::new(idle.join("\n")));
        }
        self.notes.append(&mut idle);
        self.retain(|id| filters.is_empty() || chosen.contains(id));
        Ok(())
    }
}

fn add_foreign(
    target: &dyn ForeignSuite,
    suites: &mut IndexMap<PathBuf, Planned>,
    ids: &mut HashMap<String, Position>,
    systems: &mut Systems,
) -> Result<(), InputError> {
    let planned = match suites.entry(target.config_file()) {
        Entry::Occupied(entry) => entry.into_mut(),
        Entry::Vacant(entry) => {
            let dir = entry.key().parent().unwrap_or(entry.key());
            let suite = Arc::new(Suite::load(dir, |own| systems.choose(own))?);
            let setup = target.setup(&suite)?.map(Arc::new);
            entry.insert(Planned { setup, suite, cases: Vec::new() })
        }
    };
    for case in target.rows(&planned.suite)? {
        let dir = Position::whole(case.path());
        match ids.insert(case.id.clone(), dir.clone()) {
            None => planned.cases.push(Arc::new(case)),
            Some(other) if other == dir => {}
            Some(other) => {
                return Err(dir.error(format_args!("{other} also has the id {}", case.id)));
            }
        }
    }
    Ok(())
}

/// Where cases are written.
enum Written<'a> {
    File(find::Found),
    Rust(&'a Test),
}

impl Written<'_> {
    fn cases(&self, suite: &Arc<Suite>) -> Result<Vec<Row>, InputError> {
        match self {
            Self::File(found) => {
                suite.files.remark(&found.path, found.remarks.iter().cloned());
                Row::rows(&found.path, &format!("{}/{}", suite.name, found.name), suite)
            }
            Self::Rust(test) => Ok(vec![Row::scripted(test, suite)?]),
        }
    }
}

/// The systems of a plan, each read once.
struct Systems<'a> {
    selection: &'a Selection,
    loaded: HashMap<PathBuf, Arc<SystemSpec>>,
}

impl Systems<'_> {
    fn choose(
        &mut self,
        own: Option<(&str, &Position)>,
    ) -> Result<Option<Arc<SystemSpec>>, InputError> {
        let built_in = self.selection.built_in_systems.as_deref();
        let path = match (&self.selection.system, own) {
            (Some(name), _) => {
                find::locate(name, Path::new(name), built_in, "system").map_err(InputError::new)?
            }
            (None, Some((name, at))) => find::locate(name, &at.beside(name), built_in, "system")
                .map_err(|cause| at.error(cause))?,
            (None, None) => return Ok(None),
        };
        let is_reference = built_in.is_some_and(|dir| path.starts_with(dir));
        if is_reference && self.selection.no_reference && self.selection.system.is_none() {
            return Ok(None);
        }
        if !self.loaded.contains_key(&path) {
            let mut spec = SystemSpec::load(&path)?;
            spec.defect =
                self.selection.defect.clone().filter(|defect| spec.defects.contains_key(defect));
            self.loaded.insert(path.clone(), Arc::new(spec));
        }
        Ok(self.loaded.get(&path).cloned())
    }

    /// A defect that nothing switches on would give a pass that means nothing.
    fn check_defect(&self) -> Result<(), InputError> {
        let mut known: Vec<&str> =
            self.loaded.values().flat_map(|spec| spec.defects.keys()).map(String::as_str).collect();
        known.sort_unstable();
        match self.selection.defect.as_deref() {
            Some(defect) if !known.contains(&defect) => Err(InputError::new(format_args!(
                "no system of this run has the defect `{defect}`; they have: {}{}",
                if known.is_empty() { "none".to_owned() } else { known.join(", ") },
                suggest(defect, known.iter().copied()),
            ))),
            _ => Ok(()),
        }
    }
}
