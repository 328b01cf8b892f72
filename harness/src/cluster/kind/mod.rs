//! The `kind` provider: a real cluster in Docker containers.

mod config;
mod containerd;
mod docker;
mod images;
mod layer;
mod node_image;
mod program;
mod ready;
mod record;
mod redirect;
mod reference;
mod spec;

use std::collections::BTreeSet;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use tokio::sync::Mutex;
use tokio_util::task::AbortOnDropHandle;

pub(crate) use containerd::TaskAction;
pub(crate) use images::Image;
pub use node_image::{NodeFile, NodeImageOptions, node_image};
use program::Create;
use record::Record;
pub(crate) use record::remove_blocking;
pub(crate) use spec::{KindOptions, KindSpec};

use super::backend::RunningCluster;
use super::{Capability, Provider, kubeconfig, nodes};
use crate::api::{Api, container_statuses};
use crate::support::error::{Doing, Error};
use crate::support::progress::Progress;

/// What runc says when the engine lacks a capability that `--privileged` asks for.
const PRIVILEGE_REFUSED: &str = "unable to apply caps";

/// A kind cluster that is ready. It is deleted with its directory, by [`remove_blocking`].
pub(crate) struct KindCluster {
    nodes: Vec<String>,
    api: Api,
    /// The images that this process has loaded and then found complete on every node.
    loaded: Mutex<Vec<Image>>,
}

impl KindCluster {
    /// Creates a cluster whose files live in `directory`. After a failure its logs are kept and
    /// its containers are gone. If this is cancelled, they go with the directory.
    pub async fn boot(
        spec: &KindSpec,
        directory: &Path,
        progress: &Progress,
    ) -> Result<(Arc<Self>, RunningCluster), Error> {
        let record = Record::claim(spec, directory).await?;
        let error = match Self::create(spec, &record, directory, progress).await {
            Ok(booted) => return Ok(booted),
            Err(error) => error.to_string(),
        };
        let mut lines = vec![error.clone()];
        if error.contains(PRIVILEGE_REFUSED) {
            lines.push(
                "this Docker may not start privileged containers, and a kind node is one; \
                 `--provider local` needs no Docker"
                    .into(),
            );
        }
        lines.push(match keep_logs(&record, &error).await {
            Ok(logs) => format!("logs are in {}", logs.display()),
            Err(error) => format!("cannot keep the logs: {error}"),
        });
        lines.extend(record::remove(directory).await.err().map(|error| error.to_string()));
        Err(Error::Setup(lines.join("\n")))
    }

    async fn create(
        spec: &KindSpec,
        record: &Record,
        directory: &Path,
        progress: &Progress,
    ) -> Result<(Arc<Self>, RunningCluster), Error> {
        let what = "create the kind cluster";
        let (kind, name) = (record.kind.clone(), record.name.clone());
        progress.stage(format_args!("creating the kind cluster {name}"));
        let (config, kubeconfig) = (directory.join("kind.yaml"), directory.join(kubeconfig::FILE));
        std::fs::write(&config, spec.config.to_text()).doing(what)?;
        if record.closed_network {
            docker::create_closed_network(&name).await.doing(what)?;
        }
        kind.create(&Create {
            name: &name,
            config: &config,
            kubeconfig: &kubeconfig,
            image: spec.image.as_deref(),
            closed_network: record.closed_network.then_some(&name),
            directory: &spec.directory,
        })
        .await
        .doing(what)?;

        progress.stage("waiting for its nodes");
        let what = "reach the kind cluster";
        let nodes = kind.nodes(&name).await.doing(what)?;
        if nodes.is_empty() {
            return Err(Error::Setup(format!("kind lists no node of {name}")));
        }
        let mut capabilities = BTreeSet::from([
            Capability::Kubelet,
            Capability::SimulatedNodes,
            Capability::Proxy,
            Capability::FuseDevice,
        ]);
        for node in &nodes {
            let test =
                docker::inside(node, &["test", "-c", "/dev/fuse"]).output().await.doing(what)?;
            if !test.status.success() {
                capabilities.remove(&Capability::FuseDevice);
            }
        }
        let cluster = RunningCluster::new(Provider::Kind, directory, capabilities).await?;
        ready::wait(cluster.api.client(), &nodes, spec.pod_network).await?;
        let api = cluster.api.clone();
        let this = Arc::new(Self { nodes, api, loaded: Mutex::default() });
        Ok((this.clone(), RunningCluster { kind: Some(this), ..cluster }))
    }

    /// Runs the simulated nodes, and returns when the container of a real node stops.
    pub async fn run(&self) -> Error {
        let _simulation = AbortOnDropHandle::new(tokio::spawn(nodes::simulate(
            self.api.clone(),
            Default::default(),
        )));
        let stops = self.nodes.iter().map(|node| {
            Box::pin(async move {
                match docker::wait(node).await {
                    Ok(()) => Error::Setup(format!("the kind node {node} has stopped")),
                    Err(error) => Error::Setup(format!("the kind node {node} is lost: {error}")),
                }
            })
        });
        futures::future::select_all(stops).await.0
    }

    /// Acts on each running container of a pod.
    pub async fn act(&self, pod: &Pod, action: TaskAction) -> Result<(), Error> {
        let (name, node) = (pod.name_any(), pod.spec.as_ref().and_then(|it| it.node_name.as_ref()));
        let Some(node) = node.filter(|node| self.nodes.contains(node)) else {
            return Err(Error::Setup(format!("the pod {name} is on no node of kind")));
        };
        let running = container_statuses(pod)
            .filter(|it| it.state.as_ref().is_some_and(|state| state.running.is_some()))
            .filter_map(|it| it.container_id.as_deref());
        let acts = Vec::from_iter(running.map(|id| containerd::act(node, action, id)));
        let done: Result<(), _> = futures::future::join_all(acts).await.into_iter().collect();
        done.doing(format_args!("reach the containers of the pod {name}"))
    }

    /// Makes each image usable on every node.
    pub async fn load(&self, images: &[Image], progress: &Progress) -> Result<(), Error> {
        let mut loaded = self.loaded.lock().await;
        for image in images {
            if loaded.contains(image) {
                continue;
            }
            progress.stage(format_args!("loading {}", image.names.join(", ")));
            // Even a load that fails may leave these names pointing at the new image, so earlier
            // images of the same names no longer count as loaded.
            loaded.retain(|earlier| !earlier.names.iter().any(|name| image.names.contains(name)));
            image.load(&self.nodes).await?;
            loaded.push(image.clone());
        }
        Ok(())
    }
}

/// Exports the nodes' logs to a directory that outlives the cluster's own.
async fn keep_logs(record: &Record, error: &str) -> std::io::Result<PathBuf> {
    let logs = tempfile::Builder::new()
        .prefix(&format!("{}-logs-", record.name))
        .permissions(PermissionsExt::from_mode(0o700))
        .tempdir()?
        .keep();
    std::fs::write(logs.join("error.txt"), error)?;
    // The export fails for a node that never started, yet keeps what Docker knows of it.
    if let Err(error) = record.kind.export_logs(&record.name, &logs).await {
        std::fs::write(logs.join("export-error.txt"), error.to_string())?;
    }
    Ok(logs)
}
