//! An image of the running executable, in which the reference systems run as pods.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::layer::Layer;
use crate::images::Assembly;
use crate::support::cache::cache_dir;
use crate::support::error::{Doing, Error};
use crate::support::exec;
use crate::support::progress::Progress;
use crate::support::whole_file::WholeFile;

/// The image that stands for the running executable, as the word `seaworthy` does in a command.
pub(super) const IMAGE: &str = "localhost/seaworthy-reference:dev";

/// The programs that are copied from this machine into the image, for the pods of cases to run.
const TOOLS: [&str; 11] =
    ["sh", "cat", "grep", "ls", "mkdir", "mount", "mountpoint", "sleep", "stat", "test", "umount"];

/// How long the image of another build stays in the cache. A run of that build may be loading it.
const GRACE: Duration = Duration::from_secs(3600);

/// Returns the image's archive in the cache. It is made anew for each build of the executable.
pub(super) async fn archive(progress: &Progress) -> Result<PathBuf, Error> {
    let what = format!("build {IMAGE}");
    if !cfg!(target_os = "linux") {
        return Err(Error::Setup(format!("cannot {what}: this executable is not for Linux")));
    }
    let executable = exec::seaworthy().doing(&what)?;
    let file = executable.metadata().doing(&what)?;
    let directory = cache_dir()?.join("reference-images");
    let archive =
        directory.join(format!("{}-{}.{}.tar", file.len(), file.mtime(), file.mtime_nsec()));
    if let Ok(earlier) = File::open(&archive) {
        // A cache that is read-only serves as it is.
        let _ = earlier.set_modified(SystemTime::now());
        return Ok(archive);
    }

    progress.stage(format_args!("building {IMAGE}"));
    fs::create_dir_all(&directory).doing(&what)?;
    for other in fs::read_dir(&directory).doing(&what)?.flatten() {
        let used = other.metadata().and_then(|it| it.modified());
        if used.is_ok_and(|used| used + GRACE < SystemTime::now()) {
            let _ = fs::remove_file(other.path());
        }
    }
    let partial = WholeFile::new(&archive).doing(&what)?;
    build(&executable, partial.path()).await?;
    partial.finish().doing(&what)?;
    Ok(archive)
}

/// Writes the image of `executable` to the archive `to`.
async fn build(executable: &Path, to: &Path) -> Result<(), Error> {
    let what = format!("build {IMAGE}");
    let mut programs = vec![("usr/local/bin/seaworthy".to_owned(), executable.to_owned())];
    for tool in TOOLS {
        let mut places = ["/bin", "/usr/bin"].into_iter().map(|bin| Path::new(bin).join(tool));
        let missing = || Error::Setup(format!("cannot {what}: this machine has no /bin/{tool}"));
        programs.push((format!("bin/{tool}"), places.find(|at| at.exists()).ok_or_else(missing)?));
    }
    let sources = programs.iter().map(|(_, source)| source);
    let libraries = exec::libraries::of(sources).await.doing(&what)?.files;
    // The image has no ld.so.cache to lead to directories that the loader does not search itself.
    let directories: BTreeSet<_> = libraries.iter().filter_map(|file| file.parent()).collect();
    let search = std::env::join_paths(directories).doing(&what)?;

    let assembly = Assembly {
        names: vec![IMAGE.into()],
        env: vec![
            "PATH=/usr/local/bin:/bin".into(),
            format!("LD_LIBRARY_PATH={}", search.display()),
        ],
        entrypoint: vec!["seaworthy"],
        ..Assembly::default()
    };
    Layer::image(assembly, to, move |layer| {
        layer.directory("tmp", 0o1777)?;
        for library in &libraries {
            layer.copy(library.strip_prefix("/").unwrap_or(library), 0o755, library)?;
        }
        programs.iter().try_for_each(|(path, source)| layer.copy(path, 0o755, source))
    })
    .await
    .doing(&what)
}
