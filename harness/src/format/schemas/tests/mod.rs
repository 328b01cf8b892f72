//! Holds the schemas against the loader, with a validator that shares no code with either.

mod corpus;
mod mutation;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::format::verbs::VERBS;
use corpus::{Corpus, FileKind, parse, write};
use mutation::mutate;

/// Parts of the messages for the refusals that no schema can make.
const ONLY_THE_LOADER: &[&str] = &[
    // The answer is in another file.
    "there is no file",
    "there is no system at",
    "cannot read",
    "the path is empty",
    "`install` has no workload",
    "has no feature",
    // It is inside CEL, or depends on what a template gives.
    "unknown variable",
    "there is no field",
    "is not valid CEL",
    "Index out of bounds",
    "gives neither true nor false",
    // It depends on other entries.
    "checks nothing; add a step",
    "no earlier",
    "a workload takes only one",
    "a subresource needs",
    "only a Service has named ports",
    "a process needs a `port`",
    "go with `pod`",
    // It is in a list inside a list.
    "has no object",
    // It is in the words of a command.
    "the command is empty",
    "must begin with a program",
    "a command is a string, or a list of words",
    "`[0].command[",
    // Kubernetes rules it out.
    "no namespace can have",
];

struct Schemas {
    compiled: boon::Schemas,
    case: boon::SchemaIndex,
    suite: boon::SchemaIndex,
    system: boon::SchemaIndex,
}

impl Schemas {
    fn new() -> Self {
        let (mut compiled, mut compiler) = (boon::Schemas::new(), boon::Compiler::new());
        let all = [("case", super::case()), ("suite", super::suite()), ("system", super::system())];
        let [case, suite, system] = all.map(|(name, schema)| {
            let url = format!("urn:{name}");
            compiler.add_resource(&url, schema.to_value()).unwrap();
            compiler.compile(&url, &mut compiled).unwrap()
        });
        Self { compiled, case, suite, system }
    }

    fn validate(&self, kind: FileKind, document: &Value) -> Result<(), String> {
        // A file of steps has no schema of its own. It is a case with no other fields, or a list.
        let is_list = kind == FileKind::Steps && document.is_array();
        let document = if is_list { &json!({"steps": document}) } else { document };
        let schema = match kind {
            FileKind::Case | FileKind::Steps => self.case,
            FileKind::Suite => self.suite,
            FileKind::System => self.system,
        };
        self.compiled.validate(document, schema).map_err(|error| format!("{error:.300}"))
    }
}

/// Compares the answers of the loader and the schemas on mutants.
struct Comparison {
    schemas: Schemas,
    /// How many mutants both have refused, for each mistake.
    refused: BTreeMap<mutation::Mistake, usize>,
    disagreements: Vec<String>,
}

impl Comparison {
    fn new() -> Self {
        Self { schemas: Schemas::new(), refused: BTreeMap::new(), disagreements: Vec::new() }
    }

    /// Tries mutants of the file at `path`, each of which the loader meets when it loads `entry`.
    fn run(
        &mut self,
        corpus: &mut Corpus,
        kind: FileKind,
        path: &Path,
        entry: &Path,
        tries: usize,
    ) {
        let text = std::fs::read_to_string(path).unwrap();
        let original = parse(&text);
        // Each file has a seed of its own, so that a new file changes no other's mutants.
        let mut random = fastrand::Rng::with_seed(corpus.name(path).bytes().map(u64::from).sum());
        for mutant in (0..tries).filter_map(|_| mutate(&original, &mut random)) {
            if kind == FileKind::Steps && mutant.place.matches('/').count() == 1 {
                continue;
            }
            write(path, &mutant.document.to_string());
            let loader = corpus.load(kind, entry).map_err(|error| error.message);
            match (loader, self.schemas.validate(kind, &mutant.document)) {
                (Ok(()), Ok(())) => {}
                (Err(_), Err(_)) => *self.refused.entry(mutant.mistake).or_default() += 1,
                (Err(why), Ok(())) if ONLY_THE_LOADER.iter().any(|it| why.contains(it)) => {}
                (Ok(()), Err(_)) if mutant.is_list_for_map => {}
                (loader, _) => self.disagreements.push(format!(
                    "{}: {:?} at {} gives {}, and only the loader says {loader:?}",
                    corpus.name(path),
                    mutant.mistake,
                    mutant.place,
                    mutant.document.pointer(&mutant.place).unwrap_or_default(),
                )),
            }
        }
        write(path, &text);
    }

