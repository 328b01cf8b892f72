//! Paths inside a directory that a container sees as its root.

use std::path::{Component, Path, PathBuf};
use std::{fs, io};

/// How many symbolic links one path may pass through. Linux has the same limit.
const LINK_LIMIT: usize = 40;

#[derive(Clone, Copy)]
pub(crate) struct Root<'a>(pub &'a Path);

impl Root<'_> {
    /// Returns the path by which this machine reaches a file of the container. Links are followed as
    /// the container would follow them, so the result is inside the root and passes through none.
    pub fn outside(self, path: impl AsRef<Path>) -> io::Result<PathBuf> {
        let mut place = self.0.to_owned();
        self.descend(&mut place, path.as_ref(), &mut 0)?;
        Ok(place)
    }

    /// Like [`Self::outside`], but returns the path as the container sees it.
    pub fn resolve(self, path: impl AsRef<Path>) -> io::Result<PathBuf> {
        let place = self.outside(path)?;
        Ok(Path::new("/").iter().chain(place.iter().skip(self.0.iter().count())).collect())
    }

    fn descend(self, place: &mut PathBuf, path: &Path, links: &mut usize) -> io::Result<()> {
        for part in path.components() {
            match part {
                Component::RootDir => self.0.clone_into(place),
                Component::ParentDir if place != self.0 => drop(place.pop()),
                Component::Normal(name) => {
                    place.push(name);
                    if standing(place)?.is_some_and(|it| it.is_symlink()) {
                        *links += 1;
                        if *links > LINK_LIMIT {
                            return Err(io::Error::other("it passes through too many links"));
                        }
                        let target = fs::read_link(&place)?;
                        place.pop();
                        self.descend(place, &target, links)?;
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }
}

/// Returns the type of what is at `place`, without following a link there.
pub(super) fn standing(place: &Path) -> io::Result<Option<fs::FileType>> {
    use io::ErrorKind::{NotADirectory, NotFound};
    match fs::symlink_metadata(place) {
        Err(error) if matches!(error.kind(), NotFound | NotADirectory) => Ok(None),
        found => Ok(Some(found?.file_type())),
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn no_link_leads_out_of_the_root() {
        let dir = tempfile::tempdir().unwrap();
        fs::create_dir(dir.path().join("var")).unwrap();
        for (target, link) in [("/run", "var/run"), ("../../../etc", "var/up"), ("/loop", "loop")] {
            symlink(target, dir.path().join(link)).unwrap();
        }
        let root = Root(dir.path());
        assert_eq!(root.resolve("/var/run/secrets").unwrap(), Path::new("/run/secrets"));
        assert_eq!(root.outside("var/up/passwd").unwrap(), dir.path().join("etc/passwd"));
        assert!(root.outside("loop").is_err());
    }
}
