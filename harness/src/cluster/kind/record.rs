//! The file that says which kind cluster is ours, written before any container exists.

use std::io::ErrorKind;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::program::Kind;
use super::{KindSpec, docker};
use crate::cluster::kubeconfig;
use crate::support::error::{Doing, Error};

const FILE: &str = "kind.json";
const VERSION: u32 = 1;

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Record {
    version: u32,
    pub kind: Kind,
    pub name: String,
    /// Whether the cluster has a Docker network of its own, which has the cluster's name.
    pub closed_network: bool,
}

impl Record {
    /// Chooses a name that no kind cluster has, and records it. If the name were taken, cleaning up
    /// after the failed create would delete somebody else's cluster.
    pub async fn claim(spec: &KindSpec, directory: &Path) -> Result<Self, Error> {
        let taken = spec.kind.clusters().await.doing("list kind's clusters")?;
        let name = std::iter::repeat_with(|| format!("seaworthy-{:08x}", fastrand::u32(..)))
            .find(|name| !taken.contains(name))
            .expect("the names do not end");
        let record =
            Self { version: VERSION, kind: spec.kind.clone(), name, closed_network: spec.closed };
        let text = serde_json::to_vec(&record).doing("record the kind cluster")?;
        std::fs::write(directory.join(FILE), text).doing("record the kind cluster")?;
        Ok(record)
    }
}

/// Runs [`remove`] to its end. It may be called on any thread, and must be before `directory` is
/// cleared.
pub(crate) fn remove_blocking(directory: &Path) -> Result<(), Error> {
    if !directory.join(FILE).exists() {
        return Ok(());
    }
    // A thread that drives one runtime may not block on another.
    let removing = || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        runtime.doing("start a runtime")?.block_on(remove(directory))
    };
    std::thread::scope(|scope| scope.spawn(removing).join().expect("removal does not panic"))
}

/// Deletes the kind cluster that `directory` records, if it records one. After a failure the
/// record stays, for another try.
pub(super) async fn remove(directory: &Path) -> Result<(), Error> {
    let file = directory.join(FILE);
    let what = format!("read {}", file.display());
    let record: Record = match std::fs::read(&file) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
        text => serde_json::from_slice(&text.doing(&what)?).doing(&what)?,
    };
    if record.version != VERSION {
        return Err(Error::Setup(format!("cannot {what}: another version of seaworthy wrote it")));
    }
    let what = format!("delete the kind cluster {} (`seaworthy clean` tries again)", record.name);
    record.kind.delete(&record.name, &directory.join(kubeconfig::FILE)).await.doing(&what)?;
    if record.closed_network {
        docker::remove_network(&record.name).await.doing(&what)?;
    }
    std::fs::remove_file(file).doing(&what)
}
