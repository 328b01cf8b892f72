//! The whole log of a system whose deployment has failed.

use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;

use crate::api::Request;
use crate::cluster::backend::RunningCluster;
use crate::support::secrets;
use crate::system::log::Log;
use crate::system::pods::Pods;
use crate::system::request::DeployRequest;

const QUICKLY: Duration = Duration::from_secs(10);

impl Log {
    /// Returns every line that is kept, with secrets hidden. Call it before the system is removed,
    /// since its pods' logs and its Secrets go with it.
    pub async fn evidence(
        self: &Arc<Self>,
        request: &DeployRequest,
        cluster: &RunningCluster,
    ) -> String {
        let (api, traits) = (&cluster.api, cluster.provider.traits());
        let read_pods = async {
            if traits.runs_containers && request.options.observe_only.is_none() {
                let all =
                    Pods::of(request, api, self, &Default::default()).await.unwrap_or_default();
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
        _ = tokio::time::timeout(QUICKLY, futures::future::join(read_pods, learn_secrets)).await;

        let state = self.current();
        let lost = state.lines.forgotten;
        let note = (lost > 0).then(|| format!("[the first {lost} lines did not fit]\n"));
        let lines = state.lines.kept.iter().map(|line| line.stamped());
        secrets::scrub(&note.into_iter().chain(lines).collect::<String>())
    }
}
