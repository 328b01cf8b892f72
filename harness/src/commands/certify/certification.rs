//! Runs a plan under the terms of `certify`, and fills in its certificate.

use super::preflight::Preflight;
use super::{Consent, Terms};
use crate::engine::{Connected, Runner, Session};
use crate::format::system::SystemSpec;
use crate::report::Report;
use crate::report::certificate::Certificate;
use crate::support::error::Error;

/// The terms of a run, and its certificate before any case has a verdict.
#[derive(Debug)]
pub(crate) struct Certification {
    pub terms: Terms,
    pub blank: Certificate,
}

impl Certification {
    /// The values that `--allow` was given.
    pub fn allowed(&self) -> Vec<&'static str> {
        self.terms.allow.iter().map(|consent| consent.word()).collect()
    }

    pub async fn run(&self, session: &Session<'_>) -> Report {
        session.recorder.edit(|report| report.certificate = Some(self.blank.clone()));
        session.finish(self.connect(session)).await
    }

    async fn connect(&self, session: &Session<'_>) -> Result<(), Error> {
        // A command that may not run needs no tool.
        if self.terms.allow.contains(&Consent::Commands) {
            let Some(()) = session.fetch_tools().await? else { return Ok(()) };
        }
        let Some(mut cluster) = session.acquire().await? else { return Ok(()) };
        session.progress.say(format_args!("run: {}", session.recorder.run_id()));
        if !cluster.info().traits().is_ours {
            cluster.cap(self.terms.qps);
        }
        session.on(cluster, async |connected| self.certify(connected).await).await
    }

    async fn certify(&self, connected: &Connected<'_>) -> Result<(), Error> {
        let session @ Session { plan, options, progress, .. } = connected.session;
        let namespace = options.namespace.as_deref();
        let checking = Preflight::run(plan, &self.terms, connected.cluster, namespace, progress);
        let Some(preflight) = session.unless_interrupted(checking).await? else { return Ok(()) };
        attest(session, |certificate| preflight.attest(certificate));
        let groups = connected.groups(&preflight.refusals);
        connected.run_groups(&groups, async |spec| deploy(connected, &preflight, spec).await).await;
        Ok(())
    }
}

/// Deploys or observes a system, and notes in the certificate what it runs.
async fn deploy(
    connected: &Connected<'_>,
    preflight: &Preflight,
    spec: Option<&SystemSpec>,
) -> Result<Option<Runner>, Error> {
    let Some(runner) = connected.deploy(spec, preflight.access(spec)).await? else {
        return Ok(None);
    };
    if let Some((spec, system)) = spec.zip(runner.system()) {
        let images = preflight.images(connected.cluster, spec, connected.session.progress).await?;
        attest(connected.session, |certificate| {
            certificate.images.extend(images);
            certificate.limits.extend_from_slice(system.unproved());
        });
    }
    Ok(Some(runner))
}

fn attest(session: &Session<'_>, change: impl FnOnce(&mut Certificate)) {
    session.recorder.edit(|report| _ = report.certificate.as_mut().map(change));
}
