//! The whole log of a system whose deployment has failed.

use std::time::Duration;

use futures::future::join_all;

use super::Deployment;
use crate::api::Request;
use crate::support::secrets;
use crate::support::timeouts::scaled;
use crate::system::pods::Pods;

const QUICKLY: Duration = Duration::from_secs(10);

impl Deployment {
    /// Returns every line that is kept, with secrets hidden. Call it before the system is removed,
    /// since its pods' logs and its Secrets go with it.
    pub async fn evidence(&self) -> String {
        let (request, api, traits) =
            (&self.request(), &self.cluster.api, self.cluster.provider.traits());
        let read_pods = async {
            if traits.runs_containers && request.options.observe_only.is_none() {
                let all = Pods::among(self.workloads(), request, &self.pods_context()).await;
                let all = all.unwrap_or_default();
                join_all(all.iter().map(Pods::read_logs)).await;
            }
        };
        // The system may have logged a Secret that it made or read through the API. On another's
        // cluster we read none.
        let learn_secrets = async {
            let resource = api.resource("v1", "Secret").await.ok().filter(|_| traits.is_ours)?;
            let all = api.list(&resource, Request::get(resource.path(None, None))).await.ok()?;
            all.objects.iter().for_each(|secret| secrets::learn(&secret.0));
            Some(())
        };
        _ = tokio::time::timeout(scaled(QUICKLY), futures::future::join(read_pods, learn_secrets))
            .await;
        secrets::scrub(&self.log.whole())
    }
}
