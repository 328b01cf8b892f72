//! Downloads a pinned package, checks it and unpacks its programs into the cache.

use std::fs::{self, File};
use std::io::{self, BufReader, Read, Seek};
use std::path::{Path, PathBuf};

use indicatif::ProgressBar;
use rattler_conda_types::{Channel, ChannelConfig};

use super::BinariesError;
use super::pins::{PLATFORM, Package};
use crate::support::download::{self, Hashing};

/// The limit on a download, so that a broken mirror cannot fill the disk. It is several times the
/// size of the largest pinned package.
const SIZE_LIMIT: u64 = 512 << 20;

/// A directory of unpacked packages, and the channel that fills it.
#[derive(Clone, Debug)]
pub(super) struct Cache {
    pub root: PathBuf,
    /// The address of a copy of the channel.
    pub mirror: Option<String>,
}

impl Cache {
    /// Where the package's programs are, or will be.
    fn directory(&self, package: &Package) -> PathBuf {
        self.root.join("packages-v1").join(PLATFORM).join(package.stem())
    }

    pub fn programs(&self, packages: &[Package]) -> Vec<PathBuf> {
        let of = |package: &Package| {
            let directory = self.directory(package);
            package.programs.iter().map(move |name| directory.join(name))
        };
        packages.iter().flat_map(of).collect()
    }

    pub fn has(&self, package: &Package) -> bool {
        self.programs(&[*package]).iter().all(|path| path.is_file())
    }

    pub fn check_writable(&self) -> Result<(), BinariesError> {
        let probe = fs::create_dir_all(&self.root).and_then(|()| tempfile::tempfile_in(&self.root));
        probe.map(drop).map_err(|source| BinariesError::Cache { path: self.root.clone(), source })
    }

    /// Puts the package in the cache, unless another process does so first. Blocks.
    pub fn fill(&self, package: &Package, bar: &ProgressBar) -> Result<(), BinariesError> {
        let directory = self.directory(package);
        let parent = directory.parent().unwrap_or(&self.root);
        let unwritable = |source| BinariesError::Cache { path: parent.to_owned(), source };
        fs::create_dir_all(parent).map_err(unwritable)?;
        let lock = File::create(directory.with_added_extension("lock")).map_err(unwritable)?;
        lock.lock().map_err(unwritable)?;
        if self.has(package) {
            return Ok(());
        }

        // The file has no name, so that even SIGKILL leaves no half download behind.
        let mut archive = tempfile::tempfile_in(parent).map_err(unwritable)?;
        let found = self.download(package, &mut archive, bar).map_err(|source| {
            BinariesError::Download { file: package.file, origin: self.origin(), source }
        })?;
        if found != package.sha256 {
            return Err(BinariesError::Checksum {
                file: package.file,
                origin: self.origin(),
                expected: package.sha256,
                found,
            });
        }

        // Readers take no lock, so the directory must appear whole or not at all.
        let partial = directory.with_added_extension("partial");
        for stale in [&partial, &directory] {
            if stale.exists() {
                fs::remove_dir_all(stale).map_err(unwritable)?;
            }
        }
        fs::create_dir(&partial).map_err(unwritable)?;
        unpack(package, archive, &partial)
            .map_err(|source| BinariesError::Unpack { file: package.file, source })?;
        fs::rename(&partial, &directory).map_err(unwritable)
    }

    /// Names the source without its address, which may hold a password or a token.
    fn origin(&self) -> &'static str {
        match self.mirror {
            Some(_) => "the mirror that SEAWORTHY_MIRROR names",
            None => "conda-forge",
        }
    }

    fn address(&self, package: &Package) -> String {
        let channel = self.mirror.clone().unwrap_or_else(|| {
            let config = ChannelConfig::default_with_root_dir(self.root.clone());
            let channel = Channel::from_name("conda-forge", &config);
            channel.base_url.as_str().to_owned()
        });
        format!("{}/{PLATFORM}/{}", channel.trim_end_matches('/'), package.file)
    }

    /// Writes the package to `archive` and returns its SHA-256.
    fn download(
        &self,
        package: &Package,
        archive: &mut File,
        bar: &ProgressBar,
    ) -> Result<String, ureq::Error> {
        let agent = download::client().build().new_agent();
        let body = agent.get(self.address(package)).call()?.into_body();
        if let Some(length) = body.content_length() {
            bar.set_length(length);
        }
        let mut reader = Hashing::new(body.into_with_config().limit(SIZE_LIMIT).reader());
        io::copy(&mut reader, &mut bar.wrap_write(archive))?;
        Ok(reader.finish()?)
    }
}

/// A `.conda` file is a zip that holds a zstd tar; older packages are a bzip2 tar.
fn unpack(package: &Package, mut archive: File, into: &Path) -> io::Result<()> {
    archive.rewind()?;
    let archive = BufReader::new(archive);
    if package.file.ends_with(".conda") {
        let mut zip = zip::ZipArchive::new(archive)?;
        let tar = zip.by_name(&format!("pkg-{}.tar.zst", package.stem()))?;
        take_programs(package, zstd::Decoder::new(tar)?, into)
    } else {
        take_programs(package, bzip2::read::MultiBzDecoder::new(archive), into)
    }
}

fn take_programs(package: &Package, tar: impl Read, into: &Path) -> io::Result<()> {
    let mut wanted = package.programs.to_vec();
    for entry in tar::Archive::new(tar).entries()? {
        let mut entry = entry?;
        let path = entry.path()?;
        if let Some(index) = wanted.iter().position(|name| path == Path::new("bin").join(name)) {
            entry.unpack(into.join(wanted.swap_remove(index)))?;
        }
        if wanted.is_empty() {
            return Ok(());
        }
    }
    Err(io::Error::other(format!("it lacks {}", wanted.join(", "))))
}
