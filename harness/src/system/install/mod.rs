//! Puts a system's objects into a cluster, and takes them out again.

mod crds;
mod render;
mod tools;
mod uninstall;

use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use crate::format::system::Manifest;
pub(crate) use render::render;
pub(crate) use uninstall::uninstall;

use crate::api::{Api, ApiError, Object, Request, Resource};
use crate::support::backoff::Backoff;
use crate::support::error::{Doing, Error};
use crate::support::progress::Progress;

/// The label on every object that an installation creates. Its value is the [`Installed::id`].
pub(crate) const LABEL: &str = "seaworthy.dev/install";

const MANAGER: &str = "seaworthy-install";

/// Asks for an answer without the object's content, which for a CRD can be a megabyte.
const METADATA_ONLY: &str =
    "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";

/// How many requests are under way at once, where order does not matter.
const CONCURRENT_REQUESTS: usize = 8;

/// How long to wait for work that the cluster's own controllers do in milliseconds when all is
/// well.
const CONTROLLER_TIMEOUT: Duration = Duration::from_secs(60);

/// What to do about an object that is there already.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Foreign {
    /// The installation fails, since the cluster is somebody else's.
    Refuse,
    /// The cluster is ours. The object is changed, and stays when the system goes.
    Update,
}

/// The state of one system's installation.
#[derive(Default)]
pub(crate) struct Installation {
    pub installed: tokio::sync::Mutex<Installed>,
}

impl Installation {
    /// Names each part of the installation that does not really run, with the reason.
    pub fn simulated(&self) -> Vec<String> {
        Vec::new()
    }
}

/// What an installation has created, in order.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Installed {
    pub id: String,
    created: Vec<Created>,
}

/// An object that we asked the server to create.
#[derive(Debug, Clone, Serialize, Deserialize)]
struct Created {
    resource: Resource,
    namespace: Option<String>,
    name: String,
    /// `None` if no answer came, or the object was there already. It is then ours if it has our
    /// label.
    uid: Option<String>,
}

impl Default for Installed {
    fn default() -> Self {
        Self { id: format!("{:016x}", fastrand::u64(..)), created: Vec::new() }
    }
}

impl Created {
    fn path(&self) -> String {
        self.resource.path(self.namespace.as_deref(), Some(&self.name))
    }

    /// Reads the metadata of whichever object has this name.
    async fn find(&self, api: &Api) -> Result<Option<Object>, ApiError> {
        match api.send(&Request::get(self.path()).accept(METADATA_ONLY)).await {
            Err(error) if error.code() == Some(404) => Ok(None),
            reply => reply?.json().map(Some),
        }
    }
}

impl std::fmt::Display for Created {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.namespace {
            Some(namespace) => write!(f, "{} {namespace}/{}", self.resource.kind, self.name),
            None => write!(f, "{} {}", self.resource.kind, self.name),
        }
    }
}

/// The order of installation. Within one rank, objects keep the order of their files.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Definition,
    Namespace,
    Plain,
    /// Workloads come after the service accounts and Secrets that their pods need.
    Workload,
    /// This rank and the next send requests to the system, which is not running yet, so they would
    /// refuse whatever came after them.
    ApiService,
    Admission,
}

impl Rank {
    fn of(api_version: &str, kind: &str) -> Self {
        match (api_version.split_once('/').map_or("", |(group, _)| group), kind) {
            ("apiextensions.k8s.io", _) => Self::Definition,
            ("", "Namespace") => Self::Namespace,
            ("apps" | "batch", _) | ("", "Pod" | "ReplicationController") => Self::Workload,
            ("apiregistration.k8s.io", _) => Self::ApiService,
            ("admissionregistration.k8s.io", _) => Self::Admission,
            _ => Self::Plain,
        }
    }
}

fn rank(manifest: &Manifest) -> Rank {
    Rank::of(manifest.object.api_version(), manifest.object.kind())
}

