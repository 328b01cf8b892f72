//! Paths inside a directory that a container sees as its root.

use std::fs;
use std::path::{Component, Path, PathBuf};

/// The kernel gives up after as many links.
const MOST_LINKS: usize = 40;

#[derive(Clone, Copy)]
pub(super) struct Root<'a>(pub &'a Path);

impl Root<'_> {
    /// Follows the links in `path` as the container would. The result is absolute, and neither a link
    /// nor `..` leads it out of the root.
    pub fn resolve(self, path: impl AsRef<Path>) -> PathBuf {
        let mut resolved = PathBuf::new();
        self.follow(&mut resolved, path.as_ref(), &mut 0);
        Path::new("/").join(resolved)
    }

    /// Returns the path by which this machine reaches a file of the container.
    pub fn outside(self, path: impl AsRef<Path>) -> PathBuf {
        self.0.iter().chain(self.resolve(path).iter().skip(1)).collect()
    }

    fn follow(self, resolved: &mut PathBuf, path: &Path, links: &mut usize) {
        for component in path.components() {
            match component {
                Component::RootDir => resolved.clear(),
                Component::ParentDir => _ = resolved.pop(),
                Component::Normal(name) => {
                    match fs::read_link(self.0.join(&*resolved).join(name)) {
                        Ok(_) if *links == MOST_LINKS => {}
                        Ok(target) => {
                            *links += 1;
                            self.follow(resolved, &target, links);
                        }
                        Err(_) => resolved.push(name),
                    }
                }
                Component::CurDir | Component::Prefix(_) => {}
            }
        }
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
        assert_eq!(root.resolve("/var/run/secrets"), Path::new("/run/secrets"));
        assert_eq!(root.outside("var/up/passwd"), dir.path().join("etc/passwd"));
        assert!(!root.outside("loop").is_symlink());
    }
}
