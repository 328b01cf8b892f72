//! From the files that a suite or a system starts with, to all those that it can reach.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};
use std::path::{Component, Path, PathBuf};
use std::time::SystemTime;

use super::names::{Name, Names};
use super::{Sources, names, tree};
use crate::yaml;
use crate::yaml::Repeats;

/// A larger file is data or a program, and is not searched for names.
const LARGEST_SCRIPT: u64 = 256 * 1024;

/// How surely a file is needed, from the least to the most.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Reach {
    /// It lies where a command starts, and a program can open what nothing names.
    Beside,
    /// It is in a directory that is named, or fits a name with a template or a `*`.
    Matched,
    Named,
    /// We read it ourselves.
    Read,
}

#[derive(Debug)]
pub(super) struct Found {
    pub reach: Reach,
    /// Each real file, with the time of its last change. There are several only where links give
    /// them one name.
    pub paths: BTreeMap<PathBuf, Option<SystemTime>>,
}

/// Says of a file's name, real path and reach whether it is to be left out.
pub(super) type LeaveOut<'a> = &'a dyn Fn(&str, &Path, Reach) -> bool;

pub(super) struct Walk<'a> {
    pub found: BTreeMap<String, Found>,
    /// The names of the files that were left out, and of the directories that hold too many.
    pub left_out: BTreeSet<String>,
    sources: &'a Sources,
    leave_out: LeaveOut<'a>,
    waiting: VecDeque<(PathBuf, Reach)>,
    searched: HashSet<(PathBuf, bool)>,
    tried: HashSet<(PathBuf, Name)>,
    trees: HashMap<PathBuf, Vec<PathBuf>>,
    has_commands: bool,
}

impl<'a> Walk<'a> {
    pub fn from(sources: &'a Sources, leave_out: LeaveOut<'a>) -> Self {
        let (found, left_out, waiting, searched, tried, trees) = Default::default();
        let has_commands = false;
        let mut walk = Self {
            found,
            left_out,
            sources,
            leave_out,
            waiting,
            searched,
            tried,
            trees,
            has_commands,
        };
        for path in &sources.read {
            walk.add(path.clone(), Reach::Read);
        }
        let mut names = Names::default();
        for word in &sources.words {
            names.all.push(Name::Argument(word.clone()));
            names.add_script(word);
        }
        walk.resolve(names, &sources.dir);
        walk.finish();
        if sources.whole_directories && walk.has_commands {
            for dir in sources.working_dirs.iter().chain([&sources.dir]) {
                let files = walk.tree(dir).into_iter();
                let own = files.filter(|file| !tree::is_in_other_suite(file, dir));
                walk.waiting.extend(own.map(|file| (file, Reach::Beside)));
            }
            walk.finish();
        }
        walk.left_out.retain(|name| !walk.found.contains_key(name));
        walk
    }

    fn add(&mut self, path: PathBuf, reach: Reach) {
        match path.is_dir() {
            true => {
                let files = self.tree(&path);
                self.waiting.extend(files.into_iter().map(|file| (file, Reach::Matched)));
            }
            false => self.waiting.push_back((path, reach)),
        }
    }

    fn tree(&mut self, dir: &Path) -> Vec<PathBuf> {
        let name = format!("{}/", name_of(dir, &self.sources.dir));
        let wanted = dir.is_dir() && !(self.leave_out)(&name, dir, Reach::Matched);
        let files = self.trees.entry(dir.to_owned()).or_insert_with(|| {
            let files = if wanted { tree::files(dir) } else { Some(Vec::new()) };
            self.left_out.extend(files.is_none().then_some(name));
            files.unwrap_or_default()
        });
        files.clone()
    }

