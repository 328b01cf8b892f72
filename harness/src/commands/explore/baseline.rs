//! What the undisturbed runs of a case have in common. It does no I/O.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::added_check::AddedCheck;
use super::end_state::{self, EndState};
use super::inputs::Inputs;
use super::moments::{self, Moment, OWN};
use super::observer::Footprint;
use super::plans::{self, Disturbance, SystemTraits, TrialPlan};
use super::trial::Trial;
use super::{errors, unobserved};
use crate::format::row::Row;
use crate::support::sync::locked;

pub(super) struct Baseline {
    pub case: Arc<Row>,
    pub plans: Vec<TrialPlan>,
    /// It is set with `--inputs`, and the runs are then those of its script.
    pub inputs: Option<Inputs>,
    pub footprint: Footprint,
    /// The time of the longest run.
    pub longest: Duration,
    /// These grow with each undisturbed run that serves as the control of a finding.
    states: Mutex<Vec<EndState>>,
    logs: Mutex<Vec<Vec<String>>>,
}

impl Baseline {
    pub fn of(case: &Arc<Row>, runs: Vec<Trial>, system: &SystemTraits) -> Self {
        let traffic: Vec<_> = runs.iter().map(|run| (&*run.traffic, run.namespace())).collect();
        let mut moments = moments::common(&traffic);
        moments.retain(|moment| !precedes_steps(moment, case));
        let written = runs.iter().flat_map(|run| &run.writes).map(|it| it.resource.plural.clone());
        let is_watched = |resource: &String| {
            moments.iter().any(|it| it.role.event.is_some() && it.role.call.resource == *resource)
        };
        let mut plans = plans::all(&moments, system, &written.filter(is_watched).collect());
        plans.extend(runs.first().map(|run| unobserved::plans(case, run)).unwrap_or_default());
        Self { plans, ..Self::without_plans(case, runs) }
    }

    pub fn without_plans(case: &Arc<Row>, runs: Vec<Trial>) -> Self {
        let this = Self {
            case: case.clone(),
            plans: Vec::new(),
            inputs: None,
            footprint: runs.last().map(|run| run.footprint.clone()).unwrap_or_default(),
            longest: runs.iter().map(Trial::time).max().unwrap_or_default(),
            states: Mutex::default(),
            logs: Mutex::default(),
        };
        runs.into_iter().for_each(|run| this.add(run));
        this
    }

    pub fn states(&self) -> Vec<EndState> {
        locked(&self.states).clone()
    }

    /// Takes in an undisturbed run. What differs in it is no longer compared.
    pub fn add(&self, run: Trial) {
        locked(&self.states).extend(run.end_states);
        locked(&self.logs).push(run.log);
    }

    /// Returns the checks that every disturbed run gets.
    pub fn counts(&self) -> Vec<AddedCheck> {
        end_state::counts(&locked(&self.states))
    }

    /// Returns the checks that every undisturbed run passes and this state does not.
    pub fn differences(&self, state: &EndState, plan: &TrialPlan) -> Vec<AddedCheck> {
        let mut checks = end_state::differences(&locked(&self.states), state);
        // A state that was never acted on leaves nothing behind, such as the claim of a replica.
        if let Disturbance::Unobserved { .. } = plan.how {
            checks.retain(|check| !matches!(check, AddedCheck::Exists(_)));
        }
        checks
    }

    /// Like [`Self::differences`], for all that a run which has passed has shown.
    pub fn surprises(&self, trial: &Trial, plan: &TrialPlan) -> Vec<AddedCheck> {
        let states = trial.end_states.iter();
        let mut checks = Vec::from_iter(states.flat_map(|state| self.differences(state, plan)));
        if plan.only_delays() {
            let new = errors::new(&trial.log, trial.namespace(), &locked(&self.logs));
            checks.extend(new.into_iter().map(AddedCheck::NoNewError));
        }
        checks
    }
}

/// Says what is suspect about the undisturbed runs themselves. No plan can be credited with it.
pub(super) fn remarks(runs: &[Trial]) -> Vec<String> {
    let mut remarks = Vec::new();
    for run in runs {
        // An error that follows each start is no race.
        let others = runs.iter().filter(|other| other.is_after_restart);
        let new = others.flat_map(|other| {
            errors::new(&run.log, run.namespace(), std::slice::from_ref(&other.log))
        });
        remarks.extend(new.map(|pattern| {
            let words = pattern.replace(".*", " ");
            format!("only some undisturbed runs log this error, which may be a race: {words}")
        }));
    }
    let mut states = runs.iter().flat_map(|run| &run.end_states).map(|it| it.last_write.as_ref());
    if let Some(write) = states.next().flatten().filter(|_| states.all(|it| it.is_some())) {
        remarks
            .push(format!("the system never settles even undisturbed: it keeps sending `{write}`"));
    }
    remarks.sort();
    remarks.dedup();
    remarks
}

/// Whether it is the creation of the row's namespace or of one of its nodes. No rule is set by then.
fn precedes_steps(Moment { role, .. }: &Moment, case: &Row) -> bool {
    let name = &role.call.name;
    role.event.as_deref() == Some("ADDED")
        && !case.settings.makes_namespace
        && match (&*role.call.group, &*role.call.resource) {
            ("", "namespaces") => name == OWN,
            ("", "nodes") => case.nodes(OWN).any(|node| node == *name),
            _ => false,
        }
}
