//! Builds an image's root file system from its checked parts.

use std::io::{self, BufReader, Read};
use std::path::Path;

use oci_spec::distribution::Reference;
use oci_spec::image::ImageConfiguration;

use super::archive::Archive;
use super::cache::Cache;
use super::layer::{self, Compression};
use super::manifest::{self, Blob, Parts, Source};
use super::{Fault, RunConfig, Unpacked, names, within};
use crate::support::download::Hashing;

/// An image whose configuration has been read.
pub(super) struct Image<'a> {
    parts: &'a Parts,
    id: String,
    configuration: ImageConfiguration,
}

impl<'a> Image<'a> {
    /// Reads those images that this machine can run. There is at least one.
    pub fn runnable(source: &impl Source, all: &'a [Parts]) -> io::Result<Vec<Self>> {
        let read = |parts: &'a Parts| {
            let (bytes, id) = manifest::read(source.blob(&parts.config)?, &parts.config)?;
            Ok(Self { parts, id, configuration: manifest::parse(&bytes, &parts.config)? })
        };
        let all = all.iter().map(read).collect::<io::Result<Vec<_>>>()?;
        let (ours, others): (Vec<_>, Vec<_>) = (all.into_iter()).partition(|it| {
            manifest::is_ours(it.configuration.os(), it.configuration.architecture())
        });
        if ours.is_empty() {
            let others = others.iter().map(|it| &it.configuration);
            return Err(manifest::no_platform(others.map(|it| (it.os(), it.architecture()))));
        }
        Ok(ours)
    }

    /// Puts its files in the cache, unless they are there. Returns whether they were.
    pub fn fill(&self, source: &impl Source, cache: &Cache) -> Result<bool, Fault> {
        cache.fill(&self.id, |root| self.read_layers(source, |tar| layer::apply(tar, root)))
    }

    /// Hands each layer's tar stream to `take`, and then checks it.
    fn read_layers(
        &self,
        source: &impl Source,
        take: impl Fn(&mut dyn Read) -> io::Result<()>,
    ) -> io::Result<()> {
        let (layers, digests) = (&self.parts.layers, self.configuration.rootfs().diff_ids());
        if layers.len() != digests.len() {
            let (found, expected) = (layers.len(), digests.len());
            let message = format!("it has {found} layers, but its configuration lists {expected}");
            return Err(io::Error::other(message));
        }
        for (number, (blob, digest)) in (1..).zip(layers.iter().zip(digests)) {
            read_layer(source, blob, digest, &take).map_err(within(format!("layer {number}")))?;
        }
        Ok(())
    }

    /// Describes it, without names.
    pub fn unpacked(&self, cache: &Cache) -> Unpacked {
        let run = self.configuration.config().clone().unwrap_or_default();
        let config = RunConfig {
            entrypoint: run.entrypoint().clone().unwrap_or_default(),
            cmd: run.cmd().clone().unwrap_or_default(),
            env: run.env().clone().unwrap_or_default(),
            user: run.user().clone().unwrap_or_default(),
            working_dir: run.working_dir().clone().unwrap_or_default(),
            stop_signal: run.stop_signal().clone().filter(|signal| !signal.is_empty()),
        };
        let (names, id) = (Default::default(), self.id.clone());
        Unpacked { names, root: cache.root(&id), id, config }
    }
}

/// `expanded` is the digest of the layer without its compression.
fn read_layer(
    source: &impl Source,
    blob: &Blob,
    expanded: &str,
    take: impl Fn(&mut dyn Read) -> io::Result<()>,
) -> io::Result<()> {
    let mut stored = Hashing::new(source.blob(blob)?.take(blob.size.unwrap_or(u64::MAX)));
    // A connection may at first deliver too few bytes to tell the compression by.
    let mut start = Vec::new();
    stored.by_ref().take(4).read_to_end(&mut start)?;
    let compression = Compression::of(&mut start.as_slice())?;
    let mut whole = BufReader::with_capacity(1 << 17, start.as_slice().chain(&mut stored));
    // Damage explains any other fault, so it is reported first.
    if compression == Compression::None && blob.digest.as_ref().is_none_or(|it| it == expanded) {
        let taken = take(&mut whole);
        return manifest::check(stored, Some(expanded)).and(taken);
    }
    let mut tar = Hashing::new(compression.expand(whole)?);
    let taken = take(&mut tar);
    let taken = manifest::check(tar, Some(expanded)).and(taken);
    manifest::check(stored, blob.digest.as_deref()).and(taken)
}

/// Unpacks each image of an archive that this machine can run.
pub(super) fn unpack_archive(path: &Path, cache: &Cache) -> Result<Vec<Unpacked>, Fault> {
    let archive = Archive::open(path, &cache.scratch()).map_err(|error| cache.blame(error))?;
    let mut all: Vec<Unpacked> = Vec::new();
    for image in Image::runnable(archive.source(), &archive.images)? {
        let mut unpacked = image.unpacked(cache);
        for name in &image.parts.names {
            let reference: Reference = name.parse().map_err(|error| {
                io::Error::other(format!("`{name}` is not the name of an image ({error})"))
            })?;
            unpacked.names.extend(names::full(&reference, &image.parts.digests));
        }
        if image.fill(archive.source(), cache)? {
            // A damaged archive must not pass only because a sound copy was once unpacked.
            image.read_layers(archive.source(), |_| Ok(()))?;
        }
        match all.iter_mut().find(|earlier| earlier.id == unpacked.id) {
            Some(earlier) => earlier.names.extend(unpacked.names),
            None => all.push(unpacked),
        }
    }
    Ok(all)
}