/// Whether the object runs a program, or has requests served or judged on the system's behalf.
pub(crate) fn acts(manifest: &Manifest) -> bool {
    matches!(rank(manifest), Rank::Workload | Rank::ApiService | Rank::Admission)
}

/// Creates the objects, CRDs first. Cancel-safe: `installed` notes each before it is sent.
pub(crate) async fn install<'a>(
    api: &Api,
    manifests: impl IntoIterator<Item = &'a Manifest>,
    foreign: Foreign,
    installed: &mut Installed,
    progress: &Progress,
) -> Result<(), Error> {
    let mut manifests: Vec<&Manifest> = manifests.into_iter().collect();
    if manifests.is_empty() {
        return Ok(());
    }
    manifests.sort_by_key(|manifest| rank(manifest));
    progress.stage(format_args!("installing {} objects", manifests.len()));
    let installer = Installer { api, foreign, id: installed.id.clone() };
    if foreign == Foreign::Refuse {
        installer.refuse_taken_names(&manifests).await?;
    }
    let (definitions, others) = manifests
        .split_at(manifests.partition_point(|manifest| rank(manifest) == Rank::Definition));
    installer.put(definitions, installed).await?;
    crds::await_served(api, definitions, foreign).await?;
    for manifest in others {
        installer.put(&[manifest], installed).await?;
    }
    Ok(())
}

struct Installer<'a> {
    api: &'a Api,
    foreign: Foreign,
    id: String,
}

