//! The report of a run, its output formats, and the merging and comparing of reports. Nothing here
//! talks to a cluster.

mod annotations;
mod audit;
pub(crate) mod certificate;
mod console;
pub(crate) mod contents;
mod control;
pub(crate) mod digest;
pub(crate) mod exploration;
pub(crate) mod files;
mod hide;
mod html;
mod junit;
mod markdown;
mod merge;
mod read;
mod simulated;
#[cfg(test)]
mod tests;
mod timeline;

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::cluster::Provider;
use crate::support::error::{Error, Exit};
use crate::support::secrets::scrub;

use crate::support::text::printable;
pub use audit::Audit;
use certificate::{Certificate, Conformance};
pub(crate) use console::some_of;
use contents::Contents;
pub use files::ReportFiles;
pub(crate) use simulated::Simulated;
pub(crate) use timeline::{Changed, Lane, Moment};

/// The version of the JSON form.
const VERSION: u32 = 1;

/// Everything that a run found.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    /// The version of this format.
    pub(crate) version: u32,
    /// The version of Seaworthy.
    pub(crate) seaworthy: String,
    /// The value of the label `seaworthy.dev/run` on the run's namespaces.
    pub(crate) run: String,
    /// RFC 3339.
    pub(crate) started: String,
    pub(crate) seconds: f64,
    pub(crate) exit_code: u8,
    /// Whether it is a control run, in which no row should pass.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) without_system: bool,
    /// How often each row ran. An older report does not say.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) repeat: Option<usize>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) cluster: Option<ClusterReport>,
    #[serde(default)]
    pub(crate) suites: Vec<SuiteReport>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) shard: Option<Shard>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) certificate: Option<Certificate>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) exploration: Option<exploration::Exploration>,
    /// One for each row and repetition.
    pub(crate) cases: Vec<CaseReport>,
    /// What went wrong outside the cases.
    pub(crate) problems: Vec<Problem>,
    /// What a reader should know of the whole run.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) notes: Vec<String>,
    /// The parts of its systems that did not really run. An older report does not say.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) simulated: Vec<Simulated>,
    /// The name and the whole log of each system that did not come up.
    #[serde(skip)]
    pub(crate) deploy_logs: Vec<(String, String)>,
    /// The folder with the objects, events and logs of failed cases and deployments.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) evidence: Option<PathBuf>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ClusterReport {
    pub provider: Provider,
    pub server_version: String,
    /// Where `--keep` left it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kept: Option<Kept>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct SuiteReport {
    pub name: String,
    /// Of all its cases, chosen or not, and of the files that they name: `sha256:HEX`.
    pub digest: String,
    /// In a certificate or a shard, the files that the digest is of. An older report lists none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub contents: Option<Contents>,
}

