//! What the undisturbed runs of a case have in common. It does no I/O.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::moments;
use super::plans::{self, TrialPlan};
use super::trial_runner::{KindInNamespace, Trial};
use crate::format::row::Row;

pub(super) struct Baseline {
    pub case: Arc<Row>,
    pub plans: Vec<TrialPlan>,
    pub counts: BTreeMap<KindInNamespace, usize>,
    pub logs: Vec<Vec<String>>,
    /// The time of the longest run.
    pub longest: Duration,
}

impl Baseline {
    pub fn of(case: &Arc<Row>, runs: Vec<Trial>, processes: &[String]) -> Self {
        let traffic: Vec<_> = runs.iter().map(|run| (&*run.traffic, run.namespace())).collect();
        let plans = plans::all(&moments::common(&traffic), processes);
        let counts = runs.iter().map(|run| {
            let general = |(place, count): (&KindInNamespace, &usize)| {
                let namespace = place.namespace.replace(run.namespace(), "$NAMESPACE");
                (KindInNamespace { namespace, ..place.clone() }, *count)
            };
            BTreeMap::from_iter(run.counts.iter().map(general))
        });
        let counts = counts.reduce(|mut common, other| {
            common.retain(|place, count| other.get(place) == Some(count));
            common
        });
        let longest = runs.iter().map(Trial::time).max().unwrap_or_default();
        let logs = runs.into_iter().map(|run| run.log).collect();
        Self { case: case.clone(), plans, counts: counts.unwrap_or_default(), logs, longest }
    }
}
