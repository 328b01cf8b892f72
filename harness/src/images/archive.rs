//! Reads Docker archives, OCI archives and OCI layouts.

use std::collections::{BTreeSet, HashMap};
use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use oci_spec::image::{
    ANNOTATION_REF_NAME, Descriptor, ImageConfiguration, ImageIndex, ImageManifest,
};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::layer::{Compression, below_root};
use super::manifest::{self, Blob, Parts, Source, annotation};
use super::within;

pub(super) const DOCKER_LIST: &str = "manifest.json";
pub(super) const OCI_LIST: &str = "index.json";

/// A file or a directory that holds images.
pub(crate) struct Archive {
    files: Files,
    pub(super) images: Vec<Parts>,
    /// It is a plain tar file from `docker save` that holds all that it lists, so any runtime can
    /// load it. With containerd's store, Docker also lists platforms that it never pulled.
    pub is_loadable: bool,
}

enum Files {
    Directory(PathBuf),
    /// With the offset and the size of each member.
    Tar(File, HashMap<PathBuf, (u64, u64)>),
}

/// An entry of `manifest.json`.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(super) struct Saved {
    pub config: String,
    pub repo_tags: Option<Vec<String>>,
    pub layers: Option<Vec<String>>,
}

impl Archive {
    /// Lists the images. A compressed archive is first expanded into a nameless file in `scratch`.
    pub fn open(path: &Path, scratch: &Path) -> io::Result<Self> {
        let (files, is_plain) = Files::open(path, scratch)?;
        let saved = files.document::<Vec<Saved>>(DOCKER_LIST)?;
        let index = files.document::<ImageIndex>(OCI_LIST);
        let is_whole = index.as_ref().is_ok_and(|it| it.iter().all(|it| files.holds(it)));
        let is_loadable = is_plain && saved.is_some() && is_whole;
        let indexed = index.and_then(|it| it.map(|it| files.oci(&it)).transpose());
        let images = match saved {
            // Docker writes both lists, and only the second knows the digests of manifests.
            Some(saved) => {
                let indexed = indexed.ok().flatten().unwrap_or_default();
                saved.into_iter().map(|image| image.parts(&indexed)).collect()
            }
            None => indexed?.ok_or_else(|| {
                io::Error::other(
                    "has no manifest.json or index.json; write it with `docker save`, or as an OCI \
                     archive or layout",
                )
            })?,
        };
        Ok(Self { files, images, is_loadable })
    }

    /// Returns the names of its images that have a tag, as it spells them.
    pub fn tags(&self) -> Vec<String> {
        self.images.iter().flat_map(tags).collect()
    }

    /// Returns a text that changes when one of its images does.
    pub fn id(&self) -> String {
        self.images.iter().map(|image| image.config.path.as_str()).collect::<Vec<_>>().join(" ")
    }

    /// Returns a label of its first image.
    pub fn label(&self, key: &str) -> Option<String> {
        let config = self.files.document::<ImageConfiguration>(&self.images.first()?.config.path);
        config.ok()??.labels_of_config()?.get(key).cloned()
    }

    /// Writes its images as `docker save` would.
    pub fn save(&self, to: &Path) -> io::Result<()> {
        let mut tar = tar::Builder::new(File::create(to)?);
        let blobs = self.images.iter().flat_map(|it| it.layers.iter().chain([&it.config]));
        for path in blobs.map(|blob| &blob.path).collect::<BTreeSet<_>>() {
            let content = self.files.require(path)?;
            append(&mut tar, path, content.limit(), content)?;
        }
        let list = self.images.iter().map(|image| Saved {
            config: image.config.path.clone(),
            repo_tags: Some(tags(image).collect()),
            layers: Some(image.layers.iter().map(|layer| layer.path.clone()).collect()),
        });
        let list = serde_json::to_vec(&list.collect::<Vec<_>>())?;
        append(&mut tar, DOCKER_LIST, list.len() as u64, list.as_slice())?;
        tar.finish()
    }

    pub(super) fn source(&self) -> &impl Source {
        &self.files
    }
}

pub(super) fn append(
    tar: &mut tar::Builder<File>,
    path: &str,
    size: u64,
    content: impl Read,
) -> io::Result<()> {
    let mut header = tar::Header::new_gnu();
    header.set_mode(0o644);
    header.set_size(size);
    tar.append_data(&mut header, path, content)
}

fn tags(image: &Parts) -> impl Iterator<Item = String> {
    image.names.iter().filter(|name| !name.contains('@')).cloned()
}

impl Saved {
    fn parts(self, indexed: &[Parts]) -> Parts {
        let config = named_blob(self.config);
        let mut names = self.repo_tags.unwrap_or_default();
        let mut digests = Vec::new();
        for same in indexed.iter().filter(|it| it.config.digest == config.digest) {
            names.extend(same.names.iter().filter(|name| name.contains('@')).cloned());
            digests.extend(same.digests.iter().cloned());
        }
        let layer = |path: String| match path.starts_with("blobs/") {
            true => named_blob(path),
            false => Blob { path, digest: None, size: None },
        };
        let layers = self.layers.into_iter().flatten().map(layer).collect();
        Parts { names, digests, config, layers }
    }
}

/// Returns a blob whose file may be named after its digest.
fn named_blob(path: String) -> Blob {
    let name = path.rsplit(['/', ':']).next().unwrap_or_default().trim_end_matches(".json");
    let is_digest = name.len() == 64 && name.bytes().all(|it| it.is_ascii_hexdigit());
    Blob { digest: is_digest.then(|| format!("sha256:{name}")), path, size: None }
}

