//! The volumes of a pod that really runs, as directories among the system's files.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use k8s_openapi::api::core::v1::{Container, Pod, PodSpec, Volume};
use kube::ResourceExt;

use super::runtime::Bind;
use crate::images::Root;
use crate::system::kubelet::mounts::Mount;
use crate::system::kubelet::variables::{Variables, expand_exactly};

/// The place of each volume, and whether it is read-only.
pub(super) struct Volumes(BTreeMap<String, (PathBuf, bool)>);

impl Volumes {
    /// Makes the volumes that start empty. It also returns those whose files come from the API
    /// server. `shared` holds what outlives the pod, and `own` the rest.
    pub fn make(
        pod: &Pod,
        spec: &PodSpec,
        shared: &Path,
        own: &Path,
    ) -> io::Result<(Self, Vec<Mount>)> {
        let (mut places, mut projected) = (BTreeMap::new(), Vec::new());
        for volume in spec.volumes.iter().flatten() {
            let place = lasting_place(pod, spec, volume, shared)
                .transpose()?
                .unwrap_or_else(|| own.join("volumes").join(&volume.name));
            match volume.host_path.as_ref().and_then(|host| host.type_.as_deref()) {
                Some("File" | "FileOrCreate" | "Socket" | "CharDevice" | "BlockDevice") => {
                    touch(&place)?
                }
                _ if place.exists() => {}
                _ => fs::create_dir_all(&place)?,
            }
            let mount = Mount::whole(volume, place.clone());
            let is_claimed_read_only =
                volume.persistent_volume_claim.as_ref().and_then(|it| it.read_only);
            places.insert(
                volume.name.clone(),
                (place, mount.is_projected() || is_claimed_read_only == Some(true)),
            );
            projected.extend(Some(mount).filter(Mount::is_projected));
        }
        Ok((Self(places), projected))
    }

    pub fn binds(&self, container: &Container, variables: &Variables) -> io::Result<Vec<Bind>> {
        let mut binds = Vec::new();
        for mount in container.volume_mounts.iter().flatten() {
            let Some((volume, is_read_only)) = self.0.get(&mount.name) else { continue };
            let expanded = mount.sub_path_expr.as_ref().map(|it| expand_exactly(it, variables));
            // An earlier container may have put a link there.
            let source =
                Root(volume).outside(expanded.or(mount.sub_path.clone()).unwrap_or_default())?;
            if !source.exists() {
                fs::create_dir_all(&source)?;
            }
            let is_read_only = *is_read_only || mount.read_only == Some(true);
            binds.push(Bind { source, place: mount.mount_path.clone().into(), is_read_only });
        }
        Ok(binds)
    }
}

/// A claim keeps its files for the next pod. A host path is never this machine's: each simulated node
/// has an empty root of its own.
fn lasting_place(
    pod: &Pod,
    spec: &PodSpec,
    volume: &Volume,
    shared: &Path,
) -> Option<io::Result<PathBuf>> {
    if let Some(claim) = &volume.persistent_volume_claim {
        return Some(
            Root(&shared.join("claims").join(pod.namespace()?)).outside(&claim.claim_name),
        );
    }
    let node = shared.join("nodes").join(spec.node_name.as_ref()?);
    Some(Root(&node).outside(&volume.host_path.as_ref()?.path))
}

pub(super) fn touch(file: &Path) -> io::Result<()> {
    file.parent().map_or(Ok(()), fs::create_dir_all)?;
    fs::File::options().append(true).create(true).open(file).map(drop)
}
