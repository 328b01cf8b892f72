//! Whether an object that the server has refused is worth waiting for.

use std::collections::BTreeSet;
use std::sync::Arc;

use tokio::time::Instant;

use super::installer::failure;
use super::{Installer, Manifest, defined_kind, group, is_workload};
use crate::api::{Api, ApiError, Object};
use crate::support::error::{Doing, Error};

pub(super) struct Patience {
    has_hosts: bool,
    /// The groups of `k8s.io` that the cluster had before the installation. No kind is awaited in
    /// them.
    built_in: BTreeSet<String>,
}

impl Patience {
    pub async fn new(api: &Api, has_hosts: bool) -> Result<Self, Error> {
        let groups = api.cached_groups().await.doing("read the cluster's kinds")?;
        let names = groups.groups.iter().map(|group| group.name.clone());
        Ok(Self { has_hosts, built_in: names.filter(|name| name.ends_with(".k8s.io")).collect() })
    }

    /// Fails if time is up, or if nothing that is running could mend the reason for a refusal.
    pub fn check(
        &self,
        installer: &Installer<'_>,
        manifest: &Manifest,
        reason: &ApiError,
        deadline: Option<Instant>,
    ) -> Result<(), Error> {
        let may_mend = match reason {
            ApiError::UnknownKind { api_version, kind, hint } => {
                self.may_define(installer, group(api_version), kind, !hint.is_empty())
            }
            _ => reason.code() != Some(404),
        };
        if may_mend && deadline.is_none_or(|it| Instant::now() < it) {
            let object = &manifest.object;
            installer.progress.live(format_args!("waiting to install {object}: {reason}"));
            return Ok(());
        }
        let waited = format!("; it was tried for {:?}", installer.timeout);
        Err(match failure(manifest, reason.clone()) {
            Error::Input(mut error) if may_mend => {
                error.message += &waited;
                error.into()
            }
            error if may_mend => Error::Setup(format!("{error}{waited}")),
            error => error,
        })
    }

    /// Whether a kind that the cluster lacks may still come. In a group that the system's own CRDs
    /// have, one that resembles another is taken for a typo.
    fn may_define(
        &self,
        installer: &Installer<'_>,
        group: &str,
        kind: &str,
        resembles_another: bool,
    ) -> bool {
        let objects = installer.installation.objects();
        let own = || objects.iter().filter_map(|it| defined_kind(it));
        let runs = |it: &Arc<Object>| is_workload(it) && (installer.runs)(it);
        let lacks_ca = |it: &Arc<Object>| {
            defined_kind(it) == Some((group, kind))
                && it.0["spec"]["conversion"]["strategy"] == "Webhook"
        };
        let is_typo = own().any(|it| it == (group, kind) || (it.0 == group && resembles_another));
        let is_custom = group.contains('.') && !self.built_in.contains(group);
        objects.iter().any(lacks_ca)
            || (is_custom && !is_typo && (self.has_hosts || objects.iter().any(runs)))
    }
}