impl Files {
    /// Also returns whether it is a tar file that is not compressed.
    fn open(path: &Path, scratch: &Path) -> io::Result<(Self, bool)> {
        if path.is_dir() {
            return Ok((Self::Directory(path.to_owned()), false));
        }
        let unreadable = within("cannot read it as a tar archive");
        let mut reader = BufReader::new(File::open(path)?);
        let compression = Compression::of(&mut reader)?;
        let mut file = match compression {
            Compression::None => reader.into_inner(),
            _ => {
                let mut file = tempfile::tempfile_in(scratch)?;
                io::copy(&mut compression.expand(reader)?, &mut file).map_err(&unreadable)?;
                file
            }
        };
        file.rewind()?;
        // The errors of `tar` quote the bytes that it took for a header.
        let members = members(&file).map_err(|_| {
            unreadable(io::Error::other("it is cut short, damaged, or some other kind of file"))
        })?;
        Ok((Self::Tar(file, members), compression == Compression::None))
    }

    /// Opens a member. Members of a tar file share one position, so only one is read at a time.
    fn member(&self, name: &str) -> io::Result<Option<io::Take<File>>> {
        let Some(name) = below_root(Path::new(name)) else { return Ok(None) };
        match self {
            Self::Directory(directory) if directory.join(&name).is_file() => {
                let file = File::open(directory.join(&name)).map_err(within(name.display()))?;
                let size = file.metadata()?.len();
                Ok(Some(file.take(size)))
            }
            Self::Directory(_) => Ok(None),
            Self::Tar(file, members) => {
                let Some(&(offset, size)) = members.get(&name) else { return Ok(None) };
                let mut file = file.try_clone()?;
                file.seek(SeekFrom::Start(offset))?;
                Ok(Some(file.take(size)))
            }
        }
    }

    fn require(&self, name: &str) -> io::Result<io::Take<File>> {
        self.member(name)?.ok_or_else(|| io::Error::other(format!("it lacks {name}")))
    }

    fn document<T: DeserializeOwned>(&self, name: &str) -> io::Result<Option<T>> {
        let blob = named_blob(name.to_owned());
        let read = |file| manifest::parse(&manifest::read(file, &blob)?.0, &blob);
        self.member(name)?.map(read).transpose()
    }

    /// Whether every blob below an index is here.
    fn holds(&self, index: &ImageIndex) -> bool {
        let has = |it: &Descriptor| matches!(self.member(&Blob::from(it).path), Ok(Some(_)));
        index.manifests().iter().map(|entry| Blob::from(entry).path).all(|path| {
            match (self.document::<ImageManifest>(&path), self.document::<ImageIndex>(&path)) {
                (Ok(Some(image)), _) => image.layers().iter().chain([image.config()]).all(has),
                (_, Ok(Some(inner))) => self.holds(&inner),
                _ => false,
            }
        })
    }

    /// Each entry of a layout's index is an image, unless it is another variant of an earlier one.
    fn oci(&self, index: &ImageIndex) -> io::Result<Vec<Parts>> {
        let (mut images, mut seen, mut foreign) = (Vec::new(), BTreeSet::new(), None);
        for entry in manifest::for_this_machine(index.manifests())? {
            let label = (name(entry), annotation(entry, ANNOTATION_REF_NAME));
            if entry.platform().is_some() && !seen.insert(label) {
                continue;
            }
            match manifest::parts(self, &entry.into()) {
                Ok(parts) => images.push(Parts { names: Vec::from_iter(name(entry)), ..parts }),
                Err(error) if error.kind() == io::ErrorKind::Unsupported => foreign = Some(error),
                Err(error) => return Err(error),
            }
        }
        foreign.filter(|_| images.is_empty()).map_or(Ok(images), Err)
    }
}

impl Source for Files {
    fn blob(&self, blob: &Blob) -> io::Result<Box<dyn Read + '_>> {
        Ok(Box::new(self.require(&blob.path)?))
    }
}

/// The standard annotation often holds only a tag, which names no image.
fn name(entry: &Descriptor) -> Option<String> {
    let standard = annotation(entry, ANNOTATION_REF_NAME).filter(|it| it.contains(['/', ':']));
    annotation(entry, "io.containerd.image.name").or(standard).map(str::to_owned)
}

fn members(file: &File) -> io::Result<HashMap<PathBuf, (u64, u64)>> {
    let length = file.metadata()?.len();
    let (mut members, mut links) = (HashMap::new(), Vec::new());
    for entry in tar::Archive::new(file).entries_with_seek()? {
        let entry = entry?;
        let Some(path) = below_root(&entry.path()?) else { continue };
        // Docker writes a layer that occurs twice as a link to the first.
        match entry.link_name()? {
            Some(target) if entry.header().entry_type().is_symlink() => {
                links.push((below_root(&path.with_file_name("").join(target)), path));
            }
            Some(target) => links.push((below_root(&target), path)),
            None if entry.raw_file_position().saturating_add(entry.size()) > length => {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
            None => drop(members.insert(path, (entry.raw_file_position(), entry.size()))),
        }
    }
    for (target, path) in links {
        if let Some(&place) = target.and_then(|target| members.get(&target)) {
            members.insert(path, place);
        }
    }
    Ok(members)
}
