//! Writes the system that `operator-basics` needs, from the manifests of a release.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

use super::{plainest, relative, write};
use crate::api::Object;
use crate::commands::schema::Format;
use crate::expr::template::literal;
use crate::format::system::{self, Manifest};
use crate::support::error::{Doing, Error, InputError, Position};
use crate::system::containers::workload::{PodSource, all_containers};
use crate::yaml::{self, Node};

/// A release of an operator.
#[derive(Debug, Clone, clap::Args)]
pub struct Release {
    /// Write a system for the suite operator-basics, from the manifests in this file or directory
    #[arg(long = "release", value_name = "PATH", conflicts_with = "crds")]
    pub manifests: Option<PathBuf>,
    /// A file with an object for the operator to work on, after any that it needs [default: the
    /// plainest object of the only CRD]
    #[arg(long, value_name = "FILE", requires = "manifests")]
    sample: Option<PathBuf>,
    /// An image of the release, as an archive, an OCI layout or a name; may be repeated [default:
    /// the names in the manifests]
    #[arg(long = "image", value_name = "IMAGE", requires = "manifests")]
    images: Vec<String>,
}

impl Release {
    /// Writes `system.yaml` into `directory`, and returns the files. It overwrites nothing.
    pub fn init(&self, directory: &Path) -> Result<Vec<PathBuf>, Error> {
        let path = self.manifests.as_deref().ok_or_else(|| InputError::new("give --release"))?;
        let (manifests, at) = (system::read_path(path)?, Position::whole(path));
        let objects = || manifests.iter().map(|manifest| &manifest.object);
        let workloads: Vec<_> = objects().filter_map(PodSource::of).collect();
        let Some((first, _)) = workloads.iter().find(|(source, _)| !source.ends) else {
            return Err(at.error("there is no Deployment here, so nothing would run").into());
        };
        let crds: Vec<_> =
            manifests.iter().filter(|it| it.object.kind() == "CustomResourceDefinition").collect();
        let (sample, prerequisites) = self.objects(&crds, &at)?;
        let near =
            |path: &Path| relative(path, directory).doing(format_args!("find {}", path.display()));
        let mut images = BTreeSet::new();
        for image in &self.images {
            let is_file = Path::new(image).exists();
            images.insert(if is_file {
                near(image.as_ref())?.display().to_string()
            } else {
                image.clone()
            });
        }
        if images.is_empty() {
            let containers = workloads.iter().flat_map(|(_, spec)| all_containers(spec));
            images.extend(containers.filter_map(|container| container.image.clone()));
        }
        let electing: Vec<_> = objects().filter(|it| elects_leader(it, &manifests)).collect();
        let second_replica = electing.iter().filter(|it| it.0["spec"]["replicas"].as_u64() < Some(2)).map(|it| {
            json!({"target": {"kind": it.kind(), "name": it.name()}, "merge": {"spec": {"replicas": 2}}})
        });
        let mut entry = vec![("manifests", json!(near(path)?))];
        entry.extend(
            Some(Vec::from_iter(second_replica))
                .filter(|it| !it.is_empty())
                .map(|it| ("patches", it.into())),
        );
        let mut values = vec![("ready", ready(&sample, &crds)), ("sample", sample.0)];
        values.extend((!prerequisites.is_empty()).then(|| ("prerequisites", json!(prerequisites))));

        let text = |fields: Vec<(&str, Value)>| {
            let node =
                |(key, value): (&str, _)| (key.to_owned(), Node::from_json(literal(value), &at));
            yaml::write(&Node::map(fields.into_iter().map(node), &at))
        };
        let map = |fields: Vec<(&str, Value)>| Value::from_iter(fields);
        let system = format!(
            include_str!("release.yaml.in"),
            release = text(vec![
                ("name", first.name.as_str().into()),
                ("install", json!([map(entry)])),
                ("images", json!(images)),
            ]),
            features = if electing.is_empty() { "# " } else { "" },
            values = text(vec![("values", map(values))]),
        );
        write(directory, vec![("system.yaml".to_owned(), Format::System, system)])
    }

