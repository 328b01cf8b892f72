//! Writes a file whole or not at all.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use tempfile::NamedTempFile;

/// A file that is being written. It takes its place only when it is finished.
pub(crate) struct WholeFile {
    path: PathBuf,
    partial: Option<NamedTempFile>,
}

impl WholeFile {
    pub fn new(path: &Path) -> io::Result<Self> {
        // A rename would replace a link, a pipe or a device such as /dev/stdout.
        if path.symlink_metadata().is_ok_and(|found| !found.is_file()) {
            return Ok(Self { path: path.to_owned(), partial: None });
        }
        let path = std::path::absolute(path)?;
        let dir = path.parent().unwrap_or(&path);
        fs::create_dir_all(dir)?;
        let mode = PermissionsExt::from_mode(0o666);
        let partial = Some(tempfile::Builder::new().permissions(mode).tempfile_in(dir)?);
        Ok(Self { path, partial })
    }

    /// Returns the path to write to.
    pub fn path(&self) -> &Path {
        self.partial.as_ref().map_or(&self.path, NamedTempFile::path)
    }

    pub fn finish(self) -> io::Result<()> {
        if let Some(partial) = self.partial {
            partial.persist(&self.path)?;
        }
        Ok(())
    }
}

pub(crate) fn write_whole(path: &Path, content: &[u8]) -> io::Result<()> {
    let file = WholeFile::new(path)?;
    fs::write(file.path(), content)?;
    file.finish()
}
