//! Lists the variations of a script, and writes each as steps. It does no I/O.

use std::collections::BTreeSet;
use std::fmt;
use std::ops::RangeInclusive;

use serde_json::{Value, json};

use super::super::moments::{OWN, shown};
use super::edits::{self, Edit, EditKind, LONG_TEXT};
use super::rename::renamed;
use super::script::{Script, Write};
use crate::format::verbs::write::WriteVerb;
use crate::matching::Shape;

/// The `as` name of the write that a plan varies.
pub(crate) const VARIED: &str = "varied";
/// The name of each write that is sent again as the case has it.
pub(super) const AS_AT_FIRST: &str = "the case's own write is accepted";

/// How the objects come to be as they finally are.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Route {
    /// The object is made with the edits.
    Direct,
    /// Its name has this many characters.
    Named(usize),
    /// It is made with the edits, which are then undone.
    From,
    /// It is made as the case has it, and then edited.
    To,
    /// It is made with the edits. Then it and all later objects are deleted, and made as the case
    /// has them.
    Again,
    /// It is made after the next object.
    Swapped,
    /// The case changes it later, and the reference is to make it so at once.
    Stepwise,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct InputPlan {
    /// The index of the script's write that makes the object.
    pub write: usize,
    /// The object, as a reader knows it.
    pub object: String,
    pub edits: Vec<Edit>,
    pub route: Route,
    /// The objects that play no part in a finding, each by the write that makes it.
    pub without: BTreeSet<usize>,
    pub is_custom: bool,
}

/// Something that a finding may not need.
pub(crate) enum Part {
    /// The object that the script's write with this index makes.
    Object(usize),
    Edit(Edit),
}

/// Returns the plans for the object that one write of the script makes.
pub(crate) fn all(script: &Script, index: usize, shape: Shape) -> Vec<InputPlan> {
    let (write, is_custom) = (&script.writes[index], !shape.is_built_in());
    let (kind, name) = (write.resource.kind.as_str(), write.name());
    let object = shown(format!("{kind} {}", name.unwrap_or_default()).trim_end());
    let plan = |route, edits: &[Edit]| {
        let (object, edits, without) = (object.clone(), edits.to_vec(), BTreeSet::new());
        InputPlan { write: index, object, edits, route, without, is_custom }
    };
    let mut plans = Vec::new();
    let next = script.writes.get(index + 1).filter(|next| next.origin == index + 1);
    plans.extend(next.filter(|it| it.resource.kind != kind).map(|_| plan(Route::Swapped, &[])));
    // A change to these reaches the whole cluster, or shows what must stay hidden.
    if !is_custom && (!write.resource.namespaced || kind == "Secret") {
        return plans;
    }
    let is_new_name = !script.writes[..index].iter().any(|it| it.name() == name);
    plans.extend(name.filter(|_| is_new_name).map(|_| plan(Route::Named(LONG_TEXT), &[])));
    // Kubernetes' own controllers keep a history of what other built-in kinds have been.
    let is_updated = name.is_some() && (is_custom || kind == "ConfigMap");
    let is_changed = script.writes[index + 1..].iter().any(|it| it.origin == index);
    plans.extend((is_updated && is_changed).then(|| plan(Route::Stepwise, &[])));

    let edits = edits::of(&write.object, shape);
    for edit in &edits {
        let routes = [
            (Route::Direct, true),
            (Route::From, is_updated && edit.kind != EditKind::Edge),
            (Route::To, is_updated && edit.kind == EditKind::LeftOut),
            (Route::Again, edit.kind == EditKind::Other),
        ];
        let routes = routes.into_iter().filter(|(_, applies)| *applies);
        plans.extend(routes.map(|(route, _)| plan(route, std::slice::from_ref(edit))));
    }
    let of_kind = |kind| edits.iter().filter(move |edit| edit.kind == kind);
    let mut least = Vec::<Edit>::new();
    for edit in of_kind(EditKind::LeftOut).filter(|edit| !edit.is_top_level()) {
        least.extend((!least.iter().any(|it| it.overlaps(edit))).then(|| edit.clone()));
    }
    plans.extend((least.len() > 1).then(|| plan(Route::Direct, &least)));
    for choice in of_kind(EditKind::Choice).filter(|_| is_custom) {
        let switches = of_kind(EditKind::Switch).filter(|it| !it.overlaps(choice));
        plans.extend(switches.map(|it| plan(Route::Direct, &[choice.clone(), it.clone()])));
    }
    plans
}

