//! Reads each file that steps name only once, and collects the remarks on a suite's files.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::row::CaseFields;
use super::step::StepFields;
use super::suite::SuiteFields;
use super::system::SystemSpec;
use crate::support::error::{InputError, Position};
use crate::yaml;
use crate::yaml::manifest::Origin;
use crate::yaml::{Content, Node, Parsed, Repeats, Slip, Slips, manifest};

const LISTS_OF_STEPS: [&str; 4] = [
    CaseFields::STEPS.name(),
    CaseFields::ON_FAILURE.name(),
    CaseFields::FINALLY.name(),
    SuiteFields::SETUP.name(),
];
/// The fields whose values become the variables of templates.
const VARIABLES: [&str; 4] = [
    CaseFields::ROWS.name(),
    StepFields::EACH.name(),
    StepFields::WITH.name(),
    SuiteFields::VALUES.name(),
];

#[derive(Debug, Default)]
pub(crate) struct Files(Mutex<Read>);

#[derive(Debug, Default)]
struct Read {
    documents: HashMap<Key, Arc<[Node]>>,
    /// Maps a file to the files that its steps name.
    named: HashMap<PathBuf, BTreeSet<Key>>,
    remarks: HashMap<PathBuf, Vec<String>>,
    systems: HashMap<PathBuf, Arc<SystemSpec>>,
}

/// A file is kept by its path, and by whether repeated keys were refused when it was read.
type Key = (PathBuf, bool);

impl Files {
    fn lock(&self) -> MutexGuard<'_, Read> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Returns the paths of the files that have been read.
    pub fn paths(&self) -> Vec<PathBuf> {
        self.lock().documents.keys().map(|(path, _)| path.clone()).collect()
    }

    /// Returns the documents of the file that `name` means at `at`. There is at least one.
    pub fn documents(
        &self,
        name: &str,
        at: &Position,
        repeats: Repeats,
    ) -> Result<Arc<[Node]>, InputError> {
        let path = at.beside(name);
        let documents = self.read(&path, at, repeats)?;
        if documents.is_empty() {
            return Err(at.error(format_args!("{} is empty", path.display())));
        }
        Ok(documents)
    }

    /// Returns the system whose file or directory `name` means at `at`.
    pub fn system(&self, name: &str, at: &Position) -> Result<Arc<SystemSpec>, InputError> {
        let path = at.beside(name);
        if let Some(system) = self.lock().systems.get(&path) {
            return Ok(system.clone());
        }
        if name.trim().is_empty() || !path.exists() {
            return Err(at.error(format_args!("there is no system at `{}`", path.display())));
        }
        let system = Arc::new(SystemSpec::load(&path)?);
        Ok(self.lock().systems.entry(path).or_insert(system).clone())
    }

    /// Returns the documents of each file at a path, which may also be a directory.
    pub fn manifests(
        &self,
        name: &str,
        at: &Position,
        repeats: Repeats,
    ) -> Result<Vec<Arc<[Node]>>, InputError> {
        let path = at.beside(name);
        if name.trim().is_empty() {
            return Err(at.error("the path is empty"));
        }
        if !path.is_dir() {
            return Ok(vec![self.documents(name, at, repeats)?]);
        }
        let refuse = |fault| Err(at.error(format_args!("{} {fault}", path.display())));
        if manifest::has_kustomization(&path) {
            return refuse("has a kustomization, which only a system's `install` can build");
        }
        let files = manifest::files(&path)?.into_iter().map(|file| self.read(&file, at, repeats));
        match files.collect::<Result<Vec<_>, _>>()? {
            files if files.iter().all(|it| it.is_empty()) => refuse("holds no object"),
            files => Ok(files),
        }
    }