    /// Returns the sample, and the objects that it needs. None of them names a namespace.
    fn objects(
        &self,
        crds: &[&Manifest],
        release: &Position,
    ) -> Result<(Object, Vec<Object>), InputError> {
        let mut objects = match (&self.sample, crds) {
            (Some(file), _) => system::read_path(file)?.into_iter().map(|it| it.object).collect(),
            (None, [only]) => {
                let mut plainest = plainest(only)?;
                plainest.0["metadata"] = json!({"name": "sample"});
                vec![plainest]
            }
            (None, _) => {
                let count = crds.len();
                return Err(
                    release.error(format_args!("there are {count} CRDs here; give --sample"))
                );
            }
        };
        objects.retain(|object: &Object| object.kind() != "Namespace");
        for Object(object) in &mut objects {
            object["metadata"].as_object_mut().map(|metadata| metadata.remove("namespace"));
            // A status of the sample's own would pass for the operator's.
            object.as_object_mut().map(|fields| fields.remove("status"));
        }
        let is_operators = |it: &Object| crds.is_empty() || version_of(it, crds).is_some();
        let place = objects.iter().rposition(is_operators).ok_or_else(|| {
            let file = Position::whole(self.sample.as_deref().unwrap_or(&release.file));
            file.error("no object here is of a kind and a version that the release defines")
        })?;
        Ok((objects.remove(place), objects))
    }
}

/// Returns the entry of a CRD's `versions` that describes the object.
fn version_of<'a>(object: &Object, crds: &[&'a Manifest]) -> Option<&'a Value> {
    let (group, version) = object.api_version().split_once('/')?;
    let mut specs = crds.iter().map(|crd| &crd.object.0["spec"]);
    let spec = specs.find(|it| it["group"] == group && it["names"]["kind"] == object.kind())?;
    spec["versions"].as_array()?.iter().find(|it| it["name"] == version)
}

/// Guesses what Ready means. It is the first condition that `kubectl get` shows, or else `Ready`.
fn ready(sample: &Object, crds: &[&Manifest]) -> Value {
    static CONDITION: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"conditions\[\?\(@\.type *== *['"](\w+)['"]\)\]\.status"#).expect("a constant")
    });
    let columns = version_of(sample, crds).and_then(|it| it["additionalPrinterColumns"].as_array());
    let paths = columns.into_iter().flatten().filter_map(|column| column["jsonPath"].as_str());
    let shown: Vec<_> =
        paths.filter_map(|path| Some(CONDITION.captures(path)?.get(1)?.as_str())).collect();
    let name = shown.first().filter(|_| !shown.contains(&"Ready")).unwrap_or(&"Ready");
    json!({"conditions": [{"type": name, "status": "True"}]})
}

/// Whether a Deployment seems to elect a leader: its ServiceAccount may update Leases, and no
/// argument switches the election off.
fn elects_leader(workload: &Object, manifests: &[Manifest]) -> bool {
    let has =
        |list: &Value, text: &str| list.as_array().is_some_and(|it| it.iter().any(|it| it == text));
    let items = |list: &'_ Value| list.as_array().cloned().unwrap_or_default();
    let pod = &workload.0["spec"]["template"]["spec"];
    let objects = || manifests.iter().map(|manifest| &manifest.object);
    let is_bound = |role: &Object| {
        objects().any(|Object(binding)| {
            (&binding["roleRef"]["kind"], &binding["roleRef"]["name"])
                == (&role.0["kind"], &role.0["metadata"]["name"])
                && items(&binding["subjects"])
                    .iter()
                    .any(|it| it["name"] == pod["serviceAccountName"])
        })
    };
    let grants = |rule: &Value| has(&rule["resources"], "leases") && has(&rule["verbs"], "update");
    let words = items(&pod["containers"])
        .into_iter()
        .flat_map(|it| [items(&it["command"]), items(&it["args"])]);
    let is_off = words.flatten().any(|it| {
        it.as_str().is_some_and(|it| it.contains("leader-elect") && it.ends_with("=false"))
    });
    workload.kind() == "Deployment"
        && !is_off
        && objects().any(|role| items(&role.0["rules"]).iter().any(grants) && is_bound(role))
}
