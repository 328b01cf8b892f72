//! The Secrets and ConfigMaps that a container reads, kept current.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use futures::StreamExt;
use futures::stream::{BoxStream, SelectAll};
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::runtime::watcher;
use kube::{Api, Client};

use super::watch::snapshots;

/// Keys, or relative paths, and their contents.
pub(crate) type Data = BTreeMap<String, Vec<u8>>;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum ConfigSource {
    Secret(String),
    ConfigMap(String),
}

impl fmt::Display for ConfigSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Secret(name) => write!(f, "Secret {name}"),
            Self::ConfigMap(name) => write!(f, "ConfigMap {name}"),
        }
    }
}

/// What a container needs and cannot have yet. As under a kubelet, it may still appear.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Missing {
    #[error("{0} does not exist")]
    Source(ConfigSource),
    #[error("{0} has no key `{1}`")]
    Key(ConfigSource, String),
}

/// The data of each source that exists.
#[derive(Clone, Default)]
pub(crate) struct Contents(pub(super) BTreeMap<ConfigSource, Data>);

impl Contents {
    pub fn all(&self, source: &ConfigSource, optional: bool) -> Result<Data, Missing> {
        match self.0.get(source) {
            None if !optional => Err(Missing::Source(source.clone())),
            data => Ok(data.cloned().unwrap_or_default()),
        }
    }

    pub fn key(
        &self,
        source: &ConfigSource,
        key: &str,
        optional: bool,
    ) -> Result<Option<Vec<u8>>, Missing> {
        match self.all(source, optional)?.remove(key) {
            None if !optional => Err(Missing::Key(source.clone(), key.to_owned())),
            value => Ok(value),
        }
    }
}

pub(crate) struct Sources {
    pub contents: Contents,
    changes: SelectAll<BoxStream<'static, (ConfigSource, Option<Data>)>>,
}

impl Sources {
    /// Starts to watch the sources, and returns once each has been looked up.
    pub async fn watch(client: &Client, namespace: &str, wanted: BTreeSet<ConfigSource>) -> Self {
        let changes = wanted.iter().map(|source| changes(client, namespace, source)).collect();
        let mut sources = Self { contents: Contents::default(), changes };
        let mut unseen = wanted;
        while !unseen.is_empty() {
            unseen.remove(&sources.changed().await);
        }
        sources
    }

    pub async fn changed(&mut self) -> ConfigSource {
        let Some((source, data)) = self.changes.next().await else {
            return std::future::pending().await;
        };
        match data {
            Some(data) => self.contents.0.insert(source.clone(), data),
            None => self.contents.0.remove(&source),
        };
        source
    }
}

fn changes(
    client: &Client,
    namespace: &str,
    source: &ConfigSource,
) -> BoxStream<'static, (ConfigSource, Option<Data>)> {
    let named = |name| watcher::Config::default().fields(&format!("metadata.name={name}"));
    let data = match source {
        ConfigSource::Secret(name) => {
            snapshots(Api::namespaced(client.clone(), namespace), named(name))
                .map(|mut found| found.pop().map(secret_data))
                .boxed()
        }
        ConfigSource::ConfigMap(name) => {
            snapshots(Api::namespaced(client.clone(), namespace), named(name))
                .map(|mut found| found.pop().map(config_data))
                .boxed()
        }
    };
    let source = source.clone();
    data.map(move |data| (source.clone(), data)).boxed()
}

fn secret_data(secret: Secret) -> Data {
    secret.data.into_iter().flatten().map(|(key, value)| (key, value.0)).collect()
}

fn config_data(config: ConfigMap) -> Data {
    let text = config.data.into_iter().flatten().map(|(key, value)| (key, value.into_bytes()));
    let binary = config.binary_data.into_iter().flatten().map(|(key, value)| (key, value.0));
    text.chain(binary).collect()
}
