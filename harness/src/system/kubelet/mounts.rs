//! A pod's volumes, as directories that follow their Secrets and ConfigMaps.

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};
use std::{fs, io};

use k8s_openapi::api::core::v1::{
    Container, DownwardAPIVolumeFile, KeyToPath, PodSpec, Volume, VolumeProjection,
};

use super::downward::Downward;
use super::sources::{ConfigSource, Contents, Data, Missing};
use crate::support::error::{Doing, Error};
use crate::system::log::Log;

/// The name of the link to the directory with the current files, as in a kubelet's volumes.
const CURRENT: &str = "..data";

pub(crate) struct Mount {
    path: PathBuf,
    sub_path: Option<String>,
    /// The sources of the files. There are none for a volume that starts empty, or that only a real
    /// node could supply.
    parts: Vec<Part>,
    modes: Modes,
    written: Option<Data>,
}

/// The permissions that a volume gives its files.
#[derive(Default)]
struct Modes {
    default: Option<i32>,
    by_path: BTreeMap<String, Option<i32>>,
}

enum Part {
    Object { source: ConfigSource, items: Vec<KeyToPath>, optional: bool },
    Fields(Vec<DownwardAPIVolumeFile>),
    Token { path: String, audience: String },
}

impl Mount {
    pub fn all(pod: &PodSpec, container: &Container, root: &Path) -> Vec<Self> {
        let mounts = container.volume_mounts.iter().flatten().map(|mount| {
            let volume = pod.volumes.iter().flatten().find(|volume| volume.name == mount.name);
            Self {
                sub_path: mount.sub_path.clone().filter(|path| !path.is_empty()),
                ..Self::whole(
                    &volume.cloned().unwrap_or_default(),
                    beneath(root, &mount.mount_path),
                )
            }
        });
        mounts.collect()
    }

    /// All of a volume, in the directory `path`.
    pub fn whole(volume: &Volume, path: PathBuf) -> Self {
        let parts = parts(volume);
        let default = (volume.secret.as_ref().and_then(|it| it.default_mode))
            .or(volume.config_map.as_ref().and_then(|it| it.default_mode))
            .or(volume.downward_api.as_ref().and_then(|it| it.default_mode))
            .or(volume.projected.as_ref().and_then(|it| it.default_mode));
        let mut by_path = BTreeMap::new();
        for part in &parts {
            match part {
                Part::Object { items, .. } => {
                    by_path.extend(items.iter().map(|it| (it.path.clone(), it.mode)))
                }
                Part::Fields(items) => {
                    by_path.extend(items.iter().map(|it| (it.path.clone(), it.mode)))
                }
                Part::Token { .. } => {}
            }
        }
        Self { path, sub_path: None, parts, modes: Modes { default, by_path }, written: None }
    }

    /// Whether its files come from the API server, which makes it read-only in a container.
    pub fn is_projected(&self) -> bool {
        !self.parts.is_empty()
    }

    /// Writes each mount whose sources exist. If another mount still lacks a source, it returns
    /// that.
    pub fn sync<'a>(
        mounts: impl IntoIterator<Item = &'a mut Self>,
        contents: &Contents,
        downward: &Downward,
        log: &Log,
    ) -> Result<Option<Missing>, Error> {
        for (source, data) in &contents.0 {
            if let ConfigSource::Secret(_) = source {
                data.values().for_each(|value| log.add_secret(value));
            }
        }
        let mut absent = None;
        for mount in mounts {
            match mount.files(contents, downward) {
                Ok(files) => mount.write(files).doing("write its mounts")?,
                Err(missing) => absent = Some(missing),
            }
        }
        Ok(absent)
    }

    pub fn sources(&self) -> impl Iterator<Item = ConfigSource> {
        self.parts.iter().filter_map(|part| match part {
            Part::Object { source, .. } => Some(source.clone()),
            _ => None,
        })
    }

    fn files(&self, contents: &Contents, downward: &Downward) -> Result<Data, Missing> {
        let mut files = Data::new();
        for part in &self.parts {
            match part {
                Part::Object { source, items, optional } if items.is_empty() => {
                    files.extend(contents.all(source, *optional)?);
                }
                Part::Object { source, items, optional } => {
                    for item in items {
                        let value = contents.key(source, &item.key, *optional)?;
                        files.extend(value.map(|value| (item.path.clone(), value)));
                    }
                }
                Part::Fields(items) => files.extend(items.iter().filter_map(|item| {
                    let value = match &item.resource_field_ref {
                        Some(field) => downward.resource(field, None)?,
                        None => downward.field(&item.field_ref.as_ref()?.field_path),
                    };
                    Some((item.path.clone(), value.into_bytes()))
                })),
                Part::Token { path, audience } => {
                    files.insert(path.clone(), downward.tokens.get(audience).into());
                }
            }
        }
        Ok(files)
    }

    /// Brings the directory up to date.
    fn write(&mut self, files: Data) -> io::Result<()> {
        match (&self.sub_path, &self.written) {
            (_, Some(written)) if *written == files => {}
            // A kubelet never updates a mount with a sub-path either.
            (Some(_), Some(_)) => {}
            _ if self.parts.is_empty() => fs::create_dir_all(&self.path)?,
            (Some(sub_path), None) => {
                for (name, bytes) in &files {
                    if let Ok(rest) = Path::new(name).strip_prefix(sub_path) {
                        self.write_file(
                            &self.path.join(rest).components().collect::<PathBuf>(),
                            name,
                            bytes,
                        )?;
                    }
                }
            }
            (None, _) => self.swap(&files)?,
        }
        self.written = Some(files);
        Ok(())
    }

    fn write_file(&self, path: &Path, name: &str, bytes: &[u8]) -> io::Result<()> {
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        fs::write(path, bytes)?;
        let mode = self.modes.by_path.get(name).copied().flatten().or(self.modes.default);
        // The program owns the file here, so it needs the owner's right where a pod has a group's.
        let mode = mode.unwrap_or(0o644).cast_unsigned() & 0o777 | 0o400;
        fs::set_permissions(path, fs::Permissions::from_mode(mode))
    }

    /// Replaces all files in one rename, so that a reader never finds a new key beside an old
    /// certificate.
    fn swap(&self, files: &Data) -> io::Result<()> {
        let revision = format!("..{:016x}", fastrand::u64(..));
        fs::create_dir_all(self.path.join(&revision))?;
        for (name, bytes) in files {
            self.write_file(&beneath(&self.path.join(&revision), name), name, bytes)?;
        }
        let (current, next) = (self.path.join(CURRENT), self.path.join("..next"));
        let previous = fs::read_link(&current);
        std::os::unix::fs::symlink(&revision, &next)?;
        fs::rename(next, current)?;

        let top = |name: &String| name.split('/').next().unwrap_or_default().to_owned();
        for name in files.keys().map(top) {
            let link = self.path.join(&name);
            if fs::symlink_metadata(&link).is_err() {
                std::os::unix::fs::symlink(Path::new(CURRENT).join(name), link)?;
            }
        }
        for name in self.written.iter().flat_map(Data::keys).map(top) {
            let link = self.path.join(name);
            if link.is_symlink() && !link.exists() {
                fs::remove_file(link)?;
            }
        }
        previous.map_or(Ok(()), |previous| fs::remove_dir_all(self.path.join(previous)))
    }
}

