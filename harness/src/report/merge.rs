//! Joins the reports of a run's shards.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::{Report, Shard};
use crate::InputError;
use crate::error::Position;

impl Report {
    /// One report from those of all the shards of one run. A file may hold several.
    pub fn merge(files: &[PathBuf]) -> Result<Self, InputError> {
        let mut parts: Vec<(Shard, Position, Self)> = Vec::new();
        for file in files {
            let at = Position::whole(file);
            for mut report in Self::read_all(file)? {
                let shard = report.shard.take().ok_or_else(|| {
                    let cause = report.problems().next().map(|it| format!(": {it}"));
                    at.error(format_args!(
                        "this is not the report of a shard{}",
                        cause.unwrap_or_default()
                    ))
                })?;
                parts.push((shard, at.clone(), report));
            }
        }
        parts.sort_by_key(|(shard, ..)| shard.part);
        let mut parts = parts.into_iter();
        let (first, origin, mut whole) =
            parts.next().ok_or_else(|| InputError::new("there is no report"))?;
        let mut seen = BTreeSet::from([first.part]);
        for (shard, at, part) in parts {
            let demands = |report: &Self| {
                let profiles = report.certificate.as_ref().map(|it| it.profiles.iter());
                profiles.map(|all| all.map(|it| it.required.clone()).collect::<Vec<_>>())
            };
            let server = |report: &Self| {
                report.cluster.as_ref().map(|it| (it.provider, it.server_version.clone()))
            };
            let differences = [
                (part.suites != whole.suites, "suite"),
                (shard.of != first.of, "number of shards"),
                (
                    shard.selection != first.selection || demands(&part) != demands(&whole),
                    "selection of cases or system",
                ),
                (
                    server(&part).zip(server(&whole)).is_some_and(|(a, b)| a != b),
                    "provider or server version",
                ),
            ];
            if let Some((_, what)) = differences.into_iter().find(|(differs, _)| *differs) {
                return Err(at.error(format_args!("this is of a different {what} than {origin}")));
            }
            if !seen.insert(shard.part) {
                return Err(
                    at.error(format_args!("shard {}/{} is given twice", shard.part, shard.of))
                );
            }
            whole.absorb(part);
        }
        if let Some(missing) = (1..=first.of).find(|part| !seen.contains(part)) {
            return Err(InputError::new(format_args!("shard {missing}/{} is missing", first.of)));
        }
        let rows =
            whole.cases.iter().filter(|case| case.repetition == 1).map(|case| case.id.as_str());
        if crate::suite::shard::digest(rows) != first.rows {
            return Err(InputError::new(
                "the shards do not cover each row once; give all of them the same --balance",
            ));
        }
        whole.cases.sort_by(|a, b| (&a.id, a.repetition).cmp(&(&b.id, b.repetition)));
        whole.settle();
        Ok(whole)
    }

    fn absorb(&mut self, part: Self) {
        self.started = part.started.min(std::mem::take(&mut self.started));
        self.seconds = self.seconds.max(part.seconds);
        self.cluster = self.cluster.take().or(part.cluster);
        self.cases.extend(part.cases);
        self.problems.extend(part.problems);
        if let Some((ours, theirs)) = self.certificate.as_mut().zip(part.certificate) {
            ours.command = format!("{}\n{}", ours.command, theirs.command);
            let limits: indexmap::IndexSet<_> =
                ours.limits.drain(..).chain(theirs.limits).collect();
            ours.limits.extend(limits);
            let images: BTreeSet<_> = ours.images.drain(..).chain(theirs.images).collect();
            ours.images.extend(images);
        }
    }
}