/// Returns the plans that join two single edits of one object, and are not among `plans` already.
pub(crate) fn pairs(plans: &[InputPlan]) -> Vec<InputPlan> {
    let singles = plans.iter().filter(|it| it.route == Route::Direct && it.edits.len() == 1);
    let mut pairs = Vec::new();
    for (place, one) in singles.clone().enumerate() {
        for other in singles.clone().skip(place + 1).filter(|it| it.write == one.write) {
            let (first, second) = (&one.edits[0], &other.edits[0]);
            let kinds = BTreeSet::from([first.kind, second.kind]);
            let is_crossed = one.is_custom && kinds == [EditKind::Switch, EditKind::Choice].into();
            if !first.overlaps(second) && !is_crossed {
                pairs.push(InputPlan { edits: vec![first.clone(), second.clone()], ..one.clone() });
            }
        }
    }
    pairs
}

impl InputPlan {
    /// Ranks the plan, lower for one that is likelier to find a fault. The fields that the case sets
    /// are known to matter. A plan comes after the single edits that it holds, since those may show
    /// that it is not needed.
    pub fn rank(&self) -> u8 {
        let own = match (self.route, &self.edits[..]) {
            (Route::Named(_) | Route::Swapped | Route::Stepwise, _) => return 0,
            (Route::Direct, [only]) => u8::from(only.kind != EditKind::LeftOut),
            _ => 2,
        };
        own + u8::from(!self.is_custom) + 2 * u8::from(self.edits.iter().any(Edit::adds_field))
    }

    /// Whether `part` only makes the same object with some of this plan's edits.
    pub fn holds(&self, part: &Self) -> bool {
        (part.route, part.write) == (Route::Direct, self.write)
            && part.edits.iter().all(|edit| self.edits.contains(edit))
    }

    /// Whether the end state must be the same as that of [`Self::reference`].
    pub fn compares(&self) -> bool {
        !matches!(self.route, Route::Direct | Route::Named(_))
    }

    /// Whether the reference is other than the script itself.
    pub fn has_own_reference(&self) -> bool {
        matches!(self.route, Route::To | Route::Stepwise)
    }

    /// Returns the lengths that the object's name can be given.
    pub fn name_lengths(&self, script: &Script) -> RangeInclusive<usize> {
        name_length(script, self.write) + 1..=LONG_TEXT
    }

    /// Returns the steps that are tested.
    pub fn steps(&self, script: &Script) -> Vec<Value> {
        let mut writes = script.writes.clone();
        match self.route {
            Route::Direct | Route::From | Route::Again => self.edit(&mut writes),
            Route::Named(length) => {
                let old = script.writes[self.write].name().unwrap_or_default();
                let more = length.saturating_sub(name_length(script, self.write));
                let new = old.to_owned() + &"x".repeat(more);
                writes.iter_mut().for_each(|it| it.object = renamed(&it.object, old, &new));
            }
            Route::To | Route::Swapped | Route::Stepwise => {}
        }
        let mut steps = self.written(script, &writes);
        let (own, mut edited) = (&script.writes[self.write], script.writes.clone());
        self.edit(&mut edited);
        let update = |from: &Write, to: &Write| {
            let mut patch = merge_patch(&from.object, &to.object);
            json_patch::merge(&mut patch, &own.selector());
            Some(script.templated(json!({"patch": patch})))
        };
        let (edited, after) = (&edited[self.write], self.write + 1);
        match self.route {
            Route::From => steps.insert(after, update(edited, own)),
            Route::To => steps.insert(after, update(own, edited)),
            Route::Swapped => steps.swap(self.write, after),
            Route::Again => self.make_again(script, &mut steps),
            Route::Direct | Route::Named(_) | Route::Stepwise => {}
        }
        steps.into_iter().flatten().collect()
    }