fn parts(volume: &Volume) -> Vec<Part> {
    if let Some(from) = &volume.secret {
        let source = ConfigSource::Secret(from.secret_name.clone().unwrap_or_default());
        vec![object(source, &from.items, from.optional)]
    } else if let Some(from) = &volume.config_map {
        vec![object(ConfigSource::ConfigMap(from.name.clone()), &from.items, from.optional)]
    } else if let Some(from) = &volume.downward_api {
        vec![Part::Fields(from.items.clone().unwrap_or_default())]
    } else {
        let sources = volume.projected.iter().flat_map(|from| from.sources.iter().flatten());
        sources.filter_map(projected).collect()
    }
}

fn projected(projection: &VolumeProjection) -> Option<Part> {
    if let Some(from) = &projection.secret {
        Some(object(ConfigSource::Secret(from.name.clone()), &from.items, from.optional))
    } else if let Some(from) = &projection.config_map {
        Some(object(ConfigSource::ConfigMap(from.name.clone()), &from.items, from.optional))
    } else if let Some(from) = &projection.downward_api {
        Some(Part::Fields(from.items.clone().unwrap_or_default()))
    } else {
        projection.service_account_token.clone().map(|token| Part::Token {
            path: token.path,
            audience: token.audience.unwrap_or_default(),
        })
    }
}

fn object(source: ConfigSource, items: &Option<Vec<KeyToPath>>, optional: Option<bool>) -> Part {
    let items = items.clone().unwrap_or_default();
    Part::Object { source, items, optional: optional == Some(true) }
}

/// Resolves `path` as if `root` were `/`. The API server lets a mount path contain `..`, which must
/// not lead out of `root`.
pub(crate) fn beneath(root: &Path, path: &str) -> PathBuf {
    let mut resolved = root.to_owned();
    for component in Path::new(path).components() {
        match component {
            Component::Normal(name) => resolved.push(name),
            Component::ParentDir if resolved != root => _ = resolved.pop(),
            _ => {}
        }
    }
    resolved
}

#[cfg(test)]
mod tests {
    use super::*;

    fn data(files: &[(&str, &str)]) -> Data {
        files.iter().map(|(name, text)| (name.to_string(), text.as_bytes().to_vec())).collect()
    }

    fn mount(path: PathBuf, sub_path: Option<&str>) -> Mount {
        let parts = vec![Part::Fields(Vec::new())];
        Mount {
            path,
            sub_path: sub_path.map(str::to_owned),
            parts,
            modes: Modes::default(),
            written: None,
        }
    }

    #[test]
    fn an_update_changes_adds_and_removes_files() {
        let root = tempfile::tempdir().unwrap();
        let mut mount = mount(root.path().join("certs"), None);
        mount.write(data(&[("a", "1"), ("gone", "1")])).unwrap();
        mount.write(data(&[("a", "2"), ("deep/b", "3")])).unwrap();
        assert_eq!(fs::read_to_string(mount.path.join("a")).unwrap(), "2");
        assert_eq!(fs::read_to_string(mount.path.join("deep/b")).unwrap(), "3");
        // The directory holds the links `a` and `deep`, `..data`, and one revision.
        assert_eq!(fs::read_dir(&mount.path).unwrap().count(), 4);
    }

    #[test]
    fn a_sub_path_mounts_one_file() {
        let root = tempfile::tempdir().unwrap();
        let mut mount = mount(root.path().join("etc/config.yaml"), Some("b"));
        mount.write(data(&[("a", "1"), ("b", "2")])).unwrap();
        assert_eq!(fs::read_to_string(&mount.path).unwrap(), "2");
    }

    #[test]
    fn no_mount_path_leaves_the_root() {
        assert_eq!(beneath(Path::new("/r"), "/a/../../../etc/x"), Path::new("/r/etc/x"));
    }
}
