//! What the clusters of a search have found so far. It does no I/O.

use std::collections::HashMap;
use std::mem::{Discriminant, discriminant};
use std::time::Duration;

use super::baseline::Baseline;
use super::judge::Signature;
use super::plans::{Disturbance, TrialPlan};
use super::queue::Queue;
use crate::report::Problem;
use crate::report::exploration::Exploration;

/// A shortened timeout is this many times as long as the longest run that has passed.
const MARGIN: u32 = 3;
const SHORTEST_TIMEOUT: Duration = Duration::from_secs(2);

pub(super) struct Tally {
    /// The findings, and the plans of the run that this one resumes.
    pub known: Exploration,
    pub queue: Queue,
    /// The cleanups that needed a restart. They are reported last, since a problem ends the search.
    pub blocked: Vec<Problem>,
    /// How each kind of disturbance has made a case fail under its own timeout, by the case's id.
    failures: Vec<(String, Discriminant<Disturbance>, Signature)>,
    /// The further symptoms of each finding's run, each with the finding's own.
    symptoms: Vec<(Signature, Signature)>,
    /// The longest disturbed run of each case that has passed.
    longest: HashMap<String, Duration>,
}

impl Tally {
    pub fn new(known: Exploration) -> Self {
        Self {
            known,
            queue: Queue::default(),
            blocked: Vec::new(),
            failures: Vec::new(),
            symptoms: Vec::new(),
            longest: HashMap::new(),
        }
    }

    pub fn note_pass(&mut self, baseline: &Baseline, time: Duration) {
        let longest = self.longest.entry(baseline.case.id.clone()).or_default();
        *longest = time.max(*longest);
    }

    pub fn note_failure(&mut self, baseline: &Baseline, plan: &TrialPlan, signature: &Signature) {
        self.failures.push((baseline.case.id.clone(), discriminant(&plan.how), signature.clone()));
    }

    /// Notes that a run which has one of the `others` is taken to have the cause of this finding.
    pub fn note_symptoms(&mut self, finding: &Signature, others: &[Signature]) {
        self.symptoms.extend(others.iter().map(|other| (other.clone(), finding.clone())));
    }

    /// Adds a plan to the finding that has this symptom, and tells whether there is one.
    pub fn add_to_finding(&mut self, symptom: &Signature, plan: &str) -> bool {
        let causes = self.symptoms.iter().filter(|(other, _)| other == symptom).map(|(_, it)| it);
        [symptom].into_iter().chain(causes).any(|signature| {
            let finding = self.known.finding_with(&signature.digest());
            finding.map(|finding| finding.plans.push(plan.to_owned())).is_some()
        })
    }

    /// Returns the ways in which plans of this kind are known to make the case fail.
    pub fn failures_like(&self, baseline: &Baseline, plan: &TrialPlan) -> Vec<Signature> {
        let like = self
            .failures
            .iter()
            .filter(|(case, how, _)| *case == baseline.case.id && *how == discriminant(&plan.how));
        like.map(|(.., signature)| signature.clone()).collect()
    }

    /// Returns a timeout that the case's runs have kept well within, if that is below its own.
    pub fn short_timeout(&self, baseline: &Baseline) -> Option<Duration> {
        let disturbed = self.longest.get(&baseline.case.id).copied().unwrap_or_default();
        let timeout = (baseline.longest.max(disturbed) * MARGIN).max(SHORTEST_TIMEOUT);
        Some(Duration::from_secs(timeout.as_secs_f64().ceil() as u64))
            .filter(|timeout| *timeout < baseline.case.settings.timeout)
    }

    pub fn exploration(&self) -> Exploration {
        let mut whole =
            Exploration { plans: self.queue.reports().cloned().collect(), ..self.known.clone() };
        self.known.plans.iter().cloned().for_each(|plan| whole.add_plan(plan));
        whole.sum_up();
        whole
    }
}
