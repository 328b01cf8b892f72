//! The digests of what a system runs.

use std::collections::BTreeSet;
use std::os::unix::fs::PermissionsExt;

use k8s_openapi::api::core::v1::Pod;
use kube::api::ListParams;
use sha2::{Digest, Sha256};

use crate::api::Api;
use crate::format::system::SystemSpec;
use crate::report::certificate::Image;
use crate::support::error::{Doing, Error};
use crate::system::ready::Workload;

/// Returns the images as the nodes report them, with their digests, since a tag may later mean
/// another image.
pub(super) async fn of_pods(api: &Api, workloads: &[Workload]) -> Result<Vec<Image>, Error> {
    let mut images = BTreeSet::new();
    for workload in workloads {
        let own = ListParams::default().labels_from(&workload.selector(api).await?);
        let pods = kube::Api::<Pod>::namespaced(api.client().clone(), &workload.namespace);
        let pods = pods.list(&own).await.doing(format_args!("list the pods of {workload}"))?;
        images.extend(pods.into_iter().flat_map(|pod| of_pod(pod, workload.to_string())));
    }
    Ok(Vec::from_iter(images))
}

/// Returns the images that have really run on simulated nodes. A simulated container has no digest.
pub(super) async fn on_simulated_nodes(api: &Api) -> Result<Vec<Image>, Error> {
    let pods = kube::Api::<Pod>::all(api.client().clone());
    let pods = pods.list(&ListParams::default()).await.doing("list the pods")?;
    let images = pods.into_iter().flat_map(|pod| {
        let of = format!("a pod in {}", pod.metadata.namespace.as_deref().unwrap_or_default());
        of_pod(pod, of)
    });
    Ok(Vec::from_iter(BTreeSet::from_iter(images.filter(|image| image.digest.is_some()))))
}

fn of_pod(pod: Pod, of: String) -> impl Iterator<Item = Image> {
    let lists =
        pod.status.map(|status| [status.init_container_statuses, status.container_statuses]);
    lists.into_iter().flatten().flatten().flatten().map(move |container| Image {
        of: of.clone(),
        digest: container.image_id.find("sha256:").map(|at| container.image_id[at..].into()),
        name: container.image,
    })
}

/// Returns every program that a host process names, since its command may be a wrapper.
pub(super) fn of_processes(system: &SystemSpec) -> Result<Vec<Image>, Error> {
    let mut images = Vec::new();
    for process in system.processes.iter().filter(|process| !process.words().is_empty()) {
        let mut programs: BTreeSet<_> = process.named_paths(system.dir()).collect();
        programs.insert(crate::system::programs::program(process, system)?);
        programs.retain(|path| {
            path.metadata().is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0)
        });
        for path in programs {
            let bytes = std::fs::read(&path).doing(format_args!("read {}", path.display()))?;
            images.push(Image {
                of: format!("process {}", process.name),
                name: path.file_name().unwrap_or_default().to_string_lossy().into_owned(),
                digest: Some(format!("sha256:{}", hex::encode(Sha256::digest(bytes)))),
            });
        }
    }
    Ok(images)
}
