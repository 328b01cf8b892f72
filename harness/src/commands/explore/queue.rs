//! Decides which plan is tried next. It does no I/O.

use std::collections::HashMap;
use std::fmt;

use sha2::{Digest, Sha256};

use super::Search;
use super::baseline::Baseline;
use super::equivalence::{self, Passed};
use super::inputs::plan::{self, InputPlan};
use super::plans::{self, TrialPlan};
use crate::report::Shard;
use crate::report::exploration::{PlanOutcome, PlanReport};

#[derive(Default)]
pub(super) struct Queue {
    entries: Vec<Entry>,
    /// How many entries have been given out or passed over.
    taken: usize,
    skips_equivalents: bool,
}

#[derive(Clone)]
pub(super) struct Entry {
    /// The index of its case's baseline.
    pub case: usize,
    pub plan: AnyPlan,
    pub report: PlanReport,
    /// See [`equivalence::hid_nothing`].
    pub hid_nothing: bool,
}

#[derive(Clone)]
pub(super) enum AnyPlan {
    Timing(TrialPlan),
    Input(InputPlan),
}

impl AnyPlan {
    fn timing(&self) -> Option<&TrialPlan> {
        match self {
            Self::Timing(plan) => Some(plan),
            Self::Input(_) => None,
        }
    }

    fn rank(&self) -> u8 {
        match self {
            Self::Timing(plan) => plan.rank(),
            Self::Input(plan) => plan.rank(),
        }
    }

    /// Names the moment or the field that it is about.
    fn subject(&self) -> String {
        match self {
            Self::Timing(plan) => plan.moment.to_string(),
            Self::Input(InputPlan { object, edits, .. }) => {
                format!("{object} {}", edits.first().map_or("", |edit| &edit.pointer))
            }
        }
    }
}

impl fmt::Display for AnyPlan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Timing(plan) => plan.fmt(f),
            Self::Input(plan) => plan.fmt(f),
        }
    }
}

impl Queue {
    /// Orders the plans, the likeliest first. Those that are `known` keep their outcome.
    pub fn new(
        baselines: &[Baseline],
        search: &Search,
        shard: Option<&Shard>,
        known: &[PlanReport],
    ) -> Self {
        let mut entries = Vec::new();
        for (index, baseline @ Baseline { case, .. }) in baselines.iter().enumerate() {
            let mut namesakes = HashMap::<String, usize>::new();
            for plan in &plans_of(baseline, search) {
                let earlier = namesakes.entry(plan.to_string()).or_default();
                *earlier += 1;
                let name =
                    if *earlier > 1 { format!("{plan} ({earlier})") } else { plan.to_string() };
                let outcome = match shard {
                    _ if !search.selects(&name) => PlanOutcome::NotSelected,
                    Some(shard) if !belongs_to(shard, &case.id, plan) => PlanOutcome::OtherShard,
                    _ => PlanOutcome::Left,
                };
                let report = match known.iter().find(|it| it.case == case.id && it.plan == name) {
                    Some(it) if it.outcome.is_tried() || !search.thorough => it.clone(),
                    _ => PlanReport {
                        case: case.id.clone(),
                        plan: name,
                        outcome,
                        reason: None,
                        seconds: None,
                    },
                };
                entries.push(Entry { case: index, plan: plan.clone(), report, hid_nothing: false });
            }
        }
        fastrand::Rng::with_seed(search.seed).shuffle(&mut entries);
        entries.sort_by_key(|entry| entry.plan.rank());
        Self { entries, taken: 0, skips_equivalents: !search.thorough }
    }

    /// Gives out the next plan that is worth trying, with its place in the queue.
    pub fn next(&mut self) -> Option<(usize, Entry)> {
        loop {
            let place = self.taken;
            let entry = self.entries.get(place)?;
            self.taken += 1;
            if entry.report.outcome != PlanOutcome::Left {
                continue;
            }
            let Some(other) = self.stand_in(entry) else { return Some((place, entry.clone())) };
            let report = &mut self.entries[place].report;
            (report.outcome, report.reason) = (PlanOutcome::Equivalent, Some(other));
        }
    }

    fn stand_in(&self, entry: &Entry) -> Option<String> {
        let with = |outcome| {
            (self.entries.iter())
                .filter(move |it| it.case == entry.case && it.report.outcome == outcome)
        };
        let plan = match &entry.plan {
            AnyPlan::Timing(plan) => plan,
            AnyPlan::Input(plan) => {
                // Two edits may well be accepted together where one alone is refused.
                let refused = with(PlanOutcome::Refused).filter(|_| plan.edits.len() == 1);
                let is_part =
                    |it: &&Entry| matches!(&it.plan, AnyPlan::Input(it) if plan.holds(it));
                let part = with(PlanOutcome::Failed).chain(refused).find(is_part)?;
                return Some(format!("it is enough to {}", part.plan));
            }
        };
        let singles = |outcome| {
            let plans = with(outcome).filter_map(|it| Some((it.plan.timing()?, it.hid_nothing)));
            plans.filter(|(plan, _)| plan.other.is_none())
        };
        if plan.other.is_some() {
            let (part, _) = singles(PlanOutcome::Failed).find(|it| plan.parts().contains(it.0))?;
            return Some(format!("it is enough to {part}"));
        }
        let passed = singles(PlanOutcome::Passed).filter(|_| self.skips_equivalents);
        let passed = passed.map(|(plan, hid_nothing)| Passed { plan, hid_nothing });
        let other = equivalence::stand_in(plan, &Vec::from_iter(passed))?;
        Some(format!("it can show no more than to {other}"))
    }

    pub fn put_back(&mut self, place: usize, entry: Entry) {
        self.entries[place] = entry;
    }

    /// Returns how many plans have yet to start.
    pub fn waiting(&self) -> usize {
        self.reports().skip(self.taken).filter(|it| it.outcome == PlanOutcome::Left).count()
    }

    pub fn reports(&self) -> impl Iterator<Item = &PlanReport> {
        self.entries.iter().map(|entry| &entry.report)
    }
}

fn plans_of(Baseline { plans, inputs, .. }: &Baseline, search: &Search) -> Vec<AnyPlan> {
    match inputs {
        Some(inputs) => {
            with_pairs(&inputs.plans, plan::pairs, search).map(AnyPlan::Input).collect()
        }
        None => with_pairs(plans, plans::pairs, search).map(AnyPlan::Timing).collect(),
    }
}

/// Adds the pairs that the search asks for. Two runs with one seed draw much the same, even if they
/// have learnt slightly different plans.
fn with_pairs<T: Clone + fmt::Display>(
    singles: &[T],
    all_pairs: fn(&[T]) -> Vec<T>,
    search: &Search,
) -> impl Iterator<Item = T> {
    let mut pairs = if search.pairs > 0 { all_pairs(singles) } else { Vec::new() };
    pairs.retain(|pair| search.selects(&pair.to_string()));
    pairs.sort_by_cached_key(|pair| Sha256::digest(format!("{} {pair}", search.seed)));
    pairs.truncate(search.pairs);
    singles.iter().cloned().chain(pairs)
}

/// Each shard learns by itself, so no order or count is the same in all. The plans of one subject
/// stay together, since one of them may stand for another.
fn belongs_to(shard: &Shard, case: &str, plan: &AnyPlan) -> bool {
    let digest = Sha256::digest(format!("{case} {}", plan.subject()));
    usize::from(u16::from_be_bytes([digest[0], digest[1]])) % shard.of + 1 == shard.part
}