impl SuiteReport {
    /// Replaces the digest with that of the listed files, if there is such a list.
    pub fn sum_up(&mut self) {
        if let Some(contents) = &self.contents {
            self.digest = contents.digest();
        }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub(crate) struct SystemReport {
    pub name: String,
    /// Each field of its `system.yaml` is listed too, as `system.yaml#FIELD`.
    pub contents: Contents,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Shard {
    /// Counted from 1.
    pub part: usize,
    pub of: usize,
    /// A digest of the ids of all the parts' rows.
    pub rows: String,
    /// A digest of those and of the systems that they run on.
    pub selection: String,
    /// What those systems are made of. An older report does not say.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub systems: Option<Vec<SystemReport>>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Kept {
    pub name: String,
    pub kubeconfig: PathBuf,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Verdict {
    Passed,
    Failed,
    Skipped,
    Inconclusive,
    KnownFailure,
}

/// What became of one run of one row.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CaseReport {
    pub(crate) id: String,
    pub(crate) verdict: Verdict,
    /// Without cleanup.
    pub(crate) seconds: f64,
    /// Counted from 1.
    pub(crate) repetition: usize,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub(crate) description: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) system: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) namespace: Option<String>,
    /// Why it was skipped or not run, or why its failure is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) reason: Option<String>,
    /// What a reader should know before trusting the verdict, each with its file and line.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) remarks: Vec<String>,
    /// Whether it passed though the system lists it as a known failure.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) unexpected_pass: bool,
    /// Whether it passed only on a retry. The rest of this entry is about its first failure.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) flaky: bool,
    /// How often it ran again after failing.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub(crate) retries: u8,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) finding: Option<Box<Finding>>,
    /// In the order of time.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) timeline: Vec<Moment>,
    /// How many earlier moments the timeline had no room for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) moments_left_out: Option<usize>,
    /// The name and content of each file of its folder.
    #[serde(skip)]
    pub(crate) evidence: Vec<(&'static str, String)>,
}

fn is_zero(count: &u8) -> bool {
    *count == 0
}

/// The check that decided a verdict other than `passed`.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Finding {
    /// The name of the step or invariant, or else its verb.
    pub check: String,
    /// From where the run started, if it is below that.
    pub file: PathBuf,
    pub line: usize,
    pub message: String,
    pub differences: Vec<Mismatch>,
    /// The system's requests that the API server refused, each with the server's message.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub refused: Vec<String>,
    /// What the system logged as errors.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub errors: Vec<String>,
    /// The warning events that may explain it.
    pub events: Vec<String>,
    pub logs: Vec<String>,
    /// The system's last writes through the proxy, and what they were answered.
    pub requests: Vec<String>,
    /// The command that runs this row again.
    pub rerun: String,
}

/// One way in which an object was not as expected.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Mismatch {
    pub object: String,
    pub path: String,
    pub expected: String,
    /// The last value seen.
    pub actual: String,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Problem {
    pub kind: ProblemKind,
    pub message: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum ProblemKind {
    Input,
    /// A webhook did not answer in time.
    Webhook,
    Setup,
    Cleanup,
    Interrupted,
    /// A report could not be written.
    Output,
}

impl Problem {
    pub(crate) fn new(kind: ProblemKind, message: impl std::fmt::Display) -> Self {
        Self { kind, message: scrub(&message.to_string()) }
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        let kind = match error.exit() {
            Exit::BadInput => ProblemKind::Input,
            Exit::Failed => ProblemKind::Webhook,
            _ => ProblemKind::Setup,
        };
        Self::new(kind, error)
    }
}

impl CaseReport {
    /// Whether the run ended before this row's turn.
    pub(crate) fn never_started(&self) -> bool {
        self.verdict == Verdict::Inconclusive && self.namespace.is_none()
    }
}

impl Report {
    pub(crate) fn begin() -> Self {
        Self {
            version: VERSION,
            seaworthy: env!("CARGO_PKG_VERSION").to_owned(),
            run: crate::support::text::random_word(),
            started: humantime::format_rfc3339_millis(std::time::SystemTime::now()).to_string(),
            seconds: 0.0,
            exit_code: Exit::NoJudgement as u8,
            without_system: false,
            repeat: None,
            cluster: None,
            suites: Vec::new(),
            shard: None,
            certificate: None,
            exploration: None,
            cases: Vec::new(),
            problems: Vec::new(),
            notes: Vec::new(),
            simulated: Vec::new(),
            deploy_logs: Vec::new(),
            evidence: None,
        }
    }

    /// The report of a run that could not begin.
    pub fn refused(error: Error) -> Self {
        let mut report = Self::begin();
        report.add_problem(error.into());
        report
    }

    pub(crate) fn add_problem(&mut self, problem: Problem) {
        // The rows of a table often meet the same problem, and it is listed once.
        if !self.problems.iter().any(|known| known.message == problem.message) {
            self.problems.push(problem);
        }
        self.settle();
    }

    /// Works out the certificate's results and the exit code from the verdicts and the problems.
    pub(crate) fn settle(&mut self) {
        if let Some(certificate) = &mut self.certificate {
            certificate.judge(&self.cases, &self.problems);
        }
        self.exit_code = self.exit() as u8;
    }

    pub(crate) fn count(&self, verdict: Verdict) -> usize {
        self.cases.iter().filter(|case| case.verdict == verdict).count()
    }

    pub(crate) fn flaky(&self) -> impl Iterator<Item = &CaseReport> {
        self.cases.iter().filter(|case| case.flaky)
    }

    /// The cases that ran and then failed or were inconclusive. A control run expects such
    /// verdicts, so it has none.
    pub fn troubles(&self) -> impl Iterator<Item = &CaseReport> {
        let ran = self.cases.iter().filter(|case| !case.never_started() && !self.without_system);
        ran.filter(|case| matches!(case.verdict, Verdict::Failed | Verdict::Inconclusive))
    }

    /// The cases that passed with a remark, which may not have shown what their author meant.
    pub(crate) fn remarked_passes(&self) -> impl Iterator<Item = &CaseReport> {
        self.cases.iter().filter(|it| it.verdict == Verdict::Passed && !it.remarks.is_empty())
    }

    fn has(&self, kind: ProblemKind) -> bool {
        self.problems.iter().any(|problem| problem.kind == kind)
    }

    fn has_tried_no_plan(&self) -> bool {
        self.exploration.as_ref().is_some_and(|exploration| exploration.tried == 0)
    }

    /// Whether a signal ended the run.
    pub fn was_interrupted(&self) -> bool {
        self.has(ProblemKind::Interrupted)
    }

    /// The exit code that this report gives.
    pub fn exit(&self) -> Exit {
        if self.without_system {
            return self.control_exit();
        }
        let result = self.certificate.as_ref().map(|certificate| certificate.result);
        if self.count(Verdict::Failed) > 0
            || self.has(ProblemKind::Webhook)
            || result == Some(Conformance::NotConformant)
        {
            Exit::Failed
        } else if self.has(ProblemKind::Input) {
            Exit::BadInput
        } else if !self.problems.is_empty()
            || self.count(Verdict::Inconclusive) > 0
            || self.count(Verdict::Passed) == 0
            || self.has_tried_no_plan()
            || result == Some(Conformance::Incomplete)
        {
            Exit::NoJudgement
        } else {
            Exit::Passed
        }
    }
}
