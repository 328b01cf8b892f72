//! A suite: what `suite.yaml` says, and the system that it runs on.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Map, Value};

use super::files::Files;
use super::strays;
use super::system::SystemSpec;
use crate::support::error::{InputError, Position};
use crate::yaml::{Budget, Node, Period, Size};

pub(crate) const SUITE_FILE: &str = "suite.yaml";
pub(super) const FIELDS: [&str; 6] =
    ["description", "system", "values", "timeout", "setup", "features"];
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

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

/// Each feature's name, with what it promises.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Features {
    pub core: BTreeMap<String, String>,
    pub extended: BTreeMap<String, String>,
}

impl Features {
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.core.keys().chain(self.extended.keys()).map(String::as_str)
    }
}

impl Suite {
    /// `system` gives the system to run on, from the suite's own choice and where that is written.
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
        file.only_keys(&FIELDS)?;
        file.field::<String>("description")?;
        let named: Option<String> = file.field("system")?;
        let system = system(named.as_deref().zip(file.get("system").map(|node| &node.at)))?;
        match &system {
            Some(system) => files.remark(&path, system.remarks.iter().cloned()),
            None if named.is_none() => files.remark(&path, strays::unused_systems(dir, None)),
            None => {}
        }
        let mut values: Map<String, Value> = file.field("values")?.unwrap_or_default();
        values.extend(system.iter().flat_map(|system| system.values.clone()));
        Ok(Self {
            name: dir
                .file_name()
                .map_or_else(|| "cases".into(), |name| name.to_string_lossy().into_owned()),
            dir: dir.to_owned(),
            system,
            values,
            timeout: file.field::<Period>("timeout")?.map_or(DEFAULT_TIMEOUT, |period| period.0),
            setup: file.get("setup").cloned(),
            features: file.field("features")?.unwrap_or_default(),
            files,
        })
    }

    /// The document of one of its case files.
    pub fn read_case(&self, path: &Path) -> Result<Node, InputError> {
        let file = self.files.load_own(path)?.only(path)?;
        if let Some(rows) = file.get("rows") {
            let repeated = file.entries()?.iter().filter(|entry| entry.key != "rows");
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

    /// What should stand beside the verdict of a case in `file`, about the files that it rests on.
    pub fn remarks(&self, file: &Path) -> Vec<String> {
        let settings = self.dir.join(SUITE_FILE);
        self.files.remarks(&self.way_to(file).chain([&*settings]).collect::<Vec<_>>())
    }

    /// A path, and the directories that lie between it and the suite's.
    fn way_to<'a>(&self, path: &'a Path) -> impl Iterator<Item = &'a Path> {
        path.ancestors().take_while(|it| !self.dir.starts_with(it))
    }

    /// The features that the system under test has.
    pub fn claimed(&self) -> impl Iterator<Item = &str> {
        self.features
            .core
            .keys()
            .chain(self.system.iter().flat_map(|system| &system.features))
            .map(String::as_str)
    }
}
