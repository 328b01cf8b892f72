//! A suite: what `suite.yaml` says, and the system that it runs on.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Map, Value};

use super::files::Files;
use crate::error::{InputError, Position};
use crate::system::spec::SystemSpec;
use crate::yaml::{self, Node, Period};

pub(crate) const SUITE_FILE: &str = "suite.yaml";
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
        let path = dir.join(SUITE_FILE);
        // A file of nothing but comments still marks the suite's root.
        let file = match path.is_file() && !yaml::read(&path, yaml::Repeats::Refuse)?.is_empty() {
            true => yaml::read_one(&path)?,
            false => Node::from_json(Map::new().into(), &Position::whole(&path)),
        };
        file.only_keys(&["description", "system", "values", "timeout", "setup", "features"])?;
        file.field::<String>("description")?;
        let named: Option<String> = file.field("system")?;
        let system = system(named.as_deref().zip(file.get("system").map(|node| &node.at)))?;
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
            files: Files::default(),
        })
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