    /// Returns the steps under which nothing may go wrong.
    pub fn reference(&self, script: &Script) -> Vec<Value> {
        let mut writes = script.writes.clone();
        let is_change =
            |index: usize| index > self.write && script.writes[index].origin == self.write;
        match self.route {
            Route::To => self.edit(&mut writes),
            Route::Stepwise => {
                for (_, change) in script.writes.iter().enumerate().filter(|it| is_change(it.0)) {
                    let object = &mut writes[self.write].object;
                    match (change.verb, script.writes[self.write].verb) {
                        (WriteVerb::Replace, _) | (WriteVerb::Apply, WriteVerb::Apply) => {
                            object.clone_from(&change.object);
                        }
                        _ => json_patch::merge(object, &change.object),
                    }
                }
            }
            _ => {}
        }
        let steps = self.written(script, &writes).into_iter().enumerate();
        let steps = steps.filter(|(index, _)| self.route != Route::Stepwise || !is_change(*index));
        steps.filter_map(|(_, step)| step).collect()
    }

    /// Returns its edits and the script's other objects, the latest first.
    pub fn parts(&self, script: &Script) -> Vec<Part> {
        let is_needed = |index| {
            index == self.write || (self.route == Route::Swapped && index == self.write + 1)
        };
        let others = script.creations().map(|(index, _)| index).filter(|it| !is_needed(*it));
        let mut parts = Vec::from_iter(others.map(Part::Object));
        parts.extend(self.edits.iter().cloned().map(Part::Edit));
        parts.reverse();
        parts
    }

    /// Returns the plan without one part, unless that is its only edit.
    pub fn shrunk(&self, part: &Part) -> Option<Self> {
        let mut plan = self.clone();
        match part {
            Part::Object(index) => _ = plan.without.insert(*index),
            Part::Edit(_) if self.edits.len() == 1 => return None,
            Part::Edit(edit) => plan.edits.retain(|it| it != edit),
        }
        Some(plan)
    }

    fn edit(&self, writes: &mut [Write]) {
        self.edits.iter().for_each(|edit| edit.apply(&mut writes[self.write].object));
    }

    /// Returns a step for each write, unless the plan does without it.
    fn written(&self, script: &Script, writes: &[Write]) -> Vec<Option<Value>> {
        let step = |(index, write): (usize, &Write)| {
            let mut step = script.step(write);
            if index == self.write {
                step["as"] = VARIED.into();
            }
            (!self.without.contains(&write.origin)).then_some(step)
        };
        writes.iter().enumerate().map(step).collect()
    }

    fn make_again(&self, script: &Script, steps: &mut Vec<Option<Value>>) {
        let (mut deletions, mut again) = (Vec::new(), Vec::new());
        for (index, write) in script.writes.iter().enumerate().skip(self.write) {
            let Some(first) = &mut steps[index] else { continue };
            if write.origin == index {
                let mut selector = script.templated(write.selector());
                if write.name().is_none() {
                    let made = format!("made{index}");
                    selector["metadata"]["name"] =
                        format!("${{{{ {made}.metadata.name }}}}").into();
                    first["as"] = made.into();
                }
                deletions.extend([json!({"absent": selector}), json!({"delete": selector})]);
            }
            let mut step = script.step(write);
            step["name"] = AS_AT_FIRST.into();
            again.push(step);
        }
        steps.extend(deletions.into_iter().rev().chain(again).map(Some));
    }
}

/// Returns the JSON merge patch that turns one value into the other.
pub(super) fn merge_patch(from: &Value, to: &Value) -> Value {
    let (Value::Object(old), Value::Object(new)) = (from, to) else { return to.clone() };
    let changed = new.keys().chain(old.keys()).filter(|key| from[*key] != to[*key]);
    changed.map(|key| (key.clone(), merge_patch(&from[key], &to[key]))).collect()
}

fn name_length(script: &Script, write: usize) -> usize {
    let name = script.writes[write].name().unwrap_or_default();
    name.len() + name.matches(OWN).count() * (script.own_length - OWN.len())
}

impl fmt::Display for InputPlan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let edits = Vec::from_iter(self.edits.iter().map(|edit| format!("`{edit}`"))).join(" and ");
        let object = &self.object;
        match self.route {
            Route::Direct => write!(f, "make {object} with {edits}"),
            Route::Named(_) => write!(f, "give {object} the longest name that is accepted"),
            Route::From => write!(f, "make {object} with {edits}, and undo that"),
            Route::To => write!(f, "change {object} to have {edits}"),
            Route::Again => write!(f, "make {object} with {edits}, and then anew without that"),
            Route::Swapped => write!(f, "make {object} after the object that follows it"),
            Route::Stepwise => write!(f, "reach the last spec of {object} step by step"),
        }
    }
}
