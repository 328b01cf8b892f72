//! A chart's hooks: their order, how each is run, and when it is deleted.

use std::fmt;

use super::MANAGER;
use crate::api::Object;
use crate::cluster::nodes::POD_OUTCOME;
use crate::format::system::Manifest;
use crate::support::error::Error;
use crate::system::install::{Installer, Queue, Rank, cert_manager, rank};
use crate::system::ready::Job;

/// The events for which hooks are run.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Event {
    PreInstall,
    PostInstall,
    PreUpgrade,
    PostUpgrade,
}

impl Event {
    pub(super) const INSTALL: [Self; 2] = [Self::PreInstall, Self::PostInstall];
    pub(super) const UPGRADE: [Self; 2] = [Self::PreUpgrade, Self::PostUpgrade];
}

/// The annotation that makes an object a hook, and lists its events.
const EVENTS: &str = "helm.sh/hook";

pub(crate) fn is_hook(object: &Object) -> bool {
    !object.0["metadata"]["annotations"][EVENTS].is_null()
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::PreInstall => "pre-install",
            Self::PostInstall => "post-install",
            Self::PreUpgrade => "pre-upgrade",
            Self::PostUpgrade => "post-upgrade",
        })
    }
}

pub(crate) struct Hook {
    pub(super) manifest: Manifest,
    pub(super) events: Vec<String>,
    pub(super) weight: i64,
    pub(super) delete_policies: Vec<String>,
}

impl Hook {
    pub(super) fn of(manifest: &Manifest) -> Option<Self> {
        let annotation = |name: &str| manifest.object.0["metadata"]["annotations"][name].as_str();
        let list = |text: &str| text.split(',').map(|word| word.trim().to_lowercase()).collect();
        Some(Self {
            events: list(annotation(EVENTS)?),
            weight: annotation("helm.sh/hook-weight").and_then(|it| it.parse().ok()).unwrap_or(0),
            delete_policies: annotation("helm.sh/hook-delete-policy").map(list).unwrap_or_default(),
            manifest: manifest.clone(),
        })
    }

    /// Whether Helm knows all of its events. It skips a hook that has another.
    pub(super) fn is_known(&self) -> bool {
        self.events.iter().all(|event| {
            let action = event.strip_prefix("pre-").or(event.strip_prefix("post-"));
            matches!(action, Some("install" | "upgrade" | "rollback" | "delete"))
                || matches!(event.as_str(), "test" | "test-success")
        })
    }

    pub(super) fn is_for(&self, event: Event) -> bool {
        self.is_known() && self.events.contains(&event.to_string())
    }

    pub(super) fn is_for_any(&self, events: [Event; 2]) -> bool {
        events.into_iter().any(|event| self.is_for(event))
    }

    /// Hooks run by weight, then by name, and then in the order of installation.
    pub(super) fn order(&self) -> (i64, String, Rank) {
        (self.weight, self.written_name().to_owned(), rank(&self.manifest))
    }

    /// The name in its template, which is empty if the name is to be generated.
    pub(super) fn written_name(&self) -> &str {
        if has_generated_name(&self.manifest.object) { "" } else { self.manifest.object.name() }
    }

    /// Whether it may need the system to be running: it runs a program, or its kind is missing.
    pub async fn needs_system(&self, installer: &Installer<'_>) -> bool {
        let object = &self.manifest.object;
        self.runs(installer)
            || installer.api.resource(object.api_version(), object.kind()).await.is_err()
    }

    /// Whether it is a Job or a Pod whose containers really run.
    fn runs(&self, installer: &Installer<'_>) -> bool {
        Job::is_one(&self.manifest.object) && (installer.runs)(&self.manifest.object)
    }

    /// Creates the hook's object. Returns the Job or Pod that must end before the next hook starts.
    pub async fn start(&mut self, queue: &mut Queue<'_>) -> Result<Option<Job>, Error> {
        let installer = queue.installer;
        cert_manager::check(installer.installation, std::slice::from_ref(&self.manifest))?;
        if rank(&self.manifest) == Rank::Definition {
            return queue.define(MANAGER, vec![self.manifest.clone()]).await.map(|()| None);
        }
        if rank(&self.manifest) == Rank::Workload && !(installer.runs)(&self.manifest.object) {
            self.simulate(&installer);
        }
        if has_generated_name(&self.manifest.object) {
            generate_name(&mut self.manifest.object);
        } else if self.delete_policies.is_empty() || self.has_policy("before-hook-creation") {
            installer.delete(&self.manifest.object).await?;
        }
        let written = queue.write_now(&self.manifest, MANAGER).await?;
        installer.installation.add(self.manifest.object.clone());
        Ok(Job::of(&self.manifest.object, &written))
    }

    /// Deletes the hook if its policy says so, now that all hooks of its event have succeeded.
    pub async fn finish(&self, installer: &Installer<'_>) -> Result<(), Error> {
        // Helm never deletes a CRD, which would take its objects with it.
        match self.has_policy("hook-succeeded") && rank(&self.manifest) != Rank::Definition {
            true => installer.delete(&self.manifest.object).await,
            false => Ok(()),
        }
    }

    fn has_policy(&self, policy: &str) -> bool {
        self.delete_policies.iter().any(|it| it == policy)
    }

    /// Names the hook as simulated. A Job or Pod is made to succeed, since it would run for ever.
    fn simulate(&mut self, installer: &Installer<'_>) {
        let object = &mut self.manifest.object;
        installer.installation.note_simulated(format!("{object}: nothing runs this hook"));
        let path = if object.kind() == "Pod" { "" } else { "/spec/template" };
        if Job::is_one(object)
            && let Some(pod) = object.0.pointer_mut(path)
            && pod["metadata"]["annotations"][POD_OUTCOME].is_null()
            && pod.is_object()
        {
            let outcome =
                serde_json::json!({"metadata": {"annotations": {POD_OUTCOME: "succeeded"}}});
            json_patch::merge(pod, &outcome);
        }
    }
}

/// Whether the object has only a `generateName`, which stands in for its name.
pub(super) fn has_generated_name(object: &Object) -> bool {
    object.0["metadata"]["generateName"] == object.name()
}

/// Names the object as the server would. It is done here, so that the object can be found and
/// removed even if the server's answer is lost.
fn generate_name(object: &mut Object) {
    const LETTERS: &[u8] = b"bcdfghjklmnpqrstvwxz2456789";
    let suffix = (0..5).map(|_| char::from(LETTERS[fastrand::usize(..LETTERS.len())]));
    let name: String = object.name().chars().take(58).chain(suffix).collect();
    object.0["metadata"]["name"] = name.into();
}
