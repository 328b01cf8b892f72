//! Runs `upgrade`.

use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use serde_json::Value;

use super::replicas::{leads_again, list};
use crate::engine::context::{Context, Frame};
use crate::engine::fault::{Fault, Origin};
use crate::engine::{control, death};
use crate::format::verbs::upgrade::Upgrade;
use crate::support::progress::Progress;
use crate::support::sync::locked;
use crate::support::timeouts::scaled;
use crate::system::request::{DeployOptions, DeployRequest};

/// Installs the step's system. Each wait may take `timeout`, or else as long as at the first
/// installation.
pub(crate) async fn upgrade(
    context: &Arc<Context>,
    Upgrade { system: next }: &Upgrade,
    timeout: Option<Duration>,
    frame: &Frame,
    origin: &Origin,
) -> Result<Value, Fault> {
    let environment = &context.environment;
    control::needs_system(environment)?;
    let system = context.system()?;
    if system.options.observe_only.is_some() {
        return Err(Fault::inconclusive(
            "this run did not install the system, so it upgrades none",
        ));
    }
    context.disruptions.require_in_service(None, &origin.at)?;
    let first = context.row.suite.system.as_ref();
    let defect = first.and_then(|it| it.defect.clone()).filter(|it| next.defects.contains_key(it));
    let next = next.with_defect(defect);
    if !system.is_upgraded() && first.is_some_and(|first| first.is_same_file(&next)) {
        context.remarks.add(&origin.at, ["this is the system that is running already".to_owned()]);
    }
    let options =
        DeployOptions { timeout: timeout.map_or(system.options.timeout, scaled), ..system.options };
    let (api, traits) = (&environment.api, environment.cluster.traits());
    let request = DeployRequest::new(&next, api, traits, options, &Progress::hidden()).await?;

    list(context, None, true).await?;
    context.records().for_each(|record| record.expect_new_schema());
    let outcome = system.upgrade(request).await?;
    environment.forget_kinds().await;
    let simulated = match outcome {
        Ok(simulated) => simulated,
        Err(cause) => {
            let message = format!("the upgrade to {} has failed: {cause}", next.name);
            return Err(death::blame(environment, message).await.shown_by(&cause));
        }
    };
    watch_death(context, origin);
    for record in context.records() {
        match record.reread().await {
            // The checks on a version that is no longer served report that themselves.
            Err(error) if error.code() == Some(404) => {}
            reread => reread?,
        }
    }
    locked(&context.processes).extend(system.processes());
    let new = simulated.into_iter().filter(|part| !system.simulated().contains(part));
    context.remarks.add(&origin.at, new.map(|part| format!("only simulated: {part}")));
    context.open_records(false).await?;
    for process in system.processes() {
        if !leads_again(context, &process, frame.timeout).await? {
            let remark = format!("`{process}` held a Lease before the upgrade, and holds none now");
            context.remarks.add(&origin.at, [remark]);
        }
    }
    Ok(Value::Null)
}

/// Fails the case if the upgraded system dies before its steps are over.
fn watch_death(context: &Arc<Context>, origin: &Origin) {
    let (owner, origin) = (context.clone(), origin.clone());
    let monitor = async move {
        match owner.ending.run_until_cancelled(owner.system()?.upgrade_died()).await {
            Some(cause) => Err(death::blame(&owner.environment, cause).await.at_origin(&origin)),
            None => Ok(()),
        }
    };
    // The receiver lives as long as any step does.
    _ = context.monitors.send(monitor.boxed());
}
