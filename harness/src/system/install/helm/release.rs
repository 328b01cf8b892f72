//! The steps by which one release is installed or upgraded.

use std::sync::Arc;

use super::program::{Access, Helm};
use super::record::Record;
use super::{Chart, Event, Hook, MANAGER, output};
use crate::api::Object;
use crate::format::system::Manifest;
use crate::support::error::Error;
use crate::support::progress::Progress;
use crate::system::install::render::{Served, bare_namespace};
use crate::system::install::{
    Installer, Queue, Rank, default_namespace, defined_kind, group, is_same_object, rank,
};

const RELEASE_NAME: &str = "meta.helm.sh/release-name";
const RELEASE_NAMESPACE: &str = "meta.helm.sh/release-namespace";

/// A chart as it was rendered against the cluster.
pub(crate) struct Release<'a> {
    chart: &'a Chart,
    /// Its objects and the hooks that will run, apart from those in its `crds` directories.
    pub manifests: Vec<Manifest>,
    record: Record,
    is_upgrade: bool,
    /// The objects that only its earlier revision has.
    obsolete: Vec<Arc<Object>>,
}

impl<'a> Release<'a> {
    /// Renders the chart. The entries before it must be installed. So must its `crds` directories,
    /// if the forecast had them; otherwise they are installed here, after `prepare` has seen them.
    pub async fn render(
        chart: &'a Chart,
        queue: &mut Queue<'_>,
        access: Access<'_>,
        prepare: impl Fn(&mut Vec<Manifest>),
    ) -> Result<Self, Error> {
        let Installer { api, timeout, progress, .. } = queue.installer;
        let (at, release) = (&chart.entry.at, &chart.release);
        progress.stage(format_args!("installing the release {release}"));
        let is_upgrade = chart.is_installed(&queue.installer);
        let helm = Helm::new(chart)?;
        let late =
            |_| Error::Setup(format!("{at}: Helm has not rendered the chart after {timeout:?}"));
        let crds = match &chart.crds {
            Some(crds) => crds.clone(),
            None => {
                let served = Served::read(api, true).await?;
                let template = tokio::time::timeout(timeout, helm.template(&served, Some(access)));
                let mut crds = template.await.map_err(late)??;
                crds.retain(|manifest| !manifest.is_forecast);
                let mut edited = crds.clone();
                _ = chart.entry.edits.apply(&mut edited, &chart.namespace);
                edited
                    .iter_mut()
                    .for_each(|it| default_namespace(&mut it.object, &chart.namespace));
                prepare(&mut edited);
                if !is_upgrade {
                    queue.add(edited).await?;
                }
                crds
            }
        };
        let dry_run = tokio::time::timeout(timeout, helm.dry_run(access, is_upgrade, progress));
        let (printed, rendered) = dry_run.await.map_err(late)??;
        let mut record = Record::parse(&printed)?;
        let mut manifests = output::release(&rendered, &record.hooks, at)?;
        if manifests.is_empty() && !chart.has_crds && crds.is_empty() {
            return Err(at.error("the output of helm holds no object").into());
        }

        // An edit may be for one of the CRDs, which have been edited and installed already.
        manifests.extend(crds);
        chart.entry.edits.apply(&mut manifests, &chart.namespace)?;
        manifests.retain(|manifest| manifest.is_forecast);
        warn_of_templated_crds(&manifests, progress);
        prepare(&mut manifests);
        record.hold(&manifests);
        manifests.retain(|it| Hook::of(it).is_none_or(|hook| hook.is_for_any(events(is_upgrade))));
        for manifest in &mut manifests {
            default_namespace(&mut manifest.object, &chart.namespace);
            manifest.late = chart.late_groups.contains(group(manifest.object.api_version()));
            if Hook::of(manifest).is_none() {
                let metadata = &mut manifest.object.0["metadata"];
                metadata["labels"]["app.kubernetes.io/managed-by"] = "Helm".into();
                metadata["annotations"][RELEASE_NAME] = release.as_str().into();
                metadata["annotations"][RELEASE_NAMESPACE] = chart.namespace.as_str().into();
            }
        }
        let mut obsolete = queue.installer.installation.objects();
        obsolete.retain(|old| {
            let annotations = &old.0["metadata"]["annotations"];
            annotations[RELEASE_NAME] == *release
                && annotations[RELEASE_NAMESPACE] == chart.namespace
                && annotations["helm.sh/resource-policy"] != "keep"
                && !manifests.iter().any(|new| is_same_object(old, &new.object))
        });
        Ok(Self { chart, manifests, record, is_upgrade, obsolete })
    }

    /// Returns the events whose hooks run before and after its objects are written.
    pub fn events(&self) -> [Event; 2] {
        events(self.is_upgrade)
    }

    /// Returns the hooks for an event, in the order in which they run.
    pub fn hooks(&self, event: Event) -> Vec<Hook> {
        let mut hooks: Vec<_> = self.manifests.iter().filter_map(Hook::of).collect();
        hooks.retain(|hook| hook.is_for(event));
        hooks.sort_by_cached_key(Hook::order);
        hooks
    }

    /// Creates the release's namespace, which its hooks need. The chart may hold it.
    pub async fn create_namespace(&mut self, queue: &mut Queue<'_>) -> Result<(), Error> {
        let name = self.chart.namespace.as_str();
        let is_wanted = |it: &mut Manifest| {
            rank(it) == Rank::Namespace && it.object.name() == name && Hook::of(it).is_none()
        };
        let mut namespace: Vec<_> = self.manifests.extract_if(.., is_wanted).collect();
        let objects = queue.installer.installation.objects();
        let exists = objects.iter().any(|it| it.kind() == "Namespace" && it.name() == name);
        if namespace.is_empty() && !exists && name != "default" {
            namespace.push(bare_namespace(name, &self.chart.entry.at));
        }
        queue.add_as(MANAGER, namespace).await
    }

    /// Writes the objects that are no hooks, and deletes those that it no longer has.
    pub async fn install(&mut self, queue: &mut Queue<'_>) -> Result<(), Error> {
        let objects = self.manifests.extract_if(.., |it| Hook::of(it).is_none()).collect();
        queue.add_as(MANAGER, objects).await?;
        for object in &self.obsolete {
            queue.installer.delete(object).await?;
        }
        Ok(())
    }

    /// Stores the release where Helm looks for it.
    pub async fn record(self, queue: &mut Queue<'_>) -> Result<(), Error> {
        self.record.store(self.chart, queue).await
    }
}

fn events(is_upgrade: bool) -> [Event; 2] {
    if is_upgrade { Event::UPGRADE } else { Event::INSTALL }
}

/// Helm cannot install a chart whose templates hold both a CRD and an object of its kind. We can,
/// and must not let that hide the fault.
fn warn_of_templated_crds(manifests: &[Manifest], progress: &Progress) {
    let objects = || manifests.iter().filter(|it| Hook::of(it).is_none()).map(|it| &it.object);
    let defined: Vec<_> = objects().filter_map(defined_kind).collect();
    if let Some(object) =
        objects().find(|it| defined.contains(&(group(it.api_version()), it.kind())))
    {
        progress.stage(format_args!(
            "warning: `helm install` would refuse {object}, since its CRD is a template of the same chart"
        ));
    }
}
