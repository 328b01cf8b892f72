//! Splits a plan's rows into parts, the same way on every machine.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use crate::report::Report;

pub(super) fn parse(text: &str) -> Result<(usize, usize), &'static str> {
    let parts = text.split_once('/').and_then(|(part, of)| part.parse().ok().zip(of.parse().ok()));
    parts.filter(|(part, of)| (1..=*of).contains(part)).ok_or("write I/N, with I from 1 to N")
}

/// The ids of one part. The longest row goes first, each to the part that has least so far. A row
/// that `earlier` lacks counts as an average one; with no report, they are dealt in turn.
pub(super) fn part(
    mut ids: Vec<&str>,
    (part, of): (usize, usize),
    earlier: Option<&Report>,
) -> HashSet<String> {
    let timed = earlier.into_iter().flat_map(|report| &report.cases);
    let times: HashMap<&str, u128> = timed
        .map(|case| {
            (&*case.id, Duration::try_from_secs_f64(case.seconds).unwrap_or_default().as_micros())
        })
        .collect();
    let average = times.values().sum::<u128>() / times.len().max(1) as u128;
    let cost = |id: &str| times.get(id).copied().unwrap_or(average).max(1);
    ids.sort_by_key(|id| (std::cmp::Reverse(cost(id)), *id));
    let mut loads: std::collections::BTreeSet<(u128, usize)> =
        (1..=of.min(ids.len())).map(|part| (0, part)).collect();
    ids.retain(|id| {
        let (load, least) = loads.pop_first().expect("there is a part, since there is a row");
        loads.insert((load + cost(id), least));
        least == part
    });
    ids.into_iter().map(str::to_owned).collect()
}
