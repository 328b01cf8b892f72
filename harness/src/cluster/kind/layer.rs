//! The files of an image, and the archive that is made of them.

use std::fs::File;
use std::io::{self, BufWriter, Read, Write};
use std::path::Path;

use tar::{Builder, EntryType, Header};

use crate::images::Assembly;

/// An archive being written. Paths inside it are relative, and everything belongs to root.
pub(super) struct Layer(Builder<BufWriter<File>>);

impl Layer {
    /// Writes the image `to` with the files that `fill` adds, off the async threads.
    pub async fn image(
        assembly: Assembly,
        to: &Path,
        fill: impl FnOnce(&mut Self) -> io::Result<()> + Send + 'static,
    ) -> io::Result<()> {
        let (files, to) = (tempfile::NamedTempFile::new()?, to.to_owned());
        let mut layer = Self(Builder::new(BufWriter::with_capacity(1 << 20, files.reopen()?)));
        tokio::task::spawn_blocking(move || {
            fill(&mut layer)?;
            layer.0.into_inner()?.flush()?;
            assembly.write(files.path(), &to)
        })
        .await?
    }

    /// Adds the entries of another archive that `keep` accepts.
    pub fn extend(&mut self, archive: &Path, keep: impl Fn(&Path) -> bool) -> io::Result<()> {
        for entry in tar::Archive::new(File::open(archive)?).entries()? {
            let entry = entry?;
            let path = entry.path()?.into_owned();
            let path = path.strip_prefix(".").unwrap_or(&path);
            if path.as_os_str().is_empty() || !keep(path) {
                continue;
            }
            let mut header = entry.header().clone();
            match entry.link_name()?.map(|target| target.into_owned()) {
                Some(target) => self.0.append_link(&mut header, path, target)?,
                None => self.0.append_data(&mut header, path, entry)?,
            }
        }
        Ok(())
    }

    pub fn bytes(&mut self, path: impl AsRef<Path>, mode: u32, bytes: &[u8]) -> io::Result<()> {
        self.file(path.as_ref(), mode, bytes.len() as u64, bytes)
    }

    /// Adds the content of a file of this machine, following links.
    pub fn copy(&mut self, path: impl AsRef<Path>, mode: u32, source: &Path) -> io::Result<()> {
        let file = File::open(source)?;
        self.file(path.as_ref(), mode, file.metadata()?.len(), file)
    }

    pub fn directory(&mut self, path: &str, mode: u32) -> io::Result<()> {
        self.0.append_data(&mut header(EntryType::Directory, mode, 0), path, io::empty())
    }

    pub fn link(&mut self, path: &str, target: &str) -> io::Result<()> {
        self.0.append_link(&mut header(EntryType::Symlink, 0o777, 0), path, target)
    }

    fn file(&mut self, path: &Path, mode: u32, size: u64, content: impl Read) -> io::Result<()> {
        self.0.append_data(&mut header(EntryType::Regular, mode, size), path, content)
    }
}

fn header(kind: EntryType, mode: u32, size: u64) -> Header {
    let mut header = Header::new_gnu();
    header.set_entry_type(kind);
    header.set_mode(mode);
    header.set_size(size);
    header.set_uid(0);
    header.set_gid(0);
    header
}
