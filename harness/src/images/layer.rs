//! Applies one layer to a root file system, without privileges.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs::{self, File, Permissions};
use std::io::{self, BufRead, BufWriter, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Component, Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use tar::EntryType;

use super::root::{Root, standing};
use super::within;

const WHITEOUT: &[u8] = b".wh.";
const OPAQUE: &[u8] = b".wh..opq";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Compression {
    None,
    Gzip,
    Zstd,
}

impl Compression {
    /// Decides by the first bytes, since Docker's archives do not say.
    pub fn of(reader: &mut impl BufRead) -> io::Result<Self> {
        Ok(match reader.fill_buf()? {
            [0x1f, 0x8b, ..] => Self::Gzip,
            // A stream may begin with a frame that is to be skipped.
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Self::Zstd,
            _ => Self::None,
        })
    }

    pub fn expand<'a>(self, reader: impl BufRead + 'a) -> io::Result<Box<dyn Read + 'a>> {
        Ok(match self {
            Self::None => Box::new(reader),
            Self::Gzip => Box::new(flate2::bufread::MultiGzDecoder::new(reader)),
            Self::Zstd => Box::new(zstd::Decoder::with_buffer(reader)?),
        })
    }
}

/// Makes a path of an archive relative and plain. Returns `None` if it climbs out.
pub(super) fn below_root(path: &Path) -> Option<PathBuf> {
    let mut plain = PathBuf::new();
    for part in path.components() {
        match part {
            Component::Normal(name) => plain.push(name),
            Component::ParentDir if !plain.pop() => return None,
            _ => {}
        }
    }
    Some(plain)
}

/// Applies a layer to `root`, which nothing else may change meanwhile.
///
/// The unpacking of the `tar` crate knows no whiteouts, and follows an absolute link from the
/// machine's root instead of the image's.
pub(super) fn apply(tar: impl Read, root: &Path) -> io::Result<()> {
    let mut layer = Layer { root, written: HashSet::from([root.to_owned()]) };
    let (mut counted, mut end) = (tar.take(u64::MAX), 0);
    let mut broken = None;
    for entry in tar::Archive::new(&mut counted).entries()? {
        let Ok(mut entry) = entry.map_err(|error| broken = Some(error)) else { break };
        let path = entry.path()?.into_owned();
        end = entry.raw_file_position().saturating_add(entry.size());
        layer.add(&path, &mut entry).map_err(within(path.display()))?;
    }
    // Some tools end a layer with its last file, without the padding, and Docker takes that.
    let padding = end..end.checked_next_multiple_of(512).unwrap_or(end);
    match broken.filter(|_| !padding.contains(&(u64::MAX - counted.limit()))) {
        // The errors of `tar` quote the bytes that it took for a header.
        Some(_) => Err(io::Error::other("it is cut short, or is no tar stream")),
        None => Ok(()),
    }
}

struct Layer<'a> {
    root: &'a Path,
    /// What this layer has made, and the directories above. Whiteouts hide only lower layers.
    written: HashSet<PathBuf>,
}

impl Layer<'_> {
    fn add(&mut self, path: &Path, entry: &mut tar::Entry<impl Read>) -> io::Result<()> {
        let kind = entry.header().entry_type();
        let place = self.locate(path)?;
        if place == self.root || kind.is_pax_global_extensions() {
            return Ok(());
        }
        let parent = place.parent().unwrap_or(self.root);
        match place.file_name().and_then(|name| name.as_bytes().strip_prefix(WHITEOUT)) {
            Some(b"" | b"." | b"..") => return Err(io::Error::other("it hides no file")),
            Some(OPAQUE) => {
                self.make_directories(parent)?;
                return self.hide(parent);
            }
            Some(name) => return self.hide(&parent.join(OsStr::from_bytes(name))),
            None => self.make_directories(parent)?,
        }
        self.written.insert(place.clone());

        // The one user who owns every file stands for root too, whom no mode keeps out.
        let mode = entry.header().mode()?;
        if kind.is_dir() || kind.is_file() && entry.path_bytes().ends_with(b"/") {
            if !is_directory(&place) {
                remove(&place)?;
                fs::create_dir(&place)?;
            }
            return fs::set_permissions(&place, Permissions::from_mode(mode & 0o1777 | 0o700));
        }
        let target = entry.link_name()?.unwrap_or_default().into_owned();
        if kind.is_hard_link() {
            return self.link(&target, &place);
        }
        remove(&place)?;
        match kind {
            EntryType::Symlink => symlink(target, &place),
            EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => {
                let mut file = BufWriter::with_capacity(1 << 17, File::create_new(&place)?);
                io::copy(entry, &mut file)?;
                let file = file.into_inner()?;
                // Python trusts its compiled files only while their sources keep their times.
                let time = entry.header().mtime().map(Duration::from_secs).unwrap_or_default();
                file.set_modified(UNIX_EPOCH.checked_add(time).unwrap_or(UNIX_EPOCH))?;
                let owner = if mode & 0o111 == 0 { 0o400 } else { 0o500 };
                file.set_permissions(Permissions::from_mode(mode & 0o777 | owner))
            }
            // Only root can make a device, and a named pipe would be shared between runs.
            EntryType::Char | EntryType::Block | EntryType::Fifo => Ok(()),
            other => Err(io::Error::other(format!("its type is unknown: {other:?}"))),
        }
    }

    fn link(&self, target: &Path, place: &Path) -> io::Result<()> {
        let failed = within(format!("cannot link it to {}", target.display()));
        let original = self.locate(target).map_err(&failed)?;
        if original == place {
            return Ok(());
        }
        remove(place)?;
        match fs::hard_link(&original, place) {
            // The original is a device, which was left out.
            Err(_) if self.written.contains(&original) && !original.exists() => Ok(()),
            linked => linked.map_err(failed),
        }
    }

    /// Returns where a path of the image lies on this machine. Only links among its parents are followed.
    fn locate(&self, path: &Path) -> io::Result<PathBuf> {
        let path = below_root(path).ok_or_else(|| io::Error::other("it leads out of the image"))?;
        let (Some(parent), Some(name)) = (path.parent(), path.file_name()) else {
            return Ok(self.root.to_owned());
        };
        Ok(Root(self.root).outside(parent)?.join(name))
    }

    fn make_directories(&mut self, directory: &Path) -> io::Result<()> {
        let below: Vec<_> = directory.ancestors().take_while(|it| *it != self.root).collect();
        for directory in below.into_iter().rev() {
            if !is_directory(directory) {
                fs::create_dir(directory).map_err(within("cannot make its directory"))?;
                fs::set_permissions(directory, Permissions::from_mode(0o755))?;
            }
            self.written.insert(directory.to_owned());
        }
        Ok(())
    }

    /// Removes what lower layers have put at `place`.
    fn hide(&self, place: &Path) -> io::Result<()> {
        if !self.written.contains(place) {
            return remove(place);
        }
        if is_directory(place) {
            let children: io::Result<Vec<_>> = fs::read_dir(place)?.collect();
            children?.iter().try_for_each(|child| self.hide(&child.path()))?;
        }
        Ok(())
    }
}

fn is_directory(place: &Path) -> bool {
    fs::symlink_metadata(place).is_ok_and(|it| it.is_dir())
}

pub(super) fn remove(place: &Path) -> io::Result<()> {
    match standing(place)? {
        Some(kind) if kind.is_dir() => fs::remove_dir_all(place),
        Some(_) => fs::remove_file(place),
        None => Ok(()),
    }
}