    fn read(
        &self,
        path: &Path,
        at: &Position,
        repeats: Repeats,
    ) -> Result<Arc<[Node]>, InputError> {
        let mut read = self.lock();
        let named = read.named.entry(at.file.to_path_buf()).or_default();
        // An object must match the manifest that made it, so a check reads that as the write did.
        let mut key = (path.to_owned(), false);
        key.1 = repeats == Repeats::Refuse && !named.contains(&key);
        named.insert(key.clone());
        if let Some(documents) = read.documents.get(&key) {
            return Ok(documents.clone());
        }
        if !path.is_file() {
            return Err(at.error(format_args!("there is no file {}", path.display())));
        }
        let mut parsed = yaml::load(path, if key.1 { Repeats::Refuse } else { Repeats::LastWins })?;
        read.take_slips(path, &parsed, key.1)?;
        parsed.documents.iter_mut().for_each(|it| manifest::drop_server_metadata(it, Origin::File));
        let documents: Arc<[Node]> = parsed.documents.into();
        read.documents.insert(key, documents.clone());
        Ok(documents)
    }

    /// Reads a case file or a `suite.yaml`. These are not kept, since each is read only once.
    pub fn load_own(&self, path: &Path) -> Result<Parsed, InputError> {
        let parsed = yaml::load(path, Repeats::Refuse)?;
        self.lock().take_slips(path, &parsed, true)?;
        Ok(parsed)
    }

    /// Puts remarks beside the verdict of each case that `file` has a part in.
    pub fn remark(&self, file: &Path, remarks: impl IntoIterator<Item = String>) {
        self.lock().remark(file, remarks);
    }

    /// Does the same as [`Self::remark`] for a directory, and calls `search` only the first time.
    pub fn remark_once(&self, dir: &Path, search: impl FnOnce() -> Vec<String>) {
        self.lock().remarks.entry(dir.to_owned()).or_insert_with(search);
    }

    /// Returns the remarks on these files, and on all that they name.
    pub fn remarks(&self, files: &[&Path]) -> Vec<String> {
        let read = self.lock();
        let mut reached: indexmap::IndexSet<&Path> = files.iter().copied().collect();
        let mut remarks = indexmap::IndexSet::new();
        let mut next = 0;
        while let Some(&file) = reached.get_index(next).filter(|_| !read.remarks.is_empty()) {
            remarks.extend(read.remarks.get(file).into_iter().flatten().cloned());
            reached.extend(read.named.get(file).into_iter().flatten().map(|(path, _)| &**path));
            next += 1;
        }
        remarks.into_iter().collect()
    }
}

impl Read {
    fn remark(&mut self, file: &Path, remarks: impl IntoIterator<Item = String>) {
        for remark in remarks {
            self.remarks.entry(file.to_owned()).or_default().push(remark);
        }
    }

    fn take_slips(&mut self, file: &Path, parsed: &Parsed, is_own: bool) -> Result<(), InputError> {
        let mut slips = parsed.slips.clone();
        let mut own = parsed.documents.iter().filter(|_| is_own);
        own.try_for_each(|document| find_retyped(document, &mut slips))?;
        self.remark(file, slips.remarks());
        Ok(())
    }
}

/// Finds the variables whose spelling YAML loses, as when a template gives `1.1` for `1.10`. `node`
/// is a case, a suite or a list of steps.
fn find_retyped(node: &Node, slips: &mut Slips) -> Result<(), InputError> {
    for step in node.items().unwrap_or_default() {
        find_retyped(step, slips)?;
    }
    for entry in node.entries().unwrap_or_default() {
        let key = entry.key.as_str();
        if LISTS_OF_STEPS.contains(&key) {
            find_retyped(&entry.value, slips)?;
        } else if VARIABLES.contains(&key) {
            // What lies deeper is part of an object, where `0644` is meant as a number.
            let variables = children(&entry.value).flat_map(|it| children(it).chain([it]));
            let words = variables.flat_map(|it| it.items().unwrap_or(std::slice::from_ref(it)));
            for word in words.filter(|it| is_retyped(it)) {
                slips.add(Slip::RetypedValue, &word.at, Repeats::Refuse)?;
            }
        }
    }
    Ok(())
}

fn children(node: &Node) -> impl Iterator<Item = &Node> {
    let values = node.entries().unwrap_or_default().iter().map(|entry| &entry.value);
    node.items().unwrap_or_default().iter().chain(values)
}

fn is_retyped(node: &Node) -> bool {
    let is_boolean = |text: &str| ["true", "false"].iter().any(|it| text.eq_ignore_ascii_case(it));
    matches!(&node.content, Content::Spelled(text) if !node.is_null() && !is_boolean(text))
}
