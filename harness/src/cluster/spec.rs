//! What a cluster is to be made of, worked out from a run's options.

use serde::{Deserialize, Serialize};

use super::{ClusterOptions, Provider, binaries, existing, kind, local};
use crate::api::Api;
use crate::support::error::{Error, InputError};
use crate::support::progress::Progress;

/// All that a supervisor needs to make its cluster. Programs are found and fetched beforehand, by
/// the run, which can show progress.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum ClusterSpec {
    Local(local::LocalSpec),
    Kind(Box<kind::KindSpec>),
    Existing(Box<kube::config::Kubeconfig>),
}

impl ClusterSpec {
    pub fn provider(&self) -> Provider {
        match self {
            Self::Local(_) => Provider::Local,
            Self::Kind(_) => Provider::Kind,
            Self::Existing(_) => Provider::Existing,
        }
    }

    /// Says that the boot begins, for a provider that does not report its own steps.
    pub fn announce(&self, progress: &Progress) {
        if let Self::Local(_) = self {
            progress.stage("booting a local control plane");
        }
    }

    /// Finds or fetches all that the options ask for. For an existing cluster it signs in, and also
    /// returns that API client.
    pub async fn prepare(
        options: &ClusterOptions,
        provider: Option<Provider>,
        progress: &Progress,
    ) -> Result<(Self, Option<Api>), Error> {
        let provider = provider.unwrap_or(Provider::Local);
        if provider != Provider::Kind && options.kind != Default::default() {
            let flags = "--workers, --node-image, --feature-gates and --kind-config";
            return Err(InputError::new(format!("{flags} are for the provider `kind`")).into());
        }
        match provider {
            Provider::Local => {
                let settings = options.local.clone();
                let programs =
                    binaries::control_plane(settings.kubernetes.as_deref(), progress).await?;
                Ok((Self::Local(local::LocalSpec { programs, settings }), None))
            }
            Provider::Kind => Ok((
                Self::Kind(Box::new(kind::KindSpec::new(&options.kind, progress).await?)),
                None,
            )),
            Provider::Existing => {
                if options.kubeconfig.is_none() && options.context.is_none() {
                    let advice = "--kubeconfig or --context; the current context is never assumed";
                    return Err(
                        InputError::new(format!("the provider `existing` needs {advice}")).into()
                    );
                }
                let selected =
                    existing::select(options.kubeconfig.as_deref(), options.context.as_deref())?;
                let api = existing::connect(&selected, progress).await?;
                Ok((Self::Existing(Box::new(selected)), Some(api)))
            }
        }
    }

    /// Fails if the kept cluster was made with other settings than the options ask for. A run must
    /// not pass on a cluster other than the one that it asked for.
    pub fn check_same(
        &self,
        options: &ClusterOptions,
        provider: Option<Provider>,
        name: &str,
    ) -> Result<(), InputError> {
        let asked = &options.local;
        let differs = match self {
            _ if provider.is_some_and(|provider| provider != self.provider()) => Some("provider"),
            Self::Local(_) if options.kind != Default::default() => Some("provider"),
            Self::Local(local::LocalSpec { settings: made, .. }) => {
                if asked.kubernetes.is_some() && asked.kubernetes != made.kubernetes {
                    Some("--kubernetes")
                } else {
                    let flags = &asked.api_server_flags;
                    (!flags.is_empty() && *flags != made.api_server_flags)
                        .then_some("--api-server-flag")
                }
            }
            Self::Kind(spec) => spec.lacks(&options.kind)?,
            _ => None,
        };
        differs.map_or(Ok(()), |setting| {
        Err(InputError::new(format_args!(
            "cluster `{name}` was made with another {setting}; `seaworthy down --name {name}` removes it"
        )))
    })
    }
}
