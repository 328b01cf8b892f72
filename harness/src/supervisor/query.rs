//! The supervisor's side of each question about the deployed system.

use super::deployed::Deployed;
use super::rpc::{Connection, Excerpt, Query};
use super::serve::Server;
use crate::support::error::Error;
use crate::support::secrets;
use crate::system::deploy::Outage;

impl Server {
    pub async fn query(&self, mut peer: Connection, deployed: &Deployed, query: Query) {
        let (system, closing) = (deployed.deployment(), &self.leases.closing);
        // An error quotes the log, and only the supervisor knows the Secrets that the system has
        // mounted.
        let scrubbed = |error: Error| secrets::scrub(&error.to_string());
        match query {
            Query::Died => self.reply::<()>(peer, async { Err(deployed.died().await) }).await,
            Query::UpgradeDied => self.reply::<()>(peer, async { Err(system.died().await) }).await,
            Query::Death => {
                self.reply(peer, async { Ok(deployed.death().await?.map(scrubbed)) }).await;
            }
            Query::LogEnd => {
                let end = async {
                    Box::pin(deployed.restore()).await?;
                    Ok(deployed.deployment().log_end().await)
                };
                self.reply(peer, end).await;
            }
            Query::Log { from, wait } => {
                let excerpt = async {
                    let (lines, end) = system.read_log(from, wait).await?;
                    Ok(Excerpt { lines, end, secrets: system.log.secrets() })
                };
                self.reply(peer, excerpt).await;
            }
            Query::Scrape { process } => self.reply(peer, system.scrape(&process)).await,
            Query::Metrics { process } => {
                let joined = async {
                    let texts = system.scrape(&process).await?.into_iter().map(|it| it.text);
                    Ok(texts.reduce(|all, text| all + "\n" + &text))
                };
                self.reply(peer, joined).await;
            }
            Query::PermitExits { process, replica } => {
                let permit = system.permit_exits(&process, replica.as_deref());
                peer.answer(permit.as_ref().map(drop).map_err(Error::clone)).await;
                closing.run_until_cancelled(peer.released()).await;
                drop(permit);
                peer.answer(Ok(())).await;
            }
            Query::Recover { process, timeout } => {
                self.reply(peer, system.recover(&process, timeout)).await;
            }
            Query::Restart { process, replica, until, lease, timeout } => {
                let restart = system.restart(&process, replica.as_deref(), until, lease, timeout);
                self.reply(peer, Box::pin(restart)).await;
            }
            Query::Replicas { with_leases } => self.reply(peer, system.replicas(with_leases)).await,
            Query::Disrupt { process, replica, how } => {
                let mut outage = Outage::default();
                let begun = system.disrupt(&process, replica.as_deref(), how, &mut outage);
                if let Some(begun) = self.while_connected(&mut peer, begun).await {
                    peer.answer(begun).await;
                    closing.run_until_cancelled(peer.released()).await;
                }
                peer.answer(outage.end().await).await;
            }
            Query::Http { process, replica, call } => {
                self.reply(peer, system.send(&process, &replica, &call)).await;
            }
            Query::Upgrade(next) => {
                let upgraded = async {
                    let outcome = Box::pin(deployed.upgrade(*next)).await?;
                    Ok(outcome.map(|()| system.summary()).map_err(scrubbed))
                };
                self.reply(peer, upgraded).await;
            }
            Query::Restore => self.reply(peer, Box::pin(deployed.restore())).await,
        }
    }
}
