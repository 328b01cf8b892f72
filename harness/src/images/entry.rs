//! Tells a path from a name, so that a mistyped path is never sent to a registry.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use oci_spec::distribution::Reference;

use super::archive::{DOCKER_LIST, OCI_LIST};
use crate::support::error::{InputError, Position, suggest};

const ENDINGS: [&str; 5] = [".tar", ".tgz", ".gz", ".zst", ".oci"];

/// An entry of a system's `images`.
#[derive(Debug)]
pub(crate) enum Entry {
    /// An archive or a layout, which exists.
    Path(PathBuf),
    Name {
        reference: Reference,
        /// It could also be a mistyped path, so only Docker's own store is asked for it.
        may_be_path: bool,
    },
}

impl Entry {
    pub fn new(entry: &str, directory: &Path) -> Result<Self, InputError> {
        let path = directory.join(entry);
        let has_ending = ENDINGS.iter().any(|ending| entry.ends_with(ending));
        let has_version = entry.rsplit('/').next().is_some_and(|last| last.contains([':', '@']));
        let is_path = entry.starts_with(['.', '/', '~'])
            || entry.ends_with('/')
            || has_ending && !entry.contains(':');
        // An image is often named like the program or the source directory that lies beside it.
        let is_image = |file: fs::Metadata| match file.is_dir() {
            true => [DOCKER_LIST, OCI_LIST].iter().any(|list| path.join(list).is_file()),
            false => has_ending || file.permissions().mode() & 0o111 == 0,
        };
        if fs::metadata(&path).is_ok_and(|file| is_path || is_image(file)) {
            return Ok(Self::Path(path));
        }
        if is_path {
            let message = match fs::metadata(&path) {
                Err(error) if error.kind() != std::io::ErrorKind::NotFound => error.to_string(),
                _ => format!("there is no such file{}", near(&path)),
            };
            return Err(Position::whole(&path).error(message));
        }
        let reference: Reference = entry.parse().map_err(|error| {
            InputError::new(format_args!(
                "`{entry}` in `images` is neither a file nor the name of an image ({error}){}",
                near(&path)
            ))
        })?;
        let has_registry = entry.split_once('/').is_some_and(|(first, _)| {
            first == reference.registry() && !directory.join(first).exists()
        });
        Ok(Self::Name { reference, may_be_path: has_ending || !(has_version || has_registry) })
    }
}

/// Returns the error for an entry that may be a path, and that Docker does not have either.
pub(super) fn neither(entry: &str, directory: &Path) -> InputError {
    let path = directory.join(entry);
    Position::whole(&path).error(format_args!(
        "there is no such archive or OCI layout, and Docker has no image {entry}{}\n\
         to pull an image, give its registry or its tag",
        near(&path)
    ))
}

/// Suggests the file beside `path` that was probably meant.
fn near(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default();
    let beside = fs::read_dir(Path::new(".").join(path.with_file_name(""))).into_iter().flatten();
    let others = beside.flatten().map(|file| file.file_name()).filter(|other| other != name);
    let others: Vec<_> = others.filter_map(|other| other.into_string().ok()).collect();
    suggest(&name.to_string_lossy(), others.iter().map(String::as_str))
}
