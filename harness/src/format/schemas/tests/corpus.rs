//! A copy of the repository's case, steps, suite and system files, with the examples of its docs.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use regex::Regex;
use serde_json::{Value, json};
use walkdir::WalkDir;

use crate::format::row::Row;
use crate::format::suite::{SUITE_FILE, Suite};
use crate::format::system::SystemSpec;
use crate::support::error::InputError;
use crate::yaml::{self, Repeats};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum FileKind {
    Case,
    Steps,
    Suite,
    System,
}

pub(super) struct File {
    pub kind: FileKind,
    pub path: PathBuf,
    /// The document as it is written in the repository.
    pub written: Value,
}

pub(super) struct Corpus {
    root: tempfile::TempDir,
    pub files: Vec<File>,
    /// The system of each suite, by its directory. Each is loaded only once.
    systems: HashMap<PathBuf, Option<Arc<SystemSpec>>>,
}

pub(super) fn parse(text: &str) -> Value {
    let documents = yaml::parse(text, "text".as_ref(), Repeats::LastWins).unwrap_or_default();
    documents.first().map(yaml::Node::to_json).unwrap_or_default()
}

pub(super) fn write(path: &Path, text: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}

impl Corpus {
    pub fn empty() -> Self {
        Self { root: tempfile::tempdir().unwrap(), files: Vec::new(), systems: HashMap::new() }
    }

    pub fn of_repository() -> Self {
        let repository = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
        let is_source = |entry: &walkdir::DirEntry| {
            let name = entry.file_name().to_string_lossy();
            entry.depth() == 0 || (name != "target" && !name.starts_with('.'))
        };
        let mut corpus = Self::empty();
        let walk = WalkDir::new(repository).sort_by_file_name().into_iter();
        for entry in walk.filter_entry(is_source).map(Result::unwrap) {
            let name = entry.path().strip_prefix(repository).unwrap().to_str().unwrap();
            let text = || fs::read_to_string(entry.path()).unwrap();
            if name.ends_with(".yaml") || name.ends_with(".yml") {
                corpus.add(name, &text());
            } else if name == "docs/tutorial.md" {
                // Its files belong together, and a test of their own runs them.
            } else if name == "README.md" || (name.starts_with("docs/") && name.ends_with(".md")) {
                corpus.add_examples(name, &text());
            }
        }
        corpus.files.iter().filter(|it| it.kind == FileKind::System).for_each(stand_in_for_build);
        corpus
    }

    /// Copies a YAML file, and lists it if it is in one of our formats.
    pub fn add(&mut self, name: &str, text: &str) {
        let path = self.root.path().join(name);
        write(&path, text);
        let has_key = |key: &str| text.lines().any(|line| line.starts_with(key));
        let kind = match path.file_name().unwrap().to_str().unwrap() {
            SUITE_FILE => FileKind::Suite,
            name if name.contains(".case.") => FileKind::Case,
            name if name.contains(".steps.") => FileKind::Steps,
            name if name == "system.yaml" || has_key("install:") => FileKind::System,
            _ => return,
        };
        self.files.push(File { kind, path, written: parse(text) });
    }

    /// Adds each YAML example of a page as a file, in a directory with the objects that it names.
    fn add_examples(&mut self, page: &str, text: &str) {
        let (example, manifest) = (r"(?s)```ya?ml\n(.*?)```", r"(?:create|apply): (\w+\.yaml)");
        let [example, manifest] = [example, manifest].map(|it| Regex::new(it).unwrap());
        for (index, found) in example.captures_iter(text).enumerate() {
            let (text, document) = (&found[1], parse(&found[1]));
            let has = |keys: &[&str]| keys.iter().any(|key| document.get(key).is_some());
            let dir = format!("{page}-{index}");
            for named in manifest.captures_iter(text) {
                let object = "{apiVersion: v1, kind: Pod, metadata: {name: a}}";
                self.add(&format!("{dir}/{}", &named[1]), object);
            }
            if text.contains("upgrade: next/system.yaml") {
                self.add(&format!("{dir}/next/system.yaml"), "name: next");
            }
            if has(&["steps", "invariants"]) {
                self.add(&format!("{dir}/example.case.yaml"), text);
            } else if has(&["setup", "system"]) {
                self.add(&format!("{dir}/{SUITE_FILE}"), text);
            } else if has(&["install", "processes", "images", "webhooks", "knownFailures"]) {
                // An example may show just one section of a system.
                let name = if has(&["name"]) { "" } else { "name: example\n" };
                self.add(&format!("{dir}/system.yaml"), &format!("{name}{text}"));
            } else {
                assert!(has(&["kind"]), "{page} has an example in no known format:\n{text}");
            }
        }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root.path().join(name)
    }

