//! A suite: what `suite.yaml` says, and the system that it runs on.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::fields::{Form, fields};
use super::files::Files;
use super::row::CaseFields;
use super::step::WrittenStep;
use super::strays;
use super::system::SystemSpec;
use crate::support::error::{InputError, Position};
use crate::yaml::{Budget, Node, Period, Size};

pub(crate) const SUITE_FILE: &str = "suite.yaml";
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

fields! {
    /// The fields of `suite.yaml`, none of which takes templates of its own.
    pub(super) enum SuiteFields {
        /// Says what the suite shows.
        const DESCRIPTION: String = "description", literal;
        /// The path of a system, or the name of a built-in one. `--system` overrides it.
        const SYSTEM: String = "system", literal, names_files;
        /// These are the defaults for the system's `values`.
        const VALUES: Map<String, Value> = "values", literal;
        /// This is the default timeout of the suite's cases.
        const TIMEOUT: Period = "timeout", literal;
        /// These steps run once, in a namespace of their own, and are undone after the last case.
        const SETUP: Vec<WrittenStep<'static>> = "setup", literal;
        /// These are the features that a case may name in `needs`, as `feature/NAME`.
        const FEATURES: Features = "features", literal;
    }
}

pub(super) const SUITE_FORM: Form = Form::of(&[SuiteFields::KEYS]);

#[derive(Debug)]
pub(crate) struct Suite {
    pub name: String,
    pub dir: PathBuf,
    pub system: Option<Arc<SystemSpec>>,
    pub values: Map<String, Value>,
    pub timeout: Duration,
    pub setup: Option<Node>,
    pub features: Features,
    pub files: Files,
}

/// Maps the name of each feature to what it promises.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Features {
    /// Every system has these features.
    pub core: BTreeMap<String, String>,
    /// A system has these features only if it claims them in its own `features`.
    pub extended: BTreeMap<String, String>,
    /// A system claims each of these features by giving a value of that name in its `values`.
    pub given: BTreeMap<String, String>,
}

impl Features {
    /// Whether a system has this feature only if it claims it.
    pub fn is_optional(&self, name: &str) -> bool {
        self.extended.contains_key(name) || self.given.contains_key(name)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.core.keys().chain(self.extended.keys()).chain(self.given.keys()).map(String::as_str)
    }
}

impl Suite {
    /// Reads the suite in `dir`. The function `system` picks the system to run on. It gets the one
    /// that `suite.yaml` names, if any, and the line that names it.
    pub fn load(
        dir: &Path,
        system: impl FnOnce(Option<(&str, &Position)>) -> Result<Option<Arc<SystemSpec>>, InputError>,
    ) -> Result<Self, InputError> {
        let (path, files) = (dir.join(SUITE_FILE), Files::default());
        // A file of nothing but comments still marks the suite's root.
        let file = match path.is_file().then(|| files.load_own(&path)).transpose()? {
            Some(parsed) if !parsed.documents.is_empty() => parsed.only(&path)?,
            _ => Node::from_json(Map::new().into(), &Position::whole(&path)),
        };
        SUITE_FORM.check_keys(&file)?;
        SuiteFields::DESCRIPTION.parse(&file)?;
        let named = SuiteFields::SYSTEM.parse(&file)?;
        let system =
            system(named.as_deref().zip(SuiteFields::SYSTEM.get(&file).map(|node| &node.at)))?;
        match &system {
            Some(system) => files.remark(&path, system.remarks.iter().cloned()),
            None if named.is_none() => files.remark(&path, strays::unused_systems(dir, None)),
            None => {}
        }
        let mut values = SuiteFields::VALUES.parse(&file)?.unwrap_or_default();
        values.extend(system.iter().flat_map(|system| system.values.clone()));
        Ok(Self {
            name: dir
                .file_name()
                .map_or_else(|| "cases".into(), |name| name.to_string_lossy().into_owned()),
            dir: dir.to_owned(),
            system,
            values,
            timeout: SuiteFields::TIMEOUT.parse(&file)?.map_or(DEFAULT_TIMEOUT, |period| period.0),
            setup: SuiteFields::SETUP.get(&file).cloned(),
            features: SuiteFields::FEATURES.parse(&file)?.unwrap_or_default(),
            files,
        })
    }

    /// Reads one of its case files, and refuses a table of rows that would pass the limits.
    pub fn read_case(&self, path: &Path) -> Result<Node, InputError> {
        let file = self.files.load_own(path)?.only(path)?;
        if let Some(rows) = CaseFields::ROWS.get(&file) {
            let repeated =
                file.entries()?.iter().filter(|entry| entry.key != CaseFields::ROWS.name());
            let values = self.values.values().map(Size::of_json);
            let sizes = repeated.map(|entry| Size::of(&entry.value)).chain(values);
            let size = sizes.fold(Size::default(), std::ops::Add::add);
            Budget::foresee_steps(size * rows.items()?.len(), &rows.at)?;
        }
        let used = self.system.as_ref().map(|system| system.file.as_path());
        for dir in self.way_to(path).skip(1) {
            self.files.remark_once(dir, || strays::unused_systems(dir, used));
        }
        Ok(file)
    }

    /// Returns the remarks on the files that a case in `file` uses, to be shown beside its verdict.
    pub fn remarks(&self, file: &Path) -> Vec<String> {
        let settings = self.dir.join(SUITE_FILE);
        self.files.remarks(&self.way_to(file).chain([&*settings]).collect::<Vec<_>>())
    }

    /// Returns a path, and the directories that lie between it and the suite's directory.
    fn way_to<'a>(&self, path: &'a Path) -> impl Iterator<Item = &'a Path> {
        path.ancestors().take_while(|it| !self.dir.starts_with(it))
    }

    /// Returns the features that the system under test has.
    pub fn claimed(&self) -> impl Iterator<Item = &str> {
        let is_given = |name: &&String| self.system.iter().any(|it| it.values.contains_key(*name));
        (self.features.core.keys())
            .chain(self.features.given.keys().filter(is_given))
            .chain(self.system.iter().flat_map(|system| &system.features))
            .map(String::as_str)
    }
}
