//! The settings of a row, which tell the scheduler and the engine how to run it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use super::CaseFields;
use super::needs::Need;
use crate::cluster::Capability;
use crate::cluster::binaries::Tool;
use crate::expr::template::Filled;
use crate::format::reader::Reader;
use crate::format::requirements::{Reach, Requirements};
use crate::format::suite::Suite;
use crate::support::error::{InputError, Position};

pub(super) const MAX_NODES: usize = 1_000;

/// Says when the objects that a row has created are deleted.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Cleanup {
    #[default]
    Always,
    /// They are deleted, but nothing waits until the namespace has gone.
    WithoutAwaitingNamespace,
    /// They are deleted only on a cluster that outlasts the run.
    OnLastingClusters,
    Never,
}

#[derive(Debug, Default)]
pub(crate) struct Settings {
    pub description: String,
    pub capabilities: Vec<Capability>,
    /// The features that the system must claim for the row to run.
    pub features: Vec<String>,
    /// The oldest Kubernetes that it runs on, as major and minor.
    pub kubernetes: Option<(u32, u32)>,
    pub nodes: usize,
    pub pods: Option<PodOutcome>,
    pub namespace_labels: BTreeMap<String, String>,
    pub timeout: Duration,
    pub alone: bool,
    /// Whether it runs, alone, before the rows that run side by side.
    pub goes_first: bool,
    /// Whether it is alone only because it sees or disturbs the whole system.
    pub alone_for_system: bool,
    /// The processes of the system that may exit while it runs.
    pub may_exit: Vec<String>,
    /// The directory in which its commands start, relative to the directory of its file.
    pub directory: PathBuf,
    pub reaches: Vec<Reach>,
    /// Whether it writes objects of which not even the kind is known before the run.
    pub writes_anywhere: bool,
    /// The places where it needs a system, each with the process that it names there.
    pub system_uses: Vec<(Position, Option<String>)>,
    /// The first of its steps that installs another system.
    pub upgrades: Option<Position>,
    pub runs_commands: bool,
    /// The tools that are worth downloading before its commands start.
    pub likely_tools: BTreeSet<Tool>,
    /// The namespace that it shares with the rest of its suite, whose setup makes it.
    pub shared_namespace: Option<String>,
    /// Whether its body makes its namespace.
    pub makes_namespace: bool,
    /// How many rows of its suite may run at once, whatever `--jobs` says.
    pub max_jobs: Option<usize>,
    pub cleanup: Cleanup,
    /// Whether its checks may count what earlier rows have left.
    pub sees_leftovers: bool,
    /// The reason why it is skipped on every cluster.
    pub skip: Option<String>,
    /// The reason why it cannot run. This stops a run only if the row is selected.
    pub refusal: Option<InputError>,
    /// A note that its report gets if it passes.
    pub pass_note: Option<String>,
}

impl Settings {
    /// Reads the settings that a case file spells out. The others follow from its steps.
    pub(super) fn read(file: &Reader, suite: &Suite) -> Result<Self, InputError> {
        let mut settings = Self {
            description: file.value(CaseFields::DESCRIPTION)?.unwrap_or_default(),
            nodes: file.value(CaseFields::NODES)?.unwrap_or(0),
            pods: file.value(CaseFields::PODS)?,
            namespace_labels: file.value(CaseFields::NAMESPACE_LABELS)?.unwrap_or_default(),
            timeout: file.value(CaseFields::TIMEOUT)?.map_or(suite.timeout, |period| period.0),
            alone: file.flag(CaseFields::ALONE)?,
            may_exit: file.value(CaseFields::MAY_EXIT)?.unwrap_or_default(),
            directory: file.value(CaseFields::DIRECTORY)?.unwrap_or_default(),
            ..Self::default()
        };
        if settings.nodes > MAX_NODES {
            let message = format!("`nodes` is past the limit of {MAX_NODES}");
            return Err(file.error(CaseFields::NODES, message));
        }
        if settings.nodes > 0 || settings.pods.is_some() {
            settings.capabilities.push(Capability::SimulatedNodes);
        }
        for need in file.filled(CaseFields::NEEDS)?.into_iter().flat_map(Filled::into_list) {
            match Need::read(&need.node, &suite.features)? {
                Need::Capability(capability) => settings.capabilities.push(capability),
                Need::Feature(feature) => settings.features.push(feature),
                Need::Kubernetes(version) => {
                    settings.kubernetes = settings.kubernetes.max(Some(version));
                }
            }
        }
        Ok(settings)
    }

    /// Returns a place at which the row needs a system.
    pub fn first_use_of_system(&self) -> Option<&Position> {
        self.system_uses.first().map(|(at, _)| at).or(self.upgrades.as_ref())
    }

    /// Notes whether the row runs commands, and which tools they are likely to start.
    pub(in crate::format) fn take_commands(&mut self, requirements: Requirements) {
        self.runs_commands = !requirements.commands.is_empty();
        self.likely_tools = requirements.likely_tools;
    }
}

#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum PodOutcome {
    Running,
    Pending,
    Succeeded,
    Failed,
}

impl PodOutcome {
    /// Returns the value of the annotation that asks simulated nodes for this outcome.
    pub fn name(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Pending => "pending",
            Self::Succeeded => "succeeded",
            Self::Failed => "failed",
        }
    }
}
