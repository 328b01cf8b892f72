//! An image of the running executable, in which the reference systems run as pods.

use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use super::docker;
use super::layer::Layer;
use crate::support::error::{Doing, Error};
use crate::support::exec;
use crate::support::progress::Progress;

/// The image that stands for the running executable, as the word `seaworthy` does in a command.
pub(super) const IMAGE: &str = "localhost/seaworthy-reference:dev";

/// A label that tells one build of the executable from another, by its size and modification time.
const BUILD_LABEL: &str = "seaworthy.dev/build";

/// The programs that are copied from this machine into the image, for the pods of cases to run.
const TOOLS: [&str; 11] =
    ["sh", "cat", "grep", "ls", "mkdir", "mount", "mountpoint", "sleep", "stat", "test", "umount"];

/// Puts the image in Docker, unless the one there holds this very executable.
pub(super) async fn build(progress: &Progress) -> Result<(), Error> {
    let what = format!("build {IMAGE}");
    if !cfg!(target_os = "linux") {
        return Err(Error::Setup(format!("cannot {what}: this executable is not for Linux")));
    }
    let executable = exec::seaworthy().doing(&what)?;
    let file = executable.metadata().doing(&what)?;
    let build = format!("{}-{}.{}", file.len(), file.mtime(), file.mtime_nsec());
    let earlier = docker::image(IMAGE).await?;
    if earlier.as_ref().is_some_and(|image| image.label(BUILD_LABEL) == Some(&build)) {
        return Ok(());
    }

    progress.stage(format_args!("building {IMAGE}"));
    let mut programs = vec![("usr/local/bin/seaworthy".to_owned(), executable)];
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

    let layer = tempfile::NamedTempFile::new().doing(&what)?;
    Layer::write(layer.path(), move |layer| {
        layer.directory("tmp", 0o1777)?;
        for library in &libraries {
            layer.copy(library.strip_prefix("/").unwrap_or(library), 0o755, library)?;
        }
        programs.iter().try_for_each(|(path, source)| layer.copy(path, 0o755, source))
    })
    .await
    .doing(&what)?;
    let settings = [
        "ENV PATH=/usr/local/bin:/bin",
        &format!("ENV LD_LIBRARY_PATH={search:?}"),
        r#"ENTRYPOINT ["seaworthy"]"#,
        &format!("LABEL {BUILD_LABEL}={build}"),
    ];
    docker::import(layer.path(), IMAGE, &settings).await.doing(&what)?;
    if let Some(earlier) = earlier.filter(|image| image.label(BUILD_LABEL).is_some()) {
        // Otherwise each rebuild would leave an untagged image behind. Docker refuses to remove one
        // that is in use, which is fine.
        let _ = docker::remove_images(&[earlier.id]).await;
    }
    Ok(())
}