    fn finish(&mut self) {
        while let Some((path, reach)) = self.waiting.pop_front() {
            let Some((real, file)) = path.canonicalize().ok().zip(path.metadata().ok()) else {
                continue;
            };
            let name = name_of(&path, &self.sources.dir);
            if !file.is_file() {
                continue;
            } else if reach < Reach::Read && (self.leave_out)(&name, &real, reach) {
                self.left_out.insert(name);
                continue;
            }
            let found = self.found.entry(name).or_insert(Found { reach, paths: BTreeMap::new() });
            found.reach = found.reach.max(reach);
            found.paths.insert(real, file.modified().ok());
            if reach == Reach::Read || (reach > Reach::Beside && file.len() <= LARGEST_SCRIPT) {
                self.search(&path, reach == Reach::Read);
            }
        }
    }

    /// Looks in one file for the names of others.
    fn search(&mut self, path: &Path, is_read: bool) {
        let (Some(dir), Some(file)) = (path.parent(), path.file_name()) else { return };
        let place = dir.canonicalize().unwrap_or_default().join(file);
        let file = file.to_string_lossy().to_lowercase();
        let lists_paths = file.starts_with("kustomization") || file == "chart.yaml";
        let is_yaml = !lists_paths
            && (is_read || [".yaml", ".yml", ".json"].iter().any(|ending| file.ends_with(ending)));
        if !self.searched.insert((place, is_yaml)) {
            return;
        }
        let mut names = Names::default();
        if is_yaml {
            let documents = yaml::read(path, Repeats::LastWins).unwrap_or_default();
            documents.iter().for_each(|document| names.add_steps(&document.to_json(), ""));
        } else if let Ok(script) = std::fs::read_to_string(path) {
            names.add_script(&script);
        }
        self.has_commands |= names.has_commands;
        self.resolve(names, dir);
    }

    fn resolve(&mut self, names: Names, dir: &Path) {
        for name in names.all {
            let others =
                self.sources.working_dirs.iter().filter(|_| !matches!(name, Name::Read(_)));
            for base in others.map(PathBuf::as_path).chain([dir]) {
                if self.tried.insert((base.to_owned(), name.clone())) {
                    self.try_name(&name, base);
                }
            }
        }
    }

    fn try_name(&mut self, name: &Name, base: &Path) {
        let (Name::Read(text) | Name::Argument(text) | Name::Text(text)) = name;
        let path = base.join(text);
        let is_absolute = Path::new(text).is_absolute();
        if path.is_file() {
            match name {
                Name::Read(_) => self.add(path, Reach::Read),
                _ if is_absolute && !self.sources.counts_program(&path) => {}
                _ => self.add(path, Reach::Named),
            }
        } else if is_absolute || matches!(name, Name::Text(_)) {
            // What lies elsewhere on the machine is no part of the suite.
        } else if let Some((dir, pattern)) = names::pattern(text) {
            // A word that is nothing but a variable would stand for every file.
            if text.contains(|it| !"*/".contains(it)) {
                let dir = base.join(dir);
                let files = self.tree(&dir).into_iter().filter(|file| {
                    pattern.is_match(&file.strip_prefix(&dir).unwrap_or(file).to_string_lossy())
                });
                self.waiting.extend(files.map(|file| (file, Reach::Matched)));
            }
        } else if let Ok((real, base)) = path.canonicalize().and_then(|it| Ok((it, base.canonicalize()?)))
            // `cd ..` does not read all that is there.
            && !base.starts_with(real)
        {
            self.add(path, Reach::Matched);
        }
    }
}

/// A path from `dir`, which is the same wherever the suite is checked out.
pub(super) fn name_of(path: &Path, dir: &Path) -> String {
    let Ok(relative) = path.strip_prefix(dir) else {
        return format!(".../{}", path.file_name().unwrap_or_default().to_string_lossy());
    };
    let mut parts = Vec::new();
    for part in relative.components().filter(|part| *part != Component::CurDir) {
        match (parts.last(), part) {
            (Some(Component::Normal(_)), Component::ParentDir) => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    match parts.is_empty() {
        true => ".".to_owned(),
        false => PathBuf::from_iter(parts).to_string_lossy().into_owned(),
    }
}
