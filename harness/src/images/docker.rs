//! Takes an image from Docker's own store, through the `docker` command.

use std::ffi::OsStr;
use std::time::Duration;

use oci_spec::distribution::Reference;
use serde::Deserialize;

use super::cache::Cache;
use super::{Fault, Unpacked, names, rootfs};
use crate::support::download::detached;
use crate::support::error::{Doing, Error};
use crate::support::exec::{Command, ExecError, tail};
use crate::support::progress::Progress;
use crate::support::timeouts::scaled;

/// How long Docker may take to say whether it has an image.
const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Stored {
    id: String,
    repo_digests: Option<Vec<String>>,
}

/// Returns the image if Docker is there and has it.
pub(super) async fn unpack(
    entry: &str,
    reference: &Reference,
    cache: &Cache,
    progress: &Progress,
) -> Result<Option<Unpacked>, Error> {
    let stored = tokio::time::timeout(scaled(PATIENCE), inspect(entry, progress)).await;
    let Some(stored) = stored.doing(format_args!("ask Docker for {entry}"))?? else {
        return Ok(None);
    };
    progress.stage(format_args!("taking {entry} from Docker"));
    let key = format!("docker {}", stored.id);
    let mut images = match cache.recall(&key) {
        Some(note) => note.images,
        None => save(entry, &stored.id, &key, cache).await?,
    };
    let prefix = format!("{}@", names::repository(reference));
    let pulled_as = stored.repo_digests.into_iter().flatten().filter_map(|it| it.parse().ok());
    let mut names = names::full(reference, &[]);
    names.extend(pulled_as.map(|it| names::wanted(&it)).filter(|it| it.starts_with(&prefix)));
    Ok(images.pop().map(|image| Unpacked { names, ..image }))
}

async fn inspect(name: &str, progress: &Progress) -> Result<Option<Stored>, Error> {
    let inspect = ["image", "inspect", "--format", "{{json .}}", "--", name];
    match Command::new("docker", inspect).run().await {
        Ok(text) => serde_json::from_str(&text).doing(format_args!("ask Docker for {name}")),
        Err(ExecError::Start { .. }) => Ok(None),
        Err(ExecError::Failed { .. }) => {
            // The user may have built an image of this name, and must learn that it was not seen.
            if let Err(ExecError::Failed { output, .. }) =
                Command::new("docker", ["version"]).run().await
            {
                let reason = tail(&output.stderr, 1);
                progress.say(format_args!("Docker cannot be asked for {name}: {reason}"));
            }
            Ok(None)
        }
    }
}

/// Saves the image by its ID, since its name may meanwhile pass to a new build.
async fn save(entry: &str, id: &str, key: &str, cache: &Cache) -> Result<Vec<Unpacked>, Error> {
    let what = format!("take {entry} from Docker");
    let (cache, key) = (cache.clone(), key.to_owned());
    let waiting = (cache.clone(), key.clone());
    let workspace = detached(move || waiting.0.workspace(&waiting.1)).await.doing(&what)?;
    if let Some(note) = cache.recall(&key) {
        return Ok(note.images);
    }
    let archive = workspace.path.join("image.tar");
    let args = ["save".as_ref(), "--output".as_ref(), archive.as_os_str(), OsStr::new(id)];
    Command::new("docker", args).run().await.doing(&what)?;
    let unpack = move || -> Result<_, Fault> {
        let images = rootfs::unpack_archive(&archive, &cache)?;
        cache.note(&key, "", &images);
        drop(workspace);
        Ok(images)
    };
    detached(unpack).await.doing(what)
}
