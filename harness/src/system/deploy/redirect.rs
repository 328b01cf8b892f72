//! Leads the system's pods on the nodes of kind through the proxy.

use std::fs;
use std::sync::Arc;

use futures::FutureExt;

use super::Deployment;
use crate::cluster::kind::KindCluster;
use crate::cluster::kubeconfig;
use crate::proxy::{Proxy, SharedPort};
use crate::support::error::{Doing, Error};
use crate::support::progress::Progress;
use crate::system::containers::API_NAMES;
use crate::system::ready::Workload;

impl Deployment {
    /// Begins to redirect, or says why the system's pods will bypass the proxy.
    pub(super) async fn start_redirect(&self, progress: &Progress) -> Result<(), Error> {
        let (Some(kind), Some(proxy)) = (&self.cluster.kind, self.proxy.get()) else {
            return Ok(());
        };
        let request = self.request();
        if request.programs.images.is_empty() || self.redirect.get().is_some() {
            return Ok(());
        }
        // Its connections start in the node itself, like kubelet's, and cannot be told from those.
        let objects = request.manifests.iter().map(|manifest| &manifest.object);
        let on_host = objects.filter(|it| it.0["spec"]["template"]["spec"]["hostNetwork"] == true);
        let reason = match on_host.filter_map(Workload::of).next() {
            Some(workload) => format!("{workload} has `hostNetwork`"),
            None => match self.redirect_to(kind, proxy).await? {
                Ok(()) => return Ok(()),
                Err(reason) => reason.to_string(),
            },
        };
        progress.say(format_args!("the system's pods do not pass through the proxy: {reason}"));
        Ok(())
    }

    /// The inner error says why this Docker or this cluster does not allow it.
    async fn redirect_to(
        &self,
        kind: &KindCluster,
        proxy: &Proxy,
    ) -> Result<Result<(), Error>, Error> {
        let keys = self.files.join(".keys");
        fs::create_dir_all(&keys).doing("make the system's directory")?;
        let (listener, service) = match kind.redirect(&keys).await {
            Ok(redirected) => redirected,
            Err(reason) => return Ok(Err(reason)),
        };
        let admin = self.cluster.dir.join(kubeconfig::FILE);
        let upstream = kubeconfig::settings(&admin, self.cluster.provider).await?;
        let (parts, installation) = (self.parts.subscribe(), self.installation.clone());
        let shared = Arc::new((self.api.clone(), self.switches.clone(), installation));
        let find_link = Box::new(move |pod| {
            let (request, shared) = (parts.borrow().request.clone(), shared.clone());
            async move {
                let (api, switches, installation) = &*shared;
                switches.link(api, &request, installation, pod).await
            }
            .boxed()
        });
        let (entrance, service) = (proxy.entrance(), service.to_string());
        let names = [&API_NAMES[..], &[&service]].concat();
        let port = SharedPort::new(&entrance, &upstream, &keys, &names, find_link)?;
        _ = self.redirect.set(port.serve(&entrance, listener)?);
        Ok(Ok(()))
    }

    /// Also undoes what a start that was cancelled has left.
    pub(super) async fn stop_redirect(&self) -> Result<(), Error> {
        let Some(kind) = self.cluster.kind.as_ref().filter(|_| self.files.join(".keys").exists())
        else {
            return Ok(());
        };
        let stopped = kind.stop_redirect().await;
        self.redirect.get().map_or(Ok(()), |_| stopped)
    }
}
