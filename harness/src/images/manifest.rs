//! Follows indexes and manifests to the parts of an image, and checks their digests.

use std::io::{self, Read};

use oci_spec::image::{Arch, Descriptor, ImageIndex, ImageManifest, MediaType, Os};
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};

use super::within;
use crate::support::download::Hashing;

/// The limit on an index, a manifest or a configuration. Registries take 4 MiB.
const DOCUMENT_LIMIT: u64 = 16 << 20;
const DOCKER_CONFIG: &str = "application/vnd.docker.container.image.v1+json";

/// A part of an image.
#[derive(Debug, Clone)]
pub(super) struct Blob {
    /// Where an archive holds it.
    pub path: String,
    /// Docker's older archives give a layer none.
    pub digest: Option<String>,
    pub size: Option<u64>,
}

impl Blob {
    pub fn with_digest(digest: &str) -> Self {
        let path = format!("blobs/{}", digest.replace(':', "/"));
        Self { path, digest: Some(digest.to_owned()), size: None }
    }

    pub fn name(&self) -> &str {
        self.digest.as_ref().unwrap_or(&self.path)
    }
}

impl From<&Descriptor> for Blob {
    fn from(descriptor: &Descriptor) -> Self {
        Self { size: Some(descriptor.size()), ..Self::with_digest(descriptor.digest().as_ref()) }
    }
}

/// An archive or a registry. Nothing that it returns has been checked.
pub(super) trait Source {
    fn blob(&self, blob: &Blob) -> io::Result<Box<dyn Read + '_>>;

    fn manifest(&self, blob: &Blob) -> io::Result<Box<dyn Read + '_>> {
        self.blob(blob)
    }
}

/// The parts of one image.
#[derive(Debug, Clone)]
pub(super) struct Parts {
    /// Its names, as the archive spells them.
    pub names: Vec<String>,
    /// The digests of its manifest and of the indexes above that.
    pub digests: Vec<String>,
    pub config: Blob,
    pub layers: Vec<Blob>,
}

/// Returns the parts of this machine's image in a manifest or an index.
pub(super) fn parts(source: &impl Source, blob: &Blob) -> io::Result<Parts> {
    #[derive(Deserialize)]
    struct Shape {
        manifests: Option<IgnoredAny>,
    }

    // Each step is checked against a digest, so the chain cannot be a circle.
    let (mut blob, mut digests) = (blob.clone(), Vec::new());
    let manifest: ImageManifest = loop {
        let (bytes, digest) = read(source.manifest(&blob)?, &blob)?;
        digests.push(digest);
        if parse::<Shape>(&bytes, &blob)?.manifests.is_none() {
            break parse(&bytes, &blob)?;
        }
        let index: ImageIndex = parse(&bytes, &blob)?;
        blob = for_this_machine(index.manifests())?[0].into();
    };
    match manifest.config().media_type() {
        MediaType::ImageConfig => {}
        MediaType::Other(other) if other == DOCKER_CONFIG => {}
        other => return Err(io::Error::other(format!("it is not an image, but {other}"))),
    }
    let layers = manifest.layers().iter().map(Blob::from).collect();
    Ok(Parts { names: Vec::new(), digests, config: manifest.config().into(), layers })
}

/// Returns the entries of an index that this machine can run, with the plainest variant first.
/// There is at least one.
pub(super) fn for_this_machine(all: &[Descriptor]) -> io::Result<Vec<&Descriptor>> {
    let is_attestation = |it: &Descriptor| {
        annotation(it, "vnd.docker.reference.type").is_some()
            || it.platform().as_ref().is_some_and(|it| it.os().to_string() == "unknown")
            || it.artifact_type().as_ref().is_some_and(|kind| {
                *kind != MediaType::ImageConfig && kind.to_string() != DOCKER_CONFIG
            })
    };
    let (mut ours, others): (Vec<_>, Vec<_>) =
        all.iter().filter(|it| !is_attestation(it)).partition(|it| {
            it.platform().as_ref().is_none_or(|it| is_ours(it.os(), it.architecture()))
        });
    if ours.is_empty() {
        let others = others.iter().filter_map(|it| it.platform().as_ref());
        return Err(no_platform(others.map(|it| (it.os(), it.architecture()))));
    }
    ours.sort_by_key(|it| (it.platform().is_none(), variant(it)));
    Ok(ours)
}

fn variant(descriptor: &Descriptor) -> Option<&str> {
    descriptor.platform().as_ref()?.variant().as_deref()
}

pub(super) fn annotation<'a>(descriptor: &'a Descriptor, key: &str) -> Option<&'a str> {
    descriptor.annotations().as_ref()?.get(key).map(String::as_str)
}

pub(super) fn is_ours(os: &Os, architecture: &Arch) -> bool {
    *os == Os::Linux && *architecture == Arch::default()
}

/// Returns an error of the kind `Unsupported`.
pub(super) fn no_platform<'a>(found: impl Iterator<Item = (&'a Os, &'a Arch)>) -> io::Error {
    let found: Vec<_> = found.map(|(os, architecture)| format!("{os}/{architecture}")).collect();
    io::Error::new(
        io::ErrorKind::Unsupported,
        match found.join(", ").as_str() {
            "" => "it holds no image".to_owned(),
            found => {
                format!("it is built for {found}, and this machine needs linux/{}", Arch::default())
            }
        },
    )
}

/// Reads a small blob and checks it. Returns it with its digest.
pub(super) fn read(reader: impl Read, blob: &Blob) -> io::Result<(Vec<u8>, String)> {
    let (mut reader, mut bytes) = (Hashing::new(reader.take(DOCUMENT_LIMIT + 1)), Vec::new());
    if reader.read_to_end(&mut bytes).map_err(within(blob.name()))? as u64 > DOCUMENT_LIMIT {
        let limit = DOCUMENT_LIMIT >> 20;
        return Err(io::Error::other(format!("{} is over the limit of {limit} MiB", blob.name())));
    }
    Ok((bytes, check(reader, blob.digest.as_deref())?))
}

/// Reads to the end, and returns the digest if it is the one expected.
pub(super) fn check(reader: Hashing<impl Read>, expected: Option<&str>) -> io::Result<String> {
    let found = format!("sha256:{}", reader.finish()?);
    match expected {
        Some(expected) if !expected.starts_with("sha256:") => {
            Err(io::Error::other(format!("{expected} cannot be checked, since it is not SHA-256")))
        }
        Some(expected) if expected != found => {
            Err(io::Error::other(format!("{expected} is damaged: its content has digest {found}")))
        }
        _ => Ok(found),
    }
}

pub(super) fn parse<T: DeserializeOwned>(bytes: &[u8], blob: &Blob) -> io::Result<T> {
    serde_json::from_slice(bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(bytes))
        .map_err(|error| io::Error::other(format!("{} is not valid: {error}", blob.name())))
}