    pub fn name(&self, path: &Path) -> String {
        path.strip_prefix(self.root.path()).unwrap().display().to_string()
    }

    /// Loads a suite, on the system that it names if the repository has that. The system claims
    /// every feature, so that no row's steps are left unread.
    fn suite(&mut self, dir: &Path) -> Result<Arc<Suite>, InputError> {
        let built_in = self.root.path().join("fixtures/systems");
        let suite = Suite::load(dir, |named| {
            let load = || {
                let places = named.map(|(name, _)| [dir.join(name), built_in.join(name)]);
                let path = places.into_iter().flatten().find(|path| path.exists())?;
                let mut system = SystemSpec::load(&path).unwrap();
                let features = Suite::load(dir, |_| Ok(None)).unwrap().features;
                system.features = features.extended.into_keys().collect();
                Some(Arc::new(system))
            };
            Ok(self.systems.entry(dir.to_owned()).or_insert_with(load).clone())
        });
        suite.map(Arc::new)
    }

    /// Loads a case file and checks at most `limit` of its rows.
    pub fn rows(&mut self, path: &Path, limit: usize) -> Result<Vec<Row>, InputError> {
        let has_suite =
            |dir: &&Path| dir.starts_with(self.root.path()) && dir.join(SUITE_FILE).is_file();
        let dir = path.ancestors().skip(1).find(has_suite).or(path.parent()).unwrap();
        let rows = Row::rows(path, "case", &self.suite(dir)?)?;
        rows.into_iter().take(limit).map(Row::check).collect()
    }

    /// Asks the loader about a file. Of a case, it checks only the first row.
    pub fn load(&mut self, kind: FileKind, path: &Path) -> Result<(), InputError> {
        match kind {
            FileKind::Case | FileKind::Steps => self.rows(path, 1).map(drop),
            FileKind::Suite => Row::setup(&self.suite(path.parent().unwrap())?).map(drop),
            FileKind::System => SystemSpec::load(path).map(drop),
        }
    }
}

/// Makes a system loadable without the checkouts and the programs that it needs. Each variable of
/// the environment becomes a path beside the file, and each missing file is made.
fn stand_in_for_build(file: &File) {
    let variable = Regex::new(r"\$\{\{ *env\.\??(\w+).*?\}\}").unwrap();
    let text = variable.replace_all(&file.written.to_string(), "./$1").into_owned();
    let mut system: Value = serde_json::from_str(&text).unwrap();
    let list = |value: &Value| value.as_array().cloned().unwrap_or_else(|| vec![value.clone()]);
    let make = |name: &Value, inside: &str, text: &str| {
        let path = name.as_str().map(|name| file.path.with_file_name(name));
        if let Some(path) = path.filter(|path| !path.exists()) {
            write(&if inside.is_empty() { path } else { path.join(inside) }, text);
        }
    };
    let mut objects = vec![json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}})];
    for process in list(&system["processes"]) {
        if process["command"][0].as_str().is_some_and(|program| program.contains('/')) {
            make(&process["command"][0], "", "");
        }
        make(&process["binary"], "", "");
        let replaced = process["replaces"].as_str().and_then(|it| it.split_once('/'));
        objects.extend(replaced.map(|(namespace, name)| {
            let metadata = json!({"name": name, "namespace": namespace});
            json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata})
        }));
    }
    if system["install"].is_null() && objects.len() > 1 {
        system["install"] = json!([{"manifests": "replaced.yaml"}]);
    }
    for entry in list(&system["install"]) {
        list(&entry["manifests"]).iter().for_each(|it| make(it, "", &json!(objects).to_string()));
        make(&entry["kustomize"], "kustomization.yaml", "");
        make(&entry["helm"]["chart"], "Chart.yaml", "");
        list(&entry["helm"]["values"]).iter().for_each(|it| make(it, "", "{}"));
    }
    write(&file.path, &format!("{system:#}"));
}