    fn conclude(self) {
        assert!(self.disagreements.is_empty(), "{}", self.disagreements.join("\n"));
        let is_enough = self.refused.len() == 5 && self.refused.values().all(|count| *count >= 20);
        assert!(is_enough, "too few mutants were refused: {:?}", self.refused);
    }
}

#[test]
fn the_schemas_and_the_loader_accept_every_file_and_every_example() {
    let (mut corpus, schemas) = (Corpus::of_repository(), Schemas::new());
    let (files, mut used, mut faults) = (std::mem::take(&mut corpus.files), Vec::new(), Vec::new());
    for file in &files {
        let loaded = match file.kind {
            FileKind::Case => (corpus.rows(&file.path, usize::MAX))
                .map(|rows| used.extend(rows[0].suite.files.paths())),
            FileKind::Steps => Ok(()),
            FileKind::Suite | FileKind::System => corpus.load(file.kind, &file.path),
        };
        let answers =
            [loaded.map_err(|it| it.to_string()), schemas.validate(file.kind, &file.written)];
        let name = corpus.name(&file.path);
        faults.extend(answers.into_iter().filter_map(|it| Some(format!("{name}: {}", it.err()?))));
    }
    let used = BTreeSet::from_iter(used.iter().map(|path| path.canonicalize().unwrap()));
    for file in files.iter().filter(|file| file.kind == FileKind::Steps) {
        let is_used = used.contains(&file.path.canonicalize().unwrap());
        faults
            .extend((!is_used).then(|| format!("no case has loaded {}", corpus.name(&file.path))));
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    let examples = files.iter().filter(|file| corpus.name(&file.path).contains(".md-")).count();
    assert!(files.len() > 150 && examples >= 8, "{} files, {examples} examples", files.len());
}

#[test]
fn they_agree_on_mistakes_in_those_files() {
    let (mut corpus, mut comparison) = (Corpus::of_repository(), Comparison::new());
    let mut steps_files = BTreeSet::<PathBuf>::new();
    for file in std::mem::take(&mut corpus.files) {
        let (kind, path) = (file.kind, &file.path);
        match kind {
            FileKind::Suite | FileKind::System => comparison.run(&mut corpus, kind, path, path, 15),
            // It is tried through the first case that uses it.
            FileKind::Steps => {}
            FileKind::Case => {
                let row = corpus.rows(path, 1).unwrap().remove(0);
                if row.unclaimed().is_none() {
                    comparison.run(&mut corpus, kind, path, path, 3);
                }
                for used in BTreeSet::from_iter(row.suite.files.paths()) {
                    if corpus.name(&used).contains(".steps.") && steps_files.insert(used.clone()) {
                        comparison.run(&mut corpus, FileKind::Steps, &used, path, 3);
                    }
                }
            }
        }
    }
    comparison.conclude();
}

#[test]
fn they_agree_on_mistakes_in_every_verb_and_field() {
    let (mut corpus, mut comparison) = (Corpus::empty(), Comparison::new());
    corpus.add("fields.case.yaml", include_str!("samples.case.yaml.in"));
    corpus.add("used.yaml", "[{run: x}]");
    write(&corpus.path("next/system.yaml"), "name: next");
    let samples = parse(include_str!("samples.yaml"));
    for (index, steps) in samples.as_array().unwrap().iter().enumerate() {
        corpus.add(&format!("{index}.case.yaml"), &json!({"steps": steps}).to_string());
    }
    for file in std::mem::take(&mut corpus.files) {
        let (kind, path) = (file.kind, &file.path);
        assert_eq!(corpus.load(kind, path), Ok(()));
        assert_eq!(comparison.schemas.validate(kind, &file.written), Ok(()), "{}", file.written);
        let tries = if file.written.get("steps").is_some() { 60 } else { 300 };
        comparison.run(&mut corpus, kind, path, path, tries);
    }
    comparison.conclude();
}

#[test]
fn every_field_has_a_description_for_editors() {
    let keys = VERBS.iter().flat_map(|verb| verb.fields.keys().chain([&verb.argument]));
    let mut fields = Vec::from_iter(keys.map(|key| key.schema()));
    for schema in [super::case(), super::suite(), super::system()] {
        fields.extend(schema.as_value()["properties"].as_object().unwrap().values().cloned());
    }
    for field in fields {
        let description = field["description"].as_str().unwrap();
        assert!(description.ends_with('.') && !description.starts_with(' '), "{description:?}");
    }
}
