//! What `explore` adds to a report.

mod join;
#[cfg(test)]
mod tests;

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::console::first_lines;

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Exploration {
    pub seed: u64,
    /// How many plans disturbed the system, and were judged.
    pub tried: usize,
    /// Plans whose request never came, or whose run gave no verdict on the system.
    pub not_tried: usize,
    /// Plans that the budget had no room for.
    pub left: usize,
    /// The median seconds of a plan, with its restart and cleanup.
    pub seconds_a_plan: f64,
    pub findings: Vec<Discovery>,
    /// Plans that failed once, but not in their replays.
    pub unconfirmed: Vec<String>,
    /// Every plan, tried or not. An older report lists none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub plans: Vec<PlanReport>,
    /// A digest of the suite and the system, which a run that resumes this one must have too.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub subject: String,
}

/// What became of one plan.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub(crate) struct PlanReport {
    /// The id of the case that it disturbs.
    pub case: String,
    pub plan: String,
    pub outcome: PlanOutcome,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// How long it took, with any restart, rerun and cleanup, but without the replays of a finding.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seconds: Option<f64>,
}

/// Of two outcomes of one plan, the earlier variant counts.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum PlanOutcome {
    Failed,
    /// It failed once, but not when it ran again.
    Unconfirmed,
    Passed,
    /// The server or the system has refused its input, and said why.
    Refused,
    /// It could show no more than another plan, whose outcome is known.
    Equivalent,
    /// The system was disturbed, but the run gave no verdict on it.
    NotJudged,
    /// The request or event that it waits for did not come.
    NotTriggered,
    /// The search ended before its turn.
    Left,
    /// `--only` leaves it out.
    NotSelected,
    OtherShard,
}

impl PlanOutcome {
    pub fn is_tried(self) -> bool {
        self <= Self::Refused
    }

    /// Whether it is known what the system does under the plan.
    pub fn is_known(self) -> bool {
        self <= Self::Equivalent
    }
}

/// One confirmed fault.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Discovery {
    /// Of the entry in `cases` that has its failure and timeline.
    pub id: String,
    pub symptom: Symptom,
    /// Each plan that gave the same failure. The first was replayed.
    pub plans: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<PathBuf>,
    /// A digest of how it fails, by which other shards and later runs know it.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub signature: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Symptom {
    /// A step or an invariant of the case failed.
    Check,
    /// Objects were leaked, doubled or missing, or a field ended with another value.
    EndState,
    /// An object was deleted and made again.
    History,
    /// The system went on writing.
    NeverSettles,
    Crash,
    /// A delay alone made the system log a new error.
    ErrorLogged,
    /// A webhook answered an input with a 5xx status, or gave no valid answer.
    WebhookError,
    /// An input was accepted, and the system neither acted on it nor said why.
    NotActedOn,
    /// The same objects gave another result when they were reached in another way.
    DependsOnHistory,
}

impl Exploration {
    fn count(&self, is_meant: impl Fn(PlanOutcome) -> bool) -> usize {
        self.plans.iter().filter(|plan| is_meant(plan.outcome)).count()
    }

    /// Works out the totals from the list of plans.
    pub fn sum_up(&mut self) {
        use PlanOutcome::{Left, NotJudged, NotTriggered};
        self.tried = self.count(PlanOutcome::is_tried);
        self.not_tried = self.count(|it| matches!(it, NotJudged | NotTriggered));
        self.left = self.count(|it| it == Left);
        let mut times: Vec<f64> = self.plans.iter().filter_map(|plan| plan.seconds).collect();
        times.sort_by(f64::total_cmp);
        self.seconds_a_plan = times.get(times.len() / 2).copied().unwrap_or_default();
    }

    /// Says for how many plans the result holds, unless it holds for all.
    pub(super) fn fraction(&self) -> Option<String> {
        let (known, all) = match self.plans.len() {
            0 => (self.tried, self.tried + self.not_tried + self.left),
            all => (self.count(PlanOutcome::is_known), all),
        };
        (known < all).then(|| format!("{known} of {all} plans"))
    }

    pub(super) fn lines(&self) -> Vec<String> {
        let Self { seed, tried, not_tried, left, findings, unconfirmed, .. } = self;
        let mut lines = self.untried_lines();
        let others = [
            (PlanOutcome::Refused, "of them clearly refused"),
            (PlanOutcome::Equivalent, "equivalent to those"),
            (PlanOutcome::NotSelected, "left out by --only"),
            (PlanOutcome::OtherShard, "in other shards"),
        ];
        let others = others.map(|(outcome, words)| match self.count(|it| it == outcome) {
            0 => String::new(),
            count => format!(", {count} {words}"),
        });
        let [refused, equivalent, unselected, elsewhere] = others;
        lines.push(format!(
            "{} finding(s); plans: {tried} tried{refused}{equivalent}, {not_tried} not triggered or not judged, \
             {left} left{unselected}{elsewhere} (seed {seed})",
            findings.len()
        ));
        for finding in findings {
            let symptom = match finding.symptom {
                Symptom::Check => "the case fails",
                Symptom::EndState => "the end state is not that of undisturbed runs",
                Symptom::History => "an object is deleted and made again",
                Symptom::NeverSettles => "the system never settles",
                Symptom::Crash => "the system crashes",
                Symptom::ErrorLogged => "a new error is logged (a lesser finding)",
                Symptom::WebhookError => "a webhook fails, or answers with a 5xx",
                Symptom::NotActedOn => "an input is accepted and never acted on",
                Symptom::DependsOnHistory => "the result depends on what came before",
            };
            lines.push(format!("{}: {symptom}", finding.id));
            lines.extend(finding.plans.iter().map(|plan| format!("  when we {plan}")));
            lines
                .extend(finding.file.iter().map(|file| format!("  written to {}", file.display())));
        }
        lines
            .extend(unconfirmed.iter().map(|plan| format!("seen once, but not on replay: {plan}")));
        lines
    }

    /// Names the plans that should have been tried and were not, each with its reason.
    fn untried_lines(&self) -> Vec<String> {
        let mut untried = Vec::from_iter(&self.plans);
        untried.sort_by_key(|plan| plan.outcome);
        let lines =
            untried.into_iter().filter_map(|PlanReport { case, plan, outcome, reason, .. }| {
                let why = match outcome {
                    PlanOutcome::NotJudged => {
                        reason.as_deref().unwrap_or("its run gave no verdict")
                    }
                    PlanOutcome::NotTriggered => "that request or event did not come",
                    PlanOutcome::Left => "the search ended first",
                    _ => return None,
                };
                Some(format!("not tried: {plan}, in {case}: {why}"))
            });
        let mut lines = first_lines(lines.collect(), "not tried");
        lines.extend(
            (self.left > 0)
                .then(|| "to go on, give this run's JSON report to `explore --resume`".to_owned()),
        );
        lines
    }
}
