//! The Secret in which Helm keeps a release, so that `helm upgrade` and `helm list` find ours.

use std::collections::BTreeMap;
use std::io::{self, Write};

use base64::prelude::*;
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use kube::api::{ListParams, ObjectMeta, PostParams};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use super::hook::{Hook, has_generated_name};
use super::{Chart, MANAGER};
use crate::api::{Api, Object};
use crate::format::system::Manifest;
use crate::support::error::{Doing, Error};
use crate::support::sync::locked;
use crate::system::install::{Installer, Queue};
use crate::yaml::{self, Node};

/// The key of the Secret's data that holds the release.
const KEY: &str = "release";

/// A release as Helm prints and stores it. It leaves out Helm 4's `apply_method`, so that an upgrade
/// takes the objects to have been created and not applied, as they were.
#[derive(Serialize, Deserialize)]
pub(super) struct Record {
    name: String,
    namespace: String,
    version: u32,
    info: Info,
    chart: Box<RawValue>,
    config: Option<Value>,
    #[serde(default)]
    manifest: String,
    #[serde(default)]
    pub hooks: Vec<StoredHook>,
}

#[derive(Serialize, Deserialize)]
struct Info {
    first_deployed: String,
    last_deployed: String,
    status: String,
    description: String,
    notes: Option<String>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct StoredHook {
    name: String,
    kind: String,
    pub path: String,
    pub manifest: String,
    events: Vec<String>,
    weight: i64,
    delete_policies: Vec<String>,
}

impl Record {
    /// Reads the output of `helm install --output=json`, which may begin with other lines.
    pub fn parse(printed: &str) -> Result<Self, Error> {
        let json = printed.lines().find(|line| line.starts_with('{')).unwrap_or(printed);
        serde_json::from_str(json).doing("read the release that Helm printed")
    }

    /// Makes these the release's objects and hooks.
    pub fn hold(&mut self, manifests: &[Manifest]) {
        let text = |Manifest { object, at, .. }: &Manifest| {
            let mut written = object.0.clone();
            if has_generated_name(object) {
                written["metadata"].as_object_mut().map(|metadata| metadata.remove("name"));
            }
            yaml::write(&Node::from_json(written, at))
        };
        (self.manifest, self.hooks) = Default::default();
        for manifest in manifests {
            match Hook::of(manifest) {
                None => self.manifest += &format!("---\n{}", text(manifest)),
                Some(hook) if hook.is_known() => self.hooks.push(StoredHook {
                    name: hook.written_name().to_owned(),
                    kind: manifest.object.kind().to_owned(),
                    path: format!("{}/{}", manifest.object.kind(), manifest.object.name()),
                    manifest: text(manifest),
                    events: hook
                        .events
                        .iter()
                        .map(|it| it.replace("test-success", "test"))
                        .collect(),
                    weight: hook.weight,
                    delete_policies: hook.delete_policies,
                }),
                Some(_) => {}
            }
        }
    }

    /// Stores the release as deployed. A release of its name that somebody else has made stays as
    /// it is.
    pub async fn store(mut self, chart: &Chart, queue: &mut Queue<'_>) -> Result<(), Error> {
        let Installer { api, installation, .. } = queue.installer;
        self.info.description = match chart.is_installed(&queue.installer) {
            true => supersede(api, chart).await.map(|()| "Upgrade complete")?,
            false if exists(api, chart).await? => return Ok(()),
            false => "Install complete",
        }
        .to_owned();
        self.info.status = "deployed".to_owned();
        locked(&installation.releases).insert(chart.identity());
        let data = self.pack().doing("compress the release")?;
        let (name, version) = (self.name.as_str(), &*self.version.to_string());
        let labels =
            [("owner", "helm"), ("name", name), ("status", "deployed"), ("version", version)];
        let secret = Secret {
            metadata: ObjectMeta {
                name: Some(format!("sh.helm.release.v1.{name}.v{version}")),
                namespace: Some(chart.namespace.clone()),
                labels: Some(labels.map(|(key, value)| (key.to_owned(), value.to_owned())).into()),
                ..ObjectMeta::default()
            },
            type_: Some("helm.sh/release.v1".to_owned()),
            data: Some(data),
            ..Secret::default()
        };
        let secret = Object(serde_json::to_value(secret).expect("a Secret is plain data"));
        // Helm copies a release's labels, ours included, to its later revisions.
        locked(&installation.secret_namespaces).insert(Some(chart.namespace.clone()));
        queue.write_now(&Manifest::new(secret, &chart.entry.at), MANAGER).await.map(drop)
    }

    /// Returns the data of the Secret that holds it.
    fn pack(&self) -> io::Result<BTreeMap<String, ByteString>> {
        let mut packed = GzEncoder::new(Vec::new(), Compression::default());
        packed.write_all(&serde_json::to_vec(self)?)?;
        let text = BASE64_STANDARD.encode(packed.finish()?);
        Ok(BTreeMap::from([(KEY.to_owned(), ByteString(text.into()))]))
    }

    fn unpack(secret: &Secret) -> io::Result<Self> {
        let text = secret.data.as_ref().and_then(|data| data.get(KEY)).map_or(&[][..], |it| &it.0);
        let packed = BASE64_STANDARD.decode(text).map_err(io::Error::other)?;
        Ok(serde_json::from_str(&io::read_to_string(GzDecoder::new(&packed[..]))?)?)
    }
}

/// Marks the deployed revision of the chart's release as superseded.
async fn supersede(api: &Api, chart: &Chart) -> Result<(), Error> {
    let secrets = kube::Api::<Secret>::namespaced(api.client().clone(), &chart.namespace);
    let deployed = format!("owner=helm,name={},status=deployed", chart.release);
    let doing = format!("supersede the Helm release {}", chart.release);
    for mut secret in secrets.list(&ListParams::default().labels(&deployed)).await.doing(&doing)? {
        let mut record = Record::unpack(&secret).doing(&doing)?;
        record.info.status = "superseded".to_owned();
        secret.data = Some(record.pack().doing(&doing)?);
        secret.labels_mut().insert("status".to_owned(), record.info.status);
        secrets.replace(&secret.name_any(), &PostParams::default(), &secret).await.doing(&doing)?;
    }
    Ok(())
}

/// Whether the cluster has any revision of the chart's release.
pub(super) async fn exists(api: &Api, chart: &Chart) -> Result<bool, Error> {
    let secrets = kube::Api::<Secret>::namespaced(api.client().clone(), &chart.namespace);
    let revisions = ListParams::default().labels(&format!("owner=helm,name={}", chart.release));
    let found = secrets.list_metadata(&revisions).await;
    Ok(!found.doing(format_args!("look for the Helm release {}", chart.release))?.items.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Helm 4.2.1 prints these two lines for a chart from a registry.
    #[test]
    fn lines_before_the_release_are_skipped() {
        let info =
            r#"{"first_deployed": "", "last_deployed": "", "status": "", "description": ""}"#;
        let release = format!(
            r#"{{"name": "a", "namespace": "n", "version": 1, "chart": {{}}, "info": {info}}}"#
        );
        let printed = format!("Pulled: r.invalid/a:1\nDigest: sha256:0\n{release}\n");
        assert_eq!(Record::parse(&printed).unwrap().name, "a");
    }
}