impl Installer<'_> {
    /// Refuses the installation if somebody else's object has one of its names. This runs before
    /// anything is created, so that a refusal leaves the cluster as it was.
    async fn refuse_taken_names(&self, manifests: &[&Manifest]) -> Result<(), Error> {
        let mut taken = Vec::new();
        for manifest in manifests {
            let target = match self.target(manifest).await {
                // Its CRD is yet to come, so it cannot exist.
                Err(ApiError::UnknownKind { .. }) => continue,
                target => target.doing("read the cluster's kinds")?,
            };
            if let Some(found) =
                target.find(self.api).await.doing(format_args!("look for {target}"))?
                && !self.is_ours(&found)
                && !is_sufficient_namespace(manifest, &found)
            {
                taken.push(target.to_string());
            }
        }
        if taken.is_empty() { Ok(()) } else { Err(refusal(&taken)) }
    }

    async fn target(&self, manifest: &Manifest) -> Result<Created, ApiError> {
        let object = &manifest.object;
        let resource = self.api.resource(object.api_version(), object.kind()).await?;
        let namespace = object.namespace().filter(|_| resource.namespaced).map(str::to_owned);
        Ok(Created {
            resource: (*resource).clone(),
            namespace,
            name: object.name().to_owned(),
            uid: None,
        })
    }

    fn is_ours(&self, found: &Object) -> bool {
        found.label(LABEL) == Some(&self.id)
    }

    /// Writes the objects concurrently.
    async fn put(&self, manifests: &[&Manifest], installed: &mut Installed) -> Result<(), Error> {
        let mut writes = Vec::new();
        for manifest in manifests {
            let target = self.target(manifest).await.map_err(|error| failure(manifest, error))?;
            let index = installed.created.len();
            installed.created.push(target.clone());
            writes
                .push(async move { Ok::<_, Error>((index, self.write(manifest, &target).await?)) });
        }
        let mut writes = stream::iter(writes).buffer_unordered(CONCURRENT_REQUESTS);
        while let Some((index, uid)) = writes.try_next().await? {
            installed.created[index].uid = uid;
        }
        Ok(())
    }

    /// Creates the object, or updates it where that is allowed. Returns its UID if this call
    /// created it.
    async fn write(&self, manifest: &Manifest, target: &Created) -> Result<Option<String>, Error> {
        let mut body = manifest.object.0.clone();
        if let Some(metadata) = body["metadata"].as_object_mut() {
            // A manifest saved from a cluster has these, and a create would be refused for them.
            for stale in ["resourceVersion", "uid", "managedFields"] {
                metadata.remove(stale);
            }
            if target.namespace.is_none() {
                metadata.remove("namespace");
            }
        }
        let mut labelled = body.clone();
        labelled["metadata"]["labels"][LABEL] = self.id.as_str().into();

        // Unlike an apply, a create cannot touch an object that somebody has made since we looked.
        let collection = target.resource.path(target.namespace.as_deref(), None);
        let refused = match self.send(Request::create(collection, &labelled)).await {
            Ok(created) => return Ok(Some(created.uid().to_owned())),
            Err(error) if error.code() == Some(409) => error,
            Err(error) => return Err(failure(manifest, error)),
        };
        let found = target.find(self.api).await.and_then(|found| found.ok_or(refused));
        let found = found.map_err(|error| failure(manifest, error))?;
        if self.is_ours(&found) {
            body = labelled;
        } else if is_sufficient_namespace(manifest, &found) {
            return Ok(None);
        } else if self.foreign == Foreign::Refuse && !self.is_in_our_namespace(target).await? {
            return Err(refusal(&[target.to_string()]));
        }
        self.send(Request::apply(target.path(), &body, MANAGER))
            .await
            .map_err(|error| failure(manifest, error))?;
        Ok(None)
    }

    /// Whether the object is in a namespace that we created. What the cluster puts there, such as
    /// the default ServiceAccount, is ours to change.
    async fn is_in_our_namespace(&self, target: &Created) -> Result<bool, Error> {
        let Some(namespace) = &target.namespace else { return Ok(false) };
        let read = async {
            self.api.get(&*self.api.resource("v1", "Namespace").await?, None, namespace).await
        };
        let found = read.await.doing(format_args!("read the namespace {namespace}"))?;
        Ok(found.is_some_and(|found| self.is_ours(&found)))
    }

    async fn send(&self, request: Request) -> Result<Object, ApiError> {
        let request = request
            .with("fieldManager", MANAGER)
            .with("fieldValidation", "Strict")
            .accept(METADATA_ONLY);
        let deadline = Instant::now() + CONTROLLER_TIMEOUT;
        let mut backoff = Backoff::up_to(Duration::from_millis(200));
        loop {
            match self.api.send(&request).await {
                // A Pod is refused until a controller has given its namespace this account.
                Err(ApiError::Refused(status))
                    if status.message.ends_with(r#"serviceaccount "default" not found"#)
                        && Instant::now() < deadline =>
                {
                    backoff.pause().await
                }
                reply => return reply?.json(),
            }
        }
    }
}

/// Whether `found` is a Namespace that has all that the manifest asks for, and so needs no write.
fn is_sufficient_namespace(manifest: &Manifest, found: &Object) -> bool {
    let has = |field: &str| {
        let mut asked = manifest.object.0["metadata"][field].as_object().into_iter().flatten();
        asked.all(|(key, value)| found.0["metadata"][field][key] == *value)
    };
    rank(manifest) == Rank::Namespace && has("labels") && has("annotations")
}

fn refusal(taken: &[String]) -> Error {
    Error::Setup(format!(
        "the cluster already has objects that this run did not create and will not overwrite:\n  {}\nto test a system that is installed already, leave `install` out of its file",
        taken.join("\n  ")
    ))
}

/// Classifies a failed write. A refusal of the manifest's content is bad input, and anything else
/// is a broken setup.
fn failure(manifest: &Manifest, error: ApiError) -> Error {
    let object = &manifest.object;
    let message = format!("cannot install {} {}: {error}", object.kind(), object.name());
    match error {
        ApiError::UnknownKind { .. } => manifest.at.error(message).into(),
        _ if matches!(error.code(), Some(400 | 404 | 413 | 422)) => {
            manifest.at.error(message).into()
        }
        _ => Error::Setup(format!("{}: {message}", manifest.at)),
    }
}
