//! `certify`: runs the cases that our rights and the user's consent allow, and issues a certificate.

mod certification;
mod images;
mod kinds;
mod permissions;
mod preflight;
mod preview;
#[cfg(test)]
mod tests;

use std::num::NonZeroU32;

pub(super) use certification::Certification;

use super::run::{Command, Invocation};
use crate::engine::RunOptions;
use crate::plan::{Plan, Planned, Selection};
use crate::report::certificate::{Certificate, Feature, Level, Profile};
use crate::support::error::{Error, InputError};
use crate::support::progress::Progress;

/// What a certification may do.
#[derive(Debug, Clone, clap::Args)]
#[non_exhaustive]
pub struct Terms {
    /// Also run the cases that do this; separate several with commas
    #[arg(long, value_name = "WHAT", value_delimiter = ',')]
    pub(crate) allow: Vec<Consent>,
    /// The most requests a second, on a cluster that was there already
    #[arg(long, value_name = "N", default_value = "20")]
    pub(crate) qps: NonZeroU32,
}

/// Something that no case does unasked.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum)]
pub(crate) enum Consent {
    /// Run a suite's commands on this machine, with your credentials
    Commands,
    /// Restart the system, or change objects that its manifests list
    Disturb,
    /// Write Node and CSINode objects
    Nodes,
}

impl Consent {
    pub fn word(self) -> &'static str {
        match self {
            Self::Commands => "commands",
            Self::Disturb => "disturb",
            Self::Nodes => "nodes",
        }
    }
}

impl Terms {
    /// Loads the selection, and makes `options` those of its certification.
    pub fn prepare(
        &self,
        mut selection: Selection,
        options: &mut RunOptions,
    ) -> Result<Invocation, InputError> {
        selection.no_reference = options.cluster.is_existing();
        let (plan, profiles) = load(&selection)?;
        let blank = Certificate::blank(profiles, command());
        // The evidence of a pass is its timeline.
        options.timelines = true;
        let certification = Certification { terms: self.clone(), blank };
        Ok(Invocation { plan, command: Command::Certify(Box::new(certification)) })
    }

    /// What certifying an installed system would create and run, and the roles that it needs, as YAML.
    pub async fn preview(
        &self,
        mut selection: Selection,
        options: &RunOptions,
        progress: &Progress,
    ) -> Result<String, Error> {
        selection.no_reference = true;
        preview::write(&load(&selection)?.0, self, options.namespace.as_deref(), progress).await
    }
}

/// Returns our own command line. Only a flag for the API server can hold a secret, so only that is scrubbed.
fn command() -> String {
    const FREE_TEXT: &str = "--api-server-flag";
    let mut words = vec!["seaworthy".to_owned()];
    for word in std::env::args_os().skip(1) {
        let word = word.to_string_lossy();
        let is_free = word.starts_with(FREE_TEXT) || words.last().is_some_and(|it| it == FREE_TEXT);
        words.push(if is_free { crate::support::secrets::scrub(&word) } else { word.into_owned() });
    }
    crate::support::exec::shell_line(words)
}

/// Loads the plan and a profile for each of its suites. The profiles and the digests cover every case
/// of those suites, selected or not.
fn load(selection: &Selection) -> Result<(Plan, Vec<Profile>), InputError> {
    let mut plan = Plan::load(selection)?;
    if let Some((case, tool)) = plan.cases().find_map(|case| Some((case, case.foreign_tool()?))) {
        return Err(case.at.error(format_args!(
            "{tool} tests cannot certify: their steps update whatever has the name; use `run`"
        )));
    }
    let whole = plan.whole()?;
    let profiles =
        whole.suites.iter().map(|it| profile(it, it.suite.claimed().collect())).collect();
    (plan.digests, plan.sources) = (whole.digests, whole.sources);
    plan.sources.iter_mut().for_each(|sources| sources.whole_directories = true);
    Ok((plan, profiles))
}

/// Says which features a suite has, and which cases must pass for a system that claims `claimed`.
pub(crate) fn profile(Planned { suite, cases, .. }: &Planned, claimed: Vec<&str>) -> Profile {
    let mut names: Vec<&str> = suite.features.names().collect();
    // A suite that declares no features may still ask for some.
    names.extend(cases.iter().flat_map(|case| &case.settings.features).map(String::as_str));
    let names: indexmap::IndexSet<&str> = names.into_iter().collect();
    let declares = suite.features.names().next().is_some();
    let is_due =
        |name: &str| !declares || suite.features.core.contains_key(name) || claimed.contains(&name);
    let due = || cases.iter().filter(|case| case.settings.features.iter().all(|it| is_due(it)));
    let features = names.into_iter().map(|name| Feature {
        name: name.to_owned(),
        level: match suite.features.is_optional(name) {
            false => Level::Core,
            true if is_due(name) => Level::Claimed,
            true => Level::Unclaimed,
        },
        result: None,
        cases: due()
            .filter(|case| case.settings.features.iter().any(|needed| needed == name))
            .map(|case| case.id.clone())
            .collect(),
    });
    Profile {
        suite: suite.name.clone(),
        system: suite.system.as_ref().map(|system| system.name.clone()),
        result: Default::default(),
        features: features.collect(),
        required: due().map(|case| case.id.clone()).collect(),
        overrides: suite.system.iter().flat_map(|system| system.values.keys().cloned()).collect(),
    }
}
